"""Hold rows out, and score a path on them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from cvxreg.base.arrays import Array, Indices
from cvxreg.base.rows import Rows
from cvxreg.estimators.fit_warnings import FitWarnings
from cvxreg.estimators.path import PathSolver
from cvxreg.estimators.scoring import Scorer

MakePath = Callable[[Rows, Rows | None], PathSolver]  # from the training rows and, in a fold, the held-out ones
Scored = tuple[Array, FitWarnings]  # one fit's score for each criterion, and what it warns of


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
    """One split of the rows. The `scorer` returns a score, or one for each of several criteria. Higher is better."""

    rows: Rows
    train: Indices
    test: Indices
    scorer: Scorer
    score_weights: Any = None  # of all rows, if the scorer is to get any
    pairwise: bool = False  # whether X is a precomputed kernel, whose columns are the training rows
    may_keep: bool = True  # whether there is room to hold the path from one round of a search to the next
    polish: bool = True  # for a given grid, whose scores are shown. The full grid's fits never are polished
    has_lost: Callable[[Array], bool] | None = None  # from the scores so far; a path that has lost counts as settled
    _kept: tuple[PathSolver, Rows] | None = field(default=None, init=False)

    def score(self, make_path: MakePath, values: Array, until_settled: bool, full: bool) -> tuple[list[Scored], bool]:
        """Each value's score, and whether the path has settled. Only the `full` grid takes several rounds."""
        path, test = self._kept or self._prepare(make_path)
        if full and self.may_keep:
            self._kept = path, test
        weighting = {} if self.score_weights is None else {"sample_weight": np.asarray(self.score_weights)[self.test]}
        scored: list[Scored] = []
        for model, warned in path.walk(values, until_settled, polish=self.polish and not full):
            scored.append((np.ravel(self.scorer(model, test.X, test.y, **weighting)), warned))
            if until_settled and self.has_lost and self.has_lost(np.array([score for score, _ in scored])):
                return scored, True
        return scored, path.has_settled

    def _prepare(self, make_path: MakePath) -> tuple[PathSolver, Rows]:
        train, test = self.rows.take(self.train), self.rows.take(self.test)
        if self.pairwise:
            train, test = (replace(side, X=side.X[:, self.train]) for side in (train, test))
        return make_path(train, test), test
