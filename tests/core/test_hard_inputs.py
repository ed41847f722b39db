import copy
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Lasso
from sklearn.preprocessing import scale

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, SolverError
from cvxreg.losses import Huber, Loss, Lp


def parameters(model):
    return np.append(model.coef_, model.intercept_)


@pytest.mark.parametrize("factor", [1e9, 1e4, 1e-4, 1e-6])
def test_adv_sq_scales_with_y(solver, make_data, factor):
    X, y = make_data()
    model = AdversarialRegressor(gamma=0.1, solver=solver)
    assert_allclose(parameters(clone(model).fit(X, factor * y)) / factor, parameters(model.fit(X, y)), atol=1e-6)


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_units_of_x_and_of_delta_are_the_users(Estimator, solver, make_data, factor):
    X, y = make_data()
    plain = Estimator(Huber(0.3), gamma=0.05, solver=solver).fit(X, y)
    assert_allclose(
        Estimator(Huber(0.3), gamma=0.05 * factor, solver=solver).fit(factor * X, y).predict(factor * X),
        plain.predict(X),
        atol=1e-6,
    )
    tau = {"tau": factor} if Estimator is SmoothAdversarialRegressor else {}
    scaled = Estimator(Huber(0.3 * factor), gamma=0.05, solver=solver, **tau).fit(X, factor * y)
    assert_allclose(scaled.coef_ / factor, plain.coef_, atol=1e-6)


def test_uneven_scales_and_large_offsets(Estimator, solver, make_data):
    X, y = make_data()
    scales = np.geomspace(1e-6, 1e6, 6)
    wild = (X + np.array([0, 1e6, 0, 30, 0, 1e4])) * scales
    model = Estimator(gamma=0.1, budget=scales, solver=solver).fit(wild, y + 1e6)
    assert_allclose(model.predict(wild) - 1e6, Estimator(gamma=0.1).fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("gamma", [0, 0.1])
@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "epsilon_insensitive"])
def test_degenerate_data(Estimator, solver, make_data, loss, gamma):
    X, y = make_data()

    def fit(X, y):
        return Estimator(loss, gamma=gamma, solver=solver).fit(X, y)

    constant = fit(X, np.full(len(y), 0.1))
    assert constant.objective_ == pytest.approx(0, abs=1e-15)
    assert_allclose(parameters(constant), [0] * 6 + [0.1], atol=1e-9)
    padded = fit(np.column_stack([X, X[:, 0], np.zeros(len(y)), np.full(len(y), 0.3)]), y)
    assert not padded.coef_[-2:].any()
    assert padded.objective_ == pytest.approx(fit(X, y).objective_)
    assert fit(np.vstack([X, X]), np.append(y, y)).objective_ == pytest.approx(padded.objective_)
    assert fit(X[:, 1:2], y).objective_ > padded.objective_
    assert np.isfinite(parameters(fit(X[:2], y[:2]))).all()
    assert np.isfinite(parameters(fit(X[:1], y[:1]))).all()


@pytest.mark.parametrize("norm", [np.inf, 2])
@pytest.mark.parametrize("p", [6, 300])
def test_coefficients_vanish_exactly_at_the_threshold(solver, make_data, norm, p):
    X, y = make_data(40, p)
    threshold = np.linalg.norm(X.T @ y, norm) / np.abs(y).sum()
    model = AdversarialRegressor(norm=norm, fit_intercept=False, solver=solver)
    for factor in (1, 1.001, 1e6):
        assert not model.set_params(gamma=factor * threshold).fit(X, y).coef_.any()
    assert model.set_params(gamma=0.999 * threshold).fit(X, y).coef_.any()


@pytest.mark.parametrize("gamma", [0, 1e-7])
def test_a_tiny_true_coefficient_survives(Estimator, solver, make_data, gamma):
    X, _ = make_data(40, 3)
    model = Estimator(gamma=gamma, solver=solver).fit(X, X @ [1, 1e-6, -2])
    assert model.coef_[1] == pytest.approx(1e-6, abs=2 * gamma + 1e-12)


@pytest.mark.parametrize("gamma", [1e-7, 1e-8])
@pytest.mark.parametrize(("norm", "q"), [(np.inf, 1), (2, 2)])
@pytest.mark.parametrize("p", [1, 2])
def test_noise_free_data_is_certified_at_a_tiny_radius(make_data, p, norm, q, gamma):
    truth = np.array([1, 1e-6, -2])
    for seed in range(5):
        X, _ = make_data(40, 3, seed)
        model = AdversarialRegressor(Lp(p), gamma=gamma, norm=norm, solver="native").fit(X, X @ truth)
        assert model.duality_gap_ <= 1e-6
        assert model.objective_ <= (gamma * np.linalg.norm(truth, q)) ** p * (1 + 1e-6)


@pytest.mark.parametrize("p", [1.0001, 1.37, 3, np.pi])
def test_exponents_are_exact(make_data, p):
    X, y = make_data(30, 2)
    q = p / (p - 1)

    def objective(z):
        largest = np.abs(z[:2]).max()
        reach = 0.1 * largest * np.linalg.norm(z[:2] / largest, q)
        return np.mean((np.abs(X @ z[:2] + z[2] - y) + reach) ** p)

    model = AdversarialRegressor(Lp(p), gamma=0.1, norm=p)
    z = parameters(model.fit(X, y))
    assert model.objective_ == pytest.approx(objective(z), rel=1e-12)
    assert minimize(objective, z, method="Nelder-Mead", options={"fatol": 1e-13}).fun >= model.objective_ * (1 - 1e-8)
    assert_allclose(parameters(model.fit(X, -y)), -z, atol=1e-5)


def test_integer_weights_are_repeated_rows(Estimator, solver, make_data):
    X, y = make_data()
    counts = np.arange(40) % 5
    model = Estimator("huber", gamma=0.05, solver=solver)
    repeated = parameters(model.fit(X.repeat(counts, axis=0), y.repeat(counts)))
    X[0], y[0] = 1e12, -1e12  # a row of weight 0 must not even set a scale
    assert_allclose(parameters(model.fit(X, y, counts)), repeated, atol=1e-6)


def test_input_types(Estimator, solver, make_data, tmp_path):
    X, y = make_data()
    X, y = X.astype(np.float32), (10 * y + 100).astype(np.uint8)
    model = Estimator(gamma=0.1, solver=solver)
    expected = parameters(model.fit(X.astype(float), y.astype(float)))
    np.save(tmp_path / "X.npy", X.astype(float))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for given in (X, mapped, np.asfortranarray(X), X.tolist(), pd.DataFrame(X, columns=list("abcdef"))):
        assert_allclose(parameters(model.fit(given, pd.Series(y))), expected, atol=1e-6)
    assert list(model.feature_names_in_) == list("abcdef")


@pytest.mark.parametrize(
    ("kind", "norm"), [(sparse.csr_matrix, np.inf), (sparse.csc_array, 2), (sparse.coo_array, np.inf)]
)
def test_sparse_is_as_dense(Estimator, solver, make_data, kind, norm):
    X, y = make_data(40, 150)
    X = np.where(X > 0.5, X + 2, 0)
    X[:, 5] += 1e4
    model = Estimator(gamma=0.2, norm=norm, budget=np.arange(150) > 0, solver=solver)
    expected = clone(model).fit(X, y).predict(X)
    assert_allclose(model.fit(kind(X), y).predict(kind(X)), expected, atol=1e-4)


def test_sparse_data_stays_sparse(peak_memory):
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 50_000), density=1e-3, format="csr", random_state=rng)  # 800 MB if dense
    X = sparse.hstack([X, sparse.random_array((2000, 3), density=0.5, random_state=rng)], format="csr")
    model = AdversarialRegressor(gamma=0.02)
    assert peak_memory(model, X, X[:, -3:] @ np.ones(3) + rng.normal(0, 0.1, 2000)) < 50e6
    assert list(np.flatnonzero(model.coef_)) == [50_000, 50_001, 50_002]


@pytest.mark.parametrize("norm", [np.inf, 2])
@pytest.mark.parametrize("shape", [(100_000, 3), (50, 20_000)])
def test_no_square_array_of_the_long_side(Estimator, make_data, shape, norm, peak_memory):
    X, y = make_data(*shape)
    assert peak_memory(Estimator(gamma=0.1, norm=norm), X, y) < 1.5 * X.nbytes + 50e6


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_wide_fit_without_attack_leaves_X_alone_and_holds_two_copies(make_data, order, peak_memory):
    X, y = make_data(50, 10_000)
    given = np.array(X, order=order)
    assert peak_memory(AdversarialRegressor(gamma=0), given, y) < 2.7 * X.nbytes
    assert np.array_equal(given, X)


@pytest.mark.parametrize("solver", ["auto", "native", "cvxpy"])
@pytest.mark.parametrize("shape", [(40, 6), (15, 150), (2000, 3)])
def test_an_early_stop_warns_with_its_gap_and_is_forgotten(Estimator, solver, make_data, shape):
    model = Estimator(gamma=0.1, max_iter=2, solver=solver)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(*make_data(*shape))
    assert f"gap of {model.duality_gap_:.2g}" in str(caught[0].message)
    assert model.set_params(max_iter=200).fit(*make_data(*shape)).duality_gap_ <= 1e-6


class Berhu(Loss):
    def expression(self, residual):
        return cp.abs(residual) + cp.square(cp.pos(cp.abs(residual) - 1)) / 2


class Unbounded(Loss):
    def expression(self, residual):
        return residual


def test_an_early_stop_warns_with_a_loss_of_one_method_too(make_data):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        AdversarialRegressor(Berhu(), max_iter=2).fit(*make_data())


def test_a_loss_of_one_method_copes_with_a_y_that_is_already_fitted(Estimator, make_data):
    X, y = make_data()
    assert_allclose(Estimator(Berhu()).fit(X, np.full(40, 3.0)).predict(X), 3)
    assert_allclose(Estimator(Berhu(), gamma=0).fit(X[:3], y[:3]).predict(X[:3]), y[:3])


def test_a_failed_solve_raises_and_leaves_no_model(make_data):
    X, y = make_data()
    model = SmoothAdversarialRegressor().fit(X, y)
    with pytest.raises(SolverError, match=r"status \w*Infeasible.*bounded below"):
        model.set_params(loss=Unbounded()).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_copies_predict_the_same(Estimator, make_data):
    X, y = make_data()
    model = Estimator(Huber(0.3), solver="cvxpy").fit(X, y)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(X, y)):
        assert np.array_equal(twin.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        *({"gamma": value} for value in (-1, np.nan, np.inf, "large", [0.1])),
        *({"norm": value} for value in (0.5, np.nan, "l2")),
        *({"budget": value} for value in ([1, 1], [-1] * 6, [np.nan] * 6, "x")),
        *({"loss": value} for value in ("l2", Huber, None)),
        {"tau": -1},
        {"solver": "osqp"},
        {"tol": 0},
        {"max_iter": 0},
        {"max_iter": 2.5},
        {"fit_intercept": "no"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(make_data, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        SmoothAdversarialRegressor(**params).fit(*make_data())


@pytest.mark.parametrize("where", ["X", "y", "sample_weight"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_nan_and_inf_are_named(make_data, where, value, word):
    data = dict(zip(["X", "y", "sample_weight"], [*make_data(), np.ones(40)], strict=True))
    data[where][3] = value
    with pytest.raises(ValueError, match=f"{where} contains {word}"):
        AdversarialRegressor().fit(**data)


@pytest.mark.parametrize("weights", [np.zeros(40), np.arange(40) - 1, np.ones(39), np.ones((40, 2))])
def test_bad_weights_are_refused(make_data, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        AdversarialRegressor().fit(*make_data(), weights)


@pytest.mark.parametrize("outlier", [1e6, 1e9])
def test_a_robust_fit_does_not_depend_on_how_gross_an_outlier_is(Estimator, make_data, outlier):
    X, y = make_data(200, 8)
    mild, gross = (Estimator("huber", gamma=0.02).fit(X, np.append(value, y[1:])) for value in (50, outlier))
    assert_allclose(parameters(gross), parameters(mild), atol=1e-4)
    assert np.array_equal(gross.coef_ == 0, mild.coef_ == 0)


def test_zeros_are_exact_beside_tiny_coefficients():
    X = load_diabetes(scaled=False).data
    lasso = Lasso(5e-4, tol=1e-16, max_iter=100_000).fit(X, 2 * X[:, 2])
    assert np.array_equal(SmoothAdversarialRegressor(gamma=1e-3).fit(X, 2 * X[:, 2]).coef_ == 0, lasso.coef_ == 0)


def test_unsorted_read_only_sparse_input_is_left_alone(make_data):
    X, y = make_data()
    shuffled = sparse.csc_array(X)[::-1]
    shuffled.indices.flags.writeable = shuffled.data.flags.writeable = False
    assert not shuffled.has_sorted_indices
    assert_allclose(
        AdversarialRegressor().fit(shuffled, y[::-1]).coef_, AdversarialRegressor().fit(X, y).coef_, atol=1e-6
    )


def test_weights_that_decay_to_nothing(solver, make_data):
    model = AdversarialRegressor(solver=solver).fit(*make_data(400), np.exp(-0.1 * np.arange(400)))
    assert model.duality_gap_ <= 1e-6


@pytest.mark.parametrize("norm", [1.0001, 20, 50])
def test_extreme_norms_converge_on_real_data(norm):
    X, y = load_diabetes(return_X_y=True)
    assert AdversarialRegressor("huber", norm=norm).fit(scale(X), scale(y)).duality_gap_ <= 1e-6
