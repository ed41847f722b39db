import io
import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import ShuffleSplit

from cvxreg import load_model

FEATURES = ["rain", "nitrogen", "heat"]
DATA = "field.csv --target crop --id plot"
PAIRED = "--paired first.csv second.csv"
BOUNDS = "--bounds rain=:0.004 heat=0.1:0.3"
LOW, HIGH = np.array([-1e3, -1e3, 0.1]), np.array([0.004, 1e3, 0.3])


@pytest.fixture
def errors(cli, field):
    """Write the pairs. They outnumber the columns, so their covariance is just the mean of their outer products."""
    rng = np.random.default_rng(1)
    errors = (rng.normal(1, 1, (8, 1)) + rng.normal(0, 0.3, (8, 3))) * [30, -0.01, 1]
    first = field[["plot", *FEATURES]][:8]
    first.to_csv("first.csv", index=False)
    first.assign(**(first[FEATURES] + errors)).to_csv("second.csv", index=False)
    return errors


def by_hand(rows, reach, low=-1e3, high=1e3):
    """The minimiser of the mean of (|r| + reach(w))^2, in the data's own units."""
    w, b = cp.Variable(3), cp.Variable()
    sizes = cp.abs(rows[FEATURES].to_numpy() @ w + b - rows.crop.to_numpy()) + reach(w)
    cp.Problem(cp.Minimize(cp.sum(cp.square(sizes)) / len(rows)), [w >= low, w <= high]).solve(cp.CLARABEL)
    return w.value, b.value


def typical_move(errors):
    return lambda w: cp.norm(errors @ w) / np.sqrt(len(errors))


@pytest.mark.parametrize("scaling", ["", "--no-standardize"])
@pytest.mark.parametrize(
    ("options", "low", "high"),
    [("", -1e3, 1e3), (BOUNDS, LOW, HIGH), ("--positive --bounds rain=-1:0.004", 0, [0.004, 1e3, 1e3])],
)
def test_a_paired_fit_is_the_problem_in_the_datas_own_units(cli, field, errors, scaling, options, low, high):
    assert "8 pairs, joined on 'plot'" in cli(f"fit {DATA} {PAIRED} -o m.json {scaling} {options}").err
    w, b = by_hand(field, typical_move(errors), np.array(low), np.array(high))
    table = pd.read_csv(io.StringIO(cli("predict m.json field.csv").out))
    np.testing.assert_allclose(table.prediction, field[FEATURES] @ w + b, atol=3e-3)
    model = load_model("m.json")
    moves = [
        by_hand(field, typical_move(np.delete(errors, k, axis=0)), np.array(low), np.array(high))[0] @ errors[k]
        for k in range(8)
    ]
    gamma = model.attack_["gamma"]
    reach = gamma * typical_move(errors)(model.coef_).value
    assert reach == pytest.approx(np.sqrt(np.mean(np.square(moves))), rel=1e-2)
    np.testing.assert_allclose(table.upper - table.prediction, reach, rtol=1e-6)
    result = json.loads(cli("evaluate m.json field.csv --json").out)
    assert result["norm"] == "ellipsoid"
    robust = np.mean((np.abs(table.prediction - field.crop) + reach) ** 2)
    assert result["robust"] == [{"gamma": gamma, "robust_mse": pytest.approx(robust)}]
    np.testing.assert_allclose(model.fit(field[FEATURES], field.crop).coef_, w, rtol=1e-2, atol=1e-4)


def test_positive_holds_through_cross_validation(cli, field):
    field = field.assign(crop=field.crop - 0.5 * field.heat)
    field.to_csv("field.csv", index=False)
    assert "every coefficient 0 or more" in cli(f"fit {DATA} --positive --folds 2 --tune-for 0.1 -o m.json").out
    model = load_model("m.json")
    w, _ = by_hand(field, lambda w: model.gamma_ * field[FEATURES].std(ddof=0).to_numpy() @ cp.abs(w), 0)
    assert model.coef_[2] == 0
    np.testing.assert_allclose(model.coef_, w, rtol=1e-2, atol=1e-5)


@pytest.mark.parametrize("untuned", ["--no-tune", ""])
def test_compare_keeps_pairs_and_bounds_in_their_own_units(cli, field, errors, few_methods, monkeypatch, untuned):
    if untuned:  # ridge is tuned either way, which is slow under these bounds, so it runs once
        monkeypatch.setattr("cvxreg.pipeline.comparison._BASELINES", {})
    out = cli(f"compare {DATA} {PAIRED} {BOUNDS} --repeats 1 --folds 2 --format csv {untuned}").out
    row = pd.read_csv(io.StringIO(out), index_col="method").loc["ADV-SQ"]
    train, test = (field.iloc[rows] for rows in next(ShuffleSplit(1, test_size=0.25, random_state=0).split(field)))

    def fit(errors):
        return by_hand(train, lambda w: (1 if untuned else row.strength) * typical_move(errors)(w), LOW, HIGH)

    w, b = fit(errors)
    reach = np.sqrt(np.mean([(fit(np.delete(errors, k, axis=0))[0] @ errors[k]) ** 2 for k in range(8)]))
    robust = np.mean((np.abs(test[FEATURES] @ w + b - test.crop) + reach) ** 2)
    assert (row.gamma, row.robust_mean) == (1, pytest.approx(robust, rel=3e-3))


def test_a_path_starts_at_the_bound_nearest_to_zero(cli, errors):
    result = cli(f"path {DATA} {PAIRED} --plot p.svg --gamma 1 100")
    assert "typical errors" in result.err and result.out.splitlines()[2].split() == ["100", "0"]
    assert cli(f"path {DATA} {BOUNDS}").out.splitlines()[2].split()[1:] == ["1", "heat"]


def test_pairs_are_joined_by_id_and_name_or_else_by_row(cli, field, errors):
    def coefficients(data):
        notes = cli(f"fit {data} {PAIRED} -o m.json").err
        return load_model("m.json").coef_, notes

    expected, _ = coefficients(DATA)
    by_row, notes = coefficients("field.csv --target crop --ignore plot")
    assert by_row == pytest.approx(expected, rel=1e-4) and "joined by row" in notes
    field.to_csv("first.csv", index=False)
    second = pd.read_csv("second.csv", dtype={"plot": str})
    second.iloc[::-1, ::-1].rename(columns=str.upper).to_csv("second.csv", index=False, sep=";", decimal=",")
    shuffled, notes = coefficients(DATA)
    assert shuffled == pytest.approx(expected, rel=1e-4) and "Left out 32 samples" in notes


def test_a_feature_that_the_pairs_lack_is_exact_and_an_incomplete_pair_is_left_out(cli, field, errors):
    second = pd.read_csv("second.csv", dtype={"plot": str}).drop(columns="nitrogen")
    second.assign(rain=second.rain[1:]).to_csv("second.csv", index=False)
    assert "second.csv" in cli(f"fit {DATA} {PAIRED} --exact nitrogen", fails=True)
    notes = cli(f"fit {DATA} {PAIRED} --exact nitrogen --missing mean -o m.json").err
    assert "Left out 1 pair" in notes
    w, _ = by_hand(field, typical_move(errors[1:] * [1, 0, 1]))
    np.testing.assert_allclose(load_model("m.json").coef_, w, rtol=1e-2)


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        ("plot,rain\n000,1\n,2\n", f"{DATA} --exact nitrogen heat", "a pair needs an ID"),
        ("plot,rain\n0,1\n1,2\n", f"{DATA} --exact nitrogen heat", "no ID in common"),
        ("rain,heat\n1,2\n", f"{DATA} --exact nitrogen", "no column named 'plot'"),
        ("plot,snow\n000,1\n", DATA, "lacks 3 features"),
        ("plot,rain\n000,wet\n001,2\n", f"{DATA} --exact nitrogen heat", "wet"),
        ("rain,heat\n1,2\n", "field.csv --target crop --ignore plot --exact nitrogen", "8 and 1 rows"),
        (None, DATA, "do not differ"),
        (None, f"{DATA} --norm 2", "its own norm"),
        (None, f"{DATA} --tolerance rain=1", "not allowed with"),
        (None, f"{DATA} --out-of-fold second.csv", "also an input"),
    ],
)
def test_pairs_that_cannot_be_used_are_refused(cli, errors, second, options, message):
    Path("second.csv").write_text(second or Path("first.csv").read_text())
    assert message in cli(f"fit {options} {PAIRED}", fails=True, notes=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bounds rain=2:1", "LOW at most HIGH"),
        ("--bounds rain=2", "LOW:HIGH"),
        ("--bounds rain=nan:", "LOW:HIGH"),
        ("--bounds snow=0:", "--bounds names 'snow'"),
        ("--bounds rain=0: rain=:1", "twice"),
        ("--bounds rain=:-1 --positive", "cannot go with --positive"),
        ("--bounds site=0:", "categories have no units"),
    ],
)
def test_bounds_that_cannot_hold_are_refused(cli, field, options, message):
    field.assign(site=["a", "b"] * 20).to_csv("field.csv", index=False)
    assert message in cli(f"fit {DATA} --categorical site --gamma 0.1 {options}", fails=True, notes=True)


def test_pairs_carry_a_model_across_a_shift_that_defeats_tolerances(cli):
    """Simulated spectra of one peak. The second instrument adds a baseline that is larger than the peak."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=90)
    X = np.outer(y, np.exp(-(np.linspace(-3, 3, 50) ** 2))) + rng.normal(0, 0.02, (90, 50))
    moved = X + rng.normal(3, 0.5, (90, 1)) + rng.normal(0, 0.02, X.shape)
    old, new = (pd.DataFrame(spectra).add_prefix("w").assign(y=y) for spectra in (X, moved))
    for name, table in {"old": old[:40], "first": old[40:46], "second": new[40:46], "new": new[46:]}.items():
        table.to_csv(f"{name}.csv", index=False)

    notes = cli("fit old.csv --target y --tolerance", *(f"w{j}=3" for j in range(50))).err
    assert "no better than the mean" in notes
    notes = cli(f"fit old.csv --target y {PAIRED} -o m.json").err
    assert "no better" not in notes
    assert json.loads(cli("evaluate m.json new.csv --json").out)["clean_mse"] < 0.01
    assert np.shape(json.loads(Path("m.json").read_text())["parameters"]["budget"]["ellipsoid"]["V"]) == (50, 6)


def test_the_interval_is_calibrated_on_the_model_that_is_saved(cli, field):
    """A bound gives a slope to a column that is constant in training, and that moves in the calibration rows."""
    field = field.assign(day=np.arange(40), dose=100.0 * (np.arange(40) >= 30))
    field.to_csv("field.csv", index=False)
    cli(f"fit {DATA} --order day --gamma 0.1 --bounds dose=1:2 --coverage 0.8 -o m.json")
    table = pd.read_csv(io.StringIO(cli("predict m.json field.csv").out))
    sizes = np.sort(np.abs(table.prediction - field.crop)[30:])
    np.testing.assert_allclose(table.interval_upper - table.upper, sizes[8])
