"""A recipe in a study: each split in the units that its training side gives."""

from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.base import clone

from cvxreg.io.dataset import Dataset
from cvxreg.pipeline.recipe import Recipe, held_out_features
from cvxreg.pipeline.splits import TrainTest
from cvxreg.study import AtRadius, Rows, Split, Tuned
from cvxreg.study.methods import Attack, Fits


@dataclass(frozen=True)
class _ScaledRows(Rows):
    """Rows, and the bounds on w in their units."""

    bounds: Any = None

    def take(self, positions: Any) -> Self:
        return replace(self, **vars(Rows(self.X, self.y, self.weights, self.groups).take(positions)))


def scaled_split(recipe: Recipe, positions: list[TrainTest], data: Dataset, number: int) -> Split:
    """Both sides scaled as the training side says, with the attacker's set and the bounds in those units."""
    train, test = (data.take(rows) for rows in positions[number])
    scaled = recipe.scale(train)
    y_test = (test.y - scaled.target_mean) / scaled.target_scale
    return Split(
        _ScaledRows(scaled.Z, scaled.y, train.weights, train.groups, scaled.estimator.bounds),
        Rows(held_out_features(scaled.preprocessor, test), y_test, test.weights),
        budget=scaled.estimator.budget,
        unit=scaled.target_scale,
    )


class BoundedAtRadius(AtRadius):
    """`AtRadius`, within the bounds of a `scaled_split`."""

    def _fit(self, train: Any, attack: Attack) -> Fits:
        return AtRadius._fit(_within(self, train.bounds), train, attack)


class BoundedTuned(Tuned):
    """`Tuned`, within the bounds of a `scaled_split`."""

    def _fit(self, train: Any, attack: Attack) -> Fits:
        return Tuned._fit(_within(self, train.bounds), train, attack)


def _within(method: Any, bounds: Any) -> Any:
    return replace(method, estimator=clone(method.estimator).set_params(bounds=bounds))
