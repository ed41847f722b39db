"""Rank the solvers that can take a problem, and run them in turn until an answer is certified."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cvxreg.parameters import check_choice, check_count, check_number
from cvxreg.solvers.certificate import gap_of
from cvxreg.solvers.conic import solve_conic
from cvxreg.solvers.native import solve_native
from cvxreg.solvers.problem import MARGIN, Problem, Solution, Solver, SolverError
from cvxreg.solvers.working_set import solve_on_working_set
from cvxreg.solvers.zeros import with_exact_zeros

_log = logging.getLogger("cvxreg.solvers")
_LARGEST_DENSE_FACTOR = 8000  # rows of the native solver's Cholesky factor that sparse data may cost: 0.5 GB
_LARGEST_NATIVE_NORM = 4  # beyond it |w|_q is nearly kinked at 0, and on wide data the native solver often diverges


@dataclass(frozen=True)
class Method:
    """A solver, and what it needs: methods of the loss, and the attacker's norms if it does not take them all."""

    solve: Solver
    loss_methods: tuple[str, ...] = ()
    norms: tuple[float, ...] | None = None
    suits: Callable[[Problem], bool] = lambda problem: True  # if not, `auto` tries it only after those that do

    def obstacle(self, problem: Problem) -> str | None:
        """Why the solver cannot take this problem, or None if it can."""
        loss = problem.objective.loss
        if missing := [name for name in self.loss_methods if not loss.offers(name)]:
            return f"it needs the loss's `{missing[0]}` method, which {loss!r} does not define"
        if self.norms is not None and problem.ball.norm not in self.norms:
            return f"it takes norm={' or '.join(f'{norm:g}' for norm in self.norms)}, not norm={problem.ball.norm:g}"
        return None


def _suits_native(problem: Problem) -> bool:
    if problem.ball.norm == math.inf:
        return True
    too_large = sparse.issparse(problem.X) and min(problem.X.shape) > _LARGEST_DENSE_FACTOR
    return problem.ball.norm <= _LARGEST_NATIVE_NORM and not too_large


METHODS = {
    "native": Method(solve_native, suits=_suits_native),
    "cvxpy": Method(solve_conic, loss_methods=("expression",)),
}


@dataclass(frozen=True)
class Settings:
    solver: str
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *METHODS))
        check_number("tol", self.tol, 0, 1, ends="()")
        check_count("max_iter", self.max_iter)

    @property
    def aim(self) -> float:
        """The gap that the solvers go for. Near the end digits are cheap, and these tell zeros from small numbers."""
        return self.tol / MARGIN


@dataclass(frozen=True)
class Outcome:
    solution: Solution
    solver: str
    bound: float  # on the optimum, from below


def solve(problem: Problem, settings: Settings, start: Solution | None = None) -> Outcome:
    """Solve `problem`. `start` is the solution of a similar problem on the same data."""
    first, *others = _ranked(problem, settings.solver)
    # If y is already fitted, as a constant is by the intercept, no solver could improve on w = 0 in relative terms.
    zero = Solution(np.zeros(problem.X.shape[1]), np.zeros(problem.free.shape[1]), np.zeros_like(problem.y), 0.0)
    if gap_of(problem, zero, problem.objective.least) == 0:
        return Outcome(zero, first, problem.objective.least)
    best = _attempt(problem, first, settings, start)
    for name in others:
        if gap_of(problem, best.solution, best.bound) <= settings.tol:
            break
        _log.info("the %s solver's answer is not certified; trying the %s solver", best.solver, name)
        try:
            other = _attempt(problem, name, settings, best.solution)
        except SolverError:
            if best.bound == -math.inf:  # nothing shows that there is an optimum at all
                raise
            continue  # the best so far is a usable point, whose gap the caller reports
        better = min(other, best, key=lambda outcome: np.nan_to_num(problem.value(outcome.solution), nan=np.inf))
        best = replace(better, bound=max(best.bound, other.bound))
    return best


def _ranked(problem: Problem, solver: str) -> list[str]:
    """The names of the solvers to try."""
    if solver == "auto":
        able = [name for name, method in METHODS.items() if method.obstacle(problem) is None]
        return sorted(able, key=lambda name: not METHODS[name].suits(problem))
    if reason := METHODS[solver].obstacle(problem):
        raise ValueError(f"solver={solver!r} cannot fit this model: {reason}. Use solver='auto'.")
    return [solver]


def _attempt(problem: Problem, name: str, settings: Settings, start: Solution | None) -> Outcome:
    solver = METHODS[name].solve
    solution, bound = solve_on_working_set(problem, solver, settings.aim, settings.max_iter, start)
    if solution.status != "limit reached":
        solution = with_exact_zeros(problem, solution, solver, settings.aim, settings.max_iter)
    return Outcome(solution, name, bound)
