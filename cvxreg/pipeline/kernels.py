"""What to try when a recipe tunes an RBF kernel."""

import numpy as np

from cvxreg.base.moments import moments
from cvxreg.base.parameters import normalised_weights
from cvxreg.io.dataset import Dataset
from cvxreg.pipeline.recipe import Recipe

_CLOSENESS = (1 / 64, 1 / 16, 1 / 4, 1, 4)  # g, times the features' total variance
_EXACT_ROWS = 2000  # beyond these, a search on the whole kernel matrix takes many minutes
_COMPONENTS = 500


def rbf_candidates(recipe: Recipe, data: Dataset) -> list[float]:
    """The g of exp(-g |x - x'|^2), from wide to narrow. They are rounded, so that a report gives them in full."""
    _, deviations = moments(recipe.scale(data).Z, normalised_weights(data.weights, len(data.y)))
    variance = float(np.sum(deviations**2)) or 1.0
    return [float(f"{factor / variance:.4g}") for factor in _CLOSENESS]


def default_components(n_rows: int) -> int | None:
    return _COMPONENTS if n_rows > _EXACT_ROWS else None
