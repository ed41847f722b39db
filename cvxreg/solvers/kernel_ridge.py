"""The one problem that has a closed form."""

import numpy as np
from scipy import linalg

from cvxreg.base.arrays import Array
from cvxreg.solvers.prepare.reduction import origin_of
from cvxreg.solvers.result import Fit


def kernel_ridge(K: Array, y: Array, c: Array, alpha: float, fit_intercept: bool) -> Fit | None:
    """Minimise sum_i c_i r_i^2 + alpha a'Ka, r = K a + b - y, by solving (K + alpha / c) a + b = y, sum(a) = 0.

    Returns None if that matrix is not numerically positive definite. The fit is not certified yet.
    """
    shifted = K.T.copy(order="F")
    np.fill_diagonal(shifted, K.diagonal() + alpha / c)
    try:
        factor = linalg.cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return None
    origin = origin_of(y, c, fit_intercept)
    a, ones = linalg.cho_solve(factor, np.column_stack([y - origin, np.ones_like(y)]), check_finite=False).T
    b = a.sum() / ones.sum() if fit_intercept else 0.0
    a = a - b * ones
    return Fit(a, float(origin + b), "closed form", 1, slopes=-2 * alpha * a / c, objective=np.nan, gap=0.0)
