"""Losses L(prediction, y) that are no function of the residual: for counts, costs, proportions and censored y."""

import math
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import expit, xlogy

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses.base import Loss

Link = Callable[[Array], Array] | None  # an inverse link, or None for the identity


class PredictionLoss(Loss):
    """A function L(p, y) that is convex in the linear prediction p = w'x + b.

    A subclass defines `value(prediction, y)` in NumPy, or `expression(prediction, y)` in CVXPY, or both. Values alone
    give a fast fit and a proven gap if L has a continuous slope in p. With a kink it needs `expression`, and goes
    through CVXPY. A y at which L is not finite is outside its domain, and is refused.

    A model predicts `inverse_link(p)`, which must be increasing, and is by default p itself.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import AdversarialRegressor
    >>> from cvxreg.losses import PredictionLoss
    >>> class Tweedie(PredictionLoss):
    ...     def value(self, prediction, y):
    ...         return 2 * np.exp(prediction / 2) + 2 * y * np.exp(-prediction / 2) - 4 * np.sqrt(y)
    ...     def inverse_link(self, prediction):
    ...         return np.exp(prediction)
    >>> model = AdversarialRegressor(Tweedie(), gamma=0).fit([[0], [0], [1], [1]], [0, 2, 3, 5])
    >>> model.predict([[0], [1]]).round(3).tolist()
    [1.0, 4.0]
    """

    _has_defaults = True

    def value(self, prediction: Array, y: Array) -> Array:  # type: ignore[override]
        """L(p, y), elementwise, in NumPy."""
        prediction, y = np.broadcast_arrays(np.asarray(prediction, dtype=float), np.asarray(y, dtype=float))
        return self._evaluated(self.expression(cp.Constant(prediction.ravel()), y.ravel())).reshape(y.shape)

    def expression(self, prediction: cp.Expression, y: Array) -> cp.Expression:  # type: ignore[override]
        """L(p, y), elementwise, as a CVXPY expression that is convex in p."""
        raise ValueError(f"CVXPY needs an `expression` method, and {self!r} defines only `value`.")

    def inverse_link(self, prediction: Array) -> Array:
        """What the model predicts at p, such as the mean of y."""
        return prediction

    @property
    def skew(self) -> None:
        """There is no residual to mirror."""
        return None


class Poisson(PredictionLoss):
    """L(p, y) = exp(p) - y p + y log y - y, for counts y >= 0. That is half the deviance, and the mean is exp(p).

    Examples
    --------
    >>> from cvxreg.losses import Poisson
    >>> Poisson().value([0.0, 0.0], [0.0, 1.0]).tolist()
    [1.0, 0.0]
    """

    def expression(self, prediction: cp.Expression, y: Array) -> cp.Expression:  # type: ignore[override]
        return cp.exp(prediction) - cp.multiply(y, prediction) + (xlogy(y, y) - y)

    @np.errstate(all="ignore")
    def value(self, prediction: Array, y: Array) -> Array:  # type: ignore[override]
        d = prediction - np.log(y)  # in these terms nothing large cancels
        return np.where(np.equal(y, 0), np.exp(prediction), y * (np.expm1(d) - d))

    def inverse_link(self, prediction: Array) -> Array:
        return np.exp(prediction)


class Gamma(PredictionLoss):
    """L(p, y) = y exp(-p) + p - log y - 1, for amounts y > 0. That is half the deviance, and the mean is exp(p).

    Examples
    --------
    >>> from cvxreg.losses import Gamma
    >>> Gamma().value([0.0, 0.0], [1.0, 2.0]).round(3).tolist()
    [0.0, 0.307]
    """

    def expression(self, prediction: cp.Expression, y: Array) -> cp.Expression:  # type: ignore[override]
        d = np.log(y) - prediction
        return cp.exp(d) - d - 1

    @np.errstate(all="ignore")
    def value(self, prediction: Array, y: Array) -> Array:  # type: ignore[override]
        d = np.log(y) - prediction
        return np.expm1(d) - d

    def inverse_link(self, prediction: Array) -> Array:
        return np.exp(prediction)


class Logistic(PredictionLoss):
    """L(p, y) = y log(y / m) + (1 - y) log((1 - y) / (1 - m)), for proportions 0 <= y <= 1.

    That is half the deviance, and the mean is m = 1 / (1 + exp(-p)). A model predicts m, and is no classifier.

    Examples
    --------
    >>> from cvxreg.losses import Logistic
    >>> Logistic().value([0.0, 0.0], [0.5, 1.0]).round(3).tolist()
    [0.0, 0.693]
    """

    def expression(self, prediction: cp.Expression, y: Array) -> cp.Expression:  # type: ignore[override]
        return cp.logistic(prediction) - cp.multiply(y, prediction) + (xlogy(y, y) + xlogy(1 - y, 1 - y))

    def value(self, prediction: Array, y: Array) -> Array:  # type: ignore[override]
        prediction, y = np.asarray(prediction), np.asarray(y)
        cross_entropy = y * np.logaddexp(0, -prediction) + (1 - y) * np.logaddexp(0, prediction)
        return np.maximum(cross_entropy + xlogy(y, y) + xlogy(1 - y, 1 - y), 0)

    def inverse_link(self, prediction: Array) -> Array:
        return expit(prediction)


class Censored(PredictionLoss):
    """L(p, y) = (p - y)^2, but a y at a limit costs nothing for a p beyond it. A model predicts p, which is not cut.

    Parameters
    ----------
    lower, upper : float, optional
        The limits at which y was cut, such as a limit of detection. No y may lie beyond them.

    Examples
    --------
    >>> from cvxreg.losses import Censored
    >>> Censored(lower=0).value([-2.0, -2.0], [0.0, 1.0]).tolist()
    [0.0, 9.0]
    """

    def __init__(self, lower: float | None = None, upper: float | None = None) -> None:
        self.lower = lower
        self.upper = upper
        self.validate()

    def validate(self) -> None:
        for name in ("lower", "upper"):
            if getattr(self, name) is not None:
                setattr(self, name, check_number(name, getattr(self, name), -math.inf, ends="[]"))
        lower, upper = self._limits
        if not lower < upper:
            raise ValueError(f"lower must be below upper, got {lower:g} and {upper:g}.")

    @property
    def _limits(self) -> tuple[float, float]:
        return -math.inf if self.lower is None else self.lower, math.inf if self.upper is None else self.upper

    def expression(self, prediction: cp.Expression, y: Array) -> cp.Expression:  # type: ignore[override]
        lower, upper = self._limits
        too_high, too_low = cp.multiply(y < upper, prediction - y), cp.multiply(y > lower, y - prediction)
        return cp.square(cp.pos(too_high) + cp.pos(too_low))

    def value(self, prediction: Array, y: Any) -> Array:  # type: ignore[override]
        lower, upper = self._limits
        y = np.asarray(y)
        r = prediction - y
        beyond = np.where(r < 0, y == lower, y == upper)
        return np.where((y < lower) | (y > upper), np.nan, np.where(beyond, 0.0, r**2))


class OnTargets(Loss):
    """p -> L(p, y), in CVXPY."""

    skew = None

    def __init__(self, loss: PredictionLoss, y: Array) -> None:
        self.loss = loss
        self.y = y

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return self.loss.expression(residual, self.y)


def linked(link: Link, prediction: Array) -> Array:
    return prediction if link is None else link(prediction)


class DomainError(ValueError):
    """A y outside a loss's domain. Its `args` are the row's position, that y, and the loss in words."""

    def __str__(self) -> str:
        return self.naming(f"row {self.args[0]}")

    def naming(self, row: str) -> str:
        return f"y = {self.args[1]:g}, in {row}, is outside the domain of {self.args[2]}."


def require_domain(loss: PredictionLoss, y: Array, inside: Any, or_else: str = "") -> None:
    """Refuse the first y that is not `inside` the loss's domain."""
    if not inside.all():
        row = int(inside.argmin())
        raise DomainError(row, y[row], f"{loss!r}{or_else}")
