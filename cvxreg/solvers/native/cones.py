"""The norm's share of the interior-point method: the cone t >= |x|_q, where x = radii * w.

The multipliers (multiplier, g) lie in the dual cone |g|_p <= multiplier. Linearised complementarity reads

    dg = (px - dx) / theta - rho xi,      dmultiplier = xi + tilt (dt - pt),      rho'(dx - px) - (dt - pt) = slack xi,

a diagonal plus one extra unknown xi, so one Newton system serves both. Only (pt, px) depends on the target mu.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cvxreg.arrays import Array


@dataclass
class ConeStep:
    s: Array
    z: Array


class Cone(ABC):
    """A primal point s and a dual point z, in the coordinates that suit the cone."""

    s: Array
    z: Array
    theta: Array
    rho: Array
    slack: float
    tilt: float
    degree: float

    @abstractmethod
    def primal(self) -> tuple[float, Array]:
        """(t, x)."""

    @abstractmethod
    def dual(self) -> tuple[float, Array]:
        """(multiplier, g)."""

    @abstractmethod
    def linearise(self) -> None:
        """Set theta, rho, slack and tilt."""

    @abstractmethod
    def aim(self, mu: float, predictor: ConeStep | None) -> tuple[float, Array]:
        """(pt, px): the change in (t, x) that would reach the target if the multipliers were to stay."""

    @abstractmethod
    def step(self, dt: float, dx: Array, dmultiplier: float, dg: Array) -> ConeStep:
        """The same step in the cone's own coordinates."""

    @abstractmethod
    def crowding(self, step: ConeStep) -> float:
        """The reciprocal of the longest step that stays inside the cone."""

    def gap(self, step: ConeStep | None = None) -> float:
        """s'z, of this point or of a step."""
        pair = step or self
        return float(np.vdot(pair.s, pair.z))

    def move(self, step: ConeStep, length: float) -> None:
        self.s, self.z = self.s + length * step.s, self.z + length * step.z


class L1Cone(Cone):
    """x = s_0 - s_1 and t = sum(s), with s >= 0 and z = multiplier ± g >= 0."""

    tilt, degree = 0.0, 2.0

    def __init__(self, size: int, t: float, multiplier: float) -> None:
        self.s, self.z = np.full((2, size), t / (2 * size)), np.full((2, size), multiplier)
        self.weight = 1 / size

    def lean_toward(self, x: Array, multiplier: float, g: Array, share: float) -> None:
        """Go `share` of the way to the point of the cone's closure that x and (multiplier, g) suggest."""
        g = np.clip(g, -multiplier, multiplier)
        self.move(ConeStep(np.maximum([x, -x], 0) - self.s, np.array([multiplier + g, multiplier - g]) - self.z), share)

    def primal(self) -> tuple[float, Array]:
        return float(self.s.sum()), self.s[0] - self.s[1]

    def dual(self) -> tuple[float, Array]:
        return float(self.z.mean()), (self.z[0] - self.z[1]) / 2

    def linearise(self) -> None:
        plus, minus = self._ratio = self.s / self.z
        self.theta = plus + minus
        self.rho = (plus - minus) / self.theta
        self.slack = 4 * float((plus * minus / self.theta).sum())

    def aim(self, mu: float, predictor: ConeStep | None) -> tuple[float, Array]:
        self._p = p = -self.s if predictor is None else (self.weight * mu - predictor.s * predictor.z) / self.z - self.s
        return float(p.sum()), p[0] - p[1]

    def step(self, dt: float, dx: Array, dmultiplier: float, dg: Array) -> ConeStep:
        dz = np.array([dmultiplier + dg, dmultiplier - dg])
        ds = self._p - self._ratio * dz
        # The larger ratio would magnify the rounding in dz, so that side follows from dx instead.
        return ConeStep(np.where(self.rho > 0, [ds[1] + dx, ds[1]], [ds[0], ds[0] - dx]), dz)

    def crowding(self, step: ConeStep) -> float:
        return -min((step.s / self.s).min(), (step.z / self.z).min())


class L2Cone(Cone):
    """s = (t, x) and z = (multiplier, g) in the second-order cone, under Nesterov-Todd scaling W z = W^-1 s."""

    degree = 1.0

    def __init__(self, size: int, t: float, multiplier: float) -> None:
        self.s, self.z = np.r_[t, np.zeros(size)], np.r_[multiplier, np.zeros(size)]

    def primal(self) -> tuple[float, Array]:
        return self.s[0], self.s[1:]

    def dual(self) -> tuple[float, Array]:
        return self.z[0], self.z[1:]

    def linearise(self) -> None:
        """W^2 = theta (2 a a' - J), with J = diag(1, -1, ..., -1) and a'Ja = 1."""
        s_size, z_size = _size(self.s), _size(self.z)
        s, z = self.s / s_size, self.z / z_size
        self._axis = a = (s + _reflect(z)) / np.sqrt(2 + 2 * s @ z)
        eta = np.sqrt(s_size / z_size)
        self.theta = np.full(len(a) - 1, eta**2)
        self.rho, self.slack, self.tilt = a[1:] / a[0], eta**2 / (2 * a[0] ** 2), 1 / eta**2

    def aim(self, mu: float, predictor: ConeStep | None) -> tuple[float, Array]:
        p = -self.s
        if predictor is not None:
            ds, dz = _boost(_reflect(self._axis), predictor.s), _boost(self._axis, predictor.z)
            target = np.r_[mu - ds @ dz, -ds[0] * dz[1:] - dz[0] * ds[1:]]
            p = p + _boost(self._axis, _divide(target, _boost(self._axis, self.z)))
        return p[0], p[1:]

    def step(self, dt: float, dx: Array, dmultiplier: float, dg: Array) -> ConeStep:
        return ConeStep(np.r_[dt, dx], np.r_[dmultiplier, dg])

    def crowding(self, step: ConeStep) -> float:
        # In the frame where the point is (1, 0), the step leaves the cone at the rate |tail| - head.
        seen = [_boost(_reflect(x) / _size(x), dx) / _size(x) for x, dx in ((self.s, step.s), (self.z, step.z))]
        return max(float(np.linalg.norm(dx[1:]) - dx[0]) for dx in seen)


def _reflect(x: Array) -> Array:
    return np.r_[x[0], -x[1:]]


def _size(x: Array) -> float:
    """sqrt(x'Jx)."""
    tail = np.linalg.norm(x[1:])
    return np.sqrt((x[0] - tail) * (x[0] + tail))


def _boost(axis: Array, x: Array) -> Array:
    """The symmetric map of the cone onto itself that takes (1, 0) to `axis`."""
    along = axis[1:] @ x[1:]
    return np.r_[axis[0] * x[0] + along, x[1:] + (x[0] + along / (1 + axis[0])) * axis[1:]]


def _divide(b: Array, a: Array) -> Array:
    """The x whose Jordan product with a, (a'x, a_0 x_1 + x_0 a_1), is b."""
    head = (a @ _reflect(b)) / _size(a) ** 2
    return np.r_[head, (b[1:] - head * a[1:]) / a[0]]
