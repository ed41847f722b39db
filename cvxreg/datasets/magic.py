"""The Diverse MAGIC wheat population of Scott et al. (2021): 504 inbred lines bred from 16 founders."""

import csv
import io
import math
import os
import tarfile
import zlib
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from cvxreg.arrays import Array
from cvxreg.io.names import repeated
from cvxreg.io.plink import Genotypes, read_traw

_ARCHIVE = "BASIC_GWAS.tar.gz"
_URL = f"http://mtweb.cs.ucl.ac.uk/mus/www/MAGICdiverse/MAGIC_diverse_FILES/{_ARCHIVE}"
_TIMEOUT = 30.0  # seconds of silence from the server
_GENOTYPES = "MAGIC_IMPUTED_PRUNED/MAGIC_imputed.pruned.traw"
_PHENOTYPES = "PHENOTYPES/NDM_phenotypes.tsv"
_SHAPE = (504, 55067)
_FOUNDERS = {
    *("Banco", "Bersee", "Brigadier", "Copain", "Cordiale", "Flamingo", "Gladiator", "Holdfast"),
    *("Kloka", "MarisFundin", "Robigus", "Slejpner", "Soissons", "Spark", "Steadfast", "Stetson"),
}

Members = Generator[tuple[str, IO[bytes]], None, None]


class Phenotypes(NamedTuple):
    """The phenotype file as text, with the rows by line name."""

    header: list[str]
    lines: dict[str, list[str]]


def load_magic(path: str | os.PathLike[str] | None = None, *, trait: str = "HET_2") -> tuple[Array, Array]:
    """Genotypes X (504 lines x 55,067 SNPs) and a trait y, with each missing value replaced by its column's mean.

    `path` is BASIC_GWAS.tar.gz, or a folder that holds it or its unpacked contents. Without a path the archive is
    downloaded once into the user's cache, and a failed download raises ConnectionError. Lines come in the order of
    the phenotype file, without the founders.
    """
    genotypes, phenotypes = _download() if path is None else _read(Path(path).expanduser())
    y = _trait_values(phenotypes, trait)
    X = genotypes.calls[[genotypes.samples.index(name) for name in phenotypes.lines]]
    return _fill_with_mean(X), _fill_with_mean(y)


def _download() -> tuple[Genotypes, Phenotypes]:
    import pooch  # slow to import, and needed only here

    fresh = None

    def fetch_and_check(url: str, scratch: str, _: object) -> None:
        nonlocal fresh
        # No checksum is published, so a download earns its place in the cache by being read to the end.
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=_TIMEOUT)(url, scratch, None)
        fresh = _read(Path(scratch))

    try:
        cached = pooch.retrieve(_URL, None, _ARCHIVE, pooch.os_cache("cvxreg"), downloader=fetch_and_check)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"The download of {_URL} failed, and nothing was cached. {error}") from error
    return fresh or _read(Path(cached))


def _read(path: Path) -> tuple[Genotypes, Phenotypes]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give {_ARCHIVE}, or the folder that it was unpacked to.")
    if (path / _ARCHIVE).is_file():
        path /= _ARCHIVE
    try:
        genotypes, phenotypes = _parse_members(path)
        _check_lines(genotypes, phenotypes)
    except (tarfile.TarError, EOFError, zlib.error, OSError, ValueError) as error:
        raise ValueError(f"Cannot read the MAGIC data in {path}: {error}") from error
    return genotypes, phenotypes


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
    lines = {}
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"row {reader.line_num} has {len(row)} fields, but the header has {len(header)}.")
        if not (name := row[name_at]):
            raise ValueError(f"row {reader.line_num} has no line_name.")
        if name in lines:
            raise ValueError(f"the line {name!r} is listed twice.")
        if name not in _FOUNDERS:
            lines[name] = row
    return Phenotypes(header, lines)


def _column(header: list[str], name: str) -> int:
    found = [at for at, column in enumerate(header) if column.casefold() == name.casefold()]
    if len(found) != 1:
        raise ValueError(f"the first row needs one {name} among its tab-separated column names, but has {header}.")
    return found[0]


def _check_lines(genotypes: Genotypes, phenotypes: Phenotypes) -> None:
    if genotypes.calls.shape != _SHAPE:
        raise ValueError(f"the genotypes should have (lines, SNPs) = {_SHAPE}, but have {genotypes.calls.shape}.")
    if twice := repeated(genotypes.samples):
        raise ValueError(f"the line {twice[0]!r} is genotyped twice.")
    if unknown := sorted(phenotypes.lines.keys() - genotypes.samples):
        raise ValueError(f"the line {unknown[0]!r} has phenotypes but no genotypes.")
    if unknown := sorted(genotypes.samples - phenotypes.lines.keys()):
        raise ValueError(f"the line {unknown[0]!r} has genotypes but no phenotypes.")


def _trait_values(phenotypes: Phenotypes, trait: str) -> Array:
    try:
        at = _column(phenotypes.header, trait)
        values = np.array([_number(row[at], f"{trait} of the line {name}") for name, row in phenotypes.lines.items()])
    except ValueError as error:
        raise ValueError(f"{_PHENOTYPES}: {error}") from None
    if np.isnan(values).all():
        raise ValueError(f"{_PHENOTYPES} has no value for the trait {trait}.")
    return values


def _number(text: str, meaning: str) -> float:
    try:
        value = math.nan if text in ("", "NA") else float(text)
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
