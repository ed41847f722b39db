"""The slopes of any model in the attacked columns of its input, found from its predictions alone.

Slopes w are accepted for a row x if f(x + d) - f(x) = w'd for four moves: to two opposite points just outside the
attacker's ball, and the same made far longer than x itself, so that a tree cannot pass for being flat nearby. The moves
and their tolerance come from that row alone. It is a test and not a proof.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, gen_batches

from cvxreg.base.arrays import Array, Indices, Mask, absolute_times, dense, times
from cvxreg.base.frames import as_table, read_columns, take_rows, with_columns
from cvxreg.metrics.wrappers import last_step

_FAR = 1000  # a long move is this many times the row's own size, so that slopes measured over it keep their digits
# What w'd may miss, as a share of |w|'|d|, the most that such a move could do.
_LONG_TOLERANCE = 1e-6  # above the rounding of a step in single precision
_SHORT_TOLERANCE = 1e-3  # looser, since terms that cancel inside the model round by more than the row shows
# What it may miss besides, as a share of |f(x)| + |w|'|x|: the rounding of a chain of steps, in each precision.
_DOUBLE_ROUNDING = 1e-12
_SINGLE_ROUNDING = 1e-5
_BATCH = 2**20  # cells handled at a time: 8 MB, and five times that in a test


def predictions(model: Any, X: Any) -> Array:
    """`model.predict(X)` as a vector."""
    predicted = np.asarray(model.predict(X), dtype=float)
    if predicted.size != len(predicted):
        raise ValueError(f"The model must have one output, but its predictions have shape {predicted.shape}.")
    return predicted.ravel()


def own_slopes(model: Any, X: Any, prediction: Array) -> Array | None:
    """The model's `coef_`, if it has one and predicts X coef_ plus a constant, as it does not behind a link."""
    if not hasattr(model, "coef_"):
        return None
    coef = np.ravel(dense(model.coef_)).astype(float)
    rows = check_array(X, accept_sparse=True, dtype=(np.float64, np.float32))
    if len(coef) != rows.shape[1]:
        return None
    intercepts = prediction - times(rows, coef)
    sizes = np.abs(prediction) + absolute_times(rows, coef)
    smallest = np.argmin(sizes, keepdims=True)
    if not np.all(np.abs(intercepts - intercepts[smallest]) <= _SINGLE_ROUNDING * sizes):
        return None
    # One row, or rows that are much alike, would pass that whatever the model is.
    probe = _Probe(model, as_table(X), np.arange(len(coef)), np.ones(len(coef)), _SINGLE_ROUNDING)
    explained = probe.explained(smallest, probe.values(smallest), coef[None]).all()
    if not explained or probe.mixes_rows(smallest, prediction[smallest]):
        return None
    return coef


def input_slopes(model: Any, table: Any, prediction: Array, radii: Array) -> Array:
    """The slope of the prediction in each column of positive radius, and 0 in the others.

    That is one row if all rows share it. Otherwise it is one for each row: a missing value cannot be moved, and an
    exact column may multiply an attacked one.
    """
    columns = np.flatnonzero(radii)
    if not columns.size:
        return np.zeros((1, len(radii)))
    if (unknown := np.isnan(prediction)).any():
        raise ValueError(f"The model predicts NaN for row {unknown.argmax()}. Drop the incomplete rows.")

    # The row of least rounding proposes slopes for all. That only saves work: each row tests them for itself.
    smallest = np.argmin(np.abs(prediction), keepdims=True)
    probe = _Probe(model, table, columns, radii[columns], _rounding(model, take_rows(table, smallest)))
    if len(prediction) != table.shape[0] or probe.mixes_rows(smallest, prediction[smallest]):
        raise ValueError(
            f"What this {type(model).__name__} predicts for a row depends on the other rows, as after differences or "
            "centring on the batch, so a row has no worst case of its own. Apply that step to X beforehand."
        )
    values = probe.values(smallest)
    point = np.where(np.isnan(values), probe.radii, values)  # any number will do for a missing one
    shared = probe.slopes(smallest, point, probe.guess_from_features(smallest, point))

    slopes = np.zeros((1, len(radii)))
    slopes[:, columns] = shared
    for batch in probe.batches(len(prediction)):
        found = probe.slopes(batch, probe.values(batch), shared)
        if len(slopes) < len(prediction) and np.any(found != shared):
            slopes = slopes.repeat(len(prediction), axis=0)
        if len(slopes) == len(prediction):
            slopes[np.ix_(batch, columns)] = found
    return slopes


def _rounding(model: Any, row: Any) -> float:
    """The rounding of the precision in which the model's last step receives this row, or answers."""
    estimator, features = last_step(model, row)
    if any(np.asarray(dense(numbers)).dtype == np.float32 for numbers in (features, estimator.predict(features))):
        return _SINGLE_ROUNDING
    return _DOUBLE_ROUNDING


@dataclass(frozen=True)
class _Probe:
    """Predictions for `rows` of `table` with other `values` in `columns`, which the attacker moves by about `radii`."""

    model: Any
    table: Any
    columns: Indices
    radii: Array
    rounding: float

    def values(self, rows: Indices) -> Array:
        return read_columns(take_rows(self.table, rows), self.columns)

    def batches(self, count: int) -> list[Indices]:
        size = max(1, _BATCH // self.table.shape[1])
        return [np.arange(batch.start, batch.stop) for batch in gen_batches(count, size)]

    def slopes(self, rows: Indices, values: Array, guess: Array) -> Array:
        """Each row's slopes: `guess` where it passes the test, and else measured. Refuses a row where neither does."""
        slopes = np.where(np.isnan(values), 0.0, guess)
        other = ~self.explained(rows, values, slopes)
        if not other.any():
            return slopes
        slopes[other] = self._measured(rows[other], values[other])
        if not self.explained(rows[other], values[other], slopes[other]).all():
            way_out = ' Or pass on="features" to attack the last step.' if isinstance(self.model, Pipeline) else ""
            raise ValueError(
                f"The predictions of this {type(self.model).__name__} are not affine in the attacked columns, so their "
                "worst case is not known. Give a budget of 0 to each column that enters in another way, and "
                f"write missing values as NaN, not as a code such as -200.{way_out}"
            )
        return slopes

    @np.errstate(all="ignore")
    def explained(self, rows: Indices, values: Array, slopes: Array) -> Mask:
        """For each row, whether its slopes pass the test."""
        move = self._short_move()
        factors = np.ones((5, len(rows))) * [[0], [1], [-1], [1], [-1]]
        factors[3:] *= self._lengths(values)
        points = values + factors[:, :, None] * move
        predicted = self._predict(np.tile(rows, 5), np.concatenate(points)).reshape(factors.shape)
        clean = predicted[0]
        missed = np.abs(predicted - clean - factors * (slopes @ move))

        tolerances = [[0], [_SHORT_TOLERANCE], [_SHORT_TOLERANCE], [_LONG_TOLERANCE], [_LONG_TOLERANCE]]
        most = np.abs(factors) * (np.abs(slopes) @ np.abs(move))
        rounding = self.rounding * (np.abs(clean) + np.nansum(np.abs(slopes * values), axis=1))
        return np.all(np.isfinite(missed) & (missed <= tolerances * most + rounding), axis=0)

    @np.errstate(all="ignore")
    def mixes_rows(self, row: Indices, prediction: Array) -> bool:
        """Whether the row's prediction changes when it stands between two moved copies, and not among its own rows."""
        values = self.values(row)
        moves = np.outer([1, 0, 2], self._lengths(values) * self._short_move())
        before, itself, after = np.abs(self._predict(row.repeat(3), values + moves) - prediction)
        return bool(itself > _LONG_TOLERANCE * max(before, after) + self.rounding * np.abs(prediction[0]))

    @np.errstate(all="ignore")
    def guess_from_features(self, row: Indices, values: Array) -> Array:
        """The slopes from three rows, if each feature of a linear last step comes from one column, as after a scaler.

        Move every column by a step, and then column j by j + 1 steps. The ratio of a feature's two changes tells its
        column. This spares wide data one prediction for each column. Where it cannot work, the guess is 0.
        """
        count = len(self.columns)
        nothing = np.zeros(count)
        steps = self._lengths(values) * self.radii
        points = values + steps * np.array([nothing, np.ones(count), np.arange(1, count + 1)])
        try:
            estimator, features = last_step(self.model, self._rows(row.repeat(3), points))
        except ValueError:
            return nothing
        if not hasattr(estimator, "coef_"):
            return nothing
        clean, once, numbered = np.asarray(dense(features), dtype=float)
        coef = np.ravel(dense(estimator.coef_))
        moved = once != clean
        change = (once - clean)[moved]
        source = np.rint((numbered - clean)[moved] / change) - 1
        if len(coef) != len(clean) or not np.all((source >= 0) & (source < count)):
            return nothing
        return np.bincount(source.astype(np.intp), coef[moved] * change, count) / steps

    @np.errstate(all="ignore")
    def _measured(self, rows: Indices, values: Array) -> Array:
        """(f(x + h e_j) - f(x)) / h for each row x and column j, with a long step h."""
        steps = np.outer(self._lengths(values), self.radii)
        moved_predictions = np.empty(values.shape)
        for cells in self.batches(values.size):
            i, j = np.divmod(cells, len(self.columns))
            moved = values[i]
            moved[np.arange(len(i)), j] += steps[i, j]
            moved_predictions[i, j] = self._predict(rows[i], moved)
        slopes = (moved_predictions - self._predict(rows, values)[:, None]) / steps
        return np.where(np.isnan(values), 0.0, slopes)

    def _short_move(self) -> Array:
        """One to two radii in each column, so that this move or its opposite crosses any threshold within reach."""
        draws = np.random.default_rng(0).uniform(-1, 1, len(self.radii))
        return self.radii * (draws + np.sign(draws))

    def _lengths(self, values: Array) -> Array:
        """For each row, how many radii make a long move."""
        return _FAR * np.fmax.reduce(np.abs(values) / self.radii, axis=1, initial=1.0)

    def _rows(self, rows: Indices, values: Array) -> Any:
        return with_columns(take_rows(self.table, rows), self.columns, values)

    def _predict(self, rows: Indices, values: Array) -> Array:
        try:
            return predictions(self.model, self._rows(rows, values))
        except ValueError:  # as from a logarithm, or an encoder that knows only some numbers: NaN passes no test
            return np.full(len(rows), np.nan)
