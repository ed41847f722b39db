"""Users' tables and PLINK files, as DataFrames.

What a reader skips or recodes is logged at INFO on the logger ``"cvxreg.io"``. What it cannot read beyond doubt raises
a ValueError, which names in backticks any parameter that would settle the doubt.
"""

from cvxreg.io.formats import read_table
from cvxreg.io.plink import read_plink
from cvxreg.io.samples import match_samples

__all__ = ["match_samples", "read_plink", "read_table"]
