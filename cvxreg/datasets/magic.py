"""The Diverse MAGIC wheat population of Scott et al. (2021): 504 inbred lines bred from 16 founders."""

import os
import tarfile
import time
import warnings
import zlib
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.io.columns import SAMPLE, as_numbers, as_text, header_of
from cvxreg.io.names import counted, listing, repeated
from cvxreg.io.plink import Genotypes, parse_traw

_ARCHIVE = "BASIC_GWAS.tar.gz"
_URL = f"http://mtweb.cs.ucl.ac.uk/mus/www/MAGICdiverse/MAGIC_diverse_FILES/{_ARCHIVE}"
_TIMEOUT = 30.0  # seconds of silence from the server
_PAUSES = (0.0, 1.0, 3.0)  # seconds before each attempt at a download
_DAMAGE = (OSError, EOFError, tarfile.TarError, zlib.error)  # of a transfer or an archive
_GENOTYPES = "MAGIC_IMPUTED_PRUNED/MAGIC_imputed.pruned.traw"
_PHENOTYPES = "PHENOTYPES/NDM_phenotypes.tsv"
_SHAPE = (504, 55067)
_FOUNDERS = {
    *("Banco", "Bersee", "Brigadier", "Copain", "Cordiale", "Flamingo", "Gladiator", "Holdfast"),
    *("Kloka", "MarisFundin", "Robigus", "Slejpner", "Soissons", "Spark", "Steadfast", "Stetson"),
}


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
    y = as_numbers(phenotypes.iloc[:, header_of(phenotypes).require([trait])]).to_numpy().flatten()
    if np.isnan(y).all():
        raise ValueError(f"{_PHENOTYPES} has no value for the trait {trait}.")
    return _fill_with_mean(X), _fill_with_mean(y)


def _download() -> tuple[Array, pd.DataFrame]:
    """No checksum is published, so a download earns its place in the cache by being read to the end."""
    import pooch  # slow to import, and needed only here

    cache = Path(pooch.os_cache("cvxreg"))
    if (cache / _ARCHIVE).exists():
        return _read(cache / _ARCHIVE)
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=cache) as folder:
                scratch = Path(folder, _ARCHIVE)
                pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=_TIMEOUT)(_URL, scratch, None)
                try:
                    data = _parse(scratch)
                except ValueError as error:  # it arrived whole, so the fault may be this reader's
                    failure = f"It is kept as {scratch.replace(cache / f'refused-{_ARCHIVE}')}, but {error}"
                    break
                scratch.replace(cache / _ARCHIVE)
                return data
        except _DAMAGE as error:
            failure = str(error)
    raise ConnectionError(f"The download of {_URL} failed, and nothing was cached. {failure}")


def _read(path: Path) -> tuple[Array, pd.DataFrame]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give {_ARCHIVE}, or the folder that it was unpacked to.")
    try:
        return _parse(path / _ARCHIVE if (path / _ARCHIVE).is_file() else path)
    except (*_DAMAGE, ValueError) as error:
        raise ValueError(f"Cannot read the MAGIC data in {path}: {error}") from error


def _parse(path: Path) -> tuple[Array, pd.DataFrame]:
    """The calls and the phenotypes, with a row for each line."""
    found: dict[str, Any] = {}
    with closing(_members(path)) as members:
        for member, file in members:
            if member in found:
                raise ValueError(f"it holds more than one {member}.")
            try:
                lines = (line.decode("utf-8-sig") for line in file)
                found[member] = parse_traw(lines) if member == _GENOTYPES else _read_phenotypes(file)
            except ValueError as error:
                raise ValueError(f"its {member} is refused: {error}") from error
    if missing := [member for member in (_GENOTYPES, _PHENOTYPES) if member not in found]:
        raise ValueError(f"it holds no {' and no '.join(missing)}.")
    return _calls_of(found[_PHENOTYPES].index.tolist(), found[_GENOTYPES]), found[_PHENOTYPES]


def _members(path: Path) -> Generator[tuple[str, IO[bytes]], None, None]:
    """The two members of a folder or an archive, under whatever top folder. Nothing is written to disk."""
    if path.is_dir():
        for member in (_GENOTYPES, _PHENOTYPES):
            for match in path.rglob(member):
                with match.open("rb") as unpacked:
                    yield member, unpacked
        return
    if not tarfile.is_tarfile(path):  # `open` would list every compression that it tried
        raise tarfile.ReadError("It is not a tar archive.")
    with tarfile.open(path) as archive:
        for entry in archive:
            member = "/".join(entry.name.split("/")[-2:])
            if member in (_GENOTYPES, _PHENOTYPES) and entry.isfile() and (file := archive.extractfile(entry)):
                yield member, file
        while archive.fileobj.read(2**20):  # gzip compares its checksum only at the very end
            pass


def _read_phenotypes(file: IO[bytes]) -> pd.DataFrame:
    """The cells as text, by line and without the founders. Only the Python engine tells a short row."""
    cells = pd.read_csv(file, sep="\t", header=None, dtype=object, keep_default_na=False, engine="python")
    if cells.isna().any(axis=None):
        _warn(f"{_PHENOTYPES} has a short row. Its last traits count as missing.")
    table = cells[1:].set_axis(cells.iloc[0], axis=1)
    (place,) = header_of(table).require(["line_name"])
    table.index = pd.Index(as_text(table.iloc[:, place]), name=SAMPLE)
    table = table.drop(index=["", *_FOUNDERS], errors="ignore")
    if twice := repeated(table.index):
        _warn(f"{_PHENOTYPES} lists {listing(twice)} more than once. Each row counts as a line.")
    return table


def _calls_of(lines: list[str], genotypes: Genotypes) -> Array:
    """A row for each line. As in the loaders of Ribeiro et al., a line's name ends at its column's first underscore."""
    calls, samples, variants = genotypes
    if (shape := (len(lines), len(variants))) != _SHAPE:
        raise ValueError(f"the data should have (lines, SNPs) = {_SHAPE}, but have {shape}.")
    wanted = set(lines)
    prefixes = [label.partition("_")[0] for label, _ in samples]
    names = max(prefixes, [individual for _, individual in samples], key=lambda names: len(wanted.intersection(names)))
    if twice := repeated(name for name in names if name in wanted):
        raise ValueError(f"the line {twice[0]!r} is genotyped twice.")
    places = {name: place for place, name in enumerate(names)}
    unknown = [line for line in lines if line not in places]
    if len(unknown) > len(lines) / 2:
        raise ValueError(f"most lines have phenotypes but no genotypes: {listing(unknown)}.")
    if unknown:
        _warn(f"No genotypes for {counted(len(unknown), 'line')} ({listing(unknown)}). Their calls count as missing.")
    X = calls[[places.get(line, 0) for line in lines]]
    X[[line not in places for line in lines]] = np.nan
    return X


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


def _fill_with_mean(values: Array) -> Array:
    """In place. A SNP with no call at all becomes the constant 0."""
    known = ~np.isnan(values)
    np.copyto(values, values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1), where=~known)
    return values
