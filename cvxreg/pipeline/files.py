"""From a user's files to the rows that a table model takes, and to the model that is to be trained on them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cvxreg.base.parameters import normalised_weights
from cvxreg.datafits import PredictionDatafit
from cvxreg.datafits.check import check_formulas
from cvxreg.io import read_plink
from cvxreg.io.columns import column_names, labels_as_columns, row_name
from cvxreg.io.conventions import NO_CONVENTIONS, Conventions, conventions_of
from cvxreg.io.dataset import Dataset, Roles, read_outcomes, row_labels, training_table
from cvxreg.io.formats import Selection, read_rows
from cvxreg.io.lines import format_suffix
from cvxreg.io.names import Names, by_column, listing, lookalikes, name_key, note
from cvxreg.io.numerals import MissingCodes
from cvxreg.io.pairs import differences, measurements, refuse_other_order
from cvxreg.io.phenotypes import UNKNOWN, with_covariates, with_own_phenotypes, with_phenotypes, without_variants
from cvxreg.io.plink import SUFFIXES, plink_path
from cvxreg.io.tolerances import read_tolerances
from cvxreg.io.totals import refuse_totals
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.pipeline.table import TablePipeline
from cvxreg.preprocessing import Preprocessor
from cvxreg.uncertainty import Ellipsoid


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Begin a complaint with the name of the file that it is about, unless it names one already."""
    try:
        yield
    except ValueError as error:
        if hasattr(error, "path"):
            raise
        named = ValueError(f"{path}: {error}")
        vars(named)["path"] = path
        raise named from error


@dataclass(frozen=True, kw_only=True)
class Files:
    """Where the data is, and how to read it. docs/files.md describes each field, as the flag of that name."""

    data: Path
    phenotypes: Path | None = None
    covariates: Path | None = None
    paired: Sequence[Path] = ()
    tolerance: Sequence[Path | tuple[str, float]] = ()
    encoding: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    na_values: Sequence[str] = ()
    keep_na: Sequence[str] = ()
    missing: str = "refuse"

    def training_data(self, roles: Roles) -> Dataset:
        codes = MissingCodes.of(self.na_values)
        with reading(self.data):
            if self._is_plink():
                data = self._training_genotypes(roles, codes)
            else:
                text = [
                    name for name in (roles.id, roles.group, roles.order, *roles.ignore, *roles.categorical) if name
                ]
                frame = self._table(self.data, text, self.na_values)
                refuse_totals(frame)
                data = training_table(frame, roles, codes)
            labels = Names({*data.X.select_dtypes("category").columns, data.roles.group or ""})
            if others := [name for name in labels.split(self.keep_na) if labels.find(name) is None]:
                raise ValueError(f"`keep_na` names {listing(others)}, which is neither `categorical` nor the `group`.")
            with reading(self.data if self.covariates else self.phenotypes or self.data):
                data = data.complete(self.missing).grouped_by_id()
            if len(data.y) < 2:
                raise ValueError("It has only one row to train on.")
        return data

    def pipeline(
        self,
        data: Dataset,
        model: Any,
        *,
        standardize: bool = True,
        budget: Iterable[tuple[str, float]] = (),
        exact: Sequence[str] = (),
        bounds: Iterable[tuple[str, tuple[float, float]]] = (),
        positive: bool = False,
    ) -> TablePipeline:
        """The table model to train on `data`. Covariates are exact unless `budget` or `tolerance` names them."""
        self.check_target(data, model.loss)
        columns = data.X.columns.tolist()
        categorical = data.X.select_dtypes("category").columns.tolist()
        preprocessor = Preprocessor(categorical=categorical, missing=self.missing, na_values=self._feature_codes())
        pipeline = TablePipeline.of(preprocessor, model, roles=data.roles, standardized=standardize, positive=positive)
        pipeline.bounds = by_column(bounds, columns, "bounds")
        if self.paired:
            return pipeline.replace(ellipsoid=Ellipsoid.from_errors(self._paired_errors(data, exact)))
        if self.tolerance:
            return pipeline.replace(tolerances=self.tolerances(columns), has_tolerances=True)
        return pipeline.replace(factors=dict.fromkeys(data.covariates, 0.0) | by_column(budget, columns, "budget"))

    def check_target(self, data: Dataset, loss: Loss | None) -> None:
        """Refuse a target outside the loss's domain now, while its row can be named as the file has it."""
        if not isinstance(loss, PredictionLoss):
            return
        check_formulas(loss, data.y[data.weighted_rows])
        with reading(self.phenotypes or self.data):
            try:
                PredictionDatafit(loss, data.y, normalised_weights(data.weights, len(data.y)))
            except ValueError as error:
                message = re.sub(r"row (\d+)", lambda row: row_name(data.X.index, int(row[1])), str(error), count=1)
                raise ValueError(message) from error

    def new_data(self, pipeline: TablePipeline, asked: Roles, *, labelled: bool) -> Dataset:
        """Rows for a trained pipeline, with its roles but for those `asked`. If `labelled`, with target and weights."""
        roles = replace(pipeline.roles, **{name: value for name, value in vars(asked).items() if value is not None})
        if not labelled:
            roles = replace(roles, target=None, weight=None)
        genotypes = bool(pipeline[0].alleles_)
        with reading(self.data):
            if self._is_plink() != genotypes:
                kind = "PLINK genotypes, whose alleles it has to match" if genotypes else "a table"
                raise ValueError(f"The model was fitted to {kind}. Give it the same kind of file.")
            data = (self._new_genotypes if genotypes else self._new_table)(pipeline, roles, asked)
        with reading(self.phenotypes or self.data):
            return data.complete(pipeline[0].missing, features=False) if labelled else data

    def tolerances(self, columns: Sequence[str]) -> dict[str, float] | None:
        """The pairs and files of `tolerance`, under the names of these columns."""
        if self.tolerance and not columns:
            raise ValueError("The model has no column names, so `tolerance` cannot name any.")
        pairs: list[tuple[str, float]] = []
        for given in self.tolerance:
            if isinstance(given, Path):
                with reading(given):
                    pairs += read_tolerances(given, Names(columns), encoding=self.encoding, decimal=self.decimal)
            else:
                pairs.append(given)
        return by_column(pairs, columns, "tolerance") or None

    def _paired_errors(self, data: Dataset, exact: Sequence[str]) -> pd.DataFrame:
        """The differences between the paired tables, under the names of the features."""
        if "alleles" in data.X.attrs:
            raise ValueError("`paired` goes with tables of measurements, not with PLINK genotypes.")
        names = column_names(data.X)
        exact = [names.names[place] for place in names.require(names.split(exact))]
        numeric = data.X.select_dtypes(exclude="category").columns.tolist()
        features = [name for name in numeric if name not in exact]
        if not features:
            raise ValueError("`paired` needs a numeric feature that is not exact.")
        frames, tables = [], []
        for path in self.paired:
            with reading(path):
                frames.append(self._table(path, _all_but(features), self.na_values, data.conventions))
                refuse_totals(frames[-1])
                tables.append(measurements(frames[-1], data, features, MissingCodes.of(self.na_values), self.missing))
        if data.roles.id is None:
            refuse_other_order(frames[0], frames[1], numeric)
        return differences(tables[0], tables[1], data.roles.id)

    def _is_plink(self) -> bool:
        plink = format_suffix(plink_path(self.data)) in SUFFIXES
        if not plink and (self.phenotypes or self.covariates):
            name = "phenotypes" if self.phenotypes else "covariates"
            raise ValueError(f"`{name}` goes with PLINK files (.bed, .traw, .raw). A table holds its own columns.")
        return plink

    def _feature_codes(self) -> list[str]:
        return [*self.na_values, str(UNKNOWN)] if self.covariates else list(self.na_values)

    def _table(
        self, path: Path, text: Selection, na_values: Sequence[str] = (), conventions: Conventions = NO_CONVENTIONS
    ) -> pd.DataFrame:
        main = path == (self.phenotypes or self.covariates or self.data)  # the one that header_row and sheet are about
        header_row, sheet = (self.header_row, self.sheet) if main else (None, None)
        frame = read_rows(path, text, na_values, self.encoding, self.decimal, header_row, sheet, conventions)
        if self.keep_na:
            names = column_names(frame)
            for place in set(names.match(names.split(self.keep_na))) - {None}:
                frame.isetitem(place, frame.iloc[:, place].astype("category"))  # which states its own levels
        return frame

    def _genotypes(self, roles: Roles, asked: Roles, codes: MissingCodes, conventions: Conventions) -> Dataset:
        """The genotypes, with phenotypes if `roles` has a target."""
        encoding = None if self.phenotypes or self.covariates else self.encoding
        genotypes = read_plink(self.data, encoding=encoding, phenotypes=bool(roles.target) and not self.phenotypes)
        if roles.target is None:
            return Dataset(genotypes, None, roles=roles, ids=genotypes.index.to_numpy())
        if not self.phenotypes:
            return with_own_phenotypes(genotypes, roles, codes)
        with reading(self.phenotypes):
            table = self._table(self.phenotypes, _all_but([roles.target, roles.weight]), (), conventions)
            roles = _roles_in(labels_as_columns(table)[0], roles, asked, conventions.exact_names)
            return replace(with_phenotypes(genotypes, table, roles, codes), conventions=conventions_of(table))

    def _training_genotypes(self, roles: Roles, codes: MissingCodes) -> Dataset:
        data = self._genotypes(roles, roles, codes, NO_CONVENTIONS)
        if not self.covariates:
            if roles.categorical or roles.numeric:
                raise ValueError(
                    "`categorical` and `numeric` do not apply to variants, but to columns of `covariates`."
                )
            return replace(data, X=without_variants(data.X, roles.ignore, ()))
        with reading(self.covariates):
            table = self._table(self.covariates, _all_but(()))
        variants = without_variants(data.X, roles.ignore, list(table.columns))
        with reading(self.covariates):
            X = with_covariates(variants, table, roles, MissingCodes.of(self._feature_codes()))
        # What the cells of one table show of their mark says nothing about the other's.
        exact = {*data.conventions.exact_names, *lookalikes([*table.columns, *data.roles.outcomes])}
        return replace(data, X=X, conventions=Conventions(self.decimal, exact_names=sorted(exact)))

    def _new_genotypes(self, pipeline: TablePipeline, roles: Roles, asked: Roles) -> Dataset:
        preprocessor = pipeline[0]
        covariates = [name for name in pipeline.columns if name not in preprocessor.alleles_]
        if bool(covariates) != bool(self.covariates):
            raise ValueError(
                f"The model was fitted {'with' if covariates else 'without'} `covariates`. Use it likewise."
            )
        codes, conventions = MissingCodes.of(preprocessor.na_values), preprocessor._conventions
        data = self._genotypes(roles, asked, codes, conventions)
        if not self.covariates:
            return data
        with reading(self.covariates):
            table = self._table(self.covariates, _all_but(()), (), conventions)
            column_names(labels_as_columns(table)[0], conventions.exact_names).require(covariates)
            roles = replace(roles, categorical=list(preprocessor.levels_))
            return replace(data, X=with_covariates(data.X, table, roles, codes, covariates))

    def _new_table(self, pipeline: TablePipeline, roles: Roles, asked: Roles) -> Dataset:
        preprocessor = pipeline[0]
        numeric = [name for name in pipeline.columns if name not in preprocessor.levels_]
        text = _all_but([*numeric, roles.target, roles.weight]) if pipeline.columns else [roles.id] if roles.id else []
        frame = self._table(self.data, text, preprocessor.na_values, preprocessor._conventions)
        refuse_totals(frame, {level for levels in preprocessor.levels_.values() for level in levels})
        table, _ = labels_as_columns(frame)
        roles = _roles_in(table, roles, asked, preprocessor._conventions.exact_names)
        outcomes = read_outcomes(table, roles, MissingCodes.of(preprocessor.na_values))
        # A model that was fitted to a bare array knows its columns only by position.
        X = table if pipeline.columns else frame.drop(columns=[roles.id, *roles.outcomes], errors="ignore")
        return Dataset.of(roles, X, outcomes, row_labels(table, roles))


def _all_but(names: Iterable[str | None]) -> Callable[[str], bool]:
    keys = {name_key(name) for name in names if name}
    return lambda name: name_key(name) not in keys


def _roles_in(table: pd.DataFrame, roles: Roles, asked: Roles, exact: Sequence[str]) -> Roles:
    """The roles as the table spells them. It need not have training's ID and weights, unless they are `asked` for."""
    names = column_names(table, exact)
    if roles.id and not asked.id and names.find(roles.id) is None:
        note(f"There is no ID column {roles.id!r}, as there was in training.")
        roles = replace(roles, id=None)
    if roles.weight and not asked.weight and names.find(roles.weight) is None:
        note(f"There is no weight column {roles.weight!r}, so all rows count equally.")
        roles = replace(roles, weight=None)
    return roles.as_in(table, exact)
