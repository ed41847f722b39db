"""From the rows below a header to a DataFrame.

pandas splits the cells, and converts the columns of plain numbers. Every other column goes to `Numbers` as text, and
so does any that pandas could have read otherwise than `Numbers` would.
"""

import csv
import io
import re
from array import array
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Indices, Mask
from cvxreg.io.columns import FILE_ROW
from cvxreg.io.conventions import Conventions
from cvxreg.io.names import counted, listing, note, tidy
from cvxreg.io.numerals import CODE, MISSING, PROVES, TEXT, MissingCodes, Numbers, cited, read_cell

# Every format hands over its rows with ASCII's own separators, which need no quotes and count as white space.
SEPARATOR = "\x1f"
_ROW_END = "\x1e"
Row = tuple[int, str]  # the row's number in the file, and its cells with SEPARATOR between them

_REST_OF_CELL = rb"[^\x1e\x1f]*"
_LEADING_ZERO = rb"0(?<![^\x1e\x1f\s]0)\d+\s*(?=[\x1e\x1f])"
_NA_WORDS = {"NaN", *MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)}
# Before 3.1, pandas's default conversion can be wrong in the last digits. Since then the option is deprecated.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
_CHUNKS = 16  # pandas needs several times the memory of the numbers that it is converting
_EXAMPLES = 1000  # cells with a mark among which to look for one that proves it


class Table:
    """Rows of equally many cells under their names. With `pad`, short rows are filled up with empty cells."""

    def __init__(self, names: list[str], rows: Iterable[Row], *, pad: bool = False) -> None:
        self.names = names
        numbers = array("q")
        empty = []
        body = io.BytesIO()
        separators = len(names) - 1
        for number, row in rows:
            if not row.strip():
                empty.append(number)
                continue
            if row.count(SEPARATOR) != separators:
                row = self._fitted(number, row.split(SEPARATOR), pad)
            numbers.append(number)
            body.write((row + _ROW_END).encode())
        self.rows = pd.Index(np.asarray(numbers), name=FILE_ROW)
        # pandas would cut a cell short at NUL. A byte-order mark is no part of a number either, and `tidy` drops both.
        self._body = body.getvalue().replace(b"\0", "\ufeff".encode())
        if self._body.count(_ROW_END.encode()) != len(numbers):
            raise ValueError(f"It holds the control character {_ROW_END!r}.")
        if gaps := [number for number in empty if number < numbers[-1]]:
            note(f"Skipped {counted(len(gaps), 'empty row')}: {listing(gaps, quote=False)}.")

    def read(self, as_text: Mask, missing: MissingCodes, file: Conventions, trained: Conventions) -> pd.DataFrame:
        """Floats for the columns that hold only numbers and are not wanted `as_text`, and text for the others."""
        # 1. pandas converts what it can, with the likely decimal mark.
        wanted = np.flatnonzero(~as_text)
        mark = file.decimal or next(iter(self._proof(set(wanted), missing)), ".")
        plain = self._plain_numbers(wanted, mark, missing)
        # 2. That stands if the mark is beyond doubt. 1.234 alone leaves none where nothing speaks for a comma.
        proof = {} if file.decimal else self._proof(set(plain.columns), missing)
        comma_possible = file.delimiter == ";" or trained.mark_for(file.delimiter) == "," or b"," in self._body
        if comma_possible and not (file.decimal or proof) and any(self._marked(mark, set(plain.columns))):
            plain = plain.iloc[:, :0]
        # 3. The other columns are numbers if each of their cells is one.
        others = np.setdiff1d(np.arange(len(self.names)), plain.columns)
        text = self._split(others, dtype=object, na_filter=False) if others.size else pd.DataFrame(index=self.rows)
        numbers = Numbers(pd.DataFrame(text.to_numpy(), self.rows, np.take(self.names, others), dtype=object), missing)
        numeric = ~as_text[others] & ~(numbers.kinds & (TEXT | CODE)).any(axis=0)
        file = numbers.apply_mark(numeric, file, trained, proof)
        # 4. Put the three kinds of column back in order.
        converted = pd.DataFrame(numbers.values[:, numeric], self.rows, others[numeric])
        tidied = np.frompyfunc(lambda cell: tidy(cell) or None, 1, 1)(text.to_numpy()[:, ~numeric])
        frame = pd.concat([plain, converted, pd.DataFrame(tidied, self.rows, others[~numeric])], axis=1)
        del plain  # before pandas 3, each of these steps copies the numbers
        frame = frame.sort_index(axis=1)
        frame.columns = self.names
        frame.attrs = {"decimal": file.decimal, "delimiter": file.delimiter}
        return frame

    def _fitted(self, number: int, cells: list[str], pad: bool) -> str:
        """A row of another width, which may only have more or fewer empty cells at its end."""
        width = len(self.names)
        if any(map(str.strip, cells[width:])) or (any(self.names[len(cells) :]) and not pad):
            raise ValueError(
                f"Row {number} has {counted(len(cells), 'cell')}, but the header has {width}. "
                f"It starts with {listing(cells[:3])}. Look for a stray separator or quote, a remark, or a cut-off end."
                + (" For one column with decimal commas, pass `decimal=','`." if width == 1 else "")
            )
        return SEPARATOR.join(cells[:width] + [""] * (width - len(cells)))

    def _split(self, columns: Indices, **options: Any) -> Any:
        """These columns from `read_csv`, labelled by their positions."""
        layout = {"sep": SEPARATOR, "lineterminator": _ROW_END, "quoting": csv.QUOTE_NONE, "skip_blank_lines": False}
        return pd.read_csv(io.BytesIO(self._body), header=None, usecols=columns, **layout, **options)

    def _plain_numbers(self, columns: Indices, mark: str, missing: MissingCodes) -> pd.DataFrame:
        """Those columns that pandas reads as numbers, unless one is infinite or could be a code such as 007."""
        values = np.empty((len(self.rows), len(columns)), order="F")
        plain = ~np.isin(columns, [column for _, column, _ in self._find(_LEADING_ZERO)])
        options = {"decimal": mark, "na_values": _NA_WORDS | missing.texts, "keep_default_na": False, **_EXACT}
        height = max(len(self.rows) // _CHUNKS, 85)  # each chunk costs a fixed time for each column
        for chunk in self._split(columns, chunksize=height, low_memory=False, **options) if plain.any() else ():
            numeric = np.array([dtype.kind in "iuf" for dtype in chunk.dtypes])
            block = (chunk if numeric.all() else chunk.loc[:, numeric]).to_numpy(dtype=float)
            plain &= numeric
            plain[numeric] &= ~(np.abs(block) >= 1e15).any(axis=0)
            values[chunk.index[0] : chunk.index[-1] + 1, numeric] = block
        values[np.isin(values, missing.numbers)] = np.nan
        return pd.DataFrame(values if plain.all() else values[:, plain], self.rows, columns[plain], copy=False)

    def _proof(self, columns: Container[int], missing: MissingCodes) -> dict[str, str]:
        """A decimal mark, and a cell of these columns that proves it, if one comes early."""
        for mark in ".,":
            for row, column, cell in islice(self._marked(mark, columns), _EXAMPLES):
                if read_cell(cell)[1] == PROVES[mark] and cell not in missing.texts:
                    return {mark: cited(cell, self.rows[row], self.names[column])}
        return {}

    def _marked(self, mark: str, columns: Container[int]) -> Iterator[tuple[int, int, str]]:
        """The row, the column and the text of each cell of these columns that holds the mark."""
        for row, column, end in self._find(re.escape(mark).encode() + _REST_OF_CELL):
            if column in columns:
                before = self._body[max(end - 400, 0) : end].decode(errors="replace")  # longer than any float
                yield row, column, re.split("[\x1e\x1f]", before)[-1].strip()

    def _find(self, pattern: bytes) -> Iterator[tuple[int, int, int]]:
        """The row, the column and the offset at which each match ends."""
        cells = start = 0
        for match in re.finditer(pattern, self._body):
            end = match.end()
            cells += self._body.count(b"\x1f", start, end) + self._body.count(b"\x1e", start, end)
            start = end
            yield *divmod(cells, len(self.names)), end
