"""A model's predictions on given rows, how far an attacker can move them, and the loss that follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import Array, Mask
from cvxreg.datafits import PredictionDatafit
from cvxreg.losses import Loss
from cvxreg.losses.prediction import Link, PredictionLoss, linked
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


def mean_worst_loss(loss: Loss, y: Array, weights: Array, p: Array, t: Array | float = 0.0, link: Link = None) -> float:
    """sum_i c_i max(L(m(p_i - t_i) - y_i), L(m(p_i + t_i) - y_i)), for linear predictions p and an inverse link m.

    For a `PredictionLoss` it is sum_i c_i max(L(p_i - t_i, y_i), L(p_i + t_i, y_i)).
    """
    counted = weights > 0  # elsewhere even an infinite loss costs nothing
    reach = np.broadcast_to(t, y.shape)[counted]
    ends = [-reach, reach] if reach.any() else [reach]
    if isinstance(loss, PredictionLoss):
        _check_pairing(loss, link)
        with np.errstate(all="ignore"):
            values = [loss.value(p[counted] + end, y[counted]) for end in ends]
        if not np.isfinite(values).all():
            PredictionDatafit(loss, y, weights)  # which refuses a y outside the domain
    elif link is None:
        values = [loss.value((p - y)[counted] + end) for end in ends]
    else:
        values = [loss.value(link(p[counted] + end) - y[counted]) for end in ends]
    return float(weights[counted] @ np.max(values, axis=0))


@np.errstate(all="ignore")
def _check_pairing(loss: PredictionLoss, link: Link) -> None:
    """Refuse to judge a model with this inverse link by a loss that takes w'x + b to mean something else."""
    points = np.linspace(-5, 5, 11)
    if not np.allclose(loss.inverse_link(points), linked(link, points), equal_nan=True):
        raise ValueError(
            f"{loss!r} has another link than the model, so it cannot judge the model's w'x + b. Use a loss with "
            "the model's link, or a loss of the residual."
        )
