"""Say what is wrong with a loss, before a solver gives a wrong answer because of it."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.losses.base import Loss
from cvxreg.losses.prediction import PredictionLoss
from cvxreg.losses.spline import Spline
from cvxreg.losses.survey import evaluate

_SIZES = np.geomspace(1e-3, 30, 24)
_RESIDUALS = np.concatenate([-_SIZES[::-1], [0.0], _SIZES])
_NEAR_ZERO = np.abs(_RESIDUALS) <= _SIZES[0]  # further out, an exponential may overflow
_FAR = np.geomspace(30, 1e30, 300)
_FINE = np.geomspace(1e-6, 1e6, 10_000)  # 0.3% apart


def check_loss(loss: Loss) -> None:
    """Raise an error that names the fault, unless a loss is convex, elementwise and consistent with itself.

    For a loss with an `expression`, convexity is proved by CVXPY's rules. For one with only a `value` it is tested, at
    over 20,000 residuals from 1e-21 to 1e39 in size. The rest is tested on coarser grids. A `PredictionLoss` is checked
    by each fit instead, on its y.

    Parameters
    ----------
    loss : Loss
        The loss to check. A fit checks a loss that is not built in, unless it has just passed unchanged.

    Raises
    ------
    ValueError
        If the loss is faulty. The message gives the points that show it.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg.losses import Loss, check_loss
    >>> class Cauchy(Loss):
    ...     def value(self, residual):
    ...         return np.log1p(residual**2)
    >>> check_loss(Cauchy())
    Traceback (most recent call last):
    ValueError: Cauchy() is not convex: of L(-8) = 4.17438727, L(-4) = 2.83321334, L(-2) = 1.60943791, ...
    """
    if not isinstance(loss, Loss):
        raise ValueError(f"A loss must be an instance of cvxreg.losses.Loss, got {loss!r}.")
    loss.validate()
    if isinstance(loss, PredictionLoss):
        return
    with np.errstate(all="ignore"):
        _check_single_residuals(loss)
        if loss.offers("expression"):
            values = _check_expression(loss)
            _agree(loss, "value and expression disagree", _RESIDUALS, loss.value(_RESIDUALS), values)
            if loss.offers("value"):
                _check_far_out(loss)
        else:
            _check_value(loss)
        if loss.skew is not None:
            _agree(loss, "L(-r) is not L(skew * r)", _SIZES, loss.value(-_SIZES), loss.value(loss.skew * _SIZES))
        if loss.offers("conjugate"):
            _check_conjugate(loss)
        if loss.offers("derivatives"):
            _check_derivatives(loss)


def _check_single_residuals(loss: Loss) -> None:
    """One residual must give one float. np.vectorize takes the type of all its results from the first."""
    name = type(loss).__name__  # its repr would print a whole array
    try:
        if loss.offers("value"):
            results = [np.asarray(loss.value(np.array([r]))) for r in (-_FAR[-1], *_RESIDUALS, _FAR[-1])]
        else:
            results = [np.zeros(loss.expression(cp.Variable(1)).shape)]
    except Exception:  # the other checks say what failed
        return
    if results[0].size > 1:
        raise ValueError(
            f"{name} gives {results[0].size} values for one residual. A Loss sees only the residual; "
            "use sample_weight for rows, and a PredictionLoss for y."
        )
    if any(result.dtype.kind == "i" for result in results):
        raise ValueError(f"{name}.value returns integers. Write 0.0 for 0, or give np.vectorize otypes=[float].")


def _check_expression(loss: Loss) -> Array:
    residual = cp.Variable(_RESIDUALS.size, name="residual")
    try:
        expression = loss.expression(residual)
    except Exception as error:
        raise ValueError(f"{loss!r}.expression failed on a CVXPY variable; use CVXPY's functions: {error}") from error
    if not isinstance(expression, cp.Expression):
        raise ValueError(f"{loss!r}.expression must return a CVXPY expression, got {type(expression).__name__}.")
    if expression.shape != residual.shape:
        raise ValueError(f"{loss!r} is not elementwise: it maps shape {residual.shape} to shape {expression.shape}.")
    if own := [variable for variable in expression.variables() if variable is not residual]:
        raise ValueError(
            f"{loss!r}.expression has a variable of its own, {own[0]}, so it has no value at a given residual. "
            "Write the minimum over that variable in closed form, or define only `value`, in NumPy."
        )
    if not expression.is_convex():
        raise ValueError(f"{loss!r} is not convex by CVXPY's rules, because of the term {_culprit(expression)}.")

    def at(points: Array) -> Array:
        residual.value = points
        return np.array(expression.value, dtype=float)

    values = at(_RESIDUALS)
    # CVXPY evaluates power(r, 3) at r < 0, but a solver would silently be held to r >= 0.
    inside = all(np.all(constraint.violation() <= 0) for constraint in expression.domain)
    if not inside or np.isnan(values).any() or not np.isfinite(values[_NEAR_ZERO]).all():
        raise ValueError(f"{loss!r} is not defined for every residual; cp.power, for one, needs cp.abs inside.")
    _check_elementwise(loss, at, values)
    return values


def _check_far_out(loss: Loss) -> None:
    """A `value` that parts from an inherited `expression` would also part from the inherited shortcuts."""
    points = np.r_[-_FAR, _FAR]
    values = evaluate(loss, points)
    finite = np.isfinite(values)
    _agree(loss, "value and expression disagree", points[finite], values[finite], Loss.value(loss, points[finite]))


def _check_value(loss: Loss) -> None:
    try:
        values = loss.value(_RESIDUALS.copy())
    except Exception as error:
        raise ValueError(f"{loss!r}.value failed on a NumPy array; use NumPy's functions: {error}") from error
    if np.shape(values) != _RESIDUALS.shape:
        raise ValueError(f"{loss!r} is not elementwise: it maps shape {_RESIDUALS.shape} to shape {np.shape(values)}.")
    if not isinstance(values, np.ndarray):
        raise ValueError(f"{loss!r}.value must return a NumPy array, got {type(values).__name__}.")
    undefined = np.isnan(values) | (np.isinf(values) & _NEAR_ZERO)
    if undefined.any():
        raise ValueError(f"{loss!r} is not defined for every residual, such as r = {_RESIDUALS[undefined][-1]:.4g}.")
    _check_elementwise(loss, loss.value, values)
    # The spline samples the loss wherever it bends, and a fit looks closer still. A narrow bump may lie in between.
    survey = Spline.of(loss, accuracy=1e-5).survey
    points = survey.centre + np.r_[-_FINE[::-1], _FINE]
    survey.require_convex(points, evaluate(loss, points))


def _check_elementwise(loss: Loss, function: Callable[[Array], Array], values: Array) -> None:
    """Move and repeat the residuals: the values must follow, and the residuals themselves must be left alone."""
    changed = np.roll(np.minimum(np.arange(_RESIDUALS.size), _RESIDUALS.size // 2), 1)
    points = _RESIDUALS[changed]
    _agree(loss, "it is not elementwise", _RESIDUALS[changed], function(points), values[changed])
    _agree(loss, "it overwrites its argument", _RESIDUALS[changed], points, _RESIDUALS[changed])


def _culprit(expression: cp.Expression) -> cp.Expression:
    """The innermost term whose curvature CVXPY cannot tell, or else the whole expression."""
    return next((_culprit(term) for term in expression.args if not term.is_dcp()), expression)


def _chords(loss: Loss, points: Array) -> tuple[Array, Array]:
    """The slopes of short chords on the left and right of each point. By convexity they enclose L'."""
    step = 1e-6 * np.abs(points)  # short enough for three digits of the slope, and far above rounding
    values = loss.value(points)
    return (values - loss.value(points - step)) / step, (loss.value(points + step) - values) / step


def _check_conjugate(loss: Loss) -> None:
    """Fenchel's equality: L*(u) = u r - L(r) at u = L'(r)."""
    points = _RESIDUALS[_RESIDUALS != 0]
    slopes = np.mean(_chords(loss, points), axis=0)
    inside = np.clip(slopes, *loss.slope_range)
    _agree(loss, "its slope leaves slope_range", points, inside, slopes, 1e-3)
    _agree(loss, "conjugate is wrong", points, loss.conjugate(inside) + loss.value(points), inside * points, 1e-3)
    # Past the slope of a linear tail L* is infinite, and a finite formula there would give a false certificate.
    far = 1e12 * np.array([-1.0, 1.0])
    tail = np.mean(_chords(loss, far), axis=0)
    farther = np.mean(_chords(loss, 1e3 * far), axis=0)
    straight = np.isfinite(tail) & np.isclose(tail, farther, rtol=1e-8, atol=0)
    if np.any(straight & (np.abs(loss.slope_range) > 1.001 * np.abs(tail))):
        raise ValueError(
            f"{loss!r} has a conjugate and a linear tail, so it needs slope_range = {tuple(tail.tolist())}."
        )


def _check_derivatives(loss: Loss) -> None:
    if loss.skew is None or not loss.offers("conjugate"):
        raise ValueError(f"{loss!r} has derivatives, which also needs its skew and its conjugate. Or leave it out.")
    points = loss.dead_zone + _SIZES * max(1.0, loss.dead_zone)
    first, second = loss.derivatives(points)
    slopes = np.minimum(first, loss.slope_range[1])
    _agree(loss, "derivatives is wrong", points, slopes, np.clip(slopes, *np.sort(_chords(loss, points), axis=0)), 1e-3)
    # f'' lies between the slopes of the chords of f' on either side, or nearly, unless those are only rounding.
    step = 1e-4 * points
    chords = np.sort([first - loss.derivatives(points - step)[0], loss.derivatives(points + step)[0] - first], axis=0)
    rounding = 1e-12 * np.abs(first)
    nearest = np.clip(second, (chords[0] - rounding) / step, (chords[1] + rounding) / step)
    _agree(loss, "its second derivative is wrong", points, second, nearest, 1e-3)


def _agree(loss: Loss, fault: str, points: Array, left: Array, right: Array, rtol: float = 1e-8) -> None:
    if np.shape(left) != np.shape(right):
        raise ValueError(f"{loss!r} is faulty: {fault} (shapes {np.shape(left)} and {np.shape(right)}).")
    wrong = np.flatnonzero(~np.isclose(left, right, rtol=rtol, atol=1e-4 * rtol) & np.isfinite(right))
    if wrong.size:
        i = wrong[0]
        raise ValueError(f"{loss!r} is faulty: {fault} (at r = {points[i]:.4g}, {left[i]:.6g} against {right[i]:.6g}).")
