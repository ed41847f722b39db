"""The attacker's ball, and what it can do to a linear prediction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number


@dataclass(frozen=True)
class Ball:
    """The moves radii * delta with |delta|_p <= 1, where p is `norm` and radii = gamma * budget."""

    radii: Array
    norm: float

    @classmethod
    def checked(cls, gamma: Any, norm: Any, budget: Any, n_features: int, names: Sequence[Any] | None = None) -> Self:
        """The ball that a user's parameters describe. `names` are the columns' names, if they have any."""
        radii = check_number("gamma", gamma) * _checked_budget(budget, n_features, names)
        return cls(radii, check_number("norm", norm, 1, ends="[]"))

    def scaled(self, factor: float) -> Self:
        return type(self)(factor * self.radii, self.norm)

    @property
    def dual_norm(self) -> float:
        """The q with 1/p + 1/q = 1."""
        return math.inf if self.norm == 1 else 1 + 1 / (self.norm - 1)

    @property
    def l2_radius(self) -> float:
        """The l2 size of the longest move: |radii|_s with 1/s = max(0, 1/2 - 1/p), by Hölder's inequality."""
        return _norm(self.radii, math.inf if self.norm <= 2 else 1 / (1 / 2 - 1 / self.norm))

    def reach(self, coef: Array) -> float:
        """t = |radii * w|_q, the most that the attacker can move a prediction."""
        return _norm(self.radii * coef, self.dual_norm)

    def gauge(self, gradient: Array) -> float:
        """|g / radii|_p: the ball's gauge, which is the norm dual to `reach`. The radii must be positive."""
        return _norm(gradient / self.radii, self.norm)

    def reaches(self, slopes: Array) -> Array:
        """The `reach` of each row of `slopes`."""
        return _row_norms(self.radii * slopes, self.dual_norm)

    def worst_move(self, coef: Array) -> Array:
        """A move within the ball that raises the prediction by `reach`."""
        return self.worst_moves(coef[None])[0]

    def worst_moves(self, slopes: Array) -> Array:
        """The `worst_move` of each row of `slopes`: the equality case of Hölder's inequality."""
        gains = np.abs(self.radii * slopes)
        largest = gains.max(axis=1, keepdims=True, initial=0.0)
        delta = np.sign(slopes) * (gains / np.where(largest > 0, largest, 1)) ** (self.dual_norm - 1)
        sizes = _row_norms(delta, self.norm)[:, None]
        return self.radii * delta / np.where(sizes > 0, sizes, 1)


def _norm(vector: Array, order: float) -> float:
    largest = np.abs(vector).max(initial=0.0)  # dividing by it keeps large exponents from overflowing
    return float(largest * np.linalg.norm(vector / largest, order)) if largest else 0.0


def _row_norms(rows: Array, order: float) -> Array:
    largest = np.abs(rows).max(axis=1, initial=0.0)
    return largest * np.linalg.norm(rows / np.where(largest > 0, largest, 1)[:, None], order, axis=1)


def _checked_budget(budget: Any, n_features: int, names: Sequence[Any] | None) -> Array:
    if budget is None:
        return np.ones(n_features)
    # Where the columns have no names, a full Series is read in its order, like any other array.
    in_order = isinstance(budget, pd.Series) and names is None and len(budget) == n_features
    if isinstance(budget, Mapping | pd.Series) and not in_order:
        budget = _by_position(budget, names)
    try:
        values = np.asarray(budget, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"budget must hold one number for each feature: {error}") from error
    if values.shape != (n_features,):
        raise ValueError(f"budget must hold one number for each of {n_features} features, got shape {values.shape}.")
    if not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError("budget must be finite and non-negative.")
    return values


def _by_position(budget: Any, names: Sequence[Any] | None) -> list[Any]:
    """The entry of a dict or Series for each column, and 0 for a column that it leaves out."""
    if names is None:
        raise ValueError(
            "budget is given by name, but the attacked columns have no names. Use a DataFrame whose column names "
            "are strings, or give one number for each feature. Inside a Pipeline, names survive a transformer only "
            'with set_output(transform="pandas"); to attack the columns of X itself, pass on="input".'
        )
    entries = dict(budget.items())
    if len(entries) < len(budget):
        raise ValueError("budget names a column more than once.")
    known = set(names)
    if unknown := [name for name in entries if name not in known]:
        raise ValueError(f"budget names {len(unknown)} column(s) that X does not have, such as {unknown[0]!r}.")
    return [entries.get(name, 0.0) for name in names]
