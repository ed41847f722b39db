"""cvxreg evaluate: a saved model's error and coverage on labelled data, clean and under attack."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from cvxreg.cli.inputs import new_data, saved_pipeline, tolerances
from cvxreg.cli.messages import note, noting, printable, reading
from cvxreg.cli.outputs import FEATURE_SPACE, UPPER_BOUNDS, check_outputs, error_name, radius_unit, write_picture
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.losses import Loss, Squared, load_loss
from cvxreg.losses.lookup import target_loss
from cvxreg.pipeline.evaluation import Errors, constant_error
from cvxreg.pipeline.table import TablePipeline
from cvxreg.plots import plot_robust_error
from cvxreg.uncertainty import Ellipsoid
from cvxreg.uncertainty.budget import is_unsaved


def run(options: Namespace) -> None:
    check_outputs(options)
    pipeline = saved_pipeline(options)
    model = pipeline[-1]
    metric = _metric(options, model)
    training = pipeline.training
    if not (options.target or training.roles.target):
        raise ValueError("A model saved from Python does not name its target. Pass --target.")
    given = tolerances(options, list(getattr(pipeline[0], "feature_names_in_", [])))
    with reading(options.data):
        data = new_data(options, pipeline, labelled=True)
        X, complete = pipeline.features(data.X)
    data = data if complete.all() else data.take(np.flatnonzero(complete))
    budget = pipeline[0].budget(tolerances=given)
    if not (given or options.gamma):  # a model that was fitted with no gamma is attacked in standard deviations
        budget = pipeline.attack_budget

    def attacked(gamma: float | None) -> Errors:
        return Errors.of(data, *pipeline.under_attack(X, gamma, options.norm, budget))

    own_gamma = 1.0 if given else pipeline.attack_gamma
    gammas = options.gamma or [own_gamma]
    attack = _attack(pipeline, options.norm, budget, bool(given))
    if gammas == [None]:  # a kernel model, of which only the adversarial ones have an attack of their own
        with noting():
            own = attacked(None)
        robust = [(model.gamma, own)] if hasattr(model, "gamma") else []
        described = {"norm": 2.0, "gamma_unit": FEATURE_SPACE, "upper_bound": False}
    else:
        robust = [(gamma, attacked(gamma)) for gamma in gammas]
        described = attack
    clean = Errors.of(data, model.predict(X))

    result: dict[str, Any] = {"rows": len(X), "target": data.roles.target, "weight": data.roles.weight, **described}
    result |= _means(data, clean, robust, training.target_mean, metric)
    if training.calibration:
        quantile = training.calibration.quantile
        result["coverage"] = training.calibration.coverage
        result["intervals"] = [{"gamma": gamma, **errors.interval(quantile)} for gamma, errors in robust]
    name = error_name(metric or Squared())
    if options.plot:
        radii = np.linspace(0, max(options.gamma, default=0) or 2 * (own_gamma or 0.05), 21)
        label = "upper bound" if attack["upper_bound"] else "model"
        if hasattr(model, "gamma_"):
            label += f" (trained at gamma {model.gamma_:.3g})"
        ball = {"norm": pipeline.attack_norm(options.norm, budget), "budget": budget}
        measure = {"loss": metric or "squared", "sample_weight": data.weights}
        curve = partial(plot_robust_error, model, X, data.y, radii, label=label, **ball, **measure)
        draw = partial(_draw, curve, *_constant(result))
        labels = {"xlabel": f"attack radius, in {attack['gamma_unit']}", "ylabel": f"{name} under attack"}
        write_picture(draw, options.plot, f"{data.roles.target} on {options.data.name}", **labels)
    print(json.dumps(result, indent=2, allow_nan=False) if options.json else _report(result, name))


def _metric(options: Namespace, model: Any) -> Loss | None:
    """The loss to measure by besides squared error: the one given, or else the model's own error."""
    if options.metric:
        return load_loss(options.metric)
    if is_unsaved(model.loss):
        note("The model's loss is code, which was not saved, so errors are squared. --metric gives another loss.")
        return None
    own = target_loss(model.loss)
    return None if type(own) is Squared else own


def _attack(pipeline: TablePipeline, norm: float | None, budget: Any, tolerances: bool) -> dict[str, Any]:
    """The entries of the result that describe an attack on the inputs."""
    training = pipeline.training
    paired = not tolerances and isinstance(pipeline.attack_budget, Ellipsoid)
    shape: Any = pipeline.attack_norm(norm, budget)
    if paired:
        shape = "ellipsoid"
    elif shape == np.inf:
        shape = "inf"
    in_deviations = budget is not None and budget is getattr(pipeline[-1], "scales_", None)
    unit = radius_unit(training.standardized or in_deviations, training.tolerances or tolerances, paired)
    return {"norm": shape, "gamma_unit": unit, "upper_bound": pipeline.is_bounded_only}


def _means(
    data: Dataset, clean: Errors, robust: list[tuple[float, Errors]], target_mean: float | None, metric: Loss | None
) -> dict[str, Any]:
    """The entries of the result that hold errors: the mean squared ones, and those by any `metric`."""
    result: dict[str, Any] = {"robust": [{"gamma": gamma} for gamma, _ in robust]}
    result["constant_mse"] = None if target_mean is None else Errors.of(data, target_mean).mean(Squared())
    losses: dict[str, Loss] = {"mse": Squared()}
    if metric is not None:
        result |= {"metric": repr(metric), "constant_loss": constant_error(data, metric)}
        losses["loss"] = metric
    for key, loss in losses.items():
        result[f"clean_{key}"] = clean.mean(loss)
        for item, (_, errors) in zip(result["robust"], robust, strict=True):
            item[f"robust_{key}"] = errors.mean(loss)
    return result


def _constant(result: dict[str, Any]) -> tuple[str, float | None]:
    """The baseline's name and its error."""
    if "metric" in result:
        return "the best constant for these rows", result["constant_loss"]
    return "always predicting the training mean", result["constant_mse"]


def _draw(curve: Callable[..., Any], baseline: str, error: float | None, ax: Any) -> None:
    if error is not None:
        ax.axhline(error, color="0.4", linestyle="--", label=baseline)
    curve(ax=ax)


def _report(result: dict[str, Any], measure: str) -> str:
    at_most = ", at most" if result["upper_bound"] else ""
    rows = [("clean", "clean", result)]
    rows += [(f"robust at gamma {item['gamma']:.4g}{at_most}", "robust", item) for item in result["robust"]]
    baseline, error = _constant(result)
    if error is not None:
        rows.append((baseline, "constant", result))
    if "metric" in result:
        header = ["", printable(measure)]
        cells = [[name, f"{item[f'{key}_loss']:.5g}"] for name, key, item in rows]
    else:
        header = ["", measure, "its root"]
        cells = [[name, f"{item[f'{key}_mse']:.5g}", f"{item[f'{key}_mse'] ** 0.5:.5g}"] for name, key, item in rows]
    weighted = f", weighted by {result['weight']}" if result["weight"] else ""
    heading = f"Error in {result['target']} on {counted(result['rows'], 'row')}{weighted}."
    if result["robust"]:
        shape = "an ellipsoid" if result["norm"] == "ellipsoid" else f"l-{float(result['norm']):g}"
        heading += f" The attack is {shape}, with gamma in {result['gamma_unit']}."
    sections = [printable(heading), _table(cells, header)]
    if "intervals" in result:
        sections.append(_intervals(result))
    if result["upper_bound"]:
        sections.append(UPPER_BOUNDS)
    return "\n\n".join(sections)


def _intervals(result: dict[str, Any]) -> str:
    shares = [
        [
            f"at gamma {item['gamma']:.4g}",
            f"{item['half_width']:.5g}",
            f"{item['clean_coverage']:.1%}",
            f"{item['attacked_coverage']:.1%}",
        ]
        for item in result["intervals"]
    ]
    columns = ["half-width", "coverage, clean", "coverage, attacked"]
    if result["upper_bound"]:
        columns = ["mean half-width", "coverage, clean", "coverage, attacked, at least"]
    return _table(shares, [f"{100 * result['coverage']:g}% interval", *columns])


def _table(cells: list[list[str]], header: list[str]) -> str:
    return tabulate(cells, header, disable_numparse=True, colalign=("left", *["right"] * (len(header) - 1)))
