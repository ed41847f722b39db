"""A shortcut for many rows and a differentiable loss: replace the rows by their second-order model.

Around z0 = (v0, w0), with g the gradient and H = R'R the Hessian of sum_i c_i L(r_i), that model is

    |R z - b|^2 / 2 + constant,    b = R z0 - R'^-1 g,

a least-squares problem with as many rows as columns, which the interior-point method solves at little cost. Repeating
this is the proximal Newton method.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from cvxreg.base.arrays import Array, blocks, gram_matrix
from cvxreg.datafits import ResidualDatafit
from cvxreg.losses import Squared
from cvxreg.solvers.certify.bound import lower_bound, relative_gap
from cvxreg.solvers.native.interior_point import interior_point
from cvxreg.solvers.native.system import cholesky, products
from cvxreg.solvers.problem import Problem, Solution

_STEPS = 12  # a sound run takes three to six
_FEWEST_ROWS = 2000  # below which the inner solves cost more than they save
_ROWS_PER_COLUMN = 20


def compressible(problem: Problem) -> bool:
    """Whether the rows are many, and their cost is a function of r alone with L'(0) = 0 and finite L''(0)."""
    objective = problem.objective
    datafit = objective.datafit
    n, p = problem.X.shape
    if objective.attacks_rows or not datafit.has_derivatives or datafit.loss.dead_zone:
        return False
    if n < max(_FEWEST_ROWS, _ROWS_PER_COLUMN * (p + problem.Q.shape[1])):
        return False
    with np.errstate(all="ignore"):
        slope, curvature = datafit.loss.derivatives(np.zeros(1))
    return bool(slope[0] == 0 and 0 < curvature[0] < np.inf)


def solve_compressed(problem: Problem, tol: float, max_iter: int) -> Solution | None:
    """A solution with a certified gap of at most `tol`, or None if a few steps do not reach one."""
    k = problem.Q.shape[1]
    z = np.zeros(k + problem.X.shape[1])
    r = -problem.y
    gap = 1.0
    n_iter = 0
    for _ in range(min(_STEPS, max_iter)):
        slopes, curvature = _derivatives(problem, r)
        try:
            R, b = _model(problem, z, slopes, curvature)
        except linalg.LinAlgError:
            return None
        accuracy = max(tol / 10, gap**2 / 1000)  # Newton's method squares the gap, and the model need do little better
        inner = _minimise_model(problem, R[k:, k:], b[k:], accuracy, max_iter)
        n_iter += inner.n_iter

        # R is upper triangular, so v zeroes the first k residuals of the model, whatever w is.
        target = np.append(np.linalg.solve(R[:k, :k], b[:k] - R[:k, k:] @ inner.coef), inner.coef)
        # The model's slopes, where its residuals are those of the inner dual point, inherit that point's feasibility.
        residuals = np.append(np.zeros(k), inner.slopes / np.sqrt(2 * len(inner.slopes)))
        slopes += curvature * _apply(problem, linalg.solve_triangular(R, b + residuals) - z)
        np.clip(slopes, *problem.datafit.loss.slope_range, out=slopes)
        del curvature
        if (moved := _backtrack(problem, z, r, target - z, tol)) is None:
            return None
        z, r, value = moved
        gap = relative_gap(value, lower_bound(problem, slopes, inner.multiplier)[0], problem.negligible)
        if gap <= tol:
            return Solution(z[k:], z[:k], slopes, inner.multiplier, n_iter)
    return None


def _derivatives(problem: Problem, r: Array) -> tuple[Array, Array]:
    """L'(r) and L''(r), from the right half of the loss and L(-r) = L(k r)."""
    loss = problem.datafit.loss
    cap = loss.slope_range[1]
    slopes = np.empty_like(r)
    curvature = np.empty_like(r)
    curved = np.empty_like(r, dtype=bool)
    for rows in blocks(len(r), 1):
        side = np.where(r[rows] < 0, -(problem.datafit.skew or 1.0), 1.0)
        first, second = loss.derivatives(side * r[rows])
        curved[rows] = first < cap
        slopes[rows] = side * np.minimum(first, cap)
        curvature[rows] = side**2 * second * curved[rows]
    if np.count_nonzero(curved) < 5 * (problem.X.shape[1] + problem.Q.shape[1]):
        # Too few rows bend to show the curvature. L'(r) / r, as in reweighted least squares, gives a safe step.
        np.divide(slopes, r, out=curvature, where=~curved)
    return slopes, curvature


def _model(problem: Problem, z: Array, slopes: Array, curvature: Array) -> tuple[Array, Array]:
    """R and b."""
    X = problem.X
    Q = problem.Q
    c = problem.weights
    k = Q.shape[1]
    D = c * curvature
    H = np.zeros((len(z), len(z)), order="F")
    H[:k, :k] = gram_matrix(Q, D)
    if X.shape[1]:
        H[k:, k:], mixed = products(X, D, Q.T * D)
        H[k:, :k] = mixed.T
    R = np.tril(cholesky(H, np.zeros(len(z)))).T
    g = np.append((c * slopes) @ Q, problem.gradient(slopes))
    return R, R @ z - linalg.solve_triangular(R, g, trans="T")


def _minimise_model(problem: Problem, R: Array, b: Array, tol: float, max_iter: int) -> Solution:
    """Minimise |R w - b|^2 / 2 + penalty(t), written as a mean of squares."""
    size = len(b)
    if not size:  # all columns are unpenalised, and this is Newton's method
        return Solution(b, b, b, problem.objective.penalty_weights[0], n_iter=1)
    root = np.sqrt(size / 2)
    objective = replace(problem.objective, datafit=ResidualDatafit(Squared()))
    weights = np.full(size, 1 / size)
    small = replace(problem, X=root * R, y=root * b, Q=R[:, :0], weights=weights, objective=objective)
    return interior_point(small, tol, max_iter)


def _backtrack(problem: Problem, z: Array, r: Array, dz: Array, tol: float) -> tuple[Array, Array, float] | None:
    """z, r and the objective after the longest of the steps dz, dz / 2, ... that does not raise the objective."""
    k = problem.Q.shape[1]
    dr = _apply(problem, dz)

    def value(length: float) -> float:
        return problem.objective.value(r + length * dr, problem.region.reach((z + length * dz)[k:]), problem.weights)

    before = value(0)
    for length in 0.5 ** np.arange(10):
        if (after := value(length)) <= before + tol * abs(before):
            return z + length * dz, r + length * dr, after
    return None


def _apply(problem: Problem, z: Array) -> Array:
    k = problem.Q.shape[1]
    return problem.Q @ z[:k] + problem.X @ z[k:]
