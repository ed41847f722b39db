"""A model's predictions on given rows, and how far an attacker can move them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import Array, Mask
from cvxreg.losses.prediction import Link, linked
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
