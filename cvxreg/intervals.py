"""Prediction intervals that keep their coverage when the inputs are moved."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.estimators.fit_warnings import warn
from cvxreg.metrics.affine import predictions
from cvxreg.metrics.errors import checked_outcomes
from cvxreg.metrics.threat_model import expose


def conformal_interval(
    model: Any,
    X_calibration: Any,
    y_calibration: Any,
    X: Any,
    *,
    coverage: float = 0.9,
    gamma: float | None = None,
    norm: float | None = None,
    budget: Any = None,
    on: str | None = None,
) -> tuple[Array, Array]:
    """An interval that holds the outcome at the stated rate, even if each row of X was moved within the ball.

        prediction ∓ (q + t),    q = the ceil((n + 1) coverage)-th smallest |r| of the n calibration rows,

    where t is the most that the attacker can move the prediction. A clean row that is exchangeable with the calibration
    rows has |r| <= q with probability at least `coverage`, and the move adds at most t. The rate is an average over
    rows and calibration sets, and does not hold for each row. Behind a link, q is added to the ends of the prediction's
    range under attack.

    Parameters
    ----------
    model : fitted regressor
        As in `robust_loss`.
    X_calibration : array, sparse matrix or DataFrame of shape (n, p)
        Clean rows that neither the fit nor its tuning saw.
    y_calibration : array of shape (n,)
        Their outcomes.
    X : array, sparse matrix or DataFrame of shape (m, p)
        The rows to predict, as they were measured.
    coverage : float
        The least probability that the interval holds the outcome, between 0 and 1.
    gamma, norm : float, optional
        The attack's radius and norm, with the defaults of `robust_loss`. A radius of 0 gives the usual split conformal
        interval.
    budget : array of shape (p,), dict or Series, optional
        A factor on gamma for each column, as in `robust_loss`.
    on : {"features", "input"}, optional
        What is moved: the input of a pipeline's last step, or X itself. By default X, if gamma is given.

    Returns
    -------
    lower : array of shape (m,)
        The lower ends.
    upper : array of shape (m,)
        The upper ends. With fewer than coverage / (1 - coverage) calibration rows both are infinite, with a warning.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cvxreg import AdversarialRegressor, attack, conformal_interval
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AdversarialRegressor(gamma=0.005).fit(X[:200], y[:200])
    >>> moved = attack(model, X[300:], y[300:])
    >>> lower, upper = conformal_interval(model, X[200:300], y[200:300], moved, coverage=0.9)
    >>> print(round(((lower <= y[300:]) & (y[300:] <= upper)).mean(), 1))
    0.9
    """
    exposure = expose(model, X, gamma=gamma, norm=norm, budget=budget, on=on)
    calibrated = predictions(model, X_calibration)
    quantile = conformal_quantile(calibrated - checked_outcomes(y_calibration, calibrated), coverage)
    lower, upper = exposure.bounds()
    return lower - quantile, upper + quantile


def conformal_quantile(residuals: Array, coverage: float) -> float:
    """The ceil((n + 1) coverage)-th smallest of the n sizes |r|. If there are too few, inf and a warning."""
    unknown = np.isnan(residuals).sum()
    if unknown:
        raise ValueError(
            f"The model predicts NaN for {unknown} of the {len(residuals)} calibration rows. Drop the incomplete rows."
        )
    # As the decimal that was written: in floating point 100 * 0.55 is above 55, and would be rounded up to 56.
    rate = Fraction(str(check_number("coverage", coverage, 0, 1, ends="()")))
    rank = math.ceil((len(residuals) + 1) * rate)
    if rank > len(residuals):
        warn(
            f"A coverage of {coverage:g} needs at least {math.ceil(rate / (1 - rate))} calibration rows, and there "
            f"are {len(residuals)}. The interval is infinite."
        )
        return math.inf
    return float(np.sort(np.abs(residuals))[rank - 1])
