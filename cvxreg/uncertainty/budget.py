"""From a user's `gamma`, `norm` and `budget` to a `Region`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number, positions_of
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.region import Region
from cvxreg.uncertainty.sets import UncertaintySet

NOT_SAVED = "<not saved: "  # how the text begins that a model file holds in place of code


def is_unsaved(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(NOT_SAVED)


def check_saved(name: str, value: Any) -> None:
    if is_unsaved(value):
        raise ValueError(
            f"This needs the model's {name}, {value.removeprefix(NOT_SAVED)[:-1]}, but that is code, which was not "
            f"saved in the model file. Give it again, in Python, with set_params({name}=...)."
        )


def region_of(gamma: Any, norm: Any, budget: Any, n_features: int, names: Sequence[Any] | None = None) -> Region:
    """`names` are the columns' names, if they have any. A `budget` that is a region already is only scaled."""
    gamma = check_number("gamma", gamma)
    check_saved("budget", budget)
    if isinstance(budget, Region):
        return budget.scaled(gamma)
    norm = check_number("norm", norm, 1, ends="[]")
    if not isinstance(budget, UncertaintySet):
        return Ball.of(gamma * _factors(budget, n_features, names), norm)
    if norm != math.inf:
        raise ValueError(f"{type(budget).__name__} brings its own norm, so leave norm at its default; got {norm:g}.")
    return budget._region(n_features, names).scaled(gamma)


def _factors(budget: Any, n_features: int, names: Sequence[Any] | None) -> Array:
    if budget is None:
        return np.ones(n_features)
    if isinstance(budget, pd.Series) and _is_numbered(budget, n_features, names):
        budget = budget.sort_index().to_numpy()
    if isinstance(budget, Mapping | pd.Series):
        entries = list(budget.items())
        budget = np.zeros(n_features, dtype=object)
        budget[positions_of("budget", [name for name, _ in entries], names)] = [factor for _, factor in entries]
    try:
        values = np.asarray(budget, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"budget must hold one number for each feature, or be an UncertaintySet: {error}") from error
    if values.shape != (n_features,):
        hint = " A covariance goes in `Ellipsoid`." if values.ndim == 2 else ""
        raise ValueError(
            f"budget must hold one number for each of {n_features} features, got shape {values.shape}.{hint}"
        )
    if not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError("budget must be finite and non-negative.")
    return values


def _is_numbered(budget: pd.Series, n_features: int, names: Sequence[Any] | None) -> bool:
    """Whether the labels are only pandas's own 0, 1, ..., which are positions, and no column has one as its name."""
    positions = set(range(n_features))
    return set(budget.index) == positions and positions.isdisjoint(names or ())
