"""Tables that pdflatex compiles with booktabs, and with longtable if they are longer than a page."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from tabulate import tabulate

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P Sigma T Upsilon Phi X Psi Omega"
)
_GREEK_CODES = [*range(0x3B1, 0x3CA), *range(0x391, 0x3A2), *range(0x3A3, 0x3AA)]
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
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "\N{MINUS SIGN}": "$-$",
    "\N{SCRIPT SMALL L}": r"$\ell$",
}
_LATEX |= {
    chr(code): f"$\\{name}$" if len(name) > 1 else name  # TeX has no name for a letter that looks Latin
    for code, name in zip(_GREEK_CODES, _GREEK.split(), strict=True)
}
# Only whole words, so that a name such as gamma.csv or tau_protein stays as it is.
_SYMBOLS = re.compile(r"(?<!\S)(gamma|tau)(?=[.,;:]?(?:\s|$))")

_LONG = 30  # rows, which a page of the article class holds under a long caption
_WIDE = 64  # characters, which one of its lines holds, counting two for the space between columns
_SMALL = r"\footnotesize\setlength{\tabcolsep}{3pt}"

Row = Sequence[object]


def latex_table(header: Row, rows: list[Row], caption: str, label: str, bold: type) -> str:
    """A tabular, or with a caption a float or a longtable. Cells of the type `bold` are set in bold."""
    if re.search(r"[\\{}%#~]", label):
        raise ValueError(f"A LaTeX label cannot hold a backslash, a brace, %, # or ~; got {label!r}.")
    head = [_with_symbols(_escaped(cell)) for cell in header]
    body = [[_cell(cell, isinstance(cell, bold)) for cell in row] for row in rows]
    # tabulate's own "latex_booktabs" would escape the cells a second time.
    begin, _, names, _, *lines, _, end = tabulate(body, head, "latex_raw", disable_numparse=True).splitlines()
    top = [r"\toprule", names, r"\midrule"]
    table = [begin, *top, *lines, r"\bottomrule", end]
    if not caption:
        return "\n".join(table) + "\n"

    text = _with_symbols(_escaped(caption))
    title = [rf"\caption{{{text}}}", rf"\label{{{label}}}" if label else ""]
    width = sum(2 + max(len(str(cell)) for cell in column) for column in zip_longest(header, *rows, fillvalue=""))
    size = _SMALL if width > _WIDE else ""
    if len(rows) <= _LONG:
        table = [r"\begin{table}", r"\centering", *title, size, *table, r"\end{table}"]
    else:  # the caption holds the table's caveats, so every page repeats it
        first = [*title, r"\\", *top, r"\endfirsthead"]
        later = [rf"\caption[]{{{text}}}", r"\\", *top, r"\endhead", r"\bottomrule", r"\endfoot"]
        table = ["{" + size, begin.replace("tabular", "longtable"), *first, *later, *lines, r"\end{longtable}}"]
    return "\n".join(filter(None, table)) + "\n"


def _cell(cell: object, is_bold: bool) -> str:
    text = re.sub(r"(?<![\w.])-(?=\d)", "$-$", _escaped(cell))  # a minus sign, where text would get a hyphen
    return rf"\textbf{{{text}}}" if is_bold else text


def _with_symbols(text: str) -> str:
    return _SYMBOLS.sub(r"$\\\1$", text)


def _escaped(cell: object) -> str:
    return "".join(map(_letter, unicodedata.normalize("NFC", " ".join(str(cell).split()))))


def _letter(letter: str) -> str:
    if letter in _LATEX:
        return _LATEX[letter]
    plain = unicodedata.normalize("NFKD", letter)
    form = unicodedata.decomposition(letter)
    for tag, command in (("<super>", "textsuperscript"), ("<sub>", "textsubscript")):
        if form.startswith(tag):
            return rf"\{command}{{{_escaped(plain)}}}"
    if ord(plain[0]) in _GREEK_CODES:  # a variant such as the lunate epsilon, or a letter with an accent
        return _LATEX[plain[0]]
    return letter
