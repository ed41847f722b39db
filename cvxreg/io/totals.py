"""Rows that sum up a table. They would pass for observations, and wild ones."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.io.columns import labels_as_columns, row_name
from cvxreg.io.names import note

_LABEL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean|mittelwert)\s*:?", re.IGNORECASE)
_FOOT = 5  # rows at the end: further statistics and remarks may follow a total


def refuse_totals(frame: pd.DataFrame, levels: Container[str] = ()) -> None:
    """Refuse a row near the end that starts with "Total" or "Mean", unless it is a level or other rows hold it too."""
    table, n_labels = labels_as_columns(frame)
    foot = table.iloc[-_FOOT:]
    for row, cells in enumerate(foot.astype(object).to_numpy(na_value="")):
        filled = (cell for place, cell in enumerate(map(str, cells)) if place >= n_labels or not cell.isdigit())
        label = next(filter(None, filled), "")
        if _LABEL.fullmatch(label) and label not in levels and table.isin([label]).any(axis=1).sum() == 1:
            place = row_name(frame.index, row - len(foot)).capitalize()
            raise ValueError(f"{place} ({label!r}) looks like a row of totals. Delete it, or rename it.")


def note_unlabelled_total(index: pd.Index, y: Array) -> None:
    """Only a note: a last target can equal the sum of the others by chance."""
    if len(y) > _FOOT and np.isclose(y[-1], np.nansum(y[:-1]), rtol=1e-4, atol=0) and (y[:-1] != y[-1]).all():
        note(f"{row_name(index, -1).capitalize()} is used, but its target is the sum of those above. Is it a total?")
