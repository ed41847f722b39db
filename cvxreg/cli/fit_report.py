"""What cvxreg fit prints."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.metrics import r2_score, root_mean_squared_error
from tabulate import tabulate

from cvxreg.base.arrays import Array
from cvxreg.cli.messages import note, printable
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted, listing
from cvxreg.losses import Loss
from cvxreg.metrics.errors import robust_mse
from cvxreg.pipeline.recipe import Recipe, held_out_features
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import TablePipeline

Lines = list[tuple[str, str]]


def report(
    pipeline: TablePipeline, recipe: Recipe, data: Dataset, splits: Splits, predicted: Array | None, options: Namespace
) -> str:
    sections = (
        _plain(_settings(pipeline, recipe, data, splits, options)),
        f"Mean squared error, in the units of {printable(data.roles.target or '')} squared\n"
        + _plain([(name, f"{error:.5g}") for name, error in _errors(pipeline, data, options.tune_for).items()]),
        "" if predicted is None else _out_of_fold(data, predicted, splits),
        _coefficients(pipeline, options.top),
        f"Saved the model to {options.output}." if options.output else "Not saved: pass -o model.json to keep it.",
    )
    return "\n\n".join(filter(None, sections))


def aims_at_centre(loss: Loss) -> bool:
    """If not, squared error is no guide to gamma: it rewards a quantile fit for missing its quantile."""
    return loss.skew == 1


def note_extremes(model: Any) -> None:
    if not model.coef_.any():
        note("Every coefficient is 0: at this gamma, no feature helps more than an attack on it hurts.")
    elif len(set(getattr(model, "gammas_", ()))) > 1 and model.gamma_ == model.gammas_.min():
        note("The smallest gamma tried was the best. For a model that withstands attack, pass --tune-for or --gamma.")


def _settings(pipeline: TablePipeline, recipe: Recipe, data: Dataset, splits: Splits, options: Namespace) -> Lines:
    model = pipeline[-1]
    search = f", chosen by {splits.n_splits}-fold cross-validation"
    search += "" if aims_at_centre(model.loss) else " of this loss"
    origin = search if len(set(getattr(model, "gammas_", ()))) > 1 else ""
    origin += ", by the noise-free rule" if options.gamma == "auto" else ""
    attack = f"l-{pipeline.norm:g} norm" + (search if len(set(options.norm)) > 1 else "")
    if recipe.tolerances:
        pairs = [f"{name} ± {value:g}" for name, value in recipe.tolerances.items() if value]
        exact = counted(data.X.shape[1] - len(pairs), "exact column")
        attack += f"; tolerances {listing(pairs, quote=False, most=12) or 'all 0'}; {exact}"
    elif recipe.factors:
        factors = [f"; {name} x {factor:g}" for name, factor in recipe.factors.items()]
        attack += "".join(factors)
    lines = [
        ("data", f"{counted(len(data.y), 'row')} and {counted(len(model.coef_), 'feature')} from {options.data}"),
        ("target", f"{data.roles.target}" + (f", weighted by {data.roles.weight}" if data.roles.weight else "")),
        ("scaling", _scaling(options.standardize, bool(recipe.tolerances))),
        ("method", options.method + (f", tau {model.tau:g}" if options.method == "smooth" else "")),
        ("loss", repr(model.loss)),
        ("gamma", f"{model.gamma_:.4g}{origin}"),
        ("attack", attack),
        ("solver", f"{model.solver_}, duality gap {model.duality_gap_:.1e}"),
    ]
    if calibration := pipeline.training.calibration:
        width = f"± {calibration.quantile:.5g} beyond the range under attack"
        rows = counted(calibration.rows, "further row")
        lines.append(("interval", f"{100 * calibration.coverage:g}%: {width}, calibrated on {rows}"))
    return lines


def _scaling(standardized: bool, tolerances: bool) -> str:
    if not standardized:
        return "none: gamma counts tolerances" if tolerances else "none: gamma is in the data's units"
    if tolerances:
        return "target standardised, so the loss's parameters are in standard deviations; gamma counts tolerances"
    return "features and target standardised, so gamma and the loss's parameters are in standard deviations"


def _errors(pipeline: TablePipeline, data: Dataset, tune_for: float) -> dict[str, float]:
    model = pipeline[-1]
    X = held_out_features(pipeline[0], data)
    errors = {
        "training, clean": robust_mse(model, X, data.y, gamma=0, sample_weight=data.weights),
        f"training, robust at gamma {model.gamma_:.4g}": robust_mse(model, X, data.y, sample_weight=data.weights),
    }
    if hasattr(model, "cv_scores_") and aims_at_centre(model.loss):
        kind = f"robust at gamma {tune_for:.4g}" if tune_for else "clean"
        errors[f"cross-validated, {kind}"] = -model.cv_scores_.mean(axis=1).max() * pipeline.training.target_scale**2
    constant = np.average((data.y - pipeline.training.target_mean) ** 2, weights=data.weights)
    return errors | {"always predicting the mean": float(constant)}


def _out_of_fold(data: Dataset, predicted: Array, splits: Splits) -> str:
    weights = np.ones(len(predicted)) if data.weights is None else data.weights
    tested = ~np.isnan(predicted) & (weights > 0)
    y, predicted, weights = (values[tested] for values in (data.y, predicted, weights))
    lines = [("RMSE", f"{root_mean_squared_error(y, predicted, sample_weight=weights):.5g}")] if tested.any() else []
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
