"""A study says what to fit on which rows, and how to attack it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from cvxreg.base.frames import column_names, numeric_columns
from cvxreg.base.parameters import check_choice, check_number
from cvxreg.base.rows import Rows
from cvxreg.estimators.selection import fold_positions
from cvxreg.losses import Loss
from cvxreg.losses.lookup import as_loss, checked_loss
from cvxreg.study.attack import Attack
from cvxreg.study.comparison import Comparison
from cvxreg.study.methods import Method, Rescaled, sees_y
from cvxreg.study.rows import Split
from cvxreg.study.runner import Runner
from cvxreg.study.suite import SuiteComparison
from cvxreg.study.trial import Trial
from cvxreg.study.tuning import Tuned
from cvxreg.uncertainty.budget import region_of


def full_radius(gamma: float, train: Rows) -> float:
    """Measure at gamma itself."""
    return gamma


@dataclass(frozen=True)
class Study:
    """Every method on every seed's split, attacked at every gamma.

    Parameters
    ----------
    methods : dict
        By name: a regressor that is affine in X, an `AtRadius`, or a `Tuned`. The first is the one that the others
        are compared with.
    split : callable
        ``split(data, seed)`` gives a `Split`. Whatever it learns, such as scales, should come from the training side.
    seeds : sequence of int
    gammas : sequence of float
        The attack's radii.
    norm : float, default inf
        The attacker's norm.
    loss : str or Loss, default "squared"
        The target loss, by which errors are measured. `Tuned` tunes for it, and `Constant` is the best under it.
    radius : callable, optional
        ``radius(gamma, train)`` gives the radius at which to measure, where that is not gamma.
    labels : dict, optional
        What Markdown and LaTeX tables call a method, where that is not its name.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.model_selection import train_test_split
    >>> from cvxreg import AdversarialRegressor
    >>> from cvxreg.study import AtRadius, Constant, Rows, Split
    >>> def halves(rows, seed):
    ...     train, test = train_test_split(range(len(rows.y)), test_size=0.5, random_state=seed)
    ...     return Split(rows.take(train), rows.take(test))
    >>> methods = {"ADV-SQ": AtRadius(AdversarialRegressor()), "constant": Constant()}
    >>> study = Study(methods, halves, seeds=range(3), gammas=[0.001, 0.01])
    >>> len(study.run(Rows(*load_diabetes(return_X_y=True))).records)
    12
    """

    methods: Mapping[str, Any]
    split: Callable[[Any, int], Split]
    _: KW_ONLY
    seeds: Sequence[int]
    gammas: Sequence[float]
    norm: float = math.inf
    loss: str | Loss = "squared"
    radius: Callable[[float, Rows], float] = full_radius
    labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.methods, Mapping) or not self.methods:
            raise ValueError(f"The methods must be a non-empty dict of estimators by name, got {self.methods!r}.")
        check_number("norm", self.norm, 1, ends="[]")
        checked_loss(self.loss)
        for name, values in (("gamma", self._gammas), ("seed", list(self.seeds))):
            if not values or len(set(values)) < len(values):
                raise ValueError(f"There must be at least one {name}, and none twice; got {values}.")

    def run(self, data: Any = None, runner: Runner | None = None, name: str = "study") -> Comparison:
        """Fit and attack every method.

        Parameters
        ----------
        data : object, optional
            What `split` takes its rows from. With none, `split` must draw new rows for each seed, as a simulation does.
            The splits are then independent, and the intervals make no allowance for shared rows.
        runner : Runner, optional
            Who does the work, and where records go. By default this process does it, and saves nothing.
        name : str, default "study"
            The label of the progress bar, and the records' folder within the runner's.

        Returns
        -------
        Comparison
        """
        trials = [self._trial(method, int(seed), data is None) for method in self.methods for seed in self.seeds]
        by_trial = (runner or Runner())._run(name, trials, data)
        return Comparison.from_records([records[k] for k in range(len(self.gammas)) for records in by_trial])

    @property
    def _gammas(self) -> list[float]:
        return [check_number("gamma", gamma) for gamma in self.gammas]

    def _trial(self, name: str, seed: int, independent: bool) -> Trial:
        given = self.methods[name]
        method = given if isinstance(given, Method) else Method(given)
        settings = {"method": name, "label": self.labels.get(name, name), "seed": seed}
        settings |= {"split": _name(self.split), "independent": independent, "attack": _name(self.radius)}
        settings |= {"loss": repr(as_loss(self.loss)), "tuned": isinstance(method, Tuned) and method.gamma is None}
        return Trial(settings, self._gammas, method, partial(self._prepare, seed, sees_y(vars(method))))

    def _prepare(self, seed: int, method_sees_y: bool, data: Any) -> tuple[Split, Attack]:
        split, loss = self.split(data, seed), as_loss(self.loss)
        radii = [self.radius(gamma, split.train) for gamma in self._gammas]
        if method_sees_y or sees_y(loss):
            if split.unit != 1 and split.scaling is None:
                raise ValueError("A PredictionLoss needs y in its own units, but this split has a `unit`.")
            split = split._unscaled()
        if split.unit != 1 and not sees_y(loss):
            loss = Rescaled(loss, split.unit)
        X, names = split.train.X, column_names(split.train.X)
        if names and (column_names(split.test.X) or names) != names:  # from here on, columns go by position
            raise ValueError("The test rows must have the columns of the training rows, in the same order.")
        # Without a budget every numeric column has 1, whatever a model was trained for.
        budget = numeric_columns(X) if split.budget is None and names else split.budget
        region = region_of(1.0, self.norm, budget, np.shape(X)[1], names)
        return split, Attack(self._gammas, radii, self.norm, region, loss, split.bounds, names)


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    gamma: float | Sequence[float],
    norm: float = math.inf,
    budget: Any = None,
    loss: str | Loss = "squared",
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Cross-validate regressors on the same splits, and attack them all with the same ball.

    On each split's test rows, with r = prediction - y, w the model's slopes in X itself, and 1/norm + 1/q = 1::

        clean = mean L(r),    robust = mean max(L(r - t), L(r + t)),    t = gamma |budget * w|_q.

    Behind a link, the two residuals are those of the ends of the prediction's range, as in `robust_loss`.

    Parameters
    ----------
    estimators : dict
        Scikit-learn regressors by name, each affine in the attacked columns; pipelines too. Each is fitted as it is,
        once for each split. To tune one, pass one that tunes itself, or wrap it in `cvxreg.study.Tuned`. The first is
        the one that the others are compared with.
    X : array, sparse matrix or DataFrame of shape (n, p)
    y : array of shape (n,)
    gamma : float or list of float
        The attack's radii, in the units of X.
    norm : float, default inf
        The attacker's norm.
    budget : array, dict, Series or UncertaintySet, optional
        Each column's factor on gamma. By default all are 1, whatever budget a model was trained with. A method that
        trains against the same `Ellipsoid.from_errors` is attacked at gamma times the size that held-out errors show.
    loss : str or Loss, default "squared"
        The target loss L. `Tuned` tunes for it, and `Constant` is the best constant under it. A `PredictionLoss`
        refuses a method with another link.
    cv : int, splitter or list of (train, test), default 5
        As in scikit-learn. A number of folds does not shuffle, and keeps each group in one fold.
    groups : array of shape (n,), optional
        For the splitter, and for estimators that tune themselves with groups, also within a pipeline.
    sample_weight : array of shape (n,), optional
        For the errors, and for fitting, so each regressor must take it. So does any step before it that can.
    n_jobs : int, optional
        How many fits joblib runs at once.
    progress : bool, default False
        Whether to show a progress bar on standard error.

    Returns
    -------
    cvxreg.study.Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import RidgeCV
    >>> from cvxreg import AdversarialRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> result = compare({"ADV-SQ": AdversarialRegressor(gamma=0.01), "ridge": RidgeCV()}, X, y, gamma=0.01)
    >>> result.summary[["method", "clean_mean", "robust_mean", "robust_difference"]].round()
       method  clean_mean  robust_mean  robust_difference
    0  ADV-SQ      3258.0       4413.0                0.0
    1   ridge      3007.0       5164.0              751.0
    """
    folds = _Folds(X, y, sample_weight, groups, cv, budget)
    study = Study(estimators, _Folds.split, seeds=range(len(folds.pairs)), gammas=_listed(gamma), norm=norm, loss=loss)
    return study.run(folds, Runner(n_jobs=n_jobs, progress=progress), "Comparing")


def compare_suite(
    estimators: Mapping[str, Any],
    datasets: Mapping[str, tuple[Any, Any]],
    *,
    gamma: float | Sequence[float],
    reference: str | None = None,
    norm: float = math.inf,
    budget: Any = None,
    loss: str | Loss = "squared",
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> SuiteComparison:
    """`compare` on each of several data sets, with X and y standardised on each split's training rows.

    Parameters
    ----------
    estimators : dict
        As in `compare`.
    datasets : dict
        (X, y) by name. They should be independent of each other, and it takes six for a p-value below 0.05.
    gamma : float or list of float
        The attack's radii, in standard deviations of each column.
    reference : str, optional
        The method whose error divides the others'. By default the first.
    norm, loss, n_jobs, progress : optional
        As in `compare`. The loss is that of the standardised residual. A method with a `PredictionLoss` is given y in
        its own units, and so are all methods if `loss` is one.
    budget, cv, groups, sample_weight : optional
        As in `compare`, for all data sets alike. But a dict holds one for each data set, by its name.

    Returns
    -------
    cvxreg.study.SuiteComparison

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import LinearRegression
    >>> from cvxreg import AdversarialRegressor
    >>> from cvxreg.study import AtRadius
    >>> simulated = {f"set {k}": make_friedman1(40, random_state=k) for k in range(6)}
    >>> methods = {"least squares": LinearRegression(), "ADV-SQ": AtRadius(AdversarialRegressor())}
    >>> compare_suite(methods, simulated, gamma=0.3, cv=2).summary[["method", "wins", "losses", "p_value"]]
              method  wins  losses  p_value
    0  least squares     0       0      NaN
    1         ADV-SQ     6       0  0.03125
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("The datasets must be a non-empty dict of (X, y) by name.")
    study = Study(estimators, _Folds.standardized_split, seeds=[0], gammas=_listed(gamma), norm=norm, loss=loss)
    reference = next(iter(estimators)) if reference is None else reference
    check_choice("reference", reference, tuple(estimators))
    options = {"sample_weight": sample_weight, "groups": groups, "cv": cv, "budget": budget}
    for option, given in options.items():
        if isinstance(given, Mapping) and given.keys() != datasets.keys():
            raise ValueError(f"A dict for {option} needs the data sets' names as its keys, got {list(given)}.")

    records = []
    for name, data in datasets.items():
        own = {option: given[name] if isinstance(given, Mapping) else given for option, given in options.items()}
        try:
            X, y = data
            folds = _Folds(X, y, **own)
            runner = Runner(n_jobs=n_jobs, progress=progress)
            result = replace(study, seeds=range(len(folds.pairs))).run(folds, runner, str(name))
        except (RuntimeError, ValueError) as error:
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"Data set {name!r}: {error}") from error
        records.append(result.records.assign(dataset=name))
    return SuiteComparison(pd.concat(records, ignore_index=True), reference, result.loss)


class _Folds:
    """A splitter's folds as a study's data, whose seeds are their numbers."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, groups: Any, cv: Any, budget: Any) -> None:
        self.rows = Rows(*indexable(X, y, sample_weight, groups))
        self.pairs = fold_positions(cv, self.rows)
        self.budget = budget

    def split(self, number: int) -> Split:
        train, test = self.pairs[number]
        return Split(self.rows.take(train), self.rows.take(test), self.budget)

    def standardized_split(self, number: int) -> Split:
        return self.split(number).standardized()


def _listed(gamma: float | Sequence[float]) -> list[float]:
    return np.atleast_1d(np.asarray(gamma, dtype=object)).tolist()


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
