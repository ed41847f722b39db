"""What a fit, a path or a search warns of, once each."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from cvxreg.base.arrays import times
from cvxreg.solvers.task import Fit, Task

_CALLER = 3  # the stack level of the user's call: the warning, `fit` or `regularization_path`, then the user
_INTERPOLATES = 1e-6  # residuals within this share of the range of y are a solver's rounding


class Gap(NamedTuple):
    """What a warning needs of a fit. A search keeps this, and not each fit's coefficients."""

    size: float
    advice: str

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(fit.gap, "Raise max_iter" if fit.status == "limit reached" else fit.advice)


def warn_of_gaps(gaps: Sequence[Gap], tol: float, *, final: bool = False) -> None:
    """One warning for all the fits that missed `tol`. With `final`, the last gap is that of the model returned."""
    missed = [gap for gap in gaps if not gap.size <= tol]
    if not missed:
        return
    worst = max(missed)
    model = f" The model returned has a gap of {gaps[-1].size:.2g}." if final else ""
    warnings.warn(
        f"{len(missed)} of {len(gaps)} fits stopped at a relative duality gap above tol={tol:g}; the worst is "
        f"{worst.size:.2g}.{model} {worst.advice}.",
        ConvergenceWarning,
        stacklevel=_CALLER,
    )


def exact_columns_interpolate(task: Task, fit: Fit) -> bool:
    """Whether the columns of budget 0 are as many as the rows, and `fit` passes through y with those alone."""
    exact = task.ball.radii == 0
    rows = task.weights > 0
    n_exact = np.count_nonzero(exact)
    if not n_exact or n_exact + task.fit_intercept < np.count_nonzero(rows):
        return False
    residuals = (times(task.X, fit.coef * exact) - task.y)[rows]
    return bool(np.ptp(residuals) < _INTERPOLATES * np.ptp(task.y[rows]))


def warn_of_exact_columns(task: Task) -> None:
    warnings.warn(
        f"The {np.count_nonzero(task.ball.radii == 0):,} exact columns alone interpolate y on the training rows. They "
        "are neither attacked nor penalised, so the radius has no effect and the model is likely to overfit. Give more "
        "of the columns a positive budget.",
        stacklevel=_CALLER,
    )


def warn_of_small_end(gamma: float) -> None:
    warnings.warn(
        f"The best radius, {gamma:.3g}, is the smallest that was tried, and a smaller one may be better. The default "
        "grid goes on until the fit stops changing.",
        stacklevel=_CALLER,
    )
