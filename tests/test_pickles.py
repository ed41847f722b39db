"""Estimators that a release pickled still work. A fixture holds each with its predictions and bounds of then."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from cvxreg import compare, load_model, load_pipeline, robust_mse, save_model

NAMES = ["linear", "smooth", "cv", "smooth cv", "penalized", "constrained", "adversarial kernel"]
# The fixtures are also read under other versions of scikit-learn than the one that wrote them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def released(version):
    return pickle.loads((Path(__file__).parent / "fixtures" / f"estimators-{version}.pickle").read_bytes())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("version", ["0.1", "0.2"])
def test_a_released_pickle_predicts_saves_and_refits(version, name, tmp_path):
    stored = released(version)
    model, predictions, bounds = stored["models"][name]
    X = pd.DataFrame(stored["X"], columns=list("abc"))
    assert_allclose(model.predict(X), predictions, rtol=1e-12)
    if bounds is not None:
        assert_allclose(model.predict_bounds(X), bounds, rtol=1e-12, atol=1e-12)
    save_model(model, tmp_path / "model.json")
    assert_allclose(load_model(tmp_path / "model.json").predict(X), predictions, rtol=1e-12)
    again = clone(model)
    if getattr(model, "kernel", None) == "rbf" and not model.kernel_params:  # a new fit has a new default
        again.set_params(kernel_params__gamma=1 / 3)
    if getattr(model, "gammas", ()) is None:  # where the curve is flat, the default grid may end at another radius
        best = again.fit(X, stored["y"]).cv_scores_.mean(axis=1).max()
        assert best == pytest.approx(model.cv_scores_.mean(axis=1).max(), rel=1e-3)
        again.set_params(gammas=[model.gamma_])
    assert again.fit(X, stored["y"]).objective_ == pytest.approx(model.objective_, rel=1e-6)


@pytest.mark.parametrize("name", ["loaded", "own"])
def test_a_released_pipeline_predicts_and_is_attacked(name):
    stored = released("0.2")
    pipeline, predictions, error = stored["pipelines"][name]
    rows = pd.DataFrame(stored["table"])[["a", "b", "c", "site"]]
    assert_allclose(pipeline.predict(rows), predictions, rtol=1e-12)
    assert robust_mse(pipeline, rows, stored["y"], gamma=0.1, on="input") == pytest.approx(error, rel=1e-9)


def test_a_released_pipeline_keeps_its_record_of_training():
    pipeline = pickle.loads(pickle.dumps(released("0.2")["pipelines"]["loaded"][0]))  # and so once it is pickled again
    assert (pipeline.roles.target, pipeline.gamma_unit, pipeline.standardized) == ("y", "tolerances", True)
    assert pipeline.calibration == {"coverage": 0.6, "quantile": pytest.approx(0.4774679), "rows": 6}
    assert pipeline.target_scale == pytest.approx(1.8185858) and not hasattr(pipeline, "training")


def test_released_methods_of_a_study_still_run():
    stored = released("0.2")
    assert len(compare(stored["methods"], np.array(stored["X"]), np.array(stored["y"]), gamma=0.1, cv=2).records) == 4


def test_what_is_new_has_its_default():
    stored = released("0.1")
    model = stored["models"]["cv"][0]
    X = pd.DataFrame(stored["X"], columns=list("abc"))
    assert (model.norm_, list(model.norms_)) == (2, [2, 2, 2])
    assert model.scoring(model, X, stored["y"]) == -robust_mse(model, X, stored["y"], gamma=0.3)
    assert repr(model.scoring) == "robust_scorer(0.3, norm=2, on='features')"
    assert stored["path"].X_fit is None


@pytest.mark.parametrize("name", released("0.3")["models"])
def test_a_pickle_of_version_0_3_is_attacked_and_scored_as_it_was(name, tmp_path):
    stored = released("0.3")
    pickled, columns, results = stored["models"][name]
    model = pickle.loads(pickled)
    X, y = np.array(stored["X"]), np.array(stored["y"])
    if columns:
        X = pd.DataFrame(X[:, : len(columns)], columns=columns)
    behind_a_scaler = name.startswith("scaled")
    calls = {
        "predict": lambda model: model.predict(X),
        "bounds": lambda model: model.predict_bounds(X),
        "table": lambda model: model.predict_table(X),
        "own error": lambda model: robust_mse(model, X, y),
        "error at 0.2": lambda model: robust_mse(
            model, X, y, gamma=0.2, **{"on": "features"} if behind_a_scaler else {}
        ),
        "stored scorer": lambda model: stored["scorer"](model, X, y),
        "score": lambda model: model.score(X, y),
    }
    for key, expected in results.items():
        assert_allclose(calls[key](model), expected, rtol=1e-9, err_msg=key)
    if not behind_a_scaler:
        save_model(model, tmp_path / "model.json")
        loaded = (load_pipeline if "table" in results else load_model)(tmp_path / "model.json")
        for key in results.keys() - {"score"}:  # a search has its own
            assert_allclose(calls[key](loaded), results[key], rtol=1e-9, err_msg=key)
