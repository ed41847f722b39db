"""The command as a process: a standard output that fails, and Ctrl-C."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full, ulimit and process groups"),
]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONUNBUFFERED": "1"}


def shell(line):
    command = ["bash", "-c", f'cvxreg() {{ "$0" -m cvxreg "$@"; }}; {line}', sys.executable]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)


def test_a_write_that_is_cut_short_is_an_error(cli, field):
    cli("fit field.csv --target crop --id plot --gamma 0.1 -o m.json")
    # As on a disk that fills, the first write takes part of the text, and only a second one fails.
    result = shell("ulimit -f 1; cvxreg predict m.json field.csv > out.csv")
    assert Path("out.csv").stat().st_size == 1024
    assert (result.returncode, result.stderr) == (1, "error: standard output: File too large.\n")


@pytest.mark.parametrize(("place", "cause"), [("> /dev/full", "No space left on device"), (">&-", "It is closed")])
def test_a_full_or_closed_output_gives_one_line(place, cause):
    result = shell(f"cvxreg --help {place}")
    assert (result.returncode, result.stderr) == (1, f"error: standard output: {cause}.\n")


def test_ctrl_c_during_imports_gives_one_line(tmp_path):
    # What NumPy's own import makes of a KeyboardInterrupt. The command's module is replaced, to be quick and exact.
    (tmp_path / "slow.py").write_text(
        "import signal\ntry:\n    signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt:\n    raise ImportError('the C extensions failed')\n"
    )
    script = (
        "import importlib, sys, cvxreg.cli as cli; cli.import_module = lambda _: importlib.import_module('slow');"
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"  # a background job ignores it
        "sys.argv[1:] = ['predict', 'm.json', 'd.csv']; sys.exit(cli.main())"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=ENVIRONMENT, capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"error: Interrupted.\n")


def test_ctrl_c_again_and_again_with_jobs_gives_one_line(cli, field):
    words = [
        "-m",
        "cvxreg",
        "fit",
        "field.csv",
        "--target",
        "crop",
        "--id",
        "plot",
        "--jobs",
        "2",
        "--folds",
        "40",
        "-o",
        "m.json",
    ]
    with subprocess.Popen(
        [sys.executable, *words],
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job starts with it ignored
    ) as process:
        process.stderr.read(len("\rCross-validating"))
        time.sleep(0.1)  # tqdm shows its bar before its constructor ends, and complains if that is cut short
        while process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            time.sleep(0.02)
        said = re.sub(r"\r?Cross-validating|:? +\d+.*?\]|\s+", "", process.stderr.read().decode())  # but for the bar
    assert (process.returncode, said) == (130, "error:Interrupted.") and not Path("m.json").exists()
