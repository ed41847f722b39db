"""How far a point can be from the optimum, by weak duality. Nothing here trusts a solver."""

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.problem import Problem, Solution


def lower_bound(problem: Problem, slopes: Array) -> tuple[float, Array]:
    """A lower bound on the optimum from any slopes u whatever, and the gradient X'(c u) that it rests on.

    Shrinking cannot make u orthogonal to the free columns, so it is projected first; the objective's dual then
    shrinks it into the remaining constraints.
    """
    # The second projection removes the first one's rounding, which dominates when u is nearly all in that span.
    u = problem.without_free(problem.without_free(slopes))
    gradient = problem.gradient(u)
    objective = problem.objective
    bound = objective.dual(u, problem.ball.gauge(gradient), problem.y, problem.weights)
    return float(np.fmax(bound, objective.least)), gradient  # u = 0 is always feasible, and gives the least loss


def gap_of(problem: Problem, solution: Solution, bound: float) -> float:
    """The relative gap by which a solver stops. The one that a fit reports is worked out on the user's data."""
    return relative_gap(problem.value(solution), bound, problem.negligible)


def relative_gap(value: float, bound: float, negligible: float) -> float:
    """(value - bound) / |value|, where a value that is zero up to rounding counts as `negligible`."""
    if value <= bound:
        return 0.0
    if not np.isfinite(value - bound):
        return np.inf
    return (value - bound) / max(abs(value), negligible, np.finfo(float).eps * (value - bound))
