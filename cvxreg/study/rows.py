"""The data that a study passes around."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils import _safe_indexing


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
    budget : array, dict, Series or UncertaintySet, optional
        Each column's factor on the attack's radius, as in `robust_mse`. By default all are 1. It belongs to the split
        because a tolerance, once in standard deviations, depends on the training rows.
    unit : float, default 1
        What 1 in `y` stands for. Residuals are multiplied by it before the loss is taken, so a scaled target gets its
        errors in its own units.
    bounds : optional
        Bounds on w in the units of these rows. `AtRadius` and `Tuned` keep to them, unless `Tuned` has a `parameter`.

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
    bounds: Any = None
