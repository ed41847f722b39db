import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxreg import attack, conformal_interval

DOUBLE = LinearRegression().fit([[0.0], [1.0]], [0.0, 2.0])


@pytest.mark.parametrize(("n", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19), (99, 0.55, 55)])
def test_the_half_width_is_an_order_statistic_plus_the_reach(n, coverage, rank):
    errors = np.random.default_rng(0).permutation(np.arange(1, n + 1)) * (-1.0) ** np.arange(n)
    interval = conformal_interval(DOUBLE, np.zeros((n, 1)), errors, [[3.0]], coverage=coverage, gamma=0.25)
    assert_allclose(interval, [[6 - rank - 0.5], [6 + rank + 0.5]])


def test_too_few_rows_give_an_infinite_interval():
    with pytest.warns(UserWarning, match="at least 9 calibration rows"):
        interval = conformal_interval(DOUBLE, np.zeros((8, 1)), np.ones(8), [[3.0]], gamma=0)
    assert_allclose(interval, [[-np.inf], [np.inf]])


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan])
def test_a_bad_coverage_is_refused(coverage):
    with pytest.raises(ValueError, match="coverage"):
        conformal_interval(DOUBLE, [[0.0]], [0.0], [[0.0]], coverage=coverage, gamma=0)


def test_attacked_rows_are_covered_at_the_stated_rate():
    """With 39 calibration rows and continuous errors the rate is exactly 36 / 40."""
    rng = np.random.default_rng(0)
    ball = {"gamma": 1, "budget": [0.5, 5, 0], "on": "input"}
    robust, plain = [], []
    for _ in range(100):
        X = rng.normal(0, [1, 10, 1], (200, 3))
        y = X @ [1, 0.2, -1] + (1 + np.abs(X[:, 2])) * rng.standard_t(3, 200) / 3
        model = make_pipeline(StandardScaler(), Ridge()).fit(X[:40], y[:40])
        moved = attack(model, X[79:], y[79:], **ball)
        for rates, arguments in [(robust, ball), (plain, {"gamma": 0})]:
            lower, upper = conformal_interval(model, X[40:79], y[40:79], moved, **arguments)
            rates.append(np.mean((lower <= y[79:]) & (y[79:] <= upper)))
    assert np.mean(robust) == pytest.approx(0.9, abs=3 * np.std(robust) / np.sqrt(100))
    assert np.mean(plain) < 0.5
