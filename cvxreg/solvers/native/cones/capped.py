"""The cone of the l1 norm, for coefficients that have bounds."""

from dataclasses import dataclass

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.native.cones.base import Cone, ConeStep, NewtonStep, RightSides
from cvxreg.uncertainty.bounded import SIGNS


@dataclass
class CappedStep(ConeStep):
    t: float
    g: Array


class CappedCone(Cone):
    """x = parts_0 - parts_1 and t >= base + sum(parts), with 0 <= parts <= caps.

    s holds the parts that exist, the slack of each finite cap, and the slack of t. z holds their multipliers, of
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

    def move_toward(self, coef: Array, lam: float, gradient: Array, share: float) -> None:
        parts = np.clip(SIGNS * self.radii * coef, 0, self._caps)
        limits = np.where(np.isfinite(self._caps), np.inf, lam)
        g = np.clip(gradient / self.radii, -limits[0], limits[1])
        cost = lam + SIGNS * g
        s = self._packed(parts, self._caps - parts, 0.0)
        z = self._packed(np.maximum(cost, 0), np.maximum(-cost, 0), lam)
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

    def right_sides_in_x(self, mu: float, predictor: ConeStep | None) -> RightSides:
        parts, _, slack = self._unpacked(self.s)
        z_part, z_cap, lam = self._unpacked(self.z)
        self._change = self._change_in_z(2 * mu / len(self.s), predictor)
        dz_part, dz_cap, dlam = self._unpacked(self._change)
        self._miss = lam + SIGNS * self.g + z_cap - z_part
        self._p = p = self._ratio * (dz_part - dz_cap - self._miss)  # the change in the parts if lam and g were to stay
        px = p[0] - p[1]
        dt = self._base + parts.sum() + slack - self.t + p.sum() + slack / lam * dlam
        return RightSides(px, 0.0, float(self.rho @ px - dt))

    def step(self, newton: NewtonStep) -> ConeStep:
        dcost = newton.dlam + SIGNS * newton.dg
        ds = self._p - self._ratio * dcost
        # The larger ratio would magnify the rounding in dcost, so that part follows from dx instead.
        ds = np.where(self.rho > 0, [ds[1] + newton.dx, ds[1]], [ds[0], ds[0] - newton.dx])
        _, dz_cap, dlam = self._unpacked(self._change)
        dz_cap += self._for_cap * ds
        dslack = self.s[-1] / self.z[-1] * (dlam - newton.dlam)
        dz = self._packed(dcost + dz_cap + self._miss, dz_cap, newton.dlam)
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
