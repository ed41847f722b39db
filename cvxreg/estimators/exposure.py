"""A model's predictions on given rows, and how far an attacker can move them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import Array, Matrix
from cvxreg.estimators.rbf_attack import RBFFunction
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.region import Region


@dataclass(frozen=True)
class AffineExposure:
    """Predictions that change by slopes' d under a move d. `slopes` is one row for all, or one for each prediction."""

    prediction: Array
    ball: Region
    slopes: Array

    @property
    def reach(self) -> Array:
        """t_i = |radii * slopes_i|_q, the most that prediction i can move either way."""
        return np.broadcast_to(self.ball.reaches(self.slopes), self.prediction.shape)

    def worst_moves(self, y: Array) -> Array:
        """For each row, a move within the ball that takes its prediction furthest from y."""
        direction = np.where(self.prediction < y, -1.0, 1.0)
        return direction[:, None] * self.ball.worst_moves(self.slopes)


@dataclass(frozen=True)
class RBFExposure:
    """Predictions f(x) + b at the rows X. The worst case lies between that of `worst_moves` and that of `reach`."""

    prediction: Array
    ball: Ball
    function: RBFFunction
    X: Matrix

    @cached_property
    def reach(self) -> Array:
        """A bound on how far each prediction can move."""
        return self.function.reach(self.X, self.ball)

    def worst_moves(self, y: Array) -> Array:
        """For each row, the worse of the moves that ascent and descent on f find."""
        up, rise = self.function.climb(self.X, self.ball, 1)
        down, fall = self.function.climb(self.X, self.ball, -1)
        residuals = self.prediction - y
        return np.where((np.abs(residuals + rise) >= np.abs(residuals - fall))[:, None], up, down)


Exposure = AffineExposure | RBFExposure
