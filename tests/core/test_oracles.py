"""Fits against references that share no code with the solvers."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, LinearRegression, QuantileRegressor

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor
from cvxreg.losses import Pinball
from tests.core.residual_losses import RESIDUAL_LOSSES


@pytest.mark.parametrize("shape", [(40, 6), (30, 400), (3000, 8)])
@pytest.mark.parametrize("intercept", [True, False])
def test_smooth_squared_is_the_lasso(solver, make_data, shape, intercept):
    X, y = make_data(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    ours = SmoothAdversarialRegressor(gamma=0.1, tau=2, fit_intercept=intercept, solver=solver).fit(X, y, weights)
    lasso = Lasso(0.1, fit_intercept=intercept, tol=1e-13, max_iter=100_000).fit(X, y, weights)
    assert_allclose(
        [*ours.coef_, ours.intercept_], [*lasso.coef_, lasso.intercept_], atol=1e-4
    )  # a gap of 1e-9, square-rooted
    assert np.array_equal(ours.coef_ == 0, lasso.coef_ == 0)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.75])
def test_smooth_pinball_is_quantile_regression(solver, make_data, quantile):
    X, y = make_data(41)
    ours = SmoothAdversarialRegressor(Pinball(quantile), gamma=0.03, solver=solver).fit(X, y)
    theirs = QuantileRegressor(quantile=quantile, alpha=0.03).fit(X, y)
    assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], atol=1e-6)


@pytest.mark.parametrize("shape", [(40, 6), (10, 30)])
def test_no_attack_is_least_squares(Estimator, solver, make_data, shape):
    X, y = make_data(*shape)
    ours, theirs = Estimator(gamma=0, solver=solver).fit(X, y), LinearRegression().fit(X, y)
    assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], atol=1e-7)


def test_an_attack_that_costs_nothing_is_least_squares(make_data):
    X, y = make_data()
    assert_allclose(SmoothAdversarialRegressor(tau=0).fit(X, y).coef_, LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize("name", RESIDUAL_LOSSES)
def test_adversarial_fit_minimises_the_worst_of_all_corners(solver, make_data, name):
    X, y = make_data(15, 3)
    loss, budget = Pinball(0.8) if name == "pinball" else RESIDUAL_LOSSES[name](), np.array([1, 0, 2.5])
    model = AdversarialRegressor(loss, gamma=0.1, budget=budget, solver=solver).fit(X, y)
    corners = 0.1 * budget * np.array(list(itertools.product([-1, 1], repeat=3)))
    w, b = cp.Variable(3), cp.Variable()
    worst = cp.mean(cp.maximum(*(loss.expression((X + corner) @ w + b - y) for corner in corners)))
    assert model.objective_ == pytest.approx(cp.Problem(cp.Minimize(worst)).solve(cp.CLARABEL), rel=1e-6)
    w.value, b.value = model.coef_, model.intercept_
    assert model.objective_ == pytest.approx(worst.value, rel=1e-12)

    predictions = [model.predict(X + corner) for corner in corners]
    assert_allclose(model.predict_bounds(X), [np.min(predictions, axis=0), np.max(predictions, axis=0)])


@pytest.mark.parametrize(("norm", "q"), [(np.inf, 1), (3, 1.5), (2, 2), (1.5, 3), (1, np.inf)])
def test_adv_sq_is_the_printed_formula(make_data, norm, q):
    X, y = make_data(20, 120)
    w = cp.Variable(120)
    printed = cp.Problem(cp.Minimize(cp.mean(cp.square(cp.abs(X @ w - y) + 0.3 * cp.norm(w, q)))))
    model = AdversarialRegressor(gamma=0.3, norm=norm, fit_intercept=False).fit(X, y)
    assert model.objective_ == pytest.approx(printed.solve(cp.CLARABEL), rel=1e-5)
    assert model.solver_ == "native"


@pytest.mark.parametrize("seed", range(14))
def test_objectives_are_ordered_and_respect_symmetries(make_data, seed):
    rng, name = np.random.default_rng(seed), list(RESIDUAL_LOSSES)[seed % 7]
    X, y = make_data(*rng.integers(5, 40, 2), seed)
    gamma, budget = rng.uniform(0.02, 0.3), rng.uniform(0.5, 2, X.shape[1])

    def optimum(X, y, **params):
        return AdversarialRegressor(name, **{"gamma": gamma} | params).fit(X, y).objective_

    value = optimum(X, y)
    assert optimum(X, y, gamma=gamma / 2) <= value * (1 + 1e-6) + 1e-12
    assert optimum(X, y, norm=2) <= value * (1 + 1e-6) + 1e-12  # the l2 ball lies within the box
    assert optimum(-X[::-1, ::-1] + 3, y[::-1] - 7) == pytest.approx(value)
    assert optimum(X * budget, y, budget=budget) == pytest.approx(value)
