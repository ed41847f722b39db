"""Weighted means and standard deviations of columns."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from cvxreg.base.arrays import Array, Matrix, blocks, transposed_times, weighted_squares
from cvxreg.base.parameters import normalised_weights

# A spread below this share of the mean is rounding: a few hundred units in the last place, or the last of the 15 digits
# that a spreadsheet saves.
_ROUNDING = 1e-13


def moments(X: Array, shares: Array) -> tuple[Array, Array]:
    """Each column's mean over its known values, and its deviation once filled: 0 if it is constant but for rounding."""
    # Measured from one of its own values, a column loses no digits to a large offset.
    origins = np.nan_to_num(np.fmax.reduce(X if shares.all() else X[shares > 0], axis=0))
    centred = X - origins
    missing = np.isnan(centred)
    centred[missing] = 0
    known = np.einsum("i,ij->j", shares, ~missing)
    offsets = shares @ centred / np.where(known > 0, known, 1)
    centred -= offsets
    centred[missing] = 0
    return _checked(origins + offsets, weighted_squares(centred, shares))


@np.errstate(over="ignore", invalid="ignore")
def complete_moments(X: Matrix, shares: Array) -> tuple[Array, Array]:
    """`moments` for an X without missing values, which may be sparse and is not copied."""
    if sparse.issparse(X):
        return _checked(*mean_variance_axis(X, axis=0, weights=shares))
    means = transposed_times(X, shares)
    offsets, squares = np.zeros((2, X.shape[1]))  # the offsets are the rounding of the means
    for rows in blocks(*X.shape):
        counted = shares[rows] > 0
        centred = X[rows][counted] - means
        offsets += shares[rows][counted] @ centred
        squares += shares[rows][counted] @ centred**2
    return _checked(means + offsets, np.maximum(squares - offsets**2, 0))


def target_scaling(y: Array, weights: Any, standardize: bool) -> tuple[float, float]:
    """The target's mean, and what to divide it by: its deviation, or 1 if it is constant or not to be standardised."""
    (mean,), (deviation,) = moments(y[:, None], normalised_weights(weights, len(y)))
    return float(mean), float(deviation) if standardize and deviation else 1.0


def _checked(means: Array, variances: Array) -> tuple[Array, Array]:
    deviations = np.sqrt(variances)
    if not np.isfinite(deviations).all():
        raise ValueError("Some values are too large to square. Express them in larger units.")
    return means, np.where(deviations > _ROUNDING * np.abs(means), deviations, 0.0)
