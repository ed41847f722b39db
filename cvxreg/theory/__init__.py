"""The guarantees of Mao, Mohri and Zhong, "H-Consistency Guarantees for Regression", as code.

Theorem numbers, and the statements that are corrected, are those of arXiv 2403.19480v1. The ICML version has not been
compared. Throughout, mu(x) = E[y | x], the noise is z = y - mu(x), and `bound` is the B with
|y| <= B and |h(x)| <= B. The regret of h for a loss L is E L(h(x) - y) - E L(mu(x) - y), which on the paper's
hypothesis sets is the estimation error plus the minimizability gap. Where a printed statement needs a correction,
these functions return the corrected form; docs/theory.md lists the differences.
"""

from cvxreg.theory import counterexamples
from cvxreg.theory.adversarial import adversarial_bound
from cvxreg.theory.consistency import ConsistencyBound, NoBoundError, consistency_bound
from cvxreg.theory.constant import best_bound, best_constant
from cvxreg.theory.finite import FiniteDistribution
from cvxreg.theory.generalization import (
    constrained_kernel_bound,
    generalization_bound,
    penalized_kernel_bound,
    rademacher_bound,
)
from cvxreg.theory.transfer import concave_transfer, convex_transfer, power_transfer

__all__ = [
    "ConsistencyBound",
    "FiniteDistribution",
    "NoBoundError",
    "adversarial_bound",
    "best_bound",
    "best_constant",
    "concave_transfer",
    "consistency_bound",
    "constrained_kernel_bound",
    "convex_transfer",
    "counterexamples",
    "generalization_bound",
    "penalized_kernel_bound",
    "power_transfer",
    "rademacher_bound",
]
