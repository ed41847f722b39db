"""Hold BLAS to one thread during small fits: NumPy's and SciPy's pools fight over small calls, and lose badly."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_LARGE_STEP = 2e10  # operations in one factorisation, about a second's worth, from which on threads pay
_pools = cache(ThreadpoolController)


class _SharedLimit:
    """The limit is the whole process's. So the first fit to begin sets it, and the last to end restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_pools().limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


_ONE_THREAD = _SharedLimit()


def blas_threads(n: int, p: int) -> AbstractContextManager[None]:
    """The context in which to fit n rows and p columns."""
    return _ONE_THREAD.held() if n * min(n, p) ** 2 < _LARGE_STEP else nullcontext()
