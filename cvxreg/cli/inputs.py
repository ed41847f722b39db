"""From the options to the library, whose parameters have the same names."""

from argparse import Namespace
from collections.abc import Callable
from inspect import getfullargspec
from typing import Any

from cvxreg.cli.messages import noting
from cvxreg.io.dataset import Dataset, Roles
from cvxreg.losses import Loss, load_loss
from cvxreg.model_file import load_pipeline
from cvxreg.pipeline.files import Files
from cvxreg.pipeline.table import TablePipeline


def call(function: Callable[..., Any], options: Namespace, *arguments: Any) -> Any:
    """Call `function`. Each keyword-only parameter takes the option of its name if given, and else its own default."""
    return function(*arguments, **given(options, *getfullargspec(function).kwonlyargs))


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def chosen_loss(source: str | None, options: Namespace) -> Loss:
    return load_loss(source or "squared", **dict(options.loss_param or ()))


def to_train(options: Namespace, model: Any) -> tuple[TablePipeline, Dataset]:
    """The table model around `model`, and the rows to train it on."""
    files = call(Files, options)
    with noting():
        data = files.training_data(call(Roles, options))
        return call(files.pipeline, options, data, model), data


def to_apply(options: Namespace, *, labelled: bool) -> tuple[TablePipeline, Dataset, dict[str, float] | None]:
    """The saved model, the rows to apply it to, and any tolerances."""
    pipeline = load_pipeline(options.model)
    codes = [*pipeline[0].na_values, *(options.na_values or ())]
    pipeline[0].set_params(na_values=codes, **given(options, "missing", "unseen_levels"))
    if labelled and not (options.target or pipeline.roles.target):
        raise ValueError("A model saved from Python does not name its target. Pass --target.")
    if not labelled and options.id and pipeline[0].alleles_ and not options.covariates:
        raise ValueError("--id does not apply here: predictions for genotypes are labelled by IID.")
    files = call(Files, options)
    tolerances = files.tolerances(pipeline.columns)
    return pipeline, files.new_data(pipeline, call(Roles, options), labelled=labelled), tolerances
