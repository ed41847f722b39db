"""The two sides of a study's data."""

from dataclasses import dataclass
from typing import Any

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
