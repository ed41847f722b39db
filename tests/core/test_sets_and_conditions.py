"""Uncertainty sets and conditions on w, each against a CVXPY problem that is written out here."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    PathSearchCV,
    SmoothAdversarialRegressor,
    attack,
    compare,
    conformal_interval,
    regularization_path,
    robust_mse,
    robust_scorer,
)
from cvxreg.losses import Loss, load_loss
from cvxreg.study import AtRadius, Tuned
from cvxreg.uncertainty import Ellipsoid, UncertaintySet

ORACLE = {"tol_feas": 1e-7, "max_step_fraction": 0.9}  # at its defaults Clarabel calls some of its answers inaccurate
P = 8
ERRORS = np.random.default_rng(1).standard_normal((4, P)) * np.geomspace(0.3, 3, P) + 1
ERRORS[:, 2] = 0
SINGULAR = np.random.default_rng(2).standard_normal((5, P))
FULL = np.random.default_rng(3).standard_normal((12, P)) / 3


class Berhu(Loss):
    def expression(self, residual):
        return cp.abs(residual) + cp.square(cp.pos(cp.abs(residual) - 1)) / 2


class Given(UncertaintySet):
    def __init__(self, function):
        self.function = function

    def support(self, w):
        return self.function(w)


def learned_covariance(errors):
    """The recipe, one least-squares problem for each row."""
    scales = np.sqrt(np.mean(errors**2, axis=0))
    D = errors[:, scales > 0] / scales[scales > 0]
    others = [np.delete(D, i, axis=0).T for i in range(len(D))]
    left = [row - A @ np.linalg.lstsq(A, row)[0] for row, A in zip(D, others, strict=True)]
    return errors.T @ errors / len(D) + np.mean(np.square(left)) * np.diag(scales**2)


def root(S):
    values, vectors = np.linalg.eigh(S)
    return (vectors * np.sqrt(values * (values > 1e-12))).T


def groups(w):
    return cp.norm(w[:3]) + cp.norm(w[3:])


def at_most_two(w):
    return cp.sum_largest(cp.abs(w), 2)


def baseline(w):
    return 2 * cp.abs(cp.sum(w)) + 0.3 * cp.norm1(w)


HALF_EXACT = np.arange(P) % 2.0
SETS = {
    "box": ({}, cp.norm1),
    "l2": ({"norm": 2}, cp.norm2),
    "half exact": ({"budget": HALF_EXACT}, lambda w: HALF_EXACT @ cp.abs(w)),
    "ellipsoid": ({"budget": Ellipsoid(FULL.T @ FULL)}, lambda w: cp.norm(FULL @ w)),
    "singular": ({"budget": Ellipsoid(SINGULAR.T @ SINGULAR)}, lambda w: cp.norm(SINGULAR @ w)),
    "learned": ({"budget": Ellipsoid.from_errors(ERRORS)}, lambda w: cp.norm(root(learned_covariance(ERRORS)) @ w)),
    **{f.__name__: ({"budget": Given(f)}, f) for f in (groups, at_most_two, baseline)},
}
LOW = np.array([0.2, -np.inf, -0.1, 0, -1, 0.5, -np.inf, -3])
HIGH = np.array([np.inf, -0.3, 0.1, np.inf, 0, 0.5, np.inf, 3])


def monotone(w):
    return [cp.diff(w) >= 0, cp.sum(w) == 1]


def ridge(w):
    return 0.1 * cp.sum_squares(w)


CONDITIONS = {
    "free": ({}, lambda w: []),
    "positive": ({"bounds": (0, None)}, lambda w: [w >= 0]),
    "by column": (
        {"bounds": np.column_stack([LOW, HIGH])},
        lambda w: [w >= np.maximum(LOW, -1e3), w <= np.minimum(HIGH, 1e3)],
    ),
    "monotone": ({"constraints": monotone}, monotone),
    "penalty": ({"penalty": ridge}, lambda w: []),
    "all": (
        {"bounds": (-0.1, 0.4), "constraints": monotone, "penalty": ridge},
        lambda w: [w >= -0.1, w <= 0.4, *monotone(w)],
    ),
}


def data(seed=0, n=40, p=P):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return X, X[:, :P] @ rng.standard_normal(P) + 2 + 0.5 * rng.standard_normal(n)


def optimum(model, X, y, weights, support, constraints):
    w = cp.Variable(X.shape[1])
    r = X @ w + cp.Variable() * model.fit_intercept - y
    t = cp.Variable()
    size = cp.Variable(len(y))
    L = cp.square if model.loss == "squared" else lambda size: size + cp.square(cp.pos(size - 1)) / 2
    c = weights / weights.sum()
    smooth = hasattr(model, "tau")
    cost = c @ L(size) + (model.tau * t if smooth else 0)
    cost += model.penalty(w) if model.penalty else 0
    definitions = [size >= cp.abs(r) + (0 if smooth else t), t >= model.gamma * support(w)]
    return cp.Problem(cp.Minimize(cost), definitions + constraints(w)).solve(cp.CLARABEL, **ORACLE)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", SETS)
def test_each_set_under_each_condition_reaches_the_optimum(Estimator, name, condition):
    seed = len(CONDITIONS) * list(SETS).index(name) + list(CONDITIONS).index(condition)
    X, y = data(seed)
    weights = np.random.default_rng(seed).choice([0, 1, 3.0], len(y))
    (attacker, support), (params, constraints) = SETS[name], CONDITIONS[condition]
    # One objective has the squared loss and the other a user's, and they swap from each set or condition to the next.
    turn = seed + seed // len(CONDITIONS) + (Estimator is AdversarialRegressor)
    loss = ("squared", Berhu())[turn % 2]
    model = Estimator(loss, gamma=0.1, fit_intercept=bool(seed % 5), **attacker, **params).fit(X, y, weights)
    assert model.objective_ == pytest.approx(optimum(model, X, y, weights, support, constraints), rel=1e-6)
    assert all(np.max(each.violation()) < 1e-7 for each in constraints(cp.Constant(model.coef_)))
    fast = (name == "box" and params.keys() == {"bounds"}) or (not params and not isinstance(model.budget, Given))
    assert model.solver_ == ("native" if fast else "cvxpy")
    assert model.problem(X, y, weights).solve(cp.CLARABEL, **ORACLE) == pytest.approx(model.objective_, rel=1e-6)


@pytest.mark.parametrize("solver", ["native", "admm", "cvxpy"])
@pytest.mark.parametrize("bounds", [(0, None), (-0.05, 0.1), (0.002, 0.3)])
def test_bounds_on_a_working_set(Estimator, bounds, solver):
    X, y = data(n=30, p=250)
    model = Estimator(gamma=0.2, bounds=bounds, solver=solver, max_iter=2000).fit(X, y)
    best = optimum(model, X, y, np.ones(30), cp.norm1, lambda w: [w >= bounds[0], w <= (bounds[1] or 1e3)])
    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert model.coef_.min() >= bounds[0] and np.sum(model.coef_ == max(bounds[0], 0)) > 50


@pytest.mark.parametrize("max_iter", [1, 3, 6])
@pytest.mark.parametrize(("name", "condition"), [("box", "by column"), ("singular", "free"), ("learned", "free")])
def test_an_early_stop_states_a_true_gap(Estimator, name, condition, max_iter):
    X, y = data()
    model = Estimator(gamma=0.1, **SETS[name][0], **CONDITIONS[condition][0])
    best = model.fit(X, y).objective_
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=max_iter, tol=1e-12).fit(X, y)
    assert model.objective_ * (1 - model.duality_gap_) <= best * (1 + 1e-12)


def test_positive_coefficients_are_scikit_learns():
    X, y = data()
    ours = SmoothAdversarialRegressor(gamma=0.2, bounds=(0, None)).fit(sparse.csr_array(X), y)
    theirs = Lasso(alpha=0.1, positive=True, tol=1e-12).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("k", [1, 4, 30])
def test_a_learned_ellipsoid_follows_its_recipe_in_any_units(k):
    errors = np.random.default_rng(k).standard_normal((k, P)) * np.geomspace(1e-6, 1e6, P)
    w = np.random.default_rng(0).standard_normal(P) / np.geomspace(1e-6, 1e6, P)
    assert Ellipsoid.from_errors(errors).support(cp.Constant(w)).value ** 2 == pytest.approx(
        w @ learned_covariance(errors) @ w, rel=1e-9
    )


def test_a_constant_column_can_cancel_an_error():
    X, y = data(p=P)
    X[:, -1] = 7.0
    model = AdversarialRegressor(gamma=1, budget=Ellipsoid(np.ones((P, P)))).fit(X, y)
    assert abs(model.coef_.sum()) < 1e-6 and model.objective_ < 0.1 * y.var()


def test_a_wide_ellipsoid_is_never_written_out(peak_memory):
    X, y = data(n=30, p=20_000)
    errors = Ellipsoid.from_errors(np.random.default_rng(0).standard_normal((5, 20_000)) + 3)
    assert peak_memory(AdversarialRegressor(gamma=1, budget=errors), X, y) < 4 * X.nbytes


def test_names_decide_and_a_column_left_out_is_exact():
    X, y = data()
    names = list("abcdefgh")
    errors = pd.DataFrame(ERRORS, columns=names).drop(columns="c").iloc[:, ::-1]
    model = AdversarialRegressor(gamma=0.1, budget=Ellipsoid.from_errors(errors), bounds={"h": (None, -1)})
    by_position = AdversarialRegressor(gamma=0.1, **SETS["learned"][0], bounds=[(None, None)] * 7 + [(None, -1)])
    assert_allclose(model.fit(pd.DataFrame(X, columns=names), y).coef_, by_position.fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("name", list(SETS)[3:])
def test_an_attack_attains_the_reach_from_within_the_set(name):
    X, y = data()
    params, support = SETS[name]
    model = make_pipeline(StandardScaler(), Ridge()).fit(X, y)
    t = 0.3 * support(cp.Constant(model[1].coef_ / model[0].scale_)).value
    moved = attack(model, X, y, gamma=0.3, on="input", **params)
    assert_allclose(np.abs(model.predict(moved) - y), np.abs(model.predict(X) - y) + t, rtol=1e-6)
    expected = np.mean((model.predict(moved) - y) ** 2)
    assert -robust_scorer(0.3, on="input", **params)(model, X, y) == pytest.approx(expected, rel=1e-6)
    for w in np.random.default_rng(0).standard_normal((20, P)):
        assert (moved - X)[0] @ w <= 0.3 * support(cp.Constant(w)).value + 1e-6
    clean, wide = (conformal_interval(model, X, y, X, gamma=gamma, on="input", **params)[1] for gamma in (0, 0.3))
    assert_allclose(wide - clean, t, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "condition"),
    [("learned", "free"), ("groups", "free"), ("box", "positive"), ("box", "by column"), ("l2", "monotone")],
)
def test_a_default_path_starts_where_the_fit_begins_to_change(Estimator, name, condition):
    X, y = data()
    params, support = SETS[name]
    model = Estimator(**params, **CONDITIONS[condition][0])
    path = regularization_path(model, X, y, 7)
    reaches = [support(cp.Constant(coef)).value for coef in path.coefs]
    least = support(cp.Constant(model.set_params(gamma=30 * path.gammas[0]).fit(X, y).coef_)).value
    assert reaches[0] - least < 0.02 * (reaches[-1] - least) and reaches[1] > reaches[0] + 1e-4
    assert_allclose(path.coefs[4], model.set_params(gamma=path.gammas[4]).fit(X, y).coef_, atol=1e-3)


@pytest.mark.parametrize(("name", "condition"), [("learned", "free"), ("at_most_two", "all"), ("box", "positive")])
def test_they_are_tuned_compared_and_pickled(name, condition):
    X, y = data()
    params = SETS[name][0] | CONDITIONS[condition][0]
    tuned = pickle.loads(pickle.dumps(AdversarialRegressorCV(cv=2, **params).fit(X, y)))
    plain = AdversarialRegressor(gamma=tuned.gamma_, **params).fit(X, y)
    assert robust_mse(tuned, X, y, gamma=1) == pytest.approx(robust_mse(plain, X, y, gamma=1), rel=1e-4)
    methods = {"as given": plain, "at radius": AtRadius(plain), "tuned": Tuned(plain, [tuned.gamma_], cv=2)}
    result = compare(methods, X, y, gamma=tuned.gamma_, budget=params.get("budget"), cv=2)
    assert np.ptp(result.records.robust.to_numpy().reshape(-1)) > 0
    assert_allclose(result.records.groupby("method").robust.mean(), result.records.robust.mean(), rtol=1e-3)


def test_the_automatic_radius_of_a_users_set_is_that_of_the_same_ball():
    X, y = data()
    radii = [
        AdversarialRegressor(gamma="auto", **params).fit(X, y).gamma_
        for params in ({"norm": 2}, {"budget": Given(cp.norm2)}, {"budget": Ellipsoid(np.eye(P))})
    ]
    assert_allclose(radii, radii[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"budget": Given(lambda w: -cp.norm(w))}, "not convex"),
        ({"budget": Given(lambda w: cp.sum(cp.pos(w)))}, "not symmetric"),
        ({"budget": Given(cp.sum_squares)}, "not homogeneous"),
        ({"budget": Given(lambda w: cp.norm(w) + 1)}, "not homogeneous"),
        ({"budget": Given(cp.abs)}, "one number"),
        ({"budget": Given(cp.norm), "norm": 2}, "its own norm"),
        ({"budget": Given(cp.norm), "solver": "native"}, "only CVXPY"),
        ({"budget": Ellipsoid(np.eye(3))}, "3 columns"),
        ({"bounds": (1, 0)}, "infeasible"),
        ({"bounds": [(0, 1)] * 3}, "a pair for each"),
        ({"bounds": (np.nan, 1)}, "NaN"),
        ({"bounds": {"a": (0, 1)}}, "no names"),
        ({"bounds": (None, 0), "constraints": monotone}, "infeasible"),
        ({"constraints": lambda w: [cp.norm(w) >= 1]}, "not convex"),
        ({"constraints": lambda w: w >= 0}, "a list"),
        ({"penalty": lambda w: -cp.norm(w)}, "not convex"),
        ({"penalty": 0.1}, "a function"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(params, cause):
    with pytest.raises(ValueError, match=cause):
        AdversarialRegressor(**params).fit(*data())


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [([[1, 2], [2, 1]], "semidefinite"), ([[0, 1], [1, 1]], "semidefinite"), ([[1, 0], [0.5, 1]], "symmetric")],
)
def test_a_matrix_that_is_no_covariance_is_refused(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        Ellipsoid(matrix)


def test_rbf_bounds_refuse_a_set():
    X, y = data()
    with pytest.raises(ValueError, match="need an lp ball"):
        AdversarialKernelRegressor().fit(X, y).predict_bounds(X, input_radius=1, budget=Ellipsoid(np.eye(P)))


class Positive(AdversarialRegressor):
    def problem(self, X, y, sample_weight=None):
        problem = super().problem(X, y, sample_weight)
        return cp.Problem(problem.objective, [*problem.constraints, problem.var_dict["w"] >= 0])


@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
def test_a_subclass_is_fitted_and_tuned_by_its_own_problem(solver):
    X, y = data()
    own = Positive(gamma=0.1, solver=solver)
    bounded = AdversarialRegressor(gamma=0.1, bounds=(0, None))
    assert own.fit(X, y).objective_ == pytest.approx(bounded.fit(X, y).objective_, rel=1e-6)
    assert own.solver_ == "cvxpy" and own.coef_.min() > -1e-7
    assert regularization_path(own, X, y, 4).coefs.min() > -1e-6
    scores = [PathSearchCV(model, values=[1, 0.1], cv=2).fit(X, y).best_score_ for model in (own, bounded)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def in_units(a, k):
    """Models that are the same for a X and k y, whatever a and k."""
    u = k / a
    params = {
        "groups": {"budget": Given(groups)},
        "at most two": {"budget": Given(at_most_two)},
        "monotone": {"constraints": lambda w: [cp.diff(w) >= 0, cp.sum(w) == u]},
        "small": {"constraints": lambda w: [cp.sum_squares(w) <= u * u]},
        "far bounds": {"norm": 2, "bounds": (0, 1e15 * u)},
        "penalty": {"penalty": lambda w: a * a * cp.sum_squares(w) + a * k * cp.norm1(w)},
    }
    models = {name: AdversarialRegressor(gamma=0.1 * a, **each) for name, each in params.items()}
    return models | {"subclass": Positive(gamma=0.1 * a)}


@pytest.mark.parametrize("name", in_units(1, 1))
def test_a_users_formula_is_fitted_alike_in_any_units(name):
    X, y = data()
    expected = in_units(1, 1)[name].fit(X, y)
    for a, k in [(1, 1e6), (1, 1e-8), (1e-6, 1), (1e8, 1)]:
        model = in_units(a, k)[name].fit(a * X, k * y)
        assert model.objective_ / k**2 == pytest.approx(expected.objective_, rel=1e-6)
        assert_allclose(model.coef_ * a / k, expected.coef_, atol=1e-3)


def test_a_point_that_misses_a_constraint_is_never_returned():
    X, y = data()
    model = AdversarialRegressor(constraints=lambda w: [cp.quad_form(w, np.eye(P)) <= 1e-16])
    with pytest.warns(ConvergenceWarning):
        assert np.linalg.norm(model.fit(1e8 * X, y).coef_) <= 1e-8


def test_a_singular_covariance_that_leaves_room_to_interpolate_warns():
    with pytest.warns(UserWarning, match="7 exact columns alone interpolate"):
        AdversarialRegressor(gamma=1, budget=Ellipsoid(np.ones((P, P)))).fit(*data(n=6))


@pytest.mark.parametrize("loss", ["squared", "absolute", "pinball(0.9)"])
@pytest.mark.parametrize("solver", ["native", "admm", "cvxpy"])
def test_no_fit_is_worse_than_the_best_constant(Estimator, loss, solver):
    X, y = data()
    loss = load_loss(loss)
    with pytest.warns(ConvergenceWarning):
        model = Estimator(loss, gamma=0.5, solver=solver, max_iter=1, tol=1e-12).fit(X, y)
    assert model.objective_ <= min(loss.value(b - y).mean() for b in [*y, y.mean()]) * (1 + 1e-6)


def test_columns_named_by_numbers_must_keep_their_order(Estimator):
    X, y = data()
    table = pd.DataFrame(X, columns=428.0 + np.arange(P))
    for model in (Estimator(), AdversarialRegressorCV(cv=2), AdversarialKernelRegressor()):
        assert model.fit(table, y).predict(table).shape == y.shape
        with pytest.raises(ValueError, match="same order"):
            model.predict(table.iloc[:, ::-1])
