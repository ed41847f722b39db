import numpy as np
import pytest

from cvxreg.losses import Lp, SquaredEpsilonInsensitive
from cvxreg.theory import FiniteDistribution, NoBoundError, consistency_bound, counterexamples

BY_HAND = {
    "theorem_2": (0.5, 0),
    "theorem_4": (1, 0.5),
    "theorem_7": (4, 3.8),
    "theorem_9": (1 / 16, 0),
    "theorem_10": (0.25, 0),
    "theorem_14": (1 / 64, 0),
    "theorem_15": (1, 16 / 10_001**0.5 * (1 + (np.log(40) / 2) ** 0.5)),
    "theorem_18": (1.9**2, 1.8**2 + 0.3),
    "theorem_22": (1 / 16, 0),
    "theorem_23": (1 / 64, 0),
    "equation_1": (0.39, 0.3),
    "unbounded_attack": (2.25, 2),
}


@pytest.mark.parametrize("name", sorted(set(counterexamples.__all__) - {"Counterexample"}))
def test_both_sides_are_those_worked_by_hand(name):
    example = getattr(counterexamples, name)()
    assert (example.left, example.right) == pytest.approx(BY_HAND[name])
    assert example.violated
    assert str(example).endswith("is false")


@pytest.mark.parametrize("name", ["theorem_9", "theorem_14", "theorem_22", "theorem_23"])
@pytest.mark.parametrize("size", [1e-6, 0.1, 3, 1e6])
def test_negative_results_have_a_second_minimiser_at_any_scale(name, size):
    example = getattr(counterexamples, name)(size)
    loss, distribution = example.loss, example.distribution
    assert distribution.regret(loss, example.h) <= 1e-14 * distribution.conditional_error(loss, 0).item()
    assert distribution.regret("squared", example.h) >= size**2 / 5
    with pytest.raises(NoBoundError):
        consistency_bound(loss, bound=distribution.bound, p_min=distribution.p_min(loss))


def test_theorems_22_and_23_meet_their_conditions_on_the_noise():
    outside, inside = (
        make(0.25).distribution.outcomes for make in (counterexamples.theorem_22, counterexamples.theorem_23)
    )
    assert np.mean(outside >= 0.25) == 0.5
    assert np.mean((inside >= 0) & (inside <= 0.25)) == 0.5


@pytest.mark.parametrize("delta", [0.01, 0.2, 1, 1.9])
def test_the_returned_huber_bound_survives_where_the_printed_one_fails(delta):
    example = counterexamples.theorem_7(delta)
    gamma = consistency_bound(example.loss, bound=1, p_min=example.distribution.p_min(example.loss))
    assert example.right < example.left <= gamma(example.distribution.regret(example.loss, example.h))


def test_a_claim_that_holds_is_not_called_violated():
    for example in (counterexamples.equation_1(nu=4), counterexamples.theorem_10(h=0), counterexamples.theorem_7(2)):
        assert not example.violated
        assert str(example).endswith("is true")


@pytest.mark.parametrize(
    ("loss", "outcomes"), [(Lp(2), [-1]), (Lp(3), [-1]), (SquaredEpsilonInsensitive(0.1), [-1, -0.8])], ids=str
)
def test_theorems_17_and_18_fail_at_3B_and_hold_at_4B(loss, outcomes):
    data = FiniteDistribution(outcomes, bound=1)
    gamma = consistency_bound(loss, bound=1, p_min=data.p_min(loss))
    clean = gamma(data.regret(loss, 0.9))
    assert clean + 3 * 0.1 < data.regret("squared", 1.0) <= clean + 4 * 0.1
