"""From the user's data to an equivalent, well-conditioned `Problem`, and back."""

from dataclasses import dataclass, replace

import numpy as np

from cvxreg.base.arrays import EPS, Array, Mask, Matrix, n_bytes, take_columns
from cvxreg.objectives import Objective
from cvxreg.solvers.basis import orthonormal_basis
from cvxreg.solvers.columns import Survey, shifted
from cvxreg.solvers.compensated import compensated_residuals
from cvxreg.solvers.problem import Problem, Solution
from cvxreg.uncertainty.ball import Ball

_RESOLUTION = 1e-9  # of residuals, relative to y: at the default tolerance of 1e-6, what is left of it is rounding
_CHEAP_COPY = 20e6  # bytes
_CANCELLATION = 1e-5  # a least-squares fit that leaves less of y than this has cost it too many digits
_REFINEMENTS = 3  # each gains up to 16 digits, and fill values go up to 1e37


class Reduction:
    """Drops unweighted rows and empty columns, removes offsets, and orthonormalises the columns that are not attacked.

    None of this depends on y or on gamma > 0, so a path does it once.
    """

    def __init__(self, X: Matrix, weights: Array, facts: Survey, attacked: Mask, fit_intercept: bool) -> None:
        rows = np.arange(len(weights)) if weights.all() else np.flatnonzero(weights)
        self.rows = slice(None) if weights.all() else rows
        self.weights = weights[self.rows]
        self.facts = facts
        self.fit_intercept = fit_intercept
        self.attacked = attacked & ~facts.empty
        self.free_columns = np.flatnonzero(~attacked & ~facts.empty)
        self.free_X = shifted(X, rows, self.free_columns, facts)
        self.basis = orthonormal_basis(self.free_X, facts.offsets[self.free_columns], self.weights, fit_intercept)

        # A column in the span of the free ones changes nothing by being there at a price. So rather than copy a large
        # X, let its few empty and free columns stay in it.
        self.columns = np.flatnonzero(self.attacked)
        large = n_bytes(X) > _CHEAP_COPY
        unchanged = len(rows) == len(weights) and not facts.offsets[self.attacked].any()
        if large and unchanged and 2 * len(self.columns) > X.shape[1]:
            self.columns = np.arange(X.shape[1])
            self.X = X
        else:
            self.X = shifted(X, rows, self.columns, facts)
        if not large:
            self.X = take_columns(self.X, np.arange(len(self.columns)))
        self._offsets = np.zeros(len(self.columns)) if self.X is X else facts.offsets[self.columns]
        self._redundant = np.flatnonzero(~self.attacked[self.columns])

    def reduce(self, y: Array, objective: Objective, ball: Ball) -> "Reduced":
        """The problem for the target y."""
        c = self.weights
        y = y[self.rows]
        origin = origin_of(y, c, self.fit_intercept)
        rest, start = self._least_squares(y, origin)
        floor = negligible(objective, rest, c)
        radii = ball.radii[self.columns]
        radii[self._redundant] = self.facts.sizes[self.columns[self._redundant]] + radii.max(initial=0)
        problem = Problem(self.X, self.basis.vectors, rest, c, Ball(radii, ball.norm), objective, floor)
        return Reduced(self, problem, start)

    def model(self, coef: Array, free: Array) -> tuple[Array, float]:
        """The user's coefficients and intercept, from those of `columns` and those of the free columns and of 1."""
        full = np.zeros(len(self.attacked))
        full[self.columns] = coef
        intercept = free[-1] - self._offsets @ coef - self.facts.offsets[self.free_columns] @ free[:-1]
        constant = self.columns[self._redundant][self.facts.empty[self.columns[self._redundant]]]
        intercept += self.facts.offsets[constant] @ full[constant]
        full[constant] = 0
        full[self.free_columns] += free[:-1]
        return full, float(intercept)

    def _least_squares(self, y: Array, origin: float) -> tuple[Array, Array]:
        """What the free columns leave of y, and the coefficients of their fit, with the intercept last."""
        Q = self.basis.vectors
        fit = np.append(np.zeros(len(self.free_columns)), origin)
        target = y - origin
        for _ in range(_REFINEMENTS):
            size = np.abs(target).max()
            rest = target
            for _ in range(2):  # the second projection makes up for a basis that is orthonormal to only 8 digits
                overlaps = Q.T @ (self.weights * rest)
                rest = rest - Q @ overlaps
                fit = fit + self.basis.coefficients(overlaps)
            left = np.abs(rest).max()
            if left > _CANCELLATION * size:
                break
            target = -compensated_residuals(self.free_X, fit[:-1], fit[-1], y)
            # If only y's own rounding is left, the optimum is the least loss, and no solver need look for it.
            # The last correction removes what long sums have added to that rounding.
            if left <= 4 * EPS * np.median(np.abs(y)):
                return np.zeros_like(rest), fit + self.basis.coefficients(Q.T @ (self.weights * target))
        return rest, fit


@dataclass(frozen=True)
class Reduced:
    """A problem, with the way back from its solutions. Its `free` may be an operator, which no solver takes."""

    reduction: Reduction
    problem: Problem
    least_squares: Array

    @property
    def to_solve(self) -> Problem:
        """The problem with its free columns written out."""
        return replace(self.problem, free=self.reduction.basis.array)

    @property
    def to_certify(self) -> Problem:
        """The problem with the directions that are too weak to fit, since they could lower the optimum all the same."""
        complete = self.reduction.basis.complete
        return self.problem if complete is None else replace(self.problem, free=complete)

    def model(self, solution: Solution) -> tuple[Array, float]:
        """The coefficients and the intercept in the user's terms."""
        return self.reduction.model(
            solution.coef, self.least_squares + self.reduction.basis.coefficients(solution.free)
        )


def origin_of(y: Array, c: Array, fit_intercept: bool) -> float:
    """What to measure y from: its mean, if there is an intercept. Clipping makes a constant y exactly 0."""
    return float(np.clip(c @ y, y.min(), y.max())) if fit_intercept else 0.0


def negligible(objective: Objective, y: Array, c: Array) -> float:
    """The objective below which a solver, given a target of y's size, aims at an absolute gap."""
    return abs(objective.value(_RESOLUTION * y, 0.0, c) - objective.value(np.zeros(1), 0.0, np.ones(1)))
