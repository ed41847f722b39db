"""Doubtful files give the right result or a refusal that says how to go on, and a save leaves nothing behind."""

# ruff: noqa: F811 (the fixtures of the commands are imported)

import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bed_reader import to_bed

import cvxreg
from cvxreg import AdversarialRegressor, load_model, save_model
from cvxreg.io import read_table
from tests.cli.conftest import cli, few_methods, field  # noqa: F401

posix = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")
FIT = "fit t.csv --target y --gamma 0.01 -o m.json"


def features():
    return list(load_model("m.json").feature_names_in_)


def scans(samples, seed=0, columns=200):
    """Three nearly equal scans of each simulated sample, whose target has nothing to do with them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(samples, columns)).repeat(3, axis=0) + rng.normal(0, 0.02, (3 * samples, columns))
    table = pd.DataFrame(X.round(3)).add_prefix("w")
    return table.assign(y=rng.normal(size=samples).repeat(3), sample=[f"s{k // 3}" for k in range(3 * samples)])


def test_a_repeated_id_is_a_group_in_folds_and_calibration(cli):
    scans(60).to_csv("t.csv", index=False)
    scans(100, seed=1).to_csv("new.csv", index=False)
    report = cli(f"{FIT} --id sample --coverage 0.9 --out-of-fold folds.csv").out
    folds = pd.read_csv("folds.csv")
    assert np.mean((folds.observed - folds.prediction) ** 2) > 0.9 * folds.observed.var()
    assert json.loads(cli("evaluate m.json new.csv --json").out)["intervals"][0]["clean_coverage"] > 0.8
    assert "by sample" in report


def test_a_repeated_id_is_a_group_in_a_comparison(cli, few_methods):
    scans(12, columns=3).to_csv("t.csv", index=False)
    compare = "compare t.csv --target y --gamma 0.1 --repeats 1 --folds 2 --format csv"
    assert cli(f"{compare} --id sample").out == cli(f"{compare} --group sample").out


@pytest.mark.parametrize("option", ["--group", "--order"])
def test_no_group_or_time_divides_a_sample(cli, option):
    table = scans(12, columns=3)
    table.assign(day=np.arange(36) // 6).to_csv("t.csv", index=False)
    assert " day)" in cli(f"{FIT} --id sample {option} day").out
    table.assign(day=np.arange(36) % 6).to_csv("t.csv", index=False)
    assert "'s0'" in cli(f"{FIT} --id sample {option} day", fails=True)
    cli(f"{FIT} --ignore sample {option} day")


@pytest.mark.parametrize(("second", "message"), [("", "Row 3, column 'sample': the ID is empty"), ("S0", "'S0', 's0'")])
def test_a_scan_of_no_certain_sample_is_refused(cli, second, message):
    table = scans(12, columns=3)
    table.loc[1, "sample"] = second
    table.to_csv("t.csv", index=False)
    assert message in cli(f"{FIT} --id sample", fails=True)


def test_a_sample_that_was_genotyped_twice_is_a_group(cli):
    rng = np.random.default_rng(0)
    twice = {"iid": [f"s{k // 2}" for k in range(40)], "pheno": rng.normal(size=20).repeat(2)}
    to_bed("g.bed", rng.integers(0, 3, (20, 60)).repeat(2, axis=0).astype(float), properties=twice)
    report = cli("fit g.bed --target PHENOTYPE --gamma 0.01 --out-of-fold folds.csv").out
    folds = pd.read_csv("folds.csv")
    assert np.mean((folds.observed - folds.prediction) ** 2) > 0.9 * folds.observed.var() and "by IID" in report


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("serial", [np.arange(1, 31), 1000 + np.random.default_rng(0).permutation(45)[:30]])
def test_a_serial_column_is_refused_until_it_has_a_role(cli, place, serial):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"]).sort_values("y")
    table.insert(place, "patient", serial)
    table.to_csv("t.csv", index=False)
    message = cli(FIT, fails=True)
    for option, expected in {"--id": {"x"}, "--ignore": {"x"}, "--numeric": {"x", "patient"}}.items():
        assert option in message and "'patient'" in message
        cli(f"{FIT} {option} patient")
        assert set(features()) == expected


@pytest.mark.parametrize("x", [range(4), range(9), range(100, 400, 10), [*range(30), 7], np.arange(30) + 0.5])
def test_other_numbers_are_features_without_remark(cli, x):
    pd.DataFrame({"x": x, "y": np.sin(x)}).to_csv("t.csv", index=False)
    assert "'x'" not in cli(FIT).err and features() == ["x"]


@pytest.mark.parametrize(("rows", "features"), [(40, "sum"), (8, "sum"), (8, None), (40, "mean")])
def test_a_total_with_no_label_is_refused(cli, field, rows, features):
    cli("fit field.csv --target crop --id plot --gamma 0.1 -o m.json")
    last = dict.fromkeys(["rain", "nitrogen", "heat"] if features else [], features) | {"crop": "sum"}
    pd.concat([field[:rows], field[:rows].agg(last).to_frame().T]).round(3).to_csv("t.csv", index=False)
    for command in ("fit t.csv --target crop --id plot --gamma 0.1", "evaluate m.json t.csv"):
        assert f"Row {rows + 2} looks like a row of totals" in cli(f"{command} --missing mean", fails=True)
    with pytest.raises(ValueError, match="row of totals"):
        read_table("t.csv")
    assert len(read_table("t.csv", keep_totals=True)) == rows + 1


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [3, 1, 4, 1, 5, 9], "y": [1, 0, 2, 3, 1, 7]},
        {"x": 2 ** np.arange(20), "y": 3 * 2 ** np.arange(20)},
        {"x": [0, 0, 1, 0, 0, 1], "y": [0, 5, 0, 0, 0, 5]},
        {"x": [-2, -1, 3, 1, -1, 0], "y": [1, -1, 2, -2, 0, 0]},
    ],
    ids=["one column", "doubling", "rare counts", "centred"],
)
def test_a_sum_by_chance_is_an_observation(tmp_path, columns):
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    assert read_table(tmp_path / "t.csv").y.tolist() == list(columns["y"])


@pytest.mark.parametrize("covariates", ["traits.csv", "copy.csv"])
def test_a_file_of_traits_gives_only_the_covariates_that_are_named(cli, covariates):
    rng = np.random.default_rng(0)
    traits = pd.DataFrame(rng.normal(size=(30, 2)), columns=["age", "height"]).assign(site=list("abc") * 10)
    traits = traits.assign(IID=[f"s{k}" for k in range(30)], mass=traits.height + rng.normal(0, 0.1, 30))
    to_bed("g.bed", rng.integers(0, 3, (30, 2)).astype(float), properties={"iid": traits.IID, "sid": ["v1", "v2"]})
    for name in ("traits.csv", "copy.csv"):
        traits.to_csv(name, index=False)
    fit = f"fit g.bed --phenotypes traits.csv --covariates {covariates} --target height --gamma 0.1 -o m.json"
    cli(f"{fit} --categorical site")
    assert features()[2:] == ["site=a", "site=b", "site=c"]
    cli(f"{fit} --numeric age")
    assert features()[2:] == ["age"]
    for options in ("", "--numeric height"):
        assert "--numeric or --categorical" in cli(f"{fit} {options}", fails=True)


PAIRED = "fit t.csv --target y --paired first.csv second.csv -o m.json"


@pytest.fixture
def pairs(cli):
    """Twelve simulated samples on two instruments, saved in the same order."""
    rng = np.random.default_rng(0)
    first = pd.DataFrame(rng.normal(size=(12, 4)), columns=["w1", "w2", "w3", "w4"])
    second = first + rng.normal(0.3, 0.1, (12, 4))
    first, second = (table.assign(sample=[f"s{k}" for k in range(1, 13)]) for table in (first, second))
    first.assign(y=first.w1 - first.w3 + rng.normal(0, 0.1, 12)).to_csv("t.csv", index=False)
    first.to_csv("first.csv", index=False)
    second.to_csv("second.csv", index=False)
    return first, second


def paired_fit(cli, options):
    cli(f"{PAIRED} {options}")
    return load_model("m.json").coef_


def test_pairs_in_different_orders_are_not_joined_by_row(cli, pairs):
    expected = paired_fit(cli, "--ignore sample")
    pairs[1].sort_values("sample").to_csv("second.csv", index=False)
    message = cli(f"{PAIRED} --ignore sample", fails=True)
    assert "'sample' in different orders" in message and "--id" in message
    assert paired_fit(cli, "--id sample") == pytest.approx(expected, abs=1e-6)


def test_several_scans_are_paired_by_sample(cli, pairs):
    expected = paired_fit(cli, "--id sample")
    for name, table in zip(("first.csv", "second.csv"), pairs, strict=True):
        twice = pd.concat([table.assign(w1=table.w1 + noise) for noise in (-0.2, 0.2)])
        twice.sample(frac=1, random_state=len(name)).to_csv(name, index=False)
    assert paired_fit(cli, "--id sample") == pytest.approx(expected, abs=1e-6)


def test_features_that_the_pairs_lack_are_exact_only_if_the_user_says_so(cli, pairs):
    first, second = pairs
    second.assign(w3=first.w3, w4=first.w4).to_csv("second.csv", index=False)
    expected = paired_fit(cli, "--id sample")
    second.rename(columns={"w3": "3 nm", "w4": "4 nm"}).to_csv("second.csv", index=False)
    message = cli(f"{PAIRED} --id sample", fails=True)
    assert "second.csv: It lacks 2 features of 4: 'w3', 'w4'" in message and "--exact" in message
    assert "'w4'" in cli(f"{PAIRED} --id sample --exact w3", fails=True)
    assert paired_fit(cli, "--id sample --exact w3 w4") == pytest.approx(expected, abs=1e-6)


def workbook(path, cell, *, recalculate=True):
    """The cells x, y, 1 and, in B2, this XML."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = recalculate or None
    book.active.append(["x", "y"])
    book.active.append([1, 777])
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<v>777</v>", cell.encode()))
    return path


@pytest.mark.parametrize("cell", ["<f>2*A2</f><v>0</v>", "<f>2*A2</f><v />", '<f t="array" ref="B2">2*A2</f><v>0</v>'])
def test_a_formula_that_was_never_computed_is_refused(tmp_path, cell):
    with pytest.raises(ValueError, match="cell B2 has not been computed"):
        read_table(workbook(tmp_path / "t.xlsx", cell))


@pytest.mark.parametrize(
    ("cell", "recalculate", "value"),
    [("<v>0</v>", True, 0), ("<f>2*A2</f><v>2</v>", True, 2), ("<f>A2-1</f><v>0</v>", False, 0)],
)
def test_values_and_computed_formulas_are_read(tmp_path, cell, recalculate, value):
    assert read_table(workbook(tmp_path / "t.xlsx", cell, recalculate=recalculate)).y.tolist() == [value]


@pytest.fixture
def model():
    return AdversarialRegressor(gamma=0.1).fit([[0], [1], [2]], [1, 3, 5])


@posix
def test_sigterm_during_a_save_leaves_the_old_file_alone(tmp_path, model):
    save_model(model, tmp_path / "m.json")
    script = (
        "import pathlib, signal, cvxreg\n"
        "pathlib.Path.replace = lambda *_: signal.raise_signal(signal.SIGTERM)\n"  # once the scratch file is written
        "cvxreg.save_model(cvxreg.load_model('m.json').set_params(gamma=7), 'm.json')"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(cvxreg.__file__).parents[1])}
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment).returncode == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"] and load_model(tmp_path / "m.json").gamma == 0.1


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_save_keeps_the_programs_handler_and_works_in_any_thread(tmp_path, model, handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        save_model(model, tmp_path / "main.json")
        with ThreadPoolExecutor() as pool:
            pool.submit(save_model, model, tmp_path / "other.json").result()
        assert signal.getsignal(signal.SIGTERM) is handler and len(list(tmp_path.iterdir())) == 2
    finally:
        signal.signal(signal.SIGTERM, before)


@posix
def test_a_write_that_fails_names_the_file(tmp_path, model):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            save_model(model, tmp_path / "m.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(tmp_path / "m.json") and not list(tmp_path.iterdir())
