"""The whole problem in CVXPY: an objective, a region, and conditions on w."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Mask, Matrix
from cvxreg.objectives import Objective
from cvxreg.uncertainty.region import Region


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
