"""The interpolant of least reach, to which a fit of wide data tends as gamma falls.

On the way there the price of reach gets lost beside the loss, and a solver may stall. But the limit

    minimise |x|_q  subject to  A x = y,    for x = radii * w and A = X / radii, both sides beyond the free columns,

has neither gamma nor the loss in it. With A = U S V' its constraint reads V'x = S^-1 U'y, which is well scaled.
"""

import math

import numpy as np

from cvxreg.base.arrays import EPS, Array, dense
from cvxreg.base.compensated import compensated_residuals
from cvxreg.losses import Absolute
from cvxreg.objectives import Smooth
from cvxreg.solvers.driver import Settings, ranked, solve
from cvxreg.solvers.problem import Problem, Solution
from cvxreg.uncertainty.region import Region

_LARGEST = 4e6  # entries of X, of which an SVD takes about a second
_REFINEMENTS = 2  # at so low a price, even a residual's last digits show in the objective
_STEP = 1e-5  # relative, for a central difference that keeps ten digits


def may_interpolate(problem: Problem) -> bool:
    """Whether the interpolant is allowed, cheap, and likely to exist. Duplicate rows need no column of their own."""
    n, k = problem.X.shape
    width = k + problem.free.shape[1]
    allowed = problem.objective.limit == math.inf and not problem.region.bounded.any()
    return allowed and k > 0 and n <= 2 * width and n * width <= _LARGEST


def interpolant(problem: Problem, settings: Settings) -> Solution | None:
    """The interpolant, with the slopes that it would have if it were optimal. It comes without a bound."""
    X = dense(problem.X).astype(np.float64)
    c = problem.weights
    radii = problem.region.radii
    beyond_free = np.linalg.qr(problem.free, mode="complete")[0][:, problem.free.shape[1] :]
    U, S, Vt = np.linalg.svd(beyond_free.T @ X / radii, full_matrices=False)
    kept = 4 * EPS * S.max(initial=0) < S
    whitening = (beyond_free @ U[:, kept] / S[kept]).T
    if not (target := whitening @ problem.y).any():
        return None
    x, multipliers, solution = _least_norm(Vt[kept], target, problem.region.with_radii(np.ones_like(radii)), settings)

    def model(x: Array) -> tuple[Array, Array]:
        return x / radii, problem.free.T @ (c * (problem.y - X @ (x / radii)))

    for _ in range(_REFINEMENTS):  # each x_j moves in proportion to its size, so zeros stay zeros
        r = compensated_residuals(np.column_stack([X, problem.free]), np.concatenate(model(x)), 0.0, problem.y)
        x -= np.abs(x) * np.linalg.lstsq(Vt[kept] * np.abs(x), whitening @ r)[0]
    coef, free = model(x)
    price = _price_of_reach(problem, problem.region.reach(coef))
    slopes = price * (multipliers @ whitening) / c
    return Solution(coef, free, slopes, price, solution.n_iter, solver=solution.solver)


def _least_norm(Vt: Array, target: Array, region: Region, settings: Settings) -> tuple[Array, Array, Solution]:
    """The x of least reach with V'x = target, the multipliers of those equations, and the solve that found them.

    No multiplier exceeds sqrt(k) for k columns, so an absolute loss that is steeper than that is an exact penalty.
    """
    n, k = Vt.shape
    tau = 1 / (2 * n * math.sqrt(k))
    unit = np.abs(target).max()
    c = np.full(n, 1 / n)
    problem = Problem(Vt, np.zeros((n, 0)), target / unit, c, region, Smooth(Absolute(), tau), 0.0)
    solution = solve(problem, ranked(problem, settings.solver)[0], settings)
    return unit * solution.coef, c * solution.slopes / tau, solution


def _price_of_reach(problem: Problem, t: float) -> float:
    """The objective's slope in t, at zero residuals."""
    low, high = (problem.objective.value(np.zeros(1), t * (1 + step), np.ones(1)) for step in (-_STEP, _STEP))
    return (high - low) / (2 * _STEP * t)
