"""All that a fit or an attack knows of the attacker: a convex set U of moves of a row, symmetric about 0."""

from abc import ABC, abstractmethod
from typing import Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array


class Region(ABC):
    """U for given columns and a given gamma. `radii` says how far each column can move, and is 0 if it is exact.

    This is what attacks, the certificate and CVXPY need. Our own solvers take a `Ball`.
    """

    radii: Array

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """factor * U."""

    @abstractmethod
    def reach(self, coef: Array) -> float:
        """t = max over U of w'd: the support function, and the most that the attacker can move a prediction."""

    @abstractmethod
    def support(self, w: cp.Expression) -> tuple[cp.Expression, list]:
        """`reach` in CVXPY, and any cones that define it."""

    @abstractmethod
    def worst_moves(self, coefs: Array) -> Array:
        """For each row w of `coefs`, a move d in U with w'd = reach(w)."""

    @abstractmethod
    def gauge(self, gradient: Array) -> float:
        """The least lam with g in lam U, which is the norm dual to `reach`."""

    def reaches(self, coefs: Array) -> Array:
        """The `reach` of each row of `coefs`."""
        return np.array([self.reach(coef) for coef in coefs])

    def dual(self, gradient: Array, multiplier: float) -> tuple[float, float]:
        """(lam, gain) with g'w >= gain - lam reach(w) for every w. Where there is a choice, lam is `multiplier`."""
        return self.gauge(gradient), 0.0

    def scores(self, gradient: Array) -> Array:
        """|g_j| / radius_j. No column scores above the multiplier at the optimum."""
        return np.abs(gradient) / self.radii

    def clipped(self, gradient: Array, multiplier: float) -> Array:
        """The nearest gradient in which no column scores above the multiplier."""
        return np.clip(gradient, -multiplier * self.radii, multiplier * self.radii)

    def optimal_gradient(self, coef: Array, gradient: Array, multiplier: float) -> Array:
        """The g with which w would be optimal: -lam times a subgradient of the reach, near `gradient` if w has many."""
        return -multiplier * self.worst_moves(coef[None])[0]

    def effects(self, spreads: Array, t_unit: float = 1.0) -> Array:
        """How far a unit of each coefficient moves r and t together, given that it moves r by `spreads`."""
        return np.hypot(spreads, self.radii / t_unit)
