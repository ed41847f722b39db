"""Choose a method's strength by cross-validation on the training rows, for the error under the attack."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, Ridge
from sklearn.utils import check_array

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.estimators.linear import FixedRadiusRegressor, SmoothAdversarialRegressor
from cvxreg.study.methods import Attack, Fits, Method
from cvxreg.study.paths import Path, RefittedPath, RidgePath, RobustPath
from cvxreg.study.rows import Rows, folds

_TIE = 1e-5  # errors this close, relatively, differ by a solver's last digits, which must not decide between them
# A held-out error can rise and dip again, as on spectra. One that stays at twice its least is taken to be overfitting.
_OVERFIT = 2.0
_PATIENCE = 3  # strengths


@dataclass(frozen=True)
class Tuned(Method):
    """A method that chooses its strength anew for each radius, by the robust error on held-out training rows.

    All radii share the fits. Of strengths that score alike, the strongest is taken. The folds go down the strengths
    together, so each holds its own copy of its rows.

    Parameters
    ----------
    estimator : regressor
        An `AdversarialRegressor` or `SmoothAdversarialRegressor` tunes its `gamma`, and takes the study's `norm` and
        `budget`. A `Ridge` or `Lasso` tunes its `alpha`. This lasso is solved as smooth l2 with gamma = 2 alpha, since
        coordinate descent stalls on collinear columns. Any other regressor needs `parameter` and `strengths`.
    strengths : sequence of float, optional
        The candidates. By default they fall by factors of sqrt(2) from where the fit vanishes, until it stops changing
        or the held-out error has been twice its least at three in a row. With a list, choosing its weakest warns.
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
        splits = folds(self.cv, train)
        if self.parameter is None:  # check X and its columns' names once, not at every strength
            attack = replace(attack, budget=attack.unit_ball(train.X).radii)
            train = replace(train, X=check_array(train.X, accept_sparse="csr"))
        whole = self._path(train, attack)
        parts = [(self._path(train.take(inner), attack), train.take(held_out)) for inner, held_out in splits]
        given = [] if self.strengths is None else np.sort(self.strengths)[::-1].tolist()
        candidates = ((strength, whole.fit(strength)) for strength in given) if given else whole.descend()
        radii = attack.radii if self.gamma is None else [self.gamma]

        strengths = []
        models = []
        errors = np.empty((0, len(radii)))  # a row for each strength
        for strength, model in candidates:
            strengths.append(strength)
            models.append(model)
            by_fold = [attack.errors([path.fit(strength)], held_out, radii) for path, held_out in parts]
            errors = np.vstack([errors, np.mean(by_fold, axis=0)])
            if not given and _overfits(errors):
                break
        for path in (whole, *(path for path, _ in parts)):
            path.warn()

        near_best = errors <= (1 + _TIE) * errors.min(axis=0)
        chosen = np.broadcast_to(near_best.argmax(axis=0), len(attack.radii))
        if len(given) > 1 and chosen.max() == len(given) - 1:
            warnings.warn(f"The weakest strength, {given[-1]:g}, was the best. Add weaker ones.", stacklevel=2)
        return Fits(models, chosen.tolist(), strengths)

    def _path(self, rows: Rows, attack: Attack) -> Path:
        if self.parameter is not None:
            return RefittedPath(self.estimator, self.parameter, rows)
        if isinstance(self.estimator, Ridge):
            return RidgePath(self.estimator.fit_intercept, rows)
        if isinstance(self.estimator, Lasso):  # mean(r^2) / 2 + alpha |w|_1 is half of mean(r^2) + 2 alpha |w|_1
            return RobustPath(SmoothAdversarialRegressor(tau=2, fit_intercept=self.estimator.fit_intercept), rows)
        return RobustPath(attack.aimed_at(self.estimator), rows)


def _overfits(errors: Array) -> bool:
    """Whether weaker strengths are of no use at any radius."""
    return bool(np.all(errors[-_PATIENCE:] > _OVERFIT * errors.min(axis=0)))
