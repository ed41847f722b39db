"""What the set-up needs to know about X's columns, found without a full pass over a dense X."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import EPS, Array, Indices, Mask, Matrix, blocks, dense

_SAMPLE = 16  # rows that estimate the columns' sizes, which are needed only to an order of magnitude
_NARROW = 1 / 32  # a range this small beside the values costs a Gram matrix four digits, so the column is shifted
_LIGHT = 1e-3  # a row of this weight, relative to the heaviest, does too little to keep a column from being narrow


@dataclass(frozen=True)
class Survey:
    """Facts about each column, over the rows that have weight."""

    sizes: Array  # an estimate of the largest |x|
    spreads: Array  # an estimate of the largest |x - offset|
    offsets: Array  # what to subtract from a column that lies far from zero, if the intercept can make up for it
    empty: Mask  # whether nothing is left after that, but for the last two bits
    exact: bool  # whether that subtraction is exact in X's own precision


def survey(X: Matrix, weights: Array, fit_intercept: bool) -> Survey:
    """Look at a few rows, and read on only in the columns that still look constant."""
    rows = np.flatnonzero(weights)
    heavy = np.flatnonzero(weights >= _LIGHT * weights.max())
    if sparse.issparse(X):
        low, high = _range(X, heavy)
    else:
        low, high = _range(X, heavy[:: math.ceil(len(heavy) / _SAMPLE)])
        _follow_narrow_columns(X, heavy, low, high)
    narrow = np.flatnonzero(_is_narrow(low, high))
    offsets = np.zeros(X.shape[1], dtype=X.dtype)
    if fit_intercept:
        offsets[narrow] = low[narrow] + (high[narrow] - low[narrow]) / 2
    if len(heavy) < len(rows):
        low[narrow], high[narrow] = _range(X[:, narrow], rows)

    sizes = np.maximum(high, -low)
    spreads = np.maximum(high - offsets, offsets - low)
    empty = spreads <= 2 * EPS * sizes
    exact = bool(np.all(spreads[offsets != 0] <= np.abs(offsets[offsets != 0]) / 2))  # Sterbenz's lemma
    return Survey(sizes, spreads, offsets.astype(np.float64), empty, exact)


def shifted(X: Matrix, rows: Indices, columns: Indices, facts: Survey) -> Matrix:
    """X[rows, columns] minus the offsets. It is X itself if nothing has to change."""
    offsets = facts.offsets[columns]
    if (len(rows), len(columns)) == X.shape and not offsets.any():
        return X
    if sparse.issparse(X):  # a column with an offset is nearly full, so X stays sparse
        shift = sparse.csc_array(np.ones((len(rows), 1))) @ sparse.csr_array(offsets[None])
        return sparse.csc_array(X[:, columns][rows] - shift)
    block = X[np.ix_(rows, columns)].astype(X.dtype if facts.exact else np.float64, copy=False)
    block -= offsets.astype(block.dtype)
    return block


def _is_narrow(low: Array, high: Array) -> Mask:
    return high - low <= _NARROW * np.abs(high)


def _range(X: Matrix, rows: Indices) -> tuple[Array, Array]:
    """The least and the largest entry of each column, over `rows`."""
    if not X.shape[1]:
        return np.zeros(0), np.zeros(0)
    part = X if len(rows) == X.shape[0] else X[rows]
    return dense(part.min(axis=0)).ravel().astype(np.float64), dense(part.max(axis=0)).ravel().astype(np.float64)


def _follow_narrow_columns(X: Array, rows: Indices, low: Array, high: Array) -> None:
    """Widen `low` and `high` in place, until each column has stopped being narrow or has been read to its end."""
    columns = np.flatnonzero(_is_narrow(low, high))
    while len(columns) and len(rows):
        batch = next(blocks(len(rows), len(columns), least=16))
        part = X[np.ix_(rows[batch], columns)]
        low[columns] = np.minimum(low[columns], part.min(axis=0))
        high[columns] = np.maximum(high[columns], part.max(axis=0))
        columns = columns[_is_narrow(low[columns], high[columns])]
        rows = rows[batch.stop :]
