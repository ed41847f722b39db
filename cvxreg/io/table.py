"""A table's cells as text, and the numbers that they stand for once the decimal mark is known."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array, Indices
from cvxreg.io.names import note, tidy
from cvxreg.io.numerals import EITHER, GROUPED, OTHER_MARK, PROVES, TEXT, MissingCodes, read_cell

Row = tuple[int, list[str]]  # the row's number in the file, and its cells
_GAP = (
    "\x1f"  # joins a block's cells: one string for a block costs what the file does, one for each cell ten times that
)
_BLOCK = 2**13  # cells that are separate strings at any one time
_AMBIGUOUS = "{} is ambiguous: its mark could set off decimals or thousands. Pass `decimal=','` or `decimal='.'`."


class Table:
    """Rows of equally many cells under their names. Messages use the row numbers of the file."""

    def __init__(self, names: list[str], rows: Iterable[Row]) -> None:
        self.names = names
        self.rows = array("q")
        self.hint = ""  # what to try if a column is not found
        self._height = max(1, _BLOCK // len(names))
        self._width = len(names)
        self._kept = np.arange(len(names))
        self._blocks: list[str] = []
        records = map(self._record, rows)
        while block := list(islice(records, self._height)):
            self._blocks.append(_GAP.join(block))

    def keep(self, columns: Sequence[int]) -> None:
        """Forget every other column."""
        self.names = [self.names[column] for column in columns]
        self._kept = self._kept[list(columns)]

    def blocks(self) -> Iterator[np.ndarray]:
        """The cells, a few rows at a time."""
        return map(self._cells, self._blocks)

    def texts(self, columns: Sequence[int]) -> np.ndarray:
        """Rows x columns of tidy text."""
        if not len(columns):
            return np.empty((len(self.rows), 0), dtype=object)
        return np.concatenate([np.frompyfunc(tidy, 1, 1)(block[:, columns]) for block in self.blocks()])

    def cell(self, row: int, column: int) -> str:
        block, line = divmod(row, self._height)
        return self._cells(self._blocks[block])[line, column].strip()

    def _cells(self, block: str) -> np.ndarray:
        return np.array(block.split(_GAP), dtype=object).reshape(-1, self._width)[:, self._kept]

    def _record(self, row: Row) -> str:
        number, cells = row
        record = _GAP.join(cells)
        if record.count(_GAP) != self._width - 1:
            raise ValueError(f"Row {number} holds the control character {_GAP!r}.")
        self.rows.append(number)
        return record


@dataclass(frozen=True)
class Marks:
    """What is known of the decimal mark before the cells are looked at."""

    given: str | None = None  # by the user
    known: str | None = None  # from other cells, or because the reader itself wrote the numbers
    expected: str | None = None  # from training, if the cells do not tell
    delimiter: str | None = None  # of a text file
    vouched: bool = False  # whether the user named the expected mark, in training

    @property
    def usual(self) -> str | None:
        """The mark of this format, if nothing else tells. Files with semicolons come with either."""
        return None if self.delimiter == ";" else "."


class Numbers:
    """Every cell of a table read as a number: `values`, NaN where there is none, and the `kinds` of `numerals`."""

    def __init__(self, table: Table, missing: MissingCodes) -> None:
        self._table = table
        self._missing = missing
        self.values: Array = np.empty((len(table.rows), len(table.names)))
        self.kinds = np.empty(self.values.shape, dtype=np.uint8)
        start = 0
        for block in table.blocks():
            codes, cells = pd.factorize(block.ravel())  # cells repeat, so each is read once
            if missing.texts:
                cells = ["" if cell.strip() in missing.texts else cell for cell in cells]
            values, kinds = zip(*map(read_cell, cells), strict=True)
            rows = slice(start, start + len(block))
            self.values[rows] = np.array(values)[codes].reshape(block.shape)
            self.kinds[rows] = np.array(kinds)[codes].reshape(block.shape)
            start = rows.stop
        self.shown = np.bitwise_or.reduce(self.kinds, axis=0)  # the kinds in each column

    def settle(self, columns: Indices, marks: Marks) -> str | None:
        """Finish `values` in these columns. Returns their decimal mark, or None if nothing shows it."""
        mark = marks.given or marks.known or self._proven_mark(columns) or marks.expected
        if mark is None:
            for doubtful in ".,":
                if doubtful != marks.usual and (place := self._first(EITHER[doubtful], columns)):
                    raise ValueError(_AMBIGUOUS.format(place))
        else:
            certain = mark == marks.given or (marks.vouched and mark == marks.expected)
            self._read_thousands(columns, mark, certain=certain)
        if self._missing.numbers:
            self.values[np.isin(self.values, self._missing.numbers)] = np.nan
        return mark

    def _proven_mark(self, columns: Indices) -> str | None:
        """1,5 proves a decimal comma and 1.5 a decimal point, but 1,234 and 1.234 prove nothing."""
        proofs = self._proofs(columns)
        if len(proofs) == 2:
            raise ValueError(f"It mixes decimal points and decimal commas: {proofs['.']} and {proofs[',']}.")
        if not proofs:  # the table's other columns may tell, if they hold more numbers than text
            others = np.flatnonzero(self.shown & sum([*PROVES.values(), *GROUPED.values()]))
            numbers = np.count_nonzero(~np.isnan(self.values[:, others]), axis=0)
            proofs = self._proofs(others[numbers > np.count_nonzero(self.kinds[:, others] == TEXT, axis=0)])
        return next(iter(proofs)) if len(proofs) == 1 else None

    def _proofs(self, columns: Indices) -> dict[str, str]:
        return {mark: place for mark in ".," if (place := self._first(PROVES[mark] | GROUPED[mark], columns))}

    def _read_thousands(self, columns: Indices, mark: str, *, certain: bool) -> None:
        """Refuse a lone 1,234 among numbers like 1.5, unless the mark is `certain`: it may be a slip for 1.234."""
        other = OTHER_MARK[mark]
        if place := self._first(PROVES[other] | GROUPED[other], columns):
            raise ValueError(f"{place} has another decimal mark than {mark!r}. Correct it, or pass `decimal`.")
        shown = self.shown[columns]
        unproven = (shown & (PROVES[mark] | EITHER[mark]) != 0) & (shown & GROUPED[mark] == 0)
        if not certain and (place := self._first(EITHER[other], columns[unproven])):
            raise ValueError(_AMBIGUOUS.format(place))
        for column in columns[shown & EITHER[other] != 0]:
            rows = self.kinds[:, column] == EITHER[other]
            self.values[rows, column] = np.round(1000 * self.values[rows, column])
        if place := self._first(EITHER[other] | GROUPED[mark], columns):
            note(f"Read {other!r} as a thousands separator, as in {place}.")

    def _first(self, kinds: int, columns: Indices) -> str:
        """A cell of one of these kinds with its place in words, or "" if these columns have none."""
        for column in columns[self.shown[columns] & kinds != 0][:1].tolist():
            row = int(np.argmax(self.kinds[:, column] & kinds != 0))
            return (
                f"{self._table.cell(row, column)!r} (row {self._table.rows[row]}, column {self._table.names[column]!r})"
            )
        return ""

    @property
    def strays(self) -> np.ndarray:
        """Which cells are neither numbers nor missing."""
        return self.kinds == TEXT
