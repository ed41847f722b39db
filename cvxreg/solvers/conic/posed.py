"""A problem that a user has written in CVXPY. All that is known of it is what Clarabel says."""

import cvxpy as cp
import numpy as np

from cvxreg.solvers.certify.bound import relative_gap
from cvxreg.solvers.conic.clarabel import run_clarabel
from cvxreg.solvers.problem import Fit


def solve_posed(program: cp.Problem, tol: float, max_iter: int) -> Fit:
    """The variables "w" and "b" at the optimum, with the gap to the objective of Clarabel's dual point."""
    if not (isinstance(program, cp.Problem) and isinstance(program.objective, cp.Minimize) and program.is_dcp()):
        raise ValueError("`problem` must return a cvxpy.Problem that minimises, and is convex by CVXPY's rules.")
    variables = program.var_dict
    if "w" not in variables:
        raise ValueError('The CVXPY problem that `problem` returns must have the coefficients as its variable "w".')
    status, n_iter, bound = run_clarabel(program, tol, 1.0, max_iter)
    if 0 < abs(program.value) < 1 and relative_gap(program.value, bound, 0.0) > 10 * tol:
        status, n_iter, bound = run_clarabel(program, tol, abs(program.value), max_iter)
    value = float(program.value)
    intercept = np.asarray(variables["b"].value).item() if "b" in variables else 0.0
    gap = relative_gap(value, bound, 0.0)
    return Fit(variables["w"].value, intercept, np.zeros(0), 0.0, None, "cvxpy", n_iter, status, bound, value, gap)
