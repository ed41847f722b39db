"""A table model's errors on labelled rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.estimators.exposure import mean_worst_loss
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import note
from cvxreg.losses import Loss, Pinball, Squared, load_loss
from cvxreg.losses.lookup import inverse_link_of, target_loss
from cvxreg.losses.prediction import Link, linked
from cvxreg.pipeline.table import FEATURE_SPACE, TablePipeline
from cvxreg.study import Constant
from cvxreg.study.methods import Rescaled
from cvxreg.uncertainty.budget import is_unsaved

_WORTHWHILE = 0.01  # of the best constant's error, which a model must save to count as better
_DEGREES = {Squared: 2, Pinball: 1}  # the k of L(s r) = s^k L(r)


def mean_error(data: Dataset, loss: Loss, link: Link, p: Any, t: Any = 0.0) -> float:
    """`mean_worst_loss` on these rows, of a model that predicts link(p) and whose p an attack can move by t."""
    n = len(data.y)
    return mean_worst_loss(loss, data.y, normalised_weights(data.weights, n), np.broadcast_to(p, n), t, link)


def constant_error(data: Dataset, loss: Loss) -> float:
    """The least mean loss that any constant has on these rows."""
    return mean_error(data, loss, inverse_link_of(loss), Constant(loss).fit(data.X, data.y, data.weights).intercept_)


def beats_a_constant(data: Dataset, loss: Loss, link: Link, p: Array) -> bool:
    theirs = constant_error(data, loss)
    return mean_error(data, loss, link, p) < theirs - _WORTHWHILE * abs(theirs)


def own_error(trained: TablePipeline) -> tuple[Loss, float]:
    """What judges a model that was trained on the scaled target, as a loss in the target's own units.

    The number turns a mean error on the scaled target, such as a search's score, into a mean of that loss.
    """
    error = target_loss(trained[-1].loss)
    if type(error) in _DEGREES:
        return error, trained.target_scale ** _DEGREES[type(error)]
    return error if trained.target_scale == 1 else Rescaled(error, 1 / trained.target_scale), 1.0


def metric_of(pipeline: TablePipeline, *, metric: str | None = None) -> Loss | None:
    """The loss to measure by besides squared error: the one given, or else the model's own error."""
    if metric:
        return load_loss(metric)
    if is_unsaved(pipeline[-1].loss):
        note("The model's loss is code, which was not saved, so errors are squared. `metric` gives another loss.")
        return None
    own = target_loss(pipeline[-1].loss)
    return None if type(own) is Squared else own


def attack_of(
    pipeline: TablePipeline,
    tolerances: dict[str, float] | None,
    *,
    gamma: Sequence[float] = (),
    norm: float | None = None,
) -> dict[str, Any]:
    """The `gammas`, `norm` and `budget` of an attack on the inputs, and the `unit` that gamma counts.

    What is not given is the model's own. A kernel model may have no radius, and `gammas` is then empty.
    """
    budget, unit = None, pipeline.gamma_unit
    if tolerances:
        budget, unit, gamma = pipeline[0].budget(tolerances=tolerances), "tolerances", gamma or [1.0]
    elif not gamma and pipeline.attack_gamma is not None:
        budget, gamma = pipeline.attack_budget, [pipeline.attack_gamma]
        if budget is not None and budget is getattr(pipeline[-1], "scales_", None):  # it was fitted with no gamma
            unit = "standard deviations"
    return {"gammas": gamma, "norm": norm, "budget": budget, "unit": unit}


def evaluate(
    pipeline: TablePipeline, data: Dataset, X: Array, attack: dict[str, Any], metric: Loss | None
) -> dict[str, Any]:
    """What `cvxreg evaluate` prints, as its JSON object. X has the features of `data`."""
    model, ball = pipeline[-1], (attack["norm"], attack["budget"])
    p, link = model._linear_prediction(X), pipeline.link
    result: dict[str, Any] = {"rows": len(X), "target": data.roles.target, "weight": data.roles.weight}
    reaches = [(gamma, pipeline.under_attack(X, gamma, *ball)[1]) for gamma in attack["gammas"]]
    if reaches:
        norm = pipeline.attack_norm(*ball)
        shape = "ellipsoid" if attack["unit"] == "typical errors" else "inf" if norm == np.inf else norm
        result |= {"norm": shape, "gamma_unit": attack["unit"], "upper_bound": pipeline.is_bounded_only}
    else:  # a kernel model, of which only the adversarial ones have an attack of their own
        _, reach = pipeline.under_attack(X, None, *ball)
        reaches = [(model.gamma, reach)] if hasattr(model, "gamma") else []
        result |= {"norm": 2.0, "gamma_unit": FEATURE_SPACE, "upper_bound": False}

    def errors(name: str, reach: Any) -> dict[str, float]:
        losses = {"mse": Squared()} | ({"loss": metric} if metric else {})
        return {f"{name}_{key}": mean_error(data, loss, link, p, reach) for key, loss in losses.items()}

    mean = pipeline.target_mean
    result["robust"] = [{"gamma": gamma} | errors("robust", reach) for gamma, reach in reaches]
    result["constant_mse"] = None if mean is None else mean_error(data, Squared(), None, mean)
    if metric:
        result |= {"metric": repr(metric), "constant_loss": constant_error(data, metric)}
    result |= errors("clean", 0.0)
    if pipeline.calibration:
        q, y = pipeline.calibration["quantile"], data.y
        ranges = [(gamma, linked(link, p - t), linked(link, p + t)) for gamma, t in reaches]
        result["coverage"] = pipeline.calibration["coverage"]
        result["intervals"] = [  # the worst attack moves one end of the range to the clean prediction
            {
                "gamma": gamma,
                "half_width": q + np.average((upper - lower) / 2, weights=data.weights),
                "clean_coverage": np.average((lower - y <= q) & (y - upper <= q), weights=data.weights),
                "attacked_coverage": np.average(np.abs(linked(link, p) - y) <= q, weights=data.weights),
            }
            for gamma, lower, upper in ranges
        ]
    return result
