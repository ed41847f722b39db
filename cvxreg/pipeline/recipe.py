"""Train on standardised data, and return a pipeline in the data's own units."""

import copy
import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from cvxreg.base.arrays import Array, Indices
from cvxreg.base.moments import target_scaling
from cvxreg.intervals import conformal_quantile
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import Calibration, TablePipeline, Training
from cvxreg.preprocessing import Preprocessor


@dataclass(frozen=True)
class Scaled:
    """Training rows as a linear `estimator` should see them, and that estimator with its budget in their units."""

    preprocessor: Preprocessor
    estimator: Any
    Z: np.ndarray
    y: Array
    target_mean: float
    target_scale: float


@dataclass(frozen=True)
class Recipe:
    """An unfitted preprocessor and linear estimator, and the attacker's ball by column name."""

    preprocessor: Preprocessor
    estimator: Any
    factors: dict[str, float] | None = None
    tolerances: dict[str, float] | None = None

    def scale(self, data: Dataset) -> Scaled:
        preprocessor = clone(self.preprocessor).fit(data.X, sample_weight=data.weights)
        estimator = clone(self.estimator).set_params(budget=preprocessor.budget(self.factors, self.tolerances))
        mean, scale = target_scaling(data.y, data.weights, preprocessor.standardize)
        Z = held_out_features(preprocessor, data)  # rows of weight 0 are held out too
        return Scaled(preprocessor, estimator, Z, (data.y - mean) / scale, mean, scale)

    def fit(self, data: Dataset) -> TablePipeline:
        scaled = self.scale(data)
        groups = {"groups": data.groups} if hasattr(scaled.estimator, "cv") else {}
        scaled.estimator.fit(scaled.Z, scaled.y, sample_weight=data.weights, **groups)
        _undo_scaling(scaled)
        scaled.preprocessor._conventions = data.conventions
        pipeline = TablePipeline([("preprocessor", scaled.preprocessor), ("model", scaled.estimator)])
        standardized = self.preprocessor.standardize
        pipeline.training = Training(
            data.roles, scaled.target_mean, scaled.target_scale, standardized, bool(self.tolerances)
        )
        return pipeline

    def out_of_fold(self, data: Dataset, splits: Splits, *, n_jobs: int | None = None) -> Array:
        """Each row's prediction by a pipeline that never saw it, or NaN if no fold tests it."""
        folds = list(splits.split(data.y, groups=data.groups))
        if data.weights is not None:
            folds = [(train, test) for train, test in folds if data.weights[train].any()]
        results = Parallel(n_jobs, return_as="generator")(delayed(self._predict_fold)(data, *fold) for fold in folds)
        predicted = np.full(len(data.y), np.nan)
        for (_, test), values in zip(folds, tqdm(results, "Out of fold", len(folds), unit="fold"), strict=True):
            predicted[test] = values
        return predicted

    def _predict_fold(self, data: Dataset, train: Indices, test: Indices) -> Array:
        return _predict_held_out(self.fit(data.take(train)), data.take(test))


def hold_out(data: Dataset, share: float, seed: int, coverage: float) -> tuple[Dataset, Dataset]:
    """Rows to train on and rows to calibrate on: a random share, whole groups, or the last in order."""
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    groups = None if data.groups is None else data.groups[rows]
    train, test = next(Splits(1, data.roles.split_by, share, seed).split(rows, groups=groups))
    with warnings.catch_warnings(action="ignore"):
        too_few = math.isinf(conformal_quantile(np.zeros(len(test)), coverage))
    if too_few:
        raise ValueError(
            f"{counted(len(test), 'calibration row')} cannot give a coverage of {coverage:g}, which needs about "
            f"{coverage / (1 - coverage):,.0f}. Lower `coverage`, or raise `calibration_size`."
        )
    return data.take(np.sort(rows[train])), data.take(np.sort(rows[test]))


def calibrate(pipeline: TablePipeline, held_out: Dataset, coverage: float) -> None:
    """Give the pipeline its conformal interval, from rows that its fit and tuning never saw."""
    quantile = conformal_quantile(_predict_held_out(pipeline, held_out) - held_out.y, coverage)
    pipeline.training = replace(pipeline.training, calibration=Calibration(coverage, quantile, len(held_out.y)))


def held_out_features(preprocessor: Preprocessor, held_out: Dataset) -> np.ndarray:
    """A split may put all the rows of a rare level on the far side. They get the mean effect, and still count."""
    return copy.copy(preprocessor).set_params(unseen_levels="mean").transform(held_out.X)


def _predict_held_out(pipeline: TablePipeline, held_out: Dataset) -> Array:
    return pipeline[-1].predict(held_out_features(pipeline[0], held_out))


def _undo_scaling(scaled: Scaled) -> None:
    """Rewrite a model of the scaled data, in place, as the same model of the data in its own units.

    The attacker's ball stays the same set: a move of gamma d_j in z_j is a move of gamma d_j scale_j in x_j.
    """
    model = scaled.estimator
    preprocessor = scaled.preprocessor
    model.coef_ = scaled.target_scale * model.coef_
    model.intercept_ = scaled.target_mean + scaled.target_scale * model.intercept_
    if preprocessor.standardize:
        model.coef_ = model.coef_ / preprocessor.scales_
        model.intercept_ = float(model.intercept_ - model.coef_ @ preprocessor.means_)
        model.budget = preprocessor.scales_ * (1.0 if model.budget is None else model.budget)
        preprocessor.set_params(standardize=False)
