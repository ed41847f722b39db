"""What training knew about how its table was written, and a later table may not show."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cvxreg.io.names import lookalikes
from cvxreg.io.table import Marks


@dataclass(frozen=True)
class Conventions:
    """Saved with a model. The defaults say that nothing is known."""

    decimal: str | None = None
    delimiter: str | None = None  # of the file whose cells showed that mark, or None if the user named it
    exact_names: Sequence[str] = ()  # columns such as t and T, neither of which may stand for the other

    def mark_for(self, delimiter: str | None) -> str | None:
        """The decimal mark to expect. One that cells showed says nothing about another kind of file."""
        if self.delimiter in (None, delimiter):
            return self.decimal
        return None


NO_CONVENTIONS = Conventions()


def conventions_of(table: pd.DataFrame) -> Conventions:
    """What a training table shows, for the model to keep."""
    marks = Marks(**table.attrs.get("marks", {}))
    exact = lookalikes(table.columns)
    if marks.given or not (marks.known and marks.delimiter):  # the numbers of a typed format show no mark
        return Conventions(marks.given, exact_names=exact)
    return Conventions(marks.known, marks.delimiter, exact)
