"""A first look at a loss from its values alone: where it is least, where it is finite, and how it is rounded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import EPS, Array
from cvxreg.losses.base import Loss

_DISTANCES = 2.0 ** np.arange(-70, 131)  # 1e-21 to 1e39, which is past the largest fill values in use
_LARGEST = 1e120  # a value whose square, and whose slope's, is still finite
_NOT_ROUNDING = 1e-8  # a formula that is off by more than this share has lost half its digits
_STILL_FALLING = 1e-3  # the share of its whole fall that a loss without a floor makes in the last doubling of r


@dataclass(frozen=True)
class Survey:
    """A loss on the `points` centre and centre ± 2^k, as far as it is finite.

    `rounding[i]` estimates the error of the loss's formula near `points[i]`, and grows away from the centre.
    `scatter` is the part of it that was seen within short windows, and so cannot be a fault in convexity.
    """

    loss: Loss
    centre: float
    points: Array
    values: Array
    rounding: Array
    scatter: Array

    @classmethod
    def of(cls, loss: Loss) -> "Survey":
        """The survey centred where `loss` is least. Raises ValueError if the points show that it is not convex.

        A loss that only rises or only falls is centred at 0, since where it seems least may be where it underflows.
        """
        survey = cls._around(loss, 0.0)
        lowest = survey._lowest
        monotone = survey.values[[0, -1]].min() <= survey.values[lowest] + survey.rounding[lowest]
        if monotone or survey.points[lowest] == 0:
            return survey
        return cls._around(loss, _minimiser(loss, survey.points[lowest - 1], survey.points[lowest + 1]))

    @classmethod
    def _around(cls, loss: Loss, centre: float) -> "Survey":
        distances = _DISTANCES[1e4 * EPS * abs(centre) < _DISTANCES]  # nearer points would round to the centre
        left, right = (_side(loss, centre, _to_the_edge(loss, centre, sign * distances)) for sign in (-1, 1))
        value = evaluate(loss, np.array([centre]))[0]
        middle = np.array([[centre], [value], *np.maximum(left[2:, :1], right[2:, :1])])
        survey = cls(loss, centre, *np.hstack([left[:, ::-1], middle, right]))
        survey.require_convex(survey.points, survey.values)
        return survey

    @cached_property
    def central_value(self) -> float:
        return float(self.values[np.searchsorted(self.points, self.centre)])

    @cached_property
    def _lowest(self) -> int:
        """The index of the least value: the centre's, if that is least up to rounding, or else the nearest of a tie."""
        lowest = np.lexsort((np.abs(self.points - self.centre), self.values))[0]
        if self.central_value - self.values[lowest] <= self.rounding[lowest]:
            return int(np.searchsorted(self.points, self.centre))
        return int(lowest)

    @cached_property
    def least(self) -> float:
        """min L; or minus infinity for a loss that is still falling where the survey ends."""
        return -np.inf if self._lowest in (0, len(self.points) - 1) else float(self.values[self._lowest])

    @cached_property
    def bottom(self) -> float:
        """The point at which the loss is lowest, or the centre if it falls without levelling off."""
        low, next_lowest = np.sort(self.values)[:2]
        if next_lowest - low > _STILL_FALLING * (self.central_value - low):
            return self.centre
        return float(self.points[self._lowest])

    @cached_property
    def base(self) -> float:
        """L(bottom), from which heights are measured."""
        return float(self.values[np.searchsorted(self.points, self.bottom)])

    def loss_rounding_error(self, deviations: Array, c: Array) -> float:
        """The formula's rounding at its minimum, as a share of its mean rise over these deviations from there."""
        rounding = float(self.scatter.min())
        rise = float(c @ evaluate(self.loss, self.centre + deviations)) - self.base
        return rounding / max(rise, rounding) if rounding and deviations.any() else 0.0

    def require_inside(self, residuals: Array) -> None:
        """Raise ValueError if a residual lies past an end of the loss's domain. Mere overflow is no such end."""
        low, high = self.points[[0, -1]]
        ends = (np.abs([low, high]) < _DISTANCES[-2]) & (self.values[[0, -1]] < np.sqrt(_LARGEST))
        if np.any(ends & [residuals.min() < low, residuals.max() > high]):
            low, high = np.where(ends, [low, high], [-np.inf, np.inf])
            raise ValueError(
                f"The domain of {self.loss!r} runs only from about r = {low:.2g} to {high:.2g}, and the fit cannot be "
                "kept inside it. Scale y down, or continue the loss with a steep line in place of infinity."
            )

    def rounding_at(self, points: Array, values: Array) -> Array:
        """The rounding in `values`. It is interpolated by height, since exp(r) is far from straight between points."""
        return np.interp(self._signed_height(points, values), self._heights, self.rounding)

    @cached_property
    def _heights(self) -> Array:
        return np.sort(self._signed_height(self.points, self.values))

    def _signed_height(self, points: Array, values: Array) -> Array:
        return np.copysign(values - self.central_value, points - self.centre)

    def require_convex(self, points: Array, values: Array) -> None:
        """Raise ValueError if a value lies above its neighbours' chord. The points increase along the first axis."""
        if self.loss.offers("expression"):  # CVXPY's rules have proved it
            return
        size = np.maximum(np.abs(values[:-2]), np.abs(values[2:]))
        excess = _above_chord(points, values)
        rounding = np.interp(points[1:-1], self.points, self.scatter) + EPS * abs(self.centre) * self._steepness
        wrong = excess > _NOT_ROUNDING * (size + self._typical_value) + 32 * rounding
        if not wrong.any():
            return
        # The worst case for the loss's size is the easiest for a reader to check.
        worst = np.argmax(np.where(wrong, excess / (size + self._typical_value), 0))
        trio = worst + np.arange(3) * points[0].size
        seen = ", ".join(f"L({points.take(i):.9g}) = {values.take(i):.9g}" for i in trio)
        raise ValueError(f"{self.loss!r} is not convex: of {seen}, the second lies above the line through the others.")

    @cached_property
    def _typical_value(self) -> float:
        """The size of the terms that a formula such as log(cosh(r)) cancels near its minimum."""
        near = np.interp(self.centre + np.array([-1.0, 1.0]), self.points, self.values)
        return min(float(np.abs(near).max()), 1.0)

    @cached_property
    def _steepness(self) -> float:
        """The slope near the centre, through which a formula's rounding of r - centre shows in its value."""
        i = np.searchsorted(self.points, self.centre)
        return float(np.abs(np.diff(self.values[i - 1 : i + 2]) / np.diff(self.points[i - 1 : i + 2])).max())


def evaluate(loss: Loss, points: Array) -> Array:
    """The loss at an array of any shape, handed over as a vector. Overflow gives infinity or NaN, in silence."""
    with np.errstate(all="ignore"):
        return np.asarray(loss.value(points.ravel()), dtype=float).reshape(points.shape)


def _to_the_edge(loss: Loss, centre: float, offsets: Array) -> Array:
    """`offsets`, with two more close to where the loss stops being finite, since a barrier does its rising there."""
    count = np.argmin(np.abs(evaluate(loss, centre + offsets)) <= _LARGEST)
    if count == 0:
        return offsets
    further = offsets[count - 1] * np.linspace(1, 2, 129)
    further = further[np.abs(evaluate(loss, centre + further)) <= _LARGEST]
    # The last of them may be so near the edge that the loss's own bending would pass for rounding.
    return np.r_[offsets[:count], further[1:][-3:-1]]


def _side(loss: Loss, centre: float, offsets: Array) -> Array:
    """The rows points, values, rounding and scatter, going outward from the centre while the loss is finite."""
    # Over so short a window a smooth function's sixth difference is nothing but rounding. There are two windows, since
    # one may hold a kink. Their steps are not round numbers, at which many formulas are exact.
    steps = np.array([[1.13e-4], [-1.71e-4]]) * np.arange(8)
    samples = evaluate(loss, centre + offsets[:, None, None] * (1 + steps))
    finite = np.logical_and.accumulate(np.all(np.abs(samples) <= _LARGEST, axis=(1, 2)))
    if not finite.any():
        raise ValueError(f"{loss!r} is not finite on both sides of r = {centre:g}.")
    points = centre + offsets[finite]
    values = samples[finite, 0, 0]
    scatter = np.abs(np.diff(samples[finite], 6)).max(axis=2).min(axis=1) / 8
    # A formula that cancels most of its digits does so further in too, where it is constant on a window.
    cancelled = scatter > 1e-6 * np.abs(values - values[0])
    scatter = np.maximum(np.maximum.accumulate(scatter), scatter.max(where=cancelled, initial=0.0))
    stairs = np.r_[0.0, _above_chord(points, values), 0.0][: len(points)]
    rounding = np.maximum.accumulate(np.maximum.reduce([scatter, 4 * stairs, EPS * np.abs(values)]))
    return np.array([points, values, rounding, scatter])


def _above_chord(points: Array, values: Array) -> Array:
    """How far each inner value lies above the chord between its neighbours; NaN where the points coincide."""
    with np.errstate(all="ignore"):
        share = (points[1:-1] - points[:-2]) / (points[2:] - points[:-2])
        return values[1:-1] - ((1 - share) * values[:-2] + share * values[2:])


def _minimiser(loss: Loss, low: float, high: float) -> float:
    """A point in [low, high] at which the convex `loss` is least, to the last digit."""
    for _ in range(9):  # each round keeps a 64th, and 64^9 > 1 / EPS
        points = np.linspace(low, high, 129)
        values = evaluate(loss, points)
        ties = np.flatnonzero(values == values.min())
        best = ties[len(ties) // 2]
        low = points[max(best - 1, 0)]
        high = points[min(best + 1, 128)]
    return float(points[best])
