"""Kernel regression with any loss, as a linear problem.

With K = F F', a function in the span of the training points takes the values F v there, and its RKHS norm is |v|_2.
So each kernel estimator is a linear fit on F against an l2 attacker.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import Array, Indices
from cvxreg.losses import Squared
from cvxreg.objectives import Objective, Penalized
from cvxreg.solvers.certify.gram import certified_on_gram
from cvxreg.solvers.data import Data
from cvxreg.solvers.fit import fit as fit_linear
from cvxreg.solvers.kernel_ridge import kernel_ridge
from cvxreg.solvers.prepare.factor import kernel_factor, row_weights
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Settings, Task
from cvxreg.uncertainty.ball import Ball

_SLACK = 0.999  # a fit within this share of the largest norm allowed is not held back by the constraint
_LEAST_EIGENVALUE = 1e-12  # of K_mm, as in scikit-learn's Nystroem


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

    def _on_features(self, F: Array) -> Prepared:
        ball = Ball.of(np.ones(F.shape[1]), 2)
        return Prepared(Task(Data(F, self.c, self.fit_intercept), self.y, self.objective, ball, self.settings))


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
        return self._on_features(self._factor[0])

    def fit(self, gamma: float) -> tuple[Fit, float]:
        """Kernel ridge regression is one linear system, whose answer is taken if it can be certified."""
        objective = self.objective
        is_squared = type(objective.datafit.loss) is Squared
        if isinstance(objective, Penalized) and is_squared and self.settings.solver == "auto":
            ridge = kernel_ridge(self.K, self.y, self.c, objective.alpha * gamma**2, self.fit_intercept)
            if ridge is not None:
                norm = math.sqrt(abs(ridge.coef @ self.K @ ridge.coef))
                ridge = self._certified(ridge, norm, gamma)
                if ridge.gap <= self.settings.tol:
                    return ridge, norm
        return super().fit(gamma)

    @cached_property
    def _factor(self) -> tuple[Array, Indices | slice]:
        return kernel_factor(self.K)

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
    """F and the `normalization` are those of `nystroem`."""

    F: Array
    normalization: Array

    @cached_property
    def linear(self) -> Prepared:
        return self._on_features(self.F)

    def _in_kernel_terms(self, fit: Fit, gamma: float) -> Fit:
        return replace(fit, coef=self.normalization.T @ fit.coef)


def nystroem(K_nm: Array, centres: Indices) -> tuple[Array, Array]:
    """The features F = K_nm N', and N = K_mm^(-1/2), from the kernel between all rows and the m `centres` among them.

    These are the features of scikit-learn's `Nystroem`, which cannot be given `kernel_matrix`.
    """
    K_mm = K_nm[centres]
    kernel_factor(K_mm)  # refuses an indefinite kernel
    left, eigenvalues, right = np.linalg.svd(K_mm)
    N = (left / np.sqrt(np.maximum(eigenvalues, _LEAST_EIGENVALUE))) @ right
    return K_nm @ N.T, N
