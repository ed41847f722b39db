"""What a step of each of our own solvers costs, in nanoseconds on one core. Only the ratios matter.

The rates were measured on dense problems from 300 to 5,000 rows and columns, and on sparse ones of 2,000,000 entries.
Counting operations, instead of timing them, keeps the choice of solver, and so the fit, the same from run to run.
"""

import numpy as np
from scipy import sparse

from cvxreg.solvers.admm.iteration import ITERATIONS_IN_A_STEP
from cvxreg.solvers.native import has_shortcut
from cvxreg.solvers.problem import Problem, Solution

_NATIVE_STEPS = 12  # in a typical round
_FEWEST_ADMM_STEPS = 3
_TALL = 300  # rows for each column, from which on the native solver's shortcuts beat ADMM in time and in memory
_ADMM_SET_UP = 1e7  # the loss's spline, the scaled copy of X and the first certificate
_FLOP = 0.05  # in a product or a factorisation of dense matrices
_DENSE_ENTRY = 0.7  # in a product of a matrix and a vector, in double precision; half of that in single
_SPARSE_ENTRY = 2.0
_SPARSE_FLOP = 10.0


def admm_allowance(problem: Problem, start: Solution | None) -> int:
    """The ADMM steps that a round of the interior-point method would pay for, or 0 if they are unlikely to do."""
    n, k = problem.X.shape
    if n >= _TALL * k and not sparse.issparse(problem.X) and has_shortcut(problem):
        return 0
    allowance = int((_NATIVE_STEPS * interior_point_step(problem) - _ADMM_SET_UP) / admm_step(problem))
    possible = k and allowance >= 2 * _FEWEST_ADMM_STEPS  # which spares small problems the spline
    return allowance if possible and allowance >= 2 * _likely_admm_steps(problem, start) else 0


def _likely_admm_steps(problem: Problem, start: Solution | None) -> float:
    """A few; but ever more as the support nears the number of rows, and its columns become nearly dependent."""
    if not problem.ball.separable:
        return _FEWEST_ADMM_STEPS
    support = 0 if start is None else np.count_nonzero(start.coef)
    odds = support / max(len(problem.y) - support, 1)
    kinked = problem.objective.attacks_rows or problem.datafit.spline.kinks.size  # rows then settle one by one
    return 10 + 4 * odds**2 if kinked else 5 + odds**2


def interior_point_step(problem: Problem) -> float:
    """A Gram matrix, its factor, ten products with X, and the work on the rows."""
    n, k = problem.X.shape
    small = min(n, k)
    if sparse.issparse(problem.X):
        gram = _SPARSE_FLOP * problem.X.nnz**2 / max(n, k)
    else:  # under an l2 attack, the Gram matrix of a wide X is formed once in about ten steps
        gram = _FLOP * n * k * small * (0.1 if problem.ball.euclidean and k > 0.6 * n else 1)
    return gram + _FLOP * small**3 / 3 + 10 * _product(problem) + 1.5e6 + 700 * n


def admm_step(problem: Problem) -> float:
    """Each iteration has two products with X, or four if X is wide, a back-substitution, and the work on the rows."""
    n, k = problem.X.shape
    if sparse.issparse(problem.X):
        products = 2 * _product(problem)
    else:
        products = (_product(problem) * (4 if k > n else 2) + _DENSE_ENTRY * min(n, k) ** 2) / 2
    rows = 4e5 + 300 * n if problem.objective.attacks_rows else 2e5 + 150 * n
    return ITERATIONS_IN_A_STEP * (products + rows) + 2 * _product(problem)


def _product(problem: Problem) -> float:
    return _SPARSE_ENTRY * problem.X.nnz if sparse.issparse(problem.X) else _DENSE_ENTRY * problem.X.size
