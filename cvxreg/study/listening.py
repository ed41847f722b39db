"""Catch each thread's warnings apart. `warnings.catch_warnings` is for the whole process, so threads must share one."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple


class Heard(NamedTuple):
    category: type[Warning]
    text: str
    own: bool  # whether the listening thread raised it


_LOCK = threading.Lock()
_SHARED = ExitStack()  # the first listener enters it, and the last closes it
_LISTENERS: dict[int, list[list[Heard]]] = {}  # by thread, the innermost last


@contextmanager
def listening() -> Iterator[list[Heard]]:
    """Collect this thread's warnings. Those of a thread that does not listen, such as a fit's own worker, go to all."""
    heard: list[Heard] = []
    thread = threading.get_ident()
    with _LOCK:
        if not _LISTENERS:
            _SHARED.enter_context(warnings.catch_warnings(action="always"))
            warnings.showwarning = _deliver
        _LISTENERS.setdefault(thread, []).append(heard)
    try:
        yield heard
    finally:
        with _LOCK:
            _LISTENERS[thread].pop()
            if not _LISTENERS[thread]:
                del _LISTENERS[thread]
            if not _LISTENERS:
                _SHARED.close()


def _deliver(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    listeners = _LISTENERS.copy()
    thread = threading.get_ident()
    if thread in listeners:
        listeners[thread][-1].append(Heard(category, str(message), own=True))
        return
    for nested in listeners.values():
        for heard in nested[-1:]:
            heard.append(Heard(category, str(message), own=False))
