"""The cones of the norms 1, infinity and 2."""

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.native.cones.base import Cone, ConeStep, NewtonStep, RightSides
from cvxreg.uncertainty.bounded import SIGNS


class L1Cone(Cone):
    """x = s_0 - s_1 and t = sum(s), with s >= 0 and z = lam ± g >= 0. Each pair aims at s z = mu / len(x)."""

    def __init__(self, radii: Array, t: float, lam: float) -> None:
        self.radii = radii
        size = len(radii)
        self.s = np.full((2, size), t / (2 * size))
        self.z = np.full((2, size), lam)

    def move_toward(self, coef: Array, lam: float, gradient: Array, share: float) -> None:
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

    def right_sides_in_x(self, mu: float, predictor: ConeStep | None) -> RightSides:
        # The change in s if lam and g were to stay.
        self._p = p = self._ratio * (self._change_in_z(mu / len(self.rho), predictor) + self._drift)
        px = p[0] - p[1]
        return RightSides(px, 0.0, float(self.rho @ px - p.sum()))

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

    def right_sides_in_x(self, mu: float, predictor: ConeStep | None) -> RightSides:
        self._q = q = self._change_in_z(mu / len(self.rho), predictor)
        return RightSides((q[1] - q[0]) * self.theta, float(np.vdot(q, self._give)), 0.0)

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

    def right_sides_in_x(self, mu: float, predictor: ConeStep | None) -> RightSides:
        p = -self.s  # the change in s if z stays
        if predictor is not None:
            ds = _boost(_reflect(self._axis), predictor.s)
            dz = _boost(self._axis, predictor.z)
            target = _join(mu - float(ds @ dz), -ds[0] * dz[1:] - dz[0] * ds[1:])
            p = p + _boost(self._axis, _divide(target, _boost(self._axis, self.z)))
        return RightSides(p[1:], -self.tilt * p[0], self.rho @ p[1:] - p[0])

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
