"""Runs the trials that have no record yet, on this machine or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from cvxreg.base.extras import require
from cvxreg.study.records import Record, Records, Trial, fingerprint

Outcome = tuple[int, list[Record], list[tuple[type[Warning], str]]]  # a trial's number, records and warnings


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
        identities = [fingerprint(trial) if saved else None for trial in trials]
        done = {k: records for k, trial in enumerate(trials) if saved and (records := saved.load(trial, identities[k]))}
        tasks = [partial(_attempt, k, trial, self.strict) for k, trial in enumerate(trials) if k not in done]
        label = f"{name} ({len(done)} reused)" if done else name
        with tqdm(desc=label, total=len(trials), initial=len(done), unit="trial", disable=not self.progress) as bar:
            if tasks:
                with closing(self._map(tasks, data)) as finished:
                    for k, records, raised in finished:
                        for category, text in raised:
                            warnings.warn(f"{trials[k]}: {text}", category, stacklevel=3)
                        # A trial that warned is not reused, so that its result never comes without the warning.
                        doubtful = any(issubclass(category, UserWarning) for category, _ in raised)
                        if saved:
                            saved.save(trials[k], None if doubtful else identities[k], records)
                        done[k] = records
                        bar.update()
        return [done[k] for k in range(len(trials))]

    def _map(self, tasks: Sequence[Callable[[Any], Outcome]], data: Any) -> Generator[Outcome, None, None]:
        if self.scheduler is None:
            # Bound, not passed: joblib's Dask backend keeps large arguments on one worker, and would lose them with it.
            jobs = (delayed(partial(task, data))() for task in tasks)
            return Parallel(self.n_jobs, return_as="generator_unordered")(jobs)
        require("distributed", "dask")
        from cvxreg.study.cluster import map_on_cluster

        return map_on_cluster(self.scheduler, tasks, data, self.ship)


def _attempt(number: int, trial: Trial, strict: bool, data: Any) -> Outcome:
    """Run a trial. Its warnings go back with the result, since a worker's would reach nobody."""
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if strict:
            warnings.simplefilter("error", ConvergenceWarning)
        try:
            results = trial.measure(data)
        except (ConvergenceWarning, RuntimeError, ValueError) as error:
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"{trial} failed: {error}") from error
    raised = list(dict.fromkeys((warning.category, str(warning.message)) for warning in caught))
    status = "inexact" if any(issubclass(category, ConvergenceWarning) for category, _ in raised) else "optimal"
    return number, trial.records([result | {"status": status} for result in results]), raised
