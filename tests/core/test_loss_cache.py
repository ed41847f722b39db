"""A loss is checked and surveyed once for many fits, and again whenever it has changed."""

import threading

import numpy as np
import pytest

from cvxreg import AdversarialRegressor, AdversarialRegressorCV
from cvxreg.losses import Huber, Loss
from cvxreg.losses.survey import Survey

X = np.random.default_rng(0).standard_normal((30, 3))
y = X[:, 0] + np.random.default_rng(1).standard_normal(30)
SETTINGS = {"delta": 1.0}


class OwnHuber(Loss):
    factor = 1.0

    def __init__(self, delta=1.0):
        self.delta = delta

    def value(self, residual):
        return Huber(self.delta * self.factor * SETTINGS["delta"]).value(residual)


def objective(loss):
    model = AdversarialRegressor(loss, gamma=0.1).fit(X, y)
    assert model.duality_gap_ < 1e-6
    return model.objective_


def test_a_search_surveys_once_to_check_and_once_to_fit(monkeypatch):
    surveyed = []
    survey = Survey.of
    monkeypatch.setattr(Survey, "of", lambda loss: surveyed.append(loss) or survey(loss))
    AdversarialRegressorCV(OwnHuber(0.789), gammas=[1, 0.1, 0]).fit(X, y)
    assert len(surveyed) == 2


@pytest.mark.parametrize("where", ["parameter", "class", "global"])
def test_a_changed_loss_is_surveyed_again(where, monkeypatch):
    loss = OwnHuber()
    objective(loss)
    if where == "parameter":
        loss.delta = 0.2
    elif where == "class":
        monkeypatch.setattr(OwnHuber, "factor", 0.2)
    else:
        monkeypatch.setitem(SETTINGS, "delta", 0.2)
    assert objective(loss) == pytest.approx(objective(Huber(0.2)), rel=1e-6)
    if where == "parameter":  # what was kept does not follow the loss that it came from
        assert objective(OwnHuber()) == pytest.approx(objective(Huber(1)), rel=1e-6)


def test_a_changed_class_is_checked_again(monkeypatch):
    objective(OwnHuber())
    monkeypatch.setattr(OwnHuber, "conjugate", lambda self, slope: slope**2)
    with pytest.raises(ValueError, match="conjugate is wrong"):
        objective(OwnHuber())


def test_a_loss_that_cannot_be_copied_still_fits():
    loss = OwnHuber()
    loss._lock = threading.Lock()
    assert objective(loss) == pytest.approx(objective(Huber(1)), rel=1e-6)
