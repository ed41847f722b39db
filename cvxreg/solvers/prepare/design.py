"""X as the solvers take it."""

import numpy as np

from cvxreg.base.arrays import Mask, n_bytes
from cvxreg.solvers.data import Data
from cvxreg.solvers.prepare.basis import orthonormal_basis

_CHEAP_COPY = 20e6  # bytes


class Design:
    """X without rows of weight 0 and empty columns, and an orthonormal `basis` of the unpenalised columns.

    `X` has the user's `columns`, of which those that lie far from 0 are shifted by their `offsets`. A region that is no
    ball, and conditions on w, need a design that `keeps_all`.
    """

    def __init__(self, data: Data, penalised: Mask, keeps_all: bool = False) -> None:
        self.data = data
        self.keeps_all = keeps_all
        self.penalised = penalised & ~data.empty
        self.unpenalised = np.flatnonzero(~penalised & ~data.empty)
        self.unpenalised_X = data.shifted(self.unpenalised)
        self.basis = orthonormal_basis(self.unpenalised_X, data.offsets[self.unpenalised], data.c, data.fit_intercept)

        # A penalised copy of an unpenalised column changes nothing. So rather than copy a large X, let its few empty
        # and unpenalised columns stay in it, as `redundant` ones.
        n, p = data.X.shape
        self.columns = np.arange(p) if keeps_all else np.flatnonzero(self.penalised)
        large = n_bytes(data.X) > _CHEAP_COPY
        unchanged = len(data.c) == n and not data.offsets[self.columns].any()
        if large and unchanged and 2 * len(self.columns) > p:
            self.columns = np.arange(p)
            self.X = data.X
            self.offsets = np.zeros(p)
        else:
            self.X = data.shifted(self.columns)
            self.offsets = data.offsets[self.columns]
        if not large:
            self.X = self.X.astype(np.float64, copy=False)
        self.redundant = ~self.penalised[self.columns] & (not keeps_all)
