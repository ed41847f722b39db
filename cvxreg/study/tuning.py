"""Choose a method's strength by cross-validation on the training rows, for the error under the attack."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Lasso, Ridge
from sklearn.utils import check_array

from cvxreg.arrays import Array, dense
from cvxreg.estimators.linear import FixedRadiusRegressor, SmoothAdversarialRegressor
from cvxreg.estimators.path import regularization_path
from cvxreg.parameters import check_number
from cvxreg.study.methods import Attack, Fits, Method, PathPoint, fitted
from cvxreg.study.rows import Rows, folds

_TIE = 1e-5  # errors this close, relatively, differ by a solver's last digits, which must not decide between them
_RIDGE_MARGIN = 1e3  # at alpha = 1000 s^2 ridge keeps a thousandth of a direction, and at s^2 / 1000 all but that
_RIDGE_STEP = 2**0.5  # the ratio of neighbouring alphas


@dataclass(frozen=True)
class Tuned(Method):
    """A method that chooses its strength anew for each radius, by the robust error on held-out training rows.

    All radii share the fits. Of strengths that score alike, the strongest is taken.

    Parameters
    ----------
    estimator : regressor
        An `AdversarialRegressor` or `SmoothAdversarialRegressor` tunes its `gamma`, and takes the study's `norm` and
        `budget`. A `Ridge` or `Lasso` tunes its `alpha`. This lasso is solved as smooth l2 with gamma = 2 alpha, since
        coordinate descent stalls on collinear columns. Any other regressor needs `parameter` and `strengths`.
    strengths : sequence of float, optional
        The candidates. By default they run from where the fit vanishes to where it stops changing. With a given list,
        choosing its weakest warns.
    parameter : str, optional
        The parameter that takes each strength, larger being stronger. The estimator is then fitted just as it is.
    cv : int or splitter, default 5
        A number of folds keeps each of the rows' groups in one fold, and does not shuffle.
    gamma : float, optional
        Tune for this one radius, whatever the attack. At 0 that is the usual tuning, for the clean error.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from cvxreg import compare
    >>> X, y = load_diabetes(return_X_y=True)
    >>> result = compare({"ridge": Tuned(Ridge())}, X, y, gamma=[0, 0.02], cv=2)
    >>> clean, attacked = result.records.groupby("gamma").strength.median()
    >>> attacked > clean
    True
    """

    estimator: Any
    strengths: Sequence[float] | None = None
    _: KW_ONLY
    parameter: str | None = None
    cv: Any = 5
    gamma: float | None = None

    def __post_init__(self) -> None:
        has_path = isinstance(self.estimator, FixedRadiusRegressor) or type(self.estimator) in (Ridge, Lasso)
        if (self.parameter is None and not has_path) or (self.parameter is not None and self.strengths is None):
            raise ValueError(f"To tune {type(self.estimator).__name__} this way, give both parameter and strengths.")
        if self.parameter is None and getattr(self.estimator, "positive", False):
            raise ValueError('To tune an estimator with positive=True, give parameter="alpha" and strengths.')
        if self.strengths is not None and (np.ndim(self.strengths) != 1 or not len(self.strengths)):
            raise ValueError(f"strengths must be a non-empty list, got {self.strengths!r}.")
        if self.gamma is not None:
            check_number("gamma", self.gamma)

    def _fit(self, train: Rows, attack: Attack) -> Fits:
        given = None if self.strengths is None else np.sort(self.strengths)[::-1]
        strengths, models = self._path(train, attack, given)
        radii = attack.radii if self.gamma is None else [self.gamma]
        by_fold = []
        for inner, held_out in folds(self.cv, train):
            _, candidates = self._path(train.take(inner), attack, strengths)
            by_fold.append(attack.errors(candidates, train.take(held_out), radii))
        errors = np.mean(by_fold, axis=0).T  # radii x strengths
        near_best = errors <= (1 + _TIE) * errors.min(axis=1, keepdims=True)
        chosen = np.broadcast_to(near_best.argmax(axis=1), len(attack.radii))
        if given is not None and len(given) > 1 and chosen.max() == len(given) - 1:
            warnings.warn(f"The weakest strength, {given[-1]:g}, was the best. Add weaker ones.", stacklevel=2)
        return Fits(models, chosen.tolist(), strengths.tolist())

    def _path(self, rows: Rows, attack: Attack, strengths: Any) -> tuple[Array, list[Any]]:
        """The strengths, strongest first, and the model at each."""
        if self.parameter is not None:
            copies = (clone(self.estimator).set_params(**{self.parameter: value}) for value in strengths.tolist())
            return strengths, [fitted(copy, rows) for copy in copies]
        if isinstance(self.estimator, Ridge):
            return _ridge_path(self.estimator.fit_intercept, rows, strengths)
        if isinstance(self.estimator, Lasso):  # mean(r^2) / 2 + alpha |w|_1 is half of mean(r^2) + 2 alpha |w|_1
            estimator = SmoothAdversarialRegressor(tau=2, fit_intercept=self.estimator.fit_intercept)
        else:
            estimator = attack.aimed_at(self.estimator)
        gammas = "full" if strengths is None else strengths
        path = regularization_path(estimator, rows.X, rows.y, gammas, sample_weight=rows.weights)
        return path.gammas, list(map(PathPoint, path.coefs, path.intercepts))


def _ridge_path(fit_intercept: bool, rows: Rows, alphas: Array | None) -> tuple[Array, list[Any]]:
    """One singular value decomposition serves every alpha, each with its own copy of y."""
    X = dense(check_array(rows.X, accept_sparse=True, dtype=np.float64))
    if alphas is None:
        weights = np.ones(len(X)) if rows.weights is None else np.asarray(rows.weights, dtype=float)
        centred = X - np.average(X, axis=0, weights=weights) if fit_intercept else X
        alphas = _ridge_alphas(np.sqrt(weights)[:, None] * centred)
    targets = np.tile(np.asarray(rows.y, dtype=float)[:, None], len(alphas))
    ridge = Ridge(alphas, fit_intercept=fit_intercept, solver="svd").fit(X, targets, sample_weight=rows.weights)
    return alphas, list(map(PathPoint, np.atleast_2d(ridge.coef_), np.broadcast_to(ridge.intercept_, len(alphas))))


def _ridge_alphas(X: Array) -> Array:
    """Ridge shrinks the direction with singular value s by s^2 / (s^2 + alpha), so alpha should span the s^2."""
    values = np.linalg.svd(X, compute_uv=False)
    values = values[values > values[0] * max(X.shape) * np.finfo(float).eps]  # the rank, as NumPy counts it
    if not len(values):
        return np.ones(1)
    strongest = values[0] ** 2 * _RIDGE_MARGIN
    weakest = values[-1] ** 2 / _RIDGE_MARGIN
    steps = np.log(strongest / weakest) / np.log(_RIDGE_STEP)
    return strongest / _RIDGE_STEP ** np.arange(np.ceil(steps) + 1)
