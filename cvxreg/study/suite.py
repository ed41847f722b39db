"""From the records of several data sets to error ratios, tests and tables. Nothing here fits a model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cvxreg.base.parameters import check_choice
from cvxreg.study.comparison import SQUARED, Destination, mean_interval, metric_of, most_chosen, write_table

_TIE = 1e-6  # errors this close, relatively, differ by a solver's last digits
_ZERO = 1e-12  # an error this small, of a standardised target, is rounding


@dataclass(frozen=True, eq=False)
class SuiteComparison:
    """Each method's error over a reference's, on several data sets. The parameters are also attributes.

    Parameters
    ----------
    records : DataFrame
        Those of a `Comparison` for each data set, with a column `dataset`.
    reference : str
        The method whose error divides the others'. For another, use ``dataclasses.replace``.
    loss : str, default "Squared()"
        The target loss, as it prints.
    error : {"robust", "clean"}, default "robust"
        Which error is compared.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = [("a", "old", 2.0), ("a", "new", 1.0), ("b", "old", 8.0), ("b", "new", 1.0)]
    >>> records = pd.DataFrame(rows, columns=["dataset", "method", "robust"]).assign(gamma=0.1)
    >>> SuiteComparison(records, "old").summary[["method", "ratio", "wins", "p_value"]]
      method  ratio  wins  p_value
    0    old   1.00     0      NaN
    1    new   0.25     2      0.5
    """

    records: pd.DataFrame
    reference: str
    loss: str = SQUARED
    error: str = "robust"

    def __post_init__(self) -> None:
        check_choice("reference", self.reference, tuple(self.records.method.unique()))
        check_choice("error", self.error, ("robust", "clean"))

    @property
    def ratios(self) -> pd.DataFrame:
        """The mean error over the reference's, with a row for each (gamma, method) and a column for each data set.

        Errors within a millionth of each other tie, at exactly 1. So do two below 1e-12, which count as 0. If only one
        is 0, the ratio is 0 or infinite.
        """
        rows = pd.MultiIndex.from_frame(self.records[["gamma", "method"]].drop_duplicates())
        means = self.records.pivot_table(self.error, rows.names, "dataset", sort=False).reindex(rows)
        errors = means.mask(means.abs() < _ZERO, 0.0)
        if not (errors >= 0).all(axis=None):
            raise ValueError(f"Ratios need every method's error on every data set, and no {self.loss} loss below 0.")
        reference = errors.loc[[(gamma, self.reference) for gamma, _ in errors.index]].to_numpy()
        return (errors / reference).mask(np.isclose(errors, reference, rtol=_TIE, atol=0), 1.0)

    @property
    @np.errstate(all="ignore")  # a ratio may be 0 or infinite
    def summary(self) -> pd.DataFrame:
        """A row for each `gamma` and `method`. Data sets are the independent units, and their splits are not.

        With d the logarithms of the `ratios` on K data sets, ``ratio`` is exp(mean(d)), and ``low`` and ``high`` are::

            exp(mean(d) -+ t_(K-1) std(d) / sqrt(K)),

        its 95% interval, which one data set does not give. ``wins`` counts d < 0, and ``losses`` d > 0. ``p_value`` is
        that of Wilcoxon's two-sided signed-rank test on the d that are not 0, with Holm's correction over the methods
        at one gamma. The reference has none.
        """
        rows = []
        for (gamma, method), d in np.log(self.ratios).iterrows():
            row = {"method": method, "gamma": gamma}
            row |= dict(zip(("ratio", "low", "high"), np.exp(mean_interval(d)), strict=True))
            p_value = stats.wilcoxon(d[d != 0]).pvalue if d.any() else 1.0
            rows.append(row | {"wins": (d < 0).sum(), "losses": (d > 0).sum(), "p_value": p_value})
        table = pd.DataFrame(rows)
        return table.assign(p_value=table[table.method != self.reference].groupby("gamma").p_value.transform(_holm))

    @property
    def caption(self) -> str:
        """What the tables' numbers are."""
        count = self.records.dataset.nunique()
        return (
            f"{self.error.title()} test {metric_of(self.loss)} over that of {self.reference} at attack radius gamma, "
            f"as the geometric mean over {count} data set{'s' * (count > 1)}, with its 95% interval. "
            "A win is a data set on which the ratio is below 1. "
            "p is from Wilcoxon's signed-rank test, with Holm's correction at each radius."
        )

    def to_markdown(self, path: Destination = None, *, caption: str | None = None) -> str:
        """The `summary` as a Markdown table, with the commonest choice from any `param_grid`.

        Parameters
        ----------
        path : path, optional
            Also write it to this file.
        caption : str, optional
            By default `caption`.

        Returns
        -------
        str
        """
        return write_table(self._columns(), "md", path, self.caption if caption is None else caption)

    def to_latex(self, path: Destination = None, *, caption: str | None = None, label: str = "tab:suite") -> str:
        """The table of `to_markdown` for a paper. It needs booktabs.

        Parameters
        ----------
        path : path, optional
            Also write it to this file.
        caption : str, optional
            Plain text, which is escaped. By default `caption`.
        label : str, default "tab:suite"
            What the paper refers to it by.

        Returns
        -------
        str
        """
        return write_table(self._columns(), "tex", path, self.caption if caption is None else caption, label)

    def _columns(self) -> dict[str, Any]:
        header = ["gamma", "method", "ratio", "95% interval", "wins", "losses", "p"]
        rows = []
        for row in self.summary.itertuples():
            interval = "" if math.isnan(row.low) else f"({row.low:.3f}, {row.high:.3f})"
            p = "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
            numbers = [f"{row.ratio:.3f}", interval, row.wins, row.losses, p]
            if row.method == self.reference:
                numbers = ["1", "", "", "", ""]
            rows.append([f"{row.gamma:.12g}", row.method, *numbers])
        return dict(zip(header, zip(*rows, strict=True), strict=True)) | most_chosen(self.records)


def _holm(p_values: pd.Series) -> pd.Series:
    """The k-th least of m is multiplied by m - k + 1, and raised to those before it."""
    ordered = p_values.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
