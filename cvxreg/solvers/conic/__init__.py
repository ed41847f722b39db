"""The definition of every method: a CVXPY problem, solved by Clarabel."""

import cvxpy as cp
import numpy as np

from cvxreg.objectives import Conditions, Units, cvxpy_problem
from cvxreg.solvers.conic.clarabel import run_clarabel
from cvxreg.solvers.conic.feasibility import coefficient_sizes
from cvxreg.solvers.conic.scaling import balanced, balanced_constraint, in_own_units
from cvxreg.solvers.problem import Problem, Solution


def solve_conic(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """Solve in units in which every variable and the objective are about 1, if the fit is not far better than w = 0.

    Under conditions, `start` shows the size of w.
    """
    c = problem.weights
    y_unit = problem.unit
    spreads = problem.beyond_Q()[1]
    if not np.isfinite(spreads).all():
        raise ValueError("The squares of the features overflow. Scale X down.")
    effects = problem.region.effects(spreads / y_unit, y_unit)
    w_unit = 1 / np.where(effects > 0, effects, 1.0)
    conditions = problem.conditions or Conditions()
    if problem.conditions and start is not None and start.coef.any():
        w_unit = coefficient_sizes(start.coef, w_unit)
    units = Units(w_unit, y_unit)
    program = cvxpy_problem(problem.objective, problem.X, problem.Q, problem.y, c, problem.region, conditions, units)
    cost, scale = balanced(program.objective.expr)
    equation, cone, *others = program.constraints
    ours = [*equation.variables(), *cone.variables()]  # by its name, a variable of the user's could pass for one
    if conditions.constraints:
        others = in_own_units(others, [*ours, *cost.variables()])
    if problem.conditions:  # the user's own formulas, in the user's units
        cone, *others = map(balanced_constraint, [cone, *others])
    program = cp.Problem(cp.Minimize(cost), [equation, cone, *others])
    status, n_iter, dual_value = run_clarabel(program, tol, max_iter)

    values = {"w": np.zeros(0), "b": np.zeros(0)} | {x.name(): x.value for x in ours}
    coef = units.w * values["w"]
    used = problem.region.reach(coef)
    if used > problem.objective.limit:  # Clarabel meets constraints only to its tolerance
        coef *= problem.objective.limit / used
    slopes = -equation.dual_value * scale / (y_unit * c)
    multiplier = float(cone.dual_value * scale / y_unit)
    # Dividing by a tiny weight magnifies the solver's error. Chords on either side of r ± t enclose the true slope.
    L = problem.objective.loss.value
    r = y_unit * values["r"]
    step = y_unit * values["t"] + y_unit
    with np.errstate(all="ignore"):
        low, high = ((L(r + 2 * h) - L(r + h)) / h for h in (-step, step))
    slopes = np.fmin(np.fmax(slopes, low), high)
    # For any other problem we can evaluate the dual, from slopes that are no more accurate than Clarabel's.
    bound = scale * dual_value if problem.conditions or problem.objective.rows else None
    return Solution(coef, y_unit * values["b"], slopes, multiplier, n_iter, status, solver="cvxpy", bound=bound)
