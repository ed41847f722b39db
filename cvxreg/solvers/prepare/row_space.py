"""Under an l2 attack, wide data needs only as many columns as it has rows.

Let A = X / radii and x = radii * w. The part of x outside A's row space adds reach and moves no prediction, so the
optimum is x = A'a for some a. With A A' = F F' and v = F'a, the predictions are F v and the reach is |v|_2.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxreg.base.arrays import Array, gram_matrix, transposed_times
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.factor import cholesky_factor, row_weights
from cvxreg.solvers.problem import Problem
from cvxreg.uncertainty.ball import Ball

_WIDE = 2  # columns for each row, from which on F saves more than it costs
_SMALLEST = 100_000  # entries of X; with fewer, a solve is mostly overhead


def row_space_pays(problem: Problem) -> bool:
    n, k = problem.X.shape
    return problem.ball.euclidean and not sparse.issparse(problem.X) and k >= _WIDE * n and n * k >= _SMALLEST


class RowSpace:
    """F F' = X diag(shares) X', where shares = (least radius / radii)^2. So one F serves every gamma of a path."""

    def __init__(self, design: Design, problem: Problem) -> None:
        self.design = design
        self._X = problem.X
        self._shares = (problem.region.radii.min() / problem.region.radii) ** 2
        K = gram_matrix(problem.X.T, self._shares)
        K[~np.isfinite(K)] = 0  # the fit on F then fails its certificate, and all columns get their turn
        self._F, self._pivots = cholesky_factor(K)

    def narrowed(self, problem: Problem) -> Problem:
        """The problem with F for X."""
        return replace(problem, X=self._F, region=Ball.of(np.full(self._F.shape[1], problem.region.radii.min()), 2))

    def coef(self, v: Array) -> Array:
        """w = shares * X'a, where F'a = v."""
        return self._shares * transposed_times(self._X, row_weights(self._F, self._pivots, v))
