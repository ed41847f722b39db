"""A better dual point, for a solution whose own does not certify it.

A dual point needs |X_j'(c u)| <= multiplier * radius_j, roughly. Where a radius is tiny beside its column, a solver's
error in u breaks that by a large factor, and shrinking all of u to mend it ruins the bound. But the optimality
conditions say what the gradient should be, and a tiny change in u makes it so.
"""

from collections.abc import Iterator

import numpy as np

from cvxreg.base.arrays import EPS, Array, Indices, dense, take_columns, weighted_squares
from cvxreg.base.compensated import compensated_product
from cvxreg.datafits import ResidualDatafit
from cvxreg.solvers.certify.bound import dual_objective
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.problem import Problem
from cvxreg.solvers.result import Fit

_LARGEST = 4e6  # entries of the columns that are corrected, of which an SVD takes about a second
_REFINEMENTS = 4  # each gains the digits that the columns' condition leaves: three or more
_COMPENSATED_EPS = 1e-10 * EPS
_ERRORS = (1e-9, 1e-6, 1e-3)  # guesses at the relative error of a solver's slopes


def repaired_bound(reduction: Reduction, fit: Fit) -> float:
    """A lower bound on the optimum from slopes near the fit's, or -inf if there is nothing to try.

    The search ends at the first bound that certifies the fit.
    """
    problem = reduction.problem_to_certify
    coef = fit.coef[reduction.design.columns]
    datafit = problem.datafit
    if not isinstance(datafit, ResidualDatafit) or not isinstance(problem.Q, np.ndarray):
        return -np.inf
    c = problem.weights
    n, k = problem.Q.shape
    u = np.clip(fit.slopes, *datafit.slope_range)
    if not np.isfinite(u).all():
        return -np.inf
    value = reduction.task.value(fit.coef, fit.intercept)
    best = -np.inf
    for columns, target in _targets(problem, coef, fit.multiplier, u):
        if not 0 < n * (len(columns) + k) <= _LARGEST:
            continue
        A = np.column_stack([dense(take_columns(problem.X, columns)), problem.Q])
        for metric in _metrics(problem, u):
            slopes, reached = _corrected(A, c, metric, u, np.append(target, np.zeros(k)))
            if np.all(np.abs(reached[len(columns) :]) <= 4 * EPS * np.sqrt(c @ slopes**2)):  # else it proves nothing
                gradient = problem.gradient(slopes)
                gradient[columns] = reached[: len(columns)]
                best = max(best, dual_objective(problem, slopes, gradient, fit.multiplier))
            if value - best <= reduction.task.settings.tol * abs(value):
                return float(best)
    return float(best)


def _targets(problem: Problem, coef: Array, multiplier: float, u: Array) -> Iterator[tuple[Indices, Array]]:
    """Columns whose constraints are tight or nearly so, and guesses at the gradient that they should have."""
    region = problem.region
    gradient = problem.gradient(u)
    sizes = np.sqrt(weighted_squares(problem.X, problem.weights) * (problem.weights @ u**2))
    clipped = region.clipped(gradient, multiplier)
    optimal = region.optimal_gradient(coef, gradient, multiplier)
    for error in _ERRORS:
        scores = np.maximum(region.scores(gradient + error * sizes), region.scores(gradient - error * sizes))
        columns = np.flatnonzero((coef != 0) | (scores > multiplier))
        target = np.where(np.abs(optimal - gradient) <= error * sizes, optimal, clipped)
        yield columns, target[columns]
    # Unlike those, a multiple of the gradient can be reached even if the columns are dependent.
    gauge = region.gauge(gradient)
    yield columns, gradient[columns] * (multiplier / gauge if gauge > multiplier else 1.0)


def _metrics(problem: Problem, u: Array) -> Iterator[Array]:
    """How freely each slope may move: all alike, or by its distance from the loss's steepest slopes."""
    yield np.ones(len(u))
    lowest, highest = problem.datafit.tail_slopes
    if np.isfinite(highest - lowest):
        yield np.minimum(u - lowest, highest - u) / (highest - lowest) + EPS


def _corrected(A: Array, c: Array, metric: Array, u: Array, target: Array) -> tuple[Array, Array]:
    """The slopes nearest to u with A'(c u) = target, and the A'(c u) that they reach.

    The change is kept apart from c u, since their sum in double precision could not meet so fine a target.
    """
    root = np.sqrt(c * metric)
    sizes = np.sqrt(weighted_squares(A, c * metric))
    sizes[~(sizes > 0)] = 1
    inverse = np.linalg.pinv((root[:, None] * A / sizes).T, rtol=4 * EPS)
    base = compensated_product(A.T, c * u)
    change = np.zeros(len(c))
    reached = base
    for _ in range(_REFINEMENTS):
        change += root * (inverse @ ((target - reached) / sizes))
        reached = base + compensated_product(A.T, change)
    error = np.abs(A).T @ (_COMPENSATED_EPS * np.abs(c * u) + 4 * EPS * np.abs(change))
    return u + change / c, reached + np.clip(target - reached, -error, error)
