"""Rewrite a CVXPY expression, without changing its value, so that each cone holds numbers near 1.

For y in millions, square(1e6 * r) puts 1e12 beside the constant 1 in a cone, which no scaling inside the solver can
repair; 1e12 * square(r) does not. Working on the expression tree gives this to users' losses too.
"""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power

from cvxreg.solvers.problem import SolverError


def balanced(objective: cp.Expression) -> tuple[cp.Expression, float]:
    """Return (objective / scale, scale), where the variables are taken to be of size 1."""
    for variable in objective.variables():  # both signs and several sizes, so that no term happens to vanish
        variable.value = np.resize([1.0, -2.0, 0.5, -1.0, 2.0, -0.5], variable.shape)
    with np.errstate(all="ignore"):
        rewritten = _rewrite(objective)
        scale = _size(objective)
    return rewritten / scale, scale


def _rewrite(term: cp.Expression) -> cp.Expression:
    if term.is_affine():
        return term
    args = [_rewrite(arg) for arg in term.args]
    if isinstance(term, cp.abs | cp.maximum | cp.minimum):
        size = _size(*term.args)
        return size * term.copy([arg / size for arg in args])
    if isinstance(term, Power):
        size = _size(*term.args)
        return _power(size, term.p.value) * term.copy([args[0] / size])
    if isinstance(term, _Huber):
        size = _size(*term.args)
        return _power(size, 2) * cp.huber(args[0] / size, term.M.value / size)
    return term.copy(args)


def _power(size: float, exponent: float) -> float:
    if not np.isfinite(result := np.power(size, float(exponent))):
        raise SolverError("The loss overflows at residuals of y's size. Scale y down.")
    return float(result)


def _size(*terms: cp.Expression) -> float:
    size = max(float(np.mean(np.abs(term.value))) for term in terms)
    return size if 0 < size < np.inf else 1.0


_Huber = type(cp.huber(cp.Variable()))
