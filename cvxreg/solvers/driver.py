"""The solvers, what each needs, and one run of one of them on a `Problem`."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.solvers.admm import solve_admm
from cvxreg.solvers.certify.bound import gap_of
from cvxreg.solvers.conic import solve_conic, solve_rescaled
from cvxreg.solvers.costs import admm_allowance
from cvxreg.solvers.native import solve_carefully, solve_native
from cvxreg.solvers.problem import MARGIN, Problem, Solution, Solve
from cvxreg.solvers.working_set import solve_on_working_set
from cvxreg.solvers.zeros import with_exact_zeros

_log = logging.getLogger("cvxreg.solvers")
_LARGEST_DENSE_FACTOR = 8000  # rows of the native solver's Cholesky factor that sparse data may cost: 0.5 GB
_FINEST_TOL = 1e-12  # whose aim is the last digit of a double
_LITTLE_ROOM = 0.1  # if no model can take more than this share off the objective, a relative gap says too little


@dataclass(frozen=True)
class Solver:
    """An algorithm, under the name that `solver=` and `solver_` know it by, and what it needs."""

    name: str
    solve: Solve
    needs_expression: bool = False
    first_order: bool = False  # then it needs the region's prox, has exact zeros, and pays for each digit alike

    def obstacle(self, problem: Problem) -> str | None:
        """Why the solver cannot take this problem, or None if it can."""
        loss = problem.objective.loss
        if self.needs_expression and not loss.offers("expression"):
            return f"it needs the loss's `expression` method, which {loss!r} does not define"
        if problem.conditions is not None and not self.needs_expression:
            return "only CVXPY takes this uncertainty set with these conditions on the coefficients"
        if self.first_order and not problem.region.has_prox:
            return f"it takes norm=inf or 2, not {problem.region}"
        return None


# Under each name, the first is the solver and any others are its second attempts.
SOLVERS = {
    "native": [Solver("native", solve_native), Solver("native", solve_carefully)],
    "admm": [Solver("admm", solve_admm, first_order=True)],
    "cvxpy": [Solver("cvxpy", solve, needs_expression=True) for solve in (solve_conic, solve_rescaled)],
}


@dataclass(frozen=True)
class Settings:
    solver: str
    tol: float
    max_iter: int
    polish: bool = True  # whether to go on to the digits that tell zeros from small numbers

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *SOLVERS))
        check_number("tol", self.tol, 0, 1, ends="()")
        check_count("max_iter", self.max_iter)

    @property
    def aim(self) -> float:
        """The gap that the solvers go for. Near the end digits are cheap."""
        return self.finest if self.polish else self.tol / 2

    @property
    def finest(self) -> float:
        """The aim of a polished fit, and of any whose bound is Clarabel's, since that needs the further digits."""
        return self.tol / MARGIN


def ranked(problem: Problem, choice: str) -> list[Solver]:
    """The solvers to try, in order. Under "auto", ADMM takes its turns within the native solver's."""
    if choice != "auto":
        reason = SOLVERS[choice][0].obstacle(problem)
        if reason:
            raise ValueError(f"solver={choice!r} cannot fit this model: {reason}. Use solver='auto'.")
        return SOLVERS[choice]
    order = SOLVERS["native"] + SOLVERS["cvxpy"]
    if not problem.region.has_sound_cone or (_too_large_to_factorise(problem) and not problem.region.has_prox):
        order = SOLVERS["cvxpy"] + SOLVERS["native"]
    elif _too_large_to_factorise(problem):  # which rules out a careful solve, since that never uses ADMM
        order = SOLVERS["native"][:1] + SOLVERS["cvxpy"]
    able = [solver for solver in order if not solver.obstacle(problem)]
    if not able:
        raise ValueError(f"Only CVXPY can fit this model, and {SOLVERS['cvxpy'][0].obstacle(problem)}.")
    return able


def solve(problem: Problem, solver: Solver, settings: Settings, start: Solution | None = None) -> Solution:
    """Solve on a working set, and then find the exact zeros. `start` solves a similar problem on the same data."""
    # If y is already fitted, as a constant is by the intercept, no solver could improve on w = 0 in relative terms.
    zero = Solution(np.zeros(problem.X.shape[1]), np.zeros(problem.free.shape[1]), np.zeros_like(problem.y), 0.0)
    zero = replace(zero, solver=solver.name, bound=problem.objective.least)
    room = gap_of(problem, zero)
    if room == 0:
        return zero
    if room < _LITTLE_ROOM:  # as when the loss holds a large constant
        settings = replace(settings, tol=max(settings.tol * room, min(settings.tol, _FINEST_TOL)))

    rounds = _Rounds(solver, settings)
    solution = solve_on_working_set(problem, rounds, settings.aim, settings.max_iter, start)
    if settings.polish and solution.status != "limit reached" and not rounds.last.first_order:
        solution = with_exact_zeros(problem, solution, solver.solve, settings.aim, settings.max_iter)
    return replace(solution, solver=rounds.last.name)


class _Rounds:
    """A solver for the rounds of a working set. ADMM goes first where it is likely to be cheaper, until it stalls."""

    def __init__(self, solver: Solver, settings: Settings) -> None:
        self.last = self._solver = solver
        self._first_order_tol = settings.tol / 2
        self._may_use_admm = settings.solver == "auto" and solver is SOLVERS["native"][0]

    def __call__(self, problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
        spent = 0
        steps = admm_allowance(problem, start) if self._may_use_admm and problem.region.has_prox else 0
        if steps:
            self.last = SOLVERS["admm"][0]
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
