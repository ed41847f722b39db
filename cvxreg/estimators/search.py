"""Choose an estimator's parameters by cross-validation, with one path for each fold and outer candidate."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from joblib.parallel import get_active_backend
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import Parallel
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from cvxreg.base.arrays import Array, n_bytes
from cvxreg.base.moments import complete_moments
from cvxreg.base.parameters import normalised_weights
from cvxreg.base.rows import Rows
from cvxreg.estimators.exposure import mean_worst_loss
from cvxreg.estimators.fit_warnings import warn
from cvxreg.estimators.grid import FULL, checked_grid, is_full
from cvxreg.estimators.kernel_base import KernelRegressor
from cvxreg.estimators.linear import FixedRadiusRegressor
from cvxreg.estimators.path import PathSolver, own_parameter, path_of
from cvxreg.estimators.selection import NOT_LOST, Fold, MakePath, Params, fold_positions, near_best, search_paths
from cvxreg.losses import Loss, PredictionLoss, Squared
from cvxreg.losses.lookup import checked_loss, target_loss

_SMALL = 5e7  # bytes of X, up to which all folds may hold their copies of it at once
_WIDTH = "kernel_params__gamma"
_STEPS = range(-8, 12)  # powers of 4: from a kernel that is nearly linear to one that sees only neighbours
_FIRST_STEPS = slice(7, 9)  # 1/4 and 1
_BAR = {"bar_format": "{l_bar}{bar}| [{elapsed}<{remaining}]", "miniters": 0, "smoothing": 0}


@dataclass(eq=False, repr=False)
class PathSearchCV(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """The estimator at the parameters with the best mean score over the folds, refitted on all rows.

    It follows scikit-learn's `GridSearchCV`, but walks one parameter along a path, on which each fit starts from the
    one before and a kernel matrix is factorised once. Every score comes from a fit that is certified to the estimator's
    `tol`, or the search warns. Among ties it takes the first outer candidate, and its strongest value.

    Parameters
    ----------
    estimator : a linear or kernel estimator of this package
        It is not changed. To preprocess, make the search the last step of a pipeline.
    parameter : str, optional
        What the path varies: by default the estimator's own `gamma`, `alpha` or `radius`. "tau" tunes a smooth
        estimator's penalty weight, and leaves its gamma as it is.
    values : "full", int or list of float
        "full" goes from where the fit vanishes to where it stops changing, by about a fifth of the radius at a time. It
        scores every eighth value, and then those between that could win. A count spaces that many values down to a
        thousandth of the first radius. All of a count or a list are scored. The search warns if the weakest is best.
    param_grid : dict or list of dict, optional
        Outer candidates as in `GridSearchCV`, such as `norm`, `loss__delta` or `kernel_params__gamma`. Each has its
        own path. `{"kernel_params__gamma": "auto"}` tries 1/4 and 1 over the total variance of X, and goes on by
        factors of 4 while the widest RBF kernel is best, or the narrowest within a tenth of it. Each width's full grid
        then ends once the error of every fold has risen by a tenth.
    cv : int, splitter or list of (train, test)
        The folds. A count does not shuffle the rows.
    scoring : str or callable, optional
        A scikit-learn scorer or its name; by default the mean squared error, or the mean loss if that is asymmetric.
        `robust_scorer` selects for the error under an attack, which the model then keeps as its `attack_`. A callable
        gets the held-out rows as an array.
    n_jobs : int, optional
        How many folds joblib runs at once.
    progress : bool
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    best_estimator_ : estimator
        The fit on all rows.
    best_params_ : dict
        Its value of `parameter`, and its outer candidate.
    best_score_ : float
        Their mean score.
    best_index_ : int
        Their position in `cv_results_`.
    cv_results_ : dict
        With an entry for each candidate that was scored in "params", "param_<name>", "split<k>_test_score",
        "mean_test_score", "std_test_score" and "rank_test_score".
    n_splits_ : int
        The number of folds.
    scorer_ : callable
        The scorer.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import AdversarialKernelRegressor, PathSearchCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, (60, 1))
    >>> y = np.sin(2 * X[:, 0]) + 0.1 * rng.standard_normal(60)
    >>> widths = {"kernel_params__gamma": [1, 100]}
    >>> search = PathSearchCV(AdversarialKernelRegressor(), param_grid=widths, cv=3).fit(X, y)
    >>> search.best_params_["kernel_params__gamma"], search.score(X, y) > 0.95
    (1, True)
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}  # as scikit-learn's splitters do

    estimator: Any
    parameter: str | None = None
    values: Any = FULL
    param_grid: Any = None
    cv: Any = 5
    scoring: str | Callable[..., float] | None = None
    n_jobs: int | None = None
    progress: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the candidates on every fold, then fit all rows at the best.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, n_features)
            The training rows. Nothing is standardised.
        y : array of shape (n,)
            The outcomes.
        sample_weight : array of shape (n,), optional
            Only the weights' ratios matter. They count in the fits and in the scores.
        groups : array of shape (n,), optional
            A label for each row. Rows of one group stay in one fold.

        Returns
        -------
        self
            The fitted search.
        """
        self.__dict__.pop("best_estimator_", None)  # if this fit fails, the last one must not pass for it
        parameter = self._parameter()
        self.scorer_ = self._scorer()
        checked = clone(self.estimator)
        declined = _weight_request(self.estimator, "fit") is False
        rows = Rows(*checked._training_data(X, y, None if declined else sample_weight))
        candidates, widths = _outer_candidates(self.param_grid or {}, rows)
        if any(parameter in params for params in candidates):
            raise ValueError(f"The path varies {parameter}, so its candidates belong in values, not in param_grid.")
        grid = checked_grid("values", self.values)
        folds = self._folds(checked, rows, normalised_weights(sample_weight, len(rows.y)), groups)
        if widths:  # what a kernel might still find after it has overfitted, a narrower one finds sooner
            folds = [replace(fold, early_stopping=True) for fold in folds]

        # Threads can keep a kernel's factors between rounds, and processes cannot.
        prefer = "threads" if isinstance(checked, KernelRegressor) else None
        streams = self.progress and get_active_backend(prefer=prefer)[0].supports_return_generator
        parallel = Parallel(self.n_jobs, prefer=prefer, return_as="generator" if streams else "list")
        path_maker = partial(_path_maker, checked, parameter)
        further = partial(_next_widths, widths) if widths else None
        with tqdm(desc="Cross-validating", total=1, disable=not self.progress, **_BAR) as bar:
            curves, [(i, k)], models = search_paths(
                path_maker, candidates, grid, folds, further=further, parallel=parallel, bar=bar
            )
            bar.n = 1
        if curves[i].ends_too_soon(k):
            _warn_of_weak_end(parameter, curves[i].values[k], is_full(grid))
        best = models[i, k]
        best.attack_ = self._named_attack(parameter)
        if isinstance(best, FixedRadiusRegressor):
            best._cross_validate_ellipsoid(rows.X, rows.y, rows.weights)

        points = [(j, at) for j, curve in enumerate(curves) for at in sorted(curve.found, key=curve.order.__getitem__)]
        self.cv_results_ = _results(
            [curves[j].params | {parameter: float(curves[j].values[at])} for j, at in points],
            np.array([curves[j].scores_at(at)[:, 0] for j, at in points]),
        )
        self.n_splits_ = len(folds)
        self.best_index_ = points.index((i, k))
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.best_estimator_ = best
        return self

    def predict(self, X: Any) -> Array:
        """The predictions of `best_estimator_`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (m, n_features)
            The rows.

        Returns
        -------
        array of shape (m,)
            The predictions.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def predict_bounds(self, X: Any, **attack: Any) -> tuple[Array, Array]:
        """The range of each prediction of `best_estimator_` under attack.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (m, n_features)
            The rows.
        **attack : dict
            The further arguments of a kernel estimator's `predict_bounds`.

        Returns
        -------
        lower, upper : array of shape (m,)
            The ends of the range.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_bounds(X, **attack)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score of `best_estimator_` by `scoring` or else by R², as in `GridSearchCV`.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in `fit`.

        Returns
        -------
        float
            Higher is better.
        """
        check_is_fitted(self)
        if self.scoring is None:
            return self.best_estimator_.score(X, y, sample_weight)
        if sample_weight is None or _weight_request(self.scorer_, "score") is False:
            return self.scorer_(self.best_estimator_, X, y)
        return self.scorer_(self.best_estimator_, X, y, sample_weight=sample_weight)

    def get_metadata_routing(self) -> Any:
        """The search's requests. Unless they are set, it asks for weights if its estimator or its scorer does."""
        routing = super().get_metadata_routing()
        for_score = _weight_request(self.scoring, "score")
        for_fit = _weight_request(self.estimator, "fit")
        for requests, inherited in ((routing.fit, for_score or for_fit), (routing.score, for_score)):
            if requests.requests.get("sample_weight") is None:
                requests.add_request(param="sample_weight", alias=inherited)
        return routing

    @property
    def n_features_in_(self) -> int:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.best_estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _parameter(self) -> str:
        own = own_parameter(self.estimator)
        walkable = [name for name in (own, "tau") if name in self.estimator.get_params(deep=False)]
        if own not in walkable:
            raise ValueError(f"{type(self.estimator).__name__} is a search itself. Give the estimator without CV.")
        if self.parameter is not None and self.parameter not in walkable:
            raise ValueError(
                f"The parameter of a path of {type(self.estimator).__name__} is {' or '.join(map(repr, walkable))}, "
                f"got {self.parameter!r}. Any other belongs in param_grid."
            )
        return self.parameter or own

    def _scorer(self) -> Callable[..., float]:
        """By default, minus the mean of the `target_loss`. R² would weigh each fold by its own spread of y."""
        if self.scoring is None:
            return partial(_neg_mean_loss, target_loss(checked_loss(self.estimator.loss)))
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer or its name, got {self.scoring!r}.")
        return check_scoring(self.estimator, self.scoring)

    def _named_attack(self, parameter: str) -> dict[str, Any] | None:
        """That of the scorer, or else the tolerances or the ellipsoid whose gamma the path has moved."""
        moves_gamma = parameter == "gamma" and isinstance(self.estimator, FixedRadiusRegressor)
        return getattr(self.scorer_, "attack", None) or (self.estimator._named_attack() if moves_gamma else None)

    def _folds(self, checked: Any, rows: Rows, weights: Array, groups: Any) -> list[Fold]:
        """The `weights` are the scorer's. If it takes none, it does not get the rows of weight 0 either."""
        pairs = fold_positions(self.cv, Rows(rows.X, rows.y, weights, groups))
        score_weights = weights if _takes_weights(self.scorer_, weights) else None
        if score_weights is None:
            pairs = [(train, test[rows.weights[test] > 0]) for train, test in pairs]
        # scikit-learn's own would check its arguments, which takes a fifth as long as a small fit.
        scorer = partial(_neg_mean_loss, Squared()) if self.scoring == "neg_mean_squared_error" else self.scorer_
        pairwise = get_tags(checked).input_tags.pairwise
        may_keep = n_bytes(rows.X) <= _SMALL or isinstance(checked, KernelRegressor)
        return [Fold(rows, train, test, scorer, score_weights, pairwise, may_keep) for train, test in pairs]


def _outer_candidates(param_grid: Any, rows: Rows) -> tuple[list[Params], list[float]]:
    """The candidates to begin with and, if the RBF widths are "auto", all the widths that the search may go on to."""
    if not (isinstance(param_grid, dict) and isinstance(param_grid.get(_WIDTH), str) and param_grid[_WIDTH] == "auto"):
        return list(ParameterGrid(param_grid)), []
    variance = float(np.sum(complete_moments(rows.X, rows.weights)[1] ** 2)) or 1.0
    widths = [float(f"{4.0**k / variance:.4g}") for k in _STEPS]  # rounded, so that a report gives them in full
    return list(ParameterGrid(param_grid | {_WIDTH: widths[_FIRST_STEPS]})), widths


def _next_widths(widths: list[float], tried: list[Params], scores: Array) -> list[Params]:
    """The best candidate with a wider kernel, if the widest is best, and with a narrower one, unless that end has lost.

    Kernels that are too wide for a rapid oscillation all score like a constant, and any of them may be the best.
    """
    places = np.array([widths.index(outer[_WIDTH]) for outer in tried])
    best = near_best(scores).argmax()
    further = [places[best] - 1] if places[best] == places.min() else []
    if near_best(scores, NOT_LOST)[places == places.max()].any():
        further.append(places.max() + 1)
    return [tried[best] | {_WIDTH: widths[place]} for place in further if 0 <= place < len(widths)]


def _path_maker(checked: Any, parameter: str, params: Params) -> MakePath:
    return partial(_path, copy.deepcopy(checked).set_params(**clone(params, safe=False)), parameter)


def _path(model: Any, parameter: str, train: Rows, held_out: Rows | None) -> PathSolver:
    if held_out is not None:  # a fold's model takes bare arrays, and its weights too must sum to 1
        model = copy.copy(model)
        model.n_features_in_ = train.X.shape[1]
        model._fold_names = vars(model).pop("feature_names_in_", None)
        train = replace(train, weights=train.weights / train.weights.sum())
    return path_of(model, parameter, train, held_out)


def _neg_mean_loss(loss: Loss, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """-sum_i c_i L(prediction_i - y_i) or, for a loss that sees y, -sum_i c_i L(w'x_i + b, y_i)."""
    y = np.asarray(y, dtype=float).ravel()
    weights = normalised_weights(sample_weight, len(y))
    if isinstance(loss, PredictionLoss):
        return -mean_worst_loss(loss, y, weights, model._linear_prediction(X), link=model._link)
    return -mean_worst_loss(loss, y, weights, model.predict(X))


def _weight_request(consumer: Any, method: str) -> bool | str | None:
    """What an estimator or a scorer has said of sample weights under metadata routing. False declines them."""
    if not get_config()["enable_metadata_routing"]:
        return None
    return getattr(get_routing_for_object(consumer), method).requests.get("sample_weight")


def _takes_weights(scorer: Callable[..., float], weights: Array) -> bool:
    """Whether to give the scorer the weights. One that cannot take them warns, as in `GridSearchCV`."""
    if not np.ptp(weights) or _weight_request(scorer, "score") is False:
        return False
    # The signature of scikit-learn's scorers has sample_weight whether or not the metric inside takes it.
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    if any(entry.name == "sample_weight" or entry.kind is entry.VAR_KEYWORD for entry in parameters):
        return True
    warn(f"scoring={scorer!r} takes no sample_weight, so the fits are weighted but their scores are not.")
    return False


def _warn_of_weak_end(parameter: str, value: float, full: bool) -> None:
    end = "largest" if parameter == "radius" else "smallest"
    name = "radius" if parameter == "gamma" else parameter
    advice = "Give a list that goes further." if full else "The default grid goes on until the fit stops changing."
    warn(f"The best {name}, {value:.3g}, is the {end} that was tried, and one beyond it may be better. {advice}")


def _results(candidates: list[Params], scores: Array) -> dict[str, Any]:
    """`cv_results_`, in the form of `GridSearchCV`'s."""
    results: dict[str, Any] = {"params": candidates}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        entries = np.fromiter((candidate.get(name) for candidate in candidates), dtype=object)
        results[f"param_{name}"] = np.ma.masked_array(entries, [name not in candidate for candidate in candidates])
    for k, column in enumerate(scores.T):
        results[f"split{k}_test_score"] = column
    means = scores.mean(axis=1)
    results["mean_test_score"] = means
    results["std_test_score"] = scores.std(axis=1)
    results["rank_test_score"] = rankdata(-np.where(near_best(means), np.inf, means), method="min").astype(int)
    return results
