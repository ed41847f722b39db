"""Choose the radius and the norm by cross-validation."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from cvxreg.base.parameters import check_number
from cvxreg.estimators.cautions import (
    Gap,
    exact_columns_interpolate,
    warn_of_exact_columns,
    warn_of_gaps,
    warn_of_small_end,
)
from cvxreg.estimators.folds import Search, checked_scorer, split
from cvxreg.estimators.grid import FULL, first_radius, given_radii, grid_factors, is_full
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.losses import Loss
from cvxreg.losses.lookup import checked_loss
from cvxreg.objectives import Adversarial, Objective, Smooth

_TIE = 1e-7  # radii that give the same model differ in their scores by no more than this share, through rounding


class CrossValidatedRegressor(LinearRegressor):
    gammas: Any
    cv: Any
    scoring: str | Callable[..., float]
    n_jobs: int | None
    progress: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every radius and norm on every fold, then fit all rows at the best.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, n_features)
            The training rows. Nothing is standardised.
        y : array of shape (n,)
            The outcomes.
        sample_weight : array of shape (n,), optional
            Only the weights' ratios matter.
        groups : array of shape (n,), optional
            A label for each row. Rows of one group stay in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y, weights = self._training_data(X, y, sample_weight)
        gammas = FULL if self.gammas is None else self.gammas
        tasks = {norm: self._task(X, y, weights, norm) for norm in self._norms()}
        folds = split(self.cv, X, y, weights, groups)
        search = Search(self, X, y, weights, folds, *checked_scorer(self, self.scoring, weights))
        grids = {}
        for norm, task in tasks.items():
            factors = grid_factors(gammas)
            grids[norm] = given_radii(gammas) if factors is None else first_radius(task) * factors
        result = search.run(grids, until_settled=is_full(gammas), n_jobs=self.n_jobs, progress=self.progress)
        self.gammas_ = result.gammas
        self.norms_ = result.norms
        self.cv_scores_ = result.scores

        best = self._best_candidate()
        gamma = float(self.gammas_[best])
        self.norm_ = float(self.norms_[best])
        task = tasks[self.norm_]
        fit = task.fit_quietly(gamma)

        warn_of_gaps([*result.gaps, Gap.of(fit)], self.tol, final=True)
        if result.exact_columns_interpolate or exact_columns_interpolate(task, fit):
            warn_of_exact_columns(task)
        tried = self.gammas_[self.norms_ == self.norm_]
        settled = len(tried) < len(grids[self.norm_])
        if 0 < gamma == tried.min() < tried.max() and not settled:
            warn_of_small_end(gamma)
        return self._adopt(fit, gamma)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "coef_" in state and "norm_" not in state:  # pickled by version 0.1, which took one norm
            norm = float(state["norm"])
            state = state | {"norm_": norm, "norms_": np.full(len(state["gammas_"]), norm)}
        super().__setstate__(state)

    def _norms(self) -> list[float]:
        norms = list(self.norm) if np.ndim(self.norm) else [self.norm]
        if not norms:
            raise ValueError("norm must be a number or a non-empty list of numbers.")
        return [check_number("norm", norm, 1, ends="[]") for norm in norms]

    def _fitted_norm(self) -> float:
        return self.norm_ if np.ndim(self.norm) else self.norm

    def _best_candidate(self) -> int:
        """The row with the best mean score. Of those that tie, the first norm's most robust."""
        means = self.cv_scores_.mean(axis=1)
        if np.isnan(means).any():
            raise ValueError(f"scoring={self.scoring!r} gave NaN on a fold; use fewer folds or another score.")
        tied = np.flatnonzero(np.isclose(means, means.max(), rtol=_TIE, atol=0))
        tied = tied[self.norms_[tied] == self.norms_[tied[0]]]
        return int(tied[np.argmax(self.gammas_[tied])])


class AdversarialRegressorCV(CrossValidatedRegressor):
    """`AdversarialRegressor` at the radius and norm with the best mean score over the folds.

        sum_i c_i max(L(r_i + t), L(r_i - t)),    r = X w + b - y,    t = gamma_ |budget * w|_q.

    Each fold takes one path, from the largest radius down. A fit also sets the attributes of `AdversarialRegressor`.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    gammas : int or list of float, optional
        The radii to try. By default they fall from the one at which w vanishes, by about a fifth at a time, until the
        fit on every fold has stopped changing. A count spaces that many radii down to a thousandth of the first. With
        a count or a list, a fit warns if the smallest radius is the best.
    norm : float or list of float
        The attacker's norm p >= 1, or several to choose from. Each gets its own radii.
    cv : int, splitter or list of (train, test)
        The folds. A count does not shuffle the rows.
    scoring : str or callable
        A scikit-learn scorer or its name. `robust_scorer` selects for the error under an attack.
    n_jobs : int, optional
        How many folds joblib runs at once.
    progress : bool
        Whether to show a progress bar on standard error.
    budget, fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Attributes
    ----------
    gamma_ : float
        The radius chosen.
    norm_ : float
        The norm chosen.
    gammas_ : array of shape (k,)
        The radius of each candidate.
    norms_ : array of shape (k,)
        The norm of each candidate.
    cv_scores_ : array of shape (k, n_folds)
        Each candidate's score on each fold.

    Examples
    --------
    Two of twenty columns matter, which suits the sparse fits of the l-infinity attack.

    >>> import numpy as np
    >>> from cvxreg import AdversarialRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((40, 20))
    >>> y = X[:, 0] - X[:, 1] + 0.3 * rng.standard_normal(40)
    >>> AdversarialRegressorCV(gammas=8, norm=[2, np.inf], cv=3).fit(X, y).norm_
    inf
    """

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        gammas: Any = None,
        norm: float | Sequence[float] = math.inf,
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
        self.loss = loss
        self.gammas = gammas
        self.norm = norm
        self.budget = budget
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.progress = progress
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter

    def _objective(self) -> Objective:
        return Adversarial(checked_loss(self.loss))


class SmoothAdversarialRegressorCV(CrossValidatedRegressor):
    """`SmoothAdversarialRegressor` at the radius and norm with the best mean score over the folds.

        sum_i c_i L(r_i) + tau t,    r = X w + b - y,    t = gamma_ |budget * w|_q.

    A fit sets the attributes of `AdversarialRegressorCV`.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    tau : float
        The price of a unit of t, the most that the attacker can move a prediction.
    gammas, norm, cv, scoring, n_jobs, progress : optional
        The candidates and how they are scored, as in `AdversarialRegressorCV`.
    budget, fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import SmoothAdversarialRegressorCV, robust_scorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = SmoothAdversarialRegressorCV(gammas=[0.01, 1, 100], scoring=robust_scorer(0.01)).fit(X, y)
    >>> model.gamma_
    1.0
    """

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        gammas: Any = None,
        tau: float = 1.0,
        norm: float | Sequence[float] = math.inf,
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
        self.loss = loss
        self.gammas = gammas
        self.tau = tau
        self.norm = norm
        self.budget = budget
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.progress = progress
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter

    def _objective(self) -> Objective:
        return Smooth(checked_loss(self.loss), check_number("tau", self.tau))
