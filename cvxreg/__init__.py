"""Adversarially robust regression with any convex loss."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvxreg.estimators.cross_validated import AdversarialRegressorCV, SmoothAdversarialRegressorCV
    from cvxreg.estimators.kernel import (
        AdversarialKernelRegressor,
        ConstrainedKernelRegressor,
        PenalizedKernelRegressor,
        SmoothAdversarialKernelRegressor,
    )
    from cvxreg.estimators.linear import AdversarialRegressor, SmoothAdversarialRegressor
    from cvxreg.estimators.path import regularization_path
    from cvxreg.estimators.search import PathSearchCV
    from cvxreg.intervals import conformal_interval
    from cvxreg.metrics.errors import attack, robust_loss, robust_mse, robust_scorer
    from cvxreg.model_file import load_model, load_pipeline, save_model
    from cvxreg.solvers.problem import SolverError
    from cvxreg.study import compare

__version__ = "0.3.0"

__all__ = [
    "AdversarialKernelRegressor",
    "AdversarialRegressor",
    "AdversarialRegressorCV",
    "ConstrainedKernelRegressor",
    "PathSearchCV",
    "PenalizedKernelRegressor",
    "SmoothAdversarialKernelRegressor",
    "SmoothAdversarialRegressor",
    "SmoothAdversarialRegressorCV",
    "SolverError",
    "attack",
    "compare",
    "conformal_interval",
    "load_model",
    "load_pipeline",
    "regularization_path",
    "robust_loss",
    "robust_mse",
    "robust_scorer",
    "save_model",
]

# Names are imported on first use: CVXPY and scikit-learn take a second to load, and `cvxreg --help` needs neither.
_SUBPACKAGES = ("datasets", "io", "losses", "plots", "preprocessing", "reports", "study", "theory", "uncertainty")
_MODULES = {
    "estimators.linear": ("AdversarialRegressor", "SmoothAdversarialRegressor"),
    "estimators.cross_validated": ("AdversarialRegressorCV", "SmoothAdversarialRegressorCV"),
    "estimators.kernel": (
        "AdversarialKernelRegressor",
        "ConstrainedKernelRegressor",
        "PenalizedKernelRegressor",
        "SmoothAdversarialKernelRegressor",
    ),
    "estimators.path": ("regularization_path",),
    "estimators.search": ("PathSearchCV",),
    "intervals": ("conformal_interval",),
    "metrics": ("attack", "robust_loss", "robust_mse", "robust_scorer"),
    "model_file": ("load_model", "load_pipeline", "save_model"),
    "solvers.problem": ("SolverError",),
    "study": ("compare",),
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"cvxreg.{name}")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"cvxreg.{module}"), name)
    raise AttributeError(f"module 'cvxreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
