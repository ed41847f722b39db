"""Kernel regression with any loss, as a linear problem.

With K = F F', a function in the span of the training points takes the values F v there, and its RKHS norm is |v|_2.
So each kernel estimator is a linear fit on F against an l2 attacker.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import Array, Indices, weighted_squares
from cvxreg.estimators.grid import largest_gamma
from cvxreg.losses import Squared
from cvxreg.objectives import Objective, Penalized, Smooth
from cvxreg.solvers.certify.gram import certified_on_gram, factorise, kernel_ridge
from cvxreg.solvers.data import Data
from cvxreg.solvers.fit import fit as fit_linear
from cvxreg.solvers.prepare.factor import row_weights
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Settings, Task
from cvxreg.uncertainty.ball import Ball

_SLACK = 0.999  # a fit within this share of the largest norm allowed is not held back by the constraint
_SMALL = 0.1  # a function that explains at most this share of the spread of y is close to none


@dataclass
class KernelTask(ABC):
    """One objective on one kernel matrix. The weights c sum to 1."""

    y: Array
    c: Array
    objective: Objective
    fit_intercept: bool
    settings: Settings

    @property
    @abstractmethod
    def linear(self) -> Prepared:
        """The problem in v."""

    @abstractmethod
    def _in_kernel_terms(self, fit: Fit, gamma: float) -> Fit:
        """A fit of `linear`, with the coefficients a of f = sum_i a_i k(., x_i) in place of v."""

    def fit(self, gamma: float) -> tuple[Fit, float]:
        """The fit at t = gamma |f|, and |f|."""
        return self.lift(fit_linear(self.linear, gamma), gamma)

    def lift(self, fit: Fit, gamma: float) -> tuple[Fit, float]:
        """A fit of `linear` as a function f, and |f|."""
        limit = self.objective.limit
        # A slack constraint leaves many minimisers. The unconstrained fit picks the one of least norm.
        if gamma * np.linalg.norm(fit.coef) < _SLACK * limit < math.inf:
            unconstrained = fit_linear(self.linear, 0)
            fit = unconstrained if gamma * np.linalg.norm(unconstrained.coef) <= limit else fit
        return self._in_kernel_terms(fit, gamma), float(np.linalg.norm(fit.coef))

    def small_norm(self) -> float:
        """An |f| at which f is still small beside y, since |f(x)| <= |f| sqrt(k(x, x))."""
        centre = self.c @ self.y if self.fit_intercept else 0.0
        spread = float(self.c @ np.abs(self.y - centre))
        feature_size = math.sqrt(weighted_squares(self.linear.task.data.X, self.linear.task.data.weights).sum())
        return _SMALL * spread / feature_size if spread and feature_size else 1.0

    def slope_at_zero(self) -> float:
        """How fast the mean loss can fall with |f| at f = 0, which is the penalty weight of |f| that keeps f there."""
        return largest_gamma(Prepared(replace(self.linear.task, objective=Smooth(self.objective.datafit, 1.0))))

    def _on_features(self, F: Array, y: Array, c: Array) -> Prepared:
        ball = Ball.of(np.ones(F.shape[1]), 2)
        return Prepared(Task(Data(F, c, self.fit_intercept), y, self.objective, ball, self.settings))


@dataclass
class ExactTask(KernelTask):
    """F is a Cholesky factor of the Gram matrix K, and each fit is certified on K itself."""

    K: Array

    def __post_init__(self) -> None:
        self._n_centres = len(self.y)
        self._rows = np.flatnonzero(self.c)
        if len(self._rows) < self._n_centres:
            self.K = self.K[np.ix_(self._rows, self._rows)]
            self.y = self.y[self._rows]
            self.c = self.c[self._rows]

    @cached_property
    def linear(self) -> Prepared:
        F, _ = self._factor
        return self._on_features(F, self.y, self.c)

    def fit(self, gamma: float) -> tuple[Fit, float]:
        return self._closed_form(gamma) or super().fit(gamma)

    def _closed_form(self, gamma: float) -> tuple[Fit, float] | None:
        """Kernel ridge regression as one linear system, if that is the problem and the answer can be certified."""
        objective = self.objective
        if not (
            isinstance(objective, Penalized)
            and type(objective.datafit.loss) is Squared
            and self.settings.solver == "auto"
        ):
            return None
        fit = kernel_ridge(self.K, self.y, self.c, objective.alpha * gamma**2, self.fit_intercept)
        if fit is None:
            return None
        norm = math.sqrt(abs(fit.coef @ self.K @ fit.coef))
        fit = self._certified(fit, norm, gamma)
        return (fit, norm) if fit.gap <= self.settings.tol else None

    @cached_property
    def _factor(self) -> tuple[Array, Indices | slice]:
        return factorise(self.K)

    def _in_kernel_terms(self, fit: Fit, gamma: float) -> Fit:
        a = row_weights(*self._factor, fit.coef)
        return self._certified(replace(fit, coef=a), float(np.linalg.norm(fit.coef)), gamma)

    def _certified(self, fit: Fit, norm: float, gamma: float) -> Fit:
        """`fit` with its objective and gap on K, and a coefficient of 0 for each row of weight 0."""
        fit = certified_on_gram(fit, norm, self.K, self.y, self.c, self.objective, gamma, self.fit_intercept)
        coef = np.zeros(self._n_centres)
        coef[self._rows] = fit.coef
        return replace(fit, coef=coef)


@dataclass
class NystroemTask(KernelTask):
    """F = K_nm normalization', for the kernel K_nm between all rows and m of them."""

    F: Array
    normalization: Array

    @cached_property
    def linear(self) -> Prepared:
        return self._on_features(self.F, self.y, self.c)

    def _in_kernel_terms(self, fit: Fit, gamma: float) -> Fit:
        return replace(fit, coef=self.normalization.T @ fit.coef)
