"""What the attacker may do to a row, beyond an lp ball. A set is given as `budget=`, and gamma scales it."""

from cvxreg.uncertainty.ellipsoid import Ellipsoid
from cvxreg.uncertainty.sets import UncertaintySet

__all__ = ["Ellipsoid", "UncertaintySet"]
