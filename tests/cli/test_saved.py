"""Stored model files, through the command and through `load_pipeline`.

In fixtures/released, release 0.1 wrote each model and, as NAME.out.csv, what its `cvxreg predict` printed. In
fixtures/format-3, release 0.3 wrote each model, and printed.json has what it gave on rows.csv under each attack.
"""

import io
import itertools
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import Pipeline

from cvxreg import AdversarialRegressor, load_pipeline, save_model
from cvxreg.io import read_plink, read_table

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "released"
DATA = {
    "levels": "holes.csv",
    "dropping": "holes.csv",
    "tuned": "complete.csv",
    "genotypes": "new.traw",
    "named": "complete.csv",
    "array": "bare.csv",
    "kernel": "complete.csv",
    "nystroem": "bare.csv",
}


@pytest.mark.parametrize("name", DATA)
def test_each_kind_of_released_file_predicts_what_it_did(cli, name):
    model, data = RELEASED / f"{name}.json", RELEASED / DATA[name]
    assert json.loads(model.read_text())["version"] == 1
    expected = pd.read_csv(RELEASED / f"{name}.out.csv", dtype={"plot": str})
    printed = cli("predict", model, data).out
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed), dtype={"plot": str}), expected, rtol=1e-9)
    pipeline = load_pipeline(model)
    rows = (read_plink if name == "genotypes" else read_table)(data)
    assert isinstance(pipeline, Pipeline)
    np.testing.assert_allclose(pipeline.predict(rows), expected.prediction, rtol=1e-9)
    np.testing.assert_allclose(pipeline.predict_table(rows), expected.iloc[:, -3:], rtol=1e-9)
    save_model(pipeline, "again.json")
    assert cli("predict again.json", data).out == printed


@pytest.mark.parametrize(("name", "attacks"), json.loads((FIXTURES / "format-3/printed.json").read_text()).items())
def test_a_version_3_file_is_attacked_as_it_was_also_once_it_is_saved_again(cli, name, attacks):
    old, rows = FIXTURES / f"format-3/{name}.json", FIXTURES / "format-3/rows.csv"
    assert json.loads(old.read_text())["version"] == 3
    save_model(load_pipeline(old), "again.json")
    for model, (attack, expected) in itertools.product((old, "again.json"), attacks.items()):
        table = pd.read_csv(io.StringIO(cli("predict", model, rows, *attack.split()).out))
        np.testing.assert_allclose(table[:2], np.array(expected["predict"], dtype=float), rtol=1e-9)
        result = json.loads(cli("evaluate --json --target y", model, rows, *attack.split()).out)
        errors = [[item["gamma"], item["robust_mse"]] for item in result["robust"]]
        np.testing.assert_allclose(errors, expected["robust"], rtol=1e-9)
        assert result["norm"] == expected["norm"]


def test_levels_that_were_read_as_numbers_are_found():
    pipeline = load_pipeline(RELEASED / "levels.json")
    rows = read_table(RELEASED / "complete.csv")
    np.testing.assert_array_equal(pipeline.predict(rows.assign(block=[1, 1.5, 7, 7])), pipeline.predict(rows))


def test_the_version_2_file_still_predicts(cli):
    document = json.loads((FIXTURES / "fit-v2.json").read_text())
    fitted, section = document["fitted"], document["preprocessing"]
    Path("new.csv").write_text("plot,soil,rain,heat\na,clay,600,12\nb,sand,-200,15\n")
    result = pd.read_csv(io.StringIO(cli("predict", FIXTURES / "fit-v2.json", "new.csv").out))
    prediction = (
        np.array([[0, 1, 0, 600, 12], [0, 0, 1, section["means"][3], 15]]) @ fitted["coef_"] + fitted["intercept_"]
    )
    t = fitted["gamma_"] * np.abs(fitted["coef_"][3:]) @ [10, 0.5]
    q = section["calibration"]["quantile"]
    np.testing.assert_allclose(result.iloc[:, 1:], prediction[:, None] + [0, -t, t, -t - q, t + q])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("na_values", [1]),
        ("tolerances", "yes"),
        ("case_control", 2),
        ("calibration", {"coverage": 0.9, "quantile": -1, "rows": 9}),
        ("calibration", {"coverage": 0.9, "rows": 9}),
    ],
)
def test_a_damaged_version_2_file_is_refused(tmp_path, key, value):
    document = json.loads((FIXTURES / "fit-v2.json").read_text())
    lost = {name: item for name, item in document["preprocessing"].items() if name != key}
    for section in (lost, lost | {key: value}):
        (tmp_path / "m.json").write_text(json.dumps(document | {"preprocessing": section}))
        with pytest.raises(ValueError, match="damaged"):
            load_pipeline(tmp_path / "m.json")


@pytest.mark.parametrize("name", ["fit-v1.json", "fit-v2.json"])
def test_an_older_file_is_saved_as_version_4_with_nothing_lost(tmp_path, name):
    old = json.loads((FIXTURES / name).read_text())
    save_model(load_pipeline(FIXTURES / name), tmp_path / name)
    new = json.loads((tmp_path / name).read_text())
    assert new["version"] == 4
    for section in ("parameters", "fitted", "preprocessing"):
        assert {key: new[section][key] for key in old[section]} == old[section]
    assert [new["preprocessing"][key] for key in ("decimal", "delimiter", "exact_names")] == [None, None, []]


def test_an_older_file_keeps_its_target_apart_from_a_feature(cli):
    document = json.loads((FIXTURES / "fit-v2.json").read_text())
    document["preprocessing"]["target"] = "Heat"
    Path("m.json").write_text(json.dumps(document))
    Path("new.csv").write_text("soil,rain,Heat\nclay,600,12\n")
    assert "no column named 'heat'" in cli("predict m.json new.csv", fails=True)


@pytest.mark.parametrize(("key", "value"), [("decimal", "'"), ("delimiter", 1), ("exact_names", [1])])
def test_a_damaged_version_3_file_is_refused(tmp_path, key, value):
    save_model(load_pipeline(FIXTURES / "fit-v2.json"), tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    lost = {name: item for name, item in document["preprocessing"].items() if name != key}
    for section in (lost, lost | {key: value}):
        (tmp_path / "m.json").write_text(json.dumps(document | {"preprocessing": section}))
        with pytest.raises(ValueError, match=f"damaged.*{key}"):
            load_pipeline(tmp_path / "m.json")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pipeline_that_a_release_pickled_can_be_saved(tmp_path):
    stored = pickle.loads((FIXTURES / "estimators-0.2.pickle").read_bytes())
    pipeline, predictions, _ = stored["pipelines"]["loaded"]
    assert replace(pipeline.roles, id="plot").date_format is None
    save_model(pipeline, tmp_path / "m.json")
    np.testing.assert_allclose(load_pipeline(tmp_path / "m.json").predict(pd.DataFrame(stored["table"])), predictions)


def test_a_refit_drops_the_old_interval(tmp_path):
    rows = read_table(RELEASED / "complete.csv")
    pipeline = load_pipeline(FIXTURES / "fit-v2.json").set_params(model=AdversarialRegressor())
    pipeline.fit(rows[["soil", "rain", "heat"]], rows["crop"])
    assert list(pipeline.predict_table(rows)) == ["prediction", "lower", "upper"]
    with pytest.raises(ValueError, match="refitted"):
        save_model(pipeline, tmp_path / "m.json")
