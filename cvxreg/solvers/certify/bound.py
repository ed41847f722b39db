"""The lower bound that a dual point proves, and the relative gap that it leaves."""

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.problem import Problem, Solution


def lower_bound(problem: Problem, slopes: Array, multiplier: float, t: float = 0.0) -> tuple[float, Array]:
    """A lower bound on the optimum from any slopes u whatever, and the gradient X'(c u) that it rests on.

    Shrinking cannot make u orthogonal to the unpenalised columns, so it is projected first; the objective's dual then
    shrinks it into the remaining constraints.
    """
    u = problem.datafit.projected(slopes, problem.Q, problem.weights)
    gradient = problem.gradient(u)
    return dual_objective(problem, u, gradient, multiplier, t), gradient


def bound_of(problem: Problem, solution: Solution) -> tuple[float, Array]:
    """The `lower_bound` of a solution's dual point. Linear conditions shift its gradient."""
    t = problem.region.reach(solution.coef)
    if not problem.linear or solution.z is None:
        return lower_bound(problem, solution.slopes, solution.multiplier, t)
    u = problem.datafit.projected(solution.slopes, problem.Q, problem.weights)
    gradient, gain = problem.linear.shifted(problem.gradient(u), solution.coef, solution.z)
    return dual_objective(problem, u, gradient, solution.multiplier, t, gain), gradient


def dual_objective(
    problem: Problem, u: Array, gradient: Array, multiplier: float, t: float = 0.0, gain: float = 0.0
) -> float:
    """The bound from slopes that are orthogonal to the unpenalised columns, and whose gradient is known."""
    objective = problem.objective
    gauge, regions_gain = problem.region.dual(gradient, multiplier)
    bound = objective.dual(u, gauge, problem.y, problem.weights, gain + regions_gain, t)
    return float(np.fmax(bound, objective.datafit.least))  # u = 0 is always feasible, and gives the least loss


def gap_of(problem: Problem, solution: Solution) -> float:
    """The relative gap by which a solver stops. The one that a fit reports is worked out on the user's data."""
    bound = solution.bound
    if bound is None:
        bound = bound_of(problem, solution)[0]
    return relative_gap(problem.value(solution), bound, problem.negligible)


def relative_gap(value: float, bound: float, negligible: float) -> float:
    """(value - bound) / |value|, where a value that is zero up to rounding counts as `negligible`.

    A solver stops at 0. Before a fit reports that, `gap.py` makes sure that the bound is not above the value.
    """
    if value <= bound:
        return 0.0
    if not np.isfinite(value - bound):
        return np.inf
    return (value - bound) / max(abs(value), negligible, np.finfo(float).eps * (value - bound))
