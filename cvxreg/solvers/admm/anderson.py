"""Anderson acceleration of a fixed-point iteration x -> x + f(x)."""

import numpy as np
from scipy.linalg import lapack

from cvxreg.base.arrays import Array

_MEMORY = 10  # steps
_GROWTH = 2.0  # of |f|^2, beyond which a combined step is taken back


class Anderson:
    """Combines the last few steps so that the combined f is least, in the norm |weights * f|.

    Entries of x beyond len(weights) are linear in the others, and are only carried along.
    """

    def __init__(self, weights: Array, size: int) -> None:
        self._weights = weights
        self._changes_in_f = np.empty((_MEMORY, len(weights)))
        self._changes_in_target = np.empty((_MEMORY, size))
        self._gram = np.zeros((_MEMORY, _MEMORY))
        self._count = 0
        self._last: tuple[Array, Array, float] | None = None

    def next(self, x: Array, f: Array) -> Array:
        """The point to try after x."""
        target = x + f
        weighted = self._weights * f[: len(self._weights)]
        size = float(weighted @ weighted)
        if self._last is None:
            self._last = target, weighted, size
            return target
        last_target, last_weighted, last_size = self._last
        if self._count and not size <= _GROWTH * last_size:  # a plain step would not have raised it
            self._count = 0
            return last_target
        self._last = target, weighted, size

        slot = self._count % _MEMORY
        self._count += 1
        used = min(self._count, _MEMORY)
        np.subtract(weighted, last_weighted, out=self._changes_in_f[slot])
        np.subtract(target, last_target, out=self._changes_in_target[slot])
        changes = self._changes_in_f[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = changes @ changes[slot]
        gram = self._gram[:used, :used]
        ridge = 1e-8 * gram.diagonal() + 1e-6 * size  # for nearly parallel changes, and for nearly none
        _, shares, failed = lapack.dposv(gram + np.diag(ridge), changes @ weighted)
        return target if failed else target - shares @ self._changes_in_target[:used]
