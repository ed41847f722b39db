"""Fits at many values of one parameter, each started from the one before."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, Indices, Matrix, weighted_squares
from cvxreg.base.parameters import check_number
from cvxreg.base.rows import Rows
from cvxreg.datafits import PredictionDatafit
from cvxreg.estimators.base import ConvexRegressor
from cvxreg.estimators.fit_warnings import FitWarnings, warn_of_unsettled_end
from cvxreg.estimators.grid import COUNT, DEPTH, RATIO, Settling, checked_grid, is_full, largest_gamma
from cvxreg.estimators.kernel_base import KernelRegressor
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.objectives import Smooth
from cvxreg.solvers.fit import fit
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.result import Fit
from cvxreg.solvers.threads import blas_threads
from cvxreg.solvers.warm_start import COLD

_SMALL = 0.1  # a function that explains at most this share of the spread of y is close to none


class PathSolver(ABC):
    """One method on one set of rows, ready to be fitted at any value of its `parameter`."""

    parameter: str
    has_settled = False  # whether a walk has ended for that reason
    depth = 1e-60  # where the full grid gives up. Columns in unlike units can enter dozens of decades apart
    fades = False  # whether the fit may change until rounding swamps it, so that a full grid need not settle
    optimism = 1.0  # the share of the deepest dip that an error could have between two scores that a search hopes for

    @abstractmethod
    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
        """The model at this value. Without `polish` it is certified, but lacks the digits that show exact zeros."""

    def values_at(self, factors: Array) -> Array:
        """The values that stand for gamma_max * factors."""
        raise NotImplementedError

    def settled(self) -> bool:
        """Whether no weaker value could change the latest fit."""
        raise NotImplementedError

    def strongest_first(self, values: Array) -> Indices:
        """The order in which each fit is a good start for the next."""
        return np.argsort(-values, kind="stable")

    def threads(self) -> AbstractContextManager[None]:
        """The limit on BLAS's threads under which the fits run."""
        return nullcontext()

    def values(self, grid: Any) -> Array:
        """The values that a checked grid stands for."""
        if is_full(grid):
            n_steps = round(math.log(self.depth, RATIO))
            return self.values_at(RATIO ** np.arange(n_steps + 1))
        if isinstance(grid, int):
            return self.values_at(np.geomspace(1, DEPTH, grid))
        return grid

    def walk(
        self, values: Array, until_settled: bool = False, polish: bool = True
    ) -> Iterator[tuple[Any, FitWarnings]]:
        """The model at each value in turn."""
        with self.threads():  # else what the caller does between two fits wakes a pool, which spins through the next
            for value in values.tolist():
                yield self.fit(value, polish)
                if until_settled and self.settled():
                    self.has_settled = True
                    return


class TaskPath(PathSolver):
    """The path of one of this package's estimators. Each value of its parameter stands for a radius of one `Task`.

    The smooth objective sees only the product tau gamma, so a value of tau is the radius tau gamma at a tau of 1.
    A fold's path has `held_out` rows, which tell when the fit has settled.
    """

    _latest: tuple[float, Fit, Any]  # the radius, the task's fit and the model

    def __init__(
        self, model: Any, parameter: str, prepared: Prepared, held_out: Rows | None, radius_of_one: float
    ) -> None:
        if radius_of_one == 0:
            raise ValueError("At gamma=0 tau has no effect. To tune tau, give the estimator a positive gamma.")
        self.model = _at(model, "_held_out", held_out)
        self.parameter = parameter
        self.prepared = prepared
        self.task = prepared.task
        self._warm_start = COLD
        if isinstance(self.task.objective.datafit, PredictionDatafit):
            self.fades = True  # as a fit of separable data does, which has no optimum
        self._settling = Settling(self.task, model._link)
        self._radius_of_one = radius_of_one

    def values_at(self, factors: Array) -> Array:
        return largest_gamma(self.prepared) * factors / self._radius_of_one

    def settled(self) -> bool:
        radius, fit, model = self._latest
        rows = self.model._held_out
        held_out = None if rows is None else (model.predict(rows.X) - rows.y, rows.weights)
        return self._settling.settled(radius, fit, held_out)

    def threads(self) -> AbstractContextManager[None]:
        return blas_threads(*self.task.data.X.shape)

    def _solve(self, radius: float, polish: bool) -> Fit:
        result = fit(self.prepared, radius, polish, self._warm_start)
        self._warm_start = result.warm_start
        return replace(result, warm_start=COLD)  # so that the fits that are kept do not hold a solver's state


class LinearPath(TaskPath):
    def __init__(self, model: Any, parameter: str, train: Rows, held_out: Rows | None = None) -> None:
        model = _at(model, parameter, 1.0)
        task = model._task(train.X, train.y, train.weights)
        super().__init__(model, parameter, Prepared(task), held_out, model._radius(task) if parameter == "tau" else 1.0)
        self._interpolant: tuple[float, Fit] | None = None

    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
        radius = value * self._radius_of_one
        # A fit that interpolates has the score of every smaller radius but 0, where the reach no longer decides.
        if self._interpolant is not None and 0 < radius < self._interpolant[0]:
            fit = self._interpolant[1]
        else:
            fit = self._solve(radius, polish)
            if self.model._held_out is not None and radius > 0 and self._settling.interpolates(fit):
                self._interpolant = radius, fit
        gamma = self._radius_of_one if self.parameter == "tau" else radius
        model = _at(self.model, self.parameter, value)._adopt(fit, gamma)
        self._latest = radius, fit, model
        return model, FitWarnings.of(fit, model.tol, self.task)


class KernelPath(TaskPath):
    """The task is the linear problem on a factor of the kernel matrix, which is computed once.

    Its objective is the estimator's at a parameter of 1, in t = gamma |f|. So the penalty t^2 is alpha |f|^2 at
    gamma = sqrt(alpha), and the constraint t <= 1 is |f| <= radius at gamma = 1 / radius.
    """

    depth = 1e-5  # the squares of smaller radii are lost in the rounding of the kernel matrix
    fades = True
    optimism = 0.25  # no column enters, so the error is smooth, and a parabola dips an eighth as deep at most

    def __init__(self, model: Any, parameter: str, train: Rows, held_out: Rows | None = None) -> None:
        model = _at(model, parameter, 1.0)
        self._kernel = model._kernel_task(train.X, train.y, train.weights)
        super().__init__(model, parameter, self._kernel.linear, held_out, model._own_gamma())

    def fit(self, value: float, polish: bool = True) -> tuple[Any, FitWarnings]:
        radius = self._radius(value)
        linear = self._solve(radius, polish)
        fit, norm = self._kernel.lift(linear, radius)
        model = _at(self.model, self.parameter, value)._adopt(fit, norm)
        self._latest = radius, linear, model
        return model, FitWarnings.of(fit, model.tol)

    def values_at(self, factors: Array) -> Array:
        if self.parameter == "radius":
            return self._small_norm() / factors
        if self.parameter == "alpha":  # it starts where the penalty's slope 2 alpha |f| meets the loss's at f = 0
            slope = largest_gamma(Prepared(replace(self.task, objective=Smooth(self.task.objective.datafit, 1.0))))
            return slope / (2 * self._small_norm()) * factors**2
        return super().values_at(factors)

    def strongest_first(self, values: Array) -> Indices:
        return super().strongest_first(np.array([self._radius(value) for value in values]))

    def _radius(self, value: float) -> float:
        if self.parameter in ("gamma", "tau"):
            return value * self._radius_of_one
        check_number(f"each {self.parameter} of a path", value, ends="()")
        return math.sqrt(value) if self.parameter == "alpha" else 1 / value

    def _small_norm(self) -> float:
        """An |f| at which f is still small beside y, since |f(x)| <= |f| sqrt(k(x, x))."""
        data, y = self.task.data, self.task.y
        spread = float(data.weights @ np.abs(y - data.fit_intercept * (data.weights @ y)))
        feature_size = math.sqrt(weighted_squares(data.X, data.weights).sum())
        return _SMALL * spread / feature_size if spread and feature_size else 1.0


def _at(model: Any, parameter: str, value: Any) -> Any:
    """A copy of `model` with this value. It keeps what the model has learnt of the columns."""
    model = copy.copy(model)
    setattr(model, parameter, value)
    return model


def path_of(model: Any, parameter: str, train: Rows, held_out: Rows | None = None) -> TaskPath:
    """The path of `model`, which has checked the rows."""
    if isinstance(model, KernelRegressor):
        return KernelPath(model, parameter, train, held_out)
    return LinearPath(model, parameter, train, held_out)


def own_parameter(estimator: Any) -> str:
    """The name of the parameter that holds an estimator's fit down."""
    if isinstance(estimator, ConvexRegressor):
        return estimator._path_parameter
    raise ValueError(f"estimator must be one of cvxreg's linear or kernel estimators, got {estimator!r}.")


@dataclass(frozen=True)
class RegularizationPath:
    """Row k of `coefs` and entry k of `intercepts` are the fit at `gammas[k]`.

    For a kernel estimator a row of `coefs` is its `dual_coef_`, which weighs the kernel at the rows `X_fit`.
    """

    gammas: Array
    coefs: Array
    intercepts: Array
    X_fit: Matrix = None


def regularization_path(
    estimator: LinearRegressor | KernelRegressor,
    X: Any,
    y: Any,
    gammas: Any = None,
    *,
    sample_weight: Any = None,
    progress: bool = False,
) -> RegularizationPath:
    """Fit an estimator at many radii, each fit starting from the one before.

    Parameters
    ----------
    estimator : a linear or kernel estimator of this package
        Gives the loss, the norm and all else but the radius. It is not changed.
    X : array, sparse matrix or DataFrame of shape (n, p)
        The training rows.
    y : array of shape (n,)
        The outcomes.
    gammas : list of float, int or "full", optional
        The radii. A count, by default 30, spaces them geometrically from the one at which all coefficients vanish down
        to a thousandth of it. "full" takes the same steps as the default until the fit stops changing. For
        `PenalizedKernelRegressor` these are values of `alpha`, and for `ConstrainedKernelRegressor` of `radius`.
    sample_weight : array of shape (n,), optional
        Only the weights' ratios matter.
    progress : bool
        Whether to show a progress bar on standard error.

    Returns
    -------
    RegularizationPath
        `gammas` of shape (k,), in the order given, with `coefs` of shape (k, p) and `intercepts` of shape (k,). For a
        kernel estimator each row of `coefs` is a `dual_coef_`, and `X_fit` holds the rows that it refers to.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import AdversarialRegressor, regularization_path
    >>> path = regularization_path(AdversarialRegressor(), *load_diabetes(return_X_y=True), gammas=[1, 0])
    >>> (path.coefs != 0).sum(axis=1).tolist()
    [0, 10]
    """
    parameter = own_parameter(estimator)
    grid = checked_grid("gammas", COUNT if gammas is None else gammas)
    model = clone(estimator)
    path = path_of(model, parameter, Rows(*model._training_data(X, y, sample_weight)))
    values = path.values(grid)
    order = path.strongest_first(values)
    walk = path.walk(values[order], until_settled=is_full(grid))
    total = None if is_full(grid) else len(values)
    walked, fit_warnings = zip(*tqdm(walk, "Fitting the path", total, unit="fit", disable=not progress), strict=True)
    sum(fit_warnings, FitWarnings()).warn()
    if is_full(grid) and not path.has_settled and not path.fades:
        warn_of_unsettled_end(parameter, values[-1])

    models = [walked[k] for k in np.argsort(order[: len(walked)])]
    intercepts = np.array([model.intercept_ for model in models])
    coefs = np.array([model.dual_coef_ if isinstance(model, KernelRegressor) else model.coef_ for model in models])
    return RegularizationPath(values[: len(models)], coefs, intercepts, getattr(models[0], "X_fit_", None))
