"""Step from an interior point until the certificate is met, or until rounding stops all progress."""

import math
from dataclasses import replace

from cvxreg.solvers.certify.bound import bound_of, gap_of
from cvxreg.solvers.native.point import Point
from cvxreg.solvers.problem import Problem, Solution

_PATIENCE = 3  # steps that rounding may spoil in a row
_CAREFUL_PATIENCE = 10  # since a start far from feasible looks like rounding for a few steps
_LONGEST_CRAWL = 50  # steps without halving the complementarity; a sound solve takes fewer in all


def interior_point(
    problem: Problem, tol: float, max_iter: int, start: Solution | None = None, careful: bool = False
) -> Solution:
    """The point with the least gap on the way to `tol`. Until a gap is measured, the one with the least estimate."""
    point = Point(problem, start, careful)
    best = replace(point.solution(), state=None)  # the state is large, and no start for another solve
    if problem.value(best) <= problem.datafit.least:  # as where a constant puts every row on a flat part of the loss
        return best
    best_gap = math.inf
    best_estimate = math.inf
    idle = 0
    patience = _CAREFUL_PATIENCE if careful else _PATIENCE
    milestone = math.inf
    halved_at = 0
    for n_iter in range(1, max_iter + 1):
        if idle == patience or n_iter > halved_at + _LONGEST_CRAWL or not point.advance():
            return replace(best, n_iter=n_iter, status="stalled")
        scale = max(abs(point.value()), problem.negligible)
        estimate = point.complementarity + point.model_error
        if estimate < milestone / 2:
            milestone = estimate
            halved_at = n_iter
        if estimate > max(10 * tol, 1e-8) * scale > 0:  # the estimate is cheap, and the gap is seldom far below it
            if best_gap == math.inf and estimate < best_estimate:
                best = replace(point.solution(), state=None)
                best_estimate = estimate
            continue
        solution = point.solution()
        solution = replace(solution, bound=bound_of(problem, solution)[0])
        gap = gap_of(problem, solution)
        if gap <= tol:
            return replace(solution, n_iter=n_iter)
        rounding_limited = point.complementarity < 0.1 * gap * scale
        if rounding_limited:
            point.system.refinements = 2
        idle = idle + 1 if rounding_limited and gap > 0.9 * best_gap else 0
        if gap < best_gap:
            best = solution
            best_gap = gap
    return replace(best, n_iter=max_iter, status="limit reached")
