"""A gross outlier adds a huge constant to a robust loss, beside which any w looks optimal."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxreg.solvers.driver import Outcome, Settings, solve
from cvxreg.solvers.problem import Problem, Solution, SolverError


def solve_past_outliers(problem: Problem, settings: Settings, start: Solution | None) -> Outcome:
    """Solve, and if outliers make up nearly all of the objective, solve again for more digits."""
    first = solve(problem, settings, start)
    if first.solution.status == "limit reached" or not problem.objective.has_dual:
        return first
    if (share := _share_without_outliers(problem, first.solution)) >= 0.01:
        return first
    with suppress(SolverError):  # the first solution still stands, with its gap
        finer = solve(problem, replace(settings, solver=first.solver, tol=max(settings.tol * share, 1e-12)))
        return replace(finer, bound=max(first.bound, finer.bound))
    return first


def _share_without_outliers(problem: Problem, solution: Solution) -> float:
    """What is left of the objective when residuals are capped at ten times their upper quartile."""
    r, t = problem.residuals(solution), problem.ball.reach(solution.coef)
    cap = 10 * np.quantile(np.abs(r), 0.75)
    whole, capped = (problem.objective.value(x, t, problem.weights) for x in (r, np.clip(r, -cap, cap)))
    return abs(capped / whole) if whole > problem.negligible else 1.0
