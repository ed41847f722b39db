"""A square root of a Gram matrix, which may be singular."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from cvxreg.base.arrays import Array, Indices

_ROUNDING = 1e-5  # what a Gram matrix computed in single precision may be off by, relative to its diagonal
_CLEAR_PIVOT = 1e-8  # of its diagonal entry: the square root of the precision


def cholesky_factor(K: Array) -> tuple[Array, Indices | slice]:
    """F with K = F F', and the rows at which F is lower triangular.

    Plain Cholesky is four times as fast as pivoted, and will do if every pivot is clearly above rounding.
    """
    upper, failed = lapack.dpotrf(K.T, clean=True)
    if not failed and np.all(upper.diagonal() ** 2 > _CLEAR_PIVOT * K.diagonal()):
        return upper.T, slice(None)
    del upper
    return _pivoted(K)


def kernel_factor(K: Array) -> tuple[Array, Indices | slice]:
    """`cholesky_factor` of a matrix from the user's kernel, which may be no Gram matrix at all."""
    F, pivots = cholesky_factor(K)
    probe = np.random.default_rng(0).standard_normal(len(K))
    if np.abs(K @ probe - F @ (F.T @ probe)).max() > _ROUNDING * np.abs(K.diagonal()).max() * np.linalg.norm(probe):
        raise ValueError("The kernel matrix is not symmetric positive semidefinite, so the problem is not convex.")
    return F, pivots


def row_weights(F: Array, pivots: Indices | slice, v: Array) -> Array:
    """An a with F'a = v. Then K a = F v and a'K a = |v|^2, which takes a fit on F back to K."""
    a = np.zeros(len(F))
    a[pivots] = solve_triangular(F[pivots], v, trans="T", lower=True, check_finite=False)
    return a


def _pivoted(K: Array) -> tuple[Array, Indices]:
    """It stops at the numerical rank, so duplicate rows and wide kernels, which make K singular, only narrow F."""
    sizes = np.sqrt(np.abs(K.diagonal()))
    sizes[sizes == 0] = 1
    # With a unit diagonal, the rank is judged against each row's own rounding, not the largest row's.
    factor, order, rank, _ = lapack.dpstrf((K / sizes / sizes[:, None]).T, lower=True, overwrite_a=True)
    order = order - 1
    F = np.empty((len(K), rank))
    F[order] = np.tril(factor[:, :rank]) * sizes[order, None]
    return F, order[:rank]
