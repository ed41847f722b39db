"""How a method meets an attack: as it is, or trained for each radius."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import check_array, column_or_1d

from cvxreg.base.arrays import Array
from cvxreg.base.frames import column_names, numeric_columns
from cvxreg.base.parameters import normalised_weights
from cvxreg.base.rows import Rows
from cvxreg.estimators.linear import FixedRadiusRegressor
from cvxreg.losses import Loss, PredictionLoss, Squared
from cvxreg.losses.lookup import BUILT_IN, checked_loss, inverse_link_of
from cvxreg.losses.mean import mean_worst_loss
from cvxreg.losses.prediction import Link, linked
from cvxreg.metrics.errors import checked_outcomes
from cvxreg.metrics.threat_model import AffineExposure, expose
from cvxreg.solvers.constant import best_constant
from cvxreg.study.routing import fitted
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.budget import region_of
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
class Rescaled(Loss):
    """L(unit r): the loss in the target's own units, of a residual that is measured in `unit`s."""

    loss: Loss
    unit: float

    def value(self, residual: Array) -> Array:
        return self.loss.value(self.unit * residual)


@dataclass(frozen=True)
class Attack:
    """One ball and one target loss for every method. The row for `gammas[k]` is measured at the radius `radii[k]`."""

    gammas: Sequence[float]
    radii: Sequence[float]
    norm: float
    budget: Any
    loss: Loss = field(default_factory=Squared)
    bounds: Any = None  # on w
    region: Region | None = None  # of radius 1, once the attack is `resolved`
    names: Sequence[Any] | None = None  # of the columns, likewise

    def errors(self, models: Sequence[Any], rows: Rows, radii: Sequence[float]) -> Array:
        """Each model's mean worst `loss` on X itself, at each radius. Radius 0 gives the clean error."""
        weights = normalised_weights(rows.weights, len(rows.y))
        exposures = self._exposures(models, rows.X)
        y = checked_outcomes(rows.y, exposures[0].prediction)
        # An affine model's reach grows in proportion to the radius.
        return np.array(
            [
                [mean_worst_loss(self.loss, y, weights, at.prediction, radius * at.reach, at.link) for radius in radii]
                for at in exposures
            ]
        )

    def _exposures(self, models: Sequence[Any], X: Any) -> list[AffineExposure]:
        """Each model under the attack of radius 1."""
        region: Any = self.resolved(X).region
        if isinstance(models[0], PathPoint):  # a whole path needs only one pass over X
            products = check_array(X, accept_sparse=True) @ np.column_stack([model.coef for model in models])
            exposures: list[Any] = [
                AffineExposure(product + model.intercept, region, model.coef[None], model.link)
                for model, product in zip(models, products.T, strict=True)
            ]
        else:
            exposures = [expose(model, X, gamma=1.0, norm=self.norm, budget=region, on="input") for model in models]
        if not isinstance(exposures[0], AffineExposure):
            raise ValueError(f"{type(models[0]).__name__} is not affine in X, so its worst case has only a bound.")
        return exposures

    def resolved(self, X: Any) -> Self:
        """This attack with its `region` in the order of the columns of X, to suit a bare array.

        Without a budget every numeric column has 1, whatever a model was trained for.
        """
        if self.region is not None:
            return self
        budget = numeric_columns(X) if self.budget is None and hasattr(X, "columns") else self.budget
        names = column_names(X)
        return replace(self, region=region_of(1.0, self.norm, budget, np.shape(X)[1], names), names=names)

    def with_norm(self, norm: float) -> Self:
        """This `resolved` attack, with the same radii in another norm. Any set but a ball brings its own norm."""
        return replace(self, region=Ball.of(self.region.radii, norm)) if isinstance(self.region, Ball) else self

    def aimed_at(self, estimator: FixedRadiusRegressor) -> Any:
        """A copy of `estimator` that trains against a ball of this shape, and knows a bare array's `names`."""
        model = clone(estimator).set_params(norm=self.norm, budget=self.region)
        if self.bounds is not None:
            model.set_params(bounds=self.bounds)
        model._fold_names = self.names
        return model


@dataclass(frozen=True)
class Fits:
    """A method's models on one split, and any strength that it gave each. `models[chosen[k]]` meets the k-th radius."""

    models: Sequence[Any]
    chosen: Sequence[int]
    strengths: Sequence[float] | None = None
    params: Sequence[dict[str, Any]] | None = None  # each model's, from a `param_grid`


def with_params(estimator: Any, params: dict[str, Any]) -> Any:
    """A copy. The values are copied too, or `loss__delta` would change a `loss` that is among them."""
    return clone(estimator).set_params(**clone(params, safe=False))


def sees_y(value: Any, name: str = "loss") -> bool:
    """Whether a parameter is a `PredictionLoss`, or holds one in an estimator, a pipeline or a grid."""
    if isinstance(value, BaseEstimator):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        return any(sees_y(item, str(key)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return any(sees_y(item, name) for item in value)
    is_name = isinstance(value, str) and name.endswith("loss")
    return issubclass(BUILT_IN.get(value, Loss) if is_name else type(value), PredictionLoss)


class Method(ABC):
    """A way to get a model for each of an attack's radii."""

    estimator: Any

    @abstractmethod
    def _fit(self, train: Rows, attack: Attack) -> Fits: ...


@dataclass(frozen=True)
class AsGiven(Method):
    """One fit, which meets every radius."""

    estimator: Any

    def _fit(self, train: Rows, attack: Attack) -> Fits:
        estimator = self.estimator
        if isinstance(estimator, Constant) and estimator.loss is None:
            estimator = clone(estimator).set_params(loss=attack.loss)
        return Fits([fitted(estimator, train)], [0] * len(attack.gammas))


@dataclass(frozen=True)
class AtRadius(Method):
    """A method that is trained against the very attack that it then meets, as in the paper's tables.

    Parameters
    ----------
    estimator : AdversarialRegressor or SmoothAdversarialRegressor
        Its `gamma`, `norm` and `budget` are replaced by the study's.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import AdversarialRegressor, compare
    >>> X, y = load_diabetes(return_X_y=True)
    >>> result = compare({"ADV-SQ": AtRadius(AdversarialRegressor())}, X, y, gamma=[0.001, 0.01], cv=2)
    >>> result.records.strength.tolist()
    [0.001, 0.001, 0.01, 0.01]
    """

    estimator: Any

    def __post_init__(self) -> None:
        if not isinstance(self.estimator, FixedRadiusRegressor):
            raise ValueError(
                f"AtRadius takes an AdversarialRegressor or SmoothAdversarialRegressor, got {self.estimator!r}."
            )

    def _fit(self, train: Rows, attack: Attack) -> Fits:
        estimator = attack.resolved(train.X).aimed_at(self.estimator)
        models = [fitted(estimator.set_params(gamma=gamma), train) for gamma in attack.gammas]
        return Fits(models, range(len(models)), attack.gammas)


class Constant(RegressorMixin, BaseEstimator):
    """The baseline w = 0, which no attack can move. Its b minimises the weighted mean of L(b - y), or of L(b, y).

    Parameters
    ----------
    loss : str or Loss, optional
        By default the target loss of the study. Outside a study, the squared loss.

    Attributes
    ----------
    coef_ : array of shape (p,)
        Zeros.
    intercept_ : float
        The best constant: the mean for the squared loss, and a quantile for the pinball loss. `predict` applies any
        inverse link to it.

    Examples
    --------
    >>> Constant().fit([[0], [1]], [1, 3]).predict([[7]])
    array([2.])
    >>> Constant("absolute").fit([[0], [1], [2]], [1, 3, 50]).predict([[7]]).round(3)
    array([3.])
    """

    loss: str | Loss | None = None  # for pickles from before there was this parameter

    def __init__(self, loss: str | Loss | None = None) -> None:
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the best constant.

        Parameters
        ----------
        X : array of shape (n, p)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        Constant
        """
        self.coef_ = np.zeros(np.shape(X)[1])
        loss = self.loss if isinstance(self.loss, Rescaled) else checked_loss(self.loss or "squared")
        self.intercept_ = best_constant(loss, column_or_1d(y, dtype=float), normalised_weights(sample_weight, len(y)))
        return self

    def predict(self, X: Any) -> Array:
        """Repeat the constant.

        Parameters
        ----------
        X : array of shape (n, p)

        Returns
        -------
        array of shape (n,)
        """
        return linked(self._link, np.full(np.shape(X)[0], self.intercept_))

    @property
    def _link(self) -> Link:
        return inverse_link_of(self.loss)
