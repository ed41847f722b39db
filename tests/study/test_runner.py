import importlib
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from cvxreg import AdversarialRegressor
from cvxreg.study import AtRadius, Rows, Runner, Study, records
from cvxreg.study.trial import Trial

DATA = Rows(*load_diabetes(return_X_y=True)).take(slice(60))
DESIGN = """
from pathlib import Path

from cvxreg.study import Split

HERE = Path(__file__).parent


def split(rows, seed):
    if (HERE / f"stop at {seed}").exists():
        raise KeyboardInterrupt
    return Split(rows.take(slice(seed, 40)), rows.take(slice(40, None)))
"""


@pytest.fixture
def design(tmp_path, monkeypatch):
    (tmp_path / "users_design.py").write_text(DESIGN)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("users_design")
    del sys.modules["users_design"]


@pytest.fixture
def fitted(monkeypatch):
    """The seeds of the trials that fitted their method."""
    seeds = []
    measure = Trial.measure
    monkeypatch.setattr(
        Trial, "measure", lambda self, *args: seeds.append(self.settings["seed"]) or measure(self, *args)
    )
    return seeds


def study(split, **settings):
    return Study({"a/b": AtRadius(AdversarialRegressor(**settings))}, split, seeds=range(3), gammas=[0.01, 0.02])


def test_interrupted_run_resumes(design, fitted, tmp_path):
    runner = Runner(tmp_path / "records")
    (tmp_path / "stop at 2").touch()
    with pytest.raises(KeyboardInterrupt):
        study(design.split).run(DATA, runner)
    (tmp_path / "stop at 2").unlink()
    resumed = study(design.split).run(DATA, runner)
    assert fitted == [0, 1, 2]

    (tmp_path / "records" / "study" / "a%2Fb_gamma0.02_seed1.json").write_text('{"method": "a/b", "la')
    assert study(design.split).run(DATA, runner).records.equals(resumed.records)
    assert fitted == [0, 1, 2, 1]
    fresh = study(design.split).run(DATA)
    assert fresh.records.equals(resumed.records)
    np.testing.assert_array_equal(fresh.frontier["a/b"], resumed.frontier["a/b"])


@pytest.mark.parametrize("change", ["nothing", "settings", "norm", "X", "y", "cvxreg", "design", "version"])
def test_records_hold_until_something_changes(design, fitted, tmp_path, monkeypatch, change):
    (tmp_path / "cvxreg-source" / "inner").mkdir(parents=True)
    monkeypatch.setattr(records, "_SOURCE", tmp_path / "cvxreg-source")
    runner = Runner(tmp_path / "records")
    study(design.split).run(DATA, runner)

    if change == "cvxreg":
        (tmp_path / "cvxreg-source" / "inner" / "code.py").write_text("new")
    if change == "design":
        (tmp_path / "users_design.py").write_text(DESIGN.replace("40", "(41)"))
        importlib.reload(design)
    if change == "version":
        monkeypatch.setattr(records, "version", lambda _: "99")
    data = replace(DATA, **{change: getattr(DATA, change) + 1e-9}) if change in ("X", "y") else DATA
    again = study(design.split, tol=1e-5 if change == "settings" else 1e-6)
    replace(again, norm=2 if change == "norm" else np.inf).run(data, runner)
    assert len(fitted) == (3 if change == "nothing" else 6)


def test_a_record_keeps_the_fields_of_the_first_release(design, tmp_path):
    study(design.split).run(DATA, Runner(tmp_path), "table")
    record = json.loads((tmp_path / "table" / "a%2Fb_gamma0.01_seed2.json").read_text(), parse_constant=pytest.fail)
    fields = "method label gamma seed split attack model data_hash versions clean robust radius objective duality_gap"
    assert {*fields.split(), "solver", "status"} <= record.keys()
    assert (record["seed"], record["model"]["gamma"], record["model"]["norm"]) == (2, 0.01, "Infinity")


def test_an_early_stop_warns_on_every_run_or_fails_a_strict_one(design, tmp_path):
    hurried = study(design.split, solver="native", max_iter=2)
    with pytest.raises(RuntimeError, match=r"a/b on split 0 failed.*gap"):
        hurried.run(DATA, Runner(tmp_path, strict=True))
    assert list((tmp_path / "study").iterdir()) == []
    for _ in range(2):
        with pytest.warns(ConvergenceWarning, match="gap"):
            assert set(hurried.run(DATA, Runner(tmp_path)).records.status) == {"inexact"}
