"""The one rule by which text becomes numbers, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Mask
from cvxreg.io.conventions import Conventions
from cvxreg.io.names import note

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})
OTHER_MARK = {".": ",", ",": "."}

# What a cell shows, one bit for each kind, so that "or" sums up a column. 12 and a missing value show nothing.
TEXT = 1
CODE = 2  # a whole number that a float would change: 007, or one of more than 15 digits
PROVES = {".": 4, ",": 8}  # 1.5 is a number only with a decimal point
GROUPED = {".": 16, ",": 32}  # and so is 1,234.5, which also has a thousands separator
EITHER = {".": 64, ",": 128}  # in 1.234 the point could set off decimals or thousands


def _grammar(decimal: str) -> re.Pattern[str]:
    fraction = rf"[{decimal}]\d*"
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{OTHER_MARK[decimal]} '])\d{{3}}(?:(?P=gap)\d{{3}})*(?:{fraction})?"
    return re.compile(rf"[+-]?(?:(?:\d+(?:{fraction})?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|{grouped})", re.ASCII)


_GRAMMAR = {mark: _grammar(mark) for mark in ".,"}
_COMMON = re.compile(r"-?\d{1,99}\.(?!\d{3}$)\d+", re.ASCII)  # most cells, which can skip the two grammars
_CODE = re.compile(r"0\d+|\d{16,}", re.ASCII)
_WITHOUT_GAPS = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
# Typographic minus and apostrophe, no-break spaces, and full-width forms. NFKC would also turn 10² into 102.
_PLAIN = {0x2212: "-", 0x2019: "'", 0xA0: " ", 0x2009: " ", 0x202F: " "} | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF0B, 0xFF1A)
}
_AMBIGUOUS = "{} is ambiguous: its mark could set off decimals or thousands. Pass `decimal=','` or `decimal='.'`."


class MissingCodes(NamedTuple):
    """A user's own codes for a missing value. As a number, -200 also stands for -200.0 and -200,0."""

    texts: frozenset[str] = frozenset()
    numbers: tuple[float, ...] = ()

    @classmethod
    def of(cls, na_values: Iterable[str | float] | str | float) -> "MissingCodes":
        given = [na_values] if isinstance(na_values, str | int | float) else na_values
        texts = [str(code).strip() for code in given]
        return cls(frozenset(texts), tuple(read_cell(text)[0] for text in texts if is_number(text)))


def read_cell(cell: str) -> tuple[float, int]:
    """The cell's number, or NaN, and its kind. A mark that could be either is read as the decimal mark."""
    if _COMMON.fullmatch(cell):
        return float(cell), PROVES["."]
    text = cell.strip() if cell.isascii() else cell.translate(_PLAIN).strip()
    if text.lower() in MISSING:
        return math.nan, 0
    marks = [mark for mark in ".," if _GRAMMAR[mark].fullmatch(text)]
    if not marks:
        return math.nan, TEXT
    if len(marks) == 1:
        mark = marks[0]
        kind = GROUPED[mark] if OTHER_MARK[mark] in text else PROVES[mark]
    else:
        mark = "," if "," in text else "."
        kind = EITHER[mark] if mark in text else CODE if _CODE.fullmatch(text) else 0
    number = float(text.translate(_WITHOUT_GAPS[mark]))
    return (number, kind) if math.isfinite(number) else (math.nan, TEXT)


def is_number(cell: str) -> bool:
    return not math.isnan(read_cell(cell)[0])


def cited(cell: str, row: object, column: object) -> str:
    return f"{cell.strip()!r} (row {row}, column {str(column)!r})"


class Numbers:
    """Every cell of a frame of text read as a number: `values`, with NaN where there is none, and their `kinds`."""

    def __init__(self, text: pd.DataFrame, missing: MissingCodes) -> None:
        self._text = text
        self._missing = missing
        codes, cells = pd.factorize(text.to_numpy(dtype=object).ravel())  # cells repeat, so each is read once
        read = (read_cell("" if cell.strip() in missing.texts else cell) for cell in cells)
        distinct = np.fromiter(read, dtype=[("value", float), ("kind", np.uint8)])
        self.values = distinct["value"][codes].reshape(text.shape)
        self.kinds = distinct["kind"][codes].reshape(text.shape)

    def apply_mark(self, columns: Mask, file: Conventions, trained: Conventions, proof: dict[str, str]) -> Conventions:
        """Finish `values` in these columns, and return `file` with their decimal mark, if anything shows it.

        The mark is the `file`'s, else the one that cells prove, else the one that the model was `trained` with. `proof`
        cites a cell that proves a mark among the table's numbers that are not here.
        """
        expected = trained.mark_for(file.delimiter)
        mark = file.decimal or self._proven_mark(columns, proof) or expected
        named = file.delimiter is None or (mark is not None and mark == expected and trained.delimiter is None)
        if mark is not None:
            self._read_thousands(columns, mark, named=named)
        elif cell := self._first(EITHER[","] | (EITHER["."] if file.delimiter == ";" else 0), columns):
            raise ValueError(_AMBIGUOUS.format(cell))  # files with semicolons come with either mark
        self.values[np.isin(self.values, self._missing.numbers)] = np.nan
        return Conventions(mark, None if named else file.delimiter)

    def _proven_mark(self, columns: Mask, proof: dict[str, str]) -> str | None:
        """1,5 proves a decimal comma and 1.5 a decimal point, but 1,234 and 1.234 prove nothing."""
        proofs = self._proofs(columns) | proof
        if len(proofs) == 2:
            raise ValueError(f"It mixes decimal points and decimal commas: {proofs['.']} and {proofs[',']}.")
        if not proofs:  # the table's other columns may tell, if they hold more numbers than text
            proofs = self._proofs((~np.isnan(self.values)).sum(axis=0) > (self.kinds == TEXT).sum(axis=0))
        return next(iter(proofs)) if len(proofs) == 1 else None

    def _proofs(self, columns: Mask) -> dict[str, str]:
        return {mark: cell for mark in ".," if (cell := self._first(PROVES[mark] | GROUPED[mark], columns))}

    def _read_thousands(self, columns: Mask, mark: str, *, named: bool) -> None:
        """Refuse a lone 1,234 among numbers like 1.5, unless the user `named` the mark: it may be a slip for 1.234."""
        other = OTHER_MARK[mark]
        if cell := self._first(PROVES[other] | GROUPED[other], columns):
            raise ValueError(f"{cell} has another decimal mark than {mark!r}. Correct it, or pass `decimal`.")
        shown = np.bitwise_or.reduce(self.kinds, axis=0)
        ungrouped = (shown & (PROVES[mark] | EITHER[mark]) != 0) & (shown & GROUPED[mark] == 0)
        if not named and (cell := self._first(EITHER[other], columns & ungrouped)):
            raise ValueError(_AMBIGUOUS.format(cell))
        thousands = (self.kinds == EITHER[other]) & columns
        self.values[thousands] = np.round(1000 * self.values[thousands])
        if cell := self._first(EITHER[other] | GROUPED[mark], columns):
            note(f"Read {other!r} as a thousands separator, as in {cell}.")

    def _first(self, kinds: int, columns: Mask) -> str:
        """A cell of one of these kinds with its place in words, or "" if these columns have none."""
        found = (self.kinds & kinds != 0) & columns
        if not found.any():
            return ""
        row, column = divmod(int(found.argmax()), len(columns))
        return cited(self._text.iat[row, column], self._text.index.get_level_values(0)[row], self._text.columns[column])
