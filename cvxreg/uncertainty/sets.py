"""A user's own set, of which only the support function is known."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import cvxpy as cp
import numpy as np
from cvxpy.atoms.suppfunc import SuppFuncAtom

from cvxreg.base.arrays import Array
from cvxreg.uncertainty.region import Region

_PROBES = 12  # coefficient vectors on which symmetry and homogeneity are tested
_FACTORS = (1e-4, 1e4)  # by which each is multiplied
_ROUNDING = 1e-9  # relative, in a value of the support function


class UncertaintySet(ABC):
    """A convex set U of moves of a row, symmetric about 0. The attacker adds gamma d, for any d in U. Then

        t = gamma support(w),    support(w) = max over U of w'd.

    A subclass defines `support`. Fits go through CVXPY, and their gap is an estimate from Clarabel's dual point.

    Examples
    --------
    At most k columns move, each by at most 1.

    >>> import cvxpy as cp
    >>> from cvxreg import AdversarialRegressor
    >>> class AtMost(UncertaintySet):
    ...     def __init__(self, k):
    ...         self.k = k
    ...     def support(self, w):
    ...         return cp.sum_largest(cp.abs(w), self.k)
    >>> model = AdversarialRegressor(gamma=0.1, budget=AtMost(1)).fit([[0, 0], [1, 1], [2, 2]], [0, 2, 4])
    >>> model.coef_.round(4).tolist()
    [1.0, 1.0]
    """

    @abstractmethod
    def support(self, w: cp.Expression) -> cp.Expression:
        """The most that a move in the set can add to w'x, as a convex CVXPY expression of the vector w."""

    def _region(self, n_features: int, names: Sequence[Any] | None) -> Region:
        return SupportRegion(self, n_features)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if not name.startswith("_"))
        return f"{type(self).__name__}({params})"


class SupportRegion(Region):
    """gamma times a user's set. Whatever is not a value of its support function takes a small solve."""

    def __init__(self, moves: UncertaintySet, n_features: int) -> None:
        self._moves = moves
        self._gamma = 1.0
        self._w = cp.Variable(n_features)
        self._expression = moves.support(self._w)
        self._check()
        self._expression = cp.sum(self._expression)  # one number may have the shape (1,)
        self._unit_radii = cache(self._on_the_axes)  # shared with every scaled copy

    def __str__(self) -> str:
        return repr(self._moves)

    def __reduce__(self) -> tuple[Any, ...]:
        return SupportRegion, (self._moves, self._w.size), {"_gamma": self._gamma}

    def scaled(self, factor: float) -> Self:
        region = object.__new__(type(self))
        vars(region).update(vars(self), _gamma=factor * self._gamma)
        return region

    @property
    def radii(self) -> Array:  # type: ignore[override]
        return self._gamma * self._unit_radii()

    def reach(self, coef: Array) -> float:
        return self._gamma * self._value(coef)

    def support(self, w: cp.Expression) -> tuple[cp.Expression, list]:
        return self._gamma * cp.sum(self._moves.support(w)), []

    def worst_moves(self, coefs: Array) -> Array:
        """A subgradient of the support function at w: the multiplier of v = w in the minimum of support(v)."""
        distinct, inverse = np.unique(coefs, axis=0, return_inverse=True)
        moves = np.zeros_like(distinct)
        for move, coef in zip(moves, distinct, strict=True):
            size = np.abs(coef).max()
            reach = self._value(coef / size) if size else 0.0
            if reach > 0:
                fixed = self._w == coef / size
                self._solve(cp.Minimize(self._expression / reach), [fixed])
                move[:] = -self._gamma * reach * fixed.dual_value
        return moves[inverse.ravel()]

    def gauge(self, gradient: Array) -> float:
        """The maximum of g'w over the w of reach 1, which is infinite if g leads out of the set's span."""
        g = np.where(self.radii > 0, gradient, 0.0)
        reach = self.reach(g)
        if not reach > 0:
            return np.inf if g.any() else 0.0
        ratio = self._solve(cp.Maximize(g / (g @ g) @ self._w), [self._gamma * self._expression / reach <= 1])
        return ratio * float(g @ g) / reach

    def _solve(self, objective: Any, constraints: list) -> float:
        return float(cp.Problem(objective, constraints).solve(cp.CLARABEL))

    def _value(self, coef: Array) -> float:
        self._w.value = coef
        return float(np.sum(self._expression.value))

    def _on_the_axes(self) -> Array:
        size = self._w.size
        return np.array([self._value(np.eye(1, size, j)[0]) for j in range(size)])

    def _check(self) -> None:
        """Convexity is proved by CVXPY's rules. Symmetry and homogeneity are tested."""
        subject = f"The support function of {self._moves!r}"
        expression = self._expression
        if not isinstance(expression, cp.Expression) or expression.size != 1:
            raise ValueError(f"{subject} must return one number, as a CVXPY expression.")
        if any(variable is not self._w for variable in expression.variables()):
            raise ValueError(f"{subject} must depend on no CVXPY variable but w.")
        if SuppFuncAtom in expression.atoms():
            raise ValueError(f"{subject} uses cp.suppfunc, whose value is only a solver's estimate. Give its formula.")
        if not expression.is_convex():
            raise ValueError(f"{subject} is not convex by CVXPY's rules.")
        for w in np.random.default_rng(0).standard_cauchy((_PROBES, self._w.size)):
            with np.errstate(all="ignore"):
                value = self._value(w)
                mirrored = self._value(-w)
                multiples = [self._value(factor * w) / factor for factor in _FACTORS]
            if not np.allclose(multiples, value, rtol=_ROUNDING, atol=0):
                raise ValueError(f"{subject} is not homogeneous: support(a w) must be a support(w) for all a > 0.")
            if not np.isclose(mirrored, value, rtol=_ROUNDING, atol=0):
                raise ValueError(f"{subject} is not symmetric: support(-w) must be support(w).")
