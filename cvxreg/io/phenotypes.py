"""Join phenotypes and covariates to genotypes, with PLINK's codes for missing values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvxreg.io.alleles import refuse_shared_ids
from cvxreg.io.columns import NO_LEVEL_TEXTS, as_numbers, header_of, labels_as_columns
from cvxreg.io.conventions import conventions_of
from cvxreg.io.dataset import Dataset, Roles, read_features
from cvxreg.io.names import Names, counted, listing, note
from cvxreg.io.numerals import MissingCodes
from cvxreg.io.samples import FAMILY, INDIVIDUAL, sample_rows

UNKNOWN = -9  # PLINK's code for a missing phenotype or covariate


def with_phenotypes(
    genotypes: pd.DataFrame, frame: pd.DataFrame, roles: Roles, codes: MissingCodes, exact: Sequence[str]
) -> Dataset:
    """The samples that have a row in a table of phenotypes. The names in `exact` match only as they are spelt."""
    table, n_labels = labels_as_columns(_with_plink_categories(frame))
    roles = roles.as_in(table, exact)
    rows, _ = sample_rows(genotypes, table, n_labels, roles.id, roles.measured, kind="phenotype")
    data = replace(Dataset.of(table, roles, codes).take(list(rows.values())), conventions=conventions_of(frame))
    return _on_genotypes(data, genotypes if len(rows) == len(genotypes) else genotypes.iloc[list(rows)])


def with_own_phenotypes(frame: pd.DataFrame, roles: Roles, codes: MissingCodes) -> Dataset:
    """The samples of `read_plink(..., phenotypes=True)`, with the target from their .fam or .raw file."""
    n_variants = np.count_nonzero([dtype.kind == "f" for dtype in frame.dtypes])
    own = frame.iloc[:, n_variants:]
    if absent := [name for name in roles.outcomes if header_of(own).find(name) is None]:
        hint = " `target='PHENOTYPE'` takes the phenotype in the PLINK files."
        hint = hint if own.shape[1] and roles.target in absent else ""
        raise ValueError(f"Pass `phenotypes`, a table of sample IDs and {listing(absent)}.{hint}")
    roles = replace(replace(roles, id=None).as_in(own), id=roles.id)
    return _on_genotypes(Dataset.of(own, roles, codes), frame.iloc[:, :n_variants])


def _on_genotypes(data: Dataset, genotypes: pd.DataFrame) -> Dataset:
    """The outcomes of `data` for these samples, with PLINK's codes read as missing."""
    unknown = data.y == UNKNOWN
    if unknown.all():
        raise ValueError("Every phenotype is -9, PLINK's code for missing. Pass `phenotypes` with real ones.")
    if unknown.any():
        note(f"Read {counted(int(unknown.sum()), 'phenotype')} of -9 as missing, as PLINK does.")
    case_control = data.roles.case_control
    if case_control is None:  # with only 0 and 1, or 0 and 2, nothing would be left to predict
        case_control = set(data.y[~unknown & ~np.isnan(data.y)]) - {0} == {1, 2}
    if case_control and (zeros := np.count_nonzero(data.y == 0)):
        note(
            f"Read {counted(int(zeros), 'phenotype')} of 0 as missing, as PLINK does for controls (1) and cases (2). "
            "If 0 is a value, pass `quantitative`."
        )
        unknown |= data.y == 0
    roles, y = replace(data.roles, case_control=case_control), np.where(unknown, np.nan, data.y)
    return replace(data, X=genotypes, y=y, roles=roles, ids=genotypes.index.to_numpy())


def with_covariates(
    genotypes: pd.DataFrame, frame: pd.DataFrame, roles: Roles, codes: MissingCodes, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """The genotypes, followed by a model's `columns` or else the table's covariates. A sample with no row has NaN."""
    table, n_labels = labels_as_columns(_with_plink_categories(frame))
    names = header_of(table)
    key = roles.id if roles.id and names.find(roles.id) is not None else None
    rows, used = sample_rows(genotypes, table, n_labels, key, kind="covariate", verb="Found")
    categorical, numeric = (names.spelt(names.split(given)) for given in (roles.categorical, roles.numeric))
    if columns:  # a model's own, whose Preprocessor knows the levels
        numbers = as_numbers(table[names.spelt(columns)].drop(columns=categorical), codes)
        covariates = pd.concat([numbers, table[categorical]], axis=1)
    else:
        places = _covariate_places(names, roles, [*numeric, *categorical], {*used, *range(n_labels)})
        covariates = read_features(table.iloc[:, places], categorical, numeric, codes)
    if clash := [name for name in covariates.columns if name in genotypes.attrs["alleles"]]:
        raise ValueError(f"{listing(clash)} is also the ID of a variant. Rename the covariate.")
    covariates = covariates.reset_index(drop=True).reindex([rows.get(sample, -1) for sample in range(len(genotypes))])
    joined = pd.concat([genotypes, covariates.set_axis(genotypes.index)], axis=1)
    joined.attrs = genotypes.attrs | {"no_level": table.attrs.get("no_level", NO_LEVEL_TEXTS)}
    return joined


def _covariate_places(names: Names, roles: Roles, features: list[str], keys: set[int]) -> list[int]:
    """All columns that have no other role, or only the named `features` if the table holds the target.

    It may then hold other traits too, which a new sample would lack.
    """
    named = set(names.require(features))
    if roles.target and (target := names.find(roles.target)) is not None:
        if not named or target in named:
            raise ValueError(
                f"It holds the target {roles.target!r}, so its other columns may be traits too. Name those that are "
                "covariates, and no others, in `numeric` or `categorical`."
            )
        note(f"Took only {listing(features)} as covariates, since their file holds the target.")
        return sorted(named)
    taken = {*keys, *names.match((*FAMILY, *INDIVIDUAL, *roles.outcomes, *names.split(roles.ignore)))} - named
    if not (places := [place for place in range(len(names.names)) if place not in taken]):
        raise ValueError("No column is left to be a covariate.")
    return places


def _with_plink_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """In a file of PLINK's layout, which starts with FID or IID, NONE stands for a missing category."""
    if frame.empty or frame.columns[0] not in (*FAMILY, *INDIVIDUAL):
        return frame
    frame = frame.copy(deep=False)
    frame.attrs = {"no_level": (*NO_LEVEL_TEXTS, "NONE")} | frame.attrs
    return frame


def without_variants(genotypes: pd.DataFrame, ignore: Sequence[str], covariates: Sequence[str]) -> pd.DataFrame:
    """Leave out the variants named in `ignore`, which may also name `covariates`."""
    variants = set(genotypes.columns.tolist())
    ignored = set(Names(variants).split(ignore)) if ignore else set()
    refuse_shared_ids(name for name in genotypes.columns.tolist() if name not in ignored)
    if unknown := sorted(name for name in ignored - variants if Names(covariates).find(name) is None):
        raise ValueError(f"There is no variant named {listing(unknown)} to ignore.")
    if variants <= ignored:
        raise ValueError("No variant is left to be a feature.")
    return genotypes.loc[:, ~genotypes.columns.isin(ignored)] if ignored & variants else genotypes
