"""What training knew about how its table was written, and a later table may not show."""

from collections.abc import Sequence
from dataclasses import dataclass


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
