import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

from cvxreg import SmoothAdversarialRegressor
from cvxreg.losses import load_loss
from cvxreg.losses.lookup import load_losses

LOSS_FILE = """
from dataclasses import dataclass
from pathlib import Path

import cvxpy as cp

from cvxreg.losses import Loss

SCALE = float(Path(__file__).with_name("scale.txt").read_text())


@dataclass(frozen=True)
class Tilted(Loss):
    a: float = 1.0
    note: object = None

    def expression(self, residual):
        return SCALE * cp.square(residual) + self.a * cp.pos(residual)


class Doubled(Loss):
    def __init__(self, a):
        self.inner = Tilted(a)

    def expression(self, residual):
        return 2 * self.inner.expression(residual)
"""


@pytest.fixture
def file(tmp_path):
    folder = tmp_path / "my losses (a,b)"
    folder.mkdir()
    (folder / "scale.txt").write_text("3")
    (folder / "mine.py").write_text(LOSS_FILE)
    return folder / "mine.py"


@pytest.mark.parametrize("source", ["huber(delta=1e-3)", " Huber (0.001) ", "huber(delta=+.001,)"])
def test_a_built_in_loss_takes_arguments(source):
    assert repr(load_loss(source)) == "Huber(delta=0.001)"


def test_a_list_is_split_only_between_its_entries(file):
    sources = f"epsilon-insensitive, {file}:Tilted(a=0.5, note='x:y), z'),{file}:Tilted(2, [1, -2]),lp(p=3)"
    assert list(map(repr, load_losses(sources).values())) == [
        "EpsilonInsensitive(epsilon=0.1)",
        "Tilted(a=0.5, note='x:y), z')",
        "Tilted(a=2, note=[1, -2])",
        "Lp(p=3)",
    ]
    assert list(load_losses(f"{file}:Tilted(2),huber(),huber(delta=1)")) == ["Tilted(2)", "Huber", "Huber(delta=1)"]
    with pytest.raises(ValueError, match="Two losses are named Huber"):
        load_losses("huber, Huber()")


@pytest.mark.parametrize(
    "arguments",
    ["(delta=1/2)", "(delta=x)", "(delta=1", "(1)(2)", "(1).delta", "(**{'delta': 1})", "(*[1])", "(delta=1, delta=2)"],
)
def test_only_literals_are_arguments(arguments):
    with pytest.raises(ValueError, match="must be literals"):
        load_losses(f"huber{arguments}")


def test_arguments_are_never_evaluated(tmp_path):
    with pytest.raises(ValueError, match="must be literals"):
        load_loss(f"huber(delta=open({str(tmp_path / 'made')!r}, 'w').write('1'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("sources", "message"),
    [("huber,", "Expected a loss"), ("hubr,lp", "got 'hubr'"), ("huber(width=1)", "width"), ("a.py,lp", "a.py:MyLoss")],
)
def test_a_faulty_entry_is_named(sources, message):
    with pytest.raises(ValueError, match=message):
        load_losses(sources)


def test_a_parameter_cannot_be_given_both_ways():
    with pytest.raises(ValueError, match="given delta twice"):
        load_loss("huber(delta=1)", delta=2)


def test_a_pickled_model_refits_in_a_fresh_process_without_the_file(file, make_data):
    X, y = make_data(20, 2)
    model = clone(SmoothAdversarialRegressor(load_loss(f"{file}:Doubled(a=0.5)"))).fit(X, y)
    stored = pickle.dumps((model, X, y))
    for path in list(file.parent.iterdir()):
        path.unlink()
    program = "import pickle, sys; m, X, y = pickle.load(sys.stdin.buffer); pickle.dump(m.fit(X, y), sys.stdout.buffer)"
    returned = subprocess.run([sys.executable, "-c", program], input=stored, stdout=subprocess.PIPE, check=True).stdout
    refitted = pickle.loads(returned)
    assert refitted.loss.value(np.array([2.0])) == pytest.approx(2 * (3 * 4 + 0.5 * 2))
    np.testing.assert_allclose(refitted.coef_, model.coef_)


def test_another_pythons_bytecode_is_refused(file, monkeypatch):
    stored = pickle.dumps(load_loss(f"{file}:Tilted"))
    monkeypatch.setattr(sys.implementation, "cache_tag", "cpython-399")
    with pytest.raises(ValueError, match="compiled by"):
        pickle.loads(stored)
