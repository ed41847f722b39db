"""Match the rows of a table, such as one of phenotypes, to genotyped samples."""

from collections.abc import Collection, Container

import pandas as pd

from cvxreg.io.columns import as_text, header_of, labels_as_columns
from cvxreg.io.names import counted, listing, note, repeated

FAMILY = ("FID", "#FID")
INDIVIDUAL = ("IID", "#IID")


def match_samples(genotypes: pd.DataFrame, table: pd.DataFrame, *, id: str | None = None) -> pd.DataFrame:
    """The rows of `table` that belong to genotyped samples, in their order and under their IDs.

    Parameters
    ----------
    genotypes : DataFrame
        From `read_plink`.
    table : DataFrame
        With at most one row for each sample.
    id : str, optional
        The column of sample IDs. By default the key is ``FID`` and ``IID``, or ``IID`` alone if no pair matches. With
        no ``IID`` column it is the row labels, unless they are row numbers, or the first column.

    Returns
    -------
    DataFrame
        The table's other columns, so that ``genotypes.loc[result.index]`` are the same samples.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvxreg.io import match_samples
    >>> genotypes = pd.DataFrame({"rs1": [0, 2, 1]}, index=["a", "b", "c"])
    >>> match_samples(genotypes, pd.DataFrame({"IID": ["c", "x", "a"], "height": [71, 80, 64]}))
       height
    a      64
    c      71
    """
    table, n_labels = labels_as_columns(table)
    rows, key = sample_rows(genotypes, table, n_labels, id)
    others = [place for place in range(n_labels, table.shape[1]) if place not in key]
    return table.iloc[list(rows.values()), others].set_axis(genotypes.index[list(rows)])


def sample_rows(
    genotypes: pd.DataFrame,
    table: pd.DataFrame,
    n_labels: int,
    id: str | None,
    measured: Container[str] = (),
    kind: str = "table",
    verb: str = "Dropped",
) -> tuple[dict[int, int], list[int]]:
    """Map each sample that has a row in `table` to that row, and give the columns that were joined on.

    The first of `_key_columns` that names any sample is the key. A looser one is never preferred for matching more:
    the same IID in another family is another individual.
    """
    names = list(map(str, table.columns))
    if not (candidates := _key_columns(table, n_labels, id, measured)):
        raise ValueError(f"It has no IID column. Pass `id` with the one that holds sample IDs: {listing(names)}.")
    stored = genotypes.attrs.get("samples", {})
    labels, samples = zip(*(stored.get(name, (name, name)) for name in map(str, genotypes.index)), strict=True)
    for columns in candidates:
        keys = list(map("_".join, zip(*(as_text(table.iloc[:, place]) for place in columns), strict=True)))
        known = set(keys)
        individuals = [_individual(*pair, known) if stored else pair[1] for pair in zip(labels, samples, strict=True)]
        options = [list(labels)] if len(columns) == 2 else [list(labels), individuals]
        ids = max(options, key=lambda ids: len(known.intersection(ids)))
        if shared := known.intersection(ids):
            break
    else:
        raise ValueError(
            f"None of its IDs ({listing(keys, most=3)}, in {names[columns[0]]!r}) is among the genotyped samples "
            f"({listing(samples, most=3)}). `id` names the column that holds them."
        )
    if names[columns[-1]] in set(ids) - known:
        raise ValueError(
            f"Its first row is about the sample {names[columns[-1]]!r}, so it has no header. Add one, such as FID IID "
            "and a name for each other column."
        )
    if twice := repeated(key for key in keys if key in shared):
        raise ValueError(f"It has more than one row for {listing(twice)}. Keep one row for each sample.")
    if twice := repeated(name for name in ids if name in shared):
        raise ValueError(f"Several genotyped samples have the ID {listing(twice)}. Give both FID and IID columns.")
    places = {key: row for row, key in enumerate(keys)}
    rows = {sample: places[name] for sample, name in enumerate(ids) if name in places}
    dropped = [name for sample, name in enumerate(samples) if sample not in rows]
    examples = f" ({listing(dropped, most=3)})" if dropped else ""
    note(
        f"Matched {counted(len(rows), 'sample')} by {' and '.join(repr(names[place]) for place in columns)}. "
        f"{verb} {counted(len(dropped), 'genotyped sample')} with no {kind} row{examples}, "
        f"and {counted(len(table) - len(rows), f'unmatched {kind} row')}."
    )
    return rows, columns


def _individual(label: str, sample: str, known: Collection[str]) -> str:
    """A .traw file has only FID_IID. Where underscores leave the split in doubt, the table's IDs may settle it."""
    if sample != label:
        return sample
    endings = [label[place + 1 :] for place, char in enumerate(label) if char == "_" and label[place + 1 :] in known]
    return endings[0] if len(endings) == 1 else sample


def _key_columns(table: pd.DataFrame, n_labels: int, id: str | None, measured: Container[str]) -> list[list[int]]:
    """The ways in which the table's rows can name samples, the most specific first."""
    names = header_of(table)
    if id is not None:
        return [names.require([id])]
    family, individual = (
        next((place for name in spellings if (place := names.find(name)) is not None), None)
        for spellings in (FAMILY, INDIVIDUAL)
    )
    if individual is not None:
        return [[individual]] if family is None else [[family, individual], [individual]]
    # Row numbers and whole-numbered measurements would match numeric sample IDs by accident.
    named_rows = [place for place in range(n_labels) if not all(map(str.isdigit, as_text(table.iloc[:, place])))]
    return [
        [place] for place, name in enumerate(names.names) if place in (*named_rows, n_labels) and name not in measured
    ]
