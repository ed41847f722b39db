"""The two solvers against each other, and the certificate against both."""

import math
import warnings
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, SolverError
from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.solvers import driver, fit, native, solve
from cvxreg.solvers.certify.bound import lower_bound
from cvxreg.solvers.prepare.design import Design
from cvxreg.solvers.prepare.reduction import Reduction

LOSSES = (
    Squared(),
    Absolute(),
    Lp(1.37),
    Lp(3),
    Huber(0.2),
    EpsilonInsensitive(0.1),
    SquaredEpsilonInsensitive(0.3),
    Pinball(0.8),
)
SHAPES = ((80, 5), (25, 25), (15, 40), (20, 150))
KINDS = ("plain", "interpolating", "noise-free", "column scales", "offsets", "scaled y", "duplicates", "sparse")
FACTORS = (len(KINDS), 2, 2, len(LOSSES))
SIZE = math.prod(FACTORS)
# Half of the combinations, in which any three of kind, norm, objective and loss still meet in every way.
HALF = [seed for seed in range(SIZE) if sum(np.unravel_index(seed, FACTORS)) % 2 == 0]


@dataclass(frozen=True)
class Case:
    kind: str
    estimator: object
    X: object
    y: np.ndarray
    weights: np.ndarray | None

    def fit(self, **params):
        """The fitted model. One that missed its tolerance is kept, and shows it in `duality_gap_`."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return clone(self.estimator).set_params(**params).fit(self.X, self.y, sample_weight=self.weights)


def draw(seed):
    """Consecutive seeds run through loss x objective x norm x kind; shape, weights, intercept and budget are drawn."""
    rng = np.random.default_rng(seed)
    kind, norm, objective, loss = np.unravel_index(seed % SIZE, FACTORS)
    n, p = SHAPES[rng.integers(2 if KINDS[kind] == "interpolating" else 0, len(SHAPES))]
    X, y, gamma = _data(KINDS[kind], n, p, rng)
    budget = rng.uniform(0.2, 2, p) * (np.arange(p) > 1)
    estimator = (AdversarialRegressor, SmoothAdversarialRegressor)[objective](
        LOSSES[loss],
        gamma=gamma,
        norm=(np.inf, 2)[norm],
        budget=budget if rng.random() < 0.3 else None,
        fit_intercept=rng.random() < 0.5,
    )
    weights = (None, rng.lognormal(size=n), rng.integers(0, 5, n).astype(float))[rng.integers(3)]
    return Case(KINDS[kind], estimator, X, y, weights)


def _data(kind, n, p, rng):
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    y = X[:, :3] @ rng.standard_normal(3) + 1 + (kind != "noise-free") * 0.5 * rng.standard_t(3, n)
    gamma = 10 ** (rng.uniform(-5, -3) if kind == "interpolating" else rng.uniform(-2.5, -0.2))
    match kind:
        case "column scales":
            X = X * 10 ** rng.uniform(-4, 4, p)
        case "offsets":
            X, y = X + 10 ** rng.uniform(0, 4, p), y + 1000
        case "scaled y":
            y = y * 10 ** rng.uniform(-6, 6)
        case "duplicates":
            X[1], y[1], X[:, 1], X[:, -1] = X[0], y[0], X[:, 0], 1
        case "sparse":
            return sparse.csr_array((X + 1) * (rng.random((n, p)) < 0.3)), y, gamma
    return X, y, gamma


def agree(case, first, second):
    """Whether two fits' objectives are within the default tolerance of each other."""
    return abs(first.objective_ - second.objective_) <= 1e-6 * first.objective_ + _rounding(case, first)


def gap_covers(case, model, best):
    """Whether the model's reported gap is at least its distance from `best`, an objective that was attained."""
    return model.objective_ - best <= model.duality_gap_ * model.objective_ + _rounding(case, model)


def _rounding(case, model):
    """How far the objective moves if each residual is off in the last digits of the terms that it is summed from."""
    r = np.abs(model.predict(case.X) - case.y) + np.ptp(model.predict_bounds(case.X), axis=0) / 2
    error = 4 * np.finfo(float).eps * (abs(case.X) @ np.abs(model.coef_) + np.abs(case.y))
    r = np.maximum(r, model.loss.dead_zone)
    return float(np.max(model.loss.value(-r - error) - model.loss.value(-r))) + 1e-13 * model.objective_


@pytest.mark.parametrize("seed", HALF)
def test_the_solvers_agree_and_no_gap_is_below_the_true_one(seed):
    case = draw(seed)
    native, oracle = case.fit(solver="native"), case.fit(solver="cvxpy")
    auto = native if native.duality_gap_ <= 1e-6 else case.fit(solver="auto")
    assert auto.duality_gap_ <= 1e-6
    assert agree(case, auto, oracle) or (oracle.duality_gap_ > 1e-6 and auto.objective_ < oracle.objective_)
    early = case.fit(solver=("native", "cvxpy")[seed % 3 == 0], max_iter=1 + seed % 7)
    for model in (native, oracle, auto, early):
        assert gap_covers(case, model, min(native.objective_, oracle.objective_))


@pytest.mark.parametrize("seed", range(32))
def test_any_slopes_at_all_give_a_true_bound(seed):
    case, rng = draw(seed), np.random.default_rng(seed)
    model = case.fit()
    task = model._task(*model._training_data(case.X, case.y, case.weights))
    design = Design(task.data, task.region.radii * model.gamma > 0)
    problem = Reduction(design, task.at(model.gamma, True)).problem_to_solve
    optimal = driver.run(driver.SOLVERS["native"], problem, task.settings).slopes
    for size in np.geomspace(1e-6, 1e3, 40):
        slopes = optimal * (1 + size * rng.standard_normal()) + size * rng.standard_normal(len(optimal))
        assert lower_bound(problem, slopes, 0.0)[0] <= model.objective_ * (1 + 1e-12)


def test_auto_falls_back_when_the_native_solver_is_wrong(make_data, monkeypatch):
    def wrong(*args):
        solution = native.solve_native(*args)
        return replace(solution, coef=1.01 * solution.coef)  # and still says "solved"

    expected = AdversarialRegressor().fit(*make_data())
    monkeypatch.setitem(driver.SOLVERS, "native", replace(driver.SOLVERS["native"], solve=wrong))
    monkeypatch.setattr("cvxreg.solvers.rescues.CAREFUL", driver.SOLVERS["native"])
    model = AdversarialRegressor().fit(*make_data())
    assert (expected.solver_, model.solver_) == ("native", "cvxpy")
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-8)


@pytest.mark.parametrize("constraints", [None, lambda w: [cp.sum(w) == 0]], ids=["free", "constrained"])
def test_the_bound_of_another_task_certifies_nothing(make_data, monkeypatch, constraints):
    model = AdversarialRegressor(gamma=0.1, constraints=constraints)
    optimum = model.fit(*make_data()).objective_
    stronger = clone(model).set_params(gamma=0.3).fit(*make_data())

    def at_a_larger_radius(reduction, best):  # with the bound that would pass its point for optimal
        for candidate in solve.solve(Reduction(reduction.design, reduction.task.at(3.0, True)), best):
            yield replace(candidate, bound=reduction.task.value(candidate.coef, candidate.intercept))

    monkeypatch.setattr(fit, "solve", lambda reduction, best: iter(()))
    monkeypatch.setattr(fit, "RESCUES", [at_a_larger_radius])
    with pytest.warns(ConvergenceWarning):
        model.fit(*make_data())
    assert model.coef_ == pytest.approx(stronger.coef_, abs=1e-5)
    assert model.objective_ * (1 - model.duality_gap_) <= optimum < model.objective_ * (1 - model.tol)


def test_a_failure_to_polish_a_fit_does_not_lose_it(make_data, monkeypatch):
    calls = []

    def only_once(*args):
        calls.append(args)
        if len(calls) > 1:
            raise SolverError
        return native.solve_native(*args)

    X, y = make_data()
    model = SmoothAdversarialRegressor(Huber(), gamma=50, solver="native")
    expected = model.fit(X, y).objective_
    monkeypatch.setitem(driver.SOLVERS, "native", replace(driver.SOLVERS["native"], solve=only_once))
    assert model.fit(X, y).objective_ == pytest.approx(expected, rel=1e-6)
    assert len(calls) > 1


@pytest.mark.parametrize("seed", [1946, 3987, 8851, 10885])
def test_cvxpy_certifies_columns_that_nearly_repeat_an_unattacked_one(seed):
    case = draw(seed)
    assert case.kind == "offsets" and case.estimator.budget is not None
    assert case.fit(solver="cvxpy").duality_gap_ <= 1e-6


class PseudoHuber(Loss):
    """sqrt(1 + r^2) - 1."""

    slope_range = (-1.0, 1.0)

    def expression(self, residual):
        return cp.norm(cp.vstack([residual, np.ones(residual.shape)]), 2, axis=0) - 1

    def conjugate(self, slope):
        return 1 - np.sqrt(1 - slope**2)

    def derivatives(self, size):
        return size / np.hypot(1, size), np.hypot(1, size) ** -3


@pytest.mark.parametrize("shape", [(40, 6), (25, 200), (2500, 4)])
def test_a_users_loss_can_opt_in(Estimator, make_data, shape):
    fits = [Estimator(PseudoHuber(), gamma=0.05, solver=name).fit(*make_data(*shape)) for name in ("auto", "cvxpy")]
    assert fits[0].solver_ == "native"
    assert fits[0].objective_ == pytest.approx(fits[1].objective_, rel=1e-7)


@pytest.mark.parametrize("norm", [np.inf, 2])
@pytest.mark.parametrize("kind", ["plain", "sparse", "collinear", "nearly absolute"])
def test_the_short_cut_for_tall_data_finds_the_same_fit(make_data, monkeypatch, kind, norm):
    X, y = make_data(3000, 8)
    if kind == "collinear":
        X[:, 5], X[:, 6], X[:, 7] = X[:, 0], X[:, 1] > 0, X[:, 1] <= 0
    X = sparse.csr_array(X * (X > 0)) if kind == "sparse" else X
    loss = Huber(1e-4 if kind == "nearly absolute" else 0.2)
    model = SmoothAdversarialRegressor(
        loss, gamma=loss.delta / 20, norm=norm, budget=np.arange(8) != 3, solver="native"
    )
    weights, results, short_cut = np.arange(3000) % 3, [], native.solve_compressed
    monkeypatch.setattr(native, "solve_compressed", lambda *args: results.append(short_cut(*args)) or results[-1])
    quick = model.fit(X, y, weights).objective_
    assert (results[0] is None) == (kind == "nearly absolute")
    monkeypatch.setattr(native, "compressible", lambda problem: False)
    assert model.fit(X, y, weights).objective_ == pytest.approx(quick, rel=1e-8)
