"""The values of a kernel between rows, and the width of the RBF kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from cvxreg.base.arrays import EPS, Array, Indices, Matrix, blocks, dense, n_bytes
from cvxreg.base.moments import complete_moments
from cvxreg.base.parameters import check_number

Kernel = str | Callable[..., float]
BATCH = 2**22  # kernel values computed at a time: 32 MB
_FAR = 200  # up to this g (|x|^2 + |c|^2), the product leaves 13 digits of k
_APART = 50  # beyond this g |x - c|^2, k is below 1e-21, and its digits do not matter
_SAMPLE = 16  # about this many centres choose the origin, which decides only how many pairs are worked out again


def kernel_matrix(X: Matrix, centres: Matrix, kernel: Kernel, params: dict[str, Any]) -> Array:
    """k(x, centre) for each row and each centre."""
    if kernel == "precomputed":
        return dense(X)
    X, centres = canonical_rows(X), canonical_rows(centres)
    try:
        if kernel == "rbf":
            K = RBFKernel(X, centres, rbf_gamma(params, X.shape[1])).values()
        else:
            K = dense(pairwise_kernels(X, centres, metric=kernel, **params))
    except TypeError as error:
        raise ValueError(f"The kernel {kernel!r} refused its data or its kernel_params: {error}") from error
    if not np.isfinite(K.sum()):
        raise ValueError(f"The kernel {kernel!r} gave NaN or inf.")
    return K


def canonical_rows(X: Matrix) -> Matrix:
    """Sparse X as CSR with each cell stored once, since row norms square each stored entry. Dense X as it is."""
    if not sparse.issparse(X):
        return X
    X = X.tocsr(copy=True)
    X.sum_duplicates()
    return X


def default_gamma(X: Matrix, weights: Array) -> float:
    """1 / (p X.var()), which scikit-learn's `SVR` calls "scale"."""
    means, deviations = complete_moments(X, weights)
    variance = float(np.mean(deviations**2) + np.var(means))
    return 1 / (X.shape[1] * variance) if variance else 1.0


def rbf_gamma(params: dict[str, Any], n_features: int) -> float:
    """The g that an estimator's `kernel_params` stand for, with scikit-learn's default."""
    if params.keys() - {"gamma"}:
        pairwise_kernels([[0.0]], metric="rbf", **params)  # refuses a misspelt name
    if params.get("gamma") is None:
        return 1 / n_features
    return check_number("gamma in kernel_params", np.squeeze(params["gamma"]).tolist())


@dataclass(frozen=True)
class RBFKernel:
    """k(x, c) = exp(-g |x - c|^2) for each row x of `X` and c of `centres`, as accurate as if there were no others.

    One matrix product gives all of |x - c|^2 = |x|^2 + |c|^2 - 2 x'c, with an error in proportion to |x|^2 + |c|^2. So
    the rows are first shifted to the middle of the centres, and a pair that is still far from the origin, but close
    together, is worked out again from x - c. Sparse rows must be `canonical_rows`.
    """

    X: Matrix
    centres: Matrix
    g: float

    def values(self) -> Array:
        """The matrix of k(x, c)."""
        return self._values(*self._shifted())[0]

    def tangents(self, coef: Array) -> tuple[Array, Array]:
        """f(x) = sum_j coef_j k(x, c_j) and grad f(x) = 2 g sum_j coef_j k(x, c_j) (c_j - x), for each dense row x."""
        X, centres = self._shifted()
        K, pairs = self._values(X, centres)
        terms = K * coef
        values = terms.sum(axis=1)
        sums = np.zeros(X.shape)
        for i, j, differences in self._differences(pairs):
            terms_by_row = sparse.csr_array((terms[i, j], (i, np.arange(len(i)))), shape=(len(X), len(i)))
            sums += terms_by_row @ differences
            terms[i, j] = 0
        sums += terms @ centres - terms.sum(axis=1)[:, None] * X
        return values, 2 * self.g * sums

    def _shifted(self) -> tuple[Matrix, Matrix]:
        if sparse.issparse(self.X) and not sparse.issparse(self.centres):  # their middle would fill in all of X
            return self.X, self.centres
        origin = _median(self.centres[:: 1 + self.centres.shape[0] // _SAMPLE])
        centres = _minus(self.centres, origin)
        if self.X is self.centres:  # one array, so that BLAS computes only half of the product
            return centres, centres
        return _minus(self.X, origin), centres

    @np.errstate(over="ignore", invalid="ignore")  # a pair whose squares overflow is worked out again
    def _values(self, X: Matrix, centres: Matrix) -> tuple[Array, Indices]:
        """The kernel from the shifted rows, and the flat positions of the pairs that were worked out again."""
        row_sizes = self.g * row_norms(X, squared=True)[:, None]
        centre_sizes = self.g * row_norms(centres, squared=True)
        exponents = safe_sparse_dot(X, centres.T, dense_output=True)
        exponents *= 2 * self.g
        exponents -= row_sizes
        exponents -= centre_sizes

        pairs = np.empty(0, dtype=np.intp)
        if not row_sizes.max() + centre_sizes.max() <= _FAR:
            sizes = row_sizes + centre_sizes
            rounding = (X.shape[1] + 4) * EPS * sizes
            settled = (sizes <= _FAR) | (exponents + rounding < -_APART)
            pairs = np.flatnonzero(~settled)
        for i, j, differences in self._differences(pairs):
            exponents[i, j] = -self.g * row_norms(differences, squared=True)
        if X is centres:
            np.fill_diagonal(exponents, 0)
        np.minimum(exponents, 0, out=exponents)
        return np.exp(exponents, out=exponents), pairs

    def _differences(self, pairs: Indices) -> Iterator[tuple[Indices, Indices, Matrix]]:
        """i, j and the rows c_j - x_i, for a block of the pairs at a time."""
        numbers_per_pair = sum(n_bytes(rows) // (8 * rows.shape[0]) for rows in (self.X, self.centres))
        for block in blocks(len(pairs), numbers_per_pair, least=64):
            i, j = np.divmod(pairs[block], self.centres.shape[0])
            differences = self.centres[j] - self.X[i]
            if not sparse.issparse(differences):
                differences = np.asarray(differences)  # not the np.matrix that a sparse matrix leaves
            yield i, j, differences


def _median(rows: Matrix) -> Array:
    """Each column's median. For sparse rows that is 0 in all but the columns that are at least half full."""
    if not sparse.issparse(rows):
        return np.median(rows, axis=0)
    stored = np.unique(rows.indices)
    median = np.zeros(rows.shape[1])
    median[stored] = np.median(rows[:, stored].toarray(), axis=0)
    return median


def _minus(rows: Matrix, origin: Array) -> Matrix:
    if not sparse.issparse(rows):
        return rows - origin
    return rows - sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(origin[None])
