"""Parameters and arrays as plain JSON values, and the checked way back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvxreg.base.arrays import Array, Matrix
from cvxreg.losses.lookup import BUILT_IN
from cvxreg.uncertainty.budget import NOT_SAVED
from cvxreg.uncertainty.ellipsoid import Ellipsoid, EllipsoidRegion

_LOSS_NAMES = {kind: name for name, kind in BUILT_IN.items()}
_SKEW = 1e-8  # by which an ellipsoid's axes may miss being orthonormal; rounding is far less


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
        return {"name": _LOSS_NAMES[type(value)], **encode_parameter(value.get_params())}
    if type(value) is Ellipsoid:
        return {"ellipsoid": _encode_ellipsoid(value)}
    if isinstance(value, pd.Series):  # it goes by name, unless its labels are pandas's own 0, 1, ...
        by_name = all(isinstance(label, str) for label in value.index)
        value = value.to_dict() if by_name else value.sort_index().tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return list(map(encode_parameter, value))
    if isinstance(value, Mapping):
        return {key: encode_parameter(item) for key, item in value.items()}
    # No estimator accepts this text in place of code, so a refit fails instead of using another one.
    return f"{NOT_SAVED}{getattr(value, '__name__', None) or repr(value)}>"


def decode_parameter(name: str, value: Any) -> Any:
    if name == "loss" and isinstance(value, dict):
        parameters = dict(value)
        if (kind := parameters.pop("name", None)) not in BUILT_IN:
            raise ValueError(f"{kind!r} is not a built-in loss")
        return BUILT_IN[kind](**{key: decode_parameter(key, item) for key, item in parameters.items()})
    if name == "budget" and isinstance(value, dict) and isinstance(value.get("ellipsoid"), dict):
        return _decode_ellipsoid(value["ellipsoid"])
    if name in ("norm", "bounds") and isinstance(value, list):
        return [decode_parameter(name, item) for item in value]
    if name == "bounds" and isinstance(value, dict):
        return {column: decode_parameter(name, pair) for column, pair in value.items()}
    return float(value) if value in ("inf", "-inf") else value


def _encode_ellipsoid(ellipsoid: Ellipsoid) -> dict[str, Any]:
    axes = ellipsoid._axes
    return {"names": ellipsoid._names, "scales": axes.scales, "V": axes.V, "d": axes.d, "s": axes.s}


def _decode_ellipsoid(section: dict[str, Any]) -> Ellipsoid:
    scales = finite_array(section, "scales", None)
    d = finite_array(section, "d", None)
    V = finite_array(section, "V", len(scales), len(d))
    s = finite_number(section, "s")
    if (scales < 0).any() or (d <= 0).any() or s < 0 or scales.any() != d.any():
        raise ValueError('"scales", "d" and "s" are not the sizes of an ellipsoid')
    if len(d) > len(scales) or V[scales == 0].any() or not np.allclose(V.T @ V, np.eye(len(d)), rtol=0, atol=_SKEW):
        raise ValueError('"V" does not hold orthonormal axes of the columns that move')
    names = None
    if entry(section, "names", list | None) is not None:
        names = texts(section, "names")
        if len(names) != len(scales):
            raise ValueError('"names" does not hold one name for each column of the ellipsoid')
    return Ellipsoid._of(EllipsoidRegion(scales, V, d, s), names)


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
