"""The dual of a row's worst case, max(L(r + t), L(r - t)), for a loss without symmetry.

For any share l in [0, 1] and any slopes a and b, Fenchel's inequality gives

    max(L(r + t), L(r - t)) >= u r + s t - l L*(a) - (1 - l) L*(b),    u = l a + (1 - l) b,    s = l a - (1 - l) b.

Given the u_i, the cheapest way to raise sum_i c_i s_i uses one pair of slopes low <= 0 <= high for all rows, at which
the loss is equally high on its two sides: a = max(u, high) and b = min(u, low). Any other pair is valid, but looser.
"""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from cvxreg.base.arrays import Array
from cvxreg.losses.spline import Spline


class WorstCaseDual:
    """`conjugate` bounds L* from above within `slope_range`."""

    def __init__(self, spline: Spline, conjugate: Callable[[Array], Array], slope_range: tuple[float, float]) -> None:
        self._conjugate = conjugate
        self._squares = np.minimum(_level_pairs(spline), np.square(slope_range))

    def largest_factor(self, u: Array, needed: float, c: Array) -> float:
        """The largest factor up to 1 on u and on `needed` at which the steepest pair still makes c's enough."""
        left, right = np.sqrt(self._squares[-1])
        # At that pair every row is between the two slopes, and s = ((right - left) u + 2 left right) / (left + right).
        shortfall = (left + right) * needed - (right - left) * float(c @ u)
        return min(1.0, 2 * left * right / shortfall) if shortfall > 0 else 1.0

    def cost(self, u: Array, needed: float, c: Array) -> float:
        """sum_i c_i (l_i L*(a_i) + (1 - l_i) L*(b_i)), at the first pair that makes c's at least `needed`."""
        low, high = self._pair(u, needed, c)
        between = (low < u) & (u < high)
        share = (u[between] - low) / (high - low)
        masses = np.r_[c[between] @ share, c[between] @ (1 - share), c[~between]]
        slopes = np.r_[high, low, u[~between]]
        return float(masses[masses > 0] @ self._conjugate(slopes[masses > 0]))

    def _pair(self, u: Array, needed: float, c: Array) -> tuple[float, float]:
        sizes = np.abs(u)

        def surplus(squares: Array) -> float:
            left, right = np.sqrt(squares)
            s = np.maximum(sizes, ((right - left) * u + 2 * left * right) / (left + right)) if left + right else sizes
            return float(c @ s) - needed

        k = bisect_left(self._squares, 0.0, key=surplus)
        squares = self._squares[min(k, len(self._squares) - 1)]
        if 0 < k < len(self._squares):
            # The slopes are linear in the root of this share where they start from 0, so that is the better unknown.
            before = self._squares[k - 1]
            rise = squares - before
            if surplus(before + rise) > 0:
                root = brentq(lambda x: surplus(before + x**2 * rise), 0, 1, xtol=1e-30, maxiter=200, disp=False)
                squares = before + root**2 * rise
        left, right = np.sqrt(squares)
        return -left, right


def _level_pairs(spline: Spline) -> Array:
    """The corners of the curve of pairs (low^2, high^2), from (0, 0) up.

    On a parabola the square of the slope is linear in the height, so between these corners the curve is straight.
    """
    slopes = spline.graph[1]
    heights = np.repeat(spline.values, 2)[1:-1]
    heights = heights - heights.min()
    sides = [(heights[slopes < 0][::-1], slopes[slopes < 0][::-1]), (heights[slopes > 0], slopes[slopes > 0])]
    sides = [(np.maximum.accumulate(np.r_[0, height]), np.r_[0, slope**2]) for height, slope in sides]
    levels = np.concatenate([height for height, _ in sides])
    pairs = np.column_stack([np.interp(levels, *side) for side in sides])
    # At a kink one height has two slopes, so each side's own corners are taken as they are.
    count = len(sides[0][0])
    pairs[:count, 0] = sides[0][1]
    pairs[count:, 1] = sides[1][1]
    # At a height that both sides share, the left one's corners come first, and the right one must wait for them.
    pairs[:count, 1] = np.interp(-levels[:count], -sides[1][0][::-1], sides[1][1][::-1])
    return np.maximum.accumulate(pairs[np.argsort(levels, kind="stable")])
