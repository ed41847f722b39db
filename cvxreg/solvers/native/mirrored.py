"""Rows for a loss whose left half mirrors its right, L(-r) = L(k r), and that gives its `derivatives` or is smooth.

With a = t if the attacker enters the loss and 0 otherwise, a row costs

    min f(m) + cap e   subject to   m + e >= r + a,   m + e >= k (a - r),   m >= dead_zone,   e >= 0,

up to a constant. Here f is the loss's smooth part and cap its largest slope. The last two inequalities are left out
for losses that need neither. The row's own variable is m, and its slope is u = z_0 - k z_1. Every inequality is
linear, so these rows take fewer and cheaper steps than `PiecewiseRows`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.datafits import Datafit
from cvxreg.solvers.native.rows import RowStep, RowTerms
from cvxreg.solvers.problem import Problem

_MARGIN = 3.0  # the starting slacks, in typical residuals: enough that the first steps are not cut short


def is_mirrored(datafit: Datafit, careful: bool) -> bool:
    """Whether to use these rows. Nothing limits a step's error in f', so a spline serves only under linear tails."""
    if datafit.has_derivatives:
        return True
    if careful or not datafit.has_spline or datafit.skew is None:
        return False
    return not datafit.spline.kinks.size and bool(np.isfinite(datafit.tail_slopes).all())


class MirroredRows(RowTerms):
    def __init__(self, problem: Problem) -> None:
        """Start at w = 0, well inside the inequalities."""
        super().__init__(problem)
        datafit = problem.datafit
        self.loss = datafit.loss
        self._derivatives: Callable[[Array], tuple[Array, Array]] = self.loss.derivatives
        if not datafit.has_derivatives:
            self._derivatives = lambda m: datafit.spline.derivatives(m)[1:]
        self.k = datafit.skew or 1.0
        self.cap = self.loss.slope_range[1]
        floor = self.loss.dead_zone
        self.floored = bool(floor > 0)
        # A cap that f' never exceeds, as for the absolute loss, needs no variable.
        self.capped = bool(np.isfinite(self.cap) and self._derivatives(np.array([1e100]))[0][0] > self.cap)

        self.r = -problem.y
        self.t = problem.unit
        sides = np.array([self.r + self.attacked * self.t, self.k * (self.attacked * self.t - self.r)])
        total = np.maximum(sides.max(axis=0), floor) + _MARGIN * max(1.0, self.k) * problem.unit
        self.own = m = np.minimum(total, self._below_cap(total.max(keepdims=True), floor))
        slope = np.minimum(self._derivatives(m)[0], self.cap)
        slacks = [*(total - sides), *[m - floor] * self.floored]
        self.mu = float(self.c @ (slope / np.sum(np.reciprocal(slacks), axis=0)))  # so that sum(z) = f'(m)
        self.s = np.array(slacks + [total - m] * self.capped)
        if self.capped:  # where e would be 0, its multiplier is about the cap
            self.s[[0, 1, -1]] += self.mu / self.cap
        self.z = self.mu / self.s

    def _below_cap(self, m: Array, floor: float) -> Array:
        """m, moved toward the floor until f'(m) is at most the cap."""
        while self.capped and self._derivatives(m)[0][0] > self.cap and m[0] > floor * (1 + 1e-9):
            m = (m + floor) / 2
        return m

    def boundary(self, r: Array, t: float, u: Array) -> RowStep:
        k = self.k
        floor = self.loss.dead_zone
        sides = np.array([r + self.attacked * t, k * (self.attacked * t - r)])
        total = np.maximum(sides.max(axis=0), floor)
        m = np.minimum(total, self._where_capped(total.max(keepdims=True), floor))
        slope = np.minimum(self._derivatives(np.maximum(m, 1e-100))[0], self.cap)  # f'' may be infinite at 0
        # The two sides' multipliers give the slope u, and add up to the cost's slope in m + e.
        both = np.maximum(np.maximum(u, -u / k), slope * (total > floor))
        s = [*(total - sides), *[m - floor] * self.floored, *[total - m] * self.capped]
        z = [(k * both + u) / (1 + k), (both - u) / (1 + k)]
        z += [slope - both] * self.floored + [self.cap - both] * self.capped
        return RowStep(r, t, m, np.array(s), np.maximum(z, 0))

    def _where_capped(self, m: Array, floor: float) -> Array:
        """The least of m and the point at which f' reaches the cap, to about nine digits."""
        low = self._below_cap(m, floor)
        step = low - floor
        for _ in range(30 * bool(low[0] < m[0])):
            step = step / 2
            low = low + step * (self._derivatives(low + step)[0] <= self.cap)
        return low

    def loosened(self, point: RowStep, t: float) -> RowStep:
        slacks = point.s.copy()
        slacks[:2] += self.attacked * (point.t - t) * np.array([[1], [self.k]])
        return replace(point, t=t, s=slacks)

    @property
    def slopes(self) -> Array:
        return self.z[0] - self.k * self.z[1]

    @property
    def t_slope(self) -> float:
        return self.attacked * float(self.c @ self.z[0] + self.k * (self.c @ self.z[1]))

    def linearise(self) -> None:
        """Eliminate m and e. H is the curvature of the row's cost in m + e."""
        k = self.k
        self._W = W = self.z / self.s
        self._slope, curvature = self._derivatives(self.own)
        H = curvature + W[2] if self.floored else curvature
        if self.capped:  # m and e act as springs in series
            self._share = W[-1] / (H + W[-1])
            H = H * self._share
        self._total = total = W[0] + W[1] + H
        kink = W[0] * W[1] / total
        up = H * W[0] / total
        down = k**2 * H * W[1] / total
        self.D = (1 + k) ** 2 * kink + up + down
        self.h = ((1 - k**2) * kink + up - down) / self.D if self.attacked else np.zeros_like(H)
        self.G = 4 * k**2 * float(self.c @ (kink * H / self.D)) if self.attacked else 0.0

    def right_sides(self, mu: float | Array, predictor: RowStep | None) -> tuple[Array, float]:
        z = self.z
        self._q = q = -z if predictor is None else (mu - predictor.s * predictor.z) / self.s - z
        outer = z[0] + q[0] + z[1] + q[1]
        self._excess = excess = outer - self._slope + (z[2] + q[2] if self.floored else 0)
        if self.capped:
            self._excess_e = outer - self.cap + z[-1] + q[-1]
            excess = self._share * excess + (1 - self._share) * self._excess_e
        self._rise = excess / self._total
        up = q[0] - self._W[0] * self._rise
        down = self.k * (q[1] - self._W[1] * self._rise)
        return up - down, self.attacked * float(self.c @ (up + down))

    def step(self, dr: Array, dt: float) -> RowStep:
        W = self._W
        up = dr + self.attacked * dt
        down = self.k * (self.attacked * dt - dr)
        dm = rise = self._rise + (W[0] * up + W[1] * down) / self._total
        ds = np.empty_like(self.s)
        ds[0] = rise - up
        ds[1] = rise - down
        if self.capped:
            dm = self._share * (rise + (self._excess - self._excess_e) / W[-1])
            ds[-1] = rise - dm
        if self.floored:
            ds[2] = dm
        return RowStep(dr, dt, dm, ds, self._q - W * ds)
