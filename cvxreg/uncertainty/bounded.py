"""The l-infinity ball for coefficients that have bounds.

Let w0 be the point nearest to 0 within the bounds, and w = w0 + v. Then |w| = |w0| + |v|, so the reach is that of w0
plus that of v. Each v_j is a positive part less a negative part, and each part has a cap, which may be 0 or infinite.
"""

from dataclasses import dataclass, replace
from typing import Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.uncertainty.ball import Ball, LinfBall
from cvxreg.uncertainty.cones import SIGNS, Aim, Cone, ConeStep, NewtonStep
from cvxreg.uncertainty.region import Shrinker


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

    def cone(self, t: float, lam: float) -> Cone:
        return CappedCone(self.radii, t, lam, self.caps * self.radii, self.base)

    def prox(self, b: Array, m: Array) -> Shrinker:
        soft_threshold = super().prox(b, m)

        def capped(lam: float) -> tuple[Array, float]:
            coef = np.clip(soft_threshold(lam)[0], -self.caps[1], self.caps[0])
            return coef, self.base + float(self.radii @ np.abs(coef))

        return capped

    def _pulls(self, gradient: Array) -> Array:
        """How fast the loss falls with each part, for a unit of reach."""
        return -SIGNS * gradient / self.radii


@dataclass
class CappedStep(ConeStep):
    t: float
    g: Array


class CappedCone(Cone):
    """x = parts_0 - parts_1 and t >= base + sum(parts), with 0 <= parts <= caps.

    s holds the parts that exist, the room under each finite cap, and the slack of t. z holds their multipliers, of
    which the last is lam. That z_part = lam ± g + z_cap, and the equation for t, hold only in the limit.
    """

    def __init__(self, radii: Array, t: float, lam: float, caps: Array, base: float) -> None:
        self.radii = radii
        self._base = base
        self._exists = caps > 0
        self._capped = self._exists & np.isfinite(caps)
        self._caps = caps
        self._ends = np.cumsum([self._exists.sum(), self._capped.sum()])
        share = t / (self._ends[1] + 1)
        parts = np.minimum(share, caps / 2)
        self.s = self._packed(parts, caps - parts, share)
        self.z = share * lam / self.s
        self.t = t
        self.g = np.zeros_like(radii)

    def lean_toward(self, coef: Array, lam: float, gradient: Array, share: float) -> None:
        parts = np.clip(SIGNS * self.radii * coef, 0, self._caps)
        limits = np.where(np.isfinite(self._caps), np.inf, lam)
        g = np.clip(gradient / self.radii, -limits[0], limits[1])
        price = lam + SIGNS * g
        s = self._packed(parts, self._caps - parts, 0.0)
        z = self._packed(np.maximum(price, 0), np.maximum(-price, 0), lam)
        self.move(CappedStep(s - self.s, z - self.z, self._base + parts.sum() - self.t, g - self.g), share)

    def primal(self) -> tuple[float, Array]:
        parts = self._unpacked(self.s)[0]
        return self.t, parts[0] - parts[1]

    def dual(self) -> tuple[float, Array]:
        return self.z[-1], self.g

    def linearise(self) -> None:
        for_part, self._for_cap, for_t = self._unpacked(self.z / self.s)
        self._ratio = np.divide(1, for_part + self._for_cap, out=np.zeros_like(for_part), where=self._exists)
        plus, minus = self._ratio
        self.theta = plus + minus
        self.rho = (plus - minus) / self.theta
        self.slack = 4 * float((plus * minus / self.theta).sum()) + 1 / for_t

    def aim(self, mu: float, predictor: ConeStep | None) -> Aim:
        parts, _, slack = self._unpacked(self.s)
        z_part, z_cap, lam = self._unpacked(self.z)
        self._change = self._change_in_z(2 * mu / len(self.s), predictor)
        dz_part, dz_cap, dlam = self._unpacked(self._change)
        self._miss = lam + SIGNS * self.g + z_cap - z_part
        self._p = p = self._ratio * (dz_part - dz_cap - self._miss)  # the change in the parts if lam and g were to stay
        px = p[0] - p[1]
        dt = self._base + parts.sum() + slack - self.t + p.sum() + slack / lam * dlam
        return Aim(px, 0.0, float(self.rho @ px - dt))

    def step(self, newton: NewtonStep) -> ConeStep:
        dprice = newton.dlam + SIGNS * newton.dg
        ds = self._p - self._ratio * dprice
        # The larger ratio would magnify the rounding in dprice, so that part follows from dx instead.
        ds = np.where(self.rho > 0, [ds[1] + newton.dx, ds[1]], [ds[0], ds[0] - newton.dx])
        _, dz_cap, dlam = self._unpacked(self._change)
        dz_cap += self._for_cap * ds
        dslack = self.s[-1] / self.z[-1] * (dlam - newton.dlam)
        dz = self._packed(dprice + dz_cap + self._miss, dz_cap, newton.dlam)
        return CappedStep(self._packed(ds, -ds, dslack), dz, newton.dt, newton.dg)

    def move(self, step: ConeStep, length: float) -> None:
        assert isinstance(step, CappedStep)
        super().move(step, length)
        self.t += length * step.t
        self.g = self.g + length * step.g

    def _packed(self, of_parts: Array, of_caps: Array, of_t: float) -> Array:
        return np.concatenate([of_parts[self._exists], of_caps[self._capped], [of_t]])

    def _unpacked(self, vector: Array) -> tuple[Array, Array, float]:
        """With zeros for the parts and the caps that do not exist."""
        of_parts, of_caps = np.zeros((2, *self._caps.shape))
        of_parts[self._exists] = vector[: self._ends[0]]
        of_caps[self._capped] = vector[self._ends[0] : -1]
        return of_parts, of_caps, vector[-1]
