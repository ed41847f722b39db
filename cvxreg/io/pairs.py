"""Two tables that measure the same samples, and the errors that their differences show."""

from collections.abc import Sequence

import pandas as pd

from cvxreg.io.columns import as_numbers, as_text, cell_name, column_names, labels_as_columns, marks_of
from cvxreg.io.dataset import Dataset
from cvxreg.io.missing import usable_rows
from cvxreg.io.names import counted, listing, note, repeated
from cvxreg.io.numerals import MissingCodes


def measurements(frame: pd.DataFrame, data: Dataset, codes: MissingCodes, missing: str) -> pd.DataFrame:
    """The table's values of those numeric features of `data` that it has, by the samples' IDs if `data` has IDs."""
    table, _ = labels_as_columns(frame)
    names = column_names(table, data.conventions.exact_names)
    features = data.numeric_features
    places = {name: place for name, place in zip(features, names.match(features), strict=True) if place is not None}
    if not places:
        raise ValueError(f"It has none of the numeric features {listing(features)}.")
    decimal = data.conventions.mark_for(marks_of(frame).delimiter)
    values = as_numbers(table.iloc[:, list(places.values())], codes, decimal=decimal).set_axis(list(places), axis=1)
    if missing == "refuse":
        usable_rows(values.isna(), missing)
    if data.roles.id is None:
        return values.reset_index(drop=True)
    place = names.find(data.roles.id)
    if place is None:
        raise ValueError(f"It has no column {data.roles.id!r}, and with `id` the pairs are joined on that.")
    ids = as_text(table.iloc[:, place])
    if "" in ids:
        raise ValueError(f"{cell_name(table.index, ids.index(''), data.roles.id)}: a pair needs an ID.")
    twice = repeated(ids)
    if twice:
        raise ValueError(f"The ID {listing(twice)} is on several rows, so the pairs are ambiguous.")
    return values.set_axis(ids)


def differences(first: pd.DataFrame, second: pd.DataFrame, features: Sequence[str], id: str | None) -> pd.DataFrame:
    """second - first, for the samples and the `features` that both `measurements` have."""
    if id is None and len(first) != len(second):
        raise ValueError(
            f"The paired tables have {len(first):,} and {len(second):,} rows, so they cannot be joined by row. "
            "Name a column to join them on in `id`."
        )
    lone = first.index.symmetric_difference(second.index).tolist()
    first, second = first.align(second, join="inner")
    errors = second.astype(float) - first.astype(float)
    if not len(errors):
        raise ValueError(f"The paired tables have no ID in common. Among theirs are {listing(lone)}.")
    if not errors.shape[1]:
        raise ValueError("The paired tables have no feature in common.")
    if lone:
        note(f"Left out {counted(len(lone), 'sample')} that only one of the paired tables has: {listing(lone)}.")
    complete = errors.dropna()
    if complete.empty:
        raise ValueError("Every pair has a missing value.")
    if len(complete) < len(errors):  # a mean in its place would pass for a huge error
        note(f"Left out {counted(len(errors) - len(complete), 'pair')} with missing values, which are never filled.")
    if not complete.any(axis=None):
        raise ValueError("The paired tables do not differ, so they show no errors.")
    note(f"Learned the errors from {counted(len(complete), 'pair')}, joined {f'on {id!r}' if id else 'by row'}.")
    exact = [name for name in features if name not in errors.columns]
    if exact:
        note(f"Took {counted(len(exact), 'feature')} as exact, for lack of paired numbers: {listing(exact)}.")
    return complete
