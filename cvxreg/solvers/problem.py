"""The problem that every solver takes, and the solution that it returns."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from cvxreg.base.arrays import Array, Indices, Matrix, take_columns, times, transposed_times, weighted_squares
from cvxreg.datafits import Datafit
from cvxreg.formulation import Conditions
from cvxreg.objectives import Objective
from cvxreg.solvers.linear_conditions import LinearConditions
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.region import Region

Status = Literal["solved", "stalled", "limit reached"]
MARGIN = 1000  # the user's tolerance, over the one that a solver is given
NO_COLUMNS: Indices = np.zeros(0, dtype=np.intp)
_POINT = ("coef", "v", "slopes", "multiplier")


class SolverError(RuntimeError):
    """A solver returned no usable point. A fit that is only inaccurate warns instead.

    Examples
    --------
    >>> from cvxreg import SmoothAdversarialRegressor, SolverError
    >>> from cvxreg.losses import Loss
    >>> class Unbounded(Loss):
    ...     def expression(self, residual):
    ...         return residual
    >>> try:
    ...     SmoothAdversarialRegressor(Unbounded()).fit([[0.0], [1.0], [3.0]], [0.0, 2.0, 1.0])
    ... except SolverError:
    ...     print("no optimum")
    no optimum
    """


@dataclass(frozen=True)
class Solution:
    """A primal point (coef, v) and a dual point (slopes, multiplier).

    The slope u_i is a subgradient of row i's loss, and the multiplier is that of t >= |radii * w|_q: the penalty
    weight of the reach t. At the optimum |X'(c u) / radii|_p <= multiplier.
    """

    coef: Array
    v: Array
    slopes: Array
    multiplier: float
    n_iter: int = 0
    status: Status = "solved"
    state: Any = None  # what else the solver that made it needs to start from it
    solver: str = ""
    bound: float | None = None  # on the optimum, from below, once it has been worked out
    is_estimate: bool = False  # whether that is only Clarabel's word
    z: Array | None = None  # the multipliers of linear constraints

    def toward(self, other: Self, share: float) -> Self:
        """The primal and the dual point that lie `share` of the way to `other`'s."""
        ends = {name: (getattr(self, name), getattr(other, name)) for name in _POINT}
        return replace(self, bound=None, **{name: a + share * (b - a) for name, (a, b) in ends.items()})


@dataclass(frozen=True)
class Problem:
    """Minimise objective(r, t) over w and v, where r = X w + Q v - y and t = region.reach(w).

    The weights c are positive and sum to 1, and the region's radii are positive. The columns of `Q` span what the
    attacker cannot touch, the intercept included; they are orthonormal under c, and y is orthogonal to them.
    An objective below `negligible` is zero up to rounding.
    """

    X: Matrix
    Q: Array
    y: Array
    weights: Array
    region: Region
    objective: Objective
    negligible: float
    kept: Indices | None = None  # the columns that X has of the problem that it was restricted from
    conditions: Conditions | None = None  # for CVXPY alone, which then takes any region too

    @property
    def datafit(self) -> Datafit:
        return self.objective.datafit

    @property
    def ball(self) -> Ball:
        """The region, for a problem with no conditions, or `linear` ones."""
        assert isinstance(self.region, Ball)
        return self.region

    @property
    def linear(self) -> LinearConditions | None:
        return self.conditions if isinstance(self.conditions, LinearConditions) else None

    @property
    def columns(self) -> Indices:
        return np.arange(self.X.shape[1]) if self.kept is None else self.kept

    def restricted(self, columns: Indices) -> Self:
        """The same problem with w held at zero outside the sorted `columns`."""
        if len(columns) == self.X.shape[1]:
            return self
        region = self.ball.restricted(columns)
        conditions = self.linear and self.linear.restricted(columns)
        X = take_columns(self.X, columns)
        return replace(self, X=X, region=region, kept=self.columns[columns], conditions=conditions)

    def in_double_precision(self) -> Self:
        """X may be held in single precision, which a solver that multiplies it by itself cannot use."""
        return replace(self, X=self.X.astype(np.float64, copy=False))

    def widened(self, solution: Solution, columns: Indices) -> Solution:
        """A solution of `restricted(columns)` as a point of this problem."""
        coef = np.zeros(self.X.shape[1])
        coef[columns] = solution.coef
        return replace(solution, coef=coef)

    def residuals(self, solution: Solution) -> Array:
        return times(self.X, solution.coef) + self.Q @ solution.v - self.y

    def value(self, solution: Solution) -> float:
        value = self.objective.value(self.residuals(solution), self.region.reach(solution.coef), self.weights)
        return value + self.conditions.cost(solution.coef) if self.conditions else value

    def gradient(self, slopes: Array) -> Array:
        """X'(c u): how the fit term changes with w."""
        return transposed_times(self.X, self.weights * slopes)

    def project_out(self, vector: Array) -> Array:
        """The part of `vector` orthogonal to the unpenalised columns."""
        return vector - self.Q @ (self.Q.T @ (self.weights * vector))

    def beyond_Q(self) -> tuple[Array, Array]:
        """Q' diag(c) X, and the root mean square of what the unpenalised columns leave of each column of X."""
        along_Q = (self.Q.T * self.weights) @ self.X
        squares = weighted_squares(self.X, self.weights)
        # The floor is where the subtraction has only rounding left.
        return along_Q, np.sqrt(np.maximum(squares - np.sum(along_Q**2, axis=0), 1e-12 * squares))

    @property
    def unit(self) -> float:
        """The size of a typical residual at w = 0."""
        return float(self.weights @ np.abs(self.y)) or 1.0


class Solve(Protocol):
    def __call__(self, problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
        """Solve to a relative gap of `tol`, in at most `max_iter` steps. `start` is a hint."""
