"""The two sides of a study's data."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from cvxreg.base.arrays import Array
from cvxreg.base.frames import as_table, column_names, numeric_columns, read_columns, with_columns
from cvxreg.base.moments import complete_moments, moments, target_scaling
from cvxreg.base.parameters import normalised_weights
from cvxreg.base.rows import Rows
from cvxreg.estimators.conditions import checked_bounds


@dataclass(frozen=True)
class TargetScaling:
    """The way back from (y - mean) / scale. The `known` y come back exactly, so a count of 0 never turns negative."""

    mean: float
    scale: float
    known: Array

    def undo(self, y: Array) -> Array:
        known = np.unique(self.known)
        scaled = (known - self.mean) / self.scale
        k = np.searchsorted(scaled[:-1], y)
        return np.where(scaled[k] == y, known[k], self.mean + self.scale * y)


@dataclass(frozen=True)
class Split:
    """What every method learns from, and what it is judged on.

    Parameters
    ----------
    train, test : Rows
    budget : array, dict, Series or UncertaintySet, optional
        Each column's factor on the attack's radius, as in `robust_mse`. By default all are 1. It belongs to the split
        because a tolerance, once in standard deviations, depends on the training rows.
    unit : float, default 1
        What 1 in `y` stands for. Residuals are multiplied by it before the loss is taken, so a scaled target gets its
        errors in its own units.
    bounds : optional
        Bounds on w in the units of these rows. `AtRadius` and `Tuned` keep to them, unless `Tuned` has a `parameter`.
    scaling : optional
        What `standardized` did to y. A study undoes it for a `PredictionLoss`.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg.study import Rows
    >>> rows = Rows(np.eye(3), np.array([5, 6, 7]))
    >>> Split(rows.take([0, 1]), rows.take([2])).test.y
    array([7])
    """

    train: Rows
    test: Rows
    budget: Any = None
    unit: float = 1.0
    bounds: Any = None
    scaling: TargetScaling | None = None

    def standardized(self) -> Self:
        """Both sides, with y and each numeric column of X as (x - mean) / deviation, by the weighted training rows.

        A constant column is only centred, and a sparse X only scaled. The other fields stay as they are.

        Returns
        -------
        Split
        """
        X = as_table(self.train.X)
        shares = normalised_weights(self.train.weights, X.shape[0])
        columns = np.flatnonzero(numeric_columns(X))
        is_sparse = sparse.issparse(X)
        means, scales = complete_moments(X, shares) if is_sparse else moments(read_columns(X, columns), shares)
        scales[scales == 0] = 1
        own = self._unscaled()
        y_train, y_test = (column_or_1d(rows.y, dtype=float) for rows in (own.train, own.test))
        y_mean, y_scale = target_scaling(y_train, self.train.weights, standardize=True)

        def scaled(rows: Rows, y: Array) -> Rows:
            X = as_table(rows.X)
            if is_sparse:
                X = X @ sparse.diags_array(1 / scales)
            else:
                X = with_columns(X, columns, (read_columns(X, columns) - means) / scales)
            return replace(rows, X=X, y=(y - y_mean) / y_scale)

        scaling = TargetScaling(y_mean, y_scale, np.r_[y_train, y_test])
        return replace(self, train=scaled(self.train, y_train), test=scaled(self.test, y_test), scaling=scaling)

    def _unscaled(self) -> "Split":
        """With y in its own units, and with a `unit` and `bounds` that keep their meaning."""
        if self.scaling is None:
            return self
        train, test = (replace(rows, y=self.scaling.undo(rows.y)) for rows in (self.train, self.test))
        scale, bounds = self.scaling.scale, self.bounds
        if bounds is not None:
            bounds = scale * np.column_stack(checked_bounds(bounds, np.shape(train.X)[1], column_names(train.X)))
        return Split(train, test, self.budget, self.unit / scale, bounds)
