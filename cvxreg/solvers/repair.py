"""A better dual point, for a solution whose own does not certify it.

A dual point needs |X_j'(c u)| <= multiplier * radius_j, roughly. Where a radius is tiny beside its column, a solver's
error in u breaks that by a large factor, and shrinking all of u to mend it ruins the bound. But the optimality
conditions say what the gradient should be, and a tiny change in u makes it so.
"""

from collections.abc import Iterator

import numpy as np

from cvxreg.base.arrays import EPS, Array, Indices, dense, take_columns, weighted_squares
from cvxreg.solvers.compensated import compensated_product
from cvxreg.solvers.outliers import tail_slopes
from cvxreg.solvers.problem import Problem, Solution

_LARGEST = 4e6  # entries of the columns that are corrected, of which an SVD takes about a second
_REFINEMENTS = 4  # each gains the digits that the columns' condition leaves: three or more
_COMPENSATED_EPS = 1e-10 * EPS
_ERRORS = (1e-9, 1e-6, 1e-3)  # guesses at the relative error of a solver's slopes


def repaired_bound(problem: Problem, solution: Solution, value: float, tol: float) -> float:
    """A lower bound on the optimum from slopes near the solution's, or -inf if there is nothing to try.

    The search ends at the first bound that is within a relative `tol` of `value`.
    """
    if not isinstance(problem.free, np.ndarray):
        return -np.inf
    c = problem.weights
    n, k = problem.free.shape
    u = np.clip(solution.slopes, *problem.objective.slope_range)
    if not np.isfinite(u).all():
        return -np.inf
    best = -np.inf
    for columns, target in _targets(problem, solution, u):
        if not 0 < n * (len(columns) + k) <= _LARGEST:
            continue
        A = np.column_stack([dense(take_columns(problem.X, columns)), problem.free])
        for metric in _metrics(problem, u):
            slopes, reached = _corrected(A, c, metric, u, np.append(target, np.zeros(k)))
            if np.all(np.abs(reached[len(columns) :]) <= 4 * EPS * np.sqrt(c @ slopes**2)):  # else it proves nothing
                gradient = problem.gradient(slopes)
                gradient[columns] = reached[: len(columns)]
                best = np.fmax(best, problem.objective.dual(slopes, problem.ball.gauge(gradient), problem.y, c))
            if value - best <= tol * abs(value):
                return float(best)
    return float(best)


def _targets(problem: Problem, solution: Solution, u: Array) -> Iterator[tuple[Indices, Array]]:
    """Columns whose constraints are tight or nearly so, and guesses at the gradient that they should have."""
    ball = problem.ball
    gradient = problem.gradient(u)
    limits = solution.multiplier * ball.radii
    sizes = np.sqrt(weighted_squares(problem.X, problem.weights) * (problem.weights @ u**2))
    clipped = np.clip(gradient, -limits, limits)
    optimal = -solution.multiplier * ball.worst_move(solution.coef)
    if ball.norm == np.inf:  # where w_j = 0 any gradient within the limit will do
        optimal = np.where(solution.coef == 0, clipped, optimal)
    for error in _ERRORS:
        columns = np.flatnonzero((solution.coef != 0) | (np.abs(gradient) + error * sizes > limits))
        target = np.where(np.abs(optimal - gradient) <= error * sizes, optimal, clipped)
        yield columns, target[columns]
    # Unlike those, a multiple of the gradient can be reached even if the columns are dependent.
    gauge = ball.gauge(gradient)
    yield columns, gradient[columns] * (solution.multiplier / gauge if gauge > solution.multiplier else 1.0)


def _metrics(problem: Problem, u: Array) -> Iterator[Array]:
    """How freely each slope may move: all alike, or by its distance from the loss's steepest slopes."""
    yield np.ones(len(u))
    lowest, highest = tail_slopes(problem.objective)
    if np.isfinite(highest - lowest):
        yield np.minimum(u - lowest, highest - u) / (highest - lowest) + EPS


def _corrected(A: Array, c: Array, metric: Array, u: Array, target: Array) -> tuple[Array, Array]:
    """The slopes nearest to u with A'(c u) = target, and the A'(c u) that they reach.

    The change is kept apart from c u, since their sum in double precision could not meet so fine a target.
    """
    root = np.sqrt(c * metric)
    sizes = np.sqrt(weighted_squares(A, c * metric))
    sizes[~(sizes > 0)] = 1
    inverse = np.linalg.pinv((root[:, None] * A / sizes).T, rtol=4 * EPS)
    base = compensated_product(A.T, c * u)
    change = np.zeros(len(c))
    reached = base
    for _ in range(_REFINEMENTS):
        change += root * (inverse @ ((target - reached) / sizes))
        reached = base + compensated_product(A.T, change)
    error = np.abs(A).T @ (_COMPENSATED_EPS * np.abs(c * u) + 4 * EPS * np.abs(change))
    return u + change / c, reached + np.clip(target - reached, -error, error)
