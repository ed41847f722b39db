"""A pipeline's errors on labelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.io.dataset import Dataset
from cvxreg.losses import Loss
from cvxreg.metrics.errors import mean_worst_loss
from cvxreg.study import Constant
from cvxreg.study.methods import Rescaled

_WORTHWHILE = 0.01  # of the best constant's error, which a model must save to count as better


@dataclass(frozen=True)
class Errors:
    """Residuals r, each of which an attack can move by up to its `reach` t."""

    residuals: Array
    reach: Array
    weights: Array

    @classmethod
    def of(cls, data: Dataset, prediction: Any, reach: Any = 0.0) -> "Errors":
        return cls(
            prediction - data.y, np.broadcast_to(reach, len(data.y)), normalised_weights(data.weights, len(data.y))
        )

    def mean(self, loss: Loss) -> float:
        """sum_i c_i max(L(r_i - t_i), L(r_i + t_i))."""
        return mean_worst_loss(loss, self.residuals, self.reach, self.weights)

    def interval(self, quantile: float) -> dict[str, float]:
        """The mean half-width of prediction ∓ (q + t), and the share of rows in it. The worst attack adds t to |r|."""
        sizes = np.abs(self.residuals)
        return {
            "half_width": quantile + float(self.weights @ self.reach),
            "clean_coverage": float(np.average(sizes <= quantile + self.reach, weights=self.weights)),
            "attacked_coverage": float(np.average(sizes <= quantile, weights=self.weights)),
        }


def beats_a_constant(data: Dataset, predicted: Array, loss: Loss, target_scale: float) -> bool:
    """On the rows that have a prediction. The `loss` is one of residuals in units of `target_scale`."""
    loss = Rescaled(loss, 1 / target_scale)
    constant = Constant(loss).fit(data.X, data.y, data.weights).intercept_
    rows = np.flatnonzero(~np.isnan(predicted))
    weights = normalised_weights(data.weights, len(data.y))[rows]
    ours, theirs = (weights @ loss.value(values - data.y[rows]) for values in (predicted[rows], constant))
    return bool(ours < theirs - _WORTHWHILE * abs(theirs))
