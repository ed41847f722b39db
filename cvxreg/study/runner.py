"""Runs the trials that have no record yet, on this machine or on a Dask cluster."""

import os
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
from cvxreg.study.fingerprint import fingerprint
from cvxreg.study.listening import listening
from cvxreg.study.records import Record, Records, Trial


class _Finished(NamedTuple):
    number: int
    records: list[Record]
    key: str | None  # under which the records may be reused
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
        How many trials joblib runs at once.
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
        saved = None if self.folder is None else Records(Path(self.folder) / name, data)
        config = get_config()  # scikit-learn's, which a worker would lack
        done = {}
        for k, trial in enumerate(trials):
            if saved and (records := saved.load(trial, fingerprint((trial, config)))):
                done[k] = records
        attempt = partial(_attempt, config=config, strict=self.strict, keyed=saved is not None)
        tasks = [partial(attempt, k, trial) for k, trial in enumerate(trials) if k not in done]

        raised = {}
        label = f"{name} ({len(done)} reused)" if done else name
        bar = tqdm(desc=label, total=len(trials), initial=len(done), unit="trial", disable=not self.progress)
        # Trials in threads share this process's limit, and could not restore it among themselves.
        with bar, threadpool_limits(1), closing(self._map(tasks, data)) as results:
            for finished in results:
                k = finished.number
                if saved:
                    saved.save(trials[k], finished.key, finished.records)
                done[k] = finished.records
                raised[k] = finished.raised
                bar.update()
        # Only now, since a trial that still ran in another thread would catch these.
        for k in sorted(raised):
            for category, text in raised[k]:
                warnings.warn(f"{trials[k]}: {text}", category, stacklevel=3)
        return [done[k] for k in range(len(trials))]

    def _map(self, tasks: Sequence[Callable[[Any], _Finished]], data: Any) -> Generator[_Finished, None, None]:
        if not tasks:
            return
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


def _attempt(number: int, trial: Trial, data: Any, *, config: dict[str, Any], strict: bool, keyed: bool) -> _Finished:
    """Run a trial. Its warnings go back with the result, since a worker's would reach nobody."""
    # The key is made here, since a worker may have imported other code than the process that sent the trial.
    key = fingerprint((trial, config)) if keyed else None
    with threadpool_limits(1), config_context(**config), listening() as heard:
        try:
            results = trial.measure(data)
        except (RuntimeError, ValueError) as error:
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"{trial} failed: {error}") from error
    raised = list(dict.fromkeys((warning.category, warning.text) for warning in heard))

    misses = [warning.text for warning in heard if warning.own and issubclass(warning.category, ConvergenceWarning)]
    for result in results:
        if result["status"] is None:  # a model without a certificate has only its own warnings to go by
            result["status"] = "inexact" if misses else "optimal"
        if result["status"] == "inexact" and not misses:
            misses.append(f"The fit stopped at a relative duality gap of {result['duality_gap']:.2g}, above its tol.")
            raised.append((ConvergenceWarning, misses[0]))
    if strict and misses:
        raise RuntimeError(f"{trial} failed: {misses[0]}")
    # A trial that warned is not reused, so that its result never comes without the warning.
    if any(issubclass(category, UserWarning) for category, _ in raised):
        key = None
    return _Finished(number, trial.records(results), key, raised)
