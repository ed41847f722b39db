"""An archive is held against the fifty real labels of Table 1."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from cvxreg.datasets import magic
from cvxreg.study import Rows
from experiments import claims, command, reproduce
from experiments.paper import against_reference
from tests.datasets.magic_files import PHENOTYPES, archive, phenotypes, population

REAL = command.ROOT.parent / "shared" / "data" / "ribeiro" / "magic_test_labels.csv"
FIFTY = train_test_split(np.arange(504), test_size=50, random_state=0)[1]


def completed(lines, scores):
    """504 z-scores that have these `scores` on these `lines`."""
    z = np.full(504, -scores.sum() / 454)
    z[lines] = scores
    others = np.setdiff1d(np.arange(504), lines)
    noise = np.random.default_rng(0).normal(size=454)
    noise -= noise.mean()
    z[others] += noise * np.sqrt((504 - z @ z) / (noise @ noise))
    return z


@pytest.mark.skipif(not REAL.exists(), reason="the real labels are absent")
def test_the_reference_is_that_of_the_real_labels():
    labels = pd.read_csv(REAL)
    assert labels.line_index.tolist() == FIFTY.tolist()
    z = completed(FIFTY, labels.het2_z_all504.to_numpy())
    assert "which agrees with" in against_reference(Rows(np.zeros((504, 1)), z))


@pytest.mark.parametrize(
    ("shift", "says", "verdict"), [(0, "0.9704, which agrees", "Not reproduced"), (1, "does NOT agree", "Not checked")]
)
def test_the_caption_says_whether_an_archive_agrees(server, tmp_path, monkeypatch, few_features, shift, says, verdict):
    scores = np.linspace(-1, 1.2, 50)
    z = completed(FIFTY, scores * np.sqrt(0.9704 / np.mean(scores**2)))
    members, X, _ = population(504, 40)
    members[PHENOTYPES] = phenotypes([f"A{line}" for line in range(504)], np.roll(70 + 10 * z, shift))
    monkeypatch.setattr(magic, "_SHAPE", X.shape)
    server.body = archive(members)
    out = tmp_path / "out"
    reproduce.main(["--gammas=0.01", "--seeds=3", "--jobs=1", f"--out={out}"])
    for style in ("md", "tex"):
        text = (out / f"table1.{style}").read_text(encoding="utf-8")
        assert says in text
        assert "Ribeiro" in text

    assert claims.table_1(claims.Tables(out, ["table1"])).verdict == verdict
