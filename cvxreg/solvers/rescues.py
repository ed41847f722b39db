"""What is tried, in order, while a fit is not certified.

A rescue takes the reduced task and the best fit so far, and yields further fits as candidates, with a coefficient for
each of the task's columns. It may solve another task on the same rows: a candidate's objective is worked out on the
user's data, and so is its bound unless its reduction is of this very task. Every rescue is called for every task, but
`solve_with` takes only one `in_standard_form`. Steps add up, so a fit that took none has `n_iter=0`.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

from cvxreg.solvers.certify.repair import repaired_bound
from cvxreg.solvers.constant import with_best_intercept
from cvxreg.solvers.driver import CAREFUL, allows_careful, ranked
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.prepare.weak import penalised_in_turn
from cvxreg.solvers.result import Fit
from cvxreg.solvers.solve import solve, solve_under_conditions, solve_with

Attempt = Callable[[Reduction, Fit], Iterator[Fit]]

_log = logging.getLogger("cvxreg.solvers")


def repair_dual_point(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """Often the model is optimal, and only the dual point is poor."""
    if best.reduction is not None and best.slopes.size:
        yield replace(best, bound=repaired_bound(best.reduction, best), n_iter=0)


def retry_carefully(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """The interior-point method again, in more and costlier steps."""
    if allows_careful(reduction.problem, reduction.task.settings.solver):
        _log.info("the %s solver's answer is not certified", best.solver)
        yield from _each_repaired(reduction, solve_with(CAREFUL, reduction, best.warm_start))


def try_other_solvers(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """Under solver="auto", CVXPY after our own solver, or the reverse."""
    for solver in ranked(reduction.problem, reduction.task.settings.solver)[1:]:
        yield from _each_repaired(reduction, solve_with(solver, reduction, best.warm_start))


def unpenalise_weak_columns(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """Leave out the penalty of ever more of the columns whose radius is tiny beside their values."""
    task = reduction.task
    for penalised in penalised_in_turn(task)[1:]:
        weaker = Reduction(Design(task.data, penalised), task)
        yield from _each_repaired(weaker, solve(weaker, best))
        yield from retry_carefully(weaker, best)


def rescale_coefficients(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """Under conditions, Clarabel again, with w in units of the size that its first answer showed."""
    if not reduction.task.in_standard_form:
        yield solve_under_conditions(reduction, sizes=best.warm_start.near(reduction.design, reduction.problem))


def refit_intercept(reduction: Reduction, best: Fit) -> Iterator[Fit]:
    """The terms of a prediction may be far larger than their sum, and their rounding then shifts all alike."""
    yield replace(with_best_intercept(reduction.task, best), n_iter=0)


def _each_repaired(reduction: Reduction, candidates: Iterator[Fit]) -> Iterator[Fit]:
    for candidate in candidates:
        yield candidate
        yield from repair_dual_point(reduction, candidate)


RESCUES: list[Attempt] = [
    repair_dual_point,
    retry_carefully,
    try_other_solvers,
    unpenalise_weak_columns,
    rescale_coefficients,
    refit_intercept,
]
