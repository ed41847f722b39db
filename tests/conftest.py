import gc
import os
import tracemalloc
from importlib.metadata import version

import pytest

# Tests run in two processes, and their matrices are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("SCIPY_ARRAY_API", "1")  # without it scikit-learn skips one of its estimator checks


def pytest_configure(config):
    if version("cvxpy") in ("1.9.0", "1.9.1", "1.9.2"):  # these sum uninitialised memory, to find a shape
        config.addinivalue_line("filterwarnings", "ignore:.* encountered in reduce:RuntimeWarning")


def pytest_collection_finish():
    gc.freeze()  # the imported libraries and the collected tests live to the end, so no collection need scan them


@pytest.fixture
def traced():
    """Call a function, and return its result and the most bytes that it held at once."""

    def call(function, *arguments):
        tracemalloc.start()
        try:
            return function(*arguments), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return call
