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

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.estimators.fit_warnings import FitWarnings, warn_of_unsettled_end
from cvxreg.estimators.grid import is_full
from cvxreg.estimators.path import Path

# The first five were chosen on the whole grids of some 170 problems, to stay within 1% of each one's least error.
_STRIDE = 8  # steps of the full grid between the values that are scored first: a factor of 6.7 in the radius
_WORTH = 0.016  # over an interval's steps, the share of the error that it must promise to save: 0.8% for the narrowest
_LEVEL = 1e-3  # errors this close are level, so that the edge of a plateau counts as a dip
_HIDDEN = 0.25  # of the change across an interval
_MOST_HIDDEN = 0.1  # of the error
_TIE = 1e-5  # errors this close, relatively, differ by a solver's last digits, which must not decide between them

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


@dataclass
class Fold:
    """A path on some of the rows, and a judge on the others. `prepare` makes both, in whichever process scores them."""

    prepare: Callable[[], tuple[Path, Judge]]
    may_keep: bool = True  # whether there is room to hold both from one round of a search to the next
    polish: bool = True  # for a given grid, whose scores are shown. The full grid's fits never are polished
    _kept: tuple[Path, Judge] | None = None

    def score(self, values: Array, until_settled: bool, full: bool) -> tuple[list[tuple[Any, FitWarnings]], bool]:
        """Each value's score, and whether the path has settled. Only the `full` grid takes several rounds."""
        path, judge = self._kept or self.prepare()
        if full and self.may_keep:
            self._kept = path, judge
        fits = path.walk(values, until_settled, polish=self.polish and not full)
        found = [(judge(model), fit_warnings) for model, fit_warnings in fits]
        return found, path.has_settled


class Curve:
    """The held-out scores of a method along a grid. Its `values` come from the `path` on all rows, strongest first."""

    def __init__(self, path: Path, grid: Any, parallel: Parallel | None = None, bar: tqdm | None = None) -> None:
        values = path.values(grid)
        self.order = path.strongest_first(values)
        self.values = values[self.order]
        self.path = path
        self._settled = False  # whether the fits stopped changing before the grid ran out
        self._cut_short = False  # whether it ran out where that matters
        self._full = is_full(grid)
        self._parallel = Parallel() if parallel is None else parallel
        self._bar = bar
        self._found: dict[int, dict[int, tuple[Any, FitWarnings]]] = {}  # by the value's position, and by fold

    def search(self, folds: Sequence[Fold], rival: float = -np.inf) -> None:
        """Score all of a given grid, or what matters of the full one. A `rival` is a mean score to beat."""
        positions = np.arange(len(self.values))
        if not self._full:
            self._score(folds, positions)
            return
        self._settled = self._score(folds, positions[::_STRIDE], until_settled=True)
        self._score(folds, self.scored)  # the folds that settled sooner catch up
        if not self._settled:
            # A path that fades seldom settles. But if it ends on a plateau, there are directions still to enter.
            before, last = self.scores[-2:].mean(axis=1)
            self._cut_short = not self.path.fades or bool(np.all(np.abs(last - before) <= _LEVEL * _error(last)))
        while True:
            scored = self.scored
            promising = _could_win(self.scores, np.diff(scored), rival)
            if not promising.any():
                break
            middles = (scored[:-1] + scored[1:]) // 2
            self._score(folds, middles[promising])
        if self.path.fades and not self._cut_short:
            self._end_before_rounding()

    @property
    def scored(self) -> Indices:
        """The positions in `values` that have been scored."""
        return np.array(sorted(self._found))

    @property
    def scores(self) -> Array:
        """Of shape (scored values, folds, criteria)."""
        rows = [self._found[k] for k in self.scored]
        return np.array([[np.ravel(row[fold][0]) for fold in sorted(row)] for row in rows], dtype=float)

    @property
    def best(self) -> Indices:
        """For each criterion, the position of the strongest value that ties for the best mean score."""
        return self.scored[near_best(self.scores.mean(axis=1)).argmax(axis=0)]

    @property
    def ends_too_soon(self) -> bool:
        """Whether the weakest of several values is best, and a weaker one could be better."""
        return bool(0 < self.best.max() == self.scored[-1]) and not self._settled

    @property
    def fit_warnings(self) -> FitWarnings:
        return sum(map(self.warnings_at, self._found), FitWarnings())

    def warnings_at(self, position: int) -> FitWarnings:
        return sum((fit_warnings for _, fit_warnings in self._found[position].values()), FitWarnings())

    def warn_if_cut_short(self) -> None:
        if self._cut_short:
            warn_of_unsettled_end(self.path.parameter, self.values[-1])

    def _score(self, folds: Sequence[Fold], positions: Indices, until_settled: bool = False) -> bool:
        """One round, in which each fold walks down the `positions` that it has not scored. True if all have settled."""
        left = {fold: [k for k in positions if fold not in self._found.get(k, ())] for fold in range(len(folds))}
        left = {fold: new for fold, new in left.items() if new}
        if self._bar is not None:
            self._bar.total += len(left)
            self._bar.refresh()
        # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
        jobs = (partial(folds[fold].score, self.values[new], until_settled, self._full) for fold, new in left.items())
        all_settled = True
        for fold, (found, settled) in zip(left, self._parallel(delayed(job)() for job in jobs), strict=True):
            for k, entry in zip(left[fold], found, strict=False):
                self._found.setdefault(k, {})[fold] = entry
            all_settled &= settled
            if self._bar is not None:
                self._bar.update()
        return all_settled

    def _end_before_rounding(self) -> None:
        """End the grid at the first value past the best that rounding keeps from being certified."""
        scored = self.scored
        for k in scored[scored > self.best.max()]:
            if self.warnings_at(k).missed:
                self._found = {j: row for j, row in self._found.items() if j < k}
                self._settled = False
                return


def near_best(means: Array, share: float = _TIE) -> Mask:
    """Which mean scores tie with the best of their column."""
    if np.isnan(means).any():
        raise ValueError("The score is NaN on a fold; use fewer folds or another score.")
    best = means.max(axis=0)
    return means >= best - share * _error(best)


@np.errstate(invalid="ignore")  # a score may be -inf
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
    better_end = np.maximum(means[:-1], means[1:])
    change = np.abs(np.diff(scores, axis=0)).mean(axis=1)
    hidden = np.minimum(_HIDDEN * change, _MOST_HIDDEN * _error(better_end))
    hope = np.maximum.reduce([hope[:-1], hope[1:], better_end + hidden])

    best = np.maximum(means.max(axis=0), rival)
    worth = _WORTH / widths[:, None] * _error(best)
    return (widths > 1) & np.any(hope > best + worth, axis=1)


def _error(score: Array) -> Array:
    """How far a score is from perfect, which is 0 for minus an error and 1 for the likes of R²."""
    return np.minimum(np.abs(score), np.abs(1 - score))
