"""Interior-point methods only approach zero. Find the coefficients that are zero at the optimum, and make them so."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from cvxreg.base.arrays import Array, Indices, weighted_squares
from cvxreg.solvers.certify.bound import bound_of
from cvxreg.solvers.problem import NO_COLUMNS, Problem, Solution, Solve, SolverError

_ALLOWANCE = 100  # times a solver's tolerance, by which zeros may raise the objective: a tenth of the user's tolerance
_MAGNIFICATIONS = (1, 1e3, 1e6, 1e9)  # of the effects, down to those that only a fit without noise can show


def with_exact_zeros(problem: Problem, solution: Solution, solve: Solve, tol: float, max_iter: int) -> Solution:
    """`solution` held to its support, unless that would raise the objective by more than 100 `tol`."""
    used = np.flatnonzero(solution.coef)
    if not used.size:
        return solution
    part = problem.restricted(used)  # so that X is read only once
    dense = replace(solution, coef=solution.coef[used])
    value = part.value(dense)
    allowance = _ALLOWANCE * tol * max(abs(value), problem.negligible)
    # The guesses are nested, so those of one size are the same guess.
    for _, same in groupby(_supports(part, dense, value + allowance / 10), key=len):
        support = next(same)
        if len(support) == len(used):
            break
        if problem.linear and not support.size:  # CVXPY takes no conditions on nothing
            continue
        rounded = replace(dense, coef=dense.coef[support])
        constrained = problem.linear is not None and problem.linear.n_constraints > 0  # which rounding would miss
        if support.size and not constrained and part.value(part.widened(rounded, support)) <= value + allowance:
            return problem.widened(rounded, used[support])
        # The other coefficients have to make up for the rounding. The old dual point stays: it covers all columns.
        try:
            again = solve(part.restricted(support), tol, max_iter, replace(rounded, bound=None))
        except SolverError:  # too small a support can be far harder to solve on than the whole
            continue
        if part.value(part.widened(again, support)) <= value + allowance:
            sparse = replace(dense, coef=again.coef, v=again.v, n_iter=dense.n_iter + again.n_iter)
            return problem.widened(sparse, used[support])
    return solution


def threshold_small_coefs(
    problem: Problem, solution: Solution, violation: Callable[[Array], float], tol: float
) -> Solution:
    """Under conditions on w no dual slack shows the support. So zero what has next to no effect, if harmless."""
    conditions = problem.conditions
    assert conditions is not None
    small = _effects(problem, solution) < _ALLOWANCE * tol
    rounded = replace(solution, coef=conditions.clipped(np.where(small, 0.0, solution.coef)))
    value = problem.value(solution)  # NaN just outside the penalty's domain
    if not small.any() or problem.value(rounded) > value + _ALLOWANCE * tol * abs(value):
        return solution
    if violation(rounded.coef) <= violation(solution.coef) + tol:
        return rounded
    return solution


def _effects(problem: Problem, solution: Solution) -> Array:
    """How much each coefficient adds to the predictions and the reach, as a share of y's size."""
    sizes = problem.region.effects(np.sqrt(weighted_squares(problem.X, problem.weights)))
    return np.abs(solution.coef) * sizes / problem.unit


def _supports(problem: Problem, solution: Solution, as_good: float) -> Iterator[Indices]:
    """Guesses at the support, from the smallest up.

    By complementarity, one of a column's effect on the predictions and its dual slack is nearly zero. The first guess
    measures effects against the size of y. The later ones are for fits in which far smaller effects matter.
    """
    if problem.value(replace(solution, coef=np.zeros_like(solution.coef))) <= as_good:
        yield NO_COLUMNS
    gradient = bound_of(problem, solution)[1] if problem.linear else problem.gradient(solution.slopes)
    multiplier = solution.multiplier
    effects = _effects(problem, solution)
    if problem.ball.separable:
        slacks = multiplier - problem.region.scores(gradient)
        for factor in _MAGNIFICATIONS:
            yield np.flatnonzero(factor * effects * multiplier >= slacks)
    elif effects.sum() * multiplier < multiplier - problem.region.gauge(gradient):
        yield NO_COLUMNS  # the other norms make w vanish only as a whole
