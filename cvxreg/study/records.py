"""One JSON file per method, gamma and seed, reused only while the arrays, the method and the code are the same."""

import hashlib
import inspect
import json
import pickle
import platform
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import joblib
import numpy as np

from cvxreg.losses import Loss
from cvxreg.reports import atomic_path
from cvxreg.study.trial import Record, Trial

_PACKAGES = ("clarabel", "cvxpy", "numpy", "scikit-learn", "scipy")
# Code that `library_versions` vouches for, and containers, whose pickles hold all that matters of them.
_KNOWN = {"builtins", "collections", "copyreg", "cvxreg", "numpy", "pandas", "polars", "pyarrow", "scipy", "sklearn"}
_SIZES = np.geomspace(1e-12, 1e12, 10_000)  # of the residuals at which a user's loss is compared
_SOURCE = Path(__file__).parents[1]
_RESULTS = {"method", "label", "seed", "gamma", "model", "clean", "robust", "n_train", "n_test", "status"}
_NAME_LENGTH = 150  # file systems allow 255 characters, and the gamma and the seed need some


class Records:
    """The saved records of one study."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.versions = {"python": platform.python_version(), **library_versions()}

    def load(self, trial: Trial) -> list[Record]:
        """The trial's records, if all are whole and come from these versions. The trial compares their keys itself."""
        try:
            records = [json.loads(path.read_text(encoding="utf-8")) for path in self._paths(trial)]
        except (FileNotFoundError, ValueError):
            return []
        whole = all(isinstance(record, dict) and record.keys() >= _RESULTS for record in records)
        return records if whole and all(record.get("versions") == self.versions for record in records) else []

    def save(self, trial: Trial, records: list[Record]) -> None:
        for path, record in zip(self._paths(trial), records, strict=True):
            text = json.dumps(record | {"versions": self.versions}, default=repr)
            strict = json.loads(text, parse_constant=str)  # infinity is not JSON, so it becomes text
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(strict, indent=1) + "\n", encoding="utf-8")

    def _paths(self, trial: Trial) -> list[Path]:
        method = quote(str(trial.settings["method"]), safe=" ()=,")[:_NAME_LENGTH]
        return [self.folder / f"{method}_gamma{gamma}_seed{trial.settings['seed']}.json" for gamma in trial.gammas]


def key_of(split: Any, parameters: Any) -> Record:
    """Hashes of all that a trial's result depends on. Empty if that includes code which cannot be vouched for."""
    try:
        return {"data_hash": _hash(split), "trial_hash": _hash((parameters, _SOURCE_AT_IMPORT))}
    except Exception:  # an object may refuse to be pickled in any way it likes
        return {}


def _hash(thing: Any) -> str:
    digest = hashlib.sha256()
    pickler = _KeyPickler(SimpleNamespace(write=digest.update))
    pickler.fast = True  # no memo, so that equal values give equal bytes whether or not they share objects
    pickler.dump(thing)
    return digest.hexdigest()


class _KeyPickler(pickle.Pickler):
    """Pickle only names a function or a class, which says what it does only if it is a known library's."""

    def reducer_override(self, thing: Any) -> Any:
        if type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:  # joblib maps large arrays
            return str, (joblib.hash(thing, "sha1", coerce_mmap=True),)
        if str(getattr(thing, "__module__", type(thing).__module__)).partition(".")[0] in _KNOWN:
            return NotImplemented
        if not isinstance(thing, Loss):
            raise pickle.PicklingError(f"What {thing!r} does may have changed.")
        # The source misses what it reads from elsewhere, and may have been edited since it ran. The values show both,
        # and a convex function has next to no freedom between them.
        formulas = (inspect.unwrap(formula) for formula in (type(thing).value, type(thing).expression))
        sources = [Path(formula.__globals__["__file__"]).read_bytes() for formula in formulas]
        with np.errstate(all="ignore"):
            values = thing.value(np.r_[-_SIZES, 0, _SIZES])
        return tuple, ([type(thing).__name__, thing.get_params(), sources, values],)


def library_versions() -> dict[str, str]:
    """What a fit depends on in this process. cvxreg goes by its source, which changes without a new version."""
    # After an edit, a process runs a mix of the modules that it had imported and those that it imports later.
    sources = dict.fromkeys([_SOURCE_AT_IMPORT, _source_hash()])
    return {"cvxreg": "+".join(sources), **{name: version(name) for name in _PACKAGES}}


def _source_hash() -> str:
    sources = {path.relative_to(_SOURCE).as_posix(): path.read_bytes().splitlines() for path in _SOURCE.rglob("*.py")}
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


_SOURCE_AT_IMPORT = _source_hash()
