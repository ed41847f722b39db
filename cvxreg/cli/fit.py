"""cvxreg fit: train, calibrate, save, and report in the data's own units."""

import copy
import math
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cvxreg import plots
from cvxreg.base.arrays import Array
from cvxreg.cli.fit_report import aims_at_centre, note_extremes, report
from cvxreg.cli.inputs import training_data
from cvxreg.cli.messages import solver_progress
from cvxreg.cli.outputs import Panel, check_outputs, radius_unit, write_panels, write_rows
from cvxreg.cli.training import ball, check_tau, chosen_loss, estimator, preprocessor
from cvxreg.io.dataset import Dataset
from cvxreg.losses import Loss, Squared
from cvxreg.metrics.errors import robust_loss
from cvxreg.model_file import save_model
from cvxreg.pipeline.recipe import Recipe, calibrate, hold_out
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import TablePipeline

_FOLDS = 5
_CALIBRATION_SIZE = 0.25


def run(options: Namespace) -> None:
    check_outputs(options)
    _check_options(options)
    loss = chosen_loss(options)
    data = training_data(options)
    named_ball = ball(options, data)
    if options.coverage:
        data, held_out = hold_out(data, options.calibration_size or _CALIBRATION_SIZE, options.seed, options.coverage)
    splits = Splits(options.folds or _FOLDS, data.roles.split_by, seed=options.seed)
    model = partial(estimator, options.method, loss, options.tau)
    settings = _settings(options, loss, splits)
    recipe = Recipe(preprocessor(options, data), model(**settings), **named_ball)
    tuned = "cv" in settings
    validated = tuned or _asks_for_folds(options) or (options.gamma is None and len(data.y) >= _FOLDS)
    if validated:
        splits.split(data.y, groups=data.groups)  # too few rows or groups should stop the run before it starts
    with nullcontext() if tuned else solver_progress():
        pipeline = recipe.fit(data)
    if options.coverage:
        calibrate(pipeline, held_out, options.coverage)
    if options.output:
        save_model(pipeline, options.output)
    predicted = None
    if validated:
        chosen = model(gamma=pipeline[-1].gamma_, norm=pipeline.norm) if tuned else recipe.estimator
        predicted = replace(recipe, estimator=chosen).out_of_fold(data, splits, n_jobs=options.jobs)
        _write_validation(pipeline, data, predicted, options)
    print(report(pipeline, recipe, data, splits, predicted, options))
    note_extremes(pipeline[-1])


def _check_options(options: Namespace) -> None:
    check_tau(options)
    several = len(set(options.norm)) > 1
    if options.tune_for and options.gamma not in (None, "cv") and not several:
        raise ValueError("--tune-for guides the choice of gamma, so it cannot go with --gamma.")
    if several and options.gamma == "auto":
        raise ValueError("Several norms are compared by cross-validation, so they cannot go with --gamma auto.")
    if options.calibration_size and not options.coverage:
        raise ValueError("--calibration-size needs --coverage.")


def _asks_for_folds(options: Namespace) -> bool:
    return any((options.folds, options.group, options.order, options.out_of_fold, options.plot))


def _settings(options: Namespace, loss: Loss, splits: Splits) -> dict[str, Any]:
    """The estimator's radius and norm, or how cross-validation is to choose them."""
    norms = list(dict.fromkeys(options.norm)) or [math.inf]
    gamma = 1.0 if options.gamma is None and options.tolerance and not options.tune_for else options.gamma
    if gamma not in (None, "cv") and len(norms) == 1:
        return {"gamma": gamma, "norm": norms[0]}
    # Every candidate meets one attack, in the first norm, or their scores would not compare.
    scoring = _Score(Squared() if aims_at_centre(loss) else loss, options.tune_for, norms[0])
    search = {"cv": splits, "scoring": scoring, "n_jobs": options.jobs, "progress": True}
    radii = {} if gamma in (None, "cv") else {"gammas": [gamma]}
    return search | radii | {"norm": norms if len(norms) > 1 else norms[0]}


@dataclass(frozen=True)
class _Score:
    """Minus the mean `loss` under a fixed attack."""

    loss: Loss
    gamma: float
    norm: float

    def __call__(self, model: Any, Z: Array, y: Array, sample_weight: Any = None) -> float:
        return -robust_loss(model, Z, y, self.loss, gamma=self.gamma, norm=self.norm, sample_weight=sample_weight)


def _write_validation(pipeline: TablePipeline, data: Dataset, predicted: Array, options: Namespace) -> None:
    if options.out_of_fold:
        table = pd.DataFrame({"observed": data.y, "prediction": predicted})
        if data.ids is None:
            write_rows(table, "row", data.X.index.get_level_values(0), options.out_of_fold)
        else:
            write_rows(table, "IID" if pipeline[0].alleles_ else data.roles.id, data.ids, options.out_of_fold)
    if options.plot:
        tested = ~np.isnan(predicted)
        scatter = partial(plots.plot_predictions, data.y[tested], predicted[tested])
        panels: list[Panel] = [(scatter, {"title": f"{data.roles.target}, out of fold"})]
        if hasattr(pipeline[-1], "cv_scores_"):
            panels.insert(0, _curve(pipeline))
        write_panels(panels, options.plot)


def _curve(pipeline: TablePipeline) -> Panel:
    training = pipeline.training
    model = copy.copy(pipeline[-1])
    labels = {
        "title": "Cross-validation",
        "xlabel": f"training radius, in {radius_unit(training.standardized, training.tolerances)}",
        "ylabel": "mean loss" + (", of the standardised target" if training.standardized else ""),
    }
    if aims_at_centre(model.loss):
        model.cv_scores_ = model.cv_scores_ * training.target_scale**2
        labels["ylabel"] = "mean squared error"
    return partial(plots.plot_cv, model), labels
