"""The `cvxreg` command. Each subcommand is a module with a `run`, imported on demand so that --help is quick."""

import gc
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from cvxreg.cli.messages import describe, say, summarised_warnings
from cvxreg.cli.parser import build_parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command.

    Parameters
    ----------
    argv : list of str, optional
        The words after `cvxreg`. The default is those of this process, whose Ctrl-C the command then handles.

    Returns
    -------
    int
        The exit status: 0, 1 after an error, 130 after Ctrl-C, or 141 if the output's reader left. Bad usage raises
        SystemExit with 2.

    Examples
    --------
    >>> from cvxreg.cli import main
    >>> main(["predict", "absent.json", "data.csv"])
    1
    """
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not (interrupted and sys.exception()):  # a second Ctrl-C must not cut short the clean-up after the first
            interrupted = True
            raise KeyboardInterrupt

    handles_ctrl_c = argv is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if handles_ctrl_c:
            signal.signal(signal.SIGINT, interrupt)
        with summarised_warnings():
            options = build_parser().parse_args(argv)
            command = import_module(f"cvxreg.cli.{options.command}")
            import_module("cvxreg.cli.outputs").check_outputs(options)
            if handles_ctrl_c and getattr(options, "jobs", None):
                _start_workers(options.jobs)
            command.run(options)
    except (Exception, KeyboardInterrupt) as error:
        if interrupted:  # a library may have turned the interrupt into an error of its own
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        elif isinstance(error, BrokenPipeError):  # the reader has seen enough, as `head` does
            return 141
        elif isinstance(error, Exception):
            if os.environ.get("CVXREG_TRACEBACK"):
                raise
            say("error", describe(error))
            return 1
        with warnings.catch_warnings(action="ignore"):  # end the progress bars and jobs that the frames still hold
            traceback.clear_frames(error.__traceback__)
            gc.collect()
        say("error", "Interrupted.")
        return 130
    return 0


def _start_workers(count: int) -> None:
    """Start joblib's processes deaf to Ctrl-C, which a terminal sends to them too. This process stops them."""
    from joblib import Parallel, delayed  # slow to import

    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # a child inherits that, where it would not a handler
    started = Parallel(count, return_as="generator")(delayed(int)() for _ in range(count))
    signal.signal(signal.SIGINT, handler)
    list(started)
