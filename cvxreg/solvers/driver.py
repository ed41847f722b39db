"""Rank the solvers that can take a problem, and run them in turn until an answer is certified."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.solvers.admm import solve_admm
from cvxreg.solvers.certificate import gap_of, lower_bound, relative_gap
from cvxreg.solvers.conic import solve_conic
from cvxreg.solvers.costs import admm_allowance
from cvxreg.solvers.native import solve_native
from cvxreg.solvers.problem import MARGIN, Problem, Solution, Solver, SolverError
from cvxreg.solvers.repair import repaired_bound
from cvxreg.solvers.row_space import RowSpace
from cvxreg.solvers.working_set import solve_on_working_set
from cvxreg.solvers.zeros import with_exact_zeros

_log = logging.getLogger("cvxreg.solvers")
_LARGEST_DENSE_FACTOR = 8000  # rows of the native solver's Cholesky factor that sparse data may cost: 0.5 GB
_FINEST_TOL = 1e-12  # whose aim is the last digit of a double
_LARGEST_NATIVE_NORM = 4  # beyond it |w|_q is nearly kinked at 0, and on wide data the native solver often diverges


@dataclass(frozen=True)
class Method:
    """A solver, and what it needs: methods of the loss, and the attacker's norms if it does not take them all."""

    solve: Solver
    loss_methods: tuple[str, ...] = ()
    norms: tuple[float, ...] | None = None
    first_order: bool = False  # then it has exact zeros, and each digit costs as much as the first
    suits: Callable[[Problem], bool] = lambda problem: True  # if not, `auto` tries it only after those that do

    def obstacle(self, problem: Problem) -> str | None:
        """Why the solver cannot take this problem, or None if it can."""
        loss = problem.objective.loss
        if missing := [name for name in self.loss_methods if not loss.offers(name)]:
            return f"it needs the loss's `{missing[0]}` method, which {loss!r} does not define"
        if self.norms is not None and problem.ball.norm not in self.norms:
            return f"it takes norm={' or '.join(f'{norm:g}' for norm in self.norms)}, not norm={problem.ball.norm:g}"
        return None


def _too_large_to_factorise(problem: Problem) -> bool:
    return sparse.issparse(problem.X) and min(problem.X.shape) > _LARGEST_DENSE_FACTOR


def _suits_native(problem: Problem) -> bool:
    norm = problem.ball.norm
    return norm in (2, math.inf) or (norm <= _LARGEST_NATIVE_NORM and not _too_large_to_factorise(problem))


METHODS = {
    "native": Method(solve_native, suits=_suits_native),
    "admm": Method(solve_admm, norms=(math.inf, 2), first_order=True),
    "cvxpy": Method(solve_conic, loss_methods=("expression",)),
}


@dataclass(frozen=True)
class Settings:
    solver: str
    tol: float
    max_iter: int
    polish: bool = True  # whether to go on to the digits that tell zeros from small numbers

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *METHODS))
        check_number("tol", self.tol, 0, 1, ends="()")
        check_count("max_iter", self.max_iter)

    @property
    def aim(self) -> float:
        """The gap that the solvers go for. Near the end digits are cheap, and these tell zeros from small numbers."""
        return self.tol / (MARGIN if self.polish else 2)


@dataclass(frozen=True)
class Outcome:
    solution: Solution
    solver: str
    bound: float  # on the optimum, from below


def solve(problem: Problem, settings: Settings, start: Solution | None = None) -> Outcome:
    """Solve `problem`. `start` is the solution of a similar problem on the same data."""
    if space := RowSpace.of(problem, start):
        narrow, hint = space.narrowed(problem, start)
        outcome = _in_turn(narrow, settings, hint)
        solution = space.widened(problem, outcome.solution)
        bound = lower_bound(problem, solution.slopes)[0]
        if solution.status == "limit reached" or gap_of(problem, solution, bound) <= settings.tol:
            return Outcome(solution, outcome.solver, bound)
        _log.info("the Gram matrix of the rows has lost too many digits; solving on all columns")
        start = replace(solution, state=None)
    return _in_turn(problem, settings, start)


def _in_turn(problem: Problem, settings: Settings, start: Solution | None) -> Outcome:
    first, *others = _ranked(problem, settings.solver)
    # If y is already fitted, as a constant is by the intercept, no solver could improve on w = 0 in relative terms.
    zero = Solution(np.zeros(problem.X.shape[1]), np.zeros(problem.free.shape[1]), np.zeros_like(problem.y), 0.0)
    room = gap_of(problem, zero, problem.objective.least)
    if room == 0:
        return Outcome(zero, first, problem.objective.least)
    # A large constant in the loss makes every model look nearly optimal, so the solvers are asked for more digits.
    strict = replace(settings, tol=max(settings.tol * room, min(settings.tol, _FINEST_TOL))) if room < 0.1 else settings
    best = _attempt(problem, first, strict, start)
    for name in others:
        value = problem.value(best.solution)
        if relative_gap(value, best.bound, problem.negligible) > settings.tol:  # often only the dual point is poor
            best = replace(best, bound=max(best.bound, repaired_bound(problem, best.solution, value, settings.tol)))
        if relative_gap(value, best.bound, problem.negligible) <= settings.tol:
            break
        _log.info("the %s solver's answer is not certified; trying the %s solver", best.solver, name)
        try:
            other = _attempt(problem, name, strict, best.solution)
        except SolverError:
            if best.bound == -math.inf:  # nothing shows that there is an optimum at all
                raise
            continue  # the best so far is a usable point, whose gap the caller reports
        better = min(other, best, key=lambda outcome: np.nan_to_num(problem.value(outcome.solution), nan=np.inf))
        best = replace(better, bound=max(best.bound, other.bound))
    return best


def _ranked(problem: Problem, solver: str) -> list[str]:
    """The names of the solvers to try. Under `auto`, ADMM takes its turns within the native solver's."""
    if solver == "auto":
        able = [name for name in ("native", "cvxpy") if METHODS[name].obstacle(problem) is None]
        return sorted(able, key=lambda name: not METHODS[name].suits(problem))
    if reason := METHODS[solver].obstacle(problem):
        raise ValueError(f"solver={solver!r} cannot fit this model: {reason}. Use solver='auto'.")
    return [solver]


def _attempt(problem: Problem, name: str, settings: Settings, start: Solution | None) -> Outcome:
    may_use_admm = settings.solver == "auto" and name == "native" and not METHODS["admm"].obstacle(problem)
    rounds = _Rounds(name, settings, may_use_admm)
    solution, bound = solve_on_working_set(problem, rounds, settings.aim, settings.max_iter, start)
    if settings.polish and solution.status != "limit reached" and not METHODS[rounds.last].first_order:
        solution = with_exact_zeros(problem, solution, METHODS[name].solve, settings.aim, settings.max_iter)
    return Outcome(solution, rounds.last, bound)


@dataclass
class _Rounds:
    """A solver for the rounds of a working set. ADMM goes first where it is likely to be cheaper, until it stalls."""

    name: str
    settings: Settings
    may_use_admm: bool
    last: str = ""

    def __call__(self, problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
        spent = 0
        if self.may_use_admm and (steps := admm_allowance(problem, start)):
            start = self._run("admm", problem, tol, min(steps, max_iter), start)
            if start.status == "solved":
                return start
            if _too_large_to_factorise(problem):
                return start
            _log.info("ADMM has stalled; handing its point to the native solver")
            spent = start.n_iter
            self.may_use_admm = False
        solution = self._run(self.name, problem, tol, max_iter, start)
        return replace(solution, n_iter=solution.n_iter + spent)

    def _run(self, name: str, problem: Problem, tol: float, max_iter: int, start: Solution | None) -> Solution:
        self.last = name
        method = METHODS[name]
        return method.solve(problem, max(tol, self.settings.tol / 2) if method.first_order else tol, max_iter, start)
