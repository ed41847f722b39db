"""What a record keeps of a fitted model besides its errors: its certificate and its strength."""

from numbers import Real
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from cvxreg.estimators.base import ConvexRegressor
from cvxreg.estimators.linear import SmoothAdversarialRegressor
from cvxreg.study.methods import Fits, Method
from cvxreg.study.records import Record


def certificate(method: Method, fits: Fits, chosen: int) -> Record:
    """What one model knows of its own accuracy. The status is None for a model without a duality gap."""
    model = _layers(fits.models[chosen])[-1]
    record = {name: getattr(model, f"{name}_", None) for name in ("objective", "duality_gap", "solver")}
    if fits.gaps is not None:
        record["duality_gap"] = fits.gaps[chosen]
    if record["duality_gap"] is None:
        return record | {"status": None}
    # A point on a path has no tol of its own, and the lasso's path is solved as smooth l2.
    candidates = (model, method.estimator, SmoothAdversarialRegressor())
    tol = next(each.tol for each in candidates if isinstance(each, ConvexRegressor))
    return record | {"status": "optimal" if record["duality_gap"] <= tol else "inexact"}


def strength(fits: Fits, chosen: int) -> float | None:
    """The strength that the method gave one model, or else the one number that the model cross-validated itself."""
    if fits.strengths[chosen] is not None:
        return fits.strengths[chosen]
    for layer in _layers(fits.models[chosen]):
        if hasattr(layer, "best_params_"):
            choices = list(layer.best_params_.values())
        elif hasattr(layer, "cv"):
            choices = [getattr(layer, name) for name in ("gamma_", "alpha_") if hasattr(layer, name)]
        else:
            continue
        if len(choices) == 1 and isinstance(choices[0], Real):
            return float(choices[0])
    return None


def _layers(model: Any) -> list[Any]:
    """A fitted model, and what it wraps, down to the regressor."""
    if isinstance(model, FrozenEstimator):
        return _layers(model.estimator)
    if isinstance(model, Pipeline):
        return [model, *_layers(model[-1])]
    if isinstance(model, TransformedTargetRegressor):
        return [model, *_layers(model.regressor_)]
    if hasattr(model, "best_estimator_"):
        return [model, *_layers(model.best_estimator_)]
    return [model]
