"""How a search scores a model on held-out rows."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.metrics import check_scoring, make_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.estimators.fit_warnings import warn
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.losses.lookup import checked_loss, target_loss
from cvxreg.losses.mean import mean_worst_loss

Scorer = Callable[..., Any]  # as in scikit-learn: scorer(model, X, y, sample_weight=None)


def checked_scorer(estimator: Any, scoring: Any) -> Scorer:
    """By default, minus the mean of the estimator's `target_loss`. R² would weigh each fold by its own spread of y."""
    if scoring is None and isinstance(loss := checked_loss(estimator.loss), PredictionLoss):
        return partial(neg_prediction_loss, loss)
    if scoring is None:
        return make_scorer(mean_loss, greater_is_better=False, loss=target_loss(checked_loss(estimator.loss)))
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name, got {scoring!r}.")
    return check_scoring(estimator, scoring)


def mean_loss(y_true: Array, y_pred: Array, sample_weight: Any = None, *, loss: Loss) -> float:
    """sum_i c_i L(y_pred_i - y_true_i)."""
    weights = normalised_weights(sample_weight, len(y_true))
    counted = weights > 0
    return float(weights[counted] @ loss.value((y_pred - np.asarray(y_true))[counted]))


def neg_prediction_loss(loss: PredictionLoss, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """-sum_i c_i L(w'x_i + b, y_i), for one of our estimators."""
    y = np.asarray(y, dtype=float).ravel()
    weights = normalised_weights(sample_weight, len(y))
    return -mean_worst_loss(loss, y, weights, model._linear_prediction(X), link=model._link)


def attack_of(scoring: Any) -> dict[str, Any] | None:
    """The attack that a scorer names, as `robust_scorer` does."""
    return getattr(scoring, "attack", None)


def weight_request(consumer: Any, method: str) -> bool | str | None:
    """What an estimator or a scorer has said of sample weights under metadata routing. False declines them."""
    if not get_config()["enable_metadata_routing"]:
        return None
    return getattr(get_routing_for_object(consumer), method).requests.get("sample_weight")


def takes_weights(scorer: Scorer, weights: Array) -> bool:
    """Whether to give the scorer the weights. One that cannot take them warns, as in `GridSearchCV`."""
    if not np.ptp(weights) or weight_request(scorer, "score") is False:
        return False
    # The signature of scikit-learn's scorers has sample_weight whether or not the metric inside takes it.
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    if any(entry.name == "sample_weight" or entry.kind is entry.VAR_KEYWORD for entry in parameters):
        return True
    warn(f"scoring={scorer!r} takes no sample_weight, so the fits are weighted but their scores are not.")
    return False
