"""Mehrotra's predictor-corrector method on the rows and the cone, stopped by the certificate."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxreg.arrays import Array
from cvxreg.solvers.certificate import gap_of, lower_bound
from cvxreg.solvers.native.cones import Cone, ConeStep, L1Cone, L2Cone
from cvxreg.solvers.native.rows import Rows, RowStep
from cvxreg.solvers.native.system import NewtonSystem
from cvxreg.solvers.problem import Problem, Solution


def interior_point(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """The best point met on the way to a certified relative gap of `tol`."""
    point = _Point(problem, start)
    best, best_gap, idle = None, math.inf, 0
    for n_iter in range(1, max_iter + 1):
        if idle == 3 or not point.advance():
            return replace(best or point.solution(), n_iter=n_iter, status="stalled")
        scale = max(abs(point.value()), problem.negligible)
        if point.gap > max(10 * tol, 1e-8) * scale > 0:  # complementarity is cheap, and the gap is seldom far below it
            continue
        solution = point.solution()
        gap = gap_of(problem, solution, lower_bound(problem, solution.slopes)[0])
        if gap <= tol:
            return replace(solution, n_iter=n_iter)
        rounding_limited = point.gap < 0.1 * gap * scale
        if rounding_limited:
            point.system.refinements = 2
        idle = idle + 1 if rounding_limited and gap > 0.9 * best_gap else 0
        if gap < best_gap:
            best, best_gap = solution, gap
    return replace(best or point.solution(), n_iter=max_iter, status="limit reached")


class _Step(NamedTuple):
    rows: RowStep
    cone: ConeStep
    free: Array


class _Point:
    """An interior point. The equalities that tie the rows to the cone hold only in the limit."""

    _miss_r: Array
    _miss_w: Array
    _gap_when_measured: float

    def __init__(self, problem: Problem, start: Solution | None) -> None:
        self.problem, self.rows = problem, Rows(problem)
        self.free = np.zeros(problem.free.shape[1])
        self.cone = self._central_cone()
        if start is not None and start.state is not None and isinstance(self.cone, L1Cone):
            self._lean_toward(start, self.cone)
        self.system = NewtonSystem(problem.X, proportional=isinstance(self.cone, L2Cone))
        self.gap = self.rows.gap() + self.cone.gap()
        self._measure_misses()

    def _central_cone(self) -> Cone:
        """A cone at w = 0 whose t * multiplier matches the rows' complementarity, with multiplier = price'(t)."""
        objective, size = self.problem.objective, self.problem.X.shape[1]
        kind = L1Cone if self.problem.ball.norm == math.inf and size else L2Cone
        if objective.attacks_rows:
            return kind(size, self.rows.t, self.rows.pressure)
        energy, (a, b) = kind.degree * self.rows.energy, objective.price
        t = objective.limit if objective.limit < math.inf else 2 * energy / (a + math.sqrt(a**2 + 8 * b * energy))
        return kind(size, t, energy / t)

    def _lean_toward(self, start: Solution, cone: L1Cone) -> None:
        """Warm start. A solution lies on the boundary, where steps are short, so stop short of it: the further, the
        more its dual point now violates |g| <= multiplier.
        """
        problem, (rows, t) = self.problem, start.state
        x, g = problem.ball.radii * start.coef, problem.gradient(start.slopes) / problem.ball.radii
        share = 1 - max(0.1 * (np.abs(g).max() / start.multiplier - 1), 1e-4)
        relief = t - np.abs(x).sum()  # fewer columns, or a smaller radius, loosen the rows' inequalities
        if share > 0 and relief >= -1e-12 * t:
            self.rows.lean_toward(rows, relief, share)
            cone.lean_toward(x, start.multiplier, g, share)
            self.free = share * start.free

    def solution(self) -> Solution:
        (t, x), multiplier = self.cone.primal(), self.cone.dual()[0]
        return Solution(
            x / self.problem.ball.radii, self.free, self.rows.slopes, multiplier, state=(self.rows.point(), t)
        )

    def value(self) -> float:
        return self.problem.objective.value(self.rows.r, self.cone.primal()[0], self.problem.weights)

    def advance(self) -> bool:
        """Take one step, or return False if rounding has made that impossible."""
        try:
            with np.errstate(all="raise", under="ignore"):
                self._move(self._mehrotra_step())
        except (FloatingPointError, np.linalg.LinAlgError):
            return False
        return True

    def _mehrotra_step(self) -> _Step:
        self._factorise()
        predictor = self._direction(0.0, None)
        length = self._length(predictor, 1.0)
        # The predictor aims at s z = 0, so along it the gap is a known quadratic.
        curvature = self.rows.gap(predictor.rows) + self.cone.gap(predictor.cone)
        centring = max(1 - length + length**2 * curvature / self.gap, 0) ** 3
        return self._direction(centring * self.gap / (self.rows.degree + self.cone.degree), predictor)

    def _move(self, step: _Step) -> None:
        length = self._length(step, 0.995)
        self.rows.move(step.rows, length)
        self.cone.move(step.cone, length)
        self.free = self.free + length * step.free
        self.gap = self.rows.gap() + self.cone.gap()
        # Scaling the misses spares two passes over a tall X, but it hides the rounding made while the point was large.
        if self.system.refinements or self.system.wide or self.gap < self._gap_when_measured / 100:
            self._measure_misses()
        else:
            self._miss_r, self._miss_w = (1 - length) * self._miss_r, (1 - length) * self._miss_w

    def _length(self, step: _Step, fraction: float) -> float:
        return fraction / max(self.rows.crowding(step.rows), self.cone.crowding(step.cone), fraction)

    def _measure_misses(self) -> None:
        """By how much r = X w + free v - y and radii * g = X'(c u) fail."""
        problem, g = self.problem, self.cone.dual()[1]
        self._miss_r = problem.residuals(self.solution()) - self.rows.r
        self._miss_w = problem.ball.radii * g - problem.gradient(self.rows.slopes)
        self._gap_when_measured = self.gap

    def _factorise(self) -> None:
        problem, rows, cone = self.problem, self.rows, self.cone
        radii, c, (linear, quadratic) = problem.ball.radii, problem.weights, problem.objective.price
        rows.linearise()
        cone.linearise()
        self._miss_free = -(c * rows.slopes) @ problem.free
        self._miss_t = cone.dual()[0] - rows.pressure - linear - 2 * quadratic * cone.primal()[0]

        size = len(self.free) + 2  # the border is (free, t, xi)
        B_w, B_r, C = np.zeros((size, len(radii))), np.zeros((size, len(c))), np.zeros((size, size))
        B_w[-1], B_r[:-2], B_r[-2] = radii * cone.rho, problem.free.T, rows.h
        C[-2:, -2:] = [[rows.G + 2 * quadratic - cone.tilt, -1], [-1, -cone.slack]]
        if problem.objective.limit < math.inf:  # t stays at its limit, so its equation is dt = 0
            C[-2, -2:] = 1, 0
        self.system.factorise(cone.theta / radii**2, c * rows.D, B_w, B_r, C)

    def _direction(self, mu: float, predictor: _Step | None) -> _Step:
        rows, cone, radii, c = self.rows, self.cone, self.problem.ball.radii, self.problem.weights
        du, dpressure = rows.aim(mu, predictor.rows if predictor else None)
        pt, px = cone.aim(mu, predictor.cone if predictor else None)
        along_t = self._miss_t - dpressure + c @ (rows.h * du) - cone.tilt * pt
        border = np.append(self._miss_free, [along_t * (self.problem.objective.limit == math.inf), cone.rho @ px - pt])
        dw, nu, dz = self.system.solve(self._miss_w + radii * px / cone.theta, -self._miss_r - du / rows.D, border)
        dt, xi, dx = dz[-2], dz[-1], radii * dw
        dg, dmultiplier = (px - dx) / cone.theta - cone.rho * xi, xi + cone.tilt * (dt - pt)
        return _Step(rows.step((nu / c - du) / rows.D - rows.h * dt, dt), cone.step(dt, dx, dmultiplier, dg), dz[:-2])
