"""The problem as the user gave it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.formulation import Conditions
from cvxreg.objectives import Objective, Smooth
from cvxreg.solvers.conic.feasibility import FEASIBLE, violation_at
from cvxreg.solvers.data import Data
from cvxreg.solvers.problem import MARGIN
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.region import Region


@dataclass(frozen=True)
class Settings:
    solver: str
    tol: float
    max_iter: int
    polish: bool = True  # whether to go on past tol, to the digits that tell zeros from small numbers

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", "native", "admm", "cvxpy"))
        check_number("tol", self.tol, 0, 1, ends="()")
        check_count("max_iter", self.max_iter)

    @property
    def solver_tol(self) -> float:
        """The gap that the solvers go for. Near the end digits are cheap."""
        return self.polished_tol if self.polish else self.tol / 2

    @property
    def polished_tol(self) -> float:
        """That of a polished fit, and of any whose bound is Clarabel's, since that needs the further digits."""
        return self.tol / MARGIN


@dataclass(frozen=True)
class Task:
    """Minimise objective(r, t) under the conditions, where r = X w + b - y and t = region.reach(w).

    y is what the datafit measures residuals from. With `pose`, a fit solves the CVXPY problem that this
    gives for gamma instead.
    """

    data: Data
    y: Array
    objective: Objective
    region: Region
    settings: Settings
    conditions: Conditions = field(default_factory=Conditions)
    pose: Callable[[float], cp.Problem] | None = None

    def at(self, gamma: float, polish: bool) -> Self:
        """The task with its region scaled by gamma."""
        return replace(self, region=self.region.scaled(gamma), settings=replace(self.settings, polish=polish))

    @property
    def is_attacked(self) -> bool:
        """Whether the attacker can move a column, and the objective depends on it."""
        return self.objective.depends_on_reach and bool(self.region.radii.any())

    def without_attack(self) -> Self:
        """What the task is at t = 0, in its cheapest form."""
        return replace(self, objective=Smooth(self.objective.datafit, 1.0), region=Ball.of(0 * self.region.radii, 2))

    @property
    def in_standard_form(self) -> bool:
        """Whether it has a ball and no conditions, which is what our own solvers take."""
        conditions = self.conditions
        return isinstance(self.region, Ball) and conditions.only_bounds and not conditions.bounded.any()

    def residuals(self, coef: Array, intercept: float) -> Array:
        """On the rows that have weight."""
        return self.data.residuals(coef, intercept, self.y, self.objective.shift(self.region.reach(coef)))

    def value(self, coef: Array, intercept: float) -> float:
        """The objective, which is infinite where w misses a constraint. Every point that a fit keeps is judged here."""
        if self.violation(coef) > FEASIBLE:
            return math.inf
        value = self.objective.value(self.residuals(coef, intercept), self.region.reach(coef), self.data.c)
        return value + self.conditions.cost(coef)

    def violation(self, coef: Array) -> float:
        return 0.0 if self.conditions.only_bounds else violation_at(self.conditions, coef, self.units[0])

    @property
    def units(self) -> tuple[Array, float]:
        """The coefficients that would each move the predictions by the spread of y, and that spread."""
        y_unit = float(self.data.c @ np.abs(self.deviations)) or 1.0
        return y_unit / np.where(self.data.spreads > 0, self.data.spreads, 1.0), y_unit

    @property
    def deviations(self) -> Array:
        """The residuals of a typical constant."""
        y = self.y[self.data.rows]
        return self.data.fit_intercept * np.median(y) - y
