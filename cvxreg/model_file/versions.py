"""Give a document of an earlier format version the keys that it lacks. The readers know only the current version."""

import numpy as np

from cvxreg.base.parameters import check_count
from cvxreg.estimators.kernel_matrix import kernel_matrix, rbf_gamma
from cvxreg.io.names import lookalikes
from cvxreg.model_file.schema import Section, entries, entry, matrix, numbers, texts

VERSION = 4


def upgrade(document: Section, version: int) -> None:
    """Add, in place, each later version's keys, with the values that an older file implies."""
    parameters, fitted, section = entries(document, parameters=dict, fitted=dict, preprocessing=dict | None).values()
    if version < 2 and "gammas_" in fitted:  # a search had one norm
        norm = entry(parameters, "norm")
        _add(fitted, norm_=norm, norms_=[norm] * len(entry(fitted, "gammas_", list)))
    if version < 2 and section:
        _add(section, na_values=[], case_control=None, tolerances=False, calibration=None)
    if version < 3 and "budget" in parameters:  # a linear model
        _add(parameters, bounds=None, constraints=None, penalty=None)
    if version < 3 and section:
        roles = filter(None, (entry(section, role, str | None) for role in ("target", "id", "weight")))
        _add(section, decimal=None, delimiter=None, exact_names=lookalikes([*entry(section, "columns", texts), *roles]))
    if version < 4:
        document.update(inverse_link=None, preprocessed=section is not None)
        _add(fitted, attack_=None, labels=None, scales_=None, kernel_params_=_kernel_params(parameters, fitted))
        match parameters.get("budget"):
            case {"ellipsoid": dict(ellipsoid)} if not fitted.get("feature_names_in_"):
                ellipsoid["names"] = None  # it was taken in order


def _add(section: Section, **implied: object) -> None:
    section.update(implied | section)


def _kernel_params(parameters: Section, fitted: Section) -> Section | None:
    """An RBF kernel with no gamma had 1 / p. An empty object may have lost its gamma, which |f|^2 = a'Ka tells."""
    given = entry(parameters, "kernel_params", dict | None) if "kernel" in parameters else None
    if parameters.get("kernel") != "rbf":
        return given or {}
    n_features = check_count('"n_features_in_"', entry(fitted, "n_features_in_"))
    params = (given or {}) | {"gamma": rbf_gamma(given or {}, n_features)}
    if given == {}:
        a, centres, norm = entries(
            fitted, dual_coef_=numbers(None), X_fit_=matrix(n_features), rkhs_norm_=numbers()
        ).values()
        squared_norm = a @ kernel_matrix(centres, centres, "rbf", params) @ a
        if not np.isclose(squared_norm, norm**2, rtol=1e-3, atol=1e-12 * np.abs(a).sum() ** 2):
            raise ValueError('the "gamma" of its kernel is missing')
    return params
