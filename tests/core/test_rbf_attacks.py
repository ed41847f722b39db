"""The RBF kernel's worst case, which lies between an attack and a bound. The oracle is a grid over the whole ball."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import scale

from cvxreg import AdversarialKernelRegressor, PenalizedKernelRegressor, attack, conformal_interval, robust_mse

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.standard_normal((30, 3)), columns=list("abc"))
y = np.sin(2 * X.a) + X.b * X.c
NEW = X[:8] + 0.3
BUDGET = {"b": 2, "a": 1}


@pytest.mark.parametrize("norm", [1, 2, 3, np.inf])
@pytest.mark.parametrize("radius", [1e-9, 0.02, 0.3, 3])
def test_the_truth_lies_between_the_attack_and_the_bound(norm, radius):
    model = PenalizedKernelRegressor(kernel_params={"gamma": 0.7}).fit(X, y)
    angles = np.linspace(0, 2 * np.pi, 81)
    rim = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    rim /= np.linalg.norm(rim, norm, axis=1, keepdims=True)
    moves = np.vstack([size * rim for size in np.linspace(0, radius, 11)]) * [1, 2, 0]
    rows = pd.DataFrame((NEW.to_numpy() + moves[:, None]).reshape(-1, 3), columns=X.columns)
    grid = model.predict(rows).reshape(len(moves), -1)
    lower, upper = model.predict_bounds(NEW, input_radius=radius, norm=norm, budget=BUDGET)
    assert np.all((lower - 1e-13 <= grid) & (grid <= upper + 1e-13))

    ball = {"gamma": radius, "norm": norm, "budget": BUDGET}
    moved = attack(model, NEW, y[:8], **ball)
    assert moved.c.equals(NEW.c)
    assert np.linalg.norm((moved - NEW).to_numpy()[:, :2] / [1, 2], norm, axis=1).max() <= radius + 1e-14
    found = np.mean((model.predict(moved) - y[:8]) ** 2)
    bound = robust_mse(model, NEW, y[:8], **ball)
    assert bound == pytest.approx(np.maximum((lower - y[:8]) ** 2, (upper - y[:8]) ** 2).mean())
    assert found <= bound + 1e-13
    if radius < 1:  # a larger ball holds several local maxima
        assert found >= 0.99 * ((grid - y[:8].to_numpy()) ** 2).max(axis=0).mean()


def test_the_bound_is_close_to_the_attack_at_a_small_radius():
    rows, outcomes = map(scale, make_friedman1(200, 8, noise=1, random_state=0))
    model = AdversarialKernelRegressor().fit(rows, outcomes)
    prediction = model.predict(rows)
    rise = model.predict(attack(model, rows, prediction - 9, gamma=0.02, norm=np.inf)) - prediction
    half_width = model.predict_bounds(rows, input_radius=0.02, norm=np.inf)[1] - prediction
    assert 1 < half_width.mean() / rise.mean() < 1.5


def test_sparse_rows_and_an_offset_change_nothing():
    def results(rows, offset=0):
        model = PenalizedKernelRegressor().fit(rows, y)
        return robust_mse(model, rows, y, gamma=0.1), attack(model, rows, y, gamma=0.1) - offset

    error, moved = results(X.to_numpy())
    for other_error, other_moved in [results(sparse.csr_array(X)), results(X.to_numpy() + 1e7, 1e7)]:
        assert other_error == pytest.approx(error, rel=1e-5)
        assert_allclose(other_moved, moved, atol=1e-3)


@pytest.mark.parametrize("params", [{"gamma": np.array([0.7])}, {"gamma": 0.7, "n_jobs": 1}])
def test_the_width_is_read_as_scikit_learn_reads_it(params):
    plain, other = (PenalizedKernelRegressor(kernel_params=each).fit(X, y) for each in ({"gamma": 0.7}, params))
    assert_allclose(other.predict_bounds(NEW, input_radius=0.1), plain.predict_bounds(NEW, input_radius=0.1))


def test_the_linear_kernel_is_attacked_exactly():
    model = PenalizedKernelRegressor(kernel="linear").fit(X, y)
    moved = attack(model, X, y, gamma=0.1, budget=BUDGET)
    assert robust_mse(model, X, y, gamma=0.1, budget=BUDGET) == pytest.approx(np.mean((model.predict(moved) - y) ** 2))


def test_an_interval_adds_the_bound():
    model = PenalizedKernelRegressor().fit(X[:10], y[:10])
    upper = conformal_interval(model, X[11:], y[11:], NEW, gamma=0.1)[1]
    quantile = np.sort(np.abs(model.predict(X[11:]) - y[11:]))[17]
    assert_allclose(upper, model.predict_bounds(NEW, input_radius=0.1)[1] + quantile)


def test_a_radius_on_feature_vectors_is_not_taken_for_one_on_the_input():
    model = AdversarialKernelRegressor().fit(X, y)
    with pytest.raises(ValueError, match="pass gamma"):
        robust_mse(model, X, y)
    with pytest.raises(ValueError, match="pass input_radius"):
        model.predict_bounds(X, budget=BUDGET)
    with pytest.raises(ValueError, match="'linear' or 'rbf'"):
        robust_mse(PenalizedKernelRegressor(kernel="poly").fit(X, y), X, y, gamma=0.1)
