"""The benchmark's data. All of it is simulated. X is standardised, and in column order, which spares skglm a copy."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize, scale

from cvxreg.datasets import simulate_magic

Data = tuple[Any, np.ndarray]


@lru_cache(1)
def magic(n: int = 454, p: int = 55067, seed: int = 0) -> Data:
    """The package's stand-in for the MAGIC wheat."""
    X, y = simulate_magic(n, p, seed=seed)
    return np.asfortranarray(scale(X)), scale(y)


@lru_cache(1)
def mosaic(n: int = 454, p: int = 55067, seed: int = 0) -> Data:
    """Inbred lines from 16 founders, with long linkage blocks, 1% of calls flipped and 30 causal variants."""
    rng = np.random.default_rng(seed)
    X = scale(mosaic_calls(n, p, rng).astype(float), copy=False)
    return X, trait(X, rng)


def trait(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of its variance comes from 30 of the variants, and half is noise."""
    causal = rng.choice(X.shape[1], 30, replace=False)
    return scale(scale(scale(X[:, causal].astype(float)) @ rng.standard_normal(30)) + rng.standard_normal(len(X)))


def mosaic_calls(n: int, p: int, rng: np.random.Generator) -> np.ndarray:
    """Each line copies one founder at a time, and draws a new one every 200 variants on average."""
    calls = np.empty((n, p), dtype=bool, order="F")
    founder = rng.integers(16, size=n)
    for j in range(p):
        switching = rng.random(n) < 1 / 200
        founder[switching] = rng.integers(16, size=switching.sum())
        alleles = rng.permutation(16) < rng.integers(2, 9)
        calls[:, j] = alleles[founder] ^ (rng.random(n) < 0.01)
    return calls


@lru_cache(1)
def text(n: int = 20_000, p: int = 50_000, seed: int = 0) -> Data:
    """Rows of unit length with 100 words each, drawn by Zipf's law. A tenth of the columns matter."""
    rng = np.random.default_rng(seed)
    frequencies = 1 / (10 + np.arange(p))
    words = rng.choice(p, size=100 * n, p=frequencies / frequencies.sum())
    rows = np.repeat(np.arange(n), 100)
    X = normalize(sparse.csr_matrix((rng.exponential(size=100 * n), (rows, words)), shape=(n, p))).tocsc()
    coef = rng.standard_normal(p) * (rng.random(p) < 0.1)
    return X, scale(scale(X @ coef) + 0.5 * rng.standard_normal(n))


@lru_cache(2)
def tall(n: int, p: int = 50) -> Data:
    """Gaussian features, half of which matter, and noise of a third of y's variance."""
    coef = np.random.default_rng(0).standard_normal(p) * (np.arange(p) % 2)
    rng = np.random.default_rng(1)
    X = rng.standard_normal((p, n)).T
    return X, scale(scale(X @ coef) + np.sqrt(0.5) * rng.standard_normal(n))


def spectra(n: int, p: int, noise: float) -> Data:
    """Mixtures of 20 broad bands, each half as variable as the one before, on a shifting baseline. y is the third."""
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, p) - rng.random((20, 1))) / 0.1) ** 2))
    amounts = rng.standard_normal((n, 20)) / 2.0 ** np.arange(20)
    X = amounts @ bands + rng.standard_normal((n, 1)) + noise * rng.standard_normal((n, p))
    return np.asfortranarray(scale(X)), scale(scale(amounts[:, 2]) + 0.15 * rng.standard_normal(n))


def errors(k: int, p: int) -> np.ndarray:
    """What a second instrument adds to k rows: one shift for all, three patterns in varying amounts, and noise."""
    rng = np.random.default_rng(0)
    amounts = np.column_stack([np.ones(k), rng.standard_normal((k, 3)) / 2])
    return amounts @ rng.standard_normal((4, p)) + 0.1 * rng.standard_normal((k, p))


def curved(n: int) -> Data:
    """Ten Gaussian features, and a target that is not linear in them."""
    X = np.random.default_rng(0).standard_normal((n, 10))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.3 * np.random.default_rng(1).standard_normal(n)
