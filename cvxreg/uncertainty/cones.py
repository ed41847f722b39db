"""The norm's share of the interior-point method: the cone t >= |x|_q, where x = radii * w.

Its multipliers (lam, g) lie in the dual cone |g|_p <= lam. Write a step in x as dx + shear dt. For every norm,
linearised complementarity then reads

    dg = (px - dx) / theta - rho xi,
    dlam + shear'dg = p_lam + tilt dt + lead xi,
    rho'dx - lead dt - slack xi = p_xi,

a diagonal plus one extra unknown xi, so one Newton system serves all. Only (px, p_lam, p_xi) depends on the target mu.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvxreg.base.arrays import Array

SIGNS = np.array([[1.0], [-1.0]])  # of the positive and the negative part of x


@dataclass
class ConeStep:
    s: Array
    z: Array


class Aim(NamedTuple):
    px: Array
    p_lam: float
    p_xi: float


class NewtonStep(NamedTuple):
    """The cone's part of the Newton system's solution."""

    dt: float
    dx: Array
    dlam: float
    dg: Array
    xi: float


class Cone(ABC):
    """A primal point s and a dual point z, in coordinates that suit the cone. On the central path s'z = degree mu.

    The first four methods are what the Newton system sees, in terms of w. A subclass works in terms of x.
    """

    radii: Array
    s: Array
    z: Array
    theta: Array
    rho: Array
    slack: float
    shear: Array | None = None
    lead = 1.0
    tilt = 0.0

    def point(self) -> tuple[Array, Array]:
        """w, and the gradient X'(c u) = radii * g that the dual point stands for."""
        return self.primal()[1] / self.radii, self.radii * self.dual()[1]

    def blocks(self) -> tuple[Array, Array, Array | None]:
        """theta, rho and shear."""
        self.linearise()
        shear = None if self.shear is None else self.shear / self.radii
        return self.theta / self.radii**2, self.radii * self.rho, shear

    def right_sides(self, mu: float, predictor: ConeStep | None) -> tuple[Array, float, float]:
        """px / theta, p_lam and p_xi."""
        px, p_lam, p_xi = self._aim = self.aim(mu, predictor)
        return self.radii * px / self.theta, p_lam, p_xi

    def follow(self, dw: Array, dt: float, xi: float) -> ConeStep:
        """The step toward the last aim that goes with this solution of the Newton system."""
        dx = self.radii * dw
        dg = (self._aim.px - dx) / self.theta - self.rho * xi
        dlam = self._aim.p_lam + self.tilt * dt + self.lead * xi
        return self.step(NewtonStep(dt, dx, dlam, dg, xi))

    def lean_toward(self, coef: Array, lam: float, gradient: Array, share: float) -> None:
        """Go `share` of the way to the point of the closure that these suggest. Only a separable ball's cone can."""
        raise NotImplementedError

    @abstractmethod
    def primal(self) -> tuple[float, Array]:
        """(t, x)."""

    @abstractmethod
    def dual(self) -> tuple[float, Array]:
        """(lam, g)."""

    @abstractmethod
    def linearise(self) -> None:
        """Set theta, rho and slack; and shear, lead and tilt where the cone needs them."""

    @abstractmethod
    def aim(self, mu: float, predictor: ConeStep | None) -> Aim:
        """The right-hand sides that aim at complementarity mu, corrected for the predictor's second-order term."""

    @abstractmethod
    def step(self, newton: NewtonStep) -> ConeStep:
        """The same step in the cone's own coordinates."""

    def inverse_length(self, step: ConeStep) -> float:
        """The reciprocal of the longest step that stays inside the cone; by default, that keeps s and z positive."""
        return -min((step.s / self.s).min(), (step.z / self.z).min())

    def model_error(self, step: ConeStep, length: float) -> float:
        """What the linearised equations would miss after this step, in the units of the objective."""
        return 0.0

    def complementarity(self, step: ConeStep | None = None) -> float:
        """s'z, of this point or of a step."""
        pair = step or self
        return float(np.vdot(pair.s, pair.z))

    def move(self, step: ConeStep, length: float) -> None:
        self.s = self.s + length * step.s
        self.z = self.z + length * step.z

    def _change_in_z(self, mu: float, predictor: ConeStep | None) -> Array:
        """The change in z that would make each s z = mu if s were to stay, for a cone of plain inequalities."""
        return -self.z if predictor is None else (mu - predictor.s * predictor.z) / self.s - self.z


class L1Cone(Cone):
    """x = s_0 - s_1 and t = sum(s), with s >= 0 and z = lam ± g >= 0. Each pair aims at s z = mu / len(x)."""

    def __init__(self, radii: Array, t: float, lam: float) -> None:
        self.radii = radii
        size = len(radii)
        self.s = np.full((2, size), t / (2 * size))
        self.z = np.full((2, size), lam)

    def lean_toward(self, coef: Array, lam: float, gradient: Array, share: float) -> None:
        x = self.radii * coef
        g = np.clip(gradient / self.radii, -lam, lam)
        self.move(ConeStep(np.maximum([x, -x], 0) - self.s, np.array([lam + g, lam - g]) - self.z), share)

    def primal(self) -> tuple[float, Array]:
        return float(self.s.sum()), self.s[0] - self.s[1]

    def dual(self) -> tuple[float, Array]:
        return float(self.z.sum()) / self.z.size, (self.z[0] - self.z[1]) / 2

    def linearise(self) -> None:
        plus, minus = self._ratio = self.s / self.z
        self.theta = plus + minus
        self.rho = (plus - minus) / self.theta
        self.slack = 4 * float((plus * minus / self.theta).sum())
        self._larger = (self.rho > 0) == (SIGNS > 0)
        # Each pair of z should average lam. Rounding made while lam was far larger would otherwise stay for good.
        averages = (self.z[0] + self.z[1]) / 2
        self._drift = averages - averages.sum() / len(averages)

    def aim(self, mu: float, predictor: ConeStep | None) -> Aim:
        # The change in s if lam and g were to stay.
        self._p = p = self._ratio * (self._change_in_z(mu / len(self.rho), predictor) + self._drift)
        px = p[0] - p[1]
        return Aim(px, 0.0, float(self.rho @ px - p.sum()))

    def step(self, newton: NewtonStep) -> ConeStep:
        dz = newton.dlam + SIGNS * newton.dg
        ds = self._p - self._ratio * dz
        # The larger ratio would magnify the rounding in dz, so that side follows from dx instead.
        return ConeStep(np.where(self._larger, ds[::-1] + SIGNS * newton.dx, ds), dz - self._drift)


class BoxCone(Cone):
    """The cone of the maximum norm: s = t ∓ x >= 0, with lam = sum(z) and g = z_1 - z_0."""

    def __init__(self, radii: Array, t: float, lam: float) -> None:
        self.radii = radii
        size = len(radii)
        self.s = np.full((2, size), t)
        self.z = np.full((2, size), lam / (2 * size))
        self.rho = np.zeros(size)

    def primal(self) -> tuple[float, Array]:
        return float(self.s.mean()), (self.s[1] - self.s[0]) / 2

    def dual(self) -> tuple[float, Array]:
        return float(self.z.sum()), self.z[1] - self.z[0]

    def linearise(self) -> None:
        self._W = W = self.z / self.s
        self.theta = 1 / W.sum(axis=0)
        self.shear = (W[0] - W[1]) * self.theta
        self._give = 2 * W[::-1] * self.theta  # 1 ∓ shear, without the cancellation
        self.slack = 0.5 / float(W[0] @ self._give[0])

    def aim(self, mu: float, predictor: ConeStep | None) -> Aim:
        self._q = q = self._change_in_z(mu / len(self.rho), predictor)
        return Aim((q[1] - q[0]) * self.theta, float(np.vdot(q, self._give)), 0.0)

    def step(self, newton: NewtonStep) -> ConeStep:
        ds = self._give * newton.dt + np.array([-newton.dx, newton.dx])
        return ConeStep(ds, self._q - self._W * ds)


class L2Cone(Cone):
    """s = (t, x) and z = (lam, g) in the second-order cone, under Nesterov-Todd scaling W z = W^-1 s."""

    def __init__(self, radii: Array, t: float, lam: float) -> None:
        self.radii = radii
        size = len(radii)
        self.s = _join(t, np.zeros(size))
        self.z = _join(lam, np.zeros(size))

    def primal(self) -> tuple[float, Array]:
        return self.s[0], self.s[1:]

    def dual(self) -> tuple[float, Array]:
        return self.z[0], self.z[1:]

    def linearise(self) -> None:
        """W^2 = theta (2 a a' - J), with J = diag(1, -1, ..., -1) and a'Ja = 1."""
        s = self.s / _size(self.s)
        z = self.z / _size(self.z)
        self._axis = a = (s + _reflect(z)) / np.sqrt(2 + 2 * s @ z)
        ratio = _size(self.s) / _size(self.z)
        self.theta = np.full(len(a) - 1, ratio)
        self.rho = a[1:] / a[0]
        self.slack = ratio / (2 * a[0] ** 2)
        self.tilt = 1 / ratio

    def aim(self, mu: float, predictor: ConeStep | None) -> Aim:
        p = -self.s  # the change in s if z stays
        if predictor is not None:
            ds = _boost(_reflect(self._axis), predictor.s)
            dz = _boost(self._axis, predictor.z)
            target = _join(mu - float(ds @ dz), -ds[0] * dz[1:] - dz[0] * ds[1:])
            p = p + _boost(self._axis, _divide(target, _boost(self._axis, self.z)))
        return Aim(p[1:], -self.tilt * p[0], self.rho @ p[1:] - p[0])

    def step(self, newton: NewtonStep) -> ConeStep:
        return ConeStep(_join(newton.dt, newton.dx), _join(newton.dlam, newton.dg))

    def inverse_length(self, step: ConeStep) -> float:
        # In the frame where the point is (1, 0), the step leaves the cone at the rate |tail| - head.
        seen = [_boost(_reflect(x) / _size(x), dx) / _size(x) for x, dx in ((self.s, step.s), (self.z, step.z))]
        return max(float(np.linalg.norm(dx[1:]) - dx[0]) for dx in seen)


def _join(head: float, tail: Array) -> Array:
    return np.concatenate(([head], tail))


def _reflect(x: Array) -> Array:
    return _join(x[0], -x[1:])


def _size(x: Array) -> float:
    """sqrt(x'Jx)."""
    tail = np.sqrt(x[1:] @ x[1:])
    return np.sqrt((x[0] - tail) * (x[0] + tail))


def _boost(axis: Array, x: Array) -> Array:
    """The symmetric map of the cone onto itself that takes (1, 0) to `axis`."""
    along = axis[1:] @ x[1:]
    return _join(axis[0] * x[0] + along, x[1:] + (x[0] + along / (1 + axis[0])) * axis[1:])


def _divide(b: Array, a: Array) -> Array:
    """The x whose Jordan product with a, (a'x, a_0 x_1 + x_0 a_1), is b."""
    head = float(a @ _reflect(b)) / _size(a) ** 2
    return _join(head, (b[1:] - head * a[1:]) / a[0])
