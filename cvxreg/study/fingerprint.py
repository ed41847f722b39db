"""A hash of an object as it is in memory, with the code and the values that it can reach.

The user's functions and classes count by their bytecode and by the globals that they read. Their files do not count,
since a file can change after it was imported. Installed libraries count by name and version.
"""

import dis
import hashlib
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property, reduce
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np

from cvxreg.losses import Loss

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_INSTALLED = {"site-packages", "dist-packages"}
_Cached = type(cache(len))
# With these a function reaches code or values that its bytecode does not name.
_DYNAMIC = {"__import__", "eval", "exec", "globals", "import_module", "run_path"}
# What Python notes on a class. It has no effect on a result, and differs in the copy that a worker gets.
_CLASS_NOTES = {
    *("__annotations__", "__dataclass_fields__", "__dict__", "__doc__", "__firstlineno__", "__module__"),
    *("__slotnames__", "__static_attributes__", "__weakref__", "_abc_impl"),
}


def fingerprint(thing: Any) -> str | None:
    """The hash, or None if `thing` reaches something that cannot be read, such as a lock or an open file."""
    digest = hashlib.sha256()
    pickler = _CodePickler(SimpleNamespace(write=digest.update))
    try:
        pickler.dump(thing)
    except Exception:  # an object may refuse to be pickled in any way it likes
        return None
    return digest.hexdigest()


class _CodePickler(pickle.Pickler):
    """Writes out the code that pickle would only name."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.fast = True  # no memo, so that equal values give equal bytes whether or not they share objects
        self.written: dict[Any, int] = {}

    def persistent_id(self, thing: Any) -> Any:
        """What to write in place of `thing`, or None to pickle it as usual."""
        if isinstance(thing, type | FunctionType | ModuleType):
            if thing in self.written:  # code may refer to itself
                return self.written[thing]
            self.written[thing] = len(self.written)
            return _library_name(thing) or _definition(thing)
        if isinstance(thing, CodeType):
            arguments = (thing.co_posonlyargcount, thing.co_argcount, thing.co_kwonlyargcount, thing.co_varnames)
            return thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable, thing.co_flags, arguments
        if type(thing) in (set, frozenset):  # their order differs between processes
            return "set", sorted(thing, key=repr)
        if type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:  # joblib maps large arrays
            return "array", joblib.hash(thing, "sha1", coerce_mmap=True)
        if isinstance(thing, MappingProxyType):
            return "mapping", dict(thing)
        if isinstance(thing, property):
            return type(thing), thing.fget, thing.fset
        if isinstance(thing, cached_property):
            return type(thing), thing.func
        if isinstance(thing, staticmethod | classmethod | _Cached):
            return type(thing), thing.__wrapped__
        return None

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Loss):  # the pickle of a loss from a file differs in every process
            return thing.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return NotImplemented


def _library_name(code: Any) -> tuple[Any, ...] | None:
    """The name under which a library offers this module, class or function, with its version. None if none does."""
    if isinstance(code, ModuleType):
        module, path = code.__name__, []
    else:
        module, path = code.__module__, code.__qualname__.split(".")
    # A name is not enough: a decorator or a factory can put a library's on the user's code.
    offered = reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module))
    if offered is not code or not _is_library(module):
        return None
    package = sys.modules[module.partition(".")[0]]
    file = Path(getattr(sys.modules[module], "__file__", None) or "")
    source = file.read_bytes() if file.suffix == ".py" else None  # for a package that changes without a new version
    return module, path, str(getattr(package, "__version__", "")), source


def _is_library(module: str | None) -> bool:
    """Whether this module belongs to cvxreg, to Python, or to an installed package."""
    package = (module or "__main__").partition(".")[0]
    if package == "cvxreg":
        return True
    try:
        spec = find_spec(package)
    except ValueError:  # the module was not imported, but made
        return False
    if spec is None or spec.origin is None or package == "__main__":
        return False
    if spec.origin in ("built-in", "frozen"):
        return True
    file = Path(spec.origin)
    return file.is_relative_to(_STANDARD_LIBRARY) or not _INSTALLED.isdisjoint(file.parts)


def _definition(code: Any) -> tuple[Any, ...]:
    """All that decides what a module, class or function does."""
    if isinstance(code, ModuleType):
        return "module", sorted(item for item in vars(code).items() if not item[0].startswith("__"))
    if isinstance(code, type):
        members = sorted(item for item in vars(code).items() if item[0] not in _CLASS_NOTES)
        return code.__name__, type(code), code.__bases__, members
    enclosed = [cell.cell_contents for cell in code.__closure__ or ()]
    defaults = (code.__defaults__, code.__kwdefaults__)
    return code.__name__, code.__code__, defaults, enclosed, vars(code), _surroundings(code)


def _surroundings(function: FunctionType) -> list[tuple[str, Any]]:
    """The globals that a function reads, and the command line or the environment if it reads those."""
    if _is_library(function.__globals__.get("__name__")):
        return []
    read = {}
    for step in _instructions(function.__code__):
        name = step.argval
        if step.opcode not in dis.hasname:
            continue
        is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        if is_global and name in function.__globals__:
            read[name] = function.__globals__[name]
        if name in _DYNAMIC or (step.opname == "IMPORT_NAME" and not _is_library(name)):
            raise pickle.PicklingError(f"What {name} gives is known only when {function.__name__} runs.")
        if name == "argv":
            read["sys.argv"] = sys.argv
        if name in ("environ", "getenv"):
            read["os.environ"] = sorted(os.environ.items())
    return sorted(read.items())


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of `code`, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
