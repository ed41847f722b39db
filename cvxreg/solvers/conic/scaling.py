"""Rewrite a CVXPY expression, without changing its value, so that each cone holds numbers near 1.

For y in millions, square(1e6 * r) puts 1e12 beside the constant 1 in a cone, which no scaling inside the solver can
repair; 1e12 * square(r) does not. Working on the expression tree gives this to users' losses too.
"""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from cvxpy.constraints import Equality, Inequality

from cvxreg.solvers.problem import SolverError

_Huber = type(cp.huber(cp.Variable()))
_HOMOGENEOUS = (cp.abs, cp.maximum, cp.minimum, cp.max, cp.min, cp.Pnorm, cp.norm1, cp.norm_inf, cp.sum_largest)
_PROBES = 4  # points at which a constraint is sized, since at one a row may happen to vanish


def balanced(objective: cp.Expression) -> tuple[cp.Expression, float]:
    """Return (objective / scale, scale), where the variables are taken to be of size 1."""
    for variable in objective.variables():  # both signs and several sizes, so that no term happens to vanish
        variable.value = variable.project(np.resize([1.0, -2.0, 0.5, -1.0, 2.0, -0.5], variable.shape))
    with np.errstate(all="ignore"):
        rewritten = _rewrite(objective)
        scale = _size(objective)
    return rewritten / scale, scale


def balanced_constraint(constraint: cp.Constraint) -> cp.Constraint:
    """The same constraint with each row of size 1. Else one in tiny units is ignored, and a far bound spoils all."""
    if not isinstance(constraint, Equality | Inequality):
        return constraint
    rng = np.random.default_rng(0)
    sizes = np.zeros(constraint.shape)
    with np.errstate(all="ignore"):
        for _ in range(_PROBES):
            for variable in constraint.variables():
                variable.value = variable.project(rng.standard_normal(variable.shape))
            sizes = np.fmax(sizes, np.abs(constraint.expr.value))
        rewritten = _rewrite(constraint.expr)
    return type(constraint)(rewritten / np.where((sizes > 0) & (sizes < np.inf), sizes, 1.0), cp.Constant(0.0))


def _rewrite(term: cp.Expression) -> cp.Expression:
    if term.is_affine():
        return term
    args = [_rewrite(arg) for arg in term.args]
    if isinstance(term, _HOMOGENEOUS):
        size = _size(*term.args)
        return size * term.copy([arg / size for arg in args])
    if isinstance(term, Power):
        size = _size(*term.args)
        return _power(size, term.p.value) * term.copy([args[0] / size])
    if isinstance(term, cp.quad_over_lin):  # as in sum_squares
        above, below = map(_size, term.args)
        return _power(above, 2) / below * term.copy([args[0] / above, args[1] / below])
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
