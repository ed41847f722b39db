"""The committed table and figure, and the manual."""

from unittest import mock

import numpy as np
from matplotlib.figure import Figure

from cvxreg import theory
from experiments.command import ROOT, TABLES
from experiments.theory import main

MANUAL = ROOT / "docs" / "theory.md"


def test_make_theory_regenerates_the_tables_and_draws_every_bound_above_the_truth(tmp_path):
    out = tmp_path / "new folder"
    with mock.patch.object(Figure, "savefig", autospec=True, side_effect=Figure.savefig) as savefig:
        main(["--out", str(out)])
    assert sorted(path.suffix for path in out.iterdir()) == [".csv", ".md", ".png", ".tex"]
    for name in ("theory.md", "theory.tex", "theory.csv"):
        assert (out / name).read_text(encoding="utf-8") == (TABLES / name).read_text(encoding="utf-8")

    panels = savefig.call_args.args[0].axes
    assert [len(panel.lines) for panel in panels] == [4, 4, 4, 4, 4, 2]
    for panel in panels:
        for line in panel.lines:
            assert np.all(line.get_ydata() >= (1 - 1e-9) * line.get_xdata())


def test_the_manual_names_everything_public():
    text = MANUAL.read_text(encoding="utf-8")
    assert [name for name in (*theory.__all__, *theory.counterexamples.__all__) if name not in text] == []
