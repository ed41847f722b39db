"""Each linear method as a CVXPY problem in the user's units. The CVXPY solver takes the same parts, and scales them."""

import cvxpy as cp
import numpy as np

from cvxreg.arrays import Array, Matrix
from cvxreg.objectives import Objective
from cvxreg.perturbation import Ball


def cvxpy_problem(objective: Objective, X: Matrix, y: Array, c: Array, ball: Ball, fit_intercept: bool) -> cp.Problem:
    """Minimise objective(r, t) subject to r = X w + b - y and t >= |radii * w|_q.

    With r and t as variables, X and the norm appear once, instead of once in every row's term.
    """
    w = cp.Variable(X.shape[1], name="w")
    b = cp.Variable(name="b") if fit_intercept else 0.0
    r = cp.Variable(len(y), name="r")
    t = cp.Variable(name="t")
    cost, cost_constraints = objective.formulation(r, t, c, unit=1.0)
    reach, reach_constraints = norm(cp.multiply(ball.radii, w), ball.dual_norm)
    return cp.Problem(cp.Minimize(cost), [r == X @ w + b - y, t >= reach, *cost_constraints, *reach_constraints])


def norm(x: cp.Expression, q: float) -> tuple[cp.Expression, list]:
    """|x|_q, and any cones that define it."""
    if q == np.inf or ((2 * q).is_integer() and q <= 8):  # a few second-order cones, which any conic solver takes
        return cp.norm(x, q), []
    # |x|_q <= a exactly if n |x_j|^q <= s_j a^(q - 1) for shares s with mean a. In CVXPY's form they sum to a instead,
    # and Clarabel stalls more often.
    shares = cp.Variable(x.size, name="shares")
    a = cp.Variable(name="norm")
    return a, [cp.PowCone3D(shares, a * np.ones(x.size), x.size ** (1 / q) * x, 1 / q), cp.mean(shares) == a]
