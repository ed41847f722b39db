"""One JSON file per method, gamma and seed, which is reused only while the code, data and settings stay the same."""

import hashlib
import io
import json
import pickle
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any
from urllib.parse import quote

import joblib

from cvxreg.reports import atomic_path

Record = dict[str, Any]
_PACKAGES = ("clarabel", "cvxpy", "numpy", "scikit-learn", "scipy")
_SOURCE = Path(__file__).parents[1]
_NAME_LENGTH = 150  # file systems allow 255 characters, and the gamma and the seed need some


@dataclass(frozen=True)
class Trial:
    """One method on one split. `measure` maps the data to its results at each of `gammas`."""

    settings: Record
    gammas: list[float]
    measure: Callable[[Any], list[Record]]

    def __str__(self) -> str:
        return f"{self.settings['method']} on split {self.settings['seed']}"

    def records(self, results: list[Record]) -> list[Record]:
        return [self.settings | {"gamma": gamma} | result for gamma, result in zip(self.gammas, results, strict=True)]


class Records:
    """The saved records of one study on one data set."""

    def __init__(self, folder: Path, data: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.origin = {
            "data_hash": joblib.hash(data, "sha1", coerce_mmap=True),
            "versions": {"python": platform.python_version(), **library_versions()},
        }

    def load(self, trial: Trial, identity: str | None) -> list[Record] | None:
        """The trial's records, if all are there and still hold. `identity` is its `fingerprint`."""
        if identity is None:
            return None
        try:
            records = [json.loads(path.read_text(encoding="utf-8")) for path in self._paths(trial)]
        except (FileNotFoundError, ValueError):
            return None
        inputs = self.origin | {"trial_hash": identity}
        return records if all(inputs.items() <= record.items() for record in records) else None

    def save(self, trial: Trial, identity: str | None, records: list[Record]) -> None:
        for path, record in zip(self._paths(trial), records, strict=True):
            text = json.dumps(record | self.origin | {"trial_hash": identity}, default=repr)
            strict = json.loads(text, parse_constant=str)  # infinity is not JSON, so it becomes text
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(strict, indent=1) + "\n", encoding="utf-8")

    def _paths(self, trial: Trial) -> list[Path]:
        method = quote(str(trial.settings["method"]), safe=" ()=,")[:_NAME_LENGTH]
        return [self.folder / f"{method}_gamma{gamma}_seed{trial.settings['seed']}.json" for gamma in trial.gammas]


def fingerprint(trial: Trial) -> str | None:
    """A hash of the trial's settings, and of the source file of each class and function that it holds.

    None if some of that code has no file to watch, as with a lambda, a notebook or a loss from `load_loss`.
    """
    stream = io.BytesIO()
    pickler = _SourcePickler(stream)
    pickler.fast = True  # no memo, so that equal settings give equal bytes whether or not they share objects
    try:
        pickler.dump(trial)
    except (pickle.PicklingError, RecursionError, TypeError, ValueError):
        return None
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _SourcePickler(pickle.Pickler):
    """Writes a class or a function as its name and the text of its module."""

    def persistent_id(self, thing: Any) -> bytes | None:
        is_code = isinstance(thing, type | FunctionType)
        code = thing if is_code else type(thing)
        if code.__module__ in sys.builtin_module_names:
            return None
        file = getattr(sys.modules.get(code.__module__), "__file__", None)
        if file is None or "<" in code.__qualname__ or not Path(file).is_file():
            raise pickle.PicklingError(f"{code.__qualname__} is not at the top level of a file.")
        return code.__qualname__.encode() + Path(file).read_bytes() if is_code else None


def library_versions() -> dict[str, str]:
    """What a fit depends on in this process. cvxreg goes by its source, which changes without a new version."""
    sources = {path.relative_to(_SOURCE).as_posix(): path.read_bytes().splitlines() for path in _SOURCE.rglob("*.py")}
    source_hash = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
    return {"cvxreg": source_hash, **{name: version(name) for name in _PACKAGES}}
