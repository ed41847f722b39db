"""Losses as the solvers and the certificate see them: one `Datafit` for each kind of loss."""

from cvxreg.base.arrays import Array
from cvxreg.datafits.base import Datafit
from cvxreg.datafits.check import check_formulas, has_kink
from cvxreg.datafits.prediction import PredictionDatafit
from cvxreg.datafits.residual import ResidualDatafit
from cvxreg.losses import Loss, PredictionLoss
from cvxreg.losses.lookup import checked_loss, is_built_in


def datafit_of(loss: str | Loss, y: Array, weights: Array) -> tuple[Datafit, Array]:
    """The datafit of an estimator's `loss`, once that is checked, and the targets that it measures residuals from."""
    loss = checked_loss(loss)
    if not isinstance(loss, PredictionLoss):
        return ResidualDatafit(loss), y
    if not is_built_in(loss):
        check_formulas(loss, y[weights > 0])
    datafit = PredictionDatafit(loss, y, weights)
    datafit.needs_cvxpy = not is_built_in(loss) and has_kink(datafit)
    if datafit.needs_cvxpy and not loss.offers("expression"):
        raise ValueError(f"{loss!r} has a kink, so only CVXPY can fit it. Define its `expression`.")
    return datafit, datafit.z
