"""A simulated stand-in for the Diverse MAGIC wheat population."""

import numpy as np

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_count

_FOUNDERS = 16
_CHROMOSOMES = 21
_CROSSOVERS = 8  # per chromosome, over all generations of crossing and selfing
_BLOCK = 20  # neighbouring SNPs that share their ancestry among the founders
_CAUSAL_SNPS = 100
_HERITABILITY = 0.7


def simulate_magic(n_lines: int = 504, n_snps: int = 55067, *, seed: int = 0) -> tuple[Array, Array]:
    """Genotypes X (lines x SNPs) and a polygenic trait y of a simulated 16-founder population.

    Each line is an inbred mosaic of the founders, so calls are 0 or 2 and nearby SNPs are correlated. The trait is
    y = sqrt(0.7) g + sqrt(0.3) e, where g is the standardised effect of 100 random SNPs and e is standard normal.

    Parameters
    ----------
    n_lines, n_snps : int
        The size, by default that of the real population.
    seed : int, default 0
        The same seed gives the same population.

    Returns
    -------
    X : array of shape (n_lines, n_snps)
        Allele counts.
    y : array of shape (n_lines,)
        The trait.

    Examples
    --------
    >>> from cvxreg.datasets import simulate_magic
    >>> X, y = simulate_magic(20, 300)
    >>> X.shape, sorted(set(X.ravel().tolist()))
    ((20, 300), [0.0, 2.0])
    """
    shape = check_count("n_lines", n_lines), check_count("n_snps", n_snps)
    rng = np.random.default_rng(seed)
    haplotypes = _founder_haplotypes(n_snps, rng)
    X = np.empty(shape)
    for line in X:
        line[:] = 2 * haplotypes[_mosaic(n_snps, rng), np.arange(n_snps)]
    return X, _trait(X, rng)


def _founder_haplotypes(n_snps: int, rng: np.random.Generator) -> np.ndarray:
    """Founders x SNPs. The one to eight founders of lowest score carry the minor allele; blocks share most of it."""
    shared = rng.standard_normal((_FOUNDERS, n_snps // _BLOCK + 1)).repeat(_BLOCK, axis=1)[:, :n_snps]
    score = shared + 0.5 * rng.standard_normal(shared.shape)
    carriers = rng.integers(1, _FOUNDERS // 2, n_snps, endpoint=True)
    return score.argsort(axis=0).argsort(axis=0) < carriers


def _mosaic(n_snps: int, rng: np.random.Generator) -> np.ndarray:
    """The founder from which one line inherits each SNP. It is drawn anew at each crossover and chromosome."""
    crossovers = rng.integers(n_snps, size=rng.poisson(_CROSSOVERS * _CHROMOSOMES))
    ends = np.union1d(crossovers, np.arange(_CHROMOSOMES + 1) * n_snps // _CHROMOSOMES)
    return rng.integers(_FOUNDERS, size=len(ends) - 1).repeat(np.diff(ends))


def _trait(X: Array, rng: np.random.Generator) -> Array:
    causal = rng.choice(X.shape[1], min(_CAUSAL_SNPS, X.shape[1]), replace=False)
    genetic = X[:, causal] @ rng.standard_normal(len(causal))
    genetic = (genetic - genetic.mean()) / (genetic.std() or 1.0)
    return np.sqrt(_HERITABILITY) * genetic + np.sqrt(1 - _HERITABILITY) * rng.standard_normal(len(X))
