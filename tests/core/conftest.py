import numpy as np
import pytest


@pytest.fixture
def make_data():
    """Seeded correlated features, a sparse signal, an offset and noise."""

    def make(n=40, p=6, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
        return X, X[:, :3] @ np.array([2.0, -1.0, 0.5])[:p] + 1 + 0.5 * rng.standard_normal(n)

    return make


@pytest.fixture(params=["native", "cvxpy"])
def solver(request):
    return request.param


@pytest.fixture(params=["AdversarialRegressor", "SmoothAdversarialRegressor"])
def Estimator(request):
    import cvxreg

    return getattr(cvxreg, request.param)


@pytest.fixture
def peak_memory(traced):
    """The most bytes that a fit holds at once."""
    return lambda model, X, y: traced(model.fit, X, y)[1]
