import pytest

from cvxreg import theory
from cvxreg.losses import Censored

NOISE = theory.FiniteDistribution([-0.5, 0.5], bound=1)
ENTRIES = [
    lambda loss: theory.consistency_bound(loss, bound=1),
    lambda loss: theory.ConsistencyBound(loss, bound=1, constant=1),
    lambda loss: theory.best_constant(loss, noise=[0.5], bound=1),
    lambda loss: theory.best_bound(loss, noise=[0.5], bound=1),
    lambda loss: theory.best_bound("huber", noise=[0.5], bound=1, target=loss),
    lambda loss: NOISE.conditional_error(loss, [0.0]),
    lambda loss: NOISE.conditional_regret(loss, [0.0]),
    lambda loss: NOISE.regret(loss, [0.0]),
    lambda loss: NOISE.estimation_error(loss, [0.0]),
    NOISE.minimizability_gap,
    NOISE.p_min,
]


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("loss", ["poisson", Censored(upper=1)])
def test_a_loss_that_sees_y_is_refused(entry, loss):
    with pytest.raises(ValueError, match=r"^The theory is about symmetric losses of the residual, and .* itself\.$"):
        entry(loss)
