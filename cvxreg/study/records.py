"""One JSON file per method, gamma and seed, which is reused only while the code, data and settings stay the same."""

import hashlib
import json
import platform
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cvxreg.reports import atomic_path
from cvxreg.study.fingerprint import fingerprint

Record = dict[str, Any]
_PACKAGES = ("clarabel", "cvxpy", "numpy", "scikit-learn", "scipy")
_SOURCE = Path(__file__).parents[1]
_RESULTS = {"method", "label", "seed", "gamma", "model", "clean", "robust", "n_train", "n_test", "status"}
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
            "data_hash": fingerprint(data),
            "versions": {"python": platform.python_version(), **library_versions()},
        }

    def load(self, trial: Trial, key: str | None) -> list[Record] | None:
        """The trial's records, if all are there and still hold. `key` is the fingerprint of what would run."""
        if key is None or self.origin["data_hash"] is None:
            return None
        try:
            records = [json.loads(path.read_text(encoding="utf-8")) for path in self._paths(trial)]
        except (FileNotFoundError, ValueError):
            return None
        if not all(isinstance(record, dict) and record.keys() >= _RESULTS for record in records):
            return None
        inputs = self.origin | {"trial_hash": key}
        return records if all(inputs.items() <= record.items() for record in records) else None

    def save(self, trial: Trial, key: str | None, records: list[Record]) -> None:
        for path, record in zip(self._paths(trial), records, strict=True):
            text = json.dumps(record | self.origin | {"trial_hash": key}, default=repr)
            strict = json.loads(text, parse_constant=str)  # infinity is not JSON, so it becomes text
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(strict, indent=1) + "\n", encoding="utf-8")

    def _paths(self, trial: Trial) -> list[Path]:
        method = quote(str(trial.settings["method"]), safe=" ()=,")[:_NAME_LENGTH]
        return [self.folder / f"{method}_gamma{gamma}_seed{trial.settings['seed']}.json" for gamma in trial.gammas]


def library_versions() -> dict[str, str]:
    """What a fit depends on in this process. cvxreg goes by its source, which changes without a new version."""
    # After an edit, a process runs a mix of the modules that it had imported and those that it imports later.
    sources = dict.fromkeys([_SOURCE_AT_IMPORT, _source_hash()])
    return {"cvxreg": "+".join(sources), **{name: version(name) for name in _PACKAGES}}


def _source_hash() -> str:
    sources = {path.relative_to(_SOURCE).as_posix(): path.read_bytes().splitlines() for path in _SOURCE.rglob("*.py")}
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


_SOURCE_AT_IMPORT = _source_hash()
