"""Estimators that version 0.1 pickled still work. The fixture holds each with its predictions and bounds of then."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from cvxreg import load_model, robust_mse, save_model

NAMES = ["linear", "smooth", "cv", "smooth cv", "penalized", "constrained", "adversarial kernel"]


@pytest.fixture
def stored():
    return pickle.loads((Path(__file__).parent / "fixtures" / "estimators-0.1.pickle").read_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_a_released_pickle_predicts_saves_and_refits(stored, name, tmp_path):
    model, predictions, bounds = stored["models"][name]
    X = pd.DataFrame(stored["X"], columns=list("abc"))
    assert_allclose(model.predict(X), predictions, rtol=1e-12)
    if bounds is not None:
        assert_allclose(model.predict_bounds(X), bounds, rtol=1e-12)
    save_model(model, tmp_path / "model.json")
    assert_allclose(load_model(tmp_path / "model.json").predict(X), predictions, rtol=1e-12)
    assert clone(model).fit(X, stored["y"]).objective_ == pytest.approx(model.objective_, rel=1e-6)


def test_what_is_new_has_its_default(stored):
    model = stored["models"]["cv"][0]
    X = pd.DataFrame(stored["X"], columns=list("abc"))
    assert (model.norm_, list(model.norms_)) == (2, [2, 2, 2])
    assert model.scoring(model, X, stored["y"]) == -robust_mse(model, X, stored["y"], gamma=0.3)
    assert repr(model.scoring) == "robust_scorer(0.3, norm=2)"
    assert stored["path"].X_fit is None
