"""The paper's negative results, and the cases that call for a correction, each evaluated on a small distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Squared, SquaredEpsilonInsensitive
from cvxreg.theory.finite import FiniteDistribution
from cvxreg.theory.inputs import SLACK

__all__ = [
    "Counterexample",
    "equation_1",
    "theorem_2",
    "theorem_4",
    "theorem_7",
    "theorem_9",
    "theorem_10",
    "theorem_14",
    "theorem_15",
    "theorem_18",
    "theorem_22",
    "theorem_23",
    "unbounded_attack",
]


@dataclass(frozen=True, eq=False)
class Counterexample:
    """`claim` says that `left` <= `right`, both computed for `loss` and the hypothesis `h` on `distribution`.

    Parameters
    ----------
    claim : str
        The inequality in words.
    loss : Loss
        The loss that it is about.
    distribution : FiniteDistribution
        The distribution of x and y.
    h : array
        The hypothesis, as its prediction at each input.
    left, right : float
        The two sides of the claim.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> case = counterexamples.theorem_10()
    >>> case.left, case.right, case.violated
    (0.25, 0.0, True)
    """

    claim: str
    loss: Loss
    distribution: FiniteDistribution
    h: Array
    left: float
    right: float

    @property
    def violated(self) -> bool:
        """Whether `left` exceeds `right` by more than rounding."""
        return self.left - self.right > SLACK * abs(self.left)

    def __str__(self) -> str:
        return f"{self.claim}: {self.left:.6g} <= {self.right:.6g} is {'false' if self.violated else 'true'}"


def theorem_9(delta: float = 0.25) -> Counterexample:
    """Huber with p_min = 0. For y = ±2 delta both residuals stay on the linear tails, so h = delta is optimal too.

    Parameters
    ----------
    delta : float
        Where the Huber loss turns from a parabola into a line.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_9())
    squared regret <= Gamma(surrogate regret): 0.0625 <= 0 is false
    """
    return _second_minimiser(Huber(delta), noise=2 * delta, h=delta)


def theorem_14(epsilon: float = 0.25) -> Counterexample:
    """Squared epsilon-insensitive with p_min = 0. For y = ±epsilon / 2, the loss of h = epsilon / 2 is 0.

    Parameters
    ----------
    epsilon : float
        The half-width of the loss's flat part.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_14())
    squared regret <= Gamma(surrogate regret): 0.015625 <= 0 is false
    """
    half = check_number("epsilon", epsilon, ends="()") / 2
    return _second_minimiser(SquaredEpsilonInsensitive(epsilon), noise=half, h=half)


def theorem_22(epsilon: float = 0.25) -> Counterexample:
    """Epsilon-insensitive with all noise outside epsilon. For y = ±2 epsilon, h = epsilon is optimal too.

    Parameters
    ----------
    epsilon : float
        The half-width of the loss's flat part.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_22())
    squared regret <= Gamma(surrogate regret): 0.0625 <= 0 is false
    """
    check_number("epsilon", epsilon, ends="()")
    return _second_minimiser(EpsilonInsensitive(epsilon), noise=2 * epsilon, h=epsilon)


def theorem_23(epsilon: float = 0.25) -> Counterexample:
    """Epsilon-insensitive with all noise inside epsilon. For y = ±epsilon / 2, the loss of h = epsilon / 2 is 0.

    Parameters
    ----------
    epsilon : float
        The half-width of the loss's flat part.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_23())
    squared regret <= Gamma(surrogate regret): 0.015625 <= 0 is false
    """
    half = check_number("epsilon", epsilon, ends="()") / 2
    return _second_minimiser(EpsilonInsensitive(epsilon), noise=half, h=half)


def theorem_2() -> Counterexample:
    """Theorem 2 with the concave but not monotone Gamma(t) = min(t, 2 - t), for H = {mu, h} and two squared losses.

    The conditional regrets are (1, 0), so the premise holds with alpha = (1, 4), whose maximum overshoots the peak.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_2())
    regret <= Gamma(max(alpha) regret): 0.5 <= 0 is false
    """
    claim = "regret <= Gamma(max(alpha) regret)"
    return _regret_bound(claim, Squared(), [[0], [0]], h=[1, 0], Gamma=lambda t: min(4 * t, 2 - 4 * t))


def theorem_4() -> Counterexample:
    """Theorem 4 without convexity. For L(r) = min(|r|, 1) and y = ±1, h = 1 does better than the mean.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_4())
    error of the mean <= error of h: 1 <= 0.5 is false
    """
    loss = _Capped()
    distribution = FiniteDistribution([-1, 1], bound=1)
    at_mean, at_h = (distribution.conditional_error(loss, h).item() for h in (distribution.mean, 1))
    return Counterexample("error of the mean <= error of h", loss, distribution, np.ones(1), at_mean, at_h)


def theorem_7(delta: float = 0.2) -> Counterexample:
    """Theorem 7 with the printed p_min = P(0 <= mu - y <= delta), which is 1 without noise.

    With y = -1, h = 1 and B = 1, the claim is violated for every delta < 2.

    Parameters
    ----------
    delta : float
        Where the Huber loss turns from a parabola into a line.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_7())
    squared regret <= max(2B / delta, 2) / p_min * Huber regret: 4 <= 3.8 is false
    """
    claim = "squared regret <= max(2B / delta, 2) / p_min * Huber regret"
    return _regret_bound(claim, Huber(delta), [-1], h=1, Gamma=lambda t: max(2 / delta, 2) * t)


def theorem_10(h: float = 0.5) -> Counterexample:
    """Theorem 10 at p = 1. For y = ±1, every h in [-1, 1] is a median, and has no absolute-loss regret.

    Parameters
    ----------
    h : float
        The prediction, from -1 to 1.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_10())
    squared regret <= 4B * absolute regret: 0.25 <= 0 is false
    """
    return _regret_bound("squared regret <= 4B * absolute regret", Absolute(), [-1, 1], h, Gamma=lambda t: 4 * t)


def theorem_15() -> Counterexample:
    """Theorem 15 for the absolute loss and the constants in [-1, 1], with m = 10,001 rows and delta = 0.05.

    For y = ±1 the median of an odd sample is always ±1. The loss is 1 - h y, so its class has a Rademacher complexity
    of at most 1 / sqrt(m), and B_L = 2.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_15())
    squared regret of the sample's median <= 4B (4R + 2 B_L sqrt(log(2 / delta) / 2m)): 1 <= 0.377277 is false
    """
    m, delta, B_L = 10_001, 0.05, 2
    t = 4 / math.sqrt(m) + 2 * B_L * math.sqrt(math.log(2 / delta) / (2 * m))
    claim = "squared regret of the sample's median <= 4B (4R + 2 B_L sqrt(log(2 / delta) / 2m))"
    return _regret_bound(claim, Absolute(), [-1, 1], h=1, Gamma=lambda _: 4 * t)


def theorem_18() -> Counterexample:
    """Theorem 18 with B = 1, nu = 3B and epsilon = 0.1. Here y = -1 or -0.8, and the attack moves h from 0.9 to 1.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.theorem_18())
    squared regret under attack <= surrogate regret / (2 p_min) + 3 |h(x') - h(x)|: 3.61 <= 3.54 is false
    """
    clean, attacked, p_min = 0.9, 1.0, 0.5
    loss = SquaredEpsilonInsensitive(0.1)
    distribution = FiniteDistribution([-1, -0.8], bound=1)
    left = distribution.regret(Squared(), attacked)
    right = distribution.regret(loss, clean) / (2 * p_min) + 3 * (attacked - clean)
    claim = "squared regret under attack <= surrogate regret / (2 p_min) + 3 |h(x') - h(x)|"
    return Counterexample(claim, loss, distribution, np.array([clean]), left, right)


def equation_1(nu: float = 3.0) -> Counterexample:
    """Equation 1 with B = 1 and the printed nu = 3B. Here y = -1, and the attack moves h from 0.9 to 1.

    Parameters
    ----------
    nu : float
        The factor on the move of h.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.equation_1())
    rise of the squared loss <= 3 |h(x') - h(x)|: 0.39 <= 0.3 is false
    """
    return _attack(0.9, 1.0, check_number("nu", nu))


def unbounded_attack() -> Counterexample:
    """Equation 1 with B = 1 and nu = 4B, when h leaves [-B, B] under attack. Here y = -1, and h moves from 1 to 1.5.

    Returns
    -------
    Counterexample
        The claim, and its two sides in this case.

    Examples
    --------
    >>> from cvxreg.theory import counterexamples
    >>> print(counterexamples.unbounded_attack())
    rise of the squared loss <= 4 |h(x') - h(x)|: 2.25 <= 2 is false
    """
    return _attack(1.0, 1.5, 4.0)


class _Capped(Loss):
    """L(r) = min(|r|, 1): symmetric, non-negative and 0 at 0, but not convex."""

    def value(self, residual: Array) -> Array:
        return np.minimum(np.abs(residual), 1)


def _second_minimiser(loss: Loss, *, noise: float, h: float) -> Counterexample:
    """No Gamma with Gamma(0) = 0 survives an h other than the mean without surrogate regret. Here Gamma(t) = t."""
    return _regret_bound("squared regret <= Gamma(surrogate regret)", loss, [-noise, noise], h, lambda t: t, B=noise)


def _regret_bound(claim: str, loss: Loss, y: ArrayLike, h: ArrayLike, Gamma: Callable, B: float = 1) -> Counterexample:
    """The claim that the squared regret of h is at most Gamma(its regret for `loss`), where y has these values."""
    distribution = FiniteDistribution(y, bound=B)
    left, right = distribution.regret(Squared(), h), Gamma(distribution.regret(loss, h))
    return Counterexample(claim, loss, distribution, np.array(h, dtype=float, ndmin=1), left, right)


def _attack(clean: float, attacked: float, nu: float) -> Counterexample:
    """Equation 1 at y = -1, for a prediction that the attack moves."""
    claim = f"rise of the squared loss <= {nu:g} |h(x') - h(x)|"
    left, right = (attacked + 1) ** 2 - (clean + 1) ** 2, nu * abs(attacked - clean)
    return Counterexample(claim, Squared(), FiniteDistribution([-1], bound=1), np.array([clean]), left, right)
