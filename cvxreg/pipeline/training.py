"""Which estimator a table model gets, and how its settings are chosen and checked on held-out rows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

import cvxreg
from cvxreg.base.arrays import Array
from cvxreg.estimators.grid import FULL
from cvxreg.intervals import conformal_quantile
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.losses import Loss
from cvxreg.losses.lookup import target_loss
from cvxreg.pipeline.splits import Splits, hold_outs
from cvxreg.pipeline.table import TablePipeline

_EXACT_ROWS = 2000  # beyond these, a search on the whole kernel matrix takes many minutes
_COMPONENTS = 500
_HELD_OUT = 10_000  # rows, groups or times that are enough to choose a kernel by, so that further folds are spared


def estimator(loss: Loss, *, method: str = "adversarial", tau: float = 1.0) -> Any:
    if method == "adversarial":
        return cvxreg.AdversarialRegressor(loss)
    return cvxreg.SmoothAdversarialRegressor(loss, tau=tau)


def with_search(
    pipeline: TablePipeline,
    data: Dataset,
    splits: Splits,
    *,
    gamma: float | str | None = None,
    norm: Sequence[float] = (),
    tune_for: float = 0.0,
    kernel: str | None = None,
    n_components: int | None = None,
    jobs: int = 1,
) -> TablePipeline:
    """The pipeline with an estimator that has these settings, and cross-validates those that are left open.

    `gamma` is a radius, "auto" or "cv". By default it is 1 if the errors were measured, and otherwise "cv".
    """
    model = pipeline[-1]
    search: dict[str, Any] = {"cv": splits, "n_jobs": jobs, "progress": True}
    if gamma is None and (tune_for or not pipeline.has_measured_errors):
        gamma = "cv"
    if kernel:
        n_components = n_components or (_COMPONENTS if len(data.y) > _EXACT_ROWS else None)
        model = _variant(model, "KernelRegressor", kernel=kernel, n_components=n_components, random_state=splits.seed)
        rows = data.weighted_rows
        count = len(rows if data.groups is None else np.unique(data.groups[rows]))
        search["cv"] = replace(splits, last=math.ceil(splits.n_splits * min(_HELD_OUT / count, 1)))
        values = FULL if gamma == "cv" else [gamma]
        model = cvxreg.PathSearchCV(model, values=values, param_grid={"kernel_params__gamma": "auto"}, **search)
        return pipeline.replace(model=model)
    norms = list(dict.fromkeys(norm))
    if pipeline.tolerances:  # each column can be off by its whole tolerance
        gamma = 1.0 if gamma is None else gamma
        norms = norms or [math.inf]
    settings: dict[str, Any] = {"norm": norms if len(norms) > 1 else norms[0]} if norms else {}
    if gamma != "cv" and len(norms) < 2:
        return pipeline.replace(model=_variant(model, "Regressor", gamma=gamma, **settings))
    if gamma != "cv":
        settings["gammas"] = [gamma]
    if tune_for:  # every candidate meets one attack, in the first norm, or their scores would not compare
        settings["scoring"] = cvxreg.robust_scorer(tune_for, *norms[:1], loss=target_loss(model.loss))
    return pipeline.replace(model=_variant(model, "RegressorCV", **settings, **search))


def calibration_split(
    data: Dataset, *, coverage: float, calibration_size: float = 0.25, seed: int = 0
) -> tuple[Dataset, Dataset]:
    """Rows to train on and rows to calibrate on: a random share, whole groups, or the last in order."""
    [(train, test)] = hold_outs(data, repeats=1, test_size=calibration_size, seed=seed)
    with warnings.catch_warnings(action="ignore"):
        too_few = math.isinf(conformal_quantile(np.zeros(len(test)), coverage))
    if too_few:
        raise ValueError(
            f"{counted(len(test), 'calibration row')} cannot give a coverage of {coverage:g}, which needs about "
            f"{coverage / (1 - coverage):,.0f}. Lower `coverage`, or raise `calibration_size`."
        )
    return data.take(np.sort(train)), data.take(np.sort(test))


def calibrated(trained: TablePipeline, held_out: Dataset, coverage: float) -> TablePipeline:
    """The pipeline with its conformal interval, from rows that its fit and tuning never saw."""
    quantile = conformal_quantile(trained[-1].predict(trained.held_out_features(held_out)) - held_out.y, coverage)
    if math.isinf(quantile):
        raise ValueError("The predictions for some calibration rows overflow, so the interval would be infinite.")
    return trained.replace(calibration={"coverage": coverage, "quantile": quantile, "rows": len(held_out.y)})


def out_of_fold(trained: TablePipeline, data: Dataset, splits: Splits, *, jobs: int = 1) -> Array:
    """Each row's linear prediction by a pipeline with these settings that never saw it, or NaN if no fold tests it."""
    model, pipeline = trained[-1], trained.replace(search=None)
    if hasattr(model, "cv"):
        pipeline = pipeline.replace(model=_variant(model, "Regressor", gamma=model.gamma_, norm=model.norm_))
    if pipeline.ellipsoid is not None:  # a fold only predicts, so it need not refit on held-out pairs
        pipeline.ellipsoid = pipeline.ellipsoid._without_errors()

    folds = [fold for fold in splits.split(data.y, groups=data.groups) if np.isin(fold[0], data.weighted_rows).any()]
    results = Parallel(jobs, return_as="generator")(delayed(_predict_fold)(pipeline, data, *fold) for fold in folds)
    predicted = np.full(len(data.y), np.nan)
    for (_, test), values in zip(folds, tqdm(results, "Out of fold", len(folds), unit="fold"), strict=True):
        predicted[test] = values
    return predicted


def _predict_fold(pipeline: TablePipeline, data: Dataset, train: np.ndarray, test: np.ndarray) -> Array:
    fold = pipeline.train(data.take(train))
    return fold[-1]._linear_prediction(fold.held_out_features(data.take(test)))


def _variant(model: Any, kind: str, **settings: Any) -> Any:
    """The "Regressor", "RegressorCV" or "KernelRegressor" that has the objective and the loss of `model`."""
    if hasattr(model, "tau"):
        return getattr(cvxreg, f"SmoothAdversarial{kind}")(model.loss, tau=model.tau, **settings)
    return getattr(cvxreg, f"Adversarial{kind}")(model.loss, **settings)
