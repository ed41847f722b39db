"""One seeded search, run against the bounds that we return and against the paper's printed ones.

The search computes every regret from its definition, with loss formulas of its own.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.theory import FiniteDistribution, NoBoundError, adversarial_bound, consistency_bound, generalization_bound

CASES = 300
# Each maps a size s in (0, 2.5B) and a fraction u in (0, 1) to a loss and its formula.
FAMILIES = {
    "huber": lambda s, u: (Huber(s), lambda r: np.where(abs(r) <= s, r * r / 2, s * abs(r) - s * s / 2)),
    "absolute": lambda s, u: (Absolute(), abs),
    "lp below 2": lambda s, u: (Lp(1 + u), lambda r: abs(r) ** (1 + u)),
    "squared": lambda s, u: (Squared(), lambda r: r * r),
    "lp above 2": lambda s, u: (Lp(2 + 4 * u), lambda r: abs(r) ** (2 + 4 * u)),
    "squared epsilon": lambda s, u: (SquaredEpsilonInsensitive(s / 3), lambda r: np.maximum(r * r - s * s / 9, 0)),
    "median pinball": lambda s, u: (Pinball(0.5), lambda r: abs(r) / 2),
    "zero epsilon": lambda s, u: (EpsilonInsensitive(0), abs),
}


@dataclass(eq=False)
class Case:
    """A symmetric distribution, a loss, a hypothesis h and how far an attack moves it."""

    loss: object
    formula: object
    B: float
    weights: np.ndarray
    mean: np.ndarray
    noise: np.ndarray
    probabilities: np.ndarray
    h: np.ndarray
    move: np.ndarray

    def errors(self, formula, h):
        return np.sum(self.probabilities * formula((h - self.mean)[:, None] - self.noise), axis=1)

    def regret(self, formula):
        return max(self.weights @ (self.errors(formula, self.h) - self.errors(formula, self.mean)), 0)

    def least_probability(self, event):
        return np.sum(self.probabilities * event, axis=1).min()

    def attack(self, limit):
        """The excess squared loss when h moves within [-limit, limit], and the largest move at each input."""
        low, high = (np.clip(self.h + sign * self.move, -limit, limit) for sign in (-1, 1))
        worst = np.maximum(*(((end - self.mean)[:, None] - self.noise) ** 2 for end in (low, high)))
        excess = self.weights @ np.sum(self.probabilities * (worst - self.noise**2), axis=1)
        return excess, np.maximum(high - self.h, self.h - low)


def draw(family, seed):
    """Bounds break at the edges, so means and predictions at ±B, and noise that is 0 or small, are all common."""
    rng = np.random.default_rng(seed)
    B, inputs, atoms = 10 ** rng.uniform(-2, 2), rng.choice([1, 1, 2, 4]), rng.integers(1, 4)
    mean, h = B * np.clip(rng.uniform(-1.5, 1.5, (2, inputs)), -1, 1)
    sizes = (B - abs(mean))[:, None] * np.clip(rng.uniform(-0.4, 1.2, (inputs, atoms)), 0, 1)
    halves = rng.dirichlet(np.ones(atoms), inputs) / 2
    loss, formula = FAMILIES[family](B * 2.5 * rng.uniform(0.05, 1) ** 2, rng.uniform(0.01, 1))
    weights, move = rng.dirichlet(np.ones(inputs)), B * rng.uniform(0, 1, inputs) ** 2
    return Case(loss, formula, B, weights, mean, np.hstack([sizes, -sizes]), np.hstack([halves, halves]), h, move)


@cache
def cases(family):
    return [draw(family, seed) for seed in range(CASES)]


@cache
def returned(case):
    outcomes = case.mean[:, None] + case.noise
    p_min = FiniteDistribution(outcomes, case.probabilities, bound=case.B, weights=case.weights).p_min(case.loss)
    try:
        return consistency_bound(case.loss, bound=case.B, p_min=p_min)
    except NoBoundError:
        assert p_min == 0
        return None


def printed(case):
    loss, B, z = case.loss, case.B, case.noise
    if isinstance(loss, Huber):
        p_min = case.least_probability((z >= 0) & (z <= loss.delta))
        return (lambda t: max(2 * B / loss.delta, 2) / p_min * t) if p_min else None
    if isinstance(loss, SquaredEpsilonInsensitive):
        p_min = case.least_probability(z >= loss.epsilon)
        return (lambda t: t / (2 * p_min)) if p_min else None
    if isinstance(loss, Absolute):
        return lambda t: 4 * B * t
    p = getattr(loss, "p", 2)
    return (lambda t: t ** (2 / p)) if p >= 2 else (lambda t: 2 * t / ((8 * B) ** (p - 2) * p * (p - 1)))


def violations(family, form, sides):
    """The cases in which the left of `sides` exceeds the right, among those where `form` gives a Gamma."""
    bounded = [(case, gamma) for case in cases(family) if (gamma := form(case))]
    assert len(bounded) > CASES / 10
    return [case for case, gamma in bounded if np.subtract(*sides(case, gamma)) > 1e-10 * case.B**2]


def clean(case, gamma):
    return case.regret(np.square), gamma(case.regret(case.formula))


def attacked(*, within_bound, nu=None):
    """Theorems 16 to 18, as we return them or else with the smoothness term nu B E t."""

    def sides(case, gamma):
        excess, shift = case.attack(case.B if within_bound else math.inf)
        regret = case.regret(case.formula)
        if nu:
            return excess, gamma(regret) + nu * case.B * (case.weights @ shift)
        options = {"shift": shift, "weights": case.weights, "bounded_under_attack": within_bound}
        return excess, adversarial_bound(gamma, regret=regret, **options)

    return sides


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "sides", [clean, attacked(within_bound=True), attacked(within_bound=False)], ids=["clean", "bounded", "unbounded"]
)
def test_no_returned_bound_is_violated(family, sides):
    assert violations(family, returned, sides) == []


@pytest.mark.parametrize("family", ["lp below 2", "squared", "lp above 2", "squared epsilon"])
def test_the_other_printed_forms_hold(family):
    assert violations(family, printed, clean) == []


def test_printed_theorem_7_is_caught_and_only_with_an_atom_at_zero():
    found = violations("huber", printed, clean)
    assert found
    assert all((case.noise == 0).any() for case in found)


def test_printed_theorem_10_is_caught_at_p_1():
    assert violations("absolute", printed, clean)


@pytest.mark.parametrize("family", ["squared", "lp above 2"])
def test_printed_nu_is_caught(family):
    assert violations(family, printed, attacked(within_bound=True, nu=3))
    assert violations(family, printed, attacked(within_bound=True, nu=4)) == []


def test_4b_alone_is_caught_when_the_attack_leaves_the_bound():
    assert violations("squared", returned, attacked(within_bound=False, nu=4))


def median_failures(probabilities, claimed, n):
    """How often, on y in (-1, 0, 1), the constant with the least absolute loss has a squared regret above `claimed`."""
    counts = np.random.default_rng(0).multinomial(n, probabilities, size=500)
    median = np.argmax(counts.cumsum(axis=1) > n / 2, axis=1) - 1
    return np.mean(median**2 > claimed)


def test_theorem_15_holds_as_returned_and_is_caught_as_printed_for_the_absolute_loss():
    n = 1_000_001
    complexity = 1 / math.sqrt(n)  # of the constants in [-1, 1]
    as_printed = 4 * (4 * complexity + 2 * 2 * math.sqrt(math.log(2 / 0.05) / (2 * n)))
    assert median_failures([0.5, 0, 0.5], as_printed, n) == 1

    for mass in (1e-4, 1e-3, 1e-2, 0.1):
        probabilities = [(1 - mass) / 2, mass, (1 - mass) / 2]
        p_min = FiniteDistribution([-1, 0, 1], probabilities, bound=1).p_min("absolute")
        gamma = consistency_bound("absolute", bound=1, p_min=p_min)
        claimed = generalization_bound(gamma, n_samples=n, complexity=complexity, approximation_error=0)
        assert median_failures(probabilities, claimed, n) <= 0.05
    assert claimed < 1  # so a miss was possible
