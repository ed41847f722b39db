import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold

from cvxreg import (
    AdversarialRegressor,
    AdversarialRegressorCV,
    SmoothAdversarialRegressor,
    SmoothAdversarialRegressorCV,
    regularization_path,
    robust_scorer,
)
from cvxreg.losses import Loss
from tests.core.residual_losses import RESIDUAL_LOSSES


@pytest.mark.parametrize("shape", [(40, 6), (15, 150)])
def test_a_shuffled_path_equals_separate_fits(Estimator, solver, make_data, shape):
    X, y = make_data(*shape)
    model, gammas = Estimator(solver=solver), [0.05, 5.0, 0.0, 0.3, 0.01, 0.3]
    path = regularization_path(model, X, y, gammas)
    assert list(path.gammas) == gammas
    assert not hasattr(model, "coef_")
    for gamma, coef, intercept in zip(path.gammas, path.coefs, path.intercepts, strict=True):
        alone = clone(model).set_params(gamma=gamma).fit(X, y)
        assert_allclose([*coef, intercept], [*alone.coef_, alone.intercept_], atol=1e-4)


@pytest.mark.parametrize("loss", RESIDUAL_LOSSES)
@pytest.mark.parametrize("norm", [np.inf, 2])
def test_the_default_path_starts_at_the_zero_threshold(Estimator, make_data, loss, norm):
    X, y = make_data()
    model = Estimator(loss, norm=norm, budget=np.linspace(0.5, 2, 6))
    path = regularization_path(model, X, y, 2)
    assert not path.coefs[0].any()
    assert path.gammas[-1] == pytest.approx(path.gammas[0] / 1000)
    assert model.set_params(gamma=0.9 * path.gammas[0]).fit(X, y).coef_.any()


def test_thresholds_have_their_closed_forms(make_data):
    X, y = make_data()
    path = regularization_path(AdversarialRegressor(fit_intercept=False), X, y)
    assert path.coefs.shape == (30, 6)
    assert path.gammas[0] == pytest.approx(np.abs(X.T @ y).max() / np.abs(y).sum(), rel=1e-5)
    lasso = regularization_path(SmoothAdversarialRegressor(tau=2), X, y, 1)
    assert lasso.gammas[0] == pytest.approx(np.abs(X.T @ (y - y.mean())).max() / len(y), rel=1e-5)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_copies_of_the_rows_leave_a_path_unchanged(Estimator, make_data, loss, fit_intercept):
    X, y = make_data(41)
    model = Estimator(loss, fit_intercept=fit_intercept)
    few = regularization_path(model, X, y, 1)
    many = regularization_path(model, np.tile(X, (500, 1)), np.tile(y, 500), 1)  # enough for the tall shortcuts
    assert_allclose(many.gammas, few.gammas, rtol=1e-4)
    assert_allclose(many.coefs, 0, atol=1e-4)


def test_a_constant_target_has_a_path(Estimator, make_data):
    path = regularization_path(Estimator(), make_data()[0], np.full(40, 3.0), 3)
    assert not path.coefs.any()
    assert_allclose(path.intercepts, 3)


@pytest.mark.parametrize("gammas", [0, [], [0.1, -1], [np.nan], 0.5, "auto", [[0.1]]], ids=str)
def test_bad_radii_are_refused(make_data, gammas):
    with pytest.raises(ValueError, match="gammas"):
        regularization_path(AdversarialRegressor(), *make_data(), gammas)


@pytest.mark.parametrize("norm", [np.inf, 2])
def test_the_automatic_radius_is_the_noise_rule(make_data, norm):
    X, y = make_data(60, 20)
    noise = np.random.default_rng(5).standard_normal((60, 20_000))
    expected = np.mean(np.linalg.norm(X.T @ noise, norm, axis=0) / np.abs(noise).sum(axis=0))
    model = AdversarialRegressor(gamma="auto", norm=norm, fit_intercept=False).fit(X, y)
    assert model.gamma_ == pytest.approx(expected, rel=0.08)  # three standard errors of a hundred draws
    centred = clone(model).set_params(fit_intercept=True)
    assert clone(centred).fit(X + 5, 100 * y).gamma_ == pytest.approx(centred.fit(X, y).gamma_)


@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", "r2", robust_scorer(0.3)], ids=str)
@pytest.mark.parametrize(
    ("CV", "Plain"),
    [(AdversarialRegressorCV, AdversarialRegressor), (SmoothAdversarialRegressorCV, SmoothAdversarialRegressor)],
)
def test_cross_validation_is_a_grid_search(make_data, CV, Plain, scoring):
    X, y = make_data(45, 12)
    X, gammas, groups = pd.DataFrame(X).add_prefix("x"), [0.01, 1.0, 0.1, 0.3], np.arange(45) % 9
    ours = CV(gammas=gammas, cv=3, scoring=scoring).fit(X, y, groups=groups)
    search = GridSearchCV(Plain(), {"gamma": gammas}, cv=GroupKFold(3), scoring=scoring).fit(X, y, groups=groups)
    assert_allclose(ours.cv_scores_.mean(axis=1), search.cv_results_["mean_test_score"], rtol=1e-5)
    assert ours.gamma_ == search.best_params_["gamma"]
    assert_allclose(ours.predict_bounds(X), search.best_estimator_.predict_bounds(X), atol=1e-6)


def test_weights_give_the_grid_and_the_scores_of_repeated_rows(make_data):
    X, y = make_data()
    counts, groups = np.arange(40) % 5, np.arange(40) // 10

    def folds(groups):
        return [(groups != k, groups == k) for k in range(4)]

    weighted = AdversarialRegressorCV(gammas=5, cv=folds(groups)).fit(X, y, counts)
    repeated = AdversarialRegressorCV(gammas=5, cv=folds(groups.repeat(counts)))
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.gammas_, repeated.gammas_, rtol=1e-7)
    assert_allclose(weighted.cv_scores_, repeated.cv_scores_, rtol=1e-6)


class Expectile(Loss):
    def expression(self, residual):
        return cp.square(cp.pos(residual)) + 4 * cp.square(cp.neg(residual))


@pytest.mark.parametrize("loss", [Expectile(), "absolute"], ids=str)
def test_the_threshold_is_found_with_tied_targets_and_without_a_dual(make_data, loss):
    X, y = make_data(100)
    counts = np.random.default_rng(0).poisson(np.exp(y / 4 - 1))
    top = regularization_path(AdversarialRegressor(loss), X, counts, 1).gammas[0]
    assert not AdversarialRegressor(loss, gamma=top).fit(X, counts).coef_.any()
    assert AdversarialRegressor(loss, gamma=0.79 * top).fit(X, counts).coef_.any()


def test_single_precision_is_neither_copied_nor_rounded(make_data, traced):
    X, y = make_data(30, 40_000)
    single = X.astype(np.float32)
    model = AdversarialRegressor(gamma=0.5)
    double = clone(model).fit(single.astype(float), y)
    assert_allclose(model.fit(single, y).coef_, double.coef_, atol=1e-7)
    prediction, peak = traced(model.predict, single)
    assert peak < single.nbytes
    assert_allclose(prediction, single.astype(float) @ model.coef_ + model.intercept_, rtol=1e-12)
