"""A recipe in a study: each split in the units that its training side gives."""

from cvxreg.io.dataset import Dataset
from cvxreg.pipeline.recipe import Recipe, held_out_features
from cvxreg.pipeline.splits import TrainTest
from cvxreg.study import Rows, Split


def scaled_split(recipe: Recipe, positions: list[TrainTest], data: Dataset, number: int) -> Split:
    """Both sides scaled as the training side says, with the attacker's set and the bounds in those units."""
    train, test = (data.take(rows) for rows in positions[number])
    scaled = recipe.scale(train)
    y_test = (test.y - scaled.target_mean) / scaled.target_scale
    return Split(
        Rows(scaled.Z, scaled.y, train.weights, train.groups),
        Rows(held_out_features(scaled.preprocessor, test), y_test, test.weights),
        budget=scaled.estimator.budget,
        unit=scaled.target_scale,
        bounds=scaled.estimator.bounds,
    )
