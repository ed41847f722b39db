"""From `gamma`, `norm`, `budget` and `on` to an attack on any fitted model. Errors and intervals start here."""

import math
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from cvxreg.base.frames import as_table, column_names, numeric_columns
from cvxreg.base.parameters import check_choice
from cvxreg.estimators.base import ConvexRegressor
from cvxreg.estimators.exposure import AffineExposure, Exposure
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.metrics.affine import input_slopes, own_slopes, predictions
from cvxreg.metrics.wrappers import final_estimator, last_step, unwrapped, without_link
from cvxreg.uncertainty.budget import region_of
from cvxreg.uncertainty.region import Region

PLACES = (None, "features", "input")  # the values of `on`


def place_of(model: Any, gamma: float | None, on: str | None) -> str:
    """What is moved. A gamma that the caller gives moves the X that the caller gives.

    A model's own attack is on the features of its last step. So is any attack on a pipeline from a model file, whose
    last step knows the data's units.
    """
    check_choice("on", on, PLACES)
    return on or getattr(unwrapped(model), "_attacked_on", "features" if gamma is None else "input")


def expose(
    model: Any,
    X: Any,
    *,
    gamma: float | None = None,
    norm: float | None = None,
    budget: Any = None,
    on: str | None = None,
) -> Exposure:
    """`model` on the rows X, under the attack that these arguments of `robust_loss` describe."""
    model = unwrapped(model)
    by_default, on = on is None, place_of(model, gamma, on)
    if on == "features":
        model, X = last_step(model, X)
    elif by_default and isinstance(model, Pipeline):
        norm = _norm_of_last_step(final_estimator(model), gamma, norm, budget)
    if isinstance(model, ConvexRegressor):
        return model._exposure(X, gamma, norm, budget)
    if link := getattr(final_estimator(model), "_link", None):
        return replace(expose(without_link(model), X, gamma=gamma, norm=norm, budget=budget, on=on), link=link)  # type: ignore[type-var]
    prediction = predictions(model, X)
    if gamma is None:  # SVR's `gamma` is no attack radius, and that of a pipeline's last step is in other units than X
        raise ValueError(f"{type(model).__name__} has no attack radius of its own; pass gamma.")
    norm = math.inf if norm is None else norm
    coef = own_slopes(model, X, prediction)
    if coef is not None:
        return AffineExposure(prediction, region_of(gamma, norm, budget, len(coef), column_names(X)), coef[None])
    if on == "features":
        raise ValueError(
            f"Only a linear model can be attacked on its features, and {type(model).__name__} has no coef_ or is not "
            'linear in X. If its predictions are affine in X, pass on="input".'
        )
    table = as_table(X)
    ball = _ball_on_table(table, gamma, norm, budget)
    return AffineExposure(prediction, ball, input_slopes(model, table, prediction, ball.radii))


def _norm_of_last_step(estimator: Any, gamma: float | None, norm: float | None, budget: Any) -> float | None:
    """A last step lends its norm to an attack on X. Its budget is in other units, so that must be given anew."""
    if not isinstance(estimator, LinearRegressor):
        return norm
    _, norm, own_budget = estimator._attack(gamma, norm, budget)
    if budget is None and own_budget is not None:
        raise ValueError(
            "gamma moves X, but this pipeline's budget is in the units of its last step. Pass a budget for X, or "
            'on="features" to attack the last step.'
        )
    return norm


def _ball_on_table(table: Any, gamma: float, norm: float, budget: Any) -> Region:
    """The ball on raw columns, of which only the numeric ones can move."""
    numeric = numeric_columns(table)
    names = column_names(table)
    ball = region_of(gamma, norm, numeric if budget is None else budget, len(numeric), names)
    if (moved_text := (ball.radii > 0) & ~numeric).any():
        j = int(moved_text.argmax())
        raise ValueError(f"Column {names[j] if names else j!r} does not hold numbers, so its budget must be 0.")
    return ball
