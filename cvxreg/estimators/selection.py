"""The search behind `PathSearchCV` and `Tuned`: cross-validate a path for each candidate, choose, and refit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.base.rows import Rows
from cvxreg.estimators.fit_warnings import FitWarnings, warn_of_unsettled_end
from cvxreg.estimators.grid import is_full
from cvxreg.estimators.path import PathSolver

# The first five were chosen on the whole grids of some 170 problems, to stay within 1% of each one's least error.
_STRIDE = 8  # steps of the full grid between the values that are scored first: a factor of 6.7 in the radius
_WORTH = 0.016  # over an interval's steps, the share of the error that it must promise to save: 0.8% for the narrowest
_LEVEL = 1e-3  # errors this close are level, so that the edge of a plateau counts as a dip
_HIDDEN = 0.25  # of the change across an interval
_MOST_HIDDEN = 0.1  # of the error
_TIE = 1e-5  # errors this close, relatively, differ by a solver's last digits, which must not decide between them
NOT_LOST = 0.1  # an error within this share of the least may still lead to a better one
_BEFORE_REFIT = 0.97  # of the progress bar

Params = dict[str, Any]
MakePath = Callable[[Rows, Rows | None], PathSolver]  # from the training rows and, in a fold, the held-out ones
Scored = tuple[Array, FitWarnings]  # one fit's score for each criterion, and what it warns of


def fold_positions(cv: Any, rows: Rows) -> list[tuple[Indices, Indices]]:
    """The (train, test) rows of each fold that has weight on both sides. A number of folds keeps each group whole."""
    if isinstance(cv, np.ndarray) and not cv.ndim:  # scikit-learn would take it for a list of folds
        cv = cv.item()
    splitter = check_cv(cv)
    if rows.groups is not None and (cv is None or isinstance(cv, Integral)):
        splitter = GroupKFold(splitter.get_n_splits())
    positions = np.arange(len(rows.y))
    counts = np.ones_like(positions) if rows.weights is None else np.asarray(rows.weights)
    pairs = [(positions[train], positions[test]) for train, test in splitter.split(rows.X, rows.y, rows.groups)]
    pairs = [(train, test) for train, test in pairs if counts[train].any() and counts[test].any()]
    if not pairs:
        raise ValueError("No fold of cv has rows of positive weight on both sides.")
    return pairs


@dataclass
class Fold:
    """One split of the rows. The `scorer` returns a score, or one for each of several criteria. Higher is better."""

    rows: Rows
    train: Indices
    test: Indices
    scorer: Callable[..., Any]  # as in scikit-learn: scorer(model, X, y, sample_weight=None)
    score_weights: Any = None  # of all rows, if the scorer is to get any
    pairwise: bool = False  # whether X is a precomputed kernel, whose columns are the training rows
    may_keep: bool = True  # whether there is room to hold the path from one round of a search to the next
    polish: bool = True  # for a given grid, whose scores are shown. The full grid's fits never are polished
    early_stopping: bool = False  # whether a path counts as settled once its error has risen by `NOT_LOST`
    _kept: tuple[PathSolver, Rows] | None = field(default=None, init=False)

    def score(self, make_path: MakePath, full: bool, values: Array, until_settled: bool) -> tuple[list[Scored], bool]:
        """Each value's score, and whether the path has settled. Only the `full` grid takes several rounds."""
        path, test = self._kept or self._prepare(make_path)
        if full and self.may_keep:
            self._kept = path, test
        weighting = {} if self.score_weights is None else {"sample_weight": np.asarray(self.score_weights)[self.test]}
        scored: list[Scored] = []
        for model, warned in path.walk(values, until_settled, polish=self.polish and not full):
            scored.append((np.ravel(self.scorer(model, test.X, test.y, **weighting)), warned))
            if until_settled and self.early_stopping and not near_best([s for s, _ in scored], NOT_LOST)[-1].any():
                return scored, True
        return scored, path.has_settled

    def _prepare(self, make_path: MakePath) -> tuple[PathSolver, Rows]:
        train, test = self.rows.take(self.train), self.rows.take(self.test)
        if self.pairwise:
            train, test = (replace(side, X=side.X[:, self.train]) for side in (train, test))
        return make_path(train, test), test


@dataclass
class Curve:
    """One candidate's held-out scores along its path. The `values` are strongest first."""

    params: Params
    values: Array
    order: Indices  # where each value stood in the grid
    found: dict[int, dict[int, Scored]] = field(default_factory=dict)  # by the value's position, and by fold
    settled: bool = False  # whether the fits stopped changing before the grid ran out
    cut_short: bool = False  # whether it ran out where that matters

    @property
    def scored(self) -> Indices:
        """The positions in `values` that have been scored."""
        return np.array(sorted(self.found), dtype=int)

    @property
    def scores(self) -> Array:
        """Of shape (scored values, folds, criteria)."""
        return np.array([self.scores_at(k) for k in self.scored])

    @property
    def best(self) -> Indices:
        """For each criterion, the position of the strongest value that ties for the best mean score."""
        return self.scored[near_best(self.scores.mean(axis=1)).argmax(axis=0)]

    def score(
        self, walks: Sequence, parallel: Parallel, tick: Callable, positions: Indices, until_settled: bool = False
    ) -> bool:
        """One round, in which each fold walks down the `positions` that it has not scored. True if all have settled.

        `walks` has each fold's `Fold.score` on this candidate's path.
        """
        left = {fold: [k for k in positions if fold not in self.found.get(k, ())] for fold in range(len(walks))}
        left = {fold: new for fold, new in left.items() if new}
        # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
        jobs = (delayed(partial(walks[fold], self.values[new], until_settled))() for fold, new in left.items())
        all_settled = True
        for fold, (found, settled) in zip(left, parallel(jobs), strict=True):
            for k, entry in zip(left[fold], found, strict=False):
                self.found.setdefault(k, {})[fold] = entry
            all_settled &= settled
            tick()
        return all_settled

    def scores_at(self, position: int) -> Array:
        return np.array([score for _, (score, _) in sorted(self.found[position].items())], dtype=float)

    def warnings_at(self, position: int) -> FitWarnings:
        return sum((fit_warnings for _, fit_warnings in self.found[position].values()), FitWarnings())

    def ends_too_soon(self, position: int) -> bool:
        """Whether this is the weakest of several values, and a weaker one could be better."""
        return bool(0 < position == self.scored[-1] and self.values[position] > 0) and not self.settled


class Selection(NamedTuple):
    """A point (i, k) is the value at position k of `curves[i]`."""

    curves: list[Curve]
    chosen: list[tuple[int, int]]  # a point for each criterion
    models: dict[tuple[int, int], Any]  # by point, fitted on all rows


def search_paths(
    path_maker: Callable[[Params], MakePath],
    candidates: Sequence[Params],
    grid: Any,
    folds: Sequence[Fold],
    *,
    further: Callable[[list[Params], Array], list[Params]] | None = None,
    whole_path: bool = False,
    parallel: Parallel | None = None,
    bar: tqdm | None = None,
) -> Selection:
    """For each criterion of the folds' scorer, the candidate and the value of the `grid` with the best mean score.

    Ties go to the first candidate, and its strongest value. `further` maps the candidates so far and their best scores
    to more candidates. With `whole_path`, a chosen candidate is fitted at all values down to the last that was scored.
    """
    candidates = list(candidates)
    full = is_full(grid)
    curves: list[Curve] = []
    best_scores: list[Array] = []
    winners: dict[int, tuple[int, int]] = {}  # by criterion
    paths: dict[int, PathSolver] = {}  # on all rows, of the candidates that lead
    for i, params in enumerate(candidates):
        # 1. Take the values from the path on all rows, so that all folds score the same ones.
        make_path = path_maker(params)
        path = paths[i] = make_path(folds[0].rows, None)
        values = path.values(grid)
        order = path.strongest_first(values)
        curve = Curve(params, values[order], order)
        curves.append(curve)

        # 2. Score all of a given grid, or what matters of the full one.
        walks = [partial(replace(fold).score, make_path, full) for fold in folds]
        tick = _ticker(bar, len(candidates) - i + 1.5 * bool(further), len(folds), full)
        score = partial(curve.score, walks, parallel or Parallel(), tick)
        if full:
            _coarse_to_fine(curve, score, path, rival=np.max(best_scores, axis=0, initial=-np.inf))
        else:
            score(np.arange(len(values)))
        best_scores.append(curve.scores.mean(axis=1).max(axis=0))

        # 3. Under each criterion the candidate takes the lead, unless the leader ties with it.
        for criterion, k in enumerate(curve.best):
            rivals = winners.get(criterion, (i, k)), (i, k)
            means = [curves[j].scores_at(at)[:, criterion].mean() for j, at in rivals]
            winners[criterion] = rivals[near_best(means).argmax()]
        paths = {j: paths[j] for j, _ in winners.values()}
        if further and len(curves) == len(candidates):
            candidates += further(candidates, np.array(best_scores))

    # 4. Fit all rows.
    fits: dict[tuple[int, int], tuple[Any, FitWarnings]] = {}
    for i in paths if whole_path else ():
        walk = paths[i].walk(curves[i].values[: curves[i].scored[-1] + 1], polish=False)
        fits |= {(i, k): fit for k, fit in enumerate(walk)}
    for i, k in sorted(set(winners.values())):
        fits[i, k] = paths[i].fit(float(curves[i].values[k]))

    # 5. Warn once for all fits. The full grid of a kernel that lost ends where rounding begins.
    for i, curve in enumerate(curves):
        if i not in paths and path.fades and full:
            curve.found = {k: row for k, row in curve.found.items() if not curve.warnings_at(k).missed}
    earned = [curve.warnings_at(k) for curve in curves for k in curve.found] + [each for _, each in fits.values()]
    gaps = (getattr(fits[point][0], "duality_gap_", None) or 0.0 for point in winners.values())
    sum(earned, FitWarnings()).warn(returned_gap=max(gaps))
    for i in paths:
        if curves[i].cut_short:
            warn_of_unsettled_end(path.parameter, curves[i].values[-1])
    return Selection(curves, list(winners.values()), {point: model for point, (model, _) in fits.items()})


def _ticker(bar: tqdm | None, candidates_left: float, n_folds: int, full: bool) -> Callable[[], Any]:
    """What moves a bar of length 1 over a candidate's share of the rest, each time that a fold ends a round.

    The full grid takes an unknown number of rounds, so it goes a part of the way that is left.
    """
    if bar is None:
        return lambda: None
    share = (_BEFORE_REFIT - bar.n) / candidates_left
    end = bar.n + share
    return lambda: bar.update(((end - bar.n) / 2 if full else share) / n_folds)


def _coarse_to_fine(curve: Curve, score: Callable[..., bool], path: PathSolver, rival: Array) -> None:
    """Score every eighth value until the fits settle, then halve the intervals that could win.

    The `rival` is the best mean score of the earlier candidates.
    """
    curve.settled = score(np.arange(0, len(curve.values), _STRIDE), until_settled=True)
    score(curve.scored)  # the folds that settled sooner catch up
    if not curve.settled:
        # A path that fades seldom settles. But if it ends on a plateau, there are directions still to enter.
        before, last = curve.scores[-2:].mean(axis=1)
        curve.cut_short = not path.fades or bool(np.all(np.abs(last - before) <= _LEVEL * _error(last)))
    while (promising := _could_win(curve.scores, np.diff(curve.scored), rival, path.optimism)).any():
        middles = (curve.scored[:-1] + curve.scored[1:]) // 2
        score(middles[promising])

    # A path that fades ends at the first value past the best that rounding keeps from being certified.
    spoilt = [k for k in curve.scored[curve.scored > curve.best.max()] if curve.warnings_at(k).missed]
    if spoilt and path.fades and not curve.cut_short:
        curve.found = {k: row for k, row in curve.found.items() if k < spoilt[0]}
        curve.settled = False


def near_best(means: Array | list, share: float = _TIE) -> Mask:
    """Which mean scores tie with the best of their column."""
    if np.isnan(means).any():
        raise ValueError("The score is NaN on a fold; use fewer folds or another score.")
    best = np.max(means, axis=0)
    return means >= best - share * _error(best)


@np.errstate(invalid="ignore")  # a score may be -inf
def _could_win(scores: Array, widths: Indices, rival: Array, optimism: float) -> Mask:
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
    hope -= (1 - optimism) * np.nan_to_num(hope - better_end)

    best = np.maximum(means.max(axis=0), rival)
    worth = _WORTH / widths[:, None] * _error(best)
    return (widths > 1) & np.any(hope > best + worth, axis=1)


def _error(score: Array) -> Array:
    """How far a score is from perfect, which is 0 for minus an error and 1 for the likes of R²."""
    return np.minimum(np.abs(score), np.abs(1 - score))
