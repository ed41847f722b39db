"""The verdicts follow the tables and the counterexamples."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

from cvxreg.theory import counterexamples
from experiments import claims, command

COMMITTED = command.ROOT / "tables"
TALL_TUNED = "regime == 'tall' and tuning == 'tuned'"


@pytest.fixture(autouse=True)
def tables(server):
    return shutil.copytree(COMMITTED, command.TABLES)


def page():
    claims.write(command.TABLES, fresh=["table2"])
    return (command.TABLES / "claims.md").read_text(encoding="utf-8")


def verdicts():
    return dict(re.findall(r"(?m)^\| ([^|:]+)[^|]* \| \*\*(.*?)\*\*", page()))


def change(name, rows, **values):
    path = command.TABLES / f"{name}.csv"
    table = pd.read_csv(path)
    table.loc[table.eval(rows), list(values)] = list(values.values())
    table.to_csv(path, index=False)


def test_the_committed_page_and_figure_are_those_of_the_committed_tables(tables):
    page()
    for name in ("claims.md", "claims.svg"):
        assert (tables / name).read_text("utf-8") == (COMMITTED / name).read_text("utf-8"), "run make reproduce"


def test_every_numbered_statement_has_a_verdict():
    named = " ".join(re.findall(r"(?m)^\| ([^|]+)", page()))
    numbers = {int(number) for number in re.findall(r"(?:Theorem|Corollary) (\d+)", named)}
    assert numbers == set(range(1, 24)) - {5, 19, 20, 21}  # a definition and three lemmas
    assert "Lemmas 19 to 21" in named
    assert [verdict for verdict in verdicts().values() if "roved" in verdict.replace("not proved", "")] == []


@pytest.mark.parametrize(
    ("name", "rows", "values", "claim", "verdict"),
    [
        ("table2", "method == 'l2'", {"robust_mean": 9}, "As published, on Diabetes", "Holds in part"),
        ("table2", "gamma > 0", {"clean_mean": 1, "robust_mean": 1}, "As published, on Diabetes", "Does not hold"),
        ("as_stated", "method == 'huber'", {"clean_mean": 0.5}, "As the text states the methods", "Holds"),
        ("suite", TALL_TUNED, {"low": 0.8, "high": 0.9, "p_value": 0.01}, "More rows than features, tuned", "Holds"),
        ("shrinkage", "gamma > 0", {"moved_clean": 3, "moved_robust": 3}, "At the same norm of w", "Holds"),
        ("shrinkage", "gamma > 0", {"moved_clean": 0, "moved_robust": 0}, "At the same norm of w", "Does not hold"),
        ("theory", "loss == 'Lp(p=3)'", {"printed_fails": True}, "Theorem 10 at p > 1", "False as printed"),
    ],
)
def test_a_changed_table_changes_its_verdict_and_the_conclusion(name, rows, values, claim, verdict):
    before, conclusion = verdicts(), page().partition("## Conclusion")[2]
    change(name, rows, **values)
    assert before[claim] != verdict
    assert verdicts() == before | {claim: verdict}
    assert page().partition("## Conclusion")[2] != conclusion


@pytest.mark.parametrize(
    ("low", "high", "p_value", "verdict", "counts"),
    [
        (0.8, 0.9, 0.01, "Holds in part", "better in 4 and worse in 0"),
        (1.1, 1.2, 0.01, "Does not hold", "better in 0 and worse in 4"),
        (0.8, 0.9, 0.06, "Not supported", "better in 0 and worse in 0"),
        (0.8, 1.1, 0.01, "Not supported", "better in 0 and worse in 0"),
    ],
)
def test_the_suite_decides_only_where_the_interval_and_the_test_agree(low, high, p_value, verdict, counts):
    change("suite", TALL_TUNED, p_value=1.0)
    change("suite", f"{TALL_TUNED} and method == 'Smooth Huber'", low=low, high=high, p_value=p_value)
    assert f"| More rows than features, tuned | **{verdict}** | They are {counts} of 8 comparisons." in page()


def test_the_share_that_shrinkage_explains_follows_the_numbers():
    change("shrinkage", "gamma > 0", clean=1, rival_clean=2, moved_clean=1.75)
    assert "That removes 25% of their lead" in page()


def test_the_marks_decide_whether_a_table_is_reproduced(tables):
    assert (verdicts()["Table 2"], verdicts()["Table 1"]) == ("Reproduced in part", "Not checked")
    text = (tables / "table2.md").read_text("utf-8")
    (tables / "table1.md").write_text(text.replace("✓", ""), "utf-8")
    shutil.copy(tables / "table2.csv", tables / "table1.csv")
    (tables / "table2.md").write_text(re.sub(r"(2\.5\d) ± (0\.4\d)", r"\1 ✓ ± \2 ✓", text), "utf-8")
    assert (verdicts()["Table 2"], verdicts()["Table 1"]) == ("Reproduced", "Not reproduced")


@pytest.mark.parametrize(
    ("example", "changed"),
    [
        ("theorem_7", {"Theorem 7": "Not refuted", "Theorem 16": "Not refuted"}),
        ("theorem_4", {"Theorem 4": "Not refuted"}),
        ("theorem_9", {"Theorem 9": "Not confirmed"}),
    ],
)
def test_a_counterexample_that_fails_changes_its_verdicts(monkeypatch, example, changed):
    before = verdicts()
    case = getattr(counterexamples, example)()
    monkeypatch.setattr(counterexamples, example, lambda: replace(case, right=case.left))
    assert verdicts() == before | changed != before


def test_the_figure_puts_our_dot_on_the_published_one_unless_they_differ(tables):
    def far_apart():
        page()
        dots = list(ElementTree.parse(tables / "claims.svg").iterfind("{*}circle"))[2:]  # after the legend
        theirs, ours = ([float(dot.get("cx")) for dot in dots if dot.get("r") == size] for size in ("7", "3.5"))
        return [row for row, (a, b) in enumerate(zip(theirs, ours, strict=True)) if abs(a - b) > 1]

    assert far_apart() == [0, 9]
    change("table2", "method == 'l2' and gamma == 0.001", robust_mean=2)
    assert far_apart() == [0, 9, 10]


def test_reproduce_does_not_import_matplotlib():
    code = "import sys; sys.modules['matplotlib'] = None; import experiments.reproduce"
    subprocess.run([sys.executable, "-c", code], cwd=command.ROOT, check=True)
