from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvxreg import losses
from cvxreg.datasets import magic
from cvxreg.study import Comparison, Rows, Tuned
from experiments import command, studies
from experiments.data import corrupted_diabetes, diabetes, whole_diabetes, whole_wheat
from experiments.methods import every_loss
from tests.datasets.magic_files import archive, population

STYLES = ("md", "tex", "csv")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*The weakest strength:UserWarning"),  # `quick` cuts the grids short
]


@pytest.fixture
def quick(monkeypatch, few_features):
    def cut(method):
        is_listed = isinstance(method, Tuned) and method.strengths is not None
        return replace(method, strengths=method.strengths[:7:3], cv=2) if is_listed else method

    for name in ("AS_STATED", "LOSSES", "OUTLIERS", "GENOME", "TUNED"):
        study = getattr(studies, name)
        methods = {key: cut(method) for key, method in study.methods.items()}
        seeds = (0, 1) if name == "TUNED" else (0,)
        monkeypatch.setattr(studies, name, replace(study, methods=methods, gammas=(0.01,), seeds=seeds))


def test_all_studies_are_written(tmp_path, quick, small_wheat):
    out = tmp_path / "out"
    studies.main(["--offline", "--jobs=1", f"--out={out}"])
    tables = {f"{name}.{style}" for name in ("as_stated", "losses", "genome_simulated") for style in STYLES}
    assert {path.name for path in out.iterdir()} == {*tables, "records"}
    assert "SIMULATED" in (out / "genome_simulated.md").read_text(encoding="utf-8")

    tuned = pd.read_csv(out / "genome_simulated.csv", index_col="method")
    difference = tuned.loc["ridge"].robust_mean - tuned.loc["adv-sq"].robust_mean
    np.testing.assert_allclose(tuned.loc["ridge"].robust_difference, difference, atol=0.0016)

    # For the absolute loss, |r| + t is both objectives.
    table = pd.read_csv(out / "losses.csv", index_col="method")
    np.testing.assert_allclose(table.loc["adversarial-absolute"], table.loc["smooth-absolute"], atol=0.0011)
    assert table.loc["smooth-squared"].outliers_clean_mean > 2 * table.loc["smooth-squared"].clean_mean


def test_real_wheat_is_not_called_simulated(tmp_path, quick, server, monkeypatch):
    members, X, _ = population(504, 30)
    monkeypatch.setattr(magic, "_SHAPE", X.shape)
    server.body = archive(members)
    for study in ("as_stated", "losses", "tuned", "outliers"):
        monkeypatch.setattr(studies, study, lambda *_: None)
    studies.main(["--jobs=1", f"--out={tmp_path}"])
    assert {path.name for path in tmp_path.glob("genome*")} == {f"genome.{style}" for style in STYLES}
    assert (tmp_path / "genome.md").read_text(encoding="utf-8").startswith("Diverse MAGIC wheat")


def test_as_stated_has_none_of_the_conventions():
    study = replace(studies.AS_STATED, gammas=(0.01,))
    records = replace(study, seeds=[0]).run(diabetes()).records
    assert set(records.radius) == {0.01}
    assert set(records.tau.dropna()) == {1}
    # tau = 1 at this gamma is the published tau = 2 at gamma = 0.005, whose clean error is 0.80.
    l2 = replace(study, methods={"l2": study.methods["l2"]}).run(diabetes()).records
    assert l2.clean.mean() == pytest.approx(0.8, abs=0.005)


def test_every_built_in_residual_loss_is_studied_in_both_objectives():
    exported = (getattr(losses, name) for name in losses.__all__)
    built_in = {kind for kind in exported if isinstance(kind, type)} - {losses.Loss}
    built_in = {kind for kind in built_in if not issubclass(kind, losses.PredictionLoss)}
    studied = {(type(estimator), type(estimator.loss)) for estimator in every_loss().values()}
    assert {loss for _, loss in studied} == built_in
    assert len(studied) == 2 * len(built_in)


def test_outliers_touch_a_tenth_of_the_training_labels_and_nothing_else():
    clean, corrupted = whole_diabetes(diabetes(), 4), corrupted_diabetes(diabetes(), 4)
    moves = corrupted.train.y - clean.train.y
    assert np.count_nonzero(moves) == 34
    assert set(moves.round(9)) == {-10, 0, 10}
    np.testing.assert_array_equal(clean.train.X, corrupted.train.X)
    np.testing.assert_equal(vars(clean.test), vars(corrupted.test))


def test_seeds_vary_the_split():
    lines = Rows(np.zeros((504, 3)), np.arange(504))
    split, other = whole_wheat(lines, 0), whole_wheat(lines, 1)
    assert sorted([*split.train.y, *split.test.y]) == list(range(504))
    assert set(split.train.y) != set(other.train.y)
    first, second = (whole_diabetes(diabetes(), seed).test.y for seed in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.5


def test_an_added_loss_meets_the_tuned_comparisons_and_spares_the_committed_tables(quick):
    studies.main(["--jobs=1", "--loss=lp(p=2)"])
    assert not command.TABLES.exists()
    out = command.RECORDS / "overrides"
    assert {path.stem for path in out.glob("*.csv")} == {"tuned", "outliers"}
    tuned = pd.read_csv(out / "tuned.csv", index_col="method")
    np.testing.assert_allclose(tuned.loc["Lp(p=2)"], tuned.loc["l2"], atol=0.0011)
    table = (out / "outliers.md").read_text(encoding="utf-8")
    assert "Smooth Lp(p=2)" in table and "delta=" in table


def test_a_partial_run_spares_the_committed_tables_and_shares_its_trials(quick, capsys):
    studies.main(["--jobs=1", "--study=outliers"])
    assert "reused" not in capsys.readouterr().err
    studies.main(["--jobs=1", "--study=outliers", "--seeds=0", "--loss=lp(p=2)"])
    printed = capsys.readouterr()
    assert "outliers (6 reused)" in printed.err and "One seed cannot tell Smooth Lp(p=2) from ADV-SQ" in printed.out
    assert not command.TABLES.exists()
    assert {path.stem for path in (command.RECORDS / "overrides").iterdir()} == {"outliers"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--study=tuned --out={tables}", "does not replace the committed tables"),
        ("--seeds=0 --offline --out={tables}", "does not replace the committed tables"),
        ("--study=tuned,genome --loss=huber", "LOSS adds rows only to"),
        ("--study=tuned --magic=wheat", "MAGIC would have no effect"),
    ],
)
def test_options_that_clash_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        studies.main([option.format(tables=command.TABLES) for option in options.split()])


@pytest.mark.parametrize(
    ("differences", "words"),
    [
        ([-0.10, -0.11, -0.12], "can be told from ADV-SQ: its robust error is lower at radius 0.01 ("),
        ([0.10, 0.11, 0.12], "is higher at radius 0.01 (paired t test at 5% over 3 seeds"),
        ([0.0, 0.1, 0.2], "from -0.229 to +0.429."),  # 0.1 -+ 4.303 * 0.1 * sqrt(1/3 + 1/4)
        ([1e-8, 1e-8, 1e-8], "cannot be told"),  # a solver's last digits
    ],
)
def test_the_sentence_follows_the_paired_interval(differences, words):
    shared = {"gamma": 0.01, "clean": 1.0, "model": {}, "n_train": 4, "n_test": 1}
    records = [
        shared | {"method": name, "label": name, "seed": seed, "robust": 1 + seed + difference * (name == "mine")}
        for name in ("ADV-SQ", "mine")
        for seed, difference in enumerate(differences)
    ]
    assert words in studies.told_apart(Comparison.from_records(records), "mine")
