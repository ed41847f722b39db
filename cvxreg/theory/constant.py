"""The best linear constant of any symmetric convex loss, for a given noise."""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses import Loss
from cvxreg.losses.lookup import checked_loss
from cvxreg.theory.inputs import check_symmetric, finite_array

_NEAREST = 1e-12  # the least |x| tried, as a share of the least noise; below it z + x keeps too few digits of x
_NO_NOISE = 1e-18  # a value of z below this share of 2B is lost in the rounding of z + x, and counts as 0
_TRUSTED = 1e3  # G must exceed its rounding this many times, for C to have three digits
_SLOPE_STEP = 1e-6  # the relative step of a finite difference, which need only give the slope's size
_BISECTIONS = 64  # enough to narrow any range of doubles to one
_POINTS_PER_DECADE = 8  # the first grid, which convexity then shows where to refine
_ROUNDS = 40  # of halving: they take a gap of the first grid below _FINEST
_GAPS_PER_ROUND = 12  # split at once, so that several peaks are followed
_FINEST = 1e-10  # the least relative gap between points, below which a chord's slope is rounding
_GAIN = 1e-9  # a gap that cannot raise the ratio by this share is not split


def best_constant(loss: str | Loss, *, noise: ArrayLike, bound: float) -> float:
    """A numerical estimate of the least C with x^2 <= C G(x) for all |x| <= 2B.

        C = sup over 0 < |x| <= 2B of x^2 / G(x),    G(x) = E[(L(z + x) + L(z - x)) / 2 - L(z)]

    G(x) is the regret of predicting mu + x, so squared-loss regret <= C * regret for the loss. That C need not be the
    least under |y| <= B, which keeps mu away from ±B and so |x| below 2B.

    This is a search in floating point, not a proof. It returns inf when the supremum lies where G is lost in
    rounding, and it can miss what G does only for |x| below about 1e-6 of the noise's size or of `bound`.

    Parameters
    ----------
    loss : str or Loss
        A symmetric convex loss, or the name of a built-in one.
    noise : array of shape (m,)
        Equally likely values of z = y - mu, each of which also stands for its mirror image. They are the distribution,
        not a sample of one: for the absolute loss C is infinite unless one of them is 0.
    bound : float
        The B that limits |h| and |mu|.

    Returns
    -------
    float
        C, or inf if there is none.

    Examples
    --------
    >>> from cvxreg import theory
    >>> round(theory.best_constant("absolute", noise=[0, 1], bound=1), 4)
    2.6667
    >>> theory.best_constant("absolute", noise=[1], bound=1)
    inf
    """
    loss = checked_loss(loss)
    reach = 2 * check_number("bound", bound, ends="()")
    sizes, counts = np.unique(np.abs(finite_array("noise", noise, 1)), return_counts=True)
    check_symmetric(loss, reach + sizes[-1])
    weights = counts / counts.sum()
    at_mean = loss.value(sizes)

    def regret(x: float) -> float:
        return weights @ (loss.value(np.array([sizes + x, sizes - x])).mean(axis=0) - at_mean)

    if regret(reach) <= 0:
        return math.inf
    nearest = _NEAREST * np.min(sizes, initial=reach, where=sizes > _NO_NOISE * reach)
    rounding = _rounding(loss, sizes, weights, nearest, reach + sizes[-1])
    # With the rounding error added, the ratio never exceeds the true one, so noise in G cannot attract the search.
    with np.errstate(over="ignore"):  # where G is flat the ratio may overflow, and inf is the right answer
        x = _maximiser(lambda x: max(regret(x), 0) + rounding, nearest, reach)
    return float(x**2 / (regret(x) - rounding)) if regret(x) > _TRUSTED * rounding else math.inf


def _rounding(loss: Loss, sizes: Array, weights: Array, nearest: float, farthest: float) -> float:
    """A generous estimate of the error in G where G is small: that of rounding L(z), z + x, and L's own terms."""
    values = loss.value(sizes)
    size_times_slope = np.abs(loss.value(sizes * (1 + _SLOPE_STEP)) - values) / _SLOPE_STEP
    relative = sys.float_info.epsilon * (weights @ (np.abs(values) + size_times_slope))
    return 4 * max(float(relative) + _first_step(loss, nearest, farthest), sys.float_info.min)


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


def _maximiser(convex: Callable[[float], float], low: float, high: float) -> float:
    """The x in [low, high] with the largest x^2 / convex(x), by splitting the most promising gaps of a grid."""
    x = np.geomspace(low, high, int(_POINTS_PER_DECADE * math.log10(high / low)))
    g = np.array([convex(point) for point in x])
    for _ in range(_ROUNDS):
        # Right of a grid point, a convex function lies above its last chord. That caps the ratio over the next gap.
        floor = g[1:-1] + np.maximum(np.diff(g) / np.diff(x), 0)[:-1] * np.diff(x)[1:]
        cap = np.where(np.diff(x)[1:] > _FINEST * x[2:], x[2:] ** 2 / floor, 0)
        promising = np.argsort(cap)[-_GAPS_PER_ROUND:]
        ends = promising[cap[promising] > (1 + _GAIN) * np.max(x**2 / g)] + 2
        middles = (x[ends - 1] + x[ends]) / 2
        x = np.insert(x, ends, middles)
        g = np.insert(g, ends, [convex(point) for point in middles])
    return float(x[np.argmax(x**2 / g)])
