"""From a user's files to the rows that a table model takes, and to the model that is to be trained on them."""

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
from cvxreg.io.columns import header_of, labels_as_columns, row_name
from cvxreg.io.conventions import NO_CONVENTIONS, Conventions
from cvxreg.io.dataset import Dataset, Roles, training_table
from cvxreg.io.formats import Selection, read_rows
from cvxreg.io.lines import format_suffix
from cvxreg.io.names import Names, by_column, listing, lookalikes, name_key
from cvxreg.io.numerals import MissingCodes
from cvxreg.io.pairs import differences, measurements, refuse_other_order
from cvxreg.io.phenotypes import UNKNOWN, with_covariates, with_own_phenotypes, with_phenotypes, without_variants
from cvxreg.io.plink import SUFFIXES, plink_path
from cvxreg.io.tolerances import read_tolerances
from cvxreg.io.totals import refuse_totals
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.losses.prediction import DomainError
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
    conventions: Conventions = NO_CONVENTIONS  # of the table that a model was trained on

    def training_data(self, roles: Roles) -> Dataset:
        with reading(self.data):
            if self._is_plink():
                data = self._training_genotypes(roles)
            else:
                keys = filter(None, (roles.id, roles.group, roles.order))
                frame = self._table(self.data, [*keys, *roles.ignore, *roles.categorical])
                refuse_totals(frame)
                data = training_table(frame, roles, self._codes)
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
            except DomainError as error:
                raise ValueError(error.naming(row_name(data.X.index, error.args[0]))) from error

    def new_data(self, pipeline: TablePipeline, asked: Roles, *, labelled: bool) -> Dataset:
        """Rows for a trained pipeline, with its roles but for those `asked`. If `labelled`, with target and weights."""
        preprocessor = pipeline[0]
        files = replace(self, na_values=preprocessor.na_values, conventions=preprocessor._conventions)
        given = {role: name for role, name in vars(asked).items() if name not in (None, ())}
        roles = replace(pipeline.roles, **given, optional=[role for role in ("id", "weight") if role not in given])
        if not labelled:
            roles = replace(roles, target=None, weight=None)
        with reading(self.data):
            if self._is_plink() != bool(preprocessor.alleles_):
                kind = "PLINK genotypes, whose alleles it has to match" if preprocessor.alleles_ else "a table"
                raise ValueError(f"The model was fitted to {kind}. Give it the same kind of file.")
            data = (files._new_genotypes if preprocessor.alleles_ else files._new_table)(pipeline, roles)
        with reading(self.phenotypes or self.data):
            return data.complete(preprocessor.missing, features=False) if labelled else data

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
        names = header_of(data.X)
        exact = names.spelt(names.split(exact))
        numeric = data.X.select_dtypes(exclude="category").columns.tolist()
        features = [name for name in numeric if name not in exact]
        if not features:
            raise ValueError("`paired` needs a numeric feature that is not exact.")
        frames, tables = [], []
        for path in self.paired:
            with reading(path):
                frames.append(replace(self, conventions=data.conventions)._table(path, _all_but(features)))
                refuse_totals(frames[-1])
                tables.append(measurements(frames[-1], data, features, self._codes, self.missing))
        if data.roles.id is None:
            refuse_other_order(frames[0], frames[1], numeric)
        return differences(tables[0], tables[1], data.roles.id)

    def _is_plink(self) -> bool:
        plink = format_suffix(plink_path(self.data)) in SUFFIXES
        if not plink and (self.phenotypes or self.covariates):
            name = "phenotypes" if self.phenotypes else "covariates"
            raise ValueError(f"`{name}` goes with PLINK files (.bed, .traw, .raw). A table holds its own columns.")
        return plink

    @property
    def _codes(self) -> MissingCodes:
        return MissingCodes.of(self.na_values)

    def _feature_codes(self) -> list[str]:
        return [*self.na_values, str(UNKNOWN)] if self.covariates else list(self.na_values)

    def _table(self, path: Path, text: Selection) -> pd.DataFrame:
        main = path == (self.phenotypes or self.covariates or self.data)  # the one that header_row and sheet are about
        header_row, sheet = (self.header_row, self.sheet) if main else (None, None)
        frame = read_rows(path, text, self.na_values, self.encoding, self.decimal, header_row, sheet, self.conventions)
        if self.keep_na:
            names = header_of(frame)
            for place in set(names.match(names.split(self.keep_na))) - {None}:
                frame.isetitem(place, frame.iloc[:, place].astype("category"))  # which states its own levels
        return frame

    def _genotypes(self, roles: Roles) -> Dataset:
        """The genotypes, with phenotypes if `roles` has a target."""
        encoding = None if self.phenotypes or self.covariates else self.encoding
        genotypes = read_plink(self.data, encoding=encoding, phenotypes=bool(roles.target) and not self.phenotypes)
        if roles.target is None:
            return Dataset(genotypes, None, roles=roles, ids=genotypes.index.to_numpy())
        if not self.phenotypes:
            return with_own_phenotypes(genotypes, roles, self._codes)
        with reading(self.phenotypes):
            table = self._table(self.phenotypes, _all_but(roles.measured))
            return with_phenotypes(genotypes, table, roles, self._codes, self.conventions.exact_names)

    def _training_genotypes(self, roles: Roles) -> Dataset:
        data = self._genotypes(roles)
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

    def _new_genotypes(self, pipeline: TablePipeline, roles: Roles) -> Dataset:
        preprocessor = pipeline[0]
        covariates = [name for name in pipeline.columns if name not in preprocessor.alleles_]
        if bool(covariates) != bool(self.covariates):
            fitted = "with" if covariates else "without"
            raise ValueError(f"The model was fitted {fitted} `covariates`. Use it likewise.")
        data = self._genotypes(roles)
        if not self.covariates:
            return data
        with reading(self.covariates):
            table = self._table(self.covariates, _all_but(()))
            header_of(labels_as_columns(table)[0], self.conventions.exact_names).require(covariates)
            roles = replace(roles, categorical=list(preprocessor.levels_))
            return replace(data, X=with_covariates(data.X, table, roles, self._codes, covariates))

    def _new_table(self, pipeline: TablePipeline, roles: Roles) -> Dataset:
        levels = pipeline[0].levels_
        numeric = [*roles.measured, *(name for name in pipeline.columns if name not in levels)]
        frame = self._table(self.data, _all_but(numeric) if pipeline.columns else filter(None, [roles.id]))
        refuse_totals(frame, set().union(*levels.values()))
        table, _ = labels_as_columns(frame)
        data = Dataset.of(table, roles.as_in(table, self.conventions.exact_names), self._codes)
        if pipeline.columns:
            return data
        # A model that was fitted to a bare array knows its columns only by position.
        return replace(data, X=frame.drop(columns=[data.roles.id, *data.roles.outcomes], errors="ignore"))


def _all_but(names: Iterable[str]) -> Callable[[str], bool]:
    keys = set(map(name_key, names))
    return lambda name: name_key(name) not in keys
