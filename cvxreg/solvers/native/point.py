"""An interior point, and Mehrotra's predictor-corrector step from it. docs/solver.md derives the equations."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.certify.bound import bound_of
from cvxreg.solvers.native.cones import central_point, degree
from cvxreg.solvers.native.cones.base import Cone, ConeStep
from cvxreg.solvers.native.mirrored import MirroredRows, is_mirrored
from cvxreg.solvers.native.piecewise import PiecewiseRows
from cvxreg.solvers.native.rows import RowStep, RowTerms
from cvxreg.solvers.native.system import NewtonSystem, PivotedSystem
from cvxreg.solvers.problem import Problem, Solution

_TO_BOUNDARY = 0.995  # the share of the longest step that is taken
_ERROR_GROWTH = 2.0  # how much a step may raise the linearisation's error. Allowing none jams the method.
_SHORT = 0.3  # a predictor that gets less far than this is no guide to the path's curvature
# The share of the central point in a warm start: for each unit by which the support's scores exceed the multiplier, as
# they do at a smaller radius; for each unit by which the highest score does; and at least. Chosen by counting steps.
_OFF_FOR_SUPPORT = 0.4
_OFF_FOR_HIGHEST = 0.04
_LEAST_OFF = 1e-5
_SOLVE_ERROR = 1e-3  # of the complementarity. At about 1, two steps later, refinement would come too late.
_LARGEST_PIVOTED = 1200  # rows plus columns, at which a solve with pivoting takes a few seconds


def can_pivot(problem: Problem) -> bool:
    """Whether the Newton system is small enough to be solved whole."""
    return sum(problem.X.shape) + problem.Q.shape[1] <= _LARGEST_PIVOTED


def _sized_for(problem: Problem, start: Solution) -> Problem:
    """The problem with y shrunk until its central point, which lies far inside, costs about as much as `start` does.

    Near interpolation the objective is tiny, and the smallest share of a point of y's own size would swamp the start.
    """
    value = problem.value(start)
    share = 1.0
    while share > 1e-3 and problem.objective.value(-share / 2 * problem.y, 0.0, problem.weights) >= value:
        share /= 2
    return replace(problem, y=share / 3 * problem.y)


class _Step(NamedTuple):
    rows: RowStep
    cone: ConeStep
    v: Array


class Point:
    """The rows' and the cone's variables. The equalities that tie them together hold only in the limit."""

    _miss_r: Array
    _miss_w: Array
    _measured_at: float

    def __init__(self, problem: Problem, start: Solution | None, careful: bool = False) -> None:
        """A `careful` point takes more and costlier steps, and gets through where an ordinary one stalls."""
        self.careful = careful
        self.problem = problem
        if start is not None and not (start.multiplier > 0 and problem.ball.separable):
            start = None  # only a separable ball's cone can lean toward a solution
        sized = problem if start is None else _sized_for(problem, start)
        self.rows: RowTerms = (MirroredRows if is_mirrored(problem.datafit, careful) else PiecewiseRows)(sized)
        self.v = problem.Q.T @ (problem.weights * (self.rows.r + sized.y))
        self.cone = self._central_cone()
        # Ordinarily a row's barrier is weighted as the row is, and a very light row then lies so near its boundary
        # that it cuts every step short. A careful point gives all rows the same barrier.
        self._shares: float | Array = 1.0
        if careful:
            self._shares = shares = 1 / (len(problem.weights) * problem.weights)
            self.rows.even_out(shares)
        if start is not None:
            self._warm_start(start)
        self.system: NewtonSystem | PivotedSystem = NewtonSystem(problem.X, proportional=problem.ball.euclidean)
        if careful and can_pivot(problem):
            self.system = PivotedSystem(problem.X)
        self.complementarity = self.rows.complementarity() + self.cone.complementarity()
        self.model_error = 0.0
        self._measure_misses()

    def _central_cone(self) -> Cone:
        """A cone at w = 0 that matches the rows' complementarity, with lam the slope of the objective in t."""
        objective = self.problem.objective
        ball = self.problem.ball
        if objective.attacks_rows:
            return central_point(ball, self.rows.t, self.rows.t_slope)
        product = degree(ball) * self.rows.mu
        a, b = objective.penalty_weights
        t = objective.limit
        if t == math.inf:
            t = 2 * product / (a + math.sqrt(a**2 + 8 * b * product))  # which solves t (a + 2 b t) = product
        return central_point(ball, t, product / t)

    def _warm_start(self, start: Solution) -> None:
        """Warm start. A solution lies near the boundary, where steps are short, so go only a share of the way to it."""
        problem = self.problem
        t = problem.region.reach(start.coef)
        if isinstance(start.state, RowStep):  # an interior point; stay further off, the more it now breaks |g| <= lam
            gradient = problem.gradient(start.slopes)
            on_support = -float(gradient @ start.coef) / t / start.multiplier if t else 1.0
            highest = problem.region.dual(gradient, start.multiplier)[0] / start.multiplier
            distance = max(_OFF_FOR_SUPPORT * (on_support - 1), _OFF_FOR_HIGHEST * (highest - 1), _LEAST_OFF)
            # Fewer columns, or a smaller radius, loosen the rows' inequalities. A larger radius may break them.
            too_far = self.rows.attacked and t > (1 + 1e-12) * start.state.t
            if too_far or start.state.s.shape != self.rows.s.shape or not distance < 1:
                return
            point = self.rows.loosened(start.state, t)
        else:  # another solver's point; stay so far off that the complementarity is well above its gap
            bound, gradient = bound_of(problem, start)
            cold = self.rows.complementarity() + self.cone.complementarity()
            distance = max(10 * (problem.value(start) - bound) / cold, 1e-4)
            if not distance < 1:
                return
            point = self.rows.boundary(problem.residuals(start), t, start.slopes)
        self.rows.move_toward(point, 1 - distance)
        self.cone.move_toward(start.coef, start.multiplier, gradient, 1 - distance)
        self.v = start.v + distance * (self.v - start.v)

    def solution(self) -> Solution:
        coef = self.cone.primal()[1] / self.cone.radii
        return Solution(coef, self.v, self.rows.slopes, self.cone.dual()[0], state=self.rows.point())

    def value(self) -> float:
        with np.errstate(all="ignore"):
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
        # The predictor aims at s z = 0, so along it the complementarity is a known quadratic.
        curvature = self.rows.complementarity(predictor.rows) + self.cone.complementarity(predictor.cone)
        centring = max(1 - length + length**2 * curvature / self.complementarity, 0) ** 3
        # A point that reaches the boundary before the nonlinear equations hold can no longer move to meet them.
        target = max(centring * self.complementarity, min(self.model_error, self.complementarity))
        if self.careful and length < _SHORT:  # the second-order term of a step that cannot be taken would mislead
            predictor.rows.s = length * predictor.rows.s
            predictor.cone.s = length * predictor.cone.s
        return self._direction(target / (self.rows.degree + degree(self.problem.ball)), predictor)

    def _move(self, step: _Step) -> None:
        length = self._trusted(step, self._length(step, _TO_BOUNDARY))
        self.rows.move(step.rows, length)
        self.cone.move(step.cone, length)
        self.v = self.v + length * step.v
        self.complementarity = self.rows.complementarity() + self.cone.complementarity()
        # Scaling the misses spares two passes over a tall X, but it hides the rounding made while the point was large.
        self._miss_r *= 1 - length
        self._miss_w *= 1 - length
        if self.system.refinements or self.system.wide or self.complementarity < self._measured_at / 100:
            expected = self._miss_r
            self._measure_misses()
            # Nearly dependent columns, as in spectra, make a wide system's error grow as fast as the gap falls.
            if self.system.wide and self._cost_of(self._miss_r - expected) > _SOLVE_ERROR * self.complementarity:
                self.system.refinements = 2

    def _cost_of(self, change: Array) -> float:
        """The most that this change in the residuals adds to the objective, to first order."""
        return float(self.problem.weights @ np.abs(self.rows.slopes * change))

    def _length(self, step: _Step, fraction: float) -> float:
        return fraction / max(self.rows.inverse_length(step.rows), self.cone.inverse_length(step.cone), fraction)

    def _trusted(self, step: _Step, length: float) -> float:
        """`length`, halved until the linearisation's error is not far above the complementarity or its own past."""
        allowed = _ERROR_GROWTH * max(self.complementarity, self.model_error)
        for _ in range(30):  # a billionth of the step is as good as none
            self.model_error = self.rows.model_error(step.rows, length) + self.cone.model_error(step.cone, length)
            if self.model_error <= allowed:
                break
            length /= 2
        return length

    def _measure_misses(self) -> None:
        """By how much r = X w + Q v - y and radii * g = X'(c u) fail."""
        problem = self.problem
        self._miss_r = problem.residuals(self.solution()) - self.rows.r
        self._miss_w = self.cone.radii * self.cone.dual()[1] - problem.gradient(self.rows.slopes)
        self._measured_at = self.complementarity

    def _factorise(self) -> None:
        problem = self.problem
        rows = self.rows
        cone = self.cone
        c = problem.weights
        linear, quadratic = problem.objective.penalty_weights
        rows.linearise()
        theta, rho, shear = cone.blocks()
        self._miss_v = -(c * rows.slopes) @ problem.Q
        self._miss_t = cone.dual()[0] - rows.t_slope - linear - 2 * quadratic * cone.primal()[0]

        size = len(self.v) + 2  # the border is (v, t, xi)
        B_w = np.zeros((size, len(rho)))
        B_w[-1] = rho
        B_r = np.zeros((size, len(c)))
        B_r[:-2] = problem.Q.T
        C = np.zeros((size, size))
        C[-2:, -2:] = [[rows.G + 2 * quadratic - cone.tilt, -cone.lead], [-cone.lead, -cone.slack]]
        if problem.objective.limit < math.inf:  # t stays at its limit, so its equation is dt = 0
            C[-2, -2:] = 1, 0
        elif shear is None:
            B_r[-2] = rows.h
        else:
            B_r[-2] = rows.h + problem.X @ shear
            self._miss_t += float(shear @ self._miss_w)
        self.system.factorise(theta, c * rows.D, B_w, B_r, C)

    def _direction(self, mu: float, predictor: _Step | None) -> _Step:
        rows = self.rows
        cone = self.cone
        c = self.problem.weights
        du, dt_slope = rows.right_sides(mu * self._shares, predictor.rows if predictor else None)
        p_w, p_lam, p_xi = cone.right_sides(mu, predictor.cone if predictor else None)
        along_t = self._miss_t + p_lam - dt_slope + c @ (rows.h * du)
        border = np.concatenate([self._miss_v, [along_t * (self.problem.objective.limit == math.inf), p_xi]])
        dw, nu, dz = self.system.solve(self._miss_w + p_w, -self._miss_r - du / rows.D, border)

        dt, xi = dz[-2:]
        dr = (nu / c - du) / rows.D - rows.h * dt
        return _Step(rows.step(dr, dt), cone.follow(dw, dt, xi), dz[:-2])
