"""The linear system of one interior-point step, at the cost of one Cholesky factor of size min(rows, columns).

    [ 1/theta   X'     B_w' ] [ dw ]   [ a ]
    [ X        -1/D    B_r' ] [ nu ] = [ b ]
    [ B_w       B_r    C    ] [ dz ]   [ e ]

theta and D are positive diagonals. The border dz is short: the coefficients v, t, and the cone's extra unknown.
Tall X eliminates nu. For wide X, the unknowns (nu, -dw, -dz) solve a system of the same form in X', which is tall.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from cvxreg.base.arrays import Array, Matrix, blocks, dense, gram_matrix


class NewtonSystem:
    def __init__(self, X: Matrix, proportional: bool) -> None:
        """`proportional` promises that theta only ever scales, so that X theta X' need be formed only once."""
        self.wide = X.shape[1] > X.shape[0] * (0.6 if proportional else 1)
        self._A = X.T if self.wide else X
        self.refinements = 0
        self._reusable = self.wide and proportional
        self._first: Array | None = None

    def factorise(self, theta: Array, D: Array, B_w: Array, B_r: Array, C: Array) -> None:
        if self.wide:
            theta, D, B_w, B_r, C = D, theta, B_r, -B_w, -C
        self._theta = theta
        self._D = D
        self._B_w = B_w
        self._B_r = B_r
        self._C = C
        self._factor = np.zeros((0, 0))  # the old factor makes room for the new one
        scaled = B_r * D
        matrix, border = self._products(D, scaled)
        self._factor = cholesky(matrix, 1 / theta)
        self._border = B_w + border
        self._solved_border = self._backsolve(self._border)
        *self._schur, singular = lapack.dgetrf(C + scaled @ B_r.T - self._solved_border @ self._border.T)
        if singular:
            raise linalg.LinAlgError("the Newton system is singular")

    def solve(self, a: Array, b: Array, e: Array) -> tuple[Array, Array, Array]:
        if not self.wide:
            return self._solve_tall(a, b, e)
        nu, dw, dz = self._solve_tall(-b, a, e)
        return -dw, nu, -dz

    def _solve_tall(self, a: Array, b: Array, e: Array) -> tuple[Array, Array, Array]:
        scaled = self._D * b
        dw, nu, dz = self._eliminate(a + scaled @ self._A, b, e + self._B_r @ scaled)
        for _ in range(self.refinements):  # the second equation holds by construction
            miss_a = a - dw / self._theta - nu @ self._A - dz @ self._B_w
            miss_e = e - self._B_w @ dw - self._B_r @ nu - self._C @ dz
            more = self._eliminate(miss_a, 0.0, miss_e)
            dw = dw + more[0]
            nu = nu + more[1]
            dz = dz + more[2]
        return dw, nu, dz

    def _eliminate(self, a: Array, b: Array | float, e: Array) -> tuple[Array, Array, Array]:
        """Solve, given that a and e already include what eliminating nu adds to them."""
        dw = self._backsolve(a)
        dz = lapack.dgetrs(*self._schur, e - self._border @ dw)[0]
        dw -= dz @ self._solved_border
        return dw, self._D * (self._A @ dw + dz @ self._B_r - b), dz

    def _backsolve(self, rhs: Array) -> Array:
        if rhs.ndim == 1 and rhs.size:  # LAPACK's routine is made for matrices, and takes three times as long
            return blas.dtrsv(self._factor, blas.dtrsv(self._factor, rhs, lower=True), lower=True, trans=True)
        return lapack.dpotrs(self._factor, rhs.T, lower=True)[0].T if rhs.size else rhs

    def _products(self, weights: Array, B: Array) -> tuple[Array, Array]:
        if not self._reusable:
            return products(self._A, weights, B)
        if self._first is None:
            self._first = products(self._A, weights / weights[0], B)[0]
        return self._first * weights[0], B @ self._A


class PivotedSystem:
    """The same system, solved whole by Gaussian elimination with pivoting.

    It costs (rows + columns)^3, but does not square the condition number as a Gram matrix does.
    """

    wide = True  # so the point's residuals are measured at every step

    def __init__(self, X: Matrix) -> None:
        self._X = dense(X)
        self.refinements = 2

    def factorise(self, theta: Array, D: Array, B_w: Array, B_r: Array, C: Array) -> None:
        matrix = np.block([[np.diag(1 / theta), self._X.T, B_w.T], [self._X, np.diag(-1 / D), B_r.T], [B_w, B_r, C]])
        # Start from unit diagonals, and equilibrate as Ruiz does, so that pivots are compared in like units.
        self._scales = np.concatenate([np.sqrt(theta), np.sqrt(D), np.ones(len(C))])
        border = np.abs(matrix[-len(C) :, : -len(C)] * self._scales[: -len(C)]).max(axis=1)
        border = np.maximum(border, np.sqrt(np.abs(C.diagonal())))
        border[-1] = border[-1] or 1.0
        border[-2] = border[-2] or 1 / border[-1]  # t may meet only xi
        self._scales[-len(C) :] = 1 / border
        sizes = np.empty_like(matrix)  # in place, since fresh memory of this size costs more than the arithmetic
        for _ in range(5):  # each round halves the spread of the exponents
            np.abs(np.multiply(matrix, self._scales, out=sizes), out=sizes)
            self._scales /= np.sqrt(sizes.max(axis=1) * self._scales)
        matrix *= self._scales
        matrix *= self._scales[:, None]
        self._matrix = matrix
        self._factor = lapack.dgetrf(self._matrix)[:2]

    def solve(self, a: Array, b: Array, e: Array) -> tuple[Array, Array, Array]:
        rhs = np.concatenate([a, b, e]) * self._scales
        x = lapack.dgetrs(*self._factor, rhs)[0]
        if not np.isfinite(x).all():
            raise linalg.LinAlgError("the Newton system is singular")
        for _ in range(self.refinements):
            x += lapack.dgetrs(*self._factor, rhs - self._matrix @ x)[0]
        dw, nu, dz = np.split(x * self._scales, [len(a), len(a) + len(b)])
        return dw, nu, dz


def products(A: Matrix, weights: Array, B: Array) -> tuple[Array, Array]:
    """The lower triangle of A' diag(weights) A, and B A, in one pass over A."""
    if sparse.issparse(A):
        return gram_matrix(A, weights), B @ A
    size = A.shape[1]
    roots = np.sqrt(weights)[:, None]
    gram = np.zeros((size, size), order="F")
    BA = np.zeros((len(B), size))
    for rows in blocks(len(A) if size else 0, size, least=256):
        block = A[rows] * roots[rows]
        by_column = block.flags.f_contiguous  # BLAS takes either layout without a copy
        gram = blas.dsyrk(1.0, block if by_column else block.T, 1.0, gram, by_column, lower=True, overwrite_c=True)
        BA += B[:, rows] @ A[rows]
    return gram, BA


def cholesky(matrix: Array, diagonal: Array) -> Array:
    """Factor matrix + diag(diagonal). Near an interpolating optimum rounding makes it indefinite, so add a little."""
    diagonal = diagonal + matrix.diagonal()
    for jitter in (1e-15, 1e-13, 1e-11, 1e-9):
        np.fill_diagonal(matrix, diagonal * (1 + jitter))
        factor, failed = lapack.dpotrf(matrix, lower=True, clean=False)
        if not failed:
            return factor
    raise linalg.LinAlgError("the Newton system is not positive definite")
