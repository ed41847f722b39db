"""`python -m experiments.bench.bed FILE.bed ROWS COLUMNS` writes simulated genotypes, with a phenotype in the .fam."""

import sys

import numpy as np
from bed_reader import to_bed

from experiments.bench.simulations import mosaic_calls, trait

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    calls = mosaic_calls(int(sys.argv[2]), int(sys.argv[3]), rng)
    alleles = {"allele_1": ["A"] * calls.shape[1], "allele_2": ["G"] * calls.shape[1]}
    to_bed(sys.argv[1], 2 * calls.view(np.int8), {"pheno": trait(calls, rng).round(6).astype(str), **alleles})
