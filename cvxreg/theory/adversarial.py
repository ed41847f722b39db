"""Equation 1 and Theorems 16 to 18: the squared loss under attack."""

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.parameters import check_choice, check_number
from cvxreg.theory.consistency import Gamma, largest_residual
from cvxreg.theory.inputs import finite_array, probabilities_of


def adversarial_bound(
    consistency: Gamma,
    *,
    regret: float,
    shift: ArrayLike,
    weights: ArrayLike | None = None,
    bounded_under_attack: bool = False,
) -> float:
    """An upper bound on the squared loss under attack, less that of the conditional mean.

        E sup (h(x') - y)^2 - E (mu(x) - y)^2 <= Gamma(regret) + 2R E t + E t^2.

    R is the largest |h(x) - y|. It is 2B, or 2B + max |z| with `best_bound`, whose B limits mu in place of y.

    The loss rises by (h(x') - h(x)) (h(x') + h(x) - 2y), so this proof needs 4B where the paper has 3B. Equation 1,
    Theorem 17 at p >= 2 and Theorem 18 are known to fail at 3B. Whether 3B would do for Theorem 16, or for
    Theorem 17 at 1 < p < 2, is open.

    Parameters
    ----------
    consistency : ConsistencyBound or the result of `best_bound`
        The Gamma of the surrogate loss. With `best_bound`'s, the result is a numerical estimate too, and assumes that
        noise at every input.
    regret : float
        The regret of h for the surrogate loss.
    shift : float or array of shape (n,)
        t(x) = sup |h(x') - h(x)| over the attacker's moves: one value for each input, or one number that no input
        exceeds, such as a linear model's gamma |w|_q.
    weights : array of shape (n,), optional
        The inputs' probabilities, equal by default.
    bounded_under_attack : bool
        Whether |h(x')| <= B at the attacked points too, as the paper assumes. That drops E t^2.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from cvxreg import theory
    >>> round(theory.adversarial_bound(theory.consistency_bound("squared", bound=1), regret=0.01, shift=0.1), 2)
    0.42
    >>> estimate = theory.best_bound("absolute", noise=[0, 0.5], bound=1)
    >>> round(theory.adversarial_bound(estimate, regret=0.01, shift=0.1), 2)
    0.53
    """
    R = largest_residual(consistency)
    check_choice("bounded_under_attack", bounded_under_attack, (False, True))
    t = np.atleast_1d(finite_array("shift", shift, 0, 1, nonnegative=True))
    rise = 2 * R * t + (0 if bounded_under_attack else t**2)
    return consistency(check_number("regret", regret)) + float(probabilities_of("weights", weights, t.shape) @ rise)
