"""Notes, progress, warnings and errors. All go to standard error, so that standard output holds the result alone."""

import logging
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# The library names a parameter in backticks, as in `missing='drop'`. These have a flag of the same name.
_PARAMETER = re.compile(
    r"`(bounds|budget|calibration_size|categorical|coverage|date_format|decimal|encoding|exact|folds|gamma|group"
    r"|header_row|id|ignore|missing|na_values|norm|numeric|order|phenotypes|positive|quantitative|sheet|target"
    r"|tolerance|unseen_levels)"
    r"(?:='([^']*)')?`"
)
_VALUES = {".": "point", ",": "comma"}
_PATIENCE = 3.0  # seconds of silence after which a fit says how far it is


def say(kind: str, text: str) -> None:
    if sys.stderr is not None:  # print would fall back on standard output
        print(f"{kind}: {printable(_PARAMETER.sub(_as_flag, text))}", file=sys.stderr)


def note(*texts: str) -> None:
    for text in dict.fromkeys(texts):
        say("note", text)


def printable(text: str) -> str:
    """One line, with control characters spelt out so that a file's text cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in " ".join(text.split("\n")))


def describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this data. Use fewer rows or columns."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | OSError | RuntimeError | ImportError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}. Set CVXREG_TRACEBACK=1 to see where it arose."


@contextmanager
def noting() -> Iterator[None]:
    """After a success, show the readers' notes."""
    notes: list[str] = []
    outermost = not any(isinstance(handler, _Relay) for handler in logging.getLogger("cvxreg.io").handlers)
    with _relayed("cvxreg.io", notes.append):
        yield
    if outermost:
        note(*notes)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """As `noting`, and begin a complaint with the name of the file that it is about."""
    try:
        with noting():
            yield
    except ValueError as error:
        if hasattr(error, "path"):
            raise
        named = ValueError(f"{path}: {error}")
        vars(named)["path"] = path
        raise named from error


@contextmanager
def solver_progress() -> Iterator[None]:
    """Show the solver's latest round every few seconds, so that a quick fit says nothing."""
    last = time.monotonic()

    def show(text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _PATIENCE:
            say("progress", text)
            last = time.monotonic()

    with _relayed("cvxreg.solvers", show):
        yield


@contextmanager
def summarised_warnings() -> Iterator[None]:
    """After a success, show each warning once, whatever its numbers: a hundred fits may each give the same one."""
    with warnings.catch_warnings(record=True) as caught:
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        yield
    kinds: dict[str, list[str]] = {}
    for text in (str(warning.message) for warning in caught):
        kinds.setdefault(re.sub(r"\d[\d.,e+-]*", "", text), []).append(text)
    for first, *rest in kinds.values():
        say("warning", f"{first} ({len(rest)} more of this kind)" if rest else first)


class _Relay(logging.Handler):
    def __init__(self, receive: Callable[[str], None]) -> None:
        super().__init__(logging.INFO)
        self._receive = receive

    def emit(self, record: logging.LogRecord) -> None:
        self._receive(record.getMessage())


@contextmanager
def _relayed(name: str, receive: Callable[[str], None]) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    handler = _Relay(receive)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _as_flag(parameter: re.Match[str]) -> str:
    name, value = parameter.groups()
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None else f"{flag} {_VALUES.get(value, value)}"
