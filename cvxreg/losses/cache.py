"""Work on a loss that the many fits of a search or a study can share, though each has its own copy of the loss."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

import cloudpickle
import numpy as np

from cvxreg.losses.base import Loss
from cvxreg.losses.survey import evaluate

T = TypeVar("T")
_SIZES = np.geomspace(1e-20, 1e38, 400)
_KEPT = 16  # results; a spline takes up to a few megabytes


@dataclass(frozen=True)
class _Snapshot:
    """A copy of a loss, equal to another if nothing tells the two apart."""

    loss: Loss = field(compare=False)
    kind: type
    attributes: bytes
    class_attributes: str
    values: bytes  # which show a change in anything else that the formula reads, such as a global variable

    @classmethod
    def of(cls, loss: Loss) -> "_Snapshot":
        kind = type(loss)
        values = evaluate(loss, np.r_[-_SIZES, 0.0, _SIZES]).tobytes()
        return cls(copy.deepcopy(loss), kind, cloudpickle.dumps(loss), repr([*map(vars, kind.__mro__)]), values)


def cached_by_loss(function: Callable[[Loss], T]) -> Callable[[Loss], T]:
    """`function`, which runs again only for a loss whose class, parameters or values differ."""
    cached = lru_cache(_KEPT)(lambda snapshot: function(snapshot.loss))

    def lookup(loss: Loss) -> T:
        try:
            snapshot = _Snapshot.of(loss)
        except Exception:  # it cannot be copied, or has no values without y, or has a fault for `function` to name
            snapshot = None
        return function(loss) if snapshot is None else cached(snapshot)

    return lookup
