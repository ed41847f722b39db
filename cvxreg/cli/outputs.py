"""Where results go. Destinations are checked before the work starts, and replaced only once it is done."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from cvxreg.base.extras import require
from cvxreg.cli.messages import printable, write_output
from cvxreg.io.plink import SUFFIXES
from cvxreg.losses import Loss, Squared
from cvxreg.reports import atomic_path, check_writable, format_table
from cvxreg.study.methods import Rescaled

Panel = tuple[Callable[..., Any], dict[str, str]]  # what draws on `ax`, and the title and labels
UPPER_BOUNDS = "The figures under attack are certified bounds: the worst move of an RBF kernel is not known exactly."
_PICTURES = (".png", ".svg", ".pdf")
_WRITTEN = {
    "fit": (".json",),
    "fit --out-of-fold": (".csv", ".txt"),
    "predict": (".csv", ".txt"),
    "compare": (".md", ".tex", ".csv", ".txt"),
}
# A name that promises another format is probably a slip, and may be that of someone's data or code.
_FORMATS = {".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".gz", ".tsv", ".py"}.union(
    SUFFIXES, _PICTURES, *_WRITTEN.values()
)
_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")  # replacing the last two would wipe a file opened with >>


def check_outputs(options: Namespace) -> None:
    if str(getattr(options, "output", None)) in _STANDARD_OUTPUT:
        if options.command == "fit":
            raise ValueError("The report goes to standard output, so the model needs a file: pass -o model.json.")
        options.output = None
    inputs = [getattr(options, name, None) for name in ("data", "model", "phenotypes", "covariates")]
    inputs += [given for given in options.tolerance or () if isinstance(given, Path)]
    inputs += getattr(options, "paired", None) or []
    outputs: list[Path] = []
    for name in ("output", "out_of_fold", "plot"):
        if (path := getattr(options, name, None)) is None:
            continue
        target = check_writable(path)
        if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
            raise ValueError(f"{path} is also an input of this command. Choose another name for the output.")
        if name == "plot":
            if path.suffix.lower() not in _PICTURES:
                raise ValueError(f"The name of a plot must end in one of {', '.join(_PICTURES)}; got {path}.")
            require("matplotlib.figure", "plot")
        else:
            writer = options.command if name == "output" else "fit --out-of-fold"
            if path.suffix.lower() in _FORMATS.difference(written := _WRITTEN[writer]):
                raise ValueError(f"cvxreg {writer} does not write {path.suffix} files. Use {', '.join(written)}.")
        if target in outputs:
            raise ValueError(f"{path} is named for two outputs.")
        outputs.append(target)


def write_text(text: str, path: Path | None) -> None:
    if path is None:
        write_output(text)
    else:
        with atomic_path(path) as scratch:
            scratch.write_text(text, encoding="utf-8")


def write_rows(table: pd.DataFrame, label: str | None, ids: Iterable[object] | None, path: Path | None) -> None:
    """Numbers as CSV, with an empty cell for NaN, after a column `label` of `ids` if there are any."""
    header = list(table.columns)
    rows = ([value if value == value else "" for value in row.tolist()] for row in table.to_numpy())
    if ids is not None:
        header.insert(0, label or "")
        rows = ([name, *row] for name, row in zip(ids, rows, strict=True))
    write_text(format_table(header, rows, "csv"), path)


def write_picture(path: Path, *panels: Panel) -> None:
    """One or more panels side by side, each with its title and labels. Going round pyplot needs no display."""
    figure = require("matplotlib.figure", "plot").Figure(figsize=(3 + 4 * len(panels), 4.4), layout="constrained")
    for (draw, labels), ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(ax=ax)
        ax.set(**{name: printable(text) for name, text in labels.items()})
        for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
            text.set_parse_math(False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=130)


def aligned(cells: list[list[str]], header: list[str]) -> str:
    """A table of a name and some numbers in each row."""
    return tabulate(cells, header, disable_numparse=True, colalign=("left", *["right"] * (len(header) - 1)))


def error_name(loss: Loss) -> str:
    if isinstance(loss, Rescaled):
        return f"{error_name(loss.loss)} of the standardised target"
    return "mean squared error" if type(loss) is Squared else f"mean {repr(loss).removesuffix('()')} loss"
