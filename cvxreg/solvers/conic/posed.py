"""A problem that a user has written in CVXPY. All that is known of it is what Clarabel says."""

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.certify.bound import relative_gap
from cvxreg.solvers.conic.clarabel import require_met, run_clarabel
from cvxreg.solvers.conic.scaling import balanced, balanced_constraint
from cvxreg.solvers.problem import Fit


def solve_posed(program: cp.Problem, spreads: Array, y_unit: float, tol: float, max_iter: int) -> Fit:
    """The variables "w" and "b" at the optimum, with the gap to the objective of Clarabel's dual point.

    The variables of `cvxpy_problem` are put in the units that the `spreads` of X's columns and `y_unit` suggest.
    """
    if not (isinstance(program, cp.Problem) and isinstance(program.objective, cp.Minimize) and program.is_dcp()):
        raise ValueError("`problem` must return a cvxpy.Problem that minimises, and is convex by CVXPY's rules.")
    variables = program.var_dict
    if "w" not in variables:
        raise ValueError('The CVXPY problem that `problem` returns must have the coefficients as its variable "w".')
    units = dict.fromkeys(("b", "r", "t", "worst"), y_unit) | {"w": y_unit / np.where(spreads > 0, spreads, 1.0)}
    scaled = {id(x): cp.multiply(units[name], x) for name, x in variables.items() if name in units and x.bounds is None}
    cost, scale = balanced(program.objective.expr.tree_copy(scaled))
    constraints = [balanced_constraint(constraint.tree_copy(scaled)) for constraint in program.constraints]
    program = cp.Problem(cp.Minimize(cost), constraints)

    status, n_iter, bound = run_clarabel(program, tol, 1.0, max_iter)
    if 0 < abs(program.value) < 1 and relative_gap(program.value, bound, 0.0) > 10 * tol:
        status, n_iter, bound = run_clarabel(program, tol, abs(program.value), max_iter)
    if status != "limit reached":
        require_met(constraints, tol)
    coef = variables["w"].tree_copy(scaled).value
    intercept = np.asarray(variables["b"].tree_copy(scaled).value).item() if "b" in variables else 0.0
    value = scale * float(program.value)
    gap = relative_gap(value, scale * bound, 0.0)
    return Fit(coef, intercept, np.zeros(0), 0.0, None, "cvxpy", n_iter, status, scale * bound, value, gap)
