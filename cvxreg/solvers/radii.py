"""Two radii that the data itself suggests."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cvxreg.base.arrays import transposed_times
from cvxreg.objectives import Conditions
from cvxreg.solvers.driver import ranked, solve
from cvxreg.solvers.problem import NO_COLUMNS, Problem

if TYPE_CHECKING:
    from cvxreg.solvers.task import Task

_NOISE_DRAWS = 100  # which leave the mean a standard error of about 1%
_DRAWS_IN_A_PASS = 20
_SETTLED = 1e-3  # a change in the reach that does not count, as a share of the reach of a rough fit
_DECADES = 6  # that a search by fits may go up or down
_CLOSE = 1.25  # about one step of a path


def zero_threshold(task: "Task") -> float:
    """The radius from which on w = 0 is optimal: |X'(c u)|_p / multiplier, at the best fit without X.

    For ADV-SQ without an intercept this is |X'y|_p / |y|_1. Where residuals of that fit sit on a kink of the loss,
    u is not unique and the formula is only an upper bound, so lower radii are tried, in steps of a fifth.
    """
    if task.substitution is not None:
        return zero_threshold(task.substitution.task)
    if task.pose is not None or not task.is_plain or task.region.reach(np.zeros(task.X.shape[1])):
        return _threshold_from_fits(task)
    problem = _at_radius_one(task)
    without_X = problem.restricted(NO_COLUMNS)
    null = solve(without_X, ranked(without_X, task.settings.solver)[0], task.settings)
    if without_X.value(null) - task.objective.least <= problem.negligible:  # X has nothing to add
        return 0.0
    multiplier = task.objective.price[0]
    if task.objective.attacks_rows:  # at t = 0 a solver may return any multiplier up to the rows' slope in t
        multiplier = max(null.multiplier, float(problem.weights @ np.abs(null.slopes)))
    highest = problem.region.gauge(problem.gradient(null.slopes)) / multiplier if multiplier > 0 else 0.0
    if task.objective.loss.offers("derivatives") and not task.objective.spline.kinks.size:
        return highest
    for gamma in highest * 0.8 ** np.arange(40 if highest else 0):
        if task.fit_quietly(0.8 * gamma).coef[task.region.radii > 0].any():
            return float(gamma)
    return highest


def noise_radius(task: "Task") -> float:
    """The mean over Gaussian e of |X'(c e)|_p / c'|e|: the ADV-SQ zero threshold if y were pure noise.

    It needs no estimate of the noise level (Ribeiro, Zachariah, Bach and Schön, 2023). The draws are seeded.
    """
    task = replace(task, conditions=Conditions(), pose=None)
    problem = _at_radius_one(task if task.substitution is None else task.substitution.task)
    rng = np.random.default_rng(0)
    ratios = []
    c = problem.weights
    for _ in range(_NOISE_DRAWS // _DRAWS_IN_A_PASS):
        noise = np.array([problem.without_free(e) for e in rng.standard_normal((_DRAWS_IN_A_PASS, len(c)))])
        for size, gradient in zip(np.abs(noise) @ c, transposed_times(problem.X, (c * noise).T).T, strict=True):
            ratios.append(problem.region.gauge(gradient) / size if size else 0.0)
    if not np.isfinite(ratios).all():
        raise ValueError(f'gamma="auto" has no value under {task.region}, since some w have no reach. Give a number.')
    return float(np.mean(ratios))


def _threshold_from_fits(task: "Task") -> float:
    """Where no formula is known, or w = 0 is not allowed: a radius from which on the fit's reach stops falling.

    The search begins where one step from w = 0 along the gradient would stop paying for a squared loss.
    """
    problem = task.reduction(np.ones(task.X.shape[1], dtype=bool)).to_solve(task.y, task.objective, task.region)
    spreads = problem.beyond_free()[1]
    step = np.divide(problem.gradient(problem.y), spreads**2, out=np.zeros_like(spreads), where=spreads > 0)
    moved = problem.without_free(problem.X @ step)
    explained = float(problem.weights @ (moved * problem.y))
    if not (explained > 0 and problem.region.reach(step) > 0):
        return 0.0
    guess = explained / (problem.unit * problem.region.reach(step))
    if not task.objective.attacks_rows:  # reach then costs tau, and not the loss's own slope
        rise = problem.objective.value(-problem.y, 0.0, problem.weights) - problem.objective.least
        guess *= (rise / problem.unit if 0 < rise < np.inf else 1.0) / task.objective.price[0]
    tolerance = _SETTLED * problem.region.reach(step) * explained / float(problem.weights @ moved**2)

    def reach(gamma: float) -> float:
        return task.region.reach(task.fit_quietly(gamma).coef)

    high = guess
    least = reach(high)
    for _ in range(_DECADES):
        further = reach(10 * high)
        if least - further <= tolerance:
            break
        high *= 10
        least = further
    for _ in range(_DECADES):
        low = high / 10
        if reach(low) - least > tolerance:
            break
        high = low
    else:  # the conditions fix the reach, as a sum of one and w >= 0 do
        return guess
    while high > _CLOSE * low:
        middle = np.sqrt(low * high)
        if reach(middle) - least <= tolerance:
            high = middle
        else:
            low = middle
    return float(high)


def _at_radius_one(task: "Task") -> Problem:
    return task.reduction(task.region.radii > 0).to_solve(task.targets[0], task.objective, task.region)
