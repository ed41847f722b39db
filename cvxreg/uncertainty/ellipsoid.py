"""Errors that go together: the ellipsoid of a covariance, which is an l2 ball in other coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import cvxpy as cp
import numpy as np
from scipy.linalg import lapack
from sklearn.utils import check_array

from cvxreg.base.arrays import EPS, Array, Mask
from cvxreg.base.parameters import positions_of
from cvxreg.uncertainty.region import Region
from cvxreg.uncertainty.sets import UncertaintySet

_ASYMMETRY = 1e-6  # by which a correlation matrix may miss symmetry or semidefiniteness: single precision passes
_THINNEST = 1e-8  # an axis this short, beside the longest, is lost in the rounding of a covariance
_FOLDS = 10  # of the observed errors, each of which costs a fit


class Ellipsoid(UncertaintySet):
    """The moves of a covariance S, so that t = gamma sqrt(w' S w).

    At gamma = 1, the default, t is the root mean square of the move that such errors give a prediction. That is a
    typical move, and not the largest.

    Parameters
    ----------
    covariance : array or DataFrame of shape (p, p)
        S, in the units of X. It must be positive semidefinite, and may be singular. A DataFrame goes by name, and the
        columns that it leaves out are exact.

    Examples
    --------
    One error shifts both columns, so their difference is safe.

    >>> from cvxreg import AdversarialRegressor
    >>> X = [[1.0, 0.0], [3.0, 1.0], [2.0, 3.0], [0.0, 4.0]]
    >>> model = AdversarialRegressor(gamma=1, budget=Ellipsoid([[9, 9], [9, 9]])).fit(X, [1, 2, -1, -4])
    >>> model.coef_.round(4).tolist()
    [1.0, -1.0]
    """

    def __init__(self, covariance: Any) -> None:
        self._names = _names_of(covariance)
        S = check_array(covariance, dtype=np.float64, input_name="covariance")
        if S.shape[0] != S.shape[1]:
            raise ValueError(f"covariance must be square, got shape {S.shape}. Rows of errors go to `from_errors`.")
        rows = list(getattr(covariance, "index", ())) if self._names else []
        if rows and rows != self._names and set(rows) == set(self._names or ()):
            raise ValueError("covariance must have its rows in the order of its columns.")
        moving = S.diagonal() > 0
        scales = np.sqrt(S.diagonal() * moving)
        correlation = S[np.ix_(moving, moving)] / np.outer(scales[moving], scales[moving])
        values, vectors = np.linalg.eigh(correlation)
        largest = values.max(initial=0.0)
        if not np.allclose(correlation, correlation.T, rtol=0, atol=_ASYMMETRY):
            raise ValueError("covariance must be symmetric.")
        if S[~moving].any() or S[:, ~moving].any() or values.min(initial=0.0) < -_ASYMMETRY * largest:
            raise ValueError("covariance must be positive semidefinite.")
        kept = values > 4 * EPS * len(values) * largest
        self._axes = EllipsoidRegion.of(scales, vectors[:, kept], np.sqrt(values[kept]), 0.0)

    @classmethod
    def from_errors(cls, rows: Any) -> Self:
        """Learn S from k observed errors, such as the differences between two instruments on the same samples.

        Let D be the errors, with each column divided by its root mean square. In those units

            S = D'D / k + s^2 I.

        D is not centred, since a mean shift is an error too. s^2 stands for the directions that k rows have not shown:
        it is the mean square of what is left of a row beyond the span of the others. No p x p matrix is formed.

        A fit cancels the errors that it was shown, so new ones move it by more than sqrt(w' S w). An estimator is
        therefore attacked at the root mean square of w_(-i)' d_i, where w_(-i) is fitted without the error d_i. That
        takes ten more fits at most, and sets its `attack_`.

        Parameters
        ----------
        rows : array or DataFrame of shape (k, p)
            The errors, in the units of X. A DataFrame goes by name. A column of zeros, or one left out, is exact.

        Returns
        -------
        Ellipsoid
            The moves of S.

        Examples
        --------
        >>> Ellipsoid.from_errors([[1.0, 1.1, 0.0], [2.0, 1.8, 0.0]])
        Ellipsoid(2 of 3 columns move)
        """
        errors = check_array(rows, dtype=np.float64, input_name="rows")
        return cls._of(EllipsoidRegion.learned(errors), _names_of(rows))

    @classmethod
    def _of(cls, axes: "EllipsoidRegion", names: list[Any] | None) -> Self:
        ellipsoid = object.__new__(cls)
        ellipsoid._axes = axes
        ellipsoid._names = names
        return ellipsoid

    def support(self, w: cp.Expression) -> cp.Expression:
        """sqrt(w' S w), for w in the order of the ellipsoid's own columns."""
        return self._axes.support(w)[0]

    def _region(self, n_features: int, names: Sequence[Any] | None) -> Region:
        if type(self).support is not Ellipsoid.support:
            return super()._region(n_features, names)
        axes = self._axes
        size = len(axes.scales)
        if size == n_features and self._names is None:
            return axes
        if self._names is None:
            raise ValueError(f"The ellipsoid has {size} columns, but X has {n_features} features.")
        positions = positions_of("The ellipsoid", self._names, names)

        def placed(rows: Array) -> Array:
            spread_out = np.zeros((n_features, *rows.shape[1:]))
            spread_out[positions] = rows
            return spread_out

        errors = None if axes.errors is None else placed(axes.errors.T).T
        return replace(axes, scales=placed(axes.scales), V=placed(axes.V), errors=errors)

    def _without_errors(self) -> "Ellipsoid":
        """The same S, for a fit that is not to be repeated on held-out errors."""
        return Ellipsoid._of(replace(self._axes, errors=None), self._names)

    def _rescaled(self, factors: Array, names: Sequence[Any] | None = None) -> "Ellipsoid":
        """The same moves for the columns `names`, by position, once each column is multiplied by its factor."""
        axes = self._region(len(factors), names)
        assert isinstance(axes, EllipsoidRegion)
        return Ellipsoid._of(replace(axes, scales=factors * axes.scales), None)

    def __repr__(self) -> str:
        return f"Ellipsoid({np.count_nonzero(self._axes.moving):,} of {len(self._axes.scales):,} columns move)"


@dataclass(frozen=True)
class EllipsoidRegion(Region):
    """S = diag(scales) (V diag(d^2) V' + s^2 I) diag(scales), for V with orthonormal columns.

    An exact column has the scale 0, and a row of zeros in V. If S was learned, `errors` has its rows over the scales.
    """

    scales: Array
    V: Array
    d: Array
    s: float
    errors: Array | None = None

    @classmethod
    def of(cls, scales: Array, moving_rows: Array, d: Array, s: float) -> Self:
        V = np.zeros((len(scales), len(d)))
        V[scales > 0] = moving_rows
        return cls(scales, V, d, float(s))

    @classmethod
    def learned(cls, errors: Array) -> Self:
        """S = D'D / k + s^2 I, as in `Ellipsoid.from_errors`."""
        scales = np.sqrt(np.mean(errors**2, axis=0))
        scaled = errors / np.where(scales > 0, scales, 1)
        D = scaled[:, scales > 0]
        U, d, Vt = np.linalg.svd(D, full_matrices=False)
        kept = d > EPS * max(D.shape) * d.max(initial=0.0)
        U, d, V = U[:, kept], d[kept], Vt[kept].T
        # Only a row of leverage 1 lies outside the span of the others, at the squared distance 1 / (D D')^+_ii.
        outside = np.sum(U**2, axis=1) > 1 - _THINNEST
        left = 1 / np.sum((U[outside] / d) ** 2, axis=1)
        s = np.sqrt(left.sum() / max(D.size, 1))
        return replace(cls.of(scales, V, d / np.sqrt(len(D)), s), errors=scaled)

    def folds(self) -> Iterator[tuple[Self, Array]]:
        """Each fold of the errors, after the ellipsoid of the others. Neighbours, such as scans, stay together."""
        if self.errors is None or len(self.errors) == 1:
            return
        errors = self.errors * self.scales
        for held_out in np.array_split(np.arange(len(errors)), min(len(errors), _FOLDS)):
            yield self.learned(np.delete(errors, held_out, axis=0)), errors[held_out]

    def __str__(self) -> str:
        return "an ellipsoid"

    @property
    def moving(self) -> Mask:
        return self.scales > 0

    @cached_property
    def radii(self) -> Array:  # type: ignore[override]
        return self.scales * np.sqrt(self.V**2 @ self.d**2 + self.s**2)

    def scaled(self, factor: float) -> Self:
        return replace(self, scales=factor * self.scales)

    def reach(self, coef: Array) -> float:
        return float(self.reaches(coef[None])[0])

    def reaches(self, coefs: Array) -> Array:
        x = coefs * self.scales
        return np.hypot(np.linalg.norm(x @ self.V * self.d, axis=1), self.s * np.linalg.norm(x, axis=1))

    def support(self, w: cp.Expression) -> tuple[cp.Expression, list]:
        x = cp.multiply(self.scales, w)
        parts = [(self.V * self.d).T @ x] if len(self.d) else []
        if self.s or not parts:
            parts.append(self.s * x)
        return cp.norm(cp.hstack(parts), 2), []

    def worst_moves(self, coefs: Array) -> Array:
        """S w / sqrt(w' S w)."""
        x = coefs * self.scales
        reaches = self.reaches(coefs)[:, None]
        return self.scales * ((x @ self.V * self.d**2) @ self.V.T + self.s**2 * x) / np.where(reaches > 0, reaches, 1)

    def gauge(self, gradient: Array) -> float:
        """sqrt(g' S^-1 g), on the columns that move. Outside its span, a singular S is as thick as its rounding."""
        z = np.divide(gradient, self.scales, out=np.zeros_like(gradient), where=self.moving)
        along = z @ self.V
        across = float(np.linalg.norm(z - self.V @ along))
        inside = float(np.linalg.norm(along / np.hypot(self.d, self.s)))
        if self.s:
            return float(np.hypot(inside, across / self.s))
        return max(inside, across / (_THINNEST * self.d.max()))

    @property
    def axes(self) -> Array:
        """The radii of the l2 ball that this is for the coefficients v = Q'(scales * w), on the columns that move.

        Q is an orthogonal matrix whose first columns are ±V.
        """
        return np.hypot(np.pad(self.d, (0, int(self.moving.sum()) - len(self.d))), self.s)

    def rotated(self, rows: Array, back: bool = False) -> Array:
        """`rows` Q, or `rows` Q' to go back, in place. Q is held as one Householder reflection for each column of V."""
        reflections, T, _ = lapack.dgeqrt(len(self.d), self.V[self.moving])
        return lapack.dgemqrt(reflections, T, rows, side="R", trans="T" if back else "N", overwrite_c=True)[0]


def _names_of(table: Any) -> list[Any] | None:
    """A frame's column names, unless they are only pandas's 0, 1, ..."""
    names = list(getattr(table, "columns", []))
    return None if names == list(range(len(names))) else names
