"""The ways to a certified fit, in the order in which they are tried.

Each solves a problem that may differ from the user's. That is safe, since the objective is then worked out on the
user's data, and the bound is one that holds for the user's problem.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import Array, Mask, n_bytes
from cvxreg.objectives import Objective
from cvxreg.solvers.certificate import lower_bound, relative_gap
from cvxreg.solvers.data import Data, gap_beyond_rounding
from cvxreg.solvers.driver import Outcome, Settings, solve
from cvxreg.solvers.interpolant import interpolant, may_interpolate
from cvxreg.solvers.outliers import tail_slopes
from cvxreg.solvers.problem import Solution
from cvxreg.solvers.reduction import Reduced
from cvxreg.solvers.repair import repaired_bound
from cvxreg.uncertainty.ball import Ball

# A column's strength is its radius over the size of its gradient's terms. Under the first of these, rounding swamps
# the gradient, so the column is freed at once. The others are tried if the problem as it is cannot be certified.
_WEAK = (1e-12, 0.0, 1e-9, 1e-6, 1e-3)
_STAND_IN = 1e-9  # a strength that moves the optimum by far less than 1e-6, and is still far above rounding
_SMALL_BASIS = 8e6  # bytes


@dataclass(frozen=True)
class Attempt:
    """A model in the user's terms, and a bound on the optimum that `outcome`'s slopes prove through `proof`."""

    coef: Array
    intercept: float
    residuals: Array
    value: float
    bound: float
    gap: float
    outcome: Outcome
    proof: Reduced


@dataclass
class Search:
    """One objective and one ball on one data set. `starts` holds the last solution for each set of attacked columns."""

    data: Data
    objective: Objective
    ball: Ball
    settings: Settings
    starts: dict[bytes, Solution]

    def best(self, y: Array) -> Attempt:
        """The first attempt that is certified, or else the best point with the best bound."""
        attempts = self._attempts(y)
        best = next(attempts)
        while not self._is_final(best) and (other := next(attempts, None)):
            point = min(other, best, key=lambda attempt: attempt.value)
            dual = max(other, best, key=lambda attempt: attempt.bound)
            best = self._with_bound(replace(point, outcome=dual.outcome, proof=dual.proof), y, dual.bound)
        return best

    def moved(self, attempt: Attempt, y: Array) -> Attempt:
        """An attempt that was made for other targets, judged on y."""
        proof = attempt.proof.reduction.reduce(y, self.objective, self.ball)
        return self._judged(attempt.coef, attempt.intercept, y, attempt.outcome, proof)

    def _is_final(self, attempt: Attempt) -> bool:
        return attempt.gap <= self.settings.tol or attempt.outcome.solution.status == "limit reached"

    def _attempts(self, y: Array) -> Iterator[Attempt]:
        radii = self.ball.radii
        unit_strength = self._unit_strength(y)
        tried: list[Mask] = []
        for threshold in _WEAK:
            # Freeing a column can only lower the optimum, so the bound holds for the problem as it was.
            attacked = radii > threshold * unit_strength
            # If the freed columns interpolate y, their price is all of the objective. So that is not the first try.
            interpolate = np.count_nonzero(~attacked) >= len(y) and radii[~attacked].any()
            if (interpolate and not tried) or any(np.array_equal(attacked, mask) for mask in tried):
                continue
            tried.append(attacked)
            reduced = self.data.reduction(attacked).reduce(y, self.objective, self.ball)
            if not attacked.any() and (closed_form := self._least_squares(reduced, y)):
                yield closed_form
            if self._is_large(reduced) and unit_strength.any():
                yield self._with_stand_ins(reduced, y, np.where(attacked, radii, _STAND_IN * unit_strength))
                if sparse.issparse(self.data.X):
                    continue
            outcome = self._solve(reduced, self.settings)
            exact = reduced.reduction.basis.complete is None
            yield self._from_solution(reduced, outcome, y, reduced, outcome.bound if exact else None)
        for attacked in tried:
            reduced = self.data.reduction(attacked).reduce(y, self.objective, self.ball)
            if may_interpolate(reduced.problem) and (limit := interpolant(reduced.to_solve, self.settings)):
                yield self._from_solution(reduced, limit, y, reduced, None)

    def _unit_strength(self, y: Array) -> Array:
        """The radius at which each column's price matches the size of its gradient's terms, or 0 if unknown."""
        spreads = self.data.facts.spreads
        if self.objective.attacks_rows:  # the price of reach is then the mean slope itself
            return spreads
        c = self.data.weights[self.data.rows]
        r = y[self.data.rows]
        r = self.data.fit_intercept * (c @ r) - r
        rise = self.objective.value(r, 0.0, c) - self.objective.value(0 * r, 0.0, c)
        tau = self.objective.price[0]
        return spreads * (rise / (c @ np.abs(r)) / tau if tau and 0 < rise < math.inf else 0.0)

    def _least_squares(self, reduced: Reduced, y: Array) -> Attempt | None:
        """The least-squares fit, if it is optimal. Central differences are exact for a quadratic loss."""
        if self.settings.solver == "cvxpy":
            return None
        problem = reduced.problem
        step = problem.unit
        slopes = self.objective.loss.value(step - problem.y)
        slopes = (slopes - self.objective.loss.value(-step - problem.y)) / (2 * step)
        bound = lower_bound(reduced.to_certify, slopes)[0]
        if relative_gap(self.objective.value(-problem.y, 0.0, problem.weights), bound, 0.0) > self.settings.aim:
            return None
        solution = Solution(np.zeros(0), np.zeros(problem.free.shape[1]), slopes, 0.0, n_iter=1)
        return self._from_solution(reduced, Outcome(solution, "native", bound), y, reduced, bound)

    def _is_large(self, reduced: Reduced) -> bool:
        """Whether the free columns, written out and copied by a solver, would take much more memory than X does."""
        n, k = reduced.problem.free.shape
        written_out = isinstance(reduced.problem.free, np.ndarray)
        return not written_out and 8 * n * k > _SMALL_BASIS + n_bytes(self.data.X) / 4

    def _with_stand_ins(self, proof: Reduced, y: Array, radii: Array) -> Attempt:
        """Leave the free columns in X, at a price too small to matter, and certify without that price."""
        norm = self.ball.norm if proof.problem.X.shape[1] else 2  # which spares a dense fit the working sets
        reduced = self.data.reduction(radii > 0).reduce(y, self.objective, Ball(radii, norm))
        # Rounding hides the last digits of so small a price, and a solver would spend many steps on them.
        settings = replace(self.settings, tol=max(self.settings.tol, min(100 * self.settings.tol, 1e-4)))
        return self._from_solution(reduced, self._solve(reduced, settings), y, proof, None)

    def _solve(self, reduced: Reduced, settings: Settings) -> Outcome:
        key = reduced.reduction.attacked.tobytes()
        problem = reduced.to_solve
        outcome = solve(problem, settings, self.starts.get(key))
        if problem.X.shape[1]:
            self.starts.clear()
            self.starts[key] = outcome.solution
        return outcome

    def _from_solution(
        self, reduced: Reduced, outcome: Outcome, y: Array, proof: Reduced, bound: float | None
    ) -> Attempt:
        coef, intercept = reduced.model(outcome.solution)
        attempt = self._judged(coef, intercept, y, outcome, proof, bound)
        if self._is_final(attempt) or not self.data.fit_intercept:
            return attempt
        # Rounding the terms of a prediction that are far larger than their sum mostly shifts all predictions alike.
        shift = float(reduced.problem.weights @ (reduced.problem.residuals(outcome.solution) - attempt.residuals))
        residuals = self._residuals(coef, intercept + shift, y)
        value = self.objective.value(residuals, self.ball.reach(coef), proof.problem.weights)
        shifted = replace(attempt, intercept=intercept + shift, residuals=residuals, value=value)
        return self._with_bound(shifted, y, attempt.bound) if value < attempt.value else attempt

    def _judged(
        self, coef: Array, intercept: float, y: Array, outcome: Outcome, proof: Reduced, bound: float | None = None
    ) -> Attempt:
        residuals = self._residuals(coef, intercept, y)
        value = self.objective.value(residuals, self.ball.reach(coef), proof.problem.weights)
        if bound is None:
            bound = lower_bound(proof.to_certify, outcome.solution.slopes)[0]
        attempt = self._with_bound(Attempt(coef, intercept, residuals, value, bound, 0.0, outcome, proof), y, bound)
        if self._is_final(attempt):
            return attempt
        solution = replace(outcome.solution, coef=coef[proof.reduction.columns])
        repaired = repaired_bound(proof.to_certify, solution, value, self.settings.tol)
        return self._with_bound(attempt, y, max(bound, repaired))

    def _residuals(self, coef: Array, intercept: float, y: Array) -> Array:
        return self.data.residuals(coef, intercept, y, self.ball.reach(coef) * self.objective.attacks_rows)

    def _with_bound(self, attempt: Attempt, y: Array, bound: float) -> Attempt:
        gap = relative_gap(attempt.value, bound, 0.0)
        if gap > self.settings.tol:
            robust = bool(np.isfinite(tail_slopes(self.objective)).any())
            error = self.data.rounding(attempt.coef, attempt.intercept, y, robust)
            reach = self.ball.reach(attempt.coef)
            c = attempt.proof.problem.weights
            gap = gap_beyond_rounding(self.objective, attempt.residuals, error, reach, c, bound)
        return replace(attempt, bound=bound, gap=gap)
