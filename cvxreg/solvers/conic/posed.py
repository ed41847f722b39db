"""A problem that a user has written in CVXPY. All that is known of it is what Clarabel says."""

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.certify.bound import relative_gap
from cvxreg.solvers.conic.clarabel import run_clarabel
from cvxreg.solvers.conic.feasibility import FEASIBLE, coefficient_sizes, no_feasible_point, violation, with_domains
from cvxreg.solvers.conic.scaling import balanced, balanced_constraint, own_units
from cvxreg.solvers.result import Fit


def solve_posed(program: cp.Problem, w_units: Array, y_unit: float, tol: float, max_iter: int) -> Fit:
    """The variables "w" and "b" at the optimum, with the gap to the objective of Clarabel's dual point.

    The variables of `cvxpy_problem` are put in these units. A point that misses a constraint sets w's for a retry.
    """
    if not (isinstance(program, cp.Problem) and isinstance(program.objective, cp.Minimize) and program.is_dcp()):
        raise ValueError("`problem` must return a cvxpy.Problem that minimises, and is convex by CVXPY's rules.")
    variables = program.var_dict
    if "w" not in variables:
        raise ValueError('The CVXPY problem that `problem` returns must have the coefficients as its variable "w".')
    units: dict[str, float | Array] = {"w": w_units, **dict.fromkeys(("b", "r", "t", "worst"), y_unit)}
    for x in program.variables():
        if x.name() in units and x is not variables[x.name()]:
            raise ValueError(f'Two variables of the problem are named "{x.name()}". Give your own another name.')
    named = {x: units[name] for name, x in variables.items() if name in units}
    w = variables["w"]
    for _ in range(2):
        scaled = _scaled(named)
        own = own_units([constraint.tree_copy(scaled) for constraint in program.constraints], list(named))
        fit = _solve(program, named | own, tol, max_iter)
        if fit.coef.any():
            named[w] = coefficient_sizes(fit.coef, w_units)
        sizes = {x.id: unit for x, unit in (named | own).items()}
        if np.isfinite(fit.objective) and violation(with_domains(program), sizes) <= FEASIBLE:
            return fit
    raise no_feasible_point(fit.status)


def _scaled(units: dict[cp.Variable, float | Array]) -> dict[int, cp.Expression]:
    return {id(x): cp.multiply(unit, x) for x, unit in units.items() if x.bounds is None}


def _solve(given: cp.Problem, units: dict[cp.Variable, float | Array], tol: float, max_iter: int) -> Fit:
    """Solve in these units, and leave the point in the variables of `given`."""
    scaled = _scaled(units)
    cost, scale = balanced(given.objective.expr.tree_copy(scaled))
    constraints = [balanced_constraint(constraint.tree_copy(scaled))[0] for constraint in given.constraints]
    program = cp.Problem(cp.Minimize(cost), constraints)

    status, n_iter, bound = run_clarabel(program, tol, max_iter)
    value = scale * float(program.value)
    for x in units:
        x.save_value(x.tree_copy(scaled).value)
    variables = given.var_dict
    intercept = np.asarray(variables["b"].value).item() if "b" in variables else 0.0
    gap = relative_gap(value, scale * bound, 0.0)
    return Fit(variables["w"].value, intercept, "cvxpy", n_iter, status, bound=scale * bound, objective=value, gap=gap)
