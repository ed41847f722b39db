"""One objective on one data set, ready to be fitted at any radius."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from cvxreg.arrays import Array, Mask, Matrix
from cvxreg.objectives import Objective, Smooth
from cvxreg.perturbation import Ball
from cvxreg.solvers.certificate import relative_gap
from cvxreg.solvers.driver import Settings, solve
from cvxreg.solvers.outliers import solve_past_outliers
from cvxreg.solvers.problem import NO_COLUMNS, Problem, Solution, Status
from cvxreg.solvers.reduction import Reduction

_NOISE_DRAWS = 100
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Fit:
    coef: Array
    intercept: float
    objective: float
    gap: float | None
    solver: str
    n_iter: int
    slopes: Array
    status: Status = "solved"

    def warn_unless_within(self, tol: float) -> None:
        if self.gap is None and self.status != "solved":
            reached = f"short of tol={tol:g} ({self.status}), at a gap that this loss gives no way to bound"
        elif self.gap is not None and not self.gap <= tol:
            reached = f"at a relative duality gap of {self.gap:.2g}, above tol={tol:g}"
        else:
            return
        advice = "Raise max_iter" if self.status == "limit reached" else "Try standardised features or a looser tol"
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
    _last: Solution | None = None

    def __post_init__(self) -> None:
        if not self.objective.depends_on_reach:  # an attack that costs nothing is no attack
            self.objective, self.ball = Smooth(self.objective.loss, 1.0), self.ball.scaled(0)

    def fit(self, gamma: float) -> Fit:
        """Fit at radius `gamma`, with a ConvergenceWarning if the result misses the tolerance."""
        fit = self.fit_quietly(gamma)
        fit.warn_unless_within(self.settings.tol)
        return fit

    def fit_quietly(self, gamma: float) -> Fit:
        ball, attacked = self.ball.scaled(gamma), gamma > 0
        with _blas_threads(*self.X.shape):
            reduction = self._reduction if attacked else self._reduce(np.zeros(len(ball.radii), dtype=bool))
            problem = reduction.problem(self.objective, ball)
            outcome = solve_past_outliers(problem, self.settings, self._last if attacked else None)
            solution = outcome.solution
            coef, intercept = reduction.model(solution)
            value = reduction.value(self.objective, ball, coef, intercept)
        self._last = solution if attacked else None
        gap = relative_gap(value, outcome.bound, problem.negligible) if self.objective.has_dual else None
        return Fit(coef, intercept, value, gap, outcome.solver, solution.n_iter, solution.slopes, solution.status)

    def zero_threshold(self) -> float:
        """The radius from which on w = 0 is optimal: |X'(c u)|_p / multiplier, at the best fit without X.

        For ADV-SQ without an intercept this is |X'y|_p / |y|_1. Where residuals of that fit sit on a kink of the loss,
        u is not unique and the formula is only an upper bound, so lower radii are tried, in steps of a fifth.
        """
        problem = self._unit_problem
        null = solve(problem.restricted(NO_COLUMNS), self.settings).solution
        multiplier = null.multiplier
        if self.objective.attacks_rows:  # at t = 0 a solver may return any multiplier up to the rows' slope in t
            multiplier = max(multiplier, float(problem.weights @ np.abs(null.slopes)))
        highest = problem.ball.gauge(problem.gradient(null.slopes)) / multiplier if multiplier > 0 else 0.0
        for gamma in highest * 0.8 ** np.arange(40 if highest else 0):
            if self.fit_quietly(0.8 * gamma).coef[self.ball.radii > 0].any():
                return float(gamma)
        return highest

    def noise_radius(self) -> float:
        """The mean over Gaussian e of |X'(c e)|_p / c'|e|: the ADV-SQ zero threshold if y were pure noise.

        It needs no estimate of the noise multiplier (Ribeiro, Zachariah, Bach and Schön, 2023). The draws are seeded.
        """
        problem, rng, ratios = self._unit_problem, np.random.default_rng(0), []
        c = problem.weights
        for _ in range(_NOISE_DRAWS // 20):  # twenty draws share a pass over X
            noise = np.array([problem.without_free(e) for e in rng.standard_normal((20, len(c)))])
            for size, gradient in zip(np.abs(noise) @ c, (c * noise) @ problem.X, strict=True):
                ratios.append(problem.ball.gauge(gradient) / size if size else 0.0)
        return float(np.mean(ratios))

    @property
    def _unit_problem(self) -> Problem:
        return self._reduction.problem(self.objective, self.ball)

    @cached_property
    def _reduction(self) -> Reduction:
        return self._reduce(self.ball.radii > 0)

    def _reduce(self, attacked: Mask) -> Reduction:
        return Reduction(self.X, self.y, self.weights, attacked, self.fit_intercept)


def _blas_threads(n: int, p: int) -> AbstractContextManager[object]:
    """One thread unless a step is large: NumPy's and SciPy's pools fight over small calls, and lose badly."""
    return _thread_pools().limit(limits=1, user_api="blas") if n * min(n, p) ** 2 < 2e10 else nullcontext()
