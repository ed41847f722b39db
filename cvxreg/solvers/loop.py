"""A whole fit: try the strategies in turn, keep the best point and the best bound, and stop when they meet."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize_scalar

from cvxreg.solvers.certify.gap import best_of, certified
from cvxreg.solvers.conic.feasibility import FEASIBLE, no_feasible_point
from cvxreg.solvers.prepare.outliers import grossest_row, in_the_tails
from cvxreg.solvers.prepare.reduction import origin_of
from cvxreg.solvers.problem import Fit, SolverError
from cvxreg.solvers.strategies import strategies

if TYPE_CHECKING:
    from cvxreg.solvers.task import Task

_INTERCEPT_TOL = 1e-6  # as a share of a typical residual


def fit(given: "Task") -> Fit:
    """The best model found for the task, with a gap that is about the task as it was given."""
    for y in given.targets:  # gross outliers are pulled in at first. Without any, this runs once.
        task = given.varied(y=y)
        best = _constant_model(task)
        for strategy in strategies(task):
            try:
                proposal = strategy()
            except SolverError:
                if best.bound == -math.inf:  # nothing shows that there is an optimum at all
                    raise
                continue
            if proposal is None:
                continue
            best = best_of(task, best, certified(task, proposal))
            if best.gap <= task.settings.tol or best.status == "limit reached":
                break
        else:  # the terms of a prediction may be far larger than their sum, and their rounding shifts all alike
            best = best_of(task, best, certified(task, replace(_with_best_intercept(task, best), n_iter=0)))
        if y is not given.y and (best.status == "limit reached" or _outliers_change_nothing(given, task, best)):
            on_given = certified(given, replace(best, bound=None))
            best = replace(on_given, gap=max(on_given.gap, best.gap))
            break
    if best.objective == math.inf and given.violation(best.coef) > FEASIBLE:
        raise no_feasible_point(best.status)
    return _with_advice(given, best)


def _constant_model(task: "Task") -> Fit:
    """w = 0, or as near as its bounds allow, with the best intercept. No loss is below its least value."""
    data = task.data
    mean = origin_of(task.y[data.rows], data.c, data.fit_intercept)
    coef = task.conditions.clipped(np.zeros(task.X.shape[1]))
    solver = task.settings.solver.replace("auto", "native" if task.is_plain else "cvxpy")
    constant = Fit(coef, mean, np.zeros(0), 0.0, None, solver, bound=-math.inf)
    if task.violation(coef) > 0:
        return constant  # with an infinite objective, so that any proposal replaces it
    if task.conditions.penalty is None:
        constant = replace(constant, bound=task.objective.least)
    if not task.settings.polish:  # in a search's many small fits, the best intercept would take a twentieth of the time
        return replace(constant, objective=task.value(coef, mean))
    return _with_best_intercept(task, constant)


def _with_best_intercept(task: "Task", fit: Fit) -> Fit:
    r = task.residuals(fit.coef, fit.intercept)
    t = task.region.reach(fit.coef)
    c = task.data.c
    spread = float(c @ np.abs(r))

    def value(position: float) -> float:  # 1 is the present intercept, since the search's tolerance is relative
        return task.objective.value(r + spread * (position - 1), t, c)

    intercept = fit.intercept
    if task.fit_intercept and 0 < spread < math.inf and task.objective.least > -math.inf:
        found = minimize_scalar(value, bracket=(1, 1.1), tol=_INTERCEPT_TOL).x
        intercept += spread * (min(1, found, key=value) - 1)
    return replace(fit, intercept=intercept, objective=task.value(fit.coef, intercept))


def _outliers_change_nothing(given: "Task", pulled_in: "Task", fit: Fit) -> bool:
    rows = given.data.rows
    residuals = pulled_in.residuals(fit.coef, fit.intercept)
    reach = given.region.reach(fit.coef) * given.objective.attacks_rows
    return in_the_tails(residuals, pulled_in.y[rows], given.y[rows], reach, given.objective, given.settings.tol)


def _with_advice(task: "Task", fit: Fit) -> Fit:
    """`fit` with the likely cause of its gap, if the data shows one."""
    tol = task.settings.tol
    if task.blur > max(fit.gap, tol):  # the loss as computed is flat, and any model looks optimal
        advice = "The loss's formula loses its digits at residuals this small. Scale y up, or rewrite the formula"
        return replace(fit, gap=task.blur, advice=advice)
    if fit.gap <= tol and np.isfinite(fit.objective):
        return fit
    if fit.status != "limit reached" and not task.objective.loss.offers("conjugate"):
        task.objective.spline.survey.require_inside(np.r_[task.residuals(fit.coef, fit.intercept), task.deviations])
    row = grossest_row(task.y, task.weights)
    if fit.attacked is not None and task.reduction(fit.attacked).basis.complete is not None:
        advice = (
            "The columns that are not attacked are so nearly dependent that some combinations of them could not "
            "be fitted. Drop some, or centre a variable before taking its powers"
        )
    elif row is not None:
        advice = f"The target in row {row}, {task.y[row]:.3g}, dwarfs the others. If it is a fill value, drop the row"
    else:
        advice = fit.advice if np.isfinite(fit.objective) else "Scale y down"
    if not np.isfinite(fit.objective):
        raise ValueError(f"The objective overflows on this data. {advice}.")
    return replace(fit, advice=advice)
