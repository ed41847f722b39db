import io
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cvxreg.cli import main
from cvxreg.pipeline import comparison


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder. With `fails`, return its one line of error, which `notes` may precede."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False, notes=False):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if fails:
            assert status and not out
            err = re.sub(r"(?m)^note: .*\n", "", err) if notes else err
            assert err.startswith("error: ") and err.count("\n") == 1 and "Unexpected" not in err, err
            return err
        assert status == 0 and "warning:" not in err, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def field(tmp_path):
    """A table whose columns have very different scales, also saved as field.csv."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal([500, 0.2, 15], [120, 0.05, 3], (40, 3)), columns=["rain", "nitrogen", "heat"])
    table["crop"] = 0.01 * table.rain + 30 * table.nitrogen + rng.normal(0, 0.5, 40)
    table.insert(0, "plot", [f"{k:03}" for k in range(40)])
    table.to_csv(tmp_path / "field.csv", index=False)
    return table


@pytest.fixture
def predict(cli):
    """The predictions of m.json for a file, or for the text of new.csv."""

    def run(data, options=""):
        if "\n" in data:
            Path("new.csv").write_text(data)
            data = "new.csv"
        return list(pd.read_csv(io.StringIO(cli(f"predict m.json {data} {options}").out)).prediction)

    return run


@pytest.fixture
def few_methods(monkeypatch):
    """Let `compare` tune only ADV-SQ and ridge, to be quick."""
    monkeypatch.setattr(comparison, "_PAPER", {"ADV-SQ": comparison._PAPER["ADV-SQ"]})
    monkeypatch.setattr(comparison, "_BASELINES", {"ridge (CV)": comparison._BASELINES["ridge (CV)"]})
