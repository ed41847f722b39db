"""The lines of a text file, plain or gzipped, with an early refusal of one that is too large."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from statistics import median
from typing import IO

from cvxreg.io.limits import check_size

_SAMPLE = 2**22  # characters between two estimates of the file's size


def format_suffix(path: Path) -> str:
    """The suffix that names the format: ".csv" for both a.csv and A.CSV.GZ."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_lines(path: Path, encoding: str | None = None) -> Iterator[Iterator[str]]:
    """Yield the lines. Failures of decoding and decompression become ValueErrors that say what to do."""
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        try:
            with io.TextIOWrapper(stream, encoding=encoding or "utf-8-sig") as text:
                yield chain.from_iterable(_blocks(text, raw, path.stat().st_size))
        except UnicodeError:
            raise ValueError(
                f"It is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding: `encoding='cp1252'` "
                "for Excel's plain CSV in Western languages, `encoding='utf-16'` for its \"Unicode Text\"."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"It is not a whole gzip file: {error}") from error


def _blocks(text: IO[str], raw: IO[bytes], size: int) -> Iterator[list[str]]:
    """Extrapolate the count of values from the share of the file read so far, long before memory runs out."""
    rows = characters = 0
    while lines := text.readlines(_SAMPLE):
        rows += len(lines)
        characters += sum(map(len, lines))
        if characters >= _SAMPLE:
            width = 1 + median(max(map(line.count, ",;\t|")) or line.count(" ") for line in lines[::50])
            whole = size / raw.tell() if size else 1  # a pipe has no size
            check_size(whole * rows, whole * rows * width, characters=whole * characters)
        yield lines
