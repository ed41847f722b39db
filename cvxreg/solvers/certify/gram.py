"""The certificate of a kernel model, on the Gram matrix K itself."""

from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import EPS, Array
from cvxreg.objectives import Objective
from cvxreg.solvers.certify.bound import relative_gap
from cvxreg.solvers.certify.gap import gap_beyond_rounding, is_above
from cvxreg.solvers.prepare.factor import kernel_factor
from cvxreg.solvers.prepare.reduction import origin_of
from cvxreg.solvers.result import Fit

_HALF_DIGITS = 1e-8  # the square root of the precision
_HUGE = 1e10  # the rounding of larger kernel values could hide a whole feature of ordinary size
_SETTLED = 1e-9  # a gap that is not worth a second factorisation


def certified_on_gram(
    fit: Fit, norm: float, K: Array, y: Array, c: Array, objective: Objective, gamma: float, fit_intercept: bool
) -> Fit:
    """`fit`, whose coefficients a weigh K's columns, with its objective and gap worked out from K itself.

    The gauge of slopes u is sqrt((c u)' K (c u)) / gamma. It includes the directions that a factor of K leaves out, and
    an allowance for those that K's own rounding hides. Where the norm has no penalty, that allowance ruins the
    bound. Then the bound of the fit on the factor is used, but only if the factor clearly spans all of K.
    """
    origin = origin_of(y, c, fit_intercept)
    y = y - origin
    r = K @ fit.coef + (fit.intercept - origin) - y
    value = objective.value(r, gamma * norm, c)
    bound = objective.datafit.least
    if gamma > 0:
        slopes = fit.slopes if len(fit.slopes) else np.zeros(len(y))  # the constant model has none
        u = objective.datafit.projected(slopes, np.ones((len(y), int(fit_intercept))), c)
        hidden = EPS * (c * u) ** 2 @ np.abs(K.diagonal())
        gauge = np.sqrt(max(float((c * u) @ K @ (c * u)), 0.0) + hidden) / gamma
        bound = max(bound, objective.dual(u, float(gauge), y, c, t=gamma * norm))
    gap = relative_gap(value, bound, 0.0)
    if gap <= max(10 * fit.gap, _SETTLED) and not is_above(bound, value):
        return replace(fit, objective=value, gap=gap)

    if (gamma == 0 or gamma * norm < objective.limit < np.inf) and _has_clear_rank(K):
        bound = max(bound, fit.objective - fit.gap * abs(fit.objective))
    sizes = np.sqrt(np.abs(K.diagonal()))
    terms = sizes * (sizes @ np.abs(fit.coef))  # at least |K| |a|
    terms = np.minimum(terms, np.median(np.abs(y)) * _HALF_DIGITS / EPS) / 4  # that bound is wide, so one unit will do
    gap = gap_beyond_rounding(objective, r, y + origin, terms, gamma * norm, c, bound)
    advice = "The kernel matrix is singular to rounding. Try standardised features, or hold the norm of f down more"
    return replace(fit, objective=value, gap=gap, advice=advice if gap > 10 * fit.gap else fit.advice)


def _has_clear_rank(K: Array) -> bool:
    """Whether K has full rank, or its pivots fall to rounding in one leap, as a linear or polynomial kernel's do.

    Pivots that fade away, as an RBF kernel's do, go on below rounding, and those directions are real.
    """
    F, pivots = kernel_factor(K)
    squares = F[pivots].diagonal() ** 2
    leaps = np.all(squares > _HALF_DIGITS * K.diagonal()[pivots]) and K.diagonal().max() < _HUGE
    return F.shape[1] == len(K) or bool(leaps)
