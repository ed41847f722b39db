"""A loss of one method, against oracles that know only its formula."""

import logging
import re
import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import cvxreg
from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor
from cvxreg.datafits import ResidualDatafit
from cvxreg.losses import Huber, Loss, Squared, check_loss


def by_value(formula):
    return type("ByValue", (Loss,), {"value": lambda self, r: formula(r)})()


def by_expression(formula):
    return type("ByExpression", (Loss,), {"expression": lambda self, r: formula(r)})()


def random_loss(seed):
    """Hinges and half parabolas at random places, in NumPy and in CVXPY. It is not least at 0."""
    rng = np.random.default_rng(seed)
    terms = [
        (rng.normal(), (-1) ** j, rng.exponential(), rng.exponential() * (j % 3 == 2)) for j in range(3 + seed % 4)
    ]

    def formula(r, pos):
        return sum(a * pos(side * (r - at)) + b * pos(side * (r - at)) ** 2 for at, side, a, b in terms)

    return (lambda r: formula(r, lambda x: np.maximum(x, 0))), (lambda r: formula(r, cp.pos))


def huber(r):
    return np.where(np.abs(r) < 0.5, r**2, np.abs(r) - 0.25)


FORMULAS = {
    "berhu": (
        lambda r: np.where(np.abs(r) < 1, np.abs(r), (r**2 + 1) / 2),
        lambda r: cp.abs(r) + cp.square(cp.pos(cp.abs(r) - 1)) / 2,
    ),
    "log-cosh": (lambda r: np.log(np.cosh(r)), lambda r: cp.logistic(2 * r) - r - np.log(2)),
    "linex": (lambda r: np.exp(r) - r - 1, lambda r: cp.exp(r) - r - 1),
    "quantile-huber": (
        lambda r: np.where(r < 0, 0.8, 0.2) * huber(r),
        lambda r: 0.8 * cp.huber(cp.neg(r), 0.5) + 0.2 * cp.huber(cp.pos(r), 0.5),
    ),
    "expectile": (
        lambda r: np.where(r < 0, 0.8, 0.2) * r**2,
        lambda r: 0.8 * cp.square(cp.neg(r)) + 0.2 * cp.square(cp.pos(r)),
    ),
    "pseudo-huber": (
        lambda r: np.sqrt(1 + r**2) - 1,
        lambda r: cp.norm(cp.vstack([r, np.ones(r.shape)]), 2, axis=0) - 1,
    ),
    **{f"random {seed}": random_loss(seed) for seed in range(4)},
}


def fair(r):
    return np.abs(r) - np.log1p(np.abs(r))


def conic_optimum(L, X, y, gamma, adversarial, norm=np.inf, fit_intercept=True):
    w, b, t = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable()
    r = X @ w + fit_intercept * b - y
    cost = cp.mean(cp.maximum(L(r + t), L(r - t))) if adversarial else cp.mean(L(r)) + t
    return cp.Problem(cp.Minimize(cost), [t >= gamma * cp.norm(w, {2: 2, np.inf: 1}[norm])]).solve(solver=cp.CLARABEL)


def assert_reaches(optimum, model, X, y):
    """The optimum is met and certified, and no early stop claims to be nearer to it than it is."""
    assert model.fit(X, y).objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.solver_ == "native" and model.duality_gap_ <= 1e-6
    best = min(optimum, model.objective_)
    for max_iter in (2, 6):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(max_iter=max_iter, solver="native").fit(X, y)
        assert model.duality_gap_ >= 1 - best / model.objective_ - 1e-7  # the oracle's own accuracy


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # of the oracle, which the comparison checks
@pytest.mark.parametrize("name", FORMULAS)
def test_either_method_alone_reaches_the_optimum(name, Estimator, make_data):
    """Each formula meets one objective by its value and the other by its expression, and the formulas take turns."""
    value, expression = FORMULAS[name]
    adversarial = Estimator is AdversarialRegressor
    forms = ((by_value(value), (20, 40)), (by_expression(expression), (40, 6)))
    loss, shape = forms[(list(FORMULAS).index(name) + adversarial) % 2]
    X, y = make_data(*shape, seed=len(name))
    assert_reaches(conic_optimum(expression, X, y, 0.05, adversarial), Estimator(loss, gamma=0.05), X, y)


def test_a_loss_that_cvxpy_cannot_express_reaches_the_optimum(Estimator, make_data):
    # With w split by sign, and the worst case m >= |r| + t, the problem is smooth under linear constraints.
    X, y = make_data(25, 3)
    attacked = Estimator is AdversarialRegressor

    def residuals_and_reach(z):
        return X @ (z[:3] - z[3:6]) + z[6] - y, 0.05 * z[:6].sum()

    def slacks(z):
        r, t = residuals_and_reach(z)
        return np.r_[z[7:] - r - attacked * t, z[7:] + r - attacked * t, z[:6]]

    def cost(z):
        return fair(z[7:]).mean() + (not attacked) * residuals_and_reach(z)[1]

    search = minimize(cost, np.ones(32), method="SLSQP", constraints={"type": "ineq", "fun": slacks}, tol=1e-13)
    assert_reaches(search.fun, Estimator(by_value(fair), gamma=0.05), X, y)


@pytest.mark.parametrize(
    ("Kind", "a", "gamma", "prepare", "optimum"),
    [(SmoothAdversarialRegressor, 0.5, 0.005, np.asarray, 53.0149), (AdversarialRegressor, 8, 0.1, scale, 8.09162)],
)
def test_a_steep_exponential_is_solved_and_certified(Kind, a, gamma, prepare, optimum):
    X, y = map(prepare, load_diabetes(return_X_y=True))
    model = Kind(by_expression(lambda r: cp.exp(a * r) - a * r - 1), gamma=gamma).fit(X, y)
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)
    assert model.duality_gap_ <= 1e-6


@pytest.mark.parametrize("size", [1e-8, 1e9])
def test_the_units_of_y_do_not_matter(Estimator, make_data, size):
    X, y = make_data()
    mine = Estimator(by_value(lambda r: size * Huber(0.5).value(r / size)), gamma=0.05).fit(X, size * y)
    assert_allclose(mine.coef_ / size, Estimator(Huber(0.5), gamma=0.05).fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "conjugate", "limit"),
    [
        (lambda r: np.exp(r) - r - 1, lambda u: (1 + u) * np.log1p(u) - u, 1),
        (fair, lambda u: -np.abs(u) - np.log1p(-np.abs(u)), 1),
        (lambda r: np.abs(r - 0.3) + 2, lambda u: 0.3 * u - 2, 1),
        (lambda r: np.maximum(np.abs(r) - 0.1, 0), lambda u: 0.1 * np.abs(u), 1),
        (lambda r: np.abs(r) ** 1.5 / 1.5, lambda u: np.abs(u) ** 3 / 3, 50),
    ],
)
def test_the_conjugate_is_bounded_from_above_and_closely(formula, conjugate, limit):
    u = limit * np.r_[0, np.random.default_rng(0).uniform(-1, 1, 500), 0.999, -0.999]
    excess = (ResidualDatafit(by_value(formula)).conjugate(u) - conjugate(u)) / (1 + np.abs(conjugate(u)))
    assert -1e-14 <= excess.min() <= excess.max() <= 1e-7


@pytest.mark.parametrize(
    "formula",
    [
        lambda r: np.log1p(r**2),
        lambda r: np.minimum(r**2, 1e6),  # only far out
        lambda r: 1e-10 * np.log1p((r / 1e-5) ** 2),  # only at a small scale
        lambda r: r**2 + 0.01 * np.exp(-(((r - 2.7) / 0.05) ** 2)),  # only in a narrow bump
    ],
)
def test_a_loss_that_is_not_convex_is_refused_with_points_that_show_it(formula, make_data):
    with pytest.raises(ValueError, match="not convex") as refusal:
        AdversarialRegressor(by_value(formula)).fit(*make_data())
    r = np.array(re.findall(r"L\((.*?)\)", str(refusal.value)), dtype=float)
    assert formula(r[1]) > np.interp(r[1], r[[0, 2]], formula(r[[0, 2]]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda r: float(np.sum(r**2)), "not elementwise"),
        (lambda r: (r - r.mean()) ** 2, "not elementwise"),
        (lambda r: r**1.5, "not defined for every residual"),
        (lambda r: r if r > 0 else -r, "use NumPy's functions"),
        (lambda r: [x * x for x in r], "must return a NumPy array"),
        (lambda r: np.square(r, out=r), "overwrites its argument"),
    ],
)
def test_a_faulty_value_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        check_loss(by_value(formula))


@pytest.mark.parametrize(
    ("loss", "size"),
    [
        (by_value(lambda r: 1e8 * (np.sqrt(1 + (r / 1e4) ** 2) - 1)), 1e4),
        (by_value(lambda r: 1e8 * np.log(np.cosh(r / 1e4))), 1e4),
        (by_value(lambda r: np.exp(1e3 * r) - 1e3 * r - 1), 1e-3),
        (by_value(lambda r: np.maximum(r + 1, 0)), 1),
        (by_value(lambda r: np.where(r > 0, r**1.5, -r)), 1),
        (by_expression(lambda r: 2e8 * (cp.exp(1e-4 * r) - 1e-4 * r - 1)), 1e4),
        (by_expression(lambda r: 1e5 * (cp.inv_pos(50 - r) + cp.inv_pos(50 + r))), 1),
    ],
)
def test_a_convex_loss_that_cancels_overflows_or_lies_flat_is_certified(loss, size, make_data):
    X, y = make_data()
    assert cvxreg.regularization_path(SmoothAdversarialRegressor(loss), X, size * y, 2).coefs.shape == (2, 6)
    assert SmoothAdversarialRegressor(loss, gamma=0.1).fit(X, size * y).duality_gap_ <= 1e-6


@pytest.mark.parametrize(("width", "size", "norm"), [(1, 1, np.inf), (1.5, 1, 2), (1.5, 2.0**-14, np.inf)])
def test_a_wide_dead_zone_reaches_the_optimum(Estimator, width, size, norm):
    X, y = map(scale, load_diabetes(return_X_y=True))
    w, b = cp.Variable(10), cp.Variable()
    t = 0.01 * cp.norm(w, {2: 2, np.inf: 1}[norm])
    attacked = Estimator is AdversarialRegressor
    cost = cp.mean(cp.pos(cp.abs(X @ w + b - y) + attacked * t - width) ** 2) + (not attacked) * t
    optimum = cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
    model = Estimator(by_value(lambda r: size * np.maximum(np.abs(r / size) - width, 0) ** 2), gamma=0.01, norm=norm)
    assert model.fit(X, size * y).objective_ / size == pytest.approx(optimum, rel=1e-6, abs=1e-8)


MARGIN_LOSSES = {
    "hinge": (lambda r: np.maximum(1 - r, 0), lambda r: cp.pos(1 - r)),
    "squared hinge": (lambda r: np.maximum(1 - r, 0) ** 2, lambda r: cp.pos(1 - r) ** 2),
    "logistic": (lambda r: np.logaddexp(0, -r), lambda r: cp.logistic(-r)),
    "logistic that overflows": (lambda r: np.log1p(np.exp(-r)), lambda r: cp.logistic(-r)),
    "rising exponential": (np.exp, cp.exp),
    "no floor": (lambda r: np.logaddexp(0, r) + r / 100, lambda r: cp.logistic(r) + r / 100),
    "slow tail": (lambda r: np.sqrt(1 + r**2) - r, lambda r: FORMULAS["pseudo-huber"][1](r) + 1 - r),
}


def signed_rows():
    """Rows times their class, so that with y = 0 a residual is a margin."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((79, 3))  # the weights 1/79 do not sum to exactly 1
    return X * np.sign(X[:, :1] + rng.standard_normal((79, 1))), np.zeros(79)


@pytest.mark.parametrize("name", MARGIN_LOSSES)
def test_a_loss_that_only_falls_or_only_rises_reaches_the_optimum(Estimator, name):
    """The objectives and the formulas take turns at the two norms."""
    value, expression = MARGIN_LOSSES[name]
    adversarial = Estimator is AdversarialRegressor
    norm, size = [(np.inf, 1), (2, 1e3)][(list(MARGIN_LOSSES).index(name) + adversarial) % 2]
    X, y = signed_rows()
    optimum = conic_optimum(expression, X, y, 0.05, adversarial, norm, fit_intercept=False)
    model = Estimator(by_value(lambda r: size * value(r / size)), gamma=0.05, norm=norm, fit_intercept=False)
    assert model.fit(X, y).objective_ / size == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("options", [{"solver": "admm"}, {"gamma": 0}], ids=["admm", "no attack"])
@pytest.mark.parametrize("name", ["squared hinge", "rising exponential"])
def test_such_a_loss_is_also_fitted_by_admm_and_with_no_attack(name, options):
    value, expression = MARGIN_LOSSES[name]
    X, y = signed_rows()
    model = SmoothAdversarialRegressor(by_value(value), gamma=0.05, fit_intercept=False).set_params(**options)
    optimum = conic_optimum(expression, X, y, model.gamma, adversarial=False, fit_intercept=False)
    assert model.fit(X, y).objective_ == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("name", ["hinge", "logistic", "rising exponential"])
def test_the_attacker_pushes_such_a_loss_one_way_until_it_is_flat(name):
    value = MARGIN_LOSSES[name][0]
    r = ResidualDatafit(by_value(value)).crossing(0.5)
    assert value(r - 0.5) == pytest.approx(value(r + 0.5), abs=1e-12)


@pytest.mark.parametrize("name", ["squared hinge", "logistic", "rising exponential"])
def test_an_intercept_alone_takes_such_a_loss_to_zero(Estimator, name):
    model = Estimator(by_value(MARGIN_LOSSES[name][0]), gamma=0.05, max_iter=20).fit(*signed_rows())
    assert model.objective_ == 0 and not model.coef_.any()


@pytest.mark.parametrize("edge", [0.3, 1])
def test_a_barrier_reaches_the_optimum(Estimator, make_data, edge):
    X, y = make_data()
    optimum = conic_optimum(lambda r: -cp.log(1 - r / edge) - r / edge, X, y, 0.01, Estimator is AdversarialRegressor)
    loss = by_value(lambda r: np.where(r < edge, -np.log(1 - r / edge) - r / edge, np.inf))
    assert Estimator(loss, gamma=0.01).fit(X, y).objective_ == pytest.approx(optimum, rel=1e-6)


def test_a_wall_is_named_if_the_fit_runs_into_it(Estimator, make_data):
    X, y = make_data()
    model = Estimator(by_value(lambda r: np.where(r < 0.1, r**2, np.inf)), gamma=0.05)
    with pytest.raises(ValueError, match=r"domain .* -inf to 0\.099"):
        model.fit(X, y)
    assert model.fit(X, y / 200).objective_ == pytest.approx(Estimator(gamma=0.05).fit(X, y / 200).objective_, rel=1e-6)


@pytest.mark.parametrize("formula", [lambda r: max(0, r) ** 2, lambda r: max(0, 1 - r), lambda r: r * r if r else 0])
def test_a_vectorised_loss_that_returns_an_integer_is_told_so(formula, make_data):
    with pytest.raises(ValueError, match="returns integers"):
        AdversarialRegressor(by_value(np.vectorize(formula))).fit(*make_data())
    check_loss(by_value(np.vectorize(formula, otypes=[float])))


@pytest.mark.parametrize(("method", "multiply"), [("value", np.multiply), ("expression", cp.multiply)])
def test_a_loss_with_a_value_for_each_row_is_refused_in_one_line(method, multiply, make_data):
    loss = type("Weighted", (Loss,), {method: lambda self, r: multiply(self.weights, r**2)})()
    loss.weights = np.linspace(1, 2, 40)
    with pytest.raises(ValueError, match=r"^Weighted .{,60} sees only the residual.{,60}$"):
        AdversarialRegressor(loss).fit(*make_data())


def test_a_constant_in_the_loss_leaves_the_fit_alone(make_data):
    shifted = AdversarialRegressor(by_value(lambda r: r * r + 1e8), gamma=0.1).fit(*make_data())
    assert_allclose(shifted.coef_, AdversarialRegressor(gamma=0.1).fit(*make_data()).coef_, atol=5e-3)


def test_a_formula_with_no_digits_left_warns(make_data):
    X, y = make_data()
    model = AdversarialRegressor(by_value(lambda r: np.log(np.cosh(r))))
    with pytest.warns(ConvergenceWarning, match="loses its digits"):
        model.fit(X, 1e-9 * y)
    assert model.fit(X, np.ones(40)).duality_gap_ == 0


def test_a_value_that_leaves_the_inherited_formula_far_out_is_refused():
    Mine = type("Mine", (Squared,), {"value": lambda self, r: r**2 + np.maximum(np.abs(r) - 50, 0) ** 2})
    with pytest.raises(ValueError, match="value and expression disagree"):
        check_loss(Mine())


def test_cvxpy_says_that_it_needs_an_expression(make_data):
    with pytest.raises(ValueError, match="`expression`"):
        AdversarialRegressor(by_value(fair), solver="cvxpy").fit(*make_data())
    with pytest.raises(ValueError, match="`expression`"):
        AdversarialRegressor(by_value(fair)).problem(*make_data())


def test_a_loss_needs_a_formula():
    with pytest.raises(TypeError, match="needs a formula"):
        type("Empty", (Loss,), {})()


@pytest.mark.parametrize(
    "name", ["PenalizedKernelRegressor", "ConstrainedKernelRegressor", "AdversarialKernelRegressor"]
)
def test_kernel_estimators_certify_a_loss_of_one_method(name, make_data):
    mine, built_in = (getattr(cvxreg, name)(loss).fit(*make_data()) for loss in (by_value(Huber().value), Huber()))
    assert mine.objective_ == pytest.approx(built_in.objective_, rel=1e-6)
    assert mine.duality_gap_ <= 1e-6


def test_log_cosh_is_cross_validated_in_few_steps(make_data):
    loss = by_value(FORMULAS["log-cosh"][0])
    X, y = make_data(30, 120)
    model = cvxreg.AdversarialRegressorCV(loss, cv=2).fit(X, 10 * y)
    assert model.duality_gap_ <= 1e-6 and model.n_iter_ < 100


class Shortcuts:
    def conjugate(self, slope):
        return slope**2 / 4

    def derivatives(self, size):
        return 2 * size, np.full_like(size, 2.0)


@pytest.mark.parametrize("bases", [(Shortcuts, Loss), (Shortcuts, Huber)])
def test_a_mixins_shortcuts_are_kept_until_the_formula_changes(bases):
    Mine = type("Mine", bases, {"expression": lambda self, r: cp.square(r)})
    check_loss(Mine())
    assert Mine().offers("conjugate") and Mine().offers("derivatives")
    assert Mine().slope_range == (-np.inf, np.inf)
    assert not type("Changed", (Mine,), {"expression": lambda self, r: cp.abs(r)})().offers("conjugate")


def test_a_wrong_second_derivative_is_refused():
    Mine = type("Mine", (Squared,), {"derivatives": lambda self, m: (2 * m, np.full_like(m, -500.0))})
    with pytest.raises(ValueError, match="second derivative"):
        check_loss(Mine())


def test_an_expression_with_its_own_variable_is_told_so():
    def huber_as_a_minimum(r):
        z = cp.Variable(r.shape)
        return cp.square(z) + 2 * cp.abs(r - z)

    with pytest.raises(ValueError, match="variable of its own"):
        check_loss(by_expression(huber_as_a_minimum))


@pytest.mark.parametrize("norm", [1, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize("loss", ["squared", "pinball", by_expression(FORMULAS["quantile-huber"][1])])
def test_solving_the_problem_gives_the_fit(Estimator, make_data, loss, norm):
    X, y = make_data(40, 4)
    weights = np.arange(40) % 4
    model = Estimator(loss, gamma=0.1, norm=norm, budget=[1, 0, 2, 0.5], fit_intercept=norm != 2)
    problem = model.problem(X, y, weights)
    assert not hasattr(model, "n_features_in_")
    problem.solve(solver=cp.CLARABEL)
    model.fit(X, y, weights)
    assert model.solver_ == "native"
    assert problem.value == pytest.approx(model.objective_, rel=1e-6)
    assert_allclose(problem.var_dict["w"].value, model.coef_, atol=1e-3)
    if norm == 2:
        assert "b" not in problem.var_dict
    else:
        assert problem.var_dict["b"].value == pytest.approx(model.intercept_, abs=1e-3)


def test_each_round_is_logged(make_data, caplog):
    with caplog.at_level(logging.INFO, "cvxreg.solvers"):
        model = AdversarialRegressor(gamma=0.05).fit(*make_data(30, 900))
    size, objective, gap = re.fullmatch(r"(\d+) of 900 columns, objective (.*), gap (.*)", caplog.messages[-1]).groups()
    assert len(caplog.messages) > 1 and int(size) < 900 and float(gap) < 1e-6
    assert float(objective) == pytest.approx(model.objective_, rel=1e-6)
