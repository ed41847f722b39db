"""A judge of fits that shares no code with the package.

It evaluates an objective in 80-digit decimal arithmetic, and looks for a good point with a solver set-up of its own.
Any point bounds the optimum from above, so a fit whose gap does not reach down to that point has understated it.
"""

import warnings
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from typing import Any

import cvxpy as cp
import numpy as np

from experiments.bench.formulas import LOSSES, PREDICTION_LOSSES
from experiments.bench.hard_problems import HardProblem

_WIDE = Context(prec=80)  # holds the product of two doubles, and what cancels in a sum of them, with 30 digits to spare
_EPS = np.finfo(float).eps
_decimal = np.vectorize(Decimal, otypes=[object])


def objective(problem: HardProblem, coef: np.ndarray, intercept: float) -> float:
    """The objective at a point. Nothing cancels once the residuals are known, so only they need 80 digits."""
    return _from_residuals(problem, _residuals(problem, coef, intercept), coef)


def rounding(problem: HardProblem, coef: np.ndarray, intercept: float) -> float:
    """How far the objective rises if each residual is off in the last digits of the terms that it is summed from.

    Terms count only up to a million times the targets' mean size, so that wild coefficients earn no excuse.
    """
    r = _residuals(problem, coef, intercept)
    sizes = np.abs(r).astype(float) if problem.loss in PREDICTION_LOSSES else np.abs(problem.y)
    terms = np.abs(problem.X).max(axis=0) @ np.abs(coef) + abs(intercept)
    error = 8 * _EPS * (min(terms, 1e6 * np.average(sizes, weights=problem.weights)) + sizes)
    value = _from_residuals(problem, r, coef)
    moved = np.where(_costs(problem, r + error, coef) > _costs(problem, r - error, coef), r + error, r - error)
    slack = 8 * _EPS * float(np.sum(np.abs(_reach(problem)[0]) @ np.abs(coef)))  # the terms of the reach may cancel too
    return abs(_from_residuals(problem, moved, coef, slack) - value) + 1e-13 * value + _resolution(problem, r)


@np.errstate(over="ignore", invalid="ignore")
def _resolution(problem: HardProblem, p: np.ndarray) -> float:
    """A loss that sees y is known only by its values, and promises no more than six digits of each prediction."""
    if problem.loss in LOSSES:
        return 0.0
    unit = np.sqrt(np.cov(problem.y, aweights=problem.weights, ddof=0)) if "censored" in problem.loss else 1.0
    L = _loss(problem, "value")
    error = 1e-6 * (np.abs(p) + unit)
    return float(np.average(np.nan_to_num(L(p - error) + L(p + error) - 2 * L(p)) / 2, weights=problem.weights))


def rival(problem: HardProblem) -> tuple[np.ndarray, float] | None:
    """A point near the optimum, from Clarabel in coordinates that make the columns orthonormal; None if that fails."""
    c = problem.weights / problem.weights.sum()
    F, q = _reach(problem)
    X = np.column_stack([problem.X, np.full(len(c), float(problem.fit_intercept))]).astype(np.longdouble)
    penalty = np.column_stack([F, np.zeros(len(F))])
    T = _whitening(np.vstack([np.sqrt(c)[:, None] * X, penalty]))

    z = cp.Variable(T.shape[1])
    r = cp.Variable(len(c))
    t = cp.Variable()
    L = _loss(problem, "expression")
    cost = c @ cp.maximum(L(r + t), L(r - t)) if problem.tau is None else c @ L(r) + problem.tau * t
    # Clarabel cannot take gross outliers. With them winsorised, the point is still optimal under a robust loss.
    far = 1e4 * np.median(np.abs(problem.y))
    residuals = r == (X @ T).astype(float) @ z - np.clip(_targets(problem), -far, far)
    reach = t >= cp.norm((penalty @ T).astype(float) @ z, q)
    low, high = np.tile([-np.inf, np.inf], (len(T), 1)).T
    if problem.bounds is not None:
        low[:-1], high[:-1] = problem.bounds.T
    sizes = np.abs(T).max(axis=1).astype(float) + 1e-300
    w = (T / sizes[:, None]).astype(float) @ z
    limits = [w[j] >= low[j] / sizes[j] for j in np.flatnonzero(low > -np.inf)]
    limits += [w[j] <= high[j] / sizes[j] for j in np.flatnonzero(high < np.inf)]
    if problem.constraints is not None:
        A, b, equal = problem.constraints
        rows = (A @ T[:-1]).astype(float)
        scales = np.abs(rows).max(axis=1) + 1e-300
        excess = (rows / scales[:, None]) @ z - b / scales
        limits += [excess[k] == 0 if equal[k] else excess[k] <= 0 for k in range(len(b))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            program = cp.Problem(cp.Minimize(cost), [residuals, reach, *limits])
            program.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-10)
        except cp.SolverError:
            return None
    if z.value is None:
        return None
    point = np.clip((T @ z.value).astype(float), low, high)
    if violation(problem, point[:-1]) > 1e-11:  # such a point could lie below the optimum
        return None
    return point[:-1], float(point[-1]) * problem.fit_intercept


def violation(problem: HardProblem, coef: np.ndarray) -> float:
    """The largest miss of a constraint. A row's terms are near 1 where they move the predictions by the size of y."""
    if problem.constraints is None:
        return 0.0
    A, b, equal = problem.constraints
    excess = A.astype(np.longdouble) @ coef - b
    return float(np.max(np.where(equal, np.abs(excess), excess)))


def _residuals(problem: HardProblem, coef: np.ndarray, intercept: float) -> np.ndarray:
    with localcontext(_WIDE):
        exact = _decimal(problem.X) @ _decimal(coef) + Decimal(intercept) - _decimal(_targets(problem))
    return exact.astype(float).astype(np.longdouble)


def _from_residuals(problem: HardProblem, r: np.ndarray, coef: np.ndarray, slack: float = 0.0) -> float:
    rows = problem.weights > 0
    return float(np.average(_costs(problem, r, coef, slack)[rows], weights=problem.weights[rows]))


def _targets(problem: HardProblem) -> np.ndarray:
    """What residuals are measured from. For a loss that sees y they are the predictions themselves."""
    return 0 * problem.y if problem.loss in PREDICTION_LOSSES else problem.y


def _loss(problem: HardProblem, method: str) -> Callable[[Any], Any]:
    if problem.loss in LOSSES:
        return getattr(LOSSES[problem.loss], method)
    y = problem.y.astype(np.longdouble if method == "value" else float)
    return lambda p: getattr(PREDICTION_LOSSES[problem.loss], method)(p, y)


@np.errstate(over="ignore", invalid="ignore")
def _costs(problem: HardProblem, r: np.ndarray, coef: np.ndarray, slack: float = 0.0) -> np.ndarray:
    L = _loss(problem, "value")
    F, q = _reach(problem)
    t = np.linalg.norm(F @ coef.astype(np.longdouble), q) + slack
    return np.maximum(L(r + t), L(r - t)) if problem.tau is None else L(r) + problem.tau * t


def _reach(problem: HardProblem) -> tuple[np.ndarray, float]:
    """F and q with t = |F w|_q."""
    if problem.errors is not None:
        return np.longdouble(problem.gamma) * problem.errors, 2.0
    q = {1.0: np.inf, np.inf: 1.0}.get(problem.norm) or problem.norm / (problem.norm - 1)
    return np.diag(problem.gamma * problem.budget), q


def _whitening(A: np.ndarray) -> np.ndarray:
    """T with orthonormal A T, by Gram-Schmidt applied twice. A column whose remainder is only rounding is left out."""
    Q = np.zeros((len(A), 0), dtype=A.dtype)
    T = np.zeros((A.shape[1], 0), dtype=A.dtype)
    sizes = np.sqrt(np.sum(A**2, axis=0))
    for column, combination in zip(A.T, np.eye(A.shape[1]), strict=True):
        for _ in range(2):
            overlaps = column @ Q
            column = column - Q @ overlaps
            combination = combination - T @ overlaps
        size = np.sqrt(column @ column)
        if size > 8 * _EPS * (sizes @ np.abs(combination)):
            Q = np.column_stack([Q, column / size])
            T = np.column_stack([T, combination / size])
    return T
