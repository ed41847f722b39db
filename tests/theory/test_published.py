"""The committed table and figure, and the manual."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from cvxreg import theory
from cvxreg.losses import Absolute, Huber, Lp
from experiments import command
from experiments import theory as experiment
from experiments.command import ROOT, TABLES
from experiments.theory import main

MANUAL = ROOT / "docs" / "theory.md"
QUARTIC = """
from cvxreg.losses import Huber

class Quartic(Huber):  # a new formula, which Theorem 7 is not about
    def expression(self, residual):
        return residual**4
"""


def test_make_theory_regenerates_the_tables_and_draws_every_bound_above_the_truth(tmp_path):
    out = tmp_path / "new folder"
    with mock.patch.object(Figure, "savefig", autospec=True, side_effect=Figure.savefig) as savefig:
        main(["--out", str(out)])
    assert sorted(path.suffix for path in out.iterdir()) == [".csv", ".md", ".png", ".tex"]
    for name in ("theory.md", "theory.tex", "theory.csv"):
        assert (out / name).read_text(encoding="utf-8") == (TABLES / name).read_text(encoding="utf-8")

    panels = savefig.call_args.args[0].axes
    assert [len(panel.lines) for panel in panels] == [5, 5, 5, 5, 5, 3]
    for panel in panels:
        for line in panel.lines:
            slack = 2e-3 if line.get_label() == "best of any shape" else 1e-9  # that one is for the thinned noise
            assert np.all(line.get_ydata() >= (1 - slack) * line.get_xdata())


@pytest.fixture
def quick(monkeypatch, tmp_path):
    monkeypatch.setattr(command, "TABLES", tmp_path / "tables")
    monkeypatch.setattr(command, "RECORDS", tmp_path / "records")
    monkeypatch.setattr(experiment, "LOSSES", [Huber(0.2), Absolute(), Lp(1.5)])
    for noises in (experiment.NOISES, experiment.THINNED):
        monkeypatch.setitem(noises, "uniform", np.linspace(-0.5, 0.5, 21))


def test_added_losses_join_the_table_and_the_figure_but_not_the_committed_ones(quick, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(QUARTIC)
    with mock.patch.object(Figure, "savefig", autospec=True, side_effect=lambda _, path, **__: path.touch()) as savefig:
        main([f"--loss={tmp_path / 'mine.py'}:Quartic,lp(p=1)"])
    assert [panel.get_title() for panel in savefig.call_args.args[0].axes[3:]] == ["Quartic(delta=0.2)", "Lp(p=1)"]
    assert not command.TABLES.exists()
    table = pd.read_csv(command.RECORDS / "overrides" / "theory.csv", index_col=["noise", "loss"])
    quartic = table.loc["none", "Quartic(delta=0.2)"]
    assert (quartic.printed, quartic.best_linear, quartic["best_at_0.01"]) == (np.inf, np.inf, 0.1)
    assert table.loc["two-point", "Lp(p=1)"].printed_fails
    assert capsys.readouterr().out.endswith("uniform: yes, two-point: no, none: yes.\n")
    lines = (command.RECORDS / "overrides" / "theory.md").read_text(encoding="utf-8").splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:6]] for line in lines]
    assert ["none", "Quartic(delta=0.2)", "none is printed", "none is proved", "none exists"] in cells  # sqrt(t) holds
    assert ["two-point", "Huber(delta=0.2)", "none is printed", "none exists", "none exists"] in cells  # Theorem 9


def test_an_asymmetric_loss_is_refused_and_writes_nothing(quick, tmp_path):
    with pytest.raises(ValueError, match="not symmetric"):
        main(["--loss=pinball(0.9)", f"--out={tmp_path / 'out'}"])
    assert not (tmp_path / "out").exists()


def test_the_manual_names_everything_public():
    text = MANUAL.read_text(encoding="utf-8")
    assert [name for name in (*theory.__all__, *theory.counterexamples.__all__) if name not in text] == []
