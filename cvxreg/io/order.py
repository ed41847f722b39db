"""A column of numbers or dates that says which rows come first."""

import re

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.io.columns import as_categories, as_numbers, cell_name
from cvxreg.io.names import listing
from cvxreg.io.numerals import MissingCodes, is_number

# With the month in letters and the year in full, the day is the only number left.
_SPELT_OUT = re.compile(r"(?=.*\b\d{4}\b).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)


def ranks(column: pd.Series, codes: MissingCodes, date_format: str | None) -> Array:
    """Each row's rank among the distinct numbers or dates, or NaN if it has none."""
    given = as_categories(column, codes)
    texts = pd.Series(given.categories)
    if texts.empty or (date_format is None and is_number(texts[0])):
        return as_numbers(column.to_frame(), codes).iloc[:, 0].rank(method="dense").to_numpy()
    if date_format is None:
        unambiguous = _times(texts, "ISO8601").notna() | texts.str.match(_SPELT_OUT)
        times = _times(texts.where(unambiguous), "mixed")
        advice = "Write numbers, or dates with the year first or a named month, or pass `date_format='%d/%m/%Y'`."
    else:
        times = _times(texts, date_format)
        if times.isna().all():  # a workbook's or Parquet's own dates have no format, and arrive with the year first
            times = _times(texts.where(texts.str.match(r"\d{4}-\d\d-\d\d")), "ISO8601")
        advice = f"It is no date of the form {date_format}."
    if (rows := np.flatnonzero(np.isin(given.codes, np.flatnonzero(times.isna())))).size:
        place = cell_name(column.index, rows[0], column.name)
        raise ValueError(f"{place}: {listing([given[rows[0]]])} does not give an order. {advice}")
    return np.append(times.rank(method="dense"), np.nan)[given.codes]


def _times(texts: pd.Series, layout: str) -> pd.Series:
    return pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
