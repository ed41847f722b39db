"""The two data sets, and the ways in which a seed turns each into training and test rows."""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale

from cvxreg.datasets import load_magic, simulate_magic
from cvxreg.study import Rows, Split

N_FEATURES = 200
PUBLISHED_ROWS = 60  # the published tables keep only the first rows of each split
DIABETES_TEST_ROWS = 100
MAGIC_TEST_ROWS = 252
OUTLIER_SHARE = 0.1
OUTLIER_SIZE = 10.0  # in standard deviations of the clean labels


def diabetes() -> Rows:
    """The 442 patients of Efron et al. (2004), as shipped with scikit-learn."""
    return Rows(*load_diabetes(return_X_y=True))


def wheat(path: str | None, offline: bool) -> tuple[Rows, bool]:
    """The wheat lines, z-scored over all lines, and whether they are simulated. A given path never falls back."""
    if path is not None:
        return _z_scored(*load_magic(path)), False
    try:
        if not offline:
            return _z_scored(*load_magic()), False
    except ConnectionError as error:
        print(error, file=sys.stderr)
    print(
        "Using SIMULATED wheat in place of the Diverse MAGIC data. For the real table, run this again online and "
        "without OFFLINE=1, or with MAGIC=path/to/BASIC_GWAS.tar.gz (docs/protocol.md has the address).",
        file=sys.stderr,
    )
    return _z_scored(*simulate_magic()), True


def published_diabetes(data: Rows, seed: int) -> Split:
    """One fixed split, each side z-scored by itself. The seed draws only the random Fourier features."""
    split = _each_side(_split(data, DIABETES_TEST_ROWS, seed=0), lambda side: Rows(scale(side.X), scale(side.y)))
    return _each_side(fourier_features(split, seed), _first_rows)


def published_wheat(data: Rows, seed: int) -> Split:
    """One fixed split. The seed draws only the SNPs."""
    chosen = np.random.RandomState(seed).permutation(np.arange(data.X.shape[1]) < N_FEATURES)
    return _each_side(_split(Rows(data.X[:, chosen], data.y), MAGIC_TEST_ROWS, seed=0), _first_rows)


def whole_diabetes(data: Rows, seed: int) -> Split:
    """All rows, z-scored by the training side. The seed draws the split and the features."""
    split = _split(data, DIABETES_TEST_ROWS, seed)
    scaler = StandardScaler().fit(split.train.X)
    labels = split.train.y
    scaled = _each_side(split, lambda side: Rows(scaler.transform(side.X), (side.y - labels.mean()) / labels.std()))
    return fourier_features(scaled, seed)


def corrupted_diabetes(data: Rows, seed: int) -> Split:
    """`whole_diabetes` with outliers."""
    return with_outliers(whole_diabetes(data, seed), seed)


def with_outliers(split: Split, seed: int) -> Split:
    """A share of the standardised training labels moves far up or down. The test labels stay clean."""
    y = split.train.y.copy()
    rng = np.random.default_rng(seed)
    outliers = rng.choice(len(y), round(OUTLIER_SHARE * len(y)), replace=False)
    y[outliers] += OUTLIER_SIZE * rng.choice([-1, 1], len(outliers))
    return Split(Rows(split.train.X, y), split.test)


def whole_wheat(data: Rows, seed: int) -> Split:
    """All lines and all SNPs. The seed draws the split, and seed 0 gives the published one."""
    return _split(data, MAGIC_TEST_ROWS, seed)


def _z_scored(X: NDArray[np.float64], y: NDArray[np.float64]) -> Rows:
    X -= X.mean(axis=0)  # in place: X takes 222 MB
    spread = X.std(axis=0)
    X /= np.where(spread > 0, spread, 1)
    return Rows(X, scale(y))


def _split(data: Rows, test_rows: int, seed: int) -> Split:
    train, test = train_test_split(np.arange(len(data.y)), test_size=test_rows, random_state=seed)
    return Split(data.take(train), data.take(test))


def _each_side(split: Split, change: Callable[[Rows], Rows]) -> Split:
    return replace(split, train=change(split.train), test=change(split.test))


def _first_rows(side: Rows) -> Rows:
    return side.take(slice(PUBLISHED_ROWS))


def fourier_features(split: Split, seed: int, width: float = 0.1) -> Split:
    """Random features of the kernel exp(-width |x - x'|^2). The paper's width is one over Diabetes's ten columns."""
    features = RBFSampler(n_components=N_FEATURES, gamma=width, random_state=seed).fit(split.train.X)
    return _each_side(split, lambda side: Rows(features.transform(side.X), side.y))
