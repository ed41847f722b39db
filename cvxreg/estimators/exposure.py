"""A model's predictions on given rows, and how far an attacker can move them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import Array, Mask, Matrix
from cvxreg.estimators.rbf_attack import RBFFunction
from cvxreg.losses.prediction import Link, linked
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.region import Region


class Exposure:
    """The attacker moves the linear `prediction` p by up to its `reach` t, and the model predicts link(p)."""

    prediction: Array
    ball: Region
    link: Link

    @property
    def reach(self) -> Array:
        raise NotImplementedError

    def worst_moves(self, y: Array) -> Array:
        """For each row, a move within the ball that takes what the model predicts furthest from y."""
        raise NotImplementedError

    def bounds(self) -> tuple[Array, Array]:
        """The least and the most that the model can predict."""
        return linked(self.link, self.prediction - self.reach), linked(self.link, self.prediction + self.reach)

    def _is_worse_up(self, fall: Array, rise: Array, y: Array) -> Mask:
        low, high = linked(self.link, self.prediction - fall), linked(self.link, self.prediction + rise)
        return (high - y) + (low - y) >= 0


@dataclass(frozen=True)
class AffineExposure(Exposure):
    """Predictions that change by slopes' d under a move d. `slopes` is one row for all, or one for each prediction."""

    prediction: Array
    ball: Region
    slopes: Array
    link: Link = None

    @cached_property
    def reach(self) -> Array:
        """t_i = |radii * slopes_i|_q."""
        return np.broadcast_to(self.ball.reaches(self.slopes), self.prediction.shape)

    def worst_moves(self, y: Array) -> Array:
        direction = np.where(self._is_worse_up(self.reach, self.reach, y), 1.0, -1.0)
        return direction[:, None] * self.ball.worst_moves(self.slopes)


@dataclass(frozen=True)
class RBFExposure(Exposure):
    """Predictions f(x) + b at the rows X. The worst case lies between that of `worst_moves` and that of `reach`."""

    prediction: Array
    ball: Ball
    function: RBFFunction
    X: Matrix
    link: Link = None

    @cached_property
    def reach(self) -> Array:
        """A bound on how far each prediction can move."""
        return self.function.reach(self.X, self.ball)

    def worst_moves(self, y: Array) -> Array:
        """For each row, the worse of the moves that ascent and descent on f find."""
        up, rise = self.function.climb(self.X, self.ball, 1)
        down, fall = self.function.climb(self.X, self.ball, -1)
        return np.where(self._is_worse_up(fall, rise, y)[:, None], up, down)
