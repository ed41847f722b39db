"""Why a fit could not be certified, if the data shows a cause."""

import math
from dataclasses import replace

import numpy as np

from cvxreg.solvers.conic.feasibility import FEASIBLE, no_feasible_point
from cvxreg.solvers.prepare.outliers import grossest_row
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task


def with_advice(task: Task, fit: Fit) -> Fit:
    """`fit` with the likely cause of its gap. Raises an error if it has no finite objective."""
    if fit.objective == math.inf and task.violation(fit.coef) > FEASIBLE:
        raise no_feasible_point(fit.status)
    datafit = task.objective.datafit
    if datafit.has_no_optimum(fit.objective):
        advice = "The loss falls as w grows without end, as on separable data, so there is no optimum. Raise gamma"
        return replace(fit, gap=1.0, advice=advice)
    tol = task.settings.tol
    survey = datafit.spline.survey if datafit.has_spline and not datafit.loss.offers("conjugate") else None
    rounding = survey.loss_rounding_error(task.deviations, task.data.c) if survey else 0.0
    if rounding > max(fit.gap, tol):  # the loss as computed is flat, and any model looks optimal
        advice = "The loss's formula loses its digits at residuals this small. Scale y up, or rewrite the formula"
        return replace(fit, gap=rounding, advice=advice)
    if fit.gap <= tol and np.isfinite(fit.objective):
        return fit
    if survey and fit.status != "limit reached":
        survey.require_inside(np.r_[task.residuals(fit.coef, fit.intercept), task.deviations])
    row = grossest_row(task.y, task.data.weights) if datafit.has_spline else None  # else these are not the user's y
    if fit.reduction is not None and fit.reduction.design.basis.extended is not None:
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
