"""What one fit hands to the next on a path."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cvxreg.solvers.problem import Problem, Solution


@dataclass(frozen=True)
class WarmStart:
    """Solutions by their radius. They are of use only in the same `space`: a `Design`, or its `RowSpace`."""

    space: object = None
    solutions: Mapping[float, Solution] = field(default_factory=dict)

    def near(self, space: object, problem: Problem) -> Solution | None:
        """Where to start on `problem`: between the solutions on either side of its radius, or at the nearest.

        On wide data the smaller radius has far too many columns, so the start is then the larger.
        """
        solutions = self.solutions if space is self.space else {}
        radius = _total_radius(problem)
        above = min((other for other in solutions if other >= radius), default=None)
        below = max((other for other in solutions if other < radius), default=None)
        n, k = problem.X.shape
        if above is None or below is None or k > n:
            return next((solutions[other] for other in (above, below) if other is not None), None)
        start = solutions[above].toward(solutions[below], (above - radius) / (above - below))
        return replace(start, state=None) if problem.ball.separable else start

    def after(self, space: object, problem: Problem, solution: Solution, keep: bool) -> "WarmStart":
        """The warm start once `problem` is solved. To `keep` the earlier solutions serves a search, which comes back.

        A working set's state may hold a copy of its columns, so only the latest keeps that.
        """
        if not problem.X.shape[1]:
            return self
        earlier = self.solutions if keep and space is self.space else {}
        if earlier and problem.ball.separable:
            earlier = {radius: replace(other, state=None) for radius, other in earlier.items()}
        return WarmStart(space, {**earlier, _total_radius(problem): solution})


COLD = WarmStart()


def _total_radius(problem: Problem) -> float:
    return float(problem.region.radii.sum())
