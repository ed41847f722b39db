"""Read and replace the columns of a user's X: an array, a sparse matrix, or a pandas or polars frame."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from cvxreg.base.arrays import Array, Indices, Mask, dense

_POLARS_TYPES = {"Categorical": "category", "Enum": "category", "Boolean": "boolean", "Decimal": "float64"}


def named_frame(X: Any) -> pd.DataFrame | None:
    """X as a pandas DataFrame if it is a table of pandas, polars or Arrow, and otherwise None."""
    if hasattr(X, "get_columns"):  # polars, whose own conversion needs pyarrow
        return pd.DataFrame({column.name: _from_polars(column) for column in X.get_columns()})
    if isinstance(X, pd.DataFrame):
        return X
    return X.to_pandas() if hasattr(X, "column_names") else None


def _from_polars(column: Any) -> pd.Series:
    values = column.to_numpy() if column.dtype.is_float() else column.to_list()
    return pd.Series(values, dtype=_POLARS_TYPES.get(type(column.dtype).__name__))


def as_table(X: Any) -> Any:
    """A frame as it is, a sparse matrix as CSR, and anything else as an array."""
    if hasattr(X, "columns"):
        return X
    if sparse.issparse(X):
        return sparse.csr_array(X)
    return np.asarray(X)


def column_names(X: Any) -> list[Any] | None:
    return list(X.columns) if hasattr(X, "columns") else None


def numeric_columns(table: Any) -> Mask:
    """Which columns hold numbers, as opposed to text, categories or dates."""
    if sparse.issparse(table):
        return np.ones(table.shape[1], dtype=bool)
    frame = named_frame(table)
    frame = pd.DataFrame(table, copy=False) if frame is None else frame
    return np.array([pd.api.types.is_numeric_dtype(kind) for kind in frame.infer_objects().dtypes])


def take_rows(table: Any, rows: Indices) -> Any:
    """These rows, as a frame or a dense array."""
    return dense(_safe_indexing(table, rows))


def read_columns(table: Any, columns: Indices) -> Array:
    """The columns at these positions as floats, with NaN for a missing value."""
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, columns].to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(table[:, columns], dtype=float)


def with_columns(table: Any, columns: Indices, values: Array) -> Any:
    """A copy of `table` that holds `values` in the columns at these positions."""
    if isinstance(table, pd.DataFrame):
        others = np.setdiff1d(np.arange(table.shape[1]), columns)
        replaced = pd.DataFrame(values, table.index, table.columns[columns])
        joined = pd.concat([table.iloc[:, others], replaced], axis=1)
        joined.attrs = table.attrs  # genotypes carry their alleles there
        return joined.iloc[:, np.argsort(np.concatenate([others, columns]))]
    if isinstance(table, np.ndarray):
        copy = table.astype(object if table.dtype == object else float)
        copy[:, columns] = values
        return copy
    names = table.columns
    copy = table.with_columns(**{names[j]: column for j, column in zip(columns, values.T, strict=True)})
    with_nulls = [names[j] for j in columns if table[names[j]].null_count()]  # in polars, NaN is not a missing value
    return copy.with_columns([copy[name].fill_nan(None) for name in with_nulls])
