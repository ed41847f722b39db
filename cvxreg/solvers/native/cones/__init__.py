"""The cone t >= reach(w) of each kind of ball."""

import math

from cvxreg.solvers.native.cones.base import Cone
from cvxreg.solvers.native.cones.capped import CappedCone
from cvxreg.solvers.native.cones.norms import BoxCone, L1Cone, L2Cone
from cvxreg.solvers.native.cones.power import PowerCone
from cvxreg.uncertainty.ball import Ball
from cvxreg.uncertainty.bounded import BoundedBall

_ROUNDEST = 4  # beyond this norm |w|_q is nearly kinked at 0, and on wide data steps in the power cone often diverge


def central_point(ball: Ball, t: float, lam: float) -> Cone:
    """The point of the central path that has w = 0 and the multiplier lam."""
    if isinstance(ball, BoundedBall):
        return CappedCone(ball.radii, t, lam, ball.caps * ball.radii, ball.base)
    if ball.norm == math.inf:
        return L1Cone(ball.radii, t, lam)
    if ball.norm == 2:
        return L2Cone(ball.radii, t, lam)
    if ball.norm == 1:
        return BoxCone(ball.radii, t, lam)
    return PowerCone(ball.radii, t, lam, ball.dual_norm)


def degree(ball: Ball) -> float:
    """On the central path the cone's complementarity is this many times mu."""
    return 1.0 if ball.euclidean else 2.0


def supports_interior_point(ball: Ball) -> bool:
    return ball.norm <= _ROUNDEST or ball.norm == math.inf
