import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cvxreg.reports import Bold, atomic_path, format_table


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("=A1", "'=A1"),
        (" @x", "' @x"),
        ("-2+3", "'-2+3"),
        ("a;=A1", "a;'=A1"),
        ("a\r+A1", "a\n'+A1"),
        ("-1.5e-3", "-1.5e-3"),
        ('a-b, "c"', 'a-b, "c"'),
    ],
)
def test_csv_cells_never_run_as_formulas(cell, written):
    assert list(csv.reader(io.StringIO(format_table([cell], [[cell]], "csv"), newline=""))) == [[written]] * 2


def test_markdown_and_latex_escape_cells_and_captions():
    markdown = format_table(["a|b"], [["*x*\n<b>"], ["snake_case"]], "md", caption="[link](x)")
    assert all(text in markdown for text in (r"a\|b", r"\*x\* \<b\>", "snake_case", r"\[link\](x)"))
    latex = format_table(["50% & more"], [[r"\hline"]], "tex", caption="a_b}")
    assert all(text in latex for text in (r"50\% \& more", r"\textbackslash{}hline", r"{a\_b\}}", r"\bottomrule"))


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "a.txt"
    target.write_text("old")
    target.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"
    with atomic_path(target) as scratch:
        scratch.write_text("new")
    assert target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600


GREEK = "".join(chr(code) for code in [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)])


def large_table(n_rows, n_columns):
    rows = [[f"Method {i}", *(Bold(f"-{i}.{j} ± 0.123") for j in range(n_columns))] for i in range(n_rows)]
    header = ["name", *(f"Error {j}" for j in range(n_columns))]
    return format_table(header, rows, "tex", caption="SIMULATED data. " * 30, label=f"tab:{n_rows}:{n_columns}")


def test_greek_letters_become_maths():
    latex = format_table(["Δ"], [["Huber δ, ϵ, λ, Ω, r⁴, é"]], "tex", caption="β")
    assert r"Huber $\delta$, $\varepsilon$, $\lambda$, $\Omega$, r\textsuperscript{4}, é" in latex
    assert r"$\Delta$" in latex and r"\caption{$\beta$}" in latex


def test_a_long_table_keeps_every_cell_beside_its_name_and_its_caption_on_every_page():
    latex = large_table(70, 7)
    first_page, later_pages, body = re.split(r"\\endfirsthead|\\endhead", latex)
    assert r"\begin{longtable}" in first_page and r"\label" in first_page and latex.count(r"\label") == 1
    assert all(head.count("SIMULATED") == 30 and "Error 6" in head for head in (first_page, later_pages))
    for i in range(70):
        (line,) = (line for line in body.splitlines() if line.startswith(f" Method {i} "))
        assert [line.count(f"$-${i}.{j} ") for j in range(7)] == [1] * 7
    assert "footnotesize" in latex
    assert not re.search("footnotesize|longtable", large_table(3, 2))


def test_a_row_may_be_short():
    assert format_table(["a", "b"], [["x", 1], ["y"]], "tex", caption="c").count("&") == 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is absent")
def test_every_table_compiles_and_fits_an_article_page(tmp_path):
    tables = [path.read_text("utf-8") for path in (Path(__file__).parents[1] / "tables").glob("*.tex")]
    tables += [large_table(n_rows, n_columns) for n_rows in (1, 30, 45, 70) for n_columns in (1, 3, 4)]
    tables.append(
        format_table(["name"], [[Bold(letter)] for letter in GREEK + "άϕϑ≤∞₂"], "tex", caption=" ".join(GREEK))
    )
    body = "\\clearpage\n".join(tables)
    document = rf"\documentclass{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "all.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout
    assert [line for line in log.stdout.splitlines() if "Overfull" in line or "too large" in line] == []
