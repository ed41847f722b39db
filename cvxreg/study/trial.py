"""One method on one split, and what its records hold: errors, the strength and the fit's certificate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxreg.metrics.wrappers import layers
from cvxreg.study.attack import Attack, PathPoint
from cvxreg.study.methods import Method, with_params
from cvxreg.study.new_errors import radius_factors
from cvxreg.study.rows import Split

Record = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """`prepare` maps the study's data to the split and the attack. Each of `gammas` gets a record."""

    settings: Record
    gammas: list[float]
    method: Method
    prepare: Callable[[Any], tuple[Split, Attack]]

    def __str__(self) -> str:
        return f"{self.settings['method']} on split {self.settings['seed']}"

    def measure(self, split: Split, attack: Attack) -> list[Record]:
        """Fit the method on the training rows, and attack it on the test rows."""
        trained, chosen = self.method._fit(split.train, attack)
        radii = np.outer(radius_factors(self.method, trained, split, attack), [0.0, *attack.radii])
        errors = attack.errors([each.model for each in trained], split.test, radii)
        clean, robust = errors[:, 0], errors[:, 1:]  # by model, and by radius

        records = []
        for k, i in enumerate(chosen):
            model, strength, params = trained[i]
            described = with_params(self.method.estimator, params) if isinstance(model, PathPoint) else model
            record = self.settings | {"gamma": self.gammas[k], "model": described.get_params(deep=False)}
            record |= {"clean": clean[i], "robust": robust[i, k], "radius": radii[i, k + 1]}
            record |= {"n_train": len(split.train.y), "n_test": len(split.test.y)}
            records.append(record | {"strength": strength, "params": params} | _certificate(model))
        largest = int(np.argmax(self.gammas))
        records[largest]["frontier"] = np.column_stack([clean, robust[:, largest]]).tolist()
        return records


def _certificate(model: Any) -> Record:
    """What a model knows of its own accuracy. The status is None for a model without a duality gap."""
    regressor = layers(model)[-1]
    record = {name: getattr(regressor, f"{name}_", None) for name in ("objective", "duality_gap", "solver")}
    if record["duality_gap"] is None or not hasattr(regressor, "tol"):
        return record | {"status": None}
    return record | {"status": "optimal" if record["duality_gap"] <= regressor.tol else "inexact"}
