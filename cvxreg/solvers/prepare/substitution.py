"""Changes of variable that give our own solvers an ellipsoid, or bounds on w, as a task with a plain ball."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxreg.base.arrays import EPS, dense, times, weighted_squares
from cvxreg.base.memory import available_memory
from cvxreg.objectives import Conditions
from cvxreg.solvers.problem import Fit
from cvxreg.uncertainty.ball import Ball, LinfBall
from cvxreg.uncertainty.bounded import BoundedBall
from cvxreg.uncertainty.ellipsoid import EllipsoidRegion

if TYPE_CHECKING:
    from cvxreg.solvers.task import Task

# If one column has this many times the signal to error of another, a rotation costs the certificate its digits.
_UNLIKE_RATIO = 1e6
_UNLIKE = "Some columns have next to no error beside their spread. Make them exact, with an error of 0"


class Substitution(NamedTuple):
    """A task in other coefficients v, and the way from its fits to proposals for the task that it stands for."""

    task: "Task"
    undo: Callable[[Fit], Fit]


def substitution(task: "Task") -> Substitution | None:
    """The change of variable that suits the task at any positive gamma, if there is one."""
    region = task.region
    bounded = task.conditions.bounded
    if not task.conditions.only_bounds or task.pose is not None:
        return None
    if isinstance(region, EllipsoidRegion) and region.radii.any() and not bounded.any():
        return _rotated(task, region)
    has_choice = np.any(task.conditions.lower < task.conditions.upper)
    if isinstance(region, LinfBall) and bounded.any() and region.radii[bounded].all() and has_choice:
        return _shifted(task, region)
    return None


def _rotated(task: "Task", ellipsoid: EllipsoidRegion) -> Substitution:
    """v = Q'(scales * w), in which the ellipsoid is an l2 ball. Its null space becomes columns of radius 0."""
    n, p = task.X.shape
    if 2 * 8 * n * p > available_memory():
        raise ValueError(f"An ellipsoid needs a dense copy of X, and {n:,} x {p:,} is too large for the memory left.")
    moving = ellipsoid.moving
    offsets = task.data.offsets
    X = np.subtract(dense(task.X), offsets, order="F")
    Z = X if moving.all() else np.asfortranarray(X[:, moving])
    Z /= ellipsoid.scales[moving]
    Z = ellipsoid.rotated(Z)
    if not ellipsoid.s:  # a free column that holds only the rotation's rounding would be fitted like any other
        sizes = np.sqrt(weighted_squares(Z, task.weights))
        Z[:, sizes < 16 * EPS * np.linalg.norm(sizes)] = 0
    if not moving.all():
        X[:, moving] = Z
    radii = np.zeros(p)
    radii[moving] = ellipsoid.axes
    ratios = task.data.spreads[moving] / ellipsoid.scales[moving]

    def undo(fit: Fit) -> Fit:
        """The bound is dropped, since rounding makes the rotated X another than the user's."""
        coef = fit.coef.copy()
        coef[moving] = ellipsoid.rotated(coef[moving][None], back=True)[0] / ellipsoid.scales[moving]
        intercept = fit.intercept - float(offsets @ coef)
        advice = _UNLIKE if ratios.max() > _UNLIKE_RATIO * ratios.min(where=ratios > 0, initial=np.inf) else fit.advice
        return replace(fit, coef=coef, intercept=intercept, attacked=moving, bound=None, advice=advice)

    return Substitution(replace(task, X=X, region=Ball.of(radii, 2)), undo)


def _shifted(task: "Task", ball: Ball) -> Substitution:
    """v = w - w0, for the w0 nearest to 0 within the bounds. A coefficient whose bounds meet is left out."""
    conditions = task.conditions
    origin = conditions.clipped(np.zeros(task.X.shape[1]))
    caps = np.array([conditions.upper - origin, origin - conditions.lower])
    loose = caps.any(axis=0)
    X = task.X if loose.all() else task.X[:, np.flatnonzero(loose)]
    region = BoundedBall(ball.radii[loose], ball.norm, caps[:, loose], ball.reach(origin))

    def undo(fit: Fit) -> Fit:
        coef = origin.copy()
        coef[loose] += fit.coef
        return replace(fit, coef=conditions.clipped(coef), attacked=None)

    y = task.y - times(task.X, origin)
    return Substitution(replace(task, X=X, y=y, region=region, conditions=Conditions()), undo)
