"""Rewrite a CVXPY expression, without changing its value, so that each cone holds numbers near 1.

For y in millions, square(1e6 * r) puts 1e12 beside the constant 1 in a cone, which no scaling inside the solver can
repair; 1e12 * square(r) does not. Working on the expression tree gives this to users' losses too.
"""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from cvxpy.constraints import Equality, Inequality

from cvxreg.base.arrays import Array
from cvxreg.solvers.problem import SolverError

_Huber = type(cp.huber(cp.Variable()))
_HOMOGENEOUS = (cp.abs, cp.maximum, cp.minimum, cp.max, cp.min, cp.Pnorm, cp.norm1, cp.norm_inf, cp.sum_largest)
_PATTERN = (1.0, -2.0, 0.5, -1.0, 2.0, -0.5)  # both signs and several sizes, so that no term happens to vanish
_PROBES = 4  # points at which a constraint is sized, since at one a row may happen to vanish


def balanced(objective: cp.Expression) -> tuple[cp.Expression, float]:
    """Return (objective / scale, scale), where the variables are taken to be of size 1."""
    for variable in objective.variables():
        variable.value = variable.project(np.resize(_PATTERN, variable.shape))
    with np.errstate(all="ignore"):
        rewritten = _rewrite(objective)
        scale = _size(objective)
    return rewritten / scale, scale


def balanced_constraint(
    constraint: cp.Constraint, units: dict[int, float | Array] | None = None
) -> tuple[cp.Constraint, Array]:
    """The same constraint with each row divided by its size, and those sizes.

    Else one in tiny units is ignored, and a far bound spoils all. The variables keep their values. They are taken to be
    of size 1, but for those whose id is in `units`.
    """
    by_rows = isinstance(constraint, Equality | Inequality)  # any other is a cone, which is scaled as a whole
    terms = [constraint.expr] if by_rows else constraint.args
    values = [(variable, variable.value) for variable in constraint.variables()]
    rng = np.random.default_rng(0)
    sizes = np.zeros(constraint.shape if by_rows else ())
    with np.errstate(all="ignore"):
        for _ in range(_PROBES):
            for variable, _ in values:
                unit = (units or {}).get(variable.id, 1.0)
                variable.value = variable.project(unit * rng.standard_normal(variable.shape))
            sizes = np.fmax(sizes, np.abs(terms[0].value) if by_rows else _size(*terms))
        sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, 1.0)
        terms = [_rewrite(term) / sizes for term in terms]
    for variable, value in values:
        variable.save_value(value)
    return type(constraint)(terms[0], cp.Constant(0.0)) if by_rows else constraint.copy(terms), sizes


def own_units(constraints: list[cp.Constraint], known: list[cp.Variable]) -> dict[cp.Variable, float]:
    """A unit for each variable that a user has added: the size at which it matters as much as the `known` ones."""
    ids = {x.id for x in known}
    units = {x: 1.0 for each in constraints for x in each.variables() if x.id not in ids and x.bounds is None}

    def effect(constraint: cp.Constraint, moved: set[int]) -> float:
        """How far its sides move when these variables go from 0 to about 1."""
        sides = []
        for size in (0.0, 1.0):
            for x in constraint.variables():
                x.value = x.project(size * (x.id in moved) * np.resize(_PATTERN, x.shape))
            sides.append(np.concatenate([np.ravel(arg.value) for arg in constraint.args]))
        return np.abs(sides[1] - sides[0]).max()

    with np.errstate(all="ignore"):
        for x in units:
            holding = [each for each in constraints if any(x is other for other in each.variables())]
            logs = np.log([effect(each, ids) / effect(each, {x.id}) for each in holding])
            if np.isfinite(logs).any():
                units[x] = float(np.exp(logs[np.isfinite(logs)].mean()))
    return units


def in_own_units(constraints: list[cp.Constraint], known: list[cp.Variable]) -> list[cp.Constraint]:
    scaled = {id(x): unit * x for x, unit in own_units(constraints, known).items()}
    return [constraint.tree_copy(scaled) for constraint in constraints] if scaled else constraints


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
