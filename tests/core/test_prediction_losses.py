"""Losses that see y, against scikit-learn and against their formulas typed into CVXPY."""

import pickle
import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, xlogy
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    ConstrainedKernelRegressor,
    PathSearchCV,
    PenalizedKernelRegressor,
    SmoothAdversarialKernelRegressor,
    SmoothAdversarialRegressor,
    attack,
    conformal_interval,
    regularization_path,
    robust_loss,
    robust_mse,
    robust_scorer,
)
from cvxreg.losses import Censored, Gamma, Logistic, Poisson, PredictionLoss
from cvxreg.uncertainty import Ellipsoid, UncertaintySet
from experiments.bench.sweep import judge


class Asinh(PredictionLoss):
    """The loss that matches the link sinh. It has only values."""

    def value(self, prediction, y):
        return np.cosh(prediction) - y * prediction + y * np.arcsinh(y) - np.hypot(1, y)

    def inverse_link(self, prediction):
        return np.sinh(prediction)


class Relative(PredictionLoss):
    """It has a kink, and only an expression."""

    def expression(self, prediction, y):
        return cp.multiply(1 / y, cp.abs(prediction - y))


def censored(p, y):
    return cp.square(cp.multiply(y < 1, cp.pos(p - y)) + cp.multiply(y > -0.5, cp.neg(p - y)))


# The loss, its formula, and a draw of y given the linear prediction.
CASES = {
    "poisson": (
        Poisson(),
        lambda p, y: cp.exp(p) - cp.multiply(y, p) + xlogy(y, y) - y,
        lambda rng, p: rng.poisson(np.exp(p + 0.5)),
    ),
    "gamma": (
        Gamma(),
        lambda p, y: cp.multiply(y, cp.exp(-p)) + p - np.log(y) - 1,
        lambda rng, p: rng.gamma(3, np.exp(p)),
    ),
    "logistic": (
        Logistic(),
        lambda p, y: cp.logistic(p) - cp.multiply(y, p) + xlogy(y, y) + xlogy(1 - y, 1 - y),
        lambda rng, p: rng.binomial(4, expit(p)) / 4,
    ),
    "censored": (Censored(-0.5, 1), censored, lambda rng, p: np.clip(rng.normal(p, 0.5), -0.5, 1)),
    "asinh": (
        Asinh(),
        lambda p, y: (cp.exp(p) + cp.exp(-p)) / 2 - cp.multiply(y, p) + y * np.arcsinh(y) - np.hypot(1, y),
        lambda rng, p: rng.normal(np.sinh(p)),
    ),
    "relative": (Relative(), lambda p, y: cp.abs(cp.multiply(1 / y, p) - 1), lambda rng, p: rng.gamma(3, np.exp(p))),
}
ESTIMATORS = AdversarialRegressor, SmoothAdversarialRegressor


def draw(name, n=60, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, CASES[name][2](rng, X[:, :3] @ [0.6, -0.4, 0.3]).astype(float)


def optimum(name, estimator, X, y, reach, weights=None, constraints=lambda w: [], penalty=lambda w: 0):
    L = CASES[name][1]
    c = np.ones(len(y)) if weights is None else weights
    w, b, t, p = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(), cp.Variable(len(y))
    costs = cp.maximum(L(p + t, y), L(p - t, y)) if estimator is AdversarialRegressor else L(p, y) + t
    if name == "censored" and estimator is AdversarialRegressor:  # Clarabel loses digits on a maximum of squares
        costs = cp.square(cp.maximum(cp.multiply(y < 1, p + t - y), cp.multiply(y > -0.5, y - p + t), 0))
    problem = cp.Problem(
        cp.Minimize(c @ costs / c.sum() + penalty(w)), [p == X @ w + b, t >= reach(w), *constraints(w)]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)


@pytest.mark.parametrize("shape", [(60, 4), (20, 120)], ids=["tall", "wide"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("name", CASES)
def test_the_objective_is_that_of_the_formula(name, estimator, shape):
    X, y = draw(name, *shape)
    model = estimator(CASES[name][0], gamma=0.1).fit(X, y)
    assert model.objective_ == pytest.approx(optimum(name, estimator, X, y, lambda w: 0.1 * cp.norm1(w)), rel=1e-6)
    assert model.solver_ == ("cvxpy" if name == "relative" else "native")
    assert model.coef_.any()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("name", ["poisson", "gamma", "logistic", "censored", "asinh"])
def test_an_early_stop_never_understates_its_gap(name, estimator):
    X, y = draw(name, 30, 10, seed=1)
    best = optimum(name, estimator, X, y, lambda w: 0.03 * cp.norm1(w))
    for max_iter in (1, 2, 4):
        with pytest.warns(ConvergenceWarning):
            model = estimator(CASES[name][0], gamma=0.03, max_iter=max_iter).fit(X, y)
        assert model.objective_ * (1 - model.duality_gap_) <= best * (1 + 1e-8)


@pytest.mark.parametrize(("name", "peer"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor)])
def test_without_attack_it_is_scikit_learns_glm(name, peer):
    X, y = draw(name)
    weights = np.linspace(0, 2, len(y))
    theirs = peer(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    ours = AdversarialRegressor(name, gamma=0).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-4)


def test_without_attack_it_is_logistic_regression():
    X, y = draw("logistic")
    both = np.vstack([X, X]), np.repeat([1, 0], len(y)), np.r_[y, 1 - y]
    theirs = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(*both)
    ours = AdversarialRegressor("logistic", gamma=0).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict_proba(X)[:, 1], rtol=1e-4)


class Sum(UncertaintySet):
    def support(self, w):
        return cp.norm1(w) + cp.norm2(w)


ROOT = np.array([[1, 0.5, 0, 0], [0, 1, 0.3, 0], [0, 0, 2, 1], [0, 0, 0, 1]])
FORMS = {
    "norm 2": ({"norm": 2}, cp.norm2, {}),
    "norm 1": ({"norm": 1}, cp.norm_inf, {}),
    "norm 3": ({"norm": 3}, lambda w: cp.pnorm(w, 1.5), {}),
    "exact columns": ({"budget": [0, 2, 0, 1]}, lambda w: 2 * cp.abs(w[1]) + cp.abs(w[3]), {}),
    "ellipsoid": ({"budget": Ellipsoid(ROOT.T @ ROOT)}, lambda w: cp.norm2(ROOT @ w), {}),
    "own set": ({"budget": Sum()}, Sum().support, {}),
    "signs": ({"bounds": (0, None)}, cp.norm1, {"constraints": lambda w: [w >= 0]}),
    "box": ({"bounds": (0.1, 0.3)}, cp.norm1, {"constraints": lambda w: [w >= 0.1, w <= 0.3]}),
    "constraint": ({"constraints": lambda w: [cp.sum(w) == 1]}, cp.norm1, {"constraints": lambda w: [cp.sum(w) == 1]}),
    "penalty": ({"penalty": cp.sum_squares}, cp.norm1, {"penalty": cp.sum_squares}),
    "cvxpy": ({"solver": "cvxpy"}, cp.norm1, {}),
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("form", FORMS)
def test_every_set_and_condition_with_weights_and_sparse_rows(form, estimator):
    params, support, conditions = FORMS[form]
    X, y = draw("poisson", 40)
    X[np.abs(X) < 0.5] = 0
    weights = np.linspace(0, 2, len(y))
    model = estimator("poisson", gamma=0.05, **params).fit(sparse.csr_array(X), y, weights)
    best = optimum("poisson", estimator, X, y, lambda w: 0.05 * support(w), weights, **conditions)
    assert model.objective_ == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("name", ["gamma", "censored"])
def test_problem_is_what_fit_solves(name, estimator):
    X, y = draw(name)
    model = estimator(CASES[name][0], gamma=0.1, fit_intercept=False)
    assert model.problem(X, y).solve(cp.CLARABEL) == pytest.approx(model.fit(X, y).objective_, rel=1e-6)


@pytest.mark.parametrize(
    ("kernel", "linear"),
    [
        (AdversarialKernelRegressor(gamma=0.1), AdversarialRegressor(gamma=0.1, norm=2)),
        (SmoothAdversarialKernelRegressor(gamma=0.1), SmoothAdversarialRegressor(gamma=0.1, norm=2)),
        (ConstrainedKernelRegressor(), AdversarialRegressor(gamma=0)),
    ],
)
def test_a_linear_kernel_gives_the_linear_model(kernel, linear):
    X, y = draw("poisson")
    kernel.set_params(loss="poisson", kernel="linear").fit(X, y)
    linear.set_params(loss="poisson").fit(X, y)
    np.testing.assert_allclose(kernel.predict(X), linear.predict(X), rtol=1e-3)


def test_an_rbf_model_keeps_its_attacks_within_its_bounds():
    X, y = draw("poisson")
    model = PenalizedKernelRegressor("poisson", alpha=0.01).fit(X, y)
    lower, upper = model.predict_bounds(X, input_radius=0.1)
    attacked = model.predict(attack(model, X, y, gamma=0.1))
    assert np.all((lower > 0) & (lower <= attacked) & (attacked <= upper))
    assert np.mean((attacked - y) ** 2) > np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("name", ["poisson", "logistic", "asinh", "censored"])
def test_attack_attains_the_bounds_and_the_robust_error(name):
    X, y = draw(name)
    model = AdversarialRegressor(CASES[name][0], gamma=0.1).fit(X, y)
    lower, upper = model.predict_bounds(X)
    attacked = model.predict(attack(model, X, y))
    np.testing.assert_allclose(attacked, np.where(np.abs(upper - y) >= np.abs(lower - y), upper, lower))
    assert robust_mse(model, X, y) == pytest.approx(np.mean((attacked - y) ** 2))
    assert robust_loss(model, X, y, CASES[name][0]) == pytest.approx(model.objective_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_bounds(X), (lower, upper))


def test_a_pipeline_is_attacked_on_its_input_behind_the_link():
    X, y = draw("poisson")
    X = X * [1, 10, 100, 0.1]
    model = make_pipeline(StandardScaler(), AdversarialRegressor("poisson")).fit(X, y)
    move = 0.05 * np.sign(model[-1].coef_)
    errors = np.maximum(*((model.predict(X + sign * move) - y) ** 2 for sign in (-1, 1)))
    assert robust_mse(model, X, y, gamma=0.05) == pytest.approx(errors.mean())
    assert np.mean((model.predict(attack(model, X, y, gamma=0.05)) - y) ** 2) == pytest.approx(errors.mean())
    assert robust_scorer(0, loss="poisson")(model, X, y) == pytest.approx(
        -mean_poisson_deviance(y, model.predict(X)) / 2
    )


def test_intervals_hold_on_the_scale_of_y():
    X, y = draw("gamma", 2400)
    model = AdversarialRegressor("gamma", gamma=0.2).fit(X[:200], y[:200])
    moved = attack(model, X[1400:], y[1400:])
    lower, upper = conformal_interval(model, X[200:1400], y[200:1400], moved)
    assert 0.88 < np.mean((lower <= y[1400:]) & (y[1400:] <= upper)) < 0.97


def test_a_model_is_not_judged_by_a_loss_with_another_link():
    X, y = draw("logistic")
    for model in (Ridge(), AdversarialRegressor(), AdversarialRegressor("logistic")):
        with pytest.raises(ValueError, match="another link"):
            robust_loss(model.fit(X, y), X, y, "poisson", gamma=0.1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_path_starts_at_zero_and_has_the_single_fits(estimator):
    X, y = draw("poisson")
    path = regularization_path(estimator("poisson"), X, y, 6)
    assert not path.coefs[0].any()
    assert estimator("poisson", gamma=0.98 * path.gammas[0]).fit(X, y).coef_.any()
    np.testing.assert_allclose(path.coefs[3], estimator("poisson", gamma=path.gammas[3]).fit(X, y).coef_, atol=1e-3)


def test_a_search_scores_by_the_loss_itself():
    X, y = draw("poisson")
    search = PathSearchCV(AdversarialRegressor("poisson"), values=[1, 0.05, 0], cv=KFold(2)).fit(X, y)
    deviances = [
        mean_poisson_deviance(y[test], search.best_estimator_.fit(X[train], y[train]).predict(X[test]))
        for train, test in KFold(2).split(X)
    ]
    assert search.best_score_ == pytest.approx(-np.mean(deviances) / 2, rel=1e-3)


def test_separable_data_has_no_optimum_and_a_search_passes_over_such_radii():
    X, y = draw("logistic", 40, 30)
    with pytest.warns(ConvergenceWarning, match="no optimum"):
        AdversarialRegressor("logistic", gamma=0.001).fit(X, X[:, 0] > 0)
    assert AdversarialRegressorCV("logistic", cv=2).fit(X, y > 0.5).duality_gap_ <= 1e-6


@pytest.mark.parametrize(
    ("loss", "bad"), [("poisson", -1), ("gamma", 0), ("logistic", 1.5), (Censored(upper=1), 2), (Relative(), 0)]
)
def test_a_target_outside_the_domain_is_refused_with_its_row(loss, bad):
    X, y = draw("logistic")
    y = 0.1 + 0.8 * y
    model = AdversarialRegressor(loss).fit(X, y)
    y[7] = bad
    with pytest.raises(ValueError, match="row 7, is outside the domain"):
        robust_loss(model, X, y, loss)
    with pytest.raises(ValueError, match="row 7, is outside the domain"):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"value": lambda self, p, y: np.abs(p - y) / (1 + y)}, "has a kink"),
        ({"value": lambda self, p, y: (np.exp(p) - y) ** 2}, "not convex at y"),
        ({"expression": lambda self, p, y: cp.sqrt(p) + y}, "not convex"),
        ({"value": lambda self, p, y: (p - y.mean()) ** 2}, "not elementwise"),
        ({"value": lambda self, p, y: (p - y) ** 2, "inverse_link": lambda self, p: -p}, "increasing"),
    ],
)
def test_a_faulty_loss_is_refused_with_its_cause(methods, cause):
    with pytest.raises(ValueError, match=cause):
        AdversarialRegressor(type("Faulty", (PredictionLoss,), methods)()).fit(*draw("poisson"))


@pytest.mark.parametrize(("loss", "level"), [("poisson", 3.0), ("gamma", 1e6), ("logistic", 0.25), ("censored", -2.0)])
def test_a_constant_target_is_predicted(loss, level):
    X, _ = draw("poisson")
    np.testing.assert_allclose(AdversarialRegressor(loss).fit(X, np.full(60, level)).predict(X), level, rtol=1e-6)


@pytest.mark.parametrize("offset", [1e4, 1e7])
def test_an_offset_in_y_excuses_no_gap(offset):
    X, y = draw("censored")
    best = AdversarialRegressor(Censored(-0.5, 1), gamma=0.1).fit(X, y).objective_
    model = AdversarialRegressor(Censored(offset - 0.5, offset + 1), gamma=0.1)
    if offset < 1e6:  # further out, values have too few digits for a certificate
        assert model.fit(X, y + offset).objective_ == pytest.approx(best, rel=1e-6)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=2).fit(X, y + offset)
    assert model.objective_ * (1 - model.duality_gap_) <= best


@pytest.mark.parametrize(("seed", "solver"), [(291, "cvxpy"), (628, "cvxpy"), (5041, "auto"), (9819, "auto")])
def test_clarabels_word_is_not_taken_for_a_loss_without_a_kink(seed, solver):
    verdict = judge(seed, solver)
    assert not (verdict.understated or verdict.crashed or verdict.refused)
