"""From the user's data to an equivalent, well-conditioned `Problem`, and back."""

from dataclasses import replace

import numpy as np

from cvxreg.base.arrays import EPS, Array, Mask, n_bytes
from cvxreg.base.compensated import compensated_residuals
from cvxreg.objectives import Objective
from cvxreg.solvers.prepare.basis import orthonormal_basis
from cvxreg.solvers.prepare.data import Data
from cvxreg.solvers.prepare.row_space import RowSpace
from cvxreg.solvers.problem import Fit, Problem, Solution
from cvxreg.uncertainty.region import Region

_RESOLUTION = 1e-9  # of residuals, relative to y: at the default tolerance of 1e-6, what is left of it is rounding
_CHEAP_COPY = 20e6  # bytes
_CANCELLATION = 1e-5  # a least-squares fit that leaves less of y than this has cost it too many digits
_REFINEMENTS = 3  # each gains up to 16 digits, and fill values go up to 1e37


class Reduction:
    """Drops unweighted rows and empty columns, removes offsets, and orthonormalises the columns that are not attacked.

    None of this depends on y or on gamma > 0, so a path does it once. A `whole` one keeps every column in X, as a
    region that is no ball needs, and conditions on w.
    """

    def __init__(self, data: Data, attacked: Mask, whole: bool) -> None:
        self.whole = whole
        self.data = data
        self.attacked = attacked & ~data.empty
        self.free_columns = np.flatnonzero(~attacked & ~data.empty)
        self.free_X = data.shifted(self.free_columns)
        self.basis = orthonormal_basis(self.free_X, data.offsets[self.free_columns], data.c, data.fit_intercept)
        self.row_space: RowSpace | None = None  # once a fit has made it
        self._y: Array | None = None

        # A column in the span of the free ones changes nothing by being there at a price. So rather than copy a large
        # X, let its few empty and free columns stay in it.
        n, p = data.X.shape
        self.columns = np.arange(p) if whole else np.flatnonzero(self.attacked)
        large = n_bytes(data.X) > _CHEAP_COPY
        unchanged = len(data.c) == n and not data.offsets[self.columns].any()
        if large and unchanged and 2 * len(self.columns) > p:
            self.columns = np.arange(p)
            self.X = data.X
            self._offsets = np.zeros(p)
        else:
            self.X = data.shifted(self.columns)
            self._offsets = data.offsets[self.columns]
        if not large:
            self.X = self.X.astype(np.float64, copy=False)
        self._redundant = ~self.attacked[self.columns] & (not whole)

    def problem(self, y: Array, objective: Objective, region: Region) -> Problem:
        """The problem for the target y. Its `free` may be an operator, which no solver takes."""
        rest, _ = self._target(y)
        if not self.whole:
            region = region.restricted(self.columns)
        if self._redundant.any():  # at such a radius, a column never enters
            steep = self.data.sizes[self.columns] + region.radii.max()
            region = region.with_radii(np.where(self._redundant, steep, region.radii))
        c = self.data.c
        return Problem(self.X, self.basis.vectors, rest, c, region, objective, negligible(objective, rest, c))

    def to_solve(self, y: Array, objective: Objective, region: Region) -> Problem:
        """The problem with its free columns written out."""
        return replace(self.problem(y, objective, region), free=self.basis.array)

    def to_certify(self, y: Array, objective: Objective, region: Region) -> Problem:
        """The problem with the directions that are too weak to fit, since they could lower the optimum all the same."""
        problem = self.problem(y, objective, region)
        if self.basis.complete is None:
            return problem
        return replace(problem, free=self.basis.complete)

    def fit(self, y: Array, solution: Solution) -> Fit:
        """A solution for the target y in the user's terms. It keeps its bound if that covers every direction."""
        data = self.data
        free = self._target(y)[1] + self.basis.coefficients(solution.free_coef)
        coef = np.zeros(len(self.attacked))
        coef[self.columns] = solution.coef
        intercept = free[-1] - self._offsets @ solution.coef - data.offsets[self.free_columns] @ free[:-1]
        constant = self.columns[self._redundant & data.empty[self.columns]]
        intercept += data.offsets[constant] @ coef[constant]
        coef[constant] = 0
        coef[self.free_columns] += free[:-1]
        bound = solution.bound if self.basis.complete is None else None
        dual_point = solution.slopes, solution.multiplier, self.attacked
        return Fit(coef, float(intercept), *dual_point, solution.solver, solution.n_iter, solution.status, bound)

    def _target(self, y: Array) -> tuple[Array, Array]:
        """`_least_squares`, which is kept for the last y."""
        if y is not self._y:
            self._y = y
            self._last = self._least_squares(y[self.data.rows])
        return self._last

    def _least_squares(self, y: Array) -> tuple[Array, Array]:
        """What the free columns leave of y, and the coefficients of their fit, with the intercept last."""
        c = self.data.c
        origin = origin_of(y, c, self.data.fit_intercept)
        Q = self.basis.vectors
        fit = np.append(np.zeros(len(self.free_columns)), origin)
        target = y - origin
        for _ in range(_REFINEMENTS):
            size = np.abs(target).max()
            rest = target
            for _ in range(2):  # the second projection makes up for a basis that is orthonormal to only 8 digits
                overlaps = Q.T @ (c * rest)
                rest = rest - Q @ overlaps
                fit = fit + self.basis.coefficients(overlaps)
            left = np.abs(rest).max()
            if left > _CANCELLATION * size:
                break
            target = -compensated_residuals(self.free_X, fit[:-1], fit[-1], y)
            # If only y's own rounding is left, the optimum is the least loss, and no solver need look for it.
            # The last correction removes what long sums have added to that rounding.
            if left <= 4 * EPS * np.median(np.abs(y)):
                return np.zeros_like(rest), fit + self.basis.coefficients(Q.T @ (c * target))
        return rest, fit


def origin_of(y: Array, c: Array, fit_intercept: bool) -> float:
    """What to measure y from: its mean, if there is an intercept. Clipping makes a constant y exactly 0."""
    return float(np.clip(c @ y, y.min(), y.max())) if fit_intercept else 0.0


def negligible(objective: Objective, y: Array, c: Array) -> float:
    """The objective below which a solver, given a target of y's size, aims at an absolute gap."""
    return abs(objective.value(_RESOLUTION * y, 0.0, c) - objective.value(np.zeros(1), 0.0, np.ones(1)))
