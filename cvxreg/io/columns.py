"""The columns of a DataFrame: finding them, and taking them as numbers or as text."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Mask
from cvxreg.io.conventions import NO_CONVENTIONS, Conventions, as_read
from cvxreg.io.names import Names, counted, listing, tidy
from cvxreg.io.numerals import TEXT, MissingCodes, Numbers

FILE_ROW = "file row"  # the name of an index of the file's own row numbers
SAMPLE = "IID"  # the name of an index of sample IDs
# What stands for a missing category, unless `attrs["no_level"]` says otherwise. "None" and "null" can be real answers.
NO_LEVEL_TEXTS = ("NA", "#N/A")
NO_CODES = MissingCodes()


def header_of(frame: pd.DataFrame, exact: Collection[str] = ()) -> Names:
    """The names of the columns, in which to look one up."""
    from_file = FILE_ROW in frame.index.names and frame.attrs.get("no_level") != ()  # Parquet has no header row
    return Names(frame.columns.tolist(), " If those are not its names, pass `header_row`." if from_file else "", exact)


def labels_as_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The frame with the row labels that its file stored as its first columns, and how many those are."""
    labels = [name for name in frame.index.names if name not in (None, FILE_ROW)]
    moved = frame.reset_index(labels, allow_duplicates=True) if labels else frame
    return moved, len(labels)


def row_name(index: pd.Index, place: int) -> str:
    label = index.get_level_values(0)[place]
    return f"sample {label!r}" if index.name == SAMPLE else f"row {label}"


def cell_name(index: pd.Index, place: int, column: object) -> str:
    row = row_name(index, place)
    return f"{row[0].upper()}{row[1:]}, column {str(column)!r}"


def as_text(column: pd.Series) -> list[str]:
    """Each value as a text file would hold it, and "" for a missing one."""
    floats = column.dtype.kind == "f"  # pandas holds 1 as 1.0 if the column has gaps
    values = zip(column.array if floats else column.astype(object), column.isna(), strict=True)
    return ["" if gap else str(value).removesuffix(".0") if floats else tidy(str(value)) for value, gap in values]


def as_categories(column: pd.Series, missing: MissingCodes = NO_CODES, known: Collection[str] = ()) -> pd.Categorical:
    """The column's levels as sorted text. NA is a level if it is among those `known`.

    A column of dtype category states its levels, so it keeps NA, and those that no row has.
    """
    stated = isinstance(column.dtype, pd.CategoricalDtype)
    no_level = set(() if stated else column.attrs.get("no_level", NO_LEVEL_TEXTS)).difference(known)
    given = pd.Categorical(column)
    texts = as_text(pd.Series(given.categories))
    coded = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").isin(missing.numbers)
    absent = {"", *no_level, *missing.texts, *np.compress(coded, texts)}
    levels = pd.Index(sorted(set(texts) - absent), dtype=object)
    return pd.Categorical.from_codes(np.append(levels.get_indexer(texts), -1)[given.codes], levels)


def coded_cells(frame: pd.DataFrame, missing: MissingCodes) -> Mask:
    """Which cells hold one of the codes. A float is compared in its own precision, where -999.9 is rounded too."""
    coded = np.zeros(frame.shape, dtype=bool)
    dtypes = frame.dtypes.tolist()
    for dtype in set(dtypes):
        places = [place for place, other in enumerate(dtypes) if other == dtype]
        if dtype.kind in "iuf":
            precision = f"f{dtype.itemsize}" if dtype.kind == "f" else "f8"
            with np.errstate(over="ignore"):
                codes = np.array(missing.numbers).astype(precision)
            coded[:, places] = np.isin(frame.iloc[:, places].to_numpy(dtype=precision, na_value=np.nan), codes)
        elif dtype.kind == "O":
            coded[:, places] = frame.iloc[:, places].isin(missing.texts)
    return coded


def as_numbers(
    frame: pd.DataFrame,
    missing: MissingCodes = NO_CODES,
    *,
    advice: str = "",
    conventions: Conventions = NO_CONVENTIONS,
) -> pd.DataFrame:
    """The frame as floats, with NaN for missing values. `advice` says what to do about a column of text.

    `conventions` settle a decimal mark that text leaves open. Columns that are floats already are not copied, unless
    there are `missing` codes to replace.
    """
    coded = coded_cells(frame, missing) if missing.numbers else None
    dtypes = frame.dtypes.tolist()
    written = [place for place, dtype in enumerate(dtypes) if dtype.kind not in "iuf"]
    typed = [place for place, dtype in enumerate(dtypes) if dtype.kind in "iuf" and dtype not in ("f8", "f4")]
    frame = frame.copy(deep=False)
    if typed:
        frame.isetitem(typed, frame.iloc[:, typed].to_numpy(dtype=float, na_value=np.nan))
    if written:
        columns = frame.iloc[:, written]
        cells = np.array([as_text(column) for _, column in columns.items()], dtype=object).T
        numbers = Numbers(pd.DataFrame(cells, frame.index, columns.columns, dtype=object), missing)
        if (strays := numbers.kinds == TEXT).any():
            raise ValueError(_describe_strays(columns, strays, advice))
        numbers.apply_mark(np.ones(len(written), dtype=bool), as_read(frame), conventions, {})
        frame.isetitem(written, numbers.values)
    if (infinite := np.isinf(frame)).any(axis=None):
        raise ValueError(_describe_strays(frame, infinite.to_numpy()))
    return frame if coded is None else frame.mask(coded)


def _describe_strays(frame: pd.DataFrame, strays: Mask, advice: str = "") -> str:
    row, column = np.argwhere(strays)[0].tolist()
    columns = listing(frame.columns[strays.any(axis=0)].tolist(), most=12)
    return (
        f"{cell_name(frame.index, row, frame.columns[column])}: {listing([frame.iat[row, column]])} is not a finite "
        f"number ({counted(int(strays.sum()), 'such cell')}, in {columns}). "
        f"Correct it, delete a row of units, or name the code of a missing value in `na_values`. {advice}"
    ).strip()
