"""How much of the smooth methods' lead in Table 2 is only their smaller |w|_1."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from cvxreg import regularization_path
from cvxreg.study import Rows, Split, Study
from experiments.paper import SMOOTH

# On Diabetes these run from a fit that interpolates, or nearly so, to w = 0.
PATH_GAMMAS = np.geomspace(1e-4, 0.1, 31).round(6)


class Shrinkage(NamedTuple):
    """Means over the seeds, by gamma and method."""

    paths: pd.DataFrame  # the norm and the clean error, along each method's path
    matched: pd.DataFrame  # each smooth method beside ADV-SQ, at the same gamma and at the same norm


def measure(study: Study, data: Rows) -> Shrinkage:
    """Trace each method's path, and move ADV-SQ along its own to each smooth method's |w|_1, seed by seed."""
    with threadpool_limits(1), warnings.catch_warnings(action="error", category=ConvergenceWarning):
        try:
            seeds = [_one_seed(study, study.split(data, seed)) for seed in tqdm(study.seeds, "shrinkage", unit="seed")]
        except ConvergenceWarning as miss:
            raise RuntimeError(f"A fit along the paths failed: {miss}") from miss
    paths, matched = (pd.concat(frames) for frames in zip(*seeds, strict=True))
    keys = ["gamma", "method"]
    return Shrinkage(*(frame.groupby(keys, sort=False).mean().reset_index() for frame in (paths, matched)))


def at_norm(estimator: Any, train: Rows, norm: float, gammas: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """The estimator's w with |w|_1 = `norm`. Its path has these `norms` at the increasing `gammas`."""

    def coef(gamma: float) -> np.ndarray:
        return np.asarray(clone(estimator).set_params(gamma=gamma).fit(train.X, train.y).coef_)

    if not norms[-1] <= norm < norms[0]:
        raise ValueError(f"The path has |w|_1 from {norms[-1]:g} to {norms[0]:g}, and does not reach {norm:g}.")
    k = np.argmax(norms <= norm)
    return coef(brentq(lambda gamma: np.abs(coef(gamma)).sum() - norm, gammas[k - 1], gammas[k], rtol=1e-7))


def _one_seed(study: Study, split: Split) -> Shrinkage:
    train, test = split.train, split.test

    def scores(w: np.ndarray, gamma: float, prefix: str = "") -> dict[str, float]:
        norm = np.abs(w).sum()
        misses = np.abs(test.X @ w - test.y)
        robust = np.mean((misses + study.radius(gamma, train) * norm) ** 2)
        return {f"{prefix}norm": norm, f"{prefix}clean": np.mean(misses**2), f"{prefix}robust": robust}

    # The tables use CVXPY. The default solver finds the same optima in a fifth of the time.
    estimators = {name: clone(method.estimator).set_params(solver="auto") for name, method in study.methods.items()}
    gammas = np.union1d(PATH_GAMMAS, study.gammas)
    coefs = {name: regularization_path(model, train.X, train.y, gammas).coefs for name, model in estimators.items()}
    paths = [
        {"gamma": gamma, "method": name} | scores(w, gamma)
        for name in coefs
        for gamma, w in zip(gammas, coefs[name], strict=True)
    ]

    matched = []
    rival_norms = np.abs(coefs["adv-sq"]).sum(axis=1)
    for gamma in study.gammas:
        k = np.searchsorted(gammas, gamma)
        rival = scores(coefs["adv-sq"][k], gamma, "rival_")
        for name in SMOOTH:
            own = scores(coefs[name][k], gamma)
            moved = at_norm(estimators["adv-sq"], train, own["norm"], gammas, rival_norms)
            matched.append({"gamma": gamma, "method": name} | own | rival | scores(moved, gamma, "moved_"))
    return Shrinkage(pd.DataFrame(paths), pd.DataFrame(matched))
