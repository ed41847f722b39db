"""Products with about twice the usual digits, for sums whose terms cancel.

Each factor is cut into leading bits, middle bits and a rest (Ozaki, Ogita, Oishi and Rump, 2012). The slices are so
short that their products are exact, and only the tiny products of the rests are rounded. Unlike `np.longdouble`, this
works on every platform, and through BLAS.
"""

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import Array, Matrix, blocks, dense


def compensated_product(A: Matrix, B: Array) -> Array:
    """A B, for a vector or a matrix B."""
    factor = B.reshape(len(B), -1)
    bits = (52 - len(B).bit_length()) // 2  # a sum of len(B) products of such numbers fits in a double
    # Scale so that large entries make large terms: by moving a vector's sizes into A, or else A's sizes into B.
    scales = power_of_two(np.abs(B)) if B.ndim == 1 else 1 / power_of_two(_largest(A, axis=0))
    factor = factor / scales[:, None]
    scales[~factor.any(axis=1)] = 0
    B1, B2, B3 = _slices(factor, _largest(factor, axis=0), bits)
    result = np.empty((A.shape[0], factor.shape[1]))
    for rows in [slice(None)] if sparse.issparse(A) else blocks(len(A), len(B), least=4):
        if sparse.issparse(A):
            block = sparse.coo_array(A @ sparse.diags_array(scales))
            block.sum_duplicates()  # else taking a maximum would reorder its entries
            parts = _slices(block.data, _largest(block, axis=1)[block.row], bits)
            A1, A2, A3 = (sparse.csr_array((part, block.coords), block.shape) for part in parts)
        else:
            block = A[rows] * scales
            A1, A2, A3 = _slices(block, _largest(block, axis=1)[:, None], bits)
        exact = A1 @ B1 + (A1 @ B2 + A2 @ B1)
        result[rows] = exact + (A1 @ B3 + A2 @ (B2 + B3) + A3 @ factor)
    return result.reshape(A.shape[0], *B.shape[1:])


def compensated_residuals(X: Matrix, coef: Array, intercept: float, y: Array) -> Array:
    """X w + b - y, as one compensated sum for each row."""
    used = np.flatnonzero(coef)
    terms = np.append(coef[used], [intercept, -1])
    if sparse.issparse(X):
        return compensated_product(sparse.hstack([X[:, used], np.column_stack([np.ones(len(y)), y])]), terms)
    residuals = np.empty(len(y))
    for rows in blocks(len(y), len(terms), least=4):
        part = np.column_stack([X[rows][:, used], np.ones_like(y[rows]), y[rows]])
        residuals[rows] = compensated_product(part, terms)
    return residuals


def power_of_two(sizes: Array) -> Array:
    """The power of two just above each size, and 1 for a size of 0. Scaling by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _slices(values: Array, largest: Array, bits: int) -> tuple[Array, Array, Array]:
    """`values` as multiples of 2^-bits times `largest`, plus multiples of 2^-2bits times that, plus a rest."""
    large = power_of_two(largest) * 2.0 ** (53 - bits)  # adding it pushes the other bits out
    head = (values + large) - large
    rest = values - head
    large *= 2.0**-bits
    middle = (rest + large) - large
    return head, middle, rest - middle


def _largest(A: Matrix, axis: int) -> Array:
    return dense(abs(A).max(axis=axis)).ravel()
