"""From the options to an estimator and its recipe."""

from argparse import Namespace
from typing import Any

import cvxreg
from cvxreg.cli.inputs import missing_codes, paired_errors, tolerances
from cvxreg.cli.messages import noting
from cvxreg.cli.outputs import radius_unit
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import by_column, listing, repeated
from cvxreg.losses import Loss, load_loss
from cvxreg.pipeline.recipe import Recipe
from cvxreg.preprocessing import Preprocessor
from cvxreg.uncertainty import Ellipsoid


def chosen_loss(options: Namespace) -> Loss:
    return load_loss(options.loss, **loss_parameters(options))


def loss_parameters(options: Namespace) -> dict[str, Any]:
    twice = repeated(name for name, _ in options.loss_param)
    if twice:
        raise ValueError(f"--loss-param names {listing(twice)} twice.")
    return dict(options.loss_param)


def check_tau(options: Namespace) -> None:
    if options.tau is not None and options.method != "smooth":
        raise ValueError("--tau applies only to --method smooth.")


def recipe_of(options: Namespace, data: Dataset, model: Any) -> Recipe:
    preprocessor = Preprocessor(
        categorical=data.X.select_dtypes("category").columns.tolist(),
        missing=options.missing or "refuse",
        na_values=missing_codes(options),
        standardize=options.standardize,
    )
    with noting():
        bounds = by_column(options.bounds, data.X.columns.tolist(), "bounds")
    return Recipe(preprocessor, model, **_attacker(options, data), bounds=bounds, positive=options.positive)


def _attacker(options: Namespace, data: Dataset) -> dict[str, Any]:
    """Covariates are exact unless an option names them."""
    columns = data.X.columns.tolist()
    if options.paired:
        return {"ellipsoid": Ellipsoid.from_errors(paired_errors(options, data))}
    if options.tolerance:
        return {"tolerances": tolerances(options, columns)}
    with noting():
        factors = dict.fromkeys(data.covariates, 0.0) | by_column(options.budget, columns, "budget")
    return {"factors": factors or None}


def has_measured_errors(options: Namespace) -> bool:
    """Whether the options say how large the errors are, so that gamma 1 means something."""
    return bool(options.tolerance or options.paired)


def gamma_unit(options: Namespace) -> str:
    return radius_unit(options.standardize, bool(options.tolerance), bool(options.paired))


def estimator(method: str, loss: Loss, tau: float | None, **settings: Any) -> Any:
    """A model at the `gamma` given, or a cross-validated one if `cv` is given."""
    if method == "adversarial":
        return (cvxreg.AdversarialRegressorCV if "cv" in settings else cvxreg.AdversarialRegressor)(loss, **settings)
    kind = cvxreg.SmoothAdversarialRegressorCV if "cv" in settings else cvxreg.SmoothAdversarialRegressor
    return kind(loss, tau=1.0 if tau is None else tau, **settings)


def kernel_estimator(method: str, loss: Loss, tau: float | None, **settings: Any) -> Any:
    if method == "adversarial":
        return cvxreg.AdversarialKernelRegressor(loss, **settings)
    return cvxreg.SmoothAdversarialKernelRegressor(loss, tau=1.0 if tau is None else tau, **settings)
