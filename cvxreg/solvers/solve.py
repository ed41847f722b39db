"""From a reduced task to candidates: by a shortcut if one applies, and then on the problem as it is."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import Array, n_bytes
from cvxreg.solvers.certify.bound import lower_bound, relative_gap
from cvxreg.solvers.conic import solve_conic
from cvxreg.solvers.driver import Solver, ranked, run
from cvxreg.solvers.linear_conditions import LinearConditions
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.prepare.row_space import RowSpace, row_space_pays
from cvxreg.solvers.prepare.weak import unit_radii
from cvxreg.solvers.problem import Problem, Solution, SolverError
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Settings
from cvxreg.solvers.warm_start import COLD, WarmStart
from cvxreg.solvers.working_set import has_working_set, solve_on_working_set
from cvxreg.solvers.zeros import threshold_small_coefs, with_exact_zeros
from cvxreg.uncertainty.ball import Ball

_log = logging.getLogger("cvxreg.solvers")
_ROUGH_TOL = 1e-3
_SMALL_BASIS = 8e6  # bytes
_TINY = 1e-9  # a strength that moves the optimum by far less than 1e-6, and is still far above rounding
_TINY_TOL = 1e-4  # rounding hides the last digits of so small a penalty, and a solver would spend many steps on them


def solve(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """The first attempt, from the warm start of `best`. Each candidate is made only if the one before has failed."""
    task = reduction.task
    solver = ranked(reduction.problem, task.settings.solver)[0]  # which refuses a solver that cannot fit the task
    if not task.in_standard_form:
        with suppress(SolverError):  # a working set may be too small to meet the constraints
            yield from _under_linear_conditions(reduction)
        yield solve_under_conditions(reduction)
        return
    if not reduction.design.penalised.any() and task.settings.solver != "cvxpy":
        yield from _least_squares_if_optimal(solver, reduction, best.warm_start)
    yield from solve_with(solver, reduction, best.warm_start)


def solve_with(solver: Solver, reduction: Reduction, warm_start: WarmStart) -> Iterator[Fit]:
    """The candidates of one solver for a task with a ball and no conditions."""
    task = reduction.task
    design = reduction.design
    if _has_large_basis(design) and (units := unit_radii(task)).any():
        yield _with_tiny_penalty(solver, reduction, _TINY * units, warm_start)
        if sparse.issparse(task.data.X):
            return
    problem = reduction.problem_to_solve
    if row_space_pays(problem):
        space = warm_start.space
        if not (isinstance(space, RowSpace) and space.design is design):
            space = RowSpace(design, problem)
        narrow, after = _warm_started(solver, space, space.narrowed(problem), task.settings, warm_start)
        yield Fit.of(reduction, replace(narrow, coef=space.coef(narrow.coef), bound=None), after)
        _log.info("the Gram matrix of the rows has lost too many digits; solving on all columns")
    yield Fit.of(reduction, *_warm_started(solver, design, problem, task.settings, warm_start))


def solve_under_conditions(reduction: Reduction, sizes: Solution | None = None) -> Fit:
    """For any region and any conditions, through CVXPY. The bound is then the objective of Clarabel's dual point."""
    settings = reduction.task.settings
    solution = solve_conic(reduction.problem_to_solve, settings.polished_tol, settings.max_iter, sizes=sizes)
    return _rounded(reduction, solution)


def _under_linear_conditions(reduction: Reduction) -> Iterator[Fit]:
    """Through CVXPY on a working set, and with a proven bound, if the conditions are linear and no column is exact."""
    task = reduction.task
    settings = task.settings
    problem = reduction.problem_to_solve
    if not (isinstance(task.region, Ball) and task.region.radii.all() and reduction.design.basis.extended is None):
        return
    linear = LinearConditions.of(task.conditions, len(task.region.radii))
    if linear is None:
        return
    start = None
    if has_working_set(problem):  # a rough fit without the conditions shows which columns to begin with
        free = replace(problem, conditions=None)
        start = run(ranked(free, "auto")[0], free, Settings("auto", _ROUGH_TOL, settings.max_iter, polish=False))

    problem = replace(problem, conditions=linear)
    solution = solve_on_working_set(problem, solve_conic, settings.polished_tol, settings.max_iter, start)
    assert solution.bound is not None
    # The point meets its constraints only to Clarabel's tolerance, and must not end below the bound for that.
    bound = solution.bound - settings.polished_tol * abs(solution.bound)
    if settings.polish and solution.status == "solved":
        solution = with_exact_zeros(problem, solution, solve_conic, settings.polished_tol, settings.max_iter)
    yield _rounded(reduction, replace(solution, bound=bound))
    _log.info("no proof reaches tol under these conditions; going on with Clarabel's estimate")


def _rounded(reduction: Reduction, solution: Solution) -> Fit:
    """The fit of a solution under conditions, within its bounds and with exact zeros."""
    task = reduction.task
    problem = reduction.problem_to_solve
    warm_start = COLD.after(reduction.design, problem, solution, keep=False)
    solution = replace(solution, coef=task.conditions.clipped(solution.coef))
    solution = threshold_small_coefs(problem, solution, task.violation, task.settings.polished_tol)
    return replace(Fit.of(reduction, solution, warm_start), slopes=np.zeros(0))  # which say nothing of the conditions


def _warm_started(
    solver: Solver, space: object, problem: Problem, settings: Settings, warm_start: WarmStart
) -> tuple[Solution, WarmStart]:
    solution = run(solver, problem, settings, warm_start.near(space, problem))
    return solution, warm_start.after(space, problem, solution, keep=not settings.polish)


def _least_squares_if_optimal(solver: Solver, reduction: Reduction, warm_start: WarmStart) -> Iterator[Fit]:
    """The reduction has taken the least-squares fit out of y. Central differences are exact for a quadratic loss."""
    problem = reduction.problem_to_certify
    L = problem.datafit.value
    step = problem.unit
    slopes = (L(step - problem.y) - L(-step - problem.y)) / (2 * step)
    bound = lower_bound(problem, slopes, 0.0)[0]
    value = problem.objective.value(-problem.y, 0.0, problem.weights)
    if relative_gap(value, bound, 0.0) <= reduction.task.settings.solver_tol:
        v = np.zeros(reduction.problem.Q.shape[1])
        solution = Solution(np.zeros(0), v, slopes, 0.0, n_iter=1, bound=bound, solver=solver.name)
        yield Fit.of(reduction, solution, warm_start)


def _with_tiny_penalty(solver: Solver, reduction: Reduction, tiny: Array, warm_start: WarmStart) -> Fit:
    """Leave the unpenalised columns in X, with a penalty too small to matter, and certify without it."""
    task = reduction.task
    penalised = reduction.design.penalised
    radii = np.where(penalised, task.region.radii, tiny)
    # With no penalised column any norm will do, and 2 spares a dense fit the working sets.
    region = (
        replace(task.region, radii=radii) if isinstance(task.region, Ball) and penalised.any() else Ball.of(radii, 2)
    )
    tol = task.settings.tol
    settings = replace(task.settings, tol=max(tol, min(100 * tol, _TINY_TOL)))
    whole = Reduction(Design(task.data, radii > 0), replace(task, region=region))
    solution = run(solver, whole.problem_to_solve, settings)
    return replace(Fit.of(whole, solution, warm_start), reduction=reduction, bound=None)


def _has_large_basis(design: Design) -> bool:
    """Whether the unpenalised columns, written out and copied by a solver, would take much more memory than X does."""
    n, k = design.basis.vectors.shape
    written_out = isinstance(design.basis.vectors, np.ndarray)
    return not written_out and 8 * n * k > _SMALL_BASIS + n_bytes(design.data.X) / 4
