"""Products with about seven more digits than usual, for sums whose terms cancel.

Each factor is split into its leading bits and a rest (Ozaki, Ogita, Oishi and Rump, 2012). The leading parts are so
short that their product is exact, and only the small products of the rests are rounded. Unlike `np.longdouble`, this
works on every platform, and through BLAS.
"""

import numpy as np
from scipy import sparse

from cvxreg.arrays import Array, Matrix, blocks, dense


def compensated_product(A: Matrix, B: Array) -> Array:
    """A B, for a vector or a matrix B."""
    factor = B.reshape(len(B), -1)
    bits = (52 - len(B).bit_length()) // 2  # a sum of len(B) products of such numbers fits in a double
    # Scale so that large entries make large terms: by moving a vector's sizes into A, or else A's sizes into B.
    scales = power_of_two(np.abs(B)) if B.ndim == 1 else 1 / power_of_two(_largest(A, axis=0))
    factor = factor / scales[:, None]
    scales[~factor.any(axis=1)] = 0
    head_B = _leading_bits(factor, np.abs(factor).max(axis=0), bits)
    result = np.empty((A.shape[0], factor.shape[1]))
    for rows in [slice(None)] if sparse.issparse(A) else blocks(len(A), len(B), least=16):
        if sparse.issparse(A):
            block = sparse.coo_array(A @ sparse.diags_array(scales))
            head_A = block.copy()
            head_A.data = _leading_bits(block.data, _largest(block, axis=1)[block.row], bits)
        else:
            block = A[rows] * scales
            head_A = _leading_bits(block, _largest(block, axis=1)[:, None], bits)
        rests = head_A @ (factor - head_B) + (block - head_A) @ factor
        result[rows] = dense(head_A @ head_B + rests)
    return result.reshape(A.shape[0], *B.shape[1:])


def compensated_residuals(X: Matrix, coef: Array, intercept: float, y: Array) -> Array:
    """X w + b - y, as one compensated sum for each row."""
    used = np.flatnonzero(coef)
    terms = np.append(coef[used], [intercept, -1])
    if sparse.issparse(X):
        return compensated_product(sparse.hstack([X[:, used], np.column_stack([np.ones(len(y)), y])]), terms)
    residuals = np.empty(len(y))
    for rows in blocks(len(y), len(terms), least=16):
        part = np.column_stack([X[rows][:, used], np.ones_like(y[rows]), y[rows]])
        residuals[rows] = compensated_product(part, terms)
    return residuals


def power_of_two(sizes: Array) -> Array:
    """The power of two just above each size, and 1 for a size of 0. Scaling by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _leading_bits(values: Array, largest: Array, bits: int) -> Array:
    """`values` rounded to multiples of 2^-bits times `largest`. Adding a large number pushes the other bits out."""
    large = power_of_two(largest) * 2.0 ** (53 - bits)
    return (values + large) - large


def _largest(A: Matrix, axis: int) -> Array:
    return dense(abs(A).max(axis=axis)).ravel()
