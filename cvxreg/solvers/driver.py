"""The solvers, what each needs, and one run of one of them on a `Problem`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cvxreg.solvers.admm import solve_admm
from cvxreg.solvers.certify.bound import gap_of
from cvxreg.solvers.conic import solve_conic
from cvxreg.solvers.costs import admm_allowance
from cvxreg.solvers.native import solve_carefully, solve_native
from cvxreg.solvers.native.cones import supports_interior_point
from cvxreg.solvers.problem import Problem, Solution, Solve
from cvxreg.solvers.task import Settings
from cvxreg.solvers.working_set import solve_on_working_set
from cvxreg.solvers.zeros import with_exact_zeros

_log = logging.getLogger("cvxreg.solvers")
_LARGEST_DENSE_FACTOR = 8000  # rows of the native solver's Cholesky factor that sparse data may cost: 0.5 GB
_FINEST_TOL = 1e-12  # a solver then goes for the last digit of a double
_LITTLE_TO_GAIN = 0.1  # if no model can take more than this share off the objective, a relative gap says too little


def _native_obstacle(problem: Problem) -> str | None:
    if problem.conditions is not None:
        return "only CVXPY takes this uncertainty set with these conditions on the coefficients"
    return f"{problem.datafit.loss!r} has a kink" if problem.datafit.needs_cvxpy else None


def _admm_obstacle(problem: Problem) -> str | None:
    if not problem.datafit.has_spline:
        return "it takes only a loss of the residual"
    if problem.conditions is None and not problem.ball.has_prox:
        return f"it takes norm=inf or 2, not {problem.ball}"
    return _native_obstacle(problem)


def _cvxpy_obstacle(problem: Problem) -> str | None:
    loss = problem.datafit.loss
    missing = f"it needs the loss's `expression` method, which {loss!r} does not define"
    return None if loss.offers("expression") else missing


@dataclass(frozen=True)
class Solver:
    """An algorithm, under the name that `solver=` and `solver_` know it by."""

    name: str
    solve: Solve
    obstacle: Callable[[Problem], str | None]  # why it cannot take a problem, or None if it can
    first_order: bool = False  # then its zeros are exact, and each digit costs as much as the first


SOLVERS = {
    "native": Solver("native", solve_native, _native_obstacle),
    "admm": Solver("admm", solve_admm, _admm_obstacle, first_order=True),
    "cvxpy": Solver("cvxpy", solve_conic, _cvxpy_obstacle),
}
CAREFUL = Solver("native", solve_carefully, _native_obstacle)


def ranked(problem: Problem, choice: str) -> list[Solver]:
    """The solvers to try, in order. Under "auto", `run` may give rounds of the native solver to ADMM."""
    if choice != "auto":
        reason = SOLVERS[choice].obstacle(problem)
        if reason:
            raise ValueError(f"solver={choice!r} cannot fit this model: {reason}. Use solver='auto'.")
        return [SOLVERS[choice]]
    able = [solver for solver in (SOLVERS["native"], SOLVERS["cvxpy"]) if not solver.obstacle(problem)]
    if not able:
        raise ValueError(f"Only CVXPY can fit this model, and {SOLVERS['cvxpy'].obstacle(problem)}.")
    if len(able) > 1 and not _suits_native(problem):
        able.reverse()
    return able


def allows_careful(problem: Problem, choice: str) -> bool:
    """Whether the native solver is allowed, and can do without ADMM, which a careful solve never uses."""
    too_large = choice == "auto" and _too_large_to_factorise(problem)
    return SOLVERS["native"] in ranked(problem, choice) and not too_large


def _suits_native(problem: Problem) -> bool:
    return supports_interior_point(problem.ball) and (problem.ball.has_prox or not _too_large_to_factorise(problem))


def run(solver: Solver, problem: Problem, settings: Settings, start: Solution | None = None) -> Solution:
    """Solve on a working set, and then find the exact zeros. `start` solves a similar problem on the same data."""
    # If y is already fitted, as a constant is by the intercept, no solver could improve on w = 0 in relative terms.
    zero = Solution(np.zeros(problem.X.shape[1]), np.zeros(problem.Q.shape[1]), np.zeros_like(problem.y), 0.0)
    zero = replace(zero, solver=solver.name, bound=problem.datafit.least)
    share = gap_of(problem, zero)
    if share == 0:
        return zero
    if share < _LITTLE_TO_GAIN:  # as when the loss holds a large constant
        settings = replace(settings, tol=max(settings.tol * share, min(settings.tol, _FINEST_TOL)))

    rounds = _Rounds(solver, settings)
    solution = solve_on_working_set(problem, rounds, settings.solver_tol, settings.max_iter, start)
    if settings.polish and solution.status != "limit reached" and not rounds.last.first_order:
        solution = with_exact_zeros(problem, solution, solver.solve, settings.solver_tol, settings.max_iter)
    return replace(solution, solver=rounds.last.name)


class _Rounds:
    """A solver for the rounds of a working set. ADMM goes first where it is likely to be cheaper, until it stalls."""

    def __init__(self, solver: Solver, settings: Settings) -> None:
        self.last = self._solver = solver
        self._first_order_tol = settings.tol / 2
        self._may_use_admm = settings.solver == "auto" and solver is SOLVERS["native"]

    def __call__(self, problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
        spent = 0
        steps = admm_allowance(problem, start) if self._may_use_admm and not SOLVERS["admm"].obstacle(problem) else 0
        if steps:
            self.last = SOLVERS["admm"]
            start = self.last.solve(problem, max(tol, self._first_order_tol), min(steps, max_iter), start)
            if start.status == "solved" or _too_large_to_factorise(problem):
                return start
            _log.info("ADMM has stalled; handing its point to the native solver")
            spent = start.n_iter
            self._may_use_admm = False
        self.last = self._solver
        if self.last.first_order:
            tol = max(tol, self._first_order_tol)
        solution = self.last.solve(problem, tol, max_iter, start)
        return replace(solution, n_iter=solution.n_iter + spent)


def _too_large_to_factorise(problem: Problem) -> bool:
    return sparse.issparse(problem.X) and min(problem.X.shape) > _LARGEST_DENSE_FACTOR
