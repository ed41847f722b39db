"""A shortcut for many rows and a loss made of a few lines and parabolas, after Portnoy and Koenker (1997).

A fit to a sample shows, for most rows, which piece of the loss they will end up on. On one piece the rows' cost depends
only on the mean and the covariance of their (Q, x, y), so a few made-up rows with the same two can stand in for
them. Only the rows near the end of a piece are kept as they are. The certificate shows whether the guess was right.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.optimize import minimize_scalar

from cvxreg.base.arrays import Array, Indices, blocks, dense
from cvxreg.solvers.certify.bound import gap_of
from cvxreg.solvers.native.interior_point import interior_point
from cvxreg.solvers.problem import Problem, Solution

_ROUNDS = 6
_SAMPLE_GAP = 1e-4  # below the sample's own error
_FEW_KNOTS = 1500  # a spline has 400, and 60 more for each end of a piece; one that follows a curve has thousands
_BLOCK_ROWS = 2048  # at least, so that BLAS has work to do


def mergeable(problem: Problem) -> bool:
    """Whether the rows to keep would be few enough to pay for three solves, and the loss has few pieces."""
    n = len(problem.y)
    datafit = problem.datafit
    return n >= 10 * _kept_rows(problem) and datafit.has_spline and len(datafit.spline.knots) <= _FEW_KNOTS


def _kept_rows(problem: Problem) -> int:
    """A fit to m rows is off by about sqrt(d / m), which puts that share of the rows in doubt. These two balance."""
    n, p = problem.X.shape
    d = p + problem.Q.shape[1]
    return int(max(2000, 30 * d, n ** (2 / 3) * d ** (1 / 3)))


def solve_merged(problem: Problem, tol: float, max_iter: int) -> Solution | None:
    """A solution with a certified gap of at most `tol`, or None if a few rounds do not reach one."""
    count = _kept_rows(problem)
    best = _fit_to_sample(problem, count, max_iter)
    if best is None:
        return None
    n_iter = best.n_iter
    for _ in range(_ROUNDS):
        guess = _Guess(problem, best)
        kept = guess.nearest_an_end(count)
        merged = guess.merged(kept)
        del guess  # its vectors are as long as the data
        inner = interior_point(merged, tol / 2, max_iter, careful=True)  # a pseudo-row outweighs a kept row by far
        n_iter += inner.n_iter
        slopes = _Guess(problem, inner).slopes()
        slopes[kept] = inner.slopes[: len(kept)]
        solution = Solution(inner.coef, inner.v, slopes, inner.multiplier, n_iter)
        if gap_of(problem, solution) <= tol:
            return solution
        if inner.status == "limit reached":
            return None
        # The pseudo-rows hide the rows that would have changed piece, so the step may have gone too far.
        best, length = _best_between(problem, best, inner)
        count *= 2 if length < 0.5 else 1
    return None


def _best_between(problem: Problem, first: Solution, second: Solution) -> tuple[Solution, float]:
    """The best point on the line from one solution to the other, and the share of the way at which it lies."""
    r = problem.residuals(first)
    dr = problem.residuals(second) - r
    dw = second.coef - first.coef

    def value(length: float) -> float:
        return problem.objective.value(r + length * dr, problem.region.reach(first.coef + length * dw), problem.weights)

    length = minimize_scalar(value, bounds=(0, 1), options={"xatol": 0.02}).x
    v = first.v + length * (second.v - first.v)
    return replace(first, coef=first.coef + length * dw, v=v), length


def _fit_to_sample(problem: Problem, count: int, max_iter: int) -> Solution | None:
    """A rough fit to rows drawn by weight, or None if they do not determine the unpenalised coefficients."""
    drawn = np.random.default_rng(0).choice(len(problem.y), count, p=problem.weights)
    rows, times_drawn = np.unique(drawn, return_counts=True)
    c = times_drawn / count
    Q = problem.Q[rows]
    try:
        to_orthonormal = linalg.inv(linalg.cholesky((Q.T * c) @ Q)) if Q.size else np.zeros((0, 0))
    except linalg.LinAlgError:
        return None
    sample = replace(problem, X=problem.X[rows], Q=Q @ to_orthonormal, y=problem.y[rows], weights=c)
    fitted = sample.Q.T @ (c * sample.y)
    solution = interior_point(replace(sample, y=sample.y - sample.Q @ fitted), _SAMPLE_GAP, max_iter)
    return replace(solution, v=to_orthonormal @ (solution.v + fitted))


class _Guess:
    """The piece that each row is on at a solution. Piece k lies between `ends[k]` and `ends[k + 1]`."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        objective = problem.objective
        self._problem = problem
        self._model = np.r_[solution.v, solution.coef]
        self._r = problem.residuals(solution)
        self._t = objective.shift(problem.region.reach(solution.coef))
        self._crossing = objective.datafit.crossing(self._t)
        breaks = objective.datafit.spline.breaks
        if objective.attacks_rows:  # the attacker cuts the middle out of the loss, and closes it up at the crossing
            left = breaks[breaks + self._t < self._crossing] + self._t
            right = breaks[breaks - self._t > self._crossing] - self._t
            breaks = np.r_[left, self._crossing, right]
        self._ends = np.r_[-np.inf, breaks, np.inf]
        self.pieces = np.searchsorted(breaks, self._r).astype(np.int16)

    def nearest_an_end(self, count: int) -> Indices:
        distance = self._r - self._ends[self.pieces]
        np.minimum(distance, self._ends[self.pieces + 1] - self._r, out=distance)
        return np.argpartition(distance, min(count, len(distance) - 1))[:count].copy()

    def slopes(self) -> Array:
        slopes = np.empty_like(self._r)
        for rows in blocks(len(slopes), 1):
            attacked = self._r[rows] + np.copysign(self._t, self._r[rows] - self._crossing)
            slopes[rows] = self._problem.datafit.spline.derivatives(attacked)[1]
        return slopes

    def merged(self, kept: Indices) -> Problem:
        """The problem on the rows `kept`, followed by the pseudo-rows for all the others."""
        problem = self._problem
        others = np.ones(len(self._r), dtype=bool)
        others[kept] = False
        parts = [(self._table(kept), problem.weights[kept])]
        for piece in range(len(self._ends) - 1):
            rows = np.flatnonzero(others & (self.pieces == piece))
            if len(rows):
                parts.append(self._pseudo_rows(rows))
        table, weights = map(np.concatenate, zip(*parts, strict=True))
        k = problem.Q.shape[1]
        y = table[:, 1:] @ self._model - table[:, 0]
        y[: len(kept)] = problem.y[kept]
        return replace(problem, X=np.asfortranarray(table[:, 1 + k :]), Q=table[:, 1 : 1 + k], y=y, weights=weights)

    def _table(self, rows: Indices) -> Array:
        """The columns (r, Q, X). With the residual in place of y, the pseudo-rows can be held to their piece."""
        return np.column_stack([self._r[rows], self._problem.Q[rows], dense(self._problem.X[rows])])

    def _pseudo_rows(self, rows: Indices) -> tuple[Array, Array]:
        """A table and weights with the mass, mean and covariance of `rows`, and with residuals within their range."""
        c = self._problem.weights
        mass = c[rows].sum()
        size = 1 + len(self._model)
        mean = np.zeros(size)
        covariance = np.zeros((size, size))
        for part in blocks(len(rows), size, _BLOCK_ROWS):
            root = np.sqrt(c[rows[part]] / mass)
            table = self._table(rows[part]) * root[:, None]
            mean += root @ table
            covariance += table.T @ table
        covariance -= np.outer(mean, mean)

        # Two residuals, weighted as the ends of the range would be, are within it by the Bhatia-Davis inequality.
        r = self._r[rows]
        high_share = np.clip((mean[0] - r.min()) / (np.ptp(r) or 1.0), 1e-6, 1 - 1e-6)
        odds = np.sqrt(high_share / (1 - high_share))
        along_r = covariance[0] / np.sqrt(covariance[0, 0]) if covariance[0, 0] > 0 and np.ptp(r) else np.zeros(size)
        centres = mean + np.outer([-odds, 1 / odds], along_r)
        # What the residual does not explain goes into pairs of rows around each of the two.
        spreads = np.sqrt(np.maximum(covariance.diagonal(), 0)) + np.abs(mean) + 1e-100
        values, vectors = np.linalg.eigh((covariance - np.outer(along_r, along_r)) / spreads / spreads[:, None])
        axes = np.sqrt(size * np.maximum(values, 0))[:, None] * vectors.T * spreads
        table = (centres[:, None] + np.vstack([axes, -axes])).reshape(-1, size)
        return table, np.repeat(mass * np.array([1 - high_share, high_share]) / (2 * size), 2 * size)
