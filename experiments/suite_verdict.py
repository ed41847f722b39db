"""The verdict on "consistently surpass", from the numbers of suite.csv. It needs only the core install."""

from typing import NamedTuple

import pandas as pd

from experiments.methods import LABELS
from experiments.paper import SMOOTH
from experiments.suite_protocol import REGIMES

LEVEL = 0.05
METHOD = (
    "[The suite](suite.md) takes each method's error over ADV-SQ's on each data set, with tau = 1, an intercept and "
    "the full attack. A method is better or worse if the 95% interval of the geometric mean excludes 1, and Wilcoxon's "
    "test, with Holm's correction over the methods, gives a p-value below 5%. The regimes, radii and errors are each "
    "tested by themselves. One data set, permeability_qsar, has fewer rows than features in every regime."
)


class Tally(NamedTuple):
    """Rows of a summary, and those that the data sets decide either way."""

    rows: pd.DataFrame
    better: pd.DataFrame
    worse: pd.DataFrame

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Tally":
        """A comparison is decided if its p-value is below 5% and its interval excludes 1."""
        clear = rows.p_value < LEVEL
        return cls(rows, rows[clear & (rows.high < 1)], rows[clear & (rows.low > 1)])

    def __str__(self) -> str:
        return f"better in {len(self.better)} and worse in {len(self.worse)} of {len(self.rows)} comparisons"

    @property
    def verdict(self) -> str:
        if len(self.better):
            return "Holds" if len(self.better) == len(self.rows) else "Holds in part"
        return "Does not hold" if len(self.worse) else "Not supported"

    @property
    def sizes(self) -> str:
        """How large the differences are, and who wins."""
        spans = []
        for method, rows in self.rows.groupby("method", sort=False):
            better, worse = ((side.method == method).sum() for side in (self.better, self.worse))
            spans.append(
                f"{method} has {rows.ratio.min():.3f} to {rows.ratio.max():.3f} times ADV-SQ's error "
                f"(better in {better}, worse in {worse})."
            )
        return " ".join(spans)


def tallies(table: pd.DataFrame) -> dict[str, Tally]:
    """One for each regime and tuning, by its title."""
    smooth = table[table.method.isin([LABELS[name] for name in SMOOTH])]
    return {title(*part): Tally.of(rows) for part, rows in smooth.groupby(["regime", "tuning"], sort=False)}


def title(regime: str, tuning: str) -> str:
    """Such as "More rows than features, tuned"."""
    return f"{REGIMES[regime].title.capitalize()}, {tuning}"
