"""MkDocs hooks. The site keeps the repository's layout, so that one link works both there and in a clone."""

import inspect
import os
import re
from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import cvxreg

ROOT = Path(__file__).parents[1]
MODULES = ["cvxreg", *(f"cvxreg.{name}" for name in cvxreg._SUBPACKAGES), "cvxreg.theory.counterexamples"]
_LINK = re.compile(r"\]\((?!http)([^)#\s]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The README, whatever can be reached from it by links, and a reference page for each public module."""
    for file in list(files):
        if file.src_dir == config.docs_dir:
            files.remove(file)
    paths = _reachable(ROOT / "README.md")
    for path in paths:
        files.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
    reference = {module: f"reference/{module}.md" for module in MODULES}
    for module, path in reference.items():
        files.append(File.generated(config, path, content=_reference(module)))
    manual = [path for path in paths if path.startswith("docs/") and path.endswith(".md")]
    config.nav = ["README.md", {"Manual": manual}, {"Reference": list(reference.values())}]
    return files


def _reachable(start: Path) -> list[str]:
    """The files that links lead to from `start`. Those in the rows of its tables come first, in that order."""
    found = [start]
    for page in found:
        if page.suffix == ".md":
            lines = sorted(page.read_text(encoding="utf-8").splitlines(), key=lambda line: not line.startswith("|"))
            targets = (Path(os.path.normpath(page.parent / link)) for link in _LINK.findall("\n".join(lines)))
            found.extend(target for target in dict.fromkeys(targets) if target.is_file() and target not in found)
    return [path.relative_to(ROOT).as_posix() for path in found]


def _reference(name: str) -> str:
    module = import_module(name)
    members = [member for member in module.__all__ if not inspect.ismodule(getattr(module, member))]
    return "\n\n".join([f"# {name}", module.__doc__ or "", *(f"::: {name}.{member}" for member in members)])
