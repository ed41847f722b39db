"""Bounds on the excess risk of a fit to n independent rows, which hold with probability `confidence` = 1 - delta."""

import math

import numpy as np
from sklearn.utils import check_array

from cvxreg.base.arrays import Array, Matrix, weighted_squares
from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.theory.consistency import Gamma, largest_residual

_STEP = 1e-6  # the relative length of a chord: short enough to be tight, long enough to keep ten digits


def rademacher_bound(X: Matrix, *, radius: float, weight_norm: float = 2, max_intercept: float = 0.0) -> float:
    """An upper bound on the empirical Rademacher complexity of {w'x + b : |w|_q <= radius, |b| <= max_intercept}.

    Here q = `weight_norm`, and p is its dual exponent. With random signs s, the complexity on the n rows of X is

        (radius E|X's|_p + max_intercept E|1's|) / n

    The expectations are bounded in closed form, because an average over sampled signs could fall short of them.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
        The rows.
    radius : float
        The largest |w|_q.
    weight_norm : float
        The q >= 1.
    max_intercept : float
        The largest |b|.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from cvxreg import theory
    >>> theory.rademacher_bound([[1], [1], [-1], [1]], radius=1)
    0.5
    """
    X = check_array(X, accept_sparse=("csr", "csc"), dtype=np.float64, input_name="X")
    n = X.shape[0]
    q = check_number("weight_norm", weight_norm, 1, ends="[]")
    p = math.inf if q == 1 else 1 / (1 - 1 / q)
    slopes = check_number("radius", radius) * _signed_sum_bound(np.sqrt(weighted_squares(X, np.ones(n))), p)
    return (slopes + check_number("max_intercept", max_intercept) * math.sqrt(n)) / n


def generalization_bound(
    consistency: Gamma,
    *,
    n_samples: int,
    complexity: float,
    approximation_error: float,
    confidence: float = 0.95,
    empirical: bool = True,
) -> float:
    """Theorem 15: an upper bound on E (h(x) - mu(x))^2, for the h in H with the least surrogate loss on the sample.

        Gamma(approximation_error + 4 K complexity + 6 B_L sqrt(log(3 / delta) / (2n)))    if empirical
        Gamma(approximation_error + 4 K complexity + 2 B_L sqrt(log(2 / delta) / (2n)))    otherwise, as printed

    K and B_L are the loss's largest slope and its range over the residuals, which reach 2B, or 2B + max |z| with
    `best_bound`, whose B limits mu in place of y. The loss is symmetric and convex, so its values there give both. By
    contraction, K `complexity` covers the loss class. H is fixed before the sample is seen, and every member has
    |h| <= B. With a few hundred rows the bound is far above the error of a constant.

    Parameters
    ----------
    consistency : ConsistencyBound or the result of `best_bound`
        The Gamma of the surrogate loss. With `best_bound`'s, the result is a numerical estimate too, and assumes that
        noise at every input.
    n_samples : int
        The number n of independent rows.
    complexity : float
        The Rademacher complexity of H itself, as from `rademacher_bound`.
    approximation_error : float
        The least surrogate regret in H: 0 if mu is in H. It is the paper's minimizability gap when H attains all of
        [-B, B] at each x, and unlike the gap it also serves other sets, such as linear ones.
    confidence : float
        The probability 1 - delta with which the bound holds.
    empirical : bool
        Whether `complexity` is that of this sample, or else its expectation.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from cvxreg import theory
    >>> gamma = theory.consistency_bound("squared", bound=1)
    >>> round(theory.generalization_bound(gamma, n_samples=10**6, complexity=0.001, approximation_error=0), 2)
    0.05
    """
    R = largest_residual(consistency)
    check_choice("empirical", empirical, (False, True))
    n = check_count("n_samples", n_samples)
    delta = _delta(confidence)
    at_zero, at_R, beyond = consistency.loss.value(R * np.array([0, 1, 1 + _STEP]))
    slope = (beyond - at_R) / (_STEP * R)  # by convexity, no smaller than any slope up to R
    # An empirical complexity may fall one deviation short of its mean: a third event, and 4 more deviations.
    events, deviations = (3, 6) if empirical else (2, 2)
    sampling = deviations * (at_R - at_zero) * math.sqrt(math.log(events / delta) / (2 * n))
    estimation = 4 * slope * check_number("complexity", complexity) + sampling
    return consistency(check_number("approximation_error", approximation_error) + estimation)


def constrained_kernel_bound(
    *, radius: float, n_samples: int, bound: float, kernel_bound: float, confidence: float = 0.95
) -> float:
    """An upper bound on the squared risk of least squares over |f|_K <= radius, less the least risk in that ball.

        16 (M + C radius)^2 / sqrt(n) + (M^2 + C^2 radius^2) sqrt(8 log(1 / delta) / n)

    The predictor has no separate intercept. With a few hundred rows the bound is far above the error of a constant.

    Parameters
    ----------
    radius : float
        The largest RKHS norm |f|_K.
    n_samples : int
        The number n of independent rows.
    bound : float
        The M with |y| <= M.
    kernel_bound : float
        The C with sqrt(K(x, x)) <= C, which is 1 for the RBF kernel.
    confidence : float
        The probability 1 - delta with which the bound holds.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from cvxreg import theory
    >>> round(theory.constrained_kernel_bound(radius=1, n_samples=10**6, bound=1, kernel_bound=1), 3)
    0.074
    """
    n = check_count("n_samples", n_samples)
    delta = _delta(confidence)
    M = check_number("bound", bound, ends="()")
    largest = check_number("kernel_bound", kernel_bound, ends="()") * check_number("radius", radius)  # of |f(x)|
    return 16 * (M + largest) ** 2 / math.sqrt(n) + (M**2 + largest**2) * math.sqrt(8 * math.log(1 / delta) / n)


def penalized_kernel_bound(
    *,
    alpha: float,
    n_samples: int,
    bound: float,
    kernel_bound: float,
    approximation_error: float,
    confidence: float = 0.95,
) -> float:
    """An upper bound on the squared risk of the minimiser of mean (f(x) - y)^2 + alpha |f|_K^2, less the RKHS's least.

    The minimiser does no worse than f = 0, so |f|_K <= M / sqrt(alpha). The result is `constrained_kernel_bound` at
    that radius plus `approximation_error` = inf_f (risk(f) + alpha |f|_K^2) - inf_f risk(f), which is at most
    alpha |mu|_K^2 when mu lies in the RKHS.

    Parameters
    ----------
    alpha : float
        The weight of the penalty, above 0.
    n_samples : int
        The number n of independent rows.
    bound : float
        The M with |y| <= M.
    kernel_bound : float
        The C with sqrt(K(x, x)) <= C, which is 1 for the RBF kernel.
    approximation_error : float
        What the penalty costs with unlimited data, as defined above.
    confidence : float
        The probability 1 - delta with which the bound holds.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from cvxreg import theory
    >>> data = {"n_samples": 10**6, "bound": 1, "kernel_bound": 1}
    >>> round(theory.penalized_kernel_bound(alpha=1, approximation_error=0, **data), 3)
    0.074
    """
    radius = check_number("bound", bound, ends="()") / math.sqrt(check_number("alpha", alpha, ends="()"))
    return check_number("approximation_error", approximation_error) + constrained_kernel_bound(
        radius=radius, n_samples=n_samples, bound=bound, kernel_bound=kernel_bound, confidence=confidence
    )


def _signed_sum_bound(lengths: Array, p: float) -> float:
    """The least of three upper bounds on E|X's|_p, from the Euclidean lengths of the d columns of X."""
    longest = float(lengths.max())
    d = lengths.size
    if longest == 0:
        return 0.0
    relative = lengths / longest  # so that a large p cannot overflow
    jensen = np.linalg.norm(relative, min(p, 2))
    khintchine = math.sqrt(max(p - 1, 1)) * np.linalg.norm(relative, p)
    massart = d ** (1 / p) * math.sqrt(2 * math.log(2 * d))
    return longest * min(float(jensen), float(khintchine), massart)


def _delta(confidence: float) -> float:
    return 1 - check_number("confidence", confidence, 0, 1, ends="()")
