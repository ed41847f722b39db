"""Rows for any convex loss, cut into smooth pieces at its kinks.

Let f_j equal the loss on piece j and follow its tangent beyond the piece's ends, so that L = max_j f_j. The attacker
moves r up on a rising piece and down on a falling one. With a = t if the attacker enters the loss and 0 otherwise, a
row costs

    min e   subject to   f_j(r + sign_j a) + s_j = e,   s_j >= 0.

The multipliers z_j sum to 1. The row's own variable is its slope u, which equals sum_j z_j f_j' only in the limit.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.datafits import Datafit
from cvxreg.losses.spline import Spline
from cvxreg.solvers.native.rows import RowStep, RowTerms
from cvxreg.solvers.problem import Problem

_MARGIN = 3.0  # the least starting slack, over the mean cost of a row: enough that the first steps are not cut short


class _Tangents(NamedTuple):
    """f_j, f_j' and f_j'' for each piece j and each row."""

    value: Array
    slope: Array
    curvature: Array


class _Pieces:
    """The functions f_j. Arrays have one row for each piece.

    The loss is also cut at its bottom, and on either side where it is more than `height` from its base. Those
    tangents keep a step from overshooting on a linear tail, and show a row on a flat part where that part ends.
    """

    def __init__(self, spline: Spline, height: float) -> None:
        self._spline = spline
        survey = spline.survey
        last = len(spline.slopes)
        bottom = np.clip(np.searchsorted(spline.knots, survey.bottom), 1, last - 1)
        high = np.flatnonzero(np.abs(spline.values - survey.base) > height)
        cuts = np.r_[high[high < bottom][-1:], bottom, high[high > bottom][:1]]
        ends = np.unique(np.r_[0, spline.kinks, cuts, last])[:, None]
        self._low = spline.knots[ends[:-1]]
        self._high = spline.knots[ends[1:]]
        self._low_tangent = spline.values[ends[:-1]] - survey.base, spline.slopes[ends[:-1], 0]
        self._high_tangent = spline.values[ends[1:]] - survey.base, spline.slopes[ends[1:] - 1, 1]
        self.sign = np.where(self._low_tangent[1] + self._high_tangent[1] > 0, 1.0, -1.0)

    def at(self, r: Array, a: float) -> _Tangents:
        """The pieces at r + sign a, as heights above the loss's base."""
        points = r + self.sign * a
        below = points <= self._low
        inside = ~below & (points < self._high)
        slope = np.where(below, self._low_tangent[1], self._high_tangent[1])
        value = np.where(below, self._low_tangent[0], self._high_tangent[0])
        value += slope * (points - np.where(below, self._low, self._high))
        curvature = np.zeros_like(points)
        value[inside], slope[inside], curvature[inside] = self._spline.derivatives(points[inside])
        value[inside] -= self._spline.survey.base
        return _Tangents(value, slope, curvature)


class _Sides:
    """The pieces of a loss that differs from row to row and has no kink: L_i(r + a) and, under attack, L_i(r - a)."""

    def __init__(self, datafit: Datafit, attacked: float) -> None:
        self._datafit = datafit
        self.sign = np.array([[1.0], [-1.0]] if attacked else [[1.0]])

    def at(self, r: Array, a: float) -> _Tangents:
        return _Tangents(*self._datafit.tangents(r + self.sign * a))


class PiecewiseRows(RowTerms):
    _tried: tuple[RowStep, float, _Tangents] | None = None  # the latest trial move, which is usually the one made

    def __init__(self, problem: Problem) -> None:
        """Start at w = 0, with the best constant prediction that the unpenalised columns allow."""
        super().__init__(problem)
        datafit = problem.datafit
        self.r, self.t, start_height = _start(problem)
        self._pieces = _Pieces(datafit.spline, start_height) if datafit.has_spline else _Sides(datafit, self.attacked)
        self._f = f = self._pieces.at(self.r, self.attacked * self.t)
        top = f.value.max(axis=0)
        height = float(self.c @ np.abs(top)) or problem.unit * float(np.abs(f.slope).max()) or 1.0
        self.s = top - f.value + _MARGIN * height
        self.z = 1 / (self.s * (1 / self.s).sum(axis=0))
        self.mu = self.complementarity() / self.degree
        self.own = (self.z * f.slope).sum(axis=0)

    @property
    def slopes(self) -> Array:
        return self.own

    @property
    def t_slope(self) -> float:
        return self.attacked * float((self.z * self._pieces.sign * self._f.slope).sum(axis=0) @ self.c)

    def even_out(self, shares: Array) -> None:
        """The multipliers must go on summing to 1, so it is the slacks that grow."""
        self.s = self.s + (np.maximum(shares, 1) - 1) * self.s.min(axis=0)
        self.z = 1 / (self.s * (1 / self.s).sum(axis=0))
        self.own = (self.z * self._f.slope).sum(axis=0)

    def boundary(self, r: Array, t: float, u: Array) -> RowStep:
        f = self._pieces.at(r, self.attacked * t)
        top = f.value.max(axis=0)
        s = top - f.value
        z = 1 / (s + 1e-4 * self.mu)  # shared among the pieces that tie for the top
        return RowStep(r, t, u, s, z / z.sum(axis=0))

    def loosened(self, point: RowStep, t: float) -> RowStep:
        value = self._pieces.at(point.r, self.attacked * t).value
        before = self._pieces.at(point.r, self.attacked * point.t).value
        return replace(point, t=t, s=point.s + np.maximum(before - value, 0))

    def linearise(self) -> None:
        """Eliminate e, which centres each piece's slopes in r and t on their mean under the weights W."""
        f = self._f
        sign = self._pieces.sign
        self._W = W = self.z / self.s
        self._shares = W / W.sum(axis=0)
        self._along_r = self._centred(f.slope)
        self._along_t = self._centred(self.attacked * sign * f.slope)
        self._miss = self._centred(f.value + self.s)
        bend = self.z * f.curvature
        self.D = (W * self._along_r**2 + bend).sum(axis=0)
        self.h = (W * self._along_r * self._along_t + self.attacked * sign * bend).sum(axis=0) / self.D
        left_over = W * (self._along_t - self.h * self._along_r) ** 2 + bend * (self.attacked * sign - self.h) ** 2
        self.G = float(left_over.sum(axis=0) @ self.c)

    def _centred(self, values: Array) -> Array:
        # The second pass removes the first one's rounding, which a large W would magnify.
        for _ in range(2):
            values = values - np.einsum("ki,ki->i", self._shares, values)
        return values

    def right_sides(self, mu: float | Array, predictor: RowStep | None) -> tuple[Array, float]:
        self._q = -self.z if predictor is None else (mu - predictor.s * predictor.z) / self.s - self.z
        push = self._q + self._W * self._miss
        self._du = (push * self._along_r + self.z * self._f.slope).sum(axis=0) - self.own
        return self._du, float((push * self._along_t).sum(axis=0) @ self.c)

    def step(self, dr: Array, dt: float) -> RowStep:
        ds = self._q.sum(axis=0) / self._W.sum(axis=0) - self._miss - self._along_r * dr - self._along_t * dt
        return RowStep(dr, dt, self._du + self.D * (dr + self.h * dt), ds, self._q - self._W * ds)

    def model_error(self, step: RowStep, length: float) -> float:
        """How much more the rows cost than the slacks say, plus the decrease that mending the slopes would give."""
        f = self._pieces.at(self.r + length * step.r, self.attacked * (self.t + length * step.t))
        self._tried = step, length, f
        if not np.isfinite(f.slope).all():  # the step leaves the loss's domain, or overflows
            return np.inf
        s = self.s + length * step.s
        z = self.z + length * step.z
        e = (z * (f.value + s)).sum(axis=0)
        slope_miss = np.abs((z * f.slope).sum(axis=0) - (self.own + length * step.own))
        overshoot = np.maximum(f.value.max(axis=0) - e, 0) + (z * np.abs(f.value + s - e)).sum(axis=0)
        with np.errstate(over="ignore"):
            correction = np.minimum(slope_miss / self.D, np.abs(length * step.r))  # the move in r that would mend it
            return float(self.c @ (overshoot + slope_miss * correction / 2))

    def move(self, step: RowStep, length: float) -> None:
        super().move(step, length)
        tried, self._tried = self._tried, None
        if tried and tried[0] is step and tried[1] == length:
            self._f = tried[2]
        else:
            self._f = self._pieces.at(self.r, self.attacked * self.t)


def _start(problem: Problem) -> tuple[Array, float, float]:
    """The best constant's residuals, a reach at which the loss is moderate, and the rows' mean height at no reach.

    The loss must be moderate, since from far up an exponential Newton's method only creeps.
    """
    objective = problem.objective
    datafit = objective.datafit
    c = problem.weights
    base = float(np.sum(c * datafit.floors))
    with np.errstate(all="ignore"):
        r = _best_of_some_constants(problem) if datafit.has_spline else -problem.y
        t = problem.unit
        height = float(c @ np.abs(datafit.value(r) - datafit.floors))
        if height == 0:  # every row starts at the bottom, as when y = 0
            height = abs(objective.value(r + t, 0.0, c) - base)
        for _ in range(20 * objective.attacks_rows):  # down to a millionth
            if objective.value(r, t, c) - base <= 10 * height:
                break
            t /= 2
    return r, t, height


def _best_of_some_constants(problem: Problem) -> Array:
    constant = 1 - problem.project_out(np.ones_like(problem.y))  # 1 with an intercept, and 0 with no unpenalised column
    survey = problem.datafit.spline.survey
    targets = np.quantile(problem.y, [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])
    shifts = np.union1d(survey.centre + targets, survey.bottom + targets)
    costs = [problem.objective.value(shift * constant - problem.y, 0.0, problem.weights) for shift in shifts]
    return shifts[np.argmin(np.nan_to_num(costs, nan=np.inf))] * constant - problem.y
