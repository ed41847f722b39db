"""cvxreg evaluate: a saved model's error and coverage on labelled data, clean and under attack."""

import json
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from cvxreg.base.arrays import Array
from cvxreg.cli.inputs import new_data, saved_pipeline, tolerances
from cvxreg.cli.messages import printable, reading
from cvxreg.cli.outputs import check_outputs, radius_unit, write_picture
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.metrics.errors import robust_mse
from cvxreg.metrics.exposure import expose
from cvxreg.pipeline.table import Calibration
from cvxreg.plots import plot_robust_error


def run(options: Namespace) -> None:
    check_outputs(options)
    pipeline = saved_pipeline(options)
    model = pipeline[-1]
    training = pipeline.training
    if not hasattr(model, "coef_"):
        raise ValueError("The worst attack is known exactly only for linear models, and this is a kernel model.")
    if not (options.target or training.roles.target):
        raise ValueError("A model saved from Python does not name its target. Pass --target.")
    given = tolerances(options, list(getattr(pipeline[0], "feature_names_in_", [])))
    with reading(options.data):
        data = new_data(options, pipeline, labelled=True)
        X, complete = pipeline.features(data.X)
    data = data if complete.all() else data.take(np.flatnonzero(complete))
    own_gamma = 1.0 if given else model.gamma_
    gammas = options.gamma or [own_gamma]
    norm = options.norm or pipeline.norm
    if given:
        model.budget = pipeline[0].budget(tolerances=given)
    error = partial(robust_mse, model, X, data.y, norm=norm, sample_weight=data.weights)
    mean = training.target_mean
    result = {
        "rows": len(X),
        "target": data.roles.target,
        "weight": data.roles.weight,
        "norm": "inf" if norm == np.inf else norm,
        "gamma_unit": radius_unit(training.standardized, training.tolerances or bool(given)),
        "clean_mse": error(gamma=0),
        "robust": [{"gamma": gamma, "robust_mse": error(gamma=gamma)} for gamma in gammas],
        "constant_mse": None if mean is None else np.average((data.y - mean) ** 2, weights=data.weights),
    }
    if training.calibration:
        result["coverage"] = training.calibration.coverage
        result["intervals"] = [_interval(model, X, data, training.calibration, gamma, norm) for gamma in gammas]
    if options.plot:
        radii = np.linspace(0, max(options.gamma, default=0) or 2 * own_gamma or 0.1, 21)
        title = f"{data.roles.target} on {options.data.name}"
        curve = partial(plot_robust_error, model, X, data.y, radii, sample_weight=data.weights, norm=norm)
        label = f"model (trained at gamma {model.gamma_:.3g})"
        draw = partial(_draw, partial(curve, label=label), radii, result["constant_mse"])
        write_picture(draw, options.plot, title, xlabel=f"attack radius, in {result['gamma_unit']}")
    print(json.dumps(result, indent=2, allow_nan=False) if options.json else _report(result))


def _interval(
    model: Any, X: Array, data: Dataset, calibration: Calibration, gamma: float, norm: float
) -> dict[str, float]:
    """The share of rows within prediction ∓ (q + t). The worst attack adds t to |r|."""
    exposure = expose(model, X, gamma=gamma, on="features", norm=norm)
    sizes = np.abs(exposure.prediction - data.y)
    half_width = calibration.quantile + float(exposure.reach[0])
    return {
        "gamma": gamma,
        "half_width": half_width,
        "clean_coverage": float(np.average(sizes <= half_width, weights=data.weights)),
        "attacked_coverage": float(np.average(sizes <= calibration.quantile, weights=data.weights)),
    }


def _draw(curve: Any, radii: np.ndarray, constant: Any, ax: Any) -> None:
    if constant is not None:
        ax.plot(radii[[0, -1]], [constant] * 2, color="0.4", linestyle="--", label="always predicting the mean")
    curve(ax=ax)


def _report(result: dict[str, Any]) -> str:
    rows = [("clean", result["clean_mse"])]
    rows += [(f"robust at gamma {item['gamma']:.4g}", item["robust_mse"]) for item in result["robust"]]
    if result["constant_mse"] is not None:
        rows.append(("always predicting the training mean", result["constant_mse"]))
    weighted = f", weighted by {result['weight']}" if result["weight"] else ""
    heading = (
        f"Error in {result['target']} on {counted(result['rows'], 'row')}{weighted}. "
        f"The attack is l-{float(result['norm']):g}, with gamma in {result['gamma_unit']}."
    )
    cells = [(name, f"{mse:.5g}", f"{mse**0.5:.5g}") for name, mse in rows]
    sections = [printable(heading), _table(cells, ("", "mean squared error", "its root"))]
    if "intervals" in result:
        shares = [
            (
                f"at gamma {item['gamma']:.4g}",
                f"{item['half_width']:.5g}",
                f"{item['clean_coverage']:.1%}",
                f"{item['attacked_coverage']:.1%}",
            )
            for item in result["intervals"]
        ]
        header = (f"{100 * result['coverage']:g}% interval", "half-width", "coverage, clean", "coverage, attacked")
        sections.append(_table(shares, header))
    return "\n\n".join(sections)


def _table(cells: list[Any], header: tuple[str, ...]) -> str:
    return tabulate(cells, header, disable_numparse=True, colalign=("left", *["right"] * (len(header) - 1)))
