"""A fitted model behind its preprocessing, as a model file holds it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from cvxreg.base.arrays import Array
from cvxreg.io.dataset import Roles
from cvxreg.io.names import ByName, note
from cvxreg.metrics.exposure import expose
from cvxreg.uncertainty.budget import is_unsaved


@dataclass(frozen=True)
class Calibration:
    """`quantile` is the conformal quantile of |r|, at this `coverage`, over `rows` that training never saw."""

    coverage: float
    quantile: float
    rows: int


@dataclass(frozen=True)
class Training:
    """How a model was trained. The defaults are those of one saved from Python."""

    roles: Roles = field(default_factory=Roles)
    target_mean: float | None = None
    target_scale: float = 1.0
    standardized: bool = False
    tolerances: bool = False  # whether the budget holds tolerances, which gamma then counts
    calibration: Calibration | None = None


class TablePipeline(Pipeline):
    """A `Preprocessor`, which keeps the data's own units unless a kernel needs them scaled, and a fitted estimator."""

    training = Training()
    search: Any = None  # the PathSearchCV that chose a kernel model; a model file does not keep it
    _attacked_on = "features"  # as in `cvxreg evaluate`, a gamma is in the units in which the model was trained

    @property
    def norm(self) -> float:
        """The norm of the model's own attack on the inputs."""
        return self.attack_norm(None, None)

    @property
    def attack_gamma(self) -> float | None:
        """The radius of the model's own attack on the inputs. A kernel model may have none."""
        model = self[-1]
        return model.attack_["gamma"] if model.attack_ else getattr(model, "gamma_", None)

    @property
    def attack_budget(self) -> Any:
        """The budget that `attack_gamma` multiplies."""
        model = self[-1]
        kept = model.attack_["budget"] if model.attack_ else getattr(model, "scales_", None)
        return getattr(model, "budget", None) if kept is None else kept

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Refit as any Pipeline does. The old fit's record and calibration are dropped."""
        self.training = Training()
        self.search = None
        return super().fit(X, y, **params)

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

        `lower` and `upper` are prediction ∓ t, the range under attack. They are not a prediction interval. That is
        `interval_lower` and `interval_upper`, prediction ∓ (q + t), which a calibrated model adds.
        """
        features, complete = self.features(X)
        tolerances = None if tolerances is None else dict(tolerances)  # a Series has no truth value
        gamma = 1.0 if gamma is None and tolerances else gamma
        prediction, reach = self.under_attack(features, gamma, norm, self[0].budget(tolerances=tolerances))
        lower = prediction - reach
        upper = prediction + reach
        columns = {"prediction": prediction, "lower": lower, "upper": upper}
        if calibration := self.training.calibration:
            columns["interval_lower"] = lower - calibration.quantile
            columns["interval_upper"] = upper + calibration.quantile
        table = pd.DataFrame(columns, np.flatnonzero(complete)).reindex(range(len(complete)))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def features(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The features of the complete rows, and which rows those are."""
        features = self[0].transform(X)
        complete = ~np.isnan(features).any(axis=1) if self[0].missing == "drop" else np.ones(len(features), dtype=bool)
        return features if complete.all() else features[complete], complete

    def attack_norm(self, norm: float | None, budget: Any) -> float:
        """`norm`, or the default for an attack on the inputs."""
        _, norm, budget = self[-1]._attack(None, norm, budget)
        if norm is not None:
            return norm
        if hasattr(self[-1], "coef_"):
            return self[-1]._fitted_norm()
        return 2.0 if budget is None else np.inf  # a tolerance bounds each column by itself

    def under_attack(
        self, features: Array, gamma: float | None, norm: float | None, budget: Any
    ) -> tuple[Array, Array]:
        """Each prediction, and the most t that the attack can move it. For moves of an RBF kernel's inputs, t is a
        certified bound. Where no attack is given and the model has none of its own, it is NaN.
        """
        model = self[-1]
        if gamma is not None or (self.attack_gamma is not None and not is_unsaved(self.attack_budget)):
            exposure = expose(model, features, gamma=gamma, norm=norm, budget=budget)
            return exposure.prediction, exposure.reach
        if norm is not None:
            raise ValueError("For this model, `norm` needs `gamma`, the radius of the attack on the inputs.")
        reach = np.nan
        if self.attack_gamma is not None:
            note("The model's own set is code, which was not saved, so its attack is unknown. `tolerance` gives one.")
        elif hasattr(model, "gamma"):
            note("The attack is this kernel model's own, in feature space. `gamma` attacks the inputs.")
            reach = model.gamma * model.rkhs_norm_
        else:
            note("This kernel model has no attack radius, so nothing is attacked. `gamma` gives one.")
        return model.predict(features), np.full(len(features), reach)

    @property
    def is_bounded_only(self) -> bool:
        """Whether the worst move of the inputs is known only by a certified bound."""
        return getattr(self[-1], "kernel", None) == "rbf"
