"""The l-infinity ball for coefficients that have bounds.

Let w0 be the point nearest to 0 within the bounds, and w = w0 + v. Then |w| = |w0| + |v|, so the reach is that of w0
plus that of v. Each v_j is a positive part less a negative part, and each part has a cap, which may be 0 or infinite.
"""

from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.uncertainty.ball import Ball, LinfBall, Shrinker

SIGNS = np.array([[1.0], [-1.0]])  # of the positive and the negative part of a coefficient


@dataclass(frozen=True)
class BoundedBall(LinfBall):
    """t = base + |radii * v|_1, for -caps[1] <= v <= caps[0]."""

    caps: Array
    base: float

    def scaled(self, factor: float) -> Self:
        return replace(self, radii=factor * self.radii, base=factor * self.base)

    def restricted(self, columns: Indices) -> Ball:
        if not (len(columns) or self.base):
            return super().restricted(columns)
        return replace(self, radii=self.radii[columns], caps=self.caps[:, columns])

    @property
    def bounded(self) -> Mask:
        return np.isfinite(self.caps.min(axis=0))

    def reach(self, coef: Array) -> float:
        return self.base + super().reach(coef)

    def support(self, w: cp.Expression) -> tuple[cp.Expression, list]:
        sides = zip(SIGNS[:, 0], self.caps, np.isfinite(self.caps), strict=True)
        limits = [sign * w[capped] <= caps[capped] for sign, caps, capped in sides if capped.any()]
        return self.base + super().support(w)[0], limits

    def scores(self, gradient: Array) -> Array:
        """A column does not score for a direction in which it cannot go."""
        return np.max(self._pulls(gradient) * (self.caps > 0), axis=0, initial=0.0)

    def dual(self, gradient: Array, multiplier: float) -> tuple[float, float]:
        """Only a part without a cap holds lam up. Each other part gains at most its cap times its pull beyond lam."""
        pulls = self._pulls(gradient)
        capped = np.isfinite(self.caps)
        lam = float(np.max(pulls[~capped], initial=max(multiplier, 0.0)))
        excess = np.maximum(pulls - lam, 0) * self.radii
        return lam, lam * self.base - float(self.caps[capped] @ excess[capped])

    def clipped(self, gradient: Array, multiplier: float) -> Array:
        limits = np.where(np.isfinite(self.caps), np.inf, multiplier * self.radii)
        return np.clip(gradient, -limits[0], limits[1])

    def prox(self, b: Array, m: Array) -> Shrinker:
        soft_threshold = super().prox(b, m)

        def capped(lam: float) -> tuple[Array, float]:
            coef = np.clip(soft_threshold(lam)[0], -self.caps[1], self.caps[0])
            return coef, self.base + float(self.radii @ np.abs(coef))

        return capped

    def _pulls(self, gradient: Array) -> Array:
        """How fast the loss falls with each part, for a unit of reach."""
        return -SIGNS * gradient / self.radii
