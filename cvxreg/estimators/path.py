"""Fits at many radii, each started from the one above it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, Matrix
from cvxreg.estimators.cautions import Gap, exact_columns_interpolate, warn_of_exact_columns, warn_of_gaps
from cvxreg.estimators.grid import COUNT, Settling, descending, first_radius, given_radii, grid_factors, is_full
from cvxreg.estimators.kernel_base import KernelRegressor
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.solvers.task import Fit, Task

# A path has no held-out rows, and its training error may fall to 0. So new rows are taken to have an error of at least
# this share of the spread of y.
LEAST_ERROR = 0.1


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
    if not isinstance(estimator, LinearRegressor | KernelRegressor):
        raise ValueError(f"estimator must be one of cvxreg's linear or kernel estimators, got {estimator!r}.")
    gammas = COUNT if gammas is None else gammas
    factors = grid_factors(gammas)
    model = clone(estimator)
    data = model._training_data(X, y, sample_weight)
    if isinstance(model, KernelRegressor):
        kernel = model._kernel_task(*data)
        values = given_radii(gammas) if factors is None else model._path_values(model._path_start(kernel), factors)
        radii = model._path_gammas(values)
        fits = _fits(kernel.linear, radii, is_full(gammas), progress)
        fits = [kernel.lift(fit, radius)[0] for fit, radius in zip(fits, radii, strict=False)]
    else:
        task = model._task(*data)
        values = given_radii(gammas) if factors is None else first_radius(task) * factors
        fits = _fits(task, values, is_full(gammas), progress)
        if exact_columns_interpolate(task, fits[0]):
            warn_of_exact_columns(task)
    warn_of_gaps([Gap.of(fit) for fit in fits], model.tol)
    coefs = np.array([fit.coef for fit in fits])
    intercepts = np.array([fit.intercept for fit in fits])
    return RegularizationPath(values[: len(fits)], coefs, intercepts, getattr(model, "X_fit_", None))


def _fits(task: Task, radii: Array, until_settled: bool, progress: bool) -> list[Fit]:
    """The fit at each radius, in the order given."""
    settling = Settling(task, task.X, task.y, task.weights, LEAST_ERROR)
    fits = {}
    total = None if until_settled else len(radii)
    with tqdm(desc="Fitting the path", total=total, unit="fit", disable=not progress) as bar:
        for k in descending(radii):
            fits[k] = task.fit_quietly(radii[k])
            bar.update()
            if until_settled and settling.settled(fits[k]):
                break
    return [fits[k] for k in sorted(fits)]
