"""The data that a study passes around."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import _safe_indexing

from cvxreg.base.arrays import Indices


@dataclass(frozen=True)
class Rows:
    """Features and labels, with whatever else belongs to each row.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n, p)
    y : array of shape (n,)
    weights : array of shape (n,), optional
        How much each row counts, in fitting and in errors.
    groups : array of shape (n,), optional
        What a scikit-learn splitter gets as its `groups`.

    Examples
    --------
    >>> import numpy as np
    >>> Rows(np.eye(3), np.array([5, 6, 7])).take([0, 2]).y
    array([5, 7])
    """

    X: Any
    y: Any
    weights: Any = None
    groups: Any = None

    def take(self, positions: Any) -> Self:
        """Select rows.

        Parameters
        ----------
        positions : array of int, or slice

        Returns
        -------
        Rows
        """
        return type(self)(*(None if part is None else _safe_indexing(part, positions) for part in vars(self).values()))


@dataclass(frozen=True)
class Split:
    """What every method learns from, and what it is judged on.

    Parameters
    ----------
    train, test : Rows
    budget : array, dict or Series, optional
        Each column's factor on the attack's radius, as in `robust_mse`. By default all are 1. It belongs to the split
        because a tolerance, once in standard deviations, depends on the training rows.
    unit : float, default 1
        What 1 in `y` stands for. Errors are multiplied by its square, so a scaled target gets them in its own units.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg.study import Rows
    >>> rows = Rows(np.eye(3), np.array([5, 6, 7]))
    >>> Split(rows.take([0, 1]), rows.take([2])).test.y
    array([7])
    """

    train: Rows
    test: Rows
    budget: Any = None
    unit: float = 1.0


def folds(cv: Any, rows: Rows) -> list[tuple[Indices, Indices]]:
    """The training and test positions that `cv` stands for. A number of folds keeps each group in one fold."""
    splitter = check_cv(cv)
    if rows.groups is not None and (cv is None or isinstance(cv, Integral)):
        splitter = GroupKFold(splitter.get_n_splits())
    counts = np.ones(len(rows.y)) if rows.weights is None else np.asarray(rows.weights)
    positions = np.arange(len(rows.y))
    pairs = [(positions[train], positions[test]) for train, test in splitter.split(rows.X, rows.y, rows.groups)]
    pairs = [(train, test) for train, test in pairs if counts[train].any() and counts[test].any()]
    if not pairs:
        raise ValueError("No split of cv has rows of positive weight on both sides.")
    return pairs
