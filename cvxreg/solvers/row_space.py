"""Under an l2 attack, wide data needs only as many columns as it has rows.

Let A = X / radii and x = radii * w. The part of x outside A's row space adds reach and moves no prediction, so the
optimum is x = A'a for some a. With A A' = F F' and v = F'a, the predictions are F v and the reach is |v|_2.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from cvxreg.base.arrays import Array, Indices, gram_matrix, transposed_times
from cvxreg.solvers.factor import cholesky_factor
from cvxreg.solvers.problem import Problem, Solution
from cvxreg.uncertainty.ball import Ball

_WIDE = 4  # columns for each row, from which on F saves one fit more than it costs
_WIDE_ON_A_PATH = 2
_SMALLEST = 100_000  # entries of X; with fewer, a solve is mostly overhead


class _State(NamedTuple):
    space: "RowSpace"
    narrow: Solution


@dataclass(frozen=True)
class RowSpace:
    """F F' = X diag(shares) X', where shares = (least radius / radii)^2. So one F serves every gamma of a path."""

    F: Array
    pivots: Indices | slice
    shares: Array

    @classmethod
    def of(cls, problem: Problem, start: Solution | None) -> "RowSpace | None":
        """The row space that `start` came from, or a new one if that would pay."""
        if start is not None and isinstance(start.state, _State):
            return start.state.space
        n, k = problem.X.shape
        width = _WIDE if start is None else _WIDE_ON_A_PATH
        if problem.ball.norm != 2 or sparse.issparse(problem.X) or k < width * n or n * k < _SMALLEST:
            return None
        shares = (problem.ball.radii.min() / problem.ball.radii) ** 2
        K = gram_matrix(problem.X.T, shares)
        return cls(*cholesky_factor(K), shares) if np.isfinite(K).all() and K.any() else None

    def narrowed(self, problem: Problem, start: Solution | None) -> tuple[Problem, Solution | None]:
        """The problem and its start, with F for X."""
        ball = Ball(np.full(self.F.shape[1], problem.ball.radii.min()), 2)
        hint = start.state.narrow if start is not None and isinstance(start.state, _State) else None
        return replace(problem, X=self.F, ball=ball, kept=None), hint

    def widened(self, problem: Problem, narrow: Solution) -> Solution:
        """A solution on F as one of `problem`: w = shares * X'a, where F'a = v."""
        a = np.zeros(len(self.F))
        a[self.pivots] = linalg.solve_triangular(
            self.F[self.pivots], narrow.coef, trans="T", lower=True, check_finite=False
        )
        return replace(narrow, coef=self.shares * transposed_times(problem.X, a), state=_State(self, narrow))
