"""Rows that sum up a table. They would pass for observations, and wild ones."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.io.columns import labels_as_columns, row_name

_LABEL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean|mittelwert)\s*:?", re.IGNORECASE)
_FOOT = 5  # rows at the end: further statistics and remarks may follow a total
_FEWEST_TERMS = 5  # rows that a total with no label must add up
_MANY_TERMS = 20  # positive numbers whose sum the next one does not meet by chance


def refuse_totals(frame: pd.DataFrame, levels: Container[str] = ()) -> None:
    """Refuse a row near the end that adds up those above, or that starts with "Total" or "Mean".

    Such a word is no label if it is one of the `levels`, or if other rows hold it too.
    """
    table, n_labels = labels_as_columns(frame)
    foot = table.iloc[-_FOOT:]
    for row, cells in enumerate(foot.astype(object).to_numpy(na_value="")):
        filled = (cell for place, cell in enumerate(map(str, cells)) if place >= n_labels or not cell.isdigit())
        label = next(filter(None, filled), "")
        if _LABEL.fullmatch(label) and label not in levels and table.isin([label]).any(axis=1).sum() == 1:
            place = row_name(frame.index, row - len(foot)).capitalize()
            raise ValueError(f"{place} ({label!r}) looks like a row of totals. Delete it, or rename it.")
    numbers = frame.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan)
    start = max(_FEWEST_TERMS, len(frame) - _FOOT)
    sums = numbers[:start].sum(axis=0, where=~np.isnan(numbers[:start]))  # nansum would copy them
    for row in range(start, len(frame)):
        if _adds_up(numbers[row], numbers[:row], sums + np.nansum(numbers[start:row], axis=0)):
            raise ValueError(
                f"{row_name(frame.index, row).capitalize()} looks like a row of totals: it holds the sums of the rows "
                "above. Delete it or, if it is an observation, move it to the top."
            )


def _adds_up(row: Array, above: Array, sums: Array) -> bool:
    """Whether the row holds more sums than chance gives: in most of its numbers, or in a few that have many terms."""
    filled = np.nan_to_num(row) != 0
    close = filled & np.isclose(row, sums, rtol=1e-4, atol=0)
    shares = above[:, close] / row[close]
    shares = shares[:, ~np.isin(shares, (1, 0.5)).any(axis=0)]  # a rare count, or a doubling, ends in its own sum too
    long = ((shares > 0).sum(axis=0) >= _MANY_TERMS) & ~(shares < 0).any(axis=0)
    least = 1 if np.isnan(row).any() else 2
    return bool(shares.shape[1] >= max(least, (filled.sum() + 1) / 2) or long.sum() > filled.sum() / _MANY_TERMS)
