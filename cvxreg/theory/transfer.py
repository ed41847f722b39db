"""Theorems 1 and 2: from an inequality between conditional regrets, input by input, to one between their means.

A mean conditional regret is the estimation error plus the minimizability gap.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.theory.inputs import SLACK, finite_array, probabilities_of


def convex_transfer(
    target: ArrayLike,
    surrogate: ArrayLike,
    *,
    psi: Callable[[float], float],
    alpha: ArrayLike = 1.0,
    epsilon: float = 0.0,
    weights: ArrayLike | None = None,
) -> float:
    """Theorem 1: an upper bound on psi(E target), namely max(alpha) E surrogate + max(psi(0), psi(epsilon)).

    The premise is psi([target]) <= alpha surrogate at every input, for a convex psi with psi(0) >= 0.

    Parameters
    ----------
    target, surrogate : array of shape (n,)
        The conditional regrets of one hypothesis at each input, for the two losses.
    psi : callable
        The convex function.
    alpha : float or array of shape (n,)
        A positive factor, for all inputs or for each.
    epsilon : float
        The truncation: `[t]` is t if t > epsilon, and 0 otherwise.
    weights : array of shape (n,), optional
        The inputs' probabilities, equal by default.

    Returns
    -------
    float
        The bound.

    Raises
    ------
    ValueError
        If the premise fails at an input, which the message names.

    Examples
    --------
    >>> from cvxreg import theory
    >>> theory.convex_transfer([1, 2], [1, 4], psi=lambda t: t**2)
    2.5
    """
    target, surrogate, alpha, weights = _checked(target, surrogate, alpha, epsilon, weights)
    at_zero, at_epsilon, at_mean = _apply("psi", psi, np.array([0, epsilon, weights @ target]))
    if at_zero < 0:
        raise ValueError(f"Theorem 1 needs psi(0) >= 0, got {at_zero:g}.")
    _check_premise(_apply("psi", psi, target * (target > epsilon)), alpha * surrogate)
    result = alpha.max() * (weights @ surrogate) + max(at_zero, at_epsilon)
    return _concluded(at_mean, result, "psi is not convex")


def concave_transfer(
    target: ArrayLike,
    surrogate: ArrayLike,
    *,
    gamma: Callable[[float], float],
    alpha: ArrayLike = 1.0,
    epsilon: float = 0.0,
    weights: ArrayLike | None = None,
) -> float:
    """Theorem 2: an upper bound on E target, namely gamma(max(alpha) E surrogate) + epsilon.

    The premise is [target] <= gamma(alpha surrogate) at every input, for a concave gamma. Replacing alpha by its
    maximum also needs gamma to be non-decreasing, which the printed statement leaves out.

    Parameters
    ----------
    target, surrogate : array of shape (n,)
        The conditional regrets of one hypothesis at each input, for the two losses.
    gamma : callable
        The concave, non-decreasing function.
    alpha : float or array of shape (n,)
        A positive factor, for all inputs or for each.
    epsilon : float
        The truncation: `[t]` is t if t > epsilon, and 0 otherwise.
    weights : array of shape (n,), optional
        The inputs' probabilities, equal by default.

    Returns
    -------
    float
        The bound.

    Raises
    ------
    ValueError
        If the premise fails at an input, which the message names.

    Examples
    --------
    >>> from cvxreg import theory
    >>> theory.concave_transfer([1, 2], [1, 7], gamma=lambda t: t**0.5)
    2.0
    """
    target, surrogate, alpha, weights = _checked(target, surrogate, alpha, epsilon, weights)
    _check_premise(target * (target > epsilon), _apply("gamma", gamma, alpha * surrogate))
    (at_mean,) = _apply("gamma", gamma, np.array([alpha.max() * (weights @ surrogate)]))
    return _concluded(float(weights @ target), at_mean + epsilon, "gamma is not both concave and non-decreasing")


def power_transfer(
    target: ArrayLike,
    surrogate: ArrayLike,
    *,
    q: float,
    alpha: ArrayLike = 1.0,
    epsilon: float = 0.0,
    weights: ArrayLike | None = None,
) -> float:
    """Theorem 2 for gamma(t) = t^(1/q): E target <= E[alpha^(p/q)]^(1/p) (E surrogate)^(1/q) + epsilon.

    Here 1/p + 1/q = 1, so Hoelder's inequality puts a mean of alpha in place of its maximum.

    Parameters
    ----------
    target, surrogate : array of shape (n,)
        The conditional regrets of one hypothesis at each input, for the two losses.
    q : float
        The root in gamma, at least 1.
    alpha : float or array of shape (n,)
        A positive factor, for all inputs or for each.
    epsilon : float
        The truncation: `[t]` is t if t > epsilon, and 0 otherwise.
    weights : array of shape (n,), optional
        The inputs' probabilities, equal by default.

    Returns
    -------
    float
        The bound.

    Raises
    ------
    ValueError
        If the premise fails at an input, which the message names.

    Examples
    --------
    >>> from cvxreg import theory
    >>> round(theory.power_transfer([1, 2], [1, 1], q=2, alpha=[1, 7]), 6)
    2.0
    """
    q = check_number("q", q, 1)
    target, surrogate, alpha, weights = _checked(target, surrogate, alpha, epsilon, weights)
    _check_premise(target * (target > epsilon), (alpha * surrogate) ** (1 / q))
    alpha = alpha[weights > 0]
    likely = weights[weights > 0]
    p_over_q = 1 / (q - 1) if q > 1 else math.inf
    # Relative to its maximum, alpha cannot overflow as q nears 1.
    factor = alpha.max() ** (1 / q) * (likely @ (alpha / alpha.max()) ** p_over_q) ** (1 - 1 / q)
    return float(factor * (weights @ surrogate) ** (1 / q) + epsilon)


def _checked(
    target: ArrayLike, surrogate: ArrayLike, alpha: ArrayLike, epsilon: float, weights: ArrayLike | None
) -> tuple[Array, Array, Array, Array]:
    check_number("epsilon", epsilon)
    target = finite_array("target", target, 1, nonnegative=True)
    surrogate = finite_array("surrogate", surrogate, 1, nonnegative=True)
    alpha = finite_array("alpha", alpha, 0, 1)
    if surrogate.shape != target.shape or alpha.shape not in ((), target.shape):
        raise ValueError(f"target, surrogate and alpha differ in size: {target.size}, {surrogate.size}, {alpha.size}.")
    if (alpha <= 0).any():
        raise ValueError(f"alpha must be positive, got {alpha.min():g}.")
    return target, surrogate, np.broadcast_to(alpha, target.shape), probabilities_of("weights", weights, target.shape)


def _apply(name: str, function: Callable[[float], float], points: Array) -> Array:
    return finite_array(f"The values of {name}", [function(float(point)) for point in points], 1)


def _check_premise(left: Array, right: Array) -> None:
    i = np.argmax(left - right)
    if left[i] - right[i] > SLACK * np.abs(left).max():
        raise ValueError(f"The premise fails at input {i}: {left[i]:.6g} > {right[i]:.6g}.")


def _concluded(left: float, right: float, fault: str) -> float:
    """The shape of a callable cannot be proved, but a wrong shape that matters shows in the conclusion."""
    if left - right > SLACK * abs(left):
        raise ValueError(f"{fault}: the premise holds, yet the conclusion would read {left:.6g} <= {right:.6g}.")
    return float(right)
