"""PathSearchCV beside GridSearchCV, and its coarse-to-fine search beside the whole grid."""

import pickle
import warnings
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import scale

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    ConstrainedKernelRegressor,
    PathSearchCV,
    PenalizedKernelRegressor,
    SmoothAdversarialKernelRegressor,
    SmoothAdversarialRegressor,
    robust_mse,
    robust_scorer,
)
from cvxreg.estimators import kernel_task
from cvxreg.estimators.fit_warnings import FitWarnings
from cvxreg.estimators.path import PathSolver, TaskPath
from cvxreg.estimators.selection import Fold, search_paths
from cvxreg.study import Rows
from cvxreg.uncertainty import UncertaintySet

RNG = np.random.default_rng(0)
X = RNG.standard_normal((45, 3))
Y = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.2 * RNG.standard_normal(45)
WIDTHS = {"kernel_params__gamma": [0.1, 2]}
MSE = "neg_mean_squared_error"
SEARCHES = [
    (AdversarialRegressor("huber"), "gamma", [0.03, 1, 0.001], {"loss__delta": [0.1, 2]}),
    (SmoothAdversarialRegressor(gamma=0.1, tau=0), "tau", [0.1, 3, 0], [{"norm": [2]}, {"fit_intercept": [False]}]),
    (SmoothAdversarialRegressor(gamma="auto"), "tau", [0.1, 3, 0], {}),
    (AdversarialKernelRegressor(n_components=12), "gamma", [0.01, 0.1], WIDTHS),
    (SmoothAdversarialKernelRegressor(gamma=0.2, tau=5), "tau", [0.1, 1], WIDTHS),
    (PenalizedKernelRegressor(alpha=7), "alpha", [1e-3, 0.1], WIDTHS),
    (ConstrainedKernelRegressor(), "radius", [2, 0.5], WIDTHS),
]


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize(("estimator", "parameter", "values", "outer"), SEARCHES, ids=lambda entry: str(entry)[:24])
def test_a_list_gives_the_results_of_a_grid_search(estimator, parameter, values, outer):
    frame, groups = pd.DataFrame(X).add_prefix("x"), np.arange(45) % 9
    ours = PathSearchCV(estimator, parameter, values, outer, cv=2).fit(frame, Y, groups=groups)
    grid = [part | {parameter: values} for part in np.atleast_1d(outer)]
    theirs = GridSearchCV(estimator, grid, cv=GroupKFold(2), scoring=MSE).fit(frame, Y, groups=groups)
    rows = [theirs.cv_results_["params"].index(params) for params in ours.cv_results_["params"]]
    assert sorted(rows) == list(range(len(theirs.cv_results_["params"])))
    for name in ("split1_test_score", "mean_test_score", "std_test_score"):
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name][rows], atol=1e-4)
    assert ours.best_params_ == theirs.best_params_ == ours.cv_results_["params"][ours.best_index_]
    assert ours.cv_results_["rank_test_score"][ours.best_index_] == 1
    assert repr(ours.best_estimator_) == repr(theirs.best_estimator_.set_params(**ours.best_params_))
    assert ours.best_estimator_.objective_ == pytest.approx(theirs.best_estimator_.objective_, rel=1e-6)
    assert pickle.loads(pickle.dumps(ours)).score(frame, Y) == pytest.approx(
        theirs.best_estimator_.score(frame, Y), abs=1e-4
    )
    assert len(pd.DataFrame(ours.cv_results_)) == len(rows)


def test_tuning_tau_keeps_the_users_radius():
    search = PathSearchCV(SmoothAdversarialRegressor(gamma=0.3), "tau", cv=2, scoring=robust_scorer(0.3)).fit(X, Y)
    assert robust_mse(search, X, Y) == robust_mse(search, X, Y, gamma=0.3)
    lower, upper = search.predict_bounds(X)
    assert_allclose(upper - lower, 2 * 0.3 * np.abs(search.best_estimator_.coef_).sum())
    same = PathSearchCV(SmoothAdversarialRegressor(), cv=2, scoring=robust_scorer(0.3)).fit(X, Y)
    assert 0.3 * search.best_params_["tau"] == pytest.approx(same.best_params_["gamma"])


def test_each_fold_and_width_is_factorised_once(monkeypatch):
    sizes = []
    factorise = kernel_task.kernel_factor
    monkeypatch.setattr(kernel_task, "kernel_factor", lambda K: sizes.append(len(K)) or factorise(K))
    search = PathSearchCV(AdversarialKernelRegressor(), param_grid=WIDTHS, cv=3, n_jobs=2).fit(X, Y)
    assert sorted(sizes) == [30] * 6 + [45] * 2
    assert -search.best_score_ < 0.2 * Y.var()


@pytest.mark.filterwarnings("ignore:The best")
def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    weights = np.arange(45) % 3
    named = PathSearchCV(PenalizedKernelRegressor(kernel_params={"gamma": 1 / 3}), values=[1, 1e-3], cv=2).fit(
        X, Y, weights
    )
    given = clone(named).set_params(estimator__kernel="precomputed").fit(rbf_kernel(X), Y, weights)
    assert_allclose(given.cv_results_["mean_test_score"], named.cv_results_["mean_test_score"], rtol=1e-4)


def test_a_kernels_grid_warns_if_it_ends_on_a_plateau():
    dwarfed = np.column_stack([X, 3e6 * np.random.default_rng(1).standard_normal(45)])
    with pytest.warns(UserWarning, match="with the fit still changing"):
        PathSearchCV(AdversarialKernelRegressor(kernel="linear"), cv=2).fit(dwarfed, Y)


def loss_against_the_whole_grid(estimator, X, y, cv):
    """By what share the default search's error exceeds the least at any step of its grid, and the share it scored."""
    search = PathSearchCV(estimator, cv=cv, scoring=MSE).fit(X, y)
    tried = search.cv_results_["param_gamma"]
    n_steps = round(29 * np.log(tried[0] / tried[-1]) / np.log(1000))
    whole = clone(search).set_params(values=np.geomspace(tried[0], tried[-1], n_steps + 1)).fit(X, y)
    return search.best_score_ / whole.best_score_ - 1, len(tried) / (n_steps + 1)


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize(("Model", "p"), [(AdversarialRegressor, 40), (SmoothAdversarialRegressor, 12)])
def test_coarse_to_fine_matches_the_whole_grid_on_simulated_spectra(Model, p):
    rng = np.random.default_rng(p)
    spectra = scale(rng.standard_normal((40, p)).cumsum(axis=1).cumsum(axis=1))
    y = scale(spectra[:, 5] - spectra[:, 7]) + 0.1 * rng.standard_normal(40)
    loss, share = loss_against_the_whole_grid(Model(), spectra, y, cv=2)
    assert loss < 0.01
    assert share < 0.6


class Known(PathSolver):
    """The model at the k-th step of the full grid is k."""

    def values_at(self, factors):
        return -np.arange(len(factors))

    def fit(self, value, polish=True):
        self.step = -value
        return self.step, FitWarnings()

    def settled(self):
        return self.step >= 48


def searched(kind, scorer, candidates=({},)):
    """The search along a path of known scores. The scorer takes the step."""
    fold = Fold(Rows(X, Y), np.arange(40), np.arange(40, 45), lambda model, X, y: scorer(model))
    return search_paths(lambda params: lambda *rows: kind(**params), candidates, "full", [fold])


def bump(k, centre, width):
    return np.exp(-(((k - centre) / width) ** 2))


ERRORS = {
    "the dip that looks shallower is deeper": lambda k: 2 - 0.9 * bump(k, 8, 5) - bump(k, 35, 4),
    "a dip just before a plateau": lambda k: 1 + 9 * bump(k, 0, 5) - 0.2 * bump(k, 12, 1.5),
    "a dip just after a plateau": lambda k: 1 + bump(k, 48, 12) * (k > 20) - 0.2 * bump(k, 19, 1),
}


@pytest.mark.parametrize("shape", ERRORS)
def test_coarse_to_fine_finds_a_dip_that_no_coarse_value_is_in(shape):
    error = ERRORS[shape]
    (curve,) = searched(Known, lambda k: -error(k)).curves
    assert curve.best[0] == np.argmin(error(np.arange(49)))
    assert len(curve.scored) < 25


class Fading(Known):
    """From step 30 on, rounding spoils the certificate."""

    fades = True

    def fit(self, value, polish=True):
        step, _ = super().fit(value)
        return step, FitWarnings(1, [(1e-3, 1e-6, "native", "")] * (step >= 30))


@pytest.mark.parametrize(("dip", "reported"), [(10, False), (35, True)])
def test_a_fit_that_rounding_spoils_is_left_out_past_the_best_and_reported_before_it(dip, reported):
    with pytest.warns(ConvergenceWarning) if reported else warnings.catch_warnings(action="error"):
        (curve,) = searched(Fading, lambda k: bump(k, dip, 9) - 2).curves
    assert curve.best[0] == dip
    assert curve.scored[-1] < max(30, dip + 1)


class Raised(Known):
    def __init__(self, height):
        self.height = height

    def fit(self, value, polish=True):
        step, fit_warnings = super().fit(value)
        return (step, self.height), fit_warnings


def test_each_criterion_chooses_its_own_candidate_and_value():
    def scores(model):
        k, height = model
        return [bump(k, 8, 9) - 3 + height, bump(k, 24, 9) - 3 - height, bump(k, 16, 9) - 3]

    _, chosen, models = searched(Raised, scores, [{"height": 0}, {"height": 1}, {"height": -1}])
    assert chosen == [(1, 8), (2, 24), (0, 16)]
    assert [models[point] for point in chosen] == [(8, 1), (24, -1), (16, 0)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimator": Ridge()}, "cvxreg's linear or kernel"),
        ({"estimator": AdversarialRegressorCV()}, "a search itself"),
        ({"parameter": "tau"}, "is 'gamma', got 'tau'"),
        ({"estimator": SmoothAdversarialRegressor(gamma=0), "parameter": "tau"}, "positive gamma"),
        ({"param_grid": {"gamma": [1]}}, "belong in values"),
        ({"param_grid": {"nrom": [1]}}, "nrom"),
        ({"values": [-1]}, "each of values"),
        ({"estimator": PenalizedKernelRegressor(), "values": [0]}, "each alpha"),
        ({"scoring": ["r2", MSE]}, "one scorer"),
        ({"scoring": lambda model, X, y: np.nan, "values": 2}, "NaN"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        PathSearchCV(**{"estimator": AdversarialRegressor(), "cv": 2} | arguments).fit(X, Y)


class Box(UncertaintySet):
    def support(self, w):
        return cp.norm1(w)


@pytest.mark.filterwarnings("ignore:1 of .* fits stopped")  # the last, at a ten-billionth of the first objective
def test_the_grid_of_a_users_set_ends_on_wide_folds_though_the_solver_never_reaches_y(monkeypatch):
    rng = np.random.default_rng(0)
    wide = rng.standard_normal((24, 20))
    solve = TaskPath._solve

    def imprecise(path, radius, polish):
        assert radius > 1e-8
        fit = solve(path, radius, polish)
        return replace(fit, coef=fit.coef + 1e-4 * rng.standard_normal(20))

    monkeypatch.setattr(TaskPath, "_solve", imprecise)
    model = AdversarialRegressorCV(budget=Box(), cv=2).fit(wide, wide[:, 0])
    assert_allclose(model.coef_, np.eye(20)[0], atol=1e-3)
