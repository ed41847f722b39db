"""The regret of predicting mu + x under a given noise, and a search along the curve that two regrets trace."""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.losses import Loss
from cvxreg.losses.lookup import checked_loss
from cvxreg.theory.inputs import check_symmetric, noise_sizes, residual_loss

_NEAREST = 1e-12  # the least |x| tried, as a share of the least noise; below it z + x keeps too few digits of x
_NO_NOISE = 1e-18  # a value of z below this share of 2B is lost in the rounding of z + x, and counts as 0
_SLOPE_STEP = 1e-6  # the relative step of a finite difference, which need only give the slope's size
_BISECTIONS = 64  # enough to narrow any range of doubles to one
_BLOCK = 2**16  # residuals in one call of the loss: few calls, and little memory
_POINTS_PER_DECADE = 8  # the first grid, which convexity then shows where to refine
_ROUNDS = 40  # of halving: they take a gap of the first grid below _FINEST
_FINEST = 1e-10  # the least relative gap between points, below which a chord's slope is rounding

Function = Callable[[Array], Array]


class Regret:
    """G(x) = E[(L(z + x) + L(z - x)) / 2 - L(z)] for 0 <= x <= `limit`. It is convex and non-decreasing."""

    def __init__(self, loss: str | Loss, noise: ArrayLike, limit: float) -> None:
        self.loss = checked_loss(residual_loss(loss))
        self.sizes, counts = np.unique(noise_sizes(noise), return_counts=True)
        self.largest_residual = limit + float(self.sizes[-1])
        check_symmetric(self.loss, self.largest_residual)
        self.weights = counts / counts.sum()
        self.at_mean = self.loss.value(self.sizes)
        self.nearest = _NEAREST * np.min(self.sizes, initial=limit, where=self.sizes > _NO_NOISE * limit)
        self.rounding = self._rounding()

    def __call__(self, distances: Array) -> Array:
        regrets = []
        step = math.ceil(_BLOCK / self.sizes.size)
        for start in range(0, distances.size, step):
            x = distances[start : start + step, None]
            either_side = self.loss.value(np.array([self.sizes + x, self.sizes - x]))
            regrets.append((either_side.mean(axis=0) - self.at_mean) @ self.weights)
        return np.maximum(np.concatenate(regrets), 0)

    def at_least(self, distances: Array) -> Array:
        """G less its rounding error, which is exactly 0 where G is flat."""
        return np.maximum(self(distances) - self.rounding, 0)

    def _rounding(self) -> float:
        """A generous estimate of the error in G where G is small: that of rounding L(z), z + x, and L's own terms."""
        size_times_slope = np.abs(self.loss.value(self.sizes * (1 + _SLOPE_STEP)) - self.at_mean) / _SLOPE_STEP
        relative = sys.float_info.epsilon * (self.weights @ (np.abs(self.at_mean) + size_times_slope))
        cancellation = _first_step(self.loss, self.nearest, self.largest_residual)
        return 4 * max(float(relative) + cancellation, sys.float_info.min)


def trace(
    surrogate: Function,
    target: Function,
    cover: Callable[[Array, Array], Function],
    low: float,
    high: float,
    gain: float,
    gaps_per_round: int,
) -> tuple[Array, Array, Array]:
    """Points (x, surrogate(x), target(x)), for x = 0 and low <= x <= high, that are dense where they decide a bound.

    `cover(g, h)` is the least function of the wanted shape that lies above the points (g, h). Each round halves the
    gaps in which the curve could rise furthest above it, until in none it could by more than the share `gain`.
    """
    x = np.geomspace(low, high, int(_POINTS_PER_DECADE * math.log10(high / low)))
    x = np.insert(x, 0, 0.0)
    g, h = surrogate(x), target(x)
    for _ in range(_ROUNDS):
        with np.errstate(all="ignore"):  # where the surrogate is flat, the ratio is rightly infinite
            excess = h[2:] / cover(g, h)(floors(x, g))
        can_split = (np.diff(x)[1:] > _FINEST * x[2:]) & (excess > 1 + gain)
        if not can_split.any():
            break
        promising = np.argsort(np.where(can_split, excess, 0))[-gaps_per_round:]
        ends = promising[can_split[promising]] + 2
        middles = (x[ends - 1] + x[ends]) / 2
        x = np.insert(x, ends, middles)
        g = np.insert(g, ends, surrogate(middles))
        h = np.insert(h, ends, target(middles))
    return x, g, h


def floors(x: Array, g: Array) -> Array:
    """The value at each of x[2:] of the chord before its gap. Over that gap, a convex g lies above this line."""
    gaps = np.diff(x)
    slopes = np.maximum(np.diff(g) / gaps, 0)
    return g[1:-1] + slopes[:-1] * gaps[1:]


def _first_step(loss: Loss, low: float, high: float) -> float:
    """The first change of the computed L from L(0). It reveals cancellation, as in sqrt(1 + r^2) - 1."""

    def change(r: float) -> float:
        return float(np.ptp(loss.value(np.array([0.0, r]))))

    for _ in range(_BISECTIONS):
        middle = math.sqrt(low) * math.sqrt(high)
        if change(middle):
            high = middle
        else:
            low = middle
    return change(high)
