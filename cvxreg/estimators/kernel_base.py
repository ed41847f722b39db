"""What the kernel estimators share: the kernel, predictions, and their range under attack."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils import Tags, check_random_state, gen_batches

from cvxreg.base.arrays import Array, Matrix
from cvxreg.base.memory import available_memory
from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.estimators.base import Attack, ConvexRegressor
from cvxreg.estimators.exposure import AffineExposure, Exposure
from cvxreg.estimators.fit_warnings import FitWarnings
from cvxreg.estimators.kernel_matrix import BATCH, Kernel, canonical_rows, default_gamma, kernel_matrix, rbf_gamma
from cvxreg.estimators.kernel_task import ExactTask, KernelTask, NystroemTask, nystroem
from cvxreg.estimators.rbf_attack import RBFExposure
from cvxreg.losses.prediction import linked
from cvxreg.solvers.result import Fit
from cvxreg.uncertainty.ball import Ball

_COPIES = 6  # arrays as large as the kernel matrix that a fit holds at once


@dataclass(eq=False, repr=False, kw_only=True)
class KernelRegressor(ConvexRegressor):
    """f(x) + b, with f(x) = sum_i dual_coef_[i] k(x, X_fit_[i]).

    Each subclass minimises an objective in the residuals and t = gamma |f|. One that has no attacker takes gamma 1.
    """

    kernel: Kernel = "rbf"
    kernel_params: dict[str, Any] | None = None
    n_components: int | None = None
    random_state: Any = 0
    X_fit_: Matrix = field(init=False)
    kernel_params_: dict[str, Any] | None = field(default=None, init=False)  # None if stored by version 0.3 or before
    _precisions = (np.float64,)  # a kernel is computed in the precision of X

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, p)
            The training rows. With `kernel="precomputed"`, their Gram matrix.
        y : array of shape (n,)
            The outcomes.
        sample_weight : array of shape (n,), optional
            Only the weights' ratios matter.

        Returns
        -------
        self
            The fitted estimator.
        """
        task = self._kernel_task(*self._training_data(X, y, sample_weight))
        fit, norm = task.fit(self._own_gamma())
        FitWarnings.of(fit, self.tol).warn()
        return self._adopt(fit, norm)

    def predict_bounds(
        self, X: Any, *, input_radius: float | None = None, norm: float | None = None, budget: Any = None
    ) -> tuple[Array, Array]:
        """A range that holds each prediction for every move budget * d of the input with |d|_norm <= input_radius.

        It is exact for the linear kernel, and a certified bound for the RBF kernel. It is not a prediction interval,
        since it says nothing of the noise in y: see `conformal_interval`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (m, p)
            The rows.
        input_radius : float, optional
            The attack radius, in the units of X. By default that of `attack_`. Without either, an adversarial estimator
            gives prediction ∓ gamma |f|, the range under the attack on feature vectors that it was trained for.
        norm : float, optional
            The attacker's norm, at least 1. By default 2, or inf with a `budget`, which bounds each column by itself.
        budget : array of shape (p,), dict or Series, optional
            A factor on `input_radius` for each column. A dict or Series goes by name, and leaves other columns exact.

        Returns
        -------
        lower : array of shape (m,)
            No move takes a prediction below this.
        upper : array of shape (m,)
            No move takes it above this.
        """
        if input_radius is not None:
            check_number("input_radius", input_radius)
        if input_radius is not None or self.attack_:
            return self._exposure(X, input_radius, norm, budget).bounds()
        if budget is not None:
            raise ValueError("budget is a factor on the radius of a move of the input; pass input_radius.")
        prediction = self._linear_prediction(X)
        reach = self._own_reach()
        return linked(self._link, prediction - reach), linked(self._link, prediction + reach)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, among them the loss's own and the kernel's own.

        Parameters
        ----------
        **params : dict
            New values by name, such as `kernel_params__gamma=0.5` or `loss__delta=1`.

        Returns
        -------
        self
            The estimator.
        """
        if nested := self._take_nested(params, "kernel_params"):  # in a new dict, since others may share the old one
            params["kernel_params"] = (params.get("kernel_params", self.kernel_params) or {}) | nested
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _linear_prediction(self, X: Any) -> Array:
        X = self._new_rows(X)
        batches = gen_batches(X.shape[0], max(1, BATCH // len(self.dual_coef_)))
        values = [self._gram(X[rows], self.X_fit_) @ self.dual_coef_ for rows in batches]
        return np.concatenate(values) + self.intercept_

    def _attack(self, gamma: float | None = None, norm: float | None = None, budget: Any = None) -> Attack:
        """There may be no radius: an adversarial kernel estimator's own gamma moves feature vectors, not inputs."""
        gamma, norm, budget = super()._attack(gamma, norm, budget)
        if norm is None:
            norm = 2.0 if budget is None else math.inf  # a budget bounds each column by itself
        return gamma, norm, budget

    def _exposure(self, X: Any, gamma: float | None, norm: float | None, budget: Any) -> Exposure:
        prediction = self._linear_prediction(X)
        ball = self._region(gamma, norm, budget)
        if not ball.radii.any():
            return AffineExposure(prediction, ball, np.zeros((1, self.n_features_in_)), self._link)
        if self.kernel == "linear":
            return AffineExposure(prediction, ball, (self.X_fit_.T @ self.dual_coef_)[None], self._link)
        if self.kernel != "rbf":
            raise ValueError(f"Bounds for input moves need the 'linear' or 'rbf' kernel, not {self.kernel!r}.")
        if not isinstance(ball, Ball):
            raise ValueError(f"The bounds of an RBF kernel need an lp ball, not {ball}.")
        g = rbf_gamma(self._fitted_params(), self.n_features_in_)
        X, centres = self._new_rows(X), canonical_rows(self.X_fit_)
        return RBFExposure(prediction, ball, self._link, X, centres, self.dual_coef_, g, self.rkhs_norm_)

    def _adopt(self, fit: Fit, norm: float) -> Self:
        self.dual_coef_ = fit.coef
        self.rkhs_norm_ = norm
        self._record(fit)
        return self

    def _own_gamma(self) -> float:
        return 1.0

    def _own_reach(self) -> float:
        raise ValueError(f"{type(self).__name__} has no attack radius of its own; pass input_radius.")

    def _check_kernel(self, X: Matrix) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, (*kernel_metrics(), "precomputed"))
        if not isinstance(self.kernel_params, dict | None):
            raise ValueError(f"kernel_params must be a dict or None, got {self.kernel_params!r}.")
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel matrix must be square, got shape {X.shape}.")
        if self.kernel == "precomputed" and self.n_components is not None:
            raise ValueError("n_components cannot be used with a precomputed kernel.")

    def _gram(self, X: Matrix, centres: Matrix) -> Array:
        return kernel_matrix(X, centres, self.kernel, self._fitted_params())

    def _fitted_params(self) -> dict[str, Any]:
        return self.kernel_params_ or self.kernel_params or {}

    def _kernel_task(self, X: Matrix, y: Array, c: Array) -> KernelTask:
        """The problem on these rows. Sets `X_fit_`, the rows that its coefficients refer to."""
        self._check_kernel(X)
        self.kernel_params_ = dict(self.kernel_params or {})
        if self.kernel == "rbf" and self.kernel_params_.get("gamma") is None:
            self.kernel_params_["gamma"] = default_gamma(X, c)
        objective, y = self._objective_on(y, c)
        problem = objective, self.fit_intercept, self._settings()
        rows = np.flatnonzero(c)
        if self.kernel == "precomputed":
            _refuse_if_too_large(len(y), len(y))
            self.X_fit_ = None
            return ExactTask(y, c, *problem, self._gram(X, X))
        if self.n_components is None:
            _refuse_if_too_large(len(rows), len(rows))
            self.X_fit_ = X[rows]
            return ExactTask(y[rows], c[rows], *problem, self._gram(self.X_fit_, self.X_fit_))
        size = min(check_count("n_components", self.n_components), len(rows))
        _refuse_if_too_large(len(y), size)
        centres = check_random_state(self.random_state).permutation(rows)[:size]
        self.X_fit_ = X[centres]
        return NystroemTask(y, c, *problem, *nystroem(self._gram(X, self.X_fit_), centres))


def _refuse_if_too_large(n_rows: int, n_centres: int) -> None:
    needed = _COPIES * 8 * n_rows * n_centres
    free = available_memory()
    if needed > free:
        raise ValueError(
            f"A {n_rows:,} x {n_centres:,} kernel matrix needs {needed / 1e9:.3g} GB to fit, and {free / 1e9:.3g} GB "
            f"are available. Set n_components well below {n_centres:,}, such as {min(1000, n_centres // 10)}."
        )
