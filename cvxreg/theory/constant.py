"""The best linear constant, and the best bound of any shape, of any symmetric convex loss for a given noise."""

import copy
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses import Loss
from cvxreg.theory.inputs import finite_array
from cvxreg.theory.regret import Function, Regret, floors, trace

_TRUSTED = 1e3  # G must exceed its rounding this many times, for C to have three digits
_RESOLUTION = 1e-5  # the least |x| of an envelope, as a share of 2B; its square is still far above rounding
# A constant is decided at a few peaks, which can be followed far. An envelope may touch the curve all along.
_CONSTANT_GAIN, _CONSTANT_GAPS = 1e-9, 12
_ENVELOPE_GAIN, _ENVELOPE_GAPS = 2e-5, 2000


def best_constant(loss: str | Loss, *, noise: ArrayLike, bound: float) -> float:
    """A numerical estimate of the least C with x^2 <= C G(x) for all |x| <= 2B.

        C = sup over 0 < |x| <= 2B of x^2 / G(x),    G(x) = E[(L(z + x) + L(z - x)) / 2 - L(z)]

    G(x) is the regret of predicting mu + x, so squared-loss regret <= C * regret for the loss. That C need not be the
    least under |y| <= B, which keeps mu away from ±B and so |x| below 2B.

    This is a search in floating point, not a proof. It returns inf when the supremum lies where G is lost in
    rounding, and it can miss what G does only for |x| below about 1e-6 of the noise's size or of `bound`.

    Parameters
    ----------
    loss : str or Loss
        A symmetric convex loss, or the name of a built-in one.
    noise : array of shape (m,)
        Equally likely values of a symmetric z = y - mu, or of |z|. Skewed noise is refused. They are the distribution,
        not a sample of one: for the absolute loss C is infinite unless one of them is 0.
    bound : float
        The B that limits |h| and |mu|.

    Returns
    -------
    float
        C, or inf if there is none.

    Examples
    --------
    >>> from cvxreg import theory
    >>> round(theory.best_constant("absolute", noise=[0, 1], bound=1), 4)
    2.6667
    >>> theory.best_constant("absolute", noise=[1], bound=1)
    inf
    """
    limit = 2 * check_number("bound", bound, ends="()")
    regret = Regret(loss, noise, limit)

    def at_most(x: Array) -> Array:
        """With this in place of G the ratio never exceeds the true one, so rounding cannot attract the search."""
        return regret(x) + regret.rounding

    def line(g: Array, squares: Array) -> Function:
        return lambda t: np.max(squares / g) * t

    x, g, squares = trace(at_most, np.square, line, regret.nearest, limit, _CONSTANT_GAIN, _CONSTANT_GAPS)
    with np.errstate(over="ignore"):
        peak = np.argmax(squares / g)
    at_peak = regret(x[[peak]]).item()
    if at_peak <= _TRUSTED * regret.rounding:
        return math.inf
    return float(squares[peak] / (at_peak - regret.rounding))


@dataclass(frozen=True, eq=False)
class Envelope:
    """What `best_bound` returns: a Gamma with `target`'s regret <= Gamma(`loss`'s regret)."""

    curve: Function
    loss: Loss
    target: Loss
    largest_residual: float

    def __call__(self, regret: ArrayLike) -> Any:
        """Gamma(regret): a float for a number, and an array for an array."""
        gamma = self.curve(finite_array("regret", regret, nonnegative=True))
        return gamma if gamma.ndim else float(gamma)


def best_bound(loss: str | Loss, *, noise: ArrayLike, bound: float, target: str | Loss = "squared") -> Envelope:
    """A numerical estimate of the least concave Gamma with target's regret <= Gamma(loss's regret).

        Gamma(t) = min over a >= 0 of  a t + max over |x| <= 2B of (G_target(x) - a G_loss(x)),

    where G_L(x) = E[(L(z + x) + L(z - x)) / 2 - L(z)] is the regret of predicting mu + x. This is the upper concave
    envelope of the curve (G_loss(x), G_target(x)). Jensen's inequality carries it to the mean over inputs, if the noise
    is the same at each. The loss is a safe surrogate for the target exactly if Gamma(0) = 0. For the squared target
    the slope there is `best_constant`.

    This is a search in floating point, not a proof. Between the points that it tries it errs upwards, by about 2e-5 of
    Gamma. It tries no |x| below 1e-5 of 2B, so Gamma can be too low by at most the target's regret there.

    Parameters
    ----------
    loss : str or Loss
        A symmetric convex loss, or the name of a built-in one.
    noise : array of shape (m,)
        Equally likely values of a symmetric z = y - mu, or of |z|, as in `best_constant`.
    bound : float
        The B that limits |h| and |mu|.
    target : str or Loss, default "squared"
        The symmetric convex loss whose regret is to be bounded.

    Returns
    -------
    callable
        Gamma, which takes a regret or an array of them. With the squared target, `adversarial_bound` and
        `generalization_bound` take it in turn.

    Examples
    --------
    >>> from cvxreg import theory
    >>> from cvxreg.losses import Lp
    >>> round(theory.best_bound(Lp(4), noise=[0], bound=1)(0.25), 3)
    0.5
    >>> round(theory.best_bound("squared", noise=[0], bound=1, target="absolute")(0.04), 3)
    0.2
    >>> round(theory.best_bound("absolute", noise=[0.5], bound=1)(0), 3)  # every median has no regret
    0.25
    """
    limit = 2 * check_number("bound", bound, ends="()")
    regret = Regret(copy.deepcopy(loss), noise, limit)  # a later set_params must not part the loss from its Gamma
    target_regret = Regret(target, noise, limit)
    x, g, h = trace(
        regret.at_least, target_regret.at_least, _majorant, _RESOLUTION * limit, limit, _ENVELOPE_GAIN, _ENVELOPE_GAPS
    )
    # In each gap the target lies below its chord and the loss above its floor, so these points cover the gap too.
    curve = _majorant(np.concatenate([g, floors(x, g)]), np.concatenate([h, h[2:]]))
    return Envelope(curve, regret.loss, target_regret.loss, regret.largest_residual)


def _majorant(g: Array, h: Array) -> Function:
    """The least concave, non-decreasing function above the points (g, h), one of which has g = 0."""
    order = np.lexsort((-h, g))
    regrets, highest = np.unique(g[order], return_index=True)
    values = np.maximum.accumulate(h[order][highest])
    # Its slopes are the decreasing fit to those of the chords.
    widths = np.diff(regrets)
    slopes = np.diff(values) / widths
    corners = isotonic_regression(slopes, weights=widths, increasing=False).blocks if slopes.size else [0]
    return partial(np.interp, xp=regrets[corners], fp=values[corners])  # type: ignore[return-value]
