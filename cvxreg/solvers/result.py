"""What a fit returns."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.problem import Solution, Status
from cvxreg.solvers.warm_start import COLD, WarmStart


@dataclass(frozen=True)
class Fit:
    """A model in the user's terms, and a dual point. A solver proposes one, and `certify` adds its objective and gap.

    The dual point (slopes, multiplier) proves `bound` on the problem of `reduction`, which may leave more columns
    unpenalised than the user's does. That can only lower the optimum, so the bound holds for the user's problem too.
    Without both slopes and a reduction, the bound cannot be worked out again, or repaired.
    """

    coef: Array
    intercept: float
    solver: str
    n_iter: int = 0
    status: Status = "solved"
    slopes: Array = field(default_factory=lambda: np.zeros(0))
    multiplier: float = 0.0
    reduction: Reduction | None = None
    bound: float | None = None
    objective: float = math.inf
    gap: float = math.inf
    advice: str = "Try standardised features or a looser tol"
    warm_start: WarmStart = COLD

    @classmethod
    def of(cls, reduction: Reduction, solution: Solution, warm_start: WarmStart) -> Self:
        """A solution of the reduced problem. It keeps its bound if that covers every direction."""
        bound = solution.bound if reduction.design.basis.extended is None else None
        coef, intercept = reduction.undo(solution)
        model = cls(coef, intercept, solution.solver, solution.n_iter, solution.status, warm_start=warm_start)
        return replace(model, slopes=solution.slopes, multiplier=solution.multiplier, reduction=reduction, bound=bound)
