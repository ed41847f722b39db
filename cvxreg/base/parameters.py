"""Checks on parameters, with messages that name the parameter."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from cvxreg.base.arrays import Array, Indices


def check_number(name: str, value: Any, low: float = 0.0, high: float = math.inf, *, ends: str = "[)") -> float:
    """Return `value` as a float if it lies between `low` and `high`; `ends` says which ends are included."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]"):
            return number
    raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, got {value!r}.")


def check_count(name: str, value: Any) -> int:
    """Return `value` if it is a positive integer."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1:
        return int(value)
    raise ValueError(f"{name} must be a positive integer, got {value!r}.")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def normalised_weights(sample_weight: Any, n_rows: int) -> Array:
    """The weights c, which sum to 1."""
    if sample_weight is None:
        return np.full(n_rows, 1 / n_rows)
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must hold one number for each of {n_rows} rows, got shape {weights.shape}.")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight must not be all zero: at least one weight has to be non-zero.")
    weights = weights / weights.max()
    return weights / weights.sum()


def positions_of(parameter: str, wanted: Sequence[Any], names: Sequence[Any] | None) -> Indices:
    """Where each column that a parameter names stands among the columns' `names`."""
    if names is None:
        raise ValueError(
            f"{parameter} is given by name, but the columns have no names. Give X as a DataFrame. Inside a Pipeline, "
            'names survive a transformer only with set_output(transform="pandas"). Or give the numbers as an array, '
            "in the order and the units of the columns that the model receives."
        )
    if len(set(wanted)) < len(wanted):
        raise ValueError(f"{parameter} names a column more than once.")
    positions = {name: j for j, name in enumerate(names)}
    if len(positions) < len(names):
        raise ValueError(f"{parameter} is given by name, but two columns of X have the same name.")
    unknown = [name for name in wanted if name not in positions]
    if unknown:
        raise ValueError(f"{parameter} names {len(unknown)} column(s) that X does not have, such as {unknown[0]!r}.")
    return np.array([positions[name] for name in wanted], dtype=np.intp)
