import numpy as np
import pytest
from scipy.optimize import linprog

from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Lp, Pinball, Squared
from cvxreg.theory import FiniteDistribution, best_bound, best_constant

STEPS = np.linspace(0, 0.5, 51)


class Quartic(Loss):
    def value(self, residual):
        return residual**4


class PseudoHuber(Loss):
    """Its terms cancel near 0."""

    def value(self, residual):
        return np.hypot(1, residual) - 1


@pytest.mark.parametrize(
    ("loss", "target", "noise", "t", "expected"),
    [
        (Quartic(), "squared", [0], 0.25, 0.5),
        ("squared", "absolute", [0], 0.04, 0.2),
        (Huber(0.2), "squared", STEPS, 0.01, 0.01 * 4 / (0.38 - 1.6735 / 51)),  # on the chord to x = 2
        (Huber(0.2), "absolute", STEPS, 0.01, 0.052308),  # by the linear programme below
    ],
)
def test_known_values_of_safe_surrogates(loss, target, noise, t, expected):
    gamma = best_bound(loss, noise=noise, bound=1, target=target)
    assert gamma(t) == pytest.approx(expected, rel=5e-5)
    assert gamma(0) == 0


def test_a_users_quartic_gets_the_proved_square_root_from_above():
    t = np.geomspace(1e-16, 16, 1000)
    ratio = best_bound(Quartic(), noise=[0], bound=1)(t) / np.sqrt(t)
    assert ratio.min() >= 1 - 1e-12
    assert ratio.max() <= 1 + 3e-5


@pytest.mark.parametrize(
    ("loss", "noise", "flat_until"),
    [(Absolute(), [0.5], 0.5), (Huber(0.2), [0.5], 0.3), (EpsilonInsensitive(5), [0.1], 2), (Absolute(), [1e-3], 1e-3)],
)
def test_an_unsafe_surrogate_starts_at_the_regret_that_it_cannot_see(loss, noise, flat_until):
    gamma = best_bound(loss, noise=noise, bound=1)
    assert gamma([0, 100]) == pytest.approx([flat_until**2, 4], rel=1e-4)


@pytest.mark.parametrize("loss", [Huber(0.2), Lp(3), PseudoHuber()], ids=str)
def test_the_slope_at_zero_is_the_best_constant(loss):
    slope = best_bound(loss, noise=STEPS, bound=1)(1e-8) / 1e-8
    assert slope == pytest.approx(best_constant(loss, noise=STEPS, bound=1), rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_it_is_the_worst_mixture_of_inputs(seed):
    """A linear programme picks the distribution of x with the most target regret for a given surrogate regret."""
    rng = np.random.default_rng(seed)
    losses = [Huber(rng.uniform(0.1, 1)), Absolute(), Lp(rng.uniform(1.1, 4)), EpsilonInsensitive(0.25), Squared()]
    loss, target = rng.choice(losses, 2, replace=False)
    noise = rng.integers(0, 5, 3) / 8
    x = np.linspace(0, 2, 801)
    data = FiniteDistribution(np.tile([*noise, *-noise], (x.size, 1)), bound=2)
    g, h = (data.conditional_regret(each, x) for each in (loss, target))
    gamma = best_bound(loss, noise=noise, bound=1, target=target)
    assert np.all(h <= gamma(g) + 1e-11)
    for t in g[-1] * np.array([0.01, 0.3]):
        worst = -linprog(-h, A_ub=[g], b_ub=[t], A_eq=[np.ones_like(x)], b_eq=[1]).fun
        assert gamma(t) == pytest.approx(worst, rel=2e-4)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_do_not_matter(scale):
    gamma = best_bound(Huber(0.2 * scale), noise=STEPS * scale, bound=scale)
    assert gamma(0.01 * scale**2) / scale**2 == pytest.approx(0.11521, abs=1e-5)


def test_bad_input_names_the_cause():
    with pytest.raises(ValueError, match=r"Pinball.* is not symmetric"):
        best_bound("huber", noise=[0], bound=1, target=Pinball(0.9))
    with pytest.raises(ValueError, match="bound"):
        best_bound("huber", noise=[0], bound=0)
    with pytest.raises(ValueError, match="regret must not be negative"):
        best_bound("huber", noise=[0], bound=1)(-1)
