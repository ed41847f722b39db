"""The data that a search or a study passes around."""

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
