"""A table's columns sorted by their roles: features, target, weights and groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cvxreg.base.rows import Rows
from cvxreg.io.columns import SAMPLE, as_numbers, as_text, cell_name, header_of, labels_as_columns
from cvxreg.io.conventions import NO_CONVENTIONS, Conventions, conventions_of
from cvxreg.io.levels import checked_categories
from cvxreg.io.limits import SINGLE_PRECISION_FROM
from cvxreg.io.missing import note_missing_calls, usable_rows
from cvxreg.io.names import counted, listing, note, repeated
from cvxreg.io.numerals import MissingCodes
from cvxreg.io.order import ranks

_ADVICE = "Name a column of text in `categorical` to use it, `id` to label the rows with it, or `ignore`."
_ABSENT = {
    "id": "There is no ID column {!r}, as there was in training.",
    "weight": "There is no weight column {!r}, so all rows count equally.",
}
_SHORTEST_SERIES = 10  # rows from which whole numbers can pass for serial ones


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Which columns are what. Every column with no role is a numeric feature."""

    target: str | None = None
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    order: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    case_control: bool | None = None  # whether a PLINK phenotype of 0 is missing; None leaves it to the values
    date_format: str | None = None  # of the column `order`, as for strptime
    numeric: Sequence[str] = ()  # features, whatever else they look like
    optional: Sequence[str] = ()  # of "id" and "weight", those that come from training, which a new table may lack

    @property
    def split_by(self) -> str | None:
        return "group" if self.group else "order" if self.order else None

    @property
    def measured(self) -> list[str]:
        return [name for name in (self.target, self.weight) if name]

    @property
    def outcomes(self) -> list[str]:
        """The columns that a row must have to be trained on."""
        return [name for name in (*self.measured, self.group or self.order) if name]

    def as_in(self, table: pd.DataFrame, exact: Sequence[str] = ()) -> Self:
        """These roles with each single column spelt as in the table, which must have it unless it is `optional`."""
        names = header_of(table, exact)
        given = {role: name for role in ("target", "id", "weight", "group", "order") if (name := vars(self)[role])}
        spelt: dict[str, Any] = {
            role: None for role in self.optional if role in given and names.find(given[role]) is None
        }
        for role in spelt:
            note(_ABSENT[role].format(given.pop(role)))
        spelt.update(zip(given, names.spelt(list(given.values())), strict=True))
        return replace(self, **spelt)


@dataclass(frozen=True, kw_only=True)
class Dataset(Rows):
    """Rows in the file's units, with X a DataFrame. `groups` are whole numbers: a row's group, or its rank in order."""

    roles: Roles
    ids: Any = None
    conventions: Conventions = NO_CONVENTIONS

    @classmethod
    def of(cls, table: pd.DataFrame, roles: Roles, codes: MissingCodes) -> Self:
        """The table's outcomes, with NaN for missing values, and its IDs. `roles` is spelt as in it. X is all of it."""
        if twice := repeated(roles.outcomes):
            raise ValueError(f"{listing(twice)} can have only one role: target, weight, group or order.")
        numbers = as_numbers(table[roles.measured], codes)
        y, weights = (numbers[name].to_numpy(dtype=float) if name else None for name in (roles.target, roles.weight))
        if weights is not None and (weights < 0).any():
            row = np.argmax(weights < 0).item()
            raise ValueError(f"{cell_name(table.index, row, roles.weight)}: the weight {weights[row]:g} is negative.")
        groups = ranks(table[roles.order], codes, roles.date_format) if roles.order else None
        if roles.group:
            groups = _group_numbers(table[roles.group])
        ids = np.array(as_text(table[roles.id]), dtype=object) if roles.id in table else None
        return cls(table, y, weights, groups, roles=roles, ids=ids)

    def take(self, positions: Any) -> Self:
        rows = Rows(self.X, self.y, self.weights, self.groups).take(positions)
        return replace(self, **vars(rows), ids=None if self.ids is None else self.ids[positions])

    @property
    def weighted_rows(self) -> np.ndarray:
        """The positions of the rows that count."""
        return np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def id_name(self) -> str | None:
        return SAMPLE if "alleles" in self.X.attrs else self.roles.id

    @property
    def covariates(self) -> list[str]:
        """The features beside genotypes."""
        variants = self.X.attrs.get("alleles")
        return [name for name in self.X.columns.tolist() if name not in variants] if variants else []

    def complete(self, missing: str, *, features: bool = True) -> Self:
        """The rows that the policy `missing` keeps. Without `features`, those are left to a fitted Preprocessor."""
        arrays = [values for values in (self.y, self.weights, self.groups) if values is not None]
        holes = pd.DataFrame(np.isnan(np.column_stack(arrays)), self.X.index, self.roles.outcomes)
        genotypes = "alleles" in self.X.attrs
        if features:
            holes = pd.concat([holes, (self.X[self.covariates] if genotypes else self.X).isna()], axis=1)
        usable = usable_rows(holes, missing, vital=len(arrays))
        data = self if usable.all() else self.take(np.flatnonzero(usable))
        if features and genotypes:
            calls = data.X.iloc[:, : data.X.shape[1] - len(data.covariates)]
            note_missing_calls(int(np.count_nonzero(calls.isna())), calls.size)
            if calls.size >= SINGLE_PRECISION_FROM:
                note(
                    "So many calls are fitted in single precision: the duality gap is for features rounded to 7 digits."
                )
        return data

    def grouped_by_id(self) -> Self:
        """Rows that share an ID are one sample, which no split may divide: they are a group, or lie within one."""
        if self.ids is None or not repeated(self.ids):
            return self
        name = self.id_name
        if (empty := np.flatnonzero(self.ids == "")).size:
            raise ValueError(
                f"{cell_name(self.X.index, empty[0], name)}: the ID is empty, so the row could belong to any sample. "
                "Fill it in, or name the column in `ignore` and not in `id`."
            )
        if self.groups is None:
            groups = _group_numbers(pd.Series(self.ids, name=name, dtype="category"))
            note(f"{name!r} repeats, so it groups the rows into {counted(len(set(groups)), 'sample')}.")
            return replace(self, roles=replace(self.roles, group=name), groups=groups)
        spans = pd.Series(self.groups).groupby(self.ids).nunique()
        if divided := spans.index[spans > 1].tolist():
            raise ValueError(
                f"The ID {listing(divided)} has several values of {self.roles.group or self.roles.order!r}, so a split "
                f"could train and test on one sample. Leave out `{self.roles.split_by}` to split by ID or, if such "
                f"rows do count as new, name {name!r} in `ignore` and not in `id`."
            )
        return self


def training_table(frame: pd.DataFrame, roles: Roles, codes: MissingCodes) -> Dataset:
    """Sort a table's columns by their roles, and check that each holds what its role needs."""
    table, n_labels = labels_as_columns(frame)
    roles = roles.as_in(table)
    names = header_of(table)
    ignored, categorical, numeric = (
        set(names.spelt(names.split(given))) for given in (roles.ignore, roles.categorical, roles.numeric)
    )
    named = categorical | numeric
    # A column may label the rows and also group or order them. One that only does the latter may have any other role.
    labelling = ({roles.group, roles.order} - named - ignored) | {roles.id}
    taken = [*roles.measured, *filter(None, labelling), *ignored]
    if clash := repeated([*taken, *categorical, *numeric]):
        raise ValueError(
            f"{listing(clash)} can have only one role: target, ID, weight, numeric, categorical or ignored."
        )
    is_feature = ~table.columns.isin(taken)
    is_index = is_feature & (np.arange(table.shape[1]) < n_labels) & ~table.columns.isin(named)
    if is_index.any():
        note(f"Left out the index column {listing(list(table.columns[is_index]))}.")
    if not (is_feature := is_feature & ~is_index).any():
        raise ValueError("No column is left to be a feature.")
    data = Dataset.of(table, roles, codes)
    X = read_features(table.loc[:, is_feature], categorical, numeric, codes)
    return replace(data, X=X, conventions=conventions_of(table))


def read_features(
    table: pd.DataFrame, categorical: Collection[str], numeric: Collection[str], codes: MissingCodes
) -> pd.DataFrame:
    """Numbers as floats, and categories with all their levels, which any subset of the rows then keeps."""
    header_of(table).require(table.columns.tolist())  # refuses a name that two columns share
    numbers = as_numbers(table.drop(columns=list(categorical)), codes, advice=_ADVICE)
    _refuse_serial_numbers(numbers, numeric)
    categories = {name: checked_categories(table[name], codes) for name in table if name in categorical}
    for name, column in categories.items():
        note(f"{name!r} has {counted(len(column.categories), 'level')}: {listing(list(column.categories), most=8)}.")
    return pd.concat([numbers, pd.DataFrame(categories, table.index)], axis=1)[table.columns] if categories else numbers


def _group_numbers(column: pd.Series) -> np.ndarray:
    codes = checked_categories(column).codes
    return np.where(codes < 0, np.nan, codes)


def _refuse_serial_numbers(numbers: pd.DataFrame, numeric: Collection[str]) -> None:
    """A numeric ID passes for a feature, and in a sorted file it predicts the target.

    Serial numbers are n different whole numbers that skip at most n - 10 others. Measurements so dense would repeat.
    """
    counts = numbers.count()
    skipped = numbers.max() - numbers.min() + 1 - counts
    for name in numbers.columns[(skipped >= 0) & (skipped <= counts - _SHORTEST_SERIES)]:
        values = numbers[name].dropna()
        if name not in numeric and values.is_unique and (values % 1 == 0).all():
            raise ValueError(
                f"{name!r} looks like a serial number: it runs from {values.min():.0f} to {values.max():.0f} and never "
                "repeats. Name it in `id` or `ignore` or, if it is a feature such as a year or a dose, in `numeric`."
            )
