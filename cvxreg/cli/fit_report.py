"""What cvxreg fit prints."""

from argparse import Namespace

import numpy as np
from sklearn.metrics import r2_score, root_mean_squared_error
from tabulate import tabulate

from cvxreg.base.arrays import Array
from cvxreg.cli.messages import note, printable
from cvxreg.cli.outputs import FEATURE_SPACE, error_name
from cvxreg.cli.training import gamma_unit, has_measured_errors
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted, listing
from cvxreg.losses import Loss, Squared
from cvxreg.pipeline.evaluation import Errors, beats_a_constant, constant_error, own_error, tested_rows
from cvxreg.pipeline.recipe import Recipe, held_out_features
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import TablePipeline

Lines = list[tuple[str, str]]


def report(
    pipeline: TablePipeline, recipe: Recipe, data: Dataset, splits: Splits, predicted: Array | None, options: Namespace
) -> str:
    error, _ = own_error(pipeline[-1].loss, pipeline.training.target_scale)
    heading = "M" + error_name(error)[1:]
    if type(error) is Squared:
        heading += f", in the units of {data.roles.target} squared"
    errors = [(name, f"{value:.5g}") for name, value in _errors(pipeline, data, options.tune_for).items()]
    sections = (
        _plain(_settings(pipeline, recipe, data, splits, options)),
        f"{printable(heading)}\n{_plain(errors)}",
        "" if predicted is None else _out_of_fold(*tested_rows(data, predicted), splits, error),
        "" if options.kernel else _coefficients(pipeline, options.top),
        f"Saved the model to {options.output}." if options.output else "Not saved: pass -o model.json to keep it.",
    )
    return "\n\n".join(filter(None, sections))


def give_advice(pipeline: TablePipeline, data: Dataset, predicted: Array | None, options: Namespace) -> None:
    model = pipeline[-1]
    if not options.kernel and not model.coef_.any():
        note("Every coefficient is 0: at this gamma, no feature helps more than an attack on it hurts.")
    where = "out of fold"
    if predicted is None:
        where = "on its training rows"
        predicted = model.predict(held_out_features(pipeline[0], data))
    error, _ = own_error(model.loss, pipeline.training.target_scale)
    data, predicted = tested_rows(data, predicted)
    if len(predicted) and not beats_a_constant(data, predicted, error):
        note(f"The model is no better than {_constant(error)}: {where}, it saves less than 1% of that one's error.")
        if options.tolerance:
            note(
                "--tolerance lets every column err by itself. If the errors go together, as when a baseline shifts "
                "or an instrument is replaced, learn them from samples measured twice with --paired FIRST SECOND."
            )


def _constant(error: Loss) -> str:
    return "the mean" if type(error) is Squared else "the best constant"


def _settings(pipeline: TablePipeline, recipe: Recipe, data: Dataset, splits: Splits, options: Namespace) -> Lines:
    model = pipeline[-1]
    search = f", chosen by {splits.n_splits}-fold cross-validation"
    features = counted(model.n_features_in_, "feature")
    lines = [
        ("data", f"{counted(len(data.y), 'row')} and {features} from {options.data}"),
        ("target", f"{data.roles.target}" + (f", weighted by {data.roles.weight}" if data.roles.weight else "")),
        ("scaling", _scaling(options)),
        ("method", options.method + (f", tau {model.tau:g}" if options.method == "smooth" else "")),
        ("loss", repr(model.loss)),
    ]
    if options.kernel:
        lines += _kernel(pipeline, search, options)
    else:
        origin = search if len(set(getattr(model, "gammas_", ()))) > 1 else ""
        origin += ", by the noise-free rule" if options.gamma == "auto" else ""
        lines.append(("gamma", f"{model.gamma_:.4g}{origin}"))
        if len(set(getattr(model, "norms_", ()))) > 1:
            lines.append(("norm", f"l-{model.norm_:g}{search}"))
        size = "" if pipeline.attack_gamma == model.gamma_ else f"gamma {pipeline.attack_gamma:.4g}, in the "
        lines.append(("attack", size + _attack(pipeline, recipe, data)))
    limits = [f"{name} from {low:g} to {high:g}" for name, (low, high) in (recipe.bounds or {}).items()]
    if recipe.positive:
        limits.insert(0, "every coefficient 0 or more")
    if limits:
        lines.append(("bounds", listing(limits, quote=False, most=12)))
    lines.append(("solver", f"{model.solver_}, duality gap {model.duality_gap_:.1e}"))
    if calibration := pipeline.training.calibration:
        width = f"± {calibration.quantile:.5g} beyond the range under attack"
        rows = counted(calibration.rows, "further row")
        lines.append(("interval", f"{100 * calibration.coverage:g}%: {width}, calibrated on {rows}"))
    return lines


def _kernel(pipeline: TablePipeline, search: str, options: Namespace) -> Lines:
    model = pipeline[-1]
    return [
        ("kernel", f"exp(-{model.kernel_params_['gamma']:.4g} |x - x'|²){search}"),
        ("centres", counted(len(model.dual_coef_), "training row") + (", at random" if model.n_components else "")),
        ("gamma", f"{model.gamma:.4g}" + (search if options.gamma in (None, "cv") else "")),
        ("attack", f"l-2 norm, in {FEATURE_SPACE}"),
    ]


def _attack(pipeline: TablePipeline, recipe: Recipe, data: Dataset) -> str:
    if recipe.ellipsoid is not None:
        exact = counted(int(np.sum(pipeline[-1]._region(1.0).radii == 0)), "exact feature")
        return f"ellipsoid of the paired differences; {exact}"
    attack = f"l-{pipeline.norm:g} norm"
    if recipe.tolerances:
        pairs = [f"{name} ± {value:g}" for name, value in recipe.tolerances.items() if value]
        exact_columns = counted(data.X.shape[1] - len(pairs), "exact column")
        return f"{attack}; tolerances {listing(pairs, quote=False, most=12) or 'all 0'}; {exact_columns}"
    return attack + "".join(f"; {name} x {factor:g}" for name, factor in (recipe.factors or {}).items())


def _scaling(options: Namespace) -> str:
    if has_measured_errors(options):
        scaling = "target standardised, so the loss's parameters are in standard deviations;"
        return f"{scaling if options.standardize else 'none:'} gamma counts {gamma_unit(options)}"
    if not options.standardize:
        return "none" if options.kernel else "none: gamma is in the data's units"
    in_deviations = "the loss's parameters" if options.kernel else "gamma and the loss's parameters"
    return f"features and target standardised, so {in_deviations} are in standard deviations"


def _errors(pipeline: TablePipeline, data: Dataset, tune_for: float) -> dict[str, float]:
    model = pipeline[-1]
    prediction, reach = pipeline.under_attack(held_out_features(pipeline[0], data), None, None, None)
    gamma = model.gamma if pipeline.search else pipeline.attack_gamma
    error, unit = own_error(model.loss, pipeline.training.target_scale)
    errors = {
        "training, clean": Errors.of(data, prediction).mean(error),
        f"training, robust at gamma {gamma:.4g}": Errors.of(data, prediction, reach).mean(error),
    }
    if pipeline.search or hasattr(model, "cv_scores_"):
        score = pipeline.search.best_score_ if pipeline.search else model.cv_scores_.mean(axis=1).max()
        kind = f"robust at gamma {tune_for:.4g}" if tune_for else "clean"
        errors[f"cross-validated, {kind}"] = -score * unit
    return errors | {f"always predicting {_constant(error)}": constant_error(data, error)}


def _out_of_fold(data: Dataset, predicted: Array, splits: Splits, error: Loss) -> str:
    y, weights = data.y, data.weights
    lines = []
    if len(y) and type(error) is not Squared:
        lines.append((error_name(error), f"{Errors.of(data, predicted).mean(error):.5g}"))
    if len(y):
        lines.append(("RMSE", f"{root_mean_squared_error(y, predicted, sample_weight=weights):.5g}"))
    if len(set(y)) > 1:
        lines.append(("R²", f"{r2_score(y, predicted, sample_weight=weights):.3f}"))
    if len(set(y)) > 1 and np.ptp(predicted):
        (y_variance, covariance), (_, variance) = np.cov(y, predicted, aweights=weights)
        lines.append(("correlation", f"{covariance / np.sqrt(y_variance) / np.sqrt(variance):.3f}"))
    kind = {None: "shuffled", "group": f"by {data.roles.group}", "order": f"forward in {data.roles.order}"}[splits.by]
    return (
        printable(f"Out of fold, on {counted(len(y), 'row')} ({splits.n_splits} folds, {kind})") + f"\n{_plain(lines)}"
    )


def _coefficients(pipeline: TablePipeline, top: int) -> str:
    """Ranked by effect per standard deviation, since raw coefficients in different units do not compare."""
    preprocessor, model = pipeline
    effects = model.coef_ * preprocessor.scales_
    count = np.count_nonzero(model.coef_)
    alleles = preprocessor.alleles_
    names = [
        f"{name} ({alleles[name][0]})" if name in alleles else name for name in preprocessor.get_feature_names_out()
    ]
    rows = [
        (printable(names[j]), f"{model.coef_[j]:.6g}", f"{effects[j]:.4g}")
        for j in np.argsort(-np.abs(effects), kind="stable")[: min(top, count)]
    ]
    table = tabulate(
        [*rows, ("(intercept)", f"{model.intercept_:.6g}", "")],
        ("variant (counted allele)" if alleles else "feature", "coefficient", "effect of 1 sd"),
        disable_numparse=True,
        colalign=("left", "right", "right"),
    )
    return f"Largest coefficients, in the data's own units ({count:,} of {len(names):,} are not zero)\n{table}"


def _plain(rows: Lines) -> str:
    return tabulate([tuple(map(printable, row)) for row in rows], tablefmt="plain", disable_numparse=True)
