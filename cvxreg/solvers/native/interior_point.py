"""Step from an interior point until the certificate is met, or until rounding stops all progress."""

import math
from dataclasses import replace

from cvxreg.solvers.certificate import gap_of, lower_bound
from cvxreg.solvers.native.point import Point, can_pivot
from cvxreg.solvers.problem import Problem, Solution

_PATIENCE = 3  # steps that rounding may spoil in a row
_CAREFUL_PATIENCE = 10  # in the last try, since a start far from feasible looks like rounding for a few steps
_LONGEST_CRAWL = 50  # steps without halving the complementarity; a sound solve takes fewer in all
_UNEVEN = 1e3  # a ratio of weights that can jam an ordinary solve
_NEAR_MISS = 100  # times the aim, which is still a tenth of the user's tolerance


def interior_point(
    problem: Problem, tol: float, max_iter: int, start: Solution | None = None, careful: bool = False
) -> Solution:
    """The best point met on the way to a certified relative gap of `tol`.

    A solve that stalls well short of that is repeated from cold and with more care, if that could end otherwise.
    """
    first, gap = _follow_path(Point(problem, start, careful), tol, max_iter)
    uneven = problem.weights.max() > _UNEVEN * problem.weights.min()
    could_differ = start is not None or (not careful and (uneven or can_pivot(problem)))
    if first.status != "stalled" or gap <= _NEAR_MISS * tol or not could_differ:
        return first
    second, second_gap = _follow_path(Point(problem, None, careful=True), tol, max_iter)
    n_iter = first.n_iter + second.n_iter
    if second_gap <= tol:
        return replace(second, n_iter=n_iter)
    primal = min(first, second, key=problem.value)
    dual = max(first, second, key=lambda solution: lower_bound(problem, solution.slopes)[0])
    return replace(dual, coef=primal.coef, free=primal.free, n_iter=n_iter, status="stalled", state=None)


def _follow_path(point: Point, tol: float, max_iter: int) -> tuple[Solution, float]:
    """The point with the least gap, and that gap. Until a gap has been measured, the one with the least estimate."""
    problem = point.problem
    best = replace(point.solution(), state=None)  # the state is large, and no start for another solve
    if problem.value(best) <= problem.objective.least:  # as where a constant puts every row on a flat part of the loss
        return best, 0.0
    best_gap = math.inf
    best_estimate = math.inf
    idle = 0
    patience = _CAREFUL_PATIENCE if point.careful else _PATIENCE
    milestone = math.inf
    halved_at = 0
    for n_iter in range(1, max_iter + 1):
        if idle == patience or n_iter > halved_at + _LONGEST_CRAWL or not point.advance():
            return replace(best, n_iter=n_iter, status="stalled"), best_gap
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
        gap = gap_of(problem, solution, lower_bound(problem, solution.slopes)[0])
        if gap <= tol:
            return replace(solution, n_iter=n_iter), gap
        rounding_limited = point.complementarity < 0.1 * gap * scale
        if rounding_limited:
            point.system.refinements = 2
        idle = idle + 1 if rounding_limited and gap > 0.9 * best_gap else 0
        if gap < best_gap:
            best = solution
            best_gap = gap
    return replace(best, n_iter=max_iter, status="limit reached"), best_gap
