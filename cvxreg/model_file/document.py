"""The layout of a model file, which docs/model-files.md describes."""

import copy
import json
import warnings
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

import cvxreg
from cvxreg.base.parameters import check_count, check_number
from cvxreg.estimators.conditions import checked_bounds
from cvxreg.estimators.kernel_matrix import rbf_gamma
from cvxreg.estimators.linear import LinearRegressor
from cvxreg.model_file.links import LINKS, UnsavedLoss, link_name
from cvxreg.model_file.preprocessing import from_section
from cvxreg.model_file.schema import Section, entries, entry, matrix, numbers, optional, texts
from cvxreg.model_file.values import decode, encode, plain
from cvxreg.model_file.versions import VERSION, upgrade
from cvxreg.pipeline.table import TablePipeline
from cvxreg.reports import atomic_path
from cvxreg.uncertainty import Ellipsoid
from cvxreg.uncertainty.budget import is_unsaved, region_of

FORMAT = "cvxreg-model"
_ESTIMATORS = [name for name in cvxreg.__all__ if "Regressor" in name]
_ENCODED = ("duality_gap_", "norm_", "norms_", "cv_scores_", "attack_", "kernel_params_")  # may hold infinity or a set


def _schemas(model: Any, p: int) -> Section:
    """The fitted attributes that a file holds for this estimator, if it has p features."""
    schemas = {
        "n_features_in_": int,
        "intercept_": numbers(),
        "objective_": numbers(),
        "duality_gap_": optional(float),
        "solver_": str,
        "n_iter_": int,
        "attack_": optional(_attack),
    }
    if isinstance(model, LinearRegressor):
        schemas.update(gamma_=numbers(), coef_=numbers(p), scales_=optional(numbers(p)))
    else:
        centres = NoneType if model.kernel == "precomputed" else matrix(p)
        schemas.update(kernel_params_=dict, rkhs_norm_=numbers(), dual_coef_=numbers(None), X_fit_=centres)
    if hasattr(model, "cv"):
        schemas.update(norm_=numbers(infinite=True), gammas_=numbers(None), norms_=numbers(None, infinite=True))
        schemas.update(cv_scores_=numbers(None, None, infinite=True))
    return schemas


def write_model(model: Any, path: Path, preprocessing: Section | None = None) -> None:
    kind = type(model).__name__
    if kind not in _ESTIMATORS or type(model) is not getattr(cvxreg, kind):
        raise ValueError(
            f"Only cvxreg's own estimators and the pipeline of load_pipeline can be saved, not a {kind}. "
            "The package skops saves any scikit-learn pipeline without pickle: see skops.io.dump."
        )
    check_is_fitted(model)
    if callable(getattr(model, "kernel", None)):
        raise ValueError('A callable kernel is code, which a model file never holds. Use a named or "precomputed" one.')
    model = _as_stored(model)
    fitted = {name: getattr(model, name, None) for name in (*_schemas(model, 0), "feature_names_in_")}
    fitted |= {name: encode(fitted[name]) for name in _ENCODED if name in fitted}
    fitted["labels"] = model._labels_ if all(isinstance(label, Real) for label in model._labels_ or ()) else None
    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": kind,
        "parameters": encode(model.get_params(deep=False)),
        "inverse_link": link_name(model.loss),
        "fitted": fitted,
        "preprocessed": preprocessing is not None,
        "preprocessing": preprocessing,
    }
    with atomic_path(path) as scratch:
        scratch.write_text(_layout(document) + "\n", encoding="utf-8")


def read_model(path: Path) -> tuple[Any, TablePipeline]:
    """The bare estimator, and the pipeline around a copy. Whatever is wrong with the file is one kind of error."""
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
        upgrade(document, check_count('"version"', version))
        section = entry(document, "preprocessing", dict if entry(document, "preprocessed", bool) else NoneType)
        model = _model(document)
        last_step = copy.copy(model)  # the preprocessor takes over the matching of names
        if names := list(vars(last_step).pop("feature_names_in_", [])):
            _put_in_order(last_step, names)
        return model, from_section(section, last_step, names)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}.") from error


def _as_stored(model: Any) -> Any:
    """A copy that JSON does not make ambiguous. It has no tuples, and its keys are text."""
    model = copy.copy(model)
    names = model._column_names()
    if not hasattr(model, "feature_names_in_"):
        _put_in_order(model, names or list(range(model.n_features_in_)))
    if not isinstance(model, LinearRegressor):
        model.kernel_params_ = model._fitted_params()
        if model.kernel == "rbf":  # a pickle of version 0.3 may not state its width
            model.kernel_params_ = {"gamma": rbf_gamma(model.kernel_params_, model.n_features_in_)}
    elif isinstance(model.bounds, tuple) and any(map(np.ndim, model.bounds)):
        model.bounds = np.column_stack(checked_bounds(model.bounds, model.n_features_in_, names))
    return model


def _put_in_order(model: Any, names: list[Any]) -> None:
    """Give by position, in place, whatever goes by name."""

    def in_order(budget: Any) -> Any:
        if isinstance(budget, Mapping | pd.Series):
            return region_of(1, 1, budget, len(names), names).radii
        return budget._rescaled(np.ones(len(names)), names) if type(budget) is Ellipsoid else budget

    if model.attack_:
        model.attack_ = model.attack_ | {"budget": in_order(model.attack_["budget"])}
    if isinstance(model, LinearRegressor):
        model.budget = in_order(model.budget)
        if isinstance(model.bounds, Mapping | pd.Series):
            model.bounds = np.column_stack(checked_bounds(model.bounds, len(names), names))


def _layout(value: Any, indent: str = "") -> str:
    """One line for each key. `json`'s own indentation would give each of 55,067 coefficients a line."""
    if not (isinstance(value, dict) and value):
        return json.dumps(value, default=plain, allow_nan=False)
    lines = (f"{indent}  {json.dumps(str(key))}: {_layout(item, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _model(document: Section) -> Any:
    if (kind := entry(document, "estimator", str)) not in _ESTIMATORS:
        raise ValueError(f"{kind!r} is not one of cvxreg's estimators")
    parameters, fitted = entry(document, "parameters", dict), entry(document, "fitted", dict)
    model = getattr(cvxreg, kind)(**{name: decode(name, value) for name, value in parameters.items()})
    link = entry(document, "inverse_link", str | None)
    if is_unsaved(model.loss):
        model.loss = UnsavedLoss(model.loss)
        model.loss.inverse_link = LINKS.get(link)
    if link_name(model.loss) != link:
        raise ValueError('"inverse_link" is unknown, or not that of its loss')
    p = check_count('"n_features_in_"', entry(fitted, "n_features_in_"))
    vars(model).update(entries(fitted, **_schemas(model, p)))
    if (names := entry(fitted, "feature_names_in_", optional(texts))) is not None:
        if len(names) != p:
            raise ValueError('"feature_names_in_" does not hold one name for each feature')
        model.feature_names_in_ = np.array(names, dtype=object)
    if entry(fitted, "labels", optional(numbers(p))) is not None:
        model._labels_ = fitted["labels"]
    if model.attack_:
        _check_attack(model, **model.attack_)
    if isinstance(model, LinearRegressor):
        _check_linear(model, parameters)
    else:
        _check_kernel(model, parameters, document["preprocessed"])
    return model


def _attack(section: Section) -> Section:
    return {key: decode(key, entry(section, key)) for key in ("gamma", "norm", "budget")}


def _check_attack(model: Any, gamma: Any, norm: Any, budget: Any) -> None:
    region_of(gamma, norm, None if is_unsaved(budget) else budget, model.n_features_in_, model._column_names())


def _check_linear(model: Any, parameters: Section) -> None:
    # A default in place of a lost parameter would change an attack or a refit.
    entries(parameters, norm=object, budget=object, bounds=object)
    for name in ("constraints", "penalty"):
        if not (entry(parameters, name) is None or is_unsaved(parameters[name])):
            raise ValueError(f'"{name}" is neither null nor the name of code that was not saved')
    _check_attack(model, model.gamma_, model._fitted_norm(), model.budget)
    checked_bounds(model.bounds, model.n_features_in_, model._column_names())
    if not hasattr(model, "cv"):
        return
    if not (len(model.gammas_) == len(model.norms_) == len(model.cv_scores_) and model.norm_ in model.norms_):
        raise ValueError('"norms_" and "cv_scores_" must go with "gammas_", and "norm_" be among the norms')


def _check_kernel(model: Any, parameters: Section, preprocessed: bool) -> None:
    check_number('"rkhs_norm_"', model.rkhs_norm_)
    if hasattr(model, "gamma"):  # the bounds are prediction ∓ gamma |f|
        check_number('"gamma"', entry(parameters, "gamma"))
    given = entry(parameters, "kernel_params", dict | None) or {}
    if given.keys() - model.kernel_params_.keys():
        raise ValueError('"kernel_params_" lacks an entry of "kernel_params"')
    # `cvxreg fit` chooses a width, and a refit without it would take the default.
    if entry(parameters, "kernel", str) == "rbf" and not (given if preprocessed else model.kernel_params_):
        raise ValueError('the "gamma" of its kernel is missing')
    row = np.zeros((1, len(model.dual_coef_))) if model.X_fit_ is None else model.X_fit_[:1]
    with warnings.catch_warnings(action="ignore"):  # that the row has no names
        model.predict(row)  # checks the kernel, its parameters and the shapes
