"""One method on one set of rows, ready to be fitted at any strength."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from cvxreg.base.arrays import Array, dense
from cvxreg.estimators.cautions import Gap, exact_columns_interpolate, warn_of_exact_columns, warn_of_gaps
from cvxreg.estimators.grid import Settling, first_radius
from cvxreg.estimators.linear import FixedRadiusRegressor
from cvxreg.estimators.path import LEAST_ERROR
from cvxreg.solvers.task import Fit
from cvxreg.study.methods import PathPoint, fitted
from cvxreg.study.rows import Rows

_STEP = 2**0.5  # the ratio of neighbouring strengths
_MOST_STEPS = 80  # down to 1e-12 of the first radius, where a reach is lost in the rounding of y
_RIDGE_MARGIN = 1e3  # at alpha = 1000 s^2 ridge keeps a thousandth of a direction, and at s^2 / 1000 all but that
# Columns per row from which X X' is decomposed in place of X. It is many times faster, but resolves only half the
# digits of s, which spectra need and genotypes do not.
_VERY_WIDE = 50


class Path(ABC):
    @abstractmethod
    def fit(self, strength: float) -> Any:
        """The model at this strength."""

    def descend(self) -> Iterator[tuple[float, Any]]:
        """Strengths and their models, from where the fit vanishes to where it stops changing."""
        raise NotImplementedError

    def warn(self) -> None:  # noqa: B027 (optional)
        """Give the warnings that the fits so far have earned, each once."""


class RefittedPath(Path):
    """Any estimator, fitted anew at each value of a parameter."""

    def __init__(self, estimator: Any, parameter: str, rows: Rows) -> None:
        self.estimator = clone(estimator)
        self.parameter = parameter
        self.rows = rows

    def fit(self, strength: float) -> Any:
        return fitted(self.estimator.set_params(**{self.parameter: strength}), self.rows)


class RobustPath(Path):
    """The strength is gamma, and each fit starts from the one before."""

    def __init__(self, estimator: FixedRadiusRegressor, rows: Rows) -> None:
        model = clone(estimator)
        self.task = model._task(*model._training_data(rows.X, rows.y, rows.weights))
        self.tol = model.tol
        self.fits: list[Fit] = []

    def fit(self, strength: float) -> PathPoint:
        self.fits.append(self.task.fit_quietly(strength))
        return PathPoint(self.fits[-1].coef, self.fits[-1].intercept)

    def descend(self) -> Iterator[tuple[float, PathPoint]]:
        task = self.task
        settling = Settling(task, task.X, task.y, task.weights, LEAST_ERROR)
        for gamma in (first_radius(task) / _STEP ** np.arange(_MOST_STEPS)).tolist():
            yield gamma, self.fit(gamma)
            if settling.settled(self.fits[-1]):
                return

    def warn(self) -> None:
        if exact_columns_interpolate(self.task, self.fits[0]):
            warn_of_exact_columns(self.task)
        warn_of_gaps([Gap.of(fit) for fit in self.fits], self.tol)


class RidgePath(Path):
    """Minimises sum_i weight_i r_i^2 + alpha |w|_2^2, as scikit-learn's Ridge does.

    With the centred and weighted X = U diag(s) V', the minimiser is w = V diag(s / (s^2 + alpha)) U' y.
    """

    def __init__(self, fit_intercept: bool, rows: Rows) -> None:
        X = np.asarray(dense(rows.X), dtype=float)
        y = np.asarray(rows.y, dtype=float)
        weights = np.ones(len(y)) if rows.weights is None else np.asarray(rows.weights, dtype=float)
        self.X_mean = np.average(X, axis=0, weights=weights) if fit_intercept else np.zeros(X.shape[1])
        self.y_mean = np.average(y, weights=weights) if fit_intercept else 0.0
        root = np.sqrt(weights)
        U, self.s, self.V = _singular_triplets(root[:, None] * (X - self.X_mean))
        self.projections = U.T @ (root * (y - self.y_mean))

    def fit(self, strength: float) -> PathPoint:
        coef = self.V @ (self.s / (self.s**2 + strength) * self.projections)
        return PathPoint(coef, self.y_mean - self.X_mean @ coef)

    def descend(self) -> Iterator[tuple[float, PathPoint]]:
        alpha = float(self.s.max(initial=0.0) ** 2 * _RIDGE_MARGIN)
        weakest = self.s.min(initial=np.inf) ** 2 / _RIDGE_MARGIN
        yield alpha, self.fit(alpha)
        while alpha > weakest:
            alpha /= _STEP
            yield alpha, self.fit(alpha)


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
