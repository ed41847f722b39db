"""The attack that is reported is the one that the user meant, in any units. Data is simulated unless it is loaded."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler, scale
from sklearn.svm import SVR

import cvxreg
from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    PathSearchCV,
    SmoothAdversarialRegressor,
    SmoothAdversarialRegressorCV,
    attack,
    conformal_interval,
    robust_mse,
    robust_scorer,
)
from cvxreg.uncertainty import Ellipsoid

X, y = load_diabetes(return_X_y=True)
RAW = load_diabetes(scaled=False).data
KERNELS = [getattr(cvxreg, name) for name in cvxreg.__all__ if "Kernel" in name]


def half_width(model, rows):
    lower, upper = model.predict_bounds(rows)
    return (upper - lower) / 2


def test_a_given_gamma_moves_the_given_X():
    bare = LinearRegression().fit(X, y)
    piped = make_pipeline(StandardScaler(), LinearRegression()).fit(X, y)
    expected = np.mean((np.abs(bare.predict(X) - y) + 0.01 * np.abs(bare.coef_).sum()) ** 2)
    assert robust_mse(piped, X, y, gamma=0.01) == pytest.approx(expected)
    assert robust_scorer(0.01)(piped, X, y) == pytest.approx(-expected)
    moved = attack(piped, X[200:], y[200:], gamma=0.01)
    lower, upper = conformal_interval(piped, X[:200], y[:200], moved, gamma=0.01)
    clean = conformal_interval(bare, X[:200], y[:200], X[200:], gamma=0)
    assert np.array_equal((lower <= y[200:]) & (y[200:] <= upper), (clean[0] <= y[200:]) & (y[200:] <= clean[1]))


def test_a_pipeline_keeps_its_own_attack_and_lends_its_norm():
    piped = make_pipeline(StandardScaler(), AdversarialRegressor(gamma=0.1, norm=2)).fit(X, y)
    assert robust_mse(piped, X, y) == pytest.approx(piped[-1].objective_)
    reach = 0.01 * np.linalg.norm(piped[-1].coef_ / piped[0].scale_)
    assert robust_mse(piped, X, y, gamma=0.01) == pytest.approx(np.mean((np.abs(piped.predict(X) - y) + reach) ** 2))


@pytest.mark.parametrize(
    "steps",
    [
        (PolynomialFeatures(2), LinearRegression()),
        (StandardScaler(), AdversarialKernelRegressor()),
        (StandardScaler(), AdversarialRegressor(gamma=1, budget=[0.1, 0.2, 0])),
    ],
)
def test_a_pipeline_whose_attack_on_X_is_unknown_is_refused(steps):
    piped = make_pipeline(*steps).fit(X[:60, :3], y[:60])
    with pytest.raises(ValueError, match='on="features"'):
        robust_mse(piped, X[:, :3], y, gamma=0.01)
    assert robust_mse(piped, X[:, :3], y, gamma=0.01, on="features") > np.mean((piped.predict(X[:, :3]) - y) ** 2)


@pytest.mark.parametrize(
    "search",
    [
        AdversarialRegressorCV(gammas=[0.01, 0.3, 0], norm=2),
        SmoothAdversarialRegressorCV(gammas=[0.01, 0.3, 0]),
        PathSearchCV(SmoothAdversarialRegressor(), values=[0.01, 0.3, 0]),
    ],
)
def test_a_search_keeps_the_attack_of_its_scorer(search):
    Z, t = scale(X), scale(y)
    search = pickle.loads(pickle.dumps(search.set_params(scoring=robust_scorer(0.1), cv=3).fit(Z, t)))
    model = getattr(search, "best_estimator_", search)
    reach = 0.1 * np.abs(model.coef_).sum()
    assert model.gamma_ != 0.1
    assert half_width(search, Z) == pytest.approx(reach)
    assert robust_mse(search, Z, t) == pytest.approx(np.mean((np.abs(search.predict(Z) - t) + reach) ** 2))
    np.testing.assert_allclose(conformal_interval(search, Z, t, Z), conformal_interval(search, Z, t, Z, gamma=0.1))
    assert getattr(search.set_params(scoring=None).fit(Z, t), "best_estimator_", search).attack_ is None


def test_a_kernel_search_keeps_the_attack_of_its_scorer():
    Z, t = scale(X[:60]), scale(y[:60])
    search = PathSearchCV(AdversarialKernelRegressor(), values=[0.03], cv=2, scoring=robust_scorer(0.1)).fit(Z, t)
    np.testing.assert_allclose(search.predict_bounds(Z), search.predict_bounds(Z, input_radius=0.1, norm=np.inf))
    assert robust_mse(search, Z, t) == pytest.approx(-robust_scorer(0.1)(search, Z, t))


def test_a_search_keeps_tolerances():
    tolerances = np.linspace(0, 0.01, 10)
    search = PathSearchCV(AdversarialRegressor(gamma=1, budget=tolerances), values=[0.3], cv=2).fit(X, y)
    assert half_width(search, X) == pytest.approx(tolerances @ np.abs(search.best_estimator_.coef_))


def instruments(seed, n_pairs=10):
    """Spectra, their outcomes, and the errors of a second instrument: a few to learn from, and many new ones."""
    rng = np.random.default_rng(seed)
    peaks = rng.standard_normal((8, 200))
    rows = rng.standard_normal((80, 8)) @ peaks
    shapes = rng.standard_normal((25, 8)) @ peaks / 3 + rng.standard_normal((25, 200))
    errors = rng.standard_normal((500, 25)) / np.arange(1, 26) @ shapes
    return rows, rows[:, :5].sum(axis=1) + 0.1 * rng.standard_normal(80), errors[:n_pairs], errors[n_pairs:]


def test_a_learned_ellipsoid_is_attacked_at_the_size_of_new_errors():
    ratios = []
    for seed in range(6):
        rows, outcomes, shown, new = instruments(seed)
        model = AdversarialRegressor(gamma=1, budget=Ellipsoid.from_errors(shown)).fit(rows, outcomes)
        ratios.append(half_width(model, rows)[0] / np.sqrt(np.mean((new @ model.coef_) ** 2)))
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


def test_that_size_is_the_root_mean_square_of_the_moves_that_were_left_out():
    rows, outcomes, shown, _ = instruments(0, n_pairs=4)

    def fitted(errors, gamma=0.5):
        return AdversarialRegressor(gamma=gamma, budget=Ellipsoid.from_errors(errors)).fit(rows, outcomes)

    size = np.sqrt(np.mean([(fitted(np.delete(shown, k, axis=0)).coef_ @ shown[k]) ** 2 for k in range(4)]))
    assert half_width(fitted(shown), rows) == pytest.approx(0.5 * size, rel=1e-2)
    for scoring in (None, robust_scorer(1), robust_scorer(1, budget=Ellipsoid.from_errors(shown))):
        search = AdversarialRegressorCV(gammas=[0.5], budget=Ellipsoid.from_errors(shown), cv=2, scoring=scoring)
        assert half_width(search.fit(rows, outcomes), rows) == pytest.approx(size, rel=1e-2)


def test_a_budget_bounds_each_column_by_itself_for_a_kernel_too():
    kernel = AdversarialKernelRegressor(kernel="linear").fit(X[:50, :3], y[:50])
    linear = LinearRegression().fit(X[:, :3], kernel.predict(X[:, :3]))
    ball = {"gamma": 1, "budget": [0.01, 0.02, 0.03]}
    assert robust_mse(kernel, X[:, :3], y, **ball) == pytest.approx(robust_mse(linear, X[:, :3], y, **ball))
    lower, upper = kernel.predict_bounds(X[:, :3], input_radius=1, budget=ball["budget"])
    assert (upper - lower) / 2 == pytest.approx(np.abs(linear.coef_) @ ball["budget"])


@pytest.mark.parametrize("labels", [[400, 402, 404], [0, 1, 2], [2, 0, 1]])
def test_labels_that_are_not_text_are_matched_too(labels):
    frame = pd.DataFrame(X[:, 1:4], columns=labels)
    tolerances = pd.Series([0.1, 0.001, 0.02], labels)
    expected = AdversarialRegressor(gamma=1, budget=tolerances.to_numpy()).fit(frame, y)
    model = AdversarialRegressor(gamma=1, budget=tolerances.iloc[[2, 0, 1]]).fit(frame, y)
    assert model.coef_ == pytest.approx(expected.coef_)
    assert half_width(pickle.loads(pickle.dumps(model)), frame) == pytest.approx(half_width(expected, frame))


def test_names_are_refused_after_a_step_that_drops_them():
    frame = pd.DataFrame(X[:, 2:4], columns=["fine", "noisy"])
    covariance = pd.DataFrame(np.diag([9, 0.01]), ["noisy", "fine"], ["noisy", "fine"])
    for budget in (Ellipsoid(covariance), pd.Series({"noisy": 3, "fine": 0.1})):
        piped = make_pipeline(StandardScaler(), AdversarialRegressor(gamma=1, budget=budget))
        with pytest.raises(ValueError, match="set_output"):
            piped.fit(frame, y)
        fine, noisy = piped.set_output(transform="pandas").fit(frame, y)[-1].coef_
        assert abs(noisy) < fine / 100


@pytest.mark.parametrize("kind", [AdversarialRegressor, SmoothAdversarialRegressor])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_default_attack_is_a_hundredth_of_each_deviation(kind, layout):
    expected = kind(gamma=0.01).fit(scale(X), y)
    for rows in (X / 10, RAW, RAW * np.geomspace(1e-6, 1e6, 10)):
        model = kind().fit(layout(rows), y)
        assert model.predict(rows) == pytest.approx(expected.predict(scale(X)), rel=1e-4)
        assert robust_mse(model, rows, y) == pytest.approx(robust_mse(expected, scale(X), y), rel=1e-4)
    given = np.mean((np.abs(model.predict(rows) - y) + 1e-6 * np.abs(model.coef_).sum()) ** 2)
    assert robust_mse(model, rows, y, gamma=1e-6) == pytest.approx(given)


def test_an_ellipsoid_gets_gamma_one():
    assert AdversarialRegressor(budget=Ellipsoid(1e-4 * np.eye(10))).fit(X, y).gamma_ == 1


@pytest.mark.parametrize("kind", KERNELS)
def test_the_default_kernel_follows_the_spread_of_X(kind):
    model = kind().fit(RAW[:200], y[:200])
    assert model.score(RAW[200:], y[200:]) > 0.2
    assert model.kernel_params_["gamma"] == pytest.approx(SVR().fit(RAW[:200], y[:200])._gamma)
    assert kind().fit(RAW[:200] / 1e3, y[:200]).predict(RAW / 1e3) == pytest.approx(model.predict(RAW), rel=1e-3)


def test_a_kernel_model_holds_no_row_of_weight_zero():
    model = AdversarialKernelRegressor().fit(X[:30], y[:30], np.arange(30) % 2)
    assert np.array_equal(model.X_fit_, X[1:30:2])
