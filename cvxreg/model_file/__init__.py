"""Fitted models as JSON files. Loading one runs no code and imports nothing that the file names."""

import copy
import os
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from cvxreg.estimators.search import PathSearchCV
from cvxreg.model_file.document import read_model, write_model
from cvxreg.model_file.preprocessing import to_section
from cvxreg.pipeline.table import TablePipeline

__all__ = ["load_model", "load_pipeline", "save_model"]


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a JSON file, which is replaced whole or not at all.

    Code is never saved. A custom loss, splitter, scorer or uncertainty set, `constraints` and `penalty` are recorded by
    name only: the loaded model predicts as before, but needs that parameter set again before a refit, and its set
    before an attack. A callable kernel is refused, and so is an inverse link that is not the identity, exp or logistic.

    Parameters
    ----------
    model : estimator
        A fitted linear or kernel estimator of cvxreg, or a pipeline from `load_pipeline`. Of a `PathSearchCV`, its
        `best_estimator_` is saved. Save any other pipeline with skops.
    path : path
        The file to write.

    Examples
    --------
    >>> from cvxreg import AdversarialRegressor, load_model, save_model
    >>> save_model(AdversarialRegressor(gamma=0.1).fit([[0], [1], [2]], [1, 3, 5]), "model.json")
    >>> load_model("model.json").predict([[3]]).round(3)
    array([7.])
    """
    if isinstance(model, PathSearchCV):
        check_is_fitted(model)
        model = model.best_estimator_
    if not isinstance(model, TablePipeline):
        write_model(model, Path(path))
        return
    estimator = copy.copy(model[-1])
    if hasattr(model[0], "feature_names_in_"):
        estimator.feature_names_in_ = model[0].get_feature_names_out()
    write_model(estimator, Path(path), to_section(model))


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read the bare estimator in a model file.

    Parameters
    ----------
    path : path
        A file from `save_model` or `cvxreg fit`. A newer or damaged one raises ValueError.

    Returns
    -------
    estimator
        It takes complete numeric features in the data's own units. `load_pipeline` adds filling, levels and alleles.
        A kernel model that `cvxreg fit` standardised cannot do without its scaling, and raises ValueError.

    Examples
    --------
    >>> from cvxreg import AdversarialRegressor, load_model, save_model
    >>> save_model(AdversarialRegressor(gamma=0.1).fit([[0], [1], [2]], [1, 3, 5]), "model.json")
    >>> load_model("model.json").coef_.round(3)
    array([2.])
    """
    model, pipeline = read_model(Path(path))
    if pipeline[0].standardize:
        raise ValueError(f"The kernel model in {path} takes standardised features. Read it with load_pipeline.")
    return model


def load_pipeline(path: str | os.PathLike[str]) -> TablePipeline:
    """Read a model file as the scikit-learn Pipeline that `cvxreg predict` runs.

    Parameters
    ----------
    path : path
        A file from `cvxreg fit` or `save_model`. A newer or damaged one raises ValueError.

    Returns
    -------
    Pipeline
        Its steps are "preprocessor", a `Preprocessor`, and "model". `predict` takes the DataFrame that `cvxreg.io`
        reads. `predict_table(X, gamma=None, norm=None, tolerances=None)` gives the command's columns: `prediction`,
        its range under attack from `lower` to `upper`, which is not a prediction interval, and for a calibrated model
        the interval, from `interval_lower` to `interval_upper`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from cvxreg import AdversarialRegressor, load_pipeline, save_model
    >>> from cvxreg.io import read_table
    >>> _ = Path("plots.csv").write_text("plot;rain;crop\\na;0,5;2\\nb;1,5;4\\nc;2,5;6\\n")
    >>> plots = read_table("plots.csv")
    >>> save_model(AdversarialRegressor(gamma=0.1).fit(plots[["rain"]], plots["crop"]), "model.json")
    >>> load_pipeline("model.json").predict_table(plots).round(2)
       prediction  lower  upper
    0         2.0    1.8    2.2
    1         4.0    3.8    4.2
    2         6.0    5.8    6.2
    """
    return read_model(Path(path))[1]
