"""Tables from delimited text."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from cvxreg.io.layout import HEAD, has_row_names, split_at_header
from cvxreg.io.lines import open_lines
from cvxreg.io.numerals import GROUPED, PROVES, TEXT, is_number, read_cell
from cvxreg.io.table import SEPARATOR, Row, Table


def read_delimited(path: Path, encoding: str | None, header_row: int | None, decimal: str | None) -> tuple[Table, str]:
    """The table and its delimiter. Only a `decimal` comma can make one column of lines such as 32,1."""
    with open_lines(path, encoding) as lines:
        head = list(islice(lines, HEAD + (header_row or 0)))
        if head and head[0].count("\0") > len(head[0]) / 4:
            raise ValueError("It is full of NUL characters. If it is UTF-16 text, pass `encoding='utf-16-le'`.")
        head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
        sample = [line for line in head[(header_row or 1) - 1 :] if line.strip()]
        delimiter = ";" if decimal == "," and _one_column_of_decimal_commas(sample) else _find_delimiter(sample)
        return Table(*split_at_header(_rows(chain(head, lines), delimiter), header_row, delimiter)), delimiter


def _one_column_of_decimal_commas(lines: list[str]) -> bool:
    impossible = (TEXT, PROVES["."], GROUPED["."])
    return all("," not in line for line in lines[:1]) and all(
        read_cell(line)[1] not in impossible for line in lines[1:]
    )


def _find_delimiter(lines: list[str]) -> str:
    """The one that cuts the most lines into equally many cells. Commas lose ties, since they also mark decimals."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(cells) for cells in _cells(lines, delimiter) if len(cells) > 1)
        return max(widths.values(), default=0)

    best = max("\t;|,", key=agreement)
    if (agreement(best) < len(lines) / 2 < agreement(" ") and agreement(best) <= 1) or _blanks_fit_better(lines, best):
        return " "
    return best if agreement(best) else ","


def _blanks_fit_better(lines: list[str], delimiter: str) -> bool:
    """Whether spaces and tabs alike stand between the cells.

    They must cut the header and every row into equally many, where `delimiter` does not or leaves numbers together.
    """
    rows = _cells(lines, " ")
    body = next((place for place, cells in enumerate(rows) if any(map(is_number, cells))), None)
    if body is None:
        return False
    header = max(body - 1, 0)
    if len({len(cells) for cells in rows[header:]}) > 1 or len(rows[header]) == 1:
        return False
    if delimiter != "\t" and delimiter in "".join(rows[header]):
        return False
    others = _cells(lines[header:], delimiter)
    if len(others[0]) > 1 and has_row_names(others[0], others[1:], delimiter):
        return False
    return len(set(map(len, others))) > 1 or any(map(_holds_several_numbers, chain.from_iterable(others[1:])))


def _holds_several_numbers(cell: str) -> bool:
    return len(cell.split()) > 1 and all(map(is_number, cell.split())) and not is_number(cell)


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    """The first lines as they would be split by a delimiter that may be the wrong one."""
    rows = []
    with suppress(ValueError):
        for _, row in _rows(lines, delimiter):
            rows.append(row.split(SEPARATOR))
    return rows or [[]]


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows without their quotes. pandas would take them off too, but it does not say on which line a row began."""
    if delimiter == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if '"' not in line:
            yield number, line.removesuffix("\n").replace(delimiter, SEPARATOR)
            continue
        further = (line for _, line in numbered)  # a quoted cell may hold line breaks
        try:
            cells = next(csv.reader(chain([line], further), delimiter=delimiter, skipinitialspace=True))
            if "\n" in (row := SEPARATOR.join(cells)):
                _refuse_swallowed_rows(cells, delimiter)
        except csv.Error as error:
            raise ValueError(f"Row {number} cannot be split into cells: {error}.") from error
        yield number, row


def _refuse_swallowed_rows(cells: list[str], delimiter: str) -> None:
    """A quote that is never closed makes one cell of the rows below it, which an ignored column would hide."""
    for line in chain.from_iterable(cell.split("\n")[1:] for cell in cells):
        parts = line.split(delimiter)
        if len(parts) >= max(len(cells), 2) and any(map(is_number, parts)):
            raise csv.Error("a quote in it is not closed")
