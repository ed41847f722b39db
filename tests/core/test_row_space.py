"""Wide data under an l2 attack, against ridge regression and against the fit on all columns."""

import logging
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, regularization_path
from cvxreg.solvers.prepare import row_space


@pytest.fixture
def factors(monkeypatch):
    """The size of each Gram matrix of rows that has been factorised."""
    sizes = []
    factorise = row_space.cholesky_factor
    monkeypatch.setattr(row_space, "cholesky_factor", lambda K: sizes.append(len(K)) or factorise(K))
    return sizes


def test_the_fit_is_ridge_regression_at_the_matching_alpha(make_data, factors):
    X, y = make_data(60, 2000)
    model = SmoothAdversarialRegressor("squared", gamma=3, norm=2).fit(X, y)
    ridge = Ridge(alpha=len(y) * 3 / (2 * np.linalg.norm(model.coef_))).fit(X, y)
    assert factors == [60]
    assert_allclose(model.coef_, ridge.coef_, atol=1e-4 * np.abs(ridge.coef_).max())


@pytest.mark.parametrize("loss", ["squared", "pinball"])
def test_weights_budgets_and_repeated_rows_give_the_fit_on_all_columns(Estimator, make_data, monkeypatch, caplog, loss):
    rng = np.random.default_rng(0)
    X, y = make_data(60, 2000)
    X[:5] = X[5:10]
    weights = rng.uniform(0.1, 1, 60)
    model = Estimator(loss, gamma=1, norm=2, budget=np.r_[0, 0, rng.uniform(0.2, 5, 1998)])
    with caplog.at_level(logging.INFO, "cvxreg.solvers"):
        narrow = model.fit(X, y, weights).objective_
    assert "55 of 55 columns" in caplog.text
    assert "all columns" not in caplog.text
    monkeypatch.setattr(row_space, "_SMALLEST", math.inf)
    assert narrow == pytest.approx(model.fit(X, y, weights).objective_, rel=1e-6)


def test_a_path_forms_one_gram_matrix(make_data, factors):
    X, y = make_data(60, 2000)
    path = regularization_path(AdversarialRegressor(norm=2), X, y, gammas=[6, 5, 4])
    assert factors == [60]
    single = AdversarialRegressor(gamma=4, norm=2).fit(X, y).coef_
    assert_allclose(path.coefs[-1], single, atol=1e-3 * np.abs(single).max())


def test_columns_that_the_gram_matrix_loses_are_still_fitted(make_data, caplog):
    X, y = make_data(60, 2000)
    X[:, 0] = 1e9 * np.random.default_rng(0).standard_normal(60)  # whose square leaves the others no digit
    model = AdversarialRegressor(gamma=1, norm=2)
    with caplog.at_level(logging.INFO, "cvxreg.solvers"):
        objective = model.fit(X, y).objective_
    assert "all columns" in caplog.text
    assert objective == pytest.approx(model.set_params(budget=np.arange(2000) > 0).fit(X, y).objective_, rel=1e-6)


def test_single_precision_is_not_converted(make_data, peak_memory):
    X, y = make_data(100, 60_000)
    X = X.astype(np.float32)
    assert peak_memory(AdversarialRegressor(gamma=1, norm=2), X, y) < X.nbytes / 2
