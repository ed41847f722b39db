"""The best intercept for given coefficients, and so the best constant."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from cvxreg.base.arrays import Array
from cvxreg.datafits import PredictionDatafit, ResidualDatafit
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.objectives import Objective, Smooth
from cvxreg.solvers.prepare.reduction import origin_of
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task


def best_intercept(loss: Loss, y: Array, weights: Array) -> float:
    """The b that minimises sum_i weights_i L(b - y_i), or L(b, y_i)."""
    if isinstance(loss, PredictionLoss):
        return PredictionDatafit(loss, y, weights).constant
    y, c = y[weights > 0], weights[weights > 0] / weights.sum()
    objective = Smooth(ResidualDatafit(loss), 0.0)
    start = min(origin_of(y, c, True), float(np.median(y)), key=lambda b: objective.value(b - y, 0.0, c))
    return start + _best_shift(objective, start - y, 0.0, c, 1e-10)


def constant_model(task: Task) -> Fit:
    """w = 0, or as near as its bounds allow, with the best intercept. No loss is below its least value."""
    data = task.data
    mean = origin_of(task.y[data.rows], data.c, data.fit_intercept)
    coef = task.conditions.clipped(np.zeros(data.X.shape[1]))
    solver = task.settings.solver.replace("auto", "native" if task.in_standard_form else "cvxpy")
    constant = Fit(coef, mean, solver, bound=-math.inf)
    if task.violation(coef) > 0:
        return constant  # with an infinite objective, so that any candidate replaces it
    if task.conditions.penalty is None:
        constant = replace(constant, bound=task.objective.datafit.least)
    if task.settings.polish:  # in a search's many small fits, the best intercept would take a twentieth of the time
        constant = with_best_intercept(task, constant)
    return replace(constant, objective=task.value(coef, constant.intercept))


def with_best_intercept(task: Task, fit: Fit) -> Fit:
    if not task.data.fit_intercept:
        return fit
    r = task.residuals(fit.coef, fit.intercept)
    shift = _best_shift(task.objective, r, task.region.reach(fit.coef), task.data.c, 1e-6)
    return replace(fit, intercept=fit.intercept + shift)


def _best_shift(objective: Objective, r: Array, t: float, c: Array, tol: float) -> float:
    """The b that minimises objective(r + b, t), to `tol` times a typical residual."""
    spread = float(c @ np.abs(r))
    if not (0 < spread < math.inf and objective.datafit.least > -math.inf):
        return 0.0

    def value(position: float) -> float:  # 1 is no shift, since the search's tolerance is relative
        return objective.value(r + spread * (position - 1), t, c)

    found = minimize_scalar(value, bracket=(1, 1.1), tol=tol).x
    return spread * (min(1, found, key=value) - 1)
