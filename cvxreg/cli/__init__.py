"""The `cvxreg` command. Each subcommand is a module with a `run`, imported on demand so that --help is quick."""

import os
from collections.abc import Sequence
from importlib import import_module

from cvxreg.cli.process import Interrupts, abandon_work, checked_output, start_workers

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command.

    Parameters
    ----------
    argv : list of str, optional
        The words after `cvxreg`. The default is those of this process.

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
    with Interrupts(whole_process=argv is None) as interrupts:
        from cvxreg.cli.messages import describe, say, summarised_warnings  # only now is Ctrl-C ours to answer
        from cvxreg.cli.parser import build_parser

        try:
            with checked_output(), summarised_warnings():
                options = build_parser().parse_args(argv)
                command = import_module(f"cvxreg.cli.{options.command}")
                start_workers(getattr(options, "jobs", 1))
                with interrupts.allowed():
                    command.run(options)
        except (Exception, KeyboardInterrupt) as error:
            # A library may turn the interrupt into an error of its own.
            if interrupts.seen or isinstance(error, KeyboardInterrupt):
                abandon_work(error)
                say("error", "Interrupted.")
                return 130
            if isinstance(error, BrokenPipeError):  # the reader has seen enough, as `head` does
                return 141
            if os.environ.get("CVXREG_TRACEBACK"):
                raise
            say("error", describe(error))
            return 1
    return 0
