"""Parameters and arrays as plain JSON values, and the checked way back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvxreg.losses.lookup import BUILT_IN
from cvxreg.model_file.schema import Section, entries, entry, numbers, optional, texts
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


def encode(value: Any) -> Any:
    if type(value) in _LOSS_NAMES:  # a subclass may have another formula
        return {"name": _LOSS_NAMES[type(value)], **encode(value.get_params())}
    if type(value) is Ellipsoid:
        axes = value._axes
        return {"ellipsoid": {"names": value._names, "scales": axes.scales, "V": axes.V, "d": axes.d, "s": axes.s}}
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
        return list(map(encode, value))
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    # No estimator accepts this text in place of code, so a refit fails instead of using another one.
    return f"{NOT_SAVED}{getattr(value, '__name__', None) or repr(value)}>"


def decode(name: str, value: Any) -> Any:
    if name == "loss" and isinstance(value, dict):
        parameters = dict(value)
        if (kind := parameters.pop("name", None)) not in BUILT_IN:
            raise ValueError(f"{kind!r} is not a built-in loss")
        return BUILT_IN[kind](**{key: decode(key, item) for key, item in parameters.items()})
    if name == "budget" and isinstance(value, dict) and isinstance(value.get("ellipsoid"), dict):
        return _decode_ellipsoid(value["ellipsoid"])
    if name in ("norm", "bounds") and isinstance(value, list):
        return [decode(name, item) for item in value]
    if name == "bounds" and isinstance(value, dict):
        return {column: decode(name, pair) for column, pair in value.items()}
    return float(value) if value in ("inf", "-inf") else value


def _decode_ellipsoid(section: Section) -> Ellipsoid:
    scales, d, s = entries(section, scales=numbers(None), d=numbers(None), s=numbers()).values()
    V = entry(section, "V", numbers(len(scales), len(d)))
    if (scales < 0).any() or (d <= 0).any() or s < 0 or scales.any() != d.any():
        raise ValueError('"scales", "d" and "s" are not the sizes of an ellipsoid')
    if len(d) > len(scales) or V[scales == 0].any() or not np.allclose(V.T @ V, np.eye(len(d)), rtol=0, atol=_SKEW):
        raise ValueError('"V" does not hold orthonormal axes of the columns that move')
    names = entry(section, "names", optional(texts))
    if names is not None and len(names) != len(scales):
        raise ValueError('"names" does not hold one name for each column of the ellipsoid')
    return Ellipsoid._of(EllipsoidRegion(scales, V, d, s), names)
