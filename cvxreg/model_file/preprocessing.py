"""The section of a model file that says how a table becomes the model's features, and how the model was trained."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.estimators.conditions import checked_bounds
from cvxreg.io.conventions import Conventions
from cvxreg.io.dataset import Roles
from cvxreg.io.missing import POLICIES
from cvxreg.model_file.values import entry, finite_array, finite_number, texts
from cvxreg.pipeline.table import Calibration, TablePipeline, Training
from cvxreg.preprocessing import Preprocessor
from cvxreg.uncertainty import Ellipsoid
from cvxreg.uncertainty.budget import region_of


def section_of(pipeline: TablePipeline) -> dict[str, Any] | None:
    preprocessor = pipeline[0]
    training = pipeline.training
    if training.target_mean is None:
        if preprocessor.levels_ or preprocessor.alleles_ or preprocessor.standardize:
            raise ValueError(
                "A pipeline that was refitted in Python cannot be saved with its levels, alleles or scaling."
            )
        return None
    columns = list(preprocessor.feature_names_in_)
    section = {
        "columns": columns,
        "target": training.roles.target,
        "id": training.roles.id,
        "weight": training.roles.weight,
        "missing": preprocessor.missing,
        "na_values": list(map(str, preprocessor.na_values)),
        **asdict(preprocessor._conventions),
        "levels": preprocessor.levels_,
        "alleles": [preprocessor.alleles_.get(name) for name in columns] if preprocessor.alleles_ else None,
        "case_control": training.roles.case_control,
        "means": preprocessor.means_,
        "scales": preprocessor.scales_,
        "target_mean": training.target_mean,
        "target_scale": training.target_scale,
        "standardized": training.standardized,
        "tolerances": training.tolerances,
        "calibration": training.calibration and asdict(training.calibration),
    }
    if not hasattr(pipeline[-1], "coef_"):  # a kernel has no coefficient of 0 with which to ignore these features
        section["constant"] = np.flatnonzero(preprocessor._constant).tolist()
    return section


def keeps_scaling(model: Any, section: dict[str, Any] | None) -> bool:
    """Whether the model takes standardised features. A linear one has the scaling folded into its coefficients."""
    return section is not None and not hasattr(model, "coef_") and entry(section, "standardized", bool)


def pipeline_of(model: Any, section: dict[str, Any] | None) -> TablePipeline:
    """The model behind its preprocessor, which takes over the matching of names."""
    names = list(vars(model).pop("feature_names_in_", []))
    if names:
        put_in_order(model, names)
    preprocessor = Preprocessor(standardize=keeps_scaling(model, section))
    pipeline = TablePipeline([("preprocessor", preprocessor), ("model", model)])
    if section is None:
        _restore_columns(preprocessor, names, model.n_features_in_)
        return pipeline
    _restore_preprocessor(preprocessor, section)
    if list(preprocessor.get_feature_names_out()) != names:
        raise ValueError("its preprocessing does not give the model's features")
    preprocessor.means_ = finite_array(section, "means", len(names))
    preprocessor.scales_ = finite_array(section, "scales", len(names))
    if hasattr(model, "coef_"):
        preprocessor._needed = model.coef_ != 0
    else:
        constant = entry(section, "constant", list)
        preprocessor._constant = np.isin(np.arange(len(names)), finite_array(section, "constant", None))
        if preprocessor._constant.sum() != len(constant) or preprocessor.scales_.min() <= 0:
            raise ValueError('"constant" must hold positions of features, and "scales" positive numbers')
    pipeline.training = _training(section)
    return pipeline


def put_in_order(model: Any, names: list[Any]) -> None:
    """Give by position, in place, whatever goes by name."""
    if model.attack_:
        model.attack_ = model.attack_ | {"budget": _in_order(model.attack_["budget"], names)}
    if hasattr(model, "coef_"):
        model.budget = _in_order(model.budget, names)
        if isinstance(model.bounds, Mapping | pd.Series):
            model.bounds = np.column_stack(checked_bounds(model.bounds, len(names), names))


def _in_order(budget: Any, names: list[Any]) -> Any:
    if isinstance(budget, Mapping | pd.Series):
        return region_of(1, 1, budget, len(names), names).radii
    return budget._rescaled(np.ones(len(names)), names) if type(budget) is Ellipsoid else budget


def _restore_columns(preprocessor: Preprocessor, columns: list[str], count: int) -> None:
    preprocessor.n_features_in_ = count
    preprocessor.levels_ = {}
    preprocessor.alleles_ = {}
    if columns:
        preprocessor.feature_names_in_ = np.array(columns, dtype=object)


def _restore_preprocessor(preprocessor: Preprocessor, section: dict[str, Any]) -> None:
    columns = texts(section, "columns")
    _restore_columns(preprocessor, columns, len(columns))
    levels = entry(section, "levels", dict)
    preprocessor.levels_ = {name: texts(levels, name) for name in levels}
    if (missing := entry(section, "missing", str)) not in POLICIES:
        raise ValueError(f'"missing" is {missing!r}')
    preprocessor.set_params(categorical=list(levels), missing=missing, na_values=texts(section, "na_values"))
    decimal = entry(section, "decimal", str | None)
    check_choice('"decimal"', decimal, (None, ".", ","))
    delimiter = entry(section, "delimiter", str | None)
    preprocessor._conventions = Conventions(decimal, delimiter, texts(section, "exact_names"))
    if (alleles := entry(section, "alleles", list | None)) is not None:
        pairs = [pair for pair in alleles if pair is not None]  # a covariate has none
        if len(alleles) != len(columns) or np.shape(pairs)[1:] != (2,) or np.asarray(pairs).dtype.kind != "U":
            raise ValueError('"alleles" does not hold two alleles for each variant')
        preprocessor.alleles_ = {name: pair for name, pair in zip(columns, alleles, strict=True) if pair}


def _training(section: dict[str, Any]) -> Training:
    names = {role: entry(section, role, str | None) for role in ("target", "id", "weight")}
    calibration = entry(section, "calibration", dict | None)
    return Training(
        Roles(**names, case_control=entry(section, "case_control", bool | None)),
        finite_number(section, "target_mean"),
        finite_number(section, "target_scale"),
        entry(section, "standardized", bool),
        entry(section, "tolerances", bool),
        None if calibration is None else _calibration(calibration),
    )


def _calibration(section: dict[str, Any]) -> Calibration:
    return Calibration(
        check_number('"coverage"', finite_number(section, "coverage"), 0, 1, ends="()"),
        check_number('"quantile"', finite_number(section, "quantile")),
        check_count('"rows"', entry(section, "rows", int)),
    )
