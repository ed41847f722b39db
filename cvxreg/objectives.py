"""What each method minimises: its value, its CVXPY form and its dual.

Throughout, r = Xw + b - y are the residuals, c the sample weights (summing to 1) and t = gamma |w|_q the reach of
the attacker. Every objective is sum_i c_i phi(r_i, t) + price(t), and never decreases in t.

Each dual takes slopes u that are orthogonal to the unpenalised columns, and the gauge |X'(c u)|_p / gamma. It
shrinks u until it is feasible, and returns the dual objective there: a lower bound on the optimum.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Matrix, weighted_sum
from cvxreg.losses import Loss
from cvxreg.losses.conjugate import conjugate_bound, proven_slopes
from cvxreg.losses.spline import Spline
from cvxreg.losses.survey import evaluate
from cvxreg.losses.worst_case import WorstCaseDual
from cvxreg.uncertainty.ball import Ball


@dataclass(frozen=True)
class Objective(ABC):
    """sum_i c_i L(r_i) + price(t), unless a subclass lets the attacker into the loss."""

    loss: Loss
    attacks_rows: ClassVar[bool] = False

    @property
    def price(self) -> tuple[float, float]:
        """(a, b) such that price(t) = a t + b t^2."""
        return 0.0, 0.0

    @property
    def limit(self) -> float:
        """The largest t allowed."""
        return math.inf

    @property
    def depends_on_reach(self) -> bool:
        return self.attacks_rows or any(self.price) or self.limit < math.inf

    def value(self, r: Array, t: float, c: Array) -> float:
        linear, quadratic = self.price
        return weighted_sum(c, lambda r: evaluate(self.loss, r), r) + (linear + quadratic * t) * t

    @abstractmethod
    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        """The objective in CVXPY, and any constraints that it needs. `unit` is the size of a typical residual."""

    @abstractmethod
    def dual(self, u: Array, gauge: float, y: Array, c: Array) -> float:
        """A lower bound on the optimum."""

    @cached_property
    def spline(self) -> Spline:
        """The loss as its values show it, for whatever it gives no shortcut to."""
        return Spline.of(self.loss)

    @cached_property
    def least(self) -> float:
        """min L = -L*(0), which no objective is below."""
        if self.loss.offers("conjugate"):
            return -float(self.loss.conjugate(np.zeros(1))[0])
        return self.spline.survey.least

    @cached_property
    def slope_range(self) -> tuple[float, float]:
        """The slopes, on either side of 0, between which `conjugate` may be used."""
        low, high = self.loss.slope_range if self.loss.offers("conjugate") else proven_slopes(self.spline.survey)
        return min(low, 0.0), max(high, 0.0)

    def conjugate(self, u: Array) -> Array:
        """L*(u), or an upper bound on it. Clipping only undoes the rounding in a shrinkage."""
        u = np.clip(u, *self.slope_range)
        return self.loss.conjugate(u) if self.loss.offers("conjugate") else conjugate_bound(self.spline, u)

    def crossing(self, t: float) -> float:
        """The r at which L(r + t) = L(r - t). Right of it the attacker raises a prediction; left of it, lowers."""
        return self.spline.crossing(t) if self._skew is None else t * (self._skew - 1) / (self._skew + 1)

    @cached_property
    def _skew(self) -> float | None:
        return self.loss.skew

    def _shrinkage(self, u: Array) -> float:
        """The largest factor up to 1 that brings u into `slope_range`."""
        low, high = self.slope_range
        return min(high / u.max() if u.max() > high else 1.0, low / u.min() if u.min() < low else 1.0)

    def _fit_term(self, u: Array, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i)."""
        return -weighted_sum(c, lambda u, y: self.conjugate(u) + u * y, u, y)


@dataclass(frozen=True)
class Smooth(Objective):
    """sum_i c_i L(r_i) + tau t: the smooth adversarial loss, equation (2) of Mao, Mohri and Zhong."""

    tau: float

    @property
    def price(self) -> tuple[float, float]:
        return self.tau, 0.0

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.loss.expression(r) + self.tau * t, []

    def dual(self, u: Array, gauge: float, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i), subject to gauge <= tau."""
        shrinkage = min(self._shrinkage(u), self.tau / gauge if gauge else 1.0)
        return self._fit_term(shrinkage * u, y, c)


@dataclass(frozen=True)
class Adversarial(Objective):
    """sum_i c_i max(L(r_i + t), L(r_i - t)): the exact worst case. For L(r) = r^2 this is ADV-SQ."""

    attacks_rows = True

    def value(self, r: Array, t: float, c: Array) -> float:
        return weighted_sum(c, lambda r: np.maximum(evaluate(self.loss, r + t), evaluate(self.loss, r - t)), r)

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        L = self.loss.expression
        if self._skew is None:
            return c @ cp.maximum(L(r + t), L(r - t)), []
        # For a symmetric loss the worst case is L(|r| + t). This form keeps ADV-SQ a quadratic program.
        worst = unit * cp.Variable(r.shape, name="worst")
        return c @ L(worst), [(worst - (r + t)) / unit >= 0, (worst - self._skew * (t - r)) / unit >= 0]

    def dual(self, u: Array, gauge: float, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(s_i) + u_i y_i), subject to |u_i| <= s_i and gauge <= sum_i c_i s_i, for a symmetric loss.

        With skew k the constraints read max(u_i, -u_i / k) <= s_i and ((1 + k) gauge - (1 - k) c'u) / 2k <= c's.
        `WorstCaseDual` has the general form, which takes no symmetry on trust.
        """
        if not self.loss.offers("conjugate") or self._skew is None:
            shrinkage = min(self._shrinkage(u), self._general.largest_factor(u, gauge, c))
            return -self._general.cost(shrinkage * u, shrinkage * gauge, c) - shrinkage * float(c @ (u * y))
        k = self._skew
        steepest = self.slope_range[1]
        needed = ((1 + k) * gauge - (1 - k) * float(c @ u)) / (2 * k)
        shrinkage = min(self._shrinkage(u), steepest / needed if needed > steepest else 1.0)
        s = _fill(shrinkage * np.maximum(u, -u / k), c, shrinkage * needed)
        return -weighted_sum(c, lambda s, u, y: self.conjugate(s) + shrinkage * u * y, s, u, y)

    @cached_property
    def _general(self) -> WorstCaseDual:
        return WorstCaseDual(self.spline, self.conjugate, self.slope_range)


@dataclass(frozen=True)
class Penalized(Objective):
    """sum_i c_i L(r_i) + alpha t^2."""

    alpha: float

    @property
    def price(self) -> tuple[float, float]:
        return 0.0, self.alpha

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.loss.expression(r) + self.alpha * cp.square(t), []

    def dual(self, u: Array, gauge: float, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i) - gauge^2 / (4 alpha)."""
        shrinkage = self._shrinkage(u)
        return self._fit_term(shrinkage * u, y, c) - (shrinkage * gauge) * (shrinkage * gauge) / (4 * self.alpha)


@dataclass(frozen=True)
class Constrained(Objective):
    """sum_i c_i L(r_i), subject to t <= radius."""

    radius: float

    @property
    def limit(self) -> float:
        return self.radius

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.loss.expression(r), [t / self.radius <= 1]

    def dual(self, u: Array, gauge: float, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i) - radius * gauge."""
        shrinkage = self._shrinkage(u)
        return self._fit_term(shrinkage * u, y, c) - self.radius * shrinkage * gauge


def _fill(s: Array, c: Array, total: float) -> Array:
    """max(s, theta) for the smallest theta that makes its weighted sum at least `total`."""
    if c @ s >= total:
        return s
    order = np.argsort(s)
    weights = c[order]
    thetas = s[order]
    del order
    # Raising the j smallest entries to theta gives the sum theta * (their weight) + (the rest, unchanged).
    thetas *= weights
    np.cumsum(thetas, out=thetas)
    thetas += total - c @ s
    thetas /= np.cumsum(weights, out=weights)
    return np.maximum(s, thetas.min(), out=thetas)


def cvxpy_problem(objective: Objective, X: Matrix, y: Array, c: Array, ball: Ball, fit_intercept: bool) -> cp.Problem:
    """Minimise objective(r, t) subject to r = X w + b - y and t >= |radii * w|_q.

    With r and t as variables, X and the norm appear once, instead of once in every row's term.
    """
    w = cp.Variable(X.shape[1], name="w")
    b = cp.Variable(name="b") if fit_intercept else 0.0
    r = cp.Variable(len(y), name="r")
    t = cp.Variable(name="t")
    cost, cost_constraints = objective.formulation(r, t, c, unit=1.0)
    reach, reach_constraints = norm(cp.multiply(ball.radii, w), ball.dual_norm)
    return cp.Problem(cp.Minimize(cost), [r == X @ w + b - y, t >= reach, *cost_constraints, *reach_constraints])


def norm(x: cp.Expression, q: float) -> tuple[cp.Expression, list]:
    """|x|_q, and any cones that define it."""
    if q == np.inf or ((2 * q).is_integer() and q <= 8):  # a few second-order cones, which any conic solver takes
        return cp.norm(x, q), []
    # |x|_q <= a exactly if n |x_j|^q <= s_j a^(q - 1) for shares s with mean a. In CVXPY's form they sum to a instead,
    # and Clarabel stalls more often.
    shares = cp.Variable(x.size, name="shares")
    a = cp.Variable(name="norm")
    return a, [cp.PowCone3D(shares, a * np.ones(x.size), x.size ** (1 / q) * x, 1 / q), cp.mean(shares) == a]
