"""The attack that every method meets on one split, and the errors under it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_array

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.base.rows import Rows
from cvxreg.estimators.exposure import mean_worst_loss
from cvxreg.estimators.linear import FixedRadiusRegressor
from cvxreg.losses import Loss
from cvxreg.losses.prediction import Link
from cvxreg.metrics.errors import checked_outcomes
from cvxreg.metrics.threat_model import AffineExposure, expose
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.ellipsoid import EllipsoidRegion
from cvxreg.uncertainty.region import Region


@dataclass(frozen=True)
class PathPoint:
    """The model x -> link(coef'x + intercept), with its certificate if it has one."""

    coef: Array
    intercept: float
    duality_gap_: float | None = None
    tol: float = 0.0
    link: Link = None


@dataclass(frozen=True)
class Attack:
    """One set and one target loss for every method. The row for `gammas[k]` is measured at the radius `radii[k]`."""

    gammas: Sequence[float]
    radii: Sequence[float]
    norm: float
    region: Region  # of radius 1, in the order of the columns
    loss: Loss
    bounds: Any = None  # on w
    names: Sequence[Any] | None = None  # of the columns

    @property
    def is_learned(self) -> bool:
        """Whether the set is an ellipsoid of observed errors, of which some can be held out."""
        region = self.region
        return isinstance(region, EllipsoidRegion) and region.errors is not None and len(region.errors) > 1

    def errors(self, models: Sequence[Any], rows: Rows, radii: Array) -> Array:
        """Each model's mean worst `loss` at its row of `radii`. Radius 0 gives the clean error."""
        weights = normalised_weights(rows.weights, len(rows.y))
        exposures = self.exposures(models, rows.X)
        y = checked_outcomes(rows.y, exposures[0].prediction)

        def error(at: AffineExposure, radius: float) -> float:  # an affine model's reach is in proportion to the radius
            return mean_worst_loss(self.loss, y, weights, at.prediction, radius * at.reach, at.link)

        return np.array([[error(at, radius) for radius in row] for at, row in zip(exposures, radii, strict=True)])

    def exposures(self, models: Sequence[Any], X: Any) -> list[Any]:
        """Each model under the attack of radius 1 on X itself."""
        if isinstance(models[0], PathPoint):  # a whole path needs only one pass over X
            products = check_array(X, accept_sparse=True) @ np.column_stack([model.coef for model in models])
            return [
                AffineExposure(product + model.intercept, self.region, model.coef[None], model.link)
                for model, product in zip(models, products.T, strict=True)
            ]
        exposures = [expose(model, X, gamma=1.0, norm=self.norm, budget=self.region, on="input") for model in models]
        if not isinstance(exposures[0], AffineExposure):
            raise ValueError(f"{type(models[0]).__name__} is not affine in X, so its worst case has only a bound.")
        return exposures

    def with_norm(self, norm: float) -> Self:
        """The same radii in another norm. Any set but a ball brings its own norm."""
        return replace(self, region=Ball.of(self.region.radii, norm)) if isinstance(self.region, Ball) else self

    def set_on(self, estimator: FixedRadiusRegressor) -> Any:
        """A copy of `estimator` that trains against this set, within the bounds, and knows a bare array's `names`."""
        model = clone(estimator).set_params(norm=self.norm, budget=self.region)
        if self.bounds is not None:
            model.set_params(bounds=self.bounds)
        model._fold_names = self.names
        return model
