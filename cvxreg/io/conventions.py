"""How a table writes its numbers and names. A model keeps this, since a later table may not show it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cvxreg.io.names import lookalikes

TYPED = ""  # the delimiter of a workbook, of Parquet and of a user's own frame


@dataclass(frozen=True)
class Conventions:
    """The defaults say that nothing is known."""

    decimal: str | None = None
    delimiter: str | None = None  # of the file whose cells showed that mark, or None if the user named it
    exact_names: Sequence[str] = ()  # columns such as t and T, neither of which may stand for the other

    def mark_for(self, delimiter: str | None) -> str | None:
        """The decimal mark to expect. One that cells showed says nothing about another kind of file."""
        return self.decimal if self.delimiter in (None, delimiter) else None


NO_CONVENTIONS = Conventions()


def as_read(frame: pd.DataFrame) -> Conventions:
    """What a reader left in the frame's `attrs`, so that a column of text can still be read as numbers."""
    return Conventions(frame.attrs.get("decimal"), frame.attrs.get("delimiter", TYPED))


def conventions_of(table: pd.DataFrame) -> Conventions:
    """What a training table shows, for the model to keep."""
    file = as_read(table)
    if file.decimal is None or file.delimiter == TYPED:
        file = NO_CONVENTIONS
    return Conventions(file.decimal, file.delimiter, lookalikes(table.columns))
