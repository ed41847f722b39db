"""Types of command-line arguments, each of which says what it expected."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def _checked(kind: Callable[[str], Any], accept: Callable[[Any], bool], expected: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        with suppress(ValueError, LookupError):
            if accept(value := kind(text)):
                return value
        raise ArgumentTypeError(f"expected {expected}, got {text!r}")

    return convert


radius = _checked(float, lambda value: 0 <= value < math.inf, "a number of 0 or more, such as 0.1")
norm = _checked(float, lambda value: value >= 1, "a number of 1 or more, or inf")
share = _checked(float, lambda value: 0 < value < 1, "a number between 0 and 1")
encoding = _checked(str, lambda name: bool("a".encode(name)), "an encoding such as utf-8, cp1252 or utf-16")
decimal = _checked({"point": ".", "comma": ","}.__getitem__, bool, "point or comma")
date_format = _checked(str, lambda text: "%" in text, "a format such as %d/%m/%Y")


def _ends(text: str) -> tuple[float, float]:
    low, high = text.split(":")
    return float(low or "-inf"), float(high or "inf")


limits = _checked(
    _ends,
    lambda ends: ends[0] <= ends[1] and ends[0] < math.inf and ends[1] > -math.inf,
    "LOW:HIGH with LOW at most HIGH, such as 0:2.5, or 0: for no upper bound",
)


def whole(least: int) -> Callable[[str], int]:
    return _checked(int, lambda value: value >= least, f"a whole number of {least} or more")


def radius_or_rule(text: str) -> float | str:
    return text if text in ("auto", "cv") else radius(text)


def file(text: str) -> Path:
    return Path(text).expanduser()


def literal(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def assignment(kind: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    def convert(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=")
        if not name:
            raise ArgumentTypeError(f"expected a name, = and a value, got {text!r}")
        return name, kind(value)

    return convert


def tolerance(text: str) -> tuple[str, float] | Path:
    return assignment(radius)(text) if "=" in text and not file(text).is_file() else file(text)
