"""Bring a document of an earlier format version up to the current one, a version at a time.

A new key gets, in the last step, the value that older files imply. The readers then know only the current version.
"""

import numpy as np

from cvxreg.base.parameters import check_count
from cvxreg.base.schema import Section, entry, numbers, texts
from cvxreg.estimators.kernel_matrix import kernel_matrix, rbf_gamma
from cvxreg.io.names import lookalikes
from cvxreg.model_file.values import matrix


def upgraded(document: Section, version: int) -> Section:
    for step in _STEPS[version - 1 :]:
        document = step(document)
    return document


def _to_version_2(document: Section) -> Section:
    fitted = entry(document, "fitted", dict)
    if "gammas_" in fitted:  # a search had one norm
        norm = entry(entry(document, "parameters", dict), "norm", object)
        norms = {"norm_": norm, "norms_": [norm] * len(entry(fitted, "gammas_", list))}
        document = document | {"fitted": norms | fitted}
    added: Section = {"na_values": [], "case_control": None, "tolerances": False, "calibration": None}
    return _with_preprocessing(document, added)


def _to_version_3(document: Section) -> Section:
    parameters = entry(document, "parameters", dict)
    if "budget" in parameters:  # a linear model
        document = document | {"parameters": dict.fromkeys(("bounds", "constraints", "penalty")) | parameters}
    names = []
    section = entry(document, "preprocessing", dict | None)
    if section is not None:
        roles = [entry(section, role, str | None) for role in ("target", "id", "weight")]
        names = [*entry(section, "columns", texts), *filter(None, roles)]
    return _with_preprocessing(document, {"decimal": None, "delimiter": None, "exact_names": lookalikes(names)})


def _to_version_4(document: Section) -> Section:
    parameters, fitted = entry(document, "parameters", dict), entry(document, "fitted", dict)
    added: Section = {"attack_": None, "labels": None}
    if "kernel" in parameters:
        added["kernel_params_"] = _kernel_params(parameters, fitted)
    else:
        added["scales_"] = None
    budget = parameters.get("budget")
    if isinstance(budget, dict) and isinstance(budget.get("ellipsoid"), dict) and not fitted.get("feature_names_in_"):
        parameters = parameters | {"budget": {"ellipsoid": budget["ellipsoid"] | {"names": None}}}  # taken in order
    implied = {"inverse_link": None, "preprocessed": document.get("preprocessing") is not None}
    return document | implied | {"parameters": parameters, "fitted": added | fitted}


def _kernel_params(parameters: Section, fitted: Section) -> Section:
    """An RBF kernel with no gamma had 1 / p. An empty object may have lost its gamma, which |f|^2 = a'Ka tells."""
    given = entry(parameters, "kernel_params", dict | None)
    if parameters["kernel"] != "rbf":
        return given or {}
    n_features = check_count('"n_features_in_"', entry(fitted, "n_features_in_", int))
    params = (given or {}) | {"gamma": rbf_gamma(given or {}, n_features)}
    if given == {}:
        a = entry(fitted, "dual_coef_", numbers(None))
        centres = entry(fitted, "X_fit_", matrix(n_features))
        squared_norm = a @ kernel_matrix(centres, centres, "rbf", params) @ a
        rounding = 1e-12 * np.abs(a).sum() ** 2
        if not np.isclose(squared_norm, entry(fitted, "rkhs_norm_", numbers()) ** 2, rtol=1e-3, atol=rounding):
            raise ValueError('the "gamma" of its kernel is missing')
    return params


def _with_preprocessing(document: Section, added: Section) -> Section:
    section = entry(document, "preprocessing", dict | None)
    if section is None:
        return document
    return document | {"preprocessing": added | section}


_STEPS = (_to_version_2, _to_version_3, _to_version_4)
VERSION = len(_STEPS) + 1
