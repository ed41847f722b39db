"""The proximal point of the whole objective: the (r, w) that minimises

    objective(r, reach(w)) + sigma |r - a|_c^2 / 2 + sum_j m_j (w_j - b_j)^2 / 2.

Given the multiplier lam of t >= reach(w), w shrinks b in closed form. Given t, each r_i is a proximal point of the
loss, read off its spline. What is left is one equation: lam is the objective's slope in t.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.problem import Problem

_ROOT_STEPS = 100
_ROOT_ACCURACY = 1e-11  # relative; well below the smallest gap that is asked of this method


class ProximalPoint(NamedTuple):
    r: Array
    w: Array
    slopes: Array
    multiplier: float


class Proximal:
    """`m` is proportional to the squares of the ball's `prox_scales`."""

    def __init__(self, problem: Problem, sigma: float, m: Array, multiplier: float) -> None:
        self._problem = problem
        self._sigma = sigma
        self._m = m
        self._points, self._slopes = problem.datafit.spline.graph
        self._shifted = self._points + self._slopes / sigma  # the proximal map takes these to the points
        self._multiplier = multiplier
        self._rate = -1.0  # the last slope of the equation in lam, for the next secant

    def at(self, a: Array, b: Array) -> ProximalPoint:
        objective = self._problem.objective
        linear, quadratic = objective.penalty_weights
        shrunk = self._problem.ball.prox(b, self._m)
        r = None if objective.attacks_rows else self._of_loss(a)
        w = b

        def equation(lam: float) -> float:
            nonlocal r, w
            w, t = shrunk(lam)
            if objective.attacks_rows:
                r, t_slope = self._of_worst_case(a, t)
                return t_slope - lam
            return t - objective.limit if objective.limit < math.inf else linear + 2 * quadratic * t - lam

        self._multiplier = self._root(equation)
        assert r is not None
        return ProximalPoint(r, w, self._sigma * (a - r), self._multiplier)

    def _of_loss(self, a: Array) -> Array:
        return np.interp(a, self._shifted, self._points)

    def _of_worst_case(self, a: Array, t: float) -> tuple[Array, float]:
        """The proximal points of max(L(r + t), L(r - t)), and that cost's slope in t there.

        It is L(r + t) right of the r where the two are equal, and L(r - t) left of it.
        """
        objective = self._problem.objective
        c = self._problem.weights
        crossing = objective.datafit.crossing(t)
        # Each row can leave the crossing on one side only, so one proximal point is enough.
        shift = np.copysign(t, a - crossing)
        r = self._of_loss(a + shift) - shift
        r = np.where((r - crossing) * (a - crossing) > 0, r, crossing)
        u = self._sigma * (a - r)
        low, high = np.interp([crossing - t, crossing + t], self._points, self._slopes).tolist()
        if not high > low:
            return r, float(c @ np.abs(u))
        # At the crossing u mixes the slopes low and high, and the slope in t mixes -low and high alike.
        return r, float(c @ np.maximum(np.abs(u), ((high + low) * u - 2 * low * high) / (high - low)))

    def _root(self, equation: Callable[[float], float]) -> float:
        """The lam >= 0 at which the falling `equation` is 0, by secants kept within a bracket. It is evaluated last."""
        low = 0.0
        high = math.inf
        lam = self._multiplier
        value = equation(lam)
        for step in range(_ROOT_STEPS):
            if value > 0:
                low = lam
            else:
                high = lam
            guess = lam - value / self._rate
            if abs(guess - lam) <= _ROOT_ACCURACY * lam or high - low <= _ROOT_ACCURACY * low:
                break
            if not low < guess < high or (step > 4 and step % 2 and high < math.inf):  # secants creep toward a jump
                guess = (low + high) / 2
            before = value
            value = equation(guess)
            self._rate = rate if (rate := (value - before) / (guess - lam)) < 0 else self._rate / 2
            lam = guess
        return lam
