"""Categorical columns: learning their levels, and finding those again in new rows."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Indices, Mask
from cvxreg.io.columns import NO_CODES, as_categories, cell_name
from cvxreg.io.names import counted, folded, listing, note, note_respellings, repeated
from cvxreg.io.numerals import EITHER, MissingCodes, read_cell

NO_LEVEL = -1  # the code of a missing value, as in pandas
UNSEEN = -2


def checked_categories(column: pd.Series, missing: MissingCodes = NO_CODES) -> pd.Categorical:
    """`as_categories` for training. "Site A" and "site a" would be two levels, or land on both sides of a split."""
    categories = as_categories(column, missing)
    levels = list(categories.categories)
    if not levels:
        raise ValueError(f"The column {column.name!r} has no values. Leave it out.")
    if twins := repeated(map(_key, levels)):
        spellings = [level for level in levels if _key(level) == twins[0]]
        raise ValueError(
            f"The column {column.name!r} has levels that differ only in case, spacing or a final dot: "
            f"{listing(spellings)}. Spell them alike, or more differently."
        )
    return categories


def level_codes(
    column: pd.Series, levels: Sequence[str], seen: Mask, missing: MissingCodes, *, allow_unseen: bool
) -> Indices:
    """Each row's position in `levels`, NO_LEVEL or, if allowed, UNSEEN. Only the levels `seen` had training rows."""
    given = as_categories(column, missing, known=levels)
    places = {_key(level): place for place, level in enumerate(levels)}  # training lets no two share a key
    if column.dtype.kind in "iuf":  # the spelling is lost: 1.5 may have been 1.50 or 1,5
        places = _by_number(levels) | places
    places = {key: place for key, place in places.items() if seen[place]}
    found = [places.get(_key(level), UNSEEN) for level in given.categories]
    pairs = [(text, levels[place]) for text, place in zip(given.categories, found, strict=True) if place != UNSEEN]
    note_respellings(f"levels of {column.name!r}", pairs)
    codes = np.array([*found, NO_LEVEL], dtype=np.intp)[given.codes]
    if (rows := np.flatnonzero(codes == UNSEEN)).size:
        unseen = list(dict.fromkeys(given[rows]))
        if not allow_unseen:
            raise ValueError(
                f"{cell_name(column.index, rows[0], column.name)}: {listing(unseen[:1])} was not in the training "
                f"data, which had {listing(list(compress(levels, seen)), most=8)}. "
                "Pass `unseen_levels='mean'` to go on."
            )
        note(
            f"In {counted(len(rows), 'row')}, {column.name!r} has a level that training did not have: "
            f"{listing(unseen)}. Such rows get the mean effect of the known levels."
        )
    return codes


def _key(level: str) -> str:
    """pandas writes 1 as 1.0 if the column has gaps, and a workbook's dates come with the time of midnight."""
    return folded(level.removesuffix(" 00:00:00")).removesuffix(".0").removesuffix(".")


def _by_number(levels: Sequence[str]) -> dict[str, int]:
    """The places of the levels that are numbers, under the key of that number, unless two share it."""
    keys = []
    for place, level in enumerate(levels):
        number, kind = read_cell(level)
        readings = [number, float(round(1000 * number))] if kind in EITHER.values() else [number]
        keys += [(_key(str(reading)), place) for reading in readings]
    shared = set(repeated(key for key, _ in keys))
    return {key: place for key, place in keys if key not in shared}
