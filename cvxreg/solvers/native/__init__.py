"""An interior-point method in NumPy that eliminates every per-row and per-column variable in closed form."""

from cvxreg.solvers.native.interior_point import interior_point
from cvxreg.solvers.native.merging import mergeable, solve_merged
from cvxreg.solvers.native.tall import compressible, solve_compressed
from cvxreg.solvers.problem import Problem, Solution

__all__ = ["has_shortcut", "solve_carefully", "solve_native"]


def has_shortcut(problem: Problem) -> bool:
    """Whether the rows are so many that a few will stand in for them."""
    return compressible(problem) or mergeable(problem)


def solve_native(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """Solve to a certified relative gap of `tol`, or return the best point met."""
    problem = problem.in_double_precision()
    if compressible(problem) and (quick := solve_compressed(problem, tol, max_iter)):
        return quick
    if mergeable(problem) and (quick := solve_merged(problem, tol, max_iter)):
        return quick
    return interior_point(problem, tol, max_iter, start)


def solve_carefully(problem: Problem, tol: float, max_iter: int, start: Solution | None = None) -> Solution:
    """The same method from cold, with one barrier for all rows, and with pivoting if the problem is small."""
    return interior_point(problem.in_double_precision(), tol, max_iter, careful=True)
