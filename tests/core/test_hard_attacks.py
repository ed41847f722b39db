"""No row sets the scale for the others, and no model is taken for what it is not."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, StandardScaler

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    PenalizedKernelRegressor,
    attack,
    compare,
    conformal_interval,
    robust_mse,
)
from experiments.bench.attack_sweep import attack_sweep

rng = np.random.default_rng(0)
X = rng.standard_normal((100, 2))
y = np.sin(X[:, 0]) + X[:, 1] + 0.05 * rng.standard_normal(100)
WIDTH = {"gamma": 0.5}
INPUT = {"gamma": 0.5, "on": "input"}


def with_cell(value):
    rows = X.copy()
    rows[0, 0] = value
    return rows


def reach(model, rows, **ball):
    """How much wider an interval is under attack, on each side."""
    attacked = conformal_interval(model, X, y, rows, **ball)[1]
    return attacked - conformal_interval(model, X, y, rows, gamma=0, on="input")[1]


@pytest.mark.parametrize("value", [1e6, 1e7, 1e9, 1e20, 1e300])
def test_a_large_value_in_the_first_row_leaves_an_rbf_fit_right(value):
    rows = with_cell(value)
    K = np.exp(-cdist(rows, rows, "sqeuclidean") / 2)
    exact = AdversarialKernelRegressor(kernel="precomputed").fit(K, y)
    model = AdversarialKernelRegressor(kernel_params=WIDTH).fit(rows, y)
    assert model.objective_ == pytest.approx(exact.objective_, rel=1e-6)
    assert_allclose(model.predict(rows), exact.predict(K), atol=1e-5)


def test_a_large_value_in_the_first_row_leaves_nystroems_features_right():
    far, near = (
        PenalizedKernelRegressor(kernel_params=WIDTH, n_components=20).fit(with_cell(value), y) for value in (1e20, 100)
    )
    assert_allclose(far.predict(X), near.predict(X), atol=1e-8)


def test_a_large_value_in_the_first_row_leaves_moved_points_within_their_bounds():
    model = PenalizedKernelRegressor(kernel_params=WIDTH).fit(with_cell(1e7), y)
    lower, upper = model.predict_bounds(X, input_radius=1e-3)
    moved = model.predict(attack(model, X, y, gamma=1e-3))
    assert np.all((lower <= moved) & (moved <= upper))


def test_a_sparse_column_of_timestamps_is_fitted_and_attacked_as_small_numbers_are():
    small = np.arange(4.0)[:, None]
    stamps = sparse.csr_array(1.7e9 + small)
    squares = small[:, 0] ** 2
    expected = PenalizedKernelRegressor().fit(small, squares).predict_bounds(small, input_radius=0.01)
    model = PenalizedKernelRegressor().fit(stamps, squares)
    assert_allclose(model.predict_bounds(stamps, input_radius=0.01), expected, atol=1e-10)
    assert_allclose(model.predict_bounds(stamps.toarray(), input_radius=0.01), expected, atol=1e-10)


@pytest.mark.parametrize("kernel", ["rbf", "cosine"])
def test_a_cell_that_is_stored_twice_is_the_sum(kernel):
    halves = sparse.csr_array((np.repeat(X / 2, 2), np.tile([0, 0, 1, 1], 100), np.arange(0, 401, 4)), X.shape)
    expected = PenalizedKernelRegressor(kernel=kernel).fit(X, y)
    model = PenalizedKernelRegressor(kernel=kernel).fit(halves.copy(), y)
    model.X_fit_ = halves.copy()  # as an old pickle may hold them
    assert_allclose(model.predict(halves.copy()), expected.predict(X), atol=1e-9)
    if kernel == "rbf":
        assert_allclose(model.predict_bounds(halves, input_radius=0.1), expected.predict_bounds(X, input_radius=0.1))


def test_nystroems_features_ignore_a_global_pandas_output():
    expected = AdversarialKernelRegressor(n_components=10).fit(X, y).predict(X)
    with sklearn.config_context(transform_output="pandas"):
        assert_allclose(AdversarialKernelRegressor(n_components=10).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("value", [1e7, 99999999, 1e20])
def test_a_large_row_leaves_the_reach_of_the_others(value):
    model = make_pipeline(PCA(), Ridge()).fit(X, y)
    expected = 0.5 * np.abs(model[1].coef_ @ model[0].components_).sum()
    assert_allclose(reach(model, with_cell(value), **INPUT)[1:], expected)


def test_a_large_row_does_not_hide_a_clipping_scaler():
    clip = FunctionTransformer(lambda rows: np.column_stack([rows[:, 0], rows[:, 1].clip(-1, 1)]))
    with pytest.raises(ValueError, match="not affine"):
        robust_mse(make_pipeline(clip, Ridge()).fit(X, y), with_cell(1e9), y, **INPUT)


def test_a_clipping_scaler_is_refused_on_a_single_row():
    model = make_pipeline(MinMaxScaler(clip=True), Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="not affine"):
        robust_mse(model, X[:1], y[:1], gamma=0.01, on="input")


def test_an_offset_does_not_hide_a_kink_within_the_ball():
    kinked = FunctionTransformer(lambda rows: np.column_stack([rows[:, 0] - 1.7e9, rows[:, 1].clip(-1, 1)]))
    stamps = np.add(X, [1.7e9, 0])
    spread = stamps + np.outer(np.arange(100) == 0, [1e9, 0])
    with pytest.raises(ValueError, match="not affine"):
        robust_mse(make_pipeline(kinked, Ridge()).fit(stamps, y), spread, y, **INPUT)


@pytest.mark.parametrize(
    "use",
    [
        lambda model, counts: robust_mse(model, X[:1], counts[:1], gamma=1),
        lambda model, counts: robust_mse(model, X[[0, 0]], counts[:2], gamma=1, on="input"),
        lambda model, counts: conformal_interval(model, X, counts, X[:1], gamma=1),
        lambda model, counts: compare({"link": model}, X[:9], counts[:9], gamma=1, cv=LeaveOneOut()),
    ],
    ids=["robust_mse", "equal rows", "conformal_interval", "compare"],
)
def test_a_link_is_refused_on_a_single_row(use):
    counts = np.exp(y + 2).round()
    with pytest.raises(ValueError, match=r"not (linear|affine)"):
        use(PoissonRegressor().fit(X, counts), counts)


MIXING = {
    "differences": lambda rows: np.diff(rows, axis=0, prepend=rows[:1]),
    "centring": lambda rows: rows - rows.mean(axis=0),
    "running sum": lambda rows: rows.cumsum(axis=0),
}


@pytest.mark.parametrize("name", MIXING)
@pytest.mark.parametrize("count", [1, 100])
def test_a_step_that_mixes_rows_is_refused(name, count):
    model = make_pipeline(FunctionTransformer(MIXING[name]), Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="depends on the other rows"):
        robust_mse(model, X[:count], y[:count], **INPUT)


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda model: GridSearchCV(model, {}, cv=2).fit(X, y)])
def test_a_wrapped_model_keeps_its_own_ball(wrap):
    model = AdversarialRegressor(gamma=0.3, norm=2, budget=[1, 0.1]).fit(X, y)
    assert robust_mse(wrap(model), X, y, gamma=0.3) == pytest.approx(model.objective_)
    assert robust_mse(wrap(model), X, y, on="input") == pytest.approx(model.objective_)


def test_a_model_with_coefficients_that_centres_each_batch_is_refused():
    class Centring(Ridge):
        def predict(self, X):
            return super().predict(X - X.mean(axis=0))

    with pytest.raises(ValueError, match="depends on the other rows"):
        robust_mse(Centring().fit(X, y), X, y, gamma=0.1)


def test_a_frozen_pipeline_is_the_pipeline():
    model = make_pipeline(StandardScaler(), AdversarialRegressor(gamma=0.1)).fit(X, y)
    assert robust_mse(FrozenEstimator(model), X, y) == pytest.approx(model[-1].objective_)
    with pytest.raises(ValueError, match="cannot predict from its last step"):
        attack(FrozenEstimator(model), X, y)


def test_calibration_rows_without_a_prediction_are_refused():
    class Incomplete(Ridge):
        def predict(self, X):
            return np.asarray(X) @ self.coef_

    holes = np.where(np.arange(100)[:, None] < 5, np.nan, X)
    with pytest.raises(ValueError, match="NaN for 5 of the 100 calibration rows"):
        conformal_interval(Incomplete().fit(X, y), holes, y, X, gamma=0.1)


def test_large_sparse_rows_are_never_dense_all_at_once(traced):
    draws = np.random.default_rng(1)
    cells = draws.integers(0, [[300], [200_000]], (2, 3000))
    rows = sparse.csr_array((1.7e9 + draws.random(3000), cells.astype(np.int32)), (300, 200_000))
    outcomes = draws.standard_normal(300)
    model = PenalizedKernelRegressor()
    assert traced(lambda: model.fit(rows, outcomes).predict(rows))[1] < 30e6  # dense, they take 480 MB


def test_rows_in_later_batches_get_their_own_slopes(monkeypatch):
    monkeypatch.setattr("cvxreg.metrics.affine._BATCH", 14)
    factor = np.where(np.arange(100) < 50, 1, X[:, 1])
    rows = np.column_stack([X[:, 0], factor])
    product = FunctionTransformer(lambda rows: sparse.csr_array(rows).toarray().prod(axis=1, keepdims=True))
    model = make_pipeline(product, MaxAbsScaler(), Ridge()).fit(rows, y)
    expected = 0.5 * np.abs(factor * model[2].coef_ / model[1].scale_)
    assert_allclose(reach(model, sparse.csr_array(rows), budget=[1, 0], **INPUT), expected)


@pytest.mark.parametrize("gamma", [1e-9, 1e-3, 10])
def test_a_step_in_single_precision_is_still_affine(gamma):
    rows = X + 100
    model = make_pipeline(FunctionTransformer(np.float32), PCA(), Ridge()).fit(rows, y)
    expected = gamma * np.abs(model[2].coef_ @ model[1].components_).sum()
    assert_allclose(reach(model, rows, gamma=gamma, on="input"), expected, rtol=1e-4)


def test_the_sweep_of_kernels_and_attacks_finds_no_wrong_answer():
    *by_hazard, total = attack_sweep(12, n_jobs=1)
    assert all(row["problems"] for row in by_hazard)
    assert [total[name] for name in ("crashes", "wrong fits", "wrong bounds", "wrong attacks")] == [0, 0, 0, 0]
    assert total["oracle within 1e-6"] >= 9
