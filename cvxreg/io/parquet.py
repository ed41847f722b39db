"""Tables from Parquet files, whose columns keep their types."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cvxreg.base.extras import require
from cvxreg.io.limits import check_size
from cvxreg.io.names import tidy

# Any other value in a folder's name stays text, so that site=01 keeps its zero.
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__")


def read_parquet(path: Path) -> pd.DataFrame:
    """A file, or a folder of parts. The index is the one that pandas stored, if any."""
    arrow = require("pyarrow", "parquet")
    datasets = require("pyarrow.dataset", "parquet")
    path.stat()  # pyarrow's own error for an absent file gives no cause
    path = path.resolve()
    try:
        source = datasets.dataset(path, format="parquet")
        if path.is_dir():
            source = _with_all_parts(source, path)
        rows = source.count_rows()
        check_size(rows, rows * len(source.schema))
        # With a null among them, integers would become floats, which changes long IDs. What pandas noted in one part,
        # of its types and index, need not hold for the others.
        frame = source.to_table(use_threads=False).to_pandas(
            integer_object_nulls=True, ignore_metadata=path.is_dir(), use_threads=False
        )
        if path.is_dir():
            frame = _with_stored_index(frame, list(source.get_fragments()))
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"It is not a Parquet file or a folder of them, or it is damaged: {error}") from error
    if frame.empty:
        raise ValueError("There are no rows of data.")
    frame.columns = [tidy(str(name)) for name in frame.columns]
    frame.attrs = {}
    return frame


def _with_all_parts(source: Any, folder: Path) -> Any:
    """The parts in counting order, with the columns of all, and those that name=value folders give."""
    arrow = require("pyarrow", "parquet")
    datasets = require("pyarrow.dataset", "parquet")
    # By itself pyarrow takes the first part's columns, and drops what only the others have.
    schemas = [source.schema, *(part.physical_schema for part in source.get_fragments())]
    schema = arrow.unify_schemas(schemas, promote_options="permissive")
    values = defaultdict(list)
    for file in source.files:
        for name in Path(file).parent.relative_to(folder).parts:
            key, equals, value = name.partition("=")
            if equals and key not in schema.names:
                values[key].append(value)
    keys = arrow.schema(
        (key, "int64" if all(map(_PLAIN_INTEGER.fullmatch, texts)) else "string") for key, texts in values.items()
    )
    return datasets.dataset(
        sorted(source.files, key=_in_counting_order),
        schema=arrow.unify_schemas([schema, keys]),
        format="parquet",
        partitioning=datasets.partitioning(keys, flavor="hive"),
        partition_base_dir=folder.as_posix(),
    )


def _with_stored_index(frame: pd.DataFrame, parts: list[Any]) -> pd.DataFrame:
    """pandas stores row labels as columns or, if they are evenly spaced, only as the ends of their range."""
    columns: list[str] = []
    labels: list[int | None] = []
    name = None
    for part in parts:
        rows = part.count_rows()
        own: Sequence[int | None] = [None] * rows
        for index in (part.physical_schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, str):
                columns.append(index)
            elif index["name"] is not None:
                name = str(index["name"])
                own = range(index["start"], index["stop"], index["step"])
        if len(own) != rows:
            raise ValueError(
                f"Its index {name!r} was stored as one range for all the parts, so which row had which label is lost. "
                "Write it again after reset_index()."
            )
        labels += own
    if name is not None:
        ranges = pd.Series(labels, dtype=object)
        frame[name] = ranges.where(ranges.notna(), frame.get(name))  # other parts may hold theirs as a column
        columns.append(name)
    stored = [column for column in dict.fromkeys(columns) if column in frame]
    return frame.set_index(stored) if stored else frame


def _in_counting_order(name: str) -> list[int | str]:
    """A key that puts part.2 before part.10."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", name))]
