"""Comparisons are fair unless asked otherwise, and their intervals and bounds answer the question that was asked."""

import io
import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline

from cvxreg import AdversarialRegressor, compare, robust_mse, theory
from cvxreg.cli import main
from cvxreg.losses import Squared
from cvxreg.study import AtRadius, Comparison, Constant, Rows, Runner, Split, Study, Tuned
from cvxreg.study.attack import Attack
from cvxreg.study.paths import GeneralizedRidgePath, ridge_path
from cvxreg.uncertainty import Ellipsoid
from cvxreg.uncertainty.ball import Ball


@pytest.fixture
def compared(tmp_path, monkeypatch, capsys):
    """Each method's robust error in `cvxreg compare`, on one split."""
    monkeypatch.chdir(tmp_path)

    def run(X, y, options):
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
        assert main(f"compare data.csv --target y --repeats 1 --format csv {options}".split()) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="method").robust_mean

    return run


def test_the_command_tunes_every_method_unless_told_not_to(compared):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 60))
    y = 2 * X[:, 0] + X[:, 1] + 2 * rng.standard_normal(100)
    tuned = compared(X, y, "--gamma 0.01 --folds 2")
    assert tuned["ADV-SQ"] < tuned["constant"]
    untuned = compared(X, y, "--gamma 0.01 --folds 2 --no-tune")
    assert untuned["ADV-SQ"] > untuned["constant"] == tuned["constant"]


def test_the_commands_baselines_get_the_covariance_of_paired_tables(compared):
    """The second instrument shifts all columns alike, so a model is safe if its slopes sum to 0."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 3)) * [1, 1, 0.1]
    y = 2 * X[:, 0] - X[:, 1] + 0.3 * rng.standard_normal(80)
    errors = rng.standard_normal((10, 1)) + 0.03 * rng.standard_normal((10, 3))
    for name, table in (("first.csv", X[:10]), ("second.csv", X[:10] + errors)):
        pd.DataFrame(table).add_prefix("x").to_csv(name, index=False)
    robust = compared(X, y, "--paired first.csv second.csv --tune --folds 2")
    assert robust[["lasso (CV)", "ridge (CV)"]].max() < 1.2 * robust["ADV-SQ"] < 0.2 * robust["constant"]


@pytest.mark.parametrize("named", [False, True])
def test_a_method_that_saw_a_learned_ellipsoid_is_attacked_at_the_size_of_new_errors(named):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((60, 12))).add_prefix("x")
    y = X.sum(axis=1) + 0.1 * rng.standard_normal(60)
    errors = pd.DataFrame(rng.standard_normal((4, 12)), columns=X.columns)
    errors = errors.iloc[:, ::-1] if named else errors.to_numpy()
    ellipsoid = Ellipsoid.from_errors(errors)
    model = AdversarialRegressor(budget=ellipsoid)
    saw = {
        "as given": model,
        "in a pipeline": make_pipeline("passthrough", model),
        "at radius": AtRadius(AdversarialRegressor()),
        "tuned": Tuned(AdversarialRegressor(), [1], cv=2),
        "refitted": Tuned(AdversarialRegressor(gamma=1, budget=ellipsoid), [1e-6], parameter="tol", cv=2),
    }
    blind = {"ridge": Ridge(), "other errors": AdversarialRegressor(budget=Ellipsoid.from_errors(errors**2))}
    methods = saw | blind | {"tuned ridge": Tuned(Ridge(), [40], cv=2)}
    records = compare(methods, X, y, gamma=1, budget=ellipsoid, cv=[(range(40), range(40, 60))]).records
    robust = records.set_index("method").robust

    model.fit(X[:40], y[:40])
    assert robust[list(saw)].tolist() == pytest.approx([robust_mse(model, X[40:], y[40:])] * len(saw), rel=1e-3)
    assert records.radius[0] == pytest.approx(model.attack_["gamma"], rel=1e-3) != pytest.approx(1, rel=0.1)
    for name, other in blind.items():
        as_it_is = robust_mse(other.fit(X[:40], y[:40]), X[40:], y[40:], gamma=1, budget=ellipsoid)
        assert robust[name] == pytest.approx(as_it_is)

    def ridge(D):
        w, b = cp.Variable(12), cp.Variable()
        penalty = 40 * cp.square(Ellipsoid.from_errors(D).support(w))
        cp.Problem(cp.Minimize(cp.sum_squares(X[:40].to_numpy() @ w + b - y[:40].to_numpy()) + penalty)).solve(
            "CLARABEL"
        )
        return w.value, b.value

    D = np.asarray(errors[X.columns] if named else errors)
    size = np.sqrt(np.mean([(ridge(np.delete(D, i, axis=0))[0] @ D[i]) ** 2 for i in range(4)]))
    w, b = ridge(D)
    assert robust["tuned ridge"] == pytest.approx(np.mean((abs(X[40:] @ w + b - y[40:]) + size) ** 2), rel=1e-3)


FACTORS = np.array([2, 0, 0.5, 1])
ROOT = np.array([[1, 1, 0, 1], [0, 0.3, 0.2, 0]])  # of a singular covariance


@pytest.mark.parametrize("bounds", [None, (-0.2, 0.6)])
@pytest.mark.parametrize("budget", [None, FACTORS, Ellipsoid(ROOT.T @ ROOT)], ids=["plain", "factors", "ellipsoid"])
@pytest.mark.parametrize("baseline", [Ridge(20), Lasso(0.2)], ids=repr)
def test_a_baseline_minimises_its_formula_with_the_budget_and_the_bounds(baseline, budget, bounds):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((60, 4))
    rows = Rows(X, X @ [1, -1, 0.5, 0] + rng.standard_normal(60), rng.integers(1, 4, 60))
    train, test = rows.take(slice(40)), rows.take(slice(40, 60))
    methods = {"baseline": Tuned(baseline, [baseline.alpha], cv=2)}
    study = Study(methods, lambda *_: Split(train, test, budget, bounds=bounds), seeds=[0], gammas=[0.1])

    w, b = cp.Variable(4), cp.Variable()
    squares = train.weights @ cp.square(train.X @ w + b - train.y)
    in_ellipsoid = isinstance(budget, Ellipsoid)
    moves = ROOT @ w if in_ellipsoid else cp.multiply(1 if budget is None else budget, w)
    if isinstance(baseline, Ridge):
        objective = squares + baseline.alpha * cp.sum_squares(moves)
    else:
        objective = squares / (2 * train.weights.sum()) + baseline.alpha * cp.norm(moves, 2 if in_ellipsoid else 1)
    cp.Problem(cp.Minimize(objective), [w >= bounds[0], w <= bounds[1]] if bounds else []).solve("CLARABEL")
    expected = np.average((test.X @ w.value + b.value - test.y) ** 2, weights=test.weights)
    assert study.run(rows).records.clean.item() == pytest.approx(expected, rel=1e-3)


def drawn(_, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2100, 3))
    rows = Rows(X, X[:, 0] + rng.standard_normal(2100))
    return Split(rows.take(slice(100)), rows.take(slice(100, None)))


def test_a_study_on_no_data_gets_plain_paired_intervals(tmp_path):
    study = Study({"constant": Constant(), "ridge": Ridge()}, drawn, seeds=range(5), gammas=[0.1])
    result = study.run(None, Runner(tmp_path))
    errors = result.records.pivot(index="split", columns="method", values="robust")
    plain = stats.ttest_rel(errors.ridge, errors.constant).confidence_interval()
    assert result.summary[["robust_low", "robust_high"]].iloc[1].tolist() == pytest.approx(list(plain))
    assert "intervals for independent splits" in result.to_markdown()

    saved = [json.loads(path.read_text()) for path in sorted(tmp_path.rglob("*.json"))]
    assert Comparison.from_records(saved).to_markdown() == result.to_markdown() == study.run().to_markdown()

    shared = study.run("some data", Runner(tmp_path))
    width = shared.summary.robust_high[1] - shared.summary.robust_low[1]
    assert width == pytest.approx((plain.high - plain.low) * np.sqrt(1 + 5 * 2000 / 100))
    assert "overlapping splits" in shared.to_markdown()


@pytest.mark.parametrize("function", [theory.best_bound, theory.best_constant])
@pytest.mark.parametrize("noise", [[-0.1, -0.1, -0.1, 0.3], [-0.5, -0.1, 0.2, 0.4], [-0.5, 0.5, 0.5]])
def test_skewed_noise_is_refused(function, noise):
    with pytest.raises(ValueError, match="noise is not symmetric"):
        function("huber", noise=noise, bound=1)


@pytest.mark.parametrize("bounds", [(0, None), (-0.1, 0.2), (0.05, 1)])
@pytest.mark.parametrize(
    ("n", "p", "noise"), [(20, 60, 1), (60, 8, 1), (30, 25, 1e-3)], ids=["wide", "tall", "collinear"]
)
def test_ridge_within_bounds_is_exact_without_cvxpy(monkeypatch, n, p, noise, bounds):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, 1)) + noise * rng.standard_normal((n, p))
    rows = Rows(X, X[:, 0] - X[:, 1] + X[:, 2] + 0.1 * rng.standard_normal(n), rng.integers(0, 4, n))
    factors = rng.uniform(0.5, 2, p)
    monkeypatch.setattr(GeneralizedRidgePath, "fit", pytest.fail)
    path = ridge_path(True, Attack([0], [0], np.inf, Ball.of(factors, np.inf), Squared(), bounds), rows, None)

    w, b, alpha = cp.Variable(p), cp.Variable(), cp.Parameter(nonneg=True)
    objective = rows.weights @ cp.square(X @ w + b - rows.y) + alpha * cp.sum_squares(cp.multiply(factors, w))
    problem = cp.Problem(cp.Minimize(objective), [w >= bounds[0], w <= (bounds[1] or 1e3)])
    for alpha.value in (1e3, 1, 1e-3, 30):
        least = problem.solve("CLARABEL")
        model, _ = path.fit(float(alpha.value))
        w.value, b.value = model.coef, model.intercept
        assert all(constraint.value() for constraint in problem.constraints)
        assert objective.value == pytest.approx(least, rel=1e-6, abs=1e-8)
