"""Convex losses of the residual r = prediction - y. Subclass `Loss` to add one."""

from cvxreg.losses.base import Loss
from cvxreg.losses.builtin import Absolute, EpsilonInsensitive, Huber, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.losses.check import check_loss
from cvxreg.losses.lookup import load_loss, load_losses

__all__ = [
    "Absolute",
    "EpsilonInsensitive",
    "Huber",
    "Loss",
    "Lp",
    "Pinball",
    "Squared",
    "SquaredEpsilonInsensitive",
    "check_loss",
    "load_loss",
    "load_losses",
]
