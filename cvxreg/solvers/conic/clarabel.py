"""One call of Clarabel on a CVXPY problem."""

import math
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxreg.base.memory import available_memory
from cvxreg.solvers.problem import MARGIN, SolverError, Status

# Of CVXPY's and Clarabel's peak address space, measured on dense problems of several shapes, with a margin.
_BYTES_PER_ENTRY = 400
_BYTES_PER_VARIABLE = 10_000
_SURELY_FREE = 2e7  # bytes
_STATUS: dict[str, Status] = {
    "Solved": "solved",
    "AlmostSolved": "solved",
    "InsufficientProgress": "stalled",
    "MaxIterations": "limit reached",
}


class InfeasibleError(SolverError, ValueError):
    """Of a user's constraints this is bad input. Of a problem that has none, it is a failure of the solver."""


class TooLargeError(ValueError):
    """Clarabel would run out of memory, and it then aborts the interpreter."""


def run_clarabel(program: cp.Problem, tol: float, max_iter: int) -> tuple[Status, int, float]:
    """The status, the steps, and a bound from the dual objective if Clarabel found its dual point feasible."""
    _require_memory(program)
    status, n_iter, bound = _run(program, tol, 1.0, max_iter)
    size = abs(program.value)
    if status == "solved" and 0 < size < 1 and program.value - bound > MARGIN / 10 * tol * size:
        with suppress(SolverError):  # below 1, Clarabel's tolerances are absolute
            return _run(program, tol, size, max_iter)
    return status, n_iter, bound


def _require_memory(program: cp.Problem) -> None:
    """A matrix costs by its entries, and by the square of its shorter side, which a factor may fill in."""
    needed = _BYTES_PER_VARIABLE * sum(x.size for x in program.variables())
    for matrix in (constant.value for constant in program.constants() if constant.ndim == 2):
        entries = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
        fills_in = entries > 2 * max(matrix.shape)
        needed += _BYTES_PER_ENTRY * entries + 8 * fills_in * min(matrix.shape) ** 2
    if needed > _SURELY_FREE and needed > (left := available_memory()):
        raise TooLargeError(
            f"This fit goes through CVXPY, which needs about {needed / 1e9:.1f} GB for it, and {left / 1e9:.1f} GB are "
            "left. Use fewer rows or columns, or only the built-in sets and `bounds`."
        )


def _run(program: cp.Problem, tol: float, size: float, max_iter: int) -> tuple[Status, int, float]:
    """Call Clarabel by name, since CVXPY would hand a quadratic program to the less accurate OSQP."""
    enough = min(MARGIN * tol, 0.1)  # the user's tolerance, which an "almost solved" has to meet
    options = {
        **dict.fromkeys(("reduced_tol_gap_abs", "reduced_tol_gap_rel"), enough * size),
        "reduced_tol_feas": enough,
        "min_switch_step_length": 1e-3,  # at the default, power cones can stall far from the optimum
        "tol_infeas_rel": 1e-16,  # at the default, constraints that hold only far from 0 pass for infeasible
        "max_iter": max_iter,
        "max_threads": 1,
    }
    # Unlike `program.solve`, these steps show Clarabel's own status.
    data, chain, inverse = program.get_problem_data(cp.CLARABEL, solver_opts=options)
    # Feasibility is asked for strictly, since in a fit that interpolates an error in r is large beside the objective.
    # Where that is out of reach Clarabel ends worse off than it was on the way, so it tries less, in shorter steps.
    for gap, feasibility, step in ((tol, tol / 1000, 0.99), (tol, tol, 0.8), (enough / 10, enough / 10, 0.6)):
        options.update(tol_gap_abs=gap * size, tol_gap_rel=gap * size, tol_feas=feasibility, max_step_fraction=step)
        result = chain.solve_via_data(program, data, solver_opts=options)
        if _STATUS.get(str(result.status)) == "solved":
            break
        if str(result.status) == "NumericalError":  # its own scaling can undo ours, as on spectra
            options["equilibrate_enable"] = False
    if str(result.status).endswith("PrimalInfeasible"):
        raise InfeasibleError("The problem is infeasible: no coefficients meet all of its constraints.")
    if str(result.status) not in _STATUS or not np.isfinite(result.x).all():
        raise SolverError(
            f"Clarabel ended with status {result.status}. Check that the loss and any penalty are bounded below, "
            "and try standardised features, a larger gamma or a looser tol."
        )
    # CVXPY would warn of any other status, or refuse the point. It is for the certificate to judge it.
    fields = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    program.unpack_results(SimpleNamespace(**fields | {"status": "Solved"}), chain, inverse)
    status = _STATUS[str(result.status)]
    if status != "solved":
        return status, result.iterations, -math.inf
    # The formula has no value at a point just outside its domain, which rounding to 0 may yet bring inside.
    value = program.value if np.isfinite(program.value) else program.solution.opt_val
    drift = abs(program.solution.opt_val - value)  # of Clarabel's objective from the formula's, at its point
    unasked = 10 * tol * abs(value)  # an estimate must not claim the last digit that Clarabel was asked for
    return status, result.iterations, value - max(drift + _distance_to_the_dual(data, result), unasked)


def _distance_to_the_dual(data: dict[str, Any], result: Any) -> float:
    """Clarabel's gap, and what its dual point's error P x + A'z + q would cost if the optimum lay as far out as x."""
    x = np.array(result.x)
    error = data["A"].T @ np.array(result.z) + data["c"]
    if "P" in data:
        error += data["P"] @ x
    return abs(result.obj_val - result.obj_val_dual) + float(np.abs(error) @ np.abs(x))
