"""The values of a kernel between rows, exactly or through Nystroem's features."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import check_random_state

from cvxreg.base.arrays import Array, Indices, Matrix, dense
from cvxreg.estimators.rbf_kernel import RBFKernel, rbf_gamma
from cvxreg.solvers.certify.gram import factorise

Kernel = str | Callable[..., float]
BATCH = 2**22  # kernel values computed at a time: 32 MB
_LEAST_EIGENVALUE = 1e-12  # of K_mm, as in scikit-learn's Nystroem


def kernel_matrix(X: Matrix, centres: Matrix, kernel: Kernel, params: dict[str, Any] | None) -> Array:
    """k(x, centre) for each row and each centre."""
    if kernel == "precomputed":
        return dense(X)
    X, centres = canonical_rows(X), canonical_rows(centres)
    params = params or {}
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


def nystroem(
    X: Matrix, rows: Indices, size: int, kernel: Kernel, params: dict[str, Any] | None, random_state: Any
) -> tuple[Indices, Array, Array]:
    """`size` centres drawn from `rows`, the features F = K_nm N' of all of X, and N = K_mm^(-1/2).

    These are the centres and features of scikit-learn's `Nystroem`, which cannot be given `kernel_matrix`.
    """
    centres = check_random_state(random_state).permutation(rows)[:size]
    K_nm = kernel_matrix(X, X[centres], kernel, params)
    K_mm = K_nm[centres]
    factorise(K_mm)  # refuses an indefinite kernel
    left, eigenvalues, right = np.linalg.svd(K_mm)
    N = (left / np.sqrt(np.maximum(eigenvalues, _LEAST_EIGENVALUE))) @ right
    return centres, K_nm @ N.T, N


def canonical_rows(X: Matrix) -> Matrix:
    """Sparse X as CSR with each cell stored once, since row norms square each stored entry. Dense X as it is."""
    if not sparse.issparse(X):
        return X
    X = X.tocsr(copy=True)
    X.sum_duplicates()
    return X
