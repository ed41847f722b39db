"""The default grid, several norms, and what a path or a search warns of."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    SmoothAdversarialRegressorCV,
    compare,
    regularization_path,
    robust_mse,
)
from cvxreg.solvers import fit as fitting
from cvxreg.study import Tuned


@pytest.fixture
def fitted_radii(monkeypatch):
    """The radius of every fit made."""
    radii = []
    fit = fitting._fit
    monkeypatch.setattr(
        fitting, "_fit", lambda prepared, gamma, *rest: radii.append(gamma) or fit(prepared, gamma, *rest)
    )
    return radii


UNMIXING = np.array([[1, -1e6], [0, 1e6]])  # gives back both directions, so that no reference drops the weak one


def faint_signal():
    """Like spectra: one direction dominates X, and half of the signal is in one that is a million times weaker."""
    strong, weak, noise = np.random.default_rng(0).standard_normal((3, 60))
    return np.column_stack([strong, strong + 1e-6 * weak]), strong + weak + 0.1 * noise


def test_the_default_grid_crosses_a_plateau_and_ends_at_least_squares():
    X, y = faint_signal()
    model = SmoothAdversarialRegressorCV(cv=2, tol=1e-4).fit(X, y)
    least_squares = cross_val_score(LinearRegression(), X @ UNMIXING, y, cv=2, scoring="neg_mean_squared_error")
    assert model.gamma_ < 1e-6 * model.gammas_[0]
    assert_allclose(model.cv_scores_[-1], least_squares, rtol=0.02)
    assert not np.allclose(model.cv_scores_[np.argmax(model.gammas_ < 1e-4)], least_squares, rtol=0.02)


def timed():
    """Three useful columns, and a year of timestamps in nanoseconds."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 3))
    return np.column_stack([X, 1.7e18 + 3e16 * rng.random(60)]), X @ [1, 2, 3] + 0.1 * rng.standard_normal(60)


@pytest.mark.parametrize("CV", [AdversarialRegressorCV, SmoothAdversarialRegressorCV])
def test_the_default_grid_goes_on_past_a_column_of_timestamps(CV):
    X, y = timed()
    assert CV(cv=2).fit(X, y).score(X, y) > 0.999


@pytest.mark.parametrize("estimator", [AdversarialRegressor(), Lasso()], ids=repr)
def test_the_default_strengths_go_on_past_a_column_of_timestamps(estimator):
    X, y = timed()
    result = compare({"m": Tuned(estimator, cv=2)}, X, y, gamma=0, cv=[(np.arange(40), np.arange(40, 60))])
    assert result.records.clean[0] < 0.002 * y.var()


def test_a_default_grid_that_runs_out_warns(monkeypatch):
    monkeypatch.setattr("cvxreg.estimators.path.PathSolver.depth", 1e-2)
    X, y = timed()
    for run in [
        lambda: AdversarialRegressorCV(cv=2).fit(X, y),
        lambda: regularization_path(AdversarialRegressor(), X, y, "full"),
        lambda: compare({"m": Tuned(Lasso(), cv=2)}, X, y, gamma=0, cv=[(np.arange(40), np.arange(40, 60))]),
    ]:
        with pytest.warns(UserWarning, match="with the fit still changing"):
            run()


def test_the_default_grid_ends_where_the_last_fold_interpolates(make_data, fitted_radii):
    X, y = make_data(24, 60)
    model = AdversarialRegressorCV(norm=np.inf, cv=3).fit(X, y)
    made = list(fitted_radii)
    needed = []
    for train, _ in KFold(3).split(X):
        path = regularization_path(AdversarialRegressor(), X[train], y[train], model.gammas_)
        errors = np.abs(path.coefs @ X[train].T + path.intercepts[:, None] - y[train]).max(axis=1)
        needed.append(path.gammas[errors < 1e-5].max())
    assert min(needed) / 6.8 < model.gammas_[-1] <= min(needed)  # within one coarse step
    assert len(made) <= 3 * len(model.gammas_) + 3  # the zero threshold's trials, and the final fit
    assert 0 not in made


@pytest.mark.filterwarnings("ignore:The best radius")
@pytest.mark.parametrize(
    ("loss", "shape"), [("squared", (24, 60)), ("absolute", (42, 4)), ("epsilon_insensitive", (15, 30))]
)
def test_the_default_grid_is_scored_as_the_same_list_is(make_data, loss, shape):
    X, y = make_data(*shape)
    default = SmoothAdversarialRegressorCV(loss, norm=np.inf, cv=2).fit(X, y)
    listed = SmoothAdversarialRegressorCV(loss, cv=2, gammas=[*default.gammas_, default.gammas_[-1] / 30]).fit(X, y)
    assert len(default.gammas_) < 45
    assert_allclose(default.cv_scores_, listed.cv_scores_[:-1], rtol=1e-4)
    assert_allclose(default.cv_scores_[-1], listed.cv_scores_[-1], rtol=0.03)


@pytest.mark.parametrize("y", [np.full(40, 3.0), np.arange(40) % 9 == 0], ids=["constant", "mostly zero"])
def test_a_target_that_no_radius_fits_has_a_short_grid(make_data, y):
    model = AdversarialRegressorCV("absolute", cv=2).fit(make_data()[0], y)
    assert len(model.gammas_) < 30
    assert not model.coef_.any()


def test_the_default_grid_ends_without_the_unregularised_fit(make_data, monkeypatch):
    X, y = make_data()
    X = sparse.csr_array(X)
    expected = SmoothAdversarialRegressorCV(cv=2).fit(X, y)
    monkeypatch.setattr("cvxreg.solvers.prepare.basis._LARGEST_GRAM", 3)
    with pytest.raises(ValueError, match="too large"):
        AdversarialRegressor(gamma=0).fit(X, y)
    assert SmoothAdversarialRegressorCV(cv=2).fit(X, y).gamma_ == expected.gamma_


def test_a_full_path_ends_at_least_squares():
    X, y = faint_signal()
    path = regularization_path(AdversarialRegressor(tol=1e-4), X, y, "full")
    distances = np.std(path.coefs @ X.T - LinearRegression().fit(X @ UNMIXING, y).predict(X @ UNMIXING), axis=1)
    assert distances[-1] < 0.002 < distances[-10]


@pytest.mark.parametrize("gammas", [2, [0.6, 0.3, 1]], ids=str)
def test_a_given_grid_warns_if_its_smallest_radius_is_best(gammas):
    with pytest.warns(UserWarning, match="smallest that was tried"):
        model = SmoothAdversarialRegressorCV(gammas=gammas, cv=2).fit(*faint_signal())
    assert model.gamma_ == model.gammas_.min()


@pytest.mark.parametrize(("signal", "norm"), [(np.eye(30)[0], np.inf), (np.full(30, 0.2), 2)], ids=["sparse", "dense"])
def test_several_norms_are_the_best_of_each_alone(signal, norm):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 30))
    y = X @ signal + 0.3 * rng.standard_normal(60)
    both = AdversarialRegressorCV(norm=[2, np.inf], cv=2, gammas=8).fit(X, y)
    alone = AdversarialRegressorCV(norm=norm, cv=2, gammas=8).fit(X, y)
    assert (both.norm_, both.gamma_) == (alone.norm_, alone.gamma_) == (norm, alone.gamma_)
    assert_allclose(both.cv_scores_[both.norms_ == norm], alone.cv_scores_)
    assert_allclose(both.predict_bounds(X), alone.predict_bounds(X))
    assert robust_mse(both, X, y) == pytest.approx(both.objective_)


@pytest.mark.parametrize("norm", [[], [2, 0.5], "l2"], ids=str)
def test_bad_norms_are_refused(make_data, norm):
    with pytest.raises(ValueError, match="norm"):
        AdversarialRegressorCV(norm=norm).fit(*make_data())


@pytest.mark.filterwarnings("ignore:The best radius")
@pytest.mark.parametrize("scoring", ["neg_max_error", lambda model, X, y: -np.abs(model.predict(X) - y).max()])
def test_a_scorer_that_takes_no_weights(make_data, scoring):
    X, y = make_data()
    weights = np.arange(1, 41)
    model = AdversarialRegressorCV(gammas=[0.1], cv=2, scoring=scoring)
    assert model.fit(X, y).gamma_ == 0.1
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        model.fit(X, y, weights)
    half = AdversarialRegressor(gamma=0.1).fit(X[20:], y[20:], weights[20:])
    assert model.cv_scores_[0, 0] == pytest.approx(-np.abs(half.predict(X[:20]) - y[:20]).max())


RADII = [0, 0.01, 0.03, 0.1]
STOPPED = {"max_iter": 1, "solver": "native"}
MANY_FITS = {
    "path": lambda X, y: regularization_path(AdversarialRegressor(**STOPPED), X, y, RADII[1:]),
    "kernel path": lambda X, y: regularization_path(AdversarialKernelRegressor(**STOPPED), X, y, RADII[1:]),
    "search": lambda X, y: AdversarialRegressorCV(gammas=RADII, cv=2, **STOPPED).fit(X, y),
}


@pytest.mark.parametrize("name", MANY_FITS)
def test_many_fits_warn_once(make_data, name):
    with pytest.warns(ConvergenceWarning, match=r"\d of [39] fits .* the worst is \d") as caught:
        MANY_FITS[name](*make_data())
    assert [warning.filename for warning in caught] == [__file__]


def test_exact_columns_that_interpolate_warn(make_data):
    X, y = make_data(12, 15)
    budget = np.arange(15) >= 11
    for run in [
        lambda: AdversarialRegressor(budget=budget).fit(X, y),
        lambda: regularization_path(AdversarialRegressor(budget=budget), X, y, 3),
        lambda: AdversarialRegressorCV(budget=np.arange(15) >= 7, cv=3).fit(X, y),
    ]:
        with pytest.warns(UserWarning, match="exact columns alone interpolate") as caught:
            run()
        assert len(caught) == 1
    X[:, 1] = X[:, 0]  # as many columns, but too few directions
    assert AdversarialRegressor(budget=budget).fit(X, y).objective_ > 1e-6
