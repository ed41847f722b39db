"""Checks on the losses, arrays and probabilities that the theorems are given."""

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.losses.lookup import as_loss

SLACK = 1e-9  # two sides that differ by less than this share differ by rounding


def residual_loss(loss: str | Loss) -> Loss:
    """`as_loss`, for the only kind of loss that the theorems are about."""
    if isinstance(loss := as_loss(loss), PredictionLoss):
        raise ValueError(f"The theory is about symmetric losses of the residual, and {loss!r} sees y itself.")
    return loss


def finite_values(loss: Loss, residuals: Array, limit: float) -> Array:
    """L at these residuals, none of which exceeds `limit` in size."""
    with np.errstate(over="ignore"):
        values = loss.value(residuals)
    if not np.isfinite(values).all():
        raise ValueError(f"{loss!r} overflows on residuals up to {limit:g}; rescale the problem.")
    return values


def check_symmetric(loss: Loss, limit: float) -> None:
    """Refuse a loss unless it is finite with L(-r) = L(r), as tested on a grid up to `limit`."""
    sizes = limit * np.geomspace(1e-6, 1, 61)
    left, right = finite_values(loss, np.array([-sizes, sizes]), limit)
    if not np.allclose(left, right, rtol=SLACK, atol=SLACK * np.ptp(right)):
        raise ValueError(f"{loss!r} is not symmetric, so the conditional mean need not minimise it.")


def noise_sizes(noise: ArrayLike) -> Array:
    """|z|, from the values of a symmetric z or from those on one side of 0."""
    z = np.sort(finite_array("noise", noise, 1))
    slack = SLACK * np.abs(z).max()
    if z[0] < -slack and z[-1] > slack and np.abs(z + z[::-1]).max() > slack:
        raise ValueError(
            "The noise is not symmetric, so the conditional mean need not minimise the loss. `FiniteDistribution` "
            "gives the regrets under any noise. To mirror each value, pass abs(noise)."
        )
    return np.abs(z)


def finite_array(name: str, values: ArrayLike, *ndims: int, nonnegative: bool = False) -> Array:
    """A float copy of `values`, which must be real, finite, not empty and, if `ndims` are given, of such a rank."""
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense, rectangular array of real numbers.") from error
    if ndims and array.ndim not in ndims:
        raise ValueError(f"{name} must have {' or '.join(map(str, ndims))} dimension(s), got shape {array.shape}.")
    if array.size == 0 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold at least one value, and no NaN or infinity.")
    if nonnegative and (array < 0).any():
        raise ValueError(f"{name} must not be negative, got {array.min():g}.")
    return array


def probabilities_of(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    """Probabilities that sum to 1 along the last axis of `shape`; None means equal ones."""
    if values is None:
        return np.full(shape, 1 / shape[-1])
    array = finite_array(name, values, nonnegative=True)
    if array.shape not in (shape, shape[-1:]):
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}.")
    totals = array.sum(axis=-1, keepdims=True)
    if not np.allclose(totals, 1, rtol=0, atol=SLACK):
        raise ValueError(f"{name} must sum to 1, got {totals.ravel()}.")
    return np.broadcast_to(array / totals, shape).copy()
