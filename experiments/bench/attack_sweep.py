"""The hard sweep of kernels and attacks: is each answer right, whatever the other rows hold?

Each seed gives one table, on which an RBF kernel is fitted and bounded, and a pipeline is attacked on its input. The
oracle takes the kernel from differences of rows, and the pipeline's slopes from its steps' fitted attributes.

`python -m experiments.bench.attack_sweep COUNT` prints the table of the first COUNT seeds as JSON.
"""

import json
import math
import sys
import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cvxreg import AdversarialKernelRegressor, attack, conformal_interval
from cvxreg.losses import load_loss
from experiments.bench.oracle import LOSSES

# Each hazard's chance.
HAZARDS = {
    "one far row": 0.35,
    "far clusters": 0.25,
    "offsets": 0.3,
    "duplicate rows": 0.2,
    "sparse, with cells stored twice": 0.3,
    "tiny radius": 0.2,
    "a single row": 0.2,
    "not affine": 0.25,
}
_DUAL_NORMS = {math.inf: 1.0, 2.0: 2.0, 1.5: 3.0, 1.0: math.inf}
# Steps that a pipeline must be refused for. Each receives standardised columns.
_NOT_AFFINE = (np.abs, np.tanh, np.square, lambda Z: Z.clip(-2, 2), lambda Z: Z - Z.mean(axis=0))
_EPS = np.finfo(float).eps


class Table(NamedTuple):
    """Rows, of which the first `attacked` meet an attacker with these radii and this norm."""

    hazards: frozenset[str]
    plain: np.ndarray  # X before rows were sent far away
    X: np.ndarray
    y: np.ndarray
    attacked: int
    radii: np.ndarray
    norm: float

    def given(self, count: int | None = None) -> Any:
        """The first rows, as the package receives them."""
        if "sparse, with cells stored twice" not in self.hazards:
            return self.X[:count]
        half = sparse.csr_array(self.X[:count] / 2)
        return sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), half.shape)


class Verdict(NamedTuple):
    """What became of one table."""

    hazards: frozenset[str]
    crashed: bool = False  # an exception, or a warning of another kind
    wrong_fit: bool = False
    wrong_bound: bool = False
    wrong_attack: bool = False
    warned: bool = False
    confirmed: bool = False  # the oracle's own fit is within 1e-6 of ours, so its check had force


def attack_sweep(count: int = 1000, n_jobs: int = -1) -> list[dict[str, Any]]:
    """Judge the first `count` tables. Returns a row for each hazard, and a last one for all tables."""
    verdicts = Parallel(n_jobs)(delayed(judge)(seed) for seed in range(count))
    rows = [_row(hazard, [verdict for verdict in verdicts if hazard in verdict.hazards]) for hazard in HAZARDS]
    return [*rows, _row("all", verdicts)]


def judge(seed: int) -> Verdict:
    """Fit and attack on one table, and hold the results against the oracle."""
    rng = np.random.default_rng(seed)
    table = _hard_table(rng)
    loss = str(rng.choice(["squared", "absolute", "huber(0.2)", "pinball(0.75)"]))
    model = AdversarialKernelRegressor(
        load_loss(loss), gamma=10 ** rng.uniform(-3, -1), kernel_params={"gamma": 10 ** rng.uniform(-1.5, 0.5)}
    )
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", ConvergenceWarning)
            model.fit(table.given(), table.y)
            wrong_bound = not _bounds_hold(model, table, rng)
            wrong_attack = not _attack_is_right(table, rng)
    except Exception:
        return Verdict(table.hazards, crashed=True)

    K = _kernel(model, table.X[:, None] - table.X)
    value = _objective(model, loss, K, table.y, model.dual_coef_, model.intercept_)
    rival = _objective(model, loss, K, table.y, *_rival(model, loss, K, table.y))
    misreported = not abs(model.objective_ - value) <= 1e-7 * value
    understated = model.objective_ * (1 - model.duality_gap_) > rival * (1 + 1e-9)
    silent = not caught and not model.duality_gap_ <= model.tol
    return Verdict(
        table.hazards,
        wrong_fit=bool(misreported or understated or silent),
        wrong_bound=wrong_bound,
        wrong_attack=wrong_attack,
        warned=bool(caught),
        confirmed=bool(abs(rival - value) <= 1e-6 * value),
    )


def _hard_table(rng: np.random.Generator) -> Table:
    hazards = frozenset(name for name, chance in HAZARDS.items() if rng.random() < chance)
    n, p = 30, rng.integers(2, 6)
    plain = rng.standard_normal((n, p)) * (rng.random((n, p)) < 0.7)
    y = np.sin(plain[:, 0]) + plain[:, 1] + 0.3 * rng.standard_t(3, n)
    if "duplicate rows" in hazards:
        plain[:5] = plain[5:10]
    if "offsets" in hazards:
        plain += 10 ** rng.uniform(1, 10, p) * (rng.random(p) < 0.5)
    X = plain.copy()
    if "far clusters" in hazards:
        X[:, rng.integers(p)] += 10 ** rng.uniform(1, 12) * rng.integers(3, size=n)
    if "one far row" in hazards:
        X[rng.choice([0, int(rng.integers(n))]), rng.integers(p)] = rng.choice([-1, 1]) * 10 ** rng.uniform(3, 30)
    radii = 10 ** rng.uniform(-2, 0, p)
    radii[rng.integers(p)] *= rng.random() < 0.7
    if "tiny radius" in hazards:
        radii *= 10 ** rng.uniform(-8, -3)
    attacked = 1 if "a single row" in hazards else n
    return Table(hazards, plain, X, y, attacked, radii, float(rng.choice(list(_DUAL_NORMS))))


def _kernel(model: Any, differences: np.ndarray) -> np.ndarray:
    return np.exp(-model.kernel_params["gamma"] * np.square(differences).sum(axis=-1))


def _objective(model: Any, loss: str, K: np.ndarray, y: np.ndarray, a: np.ndarray, b: float) -> float:
    r = K @ a + b - y
    t = model.gamma * math.sqrt(max(a @ K @ a, 0))
    return float(np.maximum(LOSSES[loss].value(r - t), LOSSES[loss].value(r + t)).mean())


def _rival(model: Any, loss: str, K: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """A good (a, b), from CVXPY on the eigenvectors of K. Any point bounds the optimum from above."""
    eigenvalues, vectors = np.linalg.eigh(K)
    kept = eigenvalues > 1e-10
    roots = np.sqrt(eigenvalues[kept])
    v, b, t = cp.Variable(len(roots)), cp.Variable(), cp.Variable()
    r = (vectors[:, kept] * roots) @ v + b - y
    worst = cp.maximum(LOSSES[loss].expression(r - t), LOSSES[loss].expression(r + t))
    with warnings.catch_warnings(action="ignore"):
        cp.Problem(cp.Minimize(cp.mean(worst)), [model.gamma * cp.norm(v) <= t]).solve("CLARABEL")
    return vectors[:, kept] @ (v.value / roots), float(b.value)


def _bounds_hold(model: Any, table: Table, rng: np.random.Generator) -> bool:
    """Whether `predict_bounds` is centred on f(x), and holds f(x + d) for moves d to the rim of the ball."""
    lower, upper = model.predict_bounds(
        table.given(table.attacked), input_radius=1, norm=table.norm, budget=table.radii
    )
    directions = rng.standard_normal((200, len(table.radii)))
    moves = table.radii * directions / np.linalg.norm(directions, table.norm, axis=1, keepdims=True)
    differences = table.X[: table.attacked, None] - table.X  # before the move is added, so that it keeps its digits
    clean = _kernel(model, differences) @ model.dual_coef_ + model.intercept_
    moved = _kernel(model, differences + moves[:, None, None]) @ model.dual_coef_ + model.intercept_
    rounding = 1e-12 * (1 + np.abs(model.dual_coef_).sum())
    centred = np.abs((lower + upper) / 2 - clean) <= rounding
    return bool(np.all(centred & (lower - rounding <= moved) & (moved <= upper + rounding)))


def _attack_is_right(table: Table, rng: np.random.Generator) -> bool:
    """Whether an affine pipeline's attack and interval have the true reach, and any other pipeline is refused."""
    step = _NOT_AFFINE[rng.integers(len(_NOT_AFFINE))] if "not affine" in table.hazards else None
    densify = FunctionTransformer(lambda X: X.toarray() if sparse.issparse(X) else X)
    scaler, pca, ridge = StandardScaler(), PCA(int(rng.integers(1, len(table.radii) + 1))), Ridge()
    model = make_pipeline(densify, scaler, FunctionTransformer(step), pca, ridge).fit(table.plain, table.y)
    X, given = table.X[: table.attacked], table.given(table.attacked)
    ball: dict[str, Any] = {"gamma": 1, "norm": table.norm, "budget": table.radii, "on": "input"}
    try:
        moved = attack(model, given, table.y[: table.attacked], **ball)
    except ValueError as error:
        return step is not None and "worst case" in str(error)
    if step is not None:
        return False

    w = ridge.coef_ @ pca.components_ / scaler.scale_
    reach = np.linalg.norm(table.radii * w, _DUAL_NORMS[table.norm])
    clean = conformal_interval(model, table.plain, table.y, given, gamma=0, on="input")[1]
    widening = conformal_interval(model, table.plain, table.y, given, **ball)[1] - clean
    allowed = 1e-6 * reach + 8 * _EPS * (np.abs(X) @ np.abs(w) + np.abs(clean))
    return bool(np.all((np.abs(widening - reach) <= allowed) & (np.abs(np.abs((moved - X) @ w) - reach) <= allowed)))


def _row(name: str, verdicts: list[Verdict]) -> dict[str, Any]:
    return {
        "hazard": name,
        "problems": len(verdicts),
        "crashes": sum(verdict.crashed for verdict in verdicts),
        "wrong fits": sum(verdict.wrong_fit for verdict in verdicts),
        "wrong bounds": sum(verdict.wrong_bound for verdict in verdicts),
        "wrong attacks": sum(verdict.wrong_attack for verdict in verdicts),
        "fits that warn": sum(verdict.warned for verdict in verdicts),
        "oracle within 1e-6": sum(verdict.confirmed for verdict in verdicts),
    }


if __name__ == "__main__":
    print(json.dumps(attack_sweep(int(sys.argv[1]), n_jobs=1), indent=1))
