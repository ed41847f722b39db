import os
import shutil
import subprocess
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("make"), reason="needs make and a POSIX shell")
ROOT = Path(__file__).parents[2]


def make(*arguments, **environment):
    environment["PATH"] = os.environ["PATH"]  # and none of an outer make's variables
    return subprocess.run(["make", *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)


def dry_run(arguments, **environment):
    return make("--dry-run", "ENV=active", *arguments.split(), **environment)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("studies", name) for name in ("GAMMAS", "TAU")),
        *(("reproduce", name) for name in ("STUDY", "GRID", "DATA")),
        *(("suite", name) for name in ("MAGIC", "TAU")),
        ("theory", "METHOD"),
        ("theory", "TECATOR"),
        ("bench", "OUT"),
        ("docs", "OUT"),
    ],
)
def test_a_variable_without_effect_is_refused(target, name):
    result = dry_run(f"{target} OFFLINE=1 {name}=1")
    assert result.returncode and not result.stdout and f"make {target} does not take {name}" in result.stderr


def test_variables_reach_the_command():
    result = dry_run("reproduce OFFLINE=1 OUT=elsewhere TAU=5")
    assert not result.stderr and {"--offline", '--out="elsewhere"', '--tau="5"'} <= set(result.stdout.split())
    assert "--offline" not in dry_run("reproduce OFFLINE=false").stdout
    assert {'--study="tuned"', '--seeds="0,1"'} <= set(dry_run("studies STUDY=tuned SEEDS=0,1").stdout.split())
    suite = dry_run("suite GRID=c=1,2 DATA=mine SEEDS=0").stdout.split()
    assert {'--grid="c=1,2"', '--data="mine"', '--seeds="0"'} <= set(suite)
    assert '--loss="huber"' in dry_run("theory LOSS=huber").stdout.split()
    assert '--concrete="c"' in dry_run("bench CONCRETE=c").stdout.split()
    assert {'--tecator="a"', '--tablets="b"'} <= set(dry_run("bench TECATOR=a TABLETS=b").stdout.split())


def test_a_variable_in_the_environment_is_not_ignored_in_silence():
    result = dry_run("reproduce OFFLINE=1", TAU="5")
    assert "TAU in the environment is ignored" in result.stderr and "--tau" not in result.stdout


def test_a_list_of_losses_reaches_the_command_as_it_was_written():
    losses = 'my file.py:Linex(a=0.5, note="`x`\\n"),huber(delta=1)'
    for target in ("reproduce", "studies", "suite"):
        command = make("--dry-run", "ENV=active", target, f"LOSS={losses}", "METHOD=both").stdout
        echoed = subprocess.run(["sh", "-c", f"printf '%s\\n' {command}"], capture_output=True, text=True)
        assert echoed.stdout.splitlines()[-2:] == [f"--loss={losses}", "--method=both"]


@pytest.mark.parametrize("interpreter", ["{folder}/python", "env STAND_IN=1 {plain}"])
def test_spaces_in_the_interpreter_and_the_environment(tmp_path, interpreter):
    """A stand-in for Python logs its arguments, and makes an environment by copying itself."""
    folder = tmp_path / "my tools"
    folder.mkdir()
    (folder / "python").write_text(
        f'#!/bin/sh\necho "$2" >> "{tmp_path}/log"\n'
        'if [ "$2" = venv ]; then mkdir -p "$3/bin"; cp "$0" "$3/bin/python"; cp "$0" "$3/bin/pip"; fi\n'
    )
    (folder / "python").chmod(0o755)
    (tmp_path / "plain").symlink_to(folder / "python")
    variables = f"PYTHON={interpreter.format(folder=folder, plain=tmp_path / 'plain')}", f"VENV={tmp_path}/my env"
    for _ in range(2):
        assert make("reproduce", *variables).returncode == 0
    os.utime(tmp_path / "my env" / ".has-core", (0, 0))  # as if the pins had changed since
    assert make("reproduce", *variables).returncode == 0
    steps = [step for step in (tmp_path / "log").read_text().splitlines() if not step.startswith("import sys")]
    install, run = ["pip", "compileall"], "experiments.reproduce"
    assert steps == ["venv", *install, run, run, *install, run]


@pytest.mark.parametrize(
    ("platform", "machine", "newest"),
    [("darwin", "x86_64", "3.2.8"), ("darwin", "arm64", "9"), ("linux", "x86_64", "9")],
)
def test_each_platform_has_one_pin_of_scs_and_an_intel_mac_one_with_a_wheel(platform, machine, newest):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line.startswith("scs==")]
    here = {"sys_platform": platform, "platform_machine": machine}
    ((pin,),) = [pin.specifier for pin in pins if pin.marker is None or pin.marker.evaluate(here)]
    assert Version(pin.version) <= Version(newest)


def test_the_readme_gives_the_commands_that_make_runs():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert dry_run("reproduce OFFLINE=1").stdout.strip() in readme
    assert "python -m pytest" in readme
