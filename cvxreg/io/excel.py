"""Tables from Excel workbooks. `pandas.read_excel` would not do: it reads an error such as #DIV/0! as missing."""

import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from cvxreg.base.extras import require
from cvxreg.io.conventions import TYPED
from cvxreg.io.layout import HEAD, split_at_header
from cvxreg.io.limits import check_size
from cvxreg.io.names import Names, counted, listing, note
from cvxreg.io.numerals import is_number
from cvxreg.io.table import SEPARATOR, Row, Table

_XML_BYTES_PER_CELL = 40  # as in <c r="AB1234"><v>0.123456789012345</v></c>
_MOST_ROWS = 2**20  # that a sheet can have
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_RECALCULATE = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_PLACEHOLDER = re.compile(rb'<c r="(\w+)"[^>]*><f\b[^>]*>(?:[^<]*</f>)?(?:<v>0?</v>|<v ?/>)?</c>')


def read_excel(path: Path, sheet: str | None, decimal: str | None, header_row: int | None) -> tuple[Table, str | None]:
    """The table, with its numbers written as text, and the mark that this gave them: `decimal`, a point or none."""
    openpyxl = require("openpyxl", "excel")
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
            with zipfile.ZipFile(file) as archive:
                xml = max((member.file_size for member in archive.infolist()), default=0)
            check_size(min(xml / _XML_BYTES_PER_CELL, _MOST_ROWS), xml / _XML_BYTES_PER_CELL)
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                return _read_sheet(book, sheet, decimal, header_row)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise ValueError(f"It is not an .xlsx workbook, or it is damaged or has a password: {error}") from error


def _read_sheet(book: Any, name: str | None, decimal: str | None, header_row: int | None) -> tuple[Table, str | None]:
    sheets = _sheets_with_data(book)
    titles = [sheet.title for sheet in sheets]
    place = 0 if name is None else Names(titles).find(name)
    if place is None:
        raise ValueError(f"There is no sheet named {name!r} with data. The sheets are {listing(titles)}.")
    if len(titles) > 1 and name is None:
        note(f"Read the sheet {titles[0]!r}; `sheet` chooses among {listing(titles)}.")
    marks = set()

    def text(cell: Any) -> str:
        value = cell.value
        if type(value) not in (int, float):
            return "" if value is None else str(value)
        if isinstance(value, int) or (value.is_integer() and abs(value) < 1e15):  # Google Sheets stores 7 as 7.0
            padded = re.fullmatch("0+", cell.number_format)  # the format 0000 shows the ID 998 as 0998
            return str(int(value)).zfill(len(cell.number_format) if padded else 0)
        marks.add(mark := decimal or ".")
        return repr(value).replace(".", mark)

    rows = ((number, SEPARATOR.join(map(text, row))) for number, row in enumerate(sheets[place].rows, start=1))
    _refuse_placeholders(book, sheets[place])
    names, body = split_at_header(rows, header_row, TYPED)
    table = Table(names, _unmerged(sheets[place], body), pad=True)  # reads the cells, and so fills `marks`
    return table, min(marks, default=None)


def _sheets_with_data(book: Any) -> list[Any]:
    """In the workbook's order, except that hidden sheets and one-column cover sheets come last."""
    ranked: list[tuple[bool, bool, int, Any]] = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record the wrong ones
        counts = (sum(value is not None for value in row) for row in sheet.values)
        if widest := max(islice(filter(None, counts), HEAD), default=0):
            ranked.append((sheet.sheet_state != "visible", widest == 1, len(ranked), sheet))
    if not ranked:
        raise ValueError("It is empty.")
    return [sheet for *_, sheet in sorted(ranked)]


def _refuse_placeholders(book: Any, sheet: Any) -> None:
    """A program that cannot compute a formula stores 0 or nothing for it, and asks the spreadsheet to recalculate."""
    archive = book._archive  # openpyxl's own `calculation` has that flag set wherever the file leaves it out
    if any(_RECALCULATE.search(archive.read(name)) for name in archive.namelist() if name.endswith("workbook.xml")):
        with sheet._get_source() as source:
            formula = _PLACEHOLDER.search(source.read())
        if formula:
            raise ValueError(
                f"The formula in cell {formula[1].decode()} has not been computed. Open the workbook in a spreadsheet, "
                "recalculate it and save it, or write values in place of formulas."
            )


def _unmerged(sheet: Any, rows: Iterator[Row]) -> Iterator[Row]:
    """A merged cell is stored in its first place only. Repeat it in each of its rows, and a number in each column."""
    boundaries = require("openpyxl.utils", "excel").range_boundaries
    starts = defaultdict(list)
    with sheet._get_source() as source:  # openpyxl lists merges only if it holds every cell in memory
        for reference in _MERGE.findall(source.read()):
            left, top, right, bottom = boundaries(reference.decode())
            starts[top].append((left - 1, right, bottom))
    spans: list[tuple[int, list[str], int]] = []  # a merge's first column, its cells in one row, and its last row
    count = 0
    for number, row in rows:
        cells = row.split(SEPARATOR)
        spans = [span for span in spans if span[2] >= number]
        for left, right, bottom in starts.get(number, ()):
            if left < len(cells) and cells[left]:
                spans.append((left, [cells[left]] * (right - left if is_number(cells[left]) else 1), bottom))
                count += 1
        for left, values, _ in spans:
            cells += [""] * (left - len(cells))
            cells[left : left + len(values)] = values
        yield number, SEPARATOR.join(cells) if row.strip() else row
    if count:
        note(f"Repeated the value of {counted(count, 'merged cell')} in the rows that each covers.")
