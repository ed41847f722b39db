"""The ways to a fit, in the order in which they are tried.

A strategy proposes a `Fit`, or None if it has nothing to offer. It may solve a problem that differs from the user's.
That is safe, since its proposal is then judged on the user's data.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import Array, n_bytes
from cvxreg.solvers.certify.bound import lower_bound, relative_gap
from cvxreg.solvers.driver import Settings, Solver, ranked, solve
from cvxreg.solvers.interpolant import interpolant, may_interpolate
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.prepare.row_space import RowSpace, row_space_pays
from cvxreg.solvers.prepare.weak import attacked_in_turn, unit_radii
from cvxreg.solvers.problem import Fit, Problem, Solution
from cvxreg.solvers.zeros import without_specks
from cvxreg.uncertainty.ball import Ball

if TYPE_CHECKING:
    from cvxreg.solvers.task import Task

Strategy = Callable[[], Fit | None]

_log = logging.getLogger("cvxreg.solvers")
_SMALL_BASIS = 8e6  # bytes
_STAND_IN = 1e-9  # a strength that moves the optimum by far less than 1e-6, and is still far above rounding
_STAND_IN_TOL = 1e-4  # rounding hides the last digits of so small a price, and a solver would spend many steps on them


def strategies(task: "Task") -> Iterator[Strategy]:
    """The list is made as it is used, since most fits need only its first few entries."""
    if not task.is_plain:
        yield from _through_cvxpy(task)
        return
    units = unit_radii(task.data, task.y, task.objective) * ~task.region.bounded
    choices = attacked_in_turn(task.region.radii, units, len(task.y))
    for attacked in choices:
        reduction = task.reduction(attacked)
        problem = reduction.problem(task.y, task.objective, task.region)
        solvers = ranked(problem, task.settings.solver)
        if not attacked.any() and task.settings.solver != "cvxpy":
            yield partial(_least_squares, task, reduction)
        if _has_large_basis(reduction) and units.any():
            radii = np.where(attacked, task.region.radii, _STAND_IN * units)
            yield from (partial(_with_stand_ins, task, reduction, radii, solver) for solver in solvers)
            if sparse.issparse(task.X):
                continue
        if row_space_pays(problem, on_a_path=bool(task.starts) or not task.settings.polish):
            yield partial(_in_row_space, task, reduction, solvers[0])
            _log.info("the Gram matrix of the rows has lost too many digits; solving on all columns")
        for solver in solvers:
            yield partial(_directly, task, reduction, solver)
            _log.info("the %s solver's answer is not certified", solver.name)
    for attacked in choices:
        yield partial(_as_interpolant, task, task.reduction(attacked))


def _through_cvxpy(task: "Task") -> Iterator[Strategy]:
    """For any region and any conditions. The bound is then the objective of Clarabel's dual point."""
    reduction = task.reduction(np.ones(task.X.shape[1], dtype=bool))
    problem = replace(reduction.to_solve(task.y, task.objective, task.region), conditions=task.conditions)
    settings = task.settings
    solutions: list[Solution] = []

    def propose(solver: Solver) -> Fit:
        solutions.append(solver.solve(problem, settings.finest, settings.max_iter, *solutions[-1:]))
        solution = replace(solutions[-1], coef=task.conditions.clipped(solutions[-1].coef))
        solution = without_specks(problem, solution, task.violation, settings.finest)
        return replace(reduction.fit(task.y, solution), attacked=None)

    return (partial(propose, solver) for solver in ranked(problem, settings.solver))


def _least_squares(task: "Task", reduction: Reduction) -> Fit | None:
    """The least-squares fit, if it is optimal. Central differences are exact for a quadratic loss."""
    problem = reduction.to_certify(task.y, task.objective, task.region)
    L = task.objective.loss.value
    step = problem.unit
    slopes = (L(step - problem.y) - L(-step - problem.y)) / (2 * step)
    bound = lower_bound(problem, slopes, 0.0)[0]
    if relative_gap(task.objective.value(-problem.y, 0.0, problem.weights), bound, 0.0) > task.settings.aim:
        return None
    free_coef = np.zeros(reduction.basis.vectors.shape[1])
    return reduction.fit(task.y, Solution(np.zeros(0), free_coef, slopes, 0.0, n_iter=1, bound=bound))


def _with_stand_ins(task: "Task", proof: Reduction, radii: Array, solver: Solver) -> Fit:
    """Leave the free columns in X, at a price too small to matter, and certify without that price."""
    region = task.region.with_radii(radii)
    if not proof.attacked.any():
        region = Ball.of(radii, 2)  # which spares a dense fit the working sets
    reduction = task.reduction(radii > 0)
    problem = reduction.to_solve(task.y, task.objective, region)
    tol = task.settings.tol
    settings = replace(task.settings, tol=max(tol, min(100 * tol, _STAND_IN_TOL)))
    solution = _warm_started(task, reduction, problem, solver, settings)
    return replace(reduction.fit(task.y, solution), attacked=proof.attacked, bound=None)


def _in_row_space(task: "Task", reduction: Reduction, solver: Solver) -> Fit:
    problem = reduction.to_solve(task.y, task.objective, task.region)
    space = reduction.row_space = reduction.row_space or RowSpace(problem)
    narrow = _warm_started(task, space, space.narrowed(problem), solver, task.settings)
    return reduction.fit(task.y, replace(narrow, coef=space.coef(narrow.coef), bound=None))


def _directly(task: "Task", reduction: Reduction, solver: Solver) -> Fit:
    problem = reduction.to_solve(task.y, task.objective, task.region)
    return reduction.fit(task.y, _warm_started(task, reduction, problem, solver, task.settings))


def _as_interpolant(task: "Task", reduction: Reduction) -> Fit | None:
    if not may_interpolate(reduction.problem(task.y, task.objective, task.region)):
        return None
    solution = interpolant(reduction.to_solve(task.y, task.objective, task.region), task.settings)
    return None if solution is None else reduction.fit(task.y, solution)


def _warm_started(task: "Task", space: object, problem: Problem, solver: Solver, settings: Settings) -> Solution:
    """Solve from the task's solutions at the nearest radii, in this `space`'s coordinates.

    A search comes back to radii that it has passed, and then starts between the two neighbours. On wide data it starts
    at the larger radius, since the smaller has far too many columns. So rough fits are all kept, but a working set's
    state, which may hold a copy of its columns, only for the latest.
    """
    radius = float(task.region.radii.sum())
    starts = task.starts.get(space, {})
    above = min((other for other in starts if other >= radius), default=None)
    below = max((other for other in starts if other < radius), default=None)
    start = next((starts[other] for other in (above, below) if other is not None), None)
    n, k = problem.X.shape
    if above is not None and below is not None and k <= n:
        start = starts[above].toward(starts[below], (above - radius) / (above - below))
        start = replace(start, state=None) if problem.region.separable else start
    solution = solve(problem, solver, settings, start)
    if settings.polish:
        starts = {}
    elif problem.region.separable:
        starts = {other: replace(start, state=None) for other, start in starts.items()}
    if problem.X.shape[1]:
        task.starts.clear()
        task.starts[space] = starts | {radius: solution}
    return solution


def _has_large_basis(reduction: Reduction) -> bool:
    """Whether the free columns, written out and copied by a solver, would take much more memory than X does."""
    n, k = reduction.basis.vectors.shape
    written_out = isinstance(reduction.basis.vectors, np.ndarray)
    return not written_out and 8 * n * k > _SMALL_BASIS + n_bytes(reduction.data.X) / 4
