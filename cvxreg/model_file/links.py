"""A loss's inverse link, which a file holds by name even where the loss itself is code."""

from typing import Any

import numpy as np
from scipy.special import expit

from cvxreg.losses.lookup import inverse_link_of
from cvxreg.losses.prediction import Link, linked

LINKS: dict[str | None, Link] = {None: None, "exp": np.exp, "logistic": expit}
_POINTS = np.sinh(np.linspace(-40, 40, 8001))  # out to 1e17, so that a link which is cut off somewhere shows it


class UnsavedLoss(str):
    """The name of a loss that was not saved, and the link through which its model predicts."""

    inverse_link: Link = None


@np.errstate(all="ignore")
def link_name(loss: Any) -> str | None:
    """The name in `LINKS` of the function that the loss's inverse link equals, but for rounding."""
    means = linked(inverse_link_of(loss), _POINTS.copy())
    for name, link in LINKS.items():  # exp(p) / (1 + exp(p)) is NaN where it overflows
        if np.all(np.isclose(means, linked(link, _POINTS), rtol=1e-12, atol=1e-15) | np.isnan(means)):
            return name
    raise ValueError(
        f"A model file holds no code, and the inverse link of {loss!r} is not the identity, exp or the logistic "
        "function, so a saved model could not predict. Fit it without saving, or pickle it in Python."
    )
