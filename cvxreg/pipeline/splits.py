"""Splits of the rows that are random, keep groups whole, or run forward in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from cvxreg.base.arrays import Indices
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted

TrainTest = tuple[Indices, Indices]


@dataclass(frozen=True)
class Splits:
    """A scikit-learn splitter: `n_splits` folds or, with `test_size`, that many hold-outs of that share.

    With `by="group"`, rows with equal `groups` stay on one side, and the share is one of groups. With `by="order"`,
    `groups` are times: every test row is later than every training row, and the share is one of distinct times.
    With `last`, only that many of the splits are given.
    """

    n_splits: int = 5
    by: str | None = None
    test_size: float | None = None
    seed: int = 0
    last: int | None = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.last or self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[TrainTest]:
        """Each split is one of the rows or of the distinct groups or times. Too few are refused at once."""
        units = np.unique(groups) if self.by else np.arange(np.shape(X)[0])
        found = counted(len(units), {None: "row", "group": "group", "order": "distinct time"}[self.by])
        if self.test_size is None and len(units) < self.n_splits + (self.by == "order"):
            raise ValueError(f"{self.n_splits} folds need more than {found}. Use fewer folds.")
        if self.test_size is not None and len(units) <= np.ceil(self.test_size * len(units)):
            raise ValueError(f"Holding out {self.test_size:g} of {found} leaves none to train on.")
        splits = islice(self._positions(np.arange(len(units))), self.n_splits - self.get_n_splits(), None)

        def rows(side: Indices) -> Indices:
            return np.flatnonzero(np.isin(groups, units[side])) if self.by else side

        return ((rows(train), rows(test)) for train, test in splits)

    def _positions(self, units: Indices) -> Iterator[TrainTest]:
        if self.test_size is None:  # shuffled, since files are often sorted
            shuffled = KFold(self.n_splits, shuffle=True, random_state=self.seed)
            return (TimeSeriesSplit(self.n_splits) if self.by == "order" else shuffled).split(units)
        if self.by != "order":
            return ShuffleSplit(self.n_splits, test_size=self.test_size, random_state=self.seed).split(units)
        # The last hold-out ends with the data, and the first trains on half as much as the last.
        size = int(np.ceil(self.test_size * len(units)))
        starts = np.ceil(np.linspace(1, 0.5, self.n_splits)[::-1] * (len(units) - size)).astype(int)
        return ((units[:start], units[start : start + size]) for start in starts)


def folds_of(data: Dataset, *, folds: int = Splits.n_splits, seed: int = 0) -> Splits:
    return Splits(folds, data.roles.split_by, seed=seed)


def hold_outs(data: Dataset, *, repeats: int = 5, test_size: float = 0.25, seed: int = 0) -> list[TrainTest]:
    """Splits of the rows of positive weight, by the data's groups or order if it has any."""
    rows = data.weighted_rows
    groups = None if data.groups is None else data.groups[rows]
    splits = Splits(repeats, data.roles.split_by, test_size, seed).split(rows, groups=groups)
    return [(rows[train], rows[test]) for train, test in splits]
