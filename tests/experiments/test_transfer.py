"""The transfer study, on simulated spectra."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from cvxreg.uncertainty import Ellipsoid
from experiments import transfer


def spectra(n=160, p=6):
    """The second instrument adds a baseline, which differs from sample to sample, and a little noise."""
    rng = np.random.default_rng(0)
    first = rng.standard_normal((n, p))
    second = first + rng.normal(5, 1, (n, 1)) + 0.05 * rng.standard_normal((n, p))
    return first @ np.linspace(-1, 1.4, p) + 0.1 * rng.standard_normal(n), first, second


def write(folder, y, *instruments):
    paths = [str(folder / f"{name}.csv") for name in ("first", "second")]
    for path, X in zip(paths, instruments, strict=True):
        table = pd.DataFrame(X, columns=600 + np.arange(X.shape[1]))
        table.insert(0, "assay", y[: len(X)])
        table.to_csv(path, index_label="tablet")
    return paths


def test_the_command_tabulates_and_draws_the_transfer(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(transfer, "SEEDS", [0, 1])
    y, first, second = spectra()
    transfer.main([*write(tmp_path, y, first, second), "--figure", str(tmp_path / "transfer.png")])
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines() if line.count("±") == 2]
    means = {name.strip(): [float(cell.split()[0]) for cell in cells] for name, *cells, _ in rows}
    wins = {row[0].strip(): row[-1].strip() for row in rows}
    assert len(means) == 8 and wins["PLS"] == "2"
    assert means["PLS"][0] < 0.2
    assert means["ellipsoid"][1] < means["PLS with an offset"][1] < means["PLS"][1]
    splits = [np.random.default_rng(seed).permutation(y) for seed in (0, 1)]
    constant = np.mean([np.sqrt(np.mean((each[110:] - each[:100].mean()) ** 2)) for each in splits])
    assert_allclose(means["constant"], constant, atol=0.005)
    assert imread(tmp_path / "transfer.png").std() > 0


def test_the_baselines_whiten_by_the_ellipsoids_own_covariance():
    _, first, second = spectra(n=10, p=15)
    D = second - first
    for v in np.random.default_rng(1).standard_normal((3, 15)):
        reach = Ellipsoid.from_errors(D).support(cp.Constant(transfer.whitening(D) @ v)).value
        assert_allclose(reach, np.linalg.norm(v))


def test_the_paths_are_ridge_and_pls():
    y, first, second = spectra(n=60)
    D = second - first  # with this many rows, S is D'D / k
    X = first - first.mean(axis=0)
    for alpha, w in zip(transfer.ALPHAS, transfer.ridge_path(first, y, D).T, strict=True):
        assert_allclose(w, np.linalg.solve(X.T @ X + alpha * D.T @ D, X.T @ y))
    for count, w in enumerate(transfer.pls_path(first, y, D).T, start=1):
        assert_allclose(w, PLSRegression(count, scale=False).fit(first, y).coef_[0])


def test_tuning_minds_the_second_instrument():
    y, first, _ = spectra()
    exact = np.linspace(-1, 1.4, 6)
    candidates = np.column_stack([exact, exact - exact.mean()])  # the second cancels a baseline, at some cost
    shift = np.full_like(first, 5)

    def choice(D, offset=False):
        return transfer.tuned(lambda *_: candidates, first, y, D, offset)

    assert_allclose(choice(0 * shift), exact)
    assert_allclose(choice(shift), candidates[:, 1])
    assert_allclose(choice(shift, offset=True), exact)


def test_one_instrument_given_twice_is_refused(tmp_path):
    y, first, _ = spectra()
    with pytest.raises(ValueError, match="must differ"):
        transfer.main(write(tmp_path, y, first, first))


@pytest.mark.parametrize(
    ("rows", "other_rows", "other_columns", "cause"),
    [(160, 150, 6, "the same"), (160, 160, 5, "the same"), (110, 110, 6, "more than 110")],
)
def test_files_that_do_not_serve_are_refused(tmp_path, rows, other_rows, other_columns, cause):
    y, first, second = spectra()
    with pytest.raises(ValueError, match=cause):
        transfer.main(write(tmp_path, y, first[:rows], second[:other_rows, :other_columns]))
