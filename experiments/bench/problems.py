"""Each problem as we and as a peer would fit it."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor
from cvxreg.losses import Huber, Loss

_DELTA = 0.2


@dataclass(frozen=True)
class Method:
    """ADV-SQ, or the smooth objective of the squared or the Huber loss; no intercept, l-infinity attack."""

    name: str
    gamma: float

    def __str__(self) -> str:
        return f"{self.name}, gamma {self.gamma:g}"

    def estimator(self) -> Any:
        if self.name == "ADV-SQ":
            return AdversarialRegressor(gamma=self.gamma, fit_intercept=False)
        loss = Huber(_DELTA) if self.name == "Huber" else "squared"
        return SmoothAdversarialRegressor(loss, gamma=self.gamma, fit_intercept=False)

    def ours(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.estimator().fit(X, y).coef_

    def skglm(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The same objective. skglm has no ADV-SQ, so the lasso at alpha = gamma / 2 is its yardstick."""
        from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

        fit = datafits.Huber(_DELTA) if self.name == "Huber" else datafits.Quadratic()
        alpha = self.gamma if self.name == "Huber" else self.gamma / 2  # its squared loss has a factor 1/2
        solver = solvers.AndersonCD(tol=1e-7, fit_intercept=False)
        return GeneralizedLinearEstimator(fit, penalties.L1(alpha), solver).fit(X, y).coef_

    def direct_cvxpy(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """ADV-SQ as the paper prints it."""
        w = cp.Variable(X.shape[1])
        worst = cp.abs(X @ w - y) + self.gamma * cp.norm1(w)
        cp.Problem(cp.Minimize(cp.sum(cp.square(worst)) / len(y))).solve(solver=cp.CLARABEL)
        return w.value

    def objective(self, X: np.ndarray, y: np.ndarray, w: np.ndarray) -> float:
        """Written out here, so that neither contestant judges itself."""
        r = np.abs(X @ w - y)
        t = self.gamma * np.abs(w).sum()
        if self.name == "ADV-SQ":
            return np.mean((r + t) ** 2)
        return np.mean(np.where(r <= _DELTA, r**2 / 2, _DELTA * (r - _DELTA / 2)) if self.name == "Huber" else r**2) + t


class Berhu(Loss):
    """Kinked."""

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.abs(residual) + cp.square(cp.pos(cp.abs(residual) - 1)) / 2


class LogCosh(Loss):
    """Smooth."""

    def value(self, residual: np.ndarray) -> np.ndarray:
        return np.logaddexp(residual, -residual) - np.log(2)


class Linex(Loss):
    """Asymmetric."""

    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.exp(residual) - residual - 1
