"""The slopes of any model in the attacked columns of its input, found from its predictions alone.

A prediction f is affine in those columns exactly when f(x + a + b) - f(x) = (f(x + a) - f(x)) + (f(x + b) - f(x)) for
all moves a and b of them. That is tested at every row, with random moves as large as the data's own spread, so that a
tree cannot pass for being flat nearby. It is a test and not a proof.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from cvxreg.base.arrays import Array, Indices, dense
from cvxreg.metrics.frames import read_columns, take_rows, with_columns

_LEAST_TRIALS = 64  # a short X is tested several times over, since one pair of moves can miss a kink
_TOLERANCE = 1e-6  # of the largest change in a prediction: above the rounding of a step in single precision
_ROUNDING = 1e-12  # of the largest prediction: what a chain of steps in double precision may lose
_LEAST_STEP = 1e-4  # of a column's size, so that a step keeps twelve digits when it is added to the column
_BATCH = 2**22  # cells in one call of predict: 32 MB


def last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator at the end of any pipelines and searches, and the features that it receives for X."""
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_, X)
    if not isinstance(model, Pipeline):
        return model, X
    # One by one: scikit-learn takes a slice of a pipeline for unfitted if it ends in a step that keeps no state.
    for _, step in model.steps[:-1]:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return last_step(model[-1], X)


def predictions(model: Any, X: Any) -> Array:
    """`model.predict(X)` as a vector."""
    predicted = np.asarray(model.predict(X), dtype=float)
    if predicted.size != len(predicted):
        raise ValueError(f"The model must have one output, but its predictions have shape {predicted.shape}.")
    return predicted.ravel()


def input_slopes(model: Any, table: Any, radii: Array) -> Array:
    """The slope of the prediction in each column of positive radius, and 0 in the others.

    That is one row if all rows share it. Otherwise it is one for each row: a missing value cannot be moved, and an
    exact column may multiply an attacked one.
    """
    columns = np.flatnonzero(radii)
    if not columns.size:
        return np.zeros((1, len(radii)))
    values = read_columns(table, columns)
    known = ~np.isnan(values)
    highest = values.max(axis=0, where=known, initial=-np.inf)
    lowest = values.min(axis=0, where=known, initial=np.inf)
    size = np.abs(values).max(axis=0, where=known, initial=0.0)
    steps = np.maximum.reduce([radii[columns], highest - lowest, _LEAST_STEP * size])
    found = _Probe(model, table, columns, values, steps).slopes(np.where(size > 0, highest, 0.0))
    slopes = np.zeros((len(found), len(radii)))
    slopes[:, columns] = found
    return slopes


@dataclass(frozen=True)
class _Probe:
    """Predictions for rows of `table` with other numbers in `columns`, which hold `values` and move by `steps`."""

    model: Any
    table: Any
    columns: Indices
    values: Array
    steps: Array

    def slopes(self, origin: Array) -> Array:
        """The slopes by the cheapest way that explains the test's moves. `origin` is a point without missing values."""
        rows = np.arange(max(len(self.values), _LEAST_TRIALS)) % len(self.values)
        moves, changes, tolerance = self._test(rows)
        known = ~np.isnan(self.values)
        for shared in self._shared_slopes(origin):
            if np.abs((moves * known[rows]) @ shared - changes).max() <= tolerance:
                return shared[None] if known.all() else shared * known
        return self._slopes_of_each_row()

    def _test(self, rows: Indices) -> tuple[Array, Array, float]:
        """Refuse a model that is not affine. Returns the moves a, the changes that they made, and their rounding."""
        start = self.values[rows]
        a, b = self.steps * np.random.default_rng(0).uniform(-1, 1, (2, *start.shape))
        refusal = (
            f"The predictions of this {type(self.model).__name__} are not affine in the attacked columns, so their "
            "worst case is not known. Give a budget of 0 to each column that enters in another way, and "
            "write missing values as NaN, not as a code such as -200."
        )
        clean = self._predict(rows, start)
        if np.isnan(clean).any():
            raise ValueError(f"The model predicts NaN for row {rows[np.isnan(clean)][0]}. Drop the incomplete rows.")
        try:
            with np.errstate(all="ignore"):
                by_a, by_b, by_both = (self._predict(rows, start + move) - clean for move in (a, b, a + b))
        except ValueError as error:  # as from a logarithm, or from an encoder that knows only some numbers
            raise ValueError(refusal) from error
        tolerance = _TOLERANCE * np.abs(by_both).max() + _ROUNDING * np.abs(clean).max()
        if not np.abs(by_both - by_a - by_b).max() <= tolerance < np.inf:
            raise ValueError(refusal)
        return a, by_a, tolerance

    def _shared_slopes(self, origin: Array) -> Iterator[Array]:
        """Candidates for slopes that all rows share, the cheaper first."""
        if (slopes := self._slopes_through_features(origin)) is not None:
            yield slopes
        count = len(self.columns)
        clean = self._predict(np.zeros(1, dtype=np.intp), origin[None])
        changes = np.empty(count)
        for batch in gen_batches(count, max(1, _BATCH // self.table.shape[1])):
            moves = self.steps * np.eye(batch.stop - batch.start, count, batch.start)
            changes[batch] = self._predict(np.zeros(len(moves), dtype=np.intp), origin + moves) - clean
        yield changes / self.steps

    def _slopes_through_features(self, origin: Array) -> Array | None:
        """The slopes from three rows, if each feature of a linear last step comes from one column, as after a scaler.

        Move every column by its step, and then column j by j + 1 steps. The ratio of a feature's two changes tells
        its column. This spares wide data one prediction for each column.
        """
        count = len(self.columns)
        points = origin + self.steps * np.array([np.zeros(count), np.ones(count), np.arange(1, count + 1)])
        estimator, features = last_step(self.model, self._rows(np.zeros(3, dtype=np.intp), points))
        if not hasattr(estimator, "coef_"):
            return None
        clean, once, numbered = np.asarray(dense(features), dtype=float)
        coef = np.ravel(dense(estimator.coef_))
        moved = once != clean
        change = (once - clean)[moved]
        source = np.rint((numbered - clean)[moved] / change) - 1
        if len(coef) != len(clean) or not np.all((source >= 0) & (source < count)):
            return None
        return np.bincount(source.astype(np.intp), coef[moved] * change, count) / self.steps

    def _slopes_of_each_row(self) -> Array:
        rows = np.arange(len(self.values))
        clean = self._predict(rows, self.values)
        slopes = np.empty_like(self.values)
        for j, step in enumerate(self.steps):
            moved = self.values.copy()
            moved[:, j] += step
            slopes[:, j] = (self._predict(rows, moved) - clean) / step
        return slopes

    def _rows(self, rows: Indices, values: Array) -> Any:
        return with_columns(take_rows(self.table, rows), self.columns, values)

    def _predict(self, rows: Indices, values: Array) -> Array:
        return predictions(self.model, self._rows(rows, values))
