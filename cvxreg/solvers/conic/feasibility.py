"""By how much a point misses its constraints. They are evaluated at the point, whatever a solver has said of it."""

import math

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.formulation import Conditions
from cvxreg.solvers.conic.clarabel import run_clarabel
from cvxreg.solvers.conic.scaling import balanced_constraint, in_own_units
from cvxreg.solvers.problem import SolverError, Status

FEASIBLE = 1e-6  # the largest violation that a fit may have, as a share of the row's size
_TOL = 1e-9  # of the search for a user's own variables
_MAX_ITER = 100


def coefficient_sizes(coef: Array, units: Array) -> Array:
    """The size of each w_j in a constraint: its unit, but no more than the largest |w|, and no less than |w_j|.

    A column of tiny values has a huge unit, beside which sum(w) = 1 would hold at w = 0.
    """
    return np.clip(units, np.abs(coef), np.abs(coef).max())


def violation(constraints: list[cp.Constraint], sizes: dict[int, float | Array]) -> float:
    """The worst row's miss at the variables' values, as a share of that row's size at variables of these `sizes`."""
    with np.errstate(all="ignore"):  # not `residual`, whose sign depends on CVXPY's version
        misses = [np.max(balanced_constraint(constraint, sizes)[0].violation()) for constraint in constraints]
    return math.inf if np.isnan(misses).any() else float(max(misses, default=0.0))


def violation_at(conditions: Conditions, coef: Array, units: Array) -> float:
    """The `violation` of the constraints at w, and of the domains of their formulas and of the penalty."""
    if not np.isfinite(coef).all():
        return math.inf
    sizes = coefficient_sizes(coef, units)
    point = np.divide(coef, sizes, out=np.zeros_like(coef), where=sizes > 0)
    v = cp.Variable(len(coef))
    penalty, constraints = conditions.formulation(cp.multiply(sizes, v))
    constraints = in_own_units(with_domains(cp.Problem(cp.Minimize(penalty), constraints)), [v])
    if any(x is not v for constraint in constraints for x in constraint.variables()):
        # Any values of a user's own variables that meet the constraints will do. Try those of the nearest feasible w.
        sized = [balanced_constraint(each)[0] for each in constraints]
        nearest = cp.Problem(cp.Minimize(cp.norm_inf(v - point)), sized)
        try:
            run_clarabel(nearest, _TOL, _MAX_ITER)
        except SolverError:
            return math.inf
    v.value = point
    return violation(constraints, {})


def can_be_met(conditions: Conditions, n_features: int) -> bool:
    """Whether Clarabel finds a w that meets the constraints, without the data."""
    w = cp.Variable(n_features)
    penalty, constraints = conditions.formulation(w)
    constraints = with_domains(cp.Problem(cp.Minimize(penalty), constraints))
    try:
        run_clarabel(cp.Problem(cp.Minimize(cp.norm_inf(w)), constraints), _TOL, _MAX_ITER)
    except SolverError:
        return False
    return violation(constraints, {w.id: np.abs(w.value).max()}) <= FEASIBLE


def with_domains(program: cp.Problem) -> list[cp.Constraint]:
    """The constraints, and those that the formulas imply. CVXPY would evaluate inv_pos(-1) as -1."""
    formulas = [program.objective.expr, *(arg for constraint in program.constraints for arg in constraint.args)]
    return [*program.constraints, *(constraint for formula in formulas for constraint in formula.domain)]


def no_feasible_point(status: Status) -> SolverError:
    if status == "limit reached":
        return SolverError("max_iter ended the solve before it met the constraints. Raise max_iter.")
    return SolverError(
        "Clarabel's point misses a constraint, or lies outside the domain of a constraint or the penalty. "
        "Try standardised features and a standardised y."
    )
