"""Solve an l-infinity problem on a few columns at a time.

At the optimum w_j = 0 unless the column's score |X_j'(c u)| / radius_j reaches the multiplier. So solve on a
working set, score every column with one pass over X, add those above the multiplier, and repeat until none is left.
"""

import logging
import math
from dataclasses import replace

import numpy as np

from cvxreg.arrays import Array, Indices
from cvxreg.solvers.certificate import gap_of, lower_bound, relative_gap
from cvxreg.solvers.problem import NO_COLUMNS, Problem, Solution, Solver

_log = logging.getLogger("cvxreg.solvers")
_FEWEST = 100  # columns added in a round
_ROUGH = (
    0.03  # while a score exceeds the multiplier by more than this share, a round's gap need only be this share of that
)


def solve_on_working_set(
    problem: Problem, solver: Solver, tol: float, max_iter: int, start: Solution | None
) -> tuple[Solution, float]:
    """A solution of the full problem, and the lower bound that its slopes prove."""
    if problem.ball.norm != math.inf or problem.X.shape[1] <= _FEWEST:
        solution = solver(problem, tol, max_iter, start)
        bound = lower_bound(problem, solution.slopes)[0]
        _report(problem, solution, bound, problem.X.shape[1])
        return solution, bound

    columns = _first_set(problem, start)
    accuracy = 0.1 if start is None and len(columns) < problem.X.shape[1] else tol
    dropped, n_iter = np.zeros(problem.X.shape[1], dtype=bool), 0
    while True:
        hint = None if start is None else replace(start, coef=start.coef[columns])
        start = solution = problem.widened(solver(problem.restricted(columns), accuracy, max_iter, hint), columns)
        n_iter += solution.n_iter
        bound, gradient = lower_bound(problem, solution.slopes)
        _report(problem, solution, bound, len(columns))
        scores = np.abs(gradient) / problem.ball.radii
        multiplier = max(solution.multiplier, scores[columns].max())
        excess = scores.max() / multiplier - 1 if multiplier > 0 else 0.0
        finished = not excess > tol or gap_of(problem, solution, bound) <= tol
        if accuracy == tol and (finished or solution.status == "limit reached"):
            return replace(solution, n_iter=n_iter), bound

        # Only columns far below the multiplier leave, and each only once, so the rounds cannot cycle.
        leaving = (scores[columns] < (1 - np.clip(excess, 0.05, 0.4)) * multiplier) & ~dropped[columns]
        dropped[columns[leaving]] = True
        kept = columns[~leaving]
        columns = _grown(kept, scores, min(len(kept), int(np.sum(scores > multiplier))))
        rough = excess > _ROUGH and solution.status != "limit reached"
        accuracy = max(tol, min(accuracy, _ROUGH * excess)) if rough else tol


def _report(problem: Problem, solution: Solution, bound: float, size: int) -> None:
    if _log.isEnabledFor(logging.INFO):  # the objective costs a product with X
        value = problem.value(solution)
        gap = relative_gap(value, bound, problem.negligible)
        _log.info("%d of %d columns, objective %.7g, gap %.1e", size, problem.X.shape[1], value, gap)


def _first_set(problem: Problem, start: Solution | None) -> Indices:
    """The start's support and as many columns again; or, from cold, the columns most correlated with y."""
    scores = np.abs(problem.gradient(problem.y if start is None else start.slopes)) / problem.ball.radii
    if start is None:
        return _grown(NO_COLUMNS, scores, min(len(problem.y), 500))
    support = np.flatnonzero(start.coef)
    return _grown(support, scores, len(support))


def _grown(columns: Indices, scores: Array, count: int) -> Indices:
    """`columns`, and the `count` others that score highest."""
    ranks = -scores
    ranks[columns] = -np.inf
    size = min(len(columns) + max(count, _FEWEST), len(scores))
    return np.sort(np.argpartition(ranks, size - 1)[:size])
