import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    SmoothAdversarialRegressor,
    compare,
)
from cvxreg.study import AtRadius, Comparison, Constant, Rows, Runner, Split, Study, Tuned

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 4)) * [1, 2, 0.5, 3]
Y = X @ [1, -1, 0, 0.3] + RNG.standard_normal(60)
FRAME = pd.DataFrame(X, RNG.permutation(60), list("abcd"))
GROUPS = np.arange(60) % 10


def worst_case(radius, budget=1.0, dual=1):
    """A scorer that finds the slopes by moving one row, whatever the model is."""

    def score(model, X, y, sample_weight=None):
        slopes = model.predict(X[0] + np.eye(X.shape[1])) - model.predict(X[:1])
        sizes = np.abs(model.predict(X) - y) + radius * np.linalg.norm(budget * slopes, dual)
        return -np.average(sizes**2, weights=sample_weight)

    return score


@pytest.mark.parametrize(("norm", "dual", "budget"), [(np.inf, 1, None), (2, 2, np.array([1, 0, 3, 0.5]))])
def test_every_model_meets_the_same_ball_on_x_itself(norm, dual, budget):
    estimators = {
        "own ball": AdversarialRegressor(gamma=0.3, norm=1, budget=[0, 0, 1, 1]),
        "pipeline": make_pipeline(StandardScaler(), AdversarialRegressor(gamma=0.1)),
        "search": GridSearchCV(Ridge(), {"alpha": [1, 30]}, cv=2),
        "mean": DummyRegressor(),
    }
    result = compare(estimators, X, Y, gamma=[0.2, 0.05], norm=norm, budget=budget, cv=3)
    assert len(result.records) == 4 * 2 * 3
    scoring = {str(radius): worst_case(radius, 1.0 if budget is None else budget, dual) for radius in (0, 0.2, 0.05)}
    scores = {name: cross_validate(model, X, Y, cv=3, scoring=scoring) for name, model in estimators.items()}
    for (name, gamma), rows in result.records.groupby(["method", "gamma"]):
        assert rows.split.tolist() == [0, 1, 2]
        np.testing.assert_allclose(rows.clean, -scores[name]["test_0"])
        np.testing.assert_allclose(rows.robust, -scores[name][f"test_{gamma}"])


def test_frames_named_budgets_and_sparse_matrices_agree_with_arrays():
    methods = {
        "ours": AtRadius(AdversarialRegressor()),
        "tuned": Tuned(Ridge(), [1e3, 1, 1e-9], cv=2, gamma=0.3),
        "constant": Constant(),
    }
    plain = compare(methods, X, Y, gamma=0.1, budget=[2, 0, 0, 1], cv=2).records.robust
    named = compare(methods, FRAME, pd.Series(Y, FRAME.index), gamma=0.1, budget={"d": 1, "a": 2}, cv=2)
    np.testing.assert_allclose(named.records.robust, plain, rtol=1e-5)
    compressed = compare(methods, sparse.csr_array(X), list(Y), gamma=0.1, budget=[2, 0, 0, 1], cv=2)
    np.testing.assert_allclose(compressed.records.robust, plain, rtol=1e-5)


def test_a_text_column_is_not_attacked():
    table = FRAME.assign(site=list("xy") * 30)
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough"), Ridge())
    coded = np.c_[X, table.site == "x", table.site == "y"]
    expected = compare({"m": Ridge()}, coded, Y, gamma=0.1, budget=[1, 1, 1, 1, 0, 0], cv=2).records.robust
    np.testing.assert_allclose(compare({"m": model}, table, Y, gamma=0.1, cv=2).records.robust, expected)


def test_at_radius_trains_for_the_studys_ball():
    ball = {"norm": 2, "budget": np.array([1, 0, 3, 0.5])}
    methods = {"each": AtRadius(AdversarialRegressor()), "fixed": AdversarialRegressor(gamma=0.2, **ball)}
    robust = compare(methods, X, Y, gamma=[0.05, 0.2], cv=2, **ball).summary.set_index(["gamma", "method"]).robust_mean
    assert robust[0.2, "each"] == robust[0.2, "fixed"]
    assert robust[0.05, "each"] != pytest.approx(robust[0.05, "fixed"], rel=1e-3)


def test_weights_count_like_repeated_rows():
    weights = np.random.default_rng(1).integers(0, 4, 60)
    copies = np.repeat(np.arange(60), weights)
    methods = {"ours": AdversarialRegressor(gamma=0.1), "ridge": Tuned(Ridge(), [9], cv=2), "constant": Constant()}
    weighted = compare(methods, X, Y, gamma=0.1, cv=[(np.arange(40), np.arange(40, 60))], sample_weight=weights)
    repeated = compare(methods, X[copies], Y[copies], gamma=0.1, cv=[(copies < 40, copies >= 40)])
    np.testing.assert_allclose(weighted.records.robust, repeated.records.robust, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*smallest:UserWarning")
def test_groups_reach_the_outer_and_the_inner_folds():
    methods = {
        "ours": AdversarialRegressorCV(gammas=[3, 0.3, 0.03], cv=3),
        "search": GridSearchCV(Ridge(), {"alpha": [1, 3, 10]}, cv=GroupKFold(3)),
    }
    result = compare(methods, X, Y, gamma=0.1, cv=2, groups=GROUPS)
    for name, model in methods.items():
        options = {"groups": GROUPS, "params": {"groups": GROUPS}, "scoring": worst_case(0.1)}
        expected = -cross_val_score(model, X, Y, cv=GroupKFold(2), **options)
        np.testing.assert_allclose(result.records.robust[result.records.method == name], expected)


@pytest.mark.parametrize(
    ("estimator", "parameter", "named"),
    [
        (Ridge(), "alpha", False),
        (Lasso(tol=1e-12), "alpha", False),
        (Ridge(), "alpha", True),
        (SmoothAdversarialRegressor("huber"), "gamma", False),
    ],
)
def test_tuning_agrees_with_a_grid_search_that_never_sees_the_test_rows(estimator, parameter, named):
    strengths = np.geomspace(300, 1e-4, 14) if isinstance(estimator, Ridge) else np.geomspace(3, 0.003, 8)
    y = np.r_[Y[:20], -Y[20:]]  # on the test rows the strongest penalty would be the best
    method = Tuned(estimator, strengths[::-1], parameter=parameter if named else None, cv=3)
    result = compare({"m": method}, X, y, gamma=[0.3, 2], cv=[(np.arange(20), np.arange(20, 60))])
    assert result.records.strength.nunique() == 2
    for row in result.records.itertuples():
        search = GridSearchCV(estimator, {parameter: strengths}, scoring=worst_case(row.gamma), cv=3)
        search.fit(X[:20], y[:20])
        assert row.robust == pytest.approx(-search.score(X[20:], y[20:]), rel=1e-4)


def test_the_default_strengths_run_from_the_constant_to_least_squares():
    methods = {"m": Tuned(Ridge(), cv=2), "constant": Constant(), "least squares": LinearRegression()}
    frontier = compare(methods, X, Y, gamma=3, cv=[(np.arange(40), np.arange(40, 60))]).frontier
    clean, _ = frontier["m"]
    assert clean[0] == pytest.approx(frontier["constant"][0][0], 1e-2)
    assert clean[-1] == pytest.approx(frontier["least squares"][0][0], 1e-3)


@pytest.mark.parametrize("columns", [30, 600])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_ridge_path_is_scikit_learns_on_wide_data(columns, fit_intercept):
    wide = np.random.default_rng(3).standard_normal((12, columns)) + 1
    ridge = Ridge(40, fit_intercept=fit_intercept)
    methods = {"path": Tuned(ridge, [40], cv=2), "plain": ridge}
    ours, theirs = compare(methods, wide, Y[:12], gamma=0.1, cv=2, sample_weight=1 + GROUPS[:12]).summary.robust_mean
    assert ours == pytest.approx(theirs, rel=1e-9)


def test_a_tuned_fit_that_stops_early_warns():
    method = Tuned(AdversarialRegressor(solver="native", max_iter=2), [0.1], cv=2)
    with pytest.warns(ConvergenceWarning, match="m on split 0"):
        compare({"m": method}, X, Y, gamma=0.1, cv=[(np.arange(40), np.arange(40, 60))])


def test_a_list_of_strengths_that_ends_too_soon_warns():
    with pytest.warns(UserWarning, match="m on split 0: The weakest strength, 1000,"):
        compare({"m": Tuned(Ridge(), [1e3, 1e4])}, X, Y, gamma=0, cv=[(np.arange(40), np.arange(40, 60))])


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(), AdversarialRegressor()], ids=repr)
def test_the_default_strengths_reach_the_optimum_on_collinear_columns(estimator):
    """As in spectra, the signal is a small difference between columns that are nearly the same."""
    rng = np.random.default_rng(2)
    signal = rng.standard_normal(60)
    columns = rng.standard_normal((60, 1)) + 1e-3 * np.c_[signal, -signal, rng.standard_normal(60)]
    y = signal + 0.3 * columns[:, 2] + 0.1 * rng.standard_normal(60)
    methods = {"tuned": Tuned(estimator, cv=2), "least squares": LinearRegression()}
    tuned, best = compare(methods, columns, y, gamma=0, cv=[(np.arange(40), np.arange(40, 60))]).summary.clean_mean
    assert tuned < 1.5 * best < 0.05


@pytest.mark.parametrize(
    ("cv", "widening"), [(KFold(4), (1 + 4 / 3) ** 0.5), (ShuffleSplit(9, test_size=15, random_state=0), 2)]
)
def test_interval_is_the_paired_t_interval_widened_for_overlap(cv, widening):
    result = compare({"z": Ridge(), "a": Ridge(30)}, X, Y, gamma=0.1, cv=cv)
    first, second = (result.records.query("method == @name").robust for name in "za")
    plain = stats.ttest_rel(second, first).confidence_interval()
    reference, other = result.summary.itertuples()
    assert (reference.method, reference.robust_difference, reference.robust_low) == ("z", 0, 0)
    assert (other.robust_mean, other.robust_std) == pytest.approx((np.mean(second), np.std(second)))
    assert other.robust_difference == pytest.approx(np.mean(plain))
    ends = np.array([other.robust_low, other.robust_high]) - other.robust_difference
    np.testing.assert_allclose(ends, widening * (np.array(plain) - np.mean(plain)))


def test_tables(tmp_path):
    result = compare({"ridge_1": Ridge(), "mean": Constant()}, X, Y, gamma=[0.1, 5], cv=3)
    latex = result.to_latex(tmp_path / "t.tex", caption="50% of gamma.csv at gamma = 5", label="tab:mine")
    assert (tmp_path / "t.tex").read_text(encoding="utf-8") == latex
    assert "\\caption{50\\% of gamma.csv at $\\gamma$ = 5}\n\\label{tab:mine}" in latex
    header, _, *rows = latex.split("\\toprule\n")[1].splitlines()[:6]
    assert header.startswith(r" $\gamma$") and r"robust - ridge\_1" in header
    bold = [["textbf" in cell for cell in row.split("&")[2:4]] for row in rows]
    assert bold == [[True, True], [False, False], [True, False], [False, True]]
    assert "$-$" in rows[-1]
    assert f"| {result.summary.robust_mean[0]:.4f} ± " in result.to_markdown(digits=4)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.to_csv())), result.summary, rtol=1e-5)


def test_saved_records_in_any_order_keep_each_error_beside_its_method(tmp_path):
    def halves(rows, seed):
        return Split(rows.take(slice(seed, 40)), rows.take(slice(40, 60)))

    study = Study({"constant": Constant(), "ridge": Ridge()}, halves, seeds=[0, 1], gammas=[0.1, 0.5])
    expected = study.run(Rows(X, Y), Runner(tmp_path)).to_markdown()
    by_method = [json.loads(path.read_text()) for path in sorted(tmp_path.rglob("*.json"))]
    assert sorted(Comparison.from_records(by_method).to_markdown().splitlines()) == sorted(expected.splitlines())


def test_test_columns_in_another_order_are_refused():
    split = Split(Rows(FRAME, Y), Rows(FRAME[list("dcba")], Y))
    with pytest.raises(ValueError, match="in the same order"):
        Study({"ridge": Tuned(Ridge())}, lambda *_: split, seeds=[0], gammas=[0.1]).run()


def test_a_number_of_folds_may_come_in_an_array():
    def records(cv):
        return compare({"ridge": Tuned(Ridge(), cv=cv)}, X, Y, gamma=0.1, cv=cv, groups=GROUPS).records

    assert records(np.array(2)).equals(records(2))
    with pytest.raises(ValueError, match="cv"):
        records(np.array(2.5))


def test_one_split_has_a_difference_but_no_interval():
    result = compare({"a": Ridge(), "b": Constant()}, X, Y, gamma=0.1, cv=ShuffleSplit(1, random_state=0))
    assert result.summary.robust_difference[1] > 0 and result.summary.robust_low.isna().all()
    assert "nan" not in result.to_markdown() + result.to_csv()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": {}}, "non-empty dict"),
        ({"estimators": [Ridge()]}, "non-empty dict"),
        ({"estimators": {"rbf": SVR()}}, "rbf on split 0 failed.*affine"),
        ({"estimators": {"kernel": AdversarialKernelRegressor()}}, "not affine"),
        ({"gamma": []}, "at least one gamma"),
        ({"gamma": [0.1, 0.1]}, "none twice"),
        ({"gamma": -1}, "gamma must be"),
        ({"norm": 0.5}, "norm must be"),
        ({"budget": [1, 2]}, "budget must hold"),
        ({"y": Y[:50]}, "inconsistent numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"estimators": {"ridge": Ridge()}, "X": X, "y": Y, "gamma": 0.1} | arguments)


def test_a_wrapper_refuses_what_it_cannot_handle():
    with pytest.raises(ValueError, match="AtRadius takes"):
        AtRadius(SVR())
    with pytest.raises(ValueError, match="give both parameter and strengths"):
        Tuned(SVR())
