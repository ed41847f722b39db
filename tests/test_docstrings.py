"""Every public name has a numpydoc docstring with its parameters, what it returns, and an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

import pytest
from matplotlib import pyplot

import cvxreg

MODULES = ["cvxreg", *(f"cvxreg.{name}" for name in cvxreg._SUBPACKAGES), "cvxreg.theory.counterexamples"]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
each_name = pytest.mark.parametrize("name", PUBLIC)


def sections(documented):
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(documented.__doc__ or ""))
    return {"Summary": parts[0].strip(), **dict(zip(parts[1::2], parts[2::2], strict=True))}


def arguments(documented):
    if inspect.isclass(documented) and not inspect.isfunction(documented.__init__):
        return set()
    return set(inspect.signature(documented).parameters) - {"self", "cls"}


def described(text):
    """The names in entries such as `a, b : float` and `**params : dict`."""
    entries = re.findall(r"(?m)^(\S.*?)(?: :.*)?$", text)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


def methods(cls):
    """The public methods that this package wrote. An override may rely on its parent's docstring."""
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("cvxreg") and "_request" not in name:
            yield name, method


@each_name
def test_the_docstring_is_complete(name):
    documented = PUBLIC[name]
    found = sections(documented)
    assert found["Summary"]
    assert described(found.get("Parameters", "")) == arguments(documented)
    assert ">>>" in found.get("Examples", "")
    if inspect.isclass(documented):
        assert [name for name, _ in methods(documented) if not inspect.getdoc(getattr(documented, name))] == []
    elif inspect.signature(documented).return_annotation not in (None, "None"):
        assert found.get("Returns") or found.get("Yields")


@each_name
def test_the_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documented = PUBLIC[name]
    members = dict(methods(documented)).values() if inspect.isclass(documented) else []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for owner in [documented, *members]:
        namespace = {documented.__name__: documented}
        runner.run(doctest.DocTestParser().get_doctest(owner.__doc__ or "", namespace, name, None, 0))
    pyplot.close("all")
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_lazy_names_are_the_public_ones():
    assert sorted(name for names in cvxreg._MODULES.values() for name in names) == sorted(cvxreg.__all__)
