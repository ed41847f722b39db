"""What a comparison must not depend on: the workers, the container of X, or a wrapper that changes nothing."""

import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cvxreg import AdversarialRegressor, AdversarialRegressorCV, compare
from cvxreg.study import AtRadius, Constant, Tuned

pytestmark = pytest.mark.filterwarnings("ignore:.*(smallest|weakest):UserWarning")
NAMES = list("abcd")
GROUPS = np.arange(48) // 4 % 6
ONE_SPLIT = [(np.arange(36), np.arange(36, 48))]
FORKED = pytest.mark.skipif(sys.platform != "linux", reason="needs workers that are forked")


def problem(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((48, 4)) * (rng.random((48, 4)) < 0.7)
    return X, X @ rng.standard_normal(4) + rng.standard_normal(48), rng.integers(1, 4, 48)


def methods():
    return {
        "fixed": AdversarialRegressor(gamma=0.1),
        "each": AtRadius(AdversarialRegressor("huber")),
        "tuned": Tuned(AdversarialRegressor(), [1, 0.1], cv=2),
        "ridge": Tuned(Ridge(), [30, 1], cv=2),
        "constant": Constant(),
    }


def assert_same(one, other):
    columns = ["clean", "robust", "strength", "status"]
    pd.testing.assert_frame_equal(one.records[columns], other.records[columns], rtol=1e-4)


@pytest.mark.parametrize(
    ("seed", "backend"), [(0, "threading"), (1, "loky"), pytest.param(2, "multiprocessing", marks=FORKED)]
)
def test_the_backend_changes_nothing(seed, backend):
    X, y, weights = problem(seed)
    arguments = {"gamma": [0.05, 0.2], "cv": 2, "sample_weight": weights, "groups": GROUPS}
    filters = list(warnings.filters)
    with parallel_config(backend=backend):
        result = compare(methods(), X, y, **arguments, n_jobs=2)
    assert warnings.filters == filters
    assert_same(result, compare(methods(), X, y, **arguments))


@pytest.mark.parametrize("seed", range(2))
def test_the_container_and_the_order_of_named_columns_change_nothing(seed):
    X, y, weights = problem(seed)
    budget = np.random.default_rng(seed).random(4)
    named = dict(zip(NAMES, budget, strict=True))
    labels = np.random.default_rng(seed).permutation(48)
    arguments = {"gamma": 0.2, "cv": ONE_SPLIT, "loss": ["squared", "pinball"][seed]}
    expected = compare(methods(), X, y, budget=budget, sample_weight=weights, **arguments)
    for table, column, factors in [
        (sparse.coo_matrix(X), list, budget),
        (pd.DataFrame(X, labels, NAMES)[NAMES[::-1]], lambda values: pd.Series(values, labels), named),
        (pl.DataFrame(X, NAMES, orient="row").select(NAMES[::-1]), pl.Series, named),
    ]:
        result = compare(methods(), table, column(y), budget=factors, sample_weight=column(weights), **arguments)
        assert_same(result, expected)


WRAPPERS = {
    "pipeline": make_pipeline,
    "nested": lambda model: make_pipeline(FunctionTransformer(), make_pipeline("passthrough", model)),
    "target": lambda model: TransformedTargetRegressor(model),
}


@pytest.mark.parametrize(("seed", "wrapper"), list(enumerate(WRAPPERS)))
def test_a_wrapper_that_changes_nothing_changes_nothing(seed, wrapper):
    X, y, weights = problem(seed)
    bare = {"cv": AdversarialRegressorCV(gammas=[1, 0.1, 0.01], cv=2), "ridge": Ridge(9)}
    wrapped = {name: WRAPPERS[wrapper](model) for name, model in bare.items()}
    arguments = {"gamma": 0.1, "cv": ONE_SPLIT, "sample_weight": weights, "groups": GROUPS}
    result = compare(wrapped, X, y, **arguments)
    assert_same(result, compare(bare, X, y, **arguments))
    assert 0 <= result.records.duality_gap[0] <= 1e-6


@pytest.mark.parametrize("routing", [False, True])
def test_groups_do_not_leak_within_a_pipeline(routing):
    """Each group is one row four times, so folds that split the groups reward a fit that learns them by heart."""
    rng = np.random.default_rng(0)
    groups = np.arange(48) % 12
    X, y = rng.standard_normal((12, 15))[groups], rng.standard_normal(12)[groups]
    model = AdversarialRegressorCV(gammas=[3, 0.001], cv=3)
    with config_context(enable_metadata_routing=routing):
        step = clone(model).set_fit_request(groups=True) if routing else model
        estimators = {"bare": model, "piped": make_pipeline(step)}
        bare, piped = compare(estimators, X, y, gamma=0.1, cv=[(groups < 9, groups >= 9)], groups=groups).records.robust
    assert piped == pytest.approx(bare)


def test_groups_reach_a_splitter_within_scikit_learns_own_estimators():
    X, y, _ = problem(0)
    folds = list(GroupKFold(3).split(X[:36], groups=GROUPS[:36]))

    def estimators(cv):
        return {"lasso": LassoCV(cv=cv), "search": make_pipeline(GridSearchCV(Ridge(), {"alpha": [1, 3, 9]}, cv=cv))}

    result = compare(estimators(GroupKFold(3)), X, y, gamma=0.1, cv=ONE_SPLIT, groups=GROUPS)
    assert_same(result, compare(estimators(folds), X, y, gamma=0.1, cv=ONE_SPLIT))


def test_weights_count_like_repeated_rows_in_every_step_of_a_pipeline():
    X, y, weights = problem(0)
    copies = np.repeat(np.arange(48), weights)
    pipeline = {"m": make_pipeline(StandardScaler(), Ridge(20))}
    weighted = compare(pipeline, X, y, gamma=0.1, cv=ONE_SPLIT, sample_weight=weights)
    assert_same(weighted, compare(pipeline, X[copies], y[copies], gamma=0.1, cv=[(copies < 36, copies >= 36)]))
    with pytest.raises(ValueError, match="KNeighborsRegressor does not take sample_weight"):
        compare({"m": make_pipeline(StandardScaler(), KNeighborsRegressor())}, X, y, gamma=0, sample_weight=weights)


def test_in_threads_a_status_comes_from_its_own_fit():
    estimators = {
        "hurried": AdversarialRegressor(solver="native", max_iter=2),
        "lasso": Lasso(0.1),
        "certified": AdversarialRegressor(),
        "hurried lasso": Lasso(1e-4, max_iter=1, tol=1e-12),
    }
    X, y, _ = problem(0)
    with pytest.warns(ConvergenceWarning) as caught, parallel_config(backend="threading"):
        filters = list(warnings.filters)
        result = compare(estimators, X, y, gamma=0.1, cv=ONE_SPLIT, n_jobs=2)
        assert warnings.filters == filters
    assert result.records.status.tolist() == ["inexact", "optimal", "optimal", "inexact"]
    assert {str(warning.message).split(" on ")[0] for warning in caught} == {"hurried", "hurried lasso"}


def test_a_gap_decides_the_status_whatever_is_warned_of():
    class Hushed(AdversarialRegressor):
        def fit(self, X, y):
            with warnings.catch_warnings(action="ignore"):
                return super().fit(X, y)

    def grumble(X):
        warnings.warn("of something else", ConvergenceWarning, stacklevel=1)
        return X

    estimators = {
        "hushed": Hushed(solver="native", max_iter=2),
        "certified": make_pipeline(FunctionTransformer(grumble), AdversarialRegressor()),
    }
    X, y, _ = problem(0)
    with pytest.warns(ConvergenceWarning) as caught:
        result = compare(estimators, X, y, gamma=0.1, cv=ONE_SPLIT)
    assert result.records.status.tolist() == ["inexact", "optimal"]
    assert "hushed on split 0: The fit stopped at a relative duality gap" in str(caught[0].message)
