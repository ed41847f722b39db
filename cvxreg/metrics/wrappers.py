"""The estimator that does the predicting, inside searches, frozen estimators and pipelines."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def unwrapped(model: Any) -> Any:
    """`model` without the wrappers that only pass X on: searches, frozen estimators and pipelines of one step."""
    if isinstance(model, FrozenEstimator):
        return unwrapped(model.estimator)
    if hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_)
    if isinstance(model, Pipeline) and len(model) == 1:
        return unwrapped(model[0])
    return model


def final_estimator(model: Any) -> Any:
    """The estimator at the end of any wrappers and pipelines."""
    model = unwrapped(model)
    return final_estimator(model[-1]) if isinstance(model, Pipeline) else model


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
