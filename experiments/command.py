"""What `make reproduce`, `make studies` and `make suite` share: their options, and how they end."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from joblib import cpu_count

import experiments
from cvxreg.study import Runner

ROOT = Path(__file__).resolve().parents[1]
TABLES = ROOT / "tables"
RECORDS = ROOT / "records"
_DEFAULT_JOBS = 4  # at most: on the whole genome each process holds its own split


def shared_options(description: str | None) -> argparse.ArgumentParser:
    """The options for data, output and workers. Each is the make variable of the same name."""
    parser = runner_options(description)
    parser.add_argument("--offline", action="store_true", help="use simulated wheat and do not download")
    parser.add_argument("--magic", help="BASIC_GWAS.tar.gz, or a folder that holds it or its contents")
    return parser


def runner_options(description: str | None) -> argparse.ArgumentParser:
    """Those for output and workers alone."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=user_path, help="write here instead of tables/")
    parser.add_argument("--jobs", type=job_count, default=min(cpu_count(), _DEFAULT_JOBS), help="-1 for every core")
    parser.add_argument("--scheduler", help="the address of a Dask scheduler, whose workers then replace --jobs")
    return parser


def user_path(text: str) -> Path:
    """Make quotes a path, so the shell does not expand its ~."""
    return Path(text).expanduser()


def job_count(text: str) -> int:
    """A number of processes."""
    if text != "-1" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a positive integer, or -1 for every core; got {text!r}")
    return int(text)


def output_folder(out: Path | None, overridden: bool) -> Path:
    """Where the tables go. A run that changes a study, or makes only a part, must not replace the committed ones."""
    if out is None:
        return RECORDS / "overrides" if overridden else TABLES
    if overridden and _same_folder(out.resolve(), TABLES.resolve()):
        raise ValueError("A run with overrides does not replace the committed tables. Choose another OUT.")
    return out


def _same_folder(one: Path, other: Path) -> bool:
    # Where file names ignore case, only the file system can tell.
    return one.samefile(other) if one.exists() and other.exists() else one == other


def runner_for(out: Path, options: argparse.Namespace) -> Runner:
    """Make the folder `out`, and a runner whose records go with it."""
    out.mkdir(parents=True, exist_ok=True)
    folder = RECORDS if out == TABLES else out / "records"
    return Runner(
        folder, n_jobs=options.jobs, scheduler=options.scheduler, progress=True, strict=True, ship=[experiments]
    )


def exit_on_error(main: Callable[[], None]) -> None:
    """Run `main`, and end with a message in place of a traceback when the input or a solve is at fault."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        main()
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to resume.", file=sys.stderr)
        sys.exit(130)
