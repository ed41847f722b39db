"""Choose a method's strength by cross-validation on the training rows, for the error under the attack."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, Ridge
from sklearn.utils import check_array

from cvxreg.base.arrays import Indices
from cvxreg.base.parameters import check_number
from cvxreg.estimators.folds import Curve, Fold, Judge, fold_positions
from cvxreg.estimators.grid import FULL
from cvxreg.estimators.linear import AdversarialRegressor, FixedRadiusRegressor, SmoothAdversarialRegressor
from cvxreg.estimators.path import LinearPath, Path
from cvxreg.study.methods import Attack, Fits, Method, PathPoint
from cvxreg.study.paths import GeneralizedRidgePath, RefittedPath, RidgePath
from cvxreg.study.rows import Rows
from cvxreg.uncertainty.ball import Ball


@dataclass(frozen=True)
class Tuned(Method):
    """A method that chooses its strength anew for each radius, by the robust error on held-out training rows.

    All radii share the fits. Of strengths that score alike, the strongest is taken. The baselines get the
    study's budget and bounds too, so they leave exact columns free. Within the bounds, they minimise::

        Ridge:    sum_i weight_i r_i^2 + alpha |budget * w|_2^2,
        Lasso:    sum_i weight_i r_i^2 / (2 sum_i weight_i) + alpha |budget * w|_1.

    The support function of an `UncertaintySet` takes the place of either norm. Ridge's penalty under an `Ellipsoid` is
    thus alpha w' S w, and the lasso under any set is smooth l2.

    Parameters
    ----------
    estimator : regressor
        An `AdversarialRegressor` or `SmoothAdversarialRegressor` tunes its `gamma`, and takes the study's `norm` and
        `budget`. A `Ridge` or `Lasso` tunes its `alpha`. This lasso is solved as smooth l2 with gamma = 2 alpha, since
        coordinate descent stalls on collinear columns. Any other regressor needs `parameter` and `strengths`.
    strengths : sequence of float, optional
        The candidates. By default they fall from where the fit vanishes until it stops changing, and are searched from
        coarse to fine as in `PathSearchCV`; each fold then holds its own copy of its rows. All of a list are scored,
        and choosing its weakest warns.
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
        for strength in () if self.strengths is None else self.strengths:
            check_number("each of strengths", strength)
        if self.gamma is not None:
            check_number("gamma", self.gamma)

    def _fit(self, train: Rows, attack: Attack) -> Fits:
        pairs = fold_positions(self.cv, train.X, train.y, train.weights, train.groups)
        if self.parameter is None:  # check X and its columns' names once, not at every strength
            attack = attack.resolved(train.X)
            train = replace(train, X=check_array(train.X, accept_sparse="csr"))
        grid = FULL if self.strengths is None else np.array(self.strengths)
        curve = Curve(self._path(train, attack), grid)
        curve.search([Fold(partial(self._fold, train, attack, *pair), polish=False) for pair in pairs])

        strengths = curve.values[: curve.scored[-1] + 1]
        fits = list(curve.path.walk(strengths, polish=False))  # at every strength, for the frontier
        for k in np.unique(curve.best):
            fits[k] = curve.path.fit(float(strengths[k]))
        models, fit_warnings = zip(*fits, strict=True)
        sum(fit_warnings, curve.fit_warnings).warn()
        curve.warn_if_cut_short()
        if curve.ends_too_soon and strengths[-1] > 0:
            warnings.warn(f"The weakest strength, {strengths[-1]:g}, was the best. Add weaker ones.", stacklevel=2)
        return Fits(
            models=[self._evaluable(model) for model in models],
            chosen=np.broadcast_to(curve.best, len(attack.radii)).tolist(),
            strengths=strengths.tolist(),
        )

    def _fold(self, rows: Rows, attack: Attack, train: Indices, test: Indices) -> tuple[Path, Judge]:
        held_out = rows.take(test)
        radii = attack.radii if self.gamma is None else [self.gamma]
        path = self._path(rows.take(train), attack, held_out)
        return path, lambda model: -attack.errors([self._evaluable(model)], held_out, radii)

    def _path(self, rows: Rows, attack: Attack, held_out: Rows | None = None) -> Path:
        if self.parameter is not None:
            return RefittedPath(self.estimator, self.parameter, rows)
        intercept = self.estimator.fit_intercept
        if isinstance(self.estimator, Ridge):
            if isinstance(attack.budget, Ball) and np.all(attack.budget.radii == 1) and attack.bounds is None:
                return RidgePath(intercept, rows)
            model = attack.with_norm(2).aimed_at(AdversarialRegressor(fit_intercept=intercept))
        elif isinstance(self.estimator, Lasso):  # mean(r^2) / 2 + alpha |w|_1 is half of mean(r^2) + 2 alpha |w|_1
            model = attack.with_norm(math.inf).aimed_at(SmoothAdversarialRegressor(tau=2, fit_intercept=intercept))
        else:
            model = attack.aimed_at(self.estimator)
        train = model._training_data(rows.X, rows.y, rows.weights)
        test = None if held_out is None else model._training_data(held_out.X, held_out.y, held_out.weights)
        if isinstance(self.estimator, Ridge):
            total_weight = len(rows.y) if rows.weights is None else np.asarray(rows.weights, dtype=float).sum()
            return GeneralizedRidgePath(model, total_weight, train, test)
        return LinearPath(model, "gamma", train, test)

    def _evaluable(self, model: Any) -> Any:
        """A model of a path was fitted on a bare array, and must take the user's X all the same."""
        if self.parameter is None and isinstance(model, FixedRadiusRegressor):
            return PathPoint(model.coef_, model.intercept_, model.duality_gap_, model.tol)
        return model
