"""The README and the manual's examples run, and their links and figures are current."""

import doctest
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from matplotlib import pyplot
from sklearn.datasets import load_diabetes

import cvxreg
from cvxreg.cli import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The tutorial's Python reads what its shell commands write, so cli/test_tutorial.py runs the two in turn.
PYTHON_PAGES = [page for page in PAGES if page.name != "tutorial.md"]


def python_blocks(page):
    """(language, code) of each Python block, also of one that is indented within a list."""
    found = re.findall(r"(?ms)^ *```(py\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(code)) for language, code in found]


@pytest.mark.parametrize("page", [page for page in PYTHON_PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """A page's blocks share their names. Those written as a session must print what they show."""
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for language, code in python_blocks(page):
        if language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
            assert runner.run(session, clear_globs=False).failed == 0
            namespace = session.globs
        else:
            exec(code, namespace)
    pyplot.close("all")
    assert getattr(namespace.get("model"), "duality_gap_", 0) <= 1e-6


@pytest.mark.slow
def test_the_site_builds_without_warnings(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    reference = (tmp_path / "reference" / "cvxreg.html").read_text(encoding="utf-8")
    assert [name for name in cvxreg.__all__ if f'id="cvxreg.{name}"' not in reference] == []

    home = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert [path.name for path in (ROOT / "tables").glob("*.md") if f'"tables/{path.stem}.html"' not in home] == []
    assert '<math xmlns="http://www.w3.org/1998/Math/MathML" display="block">' in (
        tmp_path / "docs" / "theory.html"
    ).read_text(encoding="utf-8")
    for page in tmp_path.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert 'class="arithmatex"' not in text, page
        # The converter passes what it does not know through as text: a command, or the & of `aligned`.
        assert [found for found in re.findall(r"<math.*?</math>", text) if re.search(r"\\|&(?!#)", found)] == [], page


def test_the_readmes_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = load_diabetes(as_frame=True).frame[["bmi", "bp", "target"]].rename(columns={"target": "y"})
    table[:342].to_csv("train.csv", index=False)
    table[342:].to_csv("test.csv", index=False)
    for command in re.findall(r"(?m)^cvxreg ((?:fit|evaluate|predict) .*)", README):
        assert main(shlex.split(command)) == 0
    assert "prediction,lower,upper" in capsys.readouterr().out


def test_the_readmes_verdict_is_the_generated_one():
    counts = re.findall(
        r"(?:\d+|none) of (?:the )?\d+ \w+", " ".join(README.split("[The verdict]")[1].split("##")[0].split())
    )
    conclusion = (ROOT / "tables" / "claims.md").read_text(encoding="utf-8").split("## Conclusion")[1]
    assert len(counts) == 2 and all(count in conclusion for count in counts)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in README
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or linked.suffix == ".md", "a link to a line goes stale"
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
