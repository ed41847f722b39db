"""A table of two columns: a feature's name and its tolerance."""

import os

import numpy as np

from cvxreg.io.columns import as_numbers, as_text, cell_name
from cvxreg.io.formats import read_table
from cvxreg.io.names import Names, counted
from cvxreg.io.numerals import is_number


def read_tolerances(
    path: str | os.PathLike[str], features: Names, *, encoding: str | None = None, decimal: str | None = None
) -> list[tuple[str, float]]:
    """The pairs in the file. Its first row is a header unless it holds a number or names one of the `features`."""
    table = read_table(
        path, text=lambda _: True, encoding=encoding, decimal=decimal, header_row=0, row_numbers=True, keep_totals=True
    )
    table = table.dropna(axis=1, how="all")
    if table.shape[1] != 2:
        raise ValueError(f"It has {counted(table.shape[1], 'column')}, but needs two: a name and a tolerance.")
    first, second = map(is_number, as_text(table.iloc[-1]))
    table = table.set_axis(["tolerance", "name"] if first and not second else ["name", "tolerance"], axis=1)
    name, value = as_text(table[["name", "tolerance"]].iloc[0])
    if not name or not (is_number(value) or features.find(name) is not None):
        table = table.iloc[1:]
    if table.empty:
        raise ValueError("It holds no tolerance.")
    values = as_numbers(table[["tolerance"]])["tolerance"]
    if (rows := np.flatnonzero(~(values >= 0))).size:
        raise ValueError(f"{cell_name(table.index, rows[0], 'tolerance')}: expected a number of 0 or more.")
    return list(zip(as_text(table["name"]), values.tolist(), strict=True))
