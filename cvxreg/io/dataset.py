"""A table's columns sorted by their roles: features, target, weights and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cvxreg.io.columns import (
    SAMPLE,
    as_categories,
    as_numbers,
    as_text,
    cell_name,
    column_names,
    labels_as_columns,
)
from cvxreg.io.conventions import NO_CONVENTIONS, Conventions, conventions_of
from cvxreg.io.levels import learn_levels
from cvxreg.io.limits import SINGLE_PRECISION_FROM
from cvxreg.io.missing import note_missing_calls, usable_rows
from cvxreg.io.names import counted, listing, note, repeated
from cvxreg.io.numerals import MissingCodes
from cvxreg.io.order import ranks
from cvxreg.study.rows import Rows

_ADVICE = "Name a column of text in `categorical` to use it, `id` to label the rows with it, or `ignore`."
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

    @property
    def split_by(self) -> str | None:
        return "group" if self.group else "order" if self.order else None

    @property
    def outcomes(self) -> list[str]:
        """The columns that a row must have to be trained on."""
        return [name for name in (self.target, self.weight, self.group or self.order) if name]

    def as_in(self, table: pd.DataFrame, exact: Sequence[str] = ()) -> Self:
        """These roles with each single column spelt as in the table, which must have it."""
        names = column_names(table, exact)
        given = {role: name for role in ("target", "id", "weight", "group", "order") if (name := vars(self)[role])}
        places = names.require(list(given.values()))
        spelt: dict[str, Any] = {role: names.names[place] for role, place in zip(given, places, strict=True)}
        return replace(self, **spelt)


@dataclass(frozen=True, kw_only=True)
class Dataset(Rows):
    """Rows in the file's units, with X a DataFrame. `groups` are whole numbers: a row's group, or its rank in order."""

    roles: Roles
    ids: Any = None
    conventions: Conventions = NO_CONVENTIONS

    @classmethod
    def of(
        cls, roles: Roles, X: pd.DataFrame, outcomes: pd.DataFrame, ids: Any, conventions: Conventions = NO_CONVENTIONS
    ) -> Self:
        """`outcomes` is from `read_outcomes`."""
        names = (roles.target, roles.weight, roles.group or roles.order)
        y, weights, groups = (None if name is None else outcomes[name].to_numpy() for name in names)
        return cls(X, y, weights, groups, roles=roles, ids=ids, conventions=conventions)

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
            ids = pd.Series(self.ids, name=name, dtype="category")
            learn_levels(ids, MissingCodes())  # "S1" and "s1" would land on both sides of a split
            note(f"{name!r} repeats, so it groups the rows into {counted(ids.nunique(), 'sample')}.")
            return replace(self, roles=replace(self.roles, group=name), groups=ids.cat.codes.to_numpy(dtype=float))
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
    names = column_names(table)
    ignored, categorical, numeric = (
        set(names.require(names.split(given))) for given in (roles.ignore, roles.categorical, roles.numeric)
    )
    measured = names.require([name for name in (roles.target, roles.weight) if name])
    # A column may label the rows and also group or order them, and so may one that is named as a feature.
    labelling = set(names.require([name for name in (roles.id, roles.group, roles.order) if name]))
    splitting = set(names.require([name for name in (roles.group, roles.order) if name and name != roles.id]))
    labelling -= splitting & (categorical | numeric | ignored)
    if clash := repeated(names.names[place] for place in (*measured, *labelling, *ignored, *categorical, *numeric)):
        raise ValueError(
            f"{listing(clash)} can have only one role: target, ID, weight, numeric, categorical or ignored."
        )
    taken = {*measured, *labelling, *ignored}
    if labels := [place for place in range(n_labels) if place not in taken | categorical | numeric]:
        taken.update(labels)
        note(f"Left out the index column {listing([names.names[place] for place in labels])}.")
    features = [place for place in range(table.shape[1]) if place not in taken]
    if not features:
        raise ValueError("No column is left to be a feature.")
    outcomes = read_outcomes(table, roles, codes)
    X = read_features(table.iloc[:, features], [names.names[place] for place in sorted(categorical)], codes)
    refuse_serial_numbers(X, [names.names[place] for place in numeric])
    return Dataset.of(roles, X, outcomes, row_labels(table, roles), conventions_of(table))


def row_labels(table: pd.DataFrame, roles: Roles) -> np.ndarray | None:
    return None if roles.id is None else np.array(as_text(table[roles.id]), dtype=object)


def read_features(table: pd.DataFrame, categorical: Sequence[str], codes: MissingCodes) -> pd.DataFrame:
    """Numbers as floats, and categories with all their levels, which any subset of the rows then keeps."""
    column_names(table).require(table.columns.tolist())  # refuses a name that two columns share
    features = as_numbers(table.drop(columns=list(categorical)), codes, advice=_ADVICE)
    for name in sorted(categorical, key=table.columns.get_loc):
        levels = learn_levels(table[name], codes)
        note(f"{name!r} has {counted(len(levels), 'level')}: {listing(levels, most=8)}.")
    if not categorical:
        return features
    categories = pd.DataFrame({name: as_categories(table[name], codes) for name in categorical}, table.index)
    return pd.concat([features, categories], axis=1)[table.columns]


def read_outcomes(table: pd.DataFrame, roles: Roles, codes: MissingCodes) -> pd.DataFrame:
    """The columns `roles.outcomes` as floats, with NaN for missing values. `roles` is spelt as in the table."""
    if twice := repeated(roles.outcomes):
        raise ValueError(f"{listing(twice)} can have only one role: target, weight, group or order.")
    outcomes = as_numbers(table[[name for name in (roles.target, roles.weight) if name]], codes).astype(float)
    if roles.weight and (negative := np.flatnonzero(outcomes[roles.weight] < 0)).size:
        weight = outcomes[roles.weight].iloc[negative[0]]
        raise ValueError(f"{cell_name(table.index, negative[0], roles.weight)}: the weight {weight:g} is negative.")
    if roles.group:
        learn_levels(table[roles.group], MissingCodes())  # "Site A" and "site a" would land on both sides of a split
        groups = as_categories(table[roles.group]).codes
        outcomes[roles.group] = np.where(groups < 0, np.nan, groups)
    elif roles.order:
        outcomes[roles.order] = ranks(table[roles.order], codes, roles.date_format)
    return outcomes


def refuse_serial_numbers(X: pd.DataFrame, numeric: Sequence[str]) -> None:
    """A numeric ID passes for a feature, and in a sorted file it predicts the target.

    Serial numbers are n different whole numbers that skip at most n - 10 others. Measurements so dense would repeat.
    """
    numbers = X.select_dtypes(exclude="category")
    counts = numbers.count()
    skipped = numbers.max() - numbers.min() + 1 - counts
    for name in numbers.columns[(skipped >= 0) & (skipped <= counts - _SHORTEST_SERIES)]:
        values = numbers[name].dropna()
        if name not in numeric and values.is_unique and (values % 1 == 0).all():
            raise ValueError(
                f"{name!r} looks like a serial number: it runs from {values.min():.0f} to {values.max():.0f} and never "
                "repeats. Name it in `id` or `ignore` or, if it is a feature such as a year or a dose, in `numeric`."
            )
