"""Genotypes from PLINK's .bed, .traw and .raw files, which all give the same matrix."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cvxreg.base.extras import require
from cvxreg.io.columns import SAMPLE
from cvxreg.io.limits import SINGLE_PRECISION_FROM, TooLargeError, check_size
from cvxreg.io.lines import format_suffix, open_lines
from cvxreg.io.names import counted, note, repeated

SUFFIXES = (".bed", ".bim", ".fam", ".traw", ".raw")
_RAW_COLUMN = re.compile(r"(.+)_([^_]+?)(?:\(/(.+)\))?")  # rs1_A, or rs1_A(/G) with include-alt
_LEADING = 6  # both text formats put six descriptive fields before the calls

Sample = Sequence[str]  # FID_IID, which is unique even where the IID is not; the IID; and any phenotypes
Variant = Sequence[str]  # its ID, the counted allele, and the other one, or "" where the file does not say
Genotypes = tuple[np.ndarray, list[Sample], list[Variant]]  # calls[i, j] is sample i's count at variant j, or NaN


class _Shared(dict[str, tuple[str, str]]):
    """A dict for `DataFrame.attrs`, which pandas would otherwise copy at every operation."""

    def __deepcopy__(self, _: Any) -> Self:
        return self


def read_plink(path: str | os.PathLike[str], *, encoding: str | None = None, phenotypes: bool = False) -> pd.DataFrame:
    """Read PLINK genotypes, as the count of one allele for each sample and variant.

    Parameters
    ----------
    path : path
        A ``.bed`` file beside its ``.bim`` and ``.fam``, or their common prefix. Or a ``.traw`` or ``.raw`` file, which
        may be gzipped.
    encoding : str, optional
        Of the text files. The default is UTF-8.
    phenotypes : bool, default False
        Whether to add the phenotypes of the ``.fam`` or ``.raw`` file as last columns, named ``PHENOTYPE``,
        ``PHENOTYPE2`` and so on. They are text as written, so -9 is still "-9".

    Returns
    -------
    DataFrame
        A column for each variant, with NaN for a missing call. It is float32, which holds calls exactly, unless the
        file has dosages. The index is the IID, or FID_IID if IIDs repeat. ``attrs["alleles"]`` maps each variant to its
        counted and its other allele, so that `Preprocessor` can recode a file that counts the other one.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from cvxreg.io import read_plink
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "lines.traw")
    ...     _ = path.write_text("CHR SNP (C)M POS COUNTED ALT a_a b_b\\n1 rs1 0 5 A G 2 NA\\n")
    ...     genotypes = read_plink(path)
    >>> genotypes["rs1"].to_dict(), genotypes.attrs["alleles"]
    ({'a': 2.0, 'b': nan}, {'rs1': ('A', 'G')})
    """
    path = plink_path(Path(path).expanduser())
    if parse := {".traw": parse_traw, ".raw": _parse_raw}.get(format_suffix(path)):
        with open_lines(path, encoding) as lines:
            calls, samples, variants = parse(lines)
        if np.array_equal(single := calls.astype(np.float32), calls, equal_nan=True):
            calls = single
    else:
        calls, samples, variants = _read_bed(path, encoding)
    labels, individuals, *traits = zip(*samples, strict=True)
    ids = labels if repeated(individuals) else individuals
    frame = pd.DataFrame(calls, pd.Index(ids, name=SAMPLE), [name for name, _, _ in variants], copy=False)
    for k, column in enumerate(traits if phenotypes else (), start=1):
        frame[f"PHENOTYPE{k if k > 1 else ''}"] = column
    frame.attrs["alleles"] = _Shared({name: (allele, other) for name, allele, other in variants})
    frame.attrs["samples"] = _Shared(zip(ids, zip(labels, individuals, strict=True), strict=True))
    return frame


def plink_path(path: Path) -> Path:
    """The .bed file if `path` is a prefix, as for plink --bfile, and otherwise `path` itself."""
    bed = Path(f"{path}.bed")
    return bed if not path.is_file() and bed.exists() else path


def parse_traw(lines: Iterable[str]) -> Genotypes:
    """Read the output of `plink --recode A-transpose`."""
    layout = "A .traw file starts with CHR, SNP, (C)M, POS, COUNTED, ALT and the samples."
    labels, leading, calls = _parse_calls(lines, "CHR SNP", layout)
    return calls.T, [(label, _individual(label)) for label in labels], [(row[1], row[4], row[5]) for row in leading]


def _parse_raw(lines: Iterable[str]) -> Genotypes:
    layout = "A .raw file starts with FID, IID, PAT, MAT, SEX, PHENOTYPE and the variants."
    columns, leading, calls = _parse_calls(lines, "#?FID IID PAT MAT SEX PHENOTYPE", layout)
    return calls, _from_pedigree(leading), list(map(_raw_column, columns))


def _raw_column(name: str) -> Variant:
    match = _RAW_COLUMN.fullmatch(name)
    if not match or match[2] == "HET":
        raise ValueError(f"The column {name!r} is not a variant and its counted allele. Export with plink --recode A.")
    return match.groups("")


def _read_bed(path: Path, encoding: str | None) -> Genotypes:
    bed, bim, fam = (path.with_suffix(end.upper() if path.suffix.isupper() else end) for end in SUFFIXES[:3])
    size = bed.stat().st_size
    calls = 4 * size  # two bits each
    check_size(0, calls, single=calls >= SINGLE_PRECISION_FROM)
    # bed-reader's own parser of these two knows no .bim of five columns, and names no faulty line.
    variants = _fields(bim, encoding, least=_LEADING - 1)  # the position in centimorgans is optional
    samples = _fields(fam, encoding, least=_LEADING)
    if size != (expected := 3 + len(variants) * -(-len(samples) // 4)):
        raise ValueError(
            f"{len(samples):,} samples and {len(variants):,} variants need a .bed file of {expected:,} bytes, but it "
            f"has {size:,}. It is cut short, or does not belong with this .bim and .fam."
        )
    reader = require("bed_reader", "genetics").open_bed(bed, iid_count=len(samples), sid_count=len(variants))
    first = min(len(variants[0]), _LEADING) - 2  # where allele 1 stands, which bed-reader counts, as PLINK 1.9 does
    kept = [place for place, fields in enumerate(variants) if not re.fullmatch(r"-0*[1-9]\d*", fields[first - 1])]
    if not kept:
        raise ValueError(f"Every variant in {bim.name} has a negative position, which tells PLINK to ignore it.")
    if len(kept) < len(variants):
        note(f"Ignored {counted(len(variants) - len(kept), 'variant')} with a negative position, as PLINK does.")
    alleles: list[Variant] = [(variants[row][1], *variants[row][first : first + 2]) for row in kept]
    return reader.read(np.s_[:, kept], dtype="float32"), _from_pedigree(samples), alleles


def _fields(path: Path, encoding: str | None, least: int) -> list[list[str]]:
    """The rows of a .bim or .fam file, which must be equally long."""
    with open_lines(path, encoding) as lines:
        rows = {number: line.split() for number, line in _numbered(lines)} or {1: []}
    width = max(least, len(next(iter(rows.values()))))
    for number, fields in rows.items():
        if len(fields) != width:
            raise ValueError(f"Line {number} of {path.name} has {len(fields)} fields, not {width}.")
    return list(rows.values())


def _from_pedigree(rows: list[list[str]]) -> list[Sample]:
    return [(f"{family}_{individual}", individual, *traits) for family, individual, _, _, _, *traits in rows]


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    return ((number, line.replace("\0", "")) for number, line in enumerate(lines, start=1) if line.strip())


def _parse_calls(lines: Iterable[str], start: str, layout: str) -> tuple[list[str], list[list[str]], np.ndarray]:
    """The names above the calls, each line's leading fields, and the calls. The header must match `start`."""
    numbered = _numbered(lines)
    header = next(numbered, (0, ""))[1].split()
    columns = header[_LEADING:]
    if not (columns and re.match(f"{start} ", " ".join(header[: _LEADING + 1]), re.IGNORECASE)):
        raise ValueError(layout)
    leading: list[list[str]] = []
    number = 0

    def calls() -> Iterator[str]:
        nonlocal number
        for number, line in numbered:  # noqa: B007 (an error cites it)
            *fields, rest = line.split(None, _LEADING)
            leading.append(fields)
            yield rest.replace("NA", "nan") if len(fields) == _LEADING else "none"

    try:
        # The row of zeros holds every later row to the header's width.
        matrix = np.loadtxt(chain(["0 " * len(columns)], calls()), comments=None, ndmin=2)[1:]
    except (UnicodeError, TooLargeError):
        raise
    except ValueError as error:
        cause = str(error).partition(" at row")[0]  # NumPy's rows are not the file's lines
        raise ValueError(f"Line {number} does not hold {len(columns)} calls of 0 to 2 or NA: {cause}.") from None
    if not leading:
        raise ValueError("The file ends before its calls.")
    if (outside := np.argwhere((matrix < 0) | (matrix > 2))).size:
        row, column = outside[0]
        raise ValueError(f"{leading[row][1]}, {columns[column]}: the call {matrix[row, column]:g} is not in 0 to 2.")
    return columns, leading, matrix


def _individual(label: str) -> str:
    """The IID in FID_IID. If further underscores leave the split in doubt, the whole label."""
    half = label[: len(label) // 2]
    if label == f"{half}_{half}":
        return half
    return label.partition("_")[2] if label.count("_") == 1 or label.startswith("0_") else label
