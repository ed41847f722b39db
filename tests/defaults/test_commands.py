"""The commands' defaults give the right answer, and the one that Python gives. All data here is simulated."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss, r2_score
from sklearn.model_selection import KFold

import cvxreg
from cvxreg import PathSearchCV, load_model, load_pipeline, robust_scorer, save_model
from cvxreg.cli import main
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.losses import Huber, Pinball, Squared
from cvxreg.plots import plot_robust_error
from cvxreg.uncertainty import Ellipsoid

FIT = "fit d.csv --target y --folds 2 -o m.json"
TOLERANCES = "--tolerance x0=0.5 x1=0.2"
TOLERANCE_FILE = "--tolerance t.csv"
PAIRED = "--paired first.csv second.csv"
FOLDS = KFold(2, shuffle=True, random_state=0)
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """What a command prints, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        assert status == 0, err
        return out

    return run


def write(X, y=None, name="d.csv"):
    table = pd.DataFrame(X).add_prefix("x")
    (table if y is None else table.assign(y=y)).to_csv(name, index=False)
    return table


def sample(seed, n, p):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X @ rng.normal(size=p) / np.sqrt(p) + 0.3 * rng.normal(size=n)


def pairs(seed, k, p):
    errors = 0.2 * np.random.default_rng(seed).normal(size=(k, p)) + 0.1
    write(np.zeros((k, p)), name="second.csv")
    write(errors, name="first.csv")
    return errors


def predicted(run, name="d.csv"):
    return pd.read_csv(io.StringIO(run(f"predict m.json {name}")))


def printed(report, name):
    return float(next(line for line in report.splitlines() if line.startswith(name)).split()[-1])


@pytest.mark.parametrize(
    ("options", "gamma"),
    [
        ("--tune-for 1 --loss huber", 1),
        ("--tune-for 2", 2),
        ("--gamma cv", 1),
        ("--gamma auto", 1),
        ("--tune-for 1 --norm inf 2", 1),
    ],
)
def test_tolerances_stay_the_attack_whatever_strength_is_chosen(run, monkeypatch, options, gamma):
    X, y = sample(0, 40, 3)
    y = 5 * (y + 3 * X[:, 1])
    table = write(10 * X, y)
    report = run(f"{FIT} {TOLERANCES} --method smooth --coverage 0.8 {options}")
    model = load_model("m.json")
    t = gamma * np.abs(model.coef_) @ [0.5, 0.2, 0]
    rows = predicted(run)
    assert t > 0 and abs(model.gamma_ / gamma - 1) > 0.05
    assert_allclose(rows.upper - rows.prediction, t)
    assert_allclose(model.predict_bounds(table)[1], rows.upper)
    assert f"training, robust at gamma {gamma} " in report

    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **_: (figures.append(figure), path.touch()))
    result = json.loads(run("evaluate m.json d.csv --json --plot e.svg"))
    robust = np.mean((np.abs(rows.prediction - y) + t) ** 2)
    assert result["robust"] == [{"gamma": gamma, "robust_mse": pytest.approx(robust)}]
    assert result["intervals"][0]["half_width"] == pytest.approx(rows.interval_upper[0] - rows.prediction[0])
    curve = figures[0].axes[0].lines[-1]
    assert_allclose(curve.get_xydata()[curve.get_markevery()], [[gamma, robust]])


def test_a_model_with_the_default_gamma_is_attacked_by_the_commands_as_in_python(run):
    X, y = sample(0, 40, 3)
    table = write(X * [1, 10, 100], y)
    model = cvxreg.AdversarialRegressor().fit(table, y)
    save_model(model, "m.json")
    t = 0.01 * np.abs(model.coef_) @ table.std(ddof=0)
    rows = predicted(run)
    assert_allclose(rows.upper - rows.prediction, t)
    own, given = (json.loads(run(f"evaluate m.json d.csv --target y --json {more}")) for more in ("", "--gamma 0.01"))
    assert own["robust"][0]["robust_mse"] == pytest.approx(np.mean((np.abs(rows.prediction - y) + t) ** 2))
    assert given["robust"][0]["robust_mse"] == pytest.approx(cvxreg.robust_mse(model, table, y, gamma=0.01))
    assert (own["gamma_unit"], given["gamma_unit"]) == ("standard deviations", "the data's own units")
    curve = plot_robust_error(model, table, y, ax=Figure().subplots()).lines[0]
    assert_allclose(curve.get_xydata()[curve.get_markevery()], [[0.01, own["robust"][0]["robust_mse"]]])


@pytest.mark.parametrize("kind", [cvxreg.SmoothAdversarialRegressor, cvxreg.AdversarialKernelRegressor])
@pytest.mark.parametrize(
    "budget", [None, {"x1": 2.0}, pd.Series({"x2": 1.0, "x0": 3.0})], ids=["all", "dict", "Series"]
)
def test_a_file_keeps_the_attack_that_a_scorer_named(run, kind, budget):
    X, y = sample(0, 20, 3)
    table = write(X, y)
    search = PathSearchCV(kind(), values=[0.03], cv=2, scoring=robust_scorer(0.1, budget=budget)).fit(table, y)
    save_model(search, "m.json")
    error = cvxreg.robust_mse(search, table, y, gamma=0.1, norm=np.inf, budget=budget)
    rows = predicted(run)
    assert np.mean(np.maximum(rows.upper - y, y - rows.lower) ** 2) == pytest.approx(error)
    result = json.loads(run("evaluate m.json d.csv --target y --json"))
    assert result["robust"] == [{"gamma": 0.1, "robust_mse": pytest.approx(error)}] and result["norm"] == "inf"
    assert cvxreg.robust_mse(load_model("m.json"), table, y) == pytest.approx(error)


def test_tune_for_names_the_attack_in_standard_deviations(run):
    X, y = sample(0, 40, 3)
    write(X * [1, 10, 100], y)
    run(f"{FIT} --method smooth --tune-for 0.1 --norm 2")
    rows = predicted(run)
    effects = load_model("m.json").coef_ * X.std(axis=0) * [1, 10, 100]
    assert_allclose(rows.upper - rows.prediction, 0.1 * np.linalg.norm(effects))


@pytest.mark.parametrize(("options", "gamma"), [("", 1), ("--gamma cv", 1), ("--gamma auto", 1), ("--tune-for 2", 2)])
def test_pairs_are_attacked_at_the_size_that_held_out_pairs_show(run, options, gamma):
    X, y = sample(1, 40, 12)
    write(X, 3 * y)
    errors = pairs(1, 4, 12)
    run(f"{FIT} {PAIRED} --method smooth --no-standardize {options}")
    model = cvxreg.SmoothAdversarialRegressor(gamma=load_model("m.json").gamma_)
    moves = [
        model.set_params(budget=Ellipsoid.from_errors(np.delete(errors, k, axis=0))).fit(X, 3 * y).coef_ @ errors[k]
        for k in range(4)
    ]
    rows = predicted(run)
    assert_allclose(rows.upper - rows.prediction, gamma * np.sqrt(np.mean(np.square(moves))), rtol=1e-2)


def test_only_the_saved_model_pays_for_held_out_pairs(run, monkeypatch):
    write(*sample(1, 40, 12))
    pairs(1, 4, 12)
    fits = []
    pose = LinearRegressor._task
    monkeypatch.setattr(LinearRegressor, "_task", lambda *given: fits.append(given) or pose(*given))
    assert "Out of fold" in run(f"{FIT} {PAIRED}")
    assert len(fits) == 1 + 4 + 2  # the model, each pair and each fold


def test_a_quantile_model_with_no_slope_is_level_with_the_best_constant(run):
    X, y = sample(2, 45, 3)
    write(X, 7 * y)
    report = run(f"{FIT} --gamma 100 --loss pinball(quantile=0.9)")
    best = min(mean_pinball_loss(7 * y, np.full(45, value), alpha=0.9) for value in 7 * y)
    given = json.loads(run("evaluate m.json d.csv --json --metric pinball(quantile=0.9)"))
    assert [given["clean_loss"], given["constant_loss"]] == pytest.approx([best, best], rel=1e-4)
    assert json.loads(run("evaluate m.json d.csv --json")) == given
    assert [printed(report, "training, clean"), printed(report, "always")] == pytest.approx([best, best], rel=1e-3)


def test_the_report_of_a_quantile_fit_is_in_its_own_loss(run):
    X, y = sample(2, 40, 3)
    write(X, 7 * y)
    report = run(f"{FIT} --loss pinball(quantile=0.9) --out-of-fold o.csv")
    error = mean_pinball_loss(7 * y, pd.read_csv("o.csv").prediction, alpha=0.9)
    assert "squared" not in report
    assert printed(report, "mean Pinball") == pytest.approx(error, rel=1e-3)
    assert printed(report, "cross-validated") == pytest.approx(error, rel=0.05)  # but for each fold's own scaling


def test_many_small_effects_on_wide_data_get_the_l2_norm(run):
    X, y = sample(3, 600, 150)
    write(X[:100], y[:100])
    write(X[100:], name="new.csv")
    scores = {}
    for options in ("--norm inf", ""):
        run(f"{FIT} {options}")
        scores[options] = r2_score(y[100:], predicted(run, "new.csv").prediction)
    assert scores[""] > scores["--norm inf"] + 0.1 and load_model("m.json").norm_ == 2


def test_the_widths_of_a_kernel_go_on_while_an_end_is_best(run):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 10, (450, 1))
    y = np.sin(2 * np.pi * t[:, 0]) + 0.1 * rng.normal(size=450)
    write(t[:150], y[:150])
    write(t[150:], name="new.csv")
    run(f"{FIT} --kernel rbf")
    assert np.mean((predicted(run, "new.csv").prediction - y[150:]) ** 2) < 0.015  # the noise has 0.01
    assert load_pipeline("m.json")[-1].kernel_params["gamma"] > 4  # the narrowest of the first five


def test_a_saved_kernel_model_holds_no_row_of_weight_0(run):
    X, y = sample(4, 20, 2)
    pd.DataFrame(X).add_prefix("x").assign(y=y, n=np.arange(20) % 2).to_csv("d.csv", index=False)
    run(f"{FIT} --kernel rbf --gamma 0.1 --weight n --no-standardize")
    assert_allclose(json.loads(Path("m.json").read_text())["fitted"]["X_fit_"], X[1::2])


def refused_without(path, *keys):
    document = section = json.loads(Path(path).read_text())
    for key in keys[:-1]:
        section = section[key]
    if keys == ("preprocessing",):
        section["preprocessing"] = None
    else:
        del section[keys[-1]]
    Path("damaged.json").write_text(json.dumps(document))
    for load in (load_pipeline, load_model):
        with pytest.raises(ValueError, match="json is damaged"):
            load("damaged.json")


@pytest.mark.parametrize("keys", ["parameters kernel_params gamma", "preprocessing", "fitted kernel_params_ gamma"])
def test_a_kernel_file_that_lost_its_width_or_its_scaling_is_refused(run, keys):
    write(*sample(4, 20, 2))
    run(f"{FIT} --kernel rbf --gamma 0.1")
    refused_without("m.json", *keys.split())


@pytest.mark.parametrize("name", ["format-3/kernel.json", "kernel-v1.json", "released/nystroem.json"])
def test_an_older_kernel_file_that_lost_its_width_is_refused(run, name):
    refused_without(FIXTURES / name, "parameters", "kernel_params", "gamma")


def test_an_older_kernel_file_that_never_had_a_width_loads(run):
    path = FIXTURES / "format-3/default-width.json"
    Path("m.json").write_text(path.read_text().replace('"kernel_params": null', '"kernel_params": {}'))
    rows = pd.read_csv(FIXTURES / "format-3/rows.csv")
    assert load_model("m.json").kernel_params == {}
    assert_allclose(load_pipeline("m.json").predict(rows), load_pipeline(path).predict(rows))


def test_labels_that_are_numbers_keep_their_budgets_and_bounds_in_a_file(tmp_path):
    X, y = sample(5, 30, 3)
    X = pd.DataFrame(X, columns=[900, 950, 1000])
    errors = pd.DataFrame(0.1 * X.to_numpy()[:5, :2], columns=[1000, 900])
    for budget in (pd.Series({1000: 2.0, 900: 0.0, 950: 1.0}), {1000: 2.0}, Ellipsoid.from_errors(errors)):
        model = cvxreg.AdversarialRegressor(gamma=0.1, budget=budget, bounds={950: (1, 2)}).fit(X, y)
        save_model(model, tmp_path / "m.json")
        loaded = load_model(tmp_path / "m.json")
        assert_allclose(loaded.predict_bounds(X), model.predict_bounds(X))
        with pytest.raises(ValueError, match="names that they had in fit"):
            loaded.predict(X.iloc[:, ::-1])
        assert_allclose(loaded.fit(X, y).coef_, model.coef_, atol=1e-4)


def in_python(case, method, loss, tolerances, errors):
    """The estimator that a command's options stand for, with all else at its default."""
    plain, tuned, kernel = (
        getattr(cvxreg, f"{method}{kind}") for kind in ("Regressor", "RegressorCV", "KernelRegressor")
    )
    return {
        "": lambda: tuned(loss, cv=FOLDS),
        "--tune-for 0.1": lambda: tuned(
            loss, cv=FOLDS, scoring=robust_scorer(0.1, loss=loss if loss.skew != 1 else "squared")
        ),
        TOLERANCE_FILE: lambda: plain(loss, gamma=1, budget=tolerances),
        f"{TOLERANCE_FILE} --gamma cv": lambda: PathSearchCV(plain(loss, gamma=1, budget=tolerances), cv=FOLDS),
        PAIRED: lambda: plain(loss, budget=Ellipsoid.from_errors(errors)),
        f"{PAIRED} --gamma cv": lambda: tuned(loss, budget=Ellipsoid.from_errors(errors), cv=FOLDS),
        "--kernel rbf": lambda: PathSearchCV(kernel(loss), param_grid={"kernel_params__gamma": "auto"}, cv=FOLDS),
    }[case]()


CASES = [
    "",
    "--tune-for 0.1",
    TOLERANCE_FILE,
    f"{TOLERANCE_FILE} --gamma cv",
    PAIRED,
    f"{PAIRED} --gamma cv",
    "--kernel rbf",
]
LOSSES = {"squared": Squared(), "pinball(quantile=0.8)": Pinball(0.8), "huber": Huber()}


@pytest.mark.parametrize("seed", [pytest.param(k, marks=[pytest.mark.slow] * (k >= 6)) for k in range(28)])
def test_python_and_the_commands_give_the_same_model(run, seed):
    """Each case meets both shapes with both methods, and each loss."""
    case, wide = CASES[seed % 7], seed % 2
    method, loss = ("adversarial", "smooth")[(seed // 2) % 2], list(LOSSES)[seed % 3]
    n, p = (14, 18) if wide else (24, 3)
    X, y = ((values - values.mean(axis=0)) / values.std(axis=0) for values in sample(seed, n, p))
    write(X, y)
    errors = pairs(seed, 3, p)
    tolerances = np.linspace(0, 0.2, p)
    pd.Series(tolerances).add_prefix("x").to_csv("t.csv")
    run(f"{FIT} --method {method} --loss {loss} {case}")
    name = "SmoothAdversarial" if method == "smooth" else "Adversarial"
    model = in_python(case, name, LOSSES[loss], tolerances, errors).fit(X, y)
    new = sample(seed + 1, 10, p)[0]
    write(new, name="new.csv")
    assert_allclose(predicted(run, "new.csv")[["lower", "upper"]].T, model.predict_bounds(new), atol=2e-3)
