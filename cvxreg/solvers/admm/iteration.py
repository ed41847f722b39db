"""ADMM in Douglas-Rachford form, between the objective and the graph r = X w + Q v - y.

From a point (a, b), one iteration takes the objective's proximal point (r, w), reflects (a, b) in it, projects the
reflection on the graph, and moves (a, b) by the difference between that projection and (r, w). Distances are
sigma (|r|_c^2 + rho |scales * w|^2). The proximal point has exact zeros, and its slopes go to the certificate.
"""

import math
from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.admm.anderson import Anderson
from cvxreg.solvers.admm.projection import projection_for
from cvxreg.solvers.admm.proximal import Proximal, ProximalPoint
from cvxreg.solvers.certify.bound import lower_bound, relative_gap
from cvxreg.solvers.problem import Problem, Solution, Status

ITERATIONS_IN_A_STEP = 8  # between certificates, each of which costs about two iterations
_RELAXATION = 1.6  # the usual choice, between the plain method's 1 and the edge of stability at 2
_FIRST_RHO = 0.3  # for columns of unit size, before any coefficient shows a better one
_FAR = 0.5  # a start with this gap may have far too small a w, and so show far too large a rho
_STIFFEST = 30.0  # sigma, over the loss's own curvature, when the residuals vanish
_STIFFEST_L2 = 300.0  # with less, the last rows of a nearly interpolating l2 fit creep onto their kinks
_DRIFT = 4.0  # sigma or rho may be off by this factor before it is worth a restart


def solve_admm(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """The best point met on the way to a certified relative gap of `tol`. It gives up once that seems out of reach."""
    problem = problem.in_double_precision()
    best = point = _Certified(problem, _cold_start(problem) if start is None else start)
    gaps = [point.gap]
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            splitting = _Splitting(problem, point)
            for n_iter in range(1, max_iter + 1):
                point = _Certified(problem, splitting.step(point))
                best = point if point.gap < best.gap or n_iter == 1 else best
                gaps.append(best.gap)
                if best.gap <= tol or _is_hopeless(gaps, tol, max_iter):
                    break
    except (FloatingPointError, np.linalg.LinAlgError):
        pass  # the data is beyond this method; the best point so far says how far
    n_iter = len(gaps) - 1
    status: Status = "solved" if best.gap <= tol else "limit reached" if n_iter == max_iter else "stalled"
    return replace(best.solution, n_iter=n_iter, status=status)


def _is_hopeless(gaps: list[float], tol: float, max_iter: int) -> bool:
    """Whether, at the rate of the later half of the steps, twice the steps left would not reach `tol`."""
    done = len(gaps) - 1
    if done < max(3, max_iter // 4):
        return False
    rate = (gaps[-1] / gaps[done // 2]) ** (1 / (done - done // 2))
    return not gaps[-1] * rate ** (2 * (max_iter - done)) <= tol


def _cold_start(problem: Problem) -> Solution:
    slopes = problem.datafit.spline.derivatives(-problem.y)[1]
    multiplier = problem.objective.penalty_weights[0] or float(problem.weights @ np.abs(slopes))
    return Solution(np.zeros(problem.X.shape[1]), np.zeros(problem.Q.shape[1]), slopes, multiplier)


class _Certified:
    """A solution, with what its certificate worked out in double precision."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        self.solution = solution
        self.r = problem.residuals(solution)
        self.t = problem.region.reach(solution.coef)
        bound, self.gradient = lower_bound(problem, solution.slopes, solution.multiplier)
        value = problem.objective.value(self.r, self.t, problem.weights)
        self.gap = relative_gap(value, bound, problem.negligible)


class _Splitting:
    """The iteration, on x = (sqrt(c) a, scales * b, v, A v). The last projection v is where the next one starts."""

    _x: Array
    _proximal: Proximal
    _anderson: Anderson

    def __init__(self, problem: Problem, start: _Certified) -> None:
        self._problem = problem
        self._projection = projection_for(problem, start.solution.state)
        self._sigma = self._rho = math.nan

    def step(self, point: _Certified) -> Solution:
        """Iterate on from `point`, the result of the last step."""
        problem = self._problem
        projection = self._projection
        self._retune(point)
        # Products are taken of the small difference from this pair, which keeps single precision's errors small too.
        anchor = projection.root * problem.project_out(point.solution.slopes) / self._sigma
        anchor_product = point.gradient / (projection.scales * self._sigma)
        for _ in range(ITERATIONS_IN_A_STEP):
            proximal = self._iterate(anchor, anchor_product)
        v = problem.Q.T @ (problem.weights * proximal.r) - projection.along_Q @ proximal.w
        return Solution(proximal.w, v, proximal.slopes, proximal.multiplier, state=projection)

    def _iterate(self, anchor: Array, anchor_product: Array) -> ProximalPoint:
        projection = self._projection
        root = projection.root
        n, k = self._problem.X.shape
        x = self._x
        a, b, v, Av = x[:n], x[n : n + k], x[n + k : -n], x[-n:]
        proximal = self._proximal.at(a / root, b / projection.scales)
        r = root * proximal.r
        w = projection.scales * proximal.w

        # One preconditioned step on  min_v |misfit|^2 + rho |v - (2 w - b)|^2,  the projection of the reflection.
        misfit = projection.project_out(2 * r - a + root * self._problem.y - Av)
        descent = projection.transposed_times(misfit + anchor) - anchor_product + self._rho * (2 * w - b - v)
        dv = projection.solve(descent)
        dAv = projection.times(dv)
        change = np.concatenate([r - a - misfit + dAv, v + dv - w, dv, dAv])
        change[: n + k if projection.is_exact else None] *= _RELAXATION
        self._x = self._anderson.next(self._x, change)
        return proximal

    def _retune(self, point: _Certified) -> None:
        """Restart from `point` if it shows better penalties: those that match the sizes of primal and dual."""
        problem = self._problem
        projection = self._projection
        solution = point.solution
        c = problem.weights
        u = solution.slopes
        g = problem.ball.projected(point.gradient, solution.multiplier)  # a subgradient of the reach's penalty

        size = math.sqrt(c @ point.r**2)
        stiffest = _STIFFEST_L2 if problem.ball.euclidean else _STIFFEST
        sigma = math.sqrt(c @ u**2) / (max(size, math.hypot(size, point.t) / stiffest) or 1.0) or 1.0
        used = solution.coef != 0
        dual_size = np.linalg.norm((g / projection.scales)[used])
        rho = dual_size / np.linalg.norm(projection.scales * solution.coef) / sigma if dual_size else _FIRST_RHO
        if math.isnan(self._rho) and point.gap > _FAR:
            rho = min(rho, _FIRST_RHO)
        rho = max(rho, projection.least_rho)
        if _is_near(sigma, self._sigma) and _is_near(rho, self._rho):
            return
        if not _is_near(rho, self._rho):
            projection.factorise(rho)
            self._rho = rho
        self._sigma = sigma

        m = sigma * self._rho * projection.scales**2
        self._proximal = Proximal(problem, sigma, m, solution.multiplier)
        a = projection.root * (point.r + u / sigma)
        b = projection.scales * (solution.coef - g / m)
        Av = projection.project_out(projection.root * (point.r + problem.y))
        self._x = np.concatenate([a, b, projection.scales * solution.coef, Av])
        weights = [np.ones_like(a), np.full_like(b, math.sqrt(self._rho))]
        self._anderson = Anderson(np.concatenate(weights + [np.ones_like(b)] * (not projection.is_exact)), len(self._x))


def _is_near(a: float, b: float) -> bool:
    return 1 / _DRIFT <= a / b <= _DRIFT
