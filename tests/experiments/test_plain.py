"""The committed Table 2, against the script that derives it without cvxreg."""

import runpy
import sys
from io import StringIO

import pandas as pd

from experiments.command import ROOT


def test_the_plain_script_prints_table_2(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        for name in [name for name in sys.modules if name.partition(".")[0] in ("cvxreg", "experiments")]:
            patch.setitem(sys.modules, name, None)  # importing it now fails
        runpy.run_path(str(ROOT / "experiments" / "plain.py"))
    table = pd.read_csv(ROOT / "tables" / "table2.csv")
    text = capsys.readouterr().out.replace("+-", "")
    printed = pd.read_csv(StringIO(text), sep=r"\s+", skiprows=1, names=table.columns)
    pd.testing.assert_frame_equal(printed[["method", "gamma"]], table[["method", "gamma"]])
    pd.testing.assert_frame_equal(printed, table, rtol=0, atol=0.001)  # the table has three decimals
