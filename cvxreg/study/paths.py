"""The paths of other packages' estimators, which a study tunes as it does ours."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from cvxreg.base.arrays import Array, dense
from cvxreg.estimators.fit_warnings import FitWarnings
from cvxreg.estimators.grid import largest_gamma
from cvxreg.estimators.linear import AdversarialRegressor
from cvxreg.estimators.path import Path, Sample, TaskPath
from cvxreg.losses import Squared
from cvxreg.objectives import Penalized
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.study.methods import PathPoint
from cvxreg.study.routing import fitted
from cvxreg.study.rows import Rows

_RIDGE_MARGIN = 1e3  # at alpha = 1000 s^2 ridge keeps a thousandth of a direction, and at s^2 / 1000 all but that
# Columns per row from which X X' is decomposed in place of X. It is many times faster, but resolves only half the
# digits of s, which spectra need and genotypes do not.
_VERY_WIDE = 50


class RefittedPath(Path):
    """Any estimator, fitted anew at each value of a parameter."""

    def __init__(self, estimator: Any, parameter: str, rows: Rows) -> None:
        self.estimator = clone(estimator)
        self.parameter = parameter
        self.rows = rows

    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
        return fitted(self.estimator.set_params(**{self.parameter: value}), self.rows), FitWarnings()


class RidgePath(Path):
    """Minimises sum_i weight_i r_i^2 + alpha |w|_2^2, as scikit-learn's Ridge does.

    With the centred and weighted X = U diag(s) V', the minimiser is w = V diag(s / (s^2 + alpha)) U' y.
    """

    parameter = "alpha"

    def __init__(self, fit_intercept: bool, rows: Rows) -> None:
        X = np.asarray(dense(rows.X), dtype=float)
        y = np.asarray(rows.y, dtype=float)
        weights = np.ones(len(y)) if rows.weights is None else np.asarray(rows.weights, dtype=float)
        self.X_mean = np.average(X, axis=0, weights=weights) if fit_intercept else np.zeros(X.shape[1])
        self.y_mean = np.average(y, weights=weights) if fit_intercept else 0.0
        root = np.sqrt(weights)
        U, self.s, self.V = _singular_triplets(root[:, None] * (X - self.X_mean))
        self.projections = U.T @ (root * (y - self.y_mean))

    def fit(self, value: float, polish: bool = True) -> tuple[PathPoint, FitWarnings]:
        self._latest = value
        coef = self.V @ (self.s / (self.s**2 + value) * self.projections)
        return PathPoint(coef, self.y_mean - self.X_mean @ coef), FitWarnings()

    def values_at(self, factors: Array) -> Array:
        return self.s.max(initial=0.0) ** 2 * _RIDGE_MARGIN * factors

    def settled(self) -> bool:
        return bool(self._latest <= self.s.min(initial=np.inf) ** 2 / _RIDGE_MARGIN)


class GeneralizedRidgePath(TaskPath):
    """Minimises sum_i weight_i r_i^2 + alpha reach(w)^2, within the bounds and with the reach of the ADV-SQ `model`.

    Divided by the sum W of the weights, that is sum_i c_i r_i^2 + t^2 at the radius sqrt(alpha / W).
    """

    def __init__(self, model: AdversarialRegressor, W: float, train: Sample, held_out: Sample | None) -> None:
        self._W = W
        task = model._task(*train)
        self._adversarial = Prepared(task)
        super().__init__(model, "alpha", Prepared(replace(task, objective=Penalized(Squared(), 1.0))), held_out, 1.0)

    def fit(self, value: float, polish: bool = True) -> tuple[AdversarialRegressor, FitWarnings]:
        radius = math.sqrt(value / self._W)
        fit = self._solve(radius, polish)
        model = copy.copy(self.model)._adopt(fit, radius)
        self._latest = value, fit, model
        return model, FitWarnings.of(fit, model.tol, self.task)

    def values_at(self, factors: Array) -> Array:
        """At k times the radius where ADV-SQ vanishes, ridge explains at most 2 / k^2 of the variance."""
        return self._W * largest_gamma(self._adversarial) ** 2 * _RIDGE_MARGIN * factors


def _singular_triplets(X: Array) -> tuple[Array, Array, Array]:
    """(U, s, V) with X = U diag(s) V', without the directions that rounding cannot tell from 0."""
    rounding = max(X.shape) * np.finfo(float).eps  # NumPy's rule for the rank
    if X.shape[1] < _VERY_WIDE * X.shape[0]:
        U, s, Vt = np.linalg.svd(X, full_matrices=False)
        kept = s > s[0] * rounding
        return U[:, kept], s[kept], Vt[kept].T
    squares, U = np.linalg.eigh(X @ X.T)
    kept = squares > squares[-1] * rounding
    s = np.sqrt(squares[kept])
    return U[:, kept], s, X.T @ U[:, kept] / s
