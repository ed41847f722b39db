"""cvxreg fit: train, calibrate, save, and report in the data's own units."""

import copy
from argparse import Namespace
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd

from cvxreg import plots
from cvxreg.base.arrays import Array
from cvxreg.cli.fit_report import report
from cvxreg.cli.inputs import call, chosen_loss, given, to_train
from cvxreg.cli.messages import solver_progress
from cvxreg.cli.outputs import Panel, error_name, write_picture, write_rows
from cvxreg.io.dataset import Dataset
from cvxreg.losses.prediction import linked
from cvxreg.model_file import save_model
from cvxreg.model_file.links import link_name
from cvxreg.pipeline.evaluation import own_error
from cvxreg.pipeline.splits import folds_of
from cvxreg.pipeline.table import FEATURE_SPACE, TablePipeline
from cvxreg.pipeline.training import calibrated, calibration_split, estimator, out_of_fold, with_search


def run(options: Namespace) -> None:
    pipeline, data = to_train(options, call(estimator, options, chosen_loss(options.loss, options)))
    if options.output:
        link_name(pipeline[-1].loss)  # a link that cannot be saved should stop the run before it starts
    if options.coverage:
        data, held_out = call(calibration_split, options, data)
    splits = call(folds_of, options, data)
    pipeline = call(with_search, options, pipeline, data, splits)
    tuned = hasattr(pipeline[-1], "cv")
    asked = given(options, "folds", "group", "order", "out_of_fold", "plot")
    validated = tuned or asked or (options.gamma is None and len(data.y) >= splits.n_splits)
    if validated:
        splits.split(data.y, groups=data.groups)  # too few rows or groups should stop the run before it starts
    with nullcontext() if tuned else solver_progress():
        pipeline = pipeline.train(data)
    if options.coverage:
        pipeline = calibrated(pipeline, held_out, options.coverage)
    if options.output:
        save_model(pipeline, options.output)
    predicted = None
    if validated:
        predicted = call(out_of_fold, options, pipeline, data, splits)
        _write_validation(pipeline, data, linked(pipeline.link, predicted), options)
    report(pipeline, data, splits, predicted, options)


def _write_validation(pipeline: TablePipeline, data: Dataset, predicted: Array, options: Namespace) -> None:
    if options.out_of_fold:
        table = pd.DataFrame({"observed": data.y, "prediction": predicted})
        labels = ("row", data.X.index.get_level_values(0)) if data.ids is None else (data.id_name, data.ids)
        write_rows(table, *labels, options.out_of_fold)
    if options.plot:
        tested = np.isfinite(predicted)
        scatter = partial(plots.plot_predictions, data.y[tested], predicted[tested])
        curves = [_curve(pipeline)] if pipeline.search or hasattr(pipeline[-1], "cv") else []
        write_picture(options.plot, *curves, (scatter, {"title": f"{data.roles.target}, out of fold"}))


def _curve(pipeline: TablePipeline) -> Panel:
    error, unit = own_error(pipeline)
    labels = {
        "title": "Cross-validation",
        "xlabel": f"training radius, in {pipeline.gamma_unit if pipeline.is_linear else FEATURE_SPACE}",
        "ylabel": error_name(error),
    }
    search = copy.copy(pipeline.search or pipeline[-1])
    if pipeline.is_linear:
        search.cv_scores_ = unit * search.cv_scores_
    else:
        labels["yscale"] = "log"  # a kernel that interpolates errs by orders of magnitude more than the best
        results = search.cv_results_
        search.cv_results_ = results | {name: unit * results[name] for name in results if name.startswith("split")}
    return partial(plots.plot_cv, search), labels
