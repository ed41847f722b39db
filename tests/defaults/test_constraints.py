"""No fit returns a point that misses its constraints, whichever CVXPY is installed."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from cvxreg import AdversarialRegressor, regularization_path
from cvxreg.losses import Loss

LINE = np.arange(4.0)[:, None], np.arange(4.0)


def test_a_constraint_that_excludes_zero_holds_in_a_fit_and_along_a_path():
    model = AdversarialRegressor(gamma=0.01, constraints=lambda w: [w >= 3])
    assert model.fit(*LINE).coef_ == pytest.approx([3])
    assert regularization_path(model, *LINE, gammas=[100, 1, 0.01]).coefs == pytest.approx(np.full((3, 1), 3))


def test_constraints_that_contradict_each_other_are_refused():
    with pytest.raises(ValueError, match="infeasible"):
        AdversarialRegressor(constraints=lambda w: [w[0] >= 1, w[0] <= 0]).fit(*LINE)


def test_a_loss_is_infinite_outside_its_domain():
    class Barrier(Loss):
        def expression(self, residual):
            return cp.inv_pos(1 + residual / 500) + cp.inv_pos(1 - residual / 500) - 2

    X, y = load_diabetes(return_X_y=True)
    model = AdversarialRegressor(Barrier(), gamma=0.01).fit(X[:80], y[:80])
    assert Barrier().value(np.array([-600.0, 0.0, 600.0])).tolist() == [np.inf, 0, np.inf]
    assert model.intercept_ == pytest.approx(147.12, abs=0.05)
    assert model.objective_ == pytest.approx(0.0331, abs=1e-4)
