"""Solve on a few columns at a time, if the ball is separable.

At the optimum w_j = 0 unless the column's score |X_j'(c u)| / radius_j reaches the multiplier. So solve on a
working set, score every column with one pass over X, add those above the multiplier, and repeat until none is left.
The `excess` is the share by which the highest score is above the multiplier.
"""

import logging
from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import Array, Indices
from cvxreg.solvers.certify.bound import bound_of, gap_of, relative_gap
from cvxreg.solvers.problem import NO_COLUMNS, Problem, Solution, Solve

_log = logging.getLogger("cvxreg.solvers")
# Chosen by counting steps on simulated genotypes. Halving or doubling one changes the count by a tenth or so.
_FEWEST = 100  # columns added in a round
_MOST_AT_FIRST = 500
_COLD_GAP = 0.1  # that is asked of the first round, whose columns are only a guess
_WARM_GAP = 0.03
_NEARLY_COMPLETE = 0.03  # above this excess another round will follow, so this one need not be accurate
_GAP_PER_EXCESS = 0.1
_ACTIVE = 0.98  # of the multiplier: a column of a rough fit that scores so high is likely to be in the support
_LEAVING = (0.05, 0.4)  # a column leaves if its score is as far below the multiplier as the excess, within these limits


def has_working_set(problem: Problem) -> bool:
    return problem.ball.separable and problem.X.shape[1] > _FEWEST


def solve_on_working_set(problem: Problem, solve: Solve, tol: float, max_iter: int, start: Solution | None) -> Solution:
    """A solution of the full problem, with the bound that its slopes prove."""
    p = problem.X.shape[1]
    columns = np.arange(p)
    if has_working_set(problem):
        columns = _first_set(problem, start)
    exact = problem.linear is not None  # Clarabel's rough points show the support poorly, and cost nearly as much
    accuracy = tol if exact or len(columns) == p else max(tol, _COLD_GAP if start is None else _WARM_GAP)
    dropped = np.zeros(p, dtype=bool)
    n_iter = 0
    while True:
        hint = None if start is None else replace(start, coef=start.coef[columns], bound=None)
        part = problem.restricted(columns)
        solution = problem.widened(solve(part, accuracy, max_iter, hint), columns)
        n_iter += solution.n_iter
        if part is problem and accuracy == tol and solution.bound is not None and not solution.is_estimate:
            _report(problem, solution, solution.bound, p)
            return replace(solution, n_iter=n_iter)
        bound, gradient = bound_of(problem, solution)
        if solution.is_estimate and solution.bound is not None and _covers_all(problem, solution, columns):
            bound = max(bound, solution.bound)
        start = solution = replace(solution, n_iter=n_iter, bound=bound)
        _report(problem, solution, bound, len(columns))
        if len(columns) == p and accuracy == tol:
            return solution
        scores = problem.region.scores(gradient)
        multiplier = max(solution.multiplier, part.region.dual(gradient[columns], solution.multiplier)[0])
        del part  # it may hold a copy of much of X
        highest = np.delete(scores, columns).max(initial=multiplier)
        excess = highest / multiplier - 1 if multiplier > 0 else 0.0
        out_of_steps = solution.status == "limit reached"
        if accuracy == tol and (out_of_steps or not excess > tol or gap_of(problem, solution) <= tol):
            return solution

        # The bar is set by the solver's own multiplier: after a rough solve, one high score can lie far above those of
        # the support. Each column leaves only once, so the rounds cannot cycle.
        bar = (1 - np.clip(excess, *_LEAVING)) * solution.multiplier
        leaving = (scores[columns] < bar) & ~dropped[columns]
        dropped[columns[leaving]] = True
        kept = columns[~leaving]
        columns = _grown(kept, scores, min(len(kept), int(np.sum(scores > multiplier))))
        rough = excess > _NEARLY_COMPLETE and not (out_of_steps or exact)
        accuracy = max(tol, min(accuracy, _GAP_PER_EXCESS * excess)) if rough else tol


def _covers_all(problem: Problem, solution: Solution, columns: Indices) -> bool:
    """Whether a dual point for these columns is one for the others too."""
    if len(columns) == problem.X.shape[1]:
        return True
    scores = problem.region.scores(problem.gradient(solution.slopes))
    return bool(np.delete(scores, columns).max() <= solution.multiplier)


def _report(problem: Problem, solution: Solution, bound: float, size: int) -> None:
    if _log.isEnabledFor(logging.INFO):  # the objective costs a product with X
        value = problem.value(solution)
        gap = relative_gap(value, bound, problem.negligible)
        _log.info("%d of %d columns, objective %.7g, gap %.1e", size, problem.X.shape[1], value, gap)


def _first_set(problem: Problem, start: Solution | None) -> Indices:
    """The start's support and as many columns again; or, from cold, the columns most correlated with y."""
    if start is None:
        scores = problem.region.scores(problem.gradient(-problem.y))
        return _grown(NO_COLUMNS, scores, min(len(problem.y), _MOST_AT_FIRST))
    scores = problem.region.scores(problem.gradient(start.slopes))
    if problem.linear:  # the start knows nothing of the conditions, and Clarabel pays dearly for each column
        active = np.flatnonzero(scores > _ACTIVE * start.multiplier)
        return _grown(np.union1d(active, problem.linear.needed(scores)), scores, len(active) // 2)
    support = np.flatnonzero(start.coef)
    return _grown(support, scores, len(support))


def _grown(columns: Indices, scores: Array, count: int) -> Indices:
    """`columns`, and the `count` others that score highest."""
    ranks = -scores
    ranks[columns] = -np.inf
    size = min(len(columns) + max(count, _FEWEST), len(scores))
    return np.sort(np.argpartition(ranks, size - 1)[:size])
