"""The paths of other packages' estimators, which a study tunes as it does ours."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.base import clone

from cvxreg.base.arrays import EPS, Array, dense
from cvxreg.base.rows import Rows
from cvxreg.datafits import ResidualDatafit
from cvxreg.estimators.fit_warnings import FitWarnings
from cvxreg.estimators.grid import largest_gamma
from cvxreg.estimators.linear import AdversarialRegressor
from cvxreg.estimators.path import PathSolver, TaskPath
from cvxreg.losses import Squared
from cvxreg.objectives import Penalized
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.study.attack import Attack, PathPoint
from cvxreg.study.routing import fitted
from cvxreg.uncertainty.ball import Ball

_RIDGE_MARGIN = 1e3  # at alpha = 1000 s^2 ridge keeps a thousandth of a direction, and at s^2 / 1000 all but that
# Columns per row from which X X' is decomposed in place of X. It is many times faster, but resolves only half the
# digits of s, which spectra need and genotypes do not.
_VERY_WIDE = 50
_NEWTON_STEPS = 100
_GAP = 1e-9  # the relative duality gap at which they end


def ridge_path(fit_intercept: bool, attack: Attack, train: Rows, held_out: Rows | None) -> PathSolver:
    """The fastest path of ridge that takes the attack's region and bounds."""
    radii = attack.region.radii if isinstance(attack.region, Ball) else np.zeros(1)
    if attack.bounds is None and np.all(radii == 1):
        return RidgePath(fit_intercept, train)
    model = attack.with_norm(2).set_on(AdversarialRegressor(fit_intercept=fit_intercept))
    total_weight = len(train.y) if train.weights is None else np.asarray(train.weights, dtype=float).sum()
    general = GeneralizedRidgePath(model, total_weight, *checked_rows(model, train, held_out))
    return BoundedRidgePath(train, radii, general) if attack.bounds is not None and radii.all() else general


def checked_rows(model: Any, train: Rows, held_out: Rows | None) -> tuple[Rows, Rows | None]:
    """Both sides as one of this package's estimators needs them."""

    def checked(rows: Rows) -> Rows:
        return Rows(*model._training_data(rows.X, rows.y, rows.weights))

    return checked(train), None if held_out is None else checked(held_out)


class RefittedPath(PathSolver):
    """Any estimator, fitted anew at each value of a parameter."""

    def __init__(self, estimator: Any, parameter: str, rows: Rows) -> None:
        self.estimator = clone(estimator)
        self.parameter = parameter
        self.rows = rows

    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
        return fitted(self.estimator.set_params(**{self.parameter: value}), self.rows), FitWarnings()


class RidgePath(PathSolver):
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

    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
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

    def __init__(self, model: AdversarialRegressor, W: float, train: Rows, held_out: Rows | None) -> None:
        self._W = W
        task = model._task(train.X, train.y, train.weights)
        self._adversarial = Prepared(task)
        ridge = replace(task, objective=Penalized(ResidualDatafit(Squared()), 1.0))
        super().__init__(model, "alpha", Prepared(ridge), held_out, 1.0)

    def fit(self, value: float, polish: bool = True) -> tuple[AdversarialRegressor, FitWarnings]:
        radius = math.sqrt(value / self._W)
        fit = self._solve(radius, polish)
        model = copy.copy(self.model)._adopt(fit, radius)
        self._latest = value, fit, model
        return model, FitWarnings.of(fit, model.tol, self.task)

    def values_at(self, factors: Array) -> Array:
        """At k times the radius where ADV-SQ vanishes, ridge explains at most 2 / k^2 of the variance."""
        return self._W * largest_gamma(self._adversarial) ** 2 * _RIDGE_MARGIN * factors


class BoundedRidgePath(RidgePath):
    """Ridge with the radii and the bounds of the `general` path, by a semismooth Newton method on the dual.

    In z = radii * w it minimises |A z - b|^2 + alpha |z|^2, where A = diag(s) V' and b = U'y. The minimiser is
    z = clip(A'v) at the root v of F(v) = A clip(A'v) + alpha v - b, and at any v the duality gap is |F(v)|^2.
    """

    def __init__(self, rows: Rows, radii: Array, general: GeneralizedRidgePath) -> None:
        super().__init__(general.model.fit_intercept, replace(rows, X=dense(rows.X) / radii))
        self.radii = radii
        self.general = general
        self.box = general.task.conditions.lower * radii, general.task.conditions.upper * radii
        self.At = self.V * self.s
        self.v = np.zeros(len(self.s))
        self._inside = self.At  # its rows for the z that lie inside their bounds

    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
        self._latest = value
        for _ in range(_NEWTON_STEPS if value else 0):
            unclipped = self.At @ self.v
            z = np.clip(unclipped, *self.box)
            self._inside = self.At[z == unclipped]
            residuals = z @ self.At - self.projections
            F = residuals + value * self.v
            if _GAP * (residuals @ residuals + value * z @ z) >= F @ F:
                return PathPoint(z / self.radii, float(self.y_mean - self.X_mean @ z)), FitWarnings()
            # Below this shift the rounding of the product could make it singular.
            shift = max(value, EPS * self.s[0] ** 2)
            jacobian = self._inside.T @ self._inside + shift * np.eye(len(F))
            step = -np.linalg.solve(jacobian, F)
            self.v = self.v + self._step_length(step, unclipped, F, value) * step
        return self.general.fit(value, polish)  # alpha is 0, or so small that v is lost in rounding

    def settled(self) -> bool:
        """The columns that are inside their bounds may have weaker directions than all columns together."""
        if not super().settled():
            return False
        s = _singular_triplets(self._inside.T)[1] if self._inside.size else self.s
        return bool(self._latest <= s.min(initial=np.inf) ** 2 / _RIDGE_MARGIN)

    def _step_length(self, step: Array, unclipped: Array, F: Array, alpha: float) -> float:
        """The t in [0, 1] at which the dual is best along v + t step: the root of step'F, which rises with t."""
        move = self.At @ step
        z = np.clip(unclipped, *self.box)

        def slope(t: float) -> float:
            return float(step @ (F + alpha * t * step) + move @ (np.clip(unclipped + t * move, *self.box) - z))

        return brentq(slope, 0, 1, xtol=1e-300, disp=False) if slope(0) < 0 < slope(1) else 1.0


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
