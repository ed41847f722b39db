"""The mean loss of predictions that an attacker can move."""

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.datafits import PredictionDatafit
from cvxreg.losses.base import Loss
from cvxreg.losses.prediction import Link, PredictionLoss, linked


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
