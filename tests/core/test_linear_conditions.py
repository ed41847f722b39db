"""Linear constraints and a quadratic penalty get a working set and a proven gap, and no fit exhausts the memory."""

import logging
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, SolverError
from cvxreg.solvers.conic.clarabel import InfeasibleError

P = 160
CENTRE = np.where(np.arange(P) % 40 == 7, 0.5, 0.0)
CONDITIONS = {
    "sum": {"constraints": lambda w: [cp.sum(w) == 3]},
    "simplex": {"constraints": lambda w: [w >= 0, cp.sum(w) == 1]},
    "weak columns": {"constraints": lambda w: [w[150] - 2 * w[151] >= 1, w[140:143] == 0.1]},
    "monotone": {"constraints": lambda w: [cp.diff(w[:8]) >= 0]},
    "matrix": {"constraints": lambda w: [cp.reshape(w[:6], (2, 3), order="C") <= np.arange(6).reshape(2, 3) / 20]},
    "ridge": {"penalty": lambda w: 0.3 * cp.sum_squares(w)},
    "ridge to a centre": {"penalty": lambda w: cp.sum(cp.square(w - CENTRE))},
    "smoothness, with bounds": {"penalty": lambda w: cp.sum_squares(cp.diff(w)), "bounds": (0, 0.3)},
}


def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, P))
    return X, X[:, :3] @ [2, -1, 1] + rng.standard_normal(20)


def optimum(estimator, X, y, constraints=lambda w: [], penalty=lambda w: 0, bounds=(-1e3, 1e3)):
    w, b, t = cp.Variable(P), cp.Variable(), cp.Variable()
    r = X @ w + b - y
    attacked = estimator is AdversarialRegressor
    cost = cp.sum_squares(cp.pos(cp.abs(r) + t)) / 20 if attacked else cp.sum_squares(r) / 20 + t
    limits = [t >= 0.2 * cp.norm1(w), w >= bounds[0], w <= bounds[1], *constraints(w)]
    return cp.Problem(cp.Minimize(cost + cp.sum(penalty(w))), limits).solve(cp.CLARABEL)


@pytest.mark.parametrize("estimator", [AdversarialRegressor, SmoothAdversarialRegressor])
@pytest.mark.parametrize("name", CONDITIONS)
def test_a_working_set_reaches_the_optimum_and_proves_it(name, estimator, caplog):
    X, y = data()
    with caplog.at_level(logging.INFO, "cvxreg.solvers"):
        model = estimator(gamma=0.2, **CONDITIONS[name]).fit(sparse.csr_array(X) if name == "sum" else X, y)
    assert model.objective_ == pytest.approx(optimum(estimator, X, y, **CONDITIONS[name]), rel=1e-6)
    assert "estimate" not in caplog.text
    assert np.count_nonzero(model.coef_) < P / 2


@pytest.mark.parametrize("name", ["ridge", "ridge to a centre", "monotone"])
def test_an_early_stop_never_understates_its_gap(name):
    X, y = data()
    best = optimum(AdversarialRegressor, X, y, **CONDITIONS[name])
    for max_iter in (3, 6):
        with pytest.warns(ConvergenceWarning):
            model = AdversarialRegressor(gamma=0.2, max_iter=max_iter, **CONDITIONS[name]).fit(X, y)
        assert model.objective_ * (1 - model.duality_gap_) <= best


def test_constraints_that_no_working_set_can_meet_take_all_columns():
    X, y = data()
    conditions = {"constraints": lambda w: [cp.sum(w) == 1, w <= 1.05 / P]}
    model = AdversarialRegressor(gamma=0.2, **conditions).fit(X, y)
    assert model.objective_ == pytest.approx(optimum(AdversarialRegressor, X, y, **conditions), rel=1e-6)


def test_constraints_are_called_infeasible_only_if_they_are(monkeypatch):
    """With gross outliers in y, Clarabel can say so of constraints that are easy to meet."""

    def infeasible(*_):
        raise InfeasibleError("infeasible")

    monkeypatch.setattr("cvxreg.solvers.conic.run_clarabel", infeasible)
    with pytest.raises(SolverError, match="standardised"):
        AdversarialRegressor(constraints=lambda w: [w >= 1]).fit(*data())
    with pytest.raises(SolverError, match="infeasible"):
        AdversarialRegressor(constraints=lambda w: [w >= 1, w <= 0]).fit(*data())


CAPPED = """
import resource, cvxpy as cp, numpy as np
from cvxreg import AdversarialRegressor
X = np.random.default_rng(0).standard_normal((200_000, 100))
resource.setrlimit(resource.RLIMIT_AS, (4_000_000_000, resource.RLIM_INFINITY))
AdversarialRegressor(constraints=lambda w: [cp.sum(w) == 0]).fit(X, X[:, 0] + np.sin(X[:, 1]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap is read from /proc")
def test_a_fit_that_clarabel_has_no_memory_for_is_refused():
    ended = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=False)
    assert ended.returncode == 1
    assert "goes through CVXPY, which needs about" in ended.stderr
