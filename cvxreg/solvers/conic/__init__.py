"""The definition of every method: a CVXPY problem, solved by Clarabel."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from cvxreg.formulation import Conditions, Units, cvxpy_problem
from cvxreg.solvers.conic.clarabel import InfeasibleError, run_clarabel
from cvxreg.solvers.conic.feasibility import can_be_met, coefficient_sizes, no_feasible_point
from cvxreg.solvers.conic.scaling import balanced, balanced_constraint, in_own_units
from cvxreg.solvers.problem import Problem, Solution


def solve_conic(
    problem: Problem, tol: float, max_iter: int, start: Solution | None = None, sizes: Solution | None = None
) -> Solution:
    """Solve in units in which every variable and the objective are about 1, if the fit is not far better than w = 0.

    Clarabel takes no `start`. An earlier solution may show the `sizes` of w.
    """
    c = problem.weights
    y_unit = problem.unit
    spreads = problem.beyond_Q()[1]
    if not np.isfinite(spreads).all():
        raise ValueError("The squares of the features overflow. Scale X down.")
    effects = problem.region.effects(spreads / y_unit, y_unit)
    w_unit = 1 / np.where(effects > 0, effects, 1.0)
    conditions = problem.conditions or Conditions()
    if sizes is not None and sizes.coef.any():
        w_unit = coefficient_sizes(sizes.coef, w_unit)
    units = Units(w_unit, y_unit)
    program = cvxpy_problem(problem.objective, problem.X, problem.Q, problem.y, c, problem.region, conditions, units)
    cost, scale = balanced(program.objective.expr)
    equation, cone, *others = program.constraints
    ours = [*equation.variables(), *cone.variables()]  # by its name, a variable of the user's could pass for one
    if conditions.constraints:
        others = in_own_units(others, [*ours, *cost.variables()])
    # The user's own formulas are in the user's units.
    sized = [balanced_constraint(each) if problem.conditions else (each, 1.0) for each in (cone, *others)]
    program = cp.Problem(cp.Minimize(cost), [equation, *(each for each, _ in sized)])
    try:
        status, n_iter, dual_value = run_clarabel(program, tol, max_iter)
    except InfeasibleError as error:  # which Clarabel also says of a problem whose numbers are too far apart
        if problem.conditions and can_be_met(conditions, len(w_unit)):
            raise no_feasible_point("stalled") from error
        raise

    values = {"w": np.zeros(0), "b": np.zeros(0)} | {x.name(): x.value for x in ours}
    coef = units.w * values["w"]
    used = problem.region.reach(coef)
    if used > problem.objective.limit:  # Clarabel meets constraints only to its tolerance
        coef *= problem.objective.limit / used
    slopes = -equation.dual_value * scale / (y_unit * c)
    multiplier = float(sized[0][0].dual_value / sized[0][1] * scale / y_unit)
    # Dividing by a tiny weight magnifies the solver's error. Chords on either side of r ± t enclose the true slope.
    L = problem.datafit.value
    r = y_unit * values["r"]
    step = y_unit * values["t"] + y_unit
    with np.errstate(all="ignore"):
        low, high = ((L(r + 2 * h) - L(r + h)) / h for h in (-step, step))
    slopes = np.fmin(np.fmax(slopes, low), high)
    solution = Solution(coef, y_unit * values["b"], slopes, multiplier, n_iter, status, solver="cvxpy")
    if problem.linear:
        theirs = sized[len(sized) - problem.linear.n_constraints :]
        z = problem.linear.multipliers([scale * each.dual_value / size for each, size in theirs])
        return replace(solution, z=z)
    has_no_dual = problem.conditions or problem.datafit.needs_cvxpy  # that we can evaluate
    return replace(solution, bound=scale * dual_value, is_estimate=True) if has_no_dual else solution
