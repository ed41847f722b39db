"""All that a fit knows of the loss: a convex function L_i of each row's residual."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import cvxpy as cp

from cvxreg.base.arrays import Array, Matrix
from cvxreg.losses import Loss
from cvxreg.losses.spline import Spline


class Datafit(ABC):
    """sum_i c_i L_i(r_i), for the user's `loss`. Arrays have an entry for each row of positive weight.

    The abstract methods give a fit its objective, its CVXPY problem and its certificate. The interior-point method
    needs `floors` and `tangents`, or else a spline. ADMM and the shortcuts for tall data need a spline.
    """

    loss: Loss
    skew: float | None = None  # the k with L_i(-r) = L_i(k r) for all r >= 0, if there is one
    needs_cvxpy = False  # then the bound is Clarabel's estimate, where that is higher than ours
    has_spline: ClassVar[bool] = False  # whether all rows have the same L, which `spline` follows
    has_derivatives = False  # whether `loss.derivatives` is about L
    tail_slopes = (-math.inf, math.inf)  # of L far to the left and far to the right, where it is a line there
    resolution = 0.0  # the cost below which rounding hides the loss, for a datafit without a spline

    @abstractmethod
    def value(self, r: Array) -> Array:
        """L_i(r_i). Overflow gives infinity or NaN, in silence."""

    @abstractmethod
    def expression(self, r: cp.Expression) -> cp.Expression:
        """L_i(r_i), in CVXPY."""

    @property
    @abstractmethod
    def least(self) -> float:
        """sum_i c_i min L_i, which no objective is below."""

    @property
    @abstractmethod
    def is_differentiable(self) -> bool:
        """Whether each L_i is known to have one slope at every point."""

    @abstractmethod
    def projected(self, u: Array, Q: Matrix, c: Array) -> Array:
        """Slopes near u with Q'(c u) = 0."""

    @abstractmethod
    def conjugate(self, u: Array) -> Array:
        """L_i*(u_i) = sup_r (u_i r - L_i(r)), or an upper bound on it."""

    @abstractmethod
    def worst_case_conjugate(self, u: Array, gauge: float, c: Array, t: float) -> tuple[float, float]:
        """(a, cost) with 0 <= a <= 1, such that for all r and all t >= 0

            sum_i c_i max(L_i(r_i + t), L_i(r_i - t)) >= a (sum_i c_i u_i r_i + gauge t) - cost.

        The `t` that is given is a guess at where that should be tight.
        """

    def shrinkage(self, u: Array) -> float:
        """The largest factor up to 1 that keeps the `conjugate` of projected slopes finite."""
        return 1.0

    def mean(self, c: Array, f: Callable[..., Array], *vectors: Array) -> float:
        """sum_i c_i f(vectors)_i, for an f that calls `value` or `conjugate`."""
        return float(c @ f(*vectors))

    def has_no_optimum(self, value: float) -> bool:
        """Whether this objective shows that the loss falls for ever."""
        return False

    @property
    def floors(self) -> Array | float:
        """About min L_i."""
        raise NotImplementedError

    def tangents(self, r: Array) -> tuple[Array, Array, Array]:
        """L_i - floors_i, L_i' and a positive L_i'', for each row of the matrix r."""
        raise NotImplementedError

    @property
    def spline(self) -> Spline:
        raise NotImplementedError

    def crossing(self, t: float) -> float:
        """The r at which L(r + t) = L(r - t). Right of it the attacker raises a prediction; left of it, lowers."""
        return self.spline.crossing(t) if self.skew is None else t * (self.skew - 1) / (self.skew + 1)
