"""Two tables that measure the same samples, and the errors that their differences show."""

from collections.abc import Sequence

import pandas as pd

from cvxreg.io.columns import as_numbers, as_text, cell_name, header_of, labels_as_columns
from cvxreg.io.dataset import Dataset
from cvxreg.io.missing import usable_rows
from cvxreg.io.names import counted, listing, name_key, note
from cvxreg.io.numerals import MissingCodes


def measurements(
    frame: pd.DataFrame, data: Dataset, features: Sequence[str], codes: MissingCodes, missing: str
) -> pd.DataFrame:
    """The table's values of these features of `data`, by the samples' IDs if `data` has IDs."""
    table, _ = labels_as_columns(frame)
    names = header_of(table, data.conventions.exact_names)
    if absent := [name for name, place in zip(features, names.match(features), strict=True) if place is None]:
        raise ValueError(
            f"It lacks {counted(len(absent), 'feature')} of {len(features):,}: {listing(absent)}. Spell the columns "
            "as in the training data, or name those that have no error in `exact`."
        )
    values = as_numbers(table.iloc[:, names.require(features)], codes, conventions=data.conventions)
    values = values.set_axis(features, axis=1)
    if missing == "refuse":
        usable_rows(values.isna(), missing)
    if data.roles.id is None:
        return values.reset_index(drop=True)
    ids = as_text(table.iloc[:, names.require([data.roles.id])[0]])
    if "" in ids:
        raise ValueError(f"{cell_name(table.index, ids.index(''), data.roles.id)}: a pair needs an ID.")
    return values.set_axis(ids)


def refuse_other_order(first: pd.DataFrame, second: pd.DataFrame, features: Sequence[str]) -> None:
    """Tables cannot be joined by row if a column beside the `features` has mostly the same values, in other rows."""
    measured = set(map(name_key, features))
    first, second = (labels_as_columns(frame)[0] for frame in (first, second))
    others = {name_key(str(name)): column for name, column in second.items()}
    for name, column in first.items():
        if (key := name_key(str(name))) in measured or key not in others:
            continue
        here, there = as_text(column), as_text(others[key])
        common = set(here).intersection(there) - {""}
        shared = [(a, b) for a, b in zip(here, there, strict=False) if a in common and b in common]
        if len(shared) > len(here) / 2 and any(a != b for a, b in shared):
            raise ValueError(
                f"The paired tables list {name!r} in different orders, so they cannot be joined by row. Name the "
                "samples' column in `id`, or sort both tables alike. If the rows do match, delete that column."
            )


def differences(first: pd.DataFrame, second: pd.DataFrame, id: str | None) -> pd.DataFrame:
    """second - first, for the samples that both `measurements` have.

    A sample's scans are averaged: they share its error, so as separate pairs they would vouch for each other.
    """
    if id is None and len(first) != len(second):
        raise ValueError(
            f"The paired tables have {len(first):,} and {len(second):,} rows, so they cannot be joined by row. "
            "Name a column to join them on in `id`."
        )
    lone = first.index.symmetric_difference(second.index).tolist()
    scans = "" if first.index.is_unique and second.index.is_unique else ", with each sample's scans averaged"
    first, second = map(_mean_scans, (first, second))
    first, second = first.align(second, join="inner")
    errors = second - first
    if not len(errors):
        raise ValueError(f"The paired tables have no ID in common. Among theirs are {listing(lone)}.")
    if lone:
        note(f"Left out {counted(len(lone), 'sample')} that only one of the paired tables has: {listing(lone)}.")
    complete = errors.dropna()
    if len(complete) < len(errors):  # a mean in its place would pass for a huge error
        note(f"Left out {counted(len(errors) - len(complete), 'pair')} with missing values, which are never filled.")
    if not complete.any(axis=None):
        raise ValueError("The paired tables do not differ in any pair without missing values, so they show no errors.")
    note(f"Learned the errors from {counted(len(complete), 'pair')}, joined {f'on {id!r}' if id else 'by row'}{scans}.")
    return complete


def _mean_scans(scans: pd.DataFrame) -> pd.DataFrame:
    """Each sample's mean over its complete scans, or NaN if it has none."""
    return scans.astype(float).dropna().groupby(level=0).mean().reindex(scans.index.unique())
