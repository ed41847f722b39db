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
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.estimators.search import PathSearchCV
from cvxreg.intervals import conformal_quantile
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted, listing
from cvxreg.pipeline.splits import Splits
from cvxreg.pipeline.table import Calibration, TablePipeline, Training
from cvxreg.preprocessing import Preprocessor
from cvxreg.uncertainty import Ellipsoid


@dataclass(frozen=True)
class Scaled:
    """Training rows as `estimator` should see them, and that estimator with its budget and bounds in their units."""

    preprocessor: Preprocessor
    estimator: Any
    Z: np.ndarray
    y: Array
    target_mean: float
    target_scale: float


@dataclass(frozen=True)
class Recipe:
    """An unfitted preprocessor and estimator and, for a linear one, the attacker's set and the bounds on w.

    `tolerances`, `ellipsoid` and `bounds` go by column name, and are in the data's own units. `positive` adds w >= 0.
    """

    preprocessor: Preprocessor
    estimator: Any
    factors: dict[str, float] | None = None
    tolerances: dict[str, float] | None = None
    ellipsoid: Ellipsoid | None = None
    bounds: dict[str, tuple[float, float]] | None = None
    positive: bool = False

    def scale(self, data: Dataset) -> Scaled:
        preprocessor = clone(self.preprocessor).fit(data.X, sample_weight=data.weights)
        mean, scale = target_scaling(data.y, data.weights, preprocessor.standardize)
        estimator = clone(self.estimator)
        if isinstance(estimator, LinearRegressor):
            estimator.set_params(budget=self._budget(preprocessor), bounds=self._bounds(preprocessor, scale))
        Z = held_out_features(preprocessor, data)  # rows of weight 0 are held out too
        return Scaled(preprocessor, estimator, Z, (data.y - mean) / scale, mean, scale)

    def fit(self, data: Dataset) -> TablePipeline:
        scaled = self.scale(data)
        groups = {"groups": data.groups} if hasattr(scaled.estimator, "cv") else {}
        model = scaled.estimator.fit(scaled.Z, scaled.y, sample_weight=data.weights, **groups)
        search = None
        if isinstance(model, PathSearchCV):
            search, model = model, copy.copy(model.best_estimator_)
        model.intercept_ = scaled.target_mean + scaled.target_scale * model.intercept_
        if isinstance(model, LinearRegressor):
            self._undo_scaling(model, scaled)
            # Bounds or an ellipsoid can give a constant feature a slope, and its new values must then count.
            scaled.preprocessor._constant = scaled.preprocessor._constant & (model.coef_ == 0)
        else:  # a kernel's distances are those of the scaled features, so these stay
            model.dual_coef_ = scaled.target_scale * model.dual_coef_
            model.rkhs_norm_ = scaled.target_scale * model.rkhs_norm_
        scaled.preprocessor._conventions = data.conventions
        pipeline = TablePipeline([("preprocessor", scaled.preprocessor), ("model", model)])
        pipeline.search = search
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
        recipe = self
        if self.ellipsoid is not None:  # a fold only predicts, so it need not refit on held-out pairs
            axes = replace(self.ellipsoid._axes, errors=None)
            recipe = replace(self, ellipsoid=Ellipsoid._of(axes, self.ellipsoid._names))
        results = Parallel(n_jobs, return_as="generator")(delayed(recipe._predict_fold)(data, *fold) for fold in folds)
        predicted = np.full(len(data.y), np.nan)
        for (_, test), values in zip(folds, tqdm(results, "Out of fold", len(folds), unit="fold"), strict=True):
            predicted[test] = values
        return predicted

    def _predict_fold(self, data: Dataset, train: Indices, test: Indices) -> Array:
        return _predict_held_out(self.fit(data.take(train)), data.take(test))

    def _budget(self, preprocessor: Preprocessor) -> Any:
        if self.ellipsoid is None:
            return preprocessor.budget(self.factors, self.tolerances)
        return self.ellipsoid._rescaled(1 / _units(preprocessor), list(preprocessor.get_feature_names_out()))

    def _bounds(self, preprocessor: Preprocessor, target_scale: float) -> Any:
        """A slope w_j of y on x_j is a slope w_j scale_j / target_scale of the scaled y on z_j."""
        if not self.bounds:
            return (0, None) if self.positive else None
        categorical = [name for name in self.bounds if name in preprocessor.levels_]
        if categorical:
            raise ValueError(f"`bounds` names {listing(categorical)}, whose categories have no units.")
        pairs = np.array([self.bounds.get(name, (-np.inf, np.inf)) for name in preprocessor.get_feature_names_out()])
        if self.positive:
            negative = [name for name, (_, high) in self.bounds.items() if high < 0]
            if negative:
                raise ValueError(f"`bounds` keeps {listing(negative)} below 0, so it cannot go with `positive`.")
            pairs = np.maximum(pairs, 0)
        return pairs * (_units(preprocessor) / target_scale)[:, None]

    def _undo_scaling(self, model: LinearRegressor, scaled: Scaled) -> None:
        """Rewrite the slopes of a model of the scaled data, in place, for the data in its own units.

        The attacker's set stays the same: a move of gamma d_j in z_j is a move of gamma d_j scale_j in x_j.
        """
        preprocessor = scaled.preprocessor
        if not preprocessor.standardize:
            return
        preprocessor.set_params(standardize=False)
        model.coef_ = scaled.target_scale * model.coef_ / preprocessor.scales_
        model.bounds = self._bounds(preprocessor, 1.0)
        if self.bounds:  # the way back may round a coefficient to just beyond its bound
            model.coef_ = np.clip(model.coef_, *model.bounds.T)
        model.intercept_ = float(model.intercept_ - model.coef_ @ preprocessor.means_)
        if isinstance(model.budget, Ellipsoid):
            model.budget = model.budget._rescaled(preprocessor.scales_)
        else:
            model.budget = preprocessor.scales_ * (1.0 if model.budget is None else model.budget)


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


def _units(preprocessor: Preprocessor) -> Array:
    """What 1 in each feature stands for in the data."""
    return preprocessor.scales_ if preprocessor.standardize else np.ones_like(preprocessor.scales_)
