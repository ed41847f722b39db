"""Splits of the rows that are random, keep groups whole, or run forward in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, KFold, ShuffleSplit, TimeSeriesSplit

from cvxreg.base.arrays import Indices
from cvxreg.base.parameters import check_choice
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
        return islice(self._all(X, groups), self.n_splits - self.get_n_splits(), None)

    def _all(self, X: Any, groups: Any) -> Iterator[TrainTest]:
        check_choice("by", self.by, (None, "group", "order"))
        if self.by is not None and groups is None:
            raise ValueError(f"Splits by {self.by} need groups.")
        units = np.arange(np.shape(X)[0]) if self.by is None else np.unique(groups)
        self._check_count(len(units))
        if self.by == "order":
            return (self._rows(groups, units[train], units[test]) for train, test in self._forward(len(units)))
        if self.test_size is None:
            folds = GroupKFold if self.by else KFold
            splitter = folds(self.n_splits, shuffle=True, random_state=self.seed)  # files are often sorted
        else:
            hold_outs = GroupShuffleSplit if self.by else ShuffleSplit
            splitter = hold_outs(self.n_splits, test_size=self.test_size, random_state=self.seed)
        return splitter.split(groups, groups=groups) if self.by else splitter.split(units)

    def _check_count(self, count: int) -> None:
        found = counted(count, {None: "row", "group": "group", "order": "distinct time"}[self.by])
        if self.test_size is None and count < self.n_splits + (self.by == "order"):
            raise ValueError(f"{self.n_splits} folds need more than {found}. Use fewer folds.")
        if self.test_size is not None and count <= np.ceil(self.test_size * count):
            raise ValueError(f"Holding out {self.test_size:g} of {found} leaves none to train on.")

    def _forward(self, count: int) -> Iterator[TrainTest]:
        times = np.arange(count)
        if self.test_size is None:
            return TimeSeriesSplit(self.n_splits).split(times)
        # The last hold-out ends with the data, and the first trains on half as much as the last.
        size = int(np.ceil(self.test_size * count))
        starts = np.ceil(np.linspace(1, 0.5, self.n_splits)[::-1] * (count - size)).astype(int)
        return ((times[:start], times[start : start + size]) for start in starts)

    @staticmethod
    def _rows(groups: Any, train: np.ndarray, test: np.ndarray) -> TrainTest:
        return np.flatnonzero(np.isin(groups, train)), np.flatnonzero(np.isin(groups, test))


def folds_of(data: Dataset, *, folds: int = Splits.n_splits, seed: int = 0) -> Splits:
    return Splits(folds, data.roles.split_by, seed=seed)


def hold_outs(data: Dataset, *, repeats: int = 5, test_size: float = 0.25, seed: int = 0) -> list[TrainTest]:
    """Splits of the rows of positive weight, by the data's groups or order if it has any."""
    rows = data.weighted_rows
    groups = None if data.groups is None else data.groups[rows]
    splits = Splits(repeats, data.roles.split_by, test_size, seed).split(rows, groups=groups)
    return [(rows[train], rows[test]) for train, test in splits]
