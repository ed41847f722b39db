"""Choose the radius and the norm by cross-validation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cvxreg.base.parameters import check_number
from cvxreg.datafits import Datafit
from cvxreg.estimators.grid import FULL, checked_grid
from cvxreg.estimators.linear import AdversarialRegressor, LinearRegressor, SmoothAdversarialRegressor
from cvxreg.estimators.search import PathSearchCV
from cvxreg.objectives import Objective


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidatedRegressor(LinearRegressor):
    """A `PathSearchCV` over gamma and the norm, which then becomes the best estimator that it found."""

    _searched: ClassVar[type[LinearRegressor]]
    gammas: Any = None
    norm: Any = None
    cv: Any = 5
    scoring: str | Callable[..., float] | None = None
    n_jobs: int | None = None
    progress: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score radii and norms on every fold, then fit all rows at the best.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, n_features)
            The training rows. Nothing is standardised.
        y : array of shape (n,)
            The outcomes.
        sample_weight : array of shape (n,), optional
            Only the weights' ratios matter.
        groups : array of shape (n,), optional
            A label for each row. Rows of one group stay in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        for name in _fitted_attributes(self):  # if this fit fails, the last one must not pass for it
            delattr(self, name)
        search = PathSearchCV(
            self._estimator(),
            values=checked_grid("gammas", FULL if self.gammas is None else self.gammas),
            param_grid={"norm": self._norms(X)},
            cv=self.cv,
            scoring=self.scoring,
            n_jobs=self.n_jobs,
            progress=self.progress,
        ).fit(X, y, sample_weight, groups)

        results = search.cv_results_
        self.gammas_ = np.array(results["param_gamma"], dtype=float)
        self.norms_ = np.array(results["param_norm"], dtype=float)
        self.cv_scores_ = np.column_stack([results[f"split{k}_test_score"] for k in range(search.n_splits_)])
        self.norm_ = search.best_params_["norm"]
        self.__dict__.update(_fitted_attributes(search.best_estimator_))
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "coef_" in state and "norm_" not in state:  # pickled by version 0.1, which took one norm
            norm = float(state["norm"])
            state = state | {"norm_": norm, "norms_": np.full(len(state["gammas_"]), norm)}
        super().__setstate__(state)

    def _estimator(self) -> LinearRegressor:
        """The estimator to search over, with all parameters of this one but gamma and the norm."""
        shared = self._searched().get_params(deep=False).keys() - {"gamma", "norm"}
        return self._searched(**{name: getattr(self, name) for name in shared})

    def _objective(self, datafit: Datafit) -> Objective:
        return self._estimator()._objective(datafit)

    def _norms(self, X: Any) -> list[float]:
        if self.norm is None:
            # With more columns than rows, l-infinity keeps few of them, and l2 wins if many have small effects.
            shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
            return [math.inf, 2.0] if shape[1:2] > shape[:1] and not self._names_an_attack() else [math.inf]
        norms = list(self.norm) if np.ndim(self.norm) else [self.norm]
        if not norms:
            raise ValueError("norm must be a number or a non-empty list of numbers.")
        return [check_number("norm", norm, 1, ends="[]") for norm in norms]

    def _names_an_attack(self) -> bool:
        """Whether any argument is meant for one norm. A budget of ones and zeros only says which columns are exact."""
        only_marks = isinstance(self.budget, list | np.ndarray) and set(np.ravel(self.budget)) <= {0, 1}
        given = (self.gammas, self.bounds, self.constraints, self.penalty, None if only_marks else self.budget)
        return any(argument is not None for argument in (*given, getattr(self.scoring, "attack", None)))

    def _fitted_norm(self) -> float:
        return self.norm_


def _fitted_attributes(model: LinearRegressor) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


class AdversarialRegressorCV(CrossValidatedRegressor):
    """`AdversarialRegressor` at the radius and norm with the best mean score over the folds.

        sum_i c_i max(L(r_i + t), L(r_i - t)),    r = X w + b - y,    t = gamma_ |budget * w|_q.

    The search is that of `PathSearchCV`. A fit also sets the attributes of `AdversarialRegressor`.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    gammas : int or list of float, optional
        The radii to try. By default they fall from the one at which w vanishes, by about a fifth at a time, until the
        fit on every fold has stopped changing, and are searched from coarse to fine. A count spaces that many radii
        down to a thousandth of the first. All of a count or a list are scored, and a fit warns if the smallest is best.
    norm : float or list of float, optional
        The attacker's norm p >= 1, or several to choose from. Each gets its own radii. By default inf, and 2 as well if
        there are more columns than rows and neither radii, a budget, conditions nor an attack to score by are given.
    cv : int, splitter or list of (train, test)
        The folds. A count does not shuffle the rows.
    scoring : str or callable, optional
        A scikit-learn scorer or its name. By default the mean squared error, or the mean loss if that is asymmetric.
        `robust_scorer` selects for the error under an attack, which the model then keeps as its `attack_`.
    n_jobs : int, optional
        How many folds joblib runs at once.
    progress : bool
        Whether to show a progress bar on standard error.
    budget, bounds, constraints, penalty, fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Attributes
    ----------
    gamma_ : float
        The radius chosen.
    norm_ : float
        The norm chosen.
    gammas_ : array of shape (k,)
        The radius of each candidate that was scored.
    norms_ : array of shape (k,)
        The norm of each candidate.
    cv_scores_ : array of shape (k, n_folds)
        Each candidate's score on each fold.

    Examples
    --------
    Two of twenty columns matter, which suits the sparse fits of the l-infinity attack.

    >>> import numpy as np
    >>> from cvxreg import AdversarialRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((40, 20))
    >>> y = X[:, 0] - X[:, 1] + 0.3 * rng.standard_normal(40)
    >>> AdversarialRegressorCV(gammas=8, norm=[2, np.inf], cv=3).fit(X, y).norm_
    inf
    """

    _searched = AdversarialRegressor


@dataclass(eq=False, repr=False, kw_only=True)
class SmoothAdversarialRegressorCV(CrossValidatedRegressor):
    """`SmoothAdversarialRegressor` at the radius and norm with the best mean score over the folds.

        sum_i c_i L(r_i) + tau t,    r = X w + b - y,    t = gamma_ |budget * w|_q.

    A fit sets the attributes of `AdversarialRegressorCV`.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    tau : float
        The penalty weight of t, the most that the attacker can move a prediction.
    gammas, norm, cv, scoring, n_jobs, progress : optional
        The candidates and how they are scored, as in `AdversarialRegressorCV`.
    budget, bounds, constraints, penalty, fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import SmoothAdversarialRegressorCV, robust_scorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = SmoothAdversarialRegressorCV(gammas=[0.01, 1, 100], scoring=robust_scorer(0.01)).fit(X, y)
    >>> model.gamma_
    1.0
    """

    _searched = SmoothAdversarialRegressor
    tau: float = 1.0
