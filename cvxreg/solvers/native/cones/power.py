"""The cone t >= |x|_q for any 1 < q < infinity, as one smooth inequality.

With a = x / t and psi(a) = |a|^q / q, the cone is the set where t >= 0 and

    F(t, x) = t (sum_j psi(a_j) - 1 / q) <= 0.

F is convex, being a perspective. The two inequalities have slacks s = (-F, t) and multipliers z. That s_0 = -F, and
that g = -z_0 psi'(a), hold only in the limit.
"""

from dataclasses import dataclass

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.native.cones.base import Cone, ConeStep, NewtonStep, RightSides


@dataclass
class PowerStep(ConeStep):
    x: Array
    g: Array


class PowerCone(Cone):
    def __init__(self, radii: Array, t: float, lam: float, q: float) -> None:
        self.radii = radii
        self.q = q
        self.s = np.array([t / q, t])
        self.z = np.array([q * lam / 2, lam / 2])
        self.x = np.zeros_like(radii)
        self.g = np.zeros_like(radii)

    def primal(self) -> tuple[float, Array]:
        return self.s[1], self.x

    def dual(self) -> tuple[float, Array]:
        """lam = z_1 - z_0 dF/dt."""
        total = np.sum(np.abs(self.x / self.s[1]) ** self.q)
        return self.z[1] + self.z[0] * (1 + (self.q - 1) * total) / self.q, self.g

    def linearise(self) -> None:
        t = self.s[1]
        self.shear = a = self.x / t
        self.rho = _power(a, self.q - 1)
        self.lead = (1 - float(a @ self.rho)) / self.q  # -F / t
        self.slack = self.s[0] / self.z[0]
        self.tilt = -self.z[1] / t
        self.theta = t / (self.z[0] * self._curvature(a))

    def _curvature(self, a: Array) -> Array:
        """The slope of psi' between a and the point b that g implies.

        At 0 the second derivative is 0 or infinite, and Newton's method overshoots; the secant does not. While the
        point is well inside the cone, both are kept from 0 by a share of the size that each a_j has on the boundary.
        """
        b = _power(-self.g / self.z[0], 1 / (self.q - 1))
        floor = len(a) ** (-1 / self.q) * min(self.q * self.s[0] / self.s[1], 1.0) ** max(1, 1 / (self.q - 1))
        size = np.maximum(np.maximum(np.abs(a), np.abs(b)), floor)
        tangent = (self.q - 1) * size ** (self.q - 2)
        apart = (np.abs(a - b) > 1e-6 * size) & (size > floor)  # closer points would leave only rounding
        return np.divide(self.rho + self.g / self.z[0], a - b, out=tangent, where=apart)

    def right_sides_in_x(self, mu: float, predictor: ConeStep | None) -> RightSides:
        self._dz = dz = self._change_in_z(mu, predictor)
        g_miss = -(self.z[0] * self.rho + self.g)
        s_miss = self.s[0] - self.lead * self.s[1]
        return RightSides(self.theta * g_miss, float(self.x @ g_miss) / self.s[1] + dz[1], -self.slack * dz[0] - s_miss)

    def step(self, newton: NewtonStep) -> PowerStep:
        ds = np.array([self.slack * (self._dz[0] - newton.xi), newton.dt])
        dz = np.array([newton.xi, self._dz[1] + self.tilt * newton.dt])
        return PowerStep(ds, dz, newton.dx + self.x * (newton.dt / self.s[1]), newton.dg)

    def model_error(self, step: ConeStep, length: float) -> float:
        """z_0 |F + s_0|, plus the Fenchel-Young gap between a and g, which is 0 when g = -z_0 psi'(a)."""
        assert isinstance(step, PowerStep)
        q = self.q
        slack, t = self.s + length * step.s
        z = self.z[0] + length * step.z[0]
        a = (self.x + length * step.x) / t
        y = -(self.g + length * step.g) / z
        with np.errstate(over="ignore"):
            psi = np.sum(np.abs(a) ** q) / q
            conjugate = np.sum(np.abs(y) ** (q / (q - 1))) * (q - 1) / q
        return float(z * (abs(t * (psi - 1 / q) + slack) + t * (psi + conjugate - a @ y)))

    def move(self, step: ConeStep, length: float) -> None:
        assert isinstance(step, PowerStep)
        super().move(step, length)
        self.x = self.x + length * step.x
        self.g = self.g + length * step.g


def _power(x: Array, exponent: float) -> Array:
    return np.copysign(np.abs(x) ** exponent, x)
