"""The layout of a model file, which docs/model-files.md describes."""

import copy
import json
import warnings
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

import cvxreg
from cvxreg.base.parameters import check_count, check_number
from cvxreg.estimators.conditions import checked_bounds
from cvxreg.estimators.rbf_kernel import rbf_gamma
from cvxreg.model_file.preprocessing import put_in_order
from cvxreg.model_file.values import (
    decode_parameter,
    encode_parameter,
    entry,
    finite_array,
    finite_number,
    matrix,
    plain,
    texts,
)
from cvxreg.model_file.versions import VERSION, upgraded
from cvxreg.reports import atomic_path
from cvxreg.uncertainty.budget import is_unsaved, region_of

FORMAT = "cvxreg-model"
_RECORD = ("n_features_in_", "intercept_", "objective_", "duality_gap_", "solver_", "n_iter_", "attack_")
_LINEAR = ("gamma_", "coef_", "scales_")
_CROSS_VALIDATED = (*_LINEAR, "norm_", "gammas_", "norms_", "cv_scores_")
_ENCODED = ("duality_gap_", "norm_", "norms_", "attack_", "kernel_params_")  # may hold infinity or a set
_KERNEL = ("kernel_params_", "rkhs_norm_", "dual_coef_", "X_fit_")
_ATTRIBUTES = {
    "AdversarialRegressor": _LINEAR,
    "SmoothAdversarialRegressor": _LINEAR,
    "AdversarialRegressorCV": _CROSS_VALIDATED,
    "SmoothAdversarialRegressorCV": _CROSS_VALIDATED,
    "PenalizedKernelRegressor": _KERNEL,
    "ConstrainedKernelRegressor": _KERNEL,
    "AdversarialKernelRegressor": _KERNEL,
    "SmoothAdversarialKernelRegressor": _KERNEL,
}
Result = TypeVar("Result")


def write_model(model: Any, path: Path, preprocessing: dict[str, Any] | None = None) -> None:
    kind = type(model).__name__
    if kind not in _ATTRIBUTES or type(model) is not getattr(cvxreg, kind):
        raise ValueError(
            f"Only cvxreg's own estimators and the pipeline of load_pipeline can be saved, not a {kind}. "
            "The package skops saves any scikit-learn pipeline without pickle: see skops.io.dump."
        )
    check_is_fitted(model)
    if callable(getattr(model, "kernel", None)):
        raise ValueError('A callable kernel is code, which a model file never holds. Use a named or "precomputed" one.')
    names = (*_RECORD, *_ATTRIBUTES[kind], "feature_names_in_")
    model = _as_stored(model)
    labels = model._labels_ if all(isinstance(label, Real) for label in model._labels_ or ()) else None
    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": kind,
        "parameters": encode_parameter(model.get_params(deep=False)),
        "inverse_link": None,
        "fitted": {name: getattr(model, name, None) for name in names}
        | {name: encode_parameter(getattr(model, name)) for name in names if name in _ENCODED}
        | {"labels": labels},
        "preprocessed": preprocessing is not None,
        "preprocessing": preprocessing,
    }
    text = _layout(document)
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def _as_stored(model: Any) -> Any:
    """A copy that JSON does not make ambiguous. It has no tuples, and its keys are text."""
    model = copy.copy(model)
    names = model._column_names()
    if not hasattr(model, "feature_names_in_"):
        put_in_order(model, names or list(range(model.n_features_in_)))
    if hasattr(model, "coef_") and isinstance(model.bounds, tuple) and any(map(np.ndim, model.bounds)):
        model.bounds = np.column_stack(checked_bounds(model.bounds, model.n_features_in_, names))
    if hasattr(model, "kernel"):
        model.kernel_params_ = model._fitted_params()
        if model.kernel == "rbf":  # a pickle of version 0.3 may not state its width
            model.kernel_params_ = {"gamma": rbf_gamma(model.kernel_params_, model.n_features_in_)}
    return model


def _layout(value: Any, indent: str = "") -> str:
    """One line for each key. `json`'s own indentation would give each of 55,067 coefficients a line."""
    if not (isinstance(value, dict) and value):
        return json.dumps(value, default=plain, allow_nan=False)
    lines = (f"{indent}  {json.dumps(str(key))}: {_layout(item, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def read_model(path: Path, build: Callable[[Any, dict[str, Any] | None], Result]) -> Result:
    """`build(model, preprocessing)` for the file's contents. Whatever is wrong with them is one kind of error."""
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a cvxreg model file, or it is damaged: it is not JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} is not a cvxreg model file: it lacks "format": "{FORMAT}".')
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer cvxreg. This one reads up to version {VERSION}: "
            "upgrade it to use the file."
        )
    try:
        document = upgraded(document, check_count('"version"', version))
        section = entry(document, "preprocessing", dict if entry(document, "preprocessed", bool) else NoneType)
        return build(_model(document), section)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}.") from error


def _model(document: dict[str, Any]) -> Any:
    if (kind := entry(document, "estimator", str)) not in _ATTRIBUTES:
        raise ValueError(f"{kind!r} is not one of cvxreg's estimators")
    parameters, fitted = entry(document, "parameters", dict), entry(document, "fitted", dict)
    model = getattr(cvxreg, kind)(**{name: decode_parameter(name, value) for name, value in parameters.items()})
    if entry(document, "inverse_link", object) is not None:
        raise ValueError('"inverse_link" names none that this cvxreg knows')
    _restore_record(model, fitted)
    _restore_names(model, fitted)
    if _ATTRIBUTES[kind] is _CROSS_VALIDATED:
        _restore_search(model, fitted)
    if _ATTRIBUTES[kind] is _KERNEL:
        _restore_kernel(model, fitted, parameters)
        # `cvxreg fit` chooses a width, and a refit without it would take the default.
        if model.kernel == "rbf" and not (model.kernel_params if document["preprocessed"] else model.kernel_params_):
            raise ValueError('the "gamma" of its kernel is missing')
    else:
        _restore_linear(model, fitted, parameters)
    _restore_attack(model, entry(fitted, "attack_", dict | None))
    return model


def _restore_names(model: Any, fitted: dict[str, Any]) -> None:
    if entry(fitted, "feature_names_in_", list | None) is not None:
        model.feature_names_in_ = np.array(texts(fitted, "feature_names_in_"), dtype=object)
        if len(model.feature_names_in_) != model.n_features_in_:
            raise ValueError('"feature_names_in_" does not hold one name for each feature')
    if entry(fitted, "labels", list | None) is not None:
        finite_array(fitted, "labels", model.n_features_in_)
        model._labels_ = fitted["labels"]


def _restore_attack(model: Any, attack: dict[str, Any] | None) -> None:
    model.attack_ = None
    if attack is not None:
        model.attack_ = {key: decode_parameter(key, entry(attack, key, object)) for key in ("gamma", "norm", "budget")}
        _check_attack(model, **model.attack_)


def _check_attack(model: Any, gamma: Any, norm: Any, budget: Any) -> None:
    region_of(gamma, norm, None if is_unsaved(budget) else budget, model.n_features_in_, model._column_names())


def _restore_record(model: Any, fitted: dict[str, Any]) -> None:
    model.n_features_in_ = check_count('"n_features_in_"', entry(fitted, "n_features_in_", int))
    model.intercept_, model.objective_ = finite_number(fitted, "intercept_"), finite_number(fitted, "objective_")
    model.duality_gap_ = entry(fitted, "duality_gap_", float | int | str | None)
    model.duality_gap_ = None if model.duality_gap_ is None else float(model.duality_gap_)
    model.solver_, model.n_iter_ = entry(fitted, "solver_", str), entry(fitted, "n_iter_", int)


def _restore_search(model: Any, fitted: dict[str, Any]) -> None:
    model.gammas_ = finite_array(fitted, "gammas_", None)
    model.cv_scores_ = finite_array(fitted, "cv_scores_", len(model.gammas_), None)
    model.norm_ = float(entry(fitted, "norm_", float | int | str))
    model.norms_ = np.array([float(norm) for norm in entry(fitted, "norms_", list)])
    if len(model.norms_) != len(model.gammas_) or model.norm_ not in model.norms_:
        raise ValueError('"norms_" does not hold the norm of each radius, and "norm_" among them')


def _restore_linear(model: Any, fitted: dict[str, Any], parameters: dict[str, Any]) -> None:
    model.coef_, model.gamma_ = finite_array(fitted, "coef_", model.n_features_in_), finite_number(fitted, "gamma_")
    for name in ("norm", "budget", "bounds"):  # a default in their place would change an attack or a refit
        entry(parameters, name, object)
    for name in ("constraints", "penalty"):
        if not (entry(parameters, name, object) is None or is_unsaved(parameters[name])):
            raise ValueError(f'"{name}" is neither null nor the name of code that was not saved')
    model.scales_ = None
    if entry(fitted, "scales_", list | None) is not None:
        model.scales_ = finite_array(fitted, "scales_", model.n_features_in_)
    _check_attack(model, model.gamma_, model._fitted_norm(), model.budget)
    checked_bounds(model.bounds, model.n_features_in_, model._column_names())


def _restore_kernel(model: Any, fitted: dict[str, Any], parameters: dict[str, Any]) -> None:
    model.rkhs_norm_, model.dual_coef_ = finite_number(fitted, "rkhs_norm_"), finite_array(fitted, "dual_coef_", None)
    check_number('"rkhs_norm_"', model.rkhs_norm_)
    if hasattr(model, "gamma"):  # the bounds are prediction ∓ gamma |f|
        check_number('"gamma"', finite_number(parameters, "gamma"))
    given = entry(parameters, "kernel_params", dict | None) or {}
    model.kernel_params_ = entry(fitted, "kernel_params_", dict)
    if given.keys() - model.kernel_params_.keys():
        raise ValueError('"kernel_params_" lacks an entry of "kernel_params"')
    if entry(parameters, "kernel", str) == "precomputed":
        model.X_fit_, row = None, np.zeros((1, len(model.dual_coef_)))
    else:
        model.X_fit_ = matrix(fitted, "X_fit_", len(model.dual_coef_), model.n_features_in_)
        row = model.X_fit_[:1]
    with warnings.catch_warnings(action="ignore"):  # that the row has no names
        model.predict(row)  # the kernel's own checks on its name and parameters
