"""MkDocs hooks. The site keeps the repository's layout, so that one link works both there and in a clone."""

import html
import inspect
import os
import re
from importlib import import_module
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import cvxreg

ROOT = Path(__file__).parents[1]
MODULES = ["cvxreg", *(f"cvxreg.{name}" for name in cvxreg._SUBPACKAGES), "cvxreg.theory.counterexamples"]
RESULTS = {
    "Verdicts": "claims",
    "Table 2": "table2",
    "Table 2, as stated": "as_stated",
    "Table 1": "table1",
    "The suite": "suite",
    "Every loss": "losses",
    "The whole genome": "genome",
    "Constants": "theory",
    "Table 1, simulated": "table1_simulated",
    "The whole genome, simulated": "genome_simulated",
}
_MATHS = re.compile(r'<(span|div) class="arithmatex">\s*\\[(\[](.*?)\\[)\]]\s*</\1>', re.DOTALL)
_LINK = re.compile(r"\]\((?!http)([^)#\s]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The README, the tables, whatever their links reach, and a reference page for each public module."""
    for file in list(files):
        if file.src_dir == config.docs_dir:
            files.remove(file)
    results = _results()
    paths = _reachable([ROOT / "README.md", *(ROOT / path for path in results.values())])
    for path in [*paths, "docs/site.css"]:
        files.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
    reference = {module: f"reference/{module}.md" for module in MODULES}
    for module, path in reference.items():
        files.append(File.generated(config, path, content=_reference(module)))
    *manual, internals = config.nav
    tables = [{title: path} for title, path in results.items()]
    config.nav = [*manual, {"Results": tables}, {"Reference": list(reference.values())}, internals]
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """A table's file starts with its caption, so its page needs a heading."""
    if page.file.src_uri.startswith("tables/") and not markdown.startswith("# "):
        return f"# {page.title}\n\n{markdown}"
    return markdown


def on_page_content(content: str, **_: object) -> str:
    """Set each formula in MathML."""

    def mathml(formula: re.Match[str]) -> str:
        display = "block" if formula[1] == "div" else "inline"
        latex = html.unescape(formula[2])
        # Unless each pair of bars is a group, a browser spaces them like operators.
        latex = re.sub(r"\\l[vV]ert", r"{\\left\g<0>", latex)
        latex = re.sub(r"\\r[vV]ert", r"\\right\g<0>}", latex)
        if display == "block":  # the converter would set the range beside the word
            latex = re.sub(r"\\(max|min|sup|inf)_", r"\\\1\\limits_", latex)
        return convert(latex, display=display)

    return _MATHS.sub(mathml, content)


def _results() -> dict[str, str]:
    """Every Markdown file of tables/ by its title, in the order of RESULTS."""
    present = sorted(path.stem for path in (ROOT / "tables").glob("*.md"))
    titles = RESULTS | {name: name for name in present if name not in RESULTS.values()}
    return {title: f"tables/{name}.md" for title, name in titles.items() if name in present}


def _reachable(starts: list[Path]) -> list[str]:
    """The files that links lead to from `starts`."""
    found = list(starts)
    for page in found:
        if page.suffix == ".md":
            links = _LINK.findall(page.read_text(encoding="utf-8"))
            targets = (Path(os.path.normpath(page.parent / link)) for link in links)
            found.extend(target for target in dict.fromkeys(targets) if target.is_file() and target not in found)
    return [path.relative_to(ROOT).as_posix() for path in found]


def _reference(name: str) -> str:
    module = import_module(name)
    members = [member for member in module.__all__ if not inspect.ismodule(getattr(module, member))]
    return "\n\n".join([f"# {name}", module.__doc__ or "", *(f"::: {name}.{member}" for member in members)])
