"""Tables that pdflatex compiles with booktabs alone, and that fit a page of the article class."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count, zip_longest

import numpy as np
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

# In points, for the article class at 10 pt. Widths of letters are those of Computer Modern, rounded up in classes.
_PAGE_WIDTH, _PAGE_HEIGHT = 345, 550
_RULES = 40  # the height of the rules, and of the space around the caption
_WIDTHS = {" .,:;'!ijlf": 3.4, "()[]Irst": 4.0, "0123456789acegoz": 5.0, "bdhknpquvxyJS": 5.6, "mMW%@": 9.2}
_OTHER_WIDTH = 7.8
_BOLD = 1.15
# The commands for a size of type, its width relative to the normal one, its line's height and its column gap.
_NORMAL = ("", 1.0, 12.0, 12.0)
_SMALL = (r"\footnotesize\setlength{\tabcolsep}{3pt}", 0.85, 9.5, 6.0)

Row = Sequence[object]


def latex_table(header: Row, rows: list[Row], caption: str, label: str, bold: type) -> str:
    """A tabular, or with a caption as many floats as it takes. Cells of the type `bold` are set in bold."""
    if re.search(r"[\\{}%#~]", label):
        raise ValueError(f"A LaTeX label cannot hold a backslash, a brace, %, # or ~; got {label!r}.")
    head = [_with_symbols(_escaped(cell)) for cell in header]
    body = [[_cell(cell, isinstance(cell, bold)) for cell in row] for row in rows]
    if not caption:
        return f"{_tabular(head, body)}\n"

    grid = [[_SYMBOLS.sub("x", str(cell)) for cell in header], *rows]  # a symbol is as wide as a letter
    by_column = zip_longest(*grid, fillvalue="")
    widths = [max(_width(cell, isinstance(cell, bold)) for cell in column) for column in by_column]
    size, parts = _layout(widths, rows, caption)
    floats = []
    for number, (columns, lines) in enumerate(parts):
        text = _with_symbols(_escaped(caption))
        title = [rf"\caption{{{text}}}", rf"\label{{{label}}}" if label else ""]
        if number:  # the caption holds the table's caveats, so every part repeats it
            title = [rf"\caption{{(Continued.) {text}}}"]
        shown = [head, *(body[i] for i in lines)]
        top, *rest = ([cell for j, cell in enumerate(row) if j in columns] for row in shown)
        table = _tabular(top, rest)
        floats.append("\n".join(filter(None, [r"\begin{table}", r"\centering", *title, size, table, r"\end{table}"])))
    return "\n\n".join(floats) + "\n"


def _layout(widths: list[float], rows: list[Row], caption: str) -> tuple[str, list[tuple[list[int], list[int]]]]:
    """The size of type, and the columns and rows of each float. Each float repeats the columns that name a row."""
    names = next((k for k in range(1, len(widths)) if len({str(row[:k]) for row in rows}) == len(rows)), 1)
    names = min(names, len(widths) - 1)
    caption_height = 12 * (2 + _width(caption, False) // _PAGE_WIDTH)
    for size, scale, line_height, gap in (_NORMAL, _SMALL):
        for pieces in count(1):
            shares = np.array_split(range(names, len(widths)), pieces)
            groups = [[*range(names), *share.tolist()] for share in shares]
            widest = max(sum(scale * widths[j] + gap for j in group) for group in groups)
            if widest <= _PAGE_WIDTH or pieces == len(widths) - names:
                break
        rows_per_page = max((_PAGE_HEIGHT - _RULES - caption_height) // line_height - 1, 10)
        pages = np.array_split(range(len(rows)), max(np.ceil(len(rows) / rows_per_page), 1))
        parts = [(group, page.tolist()) for group in groups for page in pages]
        if len(parts) == 1 and widest <= _PAGE_WIDTH:
            return size, parts
    return size, parts


def _width(cell: object, is_bold: bool) -> float:
    widths = (next((w for letters, w in _WIDTHS.items() if letter in letters), _OTHER_WIDTH) for letter in str(cell))
    return sum(widths) * (_BOLD if is_bold else 1)


def _tabular(head: list[str], body: list[list[str]]) -> str:
    # tabulate's own "latex_booktabs" would escape the cells a second time.
    table = tabulate(body, head, tablefmt="latex_raw", disable_numparse=True)
    for rule in ("top", "mid", "bottom"):
        table = table.replace("\\hline", f"\\{rule}rule", 1)
    return table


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
