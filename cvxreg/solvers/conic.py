"""The definition of every method: a CVXPY problem, solved by Clarabel."""

import math
from dataclasses import replace
from types import SimpleNamespace

import cvxpy as cp
import numpy as np

from cvxreg.objectives import norm
from cvxreg.solvers.certificate import lower_bound
from cvxreg.solvers.problem import MARGIN, Problem, Solution, SolverError, Status
from cvxreg.solvers.scaling import balanced

_STATUS: dict[str, Status] = {
    "Solved": "solved",
    "AlmostSolved": "solved",
    "InsufficientProgress": "stalled",
    "MaxIterations": "limit reached",
}
_DECADES = 1.5  # by which units may be off: the solver's three spare digits cover that, even when it is squared


def solve_conic(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """Solve with Clarabel, in units in which every variable and the objective are about 1.

    Clarabel's tolerances are absolute below 1, and the right units show only in a solution. So a fit that is far
    better than the constant is solved again.
    """
    units = problem.unit, problem.unit
    try:
        best = _solve(problem, *units, tol, max_iter)
    except SolverError:
        if problem.objective.least == -math.inf:
            raise
        # The problem is feasible and bounded, whatever Clarabel says. This point's gap will show how poor it is.
        coef = np.zeros(problem.X.shape[1])
        return Solution(coef, np.zeros(problem.free.shape[1]), np.zeros_like(problem.y), 0.0, status="stalled")
    for _ in range(2):
        tried = units
        units = _units(problem, problem.value(best))
        if best.status == "limit reached" or np.allclose(np.log10(units), np.log10(tried), rtol=0, atol=_DECADES):
            break
        try:
            again = _solve(problem, *units, tol, max_iter, abs(problem.value(best)))
        except SolverError:
            return replace(best, status="stalled")
        primal = min(again, best, key=problem.value)
        dual = max(again, best, key=lambda solution: lower_bound(problem, solution.slopes)[0])
        best = replace(dual, coef=primal.coef, free=primal.free, n_iter=best.n_iter + again.n_iter, status=again.status)
    return best


def _solve(
    problem: Problem, r_unit: float, t_unit: float, tol: float, max_iter: int, size: float = math.inf
) -> Solution:
    X = problem.X
    y = problem.y
    c = problem.weights
    ball = problem.ball
    y_unit = problem.unit
    spreads = problem.beyond_free()[1]
    if not np.isfinite(spreads).all():
        raise ValueError("The squares of the features overflow. Scale X down.")
    w_unit = 1 / np.hypot(spreads / y_unit, ball.radii / t_unit)
    equation_unit = np.sqrt(y_unit * r_unit)  # its terms are of y's size, but an error in it counts against r's

    # The lifted form: with r and t as variables, X appears once and the norm once, instead of once in every row.
    w = cp.multiply(w_unit, cp.Variable(X.shape[1])) if X.shape[1] else None
    v = y_unit * cp.Variable(problem.free.shape[1]) if problem.free.size else None
    r = r_unit * cp.Variable(len(y))
    t = t_unit * cp.Variable()
    prediction = (0 if w is None else X @ w) + (0 if v is None else problem.free @ v)
    residuals = (prediction - y - r) / equation_unit == 0
    length, cones = (0, []) if w is None else norm(cp.multiply(ball.radii / t_unit, w), ball.dual_norm)
    reach = t / t_unit >= length
    objective, constraints = problem.objective.formulation(r, t, c, r_unit)

    objective, scale = balanced(objective)
    program = cp.Problem(cp.Minimize(objective), [residuals, reach, *cones, *constraints])
    # In a dead zone r costs nothing, so the optimum's `size` can be far below the scale even in the right units.
    status, n_iter = _run(program, tol, min(1, max(size, problem.negligible) / scale), max_iter)
    coef, free = (np.zeros(0) if x is None else x.value for x in (w, v))
    if (used := ball.reach(coef)) > problem.objective.limit:  # Clarabel meets constraints only to its tolerance
        coef = coef * (problem.objective.limit / used)
    slopes = residuals.dual_value * scale / (equation_unit * c)
    multiplier = float(reach.dual_value * scale / t_unit)
    # Dividing by a tiny weight magnifies the solver's error. Chords on either side of r ± t enclose the true slope.
    L = problem.objective.loss.value
    step = t.value + r_unit
    with np.errstate(all="ignore"):
        low, high = ((L(r.value + 2 * h) - L(r.value + h)) / h for h in (-step, step))
    return Solution(coef, free, np.fmin(np.fmax(slopes, low), high), multiplier, n_iter, status)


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


def _run(program: cp.Problem, tol: float, size: float, max_iter: int) -> tuple[Status, int]:
    """Call Clarabel by name, since CVXPY would hand a quadratic program to the less accurate OSQP.

    The gap is measured against `size`, the optimum's expected size if that is below 1.
    """
    enough = min(MARGIN * tol, 0.1)  # the user's tolerance, which an "almost solved" has to meet
    options = {
        **dict.fromkeys(("reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas"), enough),
        "min_switch_step_length": 1e-3,  # at the default, power cones can stall far from the optimum
        "max_iter": max_iter,
        "max_threads": 1,
    }
    # Unlike `program.solve`, these steps show Clarabel's own status.
    data, chain, inverse = program.get_problem_data(cp.CLARABEL, solver_opts=options)
    # Feasibility is asked for strictly, since in a fit that interpolates an error in r is large beside the objective.
    # Where that is out of reach Clarabel ends worse off than it was on the way, so it tries less, in shorter steps.
    for gap, feasibility, step in ((tol, tol / 1000, 0.99), (tol, tol, 0.8), (enough / 10, enough / 10, 0.6)):
        options.update(tol_gap_abs=gap * size, tol_gap_rel=gap * size, tol_feas=feasibility, max_step_fraction=step)
        result = chain.solve_via_data(program, data, solver_opts=options)
        if _STATUS.get(str(result.status)) == "solved":
            break
    if str(result.status) not in _STATUS or not np.isfinite(result.x).all():
        raise SolverError(
            f"Clarabel ended with status {result.status}. Check that the loss is bounded below, "
            "and try standardised features, a larger gamma or a looser tol."
        )
    # CVXPY would warn of any other status, or refuse the point. It is for the certificate to judge it.
    fields = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    program.unpack_results(SimpleNamespace(**fields | {"status": "Solved"}), chain, inverse)
    return _STATUS[str(result.status)], result.iterations
