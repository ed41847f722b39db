"""Theorems 15 to 18 through `best_bound`, for losses that no theorem covers."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from cvxreg.losses import EpsilonInsensitive, Huber, Loss
from cvxreg.theory import adversarial_bound, best_bound, generalization_bound


class Quartic(Loss):
    def value(self, residual):
        return residual**4 + 3


class Fair(Loss):
    def value(self, residual):
        return np.abs(residual) - np.log1p(np.abs(residual))


LOSSES = [Quartic(), Fair(), EpsilonInsensitive(0.3)]
SAMPLE = {"n_samples": 10**6, "complexity": 0.001, "approximation_error": 0.1, "confidence": 0.9}


def test_a_quartic_worked_by_hand():
    """With z = ±1/2 the regret is x^4 + 3 x^2 / 2. Residuals reach 2.5, where the loss has the slope 4 * 2.5^3."""

    def inverse(t):
        return math.sqrt(9 / 16 + t) - 3 / 4

    gamma = best_bound(Quartic(), noise=[0.5], bound=1)
    assert adversarial_bound(gamma, regret=1, shift=0.1) == pytest.approx(inverse(1) + 2.6**2 - 2.5**2, rel=5e-5)
    t = 0.1 + 4 * 4 * 2.5**3 * 0.001 + 6 * 2.5**4 * math.sqrt(math.log(30) / 2e6)
    assert generalization_bound(gamma, **SAMPLE) == pytest.approx(inverse(t), rel=5e-5)


def attacked(loss, seed):
    """The excess squared loss under attack, its bound, and the bound that 4B would give. Here |y| may exceed B."""
    rng = np.random.default_rng(seed)
    B = 10 ** rng.uniform(-0.5, 0.5)
    sizes = B * rng.choice([0, 0.1, 0.5, 4], rng.integers(1, 3))
    z = np.r_[sizes, -sizes]
    gamma = best_bound(loss, noise=z, bound=B)
    for inputs in rng.integers(1, 4, 40):
        mean, h = B * np.clip(rng.uniform(-2, 2, (2, inputs, 1)), -1, 1)
        t, weights = B * rng.uniform(0, 1, inputs) ** 2, rng.dirichlet(np.ones(inputs))
        regret = max(weights @ np.mean(loss.value(h - mean - z) - loss.value(z), axis=1), 0)
        excess = weights @ np.mean((abs(h - mean - z) + t[:, None]) ** 2 - z**2, axis=1)
        claimed = adversarial_bound(gamma, regret=regret, shift=t, weights=weights)
        yield excess, claimed, gamma(regret) + weights @ (4 * B * t + t**2)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_search_finds_no_violation_under_attack_but_catches_4b(loss):
    excess, claimed, with_4b = np.array([case for seed in range(12) for case in attacked(loss, seed)]).T
    assert 0.99 < np.max(excess / claimed) <= 1 + 1e-9
    assert np.max(excess / with_4b) > 1.01


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("seed", range(6))
def test_theorem_15_covers_the_empirical_minimiser(loss, seed):
    """H = {w x : |w| <= 1} on x in (0.5, 1), whose complexity is below 1 / sqrt(n). Odd seeds put mu outside H."""
    rng = np.random.default_rng(seed)
    x, n, z = np.array([[0.5], [1]]), 10 ** int(rng.integers(7, 11)), np.outer([-1, 1], rng.uniform(0, 1, 2)).ravel()
    mean = rng.uniform(-1, 1, (2, 1)) if seed % 2 else rng.uniform(-1, 1) * x

    def minimiser(shares):
        return minimize_scalar(lambda w: np.sum(shares * loss.value(w * x - mean - z)), bounds=(-1, 1)).x * x

    least = max(np.mean(loss.value(minimiser(1 / 8) - mean - z) - loss.value(z)), 0)
    gamma = best_bound(loss, noise=z, bound=1)
    claimed = generalization_bound(gamma, n_samples=n, complexity=n**-0.5, approximation_error=least)
    samples = rng.multinomial(n, [1 / 8] * 8, size=10).reshape(-1, 2, 4) / n
    assert max(np.mean((minimiser(shares) - mean) ** 2) for shares in samples) <= claimed < 4  # 4 always holds


def test_no_sample_makes_an_unsafe_loss_safe():
    """For y = ±1/2 the median of an odd sample misses the mean by 1/2."""
    gamma = best_bound("absolute", noise=[0.5], bound=1)
    claimed = generalization_bound(gamma, n_samples=10**14 + 1, complexity=1e-7, approximation_error=0)
    assert 0.25 <= claimed < 0.2501


def test_an_estimate_keeps_the_loss_it_was_made_for():
    loss = Huber(0.2)
    gamma = best_bound(loss, noise=[0], bound=1)
    before = generalization_bound(gamma, **SAMPLE)
    loss.set_params(delta=0.01)
    assert generalization_bound(gamma, **SAMPLE) == before


def test_a_bound_on_another_target_is_refused():
    gamma = best_bound("huber", noise=[0], bound=1, target="absolute")
    with pytest.raises(ValueError, match='target="squared"'):
        adversarial_bound(gamma, regret=0, shift=0)
    with pytest.raises(ValueError, match='target="squared"'):
        generalization_bound(gamma, **SAMPLE)
