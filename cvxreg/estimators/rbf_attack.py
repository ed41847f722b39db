"""How far an attacker can move a function of the RBF kernel k(x, x') = exp(-g |x - x'|^2).

Write f(x) = <f, phi(x)>, and let a move d have l2 size at most e, with a = g e^2. By Cauchy and Schwarz,

    |f(x + d) - f(x)|                 <= |f| |phi(x + d) - phi(x)|               <= |f| sqrt(2 - 2 exp(-a)),
    |f(x + d) - f(x) - grad f(x)' d|  <= |f| |phi(x + d) - phi(x) - D phi(x) d|  <= |f| sqrt(R(a)),

with R(a) = 2 - 2 exp(-a) + 2 a - 4 a exp(-a), which grows with a and is at most 3 a^2.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from sklearn.utils import gen_batches

from cvxreg.base.arrays import Array, Matrix, dense
from cvxreg.estimators.exposure import Exposure
from cvxreg.estimators.kernel_matrix import BATCH, RBFKernel
from cvxreg.losses.prediction import Link
from cvxreg.uncertainty.ball import Ball

_CLIMBS = 20  # steps of ascent; within a small ball the first is nearly the last


@dataclass(frozen=True)
class RBFExposure(Exposure):
    """Predictions f(x) + b at the rows X, for f(x) = sum_i coef_i exp(-g |x - centres_i|^2) of RKHS norm `norm`.

    The worst case lies between that of `worst_moves` and that of `reach`.
    """

    prediction: Array
    ball: Ball
    link: Link
    X: Matrix
    centres: Matrix
    coef: Array
    g: float
    norm: float

    @cached_property
    def reach(self) -> Array:
        """For each row, the smaller of the two bounds on |f(x + d) - f(x)| over the ball."""
        a = self.g * self.ball.l2_radius**2
        first_order = self.norm * math.sqrt(-2 * math.expm1(-a))
        # R(a) as a sum of two positive terms, so that a small a loses no digits: P(2, a) = 1 - (1 + a) exp(-a).
        remainder = self.norm * math.sqrt(2 * special.gammainc(2, a) - 2 * a * math.expm1(-a))
        linear = np.concatenate([self.ball.reaches(self._tangents(rows)[1]) for rows in self._batches()])
        return np.minimum(first_order, linear + remainder)

    def worst_moves(self, y: Array) -> Array:
        """For each row, the worse of the moves that ascent and descent on f find."""
        climbs = [(*self._climb(rows, 1), *self._climb(rows, -1)) for rows in self._batches()]
        up, rise, down, fall = map(np.concatenate, zip(*climbs, strict=True))
        return np.where(self._is_worse_up(fall, rise, y)[:, None], up, down)

    def _climb(self, X: Array, sign: int) -> tuple[Array, Array]:
        """For each row, a move within the ball that makes sign * f large, and by how much it grows.

        Frank and Wolfe's method: step towards the worst move of the tangent, and halve a step that gains nothing.
        """
        start, gradients = self._tangents(X)
        moves = np.zeros_like(X)
        gains = np.zeros(len(X))
        steps = np.ones((len(X), 1))
        for _ in range(_CLIMBS):
            trial = moves + steps * (self.ball.worst_moves(sign * gradients) - moves)
            values, trial_gradients = self._tangents(X + trial)
            trial_gains = sign * (values - start)
            better = trial_gains > gains
            moves[better] = trial[better]
            gains[better] = trial_gains[better]
            gradients[better] = trial_gradients[better]
            steps[~better] /= 2
        return moves, gains

    def _tangents(self, X: Array) -> tuple[Array, Array]:
        return RBFKernel(X, self.centres, self.g).tangents(self.coef)

    def _batches(self) -> Iterator[Array]:
        for rows in gen_batches(self.X.shape[0], max(1, BATCH // max(self.centres.shape))):
            yield dense(self.X[rows])
