"""Tables as Markdown, LaTeX or CSV, in which text stays text, and files that appear whole or not at all."""

import csv
import io
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tabulate import tabulate

from cvxreg.base.parameters import check_choice

__all__ = ["Bold", "atomic_path", "format_table"]

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's closing \\, these two would be read as its options
    "*": "{*}",
    "±": r"$\pm$",
}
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
        LaTeX needs booktabs. In its header and caption, the words gamma and tau become their symbols.
    caption : str, optional
        CSV has none. In LaTeX it makes the table a float.
    label : str, optional
        The float's label in LaTeX.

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
        return _latex_table(header, rows, caption, label)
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
        A scratch path with the same suffix, which replaces `path` only if the block finishes.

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
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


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


def _latex_table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str, label: str) -> str:
    if re.search(r"[\\{}%#~]", label):
        raise ValueError(f"A LaTeX label cannot hold a backslash, a brace, %, # or ~; got {label!r}.")
    head = [_with_symbols(_latex(str(cell))) for cell in header]
    body = [[_latex_cell(cell) for cell in row] for row in rows]
    # tabulate's own "latex_booktabs" would escape the cells a second time.
    table = tabulate(body, head, tablefmt="latex_raw", disable_numparse=True)
    for rule in ("top", "mid", "bottom"):
        table = table.replace("\\hline", f"\\{rule}rule", 1)
    if not caption:
        return f"{table}\n"
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{_with_symbols(_latex(caption))}}}"]
    if label:
        lines.append(rf"\label{{{label}}}")
    return "\n".join([*lines, table, r"\end{table}", ""])


def _latex_cell(cell: object) -> str:
    text = re.sub(r"(?<![\w.])-(?=\d)", "$-$", _latex(str(cell)))  # a minus sign, where text would get a hyphen
    return rf"\textbf{{{text}}}" if isinstance(cell, Bold) else text


def _with_symbols(text: str) -> str:
    """Only whole words, so that a name such as gamma.csv or tau_protein stays as it is."""
    return re.sub(r"(?<!\S)(gamma|tau)(?=[.,;:]?(?:\s|$))", r"$\\\1$", text)


def _markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, so snake_case names stay readable.
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _spreadsheet(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula.

    A spreadsheet may also split at semicolons, tabs and line ends, so what follows those is guarded too.
    """
    if _NUMBER.fullmatch(text):
        return text
    return re.sub(r"(?:^|(?<=[;\t\n]))(?=[\s\"]*[=+\-@])", "'", re.sub(r"\r\n?", "\n", text))
