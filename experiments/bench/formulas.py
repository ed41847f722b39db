"""The losses of the hard sweep, written without the package."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy.special import xlogy


class Formula(NamedTuple):
    """A loss, in NumPy and in CVXPY."""

    value: Callable[..., Any]
    expression: Callable[..., Any]


LOSSES = {
    "squared": Formula(np.square, cp.square),
    "absolute": Formula(np.abs, cp.abs),
    "lp(1.5)": Formula(lambda r: np.abs(r) ** 1.5, lambda r: cp.abs(r) ** 1.5),
    "lp(3)": Formula(lambda r: np.abs(r) ** 3, lambda r: cp.abs(r) ** 3),
    "huber(0.2)": Formula(
        lambda r: np.where(np.abs(r) < 0.2, r**2 / 2, 0.2 * (np.abs(r) - 0.1)), lambda r: cp.huber(r, 0.2) / 2
    ),
    "epsilon_insensitive(0.1)": Formula(lambda r: np.maximum(np.abs(r) - 0.1, 0), lambda r: cp.pos(cp.abs(r) - 0.1)),
    "squared_epsilon_insensitive(0.25)": Formula(
        lambda r: np.maximum(r**2 - 0.0625, 0), lambda r: cp.pos(cp.square(r) - 0.0625)
    ),
    "pinball(0.75)": Formula(lambda r: np.maximum(-0.75 * r, 0.25 * r), lambda r: cp.maximum(-0.75 * r, 0.25 * r)),
    # The package has none of these built in. The sweep gives it one method of each, as a user would.
    "pseudo-Huber": Formula(
        lambda r: r**2 / (np.hypot(1, r) + 1), lambda r: cp.norm(cp.vstack([r, np.ones(r.shape)]), 2, axis=0) - 1
    ),
    "expectile": Formula(
        lambda r: np.where(r > 0, 0.2, 0.8) * r**2, lambda r: 0.2 * cp.square(cp.pos(r)) + 0.8 * cp.square(cp.neg(r))
    ),
    "Berhu": Formula(
        lambda r: np.abs(r) + np.maximum(np.abs(r) - 1, 0) ** 2 / 2,
        lambda r: cp.abs(r) + cp.square(cp.pos(cp.abs(r) - 1)) / 2,
    ),
}


def _log_ratio(p: Any, y: Any) -> Any:
    """y log(y / e^p), which is 0 at y = 0."""
    return y * (np.log(np.where(y > 0, y, 1)) - p)


# Functions of the prediction and y. The package has all but the last, of which it is given only the values.
PREDICTION_LOSSES = {
    "poisson": Formula(
        lambda p, y: np.exp(p) - y + _log_ratio(p, y), lambda p, y: cp.exp(p) - cp.multiply(y, p) + xlogy(y, y) - y
    ),
    "gamma": Formula(
        lambda p, y: y * np.exp(-p) + p - np.log(y) - 1, lambda p, y: cp.exp(np.log(y) - p) + p - np.log(y) - 1
    ),
    "logistic": Formula(
        lambda p, y: _log_ratio(-np.logaddexp(0, -p), y) + _log_ratio(-np.logaddexp(0, p), 1 - y),
        lambda p, y: cp.logistic(p) - cp.multiply(y, p) + xlogy(y, y) + xlogy(1 - y, 1 - y),
    ),
    "censored(lower=0)": Formula(
        lambda p, y: np.where((y == 0) & (p < 0), 0, p - y) ** 2,
        lambda p, y: cp.square(cp.pos(p - y) + cp.multiply(y > 0, cp.neg(p - y))),
    ),
    "Tweedie": Formula(
        lambda p, y: 2 * np.exp(-p / 2) * (np.exp(p / 2) - np.sqrt(y)) ** 2,
        lambda p, y: 2 * cp.exp(p / 2) + 2 * cp.multiply(y, cp.exp(-p / 2)) - 4 * np.sqrt(y),
    ),
}
