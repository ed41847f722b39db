"""cvxreg evaluate: a saved model's error and coverage on labelled data, clean and under attack."""

import json
from argparse import Namespace
from typing import Any

import numpy as np

from cvxreg.cli.inputs import call, to_apply
from cvxreg.cli.messages import noting, printable, write_output
from cvxreg.cli.outputs import UPPER_BOUNDS, aligned, error_name, write_picture
from cvxreg.io.names import counted
from cvxreg.losses import Squared
from cvxreg.model_file.values import encode
from cvxreg.pipeline.evaluation import evaluate, metric_of
from cvxreg.pipeline.files import Files, reading
from cvxreg.plots import plot_robust_error


def run(options: Namespace) -> None:
    with noting():
        pipeline, data, tolerances = to_apply(options, labelled=True)
        metric = call(metric_of, options, pipeline)
        with reading(options.data):
            X, complete = pipeline.features(data.X)
        data = data if complete.all() else data.take(np.flatnonzero(complete))
        call(Files, options).check_target(data, metric)
        attacks = [pipeline.attack(X, gamma, options.norm, tolerances) for gamma in options.gamma or [None]]
        result = evaluate(pipeline, data, attacks, metric)
    measure = error_name(metric or Squared())

    def draw(ax: Any) -> None:
        baseline, error = _constant(result)
        if error is not None:
            ax.axhline(error, color="0.4", linestyle="--", label=baseline)
        own_gamma = 1.0 if tolerances else pipeline.attack_gamma
        radii = np.linspace(0, max(options.gamma or [0]) or 2 * (own_gamma or 0.05), 21)
        label = "upper bound" if pipeline.is_bounded_only else "model"
        label += f" (trained at gamma {pipeline[-1].gamma_:.3g})" if pipeline.is_linear else ""
        settings = {"norm": options.norm, "budget": attacks[0].budget, "loss": metric or "squared"}
        plot_robust_error(pipeline[-1], X, data.y, radii, label=label, sample_weight=data.weights, ax=ax, **settings)

    if options.plot:
        unit = pipeline.gamma_unit if attacks[0].ball is None else attacks[0].unit  # the picture moves the inputs
        labels = {"xlabel": f"attack radius, in {unit}", "ylabel": f"{measure} under attack"}
        write_picture(options.plot, (draw, {"title": f"{data.roles.target} on {options.data.name}", **labels}))
    write_output((json.dumps(encode(result), indent=2) if options.json else _report(result, measure)) + "\n")


def _constant(result: dict[str, Any]) -> tuple[str, float | None]:
    """The baseline's name and its error."""
    if "metric" in result:
        return "the best constant for these rows", result["constant_loss"]
    return "always predicting the training mean", result["constant_mse"]


def _report(result: dict[str, Any], measure: str) -> str:
    key = "loss" if "metric" in result else "mse"
    at_most = ", at most" if result["upper_bound"] else ""
    errors = [("clean", result[f"clean_{key}"])]
    errors += [(f"robust at gamma {item['gamma']:.4g}{at_most}", item[f"robust_{key}"]) for item in result["robust"]]
    errors.append(_constant(result))
    powers = {printable(measure): 1} if "metric" in result else {measure: 1, "its root": 0.5}
    cells = [[name, *(f"{error**k:.5g}" for k in powers.values())] for name, error in errors if error is not None]
    weighted = f", weighted by {result['weight']}" if result["weight"] else ""
    heading = f"Error in {result['target']} on {counted(result['rows'], 'row')}{weighted}."
    if result["robust"]:
        shape = "an ellipsoid" if result["norm"] == "ellipsoid" else f"l-{float(result['norm']):g}"
        heading += f" The attack is {shape}, with gamma in {result['gamma_unit']}."
    sections = [printable(heading), aligned(cells, ["", *powers])]
    if "intervals" in result:
        sections.append(_intervals(result))
    if result["upper_bound"]:
        sections.append(UPPER_BOUNDS)
    return "\n\n".join(sections)


def _intervals(result: dict[str, Any]) -> str:
    formats = {"half_width": ".5g", "clean_coverage": ".1%", "attacked_coverage": ".1%"}
    cells = [
        [f"at gamma {item['gamma']:.4g}", *(format(item[key], form) for key, form in formats.items())]
        for item in result["intervals"]
    ]
    columns = ["half-width", "coverage, clean", "coverage, attacked"]
    if result["upper_bound"]:
        columns = ["mean half-width", "coverage, clean", "coverage, attacked, at least"]
    return aligned(cells, [f"{100 * result['coverage']:g}% interval", *columns])
