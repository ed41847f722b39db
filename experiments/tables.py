"""The layouts of the committed tables. Nothing here fits a model."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from cvxreg.reports import atomic_path, format_table
from cvxreg.study import Comparison
from experiments.paper import Published

MATCH = "✓"
ERRORS = ("clean_mean", "clean_std", "robust_mean", "robust_std")
Columns = dict[str, list[str]]  # each header, and the cells under it


@dataclass(frozen=True)
class Table:
    """One table in three layouts: on screen and in Markdown, in LaTeX, and in CSV."""

    caption: str
    shown: Columns
    values: Columns
    comparison: tuple[str, Columns] | None = None  # a note and a wider layout, which only the Markdown has
    breaks: tuple[int, ...] = ()  # the columns at which LaTeX begins a further table, so that each fits a page's width

    def write(self, folder: Path, name: str) -> None:
        """Write name.md, name.tex and name.csv, and print the Markdown."""
        note, wide = self.comparison or ("", self.shown)
        markdown = _formatted(wide, "md", caption=f"{self.caption} {note}")
        texts = {"md": markdown, "tex": self._latex(f"tab:{name}"), "csv": _formatted(self.values, "csv")}
        for style, text in texts.items():
            write_text(folder / f"{name}.{style}", text)
        print(f"\n{markdown}\nWritten to {folder / name}.{{md,tex,csv}}\n", flush=True)

    def _latex(self, label: str) -> str:
        """Each part repeats the two columns that name a row, and the caption, which holds the caveats."""
        # The paper calls the radius Size. Beside it, LaTeX can afford the symbol.
        columns = [("Size gamma" if header == "Size" else header, cells) for header, cells in self.shown.items()]
        first, *rest = (dict(columns[:2] + columns[start:end]) for start, end in pairwise([2, *self.breaks, None]))
        continued = (_formatted(part, "tex", caption=f"(Continued.) {self.caption}") for part in rest)
        return "\n".join([_formatted(first, "tex", caption=self.caption, label=label), *continued])


def _formatted(columns: Columns, style: str, **titles: str) -> str:
    return format_table(list(columns), zip(*columns.values(), strict=True), style, **titles)


def error_table(caption: str, result: Comparison, digits: int = 3, *, with_tau: bool = False) -> Table:
    """The paper's layout: for each gamma, a row per method with its clean and robust error."""
    cells = result.cells(digits)
    tau = {"tau": cells["tau"]} if with_tau else {}
    shown = {
        "Method": cells["method"],
        **tau,
        "Size": cells["gamma"],
        "Clean": cells["clean"],
        "Robust": cells["robust"],
    }
    return Table(caption, shown, _row_names(result) | _numbers(result, *ERRORS) | tau)


def beside_published(caption: str, result: Comparison, published: Published, *, with_tau: bool = False) -> Table:
    """`error_table` at the paper's two decimals, with the published values and a mark for each number that agrees."""
    table = error_table(caption, result, digits=2, with_tau=with_tau)
    summary = result.summary
    theirs = [published.get(row, ()) for row in zip(summary.gamma, summary.method, strict=True)]
    wide = {}
    for header, cells in table.shown.items():
        wide[header] = cells
        if header in ("Clean", "Robust"):
            pairs = [numbers[:2] if header == "Clean" else numbers[2:] for numbers in theirs]
            wide[f"Published {header.lower()}"] = [_marked(*both) for both in zip(pairs, cells, strict=True)]
    matches = sum(cell.count(MATCH) for cells in wide.values() for cell in cells)
    compared = sum(map(len, theirs))
    note = f"{MATCH} follows a published number that ours equals at two decimals: {matches} of {compared}."
    return replace(table, comparison=(note, wide)) if compared else table


def outlier_table(caption: str, clean_labels: Comparison, outliers: Comparison) -> Table:
    """The paper's layout, with the errors after training on corrupted labels in two more columns."""
    table = error_table(caption, clean_labels)
    cells = outliers.cells(3)
    shown = {"Clean, outliers": cells["clean"], "Robust, outliers": cells["robust"]}
    values = {f"outliers_{name}": column for name, column in _numbers(outliers, *ERRORS).items()}
    return Table(caption, table.shown | shown, table.values | values, breaks=(4,))


def tuned_table(caption: str, result: Comparison) -> Table:
    """Each method's errors at the strengths that it chose, and their differences from the first method's."""
    cells = result.cells(3)
    first = cells["method"][0]
    shown = {
        "Method": cells["method"],
        "Radius": cells["gamma"],
        "Strength": cells["strength"],
        "Clean": cells["clean"],
        "Robust": cells["robust"],
        f"Clean - {first}": cells["clean_difference"],
        f"Robust - {first}": cells["robust_difference"],
    }
    differences = [f"{error}_{part}" for error in ("clean", "robust") for part in ("difference", "low", "high")]
    values = _row_names(result) | {"strength": cells["strength"]} | _numbers(result, *ERRORS, *differences)
    return Table(caption, shown, values, breaks=(5,))


def _row_names(result: Comparison) -> Columns:
    summary = result.summary
    return {"method": summary.method.tolist(), "gamma": [str(gamma) for gamma in summary.gamma]}


def _numbers(result: Comparison, *names: str) -> Columns:
    summary = result.summary
    return {name: [f"{number:z.3f}" for number in summary[name]] for name in names}


def _marked(theirs: tuple[float, ...], ours: str) -> str:
    pairs = zip((f"{number:.2f}" for number in theirs), ours.split(" ± "), strict=False)
    return " ± ".join(f"{number} {MATCH}" if number == own else number for number, own in pairs)


def write_text(path: Path, text: str) -> None:
    """Whole or not at all, and as the same bytes on every platform."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
