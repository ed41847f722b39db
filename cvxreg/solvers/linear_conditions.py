"""Linear constraints and a quadratic penalty, which give a shifted gradient, and so working sets and a proven bound.

Take multipliers z of A w <= b, and the penalty's gradient d at a point w0. Wherever the constraints hold,

    penalty(w) >= penalty(w0) + d'(w - w0) + z'(A w - b) = gain + (d + A'z)'w.

So d + A'z joins the gradient of the fit term, and the gain joins the bound. The dual may shrink all of these by one
factor, which is sound since the penalty is never negative.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from scipy import sparse

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.formulation import Conditions

_ENOUGH = 20  # columns with which a constraint is likely to be met


@dataclass(frozen=True)
class LinearConditions(Conditions):
    """A w <= b, with equality in the rows that are `equal`, and the penalty."""

    A: Any = None
    b: Array = field(default_factory=lambda: np.zeros(0))
    equal: Mask = field(default_factory=lambda: np.zeros(0, dtype=bool))

    @classmethod
    def of(cls, conditions: Conditions, n_features: int) -> Self | None:
        """The conditions in this form, bounds included, or None if they do not have it."""
        w = cp.Variable(n_features, value=np.zeros(n_features))
        penalty, constraints = conditions.formulation(w)
        if isinstance(penalty, cp.Expression) and not (penalty.is_quadratic() and penalty.is_nonneg()):
            return None
        if not all(isinstance(each, Equality | Inequality) and each.expr.is_affine() for each in constraints):
            return None
        if any(x is not w for x in cp.Problem(cp.Minimize(penalty), constraints).variables()):
            return None
        sides = [each.expr for each in constraints]
        A = sparse.vstack([sparse.csr_array((0, n_features)), *(_jacobian(side, w) for side in sides)], format="csr")
        A.eliminate_zeros()
        b = -np.concatenate([np.zeros(0), *(np.ravel(side.value, "F") for side in sides)])
        equal = np.repeat([isinstance(each, Equality) for each in constraints], [side.size for side in sides])
        return cls(penalty=conditions.penalty, A=A, b=b, equal=equal.astype(bool)) if np.isfinite(b).all() else None

    def formulation(self, w: cp.Expression) -> tuple[cp.Expression | float, list]:
        equal, unequal = self._rows()
        constraints = [self.A[equal] @ w == self.b[equal]] if equal.size else []
        constraints += [self.A[unequal] @ w <= self.b[unequal]] if unequal.size else []
        return super().formulation(w)[0], constraints

    @property
    def n_constraints(self) -> int:
        """Of `formulation`."""
        return sum(rows.size > 0 for rows in self._rows())

    def restricted(self, columns: Indices) -> Self:
        """The conditions with w held at zero outside these columns."""
        widen = sparse.eye_array(self.A.shape[1], format="csc")[:, columns]
        penalty = self.penalty
        return replace(self, A=self.A @ widen, penalty=penalty and (lambda w: penalty(widen @ w)))

    def needed(self, scores: Array) -> Indices:
        """For each constraint that w = 0 misses, the columns in it that score highest."""
        found = [np.zeros(0, dtype=np.intp)]
        for row in np.flatnonzero(self._missed_at_zero):
            columns = self.A.indices[self.A.indptr[row] : self.A.indptr[row + 1]]
            found.append(columns[np.argsort(-scores[columns])[:_ENOUGH]])
        return np.concatenate(found)

    def multipliers(self, duals: list[Array]) -> Array:
        """z, from the duals of the constraints of `formulation`."""
        z = np.zeros(len(self.b))
        z[np.concatenate(self._rows())] = np.concatenate([np.zeros(0), *duals])
        return np.where(self.equal, z, np.maximum(z, 0))

    def shifted(self, gradient: Array, coef: Array, z: Array) -> tuple[Array, float]:
        """gradient + d + A'z, and the gain, for w0 = `coef`."""
        gradient = gradient + self.A.T @ z
        gain = -float(z @ self.b)
        if self.penalty is not None:
            w = cp.Variable(len(coef), value=coef)
            penalty = cp.sum(self.penalty(w))
            d = _jacobian(penalty, w).toarray()[0]
            gradient += d
            gain += float(penalty.value) - float(d @ coef)
        # The multiplier of w_j >= 0 or w_j <= 0 costs nothing, so it takes up all that it can.
        rows = (np.diff(self.A.indptr) == 1) & (self.b == 0)
        first = self.A.indptr[:-1][rows]
        columns = self.A.indices[first]
        gradient[columns[self.equal[rows] | (self.A.data[first] * gradient[columns] < 0)]] = 0
        return gradient, gain

    @property
    def _missed_at_zero(self) -> Mask:
        return np.where(self.equal, self.b != 0, self.b < 0)

    def _rows(self) -> tuple[Indices, Indices]:
        """The equations and the inequalities, but for those without a column that hold anyway."""
        counted = (np.diff(self.A.indptr) > 0) | self._missed_at_zero
        return np.flatnonzero(counted & self.equal), np.flatnonzero(counted & ~self.equal)


def _jacobian(expression: cp.Expression, w: cp.Variable) -> Any:
    """At the value of w, with a row for each entry of the expression in column order."""
    transposed = expression.grad.get(w, sparse.csr_array((w.size, expression.size)))
    return sparse.csr_array(transposed if sparse.issparse(transposed) else np.atleast_2d(transposed)).T.tocsr()
