"""Linear models trained against an attacker who moves each row within an uncertainty set."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import cvxpy as cp
import numpy as np
import pandas as pd
from sklearn.base import clone

from cvxreg.base.arrays import Array, Matrix, dense, times
from cvxreg.base.moments import complete_moments
from cvxreg.base.parameters import check_number
from cvxreg.datafits import Datafit, ResidualDatafit
from cvxreg.estimators.base import Attack, ConvexRegressor
from cvxreg.estimators.conditions import checked_conditions
from cvxreg.estimators.exposure import AffineExposure
from cvxreg.estimators.fit_warnings import FitWarnings
from cvxreg.formulation import Units, cvxpy_problem
from cvxreg.losses.prediction import OnTargets, PredictionLoss
from cvxreg.objectives import Adversarial, Objective, Smooth
from cvxreg.solvers.data import Data
from cvxreg.solvers.fit import fit
from cvxreg.solvers.gamma_max import noise_gamma
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task
from cvxreg.solvers.warm_start import COLD
from cvxreg.uncertainty import Ellipsoid
from cvxreg.uncertainty.budget import check_saved, region_of
from cvxreg.uncertainty.ellipsoid import EllipsoidRegion
from cvxreg.uncertainty.region import Region

_DEFAULT_GAMMA = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegressor(ConvexRegressor):
    """A model x -> w'x + b, and the attacker's set."""

    norm: Any = math.inf
    budget: Any = None
    bounds: Any = None
    constraints: Callable[[Any], list] | None = None
    penalty: Callable[[Any], Any] | None = None
    scales_: Array | None = field(default=None, init=False)

    def predict_bounds(self, X: Any) -> tuple[Array, Array]:
        """X w + b ∓ gamma |budget * w|_q: the exact range of each prediction under the model's attack.

        A loss's inverse link is applied to both ends.
        It is not a prediction interval, since it says nothing of the noise in y: see `conformal_interval`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (m, n_features)
            The rows.

        Returns
        -------
        lower : array of shape (m,)
            The least prediction that the attacker can bring about.
        upper : array of shape (m,)
            The greatest.
        """
        return self._exposure(X, None, None, None).bounds()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "coef_" in state and "attack_" not in state:
            state = _from_version_0_3(state)
        super().__setstate__(state)

    def _linear_prediction(self, X: Any) -> Array:
        return times(self._new_rows(X), self.coef_) + self.intercept_

    def _fitted_norm(self) -> float:
        return self.norm

    def _attack(self, gamma: float | None = None, norm: float | None = None, budget: Any = None) -> Attack:
        """A gamma that is given is never in standard deviations."""
        gamma, norm, budget = super()._attack(gamma, norm, budget)
        if budget is None:
            budget = self.scales_ if gamma is None and self.budget is None else self.budget
        return self.gamma_ if gamma is None else gamma, self._fitted_norm() if norm is None else norm, budget

    def _exposure(self, X: Any, gamma: float | None, norm: float | None, budget: Any) -> AffineExposure:
        prediction = self._linear_prediction(X)
        return AffineExposure(prediction, self._region(gamma, norm, budget), self.coef_[None], self._link)

    def _unit_region(self) -> Region:
        """What the model trains against at gamma 1."""
        budget = self.scales_ if self.budget is None else self.budget
        norm = math.inf if self.norm is None else self.norm
        return region_of(1.0, norm, budget, self.n_features_in_, self._column_names())

    def _task(self, X: Matrix, y: Array, weights: Array) -> Task:
        check_saved("constraints", self.constraints)
        check_saved("penalty", self.penalty)
        region = self._unit_region()
        conditions = checked_conditions(self.bounds, self.constraints, self.penalty, X.shape[1], self._column_names())
        settings = self._settings()
        objective, targets = self._objective_on(y, weights)
        return Task(Data(X, weights, self.fit_intercept), targets, objective, region, settings, conditions)

    def _cross_validate_ellipsoid(self, X: Matrix, y: Array, weights: Array) -> None:
        """If the attack is the ellipsoid that was learned and trained against, give it the size that new errors show.

        That takes a refit for each fold of the errors: the size is how far the held-out ones move its predictions.
        """
        if not isinstance(self.budget, Ellipsoid):
            return
        trained = self._unit_region()
        reach = trained.reach(self.coef_)
        if not isinstance(trained, EllipsoidRegion) or trained.errors is None or not (reach and self.gamma_):
            return
        if not np.array_equal(getattr(self._region(), "errors", []), trained.errors):  # another set was named
            return
        moves = []
        for others, held_out in trained.folds():
            model = copy.copy(self).set_params(budget=others)
            moves += list(held_out @ fit(Prepared(model._task(X, y, weights)), self.gamma_, polish=False).coef)
        if moves:
            gamma = self.attack_["gamma"] if self.attack_ else self.gamma_
            size = math.sqrt(np.mean(np.square(moves)))
            self.attack_ = {"gamma": gamma * size / reach, "norm": math.inf, "budget": None}

    def _adopt(self, fit: Fit, gamma: float) -> Self:
        self.coef_ = fit.coef
        self.gamma_ = gamma
        self._record(fit)
        return self


def _from_version_0_3(state: dict[str, Any]) -> dict[str, Any]:
    """That version took a budget by position unless X's names were text, and a square of bounds as pairs."""
    budget = state["budget"]
    if "feature_names_in_" not in state and isinstance(budget, pd.Series):
        budget = budget.to_numpy()
    elif "feature_names_in_" not in state and isinstance(budget, Ellipsoid):
        budget = copy.copy(budget)
        budget._names = None
    bounds = state.get("bounds")
    if isinstance(bounds, tuple | list) and np.ndim(bounds) == 2:
        bounds = [tuple(pair) for pair in bounds]
    return state | {"budget": budget, "bounds": bounds, "attack_": None}


@dataclass(eq=False, repr=False, kw_only=True)
class FixedRadiusRegressor(LinearRegressor):
    gamma: float | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, n_features)
            The training rows. Nothing is standardised.
        y : array of shape (n,)
            The outcomes.
        sample_weight : array of shape (n,), optional
            Only the weights' ratios matter.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = self._training_data(X, y, sample_weight)
        task = self._task(*rows)
        if task.pose is not None:
            task = replace(task, pose=partial(self._problem_at, X, y, sample_weight))  # just as the user gave them
        gamma = self._radius(task)
        result = replace(fit(Prepared(task), gamma), warm_start=COLD)  # which may hold a copy of X
        FitWarnings.of(result, self.tol, task).warn()
        self._adopt(result, gamma)
        if self.gamma == "auto":
            self.attack_ = self._named_attack()
        self._cross_validate_ellipsoid(*rows)
        return self

    def problem(self, X: Any, y: Any, sample_weight: Any = None) -> cp.Problem:
        """The CVXPY problem that `fit` solves, in the units of X and y, to read, extend or hand to another solver.

        If a subclass overrides this, `fit` and paths solve what it returns. The gap is then an estimate.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in `fit`. The estimator is left as it is. Its loss must define `expression`.

        Returns
        -------
        cvxpy.Problem
            Its `var_dict` has the coefficients "w" and, with `fit_intercept`, the intercept "b". The residuals "r"
            and the reach "t" >= gamma |budget * w|_q are variables too. For a `PredictionLoss`, "r" is X w + b.

        Examples
        --------
        >>> import cvxpy as cp
        >>> from cvxreg import AdversarialRegressor
        >>> problem = AdversarialRegressor(gamma=0.1).problem([[0, 1], [1, 0], [2, 2], [3, 1]], [0, 2, 2, 5])
        >>> w = problem.var_dict["w"]
        >>> _ = cp.Problem(problem.objective, [*problem.constraints, w >= 0]).solve(solver="CLARABEL")
        >>> bool(w.value.min() > -1e-6)
        True
        """
        model = clone(self)
        X, y, c = model._training_data(X, y, sample_weight)
        task = model._task(X, y, c)
        region = model._unit_region().scaled(model._radius(task))
        rows = c > 0
        ones = np.ones(rows.sum()) if self.fit_intercept else np.zeros((rows.sum(), 0))
        objective = task.objective
        loss = objective.datafit.loss
        if isinstance(loss, PredictionLoss):  # r is then the prediction itself
            objective, y = replace(objective, datafit=ResidualDatafit(OnTargets(loss, y[rows]))), 0 * y
        return cvxpy_problem(objective, X[rows], ones, y[rows], c[rows], region, task.conditions, Units())

    def _task(self, X: Matrix, y: Array, weights: Array) -> Task:
        self.scales_ = None
        if self.gamma is None and self.budget is None:
            deviations = complete_moments(X, weights)[1]
            # Beside an intercept a constant column is idle, and the solvers are faster if it is not exact.
            self.scales_ = np.where(deviations > 0, deviations, 1.0 if self.fit_intercept else 0.0)
        task = super()._task(X, y, weights)
        if type(self).problem is not FixedRadiusRegressor.problem:
            if self.solver not in ("auto", "cvxpy"):
                raise ValueError(f"solver={self.solver!r} cannot fit a subclass's own `problem`. Use solver='auto'.")
            names = self._column_names()
            table = X if names is None else pd.DataFrame(dense(X), columns=names)
            return replace(task, pose=partial(self._problem_at, table, y, weights))
        return task

    def _problem_at(self, X: Any, y: Any, sample_weight: Any, gamma: float) -> cp.Problem:
        budget = self.scales_ if self.budget is None else self.budget
        return copy.copy(self).set_params(gamma=gamma, budget=budget).problem(X, y, sample_weight)

    def _named_attack(self) -> dict[str, Any] | None:
        """What stays the attack when a search or a rule chooses the strength: tolerances, or an ellipsoid."""
        if self.budget is not None and isinstance(self.gamma, Real):
            return {"gamma": self.gamma, "norm": self.norm, "budget": None}
        return {"gamma": 1.0, "norm": self.norm, "budget": None} if isinstance(self.budget, Ellipsoid) else None

    def _radius(self, task: Task) -> float:
        if self.gamma is None:
            return 1.0 if isinstance(self.budget, Ellipsoid) else _DEFAULT_GAMMA
        automatic = isinstance(self.gamma, str) and self.gamma == "auto"
        return noise_gamma(task) if automatic else check_number("gamma", self.gamma)


class AdversarialRegressor(FixedRadiusRegressor):
    """Minimise the exact worst-case loss. With the squared loss this is ADV-SQ.

        sum_i c_i max(L(r_i + t), L(r_i - t)),    r = X w + b - y,    t = gamma |budget * w|_q,

    where the weights c sum to 1 and 1/norm + 1/q = 1. For a symmetric loss a row costs L(|r_i| + t). For a
    `PredictionLoss` it costs max(L(p_i + t, y_i), L(p_i - t, y_i)), with p = X w + b.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    gamma : float or "auto", optional
        The attack radius, in the units of X. "auto" takes the radius at which pure noise would be fitted by w = 0.
        By default it is 1% of each column's standard deviation; with a `budget` 0.01, and with an `Ellipsoid` 1.
    norm : float
        The attacker's norm p >= 1.
    budget : array of shape (n_features,), dict, Series or UncertaintySet, optional
        A factor on gamma for each feature, by default 1. A factor of 0 marks a feature that is measured exactly. A dict
        or Series goes by column name, and gives 0 to the columns that it leaves out. A set of `cvxreg.uncertainty`
        takes the place of the ball and its norm: t = gamma budget.support(w).
    bounds : tuple (low, high), list of pairs or dict of pairs by name, optional
        Bounds on w. Each side of the tuple is a number or an array, as in SciPy's `lsq_linear`. None is no bound.
    constraints : callable, optional
        Takes w as a CVXPY vector, and returns a list of convex constraints.
    penalty : callable, optional
        Takes w as a CVXPY vector, and returns a convex term to add to the objective.
    fit_intercept : bool
        Whether to fit b, which is neither attacked nor penalised.
    solver : str
        "auto" chooses by the problem. "native", "admm" or "cvxpy" forces that solver.
    tol : float
        The relative duality gap above which a fit warns.
    max_iter : int
        The most steps in one solve. A wide problem takes several solves.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        w.
    gamma_ : float
        The radius that it was trained at.
    scales_ : array of shape (n_features,) or None
        The standard deviations that `gamma_` counts, if neither `gamma` nor `budget` was given.
    attack_ : dict or None
        The "gamma", "norm" and "budget" at which ranges, intervals and errors are taken by default, where that is not
        the attack of the training: the one that a search was tuned for, or a learned ellipsoid at its held-out size.
    intercept_ : float
        b.
    objective_ : float
        The objective at the fit.
    duality_gap_ : float
        A bound on (objective_ - optimum) / objective_. It is proven, but for a user's set and some conditions on w,
        where it is an estimate from Clarabel's dual point: see docs/certificate.md.
    solver_ : str
        The solver that gave the answer.
    n_iter_ : int
        Its steps in all.

    Examples
    --------
    Two columns say the same. The fit relies on the one that is measured better.

    >>> import pandas as pd
    >>> from cvxreg import AdversarialRegressor
    >>> X = pd.DataFrame({"rough": [0.0, 1.0, 2.0, 3.0], "fine": [0.0, 1.0, 2.0, 3.0]})
    >>> model = AdversarialRegressor(gamma=1, budget={"rough": 0.5, "fine": 0.1}).fit(X, [1.0, 3.0, 5.0, 7.0])
    >>> model.coef_.round(4).tolist()
    [0.0, 2.0]
    """

    def _objective(self, datafit: Datafit) -> Objective:
        return Adversarial(datafit)


@dataclass(eq=False, repr=False, kw_only=True)
class SmoothAdversarialRegressor(FixedRadiusRegressor):
    """Minimise the smooth adversarial loss, equation (2) of Mao, Mohri and Zhong.

        sum_i c_i L(r_i) + tau t,    r = X w + b - y,    t = gamma |budget * w|_q,

    where the weights c sum to 1 and 1/norm + 1/q = 1. With the squared loss and the default norm this is
    scikit-learn's `Lasso(alpha=tau * gamma / 2)`. A fit sets the attributes of `AdversarialRegressor`.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    gamma : float or "auto", optional
        The attack radius, in the units of X. "auto" takes the radius at which pure noise would be fitted by w = 0.
        By default it is 1% of each column's standard deviation; with a `budget` 0.01, and with an `Ellipsoid` 1.
    tau : float
        The penalty weight of t, the most that the attacker can move a prediction.
    norm : float
        The attacker's norm p >= 1.
    budget : array of shape (n_features,), dict, Series or UncertaintySet, optional
        A factor on gamma for each feature, by default 1. A factor of 0 marks a feature that is measured exactly. A dict
        or Series goes by column name, and gives 0 to the columns that it leaves out. A set of `cvxreg.uncertainty`
        takes the place of the ball and its norm: t = gamma budget.support(w).
    bounds, constraints, penalty, fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Examples
    --------
    The absolute loss ignores the outlier.

    >>> from cvxreg import SmoothAdversarialRegressor
    >>> model = SmoothAdversarialRegressor("absolute", gamma=0.1).fit([[0], [1], [2], [3], [4]], [0, 2, 40, 6, 8])
    >>> model.coef_.round(4).tolist()
    [2.0]
    """

    tau: float = 1.0

    def _objective(self, datafit: Datafit) -> Objective:
        return Smooth(datafit, check_number("tau", self.tau))
