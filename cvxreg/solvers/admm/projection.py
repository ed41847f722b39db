"""The linear algebra of ADMM: products with a matrix A, and an approximate inverse of A'A + rho I.

A is X with its rows weighted by sqrt(c), the unpenalised columns projected out, and its columns divided by `scales`.
Each projection corrects the one before, so an error in the inverse costs iterations but no accuracy. That allows single
precision for dense X, and no factor at all for sparse X.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from cvxreg.base.arrays import Array, blocks, dense
from cvxreg.solvers.problem import Problem

_SINGLE_FROM = 100_000  # entries of A; fewer are as fast in double precision, which allows a smaller rho
_FEW_COLUMNS = 16  # of a sparse X, that are better written out
_DEFLATED = 2  # the common words of a text make one or two large eigenvalues; each further one costs many products
_EIGENVALUE_ERROR = 0.1  # relative


class Projection(ABC):
    is_exact: ClassVar[bool]  # whether `solve` inverts A'A + rho I but for rounding
    least_rho = 0.0

    def __init__(self, problem: Problem) -> None:
        self.columns = problem.columns
        self.root = np.sqrt(problem.weights)
        self.Q = problem.Q * self.root[:, None]
        self.along_Q, spreads = problem.beyond_Q()
        spreads[spreads == 0] = 1
        self.scales = problem.ball.prox_scales(spreads)

    def project_out(self, v: Array) -> Array:
        return v - self.Q @ (v @ self.Q) if self.Q.size else v

    @abstractmethod
    def times(self, x: Array) -> Array:
        """A x."""

    @abstractmethod
    def transposed_times(self, v: Array) -> Array:
        """A'v."""

    @abstractmethod
    def factorise(self, rho: float) -> None:
        """Prepare `solve` for this rho."""

    @abstractmethod
    def solve(self, g: Array) -> Array:
        """H^-1 g, for a symmetric H that is no less than A'A + rho I."""


class DenseProjection(Projection):
    """A Cholesky factor of the smaller of A'A and A A', plus rho I. `before` lends its entries of A'A."""

    is_exact = True

    def __init__(self, problem: Problem, before: Projection | None) -> None:
        super().__init__(problem)
        X = dense(problem.X)
        n, k = X.shape
        by_row = X.flags.c_contiguous
        self._A = np.empty((n, k), np.float32 if X.size >= _SINGLE_FROM else np.float64, order="C" if by_row else "F")
        for part in blocks(*(X.shape if by_row else X.shape[::-1])):
            rows, columns = (part, slice(None)) if by_row else (slice(None), part)
            block = X[rows, columns] * self.root[rows, None]
            if self.Q.size:
                block -= np.matmul(self.Q[rows], self.along_Q[:, columns], out=np.empty_like(block))
            np.multiply(block, 1 / self.scales[columns], out=self._A[rows, columns], casting="same_kind")
        self._wide = k > n
        self._gram = self._A @ self._A.T if self._wide else self._column_products(before)
        # The trace bounds the largest eigenvalue, and a wide solve divides its rounding by rho.
        self.least_rho = 10 * float(np.finfo(self._A.dtype).eps) * max(float(np.trace(self._gram)), 1.0)

    def _column_products(self, before: Projection | None) -> Array:
        A = self._A
        if not isinstance(before, DenseProjection) or before._wide or before._A.dtype != A.dtype:
            return A.T @ A
        new = np.flatnonzero(~np.isin(self.columns, before.columns))
        if 3 * len(new) >= A.shape[1]:  # A'A alone is symmetric, and so costs half as much for each entry
            return A.T @ A
        places = np.minimum(np.searchsorted(before.columns, self.columns), len(before.columns) - 1)
        gram = np.empty((len(places), len(places)), A.dtype)
        for rows in blocks(len(places), len(places)):
            before._gram[places[rows]].take(places, axis=1, out=gram[rows], mode="clip")
        products = A.T @ A[:, new]
        gram[:, new] = products
        gram[new] = products.T
        return gram

    def times(self, x: Array) -> Array:
        return self._A @ x.astype(self._A.dtype)

    def transposed_times(self, v: Array) -> Array:
        return v.astype(self._A.dtype) @ self._A

    def factorise(self, rho: float) -> None:
        self._rho = rho
        self._factor = self._gram.copy().T  # in LAPACK's order
        if self._gram.size:
            np.fill_diagonal(self._factor, self._gram.diagonal() + rho)
            potrf = get_lapack_funcs("potrf", dtype=self._A.dtype)
            if potrf(self._factor, lower=True, clean=False, overwrite_a=True)[1]:
                raise np.linalg.LinAlgError("A'A + rho I is not positive definite")

    def solve(self, g: Array) -> Array:
        if not g.size:
            return g
        trsv = get_blas_funcs("trsv", dtype=self._A.dtype)
        v = self.times(g) if self._wide else g.astype(self._A.dtype)
        v = trsv(self._factor, trsv(self._factor, v, lower=True), lower=True, trans=True)
        return (g - self.transposed_times(v)) / self._rho if self._wide else v  # by Woodbury's identity


class SparseProjection(Projection):
    """H has the few largest eigenvalues of A'A + rho I, and the least of those in all other directions."""

    is_exact = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._X = problem.X
        self._transposed = problem.X.T
        size = len(self.scales)
        gram = LinearOperator((size, size), lambda x: self.transposed_times(self.times(x.ravel())), dtype=float)
        start = 1 + np.random.default_rng(0).standard_normal(size)
        try:
            values, self._vectors = eigsh(gram, _DEFLATED, ncv=8, tol=_EIGENVALUE_ERROR, v0=start)
        except ArpackError as error:
            raise np.linalg.LinAlgError(error) from error
        self._values = (1 + _EIGENVALUE_ERROR) * values

    def times(self, x: Array) -> Array:
        return self.project_out(self.root * (self._X @ (x / self.scales)))

    def transposed_times(self, v: Array) -> Array:
        return self._transposed @ (self.root * self.project_out(v)) / self.scales

    def factorise(self, rho: float) -> None:
        self._inverses = 1 / (self._values + rho)

    def solve(self, g: Array) -> Array:
        rest = self._inverses.max()
        return rest * g + self._vectors @ ((self._inverses - rest) * (g @ self._vectors))


def projection_for(problem: Problem, before: object) -> Projection:
    """The projection of `problem`. `before` may be that of an earlier round, or of an earlier radius."""
    known = before if isinstance(before, Projection) else None
    if known is not None and np.array_equal(known.columns, problem.columns):
        return known
    if sparse.issparse(problem.X) and problem.X.shape[1] > _FEW_COLUMNS:
        return SparseProjection(problem)
    return DenseProjection(problem, known)
