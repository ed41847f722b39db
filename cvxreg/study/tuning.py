"""Choose a method's strength by cross-validation on the training rows, for the error under the attack."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.utils import check_array

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.base.rows import Rows
from cvxreg.estimators.fit_warnings import warn
from cvxreg.estimators.grid import FULL
from cvxreg.estimators.linear import FixedRadiusRegressor, SmoothAdversarialRegressor
from cvxreg.estimators.path import LinearPath
from cvxreg.estimators.selection import Fold, MakePath, Params, fold_positions, search_paths
from cvxreg.study.attack import Attack, PathPoint
from cvxreg.study.methods import Method, Trained, with_params
from cvxreg.study.paths import RefittedPath, checked_rows, ridge_path


@dataclass(frozen=True)
class Tuned(Method):
    """A method that chooses its strength anew for each radius, by the robust error on held-out training rows.

    All radii share the fits. Of strengths that score alike, the strongest is taken. The baselines get the
    study's budget and bounds too, so they leave exact columns free. Within the bounds, they minimise::

        Ridge:    sum_i weight_i r_i^2 + alpha |budget * w|_2^2,
        Lasso:    sum_i weight_i r_i^2 / (2 sum_i weight_i) + alpha |budget * w|_1.

    The support function of an `UncertaintySet` takes the place of either norm. Ridge's penalty under an `Ellipsoid` is
    thus alpha w' S w, and the lasso under any set is smooth l2. Under a learned ellipsoid, the strength is chosen for S
    as it is. Only the chosen models are then attacked, at their held-out size, so the frontier has one for each radius.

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
    param_grid : dict or list of dict, optional
        Other parameters to choose with the strength, as in `GridSearchCV`, such as ``{"loss__delta": [0.2, 1.35]}``.
        Each candidate has its own path, and ties go to the first. Only the chosen models are then fitted on all
        training rows, so the frontier has one for each radius.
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

    strengths: Sequence[float] | None = None
    _: KW_ONLY
    parameter: str | None = None
    param_grid: Any = None
    cv: Any = 5
    gamma: float | None = None

    def __post_init__(self) -> None:
        has_path = isinstance(self.estimator, FixedRadiusRegressor) or type(self.estimator) in (Ridge, Lasso)
        if (self.parameter is None and not has_path) or (self.parameter is not None and self.strengths is None):
            raise ValueError(f"To tune {type(self.estimator).__name__} this way, give both parameter and strengths.")
        overridden = {self.parameter} if self.parameter else {"gamma", "alpha", "norm", "budget"}
        for params in ParameterGrid(self.param_grid or {}):
            if clash := sorted(overridden & params.keys()):
                raise ValueError(f"The strength or the attack sets {clash[0]}, so it cannot be in param_grid.")
            if getattr(with_params(self.estimator, params), "positive", False) and self.parameter is None:
                raise ValueError('To tune an estimator with positive=True, give parameter="alpha" and strengths.')
        if self.strengths is not None and (np.ndim(self.strengths) != 1 or not len(self.strengths)):
            raise ValueError(f"strengths must be a non-empty list, got {self.strengths!r}.")
        for strength in () if self.strengths is None else self.strengths:
            check_number("each of strengths", strength)
        if self.gamma is not None:
            check_number("gamma", self.gamma)

    def _fit(self, train: Rows, attack: Attack) -> tuple[list[Trained], Sequence[int]]:
        pairs = fold_positions(self.cv, train)
        if self.parameter is None:  # check X once, not at every strength
            train = replace(train, X=check_array(train.X, accept_sparse="csr"))
        scorer = partial(self._neg_errors, attack)
        folds = [Fold(train, *pair, scorer, train.weights, polish=False) for pair in pairs]
        grid = FULL if self.strengths is None else np.array(self.strengths)
        candidates = list(ParameterGrid(self.param_grid or {}))
        one_path = self.param_grid is None and not attack.is_learned  # there each model takes ten more fits to attack
        maker = partial(self._path_maker, attack)
        curves, chosen, models = search_paths(maker, candidates, grid, folds, whole_path=one_path)

        for i, k in dict.fromkeys(chosen):
            if curves[i].ends_too_soon(k):
                warn(f"The weakest strength, {curves[i].values[k]:g}, was the best. Add weaker ones.")
        points = list(models) if one_path else chosen
        trained = [
            Trained(self._as_point(models[i, k]), curves[i].values[k].item(), curves[i].params) for i, k in points
        ]
        return trained, np.broadcast_to([points.index(point) for point in chosen], len(attack.radii)).tolist()

    def _model(self, train: Rows, attack: Attack, strength: Any, params: Params) -> Any:
        model, _ = self._path_maker(attack, params)(train, None).fit(strength, polish=False)
        return self._as_point(model)

    def _neg_errors(self, attack: Attack, model: Any, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """The scorer, with a criterion for each radius."""
        radii = attack.radii if self.gamma is None else [self.gamma]
        return -attack.errors([self._as_point(model)], Rows(X, y, sample_weight), np.array([radii]))

    def _path_maker(self, attack: Attack, params: Params) -> MakePath:
        estimator = with_params(self.estimator, params)
        if (parameter := self.parameter) is not None:
            return lambda train, _: RefittedPath(estimator, parameter, train)
        if isinstance(estimator, Ridge):
            return partial(ridge_path, estimator.fit_intercept, attack)
        if isinstance(estimator, Lasso):  # mean(r^2) / 2 + alpha |w|_1 is half of mean(r^2) + 2 alpha |w|_1
            estimator = SmoothAdversarialRegressor(tau=2, fit_intercept=estimator.fit_intercept)
            attack = attack.with_norm(math.inf)
        model = attack.set_on(estimator)
        return lambda train, held_out: LinearPath(model, "gamma", *checked_rows(model, train, held_out))

    def _as_point(self, model: Any) -> Any:
        """A model of a path was fitted on a bare array, and must take the user's X all the same."""
        if self.parameter is None and isinstance(model, FixedRadiusRegressor):
            return PathPoint(model.coef_, model.intercept_, model.duality_gap_, model.tol, model._link)
        return model
