"""The definition of every method: a CVXPY problem, solved by Clarabel."""

import math

import cvxpy as cp
import numpy as np

from cvxreg.objectives import Conditions, Units, cvxpy_problem
from cvxreg.solvers.conic.clarabel import run_clarabel
from cvxreg.solvers.conic.feasibility import coefficient_sizes
from cvxreg.solvers.conic.scaling import balanced, balanced_constraint, in_own_units
from cvxreg.solvers.problem import Problem, Solution


def solve_conic(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """Solve in units in which every variable and the objective are about 1, if the fit is not far better than w = 0."""
    return _solve(problem, problem.unit, problem.unit, tol, max_iter, math.inf)


def solve_rescaled(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """Solve in the units that `start` shows. A small optimum needs that: below 1, tolerances are absolute."""
    value = math.inf if start is None else problem.value(start)
    return _solve(problem, *_units(problem, value), tol, max_iter, abs(value), start)


def _solve(
    problem: Problem,
    r_unit: float,
    t_unit: float,
    tol: float,
    max_iter: int,
    size: float,
    start: Solution | None = None,
) -> Solution:
    c = problem.weights
    y_unit = problem.unit
    spreads = problem.beyond_free()[1]
    if not np.isfinite(spreads).all():
        raise ValueError("The squares of the features overflow. Scale X down.")
    effects = problem.region.effects(spreads / y_unit, t_unit)
    w_unit = 1 / np.where(effects > 0, effects, 1.0)
    conditions = problem.conditions or Conditions()
    if conditions.constraints and start is not None and start.coef.any():
        w_unit = coefficient_sizes(start.coef, w_unit)
    # The equation's terms are of y's size, but an error in it counts against r's.
    units = Units(w_unit, y_unit, r_unit, t_unit, equation=np.sqrt(y_unit * r_unit))
    program = cvxpy_problem(problem.objective, problem.X, problem.free, problem.y, c, problem.region, conditions, units)
    cost, scale = balanced(program.objective.expr)
    equation, cone, *others = program.constraints
    ours = [*equation.variables(), *cone.variables()]  # by its name, a variable of the user's could pass for one
    if conditions.constraints:
        others = in_own_units(others, [*ours, *cost.variables()])
    if problem.conditions:  # the user's own formulas, in the user's units
        cone, *others = map(balanced_constraint, [cone, *others])
    program = cp.Problem(cp.Minimize(cost), [equation, cone, *others])
    # In a dead zone r costs nothing, so the optimum's `size` can be far below the scale even in the right units.
    status, n_iter, dual_value = run_clarabel(program, tol, min(1, max(size, problem.negligible) / scale), max_iter)

    values = {"w": np.zeros(0), "b": np.zeros(0)} | {x.name(): x.value for x in ours}
    coef = units.w * values["w"]
    used = problem.region.reach(coef)
    if used > problem.objective.limit:  # Clarabel meets constraints only to its tolerance
        coef *= problem.objective.limit / used
    slopes = -equation.dual_value * scale / (units.equation * c)
    multiplier = float(cone.dual_value * scale / units.t)
    # Dividing by a tiny weight magnifies the solver's error. Chords on either side of r ± t enclose the true slope.
    L = problem.objective.loss.value
    r = units.r * values["r"]
    step = units.t * values["t"] + units.r
    with np.errstate(all="ignore"):
        low, high = ((L(r + 2 * h) - L(r + h)) / h for h in (-step, step))
    slopes = np.fmin(np.fmax(slopes, low), high)
    bound = scale * dual_value if problem.conditions else None  # any other problem has a dual that we can evaluate
    return Solution(coef, units.b * values["b"], slopes, multiplier, n_iter, status, solver="cvxpy", bound=bound)


def _units(problem: Problem, value: float) -> tuple[float, float]:
    """The sizes that r and t would have if each alone made up the objective's `value`."""
    objective = problem.objective
    sides = np.array([-1.0, 1.0])
    halves = np.array([0.5, 0.5])
    if objective.value(0 * sides, 0.0, halves) > value:  # a loss that is not least at 0 gives no hint
        return problem.unit, problem.unit
    sizes = problem.unit * np.geomspace(1e-9, 1, 28)  # three to a decade, down to the solvers' resolution
    r = next((size for size in sizes if objective.value(size * sides, 0.0, halves) >= value), problem.unit)
    t = next((size for size in sizes if objective.value(0 * sides, size, halves) >= value), problem.unit)
    return r, min(t, objective.limit)
