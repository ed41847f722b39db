"""The experiments are written as a user could write them, and the library knows nothing of the command line."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = [path for path in (ROOT / "cvxreg").rglob("*.py") if path.relative_to(ROOT).parts[1] != "cli"]


def imports(source):
    """Each (module, name) that the source imports. A whole module has no name."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)


def is_public(module, name):
    import cvxreg

    _, *inner = module.split(".")
    if not inner:
        return name is None or name in (*cvxreg.__all__, *cvxreg._SUBPACKAGES, "__version__")
    return len(inner) == 1 and inner[0] in cvxreg._SUBPACKAGES and name in (None, *import_module(module).__all__)


def private_imports(source):
    return [pair for pair in imports(source) if pair[0].split(".")[0] == "cvxreg" and not is_public(*pair)]


@pytest.mark.parametrize(
    "line", ["from cvxreg.base.arrays import Array", "import cvxreg.study.rows", "from cvxreg import cli"]
)
def test_a_private_import_is_noticed(line):
    assert private_imports(line)


def test_the_experiments_import_only_public_names():
    found = {path.name: private_imports(path.read_text("utf-8")) for path in (ROOT / "experiments").rglob("*.py")}
    assert {name: pairs for name, pairs in found.items() if pairs} == {}


def test_only_the_command_line_imports_argparse_or_names_a_flag():
    grammar = "".join(path.read_text("utf-8") for path in (ROOT / "cvxreg" / "cli").glob("*.py"))
    flags = set(re.findall(r'"(?:-o )?(--[a-z-]+)[" ]', grammar))
    assert "--target" in flags
    for path in LIBRARY:
        source = path.read_text("utf-8")
        assert "argparse" not in dict(imports(source)), path
        assert not flags & set(re.findall(r"--[a-z-]+", source)), path
