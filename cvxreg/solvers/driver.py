"""Choose a solver, run it, and fall back on the other if its answer cannot be certified."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cvxreg.parameters import check_choice, check_count, check_number
from cvxreg.solvers.certificate import gap_of, least_loss
from cvxreg.solvers.conic import solve_conic
from cvxreg.solvers.native import obstacle, solve_native
from cvxreg.solvers.problem import MARGIN, Problem, Solution, Solver, SolverError
from cvxreg.solvers.working_set import solve_on_working_set
from cvxreg.solvers.zeros import with_exact_zeros

_SOLVERS: dict[str, Solver] = {"native": solve_native, "cvxpy": solve_conic}
_LARGEST_DENSE_FACTOR = 8000  # rows of the native solver's Cholesky factor that sparse data may cost: 0.5 GB


@dataclass(frozen=True)
class Settings:
    solver: str
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *_SOLVERS))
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
    bound: float  # on the optimum, from below; -inf if the objective has no dual


def solve(problem: Problem, settings: Settings, start: Solution | None = None) -> Outcome:
    """Solve `problem`. `start` is the solution of a similar problem on the same data."""
    name = _first_choice(problem, settings)
    # If y is already fitted, as a constant is by the intercept, no solver could improve on w = 0 in relative terms.
    zero = Solution(np.zeros(problem.X.shape[1]), np.zeros(problem.free.shape[1]), np.zeros_like(problem.y), 0.0)
    if gap_of(problem, zero, least_loss(problem)) == 0:
        return Outcome(zero, name, least_loss(problem))
    first = _attempt(problem, name, settings, start)
    if (settings.solver, name) != ("auto", "native") or gap_of(problem, first.solution, first.bound) <= settings.tol:
        return first
    try:
        second = _attempt(problem, "cvxpy", settings, first.solution)
    except SolverError:
        return first  # a usable point, whose gap the caller reports
    better = min(second, first, key=lambda outcome: problem.value(outcome.solution))
    return replace(better, bound=max(first.bound, second.bound))


def _first_choice(problem: Problem, settings: Settings) -> str:
    reason = obstacle(problem.objective, problem.ball.norm)
    if settings.solver == "native" and reason:
        raise ValueError(f"solver='native' cannot fit this model: {reason}. Use solver='auto' or 'cvxpy'.")
    if settings.solver != "auto":
        return settings.solver
    all_columns = problem.ball.norm != math.inf
    too_large = all_columns and sparse.issparse(problem.X) and min(problem.X.shape) > _LARGEST_DENSE_FACTOR
    return "cvxpy" if reason or too_large else "native"


def _attempt(problem: Problem, name: str, settings: Settings, start: Solution | None) -> Outcome:
    solver, aim = _SOLVERS[name], settings.aim
    solution, bound = solve_on_working_set(problem, solver, aim, settings.max_iter, start)
    if solution.status == "limit reached":
        return Outcome(solution, name, bound)
    return Outcome(with_exact_zeros(problem, solution, solver, aim, settings.max_iter), name, bound)
