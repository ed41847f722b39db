"""The radii of a path: where they start, and when a smaller one could no longer change the fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array, Matrix, times
from cvxreg.base.parameters import check_count, check_number
from cvxreg.solvers.problem import SolverError
from cvxreg.solvers.task import Fit, Task

FULL = "full"  # the `gammas` that goes on until the fit stops changing
COUNT = 30  # the radii of a default path
_DEPTH = 1e-3  # the smallest of a count of radii, over the largest
_FULL_DEPTHS = 4  # the full grid has the same steps, and ends by 1e-12, where a reach is lost in the rounding of y
_MARGIN = 1e-6  # covers the rounding of the zero threshold

_NEAR = 0.01  # a fit this close to its limit, as a share of its error, has a squared error within 1e-4 of the limit's
_STEP = 0.2  # near its limit a fit is linear in gamma, so each step covers this share of the distance left
_ROUNDING = 1e-6  # residuals within this share of the spread of y are zero to a solver
_LOSS_ROUNDING = 1e-7  # losses this close, as a share of what the features can explain, are equal to a solver
_FIRST_DECADE = 10  # radii; a fold's own zero threshold may lie this far below that of all rows


def is_full(gammas: Any) -> bool:
    return isinstance(gammas, str) and gammas == FULL


def grid_factors(gammas: Any) -> Array | None:
    """Each radius over the first, for a count or the full grid. None if `gammas` gives the radii themselves."""
    if is_full(gammas):
        return np.geomspace(1, _DEPTH**_FULL_DEPTHS, _FULL_DEPTHS * (COUNT - 1) + 1)
    if isinstance(gammas, Integral):
        return np.geomspace(1, _DEPTH, check_count("gammas", gammas))
    return None


def given_radii(gammas: Any) -> Array:
    if np.ndim(gammas) != 1 or not len(gammas):
        raise ValueError(f'gammas must be a count, a non-empty list of radii or "{FULL}", got {gammas!r}.')
    return np.array([check_number("each of gammas", gamma) for gamma in gammas])


def first_radius(task: Task) -> float:
    """The radius at which w vanishes. If that is 0, every radius gives the same fit and 1 will do."""
    return task.zero_threshold() * (1 + _MARGIN) or 1.0


def descending(gammas: Array) -> list[int]:
    """The positions of the radii from the largest down, the order in which each fit is a good start for the next."""
    return np.argsort(-gammas, kind="stable").tolist()


@dataclass
class Settling:
    """Watches the fits of `task` down the full grid, and tells when they have stopped changing.

    Changes are judged on the rows (X, y), beside the error there. A fit has settled when it interpolates, or when
    the last step hardly moved it and it is close to the unregularised fit. A small step alone would not do: a path
    can stand still for decades before a weak direction enters.
    """

    task: Task
    X: Matrix
    y: Array
    weights: Array
    least_error: float = _ROUNDING  # as a share of the spread of y

    def __post_init__(self) -> None:
        self._count = 0
        self._previous = np.full(len(self.y), np.inf)

    def settled(self, fit: Fit) -> bool:
        """Whether `fit`, the next of the path, is the last that is needed."""
        self._count += 1
        if self._count == 1:
            self._first_loss = self._loss(_residuals(self.task.X, self.task.y, fit))
        if interpolates(self.task, fit):
            return True
        residuals = _residuals(self.X, self.y, fit)
        step = _root_mean_square(residuals - self._previous, self.weights)
        self._previous = residuals
        # The upper quartile, so that one gross outlier does not make every change look small.
        error = np.quantile(np.abs(residuals), 0.75, weights=self.weights, method="inverted_cdf")
        distance = _NEAR * max(error, self.least_error * _spread(self.task))
        if not step <= _STEP * distance:
            return False
        not_begun = self._count <= _FIRST_DECADE and not fit.coef[self.task.ball.radii > 0].any()
        return not not_begun and self._near_the_limit(fit, distance)

    def _near_the_limit(self, fit: Fit, distance: float) -> bool:
        """Whether the training predictions are within `distance` of those of an unregularised fit."""
        residuals = _residuals(self.task.X, self.task.y, fit)
        if _root_mean_square(residuals, self.task.weights) <= distance:  # spares wide data the unregularised fit
            return True
        if self._unregularised is None:  # the small step is all the evidence that there can be
            return True
        if _root_mean_square(residuals - self._unregularised, self.task.weights) <= distance:
            return True
        least = self._loss(self._unregularised)  # a loss with straight parts may have other minimisers than that one
        return self._loss(residuals) - least <= _LOSS_ROUNDING * abs(self._first_loss - least)

    @cached_property
    def _unregularised(self) -> Array | None:
        """The residuals at radius 0, or None if that fit is refused, as it is for very large sparse X."""
        try:
            fit = replace(self.task).fit_quietly(0)  # by a copy, so that the path keeps its warm start
        except (ValueError, SolverError):
            return None
        return _residuals(self.task.X, self.task.y, fit)

    def _loss(self, residuals: Array) -> float:
        rows = self.task.weights > 0
        return float(self.task.weights[rows] @ self.task.objective.loss.value(residuals[rows]))


def interpolates(task: Task, fit: Fit) -> bool:
    """Whether `fit` passes through y. It then has the least reach that does, and is the fit at every smaller radius."""
    residuals = _residuals(task.X, task.y, fit)[task.weights > 0]
    return bool(np.abs(residuals).max() <= _ROUNDING * _spread(task))


def _spread(task: Task) -> float:
    """The median deviation of the distinct values of y, which neither ties nor a gross outlier can upset."""
    values = np.unique(task.y[task.weights > 0])
    return float(np.median(np.abs(values - np.median(values))))


def _residuals(X: Matrix, y: Array, fit: Fit) -> Array:
    return times(X, fit.coef) + (fit.intercept - y)


def _root_mean_square(values: Array, weights: Array) -> float:
    rows = weights > 0
    return float(np.sqrt(np.average(values[rows] ** 2, weights=weights[rows])))
