"""The commands' options. One that is not given is None, and so leaves the default to the library."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

from cvxreg.cli import arguments as kinds
from cvxreg.cli.arguments import assignment, file, radius, share, whole

_LOSSES = (
    "squared, absolute, lp, huber, epsilon_insensitive, squared_epsilon_insensitive, pinball, poisson, gamma, "
    "logistic, censored, or file.py:Class, with any arguments in brackets, as in 'huber(delta=1)'"
)
_DATA = "a table (CSV, TSV, either gzipped, .xlsx, .parquet) or PLINK genotypes (.bed, .traw, .raw)"
_PICTURE = "as .png, .svg or .pdf"


def fit(parser: ArgumentParser) -> None:
    """Fit a robust model and save it."""
    model = _training(parser)
    text = "the attacker's norm (default: inf), or several for cross-validation to choose from"
    _add(model, "--norm P ...", text, kinds.norm)
    _method(model)
    text = (
        "the radius to train at, in standard deviations or tolerances; auto, a rule without tuning; or cv, to "
        "cross-validate (default: cv, or 1 with --tolerance or --paired)"
    )
    _add(model, "--gamma G", text, kinds.radius_or_rule)
    text = "fit a kernel model, and cross-validate its width and its gamma, which is then in feature space: rbf"
    _add(model, "--kernel NAME", text, choices=["rbf"])
    text = "build the kernel model on this many random rows (default: all, or 500 if there are over 2,000)"
    _add(model, "--n-components M", text, whole(1))
    search = parser.add_argument_group("cross-validation")
    _add(search, "--folds K", "default: 5", whole(2))
    text = "choose gamma for the error under an attack of this radius, which the model keeps (default: 0, none)"
    _add(search, "--tune-for G", text, radius)
    _repetition(search)
    _add(search, "--out-of-fold FILE", "write the out-of-fold predictions, as CSV", file)
    _add(search, "--plot FILE", f"draw the CV curve, and predicted against observed, {_PICTURE}", file)
    interval = parser.add_argument_group("prediction interval")
    _add(interval, "--coverage RATE", "calibrate an interval that holds outcomes at this rate, such as 0.9", share)
    _add(interval, "--calibration-size SHARE", "of rows kept from training for that (default: 0.25)", share)
    _add(parser, "-o --output FILE", "where to save the model, as JSON", file)
    _add(parser, "--top N", "coefficients to print (default: 10)", whole(0))


def predict(parser: ArgumentParser) -> None:
    """Write predictions, their range under attack and any calibrated interval, as CSV."""
    parser.epilog = (
        "lower and upper are the range of the prediction under attack. They are not a prediction interval: "
        "for one, fit with --coverage, which adds interval_lower and interval_upper."
    )
    _applying(parser)
    _add(parser, "--gamma G", "the radius of the range (default: the model's)", radius)
    _add(parser, "-o --output FILE", "default: standard output", file)


def evaluate(parser: ArgumentParser) -> None:
    """Measure a model's error, and its interval's coverage, clean and under attack."""
    columns = _applying(parser)
    _add(columns, "--target COLUMN", "default: the model's")
    _add(columns, "--weight COLUMN", "default: the model's, if the file has it")
    _phenotypes(columns)
    _add(parser, "--gamma G ...", "attack radii (default: the model's)", radius)
    _metric(parser)
    _add(parser, "--json", "print JSON in place of a table")
    _add(parser, "--plot FILE", f"draw the error against the radius, {_PICTURE}", file)


def compare(parser: ArgumentParser) -> None:
    """Compare the paper's methods and baselines over repeated splits."""
    model = _training(parser)
    _add(model, "--norm P", "the attacker's norm (default: inf)", kinds.norm)
    _add(model, "--loss LOSS", f"add this loss in both objectives; repeat it for more: {_LOSSES}", action="append")
    _loss_settings(model)
    text = "radii to attack at and, with --no-tune, to train at (default: 0.001 0.005 0.01, or 1 with --tolerance or "
    _add(model, "--gamma G ...", f"{text}--paired)", radius)
    text = "cross-validate every method's strength for its error under each attack (default), or train as in the paper"
    _add(model, "--tune", text, action=BooleanOptionalAction)
    _metric(model)
    splits = parser.add_argument_group("splits")
    _add(splits, "--repeats N", "splits (default: 5)", whole(1))
    _add(splits, "--test-size SHARE", "default: 0.25", share)
    _add(splits, "--folds K", "for tuning in each (default: 5)", whole(2))
    _repetition(splits)
    formats = ("md", "tex", "csv", "markdown", "latex")
    parser.add_argument("--format", choices=formats, help="default: the output's suffix, or md")
    _add(parser, "-o --output FILE", "default: standard output", file)
    _add(parser, "--plot FILE", f"draw robust against clean error, {_PICTURE}", file)


def path(parser: ArgumentParser) -> None:
    """Show how the coefficients change with the radius."""
    model = _training(parser, splits=False)
    _add(model, "--norm P", "the attacker's norm (default: inf)", kinds.norm)
    _method(model)
    _add(model, "--gamma G ...", "default: from where all vanish down", radius)
    _add(parser, "--plot FILE", f"draw the coefficients, {_PICTURE}", file)
    _add(parser, "--top N", "coefficients to name (default: 8)", whole(1))


def _add(group: Any, usage: str, text: str, kind: Callable[[str], Any] = str, **settings: Any) -> None:
    """Add an option as a manual writes it: a switch "--json", one value "--norm P", or a list "--gamma G ..."."""
    flags = [word for word in usage.split() if word.startswith("-")]
    value = usage.split()[len(flags) :]
    form: dict[str, Any] = {"metavar": value[0], "type": kind} if value else {"action": "store_true"}
    if "..." in value:
        form |= {"nargs": "+", "action": "extend"}
    group.add_argument(*flags, help=text, default=None, **form | settings)


def _training(parser: ArgumentParser, *, splits: bool = True) -> Any:
    """Add what the commands that train share. Returns the group for the model's options."""
    parser.add_argument("data", type=file, metavar="DATA", help=_DATA)
    columns = parser.add_argument_group("columns")
    _add(columns, "--target COLUMN", "what to predict", required=True)
    text = "labels of samples, whose rows stay on one side of a split; with PLINK data, those in --phenotypes"
    _add(columns, "--id COLUMN", text)
    _add(columns, "--weight COLUMN", "how much each row counts")
    _add(columns, "--ignore COLUMN ...", "columns or variants to leave out")
    _add(columns, "--categorical COLUMN ...", "columns that hold categories")
    text = "columns that are features, though they look like serial numbers or stand among the phenotypes"
    _add(columns, "--numeric COLUMN ...", text)
    _add(columns, "--keep-na COLUMN ...", "categorical or group columns in which NA is a level, not a missing value")
    if splits:
        split = columns.add_mutually_exclusive_group()
        _add(split, "--group COLUMN", "rows that share its value stay on one side of a split")
        _add(split, "--order COLUMN", "numbers or dates: splits test on later rows only")
        _add(columns, "--date-format FORMAT", "of the dates in --order, such as %%d/%%m/%%Y", kinds.date_format)
    _phenotypes(columns)
    _reading(parser, columns, "refuse")
    model = parser.add_argument_group("model")
    ball = model.add_mutually_exclusive_group()
    _tolerance(ball)
    text = "multiply a column's radius; 0 means that it cannot be attacked"
    _add(ball, "--budget COLUMN=FACTOR ...", text, assignment(radius))
    text = (
        "two tables that measure the same samples, joined on --id or else by row. The attack is the ellipsoid "
        "of their differences, and gamma counts typical errors (default: 1)"
    )
    ball.add_argument("--paired", type=file, nargs=2, metavar=("FIRST", "SECOND"), help=text)
    _add(model, "--exact COLUMN ...", "features with no error, which --paired may lack")
    _add(model, "--positive", "keep every coefficient at 0 or more")
    text = "keep a coefficient in this range, in the data's own units; an end that is left out is open"
    _add(model, "--bounds COLUMN=LOW:HIGH ...", text, assignment(kinds.limits))
    text = "take gamma and the loss's parameters in the data's own units"
    _add(model, "--no-standardize --no-standardise", text, dest="standardize", action="store_false")
    return model


def _applying(parser: ArgumentParser) -> Any:
    """Add what the commands that apply a model share. Returns the group for the columns' options."""
    parser.add_argument("model", type=file, metavar="MODEL", help="a file from cvxreg fit or save_model")
    parser.add_argument("data", type=file, metavar="DATA", help=_DATA)
    _add(parser, "--norm P", "the attacker's norm (default: the model's)", kinds.norm)
    _tolerance(parser)
    columns = parser.add_argument_group("columns")
    _add(columns, "--id COLUMN", "labels of rows (default: as in training)")
    _reading(parser, columns, "as in training")
    text = "give a level that training did not have the mean effect of the others, and count it (default: refuse)"
    columns.add_argument("--unseen-levels", choices=("mean", "refuse"), help=text)
    return columns


def _reading(parser: ArgumentParser, columns: Any, missing: str) -> None:
    text = "for PLINK data: a table of IDs and exact, unpenalised features such as sex or site"
    _add(columns, "--covariates FILE", text, file)
    text = f"fill missing values with training means, or leave their rows out (default: {missing})"
    columns.add_argument("--missing", choices=("mean", "drop", "refuse"), help=text)
    _add(columns, "--na-values CODE ...", "further codes for a missing value, such as -200")
    group = parser.add_argument_group("reading tables")
    _add(group, "--encoding NAME", "of text files (default: UTF-8)", kinds.encoding)
    _add(group, "--decimal {point,comma}", "the decimal mark, where the cells leave it open", kinds.decimal)
    _add(group, "--header-row N", "the row that holds the column names", whole(1))
    _add(group, "--sheet NAME", "of a workbook (default: the first with data)")


def _phenotypes(group: Any) -> None:
    _add(group, "--phenotypes FILE", "for PLINK data: a table of IDs and the target", file)
    text = "for PLINK data: read a phenotype of 0, 1 and 2 as numbers, not as missing, control and case"
    _add(group, "--quantitative", text, dest="case_control", action="store_false")


def _tolerance(group: Any) -> None:
    text = (
        "how far off each column can be, in its own units, or a file of two columns that says so. "
        "The other columns are exact, and gamma counts tolerances (default: 1)"
    )
    _add(group, "--tolerance COLUMN=VALUE ...", text, kinds.tolerance)


def _method(group: Any) -> None:
    text = "the exact worst-case loss (default), or the loss plus tau times the worst move"
    group.add_argument("--method", choices=("adversarial", "smooth"), help=text)
    _add(group, "--loss LOSS", f"{_LOSSES} (default: squared)")
    _loss_settings(group)


def _loss_settings(group: Any) -> None:
    text = "delta for huber, p for lp, epsilon, quantile, or your own loss's"
    _add(group, "--loss-param NAME=VALUE ...", text, assignment(kinds.literal))
    _add(group, "--tau T", "the smooth method's tau (default: 1)", radius)


def _metric(group: Any) -> None:
    text = f"the loss by which errors are measured, in the target's own units: {_LOSSES} (default: squared)"
    _add(group, "--metric LOSS", text)


def _repetition(group: Any) -> None:
    _add(group, "--seed N", "for shuffling the rows (default: 0)", whole(0))
    _add(group, "--jobs N", "processes to use (default: 1)", whole(1))
