"""A saved record stands for the code and the values that made it, whatever the files hold by now."""

import importlib
import json
import sys
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cvxreg import AdversarialRegressor
from cvxreg.losses import load_loss
from cvxreg.study import Constant, Rows, Runner, Split, Study

RNG = np.random.default_rng(0)
DATA = Rows(RNG.standard_normal((20, 2)), RNG.standard_normal(20))
HEAD = """
import dataclasses, enum, functools, os, sys
import numpy as np
from cvxreg.losses import Loss
from cvxreg.study import Rows, Split

def split(rows, seed):
    return Split(rows.take(slice(10)), Rows(rows.X[10:], rows.y[10:] + shift()))
"""
LOSS = """
class Mine(Loss):
    def value(self, residual):
        return np.abs(residual) ** 2 * {0}
"""
# Ways in which `shift` comes by a number.
SHIFTS = {
    "constant": "def shift(): return {0}",
    "global": "SIZE = {0}\ndef shift(): return SIZE",
    "array in a dict": "SIZES = dict(a=np.array([{0}]))\ndef shift(): return SIZES['a'][0]",
    "default": "def shift(size={0}): return size",
    "closure": "shift = (lambda size: lambda: size)({0})",
    "comprehension": "SIZE = {0}\ndef shift(): return sum(SIZE for _ in range(1))",
    "recursion": "def shift(n=2): return shift(n - 1) if n else {0}",
    "cache": "@functools.cache\ndef shift(): return {0}",
    "library's decorator": "@np.errstate(all='ignore')\ndef shift(): return {0}",
    "library's name": "@functools.wraps(np.mean)\ndef shift(): return {0}",
    "property": "class A:\n    size = property(lambda self: {0})\nclass B(A): pass\ndef shift(): return B().size",
    "dataclass": "@dataclasses.dataclass\nclass A:\n    size: int = {0}\ndef shift(): return A().size",
    "class from a factory": "A = type('A', (Loss,), dict(value=lambda self, r: {0}))\ndef shift(): return A().value(0)",
    "enum": "class A(enum.Enum):\n    SIZE = {0}\ndef shift(): return A.SIZE.value",
    "set": "SIZES = set(['a', 'bb', 'c' * 3 * {0}])\ndef shift(): return max(map(len, SIZES))",
    "module": "other = type(sys)('other')\nother.size = {0}\ndef shift(): return other.size",
    "command line": "sys.argv[:] = ['{0}']\ndef shift(): return float(sys.argv[0])",
    "environment": "os.environ['SHIFT'] = '{0}'\ndef shift(): return float(os.getenv('SHIFT'))",
}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Write a user's module and import it afresh, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "argv", ["design"])
    monkeypatch.setenv("SHIFT", "")

    def load(text):
        (tmp_path / "users_code.py").write_text(HEAD + text)
        sys.modules.pop("users_code", None)
        importlib.invalidate_caches()
        return importlib.import_module("users_code")

    yield load
    sys.modules.pop("users_code", None)


def halves(rows, seed):
    return Split(rows.take(slice(10)), rows.take(slice(10, None)))


def run(folder, split=halves, method=None, data=DATA, n_jobs=None):
    """The records of one trial, and whether they were reused."""
    for path in folder.glob("study/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"label": "reused"}))
    study = Study({"m": method or Constant()}, split, seeds=[0], gammas=[0.1])
    record = study.run(data, Runner(folder, n_jobs=n_jobs)).records.iloc[0]
    return record, record.label == "reused"


@pytest.mark.parametrize("way", SHIFTS)
def test_a_record_holds_just_while_all_that_the_design_reads_is_the_same(imported, tmp_path, way):
    first, _ = run(tmp_path, imported(SHIFTS[way].format(1)).split)
    assert run(tmp_path, imported(SHIFTS[way].format(1) + "\nunread = 5").split)[1]
    second, reused = run(tmp_path, imported(SHIFTS[way].format(2)).split)
    assert not reused and second.clean != first.clean


def test_a_design_that_was_edited_after_its_import_is_not_filed_under_the_new_text(imported, tmp_path):
    old = imported("def shift(): return 1")
    (tmp_path / "users_code.py").write_text(HEAD + "def shift(): return 9")
    assert run(tmp_path, old.split)[0].clean < 10
    assert run(tmp_path, imported("def shift(): return 9").split)[0].clean > 50


def test_a_loss_that_was_edited_after_its_import_is_not_filed_under_the_new_text(imported, tmp_path):
    old = imported(LOSS.format(1))
    (tmp_path / "users_code.py").write_text(HEAD + LOSS.format(9))
    first, _ = run(tmp_path, method=AdversarialRegressor(old.Mine()))
    second, _ = run(tmp_path, method=AdversarialRegressor(imported(LOSS.format(9)).Mine()))
    assert second.objective == pytest.approx(9 * first.objective, rel=1e-5)


def test_a_global_that_is_set_at_run_time_is_part_of_the_key(imported, tmp_path):
    design = imported("SIZE = float(os.environ['SHIFT'] or 0)\ndef shift(): return SIZE")
    assert run(tmp_path, design.split)[0].clean < 10
    design.SIZE = 9.0
    assert run(tmp_path, design.split)[0].clean > 50


def test_code_within_the_data_is_part_of_the_key(imported, tmp_path):
    def shifted(data, seed):
        return data(DATA, seed)

    run(tmp_path, shifted, data=imported("def shift(): return 1").split)
    assert run(tmp_path, shifted, data=imported("def shift(): return 1").split)[1]
    assert run(tmp_path, shifted, data=imported("def shift(): return 9").split)[0].clean > 50


def test_a_loss_from_a_file_is_resumed_until_it_changes(tmp_path):
    def again(scale):
        (tmp_path / "loss.py").write_text(HEAD + LOSS.format(scale))
        return run(tmp_path, method=AdversarialRegressor(load_loss(f"{tmp_path}/loss.py:Mine")))[1]

    assert [again(1), again(1), again(2)] == [False, True, False]


def test_a_key_from_another_process_holds_in_this_one(tmp_path):
    large = Rows(np.tile(DATA.X, (4000, 1)), np.tile(DATA.y, 4000))  # which joblib maps
    (tmp_path / "loss.py").write_text(HEAD + LOSS.format("len({'a', 'b', 'c'})"))
    model = AdversarialRegressor(load_loss(f"{tmp_path}/loss.py:Mine"))
    assert [run(tmp_path, lambda rows, _: Split(DATA, rows), model, large, n)[1] for n in (2, 1)] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="needs workers that are forked")
def test_the_key_is_that_of_the_worker_that_ran_the_trial(imported, tmp_path):
    design = imported(
        "SIZE = [0]\ndef shift(): return SIZE[-1]\nos.register_at_fork(after_in_child=lambda: SIZE.append(9))"
    )
    study = Study({"m": Constant()}, design.split, seeds=[0], gammas=[0.1])
    with parallel_config(backend="multiprocessing"):
        assert study.run(DATA, Runner(tmp_path, n_jobs=2)).records.clean[0] > 50
    assert study.run(DATA, Runner(tmp_path)).records.clean[0] < 10


def test_a_split_that_reads_a_file_follows_the_file(tmp_path):
    def split(_, seed):
        table = pd.read_csv(tmp_path / "rows.csv")
        return halves(Rows(table[["a", "b"]], table.y), seed)

    def again(scale):
        pd.DataFrame(DATA.X, columns=["a", "b"]).assign(y=scale * DATA.y).to_csv(tmp_path / "rows.csv")
        return run(tmp_path, split, data=None)

    (first, _), (_, same_reused), (changed, _) = again(1), again(1), again(3)
    assert same_reused and changed.clean == pytest.approx(9 * first.clean)


@pytest.mark.parametrize(
    "scale", ["users_code.SCALE", "users_code.scale()", "float(os.environ['SHIFT'])", "np.loadtxt(NUMBER)"]
)
def test_a_loss_follows_what_it_reads_from_outside_its_file(imported, tmp_path, monkeypatch, scale):
    number = tmp_path / "number.txt"
    (tmp_path / "loss.py").write_text(f"import users_code\nNUMBER = {str(number)!r}" + HEAD + LOSS.format(scale))

    def again(size):
        imported(f"SCALE = {size}\ndef scale(): return SCALE")
        monkeypatch.setenv("SHIFT", str(size))
        number.write_text(str(size))
        return run(tmp_path, method=AdversarialRegressor(load_loss(f"{tmp_path}/loss.py:Mine")))

    (first, _), (_, same_reused), (changed, _) = again(1), again(1), again(9)
    assert same_reused and changed.objective == pytest.approx(9 * first.objective, rel=1e-5)


def test_a_loss_follows_a_global_that_is_set_at_run_time(imported, tmp_path):
    module = imported("SCALE = 1" + LOSS.format("SCALE"))
    first, _ = run(tmp_path, method=AdversarialRegressor(module.Mine()))
    module.SCALE = 9
    second, _ = run(tmp_path, method=AdversarialRegressor(module.Mine()))
    assert second.objective == pytest.approx(9 * first.objective, rel=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "step = lambda X: X",
        "def step(X): return X",
        "@functools.wraps(np.mean)\ndef step(X): return X",
        "step = functools.partial(lambda X: X)",
        "class Step:\n    def __call__(self, X): return X\nstep = Step()",
    ],
)
def test_a_method_with_other_code_of_the_users_runs_again(imported, tmp_path, text):
    method = make_pipeline(FunctionTransformer(imported(text).step), Ridge())
    assert [run(tmp_path, method=method)[1] for _ in range(2)] == [False, False]


def test_a_pipeline_of_scikit_learns_steps_is_reused_until_a_parameter_changes(tmp_path):
    reused = [run(tmp_path, method=make_pipeline(StandardScaler(), Ridge(alpha)))[1] for alpha in (1, 1, 2)]
    assert reused == [False, True, False]


def test_a_loss_without_a_file_runs_again(tmp_path):
    names = {"__name__": "notebook"}
    exec(HEAD + LOSS.format(1), names)
    assert not any(run(tmp_path, method=AdversarialRegressor(names["Mine"]()))[1] for _ in range(2))


def test_a_split_without_a_key_is_not_taken_for_the_same(tmp_path):
    split = Split(DATA, replace(DATA, groups=threading.Lock()))
    assert not any(run(tmp_path, lambda *_: split)[1] for _ in range(2))


@pytest.mark.parametrize("damage", ["[]", "null", "3", "no result"])
def test_a_damaged_record_is_made_again(tmp_path, damage):
    study = Study({"m": Constant()}, halves, seeds=[0], gammas=[0.1])
    whole = study.run(DATA, Runner(tmp_path)).records
    (path,) = tmp_path.glob("study/*.json")
    if damage == "no result":
        damage = path.read_text().replace('"robust"', '"lost"')
    path.write_text(damage)
    assert study.run(DATA, Runner(tmp_path)).records.equals(whole)
