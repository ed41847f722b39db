"""An orthonormal basis of the unpenalised columns: those that the attacker cannot touch, and the intercept's.

The certificate projects onto this basis, so its span must be that of the user's columns. There are three ways to it:

- Well-conditioned tall columns need one Cholesky factor of their Gram matrix, and the basis stays a product A T.
- Well-conditioned wide columns need the eigenvectors of their rows' Gram matrix.
- All others get a dense basis, from their singular vectors and compensated products.

The first two allow for columns or rows that repeat, but check on the data that what they drop is only rounding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator

from cvxreg.base.arrays import EPS, Array, Matrix, blocks, dense, gram_matrix, times, transposed_times, weighted_squares
from cvxreg.base.compensated import compensated_product, power_of_two
from cvxreg.base.memory import available_memory

_HALF_DIGITS = 1e-8  # the square root of the precision
_ROUNDING = 4 * EPS  # the relative error of an entry that was worked out from other columns
_USABLE = 1e-13  # along a weaker direction, coefficients are so large that a prediction keeps under three digits
_EXACT = 1e-22  # far below what rounding the data could leave, and far above the error of a compensated product
_UNDERFLOW = 1e-150  # the square of anything smaller loses digits
_COPIES = 4  # of the dense basis, under uneven weights or in a solver
_LARGEST_GRAM = 10_000  # rows of the dense Gram matrix that sparse columns may cost: 0.8 GB


@dataclass(frozen=True)
class Basis:
    """Q with Q' diag(c) Q = I, as an array or as a linear operator.

    `coefficients` takes v to the w, with the intercept last, that predicts Q v. Where many do, it picks the least.
    If some directions are too weak to fit and yet too strong to be rounding, `extended` spans them as well as Q.
    """

    vectors: Matrix
    coefficients: Callable[[Array], Array]
    extended: Array | None = None

    @cached_property
    def array(self) -> Array:
        """Q, written out."""
        return self.vectors if isinstance(self.vectors, np.ndarray) else self.vectors @ np.eye(self.vectors.shape[1])


def orthonormal_basis(X: Matrix, offsets: Array, c: Array, fit_intercept: bool) -> Basis:
    """A basis of X's columns, and of a column of ones if `fit_intercept`. X is the user's columns less `offsets`."""
    n, k = X.shape
    if not k:
        return Basis(np.ones((n, int(fit_intercept))), lambda v: np.array([v.sum()]))
    if sparse.issparse(X) and min(n, k) > _LARGEST_GRAM:
        raise _too_large(X, f"a dense Gram matrix of {min(n, k):,} rows")
    with np.errstate(all="ignore"):  # a Gram matrix may overflow or underflow, and then fails its checks
        quick = (_from_columns if k < n else _from_rows)(X, offsets, c, fit_intercept)
    return quick or _from_singular_vectors(X, offsets, c, fit_intercept)


def _from_columns(X: Matrix, offsets: Array, c: Array, fit_intercept: bool) -> Basis | None:
    """Q = A T with A = [X, 1] and T from a pivoted Cholesky factor of A' diag(c) A, unless that is inaccurate."""
    means = transposed_times(X, c) * fit_intercept
    gram = np.block([[gram_matrix(X, c), means[:, None]], [means, 1.0]]).T  # in LAPACK's order
    sizes = np.sqrt(gram.diagonal())
    if not np.all(np.isfinite(sizes) & (sizes > _HALF_DIGITS * np.abs(np.append(offsets, 0)) + _UNDERFLOW)):
        return None
    width = X.shape[1] + fit_intercept
    gram /= sizes
    gram /= sizes[:, None]
    factor, order, rank, _ = lapack.dpstrf(gram[:width, :width], tol=_HALF_DIGITS, overwrite_a=True)
    del gram
    pivots = order[:rank] - 1
    factor = lapack.dtrtri(factor[:rank, :rank], overwrite_c=True)[0]
    T = np.zeros((len(sizes), rank))
    for part in blocks(rank, rank):
        T[pivots[part]] = np.triu(factor[part], part.start) / sizes[pivots[part], None]
    del factor
    noise = _ROUNDING * (sizes + np.abs(np.append(offsets, 0)))
    if (noise @ np.abs(T)).max() > _HALF_DIGITS / 100:  # the span would keep under ten digits
        return None

    def predict(w: Array) -> Array:
        return times(X, w[:-1]) + w[-1]

    def correlate(u: Array) -> Array:
        return T[:-1].T @ transposed_times(X, u) + np.multiply.outer(T[-1], u.sum(axis=0))

    null = np.zeros((len(sizes), width - rank))
    null[order[rank:] - 1, np.arange(width - rank)] = 1
    for part in blocks(width - rank, len(c), least=16):
        for _ in range(3):  # each projection gains at least half the digits
            null[:, part] -= T @ correlate(c[:, None] * predict(null[:, part]))
        # Without the weights, since a direction that only light rows show is a direction all the same.
        if np.any(_column_sizes(predict(null[:, part])) > noise @ np.abs(null[:, part])):
            return None
    least = T
    if rank < width:
        steps = np.append(_steps(np.sqrt(np.abs(sizes[:-1] ** 2 - means**2))), 0)[:, None]
        least = T - null @ np.linalg.lstsq(steps * null, steps * T)[0]

    def combine(v: Array) -> Array:
        return predict(T @ v)

    return Basis(LinearOperator((len(c), rank), combine, correlate, combine, float), lambda v: least @ v)


def _from_rows(X: Matrix, offsets: Array, c: Array, fit_intercept: bool) -> Basis | None:
    """Q from the eigenvectors of A A', with A the centred and scaled X, unless they are inaccurate."""
    n = len(c)
    mean = np.full(n, fit_intercept / n)
    means = transposed_times(X, mean)
    sizes = _column_sizes(X)
    steps = _steps(np.sqrt(np.abs(sizes**2 - means**2)))
    gram = gram_matrix(X.T, steps**-2.0)
    scale = np.trace(gram) / n
    gram -= mean @ gram
    gram -= (gram @ mean)[:, None]
    if not np.isfinite(gram).all() or not np.all(sizes > _HALF_DIGITS * np.abs(offsets) + _UNDERFLOW):
        return None
    values, vectors = linalg.eigh(gram, overwrite_a=True)
    kept = values > _HALF_DIGITS * max(values[-1], scale)
    U, values = vectors[:, kept], values[kept]
    U -= mean @ U

    def least_norm(predictions: Array) -> Array:
        w = np.zeros(X.shape[1])
        for _ in range(3):  # each refinement gains at least half the digits
            miss = predictions - times(X, w)
            w += transposed_times(X, U @ (U.T @ miss / values)) / steps**2
        return np.append(w, mean @ predictions - means @ w)

    # What the basis leaves out must be out of every column's reach. One random vector of it shows whether it is.
    if len(values) + fit_intercept < n:
        rest = vectors[:, ~kept] @ np.random.default_rng(0).standard_normal(n - len(values))
        rest -= mean @ rest
        rest -= U @ (U.T @ times(X, transposed_times(X, rest) / steps**2) / values)
        if np.any(np.abs(transposed_times(X, rest)) > _ROUNDING * (sizes + np.abs(offsets)) * np.abs(rest).sum()):
            return None
    Q = _weighted(_with_ones(np.sqrt(n) * U, fit_intercept), c)
    return Basis(Q, lambda v: least_norm(Q @ v))


def _from_singular_vectors(X: Matrix, offsets: Array, c: Array, fit_intercept: bool) -> Basis:
    """Q for columns of any condition. The span does not depend on the weights, so the rank is found without them."""
    n, k = X.shape
    if 8 * _COPIES * n * k > available_memory():
        raise _too_large(X, "a dense basis, since they are nearly dependent")
    means = transposed_times(X, np.full(n, fit_intercept / n))
    highest = dense(X.max(axis=0)).ravel()
    lowest = dense(X.min(axis=0)).ravel()
    sizes = power_of_two(np.maximum(highest - means, means - lowest))
    triangle = np.zeros((0, k))
    magnitudes = np.abs(offsets)
    for block in _dense_blocks(X):
        triangle = linalg.qr(np.vstack([triangle, (block - means) / sizes]), mode="raw", overwrite_a=True)[1]
        magnitudes = magnitudes + np.abs(block).sum(axis=0) / n
    values, right = linalg.svd(triangle, full_matrices=False, overwrite_a=True)[1:]
    T = np.vstack([right.T / sizes[:, None], -right @ (means / sizes)])
    noise = _ROUNDING * np.sqrt(n) * np.append(magnitudes, 0)
    margins = values / (noise @ np.abs(T))
    kept = (values > _USABLE * values[0]) & (margins > 1)
    clear_rank = bool(np.all(margins[kept] > 1 / _HALF_DIGITS))

    fitted = T[:, kept] / values[kept]
    if np.count_nonzero(kept) < k and clear_rank:  # many coefficients give each fit, so take those of least norm
        steps = (_steps(sizes) / sizes)[:, None]
        orthogonal, triangle = np.linalg.qr(right[kept].T / steps)
        least = orthogonal @ np.linalg.inv(triangle).T / (steps * sizes[:, None] * values[kept])
        fitted = np.vstack([least, -means @ least])
    if fit_intercept:
        fitted = np.column_stack([np.append(np.zeros(k), 1), fitted])
    U, triangle = linalg.qr(_predictions(X, fitted), mode="economic", overwrite_a=True)
    U *= np.sqrt(n)
    Q = _weighted(U, c)

    # Take what the dropped directions add to the span. It is ignored if it is exactly nothing, or if it is within the
    # rounding of the data while all else is far above that.
    rest = _predictions(X, T[:, ~kept])
    for _ in range(2):
        rest -= U @ (U.T @ rest / n)
    left, remainders, mixing = np.linalg.svd(rest, full_matrices=False)
    rounding = noise @ np.abs(T[:, ~kept] @ mixing.T)
    doubtful = remainders > rounding * (1 if clear_rank else _EXACT / _ROUNDING)
    extended = _weighted(np.column_stack([U, np.sqrt(n) * left[:, doubtful]])[:, :n], c) if doubtful.any() else None
    return Basis(Q, lambda v: fitted @ np.linalg.solve(triangle, U.T @ (Q @ v) / np.sqrt(n)), extended)


def _predictions(X: Matrix, W: Array) -> Array:
    """[X, 1] W by compensated products, in the order in which LAPACK can overwrite it."""
    result = np.empty((X.shape[0], W.shape[1]), order="F")
    start = 0
    for block in _dense_blocks(X) if W.size else ():
        result[start : start + len(block)] = compensated_product(_with_ones(block, True), W)
        start += len(block)
    return result


def _dense_blocks(X: Matrix) -> Iterator[Array]:
    """X's rows, in blocks so tall that a triangle stacked on top adds little."""
    by_rows = sparse.csr_array(X) if sparse.issparse(X) else X
    n, k = X.shape
    return (dense(by_rows[rows]).astype(np.float64, copy=False) for rows in blocks(n, k, least=4 * k))


def _weighted(U: Array, c: Array) -> Array:
    """A basis of U's span that is orthonormal under c, given that U is so under even weights.

    With the heavy rows first and with pivoting, Householder's method is accurate in each row, however light.
    """
    if not np.ptp(c):
        return U
    order = np.argsort(-c)
    root = np.sqrt(c[order])[:, None]
    Q = np.empty_like(U)
    if U.size:
        Q[order] = linalg.qr(root * U[order], mode="economic", pivoting=True, overwrite_a=True)[0] / root
    return Q


def _steps(sizes: Array) -> Array:
    """The scales in which a norm of the coefficients is least: 1, and powers of 10^-4 for far smaller columns.

    So comparable columns get the textbook solution of least norm, and a tiny one does not pass for rounding.
    """
    return 1e4 ** np.ceil(np.log10(np.maximum(sizes / sizes.max(), _UNDERFLOW)) / 4)


def _column_sizes(X: Matrix) -> Array:
    return np.sqrt(weighted_squares(X, np.full(X.shape[0], 1 / X.shape[0])))


def _with_ones(columns: Array, wanted: bool) -> Array:
    return np.column_stack([columns, np.ones(len(columns))]) if wanted else columns


def _too_large(X: Matrix, need: str) -> ValueError:
    return ValueError(
        f"The {X.shape[1]:,} columns that are not attacked, of {X.shape[0]:,} rows, would need {need}, which is too "
        "large. Give them a small positive gamma or budget, or use fewer of them."
    )
