"""Two radii that the data itself suggests."""

from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import transposed_times
from cvxreg.formulation import Conditions
from cvxreg.solvers.driver import ranked, run
from cvxreg.solvers.fit import fit
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.problem import NO_COLUMNS
from cvxreg.solvers.task import Task

_NOISE_DRAWS = 100  # which leave the mean a standard error of about 1%
_DRAWS_IN_A_PASS = 20
_SETTLED = 1e-3  # a change in the reach that does not count, as a share of the reach of a rough fit
_DECADES = 6  # that a search by fits may go up or down
_CLOSE = 1.25  # about one step of a path


def gamma_max(prepared: Prepared) -> float:
    """The radius from which on w = 0 is optimal: |X'(c u)|_p / multiplier, at the best fit without X.

    For ADV-SQ without an intercept this is |X'y|_p / |y|_1. Where residuals of that fit sit on a kink of the loss,
    u is not unique and the formula is only an upper bound, so lower radii are tried, in steps of a fifth.
    """
    if not prepared.task.is_attacked:
        return 0.0
    prepared = _simplest(prepared)
    task = prepared.task
    if task.pose is not None or not task.in_standard_form or task.region.reach(np.zeros(task.data.X.shape[1])):
        return _gamma_max_from_fits(prepared)
    problem = Reduction(prepared.design, task).problem_to_solve
    without_X = problem.restricted(NO_COLUMNS)
    null = run(ranked(without_X, task.settings.solver)[0], without_X, task.settings)
    if without_X.value(null) - task.objective.datafit.least <= problem.negligible:  # X has nothing to add
        return 0.0
    multiplier = task.objective.penalty_weights[0]
    if task.objective.attacks_rows:  # at t = 0 a solver may return any multiplier up to the rows' slope in t
        multiplier = max(null.multiplier, float(problem.weights @ np.abs(null.slopes)))
    highest = problem.region.gauge(problem.gradient(null.slopes)) / multiplier if multiplier > 0 else 0.0
    if task.objective.datafit.is_differentiable:
        return highest
    for gamma in highest * 0.8 ** np.arange(40 if highest else 0):
        if fit(prepared, 0.8 * gamma).coef[task.region.radii > 0].any():
            return float(gamma)
    return highest


def noise_gamma(task: Task) -> float:
    """The mean over Gaussian e of |X'(c e)|_p / c'|e|: the gamma_max of ADV-SQ if y were pure noise.

    It needs no estimate of the noise level (Ribeiro, Zachariah, Bach and Schön, 2023). The draws are seeded.
    """
    if not task.is_attacked:
        return 0.0
    prepared = _simplest(Prepared(replace(task, conditions=Conditions(), pose=None)))
    task = prepared.task
    design = Design(task.data, task.region.radii > 0, keeps_all=not task.in_standard_form)
    problem = Reduction(design, task).problem_to_solve
    rng = np.random.default_rng(0)
    ratios = []
    c = problem.weights
    for _ in range(_NOISE_DRAWS // _DRAWS_IN_A_PASS):
        noise = np.array([problem.project_out(e) for e in rng.standard_normal((_DRAWS_IN_A_PASS, len(c)))])
        for size, gradient in zip(np.abs(noise) @ c, transposed_times(problem.X, (c * noise).T).T, strict=True):
            ratios.append(problem.region.gauge(gradient) / size if size else 0.0)
    if not np.isfinite(ratios).all():
        raise ValueError(f'gamma="auto" has no value under {task.region}, since some w have no reach. Give a number.')
    return float(np.mean(ratios))


def _gamma_max_from_fits(prepared: Prepared) -> float:
    """Where no formula is known, or w = 0 is not allowed: a radius from which on the fit's reach stops falling.

    The search begins where one step from w = 0 along the gradient would stop paying for a squared loss.
    """
    task = prepared.task
    design = Design(task.data, np.ones(task.data.X.shape[1], dtype=bool), keeps_all=True)
    problem = Reduction(design, task).problem_to_solve
    spreads = problem.beyond_Q()[1]
    step = np.divide(problem.gradient(problem.y), spreads**2, out=np.zeros_like(spreads), where=spreads > 0)
    moved = problem.project_out(problem.X @ step)
    explained = float(problem.weights @ (moved * problem.y))
    if not (explained > 0 and problem.region.reach(step) > 0):
        return 0.0
    guess = explained / (problem.unit * problem.region.reach(step))
    if not task.objective.attacks_rows:  # reach then costs tau, and not the loss's own slope
        rise = problem.objective.value(-problem.y, 0.0, problem.weights) - problem.datafit.least
        guess *= (rise / problem.unit if 0 < rise < np.inf else 1.0) / task.objective.penalty_weights[0]
    tolerance = _SETTLED * problem.region.reach(step) * explained / float(problem.weights @ moved**2)

    def reach(gamma: float) -> float:
        return task.region.reach(fit(prepared, gamma).coef)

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


def _simplest(prepared: Prepared) -> Prepared:
    """The task after its changes of variable, and with its outliers winsorised."""
    while prepared.substitutions:
        simpler, substitution = prepared.substitutions[0]
        if substitution.is_relaxation:
            break
        prepared = simpler
    return prepared
