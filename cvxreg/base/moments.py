"""Weighted means and standard deviations of columns with missing values."""

from typing import Any

import numpy as np

from cvxreg.base.arrays import Array, weighted_squares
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
    deviations = np.sqrt(weighted_squares(centred, shares))
    if not np.isfinite(deviations).all():
        raise ValueError("Some values are too large to square. Express them in larger units.")
    means = origins + offsets
    return means, np.where(deviations > _ROUNDING * np.abs(means), deviations, 0.0)


def target_scaling(y: Array, weights: Any, standardize: bool) -> tuple[float, float]:
    """The target's mean, and what to divide it by: its deviation, or 1 if it is constant or not to be standardised."""
    (mean,), (deviation,) = moments(y[:, None], normalised_weights(weights, len(y)))
    return float(mean), float(deviation) if standardize and deviation else 1.0
