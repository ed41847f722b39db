"""An upper bound on the conjugate L*(u) = sup_r (u r - L(r)), from the loss's values alone.

The function g(r) = u r - L(r) is concave, so outside a chord it lies below that chord's extension. Sample g on a ladder
of points around the spline's guess at its maximum. Between two rungs, g is below the extensions of the chords on either
side; and once the outermost chords slope away, nothing beyond them is higher. A poor guess only loosens the bound.
"""

import numpy as np

from cvxreg.base.arrays import EPS, Array, Mask
from cvxreg.losses.spline import Spline
from cvxreg.losses.survey import Survey, evaluate

_FIRST_RUNG = 1e-7  # relative to the guess's distance from the centre: near sqrt(EPS), where chords are most telling
_RATIO = 8.0  # between rungs. Extending a chord magnifies its rounding by as much.
_RUNGS = (5, 14, 80)  # on each side. Most slopes need only the first; the last spans the survey from any guess.
_BLOCK = 4096  # slopes at a time, to bound the memory


def proven_slopes(survey: Survey) -> tuple[float, float]:
    """Slopes that the loss is known to reach, from its outermost chords. Between them L* is finite."""
    width = np.diff(survey.points)[[0, -1]]
    chords = np.diff(survey.values)[[0, -1]] / width
    # Twice what `_ladder_bound` allows for, so that it can close its ladder at these slopes.
    rounding = 1024 * survey.rounding[[0, -1]] / width
    return float(chords[0] + rounding[0]), float(chords[1] - rounding[1])


def conjugate_bound(spline: Spline, slopes: Array) -> Array:
    """A number that is at least L*(u), for each u in `slopes`. It is infinite where no ladder closes."""
    bounds = np.full(len(slopes), np.inf)
    for start in range(0, len(slopes), _BLOCK):
        unsettled = np.arange(start, min(start + _BLOCK, len(slopes)))
        for rungs in _RUNGS:
            found, closed = _ladder_bound(spline, slopes[unsettled], rungs)
            bounds[unsettled[closed]] = found[closed]
            unsettled = unsettled[~closed]
            if not unsettled.size:
                break
    bounds[slopes == 0] = -spline.survey.least  # L*(0) = -min L, though no chord of a flat tail slopes away
    return bounds


def _ladder_bound(spline: Spline, u: Array, rungs: int) -> tuple[Array, Mask]:
    survey = spline.survey
    guess = spline.point_of_slope(u)
    k = np.clip(np.searchsorted(spline.knots, guess), 1, len(spline.knots) - 1)
    scale = np.maximum(np.abs(guess - survey.centre), spline.knots[k] - spline.knots[k - 1])
    points = np.clip(ladder(guess, scale, rungs), survey.points[0], survey.points[-1])
    values = evaluate(survey.loss, points)
    survey.require_convex(points, values)
    return peak_between_rungs(
        points, u * points - values, survey.rounding_at(points, values) + EPS * np.abs(u * points)
    )


def ladder(guess: Array, scale: Array, rungs: int) -> Array:
    """Points on either side of each guess, ever further apart. They increase along the first axis."""
    offsets = _RATIO ** np.arange(rungs)[:, None] * np.maximum(_FIRST_RUNG * scale, 16 * EPS * np.abs(guess))
    return guess + np.vstack([-offsets[::-1], 0 * guess, offsets])


def peak_between_rungs(points: Array, g: Array, rounding: Array) -> tuple[Array, Mask]:
    """The most that a concave g can be between the ladder's ends, and whether it is known to be no higher beyond."""
    width = np.diff(points, axis=0)
    doubt = rounding[1:] + rounding[:-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        # The steepest that g can climb to the right of each chord, and to the left of it. NaN marks merged rungs.
        rightward = np.where(width > 0, (np.diff(g, axis=0) + doubt) / width, np.nan)
        leftward = np.where(width > 0, (doubt - np.diff(g, axis=0)) / width, np.nan)
    # By concavity, each chord's limit holds for all the rungs beyond it too.
    rightward = np.fmin.accumulate(rightward, axis=0)
    leftward = np.fmin.accumulate(leftward[::-1], axis=0)[::-1]

    g += rounding
    peaks = np.full_like(width, np.inf)
    peaks[1:] = g[1:-1] + np.maximum(rightward[:-1], 0) * width[1:]
    peaks[:-1] = np.fmin(peaks[:-1], g[1:-1] + np.maximum(leftward[1:], 0) * width[:-1])
    peaks = np.where(width > 0, np.nan_to_num(peaks, nan=np.inf, posinf=np.inf), -np.inf)
    return peaks.max(axis=0), (rightward[-1] <= 0) & (leftward[0] <= 0)
