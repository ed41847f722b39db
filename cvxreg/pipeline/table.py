"""A model of a table. It trains on standardised rows, and predicts in the data's own units."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from cvxreg.base.arrays import Array
from cvxreg.base.moments import target_scaling
from cvxreg.base.rows import Rows
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.estimators.search import PathSearchCV
from cvxreg.io.dataset import Dataset, Roles
from cvxreg.io.names import ByName, listing, note
from cvxreg.losses.prediction import Link, PredictionLoss, linked
from cvxreg.metrics.threat_model import expose
from cvxreg.preprocessing import Preprocessor
from cvxreg.uncertainty import Ellipsoid
from cvxreg.uncertainty.budget import is_unsaved

FEATURE_SPACE = "the kernel's feature space"


class UnderAttack(NamedTuple):
    """Some rows' linear predictions p, and the most t that an attack can move them, which is NaN if it is unknown."""

    prediction: Array
    reach: Array
    gamma: float | None
    unit: str  # what gamma counts
    budget: Any = None
    ball: Any = None  # the moves of the inputs, or None if it does not move them


class TablePipeline(Pipeline):
    """A `Preprocessor` and an estimator. Once trained, only a kernel model takes standardised features.

    The defaults below are those of a model that was saved from Python.
    """

    # What `train` gives a linear model, by column name and in the data's own units. A file has it in the estimator.
    factors: dict[str, float] | None = None
    tolerances: dict[str, float] | None = None
    ellipsoid: Ellipsoid | None = None
    bounds: dict[str, tuple[float, float]] | None = None
    positive: bool = False

    # How it was trained.
    roles: Roles = Roles()
    standardized: bool = False
    has_tolerances: bool = False  # whether the budget holds tolerances, which gamma then counts
    target_mean: float | None = None
    target_scale: float = 1.0
    calibration: dict[str, Any] | None = None  # the conformal `quantile` of |r| at a `coverage`, over held-out `rows`
    search: Any = None  # the PathSearchCV that chose a kernel model; a model file does not keep it

    _attacked_on = "features"  # as in `cvxreg evaluate`, a gamma is in the units in which the model was trained

    @classmethod
    def of(cls, preprocessor: Preprocessor, model: Any, **attributes: Any) -> Self:
        return cls([("preprocessor", preprocessor), ("model", model)]).replace(**attributes)

    def replace(self, **attributes: Any) -> Self:
        """A copy with other attributes, or another step `preprocessor` or `model`."""
        steps = [(name, attributes.pop(name, step)) for name, step in self.steps]
        other = copy.copy(self)
        other.__dict__.update(attributes, steps=steps)
        return other

    # Training

    def scaled_to(self, data: Dataset) -> Self:
        """A copy that has learned the encoding of these rows. Its estimator, still unfitted, is in those units."""
        preprocessor = clone(self[0]).set_params(standardize=self.standardized).fit(data.X, sample_weight=data.weights)
        mean, scale = target_scaling(data.y, data.weights, self.standardized and not self.sees_y)
        model = clone(self[-1])
        if self.is_linear:
            units = preprocessor.scales_ if self.standardized else np.ones_like(preprocessor.scales_)
            names = list(preprocessor.get_feature_names_out())
            budget: Any = preprocessor.budget(self.factors, self.tolerances)
            if self.ellipsoid is not None:
                budget = self.ellipsoid._rescaled(1 / units, names)
            # A slope w_j of y on x_j is a slope w_j scale_j / target_scale of the scaled y on z_j.
            model.set_params(budget=budget, bounds=self._bounds(preprocessor, units / scale))
        return self.replace(preprocessor=preprocessor, model=model, target_mean=mean, target_scale=scale)

    def scaled_rows(self, data: Dataset) -> Rows:
        """The rows as the estimator of `scaled_to` takes them."""
        y = (data.y - self._target_origin) / self.target_scale
        return Rows(self.held_out_features(data), y, data.weights, data.groups)

    def held_out_features(self, data: Dataset) -> np.ndarray:
        """A split, or weights of 0, may keep a rare level from training. Its rows get the mean effect."""
        return copy.copy(self[0]).set_params(unseen_levels="mean").transform(data.X)

    def train(self, data: Dataset) -> Self:
        """A copy that is fitted to the scaled rows, and then rewritten for the data's own units."""
        trained = self.scaled_to(data)
        preprocessor, model = trained
        rows = trained.scaled_rows(data)
        model.fit(rows.X, rows.y, sample_weight=rows.weights, **{"groups": rows.groups} if hasattr(model, "cv") else {})
        if isinstance(model, PathSearchCV):
            trained.search, model = model, copy.copy(model.best_estimator_)
        model.intercept_ = trained._target_origin + trained.target_scale * model.intercept_
        if self.is_linear:
            trained._undo_scaling(model)
            # One tolerance or typical error stays the attack when a rule or a search has chosen the strength.
            chosen = model.gammas is None if hasattr(model, "cv") else model.gamma == "auto"
            if chosen and self.has_measured_errors and model.attack_ is None:
                model.attack_ = {"gamma": 1.0, "norm": model._fitted_norm(), "budget": None}
        else:  # a kernel's distances are those of the scaled features, so these stay
            model.dual_coef_ = trained.target_scale * model.dual_coef_
            model.rkhs_norm_ = trained.target_scale * model.rkhs_norm_
        preprocessor._adapt(data.conventions, model.coef_ if self.is_linear else None)
        return trained.replace(model=model)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Refit as any Pipeline does. The old fit's record and calibration are dropped."""
        for name in TablePipeline.__annotations__:
            self.__dict__.pop(name, None)
        return super().fit(X, y, **params)

    @property
    def _target_origin(self) -> Any:
        return 0.0 if self.sees_y else self.target_mean

    def _bounds(self, preprocessor: Preprocessor, factors: Any) -> Any:
        """The estimator's `bounds`, with each feature's multiplied by its factor."""
        if not self.bounds:
            return (0, None) if self.positive else None
        if categorical := [name for name in self.bounds if name in preprocessor.levels_]:
            raise ValueError(f"`bounds` names {listing(categorical)}, whose categories have no units.")
        if self.positive and (negative := [name for name, (_, high) in self.bounds.items() if high < 0]):
            raise ValueError(f"`bounds` keeps {listing(negative)} below 0, so it cannot go with `positive`.")
        pairs = np.array([self.bounds.get(name, (-np.inf, np.inf)) for name in preprocessor.get_feature_names_out()])
        return (np.maximum(pairs, 0) if self.positive else pairs) * np.reshape(factors, (-1, 1))

    def _undo_scaling(self, model: LinearRegressor) -> None:
        """The attacker's set stays the same: a move of gamma d_j in z_j is a move of gamma d_j scale_j in x_j."""
        if not self.standardized:
            return
        means, scales = self[0].means_, self[0].scales_
        model.coef_ = self.target_scale * model.coef_ / scales
        model.bounds = self._bounds(self[0], 1.0)
        if self.bounds:  # the way back may round a coefficient to just beyond its bound
            model.coef_ = np.clip(model.coef_, *model.bounds.T)
        model.intercept_ = float(model.intercept_ - model.coef_ @ means)
        if isinstance(model.budget, Ellipsoid):
            model.budget = model.budget._rescaled(scales)
        else:
            model.budget = scales * (1.0 if model.budget is None else model.budget)

    # Predicting

    def predict(self, X: Any, **params: Any) -> Array:
        """The predictions. With missing="drop", an incomplete row keeps its place and gets NaN."""
        features, complete = self.features(X)
        prediction = np.full(len(complete), np.nan)
        prediction[complete] = self[-1].predict(features, **params)
        return prediction

    def predict_table(
        self, X: Any, *, gamma: float | None = None, norm: float | None = None, tolerances: ByName | None = None
    ) -> pd.DataFrame:
        """What `cvxreg predict` prints, under the model's own attack or the one given, in which gamma counts
        any `tolerances` and then defaults to 1.

        `lower` and `upper` are link(p ∓ t), the range under attack. They are not a prediction interval. That is
        `interval_lower` and `interval_upper`, lower - q and upper + q, which a calibrated model adds.
        """
        features, complete = self.features(X)
        p, t, *_ = self.attack(features, gamma, norm, tolerances)
        columns = {"prediction": p, "lower": p - t, "upper": p + t}
        columns = {name: linked(self.link, values) for name, values in columns.items()}
        if self.calibration:
            columns["interval_lower"] = columns["lower"] - self.calibration["quantile"]
            columns["interval_upper"] = columns["upper"] + self.calibration["quantile"]
        table = pd.DataFrame(columns, np.flatnonzero(complete)).reindex(range(len(complete)))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def features(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The features of the complete rows, and which rows those are."""
        features = self[0].transform(X)
        complete = ~np.isnan(features).any(axis=1) if self[0].missing == "drop" else np.ones(len(features), dtype=bool)
        return features if complete.all() else features[complete], complete

    def attack(
        self, features: Array, gamma: float | None = None, norm: float | None = None, tolerances: ByName | None = None
    ) -> UnderAttack:
        """The model's own attack, but for the arguments given. On an RBF kernel's inputs, its reach is a bound."""
        model, unit = self[-1], self.gamma_unit
        budget = None if tolerances is None else self[0].budget(tolerances=tolerances)
        if budget is not None:
            gamma, unit = 1.0 if gamma is None else gamma, "tolerances"
        elif gamma is None and self.attack_gamma is not None:
            gamma, budget = self.attack_gamma, self.attack_budget
            if budget is not None and budget is getattr(model, "scales_", None):  # it was fitted with no gamma
                unit = "standard deviations"
        if gamma is not None and (norm is not None or not is_unsaved(budget)):  # which refuses an unsaved set
            exposure = expose(model, features, gamma=gamma, norm=norm, budget=budget)
            return UnderAttack(exposure.prediction, exposure.reach, gamma, unit, budget, exposure.ball)
        if norm is not None:
            raise ValueError("For this model, `norm` needs `gamma`, the radius of the attack on the inputs.")
        reach = np.nan
        if is_unsaved(budget):
            note("The model's own set is code, which was not saved, so its attack is unknown. `tolerance` gives one.")
        elif hasattr(model, "gamma"):
            note("The attack is this kernel model's own, in feature space. `gamma` attacks the inputs.")
            gamma, reach = model.gamma, model.gamma * model.rkhs_norm_
        else:
            note("This kernel model has no attack radius, so nothing is attacked. `gamma` gives one.")
        return UnderAttack(
            model._linear_prediction(features), np.full(len(features), reach), gamma, FEATURE_SPACE, budget
        )

    @property
    def link(self) -> Link:
        return self[-1]._link

    @property
    def sees_y(self) -> bool:
        """Whether the loss to be trained with needs the target in its own units."""
        return isinstance(getattr(self[-1], "estimator", self[-1]).loss, PredictionLoss)

    @property
    def columns(self) -> list[str]:
        """The columns that are read. A model that was fitted to a bare array names none."""
        return list(getattr(self[0], "feature_names_in_", []))

    @property
    def is_linear(self) -> bool:
        return isinstance(self[-1], LinearRegressor)

    @property
    def is_bounded_only(self) -> bool:
        """Whether the worst move of the inputs is known only by a certified bound."""
        return not self.is_linear and self[-1].kernel == "rbf"

    @property
    def has_measured_errors(self) -> bool:
        """Whether training was told how large the errors are, so that gamma 1 means something."""
        return self.has_tolerances or self.ellipsoid is not None

    @property
    def attack_gamma(self) -> float | None:
        """The radius of the model's own attack on the inputs. A kernel model may have none."""
        model = self[-1]
        return model.attack_["gamma"] if model.attack_ else getattr(model, "gamma_", None)

    @property
    def attack_budget(self) -> Any:
        """The budget that `attack_gamma` multiplies. Both are read before training too."""
        model = self[-1]
        kept = model.attack_["budget"] if model.attack_ else getattr(model, "scales_", None)
        return getattr(model, "budget", None) if kept is None else kept

    @property
    def gamma_unit(self) -> str:
        """What the radius of an attack on the inputs counts."""
        if self.ellipsoid is not None or isinstance(self.attack_budget, Ellipsoid):
            return "typical errors"
        if self.has_tolerances:
            return "tolerances"
        return "standard deviations" if self.standardized else "the data's own units"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "training" in state:  # pickled by version 0.2 or 0.3
            record = dict(vars(state.pop("training")))
            record["has_tolerances"] = record.pop("tolerances")
            record["calibration"] = record["calibration"] and vars(record["calibration"])
            state = state | record
        super().__setstate__(state)


class Training:
    """Released pickles hold a pipeline's record in this class, and its interval in `Calibration`."""


Calibration = Training
