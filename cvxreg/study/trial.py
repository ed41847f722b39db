"""One method on one split, and what its records hold: errors, the strength and the fit's certificate."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cvxreg.metrics.wrappers import layers
from cvxreg.study.methods import Attack, Method, PathPoint, with_params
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
        fits = self.method._fit(split.train, attack)
        errors = attack.errors(fits.models, split.test, [0.0, *attack.radii])
        clean = errors[:, 0]
        robust = errors[:, 1:]  # models x radii

        records = []
        for k, chosen in enumerate(fits.chosen):
            model = fits.models[chosen]
            params = {} if fits.params is None else fits.params[chosen]
            described = with_params(self.method.estimator, params) if isinstance(model, PathPoint) else model
            records.append(
                {
                    **self.settings,
                    "gamma": self.gammas[k],
                    "model": described.get_params(deep=False),
                    "clean": clean[chosen],
                    "robust": robust[chosen, k],
                    "radius": attack.radii[k],
                    "n_train": len(split.train.y),
                    "n_test": len(split.test.y),
                    "strength": _own_strength(model) if fits.strengths is None else fits.strengths[chosen],
                    "params": params,
                    **_certificate(model),
                }
            )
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


def _own_strength(model: Any) -> float | None:
    """The one number that a model cross-validated itself."""
    for layer in layers(model):
        if hasattr(layer, "best_params_"):
            choices = list(layer.best_params_.values())
        elif hasattr(layer, "cv"):
            choices = [getattr(layer, name) for name in ("gamma_", "alpha_") if hasattr(layer, name)]
        else:
            continue
        if len(choices) == 1 and isinstance(choices[0], Real):
            return float(choices[0])
    return None
