"""Studies with a `PredictionLoss`, as a method's loss or as the target loss, on simulated counts."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from cvxreg import AdversarialRegressor, compare
from cvxreg.losses import Censored, Poisson
from cvxreg.study import AtRadius, Constant, Rows, Split, Study, Tuned, compare_suite

rng = np.random.default_rng(0)
X = rng.normal(3, [1, 2, 0.5], (70, 3))
y = rng.poisson(np.exp(X @ [0.6, -0.3, 0])).astype(float)
TRAIN, TEST = np.arange(45), np.arange(45, 70)
CV = [(TRAIN, TEST)]
Z = (X - X[TRAIN].mean(axis=0)) / X[TRAIN].std(axis=0)
POISSON = AdversarialRegressor("poisson", gamma=0.1)


def ends(model, X, gamma):
    """The least and the greatest w'x + b on the test rows."""
    return X[TEST] @ model.coef_ + model.intercept_ + gamma * np.abs(model.coef_).sum() * np.array([[-1], [1]])


def worst_mse(means, y=y):
    return ((means - y[TEST]) ** 2).max(axis=0).mean()


def test_every_kind_of_method_is_scored_on_the_scale_of_y():
    methods = {"given": POISSON, "at radius": AtRadius(POISSON), "tuned": Tuned(POISSON, [0.1, 50], cv=2)}
    with pytest.warns(UserWarning, match="weakest strength"):
        result = compare(methods | {"constant": Constant("poisson")}, X, y, gamma=0.1, cv=CV)
    error = worst_mse(np.exp(ends(clone(POISSON).fit(X[TRAIN], y[TRAIN]), X, 0.1)))
    assert_allclose(result.records.robust, [error] * 3 + [np.mean((y[TRAIN].mean() - y[TEST]) ** 2)], rtol=1e-4)


def test_a_target_loss_that_sees_y_judges_the_methods_with_its_link():
    methods = {"plain": AdversarialRegressor("poisson", gamma=0), "constant": Constant()}
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X[TRAIN], y[TRAIN])
    means = theirs.predict(X[TEST]), np.full(len(TEST), y[TRAIN].mean())
    expected = [mean_poisson_deviance(y[TEST], mean) / 2 for mean in means]
    assert_allclose(compare(methods, X, y, gamma=0.1, loss="poisson", cv=CV).records.clean, expected, rtol=1e-4)
    suite = compare_suite(methods, {"counts": (X, y)}, gamma=0.1, loss="poisson", cv=CV)
    assert_allclose(suite.records.clean, expected, rtol=1e-4)
    with pytest.raises(ValueError, match=r"ridge on split 0 failed.*another link"):
        compare({"ridge": Tuned(Ridge())}, X, y, gamma=0.1, loss="poisson", cv=CV)


@pytest.mark.parametrize(
    "method",
    [
        AtRadius(POISSON),
        make_pipeline("passthrough", POISSON),
        GridSearchCV(AdversarialRegressor(gamma=0.1), {"loss": ["poisson"]}, cv=2),
        Tuned(AdversarialRegressor(), [0.1], param_grid={"loss": [Poisson()]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:.*weakest strength")
def test_a_suite_gives_such_a_method_its_own_y_and_scores_it_like_the_others(method):
    result = compare_suite({"ours": method, "linear": LinearRegression()}, {"counts": (X, y)}, gamma=0.1, cv=CV)
    ours, linear = (model.fit(Z[TRAIN], y[TRAIN]) for model in (clone(POISSON), LinearRegression()))
    errors = worst_mse(np.exp(ends(ours, Z, 0.1))), worst_mse(ends(linear, Z, 0.1))
    assert_allclose(result.records.robust, errors / y[TRAIN].var(), rtol=1e-4)


def test_censored_values_come_back_exactly_at_their_limit():
    cut = np.clip(y, 0.7, 6.1)
    model = AdversarialRegressor(Censored(0.7, 6.1), gamma=0.1)
    result = compare_suite({"censored": model}, {"cut": (X, cut)}, gamma=0.1, cv=CV)
    error = worst_mse(ends(model.fit(Z[TRAIN], cut[TRAIN]), Z, 0.1), cut)
    assert result.records.robust.item() == pytest.approx(error / cut[TRAIN].var(), rel=1e-6)


def test_a_change_after_standardising_reaches_the_method_too():
    split = Split(Rows(X, y).take(TRAIN), Rows(X, y).take(TEST)).standardized().standardized()
    moved = replace(split, train=Rows(split.train.X[1:], split.train.y[1:] + 40))._unscaled()
    assert_allclose(moved.train.y, y[1:45] + 40 * y[TRAIN].std())
    assert_array_equal(moved.test.y, y[TEST])


def test_a_target_that_the_user_has_scaled_is_refused():
    study = Study({"ours": POISSON}, lambda rows, _: Split(rows, rows, unit=2), seeds=[0], gammas=[0.1])
    with pytest.raises(ValueError, match="needs y in its own units"):
        study.run(Rows(X, y / 2))
