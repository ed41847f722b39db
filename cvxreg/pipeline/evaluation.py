"""A table model's errors on labelled rows."""

import warnings
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.estimators.exposure import mean_worst_loss
from cvxreg.io.columns import row_name
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import note
from cvxreg.losses import Loss, Pinball, Squared, load_loss
from cvxreg.losses.lookup import inverse_link_of, target_loss
from cvxreg.losses.prediction import Link, linked
from cvxreg.pipeline.table import TablePipeline, UnderAttack
from cvxreg.study import Constant
from cvxreg.study.methods import Rescaled
from cvxreg.uncertainty.budget import check_saved, is_unsaved

_WORTHWHILE = 0.01  # of the best constant's error, which a model must save to count as better
_DEGREES = {Squared: 2, Pinball: 1}  # the k of L(s r) = s^k L(r)


@np.errstate(over="ignore")
def mean_error(data: Dataset, loss: Loss, link: Link, p: Any, t: Any = 0.0) -> float:
    """`mean_worst_loss` on these rows, of a model that predicts link(p) and whose p an attack can move by t."""
    weights, p = normalised_weights(data.weights, len(data.y)), np.broadcast_to(p, len(data.y))
    error = mean_worst_loss(loss, data.y, weights, p, t, link)
    if np.isinf(error):
        row = row_name(data.X.index, int(np.argmax(np.abs(p) * (weights > 0))))
        warnings.warn(
            f"An error is infinite, as when exp overflows. The most extreme prediction is for {row}.", stacklevel=2
        )
    return error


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


def evaluate(pipeline: TablePipeline, data: Dataset, attacks: list[UnderAttack], metric: Loss | None) -> dict[str, Any]:
    """What `cvxreg evaluate` prints, as its JSON object, for attacks on `data` that differ only in gamma."""
    p, _, own_gamma, unit, budget, ball = attacks[0]
    check_saved("budget", budget)
    attacks = [] if own_gamma is None else attacks

    def errors(name: str, reach: Any) -> dict[str, float]:
        losses = {"mse": Squared()} | ({"loss": metric} if metric else {})
        return {f"{name}_{key}": mean_error(data, loss, pipeline.link, p, reach) for key, loss in losses.items()}

    result = {
        "rows": len(p),
        "target": data.roles.target,
        "weight": data.roles.weight,
        "norm": "ellipsoid" if unit == "typical errors" else getattr(ball, "norm", 2.0),
        "gamma_unit": unit,
        "upper_bound": ball is not None and pipeline.is_bounded_only,
        "robust": [{"gamma": attack.gamma} | errors("robust", attack.reach) for attack in attacks],
        "constant_mse": None if (mean := pipeline.target_mean) is None else mean_error(data, Squared(), None, mean),
    }
    if metric:
        result |= {"metric": repr(metric), "constant_loss": constant_error(data, metric)}
    result |= errors("clean", 0.0)
    if pipeline.calibration:
        result["coverage"] = pipeline.calibration["coverage"]
        result["intervals"] = [
            _interval(data, each, pipeline.link, pipeline.calibration["quantile"]) for each in attacks
        ]
    return result


@np.errstate(over="ignore", invalid="ignore")
def _interval(data: Dataset, attack: UnderAttack, link: Link, q: float) -> dict[str, Any]:
    """From q below the range under attack to q above it. The worst attack moves one end to the clean prediction."""
    y, p, t = data.y, attack.prediction, attack.reach
    lower, clean, upper = (linked(link, values) for values in (p - t, p, p + t))
    figures = {
        "half_width": q + np.where(np.isinf(upper), np.inf, upper - lower) / 2,
        "clean_coverage": (lower - y <= q) & (y - upper <= q),
        "attacked_coverage": np.abs(clean - y) <= q,
    }
    rows = data.weighted_rows
    weights = None if data.weights is None else data.weights[rows]
    return {"gamma": attack.gamma} | {name: np.average(each[rows], weights=weights) for name, each in figures.items()}
