import math
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.theory import best_constant

UNIFORM = np.linspace(-0.5, 0.5, 2001)


class Berhu(Loss):
    def expression(self, residual):
        return cp.abs(residual) + cp.square(cp.pos(cp.abs(residual) - 1)) / 2


class LogCosh(Loss):
    """Near 0 its terms cancel, which leaves a naive search nothing but rounding error."""

    def expression(self, residual):
        return cp.logistic(2 * residual) - residual - math.log(2)


class Concave(Loss):
    def expression(self, residual):
        return -cp.abs(residual)


@pytest.mark.parametrize(
    ("loss", "integrated"),
    [
        (Squared(), 1),
        (Huber(0.2), 4 / (0.38 - (0.2**3 / 3 + 0.03))),
        (Absolute(), 4 / 1.75),
        (Lp(1.5), 4 * 2.5 / (2.5**2.5 - 1.5**2.5 - 0.5**1.5)),
        (Lp(3), 1 / (3 * 0.25)),  # approached as x -> 0
        (EpsilonInsensitive(0.2), 4 / (1.8 - 0.09)),
        (SquaredEpsilonInsensitive(0.2), 40 / 39),  # inside the range, at x = 0.4
    ],
    ids=str,
)
def test_uniform_noise_agrees_with_the_integrals(loss, integrated):
    assert best_constant(loss, noise=UNIFORM, bound=1) == pytest.approx(integrated, rel=1e-3)


@pytest.mark.parametrize(
    ("loss", "noise", "exact"),
    [
        (Huber(0.2), [0], 4 / 0.38),
        (Absolute(), [0, 0, 0, 1], 4 / 1.75),
        (Lp(1.5), [0.5], 8 / 3 * math.sqrt(0.5)),  # 2 / L''(z), as x -> 0
        (Berhu(), [0], 4 / 2.5),
        (LogCosh(), [0], 4 / math.log(math.cosh(2))),
        (Absolute(), [0.5], math.inf),
        (Absolute(), np.linspace(-0.5, 0.5, 2000), math.inf),
        (Huber(0.2), [0.21], math.inf),
        (SquaredEpsilonInsensitive(0.2), [0.19], math.inf),
        (EpsilonInsensitive(0.2), [0.1, 0.3], math.inf),
        (EpsilonInsensitive(5), [0.1], math.inf),
        (Lp(3), [0], math.inf),  # positive regret, but of order x^3
        (Lp(2.1), [0], math.inf),
        (Berhu(), [0.5], math.inf),
    ],
)
def test_finite_and_infinite_constants_worked_by_hand(loss, noise, exact):
    assert best_constant(loss, noise=noise, bound=1) == pytest.approx(exact, rel=1e-5)


EXACT = {
    Huber: lambda r, s: r * r / 2 if abs(r) <= s else s * abs(r) - s * s / 2,
    SquaredEpsilonInsensitive: lambda r, s: max(r * r - s * s, 0),
    EpsilonInsensitive: lambda r, s: max(abs(r) - s, 0),
}


@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_a_search_in_rational_arithmetic(kind, seed):
    s, *noise = (Fraction(int(k), 8) for k in np.random.default_rng(seed).integers([1, 0, 0, 0], 7))
    L = EXACT[kind]
    distances = [Fraction(1, 10**9), *(Fraction(k, 64) for k in range(1, 129))]
    regrets = [sum((L(z + x, s) + L(z - x, s)) / 2 - L(z, s) for z in noise) / 3 for x in distances]
    searched = max(float(x * x / regret) if regret else math.inf for x, regret in zip(distances, regrets, strict=True))
    estimate = best_constant(kind(float(s)), noise=[float(z) for z in noise], bound=1)
    assert searched * (1 - 1e-6) <= estimate <= searched * (1 + 1e-3)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_and_signs_do_not_matter(scale):
    noise = np.array([0.1, 0.3, 0.5])
    expected = best_constant(Huber(0.2), noise=np.concatenate([noise, -noise]), bound=1)
    assert best_constant(Huber(0.2 * scale), noise=noise * scale, bound=scale) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "noise", "bound", "cause"),
    [
        (Pinball(0.9), [0], 1, "not symmetric"),
        (Concave(), [0], 1, "not convex"),
        (Lp(400), [0], 100, "overflows"),
        ("huber", [], 1, "noise"),
        ("huber", [np.nan], 1, "NaN"),
        ("huber", [[0, 1]], 1, "dimension"),
        ("huber", [0], -1, "bound"),
    ],
)
def test_bad_input_names_the_cause(loss, noise, bound, cause):
    with pytest.raises(ValueError, match=cause):
        best_constant(loss, noise=noise, bound=bound)
