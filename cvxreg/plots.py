"""Pictures of robust fits. Each function draws on `ax`, or on a new figure if there is none, and returns the Axes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from cvxreg.base.arrays import Array, Matrix
from cvxreg.base.extras import require
from cvxreg.base.parameters import check_count, check_number
from cvxreg.estimators.search import PathSearchCV
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.losses.lookup import BUILT_IN, as_loss
from cvxreg.metrics.errors import robust_loss
from cvxreg.metrics.wrappers import unwrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

__all__ = [
    "plot_cv",
    "plot_frontier",
    "plot_losses",
    "plot_path",
    "plot_predictions",
    "plot_robust_error",
    "plot_suite",
]

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # no font has these, and XML forbids most


def plot_path(path: Any, *, names: Sequence[str] | None = None, top: int = 8, ax: Axes | None = None) -> Axes:
    """Each coefficient against the radius.

    Parameters
    ----------
    path : RegularizationPath
        What `regularization_path` returned.
    names : list of str, optional
        A name for each feature.
    top : int
        How many coefficients to colour and name: those with the largest sum of gamma |w_j| over the path. That favours
        the ones that last to large radii over those that are large only where the fit interpolates.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import AdversarialRegressor, regularization_path
    >>> from cvxreg.plots import plot_path
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = plot_path(regularization_path(AdversarialRegressor(), X, y, 10), names=X.columns, top=2)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['bmi', 's5']
    """
    order = np.argsort(path.gammas)
    gammas = np.asarray(path.gammas)[order]
    coefs = np.asarray(path.coefs)[order]
    labels = [f"x{j}" for j in range(coefs.shape[1])] if names is None else list(names)
    if len(labels) != coefs.shape[1]:
        raise ValueError(f"names must hold one name for each of {coefs.shape[1]} features, got {len(labels)}.")
    n_used = np.count_nonzero(coefs.any(axis=0))
    ranked = np.lexsort((-np.abs(coefs[0]), -gammas @ np.abs(coefs)))[:n_used]
    named, rest = np.split(ranked, [check_count("top", top)])
    ax = _axes(ax)
    ax.axhline(0, color="black", linewidth=0.6)
    if rest.size:
        ax.plot(gammas, coefs[:, rest], color="0.8", linewidth=0.6)
    for j in named:
        _line(ax, gammas, coefs[:, j], labels[j], marker="o" if len(gammas) == 1 else "")
    if gammas[0] > 0:
        ax.set_xscale("log")
    return _finish(ax, "training radius gamma", "coefficient", loc="upper left", bbox_to_anchor=(1, 1))


def plot_cv(model: Any, *, ax: Axes | None = None) -> Axes:
    """The mean score over the folds along a path: a curve for each norm or outer candidate, and a dot at the choice.

    The band is one standard error of that mean. Scores that are all negative, as scikit-learn's errors are, are drawn
    as positive errors.

    Parameters
    ----------
    model : PathSearchCV, AdversarialRegressorCV or SmoothAdversarialRegressorCV
        A fitted model.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import AdversarialRegressorCV
    >>> from cvxreg.plots import plot_cv
    >>> plot_cv(AdversarialRegressorCV(cv=2).fit(*load_diabetes(return_X_y=True))).get_ylabel()
    'cross-validated error'
    """
    check_is_fitted(model)
    parameter, values, labels, scores, choice = _candidates(model)
    are_errors = (scores <= 0).all()
    if are_errors:
        scores = -scores
    means = scores.mean(axis=1)
    errors = scores.std(axis=1) / np.sqrt(max(scores.shape[1] - 1, 1))
    ax = _axes(ax)
    for label in dict.fromkeys(labels):
        rows = np.flatnonzero(np.array(labels) == label)
        rows = rows[np.argsort(values[rows])]
        line = _line(ax, values[rows], means[rows], label, marker="o", markevery=list(rows == choice))
        band = (means - errors)[rows], (means + errors)[rows]
        ax.fill_between(values[rows], *band, color=line.get_color(), alpha=0.15)
    if values.min() > 0:
        ax.set_xscale("log")
    elif values.any():  # linear up to the least positive value, so that 0 has a place
        ax.set_xscale("symlog", linthresh=values[values > 0].min())
    name = "training radius gamma" if parameter == "gamma" else parameter
    return _finish(ax, name, "cross-validated error" if are_errors else "cross-validated score")


def _candidates(model: Any) -> tuple[str, Array, list[str], Array, int]:
    """The parameter that a search walked; each candidate's value, curve and scores; and the position of the choice."""
    if hasattr(model, "cv_scores_"):
        choice = np.argmax((model.gammas_ == model.gamma_) & (model.norms_ == model.norm_))
        return "gamma", model.gammas_, [f"norm {norm:g}" for norm in model.norms_], model.cv_scores_, int(choice)
    if not isinstance(model, PathSearchCV):
        raise ValueError(f"model must be a cross-validated estimator, got {type(model).__name__}.")
    parameter = model._parameter()
    results = model.cv_results_
    labels = []
    for candidate in results["params"]:
        outer = [f"{name} {value}" for name, value in candidate.items() if name != parameter]
        labels.append(", ".join(outer) or type(model.estimator).__name__)
    scores = np.column_stack([results[f"split{k}_test_score"] for k in range(model.n_splits_)])
    return parameter, np.array(results[f"param_{parameter}"], dtype=float), labels, scores, model.best_index_


def plot_predictions(
    y: ArrayLike, predicted: ArrayLike, *, interval: tuple[ArrayLike, ArrayLike] | None = None, ax: Axes | None = None
) -> Axes:
    """Predicted against observed, with the line on which they agree.

    Parameters
    ----------
    y : array of shape (n,)
        The outcomes.
    predicted : array of shape (n,)
        Their predictions, best from a model that did not see these rows.
    interval : (lower, upper), optional
        A bar for each row, as from `conformal_interval`.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cvxreg.plots import plot_predictions
    >>> plot_predictions([1, 2, 3], [1.1, 1.8, 3.2]).get_xlabel()
    'observed'
    """
    observed = column_or_1d(y, dtype=float)
    values = column_or_1d(predicted, dtype=float)
    check_consistent_length(observed, values)
    ax = _axes(ax)
    if interval is not None:
        ax.vlines(observed, *interval, color="0.8", linewidth=0.6)
    ax.plot(observed, values, linestyle="", marker="o", markersize=3, alpha=0.7)
    ends = [observed.min(), observed.max()]
    ax.plot(ends, ends, color="black", linewidth=0.6)
    return _finish(ax, "observed", "predicted")


def plot_robust_error(
    model: Any,
    X: Matrix,
    y: ArrayLike,
    gammas: ArrayLike | None = None,
    *,
    norm: float | None = None,
    budget: Any = None,
    on: str | None = None,
    loss: str | Loss = "squared",
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A model's `robust_loss` against the attack radius. A dot marks the radius of its own attack.

    To compare models, call it again with the same `ax`, `norm` and `budget`.

    Parameters
    ----------
    model, X, y : as in `robust_loss`
        The fitted model and the rows to attack.
    gammas : list of float, optional
        The radii. By default the model's own attack is scaled from 0 to twice its size.
    norm, budget, on, loss, sample_weight : optional
        As in `robust_loss`. The loss is the squared one by default.
    label : str, optional
        The curve's name in the legend.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from cvxreg.plots import plot_robust_error
    >>> model = LinearRegression().fit([[0], [1]], [0, 2])
    >>> plot_robust_error(model, [[1]], [2], [0, 0.5, 1]).lines[0].get_ydata().round(6).tolist()
    [0.0, 1.0, 4.0]
    """
    fitted = unwrapped(model)
    own = getattr(fitted, "gamma_", np.nan)
    if getattr(fitted, "attack_", None):
        own = fitted.attack_["gamma"]
    elif getattr(fitted, "scales_", None) is not None and budget is None:  # `gamma_` counts standard deviations
        own, budget = (own, fitted.scales_) if gammas is None else (np.nan, None)
    if gammas is None and not own > 0:
        raise ValueError("This model has no attack radius of its own, so give gammas.")
    radii = np.linspace(0, 2 * own, 21) if gammas is None else np.unique(gammas)
    if radii[0] <= own <= radii[-1]:
        radii = np.union1d(radii, [own])
    errors = [
        robust_loss(model, X, y, loss, gamma=radius, norm=norm, budget=budget, on=on, sample_weight=sample_weight)
        for radius in radii
    ]
    ax = _axes(ax)
    _line(ax, radii, errors, label, marker="o", markevery=list(radii == own))
    name = "mean squared error" if loss == "squared" else "mean loss"
    return _finish(ax, "attack radius", f"{name} under attack")


def plot_frontier(errors: Mapping[str, tuple[ArrayLike, ArrayLike]], *, ax: Axes | None = None) -> Axes:
    """Robust against clean error.

    Parameters
    ----------
    errors : dict
        For each method's name, (clean, robust): two numbers, or two sequences that trace a curve.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cvxreg.plots import plot_frontier
    >>> len(plot_frontier({"a curve": ([1.0, 1.2], [3.0, 2.0]), "a point": (1.1, 2.9)}).lines)
    2
    """
    ax = _axes(ax)
    for (name, (clean, robust)), marker in zip(errors.items(), cycle("os^Dv<>P")):
        _line(ax, np.atleast_1d(clean), np.atleast_1d(robust), name, marker=marker, markersize=5)
    return _finish(ax, "clean mean squared error", "robust mean squared error")


def plot_suite(result: Any, *, ax: Axes | None = None) -> Axes:
    """Each method's error over the reference's: a point for each data set, and their geometric mean with its interval.

    The scale is logarithmic. It ends at 0.1 and 10, or at a mean beyond those, and an arrowhead there stands for any
    ratio that is further out.

    Parameters
    ----------
    result : SuiteComparison
        What `compare_suite` returned.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import LinearRegression, Ridge
    >>> from cvxreg.plots import plot_suite
    >>> from cvxreg.study import compare_suite
    >>> simulated = {f"set {k}": make_friedman1(40, random_state=k) for k in range(3)}
    >>> result = compare_suite({"least squares": LinearRegression(), "ridge": Ridge(5)}, simulated, gamma=0.1)
    >>> plot_suite(result).get_xlabel()
    'robust error over that of least squares'
    """
    summary = result.summary
    ratios = result.ratios
    methods = [method for method in summary.method.unique() if method != result.reference]
    gammas = summary.gamma.unique()
    height = 0.8 / len(gammas)  # of a method's band, for each radius
    means = [0.1, 10, *summary.ratio[summary.ratio.between(0, np.inf, inclusive="neither")]]
    ends = min(means), max(means)
    ax = _axes(ax)
    ax.axvline(1, color="black", linewidth=0.6)
    for k, gamma in enumerate(gammas):
        rows = summary[summary.gamma == gamma].set_index("method").loc[methods]
        centres = np.arange(len(methods)) - 0.4 + (k + 0.5) * height
        spread = height * np.linspace(-0.35, 0.35, ratios.shape[1] + 2)[1:-1]  # so that equal ratios stay apart
        x = ratios.loc[gamma].loc[methods].to_numpy().ravel()
        y = np.add.outer(centres, spread).ravel()
        style = {"linestyle": "", "color": f"C{k}", "markersize": 3, "markeredgewidth": 0, "alpha": 0.7}
        _line(ax, x.clip(*ends), y, f"radius {gamma:g}", marker="osPX"[k % 4], **style)
        for beyond, arrowhead in ((x < ends[0], "<"), (x > ends[1], ">")):
            ax.plot(x[beyond].clip(*ends), y[beyond], arrowhead, color=f"C{k}", markersize=5)
        ax.plot(np.clip([rows.low, rows.high], *ends), [centres, centres], color="black", linewidth=1)
        ax.plot(rows.ratio, centres, "D", color="black", markerfacecolor="white", markersize=3.5)
    ax.set_xscale("log", nonpositive="mask")
    low, high = ax.get_xlim()
    ticker = require("matplotlib.ticker", "plot")
    steps = (1, 2, 5) if high < 1000 * low else (1,)
    ax.xaxis.set_major_locator(ticker.AutoLocator() if high < 5 * low else ticker.LogLocator(subs=steps))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.set_yticks(range(len(methods)), map(printable, methods), parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.xaxis.label.set_parse_math(False)
    return _finish(ax, f"{result.error} error over that of {printable(result.reference)}", "")


def plot_losses(losses: Sequence[str | Loss] | None = None, *, limit: float = 1.0, ax: Axes | None = None) -> Axes:
    """Each loss L(r) against the residual r.

    Parameters
    ----------
    losses : list of str or Loss, optional
        Losses of the residual. By default the built-in ones.
    limit : float
        The largest |r| drawn.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cvxreg.plots import plot_losses
    >>> plot_losses(["squared", "absolute"], limit=2).lines[0].get_xydata()[-1].tolist()
    [2.0, 4.0]
    """
    residuals = check_number("limit", limit, ends="()") * np.linspace(-1, 1, 401)
    given = [as_loss(loss) for loss in (BUILT_IN if losses is None else losses)]
    chosen = [loss for loss in given if not isinstance(loss, PredictionLoss)]
    if losses is not None and len(chosen) < len(given):
        raise ValueError("A PredictionLoss is no function of the residual, so it cannot be drawn against one.")
    ax = _axes(ax)
    for loss, style in zip(chosen, cycle(("-", "--", "-.", ":"))):  # losses often coincide in part
        _line(ax, residuals, loss.value(residuals), repr(loss), linestyle=style)
    return _finish(ax, "residual (prediction - y)", "loss")


def printable(name: object) -> str:
    """A name with each control character spelled out, as Python would write it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(name))


def _axes(ax: Axes | None) -> Axes:
    return require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1] if ax is None else ax


def _line(ax: Axes, x: ArrayLike, y: ArrayLike, name: object, **style: Any) -> Line2D:
    """A line that the legend shows under `name`, whatever that is, unless it is None."""
    (line,) = ax.plot(x, y, **style)
    if name is not None:
        line.set(label=printable(name), gid=f"named-{len(ax.lines)}")
    return line


def _finish(ax: Axes, xlabel: str, ylabel: str, **placement: Any) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.25)
    # Left to itself, matplotlib hides names that start with "_" and reads "$" as the start of a formula.
    lines = [line for line in ax.lines if line.get_gid() or not str(line.get_label()).startswith("_")]
    if lines:
        legend = ax.legend(lines, [""] * len(lines), fontsize="small", **placement)
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set(text=line.get_label(), parse_math=False)
    return ax
