import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    ConstrainedKernelRegressor,
    PenalizedKernelRegressor,
    SmoothAdversarialKernelRegressor,
    regularization_path,
)
from cvxreg.losses import EpsilonInsensitive
from tests.core.residual_losses import RESIDUAL_LOSSES

rng = np.random.default_rng(0)
X, NEW = rng.standard_normal((50, 3)), rng.standard_normal((20, 3))
y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.2 * rng.standard_normal(50)
WIDTH = 1 / (3 * X.var())  # the default


@pytest.fixture(params=[PenalizedKernelRegressor, ConstrainedKernelRegressor, AdversarialKernelRegressor])
def Kernel(request):
    return request.param


@pytest.mark.parametrize("solver", ["auto", "native", "cvxpy"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
def test_penalised_squared_is_kernel_ridge(solver, kernel):
    weights = np.arange(50) % 4
    ours = PenalizedKernelRegressor(alpha=0.01, kernel=kernel, fit_intercept=False, solver=solver).fit(X, y, weights)
    width = 1 / (3 * X.repeat(weights, axis=0).var()) if kernel == "rbf" else None
    ridge = KernelRidge(alpha=weights.sum() * 0.01, kernel=kernel, gamma=width).fit(X, y, weights)
    assert_allclose(ours.predict(NEW), ridge.predict(NEW), atol=1e-9 if solver == "auto" else 1e-3)
    assert ours.solver_ == ("closed form" if solver == "auto" else solver)


def test_the_closed_form_has_the_solvers_intercept_and_norm():
    closed, solved = (PenalizedKernelRegressor(solver=solver).fit(X, y) for solver in ("auto", "native"))
    for name in ("intercept_", "rkhs_norm_", "objective_"):
        assert getattr(closed, name) == pytest.approx(getattr(solved, name), rel=1e-4)


def test_penalised_epsilon_insensitive_is_svr():
    ours = PenalizedKernelRegressor(EpsilonInsensitive(0.1), alpha=0.002, kernel_params={"gamma": 0.5}).fit(X, y)
    svr = SVR(C=1 / (2 * 50 * 0.002), epsilon=0.1, gamma=0.5, tol=1e-9).fit(X, y)
    assert_allclose(ours.predict(NEW), svr.predict(NEW), atol=1e-4)


@pytest.mark.parametrize("loss", RESIDUAL_LOSSES)
def test_constrained_is_penalised_at_the_matching_radius(solver, loss):
    penalised = PenalizedKernelRegressor(loss, alpha=0.003).fit(X, y)
    constrained = ConstrainedKernelRegressor(loss, radius=penalised.rkhs_norm_, solver=solver).fit(X, y)
    assert constrained.objective_ + 0.003 * penalised.rkhs_norm_**2 == pytest.approx(penalised.objective_, rel=1e-6)
    assert_allclose(
        constrained.predict(NEW) - constrained.intercept_, penalised.predict(NEW) - penalised.intercept_, atol=1e-3
    )
    assert constrained.rkhs_norm_ <= penalised.rkhs_norm_ * (1 + 1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [1, 2, 4])
def test_an_early_stop_keeps_within_the_radius(solver, max_iter):
    model = ConstrainedKernelRegressor(radius=0.1, solver=solver, max_iter=max_iter).fit(X, y)
    assert model.rkhs_norm_ <= 0.1 * (1 + 1e-12)


def test_a_loose_constraint_changes_nothing(solver):
    model = ConstrainedKernelRegressor(radius=30, kernel="linear", solver=solver).fit(X, y)
    assert_allclose(model.predict(NEW), Ridge(1e-12).fit(X, y).predict(NEW), atol=1e-5)


def test_adversarial_is_the_printed_formula():
    model, K = AdversarialKernelRegressor(gamma=0.05).fit(X, y), rbf_kernel(X, gamma=WIDTH)
    a, b = cp.Variable(50), cp.Variable()
    norm = cp.norm(np.linalg.cholesky(K).T @ a)
    printed = cp.Problem(cp.Minimize(cp.mean(cp.square(cp.abs(K @ a + b - y) + 0.05 * norm))))
    assert model.objective_ == pytest.approx(printed.solve(cp.CLARABEL), rel=1e-6)
    assert model.rkhs_norm_**2 == pytest.approx(model.dual_coef_ @ K @ model.dual_coef_)
    lower, upper = model.predict_bounds(X)
    assert np.maximum((lower - y) ** 2, (upper - y) ** 2).mean() == pytest.approx(model.objective_)


def test_the_linear_kernel_is_the_l2_attack():
    kernel = AdversarialKernelRegressor(gamma=0.1, kernel="linear").fit(X, y)
    linear = AdversarialRegressor(gamma=0.1, norm=2).fit(X, y)
    assert_allclose(kernel.predict_bounds(NEW), linear.predict_bounds(NEW), atol=1e-5)
    linear.set_params(norm=np.inf)
    assert_allclose(kernel.predict_bounds(NEW, input_radius=0.1, norm=np.inf), linear.predict_bounds(NEW), atol=1e-5)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.parametrize("params", [{}, {"kernel_params": {"gamma": 2.0}}, {"n_components": 10}])
def test_rbf_bounds_hold_for_every_move_tried(Kernel, norm, params):
    model = Kernel(**params).fit(X, y)
    lower, upper = model.predict_bounds(NEW, input_radius=0.2, norm=norm)
    moves = np.random.default_rng(1).standard_normal((200, 1, 3))
    moved = NEW + 0.2 * moves / np.linalg.norm(moves, norm, axis=2, keepdims=True)
    predictions = model.predict(moved.reshape(-1, 3)).reshape(200, -1)
    assert np.all((lower <= predictions) & (predictions <= upper))


def test_rbf_bounds_are_attained_by_a_difference_of_two_bumps():
    ends = np.array([[0.0, 0.0], [0.3, 0.3]])
    model = ConstrainedKernelRegressor(radius=1, kernel_params={"gamma": 2}).fit(ends, [-9, 9])
    upper = model.predict_bounds(ends[:1], input_radius=0.3, norm=np.inf)[1]
    assert upper == pytest.approx(model.predict(ends[1:]))


def test_a_name_a_function_and_a_matrix_are_one_kernel(Kernel):
    expected = cross_val_predict(Kernel(kernel_params={"gamma": 0.7}), X, y, cv=2)
    function = Kernel(kernel=lambda a, b, width: np.exp(-width * np.sum((a - b) ** 2)), kernel_params={"width": 0.7})
    assert_allclose(cross_val_predict(function, X, y, cv=2), expected, atol=1e-5)
    assert_allclose(
        cross_val_predict(Kernel(kernel="precomputed"), rbf_kernel(X, gamma=0.7), y, cv=2), expected, atol=1e-5
    )


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("width", [1e-4, 1e-12])
def test_duplicate_rows_and_a_very_wide_kernel(Kernel, loss, width):
    model = Kernel(loss, kernel_params={"gamma": width})
    twice = clone(model).fit(np.vstack([X, X]), np.append(y, y))
    assert twice.objective_ == pytest.approx(model.fit(X, y).objective_)
    assert_allclose(twice.predict(NEW), model.predict(NEW), atol=1e-4)


def test_an_offset_in_y_shifts_the_predictions(Kernel):
    assert_allclose(Kernel().fit(X, y + 1000).predict(NEW), Kernel().fit(X, y).predict(NEW) + 1000, rtol=0, atol=1e-6)


def test_nystroem_is_scikit_learns(Kernel):
    ours = PenalizedKernelRegressor(alpha=0.01, n_components=12).fit(X, y)
    theirs = make_pipeline(Nystroem(gamma=WIDTH, n_components=12, random_state=0), Ridge(50 * 0.01)).fit(X, y)
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-4)
    assert_allclose(Kernel(n_components=99).fit(X, y).predict(NEW), Kernel().fit(X, y).predict(NEW), atol=1e-4)


def test_a_gram_matrix_too_large_is_refused_and_nystroem_takes_over(Kernel):
    many = np.linspace(0, 3, 2_000_000)[:, None]
    with pytest.raises(ValueError, match="n_components"):
        Kernel().fit(many, np.sin(many[:, 0]))
    assert Kernel(n_components=8).fit(many[::100], np.sin(many[::100, 0])).predict([[1.0]]) == pytest.approx(
        0.84, abs=0.02
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel": "gaussian"}, "kernel must be"),
        ({"kernel": "sigmoid"}, "positive semidefinite"),
        ({"kernel": "sigmoid", "n_components": 30}, "positive semidefinite"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel_params": {"sigma": 1}}, "kernel_params"),
        ({"kernel": lambda a, b: np.nan}, "NaN"),
        ({"n_components": 0}, "n_components"),
    ],
)
def test_a_bad_kernel_is_named(Kernel, params, message):
    with pytest.raises(ValueError, match=message):
        Kernel(**params).fit(X, y)


def test_bounds_that_do_not_exist_are_refused():
    with pytest.raises(ValueError, match="pass input_radius"):
        PenalizedKernelRegressor().fit(X, y).predict_bounds(NEW)
    with pytest.raises(ValueError, match="'linear' or 'rbf'"):
        AdversarialKernelRegressor(kernel="poly").fit(X, y).predict_bounds(NEW, input_radius=0.1)


@pytest.mark.parametrize("size", [1e6, 1e8])
def test_what_the_gram_matrix_loses_to_rounding_shows_in_the_gap(size):
    uneven = np.column_stack([X, size * np.random.default_rng(1).lognormal(size=50)])
    with pytest.warns(ConvergenceWarning, match="standardised"):
        model = AdversarialKernelRegressor(kernel="linear").fit(uneven, y)
    optimum = AdversarialRegressor(norm=2, tol=1e-4).fit(uneven, y).objective_
    assert model.objective_ * (1 - model.duality_gap_) <= optimum


@pytest.mark.parametrize("n_components", [None, 20])
def test_the_rbf_kernel_ignores_an_offset_in_x(Kernel, n_components):
    model = Kernel(n_components=n_components)
    assert_allclose(clone(model).fit(X + 1e7, y).predict(NEW + 1e7), model.fit(X, y).predict(NEW), atol=1e-5)


def test_smooth_adversarial_is_the_printed_formula():
    model = SmoothAdversarialKernelRegressor("absolute", gamma=0.01, tau=3).fit(X, y)
    K = rbf_kernel(X, gamma=WIDTH)
    a = cp.Variable(50)
    reach = 0.01 * cp.norm(np.linalg.cholesky(K).T @ a)
    printed = cp.Problem(cp.Minimize(cp.mean(cp.abs(K @ a + cp.Variable() - y)) + 3 * reach))
    assert model.objective_ == pytest.approx(printed.solve(cp.CLARABEL), rel=1e-6)
    assert_allclose(model.predict_bounds(NEW)[1] - model.predict(NEW), reach.value, rtol=1e-3)


PATHS = [
    (PenalizedKernelRegressor, "alpha", [0.001, 1, 0.03]),
    (ConstrainedKernelRegressor, "radius", [3, 0.1, 1]),
    (AdversarialKernelRegressor, "gamma", [0.01, 5, 0.05]),
    (SmoothAdversarialKernelRegressor, "gamma", [0.01, 5, 0.05]),
]


@pytest.mark.parametrize(("Model", "name", "values"), PATHS)
@pytest.mark.parametrize("n_components", [None, 12])
def test_a_kernel_path_equals_separate_fits(Model, name, values, n_components):
    model = Model("huber", kernel_params={"gamma": 1 / 3}, n_components=n_components)
    weights = np.arange(50) % 4
    path = regularization_path(model, X, y, values, sample_weight=weights)
    assert list(path.gammas) == values
    for value, coef, intercept in zip(values, path.coefs, path.intercepts, strict=True):
        alone = clone(model).set_params(**{name: value}).fit(X, y, weights)
        assert_allclose(rbf_kernel(NEW, path.X_fit) @ coef + intercept, alone.predict(NEW), atol=1e-3)


@pytest.mark.parametrize("Model", [entry[0] for entry in PATHS])
def test_a_default_kernel_path_runs_from_flat_to_close(Model):
    path = regularization_path(Model(), X, 100 * y, 3)
    errors = np.std(path.coefs @ rbf_kernel(X, gamma=WIDTH) - 100 * y, axis=1) / np.std(100 * y)
    assert errors[0] > 0.9 > errors[1] > errors[2]
    assert errors[2] < 0.1


def test_a_search_reaches_the_kernels_own_parameters(Kernel):
    nested = GridSearchCV(Kernel(), {"kernel_params__gamma": [0.01, 0.5]}, cv=2).fit(X, y)
    whole = GridSearchCV(Kernel(), {"kernel_params": [{"gamma": 0.01}, {"gamma": 0.5}]}, cv=2).fit(X, y)
    assert_allclose(nested.cv_results_["mean_test_score"], whole.cv_results_["mean_test_score"])
    shared = {"degree": 2}
    assert Kernel(kernel_params=shared).set_params(kernel_params__coef0=3).kernel_params == {"degree": 2, "coef0": 3}
    assert shared == {"degree": 2}


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_path_is_certified_at_a_slack_radius(kernel):
    """A path holds t = |f| / radius below 1, where a single fit holds |f| below the radius."""
    model = ConstrainedKernelRegressor(kernel=kernel)
    slack = regularization_path(model, X, y, [1e5])
    assert_allclose(slack.coefs[0], model.set_params(radius=1e5).fit(X, y).dual_coef_, rtol=1e-6)
