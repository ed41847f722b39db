"""A model is chosen by its own error, and a search treats weights and groups as GridSearchCV does. All simulated."""

import re

import joblib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline

from cvxreg import AdversarialKernelRegressor, AdversarialRegressor, AdversarialRegressorCV, PathSearchCV, robust_scorer
from cvxreg.estimators.search import _BAR
from cvxreg.losses import Pinball

GAMMAS = [0.3, 0.03, 0]


def regression(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :3].sum(axis=1) + rng.standard_normal(n)


def test_folds_in_which_y_is_constant_still_choose():
    y = np.repeat([0.0, 10, 20, 30, 40], 4)
    X = (y / 50 + 0.002 * np.random.default_rng(0).standard_normal(20))[:, None]
    search = PathSearchCV(AdversarialRegressor()).fit(X, y)
    assert search.best_estimator_.coef_ == pytest.approx([50], rel=0.01)
    assert search.score(X, y) > 0.99


def test_a_quantile_is_tuned_by_its_own_loss():
    X, y = regression(2100, 50)
    model = AdversarialRegressorCV(Pinball(0.9)).fit(X[:100], y[:100])
    k = model.gammas_.tolist().index(model.gamma_)
    train, test = next(KFold(5).split(X[:100]))
    errors = y[test] - AdversarialRegressor(Pinball(0.9), gamma=model.gamma_).fit(X[train], y[train]).predict(X[test])
    assert model.cv_scores_[k, 0] == pytest.approx(-np.maximum(0.9 * errors, -0.1 * errors).mean(), rel=1e-2)
    by_squares = AdversarialRegressorCV(Pinball(0.9), scoring="neg_mean_squared_error").fit(X[:100], y[:100])
    assert np.mean(y[100:] <= by_squares.predict(X[100:])) < np.mean(y[100:] <= model.predict(X[100:])) < 0.95


def test_wide_data_gets_both_norms_unless_an_attack_is_named():
    X, y = regression(20, 30)
    assert set(AdversarialRegressorCV(cv=2).fit(X, y).norms_) == {2, np.inf}
    assert set(AdversarialRegressorCV(cv=2).fit(X[:, :5], y).norms_) == {np.inf}
    for named in ({"scoring": robust_scorer(0.1)}, {"budget": np.full(30, 0.1)}, {"gammas": [0.1]}):
        assert set(AdversarialRegressorCV(cv=2, **named).fit(X, y).norms_) == {np.inf}


@pytest.mark.parametrize(("end", "folds"), [(10, 3), (14, 2)])
def test_automatic_widths_go_on_past_the_best(end, folds):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, end, (100, 1))
    y = np.sin(2 * np.pi * t[:, 0]) + 0.1 * rng.standard_normal(100)
    search = PathSearchCV(AdversarialKernelRegressor(), param_grid={"kernel_params__gamma": "auto"}, cv=folds).fit(t, y)
    tried = sorted(set(search.cv_results_["param_kernel_params__gamma"]))
    assert np.divide(tried[1:], tried[:-1]) == pytest.approx(4, rel=1e-3)
    assert 4 / t.var() < search.best_params_["kernel_params__gamma"] < tried[-1]
    assert search.score(t + 0.1, np.sin(2 * np.pi * (t[:, 0] + 0.1))) > 0.9


@pytest.mark.parametrize("ripple", [0, 0.4])
def test_automatic_widths_skip_fits_that_overfit_and_lose_nothing_by_it(ripple):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (60, 2))
    y = 3 * X[:, 0] ** 2 + ripple * np.sin(9 * X[:, 1]) + 0.1 * rng.standard_normal(60)
    auto = PathSearchCV(AdversarialKernelRegressor(), param_grid={"kernel_params__gamma": "auto"}, cv=2).fit(X, y)
    width = {"gamma": auto.best_params_["kernel_params__gamma"]}
    radii = auto.cv_results_["params"][0]["gamma"] * np.geomspace(2, 1e-4, 42)
    whole = PathSearchCV(AdversarialKernelRegressor(kernel_params=width), values=radii, cv=2).fit(X, y)
    assert auto.best_score_ >= 1.01 * whole.best_score_
    tried = {"kernel_params__gamma": list(dict.fromkeys(auto.cv_results_["param_kernel_params__gamma"]))}
    listed = PathSearchCV(AdversarialKernelRegressor(), param_grid=tried, cv=2).fit(X, y)
    assert auto.best_params_ == listed.best_params_
    assert len(auto.cv_results_["params"]) < len(listed.cv_results_["params"])


@pytest.mark.parametrize("values", ["full", [0.1, 0.01, 1e-4]])
def test_the_bar_never_falls_back_and_is_full_only_at_the_end(values, capsys, monkeypatch):
    monkeypatch.setitem(_BAR, "mininterval", 0)
    X, y = regression(40, 3)
    widths = {"kernel_params__gamma": "auto"}
    PathSearchCV(AdversarialKernelRegressor(), values=values, param_grid=widths, cv=2, progress=True).fit(X, y)
    *before, last = map(int, re.findall(r"(\d+)%", capsys.readouterr().err))
    assert before == sorted(before) and 50 < before[-1] < last == 100


@pytest.mark.parametrize(("in_fit", "in_score"), [(True, False), (False, True), (True, True)])
def test_routing_is_that_of_grid_search(in_fit, in_score):
    X, y = regression(60, 4)
    extras = {"sample_weight": np.geomspace(1, 30, 60), "groups": np.arange(60) % 6}
    with config_context(enable_metadata_routing=True):
        estimator = AdversarialRegressor().set_fit_request(sample_weight=in_fit)
        scorer = get_scorer("neg_mean_squared_error").set_score_request(sample_weight=in_score)
        ours = PathSearchCV(estimator, values=GAMMAS, cv=GroupKFold(3), scoring=scorer)
        theirs = GridSearchCV(estimator, {"gamma": GAMMAS}, cv=GroupKFold(3), scoring=scorer)
        for search in (ours, theirs):
            make_pipeline(search).fit(X, y, **extras)
        assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"], rel=1e-4)
        outer = [cross_validate(each, X, y, cv=GroupKFold(2), params=extras)["test_score"] for each in (ours, theirs)]
        assert outer[0] == pytest.approx(outer[1], rel=1e-4)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_progress_works_under_any_backend():
    X, y = regression(30, 4)
    search = PathSearchCV(AdversarialRegressor(), values=GAMMAS, cv=2, n_jobs=2, progress=True)
    with joblib.parallel_config("multiprocessing"):
        score = search.fit(X, y).best_score_
    assert score == pytest.approx(search.set_params(n_jobs=None).fit(X, y).best_score_)
