"""The paper's table on a user's data, with textbook losses and attacks of the full radius."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, Ridge

from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.losses import Huber, Loss, Squared, load_loss
from cvxreg.losses.lookup import inverse_link_of
from cvxreg.pipeline.splits import Splits, TrainTest
from cvxreg.pipeline.table import TablePipeline
from cvxreg.pipeline.training import estimator
from cvxreg.study import AtRadius, Constant, Split, Study, Tuned
from cvxreg.study.rows import TargetScaling

_PAPER: dict[str, tuple[str, Loss]] = {
    "ADV-SQ": ("adversarial", Squared()),
    "smooth l2": ("smooth", Squared()),
    "smooth Huber": ("smooth", Huber(0.2)),
}
_GAMMAS = [0.001, 0.005, 0.01]  # the paper's
_BASELINES = {"lasso (CV)": Lasso(), "ridge (CV)": Ridge()}


def estimators(losses: Sequence[Loss], *, tau: float = 1.0) -> dict[str, Any]:
    """The paper's three, and each further loss in both objectives."""
    rows = dict(_PAPER)
    for loss in losses:
        for method in ("adversarial", "smooth"):
            if (name := f"{method} {repr(loss).removesuffix('()')}") in rows:
                raise ValueError(f"Two rows would be named {name}. Give each `loss` once, or rename its class.")
            rows[name] = (method, loss)
    return {name: estimator(loss, method=method, tau=tau) for name, (method, loss) in rows.items()}


def study_of(
    pipeline: TablePipeline,
    data: Dataset,
    positions: list[TrainTest],
    models: dict[str, Any],
    *,
    gamma: Sequence[float] = (),
    norm: float = math.inf,
    metric: str = "squared",
    tune: bool = True,
    folds: int = Splits.n_splits,
    seed: int = 0,
) -> Study:
    """The `models` and the baselines on these splits, with the encoding, attack and bounds of `pipeline`.

    Without `tune` the models train for the attack, and the baselines are tuned as usual, for the clean error.
    A `metric` with a link can judge neither the paper's methods nor the lasso and ridge, so it leaves them out.
    """
    cv = _inner_folds(data, positions, folds, seed)
    methods: dict[str, Any] = {name: Tuned(model, cv=cv) if tune else AtRadius(model) for name, model in models.items()}
    methods |= {name: Tuned(model, cv=cv, gamma=None if tune else 0.0) for name, model in _BASELINES.items()}
    target = load_loss(metric)
    if inverse_link_of(target):
        methods = {name: method for name, method in methods.items() if name not in _PAPER | _BASELINES}
        if not methods:
            raise ValueError(f"`metric` {target!r} judges only models with its link. Add one with `loss`.")
    methods["constant"] = Constant()
    gammas = sorted(set(gamma or ([1.0] if pipeline.has_measured_errors else _GAMMAS)))
    split = partial(_scaled_split, pipeline, positions)
    return Study(methods, split, seeds=range(len(positions)), gammas=gammas, norm=norm, loss=target)


def _scaled_split(pipeline: TablePipeline, positions: list[TrainTest], data: Dataset, number: int) -> Split:
    """Both sides scaled as the training side says, with the attacker's set and the bounds in those units."""
    sides = [data.take(rows) for rows in positions[number]]
    scaled = pipeline.scaled_to(sides[0])
    train, test = map(scaled.scaled_rows, sides)
    scaling = TargetScaling(scaled._target_origin, scaled.target_scale, data.y)
    return Split(train, test, scaled[-1].budget, scaled.target_scale, scaled[-1].bounds, scaling)


def _inner_folds(data: Dataset, positions: list[TrainTest], folds: int, seed: int) -> Splits:
    """Tuning splits the training rows in the same way, into fewer folds where the groups or times are few."""
    by = data.roles.split_by
    if data.groups is None:
        if len(positions[0][0]) < folds:
            raise ValueError(
                f"{counted(len(data.weighted_rows), 'row')} leave fewer than {folds} to train on in each split."
            )
        return Splits(folds, seed=seed)
    distinct = min(len(np.unique(data.groups[train])) for train, _ in positions)
    most = distinct - 1 if by == "order" else distinct  # the earliest time is never tested on
    if most < 2:
        raise ValueError(f"A split trains on only {counted(distinct, 'value')} of `{by}`, too few to tune on.")
    return Splits(min(folds, most), by, seed=seed)
