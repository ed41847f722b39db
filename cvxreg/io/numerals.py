"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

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
