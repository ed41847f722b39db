"""The hard sweep: does every fit of a hard problem end, and either warn or state a true gap?

`python -m experiments.bench.sweep COUNT [SOLVER]` prints the table of the first COUNT problems as JSON.
"""

import json
import math
import sys
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, SolverError
from cvxreg.losses import Loss, PredictionLoss, load_loss
from cvxreg.uncertainty import Ellipsoid
from experiments.bench import oracle
from experiments.bench.formulas import LOSSES, PREDICTION_LOSSES
from experiments.bench.hard_problems import FORMS, HAZARDS, HardProblem, hard_problem


class ByValue(Loss):
    """A user's loss that has only `value`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def value(self, residual: Any) -> Any:
        return LOSSES[self.name].value(residual)


class ByExpression(Loss):
    """A user's loss that has only `expression`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def expression(self, residual: Any) -> Any:
        return LOSSES[self.name].expression(residual)


class ByPredictionValue(PredictionLoss):
    """A user's loss that sees y, and has only `value`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def value(self, prediction: Any, y: Any) -> Any:  # type: ignore[override]
        return PREDICTION_LOSSES[self.name].value(prediction, y)


_REFUSALS = ("cannot fit this model", "Only CVXPY can fit this model", "dwarfs the other targets")
_USERS_LOSSES = {"pseudo-Huber": ByValue, "expectile": ByValue, "Berhu": ByExpression, "Tweedie": ByPredictionValue}


class Verdict(NamedTuple):
    """What became of one problem."""

    hazards: frozenset[str]
    refused: bool = False  # a forced solver does not take this kind of problem, or none does
    crashed: bool = False  # an exception, a value that is not finite or out of bounds, or a warning of another kind
    no_point: bool = False  # a SolverError said that the constraints were not met, as after an early stop
    understated: bool = False  # the oracle knows a point that is better than the gap allows
    warned: bool = False
    confirmed: bool = False  # the oracle's own point is within 1e-6 of the fit, so its check had force


def sweep(count: int = 10_000, solver: str = "auto", n_jobs: int = -1) -> list[dict[str, Any]]:
    """Judge `solver` on the first `count` problems. Returns a row for each hazard, and a last one for all problems.

    A problem counts under each of its hazards. Early stops are meant to warn, so `warn` leaves them out.
    """
    verdicts = Parallel(n_jobs)(delayed(judge)(seed, solver) for seed in range(count))
    taken = [verdict for verdict in verdicts if not verdict.refused]
    rows = [_row(hazard, [verdict for verdict in taken if hazard in verdict.hazards]) for hazard in HAZARDS | FORMS]
    plain = [verdict for verdict in taken if verdict.hazards.isdisjoint(FORMS)]
    return [*rows, _row("none of those four", plain), _row("all", taken)]


def judge(seed: int, solver: str = "auto") -> Verdict:
    """Fit one problem, and hold the result against the oracle."""
    problem = hard_problem(seed)
    try:
        model, warned = fit(problem, solver)
    except Exception as error:
        if problem.constraints is not None and type(error) is SolverError:
            return Verdict(problem.hazards, no_point=True)
        refused = isinstance(error, ValueError) and any(words in str(error) for words in _REFUSALS)
        return Verdict(problem.hazards, refused=refused, crashed=not refused)
    if not math.isfinite(model.objective_ + model.intercept_ + model.coef_.sum()):
        return Verdict(problem.hazards, crashed=True)

    if problem.bounds is not None and not np.array_equal(np.clip(model.coef_, *problem.bounds.T), model.coef_):
        return Verdict(problem.hazards, crashed=True)

    value = oracle.objective(problem, model.coef_, model.intercept_)
    rounding = oracle.rounding(problem, model.coef_, model.intercept_)
    point = oracle.rival(problem)
    rival = math.inf if point is None else oracle.objective(problem, *point)
    claim = model.objective_ * (1 - model.duality_gap_) if model.objective_ else 0.0  # no point is lower, says the fit
    misreported = abs(model.objective_ - value) > 1e-9 * value + rounding
    silent = not warned and not model.duality_gap_ <= model.tol
    understated = bool(claim > min(value, rival) + rounding or misreported or silent)
    confirmed = bool(abs(rival - value) <= 1e-6 * value + rounding)
    return Verdict(problem.hazards, understated=understated, warned=warned, confirmed=confirmed)


def fit(problem: HardProblem, solver: str) -> tuple[Any, bool]:
    """The fitted model, and whether it warned that it had missed its tolerance. Other warnings are raised."""
    model = AdversarialRegressor() if problem.tau is None else SmoothAdversarialRegressor(tau=problem.tau)
    model.set_params(
        loss=_loss(problem.loss),
        gamma=problem.gamma,
        norm=problem.norm,
        budget=problem.budget if problem.errors is None else Ellipsoid(problem.errors.T @ problem.errors),
        bounds=problem.bounds,
        constraints=None if problem.constraints is None else partial(_linear, *problem.constraints),
        fit_intercept=problem.fit_intercept,
        solver=solver,
        max_iter=problem.max_iter,
    )
    X = sparse.csr_array(problem.X) if "sparse" in problem.hazards else problem.X
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.filterwarnings("ignore", ".*exact columns alone interpolate")  # advice on the model, not on the solve
        model.fit(X, problem.y, sample_weight=problem.weights)
    return model, bool(caught)


def _linear(A: np.ndarray, b: np.ndarray, equal: np.ndarray, w: Any) -> list:
    return [A[k] @ w == b[k] if equal[k] else A[k] @ w <= b[k] for k in range(len(b))]


def _loss(name: str) -> Loss:
    return _USERS_LOSSES.get(name, load_loss)(name)


def _row(name: str, verdicts: list[Verdict]) -> dict[str, Any]:
    finished = [verdict for verdict in verdicts if "early stop" not in verdict.hazards]
    return {
        "hazard": name,
        "problems": len(verdicts),
        "crashes": sum(verdict.crashed for verdict in verdicts),
        "no feasible point": sum(verdict.no_point for verdict in verdicts),
        "understated gaps": sum(verdict.understated for verdict in verdicts),
        "warn": _share([verdict.warned for verdict in finished]),
        "oracle within 1e-6": _share([verdict.confirmed for verdict in finished]),
    }


def _share(flags: list[bool]) -> str:
    return f"{sum(flags) / len(flags):.1%}" if flags else ""


if __name__ == "__main__":
    solver = sys.argv[2] if len(sys.argv) > 2 else "auto"
    print(json.dumps(sweep(int(sys.argv[1]), solver, n_jobs=1), indent=1))
