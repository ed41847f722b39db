"""Choose the radius by cross-validation, with one warm-started path for each fold."""

import copy
import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from cvxreg.arrays import Array, Indices, Matrix
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.estimators.path import descend, radii
from cvxreg.losses import Loss
from cvxreg.losses.lookup import checked_loss
from cvxreg.objectives import Adversarial, Objective, Smooth
from cvxreg.parameters import check_number


class CrossValidatedRegressor(LinearRegressor):
    gammas: Any
    cv: Any
    scoring: str | Callable[..., float]
    n_jobs: int | None
    progress: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every radius on every fold, then fit all rows at the best. Rows of one group stay in one fold."""
        X, y, weights = self._training_data(X, y, sample_weight)
        task = self._task(X, y, weights)
        folds = self._folds(X, y, weights, groups)
        self.gammas_ = radii(task, self.gammas)
        self.cv_scores_ = self._scores(X, y, weights, folds)
        means = self.cv_scores_.mean(axis=1)
        if np.isnan(means).any():
            raise ValueError(f"scoring={self.scoring!r} gave NaN on a fold; use fewer folds or another score.")
        # Radii that give the same model differ only by rounding. Take the most robust of them.
        gamma = float(self.gammas_[np.isclose(means, means.max(), rtol=1e-7, atol=0)].max())
        return self._adopt(task.fit(gamma), gamma)

    def _folds(self, X: Matrix, y: Array, weights: Array, groups: Any) -> list[tuple[Indices, Indices]]:
        splitter = check_cv(self.cv)
        if groups is not None and (self.cv is None or isinstance(self.cv, Integral)):
            splitter = GroupKFold(splitter.get_n_splits())
        rows = np.arange(len(y))
        folds = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
        folds = [(train, test) for train, test in folds if weights[train].any() and weights[test].any()]
        if not folds:
            raise ValueError("No fold of cv has rows of positive weight on both sides.")
        return folds

    def _scores(self, X: Matrix, y: Array, weights: Array, folds: list[tuple[Indices, Indices]]) -> Array:
        scorer = check_scoring(self, "neg_mean_squared_error" if self.scoring is None else self.scoring)
        # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
        jobs = (delayed(partial(self._score_fold, X, y, weights, *fold, scorer))() for fold in folds)
        scores = Parallel(self.n_jobs, return_as="generator" if self.progress else "list")(jobs)
        bar = tqdm(scores, "Cross-validating", len(folds), unit="fold", disable=not self.progress)
        return np.column_stack(list(bar))

    def _score_fold(
        self, X: Matrix, y: Array, weights: Array, train: Indices, test: Indices, scorer: Callable[..., float]
    ) -> Array:
        """The fold's score at each radius."""
        model, scores = copy.copy(self), np.empty(len(self.gammas_))
        task = self._task(X[train], y[train], weights[train] / weights[train].sum())
        model._fold_names = model.__dict__.pop("feature_names_in_", None)  # the fold is a bare array
        held_out, weighting = X[test], {"sample_weight": weights[test]} if np.ptp(weights) else {}
        for k, fit in descend(task, self.gammas_):
            scores[k] = scorer(model._adopt(fit, self.gammas_[k]), held_out, y[test], **weighting)
        return scores


class AdversarialRegressorCV(CrossValidatedRegressor):
    """`AdversarialRegressor` at the radius with the best mean score over the folds.

    Parameters
    ----------
    gammas : a list of radii, or how many to space from the zero threshold down to a thousandth of it.
    cv : a number of folds, a scikit-learn splitter, or a list of (train, test) indices.
    scoring : a scikit-learn scorer or its name. `robust_scorer(gamma)` selects for error under attack.
    n_jobs : how many folds joblib runs at once.
    progress : whether to show a progress bar on standard error.

    Attributes
    ----------
    gamma_ : the radius chosen.
    gammas_, cv_scores_ : the radii tried, and their scores with one column for each fold.

    The other parameters and attributes are those of `AdversarialRegressor`.
    """

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        gammas: Any = 30,
        norm: float = math.inf,
        budget: Any = None,
        fit_intercept: bool = True,
        cv: Any = 5,
        scoring: str | Callable[..., float] = "neg_mean_squared_error",
        n_jobs: int | None = None,
        progress: bool = False,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self.loss, self.gammas, self.norm, self.budget = loss, gammas, norm, budget
        self.cv, self.scoring, self.n_jobs, self.progress = cv, scoring, n_jobs, progress
        self.fit_intercept, self.solver, self.tol, self.max_iter = fit_intercept, solver, tol, max_iter

    def _objective(self) -> Objective:
        return Adversarial(checked_loss(self.loss))


class SmoothAdversarialRegressorCV(CrossValidatedRegressor):
    """`SmoothAdversarialRegressor` at the radius with the best mean score. See `AdversarialRegressorCV`."""

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        gammas: Any = 30,
        tau: float = 1.0,
        norm: float = math.inf,
        budget: Any = None,
        fit_intercept: bool = True,
        cv: Any = 5,
        scoring: str | Callable[..., float] = "neg_mean_squared_error",
        n_jobs: int | None = None,
        progress: bool = False,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self.loss, self.gammas, self.tau, self.norm, self.budget = loss, gammas, tau, norm, budget
        self.cv, self.scoring, self.n_jobs, self.progress = cv, scoring, n_jobs, progress
        self.fit_intercept, self.solver, self.tol, self.max_iter = fit_intercept, solver, tol, max_iter

    def _objective(self) -> Objective:
        return Smooth(checked_loss(self.loss), check_number("tau", self.tau))
