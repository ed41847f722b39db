import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit

from cvxreg.study import Tuned

COMPARE = "compare field.csv --target crop --id plot --folds 2"
FEATURES = ["rain", "nitrogen", "heat"]


def table(output):
    return pd.read_csv(io.StringIO(output.out), index_col="method")


def standardised(field, splits):
    """Each split's sides in the training side's standard deviations, and those deviations."""
    numbers = field[[*FEATURES, "crop"]]
    for train, test in ShuffleSplit(splits, test_size=0.25, random_state=0).split(field):
        scales = numbers.iloc[train].std(ddof=0)
        scaled = (numbers - numbers.iloc[train].mean()) / scales
        yield scaled.iloc[train], scaled.iloc[test], scales


def robust_error(model, rows, radii):
    return np.mean((np.abs(model.predict(rows[FEATURES]) - rows.crop) + np.sum(radii * np.abs(model.coef_))) ** 2)


def test_it_learns_on_each_splits_training_rows(cli, field):
    losses = "--loss absolute --loss huber(delta=1),lp(p=3)"
    result = table(cli(f"{COMPARE} --gamma 0.1 --no-tune --repeats 2 --format csv --plot t.svg {losses}"))
    added = [f"{m} {loss}" for loss in ("Absolute", "Huber(delta=1)", "Lp(p=3)") for m in ("adversarial", "smooth")]
    assert list(result.index[3:]) == [*added, "lasso (CV)", "ridge (CV)", "constant"]
    assert list(result.columns[:5]) == ["gamma", "clean_mean", "clean_std", "robust_mean", "robust_std"]
    robust, constant = [], []
    for train, test, scales in standardised(field, 2):
        lasso = Lasso(0.05, tol=1e-12).fit(train[FEATURES], train.crop)
        robust.append(robust_error(lasso, test, 0.1) * scales.crop**2)
        constant.append(np.mean(test.crop**2) * scales.crop**2)
    assert list(result.loc["smooth l2"].iloc[3:5]) == pytest.approx([np.mean(robust), np.std(robust)], rel=1e-3)
    assert result.clean_mean["constant"] == pytest.approx(np.mean(constant), rel=1e-5)


@pytest.mark.parametrize("tune", [False, True])
def test_ridge_meets_the_same_tolerances_and_is_tuned_for_them_unless_told_not_to(cli, field, few_methods, tune):
    result = table(
        cli(f"{COMPARE} --repeats 1 --format csv --tolerance rain=60 nitrogen=0.02 {'--no-tune' * (not tune)}")
    )
    ((train, test, scales),) = standardised(field, 1)
    radii = np.array([60, 0.02, 0]) / scales[FEATURES].to_numpy()
    # In units of its tolerance each column has the same penalty. The exact one gets a unit that leaves it next to none.
    units = np.maximum(radii, 1e-5)
    train, test = (rows / [*units, 1] for rows in (train, test))
    radii = radii / units
    search = GridSearchCV(
        Ridge(solver="svd"),
        {"alpha": np.geomspace(1e4, 1e-2, 40)},
        scoring=lambda model, X, y: -robust_error(model, X.assign(crop=y), radii * tune),
        cv=KFold(2, shuffle=True, random_state=0),
    )
    scores = search.fit(train[FEATURES], train.crop).cv_results_["mean_test_score"]
    # A search promises a strength whose score is within 1% of the best, and only a tuned table shows which.
    alphas = search.param_grid["alpha"][scores >= 1.01 * scores.max()]
    if tune:
        alphas = [result.strength["ridge (CV)"]]
        search.set_params(param_grid={"alpha": alphas}).fit(train[FEATURES], train.crop)
        assert search.best_score_ >= 1.01 * scores.max()
        assert result.duality_gap["ADV-SQ"] <= 1e-6
    errors = [
        robust_error(Ridge(alpha, solver="svd").fit(train[FEATURES], train.crop), test, radii) for alpha in alphas
    ]
    assert set(result.gamma) == {1}
    assert 0.9999 * min(errors) <= result.robust_mean["ridge (CV)"] / scales.crop**2 <= 1.0001 * max(errors)


@pytest.mark.parametrize("option", ["group", "order"])
def test_groups_and_order_govern_the_splits_and_the_tuning(cli, field, monkeypatch, option):
    field.assign(year=np.arange(40) % 8).to_csv("field.csv", index=False)
    fitted_on = []
    path_maker = Tuned._path_maker

    def watched(*settings):
        make_path = path_maker(*settings)
        return lambda rows, held_out: fitted_on.append(list(rows.groups)) or make_path(rows, held_out)

    monkeypatch.setattr(Tuned, "_path_maker", watched)
    out = cli(f"{COMPARE} --gamma 0.1 --no-tune --repeats 1 --{option} year").out
    assert {"group": "1 grouped split,", "order": "1 forward split,"}[option] in out
    assert len(fitted_on) == 2 * 3
    for years in fitted_on:
        counts = pd.Series(years).value_counts()
        assert set(counts) == {5}
        assert option == "group" or sorted(counts.index) == sorted(set(fitted_on[0]))[: len(counts)]


def test_latex_is_ready_for_a_paper(cli, field):
    out = cli(f"{COMPARE} --gamma 0.1 --no-tune --repeats 1 --format latex").out
    assert all(part in out for part in (r"\caption{", r"\label{tab:", r"$\gamma$", r"\textbf{"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss absolute --loss absolute", "Give each --loss once"),
        ("--loss huber --loss lp --loss-param p=3", "--loss-param needs --loss, given once"),
        ("--loss-param p=3", "--loss-param needs --loss"),
        ("--tau 2", "--tau needs --no-tune"),
        ("--group site", "only 1 value of --group"),
    ],
)
def test_what_would_be_dropped_in_silence_is_refused(cli, field, options, message):
    field.assign(site=np.arange(40) % 2).to_csv("field.csv", index=False)
    assert message in cli(f"{COMPARE} {options}", fails=True)
