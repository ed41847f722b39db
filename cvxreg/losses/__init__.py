"""Convex losses. To add one, subclass `Loss` if it sees only the residual, and else `PredictionLoss`."""

from cvxreg.losses.base import Loss
from cvxreg.losses.builtin import Absolute, EpsilonInsensitive, Huber, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.losses.check import check_loss
from cvxreg.losses.lookup import load_loss, load_losses
from cvxreg.losses.prediction import Censored, Gamma, Logistic, Poisson, PredictionLoss

__all__ = [
    "Absolute",
    "Censored",
    "EpsilonInsensitive",
    "Gamma",
    "Huber",
    "Logistic",
    "Loss",
    "Lp",
    "Pinball",
    "Poisson",
    "PredictionLoss",
    "Squared",
    "SquaredEpsilonInsensitive",
    "check_loss",
    "load_loss",
    "load_losses",
]
