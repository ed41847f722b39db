"""The estimators that the tables compare, and what the tables call them."""

from typing import Any

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor
from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Lp, Pinball, Squared, SquaredEpsilonInsensitive

BUILT_IN = {
    "squared": Squared(),
    "lp": Lp(),
    "absolute": Absolute(),
    "huber": Huber(),
    "epsilon-insensitive": EpsilonInsensitive(),
    "squared-epsilon-insensitive": SquaredEpsilonInsensitive(),
    "pinball": Pinball(),
}
OBJECTIVES = {"adversarial": AdversarialRegressor, "smooth": SmoothAdversarialRegressor}

# CSV files and records use the names, and Markdown and LaTeX the labels.
LABELS = {
    "adv-sq": "ADV-SQ",
    "l2": "Smooth l2",
    "huber": "Smooth Huber",
    "adv-huber": "Adversarial Huber",
    "lasso": "Lasso",
    "ridge": "Ridge",
    "constant": "Constant",
    **{f"{objective}-{loss}": f"{objective.title()} {loss}" for loss in BUILT_IN for objective in OBJECTIVES},
}


def papers_estimators(l2_tau: float = 1.0, huber_tau: float = 1.0, **settings: Any) -> dict[str, Any]:
    """The paper's three rows. The defaults are those of its text."""
    return {
        "adv-sq": AdversarialRegressor(Squared(), **settings),
        "l2": SmoothAdversarialRegressor(Squared(), tau=l2_tau, **settings),
        "huber": SmoothAdversarialRegressor(Huber(0.2), tau=huber_tau, **settings),
    }


def every_loss() -> dict[str, Any]:
    """Each built-in loss, with its default parameters, in both objectives."""
    return {
        f"{objective}-{name}": kind(loss) for name, loss in BUILT_IN.items() for objective, kind in OBJECTIVES.items()
    }
