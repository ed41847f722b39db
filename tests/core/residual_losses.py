"""The built-in losses that take any y, by name."""

from cvxreg.losses import PredictionLoss
from cvxreg.losses.lookup import BUILT_IN

RESIDUAL_LOSSES = {name: kind for name, kind in BUILT_IN.items() if not issubclass(kind, PredictionLoss)}
