"""No fit returns a point that misses its constraints, whichever CVXPY is installed."""

import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from cvxreg import (
    AdversarialRegressor,
    AdversarialRegressorCV,
    SmoothAdversarialRegressor,
    SolverError,
    regularization_path,
)
from cvxreg.losses import EpsilonInsensitive, Huber, Loss, Lp, Pinball, SquaredEpsilonInsensitive
from cvxreg.uncertainty import Ellipsoid, UncertaintySet

CONCRETE = Path(__file__).parents[3] / "shared/data/concrete/concrete.csv"
LINE = np.arange(4.0)[:, None], np.arange(4.0)


class Given(UncertaintySet):
    def __init__(self, function):
        self.function = function

    def support(self, w):
        return self.function(w)


class Posed(AdversarialRegressor):
    def problem(self, X, y, sample_weight=None):
        return super().problem(X, y, sample_weight)


def data(n=30, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :4] @ np.array([1, -2, 0.5, 0])[:p] + 3 + 0.1 * rng.standard_normal(n)


def test_a_constraint_that_excludes_zero_holds_in_a_fit_and_along_a_path():
    model = AdversarialRegressor(gamma=0.01, constraints=lambda w: [w >= 3])
    assert model.fit(*LINE).coef_ == pytest.approx([3])
    assert regularization_path(model, *LINE, gammas=[100, 1, 0.01]).coefs == pytest.approx(np.full((3, 1), 3))


def test_constraints_that_contradict_each_other_are_refused():
    with pytest.raises(ValueError, match="infeasible"):
        AdversarialRegressor(constraints=lambda w: [w[0] >= 1, w[0] <= 0]).fit(*LINE)


def test_a_loss_is_infinite_outside_its_domain():
    class Barrier(Loss):
        def expression(self, residual):
            return cp.inv_pos(1 + residual / 500) + cp.inv_pos(1 - residual / 500) - 2

    X, y = load_diabetes(return_X_y=True)
    model = AdversarialRegressor(Barrier(), gamma=0.01).fit(X[:80], y[:80])
    assert Barrier().value(np.array([-600.0, 0.0, 600.0])).tolist() == [np.inf, 0, np.inf]
    assert model.intercept_ == pytest.approx(147.12, abs=0.05)
    assert model.objective_ == pytest.approx(0.0331, abs=1e-4)


@pytest.mark.skipif(not CONCRETE.exists(), reason="needs the concrete data")
def test_a_floor_on_the_effect_of_age_in_concrete():
    table = pd.read_csv(CONCRETE).to_numpy()
    model = AdversarialRegressor(gamma=0.01, constraints=lambda w: [w[7] >= 0.4]).fit(table[:, :-1], table[:, -1])
    assert model.coef_[7] == pytest.approx(0.4) and model.objective_ == pytest.approx(398.65, abs=0.01)


def test_a_floor_that_costs_more_than_the_fit_gains_is_the_same_as_a_bound():
    X, y = data()
    model = AdversarialRegressor(gamma=0.1, constraints=lambda w: [w[3] >= 5]).fit(X, y)
    bounded = AdversarialRegressor(gamma=0.1, bounds=[(None, None)] * 3 + [(5, None)]).fit(X, y)
    assert_allclose(model.coef_, bounded.coef_, atol=1e-4)


def test_rounding_small_coefficients_keeps_them_monotone():
    X, y = data(n=20, p=60)
    X[:, 30] *= 1e-9  # its coefficient has no effect, and lies between two that have
    y = y + X.sum(axis=1)
    coef = AdversarialRegressor(gamma=1e-9, constraints=lambda w: [cp.diff(w) >= 0]).fit(X, y).coef_
    assert np.diff(coef).min() > -1e-7 and coef[30] > 0.1


@pytest.mark.parametrize("Model", [AdversarialRegressor, Posed])
def test_a_solve_that_is_cut_short_of_its_constraints_is_refused(Model):
    with pytest.raises(SolverError, match="max_iter"):
        Model(gamma=0.1, constraints=lambda w: [cp.norm(w - 3) <= 0.01], max_iter=1).fit(*data())


@pytest.mark.parametrize("Model", [AdversarialRegressor, Posed])
def test_a_constraint_holds_across_columns_in_unlike_units(Model):
    X, y = data()
    coef = Model(gamma=0.1, constraints=lambda w: [cp.diff(w) >= 0]).fit(X * [1, 1e-8, 1, 1e8], y).coef_
    assert np.diff(coef).min() >= -1e-6 * np.abs(coef).max() and coef.any()


def test_constraints_that_hold_only_far_from_zero_are_not_called_infeasible():
    model = AdversarialRegressor(gamma=0.1, constraints=lambda w: [w >= 1e6]).fit(*data())
    assert model.objective_ == pytest.approx(
        AdversarialRegressor(gamma=0.1, bounds=(1e6, None)).fit(*data()).objective_
    )


@pytest.mark.parametrize(
    ("params", "floor"),
    [
        ({"penalty": lambda w: 0.01 * cp.sum(cp.inv_pos(w - 1))}, 1),
        ({"penalty": lambda w: -0.01 * cp.sum(cp.entr(w))}, 0),
        ({"constraints": lambda w: [cp.inv_pos(w - 1) <= 5]}, 1.2 - 1e-7),
        ({"constraints": lambda w: [cp.log(w) >= 0]}, 1 - 1e-7),
    ],
)
def test_a_fit_lies_in_the_domain_of_its_formulas(params, floor):
    model = AdversarialRegressor(gamma=0.1, **params).fit(*data())
    assert floor <= model.coef_.min() < floor + 0.05


def powers_of_the_year(seed):
    year = np.arange(1990, 2021.0)
    u = (year - 2005) / 15
    return np.c_[year, year**2, year**3], u**3 + u**2 + 0.1 * np.random.default_rng(seed).standard_normal(31)


@pytest.mark.parametrize(
    "params",
    [{"constraints": lambda w: [w[0] <= 1e9]}, {"bounds": (-1e9, 1e9), "norm": 2}],
    ids=["constraint", "bounds"],
)
def test_conditions_that_do_not_bind_leave_the_free_fit(params):
    X, y = powers_of_the_year(0)
    model = AdversarialRegressor(gamma=1e-6, **params).fit(X, y)
    free = AdversarialRegressor(gamma=1e-6, norm=model.norm).fit(X, y)
    assert_array_equal(model.coef_, free.coef_)
    assert model.duality_gap_ == free.duality_gap_ < 1e-6


def test_a_bound_above_the_objective_proves_nothing(monkeypatch):
    from cvxreg.solvers import conic

    def too_high(*args, run=conic.run_clarabel):
        status, n_iter, bound = run(*args)
        return status, n_iter, 2 * bound

    monkeypatch.setattr(conic, "run_clarabel", too_high)
    for params in ({"budget": Given(cp.norm1)}, {"penalty": cp.norm2}):
        with pytest.warns(ConvergenceWarning):
            assert AdversarialRegressor(gamma=0.1, **params).fit(*data()).duality_gap_ >= 1


def with_own_variable(name, u=1.0):
    def constraints(w):
        floor = cp.Variable(name=name)
        return [w >= floor, floor >= 0.3 * u]

    return constraints


# For coefficients of size u: each kind of constraint in CVXPY, and by how much w misses it in NumPy.
KINDS = {
    "floor": (lambda w, u: [w[1] >= 2 * u], lambda w, u: 2 * u - w[1]),
    "monotone": (lambda w, u: [cp.diff(w) >= 0], lambda w, u: -np.diff(w).min()),
    "simplex": (lambda w, u: [w >= 0, cp.sum(w) == u], lambda w, u: max(-w.min(), abs(w.sum() - u))),
    "ball": (lambda w, u: [cp.norm(w - u) <= u / 2], lambda w, u: np.linalg.norm(w - u) - u / 2),
    "cone": (lambda w, u: [cp.SOC(w[0], w[1:] - u)], lambda w, u: np.linalg.norm(w[1:] - u) - w[0]),
    "own variable": (lambda w, u: with_own_variable("z", u)(w), lambda w, u: 0.3 * u - w.min()),
    "domain": (lambda w, u: [cp.inv_pos(w[1] / u - 1) <= 2], lambda w, u: 1.5 * u - w[1]),
}


@pytest.mark.parametrize("seed", range(63))
def test_every_returned_point_meets_its_constraints(seed):
    rng = np.random.default_rng(seed)

    def one_of(*options):
        return options[rng.integers(len(options))]

    constraints, miss = list(KINDS.values())[seed % len(KINDS)]
    way = ["fit", "stop", "fit", "stop", "path", "fit", "posed", "posed stop", "search"][seed % 9]
    n, p = one_of((30, 4), (10, 25))
    X, y = data(n, p, seed)
    a, k = one_of((1, 1), (1e-6, 1), (1e7, 1), (1, 1e6), (1, 1e-7))
    u = k / a
    X, y, gamma = a * X, k * y, a * one_of(0.01, 0.3, 30)
    params = {"constraints": lambda w: constraints(w, u), "loss": one_of("squared", "absolute", Huber(k), Pinball(0.8))}
    params |= one_of({}, {"norm": 2}, {"budget": Ellipsoid(np.eye(p) + 1)}, {"budget": Given(cp.norm_inf)})
    params |= {"max_iter": int(rng.integers(1, 9))} if "stop" in way else {}
    Model = Posed if "posed" in way else one_of(AdversarialRegressor, SmoothAdversarialRegressor)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # neither the gap nor the best radius is what is tested
        try:
            if way == "path":
                coefs = regularization_path(Model(**params), X, y, [100 * a, a, a / 100]).coefs
            elif way == "search":
                coefs = [AdversarialRegressorCV(gammas=[a, a / 100], cv=2, **params).fit(X, y).coef_]
            else:
                coefs = [Model(gamma=gamma, **params).fit(X, y).coef_]
        except SolverError as error:
            assert "stop" in way and "max_iter" in str(error)
            return
    assert all(miss(coef, u) <= 1e-5 * u for coef in coefs)


@pytest.mark.parametrize("name", ["w", "b", "r", "t"])
def test_a_users_variable_may_have_any_name(name):
    model = AdversarialRegressor(gamma=0.1, constraints=with_own_variable(name)).fit(*data())
    bounded = AdversarialRegressor(gamma=0.1, bounds=(0.3, None)).fit(*data())
    assert_allclose([*model.coef_, model.intercept_], [*bounded.coef_, bounded.intercept_], atol=1e-4)
    with pytest.raises(ValueError, match=f'Two variables of the problem are named "{name}"'):
        Posed(**model.get_params()).fit(*data())


@pytest.mark.parametrize(
    "support", [lambda w: cp.dotsort(cp.abs(w), np.ones(4)), lambda w: np.ones((1, 4)) @ cp.abs(w)]
)
def test_a_support_function_may_have_the_shape_of_a_vector(support):
    model = AdversarialRegressor(gamma=0.1, budget=Given(support)).fit(*data())
    assert model.objective_ == pytest.approx(AdversarialRegressor(gamma=0.1).fit(*data()).objective_)


def test_formulas_that_have_no_exact_value_are_refused_by_name():
    move = cp.Variable(4)
    with pytest.raises(ValueError, match=r"cp\.suppfunc"):
        AdversarialRegressor(gamma=0.1, budget=Given(cp.suppfunc(move, [cp.norm(move) <= 1]))).fit(*data())
    with pytest.raises(ValueError, match=r"indicator.*`constraints`"):
        AdversarialRegressor(gamma=0.1, penalty=lambda w: cp.norm(w) + cp.transforms.indicator([w >= 1])).fit(*data())


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64, np.array])
def test_a_loss_takes_numpy_scalars(kind):
    for Kind, value in [(EpsilonInsensitive, 1), (SquaredEpsilonInsensitive, 1), (Huber, 1), (Lp, 1.3), (Pinball, 0.1)]:
        if number := kind(value):  # no integer is a quantile
            fits = [AdversarialRegressor(Kind(each), gamma=0.1).fit(*data()) for each in (number, number.item())]
            assert_array_equal(fits[0].coef_, fits[1].coef_)


def test_a_users_shortcuts_may_be_numpy_scalars():
    class Own(EpsilonInsensitive):
        dead_zone = np.float64(0.1)
        slope_range = np.array([-1.0, 1.0])

    fits = [AdversarialRegressor(loss, gamma=0.1).fit(*data()) for loss in (Own(0.1), EpsilonInsensitive(0.1))]
    assert fits[0].objective_ == pytest.approx(fits[1].objective_)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_a_tuple_of_arrays_has_scipys_meaning(p):
    X, y = data(p=p)
    low, high = np.zeros(p), np.full(p, 10)
    for bounds in [(low, high), (0, high / 20), (low - 1, np.inf)]:
        model = AdversarialRegressor(gamma=0, bounds=bounds, fit_intercept=False).fit(X, y - 3)
        assert_allclose(model.coef_, lsq_linear(X, y - 3, bounds, method="bvls").x, atol=1e-5)


def test_with_two_features_pairs_stay_pairs_and_doubtful_forms_are_refused():
    X, y = data(p=2)
    for pairs in ([(0, 0), (10, 10)], [[0, 0], [10, 10]], np.array([[0, 0], [10, 10]])):
        assert AdversarialRegressor(gamma=0.1, bounds=pairs).fit(X, y).coef_.tolist() == [0, 10]
    for doubtful in (([0, 0], [10, 10]), ((0, 0), (10, 10)), [np.zeros(2), np.full(2, 10)]):
        with pytest.raises(ValueError, match="With two features"):
            AdversarialRegressor(gamma=0.1, bounds=doubtful).fit(X, y)
    with pytest.raises(ValueError, match="by position"):
        AdversarialRegressor(gamma=0.1, bounds=(pd.Series({"b": 0, "a": 1}), None)).fit(X, y)
