import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR

from cvxreg import AdversarialRegressor, attack, robust_mse, robust_scorer


@pytest.mark.parametrize(("norm", "q"), [(1, np.inf), (1.25, 5), (2, 2), (np.inf, 1)])
@pytest.mark.parametrize("coef", [[-2, 0.5, 0], [-1, -1, 1], [0, 0, 0]])
def test_the_attack_stays_in_the_ball_and_attains_the_worst_case(make_data, norm, q, coef):
    X, y = make_data(20, 3)
    model = Ridge().fit(X, y)
    model.coef_ = np.array(coef, dtype=float)
    y[:4] = model.predict(X)[:4]
    moved = attack(model, X, y, gamma=0.3, norm=norm)
    worst = np.abs(model.predict(X) - y) + 0.3 * np.linalg.norm(coef, q)
    assert np.linalg.norm(moved - X, norm, axis=1).max() <= 0.3 + 1e-12
    assert_allclose(np.abs(model.predict(moved) - y), worst, atol=1e-12)
    assert robust_mse(model, X, y, gamma=0.3, norm=norm) == pytest.approx(np.mean(worst**2))
    assert robust_scorer(0.3, norm)(model, X, y, np.arange(20)) == pytest.approx(
        -np.average(worst**2, weights=range(20))
    )


def test_the_models_own_ball_is_the_default(make_data):
    X, y = make_data(30, 3)
    frame = pd.DataFrame(X, index=range(5, 35), columns=list("abc"))
    model = AdversarialRegressor(gamma=0.2, norm=2, budget=[0, 1, 2]).fit(frame, y)
    moved = attack(model, frame, y)
    assert moved["a"].equals(frame["a"])
    assert np.mean((model.predict(moved) - y) ** 2) == pytest.approx(model.objective_)
    assert robust_mse(model, frame, y[:, None]) == pytest.approx(model.objective_)
    assert robust_mse(model, frame, y, gamma=0) == pytest.approx(np.mean((model.predict(frame) - y) ** 2))


def test_other_libraries_models(make_data):
    X, y = make_data()
    svr = SVR(kernel="linear", gamma=0.5).fit(X, y)
    assert_allclose(attack(svr, X, y, gamma=0.1), X + 0.1 * np.sign(np.outer(svr.predict(X) - y, svr.coef_)))
    ridge = Ridge().fit(X, y)
    assert_allclose(attack(ridge, sparse.csr_array(X), y, gamma=0.1), attack(ridge, X, y, gamma=0.1))
    pipeline = make_pipeline(StandardScaler(), Ridge()).fit(X, y)
    expected = robust_mse(pipeline[-1], scale(X), y, gamma=0.1)
    assert robust_mse(pipeline, X, y, gamma=0.1, on="features") == pytest.approx(expected)
    with pytest.raises(ValueError, match="pass gamma"):
        robust_mse(svr, X, y)
    with pytest.raises(ValueError, match="not affine"):
        robust_mse(RandomForestRegressor(2).fit(X, y), X, y, gamma=0.1)
    with pytest.raises(ValueError, match="not affine"):
        robust_mse(PoissonRegressor().fit(X, np.abs(y)), X, y, gamma=0.1)
    with pytest.raises(ValueError, match="one output"):
        robust_mse(Ridge().fit(X, X[:, :2]), X, y, gamma=0.1)
    with pytest.raises(NotFittedError):
        attack(Ridge(), X, y, gamma=0.1)
