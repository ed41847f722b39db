"""The commands and model files with a `PredictionLoss`, on simulated data."""

import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import PoissonRegressor, TweedieRegressor
from sklearn.metrics import mean_poisson_deviance, mean_tweedie_deviance
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict

import cvxreg
from cvxreg.cli import main
from cvxreg.losses import Poisson, load_loss
from cvxreg.pipeline.table import TablePipeline

MINE = """
import numpy as np
from cvxreg.losses import PredictionLoss

class Tweedie(PredictionLoss):
    def value(self, prediction, y):
        return 2 * np.exp(prediction / 2) + 2 * y * np.exp(-prediction / 2) - 4 * np.sqrt(y)
    def inverse_link(self, prediction):
        return np.e ** prediction

class Capped(Tweedie):
    def inverse_link(self, prediction):
        return np.exp(np.minimum(prediction, 50))

class Odds(Tweedie):
    def inverse_link(self, prediction):
        return np.exp(prediction) / (1 + np.exp(prediction))

class Plain(PredictionLoss):
    def value(self, prediction, y):
        return (prediction - y) ** 2 / (1 + y)
"""
FEATURES = ["age", "dose"]
FIT = "fit d.csv --target y -o m.json"


def saved(X, y):
    X.assign(y=y).to_csv("d.csv", index=False)
    return X, y


@pytest.fixture
def counts(cli):
    Path("mine.py").write_text(MINE)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal([50, 0.2], [12, 0.05], (60, 2)), columns=FEATURES)
    return saved(X, rng.poisson(np.exp(0.05 * X.age - 8 * X.dose)).astype(float))


def table_of(run):
    return pd.read_csv(io.StringIO(run.out))


def figure(run, label):
    return float(re.search(rf"(?m)^{re.escape(label)} +(\S+)$", run.out)[1])


@pytest.mark.parametrize(
    ("loss", "target", "link"),
    [
        ("poisson", lambda y: y, np.exp),
        ("gamma", lambda y: y + 0.5, np.exp),
        ("logistic", lambda y: y / y.max(), expit),
        ("censored(upper=5)", lambda y: np.minimum(y, 5), lambda p: p),
        ("mine.py:Tweedie", lambda y: y, np.exp),
    ],
)
@pytest.mark.parametrize("gamma", [0.1, "auto"])
def test_fit_and_predict_agree_with_python_on_the_target_as_it_is(cli, counts, loss, target, link, gamma):
    X, y = saved(counts[0], target(counts[1]))
    report = cli(f"{FIT} --loss {loss} --gamma {gamma}").out
    assert ("behind the loss's link" in report) != loss.startswith("censored") and "left in its own units" in report
    Z = (X - X.mean()) / X.std(ddof=0)
    model = cvxreg.AdversarialRegressor(load_loss(loss), gamma=gamma).fit(Z, y)
    p, t = Z @ model.coef_ + model.intercept_, model.gamma_ * np.abs(model.coef_).sum()
    assert t > 0
    assert_allclose(table_of(cli("predict m.json d.csv")).T, [link(p), link(p - t), link(p + t)], rtol=1e-4)


def test_the_report_has_the_deviances_of_scikit_learn(cli, counts):
    X, y = counts
    run = cli(f"{FIT} --loss poisson --gamma 0 --out-of-fold o.csv --plot p.svg")
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
    held_out = cross_val_predict(theirs, X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert_allclose(pd.read_csv("o.csv").prediction, held_out, rtol=1e-4)
    expected = {
        "training, clean": mean_poisson_deviance(y, theirs.fit(X, y).predict(X)) / 2,
        "always predicting the best constant": mean_poisson_deviance(y, np.full(60, y.mean())) / 2,
        "mean Poisson loss": mean_poisson_deviance(y, held_out) / 2,
        "RMSE": np.sqrt(np.mean((held_out - y) ** 2)),
        "(intercept)": theirs.intercept_,
    }
    assert {label: figure(run, label) for label in expected} == pytest.approx(expected, rel=1e-3)
    assert "no better" not in run.err


@pytest.mark.parametrize("options", ["--tune-for 0.2 --folds 2", "--kernel rbf --gamma 0.01 --folds 2"])
def test_evaluate_measures_the_ranges_and_intervals_that_predict_gives(cli, counts, options):
    _, y = counts
    cli(f"{FIT} --loss poisson --coverage 0.8 {options}")
    rows = table_of(cli("predict m.json d.csv"))
    result = json.loads(cli("evaluate m.json d.csv --json").out)
    q = json.loads(Path("m.json").read_text())["preprocessing"]["calibration"]["quantile"]
    assert_allclose(rows.lower * rows.upper, rows.prediction**2)
    assert (rows.upper > rows.prediction).all() and rows.prediction.mean() == pytest.approx(y.mean(), rel=0.2)
    assert np.isclose(abs(rows.prediction - y), q).any()
    ends = rows[["lower", "upper"]].to_numpy().T
    assert result["constant_mse"] == pytest.approx(y.var(), rel=0.05)
    assert result["clean_loss"] == pytest.approx(mean_poisson_deviance(y, rows.prediction) / 2)
    [robust], [interval] = result["robust"], result["intervals"]
    assert robust["robust_mse"] == pytest.approx(((ends - y) ** 2).max(axis=0).mean())
    deviances = ends - y + y * np.log(np.maximum(y, 1e-300) / ends)
    assert robust["robust_loss"] == pytest.approx(deviances.max(axis=0).mean())
    assert interval["half_width"] == pytest.approx((rows.interval_upper - rows.interval_lower).mean() / 2)
    assert interval["clean_coverage"] == pytest.approx(np.mean((rows.interval_lower <= y) & (y <= rows.interval_upper)))
    assert interval["attacked_coverage"] == pytest.approx(np.mean(abs(rows.prediction - y) <= q), abs=0.02)


def test_a_metric_is_taken_through_the_link_or_refused(cli, counts):
    X, y = counts
    cli(f"{FIT} --loss mine.py:Tweedie --gamma 0")
    means = TweedieRegressor(power=1.5, alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y).predict(X)
    expected = {"absolute": abs(means - y).mean(), "mine.py:Tweedie": mean_tweedie_deviance(y, means, power=1.5) / 2}
    for metric, error in expected.items():
        result = json.loads(cli(f"evaluate m.json d.csv --json --plot p.svg --metric {metric}").out)
        assert result["clean_loss"] == pytest.approx(error, rel=1e-4)
    assert "another link" in cli("evaluate m.json d.csv --metric censored", fails=True)


def test_the_path_starts_where_the_poisson_lasso_vanishes(cli, counts):
    X, y = counts
    lines = cli("path d.csv --target y --loss poisson --method smooth --plot p.svg").out.splitlines()
    slopes = ((X - X.mean()) / X.std(ddof=0)).T @ y / len(y)
    assert float(lines[2].split()[0]) == pytest.approx(slopes.abs().max(), rel=1e-3)


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} --loss poisson --coverage 0.8",
        f"{FIT} --loss mine.py:Tweedie",
        f"{FIT} --loss censored(lower=0)",
        "path d.csv --target y --loss poisson",
        "evaluate m.json d.csv",
        "compare d.csv --target y --loss poisson",
        "compare d.csv --target y --metric censored(lower=0)",
    ],
)
def test_a_target_outside_the_domain_is_named_by_its_row_in_the_file(cli, counts, command):
    X, y = counts
    cli(f"{FIT} --loss poisson --gamma 0.1")
    y[[3, 40]] = np.nan, -2
    saved(X, y)
    empty = int(re.search(r"first in row (\d+)", cli(command, fails=True))[1])
    error = cli(f"{command} --missing drop", fails=True, notes=True)
    assert f"d.csv: y = -2, in row {empty + 37}, is outside the domain" in error


@pytest.mark.parametrize("weight", [1, 0])
def test_an_error_that_overflows_is_infinite_and_names_its_row(cli, counts, capsys, weight):
    X, y = counts
    cli(f"{FIT} --loss poisson --gamma 0.1 --coverage 0.8")
    far = X.index == 5
    saved(X.assign(age=X.age.mask(far, 1e6), n=np.where(far, weight, 1)), y)
    assert main(["evaluate", "m.json", "d.csv", "--json", "--weight", "n"]) == 0
    out, err = capsys.readouterr()
    result = json.loads(out, parse_constant=pytest.fail)
    figures = [result["clean_mse"], result["robust"][0]["robust_loss"], result["intervals"][0]["half_width"]]
    if weight:
        assert figures == ["inf"] * 3 and "prediction is for row 7" in err and "encountered" not in err
    else:
        assert all(0 < figure < 100 for figure in figures) and not err


def test_a_fit_whose_held_out_predictions_overflow_is_saved_and_reported(cli, counts, capsys):
    X, y = counts
    saved(X.assign(age=X.age.mask(X.index == 5, 1e6)), y)
    assert main(f"{FIT} --loss poisson --folds 2 --plot p.svg".split()) == 0
    assert np.isneginf(cvxreg.load_model("m.json").cv_scores_).any()
    assert main(f"{FIT} --loss poisson --folds 2 --plot p.svg --gamma 0.01".split()) == 0
    out, err = capsys.readouterr()
    assert re.search(r"(?m)^RMSE +inf$", out) and "prediction is for row 7" in err


def test_an_interval_that_overflows_is_refused(cli, counts):
    X, y = counts
    [(_, held_out)] = ShuffleSplit(1, test_size=0.25, random_state=0).split(X)
    saved(X.assign(age=X.age.mask(X.index == held_out[0], 1e6)), y)
    assert "calibration rows overflow" in cli(f"{FIT} --loss poisson --gamma 0.1 --coverage 0.9", fails=True)


@pytest.mark.parametrize(("name", "link"), [("Tweedie", "exp"), ("Odds", "logistic"), ("Plain", None)])
@pytest.mark.parametrize("kind", [cvxreg.AdversarialRegressor, cvxreg.AdversarialKernelRegressor])
def test_a_model_keeps_its_link_without_its_loss(counts, kind, name, link):
    X, y = counts
    model = kind(load_loss(f"mine.py:{name}"), gamma=0.01).fit(X, y)
    cvxreg.save_model(model, "m.json")
    assert json.loads(Path("m.json").read_text())["inverse_link"] == link
    cvxreg.save_model(pickle.loads(pickle.dumps(cvxreg.load_model("m.json"))), "again.json")
    loaded = cvxreg.load_model("again.json")
    assert_allclose([loaded.predict(X), *loaded.predict_bounds(X)], [model.predict(X), *model.predict_bounds(X)])
    assert cvxreg.robust_mse(loaded, X, y, gamma=0.01) == pytest.approx(cvxreg.robust_mse(model, X, y, gamma=0.01))
    with pytest.raises(ValueError, match="not saved"):
        clone(loaded).fit(X, y)


def test_an_unknown_link_is_refused_before_the_fit(cli, counts, monkeypatch):
    model = cvxreg.AdversarialRegressor(load_loss("mine.py:Capped"), gamma=0.01).fit(*counts)
    with pytest.raises(ValueError, match="inverse link of Capped"):
        cvxreg.save_model(model, "m.json")
    cli("fit d.csv --target y --loss mine.py:Capped --gamma 0.1")
    monkeypatch.delattr(TablePipeline, "train")
    assert "inverse link of Capped" in cli(f"{FIT} --loss mine.py:Capped", fails=True)
    assert not Path("m.json").exists()


@pytest.mark.parametrize(("loss", "damage"), [("poisson", "null"), ("mine.py:Tweedie", '"cube"')])
def test_a_damaged_link_is_refused(counts, loss, damage):
    cvxreg.save_model(cvxreg.AdversarialRegressor(load_loss(loss), gamma=0.01).fit(*counts), "m.json")
    assert isinstance(cvxreg.load_model("m.json").loss, Poisson if loss == "poisson" else str)
    Path("m.json").write_text(Path("m.json").read_text().replace('"exp"', damage))
    with pytest.raises(ValueError, match="inverse_link"):
        cvxreg.load_model("m.json")


@pytest.mark.parametrize("metric", ["squared", "poisson"])
def test_compare_has_the_errors_of_a_fit_to_the_target_as_it_is(cli, counts, few_methods, metric):
    X, y = counts
    options = "--no-tune --gamma 0.1 --repeats 1 --bounds age=:0.01"
    line = f"compare d.csv --target y --loss poisson --metric {metric} {options}"
    rows = table_of(cli(f"{line} --format csv")).set_index("method")
    assert ("ADV-SQ" in rows.index) == ("Lasso and ridge" in cli(line).out) == (metric == "squared")
    [(train, test)] = ShuffleSplit(1, test_size=0.25, random_state=0).split(X)
    scales = X.iloc[train].std(ddof=0)
    model = cvxreg.AdversarialRegressor("poisson", gamma=0.1, budget=scales, bounds={"age": (-np.inf, 0.01)})
    means = model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
    assert model.coef_[0] == pytest.approx(0.01)
    error = np.mean((means - y[test]) ** 2) if metric == "squared" else mean_poisson_deviance(y[test], means) / 2
    assert rows.clean_mean["adversarial Poisson"] == pytest.approx(error, rel=1e-4)


def test_compare_needs_a_method_with_the_link_of_its_metric(cli, counts):
    assert "Add one with --loss" in cli("compare d.csv --target y --metric poisson", fails=True)
