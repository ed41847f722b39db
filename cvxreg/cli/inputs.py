"""Read what the command line names: data to train on, data to apply a model to, tolerances and pairs."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cvxreg.cli.messages import noting, reading
from cvxreg.io import read_plink
from cvxreg.io.columns import column_names, labels_as_columns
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
from cvxreg.model_file import load_pipeline
from cvxreg.pipeline.table import TablePipeline

_DECIMAL = {"point": ".", "comma": ",", None: None}


def training_data(options: Namespace) -> Dataset:
    names = (options.target, options.id, options.weight, options.group, options.order)
    case_control = False if options.quantitative else None
    roles = Roles(*names, options.ignore, options.categorical, case_control, options.date_format, options.numeric)
    if options.date_format and not options.order:
        raise ValueError("--date-format needs --order.")
    if options.exact and not options.paired:
        raise ValueError("--exact needs --paired. Otherwise --budget COLUMN=0 makes a column exact.")
    codes = MissingCodes.of(options.na_values)
    with reading(options.data):
        if _is_plink(options):
            data = _training_genotypes(options, roles, codes)
        else:
            text = [name for name in (roles.id, roles.group, roles.order, *roles.ignore, *roles.categorical) if name]
            frame = _read_table(options.data, options, text, options.na_values)
            refuse_totals(frame)
            data = training_table(frame, roles, codes)
        if options.keep_na:
            _check_keep_na(options, data)
        with reading(options.data if options.covariates else options.phenotypes or options.data):
            data = data.complete(options.missing or "refuse").grouped_by_id()
        if len(data.y) < 2:
            raise ValueError("It has only one row to train on.")
    return data


def missing_codes(options: Namespace) -> list[str]:
    """The codes that the features may hold."""
    return [*options.na_values, str(UNKNOWN)] if options.covariates else options.na_values


def saved_pipeline(options: Namespace) -> TablePipeline:
    """The model file's pipeline, with the options that change how it reads rows."""
    pipeline = load_pipeline(options.model)
    preprocessor = pipeline[0]
    preprocessor.set_params(
        missing=options.missing or preprocessor.missing,
        unseen_levels=options.unseen_levels,
        na_values=[*preprocessor.na_values, *options.na_values],
    )
    return pipeline


def new_data(options: Namespace, pipeline: TablePipeline, *, labelled: bool) -> Dataset:
    """Rows for the pipeline. If `labelled`, with the target and, if the file has them, weights."""
    roles = replace(pipeline.training.roles, id=options.id or pipeline.training.roles.id)
    if labelled:
        roles = replace(roles, target=options.target or roles.target, weight=options.weight or roles.weight)
        roles = replace(roles, case_control=False) if options.quantitative else roles
    else:
        roles = replace(roles, target=None, weight=None)
    genotypes = bool(pipeline[0].alleles_)
    if _is_plink(options) != genotypes:
        kind = "PLINK genotypes, whose alleles it has to match" if genotypes else "a table"
        raise ValueError(f"The model was fitted to {kind}. Give it the same kind of file.")
    data = (_new_genotypes if genotypes else _new_table)(options, pipeline, roles)
    with reading(options.phenotypes or options.data):
        return data.complete(pipeline[0].missing, features=False) if labelled else data


def tolerances(options: Namespace, columns: Sequence[str]) -> dict[str, float] | None:
    """The pairs and files of --tolerance, under the names of these columns."""
    if options.tolerance and not columns:
        raise ValueError("The model has no column names, so --tolerance cannot name any.")
    pairs: list[tuple[str, float]] = []
    for given in options.tolerance:
        if isinstance(given, Path):
            with reading(given):
                decimal = _DECIMAL[options.decimal]
                pairs += read_tolerances(given, Names(columns), encoding=options.encoding, decimal=decimal)
        else:
            pairs.append(given)
    with noting():
        return by_column(pairs, columns, "tolerance") or None


def paired_errors(options: Namespace, data: Dataset) -> pd.DataFrame:
    """The differences between the tables of --paired, under the names of the features."""
    if "alleles" in data.X.attrs:
        raise ValueError("--paired goes with tables of measurements, not with PLINK genotypes.")
    names = column_names(data.X)
    exact = {names.names[place] for place in names.require(names.split(options.exact))}
    features = [name for name in data.numeric_features if name not in exact]
    if not features:
        raise ValueError("--paired needs a numeric feature that is not exact.")
    text = _all_but(features)
    codes = MissingCodes.of(options.na_values)
    decimal = _DECIMAL[options.decimal]
    frames, tables = [], []
    for path in options.paired:
        header_row, sheet = (options.header_row, options.sheet) if path == options.data else (None, None)
        with reading(path):
            frame = read_rows(
                path, text, options.na_values, options.encoding, decimal, header_row, sheet, data.conventions
            )
            refuse_totals(frame)
            frames.append(frame)
            tables.append(measurements(frame, data, features, codes, options.missing or "refuse"))
    if data.roles.id is None:
        refuse_other_order(frames[0], frames[1], data.numeric_features)
    with noting():
        return differences(tables[0], tables[1], data.roles.id)


def _is_plink(options: Namespace) -> bool:
    if format_suffix(plink_path(options.data)) in SUFFIXES:
        return True
    for name in ("phenotypes", "covariates"):
        if getattr(options, name):
            raise ValueError(f"--{name} goes with PLINK files (.bed, .traw, .raw). A table holds its own columns.")
    return False


def _read_table(
    path: Path,
    options: Namespace,
    text: Selection,
    na_values: Sequence[str] = (),
    conventions: Conventions = NO_CONVENTIONS,
) -> pd.DataFrame:
    main = path == options.phenotypes or not options.phenotypes  # the one table that --header-row and --sheet are about
    header_row, sheet = (options.header_row, options.sheet) if main else (None, None)
    decimal = _DECIMAL[options.decimal]
    frame = read_rows(path, text, na_values, options.encoding, decimal, header_row, sheet, conventions)
    if options.keep_na:
        names = column_names(frame)
        for place in names.match(names.split(options.keep_na)):
            if place is not None:
                frame.isetitem(place, frame.iloc[:, place].astype("category"))  # which states its own levels
    return frame


def _check_keep_na(options: Namespace, data: Dataset) -> None:
    columns = Names({*data.X.select_dtypes("category").columns, data.roles.group or ""})
    others = [name for name in columns.split(options.keep_na) if columns.find(name) is None]
    if others:
        raise ValueError(f"--keep-na names {listing(others)}, which is neither --categorical nor the --group.")


def _all_but(names: Iterable[str | None]) -> Callable[[str], bool]:
    keys = {name_key(name) for name in names if name}
    return lambda name: name_key(name) not in keys


def _genotypes(options: Namespace, roles: Roles, codes: MissingCodes, conventions: Conventions) -> Dataset:
    """The genotypes, with phenotypes if `roles` has a target."""
    own = roles.target is not None and not options.phenotypes
    encoding = None if options.phenotypes or options.covariates else options.encoding
    genotypes = read_plink(options.data, encoding=encoding, phenotypes=own)
    if roles.target is None:
        return Dataset(roles, genotypes, None, ids=genotypes.index.to_numpy())
    if own:
        return with_own_phenotypes(genotypes, roles, codes)
    with reading(options.phenotypes):
        table = _read_table(options.phenotypes, options, _all_but([roles.target, roles.weight]), (), conventions)
        exact = conventions.exact_names
        roles = _without_absent(roles, table, options, exact).as_in(labels_as_columns(table)[0], exact)
        return replace(with_phenotypes(genotypes, table, roles, codes), conventions=conventions_of(table))


def _training_genotypes(options: Namespace, roles: Roles, codes: MissingCodes) -> Dataset:
    data = _genotypes(options, roles, codes, NO_CONVENTIONS)
    if not options.covariates:
        if roles.categorical or roles.numeric:
            raise ValueError("--categorical and --numeric do not apply to variants, but to columns of --covariates.")
        return replace(data, X=without_variants(data.X, roles.ignore, ()))
    with reading(options.covariates):
        table = _read_table(options.covariates, options, _all_but(()))
    variants = without_variants(data.X, roles.ignore, list(table.columns))
    with reading(options.covariates):
        X = with_covariates(variants, table, roles, MissingCodes.of(missing_codes(options)))
    # What the cells of one table show of their mark says nothing about the other's.
    exact = {*data.conventions.exact_names, *lookalikes([*table.columns, *data.roles.outcomes])}
    return replace(data, X=X, conventions=Conventions(_DECIMAL[options.decimal], exact_names=sorted(exact)))


def _new_genotypes(options: Namespace, pipeline: TablePipeline, roles: Roles) -> Dataset:
    preprocessor = pipeline[0]
    covariates = [name for name in preprocessor.feature_names_in_ if name not in preprocessor.alleles_]
    if bool(covariates) != bool(options.covariates):
        raise ValueError(f"The model was fitted {'with' if covariates else 'without'} --covariates. Use it likewise.")
    codes = MissingCodes.of(preprocessor.na_values)
    conventions = preprocessor._conventions
    data = _genotypes(options, roles, codes, conventions)
    if not covariates:
        return data
    with reading(options.covariates):
        table = _read_table(options.covariates, options, _all_but(()), (), conventions)
        column_names(labels_as_columns(table)[0], conventions.exact_names).require(covariates)
        roles = replace(roles, categorical=list(preprocessor.levels_))
        return replace(data, X=with_covariates(data.X, table, roles, codes, covariates))


def _new_table(options: Namespace, pipeline: TablePipeline, roles: Roles) -> Dataset:
    preprocessor = pipeline[0]
    columns = list(getattr(preprocessor, "feature_names_in_", []))
    numeric = [name for name in columns if name not in preprocessor.levels_]
    text = _all_but([*numeric, roles.target, roles.weight]) if columns else [roles.id] if roles.id else []
    frame = _read_table(options.data, options, text, preprocessor.na_values, preprocessor._conventions)
    refuse_totals(frame, {level for levels in preprocessor.levels_.values() for level in levels})
    table, _ = labels_as_columns(frame)
    exact = preprocessor._conventions.exact_names
    roles = _without_absent(roles, frame, options, exact).as_in(table, exact)
    outcomes = read_outcomes(table, roles, MissingCodes.of(preprocessor.na_values))
    # A model that was fitted to a bare array knows its columns only by position.
    X = table if columns else frame.drop(columns=[roles.id, *roles.outcomes], errors="ignore")
    return Dataset.of(roles, X, outcomes, row_labels(table, roles))


def _without_absent(roles: Roles, frame: pd.DataFrame, options: Namespace, exact: Sequence[str]) -> Roles:
    """New data need not have the training data's ID and weights, unless an option asks for them."""
    names = column_names(labels_as_columns(frame)[0], exact)
    if roles.id and not options.id and names.find(roles.id) is None:
        note(f"There is no ID column {roles.id!r}, as there was in training.")
        roles = replace(roles, id=None)
    if roles.weight and not options.weight and names.find(roles.weight) is None:
        note(f"There is no weight column {roles.weight!r}, so all rows count equally.")
        roles = replace(roles, weight=None)
    return roles
