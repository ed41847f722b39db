"""One `Loss` of the residual for all rows. What it gives no shortcut to is worked out from its values."""

import math
from collections.abc import Callable
from functools import cached_property

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Matrix, weighted_sum
from cvxreg.datafits.base import Datafit
from cvxreg.datafits.conjugate import conjugate_bound, proven_slopes
from cvxreg.datafits.worst_case import WorstCaseDual
from cvxreg.losses import Loss
from cvxreg.losses.cache import cached_by_loss
from cvxreg.losses.spline import Spline
from cvxreg.losses.survey import evaluate

_FARTHEST = 1e30  # beyond any loss's own scale, and well short of where its slopes were last measured
_spline_of = cached_by_loss(Spline.of)


class ResidualDatafit(Datafit):
    """sum_i c_i L(r_i)."""

    has_spline = True

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.skew = loss.skew
        self.has_derivatives = loss.offers("derivatives")
        self._has_conjugate = loss.offers("conjugate")

    def value(self, r: Array) -> Array:
        return evaluate(self.loss, r)

    def expression(self, r: cp.Expression) -> cp.Expression:
        return self.loss.expression(r)

    def mean(self, c: Array, f: Callable[..., Array], *vectors: Array) -> float:
        return weighted_sum(c, f, *vectors)

    @cached_property
    def spline(self) -> Spline:
        return _spline_of(self.loss)

    @cached_property
    def least(self) -> float:
        """min L = -L*(0)."""
        return -float(self.loss.conjugate(np.zeros(1))[0]) if self._has_conjugate else self.spline.survey.least

    @property
    def floors(self) -> float:
        return self.spline.survey.base

    @property
    def is_differentiable(self) -> bool:
        return self.has_derivatives and not self.spline.kinks.size

    @cached_property
    def slope_range(self) -> tuple[float, float]:
        """The slopes, on either side of 0, between which `conjugate` may be used."""
        low, high = self.loss.slope_range if self._has_conjugate else proven_slopes(self.spline.survey)
        return np.minimum(low, 0.0), np.maximum(high, 0.0)

    @cached_property
    def tail_slopes(self) -> tuple[float, float]:  # type: ignore[override]
        steepest = np.array(self.slope_range)
        far = np.array([-_FARTHEST, _FARTHEST])
        with np.errstate(all="ignore"):
            chords = (self.value(far) - self.value(far / 2)) / (far / 2)
            left, right = np.where(np.abs(chords / steepest - 1) < 1e-3, steepest, math.inf * far)
        return left, right

    def projected(self, u: Array, Q: Matrix, c: Array) -> Array:
        # The second projection removes the first one's rounding, which dominates when u is nearly all in Q's span.
        for _ in range(2):
            u = u - Q @ (Q.T @ (c * u))
        return u

    def shrinkage(self, u: Array) -> float:
        low, high = self.slope_range
        return min(high / u.max() if u.max() > high else 1.0, low / u.min() if u.min() < low else 1.0)

    def conjugate(self, u: Array) -> Array:
        u = np.clip(u, *self.slope_range)  # which only undoes the rounding in a shrinkage
        return self.loss.conjugate(u) if self._has_conjugate else conjugate_bound(self.spline, u)

    def worst_case_conjugate(self, u: Array, gauge: float, c: Array, t: float) -> tuple[float, float]:
        """For a symmetric loss the cost is sum_i c_i L*(s_i), with |u_i| <= s_i and gauge <= sum_i c_i s_i.

        With skew k the constraints read max(u_i, -u_i / k) <= s_i and ((1 + k) gauge - (1 - k) c'u) / 2k <= c's.
        `WorstCaseDual` has the general form, which takes no symmetry on trust.
        """
        k = self.skew
        if k is None or not self._has_conjugate:
            a = min(self.shrinkage(u), self._general.largest_factor(u, gauge, c))
            return a, self._general.cost(a * u, a * gauge, c)
        steepest = self.slope_range[1]
        needed = ((1 + k) * gauge - (1 - k) * float(c @ u)) / (2 * k)
        a = min(self.shrinkage(u), steepest / needed if needed > steepest else 1.0)
        return a, self.mean(c, self.conjugate, _fill(a * np.maximum(u, -u / k), c, a * needed))

    @cached_property
    def _general(self) -> WorstCaseDual:
        return WorstCaseDual(self.spline, self.conjugate, self.slope_range)


def _fill(s: Array, c: Array, total: float) -> Array:
    """max(s, theta) for the smallest theta that makes its weighted sum at least `total`."""
    if c @ s >= total:
        return s
    order = np.argsort(s)
    weights = c[order]
    thetas = s[order]
    del order
    # Raising the j smallest entries to theta gives the sum theta * (their weight) + (the rest, unchanged).
    thetas *= weights
    np.cumsum(thetas, out=thetas)
    thetas += total - c @ s
    thetas /= np.cumsum(weights, out=weights)
    return np.maximum(s, thetas.min(), out=thetas)
