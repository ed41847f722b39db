"""Tables from delimited text."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from cvxreg.io.conventions import Conventions
from cvxreg.io.layout import HEAD, build_table, has_row_names
from cvxreg.io.lines import open_lines
from cvxreg.io.numerals import GROUPED, PROVES, TEXT, is_number, read_cell
from cvxreg.io.table import Marks, Row, Table


def read_delimited(
    path: Path, encoding: str | None, decimal: str | None, header_row: int | None, conventions: Conventions
) -> tuple[Table, Marks]:
    with open_lines(path, encoding) as lines:
        head = list(islice(lines, HEAD + (header_row or 0)))
        if head and head[0].count("\0") > len(head[0]) / 4:
            raise ValueError("It is full of NUL characters. If it is UTF-16 text, pass `encoding='utf-16-le'`.")
        head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
        sample = [line for line in head[(header_row or 1) - 1 :] if line.strip()]
        one_column = (decimal or conventions.mark_for(";")) == "," and _one_column_of_decimal_commas(sample)
        delimiter = ";" if one_column else _find_delimiter(sample)
        table = build_table(_split(chain(head, lines), delimiter), header_row, delimiter=delimiter)
    expected = conventions.mark_for(delimiter)
    return table, Marks(decimal, expected=expected, delimiter=delimiter, vouched=conventions.delimiter is None)


def _one_column_of_decimal_commas(lines: list[str]) -> bool:
    impossible = (TEXT, PROVES["."], GROUPED["."])
    return all("," not in line for line in lines[:1]) and all(
        read_cell(line)[1] not in impossible for line in lines[1:]
    )


def _find_delimiter(lines: list[str]) -> str:
    """The one that cuts the most lines into equally many cells. Commas lose ties, since they also mark decimals."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(cells) for _, cells in _split(lines, delimiter, strict=False) if len(cells) > 1)
        return max(widths.values(), default=0)

    best = max("\t;|,", key=agreement)
    if (agreement(best) < len(lines) / 2 < agreement(" ") and agreement(best) <= 1) or _blanks_fit_better(lines, best):
        return " "
    return best if agreement(best) else ","


def _blanks_fit_better(lines: list[str], delimiter: str) -> bool:
    """Whether spaces and tabs alike stand between the cells.

    They must cut the header and every row into equally many, where `delimiter` does not or leaves numbers together.
    """
    rows = [cells for _, cells in _split(lines, " ", strict=False)]
    body = next((place for place, cells in enumerate(rows) if any(map(is_number, cells))), None)
    if body is None:
        return False
    header = max(body - 1, 0)
    if len({len(cells) for cells in rows[header:]}) > 1 or len(rows[header]) == 1:
        return False
    if delimiter != "\t" and delimiter in "".join(rows[header]):
        return False
    others = [cells for _, cells in _split(lines[header:], delimiter, strict=False)]
    if len(others[0]) > 1 and has_row_names(others[0], others[1:], delimiter):
        return False
    return len(set(map(len, others))) > 1 or any(map(_holds_several_numbers, chain.from_iterable(others[1:])))


def _holds_several_numbers(cell: str) -> bool:
    return len(cell.split()) > 1 and all(map(is_number, cell.split())) and not is_number(cell)


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    if delimiter == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if strict and (reader.line_num > number or (cells and cells[-1].endswith("\n"))):
                _refuse_swallowed_rows(cells, delimiter)
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"Row {number} cannot be split into cells: {error}.") from error


def _refuse_swallowed_rows(cells: list[str], delimiter: str) -> None:
    """A quote that is never closed makes one cell of the rows below it, which an ignored column would hide."""
    for line in chain.from_iterable(cell.split("\n")[1:] for cell in cells):
        parts = line.split(delimiter)
        if len(parts) >= max(len(cells), 2) and any(map(is_number, parts)):
            raise csv.Error("a quote in it is not closed")
