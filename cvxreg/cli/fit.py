"""cvxreg fit: train, calibrate, save, and report in the data's own units."""

import copy
import math
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cvxreg import plots
from cvxreg.base.arrays import Array
from cvxreg.cli.fit_report import give_advice, report
from cvxreg.cli.inputs import training_data
from cvxreg.cli.messages import solver_progress
from cvxreg.cli.outputs import FEATURE_SPACE, Panel, check_outputs, error_name, write_panels, write_rows
from cvxreg.cli.training import (
    check_tau,
    chosen_loss,
    estimator,
    gamma_unit,
    has_measured_errors,
    kernel_estimator,
    recipe_of,
)
from cvxreg.estimators.grid import FULL
from cvxreg.estimators.search import PathSearchCV
from cvxreg.io.dataset import Dataset
from cvxreg.losses import Loss
from cvxreg.losses.lookup import target_loss
from cvxreg.metrics.errors import robust_scorer
from cvxreg.model_file import save_model
from cvxreg.pipeline.evaluation import own_error
from cvxreg.pipeline.recipe import Recipe, calibrate, hold_out
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import TablePipeline

_FOLDS = 5
_CALIBRATION_SIZE = 0.25
_EXACT_ROWS = 2000  # beyond these, a search on the whole kernel matrix takes many minutes
_COMPONENTS = 500


def run(options: Namespace) -> None:
    check_outputs(options)
    _check_options(options)
    loss = chosen_loss(options)
    data = training_data(options)
    splits = Splits(options.folds or _FOLDS, data.roles.split_by, seed=options.seed)
    model = partial(kernel_estimator if options.kernel else estimator, options.method, loss, options.tau)
    recipe = recipe_of(options, data, model())
    if options.coverage:
        data, held_out = hold_out(data, options.calibration_size or _CALIBRATION_SIZE, options.seed, options.coverage)
    if options.kernel:
        recipe = replace(recipe, estimator=_kernel_search(options, recipe, data, splits))
    else:
        recipe = replace(recipe, estimator=model(**_settings(options, loss, splits)))
    tuned = hasattr(recipe.estimator, "cv")
    validated = tuned or _asks_for_folds(options) or (options.gamma is None and len(data.y) >= _FOLDS)
    if validated:
        splits.split(data.y, groups=data.groups)  # too few rows or groups should stop the run before it starts
    with nullcontext() if tuned else solver_progress():
        pipeline = recipe.fit(data)
    _keep_measured_attack(pipeline[-1], options)
    if options.coverage:
        calibrate(pipeline, held_out, options.coverage)
    if options.output:
        save_model(pipeline, options.output)
    predicted = None
    if validated:
        chosen = recipe.estimator
        if options.kernel:
            chosen = clone(pipeline[-1])
        elif tuned:
            chosen = model(gamma=pipeline[-1].gamma_, norm=pipeline[-1].norm_)
        predicted = replace(recipe, estimator=chosen).out_of_fold(data, splits, n_jobs=options.jobs)
        _write_validation(pipeline, data, predicted, options)
    print(report(pipeline, recipe, data, splits, predicted, options))
    give_advice(pipeline, data, predicted, options)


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
    """The estimator's radius and norm, or how cross-validation is to choose them. The rest is left to its defaults."""
    norms = list(dict.fromkeys(options.norm))
    gamma = options.gamma
    if gamma is None and (options.tune_for or not has_measured_errors(options)):
        gamma = "cv"
    if options.tolerance:  # each column can be off by its whole tolerance
        gamma = 1.0 if gamma is None else gamma
        norms = norms or [math.inf]
    settings: dict[str, Any] = {"norm": norms if len(norms) > 1 else norms[0]} if norms else {}
    if gamma != "cv" and len(norms) < 2:
        return settings | {"gamma": gamma}
    if gamma != "cv":
        settings["gammas"] = [gamma]
    if options.tune_for:  # every candidate meets one attack, in the first norm, or their scores would not compare
        settings["scoring"] = robust_scorer(options.tune_for, *norms[:1], loss=target_loss(loss))
    return settings | _search(options, splits)


def _kernel_search(options: Namespace, recipe: Recipe, data: Dataset, splits: Splits) -> PathSearchCV:
    """Over the kernel's width, and over gamma unless it is given."""
    components = options.n_components or (_COMPONENTS if len(data.y) > _EXACT_ROWS else None)
    model = clone(recipe.estimator).set_params(
        kernel=options.kernel, n_components=components, random_state=options.seed
    )
    values = FULL if options.gamma in (None, "cv") else [options.gamma]
    return PathSearchCV(model, values=values, param_grid={"kernel_params__gamma": "auto"}, **_search(options, splits))


def _search(options: Namespace, splits: Splits) -> dict[str, Any]:
    return {"cv": splits, "n_jobs": options.jobs, "progress": True}


def _keep_measured_attack(model: Any, options: Namespace) -> None:
    """One tolerance or one typical error stays the attack when a rule or a search has chosen the training strength."""
    if not has_measured_errors(options) or options.tune_for or options.gamma not in ("cv", "auto"):
        return
    if model.attack_ is None:
        model.attack_ = {"gamma": 1.0, "norm": model._fitted_norm(), "budget": None}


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
        if options.kernel or hasattr(pipeline[-1], "cv_scores_"):
            panels.insert(0, _curve(pipeline, options))
        write_panels(panels, options.plot)


def _curve(pipeline: TablePipeline, options: Namespace) -> Panel:
    error, unit = own_error(pipeline[-1].loss, pipeline.training.target_scale)
    labels = {
        "title": "Cross-validation",
        "xlabel": f"training radius, in {FEATURE_SPACE if options.kernel else gamma_unit(options)}",
        "ylabel": error_name(error),
    }
    if options.kernel:
        labels["yscale"] = "log"  # a kernel that interpolates errs by orders of magnitude more than the best
        search = copy.copy(pipeline.search)
        results = search.cv_results_
        search.cv_results_ = results | {name: unit * results[name] for name in results if name.startswith("split")}
    else:
        search = copy.copy(pipeline[-1])
        search.cv_scores_ = unit * search.cv_scores_
    return partial(plots.plot_cv, search), labels
