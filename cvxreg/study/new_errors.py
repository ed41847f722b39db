"""A fit cancels the errors that its ellipsoid was learned from, so it is attacked at the size that new ones show."""

from dataclasses import replace
from typing import Any

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.study.attack import Attack
from cvxreg.study.methods import AtRadius, Method, Trained, with_params
from cvxreg.study.rows import Split
from cvxreg.study.tuning import Tuned
from cvxreg.uncertainty import Ellipsoid


def radius_factors(method: Method, trained: list[Trained], split: Split, attack: Attack) -> Array:
    """For each model w, the root mean square of w_(-i)' d_i, over sqrt(w' S w), as in an estimator's `attack_`.

    w_(-i) is fitted at the same strength without the error d_i. The factor is 1 for a method that never saw the errors.
    """
    ones = np.ones(len(trained))
    if not attack.is_learned:
        return ones
    region: Any = attack.region
    axes, names = split.budget._axes, split.budget._names  # by the ellipsoid's own columns, and not those of X
    given: Any = {name: value for name, value in method.estimator.get_params().items() if isinstance(value, Ellipsoid)}
    holders = [name for name, value in given.items() if np.array_equal(value._axes.errors, axes.errors)]
    takes_region = isinstance(method, AtRadius) or (isinstance(method, Tuned) and method.parameter is None)
    if not holders and not takes_region:
        return ones

    squared_moves = []  # by model and by error
    for (others, held_out), (other_axes, _) in zip(region.folds(), axes.folds(), strict=True):
        budget = Ellipsoid._of(other_axes, names)._without_errors()
        blind = replace(method, estimator=with_params(method.estimator, dict.fromkeys(holders, budget)))
        blind_attack = replace(attack, region=others)
        models = [blind._model(split.train, blind_attack, strength, params) for _, strength, params in trained]
        exposures = attack.exposures(models, split.test.X)
        squared_moves.append([np.mean((at.slopes @ held_out.T) ** 2, axis=0) for at in exposures])
    exposures = attack.exposures([each.model for each in trained], split.test.X)
    squared_reach = np.array([np.mean(at.reach**2) for at in exposures])
    return np.sqrt(np.divide(np.hstack(squared_moves).mean(axis=1), squared_reach, out=ones, where=squared_reach > 0))
