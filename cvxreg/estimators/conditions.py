"""From a user's `bounds`, `constraints` and `penalty` to `Conditions`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import positions_of
from cvxreg.formulation import Conditions

_FORMS = "bounds must be a tuple (low, high), a list with a pair for each feature, or a dict of pairs by name"


def checked_conditions(
    bounds: Any, constraints: Any, penalty: Any, n_features: int, names: Sequence[Any] | None
) -> Conditions:
    """`names` are the columns' names, if they have any."""
    for name, function in (("constraints", constraints), ("penalty", penalty)):
        if not (function is None or callable(function)):
            raise ValueError(f"{name} must be a function of the CVXPY vector w, got {function!r}.")
    w = cp.Variable(n_features)
    if constraints is not None:
        _check_constraints(constraints(w))
    if penalty is not None:
        _check_penalty(penalty, w)
    return Conditions(*checked_bounds(bounds, n_features, names), constraints, penalty)


def checked_bounds(bounds: Any, n_features: int, names: Sequence[Any] | None) -> tuple[Array, Array]:
    """The lower and the upper bound of each coefficient."""
    limits = np.tile([-np.inf, np.inf], (n_features, 1))
    if isinstance(bounds, Mapping | pd.Series):
        for j, (_, pair) in zip(positions_of("bounds", list(bounds.keys()), names), bounds.items(), strict=True):
            limits[j] = _pairs(pair, (2,))
    elif isinstance(bounds, pd.DataFrame):
        raise ValueError(f"{_FORMS}, not a DataFrame.")
    elif bounds is not None:
        limits[:] = _pairs(_by_feature(bounds, n_features), (n_features, 2))
    lower, upper = limits.T
    if (infeasible := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        j = int(infeasible.argmax())
        column = j if names is None else names[j]
        raise ValueError(f"The bounds of column {column!r} are infeasible: {lower[j]:g} to {upper[j]:g}.")
    return lower, upper


def _by_feature(bounds: Any, n_features: int) -> Any:
    """A tuple of two is (low, high), as in SciPy's `lsq_linear`, and is turned into pairs. A list holds pairs."""
    if not (isinstance(bounds, tuple | list) and len(bounds) == 2):
        return bounds
    sides = [np.array(side, dtype=object) for side in bounds]
    is_tuple = isinstance(bounds, tuple)
    # With two features both readings fit, so the inner type must agree: a tuple of arrays, or a list of plain pairs.
    square = n_features == 2 and all(side.shape == (2,) for side in sides)
    if square and any(isinstance(side, np.ndarray) != is_tuple for side in bounds):
        raise ValueError(
            f"With two features, bounds={bounds!r} could be (low, high) or a pair for each feature. Write a tuple of "
            "NumPy arrays for the first, or a list of tuples for the second."
        )
    if not is_tuple:
        return bounds
    if any(isinstance(side, pd.Series) for side in bounds):
        raise ValueError(f"{_FORMS}. A Series in the tuple would go by position, so use the dict.")
    if any(side.shape not in ((), (n_features,)) for side in sides):
        raise ValueError(
            f"{_FORMS}; got sides of shapes {sides[0].shape} and {sides[1].shape} for {n_features} features."
        )
    return np.stack(np.broadcast_arrays(*sides), axis=-1)


def _pairs(given: Any, shape: tuple[int, ...]) -> Array:
    """One pair, or an array of this shape, with None as an infinite bound."""
    entries = np.array(given, dtype=object)
    if entries.shape not in ((2,), shape):
        raise ValueError(f"{_FORMS}; got {given!r:.60}, of shape {entries.shape}.")
    try:
        pairs = np.where(np.equal(entries, np.array(None)), [-np.inf, np.inf], entries).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{_FORMS}: {error}") from error
    if np.isnan(pairs).any():
        raise ValueError("bounds must not hold NaN. Write None for no bound.")
    return pairs


def _check_constraints(constraints: Any) -> None:
    if not (isinstance(constraints, list | tuple) and all(isinstance(each, cp.Constraint) for each in constraints)):
        raise ValueError(f"constraints must return a list of CVXPY constraints, got {type(constraints).__name__}.")
    for k, constraint in enumerate(constraints):
        if not constraint.is_dcp():
            raise ValueError(f"Constraint {k} is not convex by CVXPY's rules.")
        if cp.Problem(cp.Minimize(0), [constraint]).is_mixed_integer():
            raise ValueError(f"Constraint {k} has integer variables, so it is not convex.")


def _check_penalty(penalty: Callable[[cp.Expression], Any], w: cp.Variable) -> None:
    cost = penalty(w)
    if not isinstance(cost, cp.Expression) or cost.size != 1:
        raise ValueError("penalty must return one number, as a CVXPY expression.")
    if any(variable is not w for variable in cost.variables()):
        raise ValueError("penalty must depend on no CVXPY variable but w.")
    if not cost.is_convex():
        raise ValueError("penalty is not convex by CVXPY's rules.")
    if _has_indicator(cost):
        raise ValueError("penalty holds an indicator. Give its constraints as `constraints` instead.")


def _has_indicator(term: cp.Expression) -> bool:
    return isinstance(term, cp.transforms.indicator) or any(map(_has_indicator, term.args))
