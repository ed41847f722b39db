"""Attacks, the errors that they cause, and a scorer of those."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.metadata_routing import MetadataRequest

from cvxreg.base.arrays import Array, dense
from cvxreg.base.frames import as_table, read_columns, with_columns
from cvxreg.base.parameters import check_choice, check_number, normalised_weights
from cvxreg.estimators.exposure import mean_worst_loss
from cvxreg.losses import Loss, Squared
from cvxreg.losses.lookup import as_loss, checked_loss
from cvxreg.metrics.threat_model import PLACES, Exposure, expose, place_of
from cvxreg.metrics.wrappers import unwrapped


def robust_loss(
    model: Any,
    X: Any,
    y: Any,
    loss: str | Loss,
    *,
    gamma: float | None = None,
    norm: float | None = None,
    budget: Any = None,
    on: str | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean loss when each row is moved to its worst point in the attacker's ball.

        sum_i c_i max(L(r_i - t), L(r_i + t)),    r = prediction - y,    t = gamma |budget * w|_q,

    where the weights c sum to 1 and 1/norm + 1/q = 1. The attacker can give a residual any value within t of r_i, and
    a convex L is largest at an end of that range. So the formula is exact whether or not L is symmetric or least at 0.
    For an RBF kernel estimator t is the bound of `predict_bounds`, and the result is an upper bound.

    If the model has an inverse link m, the residuals are m(p ∓ t) - y, with p = w'x + b. A `PredictionLoss` is taken at
    p ∓ t itself, and must have the model's link.

    Parameters
    ----------
    model : fitted regressor
        Any model or pipeline whose prediction is affine in the attacked columns, or a cvxreg estimator with the RBF
        kernel. A search stands for its `best_estimator_`, and a `FrozenEstimator` for what it holds.
    X : array, sparse matrix or DataFrame of shape (n, p)
        The clean rows.
    y : array of shape (n,)
        Their outcomes.
    loss : str or Loss
        The convex loss L, or the name of a built-in one.
    gamma : float, optional
        The attack radius. It moves X itself. Without it a cvxreg estimator meets its own attack, also at the end of
        a pipeline. Other models need it.
    norm : float, optional
        The attacker's norm, at least 1. By default the model's own, or else inf; 2 for a kernel without a budget.
    budget : array of shape (p,), dict or Series, optional
        A factor on gamma for each column. A dict or Series goes by name, and a column that it leaves out is exact.
        By default the model's own, or else 1 for each numeric column.
    on : {"features", "input"}, optional
        What is moved: the input of a pipeline's last step, or X itself. By default X, if gamma is given.
    sample_weight : array of shape (n,), optional
        Only the weights' ratios matter.

    Returns
    -------
    float
        The worst-case mean loss. To compare models, give them all the same `gamma`, `norm` and `budget`.

    Examples
    --------
    The model is 2x, so a move of 0.5 costs each row an error of 1.

    >>> from sklearn.linear_model import LinearRegression
    >>> from cvxreg import robust_loss
    >>> X = [[0.0], [1.0], [2.0]]
    >>> y = [0.0, 2.0, 4.0]
    >>> round(robust_loss(LinearRegression().fit(X, y), X, y, "absolute", gamma=0.5), 6)
    1.0
    """
    loss = checked_loss(loss)
    return _exposed_loss(expose(model, X, gamma=gamma, norm=norm, budget=budget, on=on), y, loss, sample_weight)


def _exposed_loss(exposure: Exposure, y: Any, loss: Loss, sample_weight: Any) -> float:
    y = checked_outcomes(y, exposure.prediction)
    weights = normalised_weights(sample_weight, len(y))
    return mean_worst_loss(loss, y, weights, exposure.prediction, exposure.reach, exposure.link)


def robust_mse(
    model: Any,
    X: Any,
    y: Any,
    *,
    gamma: float | None = None,
    norm: float | None = None,
    budget: Any = None,
    on: str | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean squared error under the worst attack.

        sum_i c_i (|r_i| + t)^2,    r = prediction - y,    t = gamma |budget * w|_q.

    Parameters
    ----------
    model : fitted regressor
        As in `robust_loss`.
    X : array, sparse matrix or DataFrame of shape (n, p)
        The clean rows.
    y : array of shape (n,)
        Their outcomes.
    gamma, norm : float, optional
        The attack's radius and norm, with the defaults of `robust_loss`.
    budget : array of shape (p,), dict or Series, optional
        A factor on gamma for each column, as in `robust_loss`.
    on : {"features", "input"}, optional
        What is moved: the input of a pipeline's last step, or X itself. By default X, if gamma is given.
    sample_weight : array of shape (n,), optional
        Only the weights' ratios matter.

    Returns
    -------
    float
        The exact worst case. For an RBF kernel estimator it is a certified upper bound, and the error at the rows
        that `attack` finds is a lower bound.

    Examples
    --------
    Water is good to 3 kg and age is exact. The model gains 2 for each kg, so it can be off by 6.

    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from cvxreg import robust_mse
    >>> X = pd.DataFrame({"water": [150, 180, 165, 200], "age": [7, 28, 90, 14]})
    >>> y = 2 * X["water"] + X["age"]
    >>> model = make_pipeline(StandardScaler(), LinearRegression()).fit(X, y)
    >>> round(robust_mse(model, X, y, gamma=1, budget={"water": 3}), 6)
    36.0
    """
    return robust_loss(
        model, X, y, Squared(), gamma=gamma, norm=norm, budget=budget, on=on, sample_weight=sample_weight
    )


def attack(
    model: Any,
    X: Any,
    y: Any,
    *,
    gamma: float | None = None,
    norm: float | None = None,
    budget: Any = None,
    on: str | None = None,
) -> Any:
    """Move each row within the ball so that its error |r| grows the most, to |r| + gamma |budget * w|_q.

    Behind a link, that is to the end of `predict_bounds` which is farther from y.
    For an RBF kernel estimator the move is found by ascent, and may fall short of the worst.

    Parameters
    ----------
    model : fitted regressor
        As in `robust_loss`.
    X : array, sparse matrix or DataFrame of shape (n, p)
        The clean rows.
    y : array of shape (n,)
        Their outcomes.
    gamma, norm : float, optional
        The attack's radius and norm, with the defaults of `robust_loss`.
    budget : array of shape (p,), dict or Series, optional
        A factor on gamma for each column, as in `robust_loss`.
    on : {"features", "input"}, optional
        A pipeline needs "input", the default if gamma is given, so that it can predict from the result.

    Returns
    -------
    array or DataFrame of shape (n, p)
        The moved rows. A pandas or polars frame gives one of its kind, and sparse X gives a dense array.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from cvxreg import attack
    >>> model = LinearRegression().fit([[0.0], [1.0]], [0.0, 2.0])
    >>> attack(model, [[1.0], [1.0]], [1.0, 3.0], gamma=0.5).tolist()
    [[1.5], [0.5]]
    """
    if place_of(model, gamma, on) == "features" and isinstance(unwrapped(model), Pipeline):
        raise ValueError(
            'A Pipeline cannot predict from its last step\'s features. Pass gamma and on="input" to move X itself, or '
            "attack the last step with the transformed X."
        )
    exposure = expose(model, X, gamma=gamma, norm=norm, budget=budget, on=on)
    moves = exposure.worst_moves(checked_outcomes(y, exposure.prediction))
    table = dense(as_table(X))
    columns = np.flatnonzero(exposure.ball.radii)
    return with_columns(table, columns, read_columns(table, columns) + moves[:, columns])


def robust_scorer(
    gamma: float, norm: float = math.inf, *, budget: Any = None, on: str | None = None, loss: str | Loss = "squared"
) -> "_RobustScorer":
    """A scikit-learn scorer: minus `robust_loss` at a fixed attack, whatever radius the model was trained for.

    Parameters
    ----------
    gamma, norm : float
        The attack's radius and norm.
    budget : array of shape (p,), dict or Series, optional
        A factor on gamma for each column. By default each model's own, so give one to compare models whose own differ.
    on : {"features", "input"}, optional
        What is moved: the input of a pipeline's last step, or X itself. By default X, if gamma is given.
    loss : str or Loss
        The target loss, by which models are judged, whatever loss they were trained with.

    Returns
    -------
    callable
        `scorer(model, X, y, sample_weight=None)`, for any `scoring` argument. Under metadata routing it asks for
        weights as scikit-learn's scorers do, through `set_score_request(sample_weight=True)`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from cvxreg import robust_scorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> GridSearchCV(Ridge(), {"alpha": [0.01, 1]}, scoring=robust_scorer(0.01)).fit(X, y).best_params_
    {'alpha': 1}
    """
    check_choice("on", on, PLACES)
    checked_loss(loss)  # once, and not for each score: the check of a user's loss costs more than a score does
    return _RobustScorer(check_number("gamma", gamma), check_number("norm", norm, 1, ends="[]"), budget, on, loss)


@dataclass(unsafe_hash=True)
class _RobustScorer:
    gamma: float
    norm: float
    budget: Any = field(default=None, hash=False)
    on: str | None = "features"  # as in pickles without the field
    loss: str | Loss = field(default="squared", hash=False)  # a plain default also serves pickles without the field
    weight_request: bool | str | None = field(default=None, compare=False)

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        exposure = expose(model, X, gamma=self.gamma, norm=self.norm, budget=self.budget, on=self.on)
        return -_exposed_loss(exposure, y, as_loss(self.loss), sample_weight)

    @property
    def attack(self) -> dict[str, Any] | None:
        """What a search that is scored by this hands on to its model. At radius 0 that is nothing."""
        return {"gamma": self.gamma, "norm": self.norm, "budget": self.budget} if self.gamma else None

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing should pass the weights, or under which other name they come."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("set_score_request needs sklearn.set_config(enable_metadata_routing=True).")
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without metadata routing, scikit-learn asks this of each scorer in a dict."""
        return True

    def __repr__(self) -> str:
        arguments = [f"{self.gamma:g}", f"norm={self.norm:g}"]
        if self.budget is not None:
            arguments.append(f"budget={self.budget!r}")
        if self.on is not None:
            arguments.append(f"on={self.on!r}")
        if self.loss != "squared":
            arguments.append(f"loss={self.loss!r}")
        return f"robust_scorer({', '.join(arguments)})"


def checked_outcomes(y: Any, prediction: Array) -> Array:
    """y as a vector of finite floats, one for each prediction."""
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))
    check_consistent_length(prediction, y)
    return y
