"""Columns whose radius is tiny beside their values, such as a timestamp in nanoseconds, are solved as if free.

A column's strength is its radius over the size of its gradient's terms.
"""

import math

import numpy as np

from cvxreg.base.arrays import Array, Mask
from cvxreg.objectives import Objective
from cvxreg.solvers.prepare.data import Data

# Under the first strength, rounding swamps the gradient, so the column is freed at once. The others are tried if the
# problem as it is cannot be certified.
_WEAK = (1e-12, 0.0, 1e-9, 1e-6, 1e-3)


def unit_radii(data: Data, y: Array, objective: Objective) -> Array:
    """The radius at which each column has the strength 1, or 0 if that is not known."""
    if objective.attacks_rows:  # the price of reach is then the mean slope itself
        return data.spreads
    c = data.c
    r = data.fit_intercept * (c @ y[data.rows]) - y[data.rows]
    rise = objective.value(r, 0.0, c) - objective.value(0 * r, 0.0, c)
    tau = objective.price[0]
    if not (tau and 0 < rise < math.inf):
        return np.zeros_like(data.spreads)
    return data.spreads * (rise / (c @ np.abs(r)) / tau)


def attacked_in_turn(radii: Array, units: Array, n_rows: int) -> list[Mask]:
    """The distinct choices of columns that keep their price, in the order in which to try them."""
    choices: list[Mask] = []
    for strength in _WEAK:
        attacked = radii > strength * units
        # If the freed columns interpolate y, their price is all of the objective. So that is not the first try.
        interpolate = np.count_nonzero(~attacked) >= n_rows and radii[~attacked].any()
        if (choices or not interpolate) and not any(np.array_equal(attacked, choice) for choice in choices):
            choices.append(attacked)
    return choices
