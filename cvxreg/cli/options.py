"""The options that several commands share. It imports nothing numerical."""

import math
from argparse import ArgumentParser
from typing import Any

from cvxreg.cli.arguments import (
    assignment,
    date_format,
    encoding,
    file,
    limits,
    literal,
    norm,
    norms,
    radius,
    tolerance,
    whole,
)

LOSSES = (
    "squared, absolute, lp, huber, epsilon_insensitive, squared_epsilon_insensitive, pinball, or file.py:Class, "
    "with any arguments in brackets, as in 'huber(delta=1)'"
)
_DATA = "a table (CSV, TSV, either gzipped, .xlsx, .parquet) or PLINK genotypes (.bed, .traw, .raw)"
MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
PICTURE = "as .png, .svg or .pdf"


def add_training(parser: ArgumentParser, *, several_norms: bool = False, splits: bool = True) -> Any:
    """Add what the commands that train share. Returns the group for the model's options."""
    parser.add_argument("data", type=file, metavar="DATA", help=_DATA)
    columns = parser.add_argument_group("columns")
    columns.add_argument("--target", required=True, metavar="COLUMN", help="what to predict")
    text = "labels of samples, whose rows stay on one side of a split; with PLINK data, those in --phenotypes"
    columns.add_argument("--id", metavar="COLUMN", help=text)
    columns.add_argument("--weight", metavar="COLUMN", help="how much each row counts")
    columns.add_argument("--ignore", metavar="COLUMN", **MANY, help="columns or variants to leave out")
    columns.add_argument("--categorical", metavar="COLUMN", **MANY, help="columns that hold categories")
    text = "columns that are features, though they look like serial numbers or stand among the phenotypes"
    columns.add_argument("--numeric", metavar="COLUMN", **MANY, help=text)
    text = "categorical or group columns in which NA is a level, not a missing value"
    columns.add_argument("--keep-na", metavar="COLUMN", **MANY, help=text)
    if splits:
        split = columns.add_mutually_exclusive_group()
        split.add_argument("--group", metavar="COLUMN", help="rows that share its value stay on one side of a split")
        split.add_argument("--order", metavar="COLUMN", help="numbers or dates: splits test on later rows only")
        text = "of the dates in --order, such as %%d/%%m/%%Y"
        columns.add_argument("--date-format", type=date_format, metavar="FORMAT", help=text)
    else:
        parser.set_defaults(group=None, order=None, date_format=None)
    _missing(columns, "refuse")
    add_phenotypes(columns)
    _covariates(columns)
    _reading(parser)
    model = parser.add_argument_group("model")
    if several_norms:
        text = "the attacker's norm (default: inf), or several for cross-validation to choose from"
        model.add_argument("--norm", type=norms, action="extend", default=[], metavar="P [P ...]", help=text)
    else:
        model.add_argument(
            "--norm", type=norm, default=math.inf, metavar="P", help="the attacker's norm (default: inf)"
        )
    ball = model.add_mutually_exclusive_group()
    _tolerance(ball)
    ball.add_argument(
        "--budget",
        type=assignment(radius),
        metavar="COLUMN=FACTOR",
        **MANY,
        help="multiply a column's radius; 0 means that it cannot be attacked",
    )
    ball.add_argument(
        "--paired",
        type=file,
        nargs=2,
        metavar=("FIRST", "SECOND"),
        help="two tables that measure the same samples, joined on --id or else by row. The attack is the ellipsoid "
        "of their differences, and gamma counts typical errors (default: 1)",
    )
    model.add_argument("--exact", metavar="COLUMN", **MANY, help="features with no error, which --paired may lack")
    model.add_argument("--positive", action="store_true", help="keep every coefficient at 0 or more")
    model.add_argument(
        "--bounds",
        type=assignment(limits),
        metavar="COLUMN=LOW:HIGH",
        **MANY,
        help="keep a coefficient in this range, in the data's own units; an end that is left out is open",
    )
    model.add_argument(
        "--no-standardize",
        "--no-standardise",
        dest="standardize",
        action="store_false",
        help="take gamma and the loss's parameters in the data's own units",
    )
    return model


def add_applying(parser: ArgumentParser) -> Any:
    """Add what the commands that apply a model share. Returns the group for the columns' options."""
    parser.add_argument("model", type=file, metavar="MODEL", help="a file from cvxreg fit or save_model")
    parser.add_argument("data", type=file, metavar="DATA", help=_DATA)
    parser.add_argument("--norm", type=norm, metavar="P", help="the attacker's norm (default: the model's)")
    _tolerance(parser)
    columns = parser.add_argument_group("columns")
    columns.add_argument("--id", metavar="COLUMN", help="labels of rows (default: as in training)")
    _missing(columns, "as in training")
    columns.add_argument(
        "--unseen-levels",
        choices=("mean", "refuse"),
        default="refuse",
        help="give a level that training did not have the mean effect of the others, and count it (default: refuse)",
    )
    _covariates(columns)
    _reading(parser)
    parser.set_defaults(keep_na=[])  # the model's levels say where NA is one
    return columns


def add_method(group: Any) -> None:
    group.add_argument(
        "--method",
        choices=("adversarial", "smooth"),
        default="adversarial",
        help="the exact worst-case loss (default), or the loss plus tau times the worst move",
    )
    group.add_argument("--loss", default="squared", metavar="LOSS", help=f"{LOSSES} (default: squared)")
    add_loss_settings(group)


def add_loss_settings(group: Any) -> None:
    group.add_argument(
        "--loss-param",
        type=assignment(literal),
        metavar="NAME=VALUE",
        **MANY,
        help="delta for huber, p for lp, epsilon, quantile, or your own loss's",
    )
    group.add_argument("--tau", type=radius, metavar="T", help="the smooth method's tau (default: 1)")


def add_metric(group: Any) -> None:
    text = f"the loss by which errors are measured, in the target's own units: {LOSSES} (default: squared)"
    group.add_argument("--metric", metavar="LOSS", help=text)


def add_repetition(group: Any) -> None:
    group.add_argument("--seed", type=whole(0), default=0, metavar="N", help="for shuffling the rows (default: 0)")
    group.add_argument("--jobs", type=whole(1), default=1, metavar="N", help="processes to use (default: 1)")


def _missing(group: Any, default: str) -> None:
    text = f"fill missing values with training means, or leave their rows out (default: {default})"
    group.add_argument("--missing", choices=("mean", "drop", "refuse"), help=text)
    group.add_argument("--na-values", metavar="CODE", **MANY, help="further codes for a missing value, such as -200")


def _tolerance(group: Any) -> None:
    group.add_argument(
        "--tolerance",
        type=tolerance,
        metavar="COLUMN=VALUE",
        **MANY,
        help="how far off each column can be, in its own units, or a file of two columns that says so. "
        "The other columns are exact, and gamma counts tolerances (default: 1)",
    )


def _covariates(group: Any) -> None:
    text = "for PLINK data: a table of IDs and exact, unpenalised features such as sex or site"
    group.add_argument("--covariates", type=file, metavar="FILE", help=text)


def add_phenotypes(group: Any) -> None:
    group.add_argument("--phenotypes", type=file, metavar="FILE", help="for PLINK data: a table of IDs and the target")
    text = "for PLINK data: read a phenotype of 0, 1 and 2 as numbers, not as missing, control and case"
    group.add_argument("--quantitative", action="store_true", help=text)


def _reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading tables")
    group.add_argument("--encoding", type=encoding, metavar="NAME", help="of text files (default: UTF-8)")
    group.add_argument("--decimal", choices=("point", "comma"), help="the decimal mark, where the cells leave it open")
    group.add_argument("--header-row", type=whole(1), metavar="N", help="the row that holds the column names")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the first with data)")
