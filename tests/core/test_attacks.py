"""Budgets by name, attacks on a pipeline's raw input, and the robust error of any loss."""

import itertools
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.signal import savgol_filter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor

from cvxreg import AdversarialRegressor, AdversarialRegressorCV, attack, robust_loss, robust_mse, robust_scorer
from cvxreg.losses import Loss, Pinball

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal([5, 200, 0, 1], [1, 30, 0.1, 2], (40, 4)), index=range(9, 49), columns=list("abcd"))
y = X.to_numpy() @ [1, 0.05, -8, 0.5] + rng.standard_normal(40)
BUDGET = {"c": 0.02, "a": 0.3, "b": 3}


def worst_corner(model, X, budget, loss=np.square):
    """The worst mean loss over the corners of the box, by trying them all."""
    corners = itertools.product(*([-size, size] for size in budget.values()))
    moved = (
        X.assign(**{name: X[name] + move for name, move in zip(budget, corner, strict=True)}) for corner in corners
    )
    return np.max([loss(np.ravel(model.predict(rows)) - y) for rows in moved], axis=0).mean()


class Shifted(Loss):
    def expression(self, residual):
        return cp.square(cp.pos(residual - 1)) + 3 * cp.neg(residual - 1)


class Linex(Loss):
    def value(self, residual):
        return np.exp(residual - 0.5) - residual


@pytest.mark.parametrize("loss", [Pinball(0.9), Shifted(), Linex()], ids=repr)
def test_robust_loss_is_the_worst_corner(loss):
    model = Ridge().fit(X, y)
    expected = worst_corner(model, X, BUDGET, loss.value)
    assert robust_loss(model, X, y, loss, gamma=1, budget=BUDGET) == pytest.approx(expected)
    assert robust_scorer(1, budget=BUDGET, loss=loss)(model, X, y) == pytest.approx(-expected)


def test_the_scorer_names_its_target_loss_and_checks_it_at_once():
    model = Ridge().fit(X, y)
    scorer = pickle.loads(pickle.dumps(robust_scorer(0.1, loss="absolute")))
    assert scorer(model, X, y) == pytest.approx(-worst_corner(model, X, dict.fromkeys("abcd", 0.1), np.abs))
    assert repr(scorer) == "robust_scorer(0.1, norm=inf, loss='absolute')"
    assert scorer != robust_scorer(0.1)
    with pytest.raises(ValueError, match="loss must be"):
        robust_scorer(0.1, loss="r2")


@pytest.mark.parametrize("budget", [BUDGET, pd.Series(BUDGET)], ids=["dict", "Series"])
def test_a_budget_by_name_is_the_array(Estimator, budget):
    named = Estimator(gamma=1, budget=budget).fit(X, y)
    plain = Estimator(gamma=1, budget=[0.3, 3, 0.02, 0]).fit(X, y)
    assert_allclose(named.predict_bounds(X), plain.predict_bounds(X))
    other = Estimator(gamma=1, budget=[9, 9, 9, 9]).fit(X, y)
    assert robust_mse(other, X, y, budget=budget) == pytest.approx(worst_corner(other, X, BUDGET))


def test_names_reach_the_folds():
    def scores(budget, attacked):
        model = AdversarialRegressorCV(gammas=[0, 1], budget=budget, scoring=robust_scorer(1, budget=attacked))
        return model.fit(X, y).cv_scores_

    assert_allclose(scores(BUDGET, {"d": 1}), scores([0.3, 3, 0.02, 0], [0, 0, 0, 1]))


@pytest.mark.parametrize(
    ("rows", "budget", "message"),
    [
        (X, {"water": 1}, "'water'"),
        (X, {"a": -1}, "non-negative"),
        (X, {"a": "much"}, "one number"),
        (X, pd.Series([1, 2], ["a", "a"]), "more than once"),
        (X.to_numpy(), {"a": 1}, "no names"),
    ],
)
def test_a_bad_budget_is_named(rows, budget, message):
    with pytest.raises(ValueError, match=message):
        AdversarialRegressor(budget=budget).fit(rows, y)


class Doubled(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


AFFINE = {
    "scaler": make_pipeline(StandardScaler(), AdversarialRegressor(norm=2)),
    "selection": make_pipeline(MinMaxScaler(), "passthrough", SelectKBest(f_regression, k=2), Ridge()),
    "pca": make_pipeline(StandardScaler(), make_pipeline(PCA(3), Ridge())),
    "pls": PLSRegression(2),
    "filter": make_pipeline(FunctionTransformer(lambda X: savgol_filter(X, 3, 1)), Ridge()),
    "target": TransformedTargetRegressor(Ridge(), transformer=StandardScaler()),
    "search": GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 9]}, cv=2),
    "stateless": make_pipeline(Doubled(), Ridge()),
    "curved in an exact column": make_pipeline(FunctionTransformer(lambda X: X.assign(d=np.sin(X.d))), Ridge()),
    "times an exact column": make_pipeline(FunctionTransformer(lambda X: X.assign(e=X.a * X.d)), Ridge()),
}


@pytest.mark.parametrize("name", AFFINE)
def test_the_input_is_attacked_through_any_affine_model(name):
    model = AFFINE[name].fit(X, y)
    expected = worst_corner(model, X, BUDGET)
    assert robust_mse(model, X, y, gamma=1, budget=BUDGET, on="input") == pytest.approx(expected, rel=1e-9)
    moved = attack(model, X, y, gamma=1, budget=BUDGET, on="input")
    assert np.mean((np.ravel(model.predict(moved)) - y) ** 2) == pytest.approx(expected, rel=1e-9)
    assert ((moved - X).abs().max() <= np.array([0.3, 3, 0.02, 0]) * (1 + 1e-9)).all()


def test_levels_and_missing_values_stay_as_they_are():
    table = X.assign(site=list("uv") * 20, a=X.a.mask(X.d > 2))
    columns = make_column_transformer((OneHotEncoder(), ["site"]), remainder=SimpleImputer())
    model = make_pipeline(columns, Ridge()).fit(table, y)
    expected = worst_corner(model, table, dict.fromkeys("abcd", 0.1))
    assert robust_mse(model, table, y, gamma=0.1, on="input") == pytest.approx(expected)
    moved = attack(model, table, y, gamma=0.1, on="input")
    assert moved.site.equals(table.site)
    assert moved.isna().equals(table.isna())
    with pytest.raises(ValueError, match="'site' does not hold numbers"):
        robust_mse(model, table, y, gamma=1, budget={"site": 1}, on="input")


CURVED = {
    "squares": make_pipeline(PolynomialFeatures(), Ridge()),
    "products": make_pipeline(PolynomialFeatures(interaction_only=True), Ridge()),
    "unit rows": make_pipeline(Normalizer(), Ridge()),
    "clipped": make_pipeline(MinMaxScaler(clip=True), Ridge()),
    "codes": make_pipeline(OneHotEncoder(), Ridge()),
    "log target": TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
    "link": PoissonRegressor(solver="newton-cholesky"),
    "tree": DecisionTreeRegressor(max_depth=2),
}


@pytest.mark.parametrize("name", CURVED)
@pytest.mark.parametrize(("rows", "gamma"), [(40, 1e-6), (2, 5)])
def test_a_model_that_is_not_affine_is_refused(name, rows, gamma):
    model = CURVED[name].fit(X, y)
    with pytest.raises(ValueError, match="not affine"):
        robust_mse(model, X[:rows], y[:rows], gamma=gamma, on="input")


def test_a_wide_scaled_model_needs_no_prediction_for_each_column():
    wide = np.random.default_rng(1).integers(0, 3, (40, 5000)).astype(np.float32)
    seen = []
    counter = FunctionTransformer(lambda rows: seen.append(rows.shape[0]) or rows)
    model = make_pipeline(counter, MaxAbsScaler(), Ridge()).fit(wide, y)
    reach = 0.1 * np.linalg.norm(model[-1].coef_ / model[1].scale_)
    expected = np.mean((np.abs(model.predict(wide) - y) + reach) ** 2)
    assert robust_mse(model, sparse.csr_array(wide), y, gamma=0.1, norm=2, on="input") == pytest.approx(expected, 1e-4)
    assert sum(seen) < 500


def test_a_pipeline_has_no_radius_in_the_units_of_its_input():
    model = make_pipeline(StandardScaler(), AdversarialRegressor()).fit(X, y)
    with pytest.raises(ValueError, match="pass gamma"):
        robust_mse(model, X, y, on="input")
    with pytest.raises(ValueError, match="set_output"):
        robust_mse(model, X, y, budget=BUDGET)
    with pytest.raises(ValueError, match='on="input"'):
        attack(model, X, y)
    with pytest.raises(ValueError, match="on must be"):
        robust_mse(model, X, y, on="raw")


def test_a_last_transformer_without_state():
    model = make_pipeline(Doubled(), Ridge()).fit(X, y)
    expected = worst_corner(model, X, dict.fromkeys("abcd", 0.05))
    assert robust_mse(model, X, y, gamma=0.1, on="features") == pytest.approx(expected)


@pytest.mark.parametrize("model", [Ridge(), AdversarialRegressor(), make_pipeline(PCA(3), Ridge())], ids=repr)
def test_a_polars_frame_gives_a_polars_frame(model):
    frame = pl.DataFrame(X.to_dict("list"))
    moved = attack(model.fit(frame, y), frame, y, gamma=1, budget=BUDGET, on="input")
    assert moved.columns == list("abcd")
    assert_allclose(moved.to_numpy(), attack(model, X, y, gamma=1, budget=BUDGET, on="input"))


def test_a_null_in_a_polars_frame_stays_null():
    frame = pl.DataFrame(X.assign(a=X.a.mask(X.d > 2)).to_dict("list")).fill_nan(None)
    model = make_pipeline(SimpleImputer(), Ridge()).fit(frame, y)
    assert attack(model, frame, y, gamma=0.1, on="input")["a"].is_null().to_list() == list(X.d > 2)


def test_a_model_predicts_from_its_attacked_polars_frame():
    frame = pl.DataFrame(X.to_dict("list"))
    model = AdversarialRegressor(gamma=0.1).fit(frame, y)
    assert np.mean((model.predict(attack(model, frame, y)) - y) ** 2) == pytest.approx(model.objective_)


WEIGHTS = np.arange(1.0, 41.0)


def weighted_scores():
    scores = []
    for train, test in KFold(2).split(X):
        model = Ridge().fit(X.iloc[train], y[train], WEIGHTS[train])
        scores.append(-robust_mse(model, X.iloc[test], y[test], gamma=0.1, sample_weight=WEIGHTS[test]))
    return scores


def test_the_scorer_takes_weights_in_a_dict_of_scorers():
    """As scikit-learn's own scorers do. In version 1.6 a search gives none of them the weights."""
    scoring = {"robust": robust_scorer(0), "plain": "neg_mean_squared_error"}
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, scoring=scoring, refit=False, cv=2)
    search.fit(X, y, sample_weight=WEIGHTS)
    assert search.cv_results_["mean_test_robust"] == pytest.approx(search.cv_results_["mean_test_plain"])


def test_the_scorer_follows_metadata_routing():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        robust_scorer(0.1).set_score_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True)
        scorer = pickle.loads(pickle.dumps(robust_scorer(0.1).set_score_request(sample_weight=True)))
        result = cross_validate(model, X, y, scoring=scorer, cv=2, params={"sample_weight": WEIGHTS})
        assert_allclose(result["test_score"], weighted_scores())
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(model, X, y, scoring=robust_scorer(0.1), cv=2, params={"sample_weight": WEIGHTS})


@pytest.mark.parametrize("name", ["tree", "link"])
def test_a_model_that_is_not_linear_has_no_features_to_attack(name):
    with pytest.raises(ValueError, match="has no coef_ or is not linear"):
        robust_mse(CURVED[name].fit(X, y), X, y, gamma=0.1, on="features")
