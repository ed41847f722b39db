"""The gap that a fit reports. Its objective is worked out on the user's data, so an error on the way back shows."""

import math
from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import EPS, Array
from cvxreg.objectives import Objective
from cvxreg.solvers.certify.bound import lower_bound, relative_gap
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task

_TIE = 1e-9  # the gap that solvers aim at, below which their points cannot be ranked


def certify(task: Task, fit: Fit) -> Fit:
    """`fit` with its objective and gap. The bound is worked out from its dual point, unless a solver has done that."""
    if fit.bound is None and fit.reduction is not None and fit.slopes.size:
        t = task.region.reach(fit.coef)
        fit = replace(fit, bound=lower_bound(fit.reduction.problem_to_certify, fit.slopes, fit.multiplier, t)[0])
    return _with_gap(task, replace(fit, objective=task.value(fit.coef, fit.intercept)))


def best_of(task: Task, old: Fit, new: Fit) -> Fit:
    """The better point of two certified fits, with the better bound. A tie goes to the new one."""
    point = new if relative_gap(new.objective, old.objective, 0.0) <= _TIE else old
    solver = old.solver if point is old and old.n_iter else new.solver

    def proved_by(dual: Fit) -> Fit:
        fit = replace(dual, coef=point.coef, intercept=point.intercept, objective=point.objective)
        return fit if dual is point else _with_gap(task, fit)

    weaker, stronger = sorted((old, new), key=_bound)
    best = proved_by(stronger)
    if is_above(_bound(stronger), point.objective):
        best = min(best, proved_by(weaker), key=lambda fit: fit.gap)
    return replace(best, solver=solver, status=new.status, n_iter=old.n_iter + new.n_iter, warm_start=new.warm_start)


def is_above(bound: float, value: float) -> bool:
    """Whether a lower bound lies above the objective at a feasible point. It is then wrong, and proves nothing."""
    return bound - value > _TIE * abs(value)


def gap_beyond_rounding(
    objective: Objective, r: Array, y: Array, terms: Array, t: float, c: Array, bound: float
) -> float:
    """The relative gap that is left when each residual is moved toward its best value by its rounding.

    That is four units in the last place of its target and of `terms`, the size of what its prediction sums. Without
    this, a fit that is exact but for its last digits would have a gap of 1. The gap is relative to the objective that
    is left, or else the rounding of one huge target would excuse any error in the other rows. A bound that rounding
    cannot bring below the objective gives way to the least loss.
    """
    datafit = objective.datafit
    if not datafit.has_spline:  # only its values are known, so the rounding is that of the loss
        value = objective.value(r, t, c)
        bound = datafit.least if is_above(bound - datafit.resolution, value) else bound
        return relative_gap(value - datafit.resolution, bound, 0.0)
    error = 4 * EPS * (np.abs(y) + terms)
    best = datafit.crossing(t) if objective.attacks_rows else 0.0
    if is_above(bound, objective.value(r + np.copysign(error, r - best), t, c)):
        bound = datafit.least
    forgiven = objective.value(r - np.clip(r - best, -error, error), t, c)
    return relative_gap(min(objective.value(r, t, c), forgiven), bound, 0.0)


def _bound(fit: Fit) -> float:
    return -math.inf if fit.bound is None else fit.bound


def _with_gap(task: Task, fit: Fit) -> Fit:
    above = is_above(_bound(fit), fit.objective)
    gap = math.inf if above else relative_gap(fit.objective, _bound(fit), 0.0)
    if (above or task.settings.tol < gap < math.inf) and task.conditions.penalty is None:
        data = task.data
        robust = bool(np.isfinite(task.objective.datafit.tail_slopes).any())
        terms = data.forgiven_terms(fit.coef, fit.intercept, task.y, robust)
        r = task.residuals(fit.coef, fit.intercept)
        # In the null space of an ellipsoid, the terms of the reach cancel too.
        t = max(task.region.reach(fit.coef) - 4 * EPS * float(task.region.radii @ np.abs(fit.coef)), 0.0)
        gap = gap_beyond_rounding(task.objective, r, task.y[data.rows], terms, t, data.c, _bound(fit))
    return replace(fit, gap=gap)
