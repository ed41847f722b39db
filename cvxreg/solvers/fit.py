"""A whole fit: prepare, solve, certify, and rescue it until the best point and the best bound meet."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxreg.solvers.advice import with_advice
from cvxreg.solvers.certify.gap import best_of, certify
from cvxreg.solvers.conic.clarabel import TooLargeError
from cvxreg.solvers.conic.posed import solve_posed
from cvxreg.solvers.constant import constant_model
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.problem import SolverError
from cvxreg.solvers.rescues import RESCUES, Attempt, repair_dual_point
from cvxreg.solvers.result import Fit
from cvxreg.solvers.solve import solve
from cvxreg.solvers.task import Task
from cvxreg.solvers.threads import blas_threads
from cvxreg.solvers.warm_start import COLD, WarmStart


def fit(prepared: Prepared, gamma: float, polish: bool = True, warm_start: WarmStart = COLD) -> Fit:
    """The best model found at radius gamma, with a gap that is about the task as it was given. It does not warn."""
    if gamma == 0 or not prepared.task.is_attacked:
        prepared = Prepared(prepared.task.without_attack())
    task = prepared.task.at(gamma, polish)
    if task.pose is not None:
        return solve_posed(task.pose(gamma), *task.units, task.settings.polished_tol, task.settings.max_iter)
    # Wild data can overflow on the way. What counts is the result, and whether it is certified.
    with blas_threads(*task.data.X.shape), np.errstate(all="ignore"):
        best = with_advice(task, _fit(prepared, gamma, polish, warm_start))
    return replace(best, reduction=None)  # which may hold a copy of X


def _fit(prepared: Prepared, gamma: float, polish: bool, warm_start: WarmStart) -> Fit:
    task = prepared.task.at(gamma, polish)

    # 1. Prepare. If a simpler task can stand for this one, fit that, and certify its answer here.
    relaxed = None
    for simpler, substitution in prepared.substitutions:
        with suppress(SolverError):  # without its constraints, a task may have no optimum
            inner = _fit(simpler, gamma, polish, warm_start)
            warm_start = inner.warm_start
            candidate = substitution.undo(task, inner)
            if candidate is not None:
                best = certify(task, candidate)
                if best.reduction is not None and not _is_final(task, best):
                    best = _improved(best.reduction, best, repair_dual_point)
                return replace(best, gap=max(best.gap, inner.gap))  # it stands for this task only if it solved its own
            relaxed = inner if substitution.is_relaxation else None
    reduction = prepared.reduction(task)

    # 2. Solve, and 3. certify. No fit is worse than the best constant.
    best = _improved(reduction, replace(constant_model(task), warm_start=warm_start), solve)

    # 4. Rescue.
    for rescue in RESCUES:
        if _is_final(task, best):
            break
        best = _improved(reduction, best, rescue)

    # Conditions can only raise the optimum, so a bound without them holds too.
    if relaxed is not None and best.gap > task.settings.tol:
        best = best_of(task, best, certify(task, replace(best, bound=relaxed.bound, n_iter=0)))
    return best


def _improved(reduction: Reduction, best: Fit, attempt: Attempt) -> Fit:
    """Certify each candidate of the attempt, keep the best point and the best bound, and stop when they meet."""
    task = reduction.task
    try:
        for candidate in attempt(reduction, best):
            if candidate.reduction is not None and not candidate.reduction.is_of(task):
                # Its bound is about another problem. Its slopes prove one for this problem, as any slopes do.
                candidate = replace(candidate, reduction=reduction, bound=None)
            best = best_of(task, best, certify(task, candidate))
            if _is_final(task, best):
                break
    except SolverError:
        if best.bound == -math.inf:  # nothing shows that there is an optimum at all
            raise
    except TooLargeError:
        if not best.n_iter:  # else a fit that warns is better than none
            raise
    return best


def _is_final(task: Task, best: Fit) -> bool:
    if task.objective.datafit.has_no_optimum(best.objective):
        return True
    return best.gap <= task.settings.tol or best.status == "limit reached"
