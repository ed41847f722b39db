"""One objective on one data set, ready to be fitted at any radius."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from cvxreg.base.arrays import Array, Matrix, transposed_times
from cvxreg.objectives import Objective, Smooth
from cvxreg.solvers.attempts import Attempt, Search
from cvxreg.solvers.data import Data
from cvxreg.solvers.driver import Settings, solve
from cvxreg.solvers.outliers import grossest_row, in_the_tails, pulled_in
from cvxreg.solvers.problem import NO_COLUMNS, Problem, Solution, Status
from cvxreg.solvers.threads import blas_threads
from cvxreg.uncertainty.ball import Ball

_NOISE_DRAWS = 100  # which leave the mean a standard error of about 1%
_DRAWS_IN_A_PASS = 20


@dataclass(frozen=True)
class Fit:
    coef: Array
    intercept: float
    objective: float
    gap: float
    solver: str
    n_iter: int
    slopes: Array
    status: Status = "solved"
    advice: str = "Try standardised features or a looser tol"

    def warn_unless_within(self, tol: float) -> None:
        if self.gap <= tol:
            return
        reached = f"at a relative duality gap of {self.gap:.2g}, above tol={tol:g}"
        advice = "Raise max_iter" if self.status == "limit reached" else self.advice
        warnings.warn(f"The {self.solver} solver stopped {reached}. {advice}.", ConvergenceWarning, stacklevel=4)


@dataclass
class Task:
    """`ball` is the attacker's ball at gamma = 1, and the weights sum to 1. Each fit starts from the one before."""

    X: Matrix
    y: Array
    weights: Array
    objective: Objective
    ball: Ball
    fit_intercept: bool
    settings: Settings

    def __post_init__(self) -> None:
        if not self.objective.depends_on_reach:  # an attack that costs nothing is no attack
            self.objective = Smooth(self.objective.loss, 1.0)
            self.ball = self.ball.scaled(0)
        self._data = Data(self.X, self.weights, self.fit_intercept)
        self._starts: dict[bytes, Solution] = {}

    def fit(self, gamma: float) -> Fit:
        """Fit at radius `gamma`, with a ConvergenceWarning if the result misses the tolerance."""
        fit = self.fit_quietly(gamma)
        fit.warn_unless_within(self.settings.tol)
        return fit

    def fit_quietly(self, gamma: float, gap: float | None = None) -> Fit:
        """Fit at radius `gamma`, and leave it to the caller to look at the gap.

        A fit that is only to be scored can stop at a given `gap`, without the digits that show exact zeros.
        """
        settings = self.settings if gap is None else replace(self.settings, tol=gap, polish=False)
        ball = self.ball.scaled(gamma)
        objective = self.objective if ball.radii.any() else self._unattacked
        # Wild data can overflow on the way. What counts is the result, and whether it is certified.
        with blas_threads(*self.X.shape), np.errstate(all="ignore"):
            best = self._past_outliers(Search(self._data, objective, ball, settings, self._starts))
        stalled = not best.gap <= settings.tol and best.outcome.solution.status != "limit reached"
        if stalled and not objective.loss.offers("conjugate"):
            self.objective.spline.survey.require_inside(np.r_[best.residuals, self._deviations])
        if not np.isfinite(best.value):
            raise ValueError(f"The objective overflows on this data. {self._advice(best) or 'Scale y down'}.")
        solution = best.outcome.solution
        fit = Fit(
            best.coef, best.intercept, best.value, best.gap, best.outcome.solver, solution.n_iter, solution.slopes
        )
        fit = replace(fit, status=solution.status)
        if self._blur > max(best.gap, self.settings.tol):  # the loss as computed is flat, and any model looks optimal
            advice = "The loss's formula loses its digits at residuals this small. Scale y up, or rewrite the formula"
            return replace(fit, gap=self._blur, advice=advice)
        return fit if best.gap <= self.settings.tol else replace(fit, advice=self._advice(best) or fit.advice)

    def zero_threshold(self) -> float:
        """The radius from which on w = 0 is optimal: |X'(c u)|_p / multiplier, at the best fit without X.

        For ADV-SQ without an intercept this is |X'y|_p / |y|_1. Where residuals of that fit sit on a kink of the loss,
        u is not unique and the formula is only an upper bound, so lower radii are tried, in steps of a fifth.
        """
        problem = self._unit_problem
        null = problem.widened(solve(problem.restricted(NO_COLUMNS), self.settings).solution, NO_COLUMNS)
        if problem.value(null) - self.objective.least <= problem.negligible:  # X has nothing to add
            return 0.0
        multiplier = self.objective.price[0]
        if self.objective.attacks_rows:  # at t = 0 a solver may return any multiplier up to the rows' slope in t
            multiplier = max(null.multiplier, float(problem.weights @ np.abs(null.slopes)))
        highest = problem.ball.gauge(problem.gradient(null.slopes)) / multiplier if multiplier > 0 else 0.0
        for gamma in highest * 0.8 ** np.arange(40 if highest else 0):
            if self.fit_quietly(0.8 * gamma).coef[self.ball.radii > 0].any():
                return float(gamma)
        return highest

    def noise_radius(self) -> float:
        """The mean over Gaussian e of |X'(c e)|_p / c'|e|: the ADV-SQ zero threshold if y were pure noise.

        It needs no estimate of the noise level (Ribeiro, Zachariah, Bach and Schön, 2023). The draws are seeded.
        """
        problem = self._unit_problem
        rng = np.random.default_rng(0)
        ratios = []
        c = problem.weights
        for _ in range(_NOISE_DRAWS // _DRAWS_IN_A_PASS):
            noise = np.array([problem.without_free(e) for e in rng.standard_normal((_DRAWS_IN_A_PASS, len(c)))])
            for size, gradient in zip(np.abs(noise) @ c, transposed_times(problem.X, (c * noise).T).T, strict=True):
                ratios.append(problem.ball.gauge(gradient) / size if size else 0.0)
        return float(np.mean(ratios))

    def _past_outliers(self, search: Search) -> Attempt:
        """Fit with gross outliers pulled in as far as changes nothing. The gap then covers both sets of targets."""
        for y in self._targets:
            attempt = search.best(y)
            if y is self.y:
                break
            rows = self._data.rows
            reach = search.ball.reach(attempt.coef) * search.objective.attacks_rows
            stands = in_the_tails(attempt.residuals, y[rows], self.y[rows], reach, self.objective, self.settings.tol)
            if stands or attempt.outcome.solution.status == "limit reached":
                moved = search.moved(attempt, self.y)
                return replace(moved, gap=max(moved.gap, attempt.gap))
        return attempt

    def _advice(self, attempt: Attempt) -> str | None:
        """The likely cause of a fit's gap, if the data shows one."""
        if attempt.proof.reduction.basis.complete is not None:
            return (
                "The columns that are not attacked are so nearly dependent that some combinations of them could not "
                "be fitted. Drop some, or centre a variable before taking its powers"
            )
        if (row := grossest_row(self.y, self.weights)) is not None:
            return f"The target in row {row}, {self.y[row]:.3g}, dwarfs the others. If it is a fill value, drop the row"
        return None

    @cached_property
    def _blur(self) -> float:
        if self.objective.loss.offers("conjugate"):
            return 0.0
        return self.objective.spline.survey.blur(self._deviations, self.weights[self._data.rows])

    @property
    def _deviations(self) -> Array:
        """The residuals of a typical constant."""
        y = self.y[self._data.rows]
        return self.fit_intercept * np.median(y) - y

    @cached_property
    def _targets(self) -> list[Array]:
        return list(pulled_in(self.y, self.weights, self.objective))

    @cached_property
    def _unattacked(self) -> Objective:
        """What every objective comes to at t = 0, in the form that is cheapest to solve."""
        return Smooth(self.objective.loss, 1.0)

    @property
    def _unit_problem(self) -> Problem:
        return self._data.reduction(self.ball.radii > 0).reduce(self._targets[0], self.objective, self.ball).to_solve
