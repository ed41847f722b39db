"""Interior-point methods only approach zero. Find the coefficients that are zero at the optimum, and make them so."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from cvxreg.base.arrays import Indices, weighted_squares
from cvxreg.solvers.problem import NO_COLUMNS, Problem, Solution, Solver, SolverError

_ALLOWANCE = 100  # times a solver's aim, by which zeros may raise the objective: a tenth of the user's tolerance
_MAGNIFICATIONS = (1, 1e3, 1e6, 1e9)  # of the effects, down to those that only a fit without noise can show


def with_exact_zeros(problem: Problem, solution: Solution, solver: Solver, tol: float, max_iter: int) -> Solution:
    """`solution` held to its support, unless that would raise the objective by more than 100 `tol`."""
    used = np.flatnonzero(solution.coef != 0)
    if not used.size:
        return solution
    part = problem.restricted(used)  # so that X is read only once
    sparser = _on_support(part, replace(solution, coef=solution.coef[used]), solver, tol, max_iter)
    return problem.widened(sparser, used)


def _on_support(problem: Problem, solution: Solution, solver: Solver, tol: float, max_iter: int) -> Solution:
    value = problem.value(solution)
    slack = tol * max(abs(value), problem.negligible)
    # The guesses are nested, so those of one size are the same guess.
    for _, same in groupby(_supports(problem, solution, value + _ALLOWANCE / 10 * slack), key=len):
        support = next(same)
        if len(support) == len(solution.coef):
            break
        narrow = replace(solution, coef=solution.coef[support])
        rounded = problem.widened(narrow, support)
        if support.size and problem.value(rounded) <= value + _ALLOWANCE * slack:
            return rounded
        # The other coefficients have to make up for the rounding. The old dual point stays: it covers all columns.
        try:
            again = problem.widened(solver(problem.restricted(support), tol, max_iter, narrow), support)
        except SolverError:  # too small a support can be far harder to solve on than the whole
            continue
        if problem.value(again) <= value + _ALLOWANCE * slack:
            return replace(solution, coef=again.coef, free=again.free, n_iter=solution.n_iter + again.n_iter)
    return solution


def _supports(problem: Problem, solution: Solution, as_good: float) -> Iterator[Indices]:
    """Guesses at the support, from the smallest up.

    By complementarity, one of a column's effect on the predictions and its dual slack is nearly zero. The first guess
    measures effects against the size of y. The later ones are for fits in which far smaller effects matter.
    """
    if problem.value(replace(solution, coef=np.zeros_like(solution.coef))) <= as_good:
        yield NO_COLUMNS
    gradient = problem.gradient(solution.slopes)
    radii = problem.ball.radii
    multiplier = solution.multiplier
    sizes = np.sqrt(weighted_squares(problem.X, problem.weights)) + radii
    effects = np.abs(solution.coef) * sizes / problem.unit
    if problem.ball.norm == math.inf:
        slacks = multiplier - np.abs(gradient) / radii
        for factor in _MAGNIFICATIONS:
            yield np.flatnonzero(factor * effects * multiplier >= slacks)
    elif effects.sum() * multiplier < multiplier - problem.ball.gauge(gradient):
        yield NO_COLUMNS  # the other norms make w vanish only as a whole
