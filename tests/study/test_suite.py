"""`Tuned` with a grid against scikit-learn's search, and the suite's statistics against their definitions."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, compare, robust_mse, robust_scorer
from cvxreg.losses import Huber
from cvxreg.study import Constant, Rows, Runner, Split, Study, SuiteComparison, Tuned, compare_suite

BASELINES = {"least squares": LinearRegression(), "ridge": Ridge(5), "constant": Constant()}


def simulated(seed, n=40):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3)) * [1, 10, 0.1] + [0, 50, -3]
    return X, X @ [1, 0.1, 2] + rng.standard_t(2, n)


def halves(rows, seed):
    return Split(rows.take(slice(30)), rows.take(slice(30, None)))


def from_errors(**errors):
    """Each method's errors on the data sets, of which the first method is the reference."""
    rows = [(name, k, error) for name, values in errors.items() for k, error in enumerate(values)]
    records = pd.DataFrame(rows, columns=["method", "dataset", "robust"]).assign(gamma=0.1)
    return SuiteComparison(records, next(iter(errors)))


def test_a_grid_is_tuned_for_each_radius_as_grid_search_would(tmp_path):
    X, y = simulated(3)
    estimator = SmoothAdversarialRegressor(Huber())
    strengths, grid = [0.3, 0.03, 0], {"loss__delta": [0.1, 10], "tau": [1, 3]}
    study = Study({"m": Tuned(estimator, strengths, param_grid=grid, cv=2)}, halves, seeds=[0], gammas=[0, 3])
    result = study.run(Rows(X, y), Runner(tmp_path))
    for row in result.records.itertuples():
        scorer = robust_scorer(gamma=row.gamma)
        search = GridSearchCV(estimator, grid | {"gamma": strengths}, scoring=scorer, cv=2).fit(X[:30], y[:30])
        place = search.cv_results_["params"].index(row.params | {"gamma": row.strength})
        assert search.cv_results_["mean_test_score"][place] == pytest.approx(search.best_score_, rel=1e-4)
        model = clone(estimator).set_params(gamma=row.strength, **row.params).fit(X[:30], y[:30])
        assert row.robust == pytest.approx(robust_mse(model, X[30:], y[30:], gamma=row.gamma), rel=1e-4)
        assert row.tau == row.params["tau"]
        for table in (result.to_markdown(), result.to_latex(), result.to_csv()):
            assert f"delta={row.params['loss__delta']}, tau={row.tau:g} (1/1)" in table
    assert result.records.params[0] != result.records.params[1]
    assert estimator.loss.delta == 0.2
    assert study.run(Rows(X, y), Runner(tmp_path)).to_markdown() == result.to_markdown()  # from the saved records


def test_tuned_smooth_l2_is_scikit_learns_lasso_over_a_grid():
    grid, gammas = {"fit_intercept": [False, True]}, np.array([8, 2, 0.5, 0.1])
    methods = {
        "ours": Tuned(SmoothAdversarialRegressor(), gammas, param_grid=grid, cv=2),
        "theirs": Tuned(Lasso(tol=1e-9), gammas / 2, parameter="alpha", param_grid=grid, cv=2),
    }
    result = compare_suite(methods, {"a": simulated(1)}, gamma=0.5, cv=[(range(30), range(30, 40))])
    ours, theirs = result.records.itertuples()
    assert (ours.params, ours.strength) == (theirs.params, 2 * theirs.strength)
    assert ours.robust == pytest.approx(theirs.robust, rel=1e-4)


@pytest.mark.parametrize(
    ("estimator", "grid", "message"),
    [
        (AdversarialRegressor(), {"gamma": [1]}, "sets gamma"),
        (AdversarialRegressor(), {"norm": [2]}, "sets norm"),
        (AdversarialRegressor(Huber()), {"loss__width": [1]}, "no parameter 'width'"),
        (Ridge(), {"positive": [False, True]}, "positive=True"),
    ],
)
def test_a_grid_that_would_be_ignored_is_refused(estimator, grid, message):
    with pytest.raises(ValueError, match=message):
        Tuned(estimator, param_grid=grid)


def test_the_statistics_are_those_of_their_definitions():
    """Without the package, pandas or SciPy: ridge's normal equations, a table of t, and every pattern of signs."""
    datasets = {f"set {9 - k}": simulated(k) for k in range(8)}
    alphas = {"strong": 40.0, "weak": 1e-3, "middle": 5.0, "huge": 1e3}
    methods = {name: Ridge(alpha) for name, alpha in alphas.items()}
    summary = compare_suite(methods, datasets, gamma=[0.3, 0], reference="weak", cv=2).summary

    def error(X, y, alpha, gamma):
        total = 0
        for train, test in KFold(2).split(X):
            Z, z = (X - X[train].mean(0)) / X[train].std(0), (y - y[train].mean()) / y[train].std()
            w = np.linalg.solve(Z[train].T @ Z[train] + alpha * np.eye(3), Z[train].T @ z[train])
            total += np.mean((abs(Z[test] @ w - z[test]) + gamma * abs(w).sum()) ** 2)
        return total

    assert list(zip(summary.gamma, summary.method, strict=True)) == list(itertools.product([0.3, 0], alphas))
    for gamma in (0.3, 0):
        rows = summary[summary.gamma == gamma].set_index("method")
        raw = {}
        for name in ("strong", "middle", "huge"):
            d = np.log([error(*data, alphas[name], gamma) / error(*data, 1e-3, gamma) for data in datasets.values()])
            half = 2.364624 * d.std(ddof=1) / math.sqrt(8)
            expected = [*np.exp(d.mean() + np.array([0, -half, half])), sum(d < 0), sum(d > 0)]
            assert rows.loc[name, "ratio":"losses"].tolist() == pytest.approx(expected, rel=1e-6)
            ranks = 1 + np.argsort(np.argsort(abs(d)))
            sums = np.array(list(itertools.product([-1, 1], repeat=8))) @ ranks
            raw[name] = np.mean(abs(sums) >= abs(np.sign(d) @ ranks))
        highest = 0
        for k, name in enumerate(sorted(raw, key=raw.get)):
            highest = max(highest, min(1, (3 - k) * raw[name]))
            assert rows.p_value[name] == pytest.approx(highest)
        assert math.isnan(rows.p_value["weak"])


def test_a_solvers_last_digits_win_nothing():
    same, partly = (
        from_errors(a=[1] * 8, same=[1 - 1e-9] * 8, partly=[1 - 1e-9] * 5 + [0.5, 0.6, 0.7])
        .summary.iloc[1:]
        .itertuples()
    )
    assert (same.ratio, same.wins, same.losses, same.p_value) == (1, 0, 0, 1)
    assert (partly.wins, partly.p_value) == (3, 2 * 2 / 2**3)


def test_one_data_set_gives_no_interval():
    result = from_errors(a=[2], b=[1])
    row = result.summary.iloc[1]
    assert (row.ratio, row.wins, row.p_value) == (0.5, 1, 1) and math.isnan(row.low)
    assert "nan" not in result.to_markdown()


def test_errors_of_zero_tie_with_each_other_and_beat_the_rest():
    tie, loser = from_errors(a=[1e-31, 1, 1], tie=[1e-29, 2, 4], loser=[1, 2, 4]).summary.iloc[1:].itertuples()
    assert (tie.ratio, tie.losses) == (pytest.approx(2), 2)
    assert (loser.ratio, loser.losses, loser.p_value) == (math.inf, 3, 0.5)
    for errors in ([-1, 1], [1]):
        with pytest.raises(ValueError, match="Ratios need"):
            _ = from_errors(a=[1, 1], b=errors).summary


def test_any_container_and_any_units_give_the_same_errors():
    X, y = simulated(0)
    frame = pd.DataFrame(X, index=range(40, 0, -1), columns=list("abc"))
    datasets = {
        "array": (X, y),
        "units": (X * [1e-9, 1, 1e9] + [0, 1e4, 0], 7 * y - 100),
        "lists": (X.tolist(), y.tolist()),
        "pandas": (frame, pd.Series(y, frame.index)),
        "polars": (pl.DataFrame(X, schema=list("abc")), pl.Series(y)),
        "sparse": (sparse.csr_array(X), y),
        "constant column": (np.c_[X, np.full(40, 0.1)], y),
    }
    budget = dict.fromkeys(datasets, (1, 0, 2)) | {"pandas": {"c": 2, "a": 1}, "constant column": [1, 0, 2, 1]}
    methods = {"ridge": Ridge(5, tol=1e-12), "constant": Constant()}
    records = compare_suite(methods, datasets, gamma=0.1, budget=budget, cv=2).records
    errors = records.robust.to_numpy().reshape(len(datasets), -1)
    np.testing.assert_allclose(errors, errors[[0] * len(errors)], rtol=1e-6)
    assert set(records) == {*compare(methods, X, y, gamma=0.1, cv=2).records, "dataset"}


def test_weights_count_as_repeated_rows_and_groups_stay_whole():
    X, y = simulated(0)
    counts, groups = 1 + np.arange(40) % 3, np.arange(40) % 2
    datasets = {"weighted": (X, y), "repeated": (X.repeat(counts, axis=0), y.repeat(counts))}
    weights = {"weighted": counts, "repeated": None}
    by_set = {"weighted": groups, "repeated": groups.repeat(counts)}
    result = compare_suite(BASELINES, datasets, gamma=0.1, cv=GroupKFold(2), groups=by_set, sample_weight=weights)
    np.testing.assert_allclose(result.ratios.weighted, result.ratios.repeated)
    clean = result.records.groupby(["method", "dataset"]).clean.mean()
    ratio = replace(result, error="clean", reference="constant").ratios.weighted[0.1, "ridge"]
    assert ratio == pytest.approx(clean["ridge", "weighted"] / clean["constant", "weighted"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reference": "lasso"}, "reference"),
        ({"datasets": {}}, "non-empty dict"),
        ({"datasets": {"short": (np.eye(9), [1, 2])}}, "Data set 'short'"),
        ({"groups": {"other": None}}, "data sets' names"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        compare_suite(**{"estimators": BASELINES, "datasets": {"a": simulated(0)}, "gamma": 0.1} | changes)


def test_names_stay_text_in_the_tables(tmp_path):
    result = from_errors(**{"a_$|": [1, 2], "50% *b*": [0.5, 1]})
    assert r"| 50% \*b\* | 0.500" in result.to_markdown(tmp_path / "t.md") == (tmp_path / "t.md").read_text("utf-8")
    assert r"50\% {*}b{*}" in result.to_latex() and r"over that of a\_\$\textbar{}" in result.to_latex()
