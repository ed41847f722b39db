"""cvxreg evaluate: a saved model's error and coverage on labelled data, clean and under attack."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from cvxreg.cli.inputs import new_data, saved_pipeline, tolerances
from cvxreg.cli.messages import noting, printable, reading
from cvxreg.cli.outputs import FEATURE_SPACE, attack_caveat, check_outputs, radius_unit, write_picture
from cvxreg.io.names import counted
from cvxreg.losses import Loss, Squared, load_loss
from cvxreg.pipeline.evaluation import Errors
from cvxreg.pipeline.table import TablePipeline
from cvxreg.plots import plot_robust_error
from cvxreg.uncertainty import Ellipsoid


def run(options: Namespace) -> None:
    check_outputs(options)
    metric = load_loss(options.metric) if options.metric else None
    pipeline = saved_pipeline(options)
    model = pipeline[-1]
    training = pipeline.training
    if not (options.target or training.roles.target):
        raise ValueError("A model saved from Python does not name its target. Pass --target.")
    given = tolerances(options, list(getattr(pipeline[0], "feature_names_in_", [])))
    with reading(options.data):
        data = new_data(options, pipeline, labelled=True)
        X, complete = pipeline.features(data.X)
    data = data if complete.all() else data.take(np.flatnonzero(complete))
    budget = pipeline[0].budget(tolerances=given)

    def attacked(gamma: float | None) -> Errors:
        return Errors.of(data, *pipeline.under_attack(X, gamma, options.norm, budget))

    own_gamma = 1.0 if given else getattr(model, "gamma_", None)
    gammas = options.gamma or [own_gamma]
    attack = _attack(pipeline, options.norm, budget)
    if gammas == [None]:  # a kernel model, of which only the adversarial ones have an attack of their own
        with noting():
            own = attacked(None)
        robust = [(model.gamma, own)] if hasattr(model, "gamma") else []
        described = {"norm": 2.0, "gamma_unit": FEATURE_SPACE, "upper_bound": False}
    else:
        robust = [(gamma, attacked(gamma)) for gamma in gammas]
        described = attack
    clean = Errors.of(data, model.predict(X))
    constant = None if training.target_mean is None else Errors.of(data, training.target_mean)

    result: dict[str, Any] = {"rows": len(X), "target": data.roles.target, "weight": data.roles.weight, **described}
    result |= _means(clean, robust, constant, metric)
    if training.calibration:
        quantile = training.calibration.quantile
        result["coverage"] = training.calibration.coverage
        result["intervals"] = [{"gamma": gamma, **errors.interval(quantile)} for gamma, errors in robust]
    if options.plot:
        radii = np.linspace(0, max(options.gamma, default=0) or 2 * (own_gamma or 0.05), 21)
        label = "upper bound" if attack["upper_bound"] else "model"
        if hasattr(model, "gamma_"):
            label += f" (trained at gamma {model.gamma_:.3g})"
        ball = {"norm": pipeline.attack_norm(options.norm, budget), "budget": budget}
        measure = {"loss": metric or "squared", "sample_weight": data.weights}
        curve = partial(plot_robust_error, model, X, data.y, radii, label=label, **ball, **measure)
        draw = partial(_draw, curve, result["constant_loss" if metric else "constant_mse"])
        labels = {"xlabel": f"attack radius, in {attack['gamma_unit']}", "ylabel": f"{_name(result)} under attack"}
        write_picture(draw, options.plot, f"{data.roles.target} on {options.data.name}", **labels)
    print(json.dumps(result, indent=2, allow_nan=False) if options.json else _report(result))


def _attack(pipeline: TablePipeline, norm: float | None, budget: Any) -> dict[str, Any]:
    """The entries of the result that describe an attack on the inputs."""
    training = pipeline.training
    paired = budget is None and isinstance(getattr(pipeline[-1], "budget", None), Ellipsoid)
    shape: Any = pipeline.attack_norm(norm, budget)
    if paired:
        shape = "ellipsoid"
    elif shape == np.inf:
        shape = "inf"
    unit = radius_unit(training.standardized, training.tolerances or budget is not None, paired)
    return {"norm": shape, "gamma_unit": unit, "upper_bound": pipeline.is_bounded_only}


def _means(
    clean: Errors, robust: list[tuple[float, Errors]], constant: Errors | None, metric: Loss | None
) -> dict[str, Any]:
    """The entries of the result that hold errors: the mean squared ones, and those by any `metric`."""
    result: dict[str, Any] = {"robust": [{"gamma": gamma} for gamma, _ in robust]}
    losses: dict[str, Loss] = {"mse": Squared()}
    if metric is not None:
        result["metric"] = repr(metric)
        losses["loss"] = metric
    for key, loss in losses.items():
        result[f"clean_{key}"] = clean.mean(loss)
        result[f"constant_{key}"] = None if constant is None else constant.mean(loss)
        for item, (_, errors) in zip(result["robust"], robust, strict=True):
            item[f"robust_{key}"] = errors.mean(loss)
    return result


def _draw(curve: Callable[..., Any], constant: float | None, ax: Any) -> None:
    if constant is not None:
        ax.axhline(constant, color="0.4", linestyle="--", label="always predicting the mean")
    curve(ax=ax)


def _name(result: dict[str, Any]) -> str:
    return f"mean {result['metric'].removesuffix('()')} loss" if "metric" in result else "mean squared error"


def _report(result: dict[str, Any]) -> str:
    at_most = ", at most" if result["upper_bound"] else ""
    rows = [("clean", "clean", result)]
    rows += [(f"robust at gamma {item['gamma']:.4g}{at_most}", "robust", item) for item in result["robust"]]
    if result["constant_mse"] is not None:
        rows.append(("always predicting the training mean", "constant", result))
    if "metric" in result:
        header = ["", printable(_name(result))]
        cells = [[name, f"{item[f'{key}_loss']:.5g}"] for name, key, item in rows]
    else:
        header = ["", _name(result), "its root"]
        cells = [[name, f"{item[f'{key}_mse']:.5g}", f"{item[f'{key}_mse'] ** 0.5:.5g}"] for name, key, item in rows]
    weighted = f", weighted by {result['weight']}" if result["weight"] else ""
    heading = f"Error in {result['target']} on {counted(result['rows'], 'row')}{weighted}."
    paired = result["norm"] == "ellipsoid"
    if result["robust"]:
        shape = "an ellipsoid" if paired else f"l-{float(result['norm']):g}"
        heading += f" The attack is {shape}, with gamma in {result['gamma_unit']}."
    sections = [printable(heading), _table(cells, header)]
    if "intervals" in result:
        sections.append(_intervals(result))
    sections.append(attack_caveat(paired, result["upper_bound"]))
    return "\n\n".join(filter(None, sections))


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
