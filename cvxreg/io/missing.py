"""What becomes of rows with missing values."""

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Mask
from cvxreg.io.columns import row_name
from cvxreg.io.names import counted, listing, note

POLICIES = ("refuse", "mean", "drop")


def usable_rows(holes: pd.DataFrame, missing: str, *, vital: int = 0) -> Mask:
    """Which rows the policy `missing` keeps, with a note of what it fills and drops.

    `holes` says which cells are missing. Its first `vital` columns, such as a target or a weight, are never made up.
    """
    names = list(map(str, holes.columns))
    cells = holes.to_numpy(dtype=bool)
    if not cells.any():
        return np.ones(len(cells), dtype=bool)
    if missing == "refuse":
        first = row_name(holes.index, int(cells.any(axis=1).argmax()))
        remedy = ", or `missing='mean'` to fill in features" if cells[:, vital:].any() else ""
        raise ValueError(
            f"It has {_tally(cells, names)}, the first in {first}. "
            f"Pass `missing='drop'` to leave such rows out{remedy}."
        )
    fatal = cells if missing == "drop" else cells[:, :vital]
    dropped = np.any(fatal, axis=1)
    if dropped.all():
        raise ValueError(f"No row is left: it has {_tally(fatal, names)}.")
    if (filled := cells[~dropped]).any():
        note(f"Filled {_tally(filled, names)} with training means.")
    if dropped.any():
        verb = "Dropped" if vital else "Made no prediction for"
        note(f"{verb} {dropped.sum():,} of {len(dropped):,} rows, which have {_tally(fatal, names)}.")
    return ~dropped


def note_missing_calls(count: int, total: int) -> None:
    if count:
        note(f"Filled {counted(count, 'missing genotype call')} of {total:,} with training means.")


def _tally(holes: np.ndarray, names: list[str]) -> str:
    counts = holes.sum(axis=0)
    parts = [f"{counts[j]:,} in {names[j]!r}" for j in np.argsort(-counts, kind="stable") if counts[j]]
    return f"{counted(int(counts.sum()), 'missing value')} ({listing(parts, quote=False, most=8)})"
