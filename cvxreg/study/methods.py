"""How a method meets an attack: as it is, or trained for each radius."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import column_or_1d

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import normalised_weights
from cvxreg.base.rows import Rows
from cvxreg.estimators.linear import FixedRadiusRegressor
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.losses.lookup import BUILT_IN, checked_loss, inverse_link_of
from cvxreg.losses.prediction import Link, linked
from cvxreg.metrics.wrappers import layers
from cvxreg.solvers.constant import best_intercept
from cvxreg.study.attack import Attack
from cvxreg.study.routing import fitted


@dataclass(frozen=True)
class Rescaled(Loss):
    """L(unit r): the loss in the target's own units, of a residual that is measured in `unit`s."""

    loss: Loss
    unit: float

    def value(self, residual: Array) -> Array:
        return self.loss.value(self.unit * residual)


class Trained(NamedTuple):
    """One of a method's models, with its strength and its choice from a `param_grid`."""

    model: Any
    strength: float | None
    params: dict[str, Any]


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


@dataclass(frozen=True)
class Method:
    """An estimator as it is: one fit, which meets every radius. Subclasses train it for each radius."""

    estimator: Any

    def _model(self, train: Rows, attack: Attack, strength: Any, params: dict[str, Any]) -> Any:
        """The one model with this strength and these parameters."""
        estimator = self.estimator
        if isinstance(estimator, Constant) and estimator.loss is None:
            estimator = clone(estimator).set_params(loss=attack.loss)
        return fitted(estimator, train)

    def _fit(self, train: Rows, attack: Attack) -> tuple[list[Trained], Sequence[int]]:
        """The models, and the position of the one that meets each radius."""
        model = self._model(train, attack, None, {})
        return [Trained(model, _own_strength(model), {})], [0] * len(attack.gammas)


def _own_strength(model: Any) -> float | None:
    """The one number that a model cross-validated itself."""
    for layer in layers(model):
        names = ("gamma_", "alpha_") if hasattr(layer, "cv") else ()
        choices = [getattr(layer, name) for name in names if hasattr(layer, name)]
        if hasattr(layer, "best_params_"):
            choices = list(layer.best_params_.values())
        if len(choices) == 1 and isinstance(choices[0], Real):
            return float(choices[0])
    return None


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

    def __post_init__(self) -> None:
        if not isinstance(self.estimator, FixedRadiusRegressor):
            raise ValueError(
                f"AtRadius takes an AdversarialRegressor or SmoothAdversarialRegressor, got {self.estimator!r}."
            )

    def _model(self, train: Rows, attack: Attack, strength: Any, params: dict[str, Any]) -> Any:
        return fitted(attack.set_on(self.estimator).set_params(gamma=strength), train)

    def _fit(self, train: Rows, attack: Attack) -> tuple[list[Trained], Sequence[int]]:
        trained = [Trained(self._model(train, attack, gamma, {}), gamma, {}) for gamma in attack.gammas]
        return trained, range(len(trained))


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
        self.intercept_ = best_intercept(loss, column_or_1d(y, dtype=float), normalised_weights(sample_weight, len(y)))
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
