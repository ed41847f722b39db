"""Ctrl-C, worker processes and standard output, set up so that each way of failing gives one line and a status."""

import errno
import gc
import io
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, Self


class Interrupts:
    """Remembers Ctrl-C, and raises KeyboardInterrupt only where `allowed`. Within an import it would leave a mess.

    If the command is the `whole_process`, Ctrl-C stays ignored after an interrupt, while the interpreter shuts down.
    """

    def __init__(self, whole_process: bool) -> None:
        self.seen = False
        self._allowed = False
        self._whole_process = whole_process
        self._ours = _in_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler

    def __enter__(self) -> Self:
        if self._ours:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        if self._ours:
            leaving = self.seen and self._whole_process
            signal.signal(signal.SIGINT, signal.SIG_IGN if leaving else signal.default_int_handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        if self.seen:
            raise KeyboardInterrupt
        self._allowed = True
        try:
            yield
        finally:
            self._allowed = False

    def _handle(self, *_: object) -> None:
        cleaning_up = (
            self.seen and sys.exception() is not None
        )  # after the first one, which a second must not cut short
        self.seen = True
        if self._allowed and not cleaning_up:
            raise KeyboardInterrupt


def start_workers(count: int) -> None:
    """Start joblib's processes deaf to Ctrl-C, which a terminal sends to them too. This process stops them."""
    if count == 1 or not _in_main_thread():
        return
    from joblib import Parallel, delayed  # slow to import

    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # a child inherits that, where it would not a handler
    try:
        started = Parallel(count, return_as="generator")(delayed(int)() for _ in range(count))
    finally:
        signal.signal(signal.SIGINT, handler)
    list(started)


def abandon_work(error: BaseException) -> None:
    """Close the progress bars and cancel the jobs that the error's frames still hold, before the last line is said."""
    with warnings.catch_warnings(action="ignore"):  # joblib warns of the jobs that it cancels
        traceback.clear_frames(error.__traceback__)
        gc.collect()


@contextmanager
def checked_output() -> Iterator[None]:
    """Standard output as UTF-8, whatever the locale, of which every byte is written or an OSError raised."""
    if sys.stdout is not None and sys.stdout is not sys.__stdout__:  # the caller has put its own in place
        yield
        return
    if sys.stdout is not None:
        sys.stdout.flush()
    # A buffer repeats a write that was cut short. Python's own stream has none under PYTHONUNBUFFERED.
    with io.TextIOWrapper(io.BufferedWriter(_StandardOutput()), encoding="utf-8") as stream, redirect_stdout(stream):
        yield


class _StandardOutput(io.RawIOBase):
    """Its errors name it."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int | None:
        try:
            if sys.__stdout__ is None:
                raise OSError(errno.EBADF, "It is closed")
            buffer: Any = sys.__stdout__.buffer
            return getattr(buffer, "raw", buffer).write(data)
        except OSError as error:
            error.filename = "standard output"
            raise


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
