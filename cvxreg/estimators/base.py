"""What every estimator shares: a loss, solver settings, checked data and the record of a fit."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxreg.base.arrays import Array, Matrix
from cvxreg.base.parameters import check_choice, normalised_weights
from cvxreg.base.rows import Rows
from cvxreg.datafits import Datafit, datafit_of
from cvxreg.estimators.exposure import Exposure
from cvxreg.losses import Loss
from cvxreg.losses.lookup import as_loss, inverse_link_of
from cvxreg.losses.prediction import Link, linked
from cvxreg.objectives import Objective
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Settings
from cvxreg.uncertainty import UncertaintySet
from cvxreg.uncertainty.budget import region_of
from cvxreg.uncertainty.region import Region

Attack = tuple[Any, Any, Any]  # gamma, norm and budget


@dataclass(eq=False, repr=False, kw_only=True)
class ConvexRegressor(RegressorMixin, BaseEstimator):
    """The estimators are dataclasses, so that each parameter and its default are stated once."""

    loss: str | Loss = field(default="squared", kw_only=False)
    fit_intercept: bool = True
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int = 500

    # "gamma", "norm" and "budget", where they are not those of the training.
    attack_: dict[str, Any] | None = field(default=None, init=False)
    _fold_names: Any = field(default=None, init=False)
    _held_out: Rows | None = field(default=None, init=False)  # the rows that the model of a fold is scored on
    _labels_: list[Any] | None = field(default=None, init=False)
    # X stays in any of these, and other types become the first. The solvers convert single precision block by block.
    _precisions: ClassVar[tuple[type, ...]] = (np.float64, np.float32)
    _path_parameter: ClassVar[str] = "gamma"  # the strength of the regularisation

    def predict(self, X: Any) -> Array:
        """The linear prediction p = X w + b, or f(X) + b for a kernel. For a loss with an inverse link m, it is m(p).

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (m, n_features)
            The rows. With `kernel="precomputed"`, the kernel between them and the training rows.

        Returns
        -------
        array of shape (m,)
            The predictions.
        """
        return linked(self._link, self._linear_prediction(X))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A loss's own can be set also when the loss is given by name.

        Parameters
        ----------
        **params : dict
            New values by name, such as `gamma=0.1` or `loss__delta=1`.

        Returns
        -------
        self
            The estimator.
        """
        if nested := self._take_nested(params, "loss"):  # on a copy, since other estimators may share the loss
            params["loss"] = copy.deepcopy(as_loss(params.get("loss", self.loss))).set_params(**nested)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    @staticmethod
    def _take_nested(params: dict[str, Any], owner: str) -> dict[str, Any]:
        """Remove the entries `owner__name` from `params`, and return them by `name`."""
        prefix = f"{owner}__"
        return {name.removeprefix(prefix): params.pop(name) for name in list(params) if name.startswith(prefix)}

    def _column_names(self) -> list[str] | None:
        """What a budget may call the features. The model of a fold keeps the names though it takes bare arrays."""
        names = getattr(self, "feature_names_in_", self._fold_names)
        return self._labels_ if names is None else list(names)

    def _attack(self, gamma: float | None = None, norm: float | None = None, budget: Any = None) -> Attack:
        """The caller's arguments. What is left out comes from `attack_` and, in a subclass, from the training."""
        kept = self.attack_ or {}
        if norm is None:
            norm = math.inf if isinstance(budget, UncertaintySet) else kept.get("norm")
        return kept.get("gamma") if gamma is None else gamma, norm, kept.get("budget") if budget is None else budget

    def _region(self, gamma: float | None = None, norm: float | None = None, budget: Any = None) -> Region:
        """The moves of a row that `_attack` allows."""
        gamma, norm, budget = self._attack(gamma, norm, budget)
        if gamma is None:
            raise ValueError(f"{type(self).__name__} has no attack radius in the units of X; pass gamma.")
        return region_of(gamma, norm, budget, self.n_features_in_, self._column_names())

    def _exposure(self, X: Any, gamma: float | None, norm: float | None, budget: Any) -> Exposure:
        """The rows X under the model's attack, but for the arguments given."""
        raise NotImplementedError

    def _objective(self, datafit: Datafit) -> Objective:
        raise NotImplementedError

    def _objective_on(self, y: Array, weights: Array) -> tuple[Objective, Array]:
        """The objective in the residuals, and the targets that those are measured from."""
        datafit, targets = datafit_of(self.loss, y, weights)
        return self._objective(datafit), targets

    def _linear_prediction(self, X: Any) -> Array:
        """w'x + b, or f(x) + b."""
        raise NotImplementedError

    @property
    def _link(self) -> Link:
        """From that to what the model predicts."""
        return inverse_link_of(self.loss)

    def _settings(self) -> Settings:
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        return Settings(self.solver, self.tol, self.max_iter)

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Array, Array]:
        """X as a float array or a CSC array, y as floats, and weights that sum to 1."""
        self.__dict__.pop("intercept_", None)  # if this fit fails, the last one must not pass for it
        self.__dict__.pop("_labels_", None)
        if labels := _labels(X):
            self._labels_ = labels
        X, y = validate_data(self, X, y, accept_sparse="csc", dtype=self._precisions, y_numeric=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if sparse.issparse(X):
            X = sparse.csc_array(X, dtype=np.float64, copy=True)  # SciPy sorts indices in place whenever it likes
            X.sum_duplicates()
        return X, y, normalised_weights(sample_weight, len(y))

    def _new_rows(self, X: Any) -> Matrix:
        if self._held_out and X is self._held_out.X:  # to check them again takes a fifth as long as a small fit
            return X
        check_is_fitted(self)
        if self._labels_ and hasattr(X, "columns") and list(X.columns) != self._labels_:
            raise ValueError("The columns of X must have the names that they had in fit, in the same order.")
        return validate_data(self, X, accept_sparse=("csr", "csc"), dtype=self._precisions, reset=False)

    def _record(self, fit: Fit) -> None:
        self.attack_ = None
        self.intercept_ = fit.intercept
        self.objective_ = fit.objective
        self.duality_gap_ = fit.gap
        self.solver_ = fit.solver
        self.n_iter_ = fit.n_iter


def _labels(X: Any) -> list[Any] | None:
    """Column names that are not text, such as wavelengths, which scikit-learn would not check. 0, 1, ... are none."""
    labels = list(getattr(X, "columns", []))
    if labels == list(range(len(labels))) or all(isinstance(label, str) for label in labels):
        return None
    return labels
