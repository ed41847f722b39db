"""The six losses of Mao, Mohri and Zhong, scaled as in their Section 2, and the pinball loss."""

import math
from typing import Any

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses.base import Loss


class Squared(Loss):
    """L(r) = r^2, with no factor 1/2.

    Examples
    --------
    >>> from cvxreg.losses import Squared
    >>> Squared().value([-2.0, 0.5]).tolist()
    [4.0, 0.25]
    """

    skew = 1.0

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.square(residual)

    def value(self, residual: Array) -> Array:
        return np.square(residual)

    def conjugate(self, slope: Array) -> Array:
        return slope**2 / 4

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        return 2 * size, np.full_like(size, 2.0)


class Absolute(Loss):
    """L(r) = |r|.

    Examples
    --------
    >>> from cvxreg.losses import Absolute
    >>> Absolute().value([-2.0, 0.5]).tolist()
    [2.0, 0.5]
    """

    skew = 1.0
    slope_range = (-1.0, 1.0)

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.abs(residual)

    def value(self, residual: Array) -> Array:
        return np.abs(residual)

    def conjugate(self, slope: Array) -> Array:
        return np.zeros_like(slope)

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        return np.ones_like(size), np.zeros_like(size)


class Lp(Loss):
    """L(r) = |r|^p, for p >= 1.

    Parameters
    ----------
    p : float
        The power, at least 1. It is not rounded to a fraction.

    Examples
    --------
    >>> from cvxreg.losses import Lp
    >>> Lp(p=3).value([-2.0, 0.5]).tolist()
    [8.0, 0.125]
    """

    skew = 1.0

    def __init__(self, p: float = 1.5) -> None:
        self.p = p
        self.validate()

    def validate(self) -> None:
        self.p = _number("p", self.p, 1)

    @property
    def slope_range(self) -> tuple[float, float]:
        return (-1.0, 1.0) if self.p == 1 else (-math.inf, math.inf)

    def expression(self, residual: cp.Expression) -> cp.Expression:
        # By default CVXPY rounds p to a nearby fraction. For 1 and 2 that is exact, and needs no power cone.
        return cp.power(cp.abs(residual), self.p, approx=self.p in (1, 2))

    def value(self, residual: Array) -> Array:
        return np.abs(residual) ** self.p

    def conjugate(self, slope: Array) -> Array:
        if self.p == 1:
            return np.zeros_like(slope)
        with np.errstate(over="ignore"):  # near p = 1 the exponent is huge, and inf is the right answer
            return (self.p - 1) * (np.abs(slope) / self.p) ** (self.p / (self.p - 1))

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        slope = self.p * size ** (self.p - 1)
        return slope, (self.p - 1) * slope / size


class Huber(Loss):
    """L(r) = r^2 / 2 for |r| <= delta, and delta |r| - delta^2 / 2 beyond. The default delta is the paper's.

    Parameters
    ----------
    delta : float
        The size of residual, above 0, at which the parabola turns into a line.

    Examples
    --------
    >>> from cvxreg.losses import Huber
    >>> Huber(delta=1).value([-2.0, 0.5]).tolist()
    [1.5, 0.125]
    """

    skew = 1.0

    def __init__(self, delta: float = 0.2) -> None:
        self.delta = delta
        self.validate()

    def validate(self) -> None:
        self.delta = _number("delta", self.delta, ends="()")

    @property
    def slope_range(self) -> tuple[float, float]:
        return -self.delta, self.delta

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.huber(residual, self.delta) / 2  # CVXPY's is twice the textbook loss

    def value(self, residual: Array) -> Array:
        inner = np.minimum(np.abs(residual), self.delta)
        return inner * (np.abs(residual) - inner / 2)

    def conjugate(self, slope: Array) -> Array:
        return slope**2 / 2

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        return size, np.ones_like(size)


class _Insensitive(Loss):
    """A loss that ignores residuals up to epsilon."""

    skew = 1.0

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = epsilon
        self.validate()

    def validate(self) -> None:
        self.epsilon = _number("epsilon", self.epsilon)

    @property
    def dead_zone(self) -> float:
        return self.epsilon


class EpsilonInsensitive(_Insensitive):
    """L(r) = max(|r| - epsilon, 0).

    Parameters
    ----------
    epsilon : float
        The largest size of residual that costs nothing.

    Examples
    --------
    >>> from cvxreg.losses import EpsilonInsensitive
    >>> EpsilonInsensitive(epsilon=1).value([-2.0, 0.5]).tolist()
    [1.0, 0.0]
    """

    slope_range = (-1.0, 1.0)

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.pos(cp.abs(residual) - self.epsilon)

    def value(self, residual: Array) -> Array:
        return np.maximum(np.abs(residual) - self.epsilon, 0)

    def conjugate(self, slope: Array) -> Array:
        return self.epsilon * np.abs(slope)

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        return np.ones_like(size), np.zeros_like(size)


class SquaredEpsilonInsensitive(_Insensitive):
    """L(r) = max(r^2 - epsilon^2, 0). This is the paper's loss, not scikit-learn's max(|r| - epsilon, 0)^2.

    Parameters
    ----------
    epsilon : float
        The largest size of residual that costs nothing.

    Examples
    --------
    >>> from cvxreg.losses import SquaredEpsilonInsensitive
    >>> SquaredEpsilonInsensitive(epsilon=1).value([-2.0, 0.5]).tolist()
    [3.0, 0.0]
    """

    def expression(self, residual: cp.Expression) -> cp.Expression:
        # With e = max(|r| - epsilon, 0) the loss is e^2 + 2 epsilon e, which keeps the problem a quadratic program.
        excess = cp.pos(cp.abs(residual) - self.epsilon)
        return cp.square(excess) + 2 * self.epsilon * excess

    def value(self, residual: Array) -> Array:
        return np.maximum(np.square(residual) - self.epsilon**2, 0)

    def conjugate(self, slope: Array) -> Array:
        size = np.abs(slope)
        return np.where(size <= 2 * self.epsilon, self.epsilon * size, size**2 / 4 + self.epsilon**2)

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        return 2 * size, np.full_like(size, 2.0)


class Pinball(Loss):
    """L(r) = max(-quantile r, (1 - quantile) r), whose minimiser is that quantile of y.

    Parameters
    ----------
    quantile : float
        Strictly between 0 and 1. A high quantile makes it costly to predict too low.

    Examples
    --------
    >>> from cvxreg.losses import Pinball
    >>> Pinball(quantile=0.75).value([-2.0, 2.0]).tolist()
    [1.5, 0.5]
    """

    def __init__(self, quantile: float = 0.5) -> None:
        self.quantile = quantile
        self.validate()

    def validate(self) -> None:
        self.quantile = _number("quantile", self.quantile, 0, 1, ends="()")

    @property
    def skew(self) -> float:
        return self.quantile / (1 - self.quantile)

    @property
    def slope_range(self) -> tuple[float, float]:
        return -self.quantile, 1 - self.quantile

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.maximum(-self.quantile * residual, (1 - self.quantile) * residual)

    def value(self, residual: Array) -> Array:
        return np.maximum(np.multiply(-self.quantile, residual), np.multiply(1 - self.quantile, residual))

    def conjugate(self, slope: Array) -> Array:
        return np.zeros_like(slope)

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        return np.full_like(size, 1 - self.quantile), np.zeros_like(size)


def _number(name: str, value: Any, *limits: float, ends: str = "[)") -> float:
    """A checked parameter as a Python number. NumPy's float32 would round the formulas to seven digits."""
    number = value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    check_number(name, number, *limits, ends=ends)
    return number
