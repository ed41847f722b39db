"""Columns whose radius is tiny beside their values, such as a timestamp in nanoseconds, are solved as unpenalised.

A column's strength is its radius over the size of its gradient's terms.
"""

import math

import numpy as np

from cvxreg.base.arrays import Array, Mask
from cvxreg.solvers.task import Task
from cvxreg.uncertainty.ball import Ball

# Under the first strength, rounding swamps the gradient, so the penalty is left out at once. The others are rescues.
_WEAK = (1e-12, 0.0, 1e-9, 1e-6, 1e-3)


def unit_radii(task: Task) -> Array:
    """The radius at which each column has the strength 1. It is 0 if that is not known, or the column has bounds."""
    assert isinstance(task.region, Ball)
    data = task.data
    objective = task.objective
    spreads = data.spreads * ~task.region.bounded
    if objective.attacks_rows:  # the penalty weight is then the mean slope itself
        return spreads
    y = task.y[data.rows]
    r = data.fit_intercept * (data.c @ y) - y
    rise = objective.value(r, 0.0, data.c) - objective.value(0 * r, 0.0, data.c)
    tau = objective.penalty_weights[0]
    if not (tau and 0 < rise < math.inf):
        return np.zeros_like(spreads)
    return spreads * (rise / (data.c @ np.abs(r)) / tau)


def penalised_in_turn(task: Task) -> list[Mask]:
    """The distinct choices of columns that keep their penalty, in the order in which to try them."""
    if not task.in_standard_form:
        return []
    radii = task.region.radii
    units = unit_radii(task)
    choices: list[Mask] = []
    for strength in _WEAK:
        penalised = radii > strength * units
        # If the other columns interpolate y, their penalty is all of the objective. So that is not the first try.
        interpolate = np.count_nonzero(~penalised) >= len(task.y) and radii[~penalised].any()
        if (choices or not interpolate) and not any(np.array_equal(penalised, choice) for choice in choices):
            choices.append(penalised)
    return choices
