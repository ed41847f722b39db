"""The lp ball: the set that our own solvers take."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.uncertainty.region import Region

Shrinker = Callable[[float], tuple[Array, float]]


@dataclass(frozen=True)
class Ball(Region):
    """The moves radii * delta with |delta|_p <= 1, where p is `norm` and radii = gamma * budget."""

    radii: Array
    norm: float
    separable: ClassVar[bool] = False  # the reach is a sum over columns, so a column whose score is low has w_j = 0
    euclidean: ClassVar[bool] = False  # the reach is |radii * w|_2, which a rotation of radii * w leaves as it is
    has_prox: ClassVar[bool] = False

    @staticmethod
    def of(radii: Array, norm: float) -> "Ball":
        """The ball, in the class that knows most about this norm."""
        return {math.inf: LinfBall, 2: L2Ball}.get(norm, Ball)(radii, norm)

    def scaled(self, factor: float) -> Self:
        return replace(self, radii=factor * self.radii)

    def restricted(self, columns: Indices) -> "Ball":
        """The ball for a w that is 0 outside these columns."""
        if not len(columns):  # then every norm is the l2 norm
            return L2Ball(np.zeros(0), 2)
        return replace(self, radii=self.radii[columns])

    def __str__(self) -> str:
        return f"norm={self.norm:g}"

    @property
    def dual_norm(self) -> float:
        """The q with 1/p + 1/q = 1."""
        return math.inf if self.norm == 1 else 1 + 1 / (self.norm - 1)

    @property
    def l2_radius(self) -> float:
        """The l2 size of the longest move: |radii|_s with 1/s = max(0, 1/2 - 1/p), by Hölder's inequality."""
        return _norm(self.radii, math.inf if self.norm <= 2 else 1 / (1 / 2 - 1 / self.norm))

    def reach(self, coef: Array) -> float:
        """|radii * w|_q."""
        return _norm(self.radii * coef, self.dual_norm)

    def reaches(self, coefs: Array) -> Array:
        return _row_norms(self.radii * coefs, self.dual_norm)

    def support(self, w: cp.Expression) -> tuple[cp.Expression, list]:
        if not len(self.radii):
            return cp.Constant(0.0), []
        x = cp.multiply(self.radii, w)
        q = self.dual_norm
        if q == math.inf or ((2 * q).is_integer() and q <= 8):  # a few second-order cones, which any solver takes
            return cp.norm(x, q), []
        # |x|_q <= a exactly if n |x_j|^q <= s_j a^(q - 1) for shares s with mean a. In CVXPY's form they sum to a
        # instead, and Clarabel stalls more often.
        shares = cp.Variable(x.size, name="shares")
        a = cp.Variable(name="norm")
        return a, [cp.PowCone3D(shares, a * np.ones(x.size), x.size ** (1 / q) * x, 1 / q), cp.mean(shares) == a]

    def worst_moves(self, coefs: Array) -> Array:
        """The equality case of Hölder's inequality."""
        gains = np.abs(self.radii * coefs)
        largest = gains.max(axis=1, keepdims=True, initial=0.0)
        delta = np.sign(coefs) * (gains / np.where(largest > 0, largest, 1)) ** (self.dual_norm - 1)
        sizes = _row_norms(delta, self.norm)[:, None]
        return self.radii * delta / np.where(sizes > 0, sizes, 1)

    def gauge(self, gradient: Array) -> float:
        """|g / radii|_p. The radii must be positive."""
        return _norm(self.scores(gradient), self.norm)

    @property
    def bounded(self) -> Mask:
        """The columns whose coefficients are confined, so that they cannot be solved for as unpenalised."""
        return np.zeros(len(self.radii), dtype=bool)

    def prox(self, b: Array, m: Array) -> Shrinker:
        """lam -> the w that minimises lam reach(w) + sum_j m_j (w_j - b_j)^2 / 2, and its reach; for ADMM."""
        raise NotImplementedError

    def prox_scales(self, spreads: Array) -> Array:
        """Scales near `spreads` such that `prox` takes any multiple of their squares for m."""
        return spreads

    def projected(self, gradient: Array, multiplier: float) -> Array:
        """A gradient near this one that the multiplier can balance, for ADMM."""
        return self.clipped(gradient, multiplier)


class LinfBall(Ball):
    """Each column moves by itself, so the reach is |radii * w|_1."""

    separable = True
    has_prox = True

    def prox(self, b: Array, m: Array) -> Shrinker:
        sizes = np.abs(b)
        thresholds = self.radii / m

        def soft_threshold(lam: float) -> tuple[Array, float]:
            left = np.maximum(sizes - lam * thresholds, 0)
            return np.copysign(left, b), float(self.radii @ left)

        return soft_threshold

    def optimal_gradient(self, coef: Array, gradient: Array, multiplier: float) -> Array:
        return np.where(coef == 0, self.clipped(gradient, multiplier), -multiplier * self.radii * np.sign(coef))


class L2Ball(Ball):
    """The reach is |radii * w|_2."""

    euclidean = True
    has_prox = True

    def prox(self, b: Array, m: Array) -> Shrinker:
        reach = float(np.linalg.norm(self.radii * b))
        threshold = float(np.max(self.radii * (self.radii / m), initial=0.0))  # all are equal

        def scaling(lam: float) -> tuple[Array, float]:
            left = reach - lam * threshold
            if left <= 0:
                return np.zeros_like(b), 0.0
            return b * (left / reach), left

        return scaling

    def projected(self, gradient: Array, multiplier: float) -> Array:
        gauge = self.gauge(gradient)
        if gauge > multiplier:
            return gradient * (multiplier / gauge)
        return gradient

    def prox_scales(self, spreads: Array) -> Array:
        if not len(spreads):
            return spreads
        return self.radii * np.sqrt(np.mean((spreads / self.radii) ** 2))


def _norm(vector: Array, order: float) -> float:
    largest = np.abs(vector).max(initial=0.0)  # dividing by it keeps large exponents from overflowing
    return float(largest * np.linalg.norm(vector / largest, order)) if largest else 0.0


def _row_norms(rows: Array, order: float) -> Array:
    largest = np.abs(rows).max(axis=1, initial=0.0)
    return largest * np.linalg.norm(rows / np.where(largest > 0, largest, 1)[:, None], order, axis=1)
