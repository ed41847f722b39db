"""The data as the user gave it. Every objective that is reported is worked out here, so an error elsewhere shows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cvxreg.base.arrays import EPS, Array, Mask, Matrix, absolute_times, times
from cvxreg.objectives import Objective
from cvxreg.solvers.certificate import relative_gap
from cvxreg.solvers.columns import Survey, survey
from cvxreg.solvers.compensated import compensated_residuals
from cvxreg.solvers.reduction import Reduction

_CANCELLATION = 1e5  # terms this much larger than their sum leave it 11 digits, and more calls for compensation
_KEPT = 3  # reductions, each of which may hold a copy of X


@dataclass
class Data:
    """X and the weights, which sum to 1."""

    X: Matrix
    weights: Array
    fit_intercept: bool
    _reductions: dict[bytes, Reduction] = field(default_factory=dict)

    @cached_property
    def facts(self) -> Survey:
        return survey(self.X, self.weights, self.fit_intercept)

    @cached_property
    def rows(self) -> slice | Mask:
        """The rows that have weight."""
        return slice(None) if self.weights.all() else self.weights > 0

    def reduction(self, attacked: Mask) -> Reduction:
        """The reduction in which just these columns are attacked. The latest few are kept."""
        key = attacked.tobytes()
        found = self._reductions.pop(key, None)
        if len(self._reductions) == _KEPT:
            del self._reductions[next(iter(self._reductions))]
        self._reductions[key] = found or Reduction(self.X, self.weights, self.facts, attacked, self.fit_intercept)
        return self._reductions[key]

    def residuals(self, coef: Array, intercept: float, y: Array, push: float) -> Array:
        """X w + b - y on the rows that have weight, by a compensated sum if its terms cancel.

        The objective adds `push` to the size of each, so errors far below that do not matter.
        """
        residuals = (times(self.X, coef) + (intercept - y))[self.rows]
        if self._terms(coef, intercept) > _CANCELLATION * (self.weights[self.rows] @ np.abs(residuals) + push):
            return compensated_residuals(self.X, coef, intercept, y)[self.rows]
        return residuals

    def rounding(self, coef: Array, intercept: float, y: Array, robust: bool) -> Array:
        """By how much each residual may be off because w, b and y are only doubles.

        Terms count only up to a limit that y sets, so that wild coefficients earn no excuse. Under a `robust` loss,
        an outlier does not raise that limit. A row of zeros inherits the rounding of the rows that decide w and b.
        """
        sizes = np.abs(y[self.rows])
        typical = self.weights[self.rows] @ sizes
        if robust and sizes.any():
            typical = min(typical, np.median(sizes[sizes > 0]))
        terms = absolute_times(self.X, coef)[self.rows] + abs(intercept)
        if sizes.any():
            terms = np.maximum(terms, np.quantile(terms[sizes > 0], 0.5, method="lower"))
        return 4 * EPS * (sizes + np.minimum(terms, _CANCELLATION * typical))

    def _terms(self, coef: Array, intercept: float) -> float:
        """About the largest sum of the sizes of a prediction's terms."""
        return float(self.facts.sizes @ np.abs(coef) + abs(intercept))


def gap_beyond_rounding(objective: Objective, r: Array, error: Array, t: float, c: Array, bound: float) -> float:
    """The relative gap that is left when each residual is moved toward its best value by its rounding `error`.

    Without this, a fit that is exact but for its last digits would have a gap of 1. The gap is relative to the
    objective that is left, or else the rounding of one huge target would excuse any error in the other rows.
    """
    value = objective.value(r, t, c)
    best = objective.crossing(t) if objective.attacks_rows else 0.0
    return relative_gap(min(value, objective.value(r - np.clip(r - best, -error, error), t, c)), bound, 0.0)
