"""Simpler tasks that can stand for the user's: without conditions, in other variables, or with outliers winsorised."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cvxreg.base.arrays import EPS, Array, dense, times, weighted_squares
from cvxreg.base.memory import available_memory
from cvxreg.formulation import Conditions
from cvxreg.solvers.data import Data
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.outliers import in_the_tails, winsorised
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task
from cvxreg.uncertainty.ball import Ball, LinfBall
from cvxreg.uncertainty.bounded import BoundedBall
from cvxreg.uncertainty.ellipsoid import EllipsoidRegion

# If one column has this many times the signal to error of another, a rotation costs the certificate its digits.
_UNLIKE_RATIO = 1e6
_UNLIKE = "Some columns have next to no error beside their spread. Make them exact, with an error of 0"


class Substitution(NamedTuple):
    """`undo(given, fit)` makes a fit of `task` a candidate for the given task, or None if it does not carry over."""

    task: Task
    undo: Callable[[Task, Fit], Fit | None]
    is_relaxation: bool = False
    is_winsorised: bool = False


def substitutions(task: Task) -> list[Substitution]:
    """Those that suit the task at any positive gamma, in the order in which to try them."""
    region = task.region
    conditions = task.conditions
    bounded = conditions.bounded
    if task.pose is not None or conditions.penalty is not None:
        return []
    if task.in_standard_form:
        targets = winsorised(task.y, task.data.weights, task.objective.datafit)
        return [Substitution(replace(task, y=y), partial(_if_still_outliers, y), is_winsorised=True) for y in targets]
    if conditions.constraints is None:
        if isinstance(region, EllipsoidRegion) and not bounded.any():
            return [_rotated(task, region)]
        if isinstance(region, LinfBall) and region.radii[bounded].all() and np.any(conditions.lower < conditions.upper):
            return [_shifted(task, region)]
    if isinstance(region, Ball | EllipsoidRegion):
        return [Substitution(replace(task, conditions=Conditions()), _if_feasible, is_relaxation=True)]
    return []


def _if_feasible(given: Task, fit: Fit) -> Fit | None:
    """Conditions can only raise the optimum, so a fit that meets them without them keeps its bound."""
    feasible = np.array_equal(given.conditions.clipped(fit.coef), fit.coef) and given.violation(fit.coef) == 0
    return fit if feasible else None


def _if_still_outliers(y: Array, given: Task, fit: Fit) -> Fit | None:
    """A fit to the targets y stands if the rows that were winsorised are in the loss's linear tails."""
    rows = given.data.rows
    r = replace(given, y=y).residuals(fit.coef, fit.intercept)
    shift = given.objective.shift(given.region.reach(fit.coef))
    in_tails = in_the_tails(r, y[rows], given.y[rows], shift, given.objective.datafit, given.settings.tol)
    if in_tails or fit.status == "limit reached":
        return replace(fit, reduction=fit.reduction and Reduction(fit.reduction.design, given), bound=None)
    return None


def _rotated(task: Task, ellipsoid: EllipsoidRegion) -> Substitution:
    """v = Q'(scales * w), in which the ellipsoid is an l2 ball. Its null space becomes columns of radius 0."""
    data = task.data
    n, p = data.X.shape
    if 2 * 8 * n * p > available_memory():
        raise ValueError(f"An ellipsoid needs a dense copy of X, and {n:,} x {p:,} is too large for the memory left.")
    moving = ellipsoid.moving
    X = np.subtract(dense(data.X), data.offsets, order="F")
    Z = X if moving.all() else np.asfortranarray(X[:, moving])
    Z /= ellipsoid.scales[moving]
    Z = ellipsoid.rotated(Z)
    if not ellipsoid.s:  # an unpenalised column that holds only the rotation's rounding would be fitted like any other
        sizes = np.sqrt(weighted_squares(Z, data.weights))
        Z[:, sizes < 16 * EPS * np.linalg.norm(sizes)] = 0
    if not moving.all():
        X[:, moving] = Z
    radii = np.zeros(p)
    radii[moving] = ellipsoid.axes
    ratios = data.spreads[moving] / ellipsoid.scales[moving]
    design = Design(data, moving, keeps_all=True)

    def undo(given: Task, fit: Fit) -> Fit:
        """The bound is dropped, since rounding makes the rotated X another than the user's."""
        coef = fit.coef.copy()
        coef[moving] = ellipsoid.rotated(coef[moving][None], back=True)[0] / ellipsoid.scales[moving]
        intercept = fit.intercept - float(data.offsets @ coef)
        advice = _UNLIKE if ratios.max() > _UNLIKE_RATIO * ratios.min(where=ratios > 0, initial=np.inf) else fit.advice
        reduction = fit.reduction and Reduction(design, given)
        return replace(fit, coef=coef, intercept=intercept, reduction=reduction, bound=None, advice=advice)

    return Substitution(replace(task, data=Data(X, data.weights, data.fit_intercept), region=Ball.of(radii, 2)), undo)


def _shifted(task: Task, ball: Ball) -> Substitution:
    """v = w - w0, for the w0 nearest to 0 within the bounds. A coefficient whose bounds meet is left out."""
    data = task.data
    conditions = task.conditions
    origin = conditions.clipped(np.zeros(data.X.shape[1]))
    caps = np.array([conditions.upper - origin, origin - conditions.lower])
    loose = caps.any(axis=0)
    region = BoundedBall(ball.radii[loose], ball.norm, caps[:, loose], ball.reach(origin))
    y = task.y - times(data.X, origin)
    if not loose.all():
        data = Data(data.X[:, np.flatnonzero(loose)], data.weights, data.fit_intercept)

    def undo(given: Task, fit: Fit) -> Fit:
        coef = origin.copy()
        coef[loose] += fit.coef
        return replace(fit, coef=conditions.clipped(coef), reduction=None)

    return Substitution(replace(task, data=data, y=y, region=region, conditions=Conditions()), undo)
