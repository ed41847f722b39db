"""An interior-point method in NumPy that eliminates every per-row and per-column variable in closed form."""

from cvxreg.solvers.native.interior_point import interior_point
from cvxreg.solvers.native.tall import compressible, solve_compressed
from cvxreg.solvers.problem import Problem, Solution

__all__ = ["solve_native"]


def solve_native(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """Solve to a certified relative gap of `tol`, or return the best point met."""
    problem = problem.in_double_precision()
    quick = solve_compressed(problem, tol, max_iter) if compressible(problem) else None
    return quick or interior_point(problem, tol, max_iter, start)
