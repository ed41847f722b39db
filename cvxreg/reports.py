"""Tables as Markdown, LaTeX or CSV, in which text stays text, and files that appear whole or not at all."""

import csv
import io
import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tabulate import tabulate

from cvxreg.base.latex import latex_table
from cvxreg.base.parameters import check_choice

__all__ = ["Bold", "atomic_path", "format_table"]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Bold(str):
    """A cell that `format_table` sets in bold in LaTeX.

    Examples
    --------
    >>> from cvxreg.reports import format_table
    >>> "textbf{0.72}" in format_table(["error"], [[Bold("0.72")]], "tex")
    True
    """


def format_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], style: str, *, caption: str = "", label: str = ""
) -> str:
    """Lay out a table, escaping its cells and its caption.

    Parameters
    ----------
    header : sequence of str
    rows : iterable of sequences
        Cells are printed with `str`, so round numbers first.
    style : {"md", "tex", "csv"}
        LaTeX needs booktabs. Greek letters are set as maths, and so are the words gamma and tau in the header and the
        caption. Other scripts than Latin and Greek need XeLaTeX or LuaLaTeX.
    caption : str, optional
        CSV has none. In LaTeX it makes the table a float, in smaller type if it is wide. Beyond 30 rows it is a
        `longtable`, which needs the package of that name.
    label : str, optional
        The table's label in LaTeX.

    Returns
    -------
    str

    Examples
    --------
    >>> print(format_table(["method", "error"], [["ridge", 0.88]], "csv"), end="")
    method,error
    ridge,0.88
    """
    check_choice("style", style, ("md", "tex", "csv"))
    if style == "tex":
        return latex_table(header, list(rows), caption, label, bold=Bold)
    escape = _markdown if style == "md" else _spreadsheet
    head, *body = [[escape(str(cell)) for cell in row] for row in (header, *rows)]
    if style == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([head, *body])
        return text.getvalue()
    table = tabulate(body, head, tablefmt="github", disable_numparse=True)
    return f"{escape(caption)}\n\n{table}\n" if caption else f"{table}\n"


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Write a file whole or not at all.

    Parameters
    ----------
    path : path
        The file to write.

    Yields
    ------
    Path
        A scratch path with the same suffix, which replaces `path` only if the block finishes. It is removed
        after an error, which then names `path`, and in the main thread also if SIGTERM or SIGHUP ends the process.

    Examples
    --------
    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_path(f"{folder}/table.md") as scratch:
    ...         _ = scratch.write_text("done")
    ...     os.listdir(folder)
    ['table.md']
    """
    target = check_writable(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    with _removing(scratch):
        try:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        except OSError as error:
            if error.errno and str(error.filename or scratch) == str(scratch):
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            raise


@contextmanager
def _removing(scratch: Path) -> Iterator[None]:
    """Remove the file after the block, or before a signal ends the process. A program's own handlers stay in place."""

    def end(number: int, _: object) -> None:
        scratch.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # a container's first process outlives that signal

    fatal = []
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        endings = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))  # Windows has no SIGHUP
        fatal = [number for number in endings if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, end)
        yield
    finally:
        scratch.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` stands for, if `atomic_path` could write it."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only.")
    return target


def _markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, so snake_case names stay readable.
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _spreadsheet(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula.

    A spreadsheet may also split at semicolons, tabs and line ends, so what follows those is guarded too.
    """
    if _NUMBER.fullmatch(text):
        return text
    return re.sub(r"(?:^|(?<=[;\t\n]))(?=[\s\"]*[=+\-@])", "'", re.sub(r"\r\n?", "\n", text))
