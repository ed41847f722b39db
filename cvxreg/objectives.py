"""What each method minimises: its value, its dual, and its CVXPY problem.

Throughout, r = Xw + b - y are the residuals, c the sample weights (summing to 1) and t = gamma |w|_q the reach of
the attacker. Every objective is sum_i c_i phi(r_i, t) + penalty(t), and never decreases in t.

Each dual takes slopes u that are orthogonal to the unpenalised columns, and the gauge |X'(c u)|_p / gamma. It
shrinks u until it is feasible, and returns the dual objective there: a lower bound on the optimum. Bounds on w
add a `gain` to it, which shrinks with u.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Mask, Matrix, weighted_sum
from cvxreg.losses import Loss
from cvxreg.losses.cache import cached_by_loss
from cvxreg.losses.conjugate import conjugate_bound, proven_slopes
from cvxreg.losses.rowwise import RowLosses
from cvxreg.losses.spline import Spline
from cvxreg.losses.survey import evaluate
from cvxreg.losses.worst_case import WorstCaseDual
from cvxreg.uncertainty.region import Region

_spline_of = cached_by_loss(Spline.of)


@dataclass(frozen=True)
class Objective(ABC):
    """sum_i c_i L(r_i) + penalty(t), unless a subclass lets the attacker into the loss."""

    loss: Loss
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

    @property
    def rows(self) -> RowLosses | None:
        """The loss, if it differs from row to row. It then has no spline, and takes only vectors of all the rows."""
        return self.loss if isinstance(self.loss, RowLosses) else None

    @property
    def is_differentiable(self) -> bool:
        """Whether the loss is known to have one slope at every point."""
        if self.rows:
            return not self.rows.has_kink
        return self.loss.offers("derivatives") and not self.spline.kinks.size

    def shift(self, t: float) -> float:
        """How far the attacker moves each residual inside the loss."""
        return t if self.attacks_rows else 0.0

    def value(self, r: Array, t: float, c: Array) -> float:
        linear, quadratic = self.penalty_weights
        return self._mean(c, lambda r: evaluate(self.loss, r), r) + (linear + quadratic * t) * t

    @abstractmethod
    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        """The objective in CVXPY, and any constraints that it needs. `unit` is the size of a typical residual."""

    @abstractmethod
    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """A lower bound on the optimum. It holds for any t, and may be tighter if t is the optimal reach."""

    @cached_property
    def spline(self) -> Spline:
        """The loss as its values show it, for whatever it gives no shortcut to."""
        return _spline_of(self.loss)

    @cached_property
    def least(self) -> float:
        """min L = -L*(0), which no objective is below."""
        if self.rows:
            return self.rows.least
        if self.loss.offers("conjugate"):
            return -float(self.loss.conjugate(np.zeros(1))[0])
        return self.spline.survey.least

    @cached_property
    def slope_range(self) -> tuple[Any, Any]:
        """The slopes, on either side of 0, between which `conjugate` may be used."""
        low, high = self.loss.slope_range if self.loss.offers("conjugate") else proven_slopes(self.spline.survey)
        return np.minimum(low, 0.0), np.maximum(high, 0.0)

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
        if self.rows:  # whose `feasible` has done that
            return 1.0
        low, high = self.slope_range
        return min(high / u.max() if u.max() > high else 1.0, low / u.min() if u.min() < low else 1.0)

    def _mean(self, c: Array, f: Callable[..., Array], *vectors: Array) -> float:
        return float(c @ f(*vectors)) if self.rows else weighted_sum(c, f, *vectors)

    def _fit_term(self, u: Array, y: Array, c: Array) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i)."""
        return -self._mean(c, lambda u, y: self.conjugate(u) + u * y, u, y)


@dataclass(frozen=True)
class Smooth(Objective):
    """sum_i c_i L(r_i) + tau t: the smooth adversarial loss, equation (2) of Mao, Mohri and Zhong."""

    tau: float

    @property
    def penalty_weights(self) -> tuple[float, float]:
        return self.tau, 0.0

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.loss.expression(r) + self.tau * t, []

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i), subject to gauge <= tau."""
        shrinkage = min(self._shrinkage(u), self.tau / gauge if gauge else 1.0)
        return shrinkage * gain + self._fit_term(shrinkage * u, y, c)


@dataclass(frozen=True)
class Adversarial(Objective):
    """sum_i c_i max(L(r_i + t), L(r_i - t)): the exact worst case. For L(r) = r^2 this is ADV-SQ."""

    attacks_rows = True

    def value(self, r: Array, t: float, c: Array) -> float:
        return self._mean(c, lambda r: np.maximum(evaluate(self.loss, r + t), evaluate(self.loss, r - t)), r)

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        L = self.loss.expression
        if self._skew is None:
            return c @ cp.maximum(L(r + t), L(r - t)), []
        # For a symmetric loss the worst case is L(|r| + t). This form keeps ADV-SQ a quadratic program.
        worst = unit * cp.Variable(r.shape, name="worst")
        return c @ L(worst), [(worst - (r + t)) / unit >= 0, (worst - self._skew * (t - r)) / unit >= 0]

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(s_i) + u_i y_i), subject to |u_i| <= s_i and gauge <= sum_i c_i s_i, for a symmetric loss.

        With skew k the constraints read max(u_i, -u_i / k) <= s_i and ((1 + k) gauge - (1 - k) c'u) / 2k <= c's.
        `WorstCaseDual` has the general form, which takes no symmetry on trust.
        """
        if self.rows:
            return gain - float(c @ (u * y)) - self.rows.worst_case_cost(u, gauge, t)
        if not self.loss.offers("conjugate") or self._skew is None:
            shrinkage = min(self._shrinkage(u), self._general.largest_factor(u, gauge, c))
            return shrinkage * (gain - float(c @ (u * y))) - self._general.cost(shrinkage * u, shrinkage * gauge, c)
        k = self._skew
        steepest = self.slope_range[1]
        needed = ((1 + k) * gauge - (1 - k) * float(c @ u)) / (2 * k)
        shrinkage = min(self._shrinkage(u), steepest / needed if needed > steepest else 1.0)
        s = _fill(shrinkage * np.maximum(u, -u / k), c, shrinkage * needed)
        return shrinkage * gain - weighted_sum(c, lambda s, u, y: self.conjugate(s) + shrinkage * u * y, s, u, y)

    @cached_property
    def _general(self) -> WorstCaseDual:
        return WorstCaseDual(self.spline, self.conjugate, self.slope_range)


@dataclass(frozen=True)
class Penalized(Objective):
    """sum_i c_i L(r_i) + alpha t^2."""

    alpha: float

    @property
    def penalty_weights(self) -> tuple[float, float]:
        return 0.0, self.alpha

    def formulation(self, r: cp.Expression, t: cp.Expression, c: Array, unit: float) -> tuple[cp.Expression, list]:
        return c @ self.loss.expression(r) + self.alpha * cp.square(t), []

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i) - gauge^2 / (4 alpha)."""
        shrinkage = self._shrinkage(u)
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
        return c @ self.loss.expression(r), [t / self.radius <= 1]

    def dual(self, u: Array, gauge: float, y: Array, c: Array, gain: float = 0.0, t: float = 0.0) -> float:
        """-sum_i c_i (L*(u_i) + u_i y_i) - radius * gauge."""
        shrinkage = self._shrinkage(u)
        return shrinkage * gain + self._fit_term(shrinkage * u, y, c) - self.radius * shrinkage * gauge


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


@dataclass(frozen=True)
class Conditions:
    """What else is asked of w: lower <= w <= upper, `constraints(w)`, and a `penalty(w)` that joins the objective."""

    lower: float | Array = -math.inf
    upper: float | Array = math.inf
    constraints: Callable[[cp.Expression], list] | None = None
    penalty: Callable[[cp.Expression], cp.Expression] | None = None

    @property
    def bounded(self) -> Mask:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @property
    def only_bounds(self) -> bool:
        return self.constraints is None and self.penalty is None

    def clipped(self, coef: Array) -> Array:
        return np.clip(coef, self.lower, self.upper)

    def cost(self, coef: Array) -> float:
        """The penalty's value."""
        if self.penalty is None:
            return 0.0
        return float(np.sum(self.penalty(cp.Variable(len(coef), value=coef)).value))

    def formulation(self, w: cp.Expression) -> tuple[cp.Expression | float, list]:
        """The penalty and all the constraints, in CVXPY."""
        constraints = [] if self.constraints is None else list(self.constraints(w))
        for sign, bound in ((-1, self.lower), (1, self.upper)):
            finite = np.flatnonzero(np.isfinite(np.broadcast_to(bound, w.shape)))
            if len(finite):
                constraints.append(sign * w[finite] <= sign * np.broadcast_to(bound, w.shape)[finite])
        return 0.0 if self.penalty is None else cp.sum(self.penalty(w)), constraints


class Units(NamedTuple):
    """What 1 stands for in the variable w of `cvxpy_problem`, and in b, r and t."""

    w: float | Array = 1.0
    y: float = 1.0


def cvxpy_problem(
    objective: Objective,
    X: Matrix,
    Q: Array,
    y: Array,
    c: Array,
    region: Region,
    conditions: Conditions,
    units: Units,
) -> cp.Problem:
    """Minimise objective(r, t) + penalty(w), subject to r = X w + Q b - y, t >= reach(w) and constraints(w).

    `Q` holds the columns that have no penalty. If it is a vector, such as ones for an intercept, b is a scalar.
    With r and t as variables, X and the reach appear once, instead of once in every row's term.
    """
    w = _variable("w", X.shape[1:], units.w)
    b = _variable("b", Q.shape[1:], units.y)
    r = _variable("r", y.shape, units.y)
    t = _variable("t", (), units.y)
    prediction = X @ w + (Q @ b if Q.ndim == 2 else Q * b)
    reach, cones = region.scaled(1 / units.y).support(w)
    cost, epigraph = objective.formulation(r, t, c, units.y)
    penalty, constraints = conditions.formulation(w)
    definitions = [r / units.y == (prediction - y) / units.y, t / units.y >= reach]
    return cp.Problem(cp.Minimize(cost + penalty), [*definitions, *epigraph, *cones, *constraints])


def _variable(name: str, shape: tuple[int, ...], unit: float | Array) -> Any:
    if 0 in shape:
        return np.zeros(0)
    if np.all(unit == 1):
        return cp.Variable(shape, name=name)
    return cp.multiply(unit, cp.Variable(shape, name=name))
