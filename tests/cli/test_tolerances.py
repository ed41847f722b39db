"""Tolerances, intervals, splits and out-of-fold results."""

import io
import itertools
import json
import logging
import math
from pathlib import Path
from xml.etree import ElementTree

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_predict

import cvxreg
from cvxreg import load_model, load_pipeline
from cvxreg.cli import messages

FIT = "fit field.csv --target crop --id plot -o m.json"
FEATURES = ["rain", "nitrogen", "heat"]


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"plot": str})


def printed(report, name):
    return float(next(line for line in report.splitlines() if line.startswith(name)).split()[-1])


@pytest.mark.parametrize("scaling", ["", "--no-standardize"])
def test_tolerances_are_in_each_columns_own_units(cli, field, scaling):
    report = cli(f"{FIT} --tolerance Rain=20 nitrogen=0.01 {scaling}").out
    assert "rain ± 20, nitrogen ± 0.01; 1 exact column" in report and "Out of fold" in report
    X, y = field[FEATURES].to_numpy(), field.crop.to_numpy()
    w, b = cp.Variable(3), cp.Variable()
    worst = cp.abs(X @ w + b - y) + 20 * cp.abs(w[0]) + 0.01 * cp.abs(w[1])
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(worst) / 40)).solve(solver="CLARABEL")
    errors = json.loads(cli("evaluate m.json field.csv --json").out)
    assert errors["robust"] == [{"gamma": 1, "robust_mse": pytest.approx(optimum, rel=1e-5)}]
    assert errors["gamma_unit"] == "tolerances"
    np.testing.assert_allclose(load_model("m.json").budget, [20, 0.01, 0])


@pytest.mark.parametrize(
    "text",
    [
        "column,tolerance\nrain,20\nnitrogen,0.01\n",
        "rain 20\nnitrogen\t0.01\n",
        "Our instruments\n\nName;±\nRAIN;20\nnitrogen;0,01\nheat;0\n",
        "tolerance,column\n20,rain\n0.01,nitrogen\n",
        ",0\nrain,20\nnitrogen,0.01\n",
    ],
)
def test_a_file_of_tolerances_needs_no_header(cli, field, text):
    Path("t.csv").write_text(text, encoding="utf-8")
    cli(f"{FIT} --gamma 1 --tolerance t.csv")
    np.testing.assert_allclose(load_model("m.json").budget, [20, 0.01, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rain,20 mm\nheat,1\n", "'20 mm'"),
        ("rain,20\nheat,\n", "Row 2"),
        ("rain,20\nheat,-1\n", "0 or more"),
        ("rain,20,mm\n", "needs two"),
        ("name,value\n", "no tolerance"),
        ("snow,1\n", "--tolerance names 'snow'"),
        ("rain,1\nRain,2\n", "'rain' twice"),
    ],
)
def test_a_doubtful_file_of_tolerances_is_refused(cli, field, text, cause):
    Path("t.csv").write_text(text)
    assert cause in cli(f"{FIT} --tolerance t.csv", fails=True)


def test_any_model_can_be_attacked_within_tolerances(cli, field):
    cli(f"{FIT} --gamma 0.05")
    model, X = load_model("m.json"), field[FEATURES]
    corners = np.array([model.predict(X + np.multiply([20, 0, 1], s)) for s in itertools.product((-1, 1), repeat=3)])
    result = frame(cli("predict m.json field.csv --tolerance rain=20 heat=1").out)
    np.testing.assert_allclose([result.lower, result.upper], [corners.min(axis=0), corners.max(axis=0)])
    errors = json.loads(cli("evaluate m.json field.csv --json --tolerance rain=20 heat=1").out)
    assert errors["robust"][0]["robust_mse"] == pytest.approx(((corners - field.crop.values) ** 2).max(axis=0).mean())


def test_the_interval_is_calibrated_on_rows_that_training_never_saw(cli, field):
    cli(f"{FIT} --tolerance rain=20 --coverage 0.8 --folds 2 --gamma cv")
    train, held_out = (
        field.iloc[np.sort(rows)] for rows in next(ShuffleSplit(1, test_size=0.25, random_state=0).split(field))
    )
    train.to_csv("train.csv", index=False)
    cli("fit train.csv --target crop --id plot --tolerance rain=20 --folds 2 --gamma cv -o part.json")
    model = load_model("part.json")
    np.testing.assert_array_equal(load_model("m.json").coef_, model.coef_)
    q = np.sort(np.abs(model.predict(held_out[FEATURES]) - held_out.crop))[math.ceil(11 * 0.8) - 1]
    t = 20 * abs(model.coef_[0])
    result = frame(cli("predict m.json field.csv").out)
    assert list(result)[1:] == ["prediction", "lower", "upper", "interval_lower", "interval_upper"]
    np.testing.assert_allclose(result.iloc[:, 4:].T, [result.prediction - q - t, result.prediction + q + t])


def test_evaluate_counts_the_outcomes_that_predicts_intervals_hold(cli, field):
    cli(f"{FIT} --tolerance rain=20 --gamma 1 --coverage 0.6")
    new = field.assign(crop=field.crop + np.random.default_rng(1).normal(0, 0.3, 40))
    moved = new.assign(rain=cvxreg.attack(load_model("m.json"), new[FEATURES], new.crop).rain)
    shares = []
    for rows in (moved, new):
        rows.to_csv("new.csv", index=False)
        result = frame(cli("predict m.json new.csv").out)
        shares.append(rows.crop.between(result.interval_lower, result.interval_upper).mean())
    (interval,) = json.loads(cli("evaluate m.json new.csv --json").out)["intervals"]
    assert [interval["attacked_coverage"], interval["clean_coverage"]] == pytest.approx(shares)
    assert shares[0] < shares[1] < 1 and "60% interval" in cli("evaluate m.json new.csv").out


def test_calibration_takes_whole_groups_or_the_latest_rows(cli, field):
    field.assign(farm=np.arange(40) % 4, day=np.arange(40)[::-1]).to_csv("field.csv", index=False)
    for options, is_held_out in [
        ("--order day --ignore farm", lambda rows: set(rows) == set(range(10))),
        ("--group farm --ignore day", lambda rows: len(rows) == 10 and len({row % 4 for row in rows}) == 1),
    ]:
        cli(f"{FIT} --gamma 0.1 --coverage 0.8 --folds 2 --out-of-fold o.csv {options}")
        assert is_held_out(set(range(40)) - set(pd.read_csv("o.csv")["plot"]))


@pytest.mark.parametrize("options", ["", "--group farm"])
def test_out_of_fold_results_are_scikit_learns(cli, field, options):
    field.assign(farm=list("abcdefgh") * 5).to_csv("field.csv", index=False)
    report = cli(f"{FIT} --gamma 0 --out-of-fold o.csv --seed 3 --ignore farm {options}").out
    folds = (GroupKFold if options else KFold)(5, shuffle=True, random_state=3)
    groups = np.arange(40) % 8 if options else None
    expected = cross_val_predict(LinearRegression(), field[FEATURES], field.crop, cv=folds, groups=groups)
    written = frame(Path("o.csv").read_text())
    assert list(written["plot"]) == list(field["plot"])
    np.testing.assert_allclose(written[["observed", "prediction"]].T, [field.crop, expected], rtol=1e-6)
    mse = np.mean((expected - field.crop) ** 2)
    figures = [mse**0.5, 1 - mse / field.crop.var(ddof=0), np.corrcoef(expected, field.crop)[0, 1]]
    assert [printed(report, name) for name in ("RMSE", "R²", "correlation")] == pytest.approx(figures, abs=1e-3)


def test_an_order_predicts_only_from_earlier_dates(cli, field):
    days = np.random.default_rng(0).permutation(40) % 4
    field.drop(columns="plot").assign(day=[f"2024-{9 + day:02}-01" for day in days]).to_csv("d.csv", index=False)
    cli("fit d.csv --target crop --gamma 0 --order day --folds 3 --out-of-fold o.csv")
    written = pd.read_csv("o.csv")
    assert list(written.row) == list(range(2, 42)) and written.prediction[days == 0].isna().all()
    for day in (1, 2, 3):
        past = LinearRegression().fit(field[FEATURES][days < day], field.crop[days < day])
        np.testing.assert_allclose(written.prediction[days == day], past.predict(field[FEATURES][days == day]), 1e-6)
    field.assign(day="01/02/2024").to_csv("field.csv", index=False)
    assert "year first" in cli(f"{FIT} --order day", fails=True)


def test_several_norms_keep_the_one_that_validates_best(cli, field):
    errors = {
        norm: printed(cli(f"fit field.csv --norm {norm} --target crop --id plot --gamma 0.5 --folds 5").out, "RMSE")
        for norm in ("2", "inf")
    }
    report = cli("fit field.csv --norm inf 2 --target crop --id plot --gamma 0.5 -o m.json").out
    assert errors["2"] < errors["inf"] and printed(report, "RMSE") == errors["2"] and "l-2, chosen by" in report
    model = load_model("m.json")
    result = frame(cli("predict m.json field.csv").out)
    assert model.norm_ == 2
    np.testing.assert_allclose(result.upper - result.prediction, 0.5 * np.linalg.norm(model.budget * model.coef_))


def test_fit_draws_its_curve_and_its_predictions(cli, field):
    field.rename(columns={"crop": "cr\aop"}).to_csv("field.csv", index=False)
    cli("fit field.csv --target cr\aop --id plot --folds 2 --plot fit.svg")
    axes = [part for part in ElementTree.parse("fit.svg").iter() if part.get("id", "").startswith("axes_")]
    assert len(axes) == 2


def test_codes_for_missing_values_are_saved(cli, field):
    holes = field.assign(soil=["clay", "sand", "?", "clay"] * 10).astype({"heat": object})
    holes.loc[1, "rain"] = holes.loc[2, "crop"] = -200
    holes.loc[3, "heat"] = "?"
    holes.loc[4, "plot"] = "-200"
    holes.to_csv("field.csv", index=False)
    holes.mask(holes.isin([-200, "?"])).to_csv("clean.csv", index=False)
    options = "--target crop --id plot --categorical soil --gamma 0.1 --missing mean"
    cli(f"fit field.csv {options} --na-values -200 ? -o m.json")
    cli(f"fit clean.csv {options} -o clean.json")
    expected = cli("predict clean.json clean.csv").out
    assert cli("predict m.json field.csv").out == expected and "\n-200," in expected
    np.testing.assert_allclose(
        load_pipeline("m.json").predict(cvxreg.io.read_table("field.csv")), frame(expected).prediction
    )


def test_unseen_levels_can_get_the_mean_effect(cli, field):
    field.assign(soil=["clay", "sand", "clay", "clay"] * 10).to_csv("field.csv", index=False)
    cli(f"{FIT} --gamma 0 --categorical soil")
    field.iloc[[0] * 4].assign(soil=["clay", "sand", "peat", "loam"]).to_csv("new.csv", index=False)
    assert "Pass --unseen-levels mean" in cli("predict m.json new.csv", fails=True)
    result = cli("predict m.json new.csv --unseen-levels mean")
    clay, sand, *unseen = frame(result.out).prediction
    assert clay != sand and unseen == pytest.approx([0.75 * clay + 0.25 * sand] * 2) and "In 2 rows" in result.err
    assert "no units" in cli(f"{FIT} --categorical soil --tolerance soil=1", fails=True, notes=True)


def test_a_loss_with_only_a_value_takes_arguments_and_is_saved_by_name(cli, field):
    Path("mine.py").write_text(
        "from cvxreg.losses import Loss\n"
        "class Scaled(Loss):\n    def __init__(self, k): self.k = k\n"
        "    def value(self, r): return self.k * r**2\n"
    )
    cli(f"{FIT} --method smooth --gamma 0.1 --loss mine.py:Scaled(k=0.5)")
    Path("mine.py").unlink()
    assert load_model("m.json").loss == "<not saved: Scaled(k=0.5)>"
    mine = frame(cli("predict m.json field.csv").out).prediction
    cli(f"{FIT} --method smooth --gamma 0.2")
    np.testing.assert_allclose(mine, frame(cli("predict m.json field.csv").out).prediction, rtol=1e-3)


def test_only_a_long_fit_shows_the_solvers_rounds(cli, field, monkeypatch):
    assert "progress" not in cli(f"{FIT} --gamma 0.1").err
    monkeypatch.setattr(messages, "_PATIENCE", 0)
    lines = cli(f"{FIT} --gamma 0.1").err.splitlines()
    assert lines and all(line.startswith("progress: ") and "gap" in line for line in lines)
    assert not logging.getLogger("cvxreg.solvers").isEnabledFor(logging.INFO)


def test_a_pipeline_takes_a_series_of_tolerances_and_names_a_row_that_it_cannot_attack(cli, field):
    cli(f"{FIT} --gamma 0.1 --missing drop")
    pipeline, given = load_pipeline("m.json"), {"rain": 20, "heat": 1}
    by_series = pipeline.predict_table(field, tolerances=pd.Series(given))
    pd.testing.assert_frame_equal(by_series, pipeline.predict_table(field, tolerances=given))
    field.loc[3, "nitrogen"] = np.nan
    with pytest.raises(ValueError, match="NaN for row 3"):
        cvxreg.robust_mse(pipeline, field, field.crop, gamma=1, budget=given, on="input")
