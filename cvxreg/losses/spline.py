"""A convex quadratic spline that follows a loss to nine digits, built from the loss's values alone.

The solvers take slopes, curvatures, kinks and proximal points from the spline. The certificate does not trust it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from cvxreg.base.arrays import Array, Indices
from cvxreg.losses.base import Loss
from cvxreg.losses.survey import Survey, evaluate

# A power of r takes thousands of intervals for each decade. Outside the usual distances from the centre, fewer will do.
_USUAL = (1e-9, 1e10)
_ROUGH = 3e-7
_NARROWEST = 1e-6  # an interval's width over its distance from the centre; a narrower one would blur its slopes
_MOST_INTERVALS = 100_000  # in one round. Only a formula that is noisier than its survey showed needs more.
# An interval is sampled at these shares of its width. They are uneven, so that evenly spaced kinks cannot hide.
_SHARES = np.array([0.0, 0.23, 0.5, 0.79, 1.0])[:, None]


@dataclass(frozen=True)
class Spline:
    """Between `knots[k]` and `knots[k + 1]` the slope runs linearly from `slopes[k, 0]` to `slopes[k, 1]`.

    The slopes never decrease, and at a kink they jump. `values` holds the loss at the knots.
    """

    survey: Survey
    knots: Array
    values: Array
    slopes: Array

    @classmethod
    def of(cls, loss: Loss, accuracy: float = 2e-9) -> "Spline":
        """The spline that is within `accuracy` times the loss's height above its minimum.

        Raises ValueError if the samples show that the loss is not convex.
        """
        survey = Survey.of(loss)
        ends, values, slopes = _parabolas(survey, accuracy)
        knots, knot_values = _joined(ends, values, slopes)
        # Rounding can make the slopes dip. The outer ones come from wider intervals, so they overrule the inner ones.
        slopes = slopes.ravel()
        middle = 2 * np.searchsorted(knots, survey.centre)
        slopes[middle:] = np.minimum.accumulate(slopes[middle:][::-1])[::-1]
        slopes = np.maximum.accumulate(slopes)
        return cls(survey, knots, knot_values, slopes.reshape(-1, 2))

    @cached_property
    def graph(self) -> tuple[Array, Array]:
        """The corners (r, u) of the graph of the subdifferential, a line that only goes up and to the right."""
        return np.repeat(self.knots, 2)[1:-1], self.slopes.ravel()

    @cached_property
    def curvatures(self) -> Array:
        return (self.slopes[:, 1] - self.slopes[:, 0]) / np.diff(self.knots)

    @cached_property
    def kinks(self) -> Indices:
        """The knots at which the loss's slope jumps.

        The spline's slope also jumps where two parabolas meet, but by less than a thousandth, and by less than it
        rises along them. On a straight stretch rounding makes it jump by less than a millionth.
        """
        jump = self.slopes[1:, 0] - self.slopes[:-1, 1]
        size = np.abs(self.slopes[1:, 0]) + np.abs(self.slopes[:-1, 1])
        rise = self.slopes[:, 1] - self.slopes[:, 0]
        return np.flatnonzero(jump > np.clip(rise[1:] + rise[:-1], 1e-6 * size, 1e-3 * size)) + 1

    @cached_property
    def breaks(self) -> Array:
        """The points at which the slope jumps, or the curvature does by enough to change the slope by a hundredth."""
        distance = np.abs(self.knots - self.survey.centre)
        distance = np.maximum(distance[:-2], distance[2:])
        steepness = np.maximum(np.abs(self.slopes[:-1, 0]), np.abs(self.slopes[1:, 1]))
        bends = np.flatnonzero(np.abs(np.diff(self.curvatures)) * distance > 0.01 * steepness) + 1
        return self.knots[np.union1d(self.kinks, bends)]

    def derivatives(self, r: Array) -> tuple[Array, Array, Array]:
        """L(r), L'(r) and L''(r), for r between the first and the last knot."""
        k = self.knots[1:-1].searchsorted(r)
        # Expanding about the end that is nearer the centre keeps small values accurate.
        end = (r < self.survey.centre).astype(np.intp)
        knot = k + end
        offset = r - self.knots[knot]
        curvature = self.curvatures[k]
        slope = self.slopes.take(2 * k + end) + curvature * offset
        return self.values[knot] + offset * (slope - curvature * offset / 2), slope, curvature

    def crossing(self, t: float) -> float:
        """The r at which L(r + t) = L(r - t). It lies within t of the loss's lowest point."""
        bottom = self.survey.bottom

        def difference(offset: float) -> float:
            left, right = self.derivatives(bottom + offset + np.array([-t, t]))[0]
            return float(right - left)

        if difference(-t) < 0 < difference(t):
            return bottom + brentq(difference, -t, t, xtol=1e-14 * t, disp=False)
        return bottom - t * np.sign(difference(-t) + difference(t))  # toward the side on which the loss is flat

    def point_of_slope(self, u: Array) -> Array:
        """An r with L'(r) = u."""
        points, slopes = self.graph
        return np.interp(u, slopes, points)


def _parabolas(survey: Survey, accuracy: float) -> tuple[Array, Array, Array]:
    """Sorted intervals on which the loss is a parabola, with its values and slopes at their two ends.

    Each interval that fails the test is cut in four. What still fails at the narrowest holds a kink, and is left out.
    """
    centre = survey.centre
    # Near the minimum, a formula's rounding may drown its rise.
    clear = (np.abs(survey.values - survey.central_value) >= 1e6 * survey.rounding) | (survey.points == centre)
    clear[[0, -1]] = True
    left = survey.points[clear][:-1]
    right = survey.points[clear][1:]
    nearest = np.abs(survey.points[survey.points != centre] - centre).min()
    found = []
    while len(left):
        width = right - left
        points = left + _SHARES * width
        points[-1] = right
        values = evaluate(survey.loss, points)
        if not np.isfinite(values).all():
            raise ValueError(f"{survey.loss!r} is not finite at r = {points[~np.isfinite(values)][0]:.9g}.")
        survey.require_convex(points, values)

        # The parabola through the ends and the middle is  values[0] + rise x - bend x (1 - x)  at the share x.
        rise = values[-1] - values[0]
        bend = 2 * (rise - 2 * (values[2] - values[0]))
        shares = (points - left) / width
        error = np.abs(values[0] + shares * (rise - bend * (1 - shares)) - values).max(axis=0)
        height = np.abs(values - survey.base).max(axis=0)
        rounding = survey.rounding_at(points[[0, -1]], values[[0, -1]]).max(axis=0)
        distance = np.maximum(centre - left, right - centre)
        usual = (distance > _USUAL[0]) & (distance < _USUAL[1]) & (height < _USUAL[1] ** 2)
        allowed = np.where(usual, accuracy, max(accuracy, _ROUGH)) * height
        fits = (error <= allowed + 30 * rounding) | (distance <= nearest) | (len(left) > _MOST_INTERVALS)
        slopes = np.array([rise - bend, rise + bend]) / width
        found.append(np.vstack([points[[0, -1]], values[[0, -1]], slopes])[:, fits])

        cut = ~fits & (width > np.maximum(4 * _NARROWEST * distance, nearest))
        left = points[:-1, cut].ravel()
        right = points[1:, cut].ravel()
    table = np.hstack(found)
    table = table[:, np.argsort(table[0])].T
    return table[:, :2], table[:, 2:4], table[:, 4:]


def _joined(ends: Array, values: Array, slopes: Array) -> tuple[Array, Array]:
    """The knots and their values. Across a hole the tangents on either side are extended until they meet."""
    hole = ends[1:, 0] - ends[:-1, 1]
    jump = slopes[1:, 0] - slopes[:-1, 1]
    shortfall = slopes[1:, 0] * hole - (values[1:, 0] - values[:-1, 1])
    offset = np.clip(np.divide(shortfall, jump, out=np.zeros_like(hole), where=jump > 0), 0, hole)
    knots = np.r_[ends[0, 0], ends[:-1, 1] + offset, ends[-1, 1]]
    return knots, np.r_[values[0, 0], values[:-1, 1] + slopes[:-1, 1] * offset, values[-1, 1]]
