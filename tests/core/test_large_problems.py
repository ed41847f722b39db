"""ADMM, the driver's choice of it, and the merging of rows, each against a solver that shares no step with it."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import cvxreg
from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, regularization_path
from cvxreg.losses import Huber, Loss, Pinball
from cvxreg.solvers import driver, native


class Lopsided(Loss):
    """Least at 0.3, with a kink at 1 and no symmetry."""

    def value(self, residual):
        return np.where(residual < 0.3, 2, 0.5) * (residual - 0.3) ** 2 + np.maximum(residual - 1, 0)


def text(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, p), density=20 / p, format="csc", random_state=rng)
    return X, X @ (rng.standard_normal(p) * (rng.random(p) < 0.2)) + 0.3 * rng.standard_normal(n)


def assert_same_optimum(model, X, y, weights=None):
    """Both are certified, since a warning is an error."""
    admm, reference = (model.set_params(solver=name).fit(X, y, weights).objective_ for name in ("admm", "native"))
    assert admm == pytest.approx(reference, rel=1e-6)


@pytest.mark.parametrize("norm", [np.inf, 2])
@pytest.mark.parametrize("loss", ["squared", "huber", "lp", "pinball", "squared_epsilon_insensitive", Lopsided()])
def test_admm_finds_the_optimum(Estimator, make_data, loss, norm):
    X, y = make_data(60, 8)
    model = Estimator(loss, gamma=0.03, norm=norm, budget=[1, 0, 2, 1, 0.5, 1, 1, 1])
    assert_same_optimum(model, X, y, np.arange(60) % 3)


@pytest.mark.parametrize(("shape", "norm", "gamma"), [((1100, 100), np.inf, 0.02), ((250, 600), 2, 0.5)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_single_precision_costs_admm_no_accuracy(Estimator, make_data, shape, norm, gamma, order):
    X, y = make_data(*shape)
    model = Estimator(gamma=gamma, norm=norm, tol=1e-8)
    admm, reference = (model.set_params(solver=name).fit(X.copy(order), y).coef_ for name in ("admm", "native"))
    assert np.array_equal(admm == 0, reference == 0)
    assert np.abs(admm - reference).max() < 1e-4


@pytest.mark.parametrize("norm", [np.inf, 2])
def test_admm_takes_sparse_data_as_it_is(Estimator, norm):
    assert_same_optimum(Estimator(gamma=0.004 if norm == np.inf else 0.03, norm=norm), *text(400, 600))


@pytest.mark.parametrize(
    "name", ["PenalizedKernelRegressor", "ConstrainedKernelRegressor", "AdversarialKernelRegressor"]
)
def test_admm_takes_every_kernel_objective(name, make_data):
    assert_same_optimum(getattr(cvxreg, name)("huber"), *make_data())


def test_a_path_keeps_admms_factor_without_harm(make_data):
    X, y = make_data(80, 150)
    paths = [regularization_path(AdversarialRegressor(norm=2, solver=name), X, y, 6) for name in ("admm", "native")]
    assert np.abs(paths[0].coefs - paths[1].coefs).max() < 1e-3


def test_an_early_stop_of_admm_states_a_true_gap(Estimator, make_data):
    X, y = make_data(40, 150)
    optimum = Estimator("absolute", gamma=0.05).fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match="admm.*Raise max_iter"):
        early = Estimator("absolute", gamma=0.05, solver="admm", max_iter=1).fit(X, y)
    assert early.duality_gap_ >= 1 - optimum / early.objective_ > 1e-6


def test_admm_names_the_norms_that_it_takes(make_data):
    with pytest.raises(ValueError, match="norm=inf or 2, not norm=1"):
        AdversarialRegressor(norm=1, solver="admm").fit(*make_data())


def test_auto_gives_a_large_support_to_admm_and_a_small_problem_not(make_data):
    large = SmoothAdversarialRegressor(gamma=3e-4).fit(*text(4000, 6000))
    assert large.solver_ == "admm" and np.count_nonzero(large.coef_) > 1000
    assert SmoothAdversarialRegressor().fit(*make_data()).solver_ == "native"


@pytest.mark.parametrize("loss", ["squared", "huber", "epsilon_insensitive", Lopsided()])
def test_a_stalled_admm_hands_its_point_over(make_data, monkeypatch, loss):
    X, y = make_data(120, 60)
    cold = AdversarialRegressor(loss, gamma=0.03).fit(X, y)
    admm, interior = driver.SOLVERS["admm"], driver.SOLVERS["native"]
    steps = []

    def stalling(problem, tol, max_iter, start):
        return replace(admm.solve(problem, 1e-4, 200, start), status="stalled")

    def counting(*args):
        steps.append(interior.solve(*args))
        return steps[-1]

    monkeypatch.setattr(driver, "admm_allowance", lambda problem, start: 10)
    monkeypatch.setitem(driver.SOLVERS, "admm", replace(admm, solve=stalling))
    monkeypatch.setitem(driver.SOLVERS, "native", replace(interior, solve=counting))
    warm = AdversarialRegressor(loss, gamma=0.03).fit(X, y)
    assert warm.solver_ == "native" and warm.objective_ == pytest.approx(cold.objective_, rel=1e-8)
    assert steps[0].n_iter < cold.n_iter_


def test_one_high_score_of_a_rough_solve_leaves_the_support_in_the_working_set(make_data, monkeypatch):
    interior, rounds = driver.SOLVERS["native"], []

    def rough_at_first(problem, tol, max_iter, start):
        solution = interior.solve(problem, min(tol, 1e-6), max_iter, start)
        scores = np.abs(problem.gradient(solution.slopes)) / problem.region.radii / solution.multiplier
        rounds.append((set(problem.columns), set(problem.columns[scores > 0.99])))
        if len(rounds) > 1:
            return solution
        # Moves the first column's score, and no other in the working set.
        push = np.linalg.pinv(np.column_stack([problem.X, problem.Q]))[0] / problem.weights
        return replace(solution, slopes=solution.slopes + 3 * solution.multiplier * problem.region.radii[0] * push)

    monkeypatch.setitem(driver.SOLVERS, "native", replace(interior, solve=rough_at_first))
    SmoothAdversarialRegressor(gamma=0.005, solver="native").fit(*make_data(700, 900))
    (_, support), (second_set, _) = rounds[:2]
    assert len(support) > 200 and support <= second_set


@pytest.mark.parametrize(
    "model",
    [
        AdversarialRegressor(gamma=0.05, budget=[1, 0, 1]),
        AdversarialRegressor("huber", gamma=0.05, norm=2),
        AdversarialRegressor(Lopsided(), gamma=0.05, fit_intercept=False),
        SmoothAdversarialRegressor(Pinball(0.9), gamma=0.001),
    ],
)
def test_merged_rows_give_the_fit_to_all_rows(make_data, monkeypatch, model):
    X, y = make_data(21_000, 3)
    y += np.random.default_rng(1).standard_t(2, len(y)) * np.abs(X[:, 0])
    weights, results, merge = 1 + np.arange(len(y)) % 3, [], native.solve_merged
    monkeypatch.setattr(native, "solve_merged", lambda *args: results.append(merge(*args)) or results[-1])
    merged = model.fit(sparse.csr_array(X) if model.norm == 2 else X, y, weights).objective_
    assert results[0] is not None
    monkeypatch.setattr(native, "mergeable", lambda problem: False)
    assert model.fit(X, y, weights).objective_ == pytest.approx(merged, rel=1e-8)


def test_a_rare_category_and_tied_targets_do_not_upset_the_merging(make_data):
    X, y = make_data(21_000, 3)
    X[:, 2] = np.arange(len(y)) == 7
    with warnings.catch_warnings(action="error"):
        model = SmoothAdversarialRegressor("absolute", gamma=0.001, budget=[1, 1, 0]).fit(X.round(), y.round())
    assert model.duality_gap_ <= 1e-6


@pytest.mark.parametrize(("gamma", "norm"), [(0, np.inf), (0.02, 2)])
def test_three_columns_of_many_rows_need_little_memory(make_data, peak_memory, gamma, norm):
    X, y = make_data(300_000, 3)
    assert peak_memory(SmoothAdversarialRegressor("huber", gamma=gamma, norm=norm), X, y) < 1.5 * X.nbytes + 50e6


def test_newtons_method_fits_many_rows_without_an_attack(make_data):
    X, y = make_data(3000, 4)
    model = SmoothAdversarialRegressor("huber", gamma=0).fit(X, y)
    slopes = np.clip(model.predict(X) - y, -Huber().delta, Huber().delta)
    assert np.abs(slopes @ np.column_stack([X, np.ones(len(y))])).max() < 1e-4 * np.abs(slopes).sum()
    assert model.n_iter_ < 10
