"""The values of a kernel between rows, exactly or through Nystroem's features."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import pairwise_kernels

from cvxreg.base.arrays import Array, Indices, Matrix, dense
from cvxreg.solvers.gram import factorise

Kernel = str | Callable[..., float]
BATCH = 2**22  # kernel values computed at a time: 32 MB


def kernel_matrix(X: Matrix, centres: Matrix, kernel: Kernel, params: dict[str, Any] | None) -> Array:
    """k(x, centre) for each row and each centre."""
    if kernel == "precomputed":
        return dense(X)
    try:
        K = dense(pairwise_kernels(*_shifted(X, centres, kernel), metric=kernel, **params or {}))
    except TypeError as error:
        raise ValueError(f"The kernel {kernel!r} refused its data or its kernel_params: {error}") from error
    if not np.isfinite(K.sum()):
        raise ValueError(f"The kernel {kernel!r} gave NaN or inf.")
    return K


def nystroem(
    X: Matrix, rows: Indices, size: int, kernel: Kernel, params: dict[str, Any] | None, random_state: Any
) -> tuple[Indices, Array, Array]:
    """`size` centres drawn from `rows`, the features F = K_nm N' of all of X, and N = K_mm^(-1/2)."""
    shifted, _ = _shifted(X, X, kernel)
    mapping = Nystroem(kernel, kernel_params=params, n_components=size, random_state=random_state).fit(shifted[rows])
    centres = rows[mapping.component_indices_]
    factorise(kernel_matrix(X[centres], X[centres], kernel, params))  # Nystroem would accept an indefinite kernel
    return centres, mapping.transform(shifted), mapping.normalization_


def _shifted(X: Matrix, centres: Matrix, kernel: Kernel) -> tuple[Matrix, Matrix]:
    """The RBF kernel ignores a shift, but scikit-learn's distances lose their digits far from the origin."""
    if kernel != "rbf" or sparse.issparse(X) or sparse.issparse(centres):
        return X, centres
    shifted = centres - centres[0]
    return shifted if X is centres else X - centres[0], shifted
