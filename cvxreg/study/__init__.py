"""Fit methods on the same splits, attack them with the same ball, and tabulate their errors.

`compare` does this for one data set and a scikit-learn splitter, and `compare_suite` for several. A `Study` declares
any other design.
"""

from cvxreg.base.rows import Rows
from cvxreg.study.comparison import Comparison
from cvxreg.study.design import Study, compare, compare_suite
from cvxreg.study.methods import AtRadius, Constant
from cvxreg.study.rows import Split
from cvxreg.study.runner import Runner
from cvxreg.study.suite import SuiteComparison
from cvxreg.study.tuning import Tuned

__all__ = [
    "AtRadius",
    "Comparison",
    "Constant",
    "Rows",
    "Runner",
    "Split",
    "Study",
    "SuiteComparison",
    "Tuned",
    "compare",
    "compare_suite",
]
