"""Gross outliers in y, under a loss with linear tails.

Such a row adds a huge constant to the objective, beside which any w looks optimal, and a fill value of 1e37 leaves no
digits for the other rows. But once a residual is in a linear tail, moving its target further out changes nothing
else. So the fit is made with the outliers winsorised, and it stands if they are still in the tails.
"""

import math
from collections.abc import Iterator

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.datafits import Datafit

_FAR = 1e3  # typical deviations from the median: no ordinary noise gets there, and it costs only three digits
_WIDENING = 1e4  # each try costs a solve


def winsorised(y: Array, weights: Array, datafit: Datafit) -> Iterator[Array]:
    """Targets to try in turn: y with its outliers winsorised less and less. Without outliers there are none."""
    lowest, highest = datafit.tail_slopes  # a target far above the fit has a residual far below zero
    if math.isfinite(lowest) or math.isfinite(highest):
        centre, spread = _centre_and_spread(y[weights > 0])
        for cap in _FAR * spread * _WIDENING ** np.arange(4):  # the last is 1e15 spreads, where no digit is left
            low = centre - cap if math.isfinite(highest) else -math.inf
            high = centre + cap if math.isfinite(lowest) else math.inf
            target = np.clip(y, low, high)
            if np.array_equal(target[weights > 0], y[weights > 0]):
                break
            yield target


def in_the_tails(residuals: Array, target: Array, y: Array, reach: float, datafit: Datafit, tol: float) -> bool:
    """Whether each row whose `target` differs from y has the loss's steepest slope, on the side that it came from."""
    moved = target != y
    side = np.sign(target - y)[moved]
    depth = side * residuals[moved] - reach
    # Nearer in, the fit may be running through the row, or the attacker may do better to push it the other way.
    if not np.all(depth > 3 * reach + np.ptp(target) / _FAR):
        return False
    steepest = np.where(side > 0, datafit.tail_slopes[1], -datafit.tail_slopes[0])
    chords = (datafit.value(side * depth) - datafit.value(side * depth / 2)) / (depth / 2)
    return bool(np.all(chords >= steepest * (1 - tol)))


def grossest_row(y: Array, weights: Array) -> int | None:
    """The row of a target so far out that rounding it would swamp half the digits of the others, if there is one."""
    centre, spread = _centre_and_spread(y[weights > 0])
    deviations = np.abs(y - centre) * (weights > 0)
    return int(deviations.argmax()) if deviations.max() > 1e8 * spread else None


def _centre_and_spread(y: Array) -> tuple[float, float]:
    """The median, and the lower median of the distinct deviations from it, so that ties and fill values count once."""
    centre = np.partition(y, len(y) // 2)[len(y) // 2]
    deviations = np.unique(np.abs(y - centre))[1:]
    return float(centre), float(deviations[(len(deviations) - 1) // 2]) if len(deviations) else 0.0
