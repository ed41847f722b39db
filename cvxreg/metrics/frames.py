"""Read and replace the attacked columns of a user's X: an array, a sparse matrix, or a pandas or polars frame."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from cvxreg.base.arrays import Array, Indices, Mask, dense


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
    if isinstance(table, pd.DataFrame):
        return np.array([pd.api.types.is_numeric_dtype(kind) for kind in table.infer_objects().dtypes])
    if isinstance(table, np.ndarray):
        return numeric_columns(pd.DataFrame(table, copy=False))
    return np.array([kind.is_numeric() or str(kind) == "Boolean" for kind in table.dtypes])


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
