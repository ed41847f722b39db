"""The radii of a path: where they start, and when a smaller one could no longer change the fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array, times
from cvxreg.base.parameters import check_count, check_number
from cvxreg.datafits import PredictionDatafit
from cvxreg.losses.prediction import Link, linked
from cvxreg.solvers.fit import fit
from cvxreg.solvers.gamma_max import gamma_max
from cvxreg.solvers.prepare.prepared import Prepared
from cvxreg.solvers.problem import SolverError
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task
from cvxreg.solvers.warm_start import COLD

FULL = "full"  # the grid that goes on until the fit stops changing
COUNT = 30  # the radii of a default path
DEPTH = 1e-3  # the smallest of a count of radii, over the largest
RATIO = DEPTH ** (1 / (COUNT - 1))  # of neighbouring radii in the full grid, as in a default path
_MARGIN = 1e-6  # covers the rounding of gamma_max

_NEAR = 0.01  # a fit this close to its limit, as a share of its error, has a squared error within 1e-4 of the limit's
_BEHIND = 0.25  # a fit that can make up only this share of what its held-out error has risen by has lost
_ROUNDING = 1e-6  # residuals within this share of the spread of y are zero to a solver
_LEAST_ERROR = 0.1  # the share of that spread that new rows are taken to be off by, if there are none to judge by
_LOSS_ROUNDING = 1e-7  # losses this close, as a share of what the features can explain, are equal to a solver
_NOT_BEGUN = 0.1  # a fold's own gamma_max may be as small as this share of that of all rows


def is_full(grid: Any) -> bool:
    return isinstance(grid, str) and grid == FULL


def checked_grid(name: str, grid: Any) -> str | int | Array:
    """The word "full", a count, or an array of the values themselves."""
    if is_full(grid):
        return FULL
    if isinstance(grid, Integral):
        return check_count(name, grid)
    if np.ndim(grid) != 1 or not len(grid):
        raise ValueError(f'{name} must be a count, a non-empty list of numbers or "{FULL}", got {grid!r}.')
    return np.array([check_number(f"each of {name}", value) for value in grid])


def largest_gamma(prepared: Prepared) -> float:
    """Where a path starts: just above gamma_max. If that is 0, every radius gives the same fit and 1 will do."""
    return gamma_max(prepared) * (1 + _MARGIN) or 1.0


@dataclass
class Settling:
    """Watches the fits of `task` as the radius falls, by steps of any size, and tells when they have stopped changing.

    Changes are judged beside the error on held-out rows, if there are any. A fit has settled when it interpolates, or
    when the last step hardly moved it and it is close to the unregularised fit. A small step alone would not do: a path
    can stand still for decades before a weak direction enters.
    """

    task: Task
    link: Link

    def __post_init__(self) -> None:
        datafit = self.task.objective.datafit
        # As the user gave it, on the rows that have weight.
        self._y = datafit.y if isinstance(datafit, PredictionDatafit) else self.task.y[self.task.data.rows]
        self._first: tuple[float, Fit] | None = None
        self._previous = np.inf, np.zeros(1), np.inf
        self._best_error = np.inf

    def settled(self, radius: float, fit: Fit, held_out: tuple[Array, Array] | None = None) -> bool:
        """Whether `fit`, the next of the path, is the last that is needed. `held_out` has residuals and weights."""
        if self.interpolates(fit):
            return True
        if self._first is None:
            self._first = radius, fit
        previous_radius, previous_residuals, previous_misfit = self._previous
        training = self._training_residuals(fit), self.task.data.c
        residuals, weights = held_out or training
        misfit = _root_mean_square(*training)
        self._previous = radius, residuals, misfit
        # The upper quartile, so that one gross outlier does not make every change look small.
        error = np.quantile(np.abs(residuals), 0.75, weights=weights, method="inverted_cdf")
        self._best_error = min(self._best_error, error)
        if radius > _NOT_BEGUN * self._first[0]:
            return False
        # Near its limit a fit is linear in the radius, so the last step tells how far it has still to go.
        step = _root_mean_square(residuals - previous_residuals, weights)
        to_go = step * radius / (previous_radius - radius)
        least_error = _ROUNDING if held_out else _LEAST_ERROR
        distance = _NEAR * max(error, least_error * self._spread)
        # A solver may never get within _ROUNDING of y. A fit near y that moves, but no nearer, moves by its error.
        if to_go > distance and previous_misfit <= min(misfit, _NEAR * max(error, _LEAST_ERROR * self._spread)):
            return True
        # Fits that nearly interpolate cost the most, and need not be followed once they have lost.
        if misfit <= distance:
            return bool(to_go <= max(distance, _BEHIND * (error - self._best_error)))
        return bool(to_go <= distance) and self._near_the_limit(fit, distance, self._first[1])

    def interpolates(self, fit: Fit) -> bool:
        """Whether `fit` passes through y. It then has the least reach that does, and serves at every smaller radius."""
        if self.task.conditions.penalty is not None or self.task.pose is not None:  # more than the reach decides then
            return False
        return bool(np.abs(self._training_residuals(fit)).max() <= _ROUNDING * self._spread)

    def _near_the_limit(self, fit: Fit, distance: float, first: Fit) -> bool:
        """Whether the training predictions are within `distance` of those of an unregularised fit."""
        if self._unregularised is None:  # the small step is all the evidence that there can be
            return True
        difference = self._training_residuals(fit) - self._training_residuals(self._unregularised)
        if _root_mean_square(difference, self.task.data.c) <= distance:
            return True
        least = self._loss(self._unregularised)  # a loss with straight parts may have other minimisers than that one
        return self._loss(fit) - least <= _LOSS_ROUNDING * abs(self._loss(first) - least)

    @cached_property
    def _unregularised(self) -> Fit | None:
        """The fit at radius 0, or None if it is refused, as it is for very large sparse X."""
        try:
            return replace(fit(Prepared(self.task), 0), warm_start=COLD)
        except (ValueError, SolverError):
            return None

    @cached_property
    def _spread(self) -> float:
        """The median deviation of the distinct values of y, which neither ties nor a gross outlier can upset."""
        values = np.unique(self._y)
        return float(np.median(np.abs(values - np.median(values))))

    def _training_residuals(self, fit: Fit) -> Array:
        return linked(self.link, times(self.task.data.X, fit.coef)[self.task.data.rows] + fit.intercept) - self._y

    def _loss(self, fit: Fit) -> float:
        return self.task.objective.value(self.task.residuals(fit.coef, fit.intercept), 0.0, self.task.data.c)


def _root_mean_square(values: Array, weights: Array) -> float:
    rows = weights > 0
    return float(np.sqrt(np.average(values[rows] ** 2, weights=weights[rows])))
