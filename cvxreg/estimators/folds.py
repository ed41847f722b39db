"""Score radii on held-out rows, with one warm-started path for each fold and norm."""

import copy
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, Indices, Matrix
from cvxreg.estimators.cautions import Gap, exact_columns_interpolate
from cvxreg.estimators.grid import Settling, descending, interpolates
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.solvers.task import Fit
from cvxreg.solvers.threads import blas_threads

Fold = tuple[Indices, Indices]
Scorer = Callable[..., float]


def split(cv: Any, X: Matrix, y: Array, weights: Array, groups: Any) -> list[Fold]:
    """The (train, test) rows of each fold that has weight on both sides."""
    splitter = check_cv(cv)
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        splitter = GroupKFold(splitter.get_n_splits())
    rows = np.arange(len(y))
    folds = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
    folds = [(train, test) for train, test in folds if weights[train].any() and weights[test].any()]
    if not folds:
        raise ValueError("No fold of cv has rows of positive weight on both sides.")
    return folds


def checked_scorer(model: LinearRegressor, scoring: Any, weights: Array) -> tuple[Scorer, bool]:
    """The scorer, and whether to give it the weights. One that cannot take them warns, as in `GridSearchCV`."""
    scorer = check_scoring(model, "neg_mean_squared_error" if scoring is None else scoring)
    if not np.ptp(weights):
        return scorer, False
    # The signature of scikit-learn's scorers has sample_weight whether or not the metric inside takes it.
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    weighted = any(entry.name == "sample_weight" or entry.kind is entry.VAR_KEYWORD for entry in parameters)
    if not weighted:
        message = f"scoring={scoring!r} takes no sample_weight, so the fits are weighted but their scores are not."
        warnings.warn(message, stacklevel=3)
    return scorer, weighted


@dataclass
class _Track:
    """How far one fold has come down one norm's radii."""

    norm: float
    fold: Fold
    scores: dict[int, float] = field(default_factory=dict)  # by the radius's position
    gaps: list[Gap] = field(default_factory=list)
    final: Fit | None = None  # a fit that interpolates, and so serves at every smaller radius
    exact_columns_interpolate: bool = False


@dataclass(frozen=True)
class Result:
    """A row of `scores` for each candidate (norm, gamma), and the gap of every fit made."""

    norms: Array
    gammas: Array
    scores: Array
    gaps: list[Gap]
    exact_columns_interpolate: bool


@dataclass(frozen=True)
class Search:
    model: LinearRegressor
    X: Matrix
    y: Array
    weights: Array
    folds: list[Fold]
    scorer: Scorer
    weighted: bool

    def run(self, grids: dict[float, Array], *, until_settled: bool, n_jobs: int | None, progress: bool) -> Result:
        """Score each norm's radii. With `until_settled`, only down to where the last of its folds settles."""
        tracks = [_Track(norm, fold) for norm in grids for fold in self.folds]
        tracks = self._advance_all(tracks, grids, until_settled, n_jobs, progress)
        lengths = {norm: max(len(track.scores) for track in tracks if track.norm == norm) for norm in grids}
        grids = {norm: grid[: lengths[norm]] for norm, grid in grids.items()}
        if until_settled:  # the folds that settled sooner catch up, so that every score is that of a true fit
            tracks = self._advance_all(tracks, grids, False, n_jobs, False)
        scores = [
            [track.scores[k] for track in tracks if track.norm == norm] for norm in grids for k in range(lengths[norm])
        ]
        return Result(
            norms=np.repeat(list(grids), list(lengths.values())),
            gammas=np.concatenate(list(grids.values())),
            scores=np.array(scores, dtype=float),
            gaps=[gap for track in tracks for gap in track.gaps],
            exact_columns_interpolate=any(track.exact_columns_interpolate for track in tracks),
        )

    def _advance_all(
        self, tracks: list[_Track], grids: dict[float, Array], until_settled: bool, n_jobs: int | None, progress: bool
    ) -> list[_Track]:
        # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
        jobs = (delayed(partial(self._advance, track, grids[track.norm], until_settled))() for track in tracks)
        results = Parallel(n_jobs, return_as="generator" if progress else "list")(jobs)
        return list(tqdm(results, "Cross-validating", len(tracks), unit="fold", disable=not progress))

    def _advance(self, track: _Track, gammas: Array, until_settled: bool) -> _Track:
        """Score the radii that `track` has not reached yet."""
        remaining = [k for k in descending(gammas) if k not in track.scores]
        if not remaining:
            return track
        train, test = track.fold
        model = self._fold_model(track.norm)
        task = model._task(self.X[train], self.y[train], self.weights[train] / self.weights[train].sum())
        test = test if self.weighted else test[self.weights[test] > 0]
        X_test = self.X[test]
        weighting = {"sample_weight": self.weights[test]} if self.weighted else {}
        settling = Settling(task, X_test, self.y[test], self.weights[test])
        with blas_threads(*task.X.shape):  # else each score wakes a pool, which spins through the next fit
            for k in remaining:
                fit = track.final
                if fit is None or gammas[k] == 0:  # at 0 the reach no longer decides among the fits that interpolate
                    fit = task.fit_quietly(gammas[k])
                    track.gaps.append(Gap.of(fit))
                    track.final = fit if interpolates(task, fit) else None
                    track.exact_columns_interpolate |= exact_columns_interpolate(task, fit)
                track.scores[k] = self.scorer(model._adopt(fit, gammas[k]), X_test, self.y[test], **weighting)
                if until_settled and settling.settled(fit):
                    break
        return track

    def _fold_model(self, norm: float) -> LinearRegressor:
        """A copy of the model that has one norm, and predicts from bare arrays."""
        model = copy.copy(self.model)
        model.norm = norm
        model._fold_names = model.__dict__.pop("feature_names_in_", None)
        return model
