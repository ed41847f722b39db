"""The estimator that does the predicting, inside searches, frozen estimators and pipelines."""

import copy
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def layers(model: Any) -> list[Any]:
    """A fitted model, and what it wraps, down to the regressor."""
    if isinstance(model, FrozenEstimator):
        return layers(model.estimator)
    if isinstance(model, Pipeline):
        return [model, *layers(model[-1])]
    if isinstance(model, TransformedTargetRegressor) and hasattr(model, "regressor_"):
        return [model, *layers(model.regressor_)]
    if hasattr(model, "best_estimator_"):
        return [model, *layers(model.best_estimator_)]
    return [model]


def unwrapped(model: Any) -> Any:
    """`model` without the wrappers that only pass X on: searches, frozen estimators and pipelines of one step."""
    return next(each for each in layers(model) if not _is_wrapper(each) or len(getattr(each, "steps", ())) > 1)


def final_estimator(model: Any) -> Any:
    """The estimator at the end of any wrappers and pipelines, whose predictions are the model's."""
    return next(each for each in layers(model) if not _is_wrapper(each))


def last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator at the end of any wrappers and pipelines, and the features that it receives for X."""
    model = unwrapped(model)
    if not isinstance(model, Pipeline):
        return model, X
    # One by one: scikit-learn takes a slice of a pipeline for unfitted if it ends in a step that keeps no state.
    for _, step in model.steps[:-1]:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return last_step(model[-1], X)


def without_link(model: Any) -> Any:
    """A copy of a model that ends in one of our estimators, which predicts w'x + b itself."""
    model = copy.copy(unwrapped(model))
    if isinstance(model, Pipeline):
        model.steps = [*model.steps[:-1], (model.steps[-1][0], without_link(model[-1]))]
    else:
        model.loss = "squared"
    return model


def _is_wrapper(model: Any) -> bool:
    return isinstance(model, Pipeline) or hasattr(model, "best_estimator_")
