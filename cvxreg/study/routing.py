"""Fit any estimator on rows, so that their weights and groups reach each part of it that uses them."""

import inspect
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from cvxreg.base.rows import Rows


def fitted(estimator: Any, rows: Rows) -> Any:
    """A fitted copy. Whatever tunes itself within it gets the groups, so that its folds respect them as well."""
    model = clone(estimator)
    parts = _parts(model)
    grouped = [part for part in parts if rows.groups is not None and _uses_groups(part)]
    extras = {}
    if grouped:
        extras["groups"] = rows.groups
    if rows.weights is not None:
        _check_takes_weights(model)
        extras["sample_weight"] = rows.weights

    # A search takes groups as they come. Otherwise only scikit-learn's routing gets them past a `fit` without them.
    routes_groups = any(part is not model or not _is_given_groups(part) for part in grouped)
    has_pipeline = any(isinstance(part, Pipeline) for part in parts)
    routes_weights = rows.weights is not None and has_pipeline and not has_fit_parameter(model, "sample_weight")
    if not routes_groups and not routes_weights:
        return model.fit(rows.X, rows.y, **extras)
    with config_context(enable_metadata_routing=True):
        for part in parts:
            if any(part is each for each in grouped):
                _request(part, "fit", "groups")
            _request(part, "fit", "sample_weight")
            _request(part, "score", "sample_weight")
        return model.fit(rows.X, rows.y, **extras)


def _parts(model: Any) -> list[Any]:
    """`model` and the estimators within it, but for frozen ones, which are not fitted and not ours to change."""
    found = [model, *(value for value in model.get_params().values() if isinstance(value, BaseEstimator))]
    frozen = [part for part in found if isinstance(part, FrozenEstimator)]
    spared = {id(each) for part in frozen for each in (part, part.estimator)}
    return [part for part in found if id(part) not in spared]


def _uses_groups(estimator: Any) -> bool:
    splitter: Any = getattr(estimator, "cv", None)
    if hasattr(splitter, "get_metadata_routing"):  # scikit-learn's splitters say whether they use groups
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    return has_fit_parameter(estimator, "groups")


def _is_given_groups(estimator: Any) -> bool:
    return has_fit_parameter(estimator, "groups") or hasattr(estimator, "refit")


def _check_takes_weights(model: Any) -> None:
    """Routing would be content if a scaler took the weights and the regressor after it did not."""
    while isinstance(model, Pipeline):
        model = model[-1]
    arguments = inspect.signature(model.fit).parameters
    if "sample_weight" not in arguments and all(each.kind != each.VAR_KEYWORD for each in arguments.values()):
        raise ValueError(f"{type(model).__name__} does not take sample_weight.")


def _request(estimator: Any, method: str, name: str) -> None:
    """Ask that `method` be given `name`, if it takes that and the user has not said otherwise."""
    if not hasattr(estimator, f"set_{method}_request"):
        return
    requests = getattr(BaseEstimator.get_metadata_routing(estimator), method).requests  # its own, not its parts'
    if name in requests and requests[name] is None:
        getattr(estimator, f"set_{method}_request")(**{name: True})
