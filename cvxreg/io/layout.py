"""Where a table starts: below any titles, with or without a cell in the header for its row names."""

from collections.abc import Iterator
from itertools import chain

from cvxreg.io.names import counted, listing, note, tidy
from cvxreg.io.numerals import MISSING, is_number
from cvxreg.io.table import SEPARATOR, Row

HEAD = 40  # rows in which to look for the header


def split_at_header(rows: Iterator[Row], header_row: int | None, delimiter: str) -> tuple[list[str], Iterator[Row]]:
    """The columns' names, and the rows below them. With `header_row` 0 the names are "1", "2" and so on."""
    head: list[Row] = []
    filled: dict[int, list[str]] = {}  # the cells of the rows that hold something, by the rows' numbers
    for number, row in rows:
        head.append((number, row))
        if row.strip():
            filled[number] = row.split(SEPARATOR)
        if len(filled) == HEAD + (header_row or 0):
            break
    if not filled:
        raise ValueError("It is empty.")
    if header_row and header_row not in filled:
        raise ValueError(f"`header_row` names row {header_row}, which is empty.")
    if not delimiter:  # a workbook stores no last empty cells
        width = max(map(len, filled.values()))
        filled = {number: cells + [""] * (width - len(cells)) for number, cells in filled.items()}
    header = header_row or list(filled)[_find_header(list(filled.values()))]
    if above := [" ".join(row.split()) for number, row in head if number < header and number in filled]:
        note(f"Skipped {counted(len(above), 'row')} above the header: {listing(above, most=3)}.")
    names = [" ".join(tidy(cell).split()) for cell in filled[header]]
    start = header + 1
    if header_row == 0:  # what looks like a header is the first row of data
        names, start = [str(place + 1) for place in range(len(names))], header
    below = [cells for number, cells in filled.items() if number >= start]
    if not below:
        raise ValueError(f"There are no rows of data below the header (row {header}).")
    if delimiter and has_row_names(names, below, delimiter):
        names = ["", *names]
    return names, chain((row for row in head if row[0] >= start), rows)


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
