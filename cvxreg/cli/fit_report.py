"""What cvxreg fit prints."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from tabulate import tabulate

from cvxreg.base.arrays import Array
from cvxreg.cli.inputs import call
from cvxreg.cli.messages import printable, say, write_output
from cvxreg.cli.outputs import aligned, error_name
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted, listing
from cvxreg.losses import Loss, Squared
from cvxreg.losses.prediction import Link, linked
from cvxreg.pipeline.evaluation import beats_a_constant, constant_error, mean_error, own_error
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import FEATURE_SPACE, TablePipeline, UnderAttack

Lines = Iterator[tuple[str, str]]


def report(pipeline: TablePipeline, data: Dataset, splits: Splits, predicted: Array | None, options: Namespace) -> None:
    """Print it. `predicted` holds the linear predictions out of fold, if there are any."""
    error, _ = own_error(pipeline)
    attack = pipeline.attack(pipeline.held_out_features(data))
    heading = "M" + error_name(error)[1:]
    if type(error) is Squared:
        heading += f", in the units of {data.roles.target} squared"
    sections = [
        _plain(_settings(pipeline, data, splits, options)),
        f"{printable(heading)}\n{_plain(_errors(pipeline, data, attack, options.tune_for))}",
    ]
    where, p = ("on its training rows", attack.prediction) if predicted is None else ("out of fold", predicted)
    rows = np.intersect1d(data.weighted_rows, np.flatnonzero(~np.isnan(p)))
    tested, p = data.take(rows), p[rows]
    if predicted is not None:
        kinds = {None: "shuffled", "group": f"by {data.roles.group}", "order": f"forward in {data.roles.order}"}
        heading = f"Out of fold, on {counted(len(p), 'row')} ({splits.n_splits} folds, {kinds[splits.by]})"
        sections.append(f"{printable(heading)}\n{_plain(_out_of_fold(tested, p, pipeline.link, error))}")
    if pipeline.is_linear:
        sections.append(call(_coefficients, options, pipeline))
    saved = f"Saved the model to {options.output}." if options.output else "Not saved: pass -o model.json to keep it."
    write_output("\n\n".join([*sections, saved]) + "\n")
    if len(p) and not beats_a_constant(tested, error, pipeline.link, p):
        say(
            "note",
            f"The model is no better than {_constant(error)}: {where}, it saves less than 1% of that one's error.",
        )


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
    ball = pipeline[-1]._region(1.0)
    if pipeline.ellipsoid is not None:
        return f"ellipsoid of the paired differences; {counted(int(np.sum(ball.radii == 0)), 'exact feature')}"
    attack = f"l-{ball.norm:g} norm"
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


def _errors(pipeline: TablePipeline, data: Dataset, attack: UnderAttack, tune_for: float | None) -> Lines:
    model, (error, unit) = pipeline[-1], own_error(pipeline)
    for kind, reach in (("clean", 0.0), (f"robust at gamma {attack.gamma:.4g}", attack.reach)):
        yield f"training, {kind}", f"{mean_error(data, error, pipeline.link, attack.prediction, reach):.5g}"
    if pipeline.search or hasattr(model, "cv"):
        score = pipeline.search.best_score_ if pipeline.search else model.cv_scores_.mean(axis=1).max()
        kind = f"robust at gamma {tune_for:.4g}" if tune_for else "clean"
        yield f"cross-validated, {kind}", f"{-score * unit:.5g}"
    yield f"always predicting {_constant(error)}", f"{constant_error(data, error):.5g}"


def _out_of_fold(data: Dataset, p: Array, link: Link, error: Loss) -> Lines:
    if not len(p):
        return
    if type(error) is not Squared:
        yield error_name(error), f"{mean_error(data, error, link, p):.5g}"
    mse = mean_error(data, Squared(), link, p)
    yield "RMSE", f"{np.sqrt(mse):.5g}"
    if np.ptp(data.y) and np.isfinite(mse):
        (y_variance, covariance), (_, variance) = np.cov(data.y, linked(link, p), aweights=data.weights, ddof=0)
        yield "R²", f"{1 - mse / y_variance:.3f}"
        if np.ptp(linked(link, p)):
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
