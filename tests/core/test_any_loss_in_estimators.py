"""Kernels, paths and cross-validation with a loss that has only `value`, is asymmetric, and is not least at 0."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

import cvxreg
from cvxreg.losses import Loss


class Linex(Loss):
    def value(self, residual):
        return np.exp(residual - 0.3) - residual


L = Linex().value
KERNELS = {
    cvxreg.PenalizedKernelRegressor(Linex(), alpha=0.01): lambda r, norm: L(r).mean() + 0.01 * norm**2,
    cvxreg.ConstrainedKernelRegressor(Linex(), radius=1): lambda r, norm: L(r).mean(),
    cvxreg.SmoothAdversarialKernelRegressor(Linex(), gamma=0.03): lambda r, norm: L(r).mean() + 0.03 * norm,
    cvxreg.AdversarialKernelRegressor(Linex(), gamma=0.1): lambda r, norm: np.maximum(
        L(r - 0.1 * norm), L(r + 0.1 * norm)
    ).mean(),
}


@pytest.mark.parametrize("model", KERNELS, ids=lambda model: type(model).__name__)
def test_a_kernel_fit_is_certified_and_no_search_beats_it(make_data, model):
    X, y = make_data(10, 2)
    F = np.linalg.cholesky(rbf_kernel(X, gamma=1 / (2 * X.var())))

    def objective(point):
        v = point[1:] / max(1, np.linalg.norm(point[1:]) / getattr(model, "radius", np.inf))
        return KERNELS[model](F @ v + point[0] - y, np.linalg.norm(v))

    model.fit(X, y)
    assert model.duality_gap_ <= 1e-6
    assert model.objective_ == pytest.approx(objective(np.append(model.intercept_, F.T @ model.dual_coef_)))
    searched = minimize(objective, np.full(11, 0.1)).fun
    assert model.objective_ * (1 - 1e-6) <= searched <= model.objective_ * 1.02


def test_a_path_starts_at_the_zero_threshold_and_equals_separate_fits(Estimator, make_data):
    X, y = make_data()
    path = cvxreg.regularization_path(Estimator(Linex()), X, y, 3)
    assert_allclose(path.coefs[0], 0, atol=1e-3)
    assert Estimator(Linex(), gamma=0.79 * path.gammas[0]).fit(X, y).coef_.any()
    assert_allclose(path.coefs[1], Estimator(Linex(), gamma=path.gammas[1]).fit(X, y).coef_, atol=1e-3)


@pytest.mark.parametrize("shape", [(40, 3), (12, 20)])
def test_the_default_grid_ends(make_data, shape):
    X, y = make_data(*shape)
    model = cvxreg.AdversarialRegressorCV(Linex(), norm=np.inf, cv=2).fit(X, y)
    assert len(model.gammas_) < 45
    alone = cvxreg.AdversarialRegressor(Linex(), gamma=model.gamma_)
    scores = cross_val_score(alone, X, y, cv=2, scoring=lambda fit, X, y: -L(fit.predict(X) - y).mean())
    assert model.cv_scores_.mean(axis=1).max() == pytest.approx(scores.mean(), rel=1e-3)
