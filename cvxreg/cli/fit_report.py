"""What cvxreg fit prints."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import r2_score, root_mean_squared_error
from tabulate import tabulate

from cvxreg.base.arrays import Array
from cvxreg.cli.inputs import call
from cvxreg.cli.messages import printable
from cvxreg.cli.outputs import aligned, error_name
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted, listing
from cvxreg.losses import Loss, Squared
from cvxreg.losses.prediction import Link, linked
from cvxreg.pipeline.evaluation import beats_a_constant, constant_error, mean_error, own_error
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import FEATURE_SPACE, TablePipeline

Lines = Iterator[tuple[str, str]]


def report(pipeline: TablePipeline, data: Dataset, splits: Splits, predicted: Array | None, options: Namespace) -> str:
    error, _ = own_error(pipeline)
    heading = "M" + error_name(error)[1:]
    if type(error) is Squared:
        heading += f", in the units of {data.roles.target} squared"
    sections = [
        _plain(_settings(pipeline, data, splits, options)),
        f"{printable(heading)}\n{_plain(_errors(pipeline, data, options.tune_for))}",
    ]
    if predicted is not None:
        tested, predicted = _tested_rows(data, predicted)
        kind = {None: "shuffled", "group": f"by {data.roles.group}", "order": f"forward in {data.roles.order}"}[
            splits.by
        ]
        heading = f"Out of fold, on {counted(len(predicted), 'row')} ({splits.n_splits} folds, {kind})"
        sections.append(f"{printable(heading)}\n{_plain(_out_of_fold(tested, predicted, pipeline.link, error))}")
    if pipeline.is_linear:
        sections.append(call(_coefficients, options, pipeline))
    saved = f"Saved the model to {options.output}." if options.output else "Not saved: pass -o model.json to keep it."
    return "\n\n".join([*sections, saved])


def advice(pipeline: TablePipeline, data: Dataset, predicted: Array | None) -> Iterator[str]:
    where = "out of fold"
    if predicted is None:
        where, predicted = "on its training rows", pipeline[-1]._linear_prediction(pipeline.held_out_features(data))
    error, _ = own_error(pipeline)
    data, predicted = _tested_rows(data, predicted)
    if len(predicted) and not beats_a_constant(data, error, pipeline.link, predicted):
        yield f"The model is no better than {_constant(error)}: {where}, it saves less than 1% of that one's error."


def _tested_rows(data: Dataset, predicted: Array) -> tuple[Dataset, Array]:
    """The rows of positive weight that have a prediction, and those predictions."""
    rows = np.intersect1d(data.weighted_rows, np.flatnonzero(~np.isnan(predicted)))
    return data.take(rows), predicted[rows]


def _constant(error: Loss) -> str:
    return "the mean" if type(error) is Squared else "the best constant"


def _settings(pipeline: TablePipeline, data: Dataset, splits: Splits, options: Namespace) -> Lines:
    model = pipeline[-1]
    search = f", chosen by {splits.n_splits}-fold cross-validation"
    if pipeline.search and pipeline.search.n_splits_ < splits.n_splits:
        search = f", chosen on {pipeline.search.n_splits_} of {splits.n_splits} folds"
    yield "data", f"{counted(len(data.y), 'row')} and {counted(model.n_features_in_, 'feature')} from {options.data}"
    yield "target", f"{data.roles.target}" + (f", weighted by {data.roles.weight}" if data.roles.weight else "")
    yield "scaling", _scaling(pipeline)
    yield "method", f"smooth, tau {model.tau:g}" if hasattr(model, "tau") else "adversarial"
    yield "loss", repr(model.loss)
    if pipeline.is_linear:
        origin = search if len(set(getattr(model, "gammas_", ()))) > 1 else ""
        yield "gamma", f"{model.gamma_:.4g}{', by the noise-free rule' if options.gamma == 'auto' else origin}"
        if len(set(getattr(model, "norms_", ()))) > 1:
            yield "norm", f"l-{model.norm_:g}{search}"
        size = "" if pipeline.attack_gamma == model.gamma_ else f"gamma {pipeline.attack_gamma:.4g}, in the "
        yield "attack", size + _attack(pipeline)
    else:
        yield "kernel", f"exp(-{model.kernel_params_['gamma']:.4g} |x - x'|²){search}"
        yield "centres", counted(len(model.dual_coef_), "training row") + (", at random" if model.n_components else "")
        yield "gamma", f"{model.gamma:.4g}" + (search if options.gamma in (None, "cv") else "")
        yield "attack", f"l-2 norm, in {FEATURE_SPACE}"
    limits = ["every coefficient 0 or more"] if pipeline.positive else []
    limits += [f"{name} from {low:g} to {high:g}" for name, (low, high) in (pipeline.bounds or {}).items()]
    if limits:
        yield "bounds", listing(limits, quote=False, most=12)
    yield "solver", f"{model.solver_}, duality gap {model.duality_gap_:.1e}"
    if calibration := pipeline.calibration:
        width = f"± {calibration['quantile']:.5g} beyond the range under attack"
        rows = counted(calibration["rows"], "further row")
        yield "interval", f"{100 * calibration['coverage']:g}%: {width}, calibrated on {rows}"


def _attack(pipeline: TablePipeline) -> str:
    if pipeline.ellipsoid is not None:
        exact = counted(int(np.sum(pipeline[-1]._region(1.0).radii == 0)), "exact feature")
        return f"ellipsoid of the paired differences; {exact}"
    attack = f"l-{pipeline.attack_norm():g} norm"
    if pipeline.tolerances:
        pairs = [f"{name} ± {value:g}" for name, value in pipeline.tolerances.items() if value]
        exact = counted(len(pipeline.columns) - len(pairs), "exact column")
        return f"{attack}; tolerances {listing(pairs, quote=False, most=12) or 'all 0'}; {exact}"
    return attack + "".join(f"; {name} x {factor:g}" for name, factor in (pipeline.factors or {}).items())


def _scaling(pipeline: TablePipeline) -> str:
    if pipeline.sees_y and pipeline.standardized:
        unit = f"; gamma counts {pipeline.gamma_unit}" if pipeline.is_linear else ""
        return f"features standardised, and the target left in its own units{unit}"
    if pipeline.has_measured_errors:
        scaling = "target standardised, so the loss's parameters are in standard deviations;"
        return f"{scaling if pipeline.standardized else 'none:'} gamma counts {pipeline.gamma_unit}"
    if not pipeline.standardized:
        return "none: gamma is in the data's units" if pipeline.is_linear else "none"
    in_deviations = "gamma and the loss's parameters" if pipeline.is_linear else "the loss's parameters"
    return f"features and target standardised, so {in_deviations} are in standard deviations"


def _errors(pipeline: TablePipeline, data: Dataset, tune_for: float | None) -> Lines:
    model = pipeline[-1]
    prediction, reach = pipeline.under_attack(pipeline.held_out_features(data))
    gamma = pipeline.attack_gamma if pipeline.is_linear else model.gamma
    error, unit = own_error(pipeline)
    yield "training, clean", f"{mean_error(data, error, pipeline.link, prediction):.5g}"
    yield f"training, robust at gamma {gamma:.4g}", f"{mean_error(data, error, pipeline.link, prediction, reach):.5g}"
    if pipeline.search or hasattr(model, "cv"):
        score = pipeline.search.best_score_ if pipeline.search else model.cv_scores_.mean(axis=1).max()
        kind = f"robust at gamma {tune_for:.4g}" if tune_for else "clean"
        yield f"cross-validated, {kind}", f"{-score * unit:.5g}"
    yield f"always predicting {_constant(error)}", f"{constant_error(data, error):.5g}"


def _out_of_fold(data: Dataset, p: Array, link: Link, error: Loss) -> Lines:
    y, weights, predicted = data.y, data.weights, linked(link, p)
    if len(y) and type(error) is not Squared:
        yield error_name(error), f"{mean_error(data, error, link, p):.5g}"
    if len(y):
        yield "RMSE", f"{root_mean_squared_error(y, predicted, sample_weight=weights):.5g}"
    if len(set(y)) > 1:
        yield "R²", f"{r2_score(y, predicted, sample_weight=weights):.3f}"
    if len(set(y)) > 1 and np.ptp(predicted):
        (y_variance, covariance), (_, variance) = np.cov(y, predicted, aweights=weights)
        yield "correlation", f"{covariance / np.sqrt(y_variance) / np.sqrt(variance):.3f}"


def _coefficients(pipeline: TablePipeline, *, top: int = 10) -> str:
    """Ranked by effect per standard deviation, since raw coefficients in different units do not compare."""
    preprocessor, model = pipeline
    effects = model.coef_ * preprocessor.scales_
    count = np.count_nonzero(model.coef_)
    alleles, names = preprocessor.alleles_, preprocessor.get_feature_names_out()
    rows = []
    for j in np.argsort(-np.abs(effects), kind="stable")[: min(top, count)]:
        name = f"{names[j]} ({alleles[names[j]][0]})" if names[j] in alleles else names[j]
        rows.append([printable(name), f"{model.coef_[j]:.6g}", f"{effects[j]:.4g}"])
    header = ["variant (counted allele)" if alleles else "feature", "coefficient", "effect of 1 sd"]
    table = aligned([*rows, ["(intercept)", f"{model.intercept_:.6g}", ""]], header)
    of = " of w'x + b, behind the loss's link" if pipeline.link else ""
    return f"Largest coefficients{of}, in the data's own units ({count:,} of {len(names):,} are not zero)\n{table}"


def _plain(rows: Lines) -> str:
    return tabulate([tuple(map(printable, row)) for row in rows], tablefmt="plain", disable_numparse=True)
