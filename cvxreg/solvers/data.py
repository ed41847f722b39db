"""X and the weights as the user gave them, and what the set-up needs to know about the columns."""

import math

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import EPS, Array, Indices, Mask, Matrix, absolute_times, blocks, dense, times
from cvxreg.base.compensated import compensated_residuals

_SAMPLE = 16  # rows that estimate the columns' sizes, which are needed only to an order of magnitude
_NARROW = 1 / 32  # a range this small beside the values costs a Gram matrix four digits, so the column is shifted
_LIGHT = 1e-3  # a row of this weight, relative to the heaviest, does too little to keep a column from being narrow
_CANCELLATION = 1e5  # terms this much larger than their sum leave it 11 digits, and more calls for compensation


class Data:
    """Only the `rows` that have weight count, with the weights `c`. No full pass over a dense X is needed."""

    sizes: Array  # for each column, an estimate of the largest |x|
    offsets: Array  # what to subtract from a column that lies far from zero, if the intercept can make up for it
    spreads: Array  # an estimate of the largest |x - offset|
    empty: Mask  # whether nothing is left after that, but for the last two bits

    def __init__(self, X: Matrix, weights: Array, fit_intercept: bool) -> None:
        self.X = X
        self.weights = weights
        self.fit_intercept = fit_intercept
        self.rows: slice | Indices = slice(None) if weights.all() else np.flatnonzero(weights)
        self.c = weights[self.rows]

        heavy = np.flatnonzero(weights >= _LIGHT * weights.max())
        if sparse.issparse(X):
            low, high = _range(X, heavy)
        else:  # look at a few rows, and read on only in the columns that still look constant
            low, high = _range(X, heavy[:: math.ceil(len(heavy) / _SAMPLE)])
            _follow_narrow_columns(X, heavy, low, high)
        narrow = np.flatnonzero(_is_narrow(low, high))
        offsets = np.zeros(X.shape[1], dtype=X.dtype)
        if fit_intercept:
            offsets[narrow] = low[narrow] + (high[narrow] - low[narrow]) / 2
        if len(heavy) < len(self.c):
            low[narrow], high[narrow] = _range(X[:, narrow], np.flatnonzero(weights))
        self.sizes = np.maximum(high, -low)
        self.offsets = offsets.astype(np.float64)
        self.spreads = np.maximum(high - offsets, offsets - low)
        self.empty = self.spreads <= 2 * EPS * self.sizes

    def shifted(self, columns: Indices) -> Matrix:
        """The rows that count of these columns, minus their offsets. It is X itself if nothing has to change."""
        X = self.X
        offsets = self.offsets[columns]
        if (len(self.c), len(columns)) == X.shape and not offsets.any():
            return X
        rows = np.arange(X.shape[0])[self.rows]
        if sparse.issparse(X):  # a column with an offset is nearly full, so X stays sparse
            columns_of_offsets = sparse.csc_array(np.ones((len(rows), 1))) @ sparse.csr_array(offsets[None])
            return sparse.csc_array(X[:, columns][rows] - columns_of_offsets)
        # By Sterbenz's lemma, the subtraction is then exact in X's own precision.
        exact = np.all((offsets == 0) | (self.spreads[columns] <= np.abs(offsets) / 2))
        block = X[np.ix_(rows, columns)].astype(X.dtype if exact else np.float64, copy=False)
        block -= offsets.astype(block.dtype)
        return block

    def residuals(self, coef: Array, intercept: float, y: Array, shift: float) -> Array:
        """X w + b - y on the rows that count, by a compensated sum if its terms cancel.

        The objective adds `shift` to the size of each, so errors far below that do not matter.
        """
        residuals = (times(self.X, coef) + (intercept - y))[self.rows]
        terms = self.sizes @ np.abs(coef) + abs(intercept)
        if terms > _CANCELLATION * (self.c @ np.abs(residuals) + shift):
            return compensated_residuals(self.X, coef, intercept, y)[self.rows]
        return residuals

    def forgiven_terms(self, coef: Array, intercept: float, y: Array, robust: bool) -> Array:
        """|X| |w| + |b|, as far as its rounding is forgiven.

        Terms count only up to a limit that y sets, so that wild coefficients earn no excuse. Under a `robust` loss,
        an outlier does not raise that limit. A row of zeros inherits the rounding of the rows that decide w and b.
        """
        sizes = np.abs(y[self.rows])
        typical = self.c @ sizes
        if robust and sizes.any():
            typical = min(typical, np.median(sizes[sizes > 0]))
        terms = absolute_times(self.X, coef)[self.rows] + abs(intercept)
        if sizes.any():
            terms = np.maximum(terms, np.quantile(terms[sizes > 0], 0.5, method="lower"))
        return np.minimum(terms, _CANCELLATION * typical)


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
