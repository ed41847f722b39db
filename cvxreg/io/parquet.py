"""Tables from Parquet files, whose columns keep their types."""

import re
from pathlib import Path

import pandas as pd

from cvxreg.base.extras import require
from cvxreg.io.limits import check_size
from cvxreg.io.names import tidy


def read_parquet(path: Path) -> pd.DataFrame:
    """A file, or a folder of parts. The index is the one that pandas stored, if any."""
    arrow = require("pyarrow", "parquet")
    datasets = require("pyarrow.dataset", "parquet")
    path.stat()  # pyarrow's own error for an absent file gives no cause
    try:
        source = datasets.dataset(path, format="parquet", partitioning="hive")
        if path.is_dir():
            parts = sorted(source.get_fragments(), key=lambda part: _in_counting_order(part.path))
            # By itself pyarrow takes the first part's columns, and drops what only the others have.
            schemas = [source.schema, *(part.physical_schema for part in parts)]
            schema = arrow.unify_schemas(schemas, promote_options="permissive")
            source = datasets.FileSystemDataset(parts, schema, source.format, source.filesystem)
        rows = source.count_rows()
        check_size(rows, rows * len(source.schema))
        # With a null among them, integers would become floats, which changes long IDs.
        frame = source.to_table(use_threads=False).to_pandas(integer_object_nulls=True, use_threads=False)
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"It is not a Parquet file or a folder of them, or it is damaged: {error}") from error
    if frame.empty:
        raise ValueError("There are no rows of data.")
    frame.columns = [tidy(str(name)) for name in frame.columns]
    frame.attrs = {}
    return frame


def _in_counting_order(name: str) -> list[int | str]:
    """A key that puts part.2 before part.10."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", name))]
