import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import mean_pinball_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ShuffleSplit

from cvxreg import AdversarialKernelRegressor, load_model, load_pipeline
from cvxreg.pipeline import training
from cvxreg.pipeline.splits import Splits

DATA = "field.csv --target crop --id plot"
KERNEL = "fit train.csv --target y --kernel rbf --folds 2 -o m.json"
COLUMNS = ["a", "b", "level"]


def frame(output):
    return pd.read_csv(io.StringIO(output.out))


@pytest.fixture
def waves(cli):
    """A curve that no line fits, in columns of very different scales. One of them is constant in training only."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(0, 6000, 100), "b": rng.uniform(0, 0.01, 100), "level": 7.0})
    table["y"] = 100 + 20 * np.cos(table.a / 1000) + 500 * table.b + rng.normal(0, 1, 100)
    train, test = table[:60], table[60:].assign(level=9.0).reset_index(drop=True)
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    return train, test


def test_evaluate_measures_by_the_metric_in_the_targets_units(cli, field, monkeypatch):
    cli(f"fit {DATA} --gamma 0.1 -o m.json")
    table = frame(cli("predict m.json field.csv"))
    command = "evaluate m.json field.csv --metric pinball(quantile=0.9)"
    result = json.loads(cli(f"{command} --json").out)
    assert result["clean_loss"] == pytest.approx(mean_pinball_loss(field.crop, table.prediction, alpha=0.9))
    best = min(mean_pinball_loss(field.crop, [value] * 40, alpha=0.9) for value in field.crop)
    assert result["constant_loss"] == pytest.approx(best, rel=1e-5)
    worst = np.maximum(0.9 * (field.crop - table.lower), 0.1 * (table.upper - field.crop)).mean()
    assert result["robust"][0]["robust_loss"] == pytest.approx(worst)
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **_: (figures.append(figure), path.touch()))
    out = cli(f"{command} --plot e.svg").out
    assert np.interp(0.1, *figures[0].axes[0].lines[-1].get_data()) == pytest.approx(worst)
    assert "Pinball(quantile=0.9)" in out and f"{worst:.5g}" in out and "squared" not in out


def test_compare_judges_and_tunes_by_the_metric(cli, field, few_methods):
    loss = "pinball(quantile=0.9)"
    command = f"compare {DATA} --gamma 0.05 --repeats 1 --folds 2 --tune"
    table, squared = (frame(cli(f"{command} --format csv --metric {m}")).set_index("method") for m in (loss, "squared"))
    train, test = (field.crop[rows] for rows in next(ShuffleSplit(1, test_size=0.25, random_state=0).split(field)))
    # Of 30 rows, every value from the 27th to the 28th is a best constant.
    ends = sorted(mean_pinball_loss(test, [value] * 10, alpha=0.9) for value in np.sort(train)[26:28])
    assert ends[0] - 1e-4 <= table.clean_mean["constant"] <= ends[1] + 1e-4
    assert abs(np.log(table.strength / squared.strength)).max() > 0.1
    assert "Pinball(quantile=0.9)" in cli(f"{command} --metric {loss}").out.splitlines()[0]


def test_a_tuned_kernel_model_is_saved_with_its_scaling(cli, waves):
    train, test = waves
    assert "chosen by 2-fold" in cli(f"{KERNEL} --plot cv.svg").out
    chosen = json.loads(Path("m.json").read_text())["parameters"]
    Z, Z_test = ((rows[["a", "b"]] - train.mean()[["a", "b"]]) / train.std(ddof=0)[["a", "b"]] for rows in waves)
    g = chosen["kernel_params"]["gamma"]
    model = AdversarialKernelRegressor(gamma=chosen["gamma"], kernel="precomputed").fit(rbf_kernel(Z, Z, g), train.y)
    table = frame(cli("predict m.json test.csv"))
    np.testing.assert_allclose(table.prediction, model.predict(rbf_kernel(Z_test, Z, g)), atol=0.05)
    np.testing.assert_allclose(table.upper - table.prediction, model.gamma * model.rkhs_norm_, rtol=0.01)
    result = json.loads(cli("evaluate m.json test.csv --json").out)
    assert result["clean_mse"] == pytest.approx(np.mean((table.prediction - test.y) ** 2))
    assert result["clean_mse"] < 0.02 * result["constant_mse"]
    with pytest.raises(ValueError, match="load_pipeline"):
        load_model("m.json")


@pytest.mark.parametrize("options", ["", "--method smooth --loss huber"])
def test_a_kernels_bounds_and_coverage_hold_for_moves_within_the_tolerances(cli, waves, options):
    _, test = waves
    cli(f"{KERNEL} --gamma 0.02 --coverage 0.8 {options}")
    attack = "m.json test.csv --tolerance a=10 b=0.0001"  # small, so that the second-order bound is nearly attained
    table = frame(cli(f"predict {attack}"))
    pipeline = load_pipeline("m.json")
    moves = [[a, b, 0] for a in np.linspace(-10, 10, 3) for b in np.linspace(-0.0001, 0.0001, 3)]
    moved = np.array([pipeline.predict(test[COLUMNS] + move) for move in moves])
    assert (table.lower <= moved.min(axis=0)).all() and (moved.max(axis=0) <= table.upper).all()
    assert np.mean(table.upper - table.lower) < 2 * np.ptp(moved, axis=0).mean()

    result = json.loads(cli(f"evaluate {attack} --json").out)
    worst = np.maximum(table.upper - test.y, test.y - table.lower)
    assert result["upper_bound"] and result["robust"][0]["robust_mse"] == pytest.approx(np.mean(worst**2))
    covered = test.y.between(table.interval_lower, table.interval_upper)
    assert result["intervals"][0]["clean_coverage"] == pytest.approx(covered.mean())
    assert "at most" in cli(f"evaluate {attack} --plot e.svg").out


@pytest.mark.parametrize(("options", "centres"), [("", 20), ("--n-components 12", 12), ("--n-components 50", 50)])
def test_many_rows_get_few_centres(cli, waves, monkeypatch, options, centres):
    monkeypatch.setattr(training, "_EXACT_ROWS", 59)
    monkeypatch.setattr(training, "_COMPONENTS", 20)
    cli(f"{KERNEL} --gamma 0.02 {options}")
    assert len(load_pipeline("m.json")[-1].X_fit_) == centres


@pytest.mark.parametrize(("options", "origin"), [("", "on 2 of 4 folds"), ("--group batch", "by 4-fold")])
def test_many_rows_spare_the_search_some_folds_but_few_groups_do_not(cli, waves, monkeypatch, options, origin):
    monkeypatch.setattr(training, "_HELD_OUT", 20)
    waves[0].assign(batch=np.arange(60) % 8).to_csv("train.csv", index=False)
    out = cli(f"{KERNEL.replace('folds 2', 'folds 4')} --gamma 0.02 --out-of-fold o.csv --plot p.svg {options}").out
    assert f"chosen {origin}" in out
    assert pd.read_csv("o.csv").prediction.notna().all()


def test_the_last_splits_in_order_train_on_the_most():
    times = np.arange(12)
    [(train, test)] = Splits(3, "order", last=1).split(times, groups=times)
    assert (train.tolist(), test.tolist()) == (list(range(9)), [9, 10, 11])


@pytest.mark.parametrize(
    "options", ["--norm 2", "--positive", "--bounds a=0:", "--tolerance a=1", "--tune-for 1", "--gamma auto"]
)
def test_what_a_kernel_would_ignore_is_refused(cli, options):
    assert f"--kernel cannot go with {options.split()[0]}" in cli(f"{KERNEL} {options}", fails=True)
