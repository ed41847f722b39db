"""Step from an interior point until the certificate is met, or until rounding stops all progress."""

import math
from dataclasses import replace

from cvxreg.solvers.certificate import gap_of, lower_bound
from cvxreg.solvers.native.point import Point
from cvxreg.solvers.problem import Problem, Solution

_PATIENCE = 3  # steps that rounding may spoil in a row


def interior_point(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """The best point met on the way to a certified relative gap of `tol`."""
    point = Point(problem, start)
    best = None
    best_gap = math.inf
    idle = 0
    for n_iter in range(1, max_iter + 1):
        if idle == _PATIENCE or not point.advance():
            return replace(best or point.solution(), n_iter=n_iter, status="stalled")
        scale = max(abs(point.value()), problem.negligible)
        estimate = point.complementarity + point.model_error
        if estimate > max(10 * tol, 1e-8) * scale > 0:  # the estimate is cheap, and the gap is seldom far below it
            continue
        solution = point.solution()
        gap = gap_of(problem, solution, lower_bound(problem, solution.slopes)[0])
        if gap <= tol:
            return replace(solution, n_iter=n_iter)
        rounding_limited = point.complementarity < 0.1 * gap * scale
        if rounding_limited:
            point.system.refinements = 2
        idle = idle + 1 if rounding_limited and gap > 0.9 * best_gap else 0
        if gap < best_gap:
            best = solution
            best_gap = gap
    return replace(best or point.solution(), n_iter=max_iter, status="limit reached")
