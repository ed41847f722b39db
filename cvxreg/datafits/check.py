"""Say what is wrong with a `PredictionLoss` on the user's own y, and whether it has a kink."""

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.datafits.prediction import PredictionDatafit
from cvxreg.losses.prediction import PredictionLoss

_SAMPLE = 24  # distinct targets that are looked at closely
_POSITIONS = np.linspace(-12, 12, 97)  # sinh of these, in units from the best constant
_ZOOMS = 9  # each narrows an interval to a quarter


def check_formulas(loss: PredictionLoss, y: Array) -> None:
    """Raise ValueError unless the formulas are elementwise and agree, and the link is increasing."""
    y = _sample(y)
    p = np.linspace(0.1, 2, len(y))
    with np.errstate(all="ignore"):
        try:
            expression = loss.expression(cp.Variable(len(y), value=p), y) if loss.offers("expression") else None
            values = loss.value(p.copy(), y.copy())
            alone = np.array([np.ravel(loss.value(p[[k]], y[[k]]))[0] for k in range(len(y))])
            means = np.asarray(loss.inverse_link(np.linspace(-5, 5, 41)))
        except Exception as error:
            if np.isfinite(y).all() and "NaN" in str(error):  # CVXPY's word for a y outside the domain
                return
            raise ValueError(f"{loss!r} failed on a vector of predictions and one of targets: {error}") from error
        if np.shape(values) != y.shape or not np.allclose(values, alone, equal_nan=True):
            raise ValueError(f"{loss!r} is not elementwise. In CVXPY, write cp.multiply(y, prediction) for a product.")
        if expression is not None and not (isinstance(expression, cp.Expression) and expression.is_convex()):
            raise ValueError(f"{loss!r} is not convex in the prediction by CVXPY's rules.")
        if expression is not None and not np.allclose(*np.where(np.isfinite(values), [values, expression.value], 0)):
            raise ValueError(f"{loss!r} is faulty: value and expression disagree.")
    if means.shape != (41,) or np.any(np.diff(means) < 0) or not np.nanmax(means) > np.nanmin(means):
        raise ValueError(f"{loss!r}.inverse_link must be elementwise and increasing.")


def has_kink(datafit: PredictionDatafit) -> bool:
    """Whether the slope jumps for one of a sample of the targets. Raises ValueError if the loss is not convex.

    Every row is tested for convexity on a coarse grid. Then each interval is narrowed to where the slope changes most.
    That change shrinks with the interval, unless it is a jump.
    """
    grid = datafit.constant + datafit.unit * np.sinh(_POSITIONS)
    for k in range(0, len(grid) - 4, 2):
        _slope_changes(datafit.loss, grid[k : k + 5 : 2, None], datafit.y, datafit.scatter)
    y = _sample(datafit.y)
    scatter = datafit.scatter.max()
    low, high = (np.repeat(ends[:, None], len(y), axis=1) for ends in (grid[:-2], grid[2:]))
    jumps = []
    for _ in range(_ZOOMS):
        points = np.linspace(low, high, 9)
        changes = _slope_changes(datafit.loss, points, y, scatter)
        steepest = changes.argmax(axis=0)[None]
        jumps.append(changes.max(axis=0))
        low, high = (np.take_along_axis(points, steepest + shift, axis=0)[0] for shift in (0, 2))
    return bool(np.any((jumps[-1] > jumps[-4] / 3) & (jumps[-1] > 1e-6 * datafit.steepness) & (jumps[-4] > 0)))


@np.errstate(all="ignore")
def _slope_changes(loss: PredictionLoss, points: Array, y: Array, scatter: Array | float) -> Array:
    """By how much the chords' slope rises at each inner point, beyond its rounding. Refuses a fall."""
    points, y = np.broadcast_arrays(points, y)
    values = np.asarray(loss.value(points.flatten(), y.flatten()), dtype=float).reshape(points.shape)
    widths = np.diff(points, axis=0)
    changes = np.diff(np.diff(values, axis=0) / widths, axis=0)
    sizes = np.maximum(np.abs(values[:-2]), np.abs(values[2:])) + np.abs(points[1:-1]) * (1 + np.abs(y[1:-1]))
    rounding = (1e-12 * sizes + 32 * scatter) / np.minimum(widths[1:], widths[:-1])
    if not loss.offers("expression"):  # else CVXPY's rules have proved it
        falls = np.argwhere(changes < -100 * rounding)
        if len(falls):
            first, *rest = falls[0]
            trio = (slice(first, first + 3), *rest)
            seen = ", ".join(f"L({p:.9g}) = {value:.9g}" for p, value in zip(points[trio], values[trio], strict=True))
            raise ValueError(
                f"{loss!r} is not convex at y = {y[trio][0]:g}: of {seen}, the second lies above the line through "
                "the others."
            )
    return np.where(np.isfinite(changes) & (changes > rounding), changes, 0.0)


def _sample(y: Array) -> Array:
    distinct = np.unique(y)
    return distinct[np.unique(np.linspace(0, len(distinct) - 1, _SAMPLE).round().astype(int))]
