"""A pipeline's errors on labelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.io.dataset import Dataset
from cvxreg.losses import Loss, Pinball, Squared
from cvxreg.losses.lookup import target_loss
from cvxreg.metrics.errors import mean_worst_loss
from cvxreg.study import Constant
from cvxreg.study.methods import Rescaled

_WORTHWHILE = 0.01  # of the best constant's error, which a model must save to count as better
_DEGREES = {Squared: 2, Pinball: 1}  # the k of L(s r) = s^k L(r)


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


def own_error(loss: Loss, target_scale: float) -> tuple[Loss, float]:
    """What judges a model that was trained with `loss` on y / `target_scale`, as a loss of residuals in y's units.

    The number turns a mean error on the scaled target, such as a search's score, into a mean of that loss.
    """
    error = target_loss(loss)
    if type(error) in _DEGREES:
        return error, target_scale ** _DEGREES[type(error)]
    return Rescaled(error, 1 / target_scale), 1.0


def constant_error(data: Dataset, loss: Loss) -> float:
    """The least mean loss that any constant has on these rows."""
    return Errors.of(data, Constant(loss).fit(data.X, data.y, data.weights).intercept_).mean(loss)


def beats_a_constant(data: Dataset, predicted: Array, loss: Loss) -> bool:
    theirs = constant_error(data, loss)
    return Errors.of(data, predicted).mean(loss) < theirs - _WORTHWHILE * abs(theirs)


def tested_rows(data: Dataset, predicted: Array) -> tuple[Dataset, Array]:
    """The rows of positive weight that have an out-of-fold prediction, and those predictions."""
    rows = np.flatnonzero(~np.isnan(predicted) & (normalised_weights(data.weights, len(data.y)) > 0))
    return data.take(rows), predicted[rows]
