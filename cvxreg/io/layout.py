"""From the rows of a sheet to a table: titles, empty rows and columns, and row names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice

from cvxreg.io.names import counted, listing, note, tidy
from cvxreg.io.numerals import MISSING, is_number
from cvxreg.io.table import Row, Table

HEAD = 40  # rows in which to look for the header
_INDEX = re.compile(r"row[._]?names|Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__")


def build_table(
    rows: Iterable[Row],
    header_row: int | None = None,
    *,
    delimiter: str | None = None,
    complete: Callable[[Iterator[Row]], Iterator[Row]] = iter,
) -> Table:
    """Find the header and keep what is below it, after `complete` has filled in what the format leaves out.

    A workbook, with no `delimiter`, omits last empty cells.
    """
    empty: list[int] = []
    above, (number, header), body = _split_at_header(_with_content(rows, empty), header_row)
    names = [" ".join(tidy(cell).split()) for cell in header]
    if header_row == 0:  # there is none, and what looks like it is the first row of data
        body = chain([(number, header)], body)
        names = [str(place + 1) for place in range(len(header))]
    body = complete(body)
    first = list(islice(body, HEAD))
    if not first:
        raise ValueError(f"There are no rows of data below the header (row {number}).")
    if delimiter and has_row_names(names, [cells for _, cells in first], delimiter):
        names = ["", *names]
    table = Table(names, _of_equal_width(chain(first, body), names, ragged=delimiter is None))
    table.hint = f" They were read from row {number}; `header_row` names another."
    if above:
        note(f"Skipped {counted(len(above), 'row')} above the header: {listing(above, most=3)}.")
    if gaps := [row for row in empty if number < row < table.rows[-1]]:
        note(f"Skipped {counted(len(gaps), 'empty row')}: {listing(gaps, quote=False)}.")
    _name_unnamed_columns(table)
    return table


def index_columns(names: Sequence[str], texts: Callable[[int], Iterable[str]]) -> list[int]:
    """The columns in which pandas or R stored row labels. One named "index" could be data, unless it counts from 0."""
    return [
        place
        for place, name in enumerate(names)
        if _INDEX.fullmatch(name)
        or (name in ("index", "level_0") and all(text == str(row) for row, text in enumerate(texts(place))))
    ]


def _with_content(rows: Iterable[Row], empty: list[int]) -> Iterator[Row]:
    """The rows that hold something. The numbers of the others are added to `empty`."""
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, cells
        else:
            empty.append(number)


def _split_at_header(rows: Iterator[Row], header_row: int | None) -> tuple[list[str], Row, Iterator[Row]]:
    head = list(islice(rows, HEAD + (header_row or 0)))
    if not head:
        raise ValueError("It is empty.")
    numbers = [number for number, _ in head]
    if header_row and header_row not in numbers:
        raise ValueError(f"`header_row` names row {header_row}, which is empty.")
    place = numbers.index(header_row) if header_row else _find_header([cells for _, cells in head])
    above = [" ".join(" ".join(cells).split()) for _, cells in head[:place]]
    return above, head[place], chain(head[place + 1 :], rows)


def _find_header(head: list[list[str]]) -> int:
    """The first of the fullest rows, if it holds no number. Failing that, the first row that is mostly full."""
    widths = sorted(map(len, head))
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in head]
    fullest = min(max(filled), widths[len(widths) // 2])  # a title with many commas is wider than the table
    # A header may leave the row names' cell empty, or, from R's write.table, leave it out.
    cornerless = [
        count == fullest - 1 and (len(cells) < fullest or not cells[0].strip())
        for count, cells in zip(filled, head, strict=True)
    ]
    for candidates in ([count == fullest for count in filled], cornerless):
        for place, cells in enumerate(head):
            is_data = any(map(is_number, cells)) or (place and cornerless[place - 1] and any(map(_says_missing, cells)))
            if filled[place] >= fullest and is_data:
                break
            if candidates[place]:
                return place
    return next(place for place, count in enumerate(filled) if count > fullest / 2)


def _says_missing(cell: str) -> bool:
    text = cell.strip()
    return text.lower() in MISSING and text not in ("", "Na")  # that is sodium


def has_row_names(names: list[str], rows: list[list[str]], delimiter: str) -> bool:
    """R's write.table gives its row names no header cell. They are text or whole numbers, and never repeat."""
    if not all(len(cells) == len(names) + 1 and cells[-1].strip() for cells in rows):
        return False
    labels = [cells[0].strip() for cells in rows]
    whole = all(map(str.isdigit, labels))
    if whole and delimiter == ",":  # an unquoted decimal comma also gives each row one cell too many
        whole = len(names) > 1 and labels == [str(k + 1) for k in range(len(labels))]
    return len(set(labels)) == len(labels) and (whole or not any(map(is_number, labels)))


def _of_equal_width(rows: Iterable[Row], names: list[str], ragged: bool) -> Iterator[Row]:
    width = len(names)
    needed = max(place for place, name in enumerate(names) if name or not place) + 1
    for number, cells in rows:
        if len(cells) == width:
            yield number, cells
        elif any(map(str.strip, cells[width:])) or (len(cells) < needed and not ragged):
            raise ValueError(
                f"Row {number} has {counted(len(cells), 'cell')}, but the header has {width}. "
                f"It starts with {listing(cells[:3])}. Look for a stray separator or quote, a remark, or a cut-off end."
                + (" For one column with decimal commas, pass `decimal=','`." if width == 1 else "")
            )
        else:
            yield number, cells[:width] + [""] * (width - len(cells))


def _name_unnamed_columns(table: Table) -> None:
    """An unnamed column is dropped if it is empty, and is the row names if it comes first."""
    unnamed = [place for place, name in enumerate(table.names) if not name]
    empty = set(compress(unnamed, (table.texts(unnamed) == "").all(axis=0)))
    table.keep([place for place in range(len(table.names)) if place not in empty])
    table.names[0] = table.names[0] or "row_names"
    if "" in table.names:
        place = table.names.index("")
        row, value = next((row, text) for row, (text,) in zip(table.rows, table.texts([place]), strict=True) if text)
        raise ValueError(
            f"The column after {table.names[place - 1]!r} has no name, but row {row} holds {listing([value])} in it."
            + table.hint.replace("They", "The names")
        )
