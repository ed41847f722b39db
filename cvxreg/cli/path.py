"""cvxreg path: the coefficients at many radii."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np
from tabulate import tabulate

from cvxreg.cli.inputs import training_data
from cvxreg.cli.messages import note, printable
from cvxreg.cli.outputs import check_outputs, write_picture
from cvxreg.cli.training import check_tau, chosen_loss, estimator, gamma_unit, recipe_of
from cvxreg.estimators.path import regularization_path
from cvxreg.io.names import listing
from cvxreg.plots import plot_path


def run(options: Namespace) -> None:
    check_outputs(options)
    check_tau(options)
    model = estimator(options.method, chosen_loss(options), options.tau, norm=options.norm)
    data = training_data(options)
    scaled = recipe_of(options, data, model).scale(data)
    names = scaled.preprocessor.get_feature_names_out()
    unit = gamma_unit(options)
    gammas = sorted(set(options.gamma), reverse=True) or None
    path = regularization_path(scaled.estimator, scaled.Z, scaled.y, gammas, sample_weight=data.weights, progress=True)
    note(f"Gamma is in {unit}.")
    if options.plot:
        draw = partial(
            plot_path, replace(path, coefs=path.coefs * scaled.target_scale), names=list(names), top=options.top
        )
        ylabel = "effect of one standard deviation" if options.standardize else "coefficient"
        write_picture(
            draw,
            options.plot,
            f"Coefficients for {data.roles.target}",
            xlabel=f"training radius, in {unit}",
            ylabel=ylabel,
        )
    rows, seen = [], np.zeros(len(names), dtype=bool)
    for gamma, coef in zip(path.gammas, path.coefs, strict=True):
        entering = sorted(np.flatnonzero((coef != 0) & ~seen), key=(-np.abs(coef)).__getitem__)
        seen |= coef != 0
        newcomers = listing([printable(names[j]) for j in entering], quote=False, most=3)
        rows.append((f"{gamma:.4g}", np.count_nonzero(coef), newcomers))
    print(tabulate(rows, ("gamma", "not zero", "entering"), disable_numparse=True))
