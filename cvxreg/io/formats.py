"""One DataFrame from a table in any of the formats."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Mask
from cvxreg.base.parameters import check_choice, check_count
from cvxreg.io.columns import FILE_ROW, as_text, coded_cells
from cvxreg.io.conventions import NO_CONVENTIONS, TYPED, Conventions
from cvxreg.io.delimited import read_delimited
from cvxreg.io.excel import read_excel
from cvxreg.io.lines import format_suffix, open_lines
from cvxreg.io.names import Names, listing
from cvxreg.io.numerals import MissingCodes
from cvxreg.io.parquet import read_parquet
from cvxreg.io.samples import FAMILY, INDIVIDUAL
from cvxreg.io.totals import refuse_totals

_CONVERT = dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or .csv.")
_CONVERT |= dict.fromkeys((".vcf", ".bcf", ".pgen", ".ped", ".bgen"), "Convert it with plink --make-bed.")
_CONVERT |= dict.fromkeys((".zip", ".bz2", ".xz", ".zst"), "Unpack it first.")
_INDEX = re.compile(r"row[._]?names|Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__")
Selection = Iterable[str] | Callable[[str], bool]


def read_table(
    path: str | os.PathLike[str],
    *,
    text: Selection = (),
    na_values: Iterable[str | float] = (),
    encoding: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    row_numbers: bool = False,
    keep_totals: bool = False,
) -> pd.DataFrame:
    """Read a table as people save it: with any delimiter or decimal mark, titles above it, or empty rows.

    Parameters
    ----------
    path : path
        ``.xlsx`` and ``.xlsm`` are workbooks. ``.parquet``, ``.pq`` and folders are Parquet. Anything else is delimited
        text, which may be gzipped.
    text : list of str, or callable, default ()
        Columns to keep as text even if they hold numbers, or a function of a column's name that says so. Names that
        the file lacks are passed over.
    na_values : list of str or float, default ()
        Codes for a missing number, such as -200, besides the empty cell, NA and their like.
    encoding : str, optional
        Of a text file. The default is UTF-8, and no other is guessed.
    decimal : {".", ","}, optional
        The decimal mark. By default the cells show it, and a table in which they leave a doubt is refused.
    header_row : int, optional
        The row of the file that holds the column names, counting from 1. By default it is found. With 0 there is none,
        and the columns are named "1", "2" and so on.
    sheet : str, optional
        Of a workbook. The default is the first visible one with several columns.
    row_numbers : bool, default False
        Whether to make the file's own row numbers the first level of the index, so that later errors can cite them.
    keep_totals : bool, default False
        Whether to keep one of the last five rows if it is labelled "Total" or "Mean", or holds the sums of the rows
        above. By default that is an error.

    Returns
    -------
    DataFrame
        A column of numbers and missing values is float64. Any other is text, and so is one with codes such as 007 that
        a float would change. Parquet keeps its types. Row labels that pandas or R stored are the index.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from cvxreg.io import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mixes.csv")
    ...     _ = path.write_text("Trial of May\\n\\nmix;water;strength\\n007;162,5;1.040,2\\n008;-200;980\\n")
    ...     read_table(path, na_values=[-200])
       mix  water  strength
    0  007  162.5    1040.2
    1  008    NaN     980.0
    """
    frame = read_rows(Path(path).expanduser(), text, na_values, encoding, decimal, header_row, sheet)
    if not keep_totals:
        refuse_totals(frame)
    return frame if row_numbers else frame.reset_index(level=0, drop=True)


def read_rows(
    path: Path,
    text: Selection = (),
    na_values: Iterable[str | float] = (),
    encoding: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    conventions: Conventions = NO_CONVENTIONS,
) -> pd.DataFrame:
    """`read_table`, with row numbers and any totals, for a model whose training knew these `conventions`."""
    suffix = format_suffix(path)
    if suffix in _CONVERT:
        raise ValueError(f"cvxreg does not read {suffix} files. {_CONVERT[suffix]}")
    check_choice("decimal", decimal, (None, ".", ","))
    if header_row not in (None, 0):
        check_count("header_row", header_row)
    missing = MissingCodes.of(na_values)
    if suffix in (".parquet", ".pq") or path.is_dir():
        frame = _from_parquet(read_parquet(path), text, missing)
        # Parquet has nulls of its own, so NA is a level.
        frame.attrs = {"decimal": decimal, "delimiter": None if decimal else TYPED, "no_level": ()}
        return frame
    if suffix in (".xlsx", ".xlsm"):
        table, mark = read_excel(path, sheet, decimal or conventions.mark_for(TYPED), header_row)
        file = Conventions(mark, TYPED)
    elif suffix == ".eigenvec" and header_row is None and not _has_plink_header(path, encoding):
        table, _ = read_delimited(path, encoding, 0, ".")
        table.names = ["FID", "IID", *(f"PC{k}" for k in range(1, len(table.names)))][: len(table.names)]
        file, decimal = NO_CONVENTIONS, "."
    else:
        table, delimiter = read_delimited(path, encoding, header_row, decimal or conventions.mark_for(";"))
        file = Conventions(None, delimiter)
    file = Conventions(decimal) if decimal else file
    return _with_index(_named(table.read(_wanted_as_text(table.names, text), missing, file, conventions)))


def _has_plink_header(path: Path, encoding: str | None) -> bool:
    """PLINK 2 gives its principal components a header, and PLINK 1.9 does so only on request."""
    with open_lines(path, encoding) as lines:
        return not {*FAMILY, *INDIVIDUAL}.isdisjoint(re.findall(r"#?\w+", next(lines, "").upper()))


def _from_parquet(frame: pd.DataFrame, text: Selection, missing: MissingCodes) -> pd.DataFrame:
    stored = []  # an unnamed RangeIndex takes no column in the file
    if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
        stored = [f"__index_level_{k}__" if name is None else str(name) for k, name in enumerate(frame.index.names)]
        frame = frame.rename_axis(stored).reset_index(allow_duplicates=True)
    written = _wanted_as_text(list(frame.columns), text)
    written[: len(stored)] = True
    for place, dtype in enumerate(frame.dtypes):
        if written[place]:
            frame.isetitem(place, [cell or None for cell in as_text(frame.iloc[:, place])])
        elif dtype.kind == "O" and _holds_numbers(frame.iloc[:, place]):
            frame.isetitem(place, frame.iloc[:, place].astype(float))
    if missing.texts:
        frame = frame.mask(coded_cells(frame, missing) & ~written)
    return _with_index(frame.set_axis(pd.Index(np.arange(1, len(frame) + 1), name=FILE_ROW)), len(stored))


def _holds_numbers(objects: pd.Series) -> bool:
    """Whether these are decimals, or integers with gaps that floats hold exactly."""
    kind = pd.api.types.infer_dtype(objects)
    return kind == "decimal" or (kind == "integer" and objects.dropna().abs().max() <= 2**53)


def _wanted_as_text(names: list[str], text: Selection) -> Mask:
    """The columns that `text` selects, and those that may be row labels."""
    wanted = np.array([not name or bool(_INDEX.fullmatch(name)) for name in names])
    if callable(text):
        return wanted | np.array([bool(text(name)) for name in names])
    known = Names(names)
    places = map(known.find, known.split([text] if isinstance(text, str) else text))
    wanted[[place for place in places if place is not None]] = True
    return wanted


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """An unnamed column is dropped if it is empty, and is the row names if it comes first."""
    if empty := [place for place, name in enumerate(frame.columns) if not name and frame.iloc[:, place].isna().all()]:
        frame = frame.iloc[:, np.delete(np.arange(frame.shape[1]), empty)]
    names = [frame.columns[0] or "row_names", *frame.columns[1:]]
    if "" in names:
        values = frame.iloc[:, names.index("")].dropna()
        raise ValueError(
            f"The column after {names[names.index('') - 1]!r} has no name, but row {values.index[0]} holds "
            f"{listing([values.iloc[0]])} in it. If the names are in another row, pass `header_row`."
        )
    return frame.set_axis(names, axis=1)


def _with_index(frame: pd.DataFrame, stored: int = 0) -> pd.DataFrame:
    """Move the row labels of pandas or R into the index, beside the row numbers. The first `stored` columns are such.

    A column named "index" could be data, unless it counts from 0.
    """
    labels = [
        place
        for place, name in enumerate(frame.columns)
        if place < stored
        or _INDEX.fullmatch(name)
        or (name in ("index", "level_0") and as_text(frame.iloc[:, place]) == list(map(str, range(len(frame)))))
    ]
    if not labels:
        return frame
    levels = ([cell or None for cell in as_text(frame.iloc[:, place])] for place in labels)
    index = pd.MultiIndex.from_arrays([frame.index, *levels], names=[FILE_ROW, *frame.columns[labels]])
    return frame.iloc[:, np.delete(np.arange(frame.shape[1]), labels)].set_axis(index)
