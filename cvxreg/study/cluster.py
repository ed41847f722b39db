"""Runs tasks on a Dask cluster whose workers have cvxreg installed, but need neither the study's code nor the data.

This uses Dask's client directly. joblib's Dask backend scatters large arguments, which are lost with their worker.
"""

import pickle
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, as_completed

from cvxreg.study.records import library_versions

_WAIT_FOR_WORKERS = 60  # seconds


def map_on_cluster(
    address: str, tasks: Sequence[Callable[[Any], Any]], data: Any, ship: Sequence[ModuleType]
) -> Generator[Any, None, None]:
    """Yield each task(data) as it finishes. The scheduler hands a lost worker's tasks to the others."""
    quiet = {"distributed.admin.large-graph-warning-threshold": "1GB"}
    with dask.config.set(quiet), Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
        _check_versions(client)
        # As the result of a task, the data can be made again if the workers that hold it are lost.
        shared = client.submit(pickle.loads, _by_value(data, ship), pure=False)

        def call(task: bytes, data: Any) -> Any:  # it travels by value, so the scheduler need not import this module
            return pickle.loads(task)(data)

        futures = [client.submit(call, _by_value(task, ship), shared, pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker as error:
                raise RuntimeError(
                    f"A trial lost one worker after another. Are they short of memory? {error}"
                ) from error


def _check_versions(client: Client) -> None:
    """Records carry this process's versions, so the workers must have the same."""
    ours = library_versions()
    probe = cloudpickle.dumps(library_versions)
    for worker, theirs in client.run(lambda probe: pickle.loads(probe)(), probe, on_error="return").items():
        if isinstance(theirs, Exception):
            raise RuntimeError(f"The Dask worker {worker} needs this version of cvxreg: {theirs}")
        if different := [name for name in ours if theirs[name] != ours[name]]:
            raise RuntimeError(f"The Dask worker {worker} has another version of {', '.join(different)}.")


def _by_value(thing: Any, modules: Sequence[ModuleType]) -> bytes:
    """Pickle `thing` together with the code of `modules` that it refers to."""
    with ExitStack() as registered:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(thing)
