"""What must not change a result: the order of rows and named columns, X's container, other rows, and idle wrappers."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import cvxreg
from cvxreg import attack, conformal_interval, robust_loss, robust_mse, robust_scorer

NAMES = list("abcd")
BUDGET = {"c": 2.0, "a": 1.0, "d": 0.5}
FOLDS = np.arange(24) % 2
MODELS = {
    "linear": cvxreg.AdversarialRegressor(gamma=0.1, norm=2),
    "smooth": cvxreg.SmoothAdversarialRegressor(gamma=0.1),
    "cv": cvxreg.AdversarialRegressorCV(gammas=[0, 0.2]),
    "smooth cv": cvxreg.SmoothAdversarialRegressorCV(gammas=[0, 0.2]),
    "penalized": cvxreg.PenalizedKernelRegressor(),
    "constrained": cvxreg.ConstrainedKernelRegressor(radius=2),
    "adversarial kernel": cvxreg.AdversarialKernelRegressor(gamma=0.1),
    "smooth kernel": cvxreg.SmoothAdversarialKernelRegressor(gamma=0.1),
    "search": cvxreg.PathSearchCV(cvxreg.AdversarialKernelRegressor(), values=[0.001, 0.01, 0.1, 0.5]),
    "linear kernel": cvxreg.PenalizedKernelRegressor(kernel="linear"),
    "ridge": Ridge(tol=1e-12),
    "pipeline": make_pipeline(MaxAbsScaler(), PCA(3, svd_solver="covariance_eigh"), Ridge()),
}
each_model = pytest.mark.parametrize("name", MODELS)


def frame(X):
    return pd.DataFrame(X, index=np.arange(len(X))[::-1] // 2, columns=NAMES)


def stored_twice(X):
    half = sparse.csr_matrix(X / 2)
    return sparse.csr_matrix((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), half.shape)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "stored twice": stored_twice,
    "pandas": frame,
    "polars": lambda X: pl.DataFrame(X, NAMES, orient="row"),
}


def fit(name, X, y, folds=FOLDS):
    model = clone(MODELS[name])
    if "cv" in model.get_params():
        model.set_params(cv=PredefinedSplit(folds))
    return model.fit(X, y)


@cache
def case(name):
    """Data and an attack, with a seed for each model, and the model's fit."""
    rng = np.random.default_rng(list(MODELS).index(name))
    X = rng.standard_normal((24, 4)) * (rng.random((24, 4)) < 0.7)
    y = X @ [1, -1, 2, 0.5] + rng.standard_normal(24)
    ball = {"gamma": 0.05, "norm": rng.choice([1.5, 2, np.inf]), "budget": [1, 0, 2, 0.5], "on": "input"}
    return X, y, ball, fit(name, X, y)


def by_row(model, X, y, ball, calibration):
    """Every result that has an entry for each row, side by side. The moved rows come last."""
    columns = [model.predict(X), *conformal_interval(model, *calibration, X, coverage=0.8, **ball)]
    if hasattr(model, "rkhs_norm_"):
        columns += model.predict_bounds(X, input_radius=ball["gamma"], norm=ball["norm"], budget=ball["budget"])
    elif hasattr(model, "predict_bounds"):
        columns += model.predict_bounds(X)
    return np.column_stack([*columns, np.asarray(attack(model, X, y, **ball))])


def errors(model, X, y, ball):
    scorer = robust_scorer(loss="pinball", **ball)
    return [robust_mse(model, X, y, **ball), robust_loss(model, X, y, "huber", **ball), scorer(model, X, y)]


@cache
def expected(name):
    X, y, ball, model = case(name)
    return by_row(model, X, y, ball, (X, y)), errors(model, X, y, ball)


def assert_same(actual, desired):
    """Two fits that are each within 1e-6 of the optimum can differ by about its square root."""
    assert_allclose(actual, desired, rtol=1e-3, atol=1e-3)


def test_every_public_estimator_is_here():
    public = {name for name in cvxreg.__all__ if name.endswith(("Regressor", "CV"))}
    assert public <= {type(model).__name__ for model in MODELS.values()}


@each_model
def test_the_order_of_rows(name):
    X, y, ball, _ = case(name)
    order = np.random.default_rng(0).permutation(24)
    X, y = X[order], y[order]
    model = fit(name, X, y, FOLDS[order])
    assert_same(by_row(model, X, y, ball, (X, y)), expected(name)[0][order])
    assert_same(errors(model, X, y, ball), expected(name)[1])


@each_model
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_of_x(name, container):
    X, y, ball, model = case(name)
    X = CONTAINERS[container](X)
    if (name, container) != ("pipeline", "stored twice"):  # scikit-learn's own fit differs on such rows
        model = fit(name, X, y)
    assert_same(by_row(model, X, y, ball, (X, y)), expected(name)[0])
    assert_same(errors(model, X, y, ball), expected(name)[1])


@each_model
@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_the_order_of_named_columns(name, container):
    X, y, ball, _ = case(name)
    ball = ball | {"budget": BUDGET}
    named = CONTAINERS[container](X)
    backwards = named[NAMES[::-1]]
    model = fit(name, backwards, y)
    assert_same(errors(model, backwards, y, ball), expected(name)[1])
    assert_same(np.asarray(attack(model, backwards, y, **ball)[NAMES]), expected(name)[0][:, -4:])
    with pytest.raises(ValueError, match="same order"):
        robust_mse(model, named, y, **ball)
    with pytest.raises(ValueError, match="same order"):
        conformal_interval(model, named, y, backwards, **ball)


def test_a_pipeline_that_goes_by_name_takes_its_columns_in_any_order():
    X, y, ball, _ = case("ridge")
    model = make_pipeline(make_column_transformer(("passthrough", NAMES)), Ridge()).fit(frame(X), y)
    assert_same(errors(model, frame(X)[NAMES[::-1]], y, ball | {"budget": BUDGET}), expected("ridge")[1])


@each_model
def test_the_other_rows_of_a_batch(name):
    X, y, ball, model = case(name)
    strangers = np.diag([1e20, -99999999, 1e7, 1e-300])
    among = by_row(model, np.vstack([strangers, X]), np.append(np.zeros(4), y), ball, (X, y))
    assert_allclose(among[4:], expected(name)[0], atol=1e-7)
    assert_allclose(by_row(model, X[5:6], y[5:6], ball, (X, y)), expected(name)[0][5:6], atol=1e-7)
    assert_allclose(by_row(model, strangers[2:3], [0], ball, (X, y)), among[2:3], rtol=1e-12, atol=1e-7)


@each_model
@pytest.mark.parametrize("on", ["features", "input"])
def test_a_wrapper_that_changes_nothing(name, on):
    X, y, _, model = case(name)
    search = GridSearchCV(Ridge(), {})
    search.best_estimator_ = model
    ball = {"gamma": 0.05, "on": on}  # the norm and the budget are the model's own
    bare = errors(model, X, y, ball), conformal_interval(model, X, y, X, **ball)
    for wrapped in (FrozenEstimator(model), search, make_pipeline(FrozenEstimator(search))):
        assert_allclose(errors(wrapped, X, y, ball), bare[0])
        assert_allclose(conformal_interval(wrapped, X, y, X, **ball), bare[1])
    if on == "input":
        assert_allclose(attack(wrapped, X, y, **ball), attack(model, X, y, **ball))
