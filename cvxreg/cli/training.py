"""From the options to a preprocessor, an estimator and the attacker's ball."""

from argparse import Namespace
from typing import Any

import cvxreg
from cvxreg.cli.inputs import missing_codes, tolerances
from cvxreg.cli.messages import noting
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import by_column, listing, repeated
from cvxreg.losses import Loss, load_loss
from cvxreg.preprocessing import Preprocessor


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


def preprocessor(options: Namespace, data: Dataset) -> Preprocessor:
    return Preprocessor(
        categorical=data.X.select_dtypes("category").columns.tolist(),
        missing=options.missing or "refuse",
        na_values=missing_codes(options),
        standardize=options.standardize,
    )


def ball(options: Namespace, data: Dataset) -> dict[str, dict[str, float] | None]:
    """The arguments of `Preprocessor.budget`. Covariates are exact unless an option names them."""
    columns = data.X.columns.tolist()
    if options.tolerance:
        return {"factors": None, "tolerances": tolerances(options, columns)}
    with noting():
        factors = dict.fromkeys(data.covariates, 0.0) | by_column(options.budget, columns, "budget")
    return {"factors": factors or None, "tolerances": None}


def estimator(method: str, loss: Loss, tau: float | None, **settings: Any) -> Any:
    """A model at the `gamma` given, or a cross-validated one if `cv` is given."""
    if method == "adversarial":
        return (cvxreg.AdversarialRegressorCV if "cv" in settings else cvxreg.AdversarialRegressor)(loss, **settings)
    kind = cvxreg.SmoothAdversarialRegressorCV if "cv" in settings else cvxreg.SmoothAdversarialRegressor
    return kind(loss, tau=1.0 if tau is None else tau, **settings)
