"""Parameters and arrays as plain JSON values, and the checked way back."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvxreg.base.arrays import Array, Matrix
from cvxreg.losses.lookup import BUILT_IN

_LOSS_NAMES = {kind: name for name, kind in BUILT_IN.items()}


def plain(value: Any) -> Any:
    """What `json` should write for a NumPy, SciPy or pandas value. Raises TypeError for anything else."""
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        return value.tolist()
    raise TypeError(f"{value!r} is not data")


def encode_parameter(value: Any) -> Any:
    if type(value) in _LOSS_NAMES:  # a subclass may have another formula
        return {"name": _LOSS_NAMES[type(value)], **value.get_params()}
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return list(map(encode_parameter, value))
    if isinstance(value, dict):
        return {key: encode_parameter(item) for key, item in value.items()}
    # No estimator accepts this text as a loss, splitter or scorer, so a refit fails instead of using another one.
    return f"<not saved: {getattr(value, '__name__', None) or repr(value)}>"


def decode_parameter(name: str, value: Any) -> Any:
    if name == "loss" and isinstance(value, dict):
        parameters = dict(value)
        if (kind := parameters.pop("name", None)) not in BUILT_IN:
            raise ValueError(f"{kind!r} is not a built-in loss")
        return BUILT_IN[kind](**parameters)
    if name == "norm" and isinstance(value, list):
        return [decode_parameter(name, item) for item in value]
    return math.inf if value == "inf" else value


def entry(section: dict[str, Any], key: str, kind: Any) -> Any:
    if key not in section:
        raise ValueError(f'"{key}" is missing')
    if not isinstance(section[key], kind):
        raise ValueError(f'"{key}" has the wrong type')
    return section[key]


def texts(section: dict[str, Any], key: str) -> list[str]:
    if not all(isinstance(item, str) for item in entry(section, key, list)):
        raise ValueError(f'"{key}" must hold text')
    return section[key]


def finite_number(section: dict[str, Any], key: str) -> float:
    return float(finite_array(section, key))


def finite_array(section: dict[str, Any], key: str, *shape: int | None) -> Array:
    """The entry as floats of this shape, in which None is any length."""
    array = np.asarray(entry(section, key, list | float | int))
    if array.dtype.kind not in "if" or not np.isfinite(array).all():
        raise ValueError(f'"{key}" must hold finite numbers')
    if array.ndim != len(shape) or any(size not in (None, n) for size, n in zip(shape, array.shape, strict=True)):
        raise ValueError(f'"{key}" has shape {array.shape}, not {shape}')
    return array.astype(float)


def matrix(section: dict[str, Any], key: str, *shape: int) -> Matrix:
    if not isinstance(parts := section.get(key), dict):
        return finite_array(section, key, *shape)
    indices, indptr = (finite_array(parts, name, None).astype(np.int64) for name in ("indices", "indptr"))
    rows = sparse.csr_array((finite_array(parts, "data", len(indices)), indices, indptr), shape=shape)
    rows.check_format(full_check=True)  # SciPy's products trust the indices
    return rows
