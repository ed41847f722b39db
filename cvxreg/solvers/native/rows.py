"""The loss's share of the interior-point method: a few inequalities for each row, all rows at once.

Row i's inequalities have slacks s[:, i] and multipliers z[:, i]. Once these are eliminated, a row's slope u and the
rows' slope in t respond to a step (dr, dt) as if the rows cost

    sum_i c_i D_i (dr_i + h_i dt)^2 / 2 + G dt^2 / 2,

and that is all that the Newton system knows of the loss. docs/solver.md has the derivation.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.problem import Problem


@dataclass
class RowStep:
    """A point of the rows, or a step. `own` is the one further variable that each kind of `RowTerms` has for a row."""

    r: Array
    t: float
    own: Array
    s: Array
    z: Array


class RowTerms(ABC):
    """A point (r, t, own, s, z) with s, z > 0. At the start s z is about `mu` in every inequality."""

    r: Array
    own: Array
    s: Array
    z: Array
    t: float
    mu: float
    D: Array
    h: Array
    G: float

    def __init__(self, problem: Problem) -> None:
        self.c = problem.weights
        self.attacked = problem.objective.shift(1.0)  # how much of t enters a row

    @property
    @abstractmethod
    def slopes(self) -> Array:
        """u, the slope of each row's cost in r."""

    @property
    @abstractmethod
    def t_slope(self) -> float:
        """The slope of the rows' whole cost in t."""

    @abstractmethod
    def linearise(self) -> None:
        """Set D, h and G."""

    @abstractmethod
    def right_sides(self, mu: float | Array, predictor: RowStep | None) -> tuple[Array, float]:
        """Aim at s z = mu. Returns the changes in `slopes` and in `t_slope` if r and t were to stay."""

    @abstractmethod
    def step(self, dr: Array, dt: float) -> RowStep:
        """The step toward the last target that goes with dr and dt."""

    @abstractmethod
    def loosened(self, point: RowStep, t: float) -> RowStep:
        """An earlier `point`, with the slacks that it would have at the smaller reach t."""

    @abstractmethod
    def boundary(self, r: Array, t: float, u: Array) -> RowStep:
        """The point with s z = 0, or nearly, that has the residuals r, the reach t and the slopes u."""

    def model_error(self, step: RowStep, length: float) -> float:
        """What the linearised equations would miss after this step, in the units of the objective."""
        return 0.0

    def even_out(self, shares: Array) -> None:
        """Multiply each row's s z by its entry in `shares`."""
        self.z = self.z * shares

    def point(self) -> RowStep:
        return RowStep(self.r, self.t, self.own, self.s, self.z)

    def move_toward(self, point: RowStep, share: float) -> None:
        """Go `share` of the way to `point`."""
        step = RowStep(point.r - self.r, point.t - self.t, point.own - self.own, point.s - self.s, point.z - self.z)
        self.move(step, share)

    @property
    def degree(self) -> float:
        """The number of inequalities in a row."""
        return len(self.s)

    def complementarity(self, step: RowStep | None = None) -> float:
        """sum_i c_i s_i'z_i, of this point or of a step."""
        pair = step or self
        return float(np.einsum("ki,ki->i", pair.s, pair.z) @ self.c)

    def inverse_length(self, step: RowStep) -> float:
        """The reciprocal of the longest step that keeps s and z positive."""
        return -min((step.s / self.s).min(), (step.z / self.z).min())

    def move(self, step: RowStep, length: float) -> None:
        self.r = self.r + length * step.r
        self.t = self.t + length * step.t
        self.own = self.own + length * step.own
        self.s = self.s + length * step.s
        self.z = self.z + length * step.z
