"""The two sides of a study's data."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from cvxreg.base.frames import as_table, numeric_columns, read_columns, with_columns
from cvxreg.base.moments import complete_moments, moments, target_scaling
from cvxreg.base.parameters import normalised_weights
from cvxreg.base.rows import Rows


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
        y_mean, y_scale = target_scaling(column_or_1d(self.train.y, dtype=float), self.train.weights, standardize=True)

        def scaled(rows: Rows) -> Rows:
            X = as_table(rows.X)
            if is_sparse:
                X = X @ sparse.diags_array(1 / scales)
            else:
                X = with_columns(X, columns, (read_columns(X, columns) - means) / scales)
            return replace(rows, X=X, y=(column_or_1d(rows.y, dtype=float) - y_mean) / y_scale)

        return replace(self, train=scaled(self.train), test=scaled(self.test))
