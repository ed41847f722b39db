"""The Diverse MAGIC wheat population of Scott et al. (2021): 504 inbred lines bred from 16 founders."""

import csv
import io
import math
import os
import tarfile
import time
import warnings
import zlib
from collections.abc import Generator
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.io.names import counted, listing, repeated
from cvxreg.io.numerals import MISSING
from cvxreg.io.plink import Genotypes, read_traw

_ARCHIVE = "BASIC_GWAS.tar.gz"
_URL = f"http://mtweb.cs.ucl.ac.uk/mus/www/MAGICdiverse/MAGIC_diverse_FILES/{_ARCHIVE}"
_TIMEOUT = 30.0  # seconds of silence from the server
_PAUSES = (1.0, 3.0)  # seconds before the second and the third attempt at a download
_GENOTYPES = "MAGIC_IMPUTED_PRUNED/MAGIC_imputed.pruned.traw"
_PHENOTYPES = "PHENOTYPES/NDM_phenotypes.tsv"
_SHAPE = (504, 55067)
_FOUNDERS = {
    *("Banco", "Bersee", "Brigadier", "Copain", "Cordiale", "Flamingo", "Gladiator", "Holdfast"),
    *("Kloka", "MarisFundin", "Robigus", "Slejpner", "Soissons", "Spark", "Steadfast", "Stetson"),
}

Members = Generator[tuple[str, IO[bytes]], None, None]


class Phenotypes(NamedTuple):
    """The phenotype file as text, without the founders."""

    header: list[str]
    lines: list[str]
    rows: list[list[str]]


class _DamagedError(ValueError):
    """An archive that is cut short or corrupt."""


def load_magic(path: str | os.PathLike[str] | None = None, *, trait: str = "HET_2") -> tuple[Array, Array]:
    """The genotypes and one trait of the Diverse MAGIC wheat lines (Scott et al., 2021).

    Lines come in the order of the phenotype file, without the founders, and genotyped lines that it does not list are
    ignored. Each missing value is replaced by its column's mean.

    Parameters
    ----------
    path : path, optional
        BASIC_GWAS.tar.gz, or a folder that holds it or its unpacked contents. Without a path the archive is downloaded
        once into the user's cache, in up to three attempts, and a failure raises ConnectionError.
    trait : str, default "HET_2"
        A column of the phenotype file.

    Returns
    -------
    X : array of shape (504, 55067)
        Allele counts.
    y : array of shape (504,)
        The trait.

    Examples
    --------
    >>> from cvxreg.datasets import load_magic
    >>> load_magic("downloads")
    Traceback (most recent call last):
    FileNotFoundError: downloads does not exist. Give BASIC_GWAS.tar.gz, or the folder that it was unpacked to.
    >>> X, y = load_magic()  # doctest: +SKIP
    """
    X, phenotypes = _download() if path is None else _read(Path(path).expanduser())
    return _fill_with_mean(X), _fill_with_mean(_trait_values(phenotypes, trait))


def _download() -> tuple[Array, Phenotypes]:
    import pooch  # slow to import, and needed only here

    cache = Path(pooch.os_cache("cvxreg"))
    refused = cache / f"refused-{_ARCHIVE}"
    fresh = None
    kept = ""

    def fetch_and_check(url: str, scratch: str, _: object) -> None:
        nonlocal fresh, kept
        # No checksum is published, so a download earns its place in the cache by being read to the end.
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=_TIMEOUT)(url, scratch, None)
        try:
            fresh = _read(Path(scratch))
        except ValueError as error:
            whole = not isinstance(error, _DamagedError) and tarfile.is_tarfile(scratch)
            if whole:  # so the fault may be this reader's
                Path(scratch).replace(refused)
                kept = f" The archive is kept as {refused}."
            raise

    pauses = list(_PAUSES)
    while True:
        try:
            cached = pooch.retrieve(_URL, None, _ARCHIVE, cache, downloader=fetch_and_check)
            break
        except (OSError, ValueError) as error:
            if not (pauses and _may_pass(error)):
                raise ConnectionError(
                    f"The download of {_URL} failed, and nothing was cached. {error}{kept}"
                ) from error
            time.sleep(pauses.pop(0))
    return fresh or _read(Path(cached))


def _may_pass(error: Exception) -> bool:
    """A broken transfer or a server's fault may not recur. An answer such as 404 will."""
    status = getattr(getattr(error, "response", None), "status_code", HTTPStatus.INTERNAL_SERVER_ERROR)
    passing = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
    return isinstance(error, OSError | _DamagedError) and passing


def _read(path: Path) -> tuple[Array, Phenotypes]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give {_ARCHIVE}, or the folder that it was unpacked to.")
    if (path / _ARCHIVE).is_file():
        path /= _ARCHIVE
    try:
        genotypes, phenotypes = _parse_members(path)
        return _calls_of(phenotypes.lines, genotypes), phenotypes
    except (tarfile.TarError, EOFError, zlib.error, OSError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else _DamagedError
        raise kind(f"Cannot read the MAGIC data in {path}: {error}") from error


def _parse_members(path: Path) -> tuple[Genotypes, Phenotypes]:
    parsers = {_GENOTYPES: read_traw, _PHENOTYPES: _read_phenotypes}
    found: dict[str, Any] = {}
    with closing(_in_folder(path) if path.is_dir() else _in_archive(path)) as members:
        for member, file in members:
            if member in found:
                raise ValueError(f"it holds more than one {member}.")
            try:
                found[member] = parsers[member](file)
            except (ValueError, csv.Error) as error:
                raise ValueError(f"{member}: {error}") from error
    if missing := [member for member in parsers if member not in found]:
        raise ValueError(f"it holds no {' and no '.join(missing)}.")
    return found[_GENOTYPES], found[_PHENOTYPES]


def _in_folder(folder: Path) -> Members:
    for member in (_GENOTYPES, _PHENOTYPES):
        for path in folder.rglob(member):
            with path.open("rb") as file:
                yield member, file


def _in_archive(path: Path) -> Members:
    """Stream the two members, under whatever top folder. Nothing is written to disk."""
    if not tarfile.is_tarfile(path):
        with path.open("rb") as start:
            raise ValueError(f"it is not a tar archive, and starts with {start.read(30)!r}.")
    with tarfile.open(path) as archive:
        for entry in archive:
            member = "/".join(entry.name.split("/")[-2:])
            if member in (_GENOTYPES, _PHENOTYPES) and entry.isfile() and (file := archive.extractfile(entry)):
                yield member, file
        while archive.fileobj.read(2**20):  # gzip compares its checksum only at the very end
            pass


def _read_phenotypes(file: IO[bytes]) -> Phenotypes:
    reader = csv.reader(io.StringIO(file.read().decode("utf-8-sig"), newline=""), delimiter="\t")
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    header = next(rows, [])
    name_at = _column(header, "line_name")
    kept = []
    for row in rows:
        if len(row) > len(header):
            raise ValueError(f"row {reader.line_num} has {len(row)} fields, but the header has {len(header)}.")
        if len(row) < len(header):
            _warn(f"Row {reader.line_num} of {_PHENOTYPES} is short. Its last traits count as missing.")
            row += [""] * (len(header) - len(row))
        if row[name_at] not in _FOUNDERS:
            kept.append(row)
    lines = [row[name_at] for row in kept]
    if twice := repeated(lines):
        _warn(f"{_PHENOTYPES} lists {listing(twice)} more than once. Each row counts as a line.")
    return Phenotypes(header, lines, kept)


def _column(header: list[str], name: str) -> int:
    found = [at for at, column in enumerate(header) if column.casefold() == name.casefold()]
    if len(found) != 1:
        raise ValueError(f"the first row needs one {name} among its tab-separated column names, but has {header}.")
    return found[0]


def _calls_of(lines: list[str], genotypes: Genotypes) -> Array:
    """A row for each line. As in the loaders of Ribeiro et al., a line's name ends at its column's first underscore."""
    if (shape := (len(lines), len(genotypes.variants))) != _SHAPE:
        raise ValueError(f"the data should have (lines, SNPs) = {_SHAPE}, but have {shape}.")
    wanted = set(lines)
    prefixes = [label.partition("_")[0] for label in genotypes.labels]
    names = max(prefixes, genotypes.samples, key=lambda names: len(wanted.intersection(names)))
    if twice := repeated(name for name in names if name in wanted):
        raise ValueError(f"the line {twice[0]!r} is genotyped twice.")
    places = {name: place for place, name in enumerate(names)}
    unknown = [line for line in lines if line not in places]
    if len(unknown) > len(lines) / 2:
        raise ValueError(f"most lines have phenotypes but no genotypes: {listing(unknown)}.")
    if unknown:
        _warn(f"No genotypes for {counted(len(unknown), 'line')} ({listing(unknown)}). Their calls count as missing.")
    X = genotypes.calls[[places.get(line, 0) for line in lines]]
    X[[line not in places for line in lines]] = np.nan
    return X


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


def _trait_values(phenotypes: Phenotypes, trait: str) -> Array:
    try:
        at = _column(phenotypes.header, trait)
        rows = zip(phenotypes.lines, phenotypes.rows, strict=True)
        values = np.array([_number(row[at], f"{trait} of the line {name}") for name, row in rows])
    except ValueError as error:
        raise ValueError(f"{_PHENOTYPES}: {error}") from None
    if np.isnan(values).all():
        raise ValueError(f"{_PHENOTYPES} has no value for the trait {trait}.")
    return values


def _number(text: str, meaning: str) -> float:
    try:
        value = math.nan if text.lower() in MISSING else float(text)
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise ValueError(f"{meaning} is {text!r}. Write a number with a decimal point, or NA.")
    return value


def _fill_with_mean(values: Array) -> Array:
    """In place. A SNP with no call at all becomes the constant 0."""
    known = ~np.isnan(values)
    np.copyto(values, values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1), where=~known)
    return values
