"""Fits at many values of one parameter, each started from the one before."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, Indices, Matrix
from cvxreg.estimators.cautions import Cautions, warn
from cvxreg.estimators.grid import COUNT, DEPTH, RATIO, Settling, checked_grid, first_radius, is_full
from cvxreg.estimators.kernel_base import KernelRegressor
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.solvers.task import Fit, Task
from cvxreg.solvers.threads import blas_threads

Sample = tuple[Matrix, Array, Array]  # checked X, y and weights

# Without held-out rows a path judges by its training error, which may fall to 0. So new rows are taken to have an error
# of at least this share of the spread of y.
_LEAST_ERROR = 0.1


class Path(ABC):
    """One method on one set of rows, ready to be fitted at any value of its parameter."""

    depth = 1e-60  # where the full grid gives up. Columns in unlike units can enter dozens of decades apart
    must_settle = True  # whether a full grid that runs out deserves a warning

    def __init__(self) -> None:
        self.cautions = Cautions()

    @abstractmethod
    def fit(self, value: float, rough: bool = False) -> Any:
        """The model at this value. A `rough` one is certified, but lacks the further digits that show exact zeros."""

    def values_at(self, factors: Array) -> Array:
        """The values that hold the fit down by these factors of what makes it vanish."""
        raise NotImplementedError

    def settled(self) -> bool:
        """Whether no weaker value could change the latest fit."""
        raise NotImplementedError

    def strongest_first(self, values: Array) -> Indices:
        """The order in which each fit is a good start for the next."""
        return np.argsort(-values, kind="stable")

    def values(self, grid: Any) -> Array:
        """The values that a checked grid stands for."""
        if is_full(grid):
            n_steps = round(math.log(self.depth, RATIO))
            return self.values_at(RATIO ** np.arange(n_steps + 1))
        if isinstance(grid, int):
            return self.values_at(np.geomspace(1, DEPTH, grid))
        return grid

    def walk(self, values: Array, *, until_settled: bool = False, rough: bool = False) -> Iterator[Any]:
        """The model at each value in turn."""
        for value in values.tolist():
            yield self.fit(value, rough)
            if until_settled and self.settled():
                return

    def threads(self) -> AbstractContextManager[None]:
        """The limit on BLAS's threads under which the fits run."""
        return nullcontext()

    def warn_if_cut_short(self, name: str, last: float) -> None:
        """For a full grid that has run out."""
        if self.must_settle:
            warn(f"The default grid ended at {name}={last:.3g} while the fit was still changing. Standardise X.")


class TaskPath(Path):
    """The path of one of this package's estimators. Each value of its parameter stands for a radius of one `Task`.

    `model` has checked the rows. Its `gamma`, `alpha` or `radius` is walked, or else its `tau`: the smooth objective
    sees only the product tau gamma, so a value of tau is the radius tau gamma at a price of 1.
    """

    task: Task
    settling: Settling
    scored_only = False  # then a fit that interpolates stands in for those at smaller radii

    def __init__(self, model: Any, parameter: str) -> None:
        super().__init__()
        self.model = copy.copy(model)
        self.parameter = parameter
        if parameter == "tau":
            self.model.tau = 1.0
        self._interpolant: tuple[float, Fit] | None = None

    @abstractmethod
    def _own_gamma(self) -> float:
        """The radius that the estimator would train for."""

    @abstractmethod
    def _adopt(self, model: Any, fit: Fit, radius: float) -> Cautions:
        """Make `model` the estimator that `fit` describes."""

    def fit(self, value: float, rough: bool = False) -> Any:
        radius = float(self._radii(np.array([value]))[0])
        fit = self._solve(radius, rough)
        self._latest = radius, fit
        model = copy.copy(self.model)
        setattr(model, self.parameter, value)
        self.cautions += self._adopt(model, fit, radius)
        return model

    def threads(self) -> AbstractContextManager[None]:
        return blas_threads(*self.task.X.shape)

    def settled(self) -> bool:
        return self.settling.settled(*self._latest)

    def values_at(self, factors: Array) -> Array:
        return first_radius(self.task) / self._radius_of_one() * factors

    def strongest_first(self, values: Array) -> Indices:
        return super().strongest_first(self._radii(values))

    def _radii(self, values: Array) -> Array:
        return self._radius_of_one() * values

    def _radius_of_one(self) -> float:
        if self.parameter != "tau":
            return 1.0
        gamma = self._own_gamma()
        if gamma == 0:
            raise ValueError("At gamma=0 tau has no effect. To tune tau, give the estimator a positive gamma.")
        return gamma

    def _solve(self, radius: float, rough: bool) -> Fit:
        # At radius 0 the reach no longer decides among the fits that interpolate.
        if self._interpolant is not None and 0 < radius < self._interpolant[0]:
            return self._interpolant[1]
        fit = self.task.fit_quietly(radius, gap=self.model.tol if rough else None)
        if self.scored_only and radius > 0 and self.settling.interpolates(fit):
            self._interpolant = radius, fit
        return fit


class LinearPath(TaskPath):
    """With `held_out` rows, those tell when the fit has settled."""

    def __init__(self, model: Any, parameter: str, train: Sample, held_out: Sample | None = None) -> None:
        super().__init__(model, parameter)
        self.task = self.model._task(*train)
        self.scored_only = held_out is not None
        if held_out is None:
            self.settling = Settling(self.task, *train, _LEAST_ERROR)
        else:
            self.settling = Settling(self.task, *held_out)
        self._gamma: float | None = None

    def _own_gamma(self) -> float:
        if self._gamma is None:
            self._gamma = self.model._radius(self.task)
        return self._gamma

    def _adopt(self, model: Any, fit: Fit, radius: float) -> Cautions:
        model._adopt(fit, self._own_gamma() if self.parameter == "tau" else radius)
        return Cautions.of(fit, model.tol, self.task)


class KernelPath(TaskPath):
    """The task is the linear problem on a factor of the kernel matrix, which is computed once."""

    # The directions of a kernel matrix may fade away without end, so that the fit never settles. The squares of smaller
    # radii are lost in that matrix's rounding.
    depth = 1e-5
    must_settle = False

    def __init__(self, model: Any, parameter: str, train: Sample, held_out: Sample | None = None) -> None:
        super().__init__(model, parameter)
        self.kernel = self.model._kernel_task(*train)
        self.task = self.kernel.linear
        rows = self.task.X, self.task.y, self.task.weights
        if held_out is None:
            self.settling = Settling(self.task, *rows, _LEAST_ERROR)
        else:
            self.settling = Settling(self.task, *rows)

    def values_at(self, factors: Array) -> Array:
        return self.model._path_values(self.kernel, factors) / self._radius_of_one()

    def _radii(self, values: Array) -> Array:
        return self.model._path_gammas(super()._radii(values))

    def _own_gamma(self) -> float:
        return self.model._own_gamma()

    def _adopt(self, model: Any, fit: Fit, radius: float) -> Cautions:
        fit, norm = self.kernel.lift(fit, radius)
        model._adopt(fit, norm)
        return Cautions.of(fit, model.tol)


def path_of(model: Any, parameter: str, train: Sample, held_out: Sample | None = None) -> TaskPath:
    if isinstance(model, KernelRegressor):
        return KernelPath(model, parameter, train, held_out)
    return LinearPath(model, parameter, train, held_out)


def own_parameter(estimator: Any) -> str:
    """The name of the parameter that holds an estimator's fit down."""
    if isinstance(estimator, KernelRegressor):
        return estimator._path_parameter
    if isinstance(estimator, LinearRegressor):
        return "gamma"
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
    path = path_of(model, parameter, model._training_data(X, y, sample_weight))
    values = path.values(grid)
    order = path.strongest_first(values)
    walk = path.walk(values[order], until_settled=is_full(grid))
    total = None if is_full(grid) else len(values)
    walked = list(tqdm(walk, "Fitting the path", total, unit="fit", disable=not progress))
    path.cautions.warn()
    if is_full(grid) and len(walked) == len(values):
        path.warn_if_cut_short(parameter, values[-1])

    models = [walked[k] for k in np.argsort(order[: len(walked)])]
    intercepts = np.array([model.intercept_ for model in models])
    if isinstance(estimator, KernelRegressor):
        coefs = np.array([model.dual_coef_ for model in models])
        return RegularizationPath(values[: len(models)], coefs, intercepts, models[0].X_fit_)
    return RegularizationPath(values[: len(models)], np.array([model.coef_ for model in models]), intercepts)
