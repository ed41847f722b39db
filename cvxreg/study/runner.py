"""Runs the trials that have no record that holds, on this machine or on a Dask cluster."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from cvxreg.base.extras import require
from cvxreg.study.records import Records, key_of
from cvxreg.study.trial import Record, Trial

_ONE_TRIAL = threading.RLock()  # at a time in each process, because warning filters and BLAS limits are global


class _Finished(NamedTuple):
    number: int
    records: list[Record]
    reused: bool
    raised: list[tuple[type[Warning], str]]


@dataclass(frozen=True)
class Runner:
    """Who does a study's work, and where its records go.

    A trial is one method on one split. Each uses one BLAS thread, so results do not depend on the workers.

    Parameters
    ----------
    folder : path, optional
        Save each trial's records here as it finishes, and reuse those that still hold, so that a run can resume.
    n_jobs : int, optional
        How many trials joblib runs at once, each in a process of its own.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.
    progress : bool, default False
        Whether to show a progress bar on standard error.
    strict : bool, default False
        Whether a fit that misses its tolerance ends the run. Otherwise it warns, like any other warning of a trial.
    ship : sequence of modules
        Modules or packages that the Dask workers lack. Their code travels with the trials.

    Examples
    --------
    >>> import os, tempfile
    >>> import numpy as np
    >>> from cvxreg.study import Constant, Rows, Split, Study
    >>> def leave_out(rows, seed):
    ...     return Split(rows.take(np.delete(range(4), seed)), rows.take([seed]))
    >>> study = Study({"constant": Constant()}, leave_out, seeds=[0, 1], gammas=[0.5])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = study.run(Rows(np.eye(4), np.arange(4.0)), Runner(folder), "demo")
    ...     sorted(os.listdir(f"{folder}/demo"))
    ['constant_gamma0.5_seed0.json', 'constant_gamma0.5_seed1.json']
    """

    folder: str | os.PathLike[str] | None = None
    _: KW_ONLY
    n_jobs: int | None = None
    scheduler: str | None = None
    progress: bool = False
    strict: bool = False
    ship: Sequence[ModuleType] = ()

    def _run(self, name: str, trials: list[Trial], data: Any) -> list[list[Record]]:
        """Each trial's records, in the trials' order."""
        saved = None if self.folder is None else Records(Path(self.folder) / name)
        config = get_config()  # scikit-learn's, which a worker would lack
        attempt = partial(_attempt, config=config, strict=self.strict)
        tasks = [partial(attempt, k, trial, saved.load(trial) if saved else None) for k, trial in enumerate(trials)]

        done = {}
        n_reused = 0
        bar = tqdm(desc=name, total=len(trials), unit="trial", disable=not self.progress)
        with bar, closing(self._map(tasks, data)) as results:
            for finished in results:
                done[finished.number] = finished
                if finished.reused:
                    n_reused += 1
                    bar.set_description_str(f"{name} ({n_reused} reused)", refresh=False)
                elif saved:
                    saved.save(trials[finished.number], finished.records)
                bar.update()
        # Only now, since a trial that still ran in another thread would catch these.
        for k, trial in enumerate(trials):
            for category, text in done[k].raised:
                warnings.warn(f"{trial}: {text}", category, stacklevel=3)
        return [done[k].records for k in range(len(trials))]

    def _map(self, tasks: Sequence[Callable[[Any], _Finished]], data: Any) -> Generator[_Finished, None, None]:
        if self.scheduler is not None:
            require("distributed", "dask")
            from cvxreg.study.cluster import map_on_cluster

            yield from map_on_cluster(self.scheduler, tasks, data, self.ship)
            return
        backend, _ = get_active_backend()
        return_as = "generator_unordered" if backend.supports_return_generator else "list"
        # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
        jobs = (delayed(partial(task, data))() for task in tasks)
        # Not scikit-learn's Parallel, whose threads rewrite the warning filters under each other.
        yield from Parallel(self.n_jobs, return_as=return_as)(jobs)


def _attempt(
    number: int, trial: Trial, saved: list[Record] | None, data: Any, *, config: dict[str, Any], strict: bool
) -> _Finished:
    """Run a trial, unless its `saved` records hold. Its warnings go back too, since a worker's would reach nobody."""
    catching = warnings.catch_warnings(record=True, action="always")
    with _ONE_TRIAL, threadpool_limits(1), config_context(**config), catching as caught:
        try:
            split, attack = trial.prepare(data)
            # The key is made here, from the very arrays and code that would be used.
            key = {} if saved is None else key_of(split, (trial.settings, trial.method, attack, config))
            if key and saved and all(key.items() <= record.items() for record in saved):
                return _Finished(number, saved, True, _distinct(caught))
            records = trial.measure(split, attack)
        except (RuntimeError, ValueError) as error:
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"{trial} failed: {error}") from error
    raised = _distinct(caught)

    misses = [text for category, text in raised if issubclass(category, ConvergenceWarning)]
    for record in records:
        if record["status"] is None:  # a model without a certificate has only its own warnings to go by
            record["status"] = "inexact" if misses else "optimal"
        if record["status"] == "inexact" and not misses:
            misses.append(f"The fit stopped at a relative duality gap of {record['duality_gap']:.2g}, above its tol.")
            raised.append((ConvergenceWarning, misses[0]))
    if strict and misses:
        raise RuntimeError(f"{trial} failed: {misses[0]}")
    # A trial that warned is not reused, so that its result never comes without the warning.
    if any(issubclass(category, UserWarning) for category, _ in raised):
        key = {}
    return _Finished(number, [record | key for record in records], False, raised)


def _distinct(caught: list[warnings.WarningMessage]) -> list[tuple[type[Warning], str]]:
    return list(dict.fromkeys((warning.category, str(warning.message)) for warning in caught))
