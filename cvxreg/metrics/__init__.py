"""How a fitted model fares under attack. Any linear model will do, scikit-learn's too."""

from cvxreg.metrics.errors import _RobustScorer as _RobustScorer  # released pickles look for it here
from cvxreg.metrics.errors import attack, robust_loss, robust_mse, robust_scorer

__all__ = ["attack", "robust_loss", "robust_mse", "robust_scorer"]
