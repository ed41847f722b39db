"""Score a path on held-out rows: at every value, or from coarse to fine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, Indices, Mask, Matrix, n_bytes
from cvxreg.estimators.cautions import Cautions
from cvxreg.estimators.path import Path

# The first four were chosen on the whole grids of some 170 problems, so that none lost 1% of its least error.
_STRIDE = 8  # steps of the full grid between the values that are scored first: a factor of 6.7 in the radius
_WORTH = 0.016  # over an interval's steps, the share of the error that it must promise to save: 0.8% for the narrowest
_LEVEL = 1e-3  # errors this close are level, so that the edge of a plateau counts as a dip
_HIDDEN = 0.25  # of the change across an interval
_TIE = 1e-5  # errors this close, relatively, differ by a solver's last digits, which must not decide between them
_SMALL = 5e7  # bytes of X, up to which all folds may hold their copies of it at once

Judge = Callable[[Any], Any]  # a model's score on held-out rows, or one for each of several criteria. Higher is better


def fold_positions(cv: Any, X: Any, y: Any, weights: Any, groups: Any) -> list[tuple[Indices, Indices]]:
    """The (train, test) rows of each fold that has weight on both sides. A number of folds keeps each group whole."""
    splitter = check_cv(cv)
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        splitter = GroupKFold(splitter.get_n_splits())
    counts = np.ones(len(y)) if weights is None else np.asarray(weights)
    positions = np.arange(len(y))
    pairs = [(positions[train], positions[test]) for train, test in splitter.split(X, y, groups)]
    pairs = [(train, test) for train, test in pairs if counts[train].any() and counts[test].any()]
    if not pairs:
        raise ValueError("No fold of cv has rows of positive weight on both sides.")
    return pairs


def is_small(X: Matrix) -> bool:
    return n_bytes(X) <= _SMALL


@dataclass
class Fold:
    """A path on some of the rows, and a judge on the others. `prepare` makes both, in whichever process scores them."""

    prepare: Callable[[], tuple[Path, Judge]]
    keep: bool  # whether to hold them, with their copies of the rows, from one round of a search to the next
    _kept: tuple[Path, Judge] | None = None

    def score(self, values: Array, until_settled: bool, rough: bool) -> tuple[list[Any], Cautions]:
        path, judge = self._kept or self.prepare()
        if self.keep:
            self._kept = path, judge
        path.cautions = Cautions()
        with path.threads():  # else each score wakes a pool, which spins through the next fit
            scores = [judge(model) for model in path.walk(values, until_settled=until_settled, rough=rough)]
        return scores, path.cautions


class Curve:
    """The held-out scores along a grid of `values`, which go from the strongest to the weakest."""

    def __init__(
        self, folds: Sequence[Fold], values: Array, parallel: Parallel | None = None, bar: tqdm | None = None
    ) -> None:
        self.values = values
        self.cautions = Cautions()
        self.settled = False  # whether the fits stopped changing before the grid ran out
        self._folds = folds
        self._parallel = Parallel() if parallel is None else parallel
        self._bar = bar
        self._scores: list[dict[int, Any]] = [{} for _ in folds]

    @property
    def scored(self) -> Indices:
        """The positions in `values` that have been scored."""
        return np.array(sorted(set().union(*self._scores)))

    @property
    def scores(self) -> Array:
        """Of shape (scored values, folds, criteria)."""
        return np.array([[np.ravel(fold[k]) for fold in self._scores] for k in self.scored], dtype=float)

    def score_all(self) -> None:
        self._score(np.arange(len(self.values)))

    def score_coarse_to_fine(self, rival: float = -np.inf) -> None:
        """Stride down until the fit settles. Then halve each interval that could beat the best so far, and `rival`."""
        coarse = np.arange(0, len(self.values), _STRIDE)
        self._score(coarse, until_settled=True, rough=True)
        self.settled = len(self.scored) < len(coarse)
        self._score(self.scored, rough=True)  # the folds that settled sooner catch up
        while True:
            scored = self.scored
            promising = _could_win(self.scores, np.diff(scored), rival)
            if not promising.any():
                return
            middles = (scored[:-1] + scored[1:]) // 2
            self._score(middles[promising], rough=True)

    def _score(self, positions: Indices, *, until_settled: bool = False, rough: bool = False) -> None:
        """One round, in which each fold walks down those of `positions` that it has not scored."""
        jobs = []
        for fold, scores in zip(self._folds, self._scores, strict=True):
            new = [k for k in positions.tolist() if k not in scores]
            if new:
                jobs.append((scores, new, partial(fold.score, self.values[new], until_settled, rough)))
        if self._bar is not None:
            self._bar.total += len(jobs)
            self._bar.refresh()
        # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
        results = self._parallel(delayed(job)() for _, _, job in jobs)
        for (scores, new, _), (found, cautions) in zip(jobs, results, strict=True):
            scores.update(zip(new, found, strict=False))
            self.cautions += cautions
            if self._bar is not None:
                self._bar.update()


def near_best(means: Array) -> Mask:
    """Which mean scores tie with the best of their column."""
    if np.isnan(means).any():
        raise ValueError("The score is NaN on a fold; use fewer folds or another score.")
    best = means.max(axis=0)
    return means >= best - _TIE * _error(best)


def _could_win(scores: Array, widths: Indices, rival: float) -> Mask:
    """For each interval between scored values, whether it could hide a score that is worth having."""
    means = scores.mean(axis=1)
    neighbours = np.pad(means, ((1, 1), (0, 0)), mode="edge")
    before = neighbours[:-2]
    after = neighbours[2:]
    # Beside a dip, a convex error falls no further on one side than it rises on the other.
    is_dip = means >= np.maximum(before, after) - _LEVEL * _error(means)
    hope = means + is_dip * (means - np.minimum(before, after))
    # An error is not always convex, and the more the folds' scores change in an interval, the more it can hide.
    change = np.abs(np.diff(scores, axis=0)).mean(axis=1)
    hope = np.maximum.reduce([hope[:-1], hope[1:], np.maximum(means[:-1], means[1:]) + _HIDDEN * change])

    best = np.maximum(means.max(axis=0), rival)
    worth = _WORTH / widths[:, None] * _error(best)
    return (widths > 1) & np.any(hope > best + worth, axis=1)


def _error(score: Array) -> Array:
    """How far a score is from perfect, which is 0 for minus an error and 1 for the likes of R²."""
    return np.minimum(np.abs(score), np.abs(1 - score))
