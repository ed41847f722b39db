"""The `preprocessing` of a model file: all that a table model knows beside its estimator."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cvxreg.base.parameters import check_choice, check_count, check_number
from cvxreg.io.conventions import Conventions
from cvxreg.io.dataset import Roles
from cvxreg.io.missing import POLICIES
from cvxreg.model_file.schema import Section, entries, entry, numbers, optional, texts
from cvxreg.pipeline.table import TablePipeline
from cvxreg.preprocessing import Preprocessor


def _calibration(section: Section) -> Section:
    return {
        "coverage": check_number('"coverage"', entry(section, "coverage"), 0, 1, ends="()"),
        "quantile": check_number('"quantile"', entry(section, "quantile")),
        "rows": check_count('"rows"', entry(section, "rows")),
    }


_ROLES = {"target": str | None, "id": str | None, "weight": str | None, "case_control": bool | None}
_RECORD = {
    "target_mean": numbers(),
    "target_scale": numbers(),
    "standardized": bool,
    "calibration": optional(_calibration),
}


def to_section(pipeline: TablePipeline) -> Section | None:
    preprocessor, columns = pipeline[0], pipeline.columns
    if pipeline.target_mean is None:
        if preprocessor.levels_ or preprocessor.alleles_ or preprocessor.standardize:
            raise ValueError("A pipeline refitted in Python cannot be saved with its levels, alleles or scaling.")
        return None
    return {
        "columns": columns,
        "missing": preprocessor.missing,
        "na_values": list(map(str, preprocessor.na_values)),
        **asdict(preprocessor._conventions),
        "levels": preprocessor.levels_,
        "alleles": [preprocessor.alleles_.get(name) for name in columns] if preprocessor.alleles_ else None,
        "means": preprocessor.means_,
        "scales": preprocessor.scales_,
        **({} if pipeline.is_linear else {"constant": np.flatnonzero(preprocessor._constant)}),
        **{name: getattr(pipeline.roles, name) for name in _ROLES},
        **{name: getattr(pipeline, name) for name in _RECORD},
        "tolerances": pipeline.has_tolerances,
    }


def from_section(section: Section | None, model: Any, features: list[str]) -> TablePipeline:
    """The pipeline around a fitted model of these `features`. With no section it only picks the model's columns."""
    preprocessor = Preprocessor(standardize=False)
    preprocessor.levels_, preprocessor.alleles_ = {}, {}
    columns = features if section is None else entry(section, "columns", texts)
    preprocessor.n_features_in_ = len(columns) or model.n_features_in_
    if columns:
        preprocessor.feature_names_in_ = np.array(columns, dtype=object)
    pipeline = TablePipeline.of(preprocessor, model)
    if section is None:
        return pipeline

    levels, alleles = entry(section, "levels", dict), entry(section, "alleles", list | None)
    preprocessor.set_params(categorical=list(levels), **entries(section, missing=str, na_values=texts))
    check_choice('"missing"', preprocessor.missing, POLICIES)
    preprocessor.levels_ = {name: entry(levels, name, texts) for name in levels}
    if list(preprocessor.get_feature_names_out()) != features:
        raise ValueError("its preprocessing does not give the model's features")
    if alleles is not None:
        if len(alleles) != len(columns) or {len(pair) for pair in map(optional(texts), alleles) if pair} != {2}:
            raise ValueError('"alleles" does not hold two alleles for each variant')
        preprocessor.alleles_ = {name: pair for name, pair in zip(columns, alleles, strict=True) if pair}

    p = len(features)
    preprocessor.means_, preprocessor.scales_ = entries(section, means=numbers(p), scales=numbers(p)).values()
    preprocessor.standardize = entry(section, "standardized", bool)
    if not pipeline.is_linear:
        preprocessor._constant = np.isin(np.arange(p), entry(section, "constant", numbers(None)))
        if preprocessor._constant.sum() != len(section["constant"]) or preprocessor.scales_.min() <= 0:
            raise ValueError('"constant" must hold positions of features, and "scales" positive numbers')
    conventions = Conventions(**entries(section, decimal=object, delimiter=str | None, exact_names=texts))
    check_choice('"decimal"', conventions.decimal, (None, ".", ","))
    preprocessor._adapt(conventions, getattr(model, "coef_", None))

    roles, record = Roles(**entries(section, **_ROLES)), entries(section, **_RECORD)
    return pipeline.replace(roles=roles, has_tolerances=entry(section, "tolerances", bool), **record)
