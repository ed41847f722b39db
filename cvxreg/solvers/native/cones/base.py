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


@dataclass
class ConeStep:
    s: Array
    z: Array


class RightSides(NamedTuple):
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

    The first three methods are what the Newton system sees, in terms of w. A subclass works in terms of x.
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

    def blocks(self) -> tuple[Array, Array, Array | None]:
        """theta, rho and shear."""
        self.linearise()
        shear = None if self.shear is None else self.shear / self.radii
        return self.theta / self.radii**2, self.radii * self.rho, shear

    def right_sides(self, mu: float, predictor: ConeStep | None) -> tuple[Array, float, float]:
        """px / theta, p_lam and p_xi."""
        px, p_lam, p_xi = self._sides = self.right_sides_in_x(mu, predictor)
        return self.radii * px / self.theta, p_lam, p_xi

    def follow(self, dw: Array, dt: float, xi: float) -> ConeStep:
        """The step toward the last target that goes with this solution of the Newton system."""
        dx = self.radii * dw
        dg = (self._sides.px - dx) / self.theta - self.rho * xi
        dlam = self._sides.p_lam + self.tilt * dt + self.lead * xi
        return self.step(NewtonStep(dt, dx, dlam, dg, xi))

    def move_toward(self, coef: Array, lam: float, gradient: Array, share: float) -> None:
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
    def right_sides_in_x(self, mu: float, predictor: ConeStep | None) -> RightSides:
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
