import json
import re
import runpy
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore
from sklearn.linear_model import Lasso
from sklearn.model_selection import train_test_split

from cvxreg import SmoothAdversarialRegressor, SolverError
from cvxreg.datasets import magic
from experiments import command, reproduce
from experiments.data import diabetes
from experiments.paper import PUBLISHED_2, TABLE_2
from experiments.tables import beside_published
from tests.datasets.magic_files import archive, population

pytestmark = pytest.mark.usefixtures("small_wheat")
QUICK = ["--gammas=0.01", "--seeds=3", "--jobs=1"]
TWICE_SQUARED = """
from cvxreg.losses import Loss

class Doubled(Loss):
    def expression(self, residual):
        return 2 * residual**2
"""


def run(out, *options):
    reproduce.main([*QUICK, f"--out={out}", *options])
    return {path.name: path.read_text(encoding="utf-8") for path in out.glob("table*")}


def row(path, method):
    return pd.read_csv(path, index_col="method").loc[method]


def test_table_2_agrees_with_the_published_one(tmp_path):
    result = TABLE_2.run(diabetes())
    records = result.records
    assert len(records) == 45
    assert set(zip(records.solver, records.status, strict=True)) == {("cvxpy", "optimal")}
    for (gamma, method), published in PUBLISHED_2.items():
        seeds = records.query("gamma == @gamma and method == @method")
        ours = [statistic(seeds[error].to_numpy()) for error in ("clean", "robust") for statistic in (np.mean, np.std)]
        if (gamma, method) == (0.001, "adv-sq"):  # the published row is not the optimum; see docs/protocol.md
            assert ours == pytest.approx([2.5963, 0.4746, 2.6390, 0.4825], abs=0.001)
            assert seeds["duality_gap"].max() < 1e-6
        else:
            assert ours == pytest.approx(published, abs=0.005)

    beside_published("Diabetes.", result, PUBLISHED_2).write(tmp_path, "table2")
    markdown, latex, csv = ((tmp_path / f"table2.{style}").read_text("utf-8") for style in ("md", "tex", "csv"))
    assert "32 of 36" in markdown
    assert [line.count("✓") for line in markdown.splitlines()[-9:]] == [0] + [4] * 8
    assert r"\toprule" in latex
    assert r"\textbf{0.74 $\pm$ 0.05}" in latex
    assert r"\label{tab:table2}" in latex
    assert csv.startswith("method,gamma,clean_mean,clean_std,robust_mean,robust_std\nadv-sq,0.001,2.596,")


def test_downloaded_wheat_gives_table_1(server, tmp_path, monkeypatch):
    members, X, y = population(504, 300)
    monkeypatch.setattr(magic, "_SHAPE", X.shape)
    server.body = archive(members)
    tables = run(tmp_path / "online")
    assert sorted(tables) == [f"table{number}.{style}" for number in (1, 2) for style in ("csv", "md", "tex")]
    assert "Published robust" in tables["table1.md"]
    assert run(tmp_path / "given", "--offline", f"--magic={tmp_path / 'cache'}") == tables

    # The protocol's l2 row once more, by scikit-learn, whose lasso has the same factor 1/2.
    snps = np.random.RandomState(3).permutation([True] * 200 + [False] * 100)
    split = train_test_split(zscore(X)[:, snps], zscore(y), test_size=252, random_state=0)
    X_train, X_test, y_train, y_test = (part[:60] for part in split)
    w = Lasso(0.01, fit_intercept=False, tol=1e-10, max_iter=10**6).fit(X_train, y_train).coef_
    errors, reach = np.abs(X_test @ w - y_test), 0.01 * np.abs(X_train).max(axis=1).mean() * np.abs(w).sum()
    ours = row(tmp_path / "online" / "table1.csv", "l2")
    assert ours.clean_mean == pytest.approx(np.mean(errors**2), abs=0.001)
    assert ours.robust_mean == pytest.approx(np.mean((errors + reach) ** 2), abs=0.001)


@pytest.mark.parametrize(("options", "requests"), [(["--offline"], 0), ([], 3)], ids=["offline", "failed-download"])
def test_simulated_wheat_is_labelled_and_kept_apart(server, tmp_path, capsys, few_features, options, requests):
    server.body = b"<html>Not found</html>"
    (tmp_path / "table1.md").write_text("the real table")
    tables = run(tmp_path, *options)
    assert server.requests == requests
    assert tables["table1.md"] == "the real table"
    assert "table1.csv" not in tables
    assert "SIMULATED" in tables["table1_simulated.md"]
    assert "SIMULATED" in tables["table1_simulated.tex"]
    assert "✓" not in tables["table1_simulated.md"]
    assert "MAGIC=path" in capsys.readouterr().err


def test_wrong_path_is_one_message_and_no_fallback(tmp_path, monkeypatch, capsys):
    options = ["--offline", f"--magic={tmp_path / 'absent'}", f"--out={tmp_path / 'out'}"]
    monkeypatch.setattr(sys, "argv", ["reproduce", *options])
    with pytest.raises(SystemExit) as stop:  # given text, Python prints it and exits with status 1
        runpy.run_path(reproduce.__file__, run_name="__main__")
    assert stop.value.code.startswith(f"error: {tmp_path / 'absent'} does not exist.")
    assert capsys.readouterr() == ("", "")
    assert not (tmp_path / "out").exists()


def test_users_loss_joins_both_tables_and_is_read_anew(tmp_path, few_features):
    (tmp_path / "loss.py").write_text(TWICE_SQUARED)
    run(tmp_path / "half", "--offline", "--tau=0.5")
    options = "--offline", f"--loss={tmp_path / 'loss.py'}:Doubled"
    before = run(tmp_path / "own", *options)
    for name in ("table1_simulated.csv", "table2.csv"):  # 2 r^2 + t has the minimiser of r^2 + t / 2
        np.testing.assert_allclose(
            row(tmp_path / "own" / name, "Doubled").drop("tau"), row(tmp_path / "half" / name, "l2"), 0, 1e-3
        )
    (tmp_path / "loss.py").write_text(TWICE_SQUARED.replace("2 *", "20 *"))
    assert run(tmp_path / "own", *options)["table2.csv"] != before["table2.csv"]


def test_two_losses_in_both_objectives_give_seven_rows_for_each_gamma(tmp_path, few_features):
    (tmp_path / "loss.py").write_text(TWICE_SQUARED)
    options = f"--loss={tmp_path / 'loss.py'}:Doubled,huber(delta=1)", "--method=both", "--gammas=0.005,0.01"
    tables = run(tmp_path, "--offline", *options)
    for name in ("table1_simulated", "table2"):
        table = pd.read_csv(tmp_path / f"{name}.csv", index_col="method")
        added = ["Doubled", "adversarial-Doubled", "Huber(delta=1)", "adversarial-Huber(delta=1)"]
        assert list(table.index) == ["adv-sq", "l2", "huber", *added] * 2
        np.testing.assert_array_equal(table.tau[:7], [np.nan, 2, 0.5, 1, np.nan, 1, np.nan])
        # The adversarial objective does not notice a factor on the loss.
        np.testing.assert_allclose(table.loc["adversarial-Doubled"], table.loc["adv-sq"], atol=0.002)
        assert re.search(r"\| Smooth Huber +\| 0.5 +\| 0.01 ", tables[f"{name}.md"])
        assert r"$\tau$" in tables[f"{name}.tex"]


def test_the_caption_has_its_caveats_in_every_layout(tmp_path, capsys):
    tables = run(tmp_path, "--offline")
    labels = zscore(train_test_split(diabetes().y, test_size=100, random_state=0)[1])[:60]
    for name in ("table2.md", "table2.tex"):
        for caveat in ("Three conventions", " = 2 and", " = 0.5,", "c = 0.10", f"zero scores {np.mean(labels**2):.2f}"):
            assert caveat in tables[name]
    printed = capsys.readouterr().out
    assert printed.index("Diabetes") < printed.index("SIMULATED")


def test_only_the_papers_protocol_gets_verdicts(tmp_path, monkeypatch, few_features):
    for name in ("TABLE_1", "TABLE_2"):
        monkeypatch.setattr(reproduce, name, replace(getattr(reproduce, name), seeds=[3]))
    reproduce.main(["--offline", "--jobs=1", f"--out={tmp_path}"])
    page = (tmp_path / "claims.md").read_text(encoding="utf-8")
    assert "| Table 2: Diabetes | **Reproduced** |" not in page  # on 30 features
    assert "| On the suite | **Not checked** |" in page  # here tables/ is empty
    assert all((tmp_path / name).exists() for name in ("claims.svg", "shrinkage.csv", "shrinkage.svg"))
    assert "Three conventions" not in run(tmp_path, "--offline", "--tau=1")["table2.md"]
    assert [*tmp_path.glob("claims*"), *tmp_path.glob("shrinkage*")] == []
    (tmp_path / "claims.md").write_text("My own notes")
    run(tmp_path, "--offline")
    assert (tmp_path / "claims.md").read_text() == "My own notes"


def test_a_method_without_a_loss_is_refused(tmp_path):
    with pytest.raises(ValueError, match="Give LOSS too"):
        run(tmp_path, "--offline", "--method=both")


def test_overrides_never_reach_the_committed_tables(tmp_path, few_features):
    command.TABLES.mkdir(parents=True)
    (tmp_path / "link").symlink_to(command.TABLES)
    for out in (command.TABLES, command.TABLES / "absent" / "..", tmp_path / "link"):
        with pytest.raises(ValueError, match="Choose another OUT"):
            run(out, "--offline")
    reproduce.main(["--offline", "--tau=5", *QUICK])
    assert list(command.TABLES.iterdir()) == []
    assert "tau = 5" in (command.RECORDS / "overrides" / "table2.md").read_text(encoding="utf-8")
    record = json.loads((command.RECORDS / "overrides/records/table2/huber_gamma0.01_seed3.json").read_text())
    assert record["model"]["tau"] == 5


@pytest.mark.parametrize(
    "option",
    [
        "--gammas=-1",
        "--gammas=1,1",
        "--gammas=nan",
        "--seeds=1.5",
        "--seeds=,",
        "--tau=x",
        "--jobs=0",
        "--loss=no.py:L",
        "--loss=huber,huber",
        "--method=neither",
    ],
)
def test_bad_options_are_named(tmp_path, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path, "--offline", option)
    assert f"argument {option.partition('=')[0]}: " in capsys.readouterr().err


def test_a_loss_file_without_its_class_gets_an_example(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path, "--offline", "--loss=mine.py")
    assert "as in mine.py:MyLoss" in capsys.readouterr().err


def test_failed_solve_leaves_the_tables_as_they_were(tmp_path, monkeypatch):
    def fit(self, X, y):
        raise SolverError("infeasible")

    (tmp_path / "table2.md").write_text("earlier")
    monkeypatch.setattr(SmoothAdversarialRegressor, "fit", fit)
    with pytest.raises(RuntimeError, match="l2 on split 3 failed: infeasible"):
        run(tmp_path, "--offline")
    assert [path.read_text() for path in tmp_path.glob("table*")] == ["earlier"]
