"""From records to means, paired differences and tables. Nothing here fits a model."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from cvxreg.reports import Bold, atomic_path, format_table
from cvxreg.study.trial import Record

_ERRORS = ("clean", "robust")
_DETAILS = ("label", "radius", "strength", "n_train", "n_test", "objective", "duality_gap", "solver", "status")
_ROW = ["gamma", "method"]  # of a table
_CONFIDENCE = 0.95
SQUARED = "Squared()"
Destination = str | os.PathLike[str] | None


@dataclass(frozen=True, eq=False)
class Comparison:
    """The errors of several methods on the same splits, under the same attacks. The parameters are also attributes.

    Parameters
    ----------
    records : DataFrame
        A row for each `method`, `split` and `gamma`, with the `clean` and the `robust` mean test loss. Further
        columns give the `strength` chosen, the `params` chosen from a `param_grid`, the smooth objective's `tau`, the
        split's sizes and the fit's certificate.
    frontier : dict
        For each method, the mean clean and robust errors of every model that it fitted, all attacked at the largest
        gamma. `cvxreg.plots.plot_frontier` draws it.
    loss : str, default "Squared()"
        The target loss, as it prints.
    tuned : bool, default False
        Whether a method was tuned for the attack. Tables then show each method's strength.
    independent : bool, default False
        Whether each split drew its own rows, as in a study that is run on no data.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression, Ridge
    >>> from cvxreg import compare
    >>> X, y = load_diabetes(return_X_y=True)
    >>> result = compare({"ridge": Ridge(0.2), "least squares": LinearRegression()}, X, y, gamma=0.01)
    >>> print(result.to_markdown(caption=""), end="")
    | gamma   | method        | clean      | robust     | robust - ridge      |
    |---------|---------------|------------|------------|---------------------|
    | 0.01    | ridge         | 3034 ± 111 | 5012 ± 171 |                     |
    | 0.01    | least squares | 2993 ± 151 | 7276 ± 799 | +2264 (+852, +3676) |
    """

    records: pd.DataFrame
    frontier: dict[str, tuple[np.ndarray, np.ndarray]]
    loss: str = SQUARED
    tuned: bool = False
    independent: bool = False

    @classmethod
    def from_records(cls, records: Sequence[Record]) -> Self:
        """Gather records, such as those that a `Runner` saved as JSON.

        Parameters
        ----------
        records : sequence of dict
            One for each method, seed and gamma, in the order of the table's rows.

        Returns
        -------
        Comparison
        """
        losses = sorted({record.get("loss", SQUARED) for record in records})
        if len(losses) != 1:
            raise ValueError(f"The records must be of one target loss, but they are of {losses}.")
        rows = [
            {"method": record["method"], "split": record["seed"]}
            | {name: record[name] for name in ("gamma", *_ERRORS)}
            | {name: record.get(name) for name in _DETAILS}
            | {"tau": record["model"].get("tau"), "params": record.get("params", {})}
            for record in records
        ]
        curves: dict[str, list] = {}
        for record in records:
            if "frontier" in record:
                curves.setdefault(record["label"], []).append(np.array(record["frontier"], dtype=float))
        # Paths that start where the fit vanishes differ in length between splits. Only their common part has a mean.
        means = {label: np.mean(list(zip(*paths, strict=False)), axis=1) for label, paths in curves.items()}
        frontier = {label: (points[:, 0], points[:, 1]) for label, points in means.items()}
        table = pd.DataFrame(rows).astype(dict.fromkeys((*_ERRORS, "strength", "tau"), float))  # JSON's inf is text
        tuned = any(record.get("tuned") for record in records)
        return cls(table, frontier, losses[0], tuned, all(record.get("independent") for record in records))

    @property
    def metric(self) -> str:
        """What the errors are, in words for a caption or an axis."""
        return metric_of(self.loss)

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each `gamma` and `method`, with five columns for the clean error and five for the robust one.

        ``robust_mean`` and ``robust_std`` (ddof = 0) are over the J splits. ``robust_difference`` is the mean of the
        paired differences d from the first method, and ``robust_low`` and ``robust_high`` bound its 95% interval::

            mean(d) -+ t_(J-1) std(d) sqrt(1/J + n_test/n_train).

        The last term is Nadeau and Bengio's (2003) allowance for splits that share rows, which `independent` ones do
        not need. One split gives no interval.
        A tuned comparison ends in the median ``strength`` chosen, and the largest ``duality_gap`` of the chosen fits.
        """
        records = self.records.set_index(["gamma", "split"])
        first = records[records.method == records.method.iloc[0]]
        overlap = 0.0 if self.independent else (first.n_test / first.n_train).mean()
        rows = []
        for (gamma, method), splits in records.groupby(_ROW, sort=False):
            row = {"method": method, "gamma": gamma}
            for error in _ERRORS:
                row |= {f"{error}_mean": splits[error].mean(), f"{error}_std": splits[error].std(ddof=0)}
            for error in _ERRORS:
                interval = mean_interval(splits[error] - first[error].reindex(splits.index), overlap)
                row |= dict(zip((f"{error}_difference", f"{error}_low", f"{error}_high"), interval, strict=True))
            if self.tuned:
                row["strength"] = statistics.median_high(splits.strength)
                row["duality_gap"] = splits.duality_gap.astype(float).max()
            rows.append(row)
        return pd.DataFrame(rows)

    def cells(self, digits: int | None = None) -> dict[str, list[str]]:
        """The summary as columns of text, from which to lay out a table with `cvxreg.reports.format_table`.

        Parameters
        ----------
        digits : int, optional
            Decimals. By default, as many as give a typical error three significant digits.

        Returns
        -------
        dict
            The columns `gamma`, `method`, `tau`, `strength` (the median choice), `clean`, `robust`, `clean_difference`
            and `robust_difference`, and `most chosen` if a method had a `param_grid`. At each gamma, the least errors
            as printed are `Bold`.
        """
        summary = self.summary
        style = f".{digits}f" if digits is not None else _number_style(summary.clean_mean.median())
        splits = self.records.groupby(_ROW, sort=False)
        columns = {
            "gamma": _numerals(summary.gamma, ".12g"),
            "method": [str(label) for label in splits.label.first()],
            "tau": _numerals(splits.tau.first(), "g"),
            "strength": _numerals(splits.strength.agg(statistics.median_high), ".3g"),
        }
        for error in _ERRORS:
            columns[error] = _error_cells(summary, error, style)
            columns[f"{error}_difference"] = _difference_cells(summary, error, style)
        return columns | most_chosen(self.records)

    def to_markdown(self, path: Destination = None, *, caption: str | None = None, digits: int | None = None) -> str:
        """The errors, and each method's robust error minus the first method's, as a Markdown table.

        Parameters
        ----------
        path : path, optional
            Also write it to this file.
        caption : str, optional
            By default it says what the numbers are.
        digits : int, optional
            As in `cells`.

        Returns
        -------
        str
        """
        return write_table(self._columns(digits), "md", path, self._caption if caption is None else caption)

    def to_latex(
        self,
        path: Destination = None,
        *,
        caption: str | None = None,
        label: str = "tab:comparison",
        digits: int | None = None,
    ) -> str:
        """The table of `to_markdown` for a paper, with the least errors at each gamma in bold. It needs booktabs.

        Parameters
        ----------
        path : path, optional
            Also write it to this file.
        caption : str, optional
            Plain text, which is escaped. By default it says what the numbers are.
        label : str, default "tab:comparison"
            What the paper refers to it by.
        digits : int, optional
            As in `cells`.

        Returns
        -------
        str
        """
        return write_table(self._columns(digits), "tex", path, self._caption if caption is None else caption, label)

    def to_csv(self, path: Destination = None) -> str:
        """The `summary` as CSV, to six significant digits, then the `params` most chosen and any other `loss`.

        Parameters
        ----------
        path : path, optional
            Also write it to this file.

        Returns
        -------
        str
        """
        summary = self.summary
        columns = {"method": summary.method} | {name: _numerals(summary[name], "z.6g") for name in summary.columns[1:]}
        loss = {} if self.loss == SQUARED else {"loss": [self.loss] * len(summary)}
        return write_table(columns | most_chosen(self.records) | loss, "csv", path)

    @property
    def _differences(self) -> str:
        """What a caption says of them."""
        if self.records.split.nunique() == 1:
            return "Differences are paired."
        kind = "for independent splits" if self.independent else "that allow for overlapping splits"
        return f"Differences are paired, with 95% intervals {kind}."

    @property
    def _caption(self) -> str:
        strength = " Strength is the median choice." if self.tuned else ""
        return (
            f"Test {self.metric}, as mean ± standard deviation over splits ({self.records.split.nunique()}). "
            f"Robust is that under the worst attack of radius gamma. {self._differences}{strength}"
        )

    def _columns(self, digits: int | None) -> dict[str, list[str]]:
        cells = self.cells(digits)
        shown = {name: cells[name] for name in ("gamma", "method")}
        target = "" if self.loss == SQUARED else self.loss.partition("(")[0]
        shown |= {f"{error} {target}".strip(): cells[error] for error in _ERRORS}
        if any(cells["robust_difference"]):
            shown[f"robust - {cells['method'][0]}"] = cells["robust_difference"]
        if self.tuned:
            shown["strength"] = cells["strength"]
        return shown | most_chosen(self.records)


def metric_of(loss: str) -> str:
    return "mean squared error" if loss == SQUARED else f"mean {loss.removesuffix('()')} loss"


def most_chosen(records: pd.DataFrame) -> dict[str, list[str]]:
    """If a method had a `param_grid`, a column with the commonest choice for each gamma and method, and its count."""
    if "params" not in records or not records.params.any():
        return {}
    cells = []
    for _, choices in records.groupby(_ROW, sort=False).params:
        texts = (", ".join(f"{name}={value}" for name, value in params.items()) for params in choices)
        ((text, count),) = Counter(texts).most_common(1)
        cells.append(text and f"{text.replace('loss__', '')} ({count}/{len(choices)})")
    return {"most chosen": cells}


def mean_interval(differences: pd.Series, overlap: float = 0.0) -> tuple[float, float, float]:
    """The mean, and the ends of its t interval."""
    mean = differences.mean()
    count = len(differences)
    quantile = stats.t.ppf((1 + _CONFIDENCE) / 2, count - 1)  # NaN for one split
    half = quantile * differences.std(ddof=1) * math.sqrt(1 / count + overlap)
    return mean, mean - half, mean + half


def _numerals(numbers: pd.Series, style: str) -> list[str]:
    return ["" if math.isnan(number) else format(number, style) for number in numbers]


def _number_style(typical: float) -> str:
    """Three significant digits for a typical entry, with an exponent where it would otherwise take over seven."""
    size = abs(typical) if typical and math.isfinite(typical) else 1
    decimals = max(0, 2 - math.floor(math.log10(size)))
    return f".{decimals}f" if decimals <= 6 and size < 1e7 else ".2e"


def _error_cells(summary: pd.DataFrame, error: str, style: str) -> list[str]:
    means = summary[f"{error}_mean"]
    printed = means.map(lambda mean: float(format(mean, style)))
    is_least = printed == printed.groupby(summary.gamma).transform("min")
    texts = (f"{mean:{style}} ± {std:{style}}" for mean, std in zip(means, summary[f"{error}_std"], strict=True))
    return [Bold(text) if least else text for text, least in zip(texts, is_least, strict=True)]


def _difference_cells(summary: pd.DataFrame, error: str, style: str) -> list[str]:
    cells = []
    for method, *interval in summary[["method", f"{error}_difference", f"{error}_low", f"{error}_high"]].to_numpy():
        mean, low, high = (f"{number:+z{style}}" for number in interval)
        text = mean if math.isnan(interval[1]) else f"{mean} ({low}, {high})"
        cells.append("" if method == summary.method.iloc[0] else text)
    return cells


def write_table(columns: dict[str, Any], style: str, path: Destination, caption: str = "", label: str = "") -> str:
    """The text of a table, given the cells under each header. It is also written to any `path`."""
    text = format_table(list(columns), zip(*columns.values(), strict=True), style, caption=caption, label=label)
    if path is not None:
        with atomic_path(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\n")
    return text
