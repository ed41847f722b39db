"""What kernel regression needs of the Gram matrix K: features F with K = F F', a closed form, and a certificate."""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from cvxreg.arrays import Array, Indices
from cvxreg.objectives import Objective
from cvxreg.solvers.certificate import relative_gap
from cvxreg.solvers.reduction import negligible
from cvxreg.solvers.task import Fit

_ROUNDING = 1e-5  # what a Gram matrix computed in single precision may be off by, relative to its diagonal


def factorise(K: Array) -> tuple[Array, Indices]:
    """F with K = F F', and the rows at which F is lower triangular.

    Pivoted Cholesky stops at the numerical rank, so duplicate rows and wide kernels, which make K indefinite by
    rounding, only make F narrower.
    """
    sizes = np.sqrt(np.abs(K.diagonal()))
    sizes[sizes == 0] = 1
    # With a unit diagonal, the rank is judged against each row's own rounding, not the largest row's.
    factor, order, rank, _ = lapack.dpstrf((K / sizes / sizes[:, None]).T, lower=True, overwrite_a=True)
    order = order - 1
    F = np.empty((len(K), rank))
    F[order] = np.tril(factor[:, :rank]) * sizes[order, None]
    probe = np.random.default_rng(0).standard_normal(len(K))
    if np.abs(K @ probe - F @ (F.T @ probe)).max() > _ROUNDING * np.abs(K.diagonal()).max() * np.linalg.norm(probe):
        raise ValueError("The kernel matrix is not symmetric positive semidefinite, so the problem is not convex.")
    return F, order[:rank]


def kernel_ridge(K: Array, y: Array, c: Array, alpha: float, fit_intercept: bool) -> Fit | None:
    """Minimise sum_i c_i r_i^2 + alpha a'Ka, r = K a + b - y, by solving (K + alpha / c) a + b = y, sum(a) = 0.

    Returns None if that matrix is not numerically positive definite. `certified` fills in the objective and the gap.
    """
    shifted = K.T.copy(order="F")
    np.fill_diagonal(shifted, K.diagonal() + alpha / c)
    try:
        factor = linalg.cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return None
    origin = y[0] if fit_intercept else 0.0
    a, ones = linalg.cho_solve(factor, np.column_stack([y - origin, np.ones_like(y)]), check_finite=False).T
    b = a.sum() / ones.sum() if fit_intercept else 0.0
    a = a - b * ones
    return Fit(a, float(origin + b), np.nan, 0.0, "closed form", 1, slopes=-2 * alpha * a / c)


def certified(
    fit: Fit, norm: float, K: Array, y: Array, c: Array, objective: Objective, gamma: float, fit_intercept: bool
) -> Fit:
    """`fit`, whose coefficients a weigh K's columns, with its objective and gap worked out from K itself.

    The gauge of slopes u is sqrt((c u)' K (c u)) / gamma. It includes the directions that a factor of K leaves out, and
    an allowance for those that K's own rounding hides.
    """
    origin = y[0] if fit_intercept else 0.0
    y = y - origin
    value, floor = (
        objective.value(K @ fit.coef + (fit.intercept - origin) - y, gamma * norm, c),
        negligible(objective, y, c),
    )
    if fit.gap is None or gamma == 0 or abs(value) <= floor:  # no dual, or no price on those directions, or no error
        return replace(fit, objective=value)
    u = fit.slopes - fit_intercept * (c @ fit.slopes)
    gauge_squared = max(float((c * u) @ K @ (c * u)), 0.0) + np.finfo(float).eps * (c * u) ** 2 @ np.abs(K.diagonal())
    bound = max(objective.dual(u, float(np.sqrt(gauge_squared)) / gamma, y, c), objective.dual(0 * u, 0.0, y, c))
    return replace(fit, objective=value, gap=relative_gap(value, bound, floor))
