"""Linear models trained against an attacker who moves each row within a ball."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

from cvxreg.arrays import Array, Matrix, times
from cvxreg.estimators.base import ConvexRegressor
from cvxreg.losses import Loss
from cvxreg.losses.lookup import checked_loss
from cvxreg.objectives import Adversarial, Objective, Smooth
from cvxreg.parameters import check_number
from cvxreg.perturbation import Ball
from cvxreg.solvers.task import Fit, Task


class LinearRegressor(ConvexRegressor, ABC):
    """A model x -> w'x + b, and the attacker's ball."""

    norm: float
    budget: Any

    def predict(self, X: Any) -> Array:
        """X w + b."""
        return times(self._new_rows(X), self.coef_) + self.intercept_

    def predict_bounds(self, X: Any) -> tuple[Array, Array]:
        """(lower, upper) = X w + b ∓ gamma |budget * w|_q: the exact range of each prediction under attack."""
        prediction = self.predict(X)
        reach = self._attack_ball().reach(self.coef_)
        return prediction - reach, prediction + reach

    @abstractmethod
    def _objective(self) -> Objective: ...

    def _ball(self, gamma: float) -> Ball:
        return Ball.checked(gamma, self.norm, self.budget, self.n_features_in_, self._column_names())

    def _attack_ball(self, gamma: float | None = None, norm: float | None = None, budget: Any = None) -> Ball:
        """The ball that the model was trained for, but for the arguments given."""
        return Ball.checked(
            self.gamma_ if gamma is None else gamma,
            self.norm if norm is None else norm,
            self.budget if budget is None else budget,
            self.n_features_in_,
            self._column_names(),
        )

    def _task(self, X: Matrix, y: Array, weights: Array) -> Task:
        return Task(X, y, weights, self._objective(), self._ball(1.0), self.fit_intercept, self._settings())

    def _adopt(self, fit: Fit, gamma: float) -> Self:
        self.coef_, self.gamma_ = fit.coef, gamma
        self._record(fit)
        return self


class FixedRadiusRegressor(LinearRegressor):
    gamma: float | str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the objective on X, which may be a DataFrame or sparse. Only the weights' ratios matter."""
        task = self._task(*self._training_data(X, y, sample_weight))
        automatic = isinstance(self.gamma, str) and self.gamma == "auto"
        gamma = task.noise_radius() if automatic else check_number("gamma", self.gamma)
        return self._adopt(task.fit(gamma), gamma)


class AdversarialRegressor(FixedRadiusRegressor):
    """Minimise the exact worst-case loss. With the squared loss this is ADV-SQ.

        sum_i c_i max(L(r_i + t), L(r_i - t)),    r = X w + b - y,    t = gamma |budget * w|_q,

    where the weights c sum to 1 and 1/norm + 1/q = 1. For a symmetric loss a row costs L(|r_i| + t).

    Parameters
    ----------
    loss : a name in `cvxreg.losses`, such as "huber", or a `Loss`.
    gamma : the attack radius, in the units of X; or "auto" for the radius at which pure noise would be fitted by w = 0.
    norm : the attacker's norm p >= 1.
    budget : one factor on gamma for each feature; 0 marks a feature that cannot be attacked.
    fit_intercept : whether to fit b, which is never attacked.
    solver : "native", "cvxpy", or "auto" for the native solver where it applies and certifies its answer.
    tol : the relative duality gap above which a fit warns.
    max_iter : the most interior-point steps in one solve; a wide problem takes several solves.

    Attributes
    ----------
    coef_, intercept_ : w and b.
    gamma_ : the radius used.
    objective_ : the objective at (w, b).
    duality_gap_ : a proven bound on (objective_ - optimum) / objective_, or None if the loss has no conjugate.
    solver_, n_iter_ : the solver that gave the answer, and its steps in all.
    """

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        gamma: float | str = 0.01,
        norm: float = math.inf,
        budget: Any = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self.loss, self.gamma, self.norm, self.budget = loss, gamma, norm, budget
        self.fit_intercept, self.solver, self.tol, self.max_iter = fit_intercept, solver, tol, max_iter

    def _objective(self) -> Objective:
        return Adversarial(checked_loss(self.loss))


class SmoothAdversarialRegressor(FixedRadiusRegressor):
    """Minimise the smooth adversarial loss, equation (2) of Mao, Mohri and Zhong.

        sum_i c_i L(r_i) + tau t,    r = X w + b - y,    t = gamma |budget * w|_q.

    `tau` >= 0 is the price of a unit of worst-case movement. All else is as in `AdversarialRegressor`.
    """

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        gamma: float | str = 0.01,
        tau: float = 1.0,
        norm: float = math.inf,
        budget: Any = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self.loss, self.gamma, self.tau, self.norm, self.budget = loss, gamma, tau, norm, budget
        self.fit_intercept, self.solver, self.tol, self.max_iter = fit_intercept, solver, tol, max_iter

    def _objective(self) -> Objective:
        return Smooth(checked_loss(self.loss), check_number("tau", self.tau))
