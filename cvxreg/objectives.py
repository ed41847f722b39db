"""What each method minimises: its value, its CVXPY form and its dual.

Throughout, r = Xw + b - y are the residuals, c the sample weights (summing to 1) and t = gamma |w|_q the reach of
the attacker. Every objective is sum_i c_i phi(r_i, t) + penalty(t), and never decreases in t.

Each dual takes slopes u that are orthogonal to the unpenalised columns, and the gauge |X'(c u)|_p / gamma. It
shrinks u until it is feasible, and returns the dual objective there: a lower bound on the optimum. Bounds on w
add a `gain` to it, which shrinks with u.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.datafits.base import Datafit


@dataclass(frozen=True)
class Objective(ABC):
    """sum_i c_i L(r_i) + penalty(t), unless a subclass lets the attacker into the loss."""

    datafit: Datafit
    attacks_rows: ClassVar[bool] = False

    @property
    def penalty_weights(self) -> tuple[float, float]:
        """(a, b) such that penalty(t) = a t + b t^2."""
        return 0.0, 0.0

    @property
    def limit(self) -> float:
        """The largest t allowed."""
        return math.inf

    @property
    def depends_on_reach(self) -> bool:
        return self.attacks_rows or any(self.penalty_weights) or self.limit < math.inf

    def shift(self, t: float) -> float:
        """How far the attacker moves each residual inside the loss."""
        return t if self.attacks_rows else 0.0

    def value(self, r: Array, t: float, c: Array) -> float:
        linear, quadratic = self.penalty_weights
        return self.datafit.mean(c, self.datafit.value, r) + (linear + quadratic * t) * t

    @abstractmethod
    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        """The objective in CVXPY, and any constraints that it needs. `unit` is the size of a typical residual."""

    @abstractmethod
    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """A lower bound on the optimum. It holds for any t, and may be tighter if t is the optimal reach."""

    def _fit_term(self, u: Array, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i)."""
        return -self.datafit.mean(c, lambda u, y: self.datafit.conjugate(u) + u * y, u, y)


@dataclass(frozen=True)
class Smooth(Objective):
    """sum_i c_i L(r_i) + tau t: the smooth adversarial loss, equation (2) of Mao, Mohri and Zhong."""

    tau: float

    @property
    def penalty_weights(self) -> tuple[float, float]:
        return self.tau, 0.0

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.datafit.expression(r) + self.tau * t, []

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i), subject to gauge <= tau."""
        shrinkage = min(self.datafit.shrinkage(u), self.tau / gauge if gauge else 1.0)
        return shrinkage * gain + self._fit_term(shrinkage * u, y, c)


@dataclass(frozen=True)
class Adversarial(Objective):
    """sum_i c_i max(L(r_i + t), L(r_i - t)): the exact worst case. For L(r) = r^2 this is ADV-SQ."""

    attacks_rows = True

    def value(self, r: Array, t: float, c: Array) -> float:
        L = self.datafit.value
        return self.datafit.mean(c, lambda r: np.maximum(L(r + t), L(r - t)), r)

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        L = self.datafit.expression
        k = self.datafit.skew
        if k is None:
            return c @ cp.maximum(L(r + t), L(r - t)), []
        # For a symmetric loss the worst case is L(|r| + t). This form keeps ADV-SQ a quadratic program.
        worst = unit * cp.Variable(r.shape, name="worst")
        return c @ L(worst), [(worst - (r + t)) / unit >= 0, (worst - k * (t - r)) / unit >= 0]

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(s_i) + u_i y_i), subject to |u_i| <= s_i and gauge <= sum_i c_i s_i, for a symmetric loss."""
        shrinkage, cost = self.datafit.worst_case_conjugate(u, gauge, c, t)
        return shrinkage * (gain - float(c @ (u * y))) - cost


@dataclass(frozen=True)
class Penalized(Objective):
    """sum_i c_i L(r_i) + alpha t^2."""

    alpha: float

    @property
    def penalty_weights(self) -> tuple[float, float]:
        return 0.0, self.alpha

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.datafit.expression(r) + self.alpha * cp.square(t), []

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i) - gauge^2 / (4 alpha)."""
        shrinkage = self.datafit.shrinkage(u)
        gauge = shrinkage * gauge
        return shrinkage * gain + self._fit_term(shrinkage * u, y, c) - gauge * gauge / (4 * self.alpha)


@dataclass(frozen=True)
class Constrained(Objective):
    """sum_i c_i L(r_i), subject to t <= radius."""

    radius: float

    @property
    def limit(self) -> float:
        return self.radius

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.datafit.expression(r), [t / self.radius <= 1]

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i) - radius * gauge."""
        shrinkage = self.datafit.shrinkage(u)
        return shrinkage * gain + self._fit_term(shrinkage * u, y, c) - self.radius * shrinkage * gauge
