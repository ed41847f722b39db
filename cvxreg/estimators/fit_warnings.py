"""What a fit, a path or a search warns of, once each."""

import inspect
import warnings
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from cvxreg.base.arrays import times
from cvxreg.solvers.result import Fit
from cvxreg.solvers.task import Task
from cvxreg.uncertainty.ellipsoid import EllipsoidRegion

_INTERPOLATES = 1e-6  # residuals within this share of the range of y are a solver's rounding


@dataclass
class FitWarnings:
    """The warnings that some fits have earned. Those of several paths add up."""

    n_fits: int = 0
    missed: list[tuple[float, float, str, str]] = field(default_factory=list)  # (gap, tol, solver, advice)
    n_exact: int = 0  # the columns of budget 0, if they alone interpolate y

    @classmethod
    def of(cls, fit: Fit, tol: float, task: Task | None = None) -> Self:
        """Those of one fit. Give the `task` if its columns are the user's own."""
        fit_warnings = cls(n_fits=1)
        if not fit.gap <= tol:
            advice = "Raise max_iter" if fit.status == "limit reached" else fit.advice
            fit_warnings.missed.append((fit.gap, tol, fit.solver, advice))
        if task is not None:
            fit_warnings.n_exact = _interpolating_exact_columns(task, fit)
        return fit_warnings

    def __add__(self, other: "FitWarnings") -> "FitWarnings":
        return FitWarnings(self.n_fits + other.n_fits, self.missed + other.missed, max(self.n_exact, other.n_exact))

    def warn(self, returned_gap: float | None = None) -> None:
        """Give each warning once. A search also states the gap of the model that it returns."""
        if self.missed:
            gap, tol, solver, advice = max(self.missed)
            if self.n_fits == 1:
                message = f"The {solver} solver stopped at a relative duality gap of {gap:.2g}, above tol={tol:g}."
            else:
                message = (
                    f"{len(self.missed)} of {self.n_fits} fits stopped at a relative duality gap above tol={tol:g}; "
                    f"the worst is {gap:.2g}."
                )
            if returned_gap is not None:
                message += f" The model returned has a gap of {returned_gap:.2g}."
            warn(f"{message} {advice}.", ConvergenceWarning)
        if self.n_exact:
            warn(
                f"The {self.n_exact:,} exact columns alone interpolate y on the training rows. They are neither "
                "attacked nor penalised, so the radius has no effect and the model is likely to overfit. Give more of "
                "the columns a positive budget, or add a small diagonal to a singular covariance."
            )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package, however deep the call."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("cvxreg."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_unsettled_end(parameter: str, last: float) -> None:
    warn(f"The default grid ended at {parameter}={last:.3g} with the fit still changing. Try standardised features.")


def _interpolating_exact_columns(task: Task, fit: Fit) -> int:
    """The number of exact columns, if they are as many as the rows and `fit` passes through y with those alone."""
    data = task.data
    region = task.region
    n_exact = int(np.count_nonzero(region.radii == 0))
    if isinstance(region, EllipsoidRegion):  # the directions outside its span are exact too
        n_exact += int(np.count_nonzero(region.axes == 0))
    if not n_exact or n_exact + data.fit_intercept < len(data.c):
        return 0
    residuals = (times(data.X, fit.coef) - task.y)[data.rows]
    return n_exact if np.ptp(residuals) + region.reach(fit.coef) < _INTERPOLATES * np.ptp(task.y[data.rows]) else 0
