"""The problem as the user gave it, ready to be fitted at any radius."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Mask, Matrix
from cvxreg.objectives import Conditions, Objective, Smooth
from cvxreg.solvers import loop, radii
from cvxreg.solvers.certify.gap import certified
from cvxreg.solvers.conic.feasibility import FEASIBLE, violation_at
from cvxreg.solvers.conic.posed import solve_posed
from cvxreg.solvers.driver import Settings
from cvxreg.solvers.prepare.data import Data
from cvxreg.solvers.prepare.outliers import pulled_in
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.prepare.substitution import Substitution, substitution
from cvxreg.solvers.problem import Fit, Solution, SolverError
from cvxreg.solvers.threads import blas_threads
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.ellipsoid import EllipsoidRegion
from cvxreg.uncertainty.region import Region

_KEPT = 3  # reductions, each of which may hold a copy of X


@dataclass
class Task:
    """Minimise objective(r, t) under the conditions, where r = X w + b - y, t = gamma reach(w) and sum(c) = 1.

    It keeps what does not depend on gamma, and its last solution, so each fit starts from the one before.
    With `pose`, a fit solves the problem that this gives for gamma instead.
    """

    X: Matrix
    y: Array
    weights: Array
    objective: Objective
    region: Region
    fit_intercept: bool
    settings: Settings
    conditions: Conditions = field(default_factory=Conditions)
    pose: Callable[[float], cp.Problem] | None = None

    def __post_init__(self) -> None:
        self._unattacked = Smooth(self.objective.loss, 1.0)  # what any objective is at t = 0, in its cheapest form
        if not self.objective.depends_on_reach:  # an attack that costs nothing is no attack
            self.objective = self._unattacked
            self.region = self.region.scaled(0)
        self.starts: dict[object, dict[float, Solution]] = {}  # by their coordinates, and by radius
        self._reductions: dict[tuple[bytes, bool], Reduction] = {}

    def fit_quietly(self, gamma: float, gap: float | None = None) -> Fit:
        """Fit at radius `gamma`, and leave it to the caller to look at the gap.

        A fit that is only to be scored can stop at a given `gap`, without the digits that show exact zeros.
        """
        settings = self.settings if gap is None else replace(self.settings, tol=gap, polish=False)
        if self.pose is not None:
            return solve_posed(self.pose(gamma), *self._units, settings.finest, settings.max_iter)
        # Wild data can overflow on the way. What counts is the result, and whether it is certified.
        with blas_threads(*self.X.shape), np.errstate(all="ignore"):
            task = self.varied(region=self.region.scaled(gamma), settings=settings)
            if not task.region.radii.any():
                task = task.varied(region=Ball.of(task.region.radii, 2), objective=self._unattacked)
            if gamma == 0 or self.substitution is None:
                has_proof = isinstance(task.region, Ball | EllipsoidRegion)
                return (has_proof and self._free_fit(gamma, gap)) or loop.fit(task)
            inner = self.substitution.task.fit_quietly(gamma, gap)
            fit = certified(task, self.substitution.undo(inner))
            return replace(fit, gap=max(fit.gap, inner.gap))

    def _free_fit(self, gamma: float, gap: float | None) -> Fit | None:
        """The fit without the bounds and constraints, if it meets them. They can only raise the optimum."""
        conditions = self.conditions
        if conditions.penalty is None and (conditions.constraints is not None or conditions.bounded.any()):
            with suppress(SolverError, ValueError):  # without them there may be no optimum
                fit = self._free.fit_quietly(gamma, gap)
                if np.array_equal(conditions.clipped(fit.coef), fit.coef) and self.violation(fit.coef) == 0:
                    return fit
        return None

    @property
    def is_plain(self) -> bool:
        """Whether our own solvers and certificate take the task as it is."""
        conditions = self.conditions
        return isinstance(self.region, Ball) and conditions.only_bounds and not conditions.bounded.any()

    def zero_threshold(self) -> float:
        return radii.zero_threshold(self)

    def noise_radius(self) -> float:
        return radii.noise_radius(self)

    def varied(self, **changes: Any) -> Self:
        """The task with another region, y or settings, which shares all that this one keeps."""
        kept = {"data": self.data, "targets": self.targets, "blur": self.blur}
        task = copy.copy(self)
        vars(task).update(kept | changes)
        return task

    def residuals(self, coef: Array, intercept: float) -> Array:
        """On the rows that have weight."""
        return self.data.residuals(coef, intercept, self.y, self.region.reach(coef) * self.objective.attacks_rows)

    def value(self, coef: Array, intercept: float) -> float:
        """The objective, which is infinite where w misses a constraint. Every point that a fit keeps is judged here."""
        if self.violation(coef) > FEASIBLE:
            return math.inf
        value = self.objective.value(self.residuals(coef, intercept), self.region.reach(coef), self.data.c)
        return value + self.conditions.cost(coef)

    def violation(self, coef: Array) -> float:
        return 0.0 if self.conditions.only_bounds else violation_at(self.conditions, coef, self._units[0])

    def reduction(self, attacked: Mask) -> Reduction:
        """The reduction in which just these columns are attacked. The latest few are kept."""
        key = (attacked & ~self.data.empty).tobytes(), self.is_plain
        found = self._reductions.pop(key, None)
        if len(self._reductions) == _KEPT:
            del self._reductions[next(iter(self._reductions))]
        self._reductions[key] = found or Reduction(self.data, attacked, whole=not self.is_plain)
        return self._reductions[key]

    @cached_property
    def data(self) -> Data:
        return Data(self.X, self.weights, self.fit_intercept)

    @cached_property
    def _free(self) -> "Task":
        return replace(self, conditions=Conditions())

    @property
    def _units(self) -> tuple[Array, float]:
        """The coefficients that would each move the predictions by the spread of y, and that spread."""
        y_unit = float(self.data.c @ np.abs(self.deviations)) or 1.0
        return y_unit / np.where(self.data.spreads > 0, self.data.spreads, 1.0), y_unit

    @cached_property
    def substitution(self) -> Substitution | None:
        return substitution(self)

    @cached_property
    def targets(self) -> list[Array]:
        """y with its gross outliers pulled in less and less, and at last y itself."""
        if not self.is_plain:  # only our own certificate can be carried from one set of targets to another
            return [self.y]
        return list(pulled_in(self.y, self.weights, self.objective))

    @cached_property
    def blur(self) -> float:
        """The share of the objective that rounding in the loss's own formula may hide."""
        if self.objective.loss.offers("conjugate"):
            return 0.0
        return self.objective.spline.survey.blur(self.deviations, self.data.c)

    @property
    def deviations(self) -> Array:
        """The residuals of a typical constant."""
        y = self.y[self.data.rows]
        return self.fit_intercept * np.median(y) - y
