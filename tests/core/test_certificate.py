"""The gap is about the problem that the user gave, whatever is dropped, scaled or floored on the way."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import huber
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_info, threadpool_limits

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    ConstrainedKernelRegressor,
    SmoothAdversarialRegressor,
)
from cvxreg.base.compensated import compensated_residuals
from cvxreg.losses import Loss, Lp, Pinball
from cvxreg.objectives import Adversarial
from cvxreg.solvers import solve
from cvxreg.solvers.prepare import design
from experiments.bench.sweep import judge


def parameters(model):
    return np.append(model.coef_, model.intercept_)


def plain(n=100, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 3))
    return X, X @ [1, 2, 3] + 0.1 * rng.standard_normal(n)


def powers_of_the_year(degree):
    rng = np.random.default_rng(0)
    x = rng.uniform(1990, 2020, 200)
    return x[:, None] ** np.arange(1, degree + 1), np.sin(6 * (x - 2005) / 15) + 0.05 * rng.standard_normal(200)


def exact_residuals(X, coef, intercept, y):
    fraction = np.vectorize(Fraction, otypes=[object])
    return (fraction(X) @ fraction(coef) + Fraction(intercept) - fraction(y)).astype(float)


def test_the_hard_sweep_finds_no_crash_and_no_understated_gap():
    command = [sys.executable, "-m", "experiments.bench.sweep", "40"]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True).stdout
    total = json.loads(output)[-1]
    assert (total["problems"], total["crashes"], total["understated gaps"]) == (40, 0, 0)
    assert float(total["warn"].rstrip("%")) <= 10  # the full sweep allows 3%, which so few cannot measure
    assert float(total["oracle within 1e-6"].rstrip("%")) >= 50


@pytest.mark.parametrize("seed", [532, 4809], ids=["a dual point far from the formula", "digits never asked for"])
def test_clarabels_gap_is_not_understated(seed):
    verdict = judge(seed)
    assert verdict.confirmed and not verdict.understated


@pytest.mark.parametrize("params", [{"gamma": 0}, {"budget": np.zeros(5)}], ids=["gamma 0", "zero budgets"])
def test_a_polynomial_in_the_year_keeps_its_real_directions(params):
    X, y = powers_of_the_year(5)
    model = AdversarialRegressor(**params).fit(X, y)
    reference = np.polynomial.Polynomial.fit(X[:, 0], y, 5)
    assert model.objective_ == pytest.approx(np.mean((reference(X[:, 0]) - y) ** 2), rel=1e-3)
    assert model.objective_ == pytest.approx(np.mean(exact_residuals(X, model.coef_, model.intercept_, y) ** 2), 1e-9)


@pytest.mark.parametrize("degree", [6, 9])
def test_directions_too_weak_to_fit_show_in_the_gap(degree):
    with pytest.warns(ConvergenceWarning, match="nearly dependent"):
        assert AdversarialRegressor(gamma=0).fit(*powers_of_the_year(degree)).duality_gap_ > 1e-3


@pytest.mark.parametrize("n", [60, 8])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("column_scales", [1.0, np.geomspace(1, 300, 12)], ids=["even", "uneven"])
def test_columns_that_depend_but_for_rounding_get_the_fit_of_least_norm(n, kind, column_scales):
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((n, 7))
    X = np.column_stack([Z, scale(np.eye(3)[np.arange(n) % 3]), Z[:, 0], Z[:, 1] / 3 + Z[:, 2]]) * column_scales
    X[1] = X[0]
    y = rng.standard_normal(n)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-12)[0]
    assert_allclose(AdversarialRegressor(gamma=0).fit(kind(X), y).coef_, expected, atol=1e-8)


def test_a_column_that_is_constant_but_for_rounding_is_not_fitted():
    X, y = plain(99)
    model = AdversarialRegressor(gamma=0).fit(np.column_stack([X, [0.3, 0.1 + 0.2, 0.7 - 0.4] * 33]), y)
    assert model.coef_[-1] == 0


@pytest.mark.parametrize("seed", range(10))
def test_duplicate_rows_and_nearly_duplicate_free_columns_give_moderate_coefficients(seed):
    rng = np.random.default_rng(seed)
    X = np.tile(rng.standard_normal((4, 8)), (3, 1))
    X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
    y = rng.standard_normal(12)
    model = AdversarialRegressor(gamma=1e-3, budget=10.0 ** rng.uniform(-9, 0, 8) * (np.arange(8) > 3)).fit(X, y)
    assert np.abs(model.coef_).max() < 1e4
    assert model.objective_ == pytest.approx(np.mean(y.reshape(3, 4).var(axis=0)), rel=1e-6)


@pytest.mark.parametrize("seed", [9, 15, 24, 40])
def test_duplicate_rows_under_wild_weights_and_budgets_give_moderate_coefficients(seed):
    rng = np.random.default_rng(seed)
    X = np.tile(rng.standard_normal((3, 8)), (3, 1))
    X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
    y = rng.standard_normal(9)
    weights = 10 ** rng.uniform(-8, 8, 9)
    budget = 10.0 ** rng.uniform(-18, 0, 8) * (np.arange(8) > 3)
    model = AdversarialRegressor("huber", gamma=1e-3, budget=budget, solver="native").fit(X, y, weights)
    assert np.abs(model.coef_).max() < 1e4
    losses = huber(0.2, exact_residuals(X, model.coef_, model.intercept_, y))
    assert model.objective_ == pytest.approx(np.average(losses, weights=weights), rel=1e-6)


class LogCosh(Loss):
    def value(self, residual):
        return np.logaddexp(residual, -residual) - np.log(2)


@pytest.mark.parametrize("fill", [1e20, 9.97e36, -1e300])
@pytest.mark.parametrize("loss", ["huber", "absolute", Pinball(0.8), LogCosh()], ids=str)
def test_a_fill_value_is_just_another_outlier(Estimator, loss, fill):
    X, y = plain()
    mild, gross = (Estimator(loss).fit(X, np.append(value, y[1:])) for value in (np.copysign(1e3, fill), fill))
    assert_allclose(parameters(gross), parameters(mild), atol=1e-4)
    assert gross.objective_ > abs(fill) / 1000


def test_an_outlier_that_a_column_explains_is_not_pulled_in():
    X, y = plain()
    y[0] = 1e7
    model = AdversarialRegressor("absolute", gamma=0).fit(np.column_stack([X, np.arange(100) == 0]), y)
    assert_allclose(model.coef_, [1, 2, 3, 1e7], rtol=0.05)


@pytest.mark.parametrize(
    ("loss", "gamma", "fill"), [("huber", 0, 1e20), ("huber", 0, 9.97e36), ("squared", 0.05, 1e16)], ids=str
)
def test_a_huge_target_with_a_column_of_its_own_leaves_the_other_rows_fit(loss, gamma, fill):
    X, y = plain()
    others = np.arange(100) != 7
    expected = SmoothAdversarialRegressor(loss, gamma=gamma / 0.99).fit(X[others], y[others]).coef_
    y[7] = fill
    model = SmoothAdversarialRegressor(loss, gamma=gamma, budget=[1, 1, 1, 0])
    assert_allclose(model.fit(np.column_stack([X, 0.3 * ~others]), y).coef_, [*expected, fill / 0.3], rtol=5e-5)


@pytest.mark.parametrize("fill", [1e20, 9.97e36])
def test_a_target_that_leaves_the_other_rows_no_digits_is_named(fill):
    X, y = plain()
    y[7] = fill
    model = SmoothAdversarialRegressor(gamma=0.05, budget=[1, 1, 1, 0])
    with pytest.warns(ConvergenceWarning, match="row 7"):
        model.fit(np.column_stack([X, 0.3 * (np.arange(100) == 7)]), y)


@pytest.mark.parametrize("rate", [0.1, 1])
@pytest.mark.parametrize("seed", range(5))
def test_an_exact_fit_to_counts_is_certified_with_rows_of_zeros(Estimator, rate, seed):
    rng = np.random.default_rng(seed)
    X = rng.poisson(rate, (100, 4))
    w = rng.standard_normal(4)
    assert_allclose(parameters(Estimator(gamma=0).fit(X, X @ w)), [*w, 0], atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_an_interpolant_of_many_columns_is_exact_in_column_order(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((40_000, 20)).T, rng.standard_normal(20)
    assert_allclose(AdversarialRegressor(gamma=0).fit(X, y).predict(X), y, atol=1e-12)


@pytest.mark.parametrize("norm", [2, np.inf])
def test_rounding_is_forgiven_toward_the_least_worst_case_of_a_skewed_loss(norm):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((20, 60)), rng.standard_normal(20)
    tiny, small = (AdversarialRegressor(Pinball(0.8), gamma=gamma, norm=norm).fit(X, y) for gamma in (1e-10, 1e-6))
    assert tiny.objective_ == pytest.approx(1e-4 * small.objective_, rel=1e-4)


def test_features_whose_squares_overflow_are_named(Estimator):
    X, y = plain()
    with pytest.raises(ValueError, match="Scale X down"):
        Estimator(gamma=1e199).fit(1e200 * X, y)


def test_an_objective_that_overflows_is_refused(Estimator):
    X, y = plain()
    with pytest.raises(ValueError, match=r"overflows.*row 0"):
        Estimator().fit(X, np.append(1e200, y[1:]))


@pytest.mark.parametrize("weight", [1e-16, 1e-30])
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_the_order_of_the_rows_does_not_matter(Estimator, loss, weight):
    X, y = plain()
    y[0] = 1e12
    weights = np.append(weight, np.ones(99))
    first, later = (Estimator(loss).fit(*(np.roll(a, k, axis=0) for a in (X, y, weights))) for k in (0, 50))
    assert_allclose(parameters(first), parameters(later), atol=1e-5)
    assert_allclose(first.coef_, [1, 2, 3], atol=0.1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
def test_wild_weights_and_an_outlier_are_never_infeasible(solver, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((50, 5))
    y = X.sum(axis=1)
    y[3] = 1e9
    weights = 10 ** rng.uniform(-8, 8, 50)
    model = AdversarialRegressor(norm=1, solver=solver).fit(X, y, weights)
    assert model.objective_ <= np.cov(y, aweights=weights, ddof=0) * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_an_interpolating_fit_under_wild_weights_is_certified(Estimator, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((14, 14))
    model = Estimator("huber", gamma=1e-5, norm=1.5, solver="native")
    assert model.fit(X, rng.standard_normal(14), 10 ** rng.uniform(-8, 8, 14)).duality_gap_ <= 1e-6


def test_a_gross_outlier_that_wide_data_would_interpolate_is_named_and_the_gap_holds():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10, 20))
    y = np.append(1e17, rng.standard_normal(9))
    with pytest.warns(ConvergenceWarning, match="row 0"):
        model = SmoothAdversarialRegressor(Lp(3), gamma=1e-3, fit_intercept=False).fit(X, y)
    basis_pursuit = linprog(np.ones(40), A_eq=np.hstack([X, -X]), b_eq=y / 1e17)
    assert model.objective_ * (1 - model.duality_gap_) <= 1e-3 * 1e17 * basis_pursuit.fun * (1 + 1e-9)


def test_smooth_spectra_are_certified_at_a_tiny_radius():
    rng = np.random.default_rng(0)
    peaks = np.exp(-((np.linspace(0, 1, 60) - rng.random((12, 1))) ** 2) / 0.1)
    amounts = rng.lognormal(size=(150, 12)) * np.geomspace(1, 0.01, 12)
    X = scale(amounts @ peaks + 1e-5 * rng.standard_normal((150, 60)))
    y = 100 * amounts[:, 6] + rng.standard_normal(150)
    assert AdversarialRegressor(gamma=1e-7).fit(X, y).duality_gap_ <= 1e-6


def test_a_high_power_of_raw_targets_is_certified(Estimator):
    assert Estimator(Lp(8)).fit(*load_diabetes(return_X_y=True, scaled=False)).duality_gap_ <= 1e-6


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_nanosecond_timestamps_are_certified(Estimator, fit_intercept):
    X, y = plain()
    X = np.column_stack([X, np.linspace(1.7e18, 1.73e18, 100)])
    model = Estimator(gamma=0.01, fit_intercept=fit_intercept).fit(X, y + np.linspace(0, 3, 100))
    rescaled = clone(model).set_params(budget=[1, 1, 1, 0]).fit(X / [1, 1, 1, 1e18], y + np.linspace(0, 3, 100))
    assert model.objective_ == pytest.approx(rescaled.objective_, rel=1e-6)


@pytest.mark.parametrize("offset", [1e6, 1e8])
def test_large_offsets_without_an_intercept_are_certified(Estimator, offset):
    X, y = plain()
    assert Estimator(fit_intercept=False).fit(X + offset, y).duality_gap_ <= 1e-6


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize(("kernel", "radius"), [("linear", 1e2), ("linear", 1e9), ("poly", 1e4), ("rbf", 1e6)])
def test_a_slack_constraint_does_not_warn(loss, kernel, radius):
    model = ConstrainedKernelRegressor(loss, radius=radius, kernel=kernel).fit(*plain())
    assert model.rkhs_norm_ < radius / 2
    assert model.duality_gap_ <= 1e-6


def test_the_eigenvalues_that_a_smooth_kernel_loses_show_in_the_gap():
    X, y = plain()
    with pytest.warns(ConvergenceWarning, match="singular"):  # without an attack, the true optimum interpolates
        assert AdversarialKernelRegressor(gamma=0).fit(X[:, :1], y).duality_gap_ > 0.99


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array, sparse.csr_array])
def test_compensated_residuals_keep_digits_that_plain_ones_lose(kind):
    X, y = powers_of_the_year(5)
    coef = np.polynomial.Polynomial.fit(X[:, 0], y, 5).convert().coef
    X[::7, 2] = 0
    exact = exact_residuals(X, coef[1:], coef[0], y)
    assert np.abs(X @ coef[1:] + coef[0] - y - exact).max() > 1e-5
    assert_allclose(compensated_residuals(kind(X), coef[1:], coef[0], y), exact, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("params", [{"gamma": 0}, {"gamma": 1e-3, "budget": np.arange(200) < 5}], ids=["none", "few"])
def test_sparse_columns_that_are_not_attacked_stay_sparse(params, peak_memory):
    rng = np.random.default_rng(0)
    X = sparse.random_array((30_000, 200), density=0.01, format="csr", random_state=rng)  # 48 MB if dense
    assert peak_memory(AdversarialRegressor(**params), X, X.sum(axis=1) + rng.standard_normal(30_000)) < 24e6


@pytest.mark.parametrize("closeness", [1, 1e-7])
def test_least_squares_on_tall_data_needs_at_most_one_more_x(closeness, peak_memory):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50_000, 30))
    X[:, 1] = X[:, 0] + closeness * X[:, 1]
    y = X.sum(axis=1) + rng.standard_normal(len(X))
    model = AdversarialRegressor(gamma=0, fit_intercept=False)
    assert peak_memory(model, X, y) < 1.5 * X.nbytes + 5e6
    assert model.objective_ == pytest.approx(np.linalg.lstsq(X, y)[1][0] / len(y), rel=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
def test_single_precision_genotypes_are_neither_converted_nor_copied(order, peak_memory):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.integers(0, 3, (300, 25_000), dtype=np.int8), dtype=np.float32, order=order)
    X[:, 0] = rng.normal(50, 10, 300)  # a covariate
    X[:, 1:3] = 0, 2  # variants that do not vary
    y = X[:, 3:8].sum(axis=1, dtype=float) + 0.1 * X[:, 0] + rng.standard_normal(300)
    model = AdversarialRegressor(gamma=0.3, budget=np.arange(25_000) > 0)
    assert peak_memory(model, X, y) < X.nbytes / 2
    assert_allclose(parameters(model), parameters(clone(model).fit(X.astype(float), y)), atol=1e-7)


def test_too_many_sparse_free_columns_are_refused_at_once():
    X = sparse.eye_array(100_000, format="csr")
    with pytest.raises(ValueError, match=r"100,000 columns.*positive gamma"):
        AdversarialRegressor(gamma=0).fit(X, np.arange(100_000.0))


@pytest.mark.parametrize("norm", [np.inf, 2, 1])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_ways_that_spare_a_large_x_a_copy_give_the_same_fit(Estimator, make_data, monkeypatch, loss, norm):
    X, y = make_data(60, 12)
    X[:, 3:6] = [0, 7, 1e4] + X[:, 3:6] * [0, 0, 1]
    model = Estimator(loss, gamma=0.05, norm=norm, budget=~np.isin(np.arange(12), [1, 5]))
    expected = clone(model).fit(X, y)
    for module, name, value in ((design, "_CHEAP_COPY", 0), (solve, "_SMALL_BASIS", -np.inf)):
        monkeypatch.setattr(module, name, value)
        assert model.fit(X, y).objective_ == pytest.approx(expected.objective_, rel=1e-6)
        assert not model.coef_[3:5].any()


@pytest.fixture
def two_blas_threads():
    """Set from threads that then end, since threadpoolctl ignores all others while the one that set a limit lives."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits).result()


def test_fits_from_several_threads_leave_blas_as_they_found_it(two_blas_threads, monkeypatch):
    """The second fit begins under the first one's limit, and ends after it."""
    first_began = threading.Event()
    second_began = threading.Event()
    value = Adversarial.value

    def value_in_turn(*arguments):
        if threading.current_thread() is threading.main_thread():
            second_began.set()
            first.result(30)
        elif not first_began.is_set():
            first_began.set()
            assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}
            assert second_began.wait(30)
        return value(*arguments)

    monkeypatch.setattr(Adversarial, "value", value_in_turn)
    before = threadpool_info()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(AdversarialRegressor().fit, *plain())
        assert first_began.wait(30)
        AdversarialRegressor().fit(*plain())
    assert threadpool_info() == before


def test_clarabels_result_goes_back_through_the_documented_call(monkeypatch):
    calls = []
    documented = cp.Problem.unpack_results
    monkeypatch.setattr(cp.Problem, "unpack_results", lambda *args: calls.append(documented(*args)))
    AdversarialRegressor(solver="cvxpy").fit(*plain())
    assert calls
