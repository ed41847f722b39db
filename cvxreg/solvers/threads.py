"""Hold BLAS to one thread during small fits: NumPy's and SciPy's pools fight over small calls, and lose badly."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_LARGE_STEP = 2e10  # operations in one factorisation, about a second's worth, from which on threads pay
_pools = cache(ThreadpoolController)
# The limit is the whole process's, and threadpoolctl lets only the thread that set it lift it. So one fit at a time
# holds it, and the others leave it alone.
_HELD = threading.Lock()


@contextmanager
def blas_threads(n: int, p: int) -> Iterator[None]:
    """The context in which to fit n rows and p columns."""
    if n * min(n, p) ** 2 >= _LARGE_STEP or not _HELD.acquire(blocking=False):
        yield
        return
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _HELD.release()
