"""A better dual point, for a solution whose own does not certify it.

A dual point needs |X_j'(c u)| <= multiplier * radius_j, roughly. Where a radius is tiny beside its column, a solver's
error in u breaks that by a large factor, and shrinking all of u to mend it ruins the bound. But the optimality
conditions say what the gradient should be, and a tiny change in u makes it so.
"""

import numpy as np

from cvxreg.arrays import EPS, Array, dense, take_columns, weighted_squares
from cvxreg.solvers.compensated import compensated_product
from cvxreg.solvers.problem import Problem, Solution

_LARGEST = 4e6  # entries of the columns that are corrected, of which an SVD takes about a second
_REFINEMENTS = 4
_COMPENSATED_EPS = 1e-6 * EPS


def repaired_bound(problem: Problem, solution: Solution) -> float:
    """A lower bound on the optimum from slopes near the solution's, or -inf if there is nothing to try."""
    n, p = problem.X.shape
    if not p or not problem.objective.has_dual or not isinstance(problem.free, np.ndarray):
        return -np.inf
    c = problem.weights
    u = problem.without_free(problem.without_free(solution.slopes))
    gradient = problem.gradient(u)
    limits = solution.multiplier * problem.ball.radii
    wanted = np.clip(gradient, -limits, limits)
    exact = np.where(solution.coef == 0, wanted, -solution.multiplier * problem.ball.worst_move(solution.coef))
    sizes = np.sqrt(weighted_squares(problem.X, c) * (c @ u**2))
    best = -np.inf
    for closeness in (1e-9, 1e-6, 1e-3):
        target = np.where(np.abs(exact - gradient) <= closeness * sizes, exact, wanted)
        chosen = np.flatnonzero((solution.coef != 0) | (np.abs(gradient) + closeness * sizes > limits))
        if n * (len(chosen) + problem.free.shape[1]) > _LARGEST or not len(chosen):
            break
        columns = np.column_stack([dense(take_columns(problem.X, chosen)), problem.free])
        slopes, reached = _corrected(columns, c, u, np.append(target[chosen], np.zeros(problem.free.shape[1])))
        moved = problem.gradient(slopes)
        moved[chosen] = reached[: len(chosen)]
        if np.any(np.abs(reached[len(chosen) :]) > 100 * EPS * np.sqrt(c @ slopes**2)):
            continue
        best = np.fmax(best, problem.objective.dual(slopes, problem.ball.gauge(moved), problem.y, c))
    return float(best)


def _corrected(A: Array, c: Array, u: Array, target: Array) -> tuple[Array, Array]:
    """The slopes nearest to u with A'(c u) = target, and the A'(c u) that they reach."""
    root = np.sqrt(c)
    sizes = np.sqrt(weighted_squares(A, c))
    sizes[sizes == 0] = 1
    inverse = np.linalg.pinv((root[:, None] * A / sizes).T, rtol=4 * EPS)
    base = compensated_product(A.T, c * u)
    change = np.zeros(len(c))
    reached = base
    for _ in range(_REFINEMENTS):
        change += root * (inverse @ ((target - reached) / sizes))
        reached = base + compensated_product(A.T, change)
    error = _COMPENSATED_EPS * np.abs(A).T @ np.abs(c * u) + 4 * EPS * (np.abs(A).T @ np.abs(change))
    return u + change / c, reached + np.clip(target - reached, -error, error)
