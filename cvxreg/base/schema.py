"""Take entries from a JSON object, and check each against its schema.

A schema is a type, or a function that converts a value and says in a ValueError what is wrong with it.
"""

from collections.abc import Callable
from types import UnionType
from typing import Any

import numpy as np

Section = dict[str, Any]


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


def numbers(*shape: int | None) -> Callable[[Any], Any]:
    """Finite floats of this shape, in which None is any length. With no shape it is one float."""

    def convert(value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in "if" or not np.isfinite(array).all():
            raise ValueError("expected finite numbers")
        if array.ndim != len(shape) or any(size not in (None, n) for size, n in zip(shape, array.shape, strict=True)):
            raise ValueError(f"expected the shape {shape}, not {array.shape}")
        return array.astype(float) if shape else float(array)

    return convert


def texts(value: Any) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise ValueError("expected a list of texts")
    return value


def optional(schema: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else schema(value)
