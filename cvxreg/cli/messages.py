"""The result goes to standard output, alone. Notes, progress, warnings and errors go to standard error."""

import errno
import logging
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The library names a parameter in backticks, as in `missing='drop'`. These have a flag of the same name.
_PARAMETER = re.compile(
    r"`(bounds|budget|calibration_size|categorical|covariates|coverage|date_format|decimal|encoding|exact|folds|gamma"
    r"|group|header_row|id|ignore|keep_na|loss|metric|missing|na_values|norm|numeric|order|paired|phenotypes|positive"
    r"|quantitative|sheet|target|tolerance|unseen_levels)(?:='([^']*)')?`"
)
_VALUES = {".": "point", ",": "comma"}
_PATIENCE = 3.0  # seconds of silence after which a fit says how far it is


def write_output(text: str) -> None:
    """Write every byte, as UTF-8 whatever the locale, or raise an OSError that names standard output."""
    try:
        if sys.stdout is None:
            raise OSError(errno.EBADF, "It is closed")
        sys.stdout.flush()
        if sys.__stdout__ is None or sys.stdout is not sys.__stdout__:  # the caller has put its own in place
            sys.stdout.write(text)
            return
        # A buffer repeats a write that was cut short. Python's own stream has none under PYTHONUNBUFFERED.
        with open(sys.__stdout__.fileno(), "w", encoding="utf-8", closefd=False) as stream:
            stream.write(text)
    except OSError as error:
        error.filename = "standard output"
        raise


def say(kind: str, text: str) -> None:
    if sys.stderr is not None:  # print would fall back on standard output
        print(f"{kind}: {printable(_PARAMETER.sub(_as_flag, text))}", file=sys.stderr)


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
    with _relayed("cvxreg.io", notes.append):
        yield
    for text in dict.fromkeys(notes):
        say("note", text)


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


@contextmanager
def _relayed(name: str, receive: Callable[[str], object]) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    handler = logging.Handler(logging.INFO)
    handler.addFilter(lambda record: bool(receive(record.getMessage())))  # takes each record, and passes none on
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
