"""cvxreg path: the coefficients at many radii."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np
from tabulate import tabulate

from cvxreg.cli.inputs import call, chosen_loss, given, to_train
from cvxreg.cli.messages import printable, say, write_output
from cvxreg.cli.outputs import write_picture
from cvxreg.estimators.path import regularization_path
from cvxreg.io.names import listing
from cvxreg.pipeline.training import estimator
from cvxreg.plots import plot_path


def run(options: Namespace) -> None:
    model = call(estimator, options, chosen_loss(options.loss, options)).set_params(**given(options, "norm"))
    pipeline, data = to_train(options, model)
    scaled = pipeline.scaled_to(data)
    rows, names = scaled.scaled_rows(data), list(scaled[0].get_feature_names_out())
    gammas = options.gamma and sorted(set(options.gamma), reverse=True)
    path = regularization_path(scaled[-1], rows.X, rows.y, gammas, sample_weight=rows.weights, progress=True)
    say("note", f"Gamma is in {pipeline.gamma_unit}.")
    if options.plot:
        effects = replace(path, coefs=path.coefs * scaled.target_scale)
        labels = {
            "title": f"Coefficients for {data.roles.target}",
            "xlabel": f"training radius, in {pipeline.gamma_unit}",
            "ylabel": "effect of one standard deviation" if pipeline.standardized else "coefficient",
        }
        labels["ylabel"] += ", on w'x + b" if pipeline.link else ""
        write_picture(options.plot, (partial(plot_path, effects, names=names, **given(options, "top")), labels))
    lines, seen = [], np.zeros(len(names), dtype=bool)
    for gamma, coef in zip(path.gammas, path.coefs, strict=True):
        entering = sorted(np.flatnonzero((coef != 0) & ~seen), key=(-np.abs(coef)).__getitem__)
        seen |= coef != 0
        newcomers = listing([printable(names[j]) for j in entering], quote=False, most=3)
        lines.append((f"{gamma:.4g}", np.count_nonzero(coef), newcomers))
    write_output(tabulate(lines, ("gamma", "not zero", "entering"), disable_numparse=True) + "\n")
