"""Take entries from a JSON object, and check each against its schema.

A schema is a type, or a function that converts a value and says in a ValueError what is wrong with it.
"""

from collections.abc import Callable
from types import UnionType
from typing import Any

import numpy as np
from scipy import sparse

Section = dict[str, Any]
Schema = Callable[[Any], Any]


def entry(section: Section, key: str, schema: Any = object) -> Any:
    if key not in section:
        raise ValueError(f'"{key}" is missing')
    if not isinstance(schema, type | UnionType):
        try:
            return schema(section[key])
        except (ValueError, TypeError) as error:
            raise ValueError(f'"{key}": {error}') from error
    if not isinstance(section[key], schema):
        raise ValueError(f'"{key}" has the wrong type')
    return section[key]


def entries(section: Section, **schemas: Any) -> Section:
    return {key: entry(section, key, schema) for key, schema in schemas.items()}


def numbers(*shape: int | None, infinite: bool = False) -> Schema:
    """Floats of this shape, in which None is any length. With no shape it is one float. Infinity is written "inf"."""

    def convert(value: Any) -> Any:
        array = np.asarray(value, dtype=float if infinite else None)
        if array.dtype.kind not in "if" or not (~np.isnan(array) if infinite else np.isfinite(array)).all():
            raise ValueError("expected numbers" if infinite else "expected finite numbers")
        if array.ndim != len(shape) or any(size not in (None, n) for size, n in zip(shape, array.shape, strict=True)):
            raise ValueError(f"expected the shape {shape}, not {array.shape}")
        return array.astype(float) if shape else float(array)

    return convert


def matrix(n_columns: int) -> Schema:
    """A list of rows, or the three arrays of a CSR matrix."""

    def convert(value: Any) -> Any:
        if not isinstance(value, dict):
            return numbers(None, n_columns)(value)
        data, indices, indptr = (entry(value, name, numbers(None)) for name in ("data", "indices", "indptr"))
        rows = sparse.csr_array((data, indices.astype(int), indptr.astype(int)), shape=(len(indptr) - 1, n_columns))
        rows.check_format(full_check=True)  # SciPy's products trust the indices
        return rows

    return convert


def texts(value: Any) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise ValueError("expected a list of texts")
    return value


def optional(schema: Schema) -> Schema:
    return lambda value: None if value is None else schema(value)
