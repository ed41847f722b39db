"""Array types, and the few operations that differ between dense and sparse matrices.

A dense X may be held in single precision. Every function here computes in double precision, and converts only a block
at a time.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a dense array or a SciPy sparse one, which has no annotations

EPS = float(np.finfo(float).eps)
_BLOCK = 2**16  # numbers handled at a time: half a megabyte, which stays in a core's cache
_GATHER_COST = 50  # reading a scattered column of a row-major matrix costs about as much as this many in a full pass


def dense(X: Matrix) -> Array:
    """X as a dense array."""
    return X.toarray() if sparse.issparse(X) else X


def n_bytes(X: Matrix) -> int:
    """The memory that X's entries take."""
    return X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes


def blocks(length: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices that cut `length` lines of `width` numbers into blocks that fit the cache, of `least` lines or more."""
    step = max(_BLOCK // max(width, 1), least)
    return (slice(start, start + step) for start in range(0, length, step))


def weighted_sum(c: Array, f: Callable[..., Array], *vectors: Array) -> float:
    """sum_i c_i f(vectors at i), a block at a time, so that f's temporaries stay small however many rows there are."""
    if len(c) <= _BLOCK:
        return float(c @ f(*vectors))
    return float(sum(c[rows] @ f(*(vector[rows] for vector in vectors)) for rows in blocks(len(c), 1)))


def take_columns(X: Matrix, columns: Indices) -> Matrix:
    """X[:, columns] in double precision, for sorted `columns`. It is X itself if nothing has to change."""
    if len(columns) < X.shape[1]:
        X = X[:, columns]
    return X.astype(np.float64, copy=False)


def times(X: Matrix, coef: Array) -> Array:
    """X w, for a vector w or for each column of a matrix, reading only the columns in use when they are few."""
    used = np.flatnonzero(coef != 0 if coef.ndim == 1 else coef.any(axis=1))
    if _GATHER_COST * len(used) < len(coef):
        return take_columns(X, used) @ coef[used]
    return _product(X, coef)


def absolute_times(X: Matrix, coef: Array) -> Array:
    """|X| |w|: for each row, the sum of the sizes of its terms."""
    if sparse.issparse(X):
        return abs(X) @ np.abs(coef)
    return np.concatenate([np.abs(X[rows]) @ np.abs(coef) for rows in blocks(*X.shape)])


def transposed_times(X: Matrix, vectors: Array) -> Array:
    """X'v, for a vector v or for each column of a matrix."""
    return _product(X.T, vectors)


def weighted_squares(X: Matrix, weights: Array) -> Array:
    """sum_i c_i X_ij^2 for each column j, without a dense temporary."""
    if sparse.issparse(X):
        return X.power(2, dtype=np.float64).T @ weights
    if not np.ptp(weights):  # twice as fast
        return weights[0] * np.einsum("ij,ij->j", X, X, dtype=np.float64)
    return np.einsum("ij,ij,i->j", X, X, weights)


def gram_matrix(A: Matrix, weights: Array) -> Array:
    """A' diag(weights) A."""
    if sparse.issparse(A):  # by blocks of columns, since a nearly full sparse product is larger than a dense one
        A = sparse.csc_array(A)
        weighted = sparse.csc_array(A.T @ sparse.diags_array(weights))
        gram = np.empty((A.shape[1], A.shape[1]), order="F")
        for part in blocks(len(gram), len(gram), least=256):
            (weighted @ A[:, part]).toarray(out=gram[:, part])
        return gram
    if A.dtype == np.float64 and not np.ptp(weights):
        return weights[0] * (A.T @ A)
    gram = np.zeros((A.shape[1], A.shape[1]))
    for rows in blocks(len(A), len(gram), least=1024):
        block = A[rows] * np.sqrt(weights[rows])[:, None]
        gram += block.T @ block
    return gram


def _product(A: Matrix, B: Array) -> Array:
    """A B. Left to itself, NumPy would make a double-precision copy of all of A."""
    if A.dtype == np.float64 or sparse.issparse(A):
        return A @ B
    height, width = A.shape
    result = np.zeros((height, *B.shape[1:]))
    if A.strides[0] >= A.strides[1]:
        for rows in blocks(height, width):
            result[rows] = A[rows].astype(np.float64) @ B
    else:
        # Tiles, so that a very long column does not make a block of its own, which BLAS would multiply slowly.
        for rows in blocks(height, 16):
            for columns in blocks(width, len(result[rows])):
                result[rows] += A[rows, columns].astype(np.float64) @ B[columns]
    return result
