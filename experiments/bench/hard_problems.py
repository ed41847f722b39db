"""Seeded small problems that combine, at random, the features of data that make a fit hard to certify."""

import math
from dataclasses import dataclass, replace

import numpy as np

from experiments.bench.formulas import LOSSES, PREDICTION_LOSSES

# Each hazard's chance. A problem has two or three of them on average.
HAZARDS = {
    "wild weights": 0.25,
    "wild budgets": 0.25,
    "outliers": 0.25,
    "nearly dependent columns": 0.2,
    "polynomial columns": 0.15,
    "scales and offsets": 0.25,
    "duplicate rows": 0.2,
    "tiny gamma": 0.2,
    "no attack": 0.1,
    "no noise": 0.05,
    "sparse": 0.1,
    "early stop": 0.1,
}
# These change the formula, and no more of the data than it needs. They are drawn last.
FORMS = {"ellipsoid": 0.1, "bounds": 0.1, "a loss that sees y": 0.15, "linear constraints": 0.1}
_SHAPES = ((50, 5), (30, 8), (14, 14), (10, 20))
_NORMS = (math.inf, math.inf, 2.0, 1.5, 1.0)  # the default norm, twice as often


@dataclass(frozen=True)
class HardProblem:
    """Data, and the formula to minimise on it. With `tau` it is the smooth objective, and without it the exact one.

    With `errors` R, the covariance R'R takes the place of the budget and the norm.
    """

    hazards: frozenset[str]
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    loss: str
    tau: float | None
    gamma: float
    norm: float
    budget: np.ndarray
    fit_intercept: bool
    max_iter: int
    errors: np.ndarray | None = None
    bounds: np.ndarray | None = None  # a row (low, high) for each column
    constraints: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None  # A w <= b, and the rows that are equations


def hard_problem(seed: int) -> HardProblem:
    """Draw a problem. Its rows are shuffled, so that a hazard can fall on any of them."""
    rng = np.random.default_rng(seed)
    hazards = frozenset(name for name, chance in HAZARDS.items() if rng.random() < chance)
    n, p = _SHAPES[rng.integers(len(_SHAPES))]
    X, y = _data(hazards, n, p, rng)
    weights = 10 ** rng.uniform(-8, 8, n) if "wild weights" in hazards else rng.choice([1.0, 2.0, 0.5], n)
    weights[-1] *= rng.random() < 0.8
    budget = 10 ** rng.uniform(-9, 9, p) * (rng.random(p) < 0.7) if "wild budgets" in hazards else np.ones(p)
    gamma = 10 ** (rng.uniform(-10, -4) if "tiny gamma" in hazards else rng.uniform(-3, 0))
    order = rng.permutation(n)
    problem = HardProblem(
        hazards=hazards,
        X=X[order],
        y=y[order],
        weights=weights[order],
        loss=str(rng.choice(list(LOSSES))),
        tau=10 ** rng.uniform(-1, 1) if rng.random() < 0.5 else None,
        gamma=0.0 if "no attack" in hazards else gamma,
        norm=_NORMS[rng.integers(len(_NORMS))],
        budget=budget,
        fit_intercept=bool(rng.random() < 0.7),
        max_iter=int(rng.integers(1, 8)) if "early stop" in hazards else 500,
    )
    forms = frozenset(name for name in ("ellipsoid", "bounds") if rng.random() < FORMS[name])
    if "ellipsoid" in forms:
        # Integers times powers of two make R'R exact. With fewer rows than columns it is singular.
        scales = np.ldexp(1.0, np.frexp(budget)[1] - 3) * (budget > 0)
        problem = replace(problem, errors=rng.integers(-4, 7, (rng.integers(1, 3 * p), p)) * scales, norm=math.inf)
    if "bounds" in forms:
        problem = replace(problem, bounds=_bounds(X, y, rng))
    if rng.random() < FORMS["a loss that sees y"]:
        loss = str(rng.choice(list(PREDICTION_LOSSES)))
        problem = replace(problem, loss=loss, y=_in_domain(loss, problem.y))
        forms |= {"a loss that sees y"}
    if rng.random() < FORMS["linear constraints"]:
        problem = replace(problem, constraints=_constraints(problem, rng))
        forms |= {"linear constraints"}
    return replace(problem, hazards=hazards | forms)


def _constraints(problem: HardProblem, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One to three rows, through a point within the bounds whose coefficients have a plausible size."""
    p = problem.X.shape[1]
    spread = 1.0 if problem.loss in PREDICTION_LOSSES else np.median(np.abs(problem.y))
    sizes = spread / (np.abs(problem.X).max(axis=0) + 1e-9)
    point = sizes * rng.standard_normal(p) / p
    if problem.bounds is not None:
        point = np.clip(point, *problem.bounds.T)
    A = rng.choice([-1, 0, 1, 2], (rng.integers(1, 4), p)) / sizes
    return A, A @ point, rng.random(len(A)) < 0.5


def _in_domain(loss: str, y: np.ndarray) -> np.ndarray:
    """Targets that keep the scale and the outliers of y, and lie on the edge of the loss's domain where it has one."""
    if loss == "logistic":
        return np.clip(0.4 + y / (4 * np.median(np.abs(y))), 0, 1)
    if loss == "gamma":
        return np.abs(y)
    return np.maximum(np.round(3 * y) if loss == "poisson" else y, 0)


def _bounds(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Signs, or intervals of about a coefficient's size that need not hold 0. Some sides are left open."""
    p = X.shape[1]
    if rng.random() < 0.5:
        return np.tile([0, math.inf], (p, 1))
    sizes = np.median(np.abs(y)) / (np.abs(X).max(axis=0) + 1e-9)
    ends = np.sort(rng.standard_normal((p, 2))) * sizes[:, None]
    return np.where(rng.random((p, 2)) < 0.5, ends, [-math.inf, math.inf])


def _data(hazards: frozenset[str], n: int, p: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    if "sparse" in hazards:
        X *= rng.random((n, p)) < 0.4
    y = X[:, :3] @ rng.standard_normal(3) + 1
    if "no noise" not in hazards:
        y += 0.5 * rng.standard_t(3, n)
    if "scales and offsets" in hazards:
        X += 10 ** rng.uniform(0, 6, p) * (rng.random(p) < 0.5)
        X *= 10 ** rng.uniform(-6, 6, p)
        y *= 10 ** rng.uniform(-3, 3)
    if "polynomial columns" in hazards:
        position = rng.uniform(-1, 1, n)
        degree = rng.integers(2, 6)
        X[:, -degree:] = (rng.choice([0, 30, 2005]) + 15 * position[:, None]) ** np.arange(1, degree + 1)
        y += np.sin(6 * position)
    if "nearly dependent columns" in hazards:
        closeness = 10 ** rng.uniform(-12, -4) * (rng.random() < 0.8)
        X[:, 1] = X[:, 0] * (1 + closeness * rng.standard_normal(n))
    if "duplicate rows" in hazards:
        copies = rng.integers(1, n // 2)
        X[:copies] = X[copies : 2 * copies]
        y[: copies // 2] = y[copies : copies + copies // 2]  # the others keep targets of their own
    if "outliers" in hazards:
        rows = rng.choice(n, rng.integers(1, 3), replace=False)
        y[rows] = rng.choice([-1, 1], len(rows)) * 10 ** rng.uniform(3, 20, len(rows))
    return X, y
