"""From a task to an equivalent, well-conditioned `Problem`, and back."""

from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import EPS, Array
from cvxreg.base.compensated import compensated_residuals
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.problem import Problem, Solution
from cvxreg.solvers.task import Task
from cvxreg.uncertainty.ball import Ball

_RESOLUTION = 1e-9  # of residuals, relative to y: at the default tolerance of 1e-6, what is left of it is rounding
_DIGITS_LOST = 1e-5  # a least-squares fit that leaves less of y than this has cost it too many digits
_REFINEMENTS = 3  # each gains up to 16 digits, and fill values go up to 1e37


class Reduction:
    """The task on a design, with the least-squares fit of the unpenalised columns taken out of y.

    The Q of `problem` may be a linear operator, which no solver takes.
    """

    def __init__(self, design: Design, task: Task) -> None:
        self.design = design
        self.task = task
        c = design.data.c
        y, self._least_squares = _partial_out(design, task.y[design.data.rows])
        region = task.region
        if isinstance(region, Ball) and not design.keeps_all:
            region = region.restricted(design.columns)
            if design.redundant.any():  # at such a radius, a column never enters
                steep = design.data.sizes[design.columns] + region.radii.max()
                region = replace(region, radii=np.where(design.redundant, steep, region.radii))
        objective = task.objective
        exact = objective.value(0 * y, 0.0, c)
        negligible = abs(objective.value(_RESOLUTION * y, 0.0, c) - exact) + EPS * abs(exact)
        conditions = None if task.in_standard_form else task.conditions
        self.problem = Problem(design.X, design.basis.vectors, y, c, region, objective, negligible, None, conditions)

    def is_of(self, task: Task) -> bool:
        """Whether it is this very task on its own data, so that a bound on `problem` holds for the task."""
        return self.task is task and self.design.data is task.data

    @property
    def problem_to_solve(self) -> Problem:
        """The problem with Q written out."""
        return replace(self.problem, Q=self.design.basis.array)

    @property
    def problem_to_certify(self) -> Problem:
        """The problem with the directions that are too weak to fit, since they could lower the optimum all the same."""
        extended = self.design.basis.extended
        return self.problem if extended is None else replace(self.problem, Q=extended)

    def undo(self, solution: Solution) -> tuple[Array, float]:
        """The user's w and b."""
        design = self.design
        data = design.data
        unpenalised = self._least_squares + design.basis.coefficients(solution.v)
        coef = np.zeros(data.X.shape[1])
        coef[design.columns] = solution.coef
        intercept = unpenalised[-1] - design.offsets @ solution.coef
        intercept -= data.offsets[design.unpenalised] @ unpenalised[:-1]
        constant = design.columns[design.redundant & data.empty[design.columns]]
        intercept += data.offsets[constant] @ coef[constant]
        coef[constant] = 0
        coef[design.unpenalised] += unpenalised[:-1]
        return coef, float(intercept)


def origin_of(y: Array, c: Array, fit_intercept: bool) -> float:
    """What to measure y from: its mean, if there is an intercept. Clipping makes a constant y exactly 0."""
    return float(np.clip(c @ y, y.min(), y.max())) if fit_intercept else 0.0


def _partial_out(design: Design, y: Array) -> tuple[Array, Array]:
    """What the unpenalised columns leave of y, and the coefficients of their fit, with the intercept last."""
    c = design.data.c
    origin = origin_of(y, c, design.data.fit_intercept)
    basis = design.basis
    Q = basis.vectors
    fit = np.append(np.zeros(len(design.unpenalised)), origin)
    target = y - origin
    for _ in range(_REFINEMENTS):
        size = np.abs(target).max()
        rest = target
        for _ in range(2):  # the second projection makes up for a basis that is orthonormal to only 8 digits
            overlaps = Q.T @ (c * rest)
            rest = rest - Q @ overlaps
            fit = fit + basis.coefficients(overlaps)
        left = np.abs(rest).max()
        if left > _DIGITS_LOST * size:
            break
        target = -compensated_residuals(design.unpenalised_X, fit[:-1], fit[-1], y)
        # If only y's own rounding is left, the optimum is the least loss, and no solver need look for it.
        # The last correction removes what long sums have added to that rounding.
        if left <= 4 * EPS * np.median(np.abs(y)):
            return np.zeros_like(rest), fit + basis.coefficients(Q.T @ (c * target))
    return rest, fit
