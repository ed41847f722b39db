"""What the fits of one task share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.reduction import Reduction
from cvxreg.solvers.prepare.substitution import Substitution, substitutions
from cvxreg.solvers.prepare.weak import penalised_in_turn
from cvxreg.solvers.task import Task


@dataclass(frozen=True)
class Prepared:
    """A task at gamma 1, and what its fits need that does not depend on gamma > 0. A path makes it once."""

    task: Task
    is_winsorised: bool = False  # then nothing further stands for it

    @cached_property
    def substitutions(self) -> list[tuple["Prepared", Substitution]]:
        """The simpler tasks to try first."""
        found = [] if self.is_winsorised else substitutions(self.task)
        return [(Prepared(each.task, each.is_winsorised), each) for each in found]

    @cached_property
    def design(self) -> Design:
        task = self.task
        if task.in_standard_form:
            return Design(task.data, task.region.radii > 0)
        return Design(task.data, np.ones(task.data.X.shape[1], dtype=bool), keeps_all=True)

    def reduction(self, task: Task) -> Reduction:
        """The reduction of the task at some gamma. It has a design of its own only if a radius is lost in rounding."""
        choices = penalised_in_turn(task)
        if choices and not np.array_equal(choices[0], self.task.region.radii > 0):
            return Reduction(Design(task.data, choices[0]), task)
        return Reduction(self.design, task)
