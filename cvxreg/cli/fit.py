"""cvxreg fit: train, save, and report in the data's own units."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import KFold
from tabulate import tabulate

from cvxreg.arrays import Array
from cvxreg.cli.inputs import training_data
from cvxreg.cli.messages import note, printable
from cvxreg.cli.outputs import check_outputs
from cvxreg.cli.preprocessing import Dataset, Scaling
from cvxreg.cli.saved import Saved
from cvxreg.cli.training import check_tau, chosen_loss, estimator
from cvxreg.datasets.names import counted
from cvxreg.losses import Loss, Squared
from cvxreg.metrics import robust_loss, robust_mse


def run(options: Namespace) -> None:
    check_outputs(options)
    check_tau(options)
    if options.gamma is not None and options.tune_for:
        raise ValueError("--tune-for guides the choice of gamma, so it cannot go with --gamma.")
    loss, data = chosen_loss(options), training_data(options)
    scaling = Scaling.learn(data, options.standardize)
    Z, y = scaling.apply(data)
    model = estimator(options.method, loss, options, data.schema, **_radius(options, loss, len(y)))
    model.fit(Z, y, sample_weight=data.weights)
    errors = _errors(model, Z, y, data, options)
    scaling.undo(model)
    if options.output:
        Saved(model, data.schema, scaling).write(options.output)
    sections = (
        _plain(_settings(model, data, options)),
        f"Mean squared error, in the units of {printable(data.schema.target or '')} squared\n"
        + _plain([(name, f"{error * scaling.target_scale**2:.5g}") for name, error in errors.items()]),
        _coefficients(model, data, scaling, options.top),
        f"Saved the model to {options.output}." if options.output else "Not saved: pass -o model.json to keep it.",
    )
    print("\n\n".join(sections))
    _note_extremes(model)


def _radius(options: Namespace, loss: Loss, n_rows: int) -> dict[str, Any]:
    if options.gamma is not None:
        return {"gamma": options.gamma}
    if n_rows < options.folds:
        raise ValueError(f"{options.folds} folds need more than {n_rows} rows. Pass --gamma, or fewer --folds.")
    scoring = partial(_score, Squared() if _aims_at_centre(loss) else loss, options.tune_for)
    folds = KFold(options.folds, shuffle=True, random_state=options.seed)  # files are often sorted
    return {"cv": folds, "scoring": scoring, "n_jobs": options.jobs, "progress": True}


def _aims_at_centre(loss: Loss) -> bool:
    """If not, squared error is no guide to gamma: it rewards a quantile fit for missing its quantile."""
    return loss.skew == 1


def _score(loss: Loss, gamma: float, model: Any, Z: Array, y: Array, sample_weight: Any = None) -> float:
    return -robust_loss(model, Z, y, loss, gamma=gamma, sample_weight=sample_weight)


def _errors(model: Any, Z: Array, y: Array, data: Dataset, options: Namespace) -> dict[str, float]:
    errors = {
        "training, clean": robust_mse(model, Z, y, gamma=0, sample_weight=data.weights),
        f"training, robust at gamma {model.gamma_:.4g}": robust_mse(model, Z, y, sample_weight=data.weights),
    }
    if options.gamma is None and _aims_at_centre(model.loss):
        kind = f"robust at gamma {options.tune_for:.4g}" if options.tune_for else "clean"
        errors[f"cross-validated, {kind}"] = -model.cv_scores_.mean(axis=1).max()
    return errors | {"always predicting the mean": float(np.average(y**2, weights=data.weights))}


def _settings(model: Any, data: Dataset, options: Namespace) -> list[tuple[str, str]]:
    search = f"{options.folds}-fold cross-validation" + ("" if _aims_at_centre(model.loss) else " of this loss")
    origin = {None: f", chosen by {search}", "auto": ", by the noise-free rule"}
    budgets = "".join(f"; {name} x {factor:g}" for name, factor in options.budget)
    gap = "no duality gap for this loss" if model.duality_gap_ is None else f"duality gap {model.duality_gap_:.1e}"
    scaled = "standardised, so gamma and the loss's parameters are in standard deviations"
    return [
        ("data", f"{counted(len(data.y), 'row')} and {counted(data.X.shape[1], 'feature')} from {options.data}"),
        ("target", f"{data.schema.target}" + (f", weighted by {data.schema.weight}" if data.schema.weight else "")),
        ("scaling", f"features and target {scaled}" if options.standardize else "none: gamma is in the data's units"),
        ("method", options.method + (f", tau {model.tau:g}" if options.method == "smooth" else "")),
        ("loss", repr(model.loss)),
        ("gamma", f"{model.gamma_:.4g}{origin.get(options.gamma, '')}"),
        ("attack", f"l-{options.norm:g} norm{budgets}"),
        ("solver", f"{model.solver_}, {gap}"),
    ]


def _coefficients(model: Any, data: Dataset, scaling: Scaling, top: int) -> str:
    """Ranked by effect per standard deviation, since raw coefficients in different units do not compare."""
    spread = scaling if scaling.standardized else Scaling.learn(data, standardize=True)
    effects, count = model.coef_ * spread.scales, np.count_nonzero(model.coef_)
    alleles, names = data.schema.alleles, data.schema.features
    rows = [
        (printable(names[j] + (f" ({alleles[j][0]})" if alleles else "")), f"{model.coef_[j]:.6g}", f"{effects[j]:.4g}")
        for j in np.argsort(-np.abs(effects), kind="stable")[: min(top, count)]
    ]
    table = tabulate(
        [*rows, ("(intercept)", f"{model.intercept_:.6g}", "")],
        ("variant (counted allele)" if alleles else "feature", "coefficient", "effect of 1 sd"),
        disable_numparse=True,
        colalign=("left", "right", "right"),
    )
    return f"Largest coefficients, in the data's own units ({count:,} of {len(names):,} are not zero)\n{table}"


def _plain(rows: list[tuple[str, str]]) -> str:
    return tabulate([tuple(map(printable, row)) for row in rows], tablefmt="plain", disable_numparse=True)


def _note_extremes(model: Any) -> None:
    if not model.coef_.any():
        note("Every coefficient is 0: at this gamma, no feature helps more than an attack on it hurts.")
    elif hasattr(model, "gammas_") and model.gamma_ == model.gammas_.min():
        note("The smallest gamma tried was the best. For a model that withstands attack, pass --tune-for or --gamma.")
