import argparse
import io
import itertools
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import KFold

import cvxreg
from cvxreg import load_model, save_model
from cvxreg.cli import main
from cvxreg.cli.parser import build_parser
from cvxreg.losses import Pinball

FIT = "fit field.csv --target crop --id plot -o m.json"
FEATURES = ["rain", "nitrogen", "heat"]
ROOT = Path(__file__).parents[2]


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"plot": str})


def lasso(table, alpha):
    """Coefficients and intercept, in the data's units, of scikit-learn's lasso on the standardised table."""
    X, y = table[FEATURES], table.crop
    fit = Lasso(alpha, tol=1e-12).fit((X - X.mean()) / X.std(ddof=0), (y - y.mean()) / y.std(ddof=0))
    coef = fit.coef_ * y.std(ddof=0) / X.std(ddof=0).to_numpy()
    return coef, y.mean() - coef @ X.mean()


def test_fit_standardises_and_reports_in_the_datas_units(cli, field):
    report = cli(f"{FIT} --method smooth --gamma 0.1 --tau 2").out
    coef, intercept = lasso(field, 0.1)
    model = load_model("m.json")
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*coef, intercept], rtol=1e-4)
    printed = {line.split()[0]: line.split()[1] for line in report.splitlines() if line}
    assert float(printed["nitrogen"]) == pytest.approx(coef[1], rel=1e-4)
    assert "standard deviations" in report and "duality gap" in report


def test_without_standardising_gamma_is_in_the_datas_units(cli, field):
    cli(f"{FIT} --method smooth --gamma 0.1 --no-standardize")
    expected = Lasso(0.05, tol=1e-12).fit(field[FEATURES], field.crop)
    np.testing.assert_allclose(load_model("m.json").predict(field[FEATURES]), expected.predict(field[FEATURES]), 1e-4)


def test_bounds_and_robust_error_are_those_of_the_worst_corner(cli, field):
    cli(f"{FIT} --gamma 0.1 --budget Rain=2 heat=0")
    model, X = load_model("m.json"), field[FEATURES]
    radii = 0.1 * X.std(ddof=0).to_numpy() * [2, 1, 0]
    corners = np.array([model.predict(X + radii * signs) for signs in itertools.product((-1, 1), repeat=3)])
    result = frame(cli("predict m.json field.csv").out)
    assert list(result) == ["plot", "prediction", "lower", "upper"] and list(result["plot"]) == list(field["plot"])
    np.testing.assert_allclose(result.iloc[:, 1:].T, [model.predict(X), corners.min(axis=0), corners.max(axis=0)])
    errors = json.loads(cli("evaluate m.json field.csv --gamma 0 0.1 --json").out)
    clean, worst = np.mean((model.predict(X) - field.crop) ** 2), ((corners - field.crop.values) ** 2).max(axis=0)
    assert [errors["clean_mse"], errors["constant_mse"]] == pytest.approx([clean, field.crop.var(ddof=0)])
    assert [item["robust_mse"] for item in errors["robust"]] == pytest.approx([clean, worst.mean()])


def test_cross_validation_shows_progress_and_reports_its_error(cli, field):
    result = cli(f"{FIT} --method smooth --folds 2")
    model, Z = load_model("m.json"), field.iloc[:, 1:].apply(lambda c: (c - c.mean()) / c.std(ddof=0)).to_numpy()
    errors = [
        np.mean((Lasso(model.gamma_ / 2, tol=1e-12).fit(Z[a, :3], Z[a, 3]).predict(Z[b, :3]) - Z[b, 3]) ** 2)
        for a, b in KFold(2, shuffle=True, random_state=0).split(Z)
    ]
    line = next(line for line in result.out.splitlines() if line.startswith("cross-validated"))
    assert float(line.split()[-1]) == pytest.approx(np.mean(errors) * field.crop.var(ddof=0), rel=1e-3)
    assert "Cross-validating" in result.err
    cli(f"{FIT} --method smooth --folds 2 --tune-for 0.5")
    assert load_model("m.json").gamma_ > model.gamma_


def test_weights_equal_repeated_rows(cli, field):
    counts = np.arange(40) % 4
    field.assign(n=counts).to_csv("weighted.csv", index=False)
    field.loc[field.index.repeat(counts)].to_csv("field.csv", index=False)
    cli(f"{FIT} --gamma 0.1")
    cli("fit weighted.csv --target crop --id plot --weight n --gamma 0.1 -o w.json")
    weighted, repeated = (
        json.loads(cli(f"evaluate {pair} --json").out) for pair in ("w.json weighted.csv", "m.json field.csv")
    )
    assert weighted["robust"][0] == pytest.approx(repeated["robust"][0], rel=1e-4)
    assert "count equally" in cli("evaluate w.json field.csv").err


def test_a_users_loss_fits_and_its_file_is_not_needed_later(cli, field):
    Path("mine.py").write_text(
        "import cvxpy as cp\nfrom cvxreg.losses import Loss\n"
        "class Scaled(Loss):\n    def __init__(self, k): self.k = k\n"
        "    def expression(self, r): return self.k * cp.square(r)\n"
    )
    assert "Scaled(k=0.5)" in cli(f"{FIT} --method smooth --gamma 0.1 --loss mine.py:Scaled --loss-param k=0.5").out
    Path("mine.py").unlink()
    coef, intercept = lasso(field, 0.1)
    predictions = frame(cli("predict m.json field.csv").out).prediction
    np.testing.assert_allclose(predictions, field[FEATURES] @ coef + intercept, rtol=1e-4)


def test_categories_and_training_means_are_saved(cli, field):
    field["soil"] = ["clay", "sand", "None", "clay"] * 10
    field.loc[3, "rain"] = np.nan
    field.to_csv("field.csv", index=False)
    assert "1 in 'rain'" in cli(f"{FIT} --gamma 0 --categorical soil --missing mean").err
    X = pd.get_dummies(field.drop(columns=["plot", "crop"]).fillna({"rain": field.rain.mean()}), drop_first=True)
    expected = LinearRegression().fit(X, field.crop).predict(X)
    new = field.iloc[[3, 1], ::-1].assign(remark="extra", soil=[" Clay", "sand"]).rename(columns=str.upper)
    new.to_csv("new.csv", index=False)
    np.testing.assert_allclose(frame(cli("predict m.json new.csv").out).prediction, expected[[3, 1]], rtol=1e-5)
    new.assign(SOIL="peat").to_csv("new.csv", index=False)
    assert "Row 2, column 'SOIL': 'peat' was not in the training" in cli("predict m.json new.csv", fails=True)


def test_dropped_rows_are_counted_and_keep_their_place_in_predictions(cli, field):
    field.loc[[1, 2], "heat"] = field.loc[5, "crop"] = np.nan
    field.to_csv("field.csv", index=False)
    assert "3 missing values (2 in 'heat', 1 in 'crop'), the first in row 3" in cli(FIT, fails=True)
    assert "Dropped 1 of 40 rows" in cli(f"{FIT} --gamma 0.1 --missing mean").err
    assert "Dropped 3 of 40 rows" in cli(f"{FIT} --method smooth --gamma 0.1 --missing drop").err
    np.testing.assert_allclose(load_model("m.json").coef_, lasso(field.dropna(), 0.05)[0], rtol=1e-4)
    assert list(np.flatnonzero(frame(cli("predict m.json field.csv").out).prediction.isna())) == [1, 2]
    field[1:3].to_csv("holes.csv", index=False)
    assert "No row is left" in cli("predict m.json holes.csv", fails=True)


def test_constant_columns_get_no_coefficient(cli, field):
    field.assign(tenth=0.1, unknown=np.nan).to_csv("field.csv", index=False)
    cli(f"{FIT} --gamma 0 --missing mean")
    assert not load_model("m.json").coef_[3:].any()


def test_index_and_id_like_columns_are_pointed_out(cli, field):
    field.drop(columns="plot").to_csv("indexed.csv")
    assert "index column" in cli("fit indexed.csv --target crop --gamma 0.1 -o m.json").err
    assert list(load_model("m.json").feature_names_in_) == FEATURES
    assert "'plot' looks like a serial number" in cli("fit field.csv --target crop --gamma 0.1", fails=True)
    cli("fit field.csv --target crop --gamma 0.1 --ignore plot,heat -o m.json")
    assert list(load_model("m.json").feature_names_in_) == FEATURES[:2]


def test_user_text_stays_text(cli, field):
    field = field.assign(plot=["=1+1", *field["plot"][1:]])
    field.rename(columns={"crop": r"$\x$_%|"}).to_csv("field.csv", index=False)
    data = r"field.csv --target $\x$_%| --id plot --gamma 0.1"
    assert (
        r"\$\textbackslash{}x\$\_\%\textbar{}"
        in cli(f"compare {data} --repeats 1 --folds 2 --format tex --plot c.svg").out
    )
    cli(f"fit {data} -o m.json")
    assert cli("predict m.json field.csv").out.splitlines()[1].startswith("'=1+1,")


def test_models_saved_from_python_work_too(cli, field):
    X = field[FEATURES]
    kernel = cvxreg.PenalizedKernelRegressor(kernel="linear").fit(X, field.crop)
    save_model(kernel, "k.json")
    np.testing.assert_allclose(frame(cli("predict k.json field.csv").out).prediction, kernel.predict(X))
    upper = frame(cli("predict k.json field.csv --gamma 0.5").out).upper
    np.testing.assert_allclose(upper, kernel.predict_bounds(X, input_radius=0.5)[1])
    assert "--norm needs --gamma" in cli("predict k.json field.csv --norm 1", fails=True)
    result = json.loads(cli("evaluate k.json field.csv --target crop --json").out)
    assert result["clean_mse"] == pytest.approx(np.mean((kernel.predict(X) - field.crop) ** 2)) and not result["robust"]
    bare = cvxreg.AdversarialRegressor().fit(X.to_numpy(), field.crop)
    save_model(bare, "b.json")
    assert "no column names" in cli("predict b.json field.csv", fails=True)
    errors = json.loads(cli("evaluate b.json field.csv --target crop --id plot --json").out)
    assert errors["robust"][0]["robust_mse"] == pytest.approx(cvxreg.robust_mse(bare, X.to_numpy(), field.crop))


def test_a_set_that_was_not_saved_is_named(cli, field):
    cli(f"{FIT} --gamma 0.1")
    pipeline = cvxreg.load_pipeline("m.json").set_params(model__budget=lambda w: w)  # saved as code is: by name
    save_model(pipeline, "m.json")
    assert frame(cli("predict m.json field.csv").out).upper.isna().all()
    for line in (
        "evaluate m.json field.csv",
        "evaluate m.json field.csv --norm 1",
        "predict m.json field.csv --norm 1",
    ):
        assert "not saved" in cli(line, fails=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--target yield", "no column named 'yield'"),
        ("--ignore crop", "only one role"),
        ("--ignore rain nitrogen heat", "No column is left"),
        ("--gamma -1", "0 or more"),
        ("--gamma 0,1", "such as 0.1"),
        ("--norm 0.5", "1 or more"),
        ("--tau 2", "only to --method smooth"),
        ("--loss hubber", "huber"),
        ("--loss mine.py", "mine.py:MyLoss"),
        ("--loss huber --loss-param delta=-1", "delta must be"),
        ("--loss huber --loss-param delta=1 delta=2", "'delta' twice"),
        ("--date-format %Y", "needs --order"),
        ("--order heat --date-format mixed", "a format such as"),
        ("--keep-na rain", "neither --categorical nor"),
        ("--budget snow=1", "'snow'"),
        ("--folds 41", "41 folds"),
        ("--encoding klingon", "an encoding such as"),
        ("--phenotypes field.csv", "goes with PLINK"),
        ("-o field.csv", "also an input"),
        ("-o nowhere/m.json", "does not exist"),
        ("-o m.xlsx", "does not write .xlsx"),
        ("-o test.csv", "does not write .csv"),
        ("--loss mine.py:Mine -o mine.py", "does not write .py"),
        ("-o -", "needs a file"),
        ("--budget rain=0 Rain=2", "'rain' twice"),
        ("--tolerance rain=1 --budget heat=0", "not allowed with"),
        ("--tolerance rain=-1", "0 or more"),
        ("--tolerance rain", "rain: No such file"),
        ("--coverage 90", "between 0 and 1"),
        ("--coverage 0.95", "10 calibration rows cannot give a coverage of 0.95"),
        ("--calibration-size 0.5", "needs --coverage"),
        ("--group plot --order heat", "not allowed with"),
        ("--group crop", "only one role"),
        ("--norm 2 inf --gamma auto", "Several norms"),
        ("--covariates field.csv", "goes with PLINK"),
        ("--out-of-fold field.csv", "also an input"),
        ("--out-of-fold o.json", "does not write .json"),
        ("--header-row 99", "--header-row names row 99"),
    ],
)
def test_errors_are_one_line_and_keep_the_old_output(cli, field, arguments, cause):
    Path("m.json").write_text("old")
    defaults = {"--target": "crop", "--id": "plot", "-o": "m.json"}
    others = [f"{flag} {value}" for flag, value in defaults.items() if flag not in arguments.split()]
    assert cause in cli(f"fit field.csv {' '.join(others)} {arguments}", fails=True)
    assert Path("m.json").read_text() == "old"


def test_a_table_never_replaces_a_model_or_a_picture(cli, field):
    cli(f"{FIT} --gamma 0.1")
    assert "Use .csv" in cli("predict m.json field.csv -o other.json", fails=True)
    assert "does not write .png" in cli("compare field.csv --target crop -o c.png --plot c.png", fails=True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/stdout")
def test_standard_output_by_name_is_not_replaced(cli, field):
    cli(f"{FIT} --gamma 0.1")
    assert len(frame(cli("predict m.json field.csv -o /dev/stdout").out)) == 40


def test_path_shows_progress_and_agrees_with_the_lasso(cli, field):
    result = cli("path field.csv --target crop --id plot --method smooth --gamma 0.2 1.3 3")
    assert "Fitting the path" in result.err and "3/3" in result.err
    counts = [int(line.split()[1]) for line in result.out.splitlines()[2:]]
    assert counts == [np.count_nonzero(lasso(field, gamma / 2)[0]) for gamma in (3, 1.3, 0.2)]


def test_a_quantile_fit_is_tuned_by_its_own_loss(cli):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 20))
    y = X[:, 0] + rng.normal(size=60)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("d.csv", index=False)
    options = "--folds 2 --no-standardize --loss pinball --loss-param quantile=0.9"
    report = cli(f"fit d.csv --target y {options} -o m.json").out
    folds = KFold(2, shuffle=True, random_state=0)
    by_loss, by_squares = (
        cvxreg.AdversarialRegressorCV(Pinball(0.9), cv=folds, scoring=scoring).fit(X, y).gamma_
        for scoring in (make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False), "neg_mean_squared_error")
    )
    assert load_model("m.json").gamma_ == pytest.approx(by_loss, rel=1e-4)
    assert by_squares != pytest.approx(by_loss, rel=0.1)
    assert "Mean Pinball(quantile=0.9) loss" in report


@pytest.mark.parametrize("foot", ["Total,1,2,3,4", "Mean,1,2,3,4\nSD,1,2,3,4", "Total:,1,2,3,4\nSource: survey,,,,"])
def test_rows_of_totals_are_refused(cli, field, foot):
    Path("field.csv").write_text(field.to_csv(index=False) + foot)
    error = cli(f"{FIT} --gamma 0.1 --missing drop", fails=True)
    assert "Row 42" in error and "row of totals" in error


def test_an_unlabelled_total_is_refused(cli, field):
    assert "total" not in cli(f"{FIT} --gamma 0.1").err
    Path("field.csv").write_text(field.to_csv(index=False) + f",1,2,3,{field.crop.sum():.2f}")
    assert "Row 42 looks like a row of totals" in cli(f"{FIT} --gamma 0.1", fails=True)


def test_a_level_named_average_is_no_total(cli, field):
    rated = field.assign(plot=["Good", "Average"] * 20)
    rated.to_csv("field.csv", index=False)
    cli("fit field.csv --target crop --categorical plot --gamma 0.1 -o m.json")
    rated[:2].to_csv("new.csv", index=False)
    assert len(frame(cli("predict m.json new.csv").out)) == 2


def test_absent_files_and_extras_are_named(cli, field, monkeypatch):
    assert "absent.csv: No such file" in cli("fit absent.csv --target y", fails=True)
    assert "not a cvxreg model file" in cli("predict field.csv field.csv", fails=True)
    assert ".png" in cli("path field.csv --target crop --plot p.doc", fails=True)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert '".[plot]"' in cli("path field.csv --target crop --plot p.png", fails=True)


@pytest.mark.parametrize("key", ["means", "columns", "levels", "alleles", "missing", "target_scale"])
def test_damaged_preprocessing_is_refused(cli, field, key):
    cli(f"{FIT} --gamma 0.1")
    document = json.loads(Path("m.json").read_text())
    document["preprocessing"][key] = ["rain"]
    Path("m.json").write_text(json.dumps(document))
    assert "m.json is damaged" in cli("predict m.json field.csv", fails=True)


def test_ctrl_c_in_the_middle_of_writing_keeps_the_old_output(cli, field, monkeypatch):
    def interrupted(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise KeyboardInterrupt

    Path("m.json").write_text("old")
    monkeypatch.setattr(Path, "write_text", interrupted)
    assert "Interrupted" in cli(f"{FIT} --gamma 0.1", fails=True)
    assert {path.name for path in Path().iterdir()} == {"field.csv", "m.json"} and Path("m.json").read_text() == "old"


def test_help_loads_nothing_numerical():
    command = [sys.executable, "-X", "importtime", "-m", "cvxreg", "fit", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--target" in result.stdout and "cvxreg.cli" in result.stderr and "numpy" not in result.stderr


def test_the_version_1_file_still_predicts(cli):
    Path("new.csv").write_text("plot,soil,rain\na,clay,600\nb,sand,\n")
    result = frame(cli("predict", ROOT / "tests/fixtures/fit-v1.json", "new.csv").out)
    fitted = json.loads((ROOT / "tests/fixtures/fit-v1.json").read_text())["fitted"]
    expected = np.array([[1, 0, 600], [0, 1, 500]]) @ fitted["coef_"] + fitted["intercept_"]
    np.testing.assert_allclose(result.prediction, expected)


def test_real_wheat_lines(cli):
    wheat = ROOT.parent / "shared/data/cimmyt-wheat/wheat.csv"
    if not wheat.exists():
        pytest.skip("the CIMMYT wheat data is absent")
    table = pd.read_csv(wheat).sample(frac=1, random_state=0)
    table[:450].to_csv("train.csv", index=False)
    table[450:].to_csv("test.csv", index=False)
    cli("fit train.csv --target yield_env1 --id line --gamma 0.1 -o m.json")
    errors = json.loads(cli("evaluate m.json test.csv --json").out)
    assert errors["clean_mse"] < errors["constant_mse"]


def test_a_column_that_is_constant_but_for_rounding_stays_harmless(cli, field):
    field.assign(dose=np.resize([0.3, 0.1 + 0.2, 0.7 - 0.4], 40)).to_csv("field.csv", index=False)
    field.assign(dose=0.301).to_csv("new.csv", index=False)
    expected = LinearRegression().fit(field[FEATURES], field.crop).predict(field[FEATURES])
    for options in ("", "--no-standardize"):
        cli(f"{FIT} --gamma 0 {options}")
        np.testing.assert_allclose(frame(cli("predict m.json new.csv").out).prediction, expected, rtol=1e-6)


def test_a_parquet_index_labels_the_rows(cli, field):
    field.assign(plot=range(100, 140)).set_index("plot").to_parquet("field.parquet")
    assert "index column 'plot'" in cli("fit field.parquet --target crop --gamma 0.1 -o m.json").err
    assert list(load_model("m.json").feature_names_in_) == FEATURES
    assert list(frame(cli("predict m.json field.parquet --id plot").out)["plot"][:2]) == ["100", "101"]


@pytest.mark.parametrize("line", ["fit --tau 2", "path --exact a", "compare --tau 2", "fit --tune-for 1 --gamma 0.1"])
def test_options_that_conflict_are_bad_usage_before_any_file_is_read(line):
    with pytest.raises(SystemExit, match="2"):
        main([*line.split(), "--target", "y", "absent.csv"])


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate", "compare", "path"])
def test_every_option_is_read(cli, field, few_methods, command):
    """Options reach the library by name, so a parameter that was renamed would leave its option without effect."""
    cli(f"{FIT} --gamma 0.1")
    data = "field.csv --target crop --id plot --gamma 0.1"
    line = {
        "fit": f"{data} --coverage 0.8 --folds 2",
        "compare": f"{data} --no-tune --repeats 1 --folds 2",
        "path": f"{data} --plot p.svg",
    }.get(command, "m.json field.csv")
    options, read = build_parser().parse_args([command, *line.split()]), {"command"}

    class Watched(argparse.Namespace):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    names = set(vars(options))
    import_module(f"cvxreg.cli.{command}").run(Watched(**vars(options)))
    assert names <= read
