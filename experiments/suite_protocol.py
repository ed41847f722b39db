"""What the suite runs. Its splits, radii and grids were fixed from timings alone, before any result was seen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from cvxreg import AdversarialRegressor
from cvxreg.losses import Huber
from cvxreg.study import AtRadius, Constant, Rows, Split, Tuned
from experiments.data import N_FEATURES, OUTLIER_SHARE, OUTLIER_SIZE, PUBLISHED_ROWS, fourier_features, with_outliers
from experiments.methods import papers_estimators

SEEDS = (0, 1, 2, 3, 4)
FOLDS = 2  # with a third, or a third delta, a first look at a new loss takes over five minutes
DELTAS = (0.2, 1.35)  # the paper's, and the usual one for noise of deviation 1
MOST_ROWS = 400


def tall(data: Rows, seed: int, most: int = MOST_ROWS) -> Split:
    """Three quarters of the rows train, up to `most`, and the rest test. Both are z-scored by the training side."""
    order = np.random.RandomState(seed).permutation(len(data.y))
    train, test = np.split(order, [min(3 * len(order) // 4, most)])
    return Split(data.take(train), data.take(test)).standardized()


def wide(data: Rows, seed: int) -> Split:
    """The paper's regime: few rows, on more random Fourier features."""
    return fourier_features(tall(data, seed, PUBLISHED_ROWS), seed, width=1 / data.X.shape[1])


def outliers(data: Rows, seed: int) -> Split:
    """`tall` with bad training labels."""
    return with_outliers(tall(data, seed), seed)


class Regime(NamedTuple):
    """A way to split a data set, and the radii of the attack on its features."""

    split: Callable[[Rows, int], Split]
    gammas: tuple[float, ...]
    title: str
    description: str


_TALL = f"Three quarters of the rows, at most {MOST_ROWS}, train on the standardised columns"
# The wide radii are the ends of the paper's. Its features are a tenth the size of standardised ones.
REGIMES = {
    "wide": Regime(
        wide,
        (0.001, 0.01),
        "fewer rows than features",
        f"At most {PUBLISHED_ROWS} rows train on {N_FEATURES} random Fourier features.",
    ),
    "tall": Regime(tall, (0.01, 0.1), "more rows than features", f"{_TALL}."),
    "outliers": Regime(
        outliers,
        (0.01, 0.1),
        "outliers in the labels",
        f"{_TALL}, with {OUTLIER_SHARE:.0%} of their labels moved by {OUTLIER_SIZE:g} standard deviations.",
    ),
}
TUNINGS = {
    "untuned": "Each method trains at the attack's radius, with tau = 1 and Huber's delta = 0.2. Ridge is "
    "cross-validated for the clean error.",
    "tuned": f"Each strength, and Huber's delta from {' and '.join(map(str, DELTAS))}, is chosen by {FOLDS}-fold "
    "cross-validation for the robust error. The last column counts the splits on which a value was chosen.",
}


def tuned(estimator: Any, grid: dict[str, Any] | None = None) -> Tuned:
    """The estimator with its strength tuned, and these parameters of its loss."""
    return Tuned(estimator, param_grid={f"loss__{name}": values for name, values in (grid or {}).items()}, cv=FOLDS)


def methods(tuning: str) -> dict[str, Any]:
    """The paper's three and adversarial Huber, which tell the loss's share from the objective's, and two baselines."""
    estimators = papers_estimators() | {"adv-huber": AdversarialRegressor(Huber(0.2))}
    if tuning == "untuned":
        rows: dict[str, Any] = {name: AtRadius(estimator) for name, estimator in estimators.items()}
        return rows | {"ridge": Tuned(Ridge(), cv=FOLDS, gamma=0.0), "constant": Constant()}
    grids = {name: {"delta": DELTAS} for name in ("huber", "adv-huber")}
    rows = {name: tuned(estimator, grids.get(name)) for name, estimator in estimators.items()}
    return rows | {"ridge": tuned(Ridge()), "constant": Constant()}
