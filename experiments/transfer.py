"""Train on one instrument, learn its differences from a second on a few paired samples, and test on both."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from scipy.linalg import solve_triangular
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold

from cvxreg import AdversarialRegressor
from cvxreg.io import read_table
from cvxreg.reports import atomic_path, format_table
from cvxreg.uncertainty import Ellipsoid
from experiments import command

N_TRAIN = 100
N_PAIRS = 10
SEEDS = range(100, 120)
FOLDS = KFold(5)  # of rows that are in random order already
MOST_COMPONENTS = 20
ALPHAS = np.geomspace(1e-3, 1e3, 49)
INSTRUMENTS = ["first instrument", "second instrument"]
OFFSET_PLS = "PLS with an offset"

CoefficientPath = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # from X, y and D to a w in each column


def main(arguments: Sequence[str] | None = None) -> None:
    """Print each method's test RMSE on both instruments, and draw it split by split."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", help="a table of a sample's name, its target, and its spectrum on one instrument")
    parser.add_argument("second", help="the same samples and columns, on another instrument")
    parser.add_argument("--figure", type=Path, help="a PNG file to draw in")
    options = parser.parse_args(arguments)

    y, first, second = read_spectra(options.first, options.second)
    errors = pd.concat({seed: split_errors(y, first, second, seed) for seed in SEEDS}, names=["seed", "method"])
    print(_table(errors))
    if options.figure:
        with style.context("default"), atomic_path(options.figure) as scratch:
            _figure(errors).savefig(scratch, dpi=130, metadata={"Software": None})


def read_spectra(first_path: str, second_path: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The targets, and the spectra from each instrument."""
    first = read_table(first_path)
    second = read_table(second_path)
    if not (first.columns.equals(second.columns) and first.iloc[:, :2].equals(second.iloc[:, :2])):
        raise ValueError("The two files must have the same columns, names and targets, in the same order.")
    if len(first) <= N_TRAIN + N_PAIRS:
        raise ValueError(f"The study needs more than {N_TRAIN + N_PAIRS} samples, got {len(first)}.")
    if (first.iloc[:, 2:] == second.iloc[:, 2:]).all().any():
        raise ValueError("The two instruments must differ in every column of the spectrum.")
    return first.iloc[:, 1].to_numpy(float), first.iloc[:, 2:].to_numpy(float), second.iloc[:, 2:].to_numpy(float)


def split_errors(y: np.ndarray, first: np.ndarray, second: np.ndarray, seed: int) -> pd.DataFrame:
    """The test RMSE of each method on each instrument. The second is seen only through the unlabelled pairs."""
    train, pairs, test = np.split(np.random.default_rng(seed).permutation(len(y)), [N_TRAIN, N_TRAIN + N_PAIRS])
    D = second[pairs] - first[pairs]
    errors = {}
    for name, (w, b) in fitted_models(first[train], y[train], D).items():
        offset = D.mean(axis=0) if name == OFFSET_PLS else 0
        errors[name] = [root_mean_squared_error(y[test], X @ w + b) for X in (first[test], second[test] - offset)]
    return pd.DataFrame(errors, index=INSTRUMENTS).T


def fitted_models(X: np.ndarray, y: np.ndarray, D: np.ndarray) -> dict[str, tuple[np.ndarray, float]]:
    """Each method's w and b, from the training rows and the differences D between the instruments."""

    def adversarial(budget: Ellipsoid | np.ndarray) -> tuple[np.ndarray, float]:
        model = AdversarialRegressor(gamma=1, budget=budget).fit(X, y)
        return model.coef_, model.intercept_

    def through_the_means(w: np.ndarray) -> tuple[np.ndarray, float]:
        return w, y.mean() - X.mean(axis=0) @ w

    return {
        "ellipsoid": adversarial(Ellipsoid.from_errors(D)),
        "ridge, untuned": through_the_means(ridge_path(X, y, D, alphas=np.ones(1))[:, 0]),
        "ridge, tuned": through_the_means(tuned(ridge_path, X, y, D)),
        "whitened PLS": through_the_means(tuned(whitened_pls_path, X, y, D)),
        "box": adversarial(np.sqrt(np.mean(D**2, axis=0))),
        OFFSET_PLS: through_the_means(tuned(pls_path, X, y, D, offset=True)),
        "PLS": through_the_means(tuned(pls_path, X, y, np.zeros_like(D))),
        "constant": through_the_means(np.zeros(X.shape[1])),
    }


def tuned(path: CoefficientPath, X: np.ndarray, y: np.ndarray, D: np.ndarray, offset: bool = False) -> np.ndarray:
    """The w of least cross-validated mean r^2 + mean (w'd)^2, where each fold holds out both rows and differences d.

    That estimates the squared error on the second instrument. With `offset`, d is what the mean difference leaves.
    """
    scores = []
    for (rows, new_rows), (pairs, new_pairs) in zip(FOLDS.split(X), FOLDS.split(D), strict=True):
        W = path(X[rows], y[rows], D[pairs])
        residuals = (X[new_rows] - X[rows].mean(axis=0)) @ W + y[rows].mean() - y[new_rows, None]
        moves = (D[new_pairs] - offset * D[pairs].mean(axis=0)) @ W
        scores.append(np.mean(residuals**2, axis=0) + np.mean(moves**2, axis=0))
    return path(X, y, D)[:, np.mean(scores, axis=0).argmin()]


def pls_path(X: np.ndarray, y: np.ndarray, D: np.ndarray) -> np.ndarray:
    """Partial least squares with 1, 2, ... components, which ignores D."""
    pls = PLSRegression(min(MOST_COMPONENTS, X.shape[1]), scale=False).fit(X, y)
    return np.cumsum(pls.x_rotations_ * pls.y_loadings_, axis=1)


def whitened_pls_path(X: np.ndarray, y: np.ndarray, D: np.ndarray) -> np.ndarray:
    R = whitening(D)
    return R @ pls_path(X @ R, y, D)


def ridge_path(X: np.ndarray, y: np.ndarray, D: np.ndarray, alphas: np.ndarray = ALPHAS) -> np.ndarray:
    """The w of least mean r^2 + alpha w' S w, for each alpha."""
    R = whitening(D)
    targets = np.tile(y[:, None], len(alphas))
    return R @ Ridge(len(y) * alphas, solver="svd").fit(X @ R, targets).coef_.reshape(len(alphas), -1).T


def whitening(D: np.ndarray) -> np.ndarray:
    """R with R' S R = I, for the S of `Ellipsoid.from_errors(D)`, which never forms that matrix itself."""
    scales = np.sqrt(np.mean(D**2, axis=0))
    rows = D / scales
    unseen = []
    for i, row in enumerate(rows):
        others = np.delete(rows, i, axis=0).T
        unseen.append(row - others @ np.linalg.lstsq(others, row, rcond=None)[0])
    S = rows.T @ rows / len(rows) + np.mean(np.square(unseen)) * np.eye(len(scales))
    return solve_triangular(np.linalg.cholesky(S), np.diag(1 / scales), lower=True).T


def _table(errors: pd.DataFrame) -> str:
    second = errors[INSTRUMENTS[1]]
    rows = []
    for name, splits in errors.groupby("method", sort=False):
        cells = [f"{splits[each].mean():.2f} ± {splits[each].std():.2f}" for each in INSTRUMENTS]
        wins = (second[:, "ellipsoid"] < second[:, name]).sum()
        rows.append([name, *cells, "" if name == "ellipsoid" else str(wins)])
    caption = f"Test RMSE, as mean ± standard deviation over {len(SEEDS)} splits."
    return format_table(
        ["method", *INSTRUMENTS, "splits where the ellipsoid wins on the second"], rows, "md", caption=caption
    )


def _figure(errors: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 3.7), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, instrument in zip(panels, INSTRUMENTS, strict=True):
        for name, splits in errors[instrument].groupby("method", sort=False):
            colour = "#0072B2" if name == "ellipsoid" else "0.45"
            axes.semilogx(splits, [name] * len(splits), "o", color=colour, alpha=0.4, markersize=5)
            axes.plot(splits.mean(), name, "k|", markersize=16, markeredgewidth=1.5)
        axes.set(title=instrument, xlabel="test RMSE: a dot for each split, a bar at the mean")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.grid(axis="x", alpha=0.25)
    panels[0].invert_yaxis()
    return figure


if __name__ == "__main__":
    command.exit_on_error(main)
