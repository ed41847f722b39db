"""A `PredictionLoss` on given targets: a convex function of the residual for each row, known by its values alone.

The solvers measure row i's prediction p from a working response z_i, as in iteratively reweighted least squares. They
then minimise L_i(r) = L(z_i + r, y_i) of the residual r = p - z_i, as they do any loss. Any z would do. This one is a
gradient step from the best constant, so that the constant's residuals are the loss's slopes, in a natural `unit`.
"""

from collections.abc import Callable
from functools import cached_property

import cvxpy as cp
import numpy as np
from scipy.optimize import brentq, minimize_scalar

from cvxreg.base.arrays import EPS, Array, Mask, Matrix, gram_matrix
from cvxreg.datafits.base import Datafit
from cvxreg.datafits.conjugate import ladder, peak_between_rungs
from cvxreg.losses.prediction import PredictionLoss, require_domain

_POWERS = 4.0 ** np.arange(-12, 21)  # the sizes among which the best constant and the unit are looked for
_FARTHEST = 30.0  # a row is surveyed to sinh(30) = 5e12 units from the constant
_LARGEST = 1e120  # a value whose square is still finite
_HALVINGS = 32  # of that range, which leave a point seven digits, and so the value at a minimum fourteen
_STEP = 1e-5  # of a central difference, in units: it keeps ten digits of a slope and five of a curvature
_ROUNDING = 64 * EPS
_VANISHED = 1e-8  # of what a constant's errors cost
_LONGEST_STEP = 100  # in units, from the constant to z: a prediction z + r has fewer digits the larger z is
_FLATTEST = 1e-10  # of a typical curvature: the Newton system divides by a row's, which may be 0
_FLAT = 1e-11  # a slope below this share of a typical one is lost in the rounding of a chord


class PredictionDatafit(Datafit):
    """sum_i c_i L(z_i + r_i, y_i). Only `z` has an entry for the rows of weight 0 too."""

    loss: PredictionLoss

    def __init__(self, loss: PredictionLoss, y: Array, weights: Array) -> None:
        self.loss = loss
        rows = weights > 0
        self.y = y[rows]
        self.c = weights[rows] / weights.sum()
        candidates = np.unique(np.r_[-_POWERS, 0, _POWERS, np.median(self.y)])
        inside = ~rows
        costs = np.empty(len(candidates))
        for k, constant in enumerate(candidates):
            values = self.at(constant)
            inside[rows] |= np.isfinite(values)
            costs[k] = self.c @ values
        require_domain(loss, y, inside)
        self.constant = self._best_constant(candidates, costs)
        self.unit, slopes = self._unit()
        self.steepness = float(self.c @ np.abs(slopes))
        self.z = np.full(len(y), self.constant)
        self.z[rows] -= self.unit * np.clip(slopes / (self.steepness or 1.0), -_LONGEST_STEP, _LONGEST_STEP)
        self._z = self.z[rows]
        inside[rows] = self._has_floor()
        require_domain(loss, y, inside, ", or dwarfs the other targets")

    @np.errstate(all="ignore")
    def at(self, p: Array | float) -> Array:
        """L(p, y), which is infinite where the formula has no value."""
        p, y = np.broadcast_arrays(p, self.y)
        values = np.asarray(self.loss.value(p.flatten(), y.flatten()), dtype=float).reshape(p.shape)
        return np.where(np.isnan(values), np.inf, values)

    def value(self, r: Array) -> Array:
        return self.at(self._z + r)

    def expression(self, r: cp.Expression) -> cp.Expression:
        return self.loss.expression(self._z + r, self.y)

    def tangents(self, r: Array) -> tuple[Array, Array, Array]:
        value, slope, curvature = self._differences(self._z + r)
        return value - self.floors, slope, np.maximum(curvature, _FLATTEST * self.steepness / self.unit)

    @property
    def is_differentiable(self) -> bool:
        return not self.needs_cvxpy

    @property
    def least(self) -> float:
        return float(self.c @ self.floors)

    def has_no_optimum(self, value: float) -> bool:
        """Whether an objective is all but `least`, which some row only approaches along a tail, as exp(p) does 0."""
        nothing = _VANISHED * self.steepness * self.unit
        if value - self.least > nothing:
            return False
        halfway = self.at((self._minimisers + self.constant) / 2) - self.floors
        return bool(np.any((halfway <= nothing) & (self.at(self.constant) - self.floors > 1e3 * nothing)))

    @cached_property
    def floors(self) -> Array:
        """A lower bound on each L_i. It is 0 where it is 0 but for rounding, as for a deviance."""
        floors = -self._ladder_bound(np.zeros(len(self.y)), self._minimisers, 5)[0]
        lowest = self.at(self._minimisers)
        return np.where((floors <= 0) & (lowest >= 0), 0.0, np.where(np.isfinite(floors), floors, lowest))

    @cached_property
    def resolution(self) -> float:  # type: ignore[override]
        """What the rows cost if each best prediction, as measured from the constant, has seven digits.

        Values can show no finer fit.
        """
        error = 1e-7 * (np.abs(self._minimisers - self.constant) + self.unit) + 4 * EPS * np.abs(self._minimisers)
        rises = self.at(self._minimisers + np.array([-error, error])).max(axis=0) - self.floors
        return float(self.c @ np.where(np.isfinite(rises), rises, 0.0))

    @cached_property
    def slope_range(self) -> tuple[Array, Array]:
        """Slopes that each row is known to reach, from its outermost chords. Between them L_i* is finite."""
        inner = self._ends - (self._ends - self.constant) / 4
        outer_values, inner_values = self.at(self._ends), self.at(inner)
        chords = (outer_values - inner_values) / (self._ends - inner)
        doubt = 64 * self._rounding(self._ends, outer_values, chords) / np.abs(self._ends - inner)
        return np.fmin(chords[0] + doubt[0], 0), np.fmax(chords[1] - doubt[1], 0)

    def conjugate(self, u: Array) -> Array:
        """A number that is at least L_i*(u_i) = sup_p (u_i (p - z_i) - L(p, y_i)), or infinity."""
        u = np.clip(u, *self.slope_range)  # which only undoes rounding
        guess = self._point_of_slope(u)
        for rungs in (6, 30):
            bounds, closed = self._ladder_bound(u, guess, rungs)
            if np.all(closed | (u == 0)):
                break
        return np.where(u == 0, -self.floors, np.where(closed, bounds - u * self._z, np.inf))

    def projected(self, u: Array, Q: Matrix, c: Array) -> Array:
        """Slopes near u that lie within `slope_range` and have Q'(c u) = 0; or else 0, which always does.

        Each row takes a share of the correction by its distance from the ends of its range.
        """
        Q = Q if isinstance(Q, np.ndarray) else Q @ np.eye(Q.shape[1])
        low, high = self.slope_range
        for _ in range(6 * np.isfinite(u).all()):
            u = np.clip(np.where(np.abs(u) < _FLAT * self.steepness, 0.0, u), low, high)
            size = np.sqrt(c @ u**2)
            miss = Q.T @ (c * u)
            if np.all(np.abs(miss) <= 16 * EPS * size):
                return u
            leeway = np.minimum(np.minimum(u - low, high - u), size + np.abs(u)) * (u != 0)
            u = u - leeway * (Q @ np.linalg.lstsq(gram_matrix(Q, c * leeway), miss)[0])
        return np.zeros(len(self.y))

    def worst_case_conjugate(self, u: Array, gauge: float, c: Array, t: float) -> tuple[float, float]:
        """The cost is sum_i c_i (l_i L_i*(a_i) + (1 - l_i) L_i*(b_i)), as in `WorstCaseDual`, with c's >= gauge.

        Each row's pair of slopes is a common multiple of those at which the loss is equally high, 2 t apart.
        """
        if c @ np.abs(u) >= gauge:
            return 1.0, float(c @ self.conjugate(u))
        t = max(t, _STEP * self.unit)
        lowest = self._minimisers
        crossing = _bisect(
            lambda p: -np.diff(self.at(p + np.array([[t], [-t]])), axis=0)[0], lowest - t, lowest + t, 20
        )
        level_pair = np.nan_to_num(self._differences(crossing + np.array([[-t], [t]]))[1], posinf=0, neginf=0)
        level_pair *= np.abs(level_pair).min(axis=0) > _FLAT * self.steepness

        def pair(factor: float) -> tuple[Array, Array]:
            low, high = self.slope_range
            return np.clip(factor * level_pair[0], low, 0), np.clip(factor * level_pair[1], 0, high)

        def surplus(factor: float) -> float:
            low, high = pair(factor)
            s = np.divide((high + low) * u - 2 * low * high, high - low, out=np.zeros_like(u), where=high > low)
            return float(c @ np.where((low < u) & (u < high), s, np.abs(u))) - gauge

        enough = next((factor for factor in _POWERS[_POWERS >= 1] if surplus(factor) >= 0), None)
        if enough is None:
            return 1.0, np.inf
        low, high = pair(brentq(surplus, 0, enough, xtol=1e-30, maxiter=200, disp=False))
        between = (low < u) & (u < high)
        share = np.divide(u - low, high - low, out=np.ones_like(u), where=between)
        above, below = (self.conjugate(np.where(between, end, u)) for end in (high, low))
        return 1.0, float(c @ np.where(between, share * above + (1 - share) * below, above))

    def _best_constant(self, candidates: Array, costs: Array) -> float:
        if not np.isfinite(costs).any():
            raise ValueError(f"{self.loss!r} is not finite for all of y at any one prediction.")
        k = np.lexsort((np.abs(candidates), costs))[0]  # of a flat stretch, the point nearest to 0
        low, high = candidates[[max(k - 1, 0), min(k + 1, len(costs) - 1)]]
        with np.errstate(all="ignore"):
            found = minimize_scalar(lambda b: self.c @ self.at(b), bounds=(low, high), options={"xatol": 1e-12})
        return float(found.x if found.fun < costs[k] else candidates[k])

    @np.errstate(all="ignore")
    def _unit(self) -> tuple[float, Array]:
        """The step from the constant over which the mean slope grows by a typical row's, and the rows' slopes there."""
        middle = self.at(self.constant)
        found = 1.0, np.zeros(len(middle))
        for unit in np.unique(np.r_[_POWERS, 2 * _POWERS]):
            left, right = self.at(self.constant + np.array([[-unit], [unit]]))
            if not np.isfinite(left + right).all():
                break
            bend = self.c @ (left + right - 2 * middle)
            if bend > 1e6 * EPS * self.c @ np.abs(middle) and unit > 1e-6 * abs(self.constant):
                found = unit, (right - left) / (2 * unit)
                if bend >= self.c @ np.abs(right - left) / 2:
                    break
        return found

    @np.errstate(all="ignore")
    def _differences(self, p: Array) -> tuple[Array, Array, Array]:
        step = (p + np.maximum(_STEP * self.unit, 1e-9 * np.abs(p))) - p
        left, middle, right = self.at(np.array([p - step, p, p + step]))
        return middle, (right - left) / (2 * step), (left + right - 2 * middle) / step**2

    def _outward(self, position: Array) -> Array:
        return self.constant + self.unit * np.sinh(position)

    @cached_property
    def _ends(self) -> Array:
        """For each row, the farthest predictions on the left and on the right at which the loss is finite."""
        sides = np.array([[-1.0], [1.0]])
        start = np.zeros((2, len(self.y)))
        position = _bisect(lambda x: np.abs(self.at(self._outward(sides * x))) - _LARGEST, start, start + _FARTHEST, 20)
        return self._outward(sides * np.maximum(position - _FARTHEST / 2**20, 0))

    def _has_floor(self) -> Mask:
        """Whether a row's loss has stopped falling where the survey ends."""
        outer = self.at(self._ends)
        last_fall = self.at((self._ends + self.constant) / 2) - outer
        is_far = np.abs(self._ends - self.constant) > 1e12 * self.unit
        falling = last_fall > 1e-3 * np.abs(self.at(self.constant) - outer) + self._rounding(self._ends, outer, 0.0)
        return ~np.any(falling & (is_far | (outer < -np.sqrt(_LARGEST))), axis=0)

    @cached_property
    def _minimisers(self) -> Array:
        return self._point_of_slope(np.zeros(len(self.y)))

    def _point_of_slope(self, u: Array) -> Array:
        """A prediction at which each row has its slope u_i: the nearest to the constant, if there are many."""

        def excess(position: Array) -> Array:
            difference = self._differences(self._outward(position))[1] - u
            return np.where(np.isfinite(difference) & (difference != 0), difference, position)

        left, right = np.arcsinh((self._ends - self.constant) / self.unit)
        return self._outward(_bisect(excess, left, right, _HALVINGS))

    @cached_property
    def scatter(self) -> Array:
        """The rounding of each row's formula. Over so short a window, a sixth difference is nothing else."""
        offsets = np.array([1.13e-4, -1.71e-4])[:, None, None] * np.arange(1, 8)[:, None] * self.unit
        with np.errstate(all="ignore"):
            differences = np.abs(np.diff(self.at(self.constant + offsets), 6, axis=1))[:, 0]
        return np.nan_to_num(differences.min(axis=0), posinf=0) / 2

    def _rounding(self, p: Array, values: Array, slopes: Array | float) -> Array:
        return self.scatter + _ROUNDING * (np.abs(values) + np.abs(p) * (np.abs(slopes) + self.steepness))

    def _ladder_bound(self, u: Array, guess: Array, rungs: int) -> tuple[Array, Mask]:
        points = np.clip(ladder(guess, np.abs(guess - self.constant) + self.unit, rungs), *self._ends)
        values = self.at(points)
        return peak_between_rungs(points, u * points - values, self._rounding(points, values, u))


@np.errstate(all="ignore")
def _bisect(rising: Callable[[Array], Array], low: Array, high: Array, halvings: int) -> Array:
    """For each entry, the point between `low` and `high` at which the function turns positive."""
    for _ in range(halvings):
        middle = (low + high) / 2
        above = rising(middle) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return (low + high) / 2
