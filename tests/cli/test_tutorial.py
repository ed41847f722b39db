import re
from pathlib import Path

import pytest
from matplotlib import pyplot

from cvxreg.cli.parser import build_parser

DOCS = Path(__file__).parents[2] / "docs"


def words(text):
    """The words of an output, with numbers as floats. Rules and the solver's line vary, and are left out."""
    found = re.sub(r"(?m)^solver .*|--+", "", text).split()
    return [float(word) if re.fullmatch(r"-?\d[\d.]*", word) and word[-1] != "." else word for word in found]


def test_the_tutorial_runs_and_prints_what_it_shows(cli, capsys):
    namespace = {}
    text, printed = (DOCS / "tutorial.md").read_text(encoding="utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, namespace)
            printed = capsys.readouterr().out
        elif "cvxreg compare" in block:  # tuned on every split it takes a minute, so run it small
            printed = cli(block.removeprefix("cvxreg "), "--repeats", 1, "--folds", 2).out
        elif "ridge (CV)" in block:
            assert re.findall(r"(?m)^\|[^|]*\| (\w.*?) +\|", block) == re.findall(
                r"(?m)^\|[^|]*\| (\w.*?) +\|", printed
            )
        elif language == "sh":
            printed = "".join(cli(line.removeprefix("cvxreg ")).out for line in block.splitlines())
        else:
            shown = [word if isinstance(word, str) else pytest.approx(word, rel=5e-3) for word in words(block)]
            assert words(printed) == shown
    pyplot.close("all")
    pictures = re.findall(r"\(images/(.*?)\)", text)
    assert pictures and all(Path(name).stat().st_size and (DOCS / "images" / name).exists() for name in pictures)
    assert len(Path("heights.csv").read_text().splitlines()) == 201


def test_the_reference_names_every_option(cli):
    manual = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("command-line.md", "files.md"))
    commands = re.findall(r"(?m)^    (\w+) ", build_parser().format_help())
    options = set(re.findall(r"\[(--[\w-]+)", "".join(cli(f"{command} --help").out for command in commands)))
    assert len(commands) == 5 and not options - set(re.findall(r"--[\w-]+", manual))
