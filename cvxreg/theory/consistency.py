"""Theorems 7, 10 and 12: the squared-loss regret is at most Gamma(the surrogate's regret).

For symmetric noise z, the regret at h = mu + x is E F(x, z), with F(x, z) = (L(z + x) + L(z - x)) / 2 - L(z) >= 0.
Each theorem is a lower bound on F where the noise has mass.
"""

import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.losses.lookup import checked_loss
from cvxreg.theory.constant import Envelope
from cvxreg.theory.inputs import check_symmetric, finite_array, residual_loss


class NoBoundError(ValueError):
    """No bound exists under the given assumptions, or none is proved. The message says which, and why.

    Examples
    --------
    >>> from cvxreg import theory
    >>> try:
    ...     theory.consistency_bound("epsilon_insensitive", bound=1)
    ... except theory.NoBoundError as error:
    ...     print("it can be flat around the mean" in str(error))
    True
    """


@dataclass(frozen=True)
class ConsistencyBound:
    """Gamma(t) = constant * t^exponent, with squared-loss regret <= Gamma(regret for `loss`) when |y|, |h| <= bound.

    `consistency_bound` returns the proved ones. Build one yourself to use a constant that you have proved.

    Parameters
    ----------
    loss : Loss
        The surrogate, which must be symmetric.
    bound : float
        The B with |y| <= B and |h| <= B.
    constant : float
        The factor in Gamma, above 0.
    exponent : float
        The power in Gamma, above 0 and at most 1.

    Examples
    --------
    >>> from cvxreg import theory
    >>> from cvxreg.losses import Lp
    >>> theory.ConsistencyBound(Lp(4), bound=1, constant=1, exponent=0.5)(0.25)
    0.5
    """

    loss: Loss
    _: KW_ONLY
    bound: float
    constant: float
    exponent: float = 1.0

    def __post_init__(self) -> None:
        check_number("bound", self.bound, ends="()")
        check_number("constant", self.constant, ends="()")
        check_number("exponent", self.exponent, 0, 1, ends="(]")
        # A copy, so that a later set_params on the caller's loss cannot part the loss from its constant.
        object.__setattr__(self, "loss", copy.deepcopy(checked_loss(residual_loss(self.loss))))
        check_symmetric(self.loss, 2 * self.bound)

    def __call__(self, regret: ArrayLike) -> Any:
        """Gamma(regret): a float for a number, and an array for an array."""
        gamma = self.constant * finite_array("regret", regret, nonnegative=True) ** self.exponent
        return gamma if gamma.ndim else float(gamma)


Gamma = ConsistencyBound | Envelope  # proved, or estimated by best_bound


def consistency_bound(loss: str | Loss, *, bound: float, p_min: float | None = None) -> ConsistencyBound:
    """The Gamma of a built-in loss, for symmetric noise z and |y|, |h| <= B.

        loss                             Gamma(t)                       p_min: at every x, it is at most
        Huber (Theorem 7)                max(2B / delta, 2) t / p_min   P(|z| <= delta) / 2
        |r| (Theorem 10)                 2B t / p_min                   P(|z| <= s) B / s, for all 0 < s <= 2B
        |r|^p, 1 < p <= 2                2 (2B)^(2-p) t / (p (p - 1))   not needed
        |r|^p, p >= 2                    t^(2/p)                        not needed
        squared epsilon-insensitive      t / (2 p_min)  (Theorem 12)    P(|z| >= epsilon) / 2

    For Huber, p_min differs from the paper's in counting only half of an atom at z = 0.

    Parameters
    ----------
    loss : str or Loss
        A built-in loss, or its name.
    bound : float
        The B with |y| <= B and |h| <= B.
    p_min : float, optional
        The mass that the noise has where the table says, from 0 to 1/2.

    Returns
    -------
    ConsistencyBound
        Gamma, which can be called on a regret.

    Raises
    ------
    NoBoundError
        If p_min is needed but missing or 0, and for the epsilon-insensitive loss, an asymmetric pinball loss, and any
        formula that is not built in.

    Examples
    --------
    >>> from cvxreg import theory
    >>> from cvxreg.losses import Huber
    >>> theory.consistency_bound(Huber(0.2), bound=1, p_min=0.25).constant
    40.0
    """
    loss = checked_loss(residual_loss(loss))
    B = check_number("bound", bound, ends="()")
    if p_min is not None:
        p_min = check_number("p_min, which is half of a probability,", p_min, 0, 0.5, ends="[]")

    def mass(where: str, example: str) -> float:
        if not p_min:
            case = "without p_min" if p_min is None else "with p_min = 0"
            raise NoBoundError(
                f"{loss!r} has no bound {case}: unless the noise has mass {where}, predictions other than the mean can "
                f"minimise it too (see counterexamples.{example}). Pass a positive p_min if your noise has one."
            )
        return p_min

    bound_with = partial(ConsistencyBound, loss, bound=B)
    estimate = "For a given noise, best_bound estimates a bound, and best_constant a linear one."
    simplest, scale = _simplest(loss)
    match simplest:
        case Huber(delta=delta):  # for |z| <= delta and |x| <= 2B, F(x, z) >= F(x, delta) >= x^2 / max(4B / delta, 4)
            return bound_with(constant=max(2 * B / delta, 2) / mass("within delta of 0", "theorem_9"))
        case SquaredEpsilonInsensitive():  # for |z| >= epsilon, L(r) >= r^2 - epsilon^2, with equality at z: F >= x^2
            return bound_with(constant=1 / (2 * mass("at epsilon or beyond", "theorem_14")))
        case Absolute():  # E F(x, z) is the integral of P(|z| <= s) >= p_min s / B over 0 <= s <= |x|
            return bound_with(constant=2 * B / (scale * mass("near 0", "theorem_10")))
        case Lp(p=p) if p <= 2:  # L'' >= p (p - 1) (2B)^(p-2) at every residual that can occur
            return bound_with(constant=2 * (2 * B) ** (2 - p) / (p * (p - 1)))
        case Lp(p=p):  # by Clarkson's inequality, F(x, z) >= |x|^p
            return bound_with(constant=1.0, exponent=2 / p)
        case Pinball():
            raise NoBoundError(f"{loss!r} has no bound: its minimiser is a quantile, which in general is not the mean.")
        case EpsilonInsensitive():
            raise NoBoundError(
                f"{loss!r} has no bound in terms of p_min: it can be flat around the mean whether the noise lies "
                f"outside or inside epsilon (see counterexamples.theorem_22 and theorem_23). {estimate}"
            )
    raise NoBoundError(f"No theorem here covers {loss!r}, whose formula is not that of a built-in loss. {estimate}")


def largest_residual(consistency: object) -> float:
    """The R with |h(x) - y| <= R wherever a Gamma for the squared loss holds. Anything else is refused."""
    if isinstance(consistency, ConsistencyBound):
        return 2 * consistency.bound
    if isinstance(consistency, Envelope) and type(consistency.target) is Squared:
        return consistency.largest_residual
    raise ValueError('consistency must be a ConsistencyBound, or the result of best_bound with target="squared".')


def noise_mass(loss: Loss, sizes: Array, probabilities: Array, B: float, slack: float) -> float | None:
    """The p_min of one input, whose |z| takes the sorted `sizes`, known to within `slack`. None if Gamma needs none."""
    simplest, _ = _simplest(loss)
    if isinstance(simplest, Huber):
        return probabilities[sizes <= simplest.delta + slack].sum() / 2
    if isinstance(simplest, SquaredEpsilonInsensitive):
        return probabilities[sizes >= simplest.epsilon - slack].sum() / 2
    if isinstance(simplest, Absolute):
        # P(|z| <= s) / s is least just before s reaches an atom, or else at s = 2B.
        before = np.cumsum(probabilities) - probabilities
        away = sizes > slack
        return np.min(before[away] * B / sizes[away], initial=0.5)
    return None


def _simplest(loss: Any) -> tuple[Loss | None, float]:
    """The simplest built-in loss and the factor c with `loss` = c * that loss; None for a formula of the user's."""

    def has_formula_of(kind: type[Loss]) -> bool:  # isinstance would also accept a subclass with a new formula
        return getattr(loss.expression, "__func__", None) is kind.expression

    if has_formula_of(Squared) or (has_formula_of(SquaredEpsilonInsensitive) and loss.epsilon == 0):
        return Lp(2), 1.0
    if (has_formula_of(Lp) and loss.p == 1) or (has_formula_of(EpsilonInsensitive) and loss.epsilon == 0):
        return Absolute(), 1.0
    if has_formula_of(Pinball) and loss.quantile == 0.5:
        return Absolute(), 0.5
    kinds = (Absolute, EpsilonInsensitive, Huber, Lp, Pinball, SquaredEpsilonInsensitive)
    return (loss if any(isinstance(loss, kind) and has_formula_of(kind) for kind in kinds) else None), 1.0
