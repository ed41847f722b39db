"""The command line's grammar. It imports nothing numerical."""

import re
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from cvxreg.cli.arguments import file, radius, radius_or_rule, share, whole
from cvxreg.cli.options import (
    MANY,
    PICTURE,
    add_applying,
    add_method,
    add_metric,
    add_phenotypes,
    add_repetition,
    add_training,
)

# For an option, those that cannot go with it, and why.
_CONFLICTS = {
    "paired": (("norm",), "the ellipsoid brings its own norm"),
    "kernel": (
        ("norm", "tolerance", "budget", "paired", "tune_for", "positive", "bounds"),
        "a kernel model has no coefficients, and trains against moves in feature space",
    ),
}


class _Once(Action):
    """Store one value. argparse would let a second one replace the first in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Any, values: Any, option_string: str | None = None) -> None:
        given = vars(namespace).setdefault("given_once", set())
        if self.dest in given:
            raise ArgumentError(self, "takes one value, but was given twice")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


class _Parser(ArgumentParser):
    deferred: Callable[[], None] | None = None  # adds arguments whose module is slow to import, once they are needed
    several_norms = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.deferred is not None:
            self.deferred()
            self.deferred = None
        options, rest = super().parse_known_args(_join_norms(args) if self.several_norms else args, namespace)
        if "command" not in options:  # only a command's own parser knows its defaults
            self._check_combinations(options)
        return options, rest

    def _check_combinations(self, options: Namespace) -> None:
        given = {name for name, value in vars(options).items() if value != self.get_default(name)}
        given.update(getattr(options, "given_once", ()))
        for name, (others, reason) in _CONFLICTS.items():
            for other in others:
                if {name, other} <= given:
                    self.error(f"--{name} cannot go with --{other.replace('_', '-')}: {reason}")
        if "kernel" in given and options.gamma == "auto":
            self.error("--kernel cannot go with --gamma auto, which is a rule for linear models")
        if "n_components" in given and "kernel" not in given:
            self.error("--n-components needs --kernel")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def _join_norms(words: list[str]) -> list[str]:
    """Make one word of the numbers after --norm. As a list of argparse's, they would swallow a DATA after them."""
    joined: list[str] = []
    for word in words:
        if joined[-2:-1] == ["--norm"] and re.fullmatch(r"[\d.]+|inf(inity)?", word, re.IGNORECASE):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slow enough to keep out of --help

        print(f"cvxreg {version('cvxreg-robust')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="cvxreg",
        description="Linear regression that stays accurate when its inputs are perturbed.",
        epilog="To begin: cvxreg fit data.csv --target y -o model.json",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for add in (_fit, _predict, _evaluate, _compare, _path):
        text = add.__doc__ or ""
        add(commands.add_parser(add.__name__[1:], help=text, description=text, allow_abbrev=False))
    return parser


def _fit(parser: _Parser) -> None:
    """Fit a robust model and save it."""
    model = add_training(parser, several_norms=True)
    parser.several_norms = True
    add_method(model)
    model.add_argument(
        "--gamma",
        type=radius_or_rule,
        metavar="G",
        help="the radius to train at, in standard deviations or tolerances; auto, a rule without tuning; or cv, to "
        "cross-validate (default: cv, or 1 with --tolerance or --paired)",
    )
    text = "fit a kernel model, and cross-validate its width and its gamma, which is then in feature space: %(choices)s"
    model.add_argument("--kernel", choices=("rbf",), metavar="NAME", help=text)
    text = "build the kernel model on this many random rows (default: all, or 500 if there are over 2,000)"
    model.add_argument("--n-components", type=whole(1), metavar="M", help=text)
    search = parser.add_argument_group("cross-validation")
    search.add_argument("--folds", type=whole(2), metavar="K", help="default: 5")
    search.add_argument(
        "--tune-for",
        type=radius,
        default=0.0,
        metavar="G",
        help="choose gamma for the error under an attack of this radius, which the model keeps (default: 0, none)",
    )
    add_repetition(search)
    search.add_argument("--out-of-fold", type=file, metavar="FILE", help="write the out-of-fold predictions, as CSV")
    search.add_argument(
        "--plot", type=file, metavar="FILE", help=f"draw the CV curve, and predicted against observed, {PICTURE}"
    )
    interval = parser.add_argument_group("prediction interval")
    interval.add_argument(
        "--coverage",
        type=share,
        metavar="RATE",
        help="calibrate an interval that holds outcomes at this rate, such as 0.9",
    )
    interval.add_argument(
        "--calibration-size", type=share, metavar="SHARE", help="of rows kept from training for that (default: 0.25)"
    )
    parser.add_argument("-o", "--output", type=file, metavar="FILE", help="where to save the model, as JSON")
    parser.add_argument("--top", type=whole(0), default=10, metavar="N", help="coefficients to print (default: 10)")


def _predict(parser: ArgumentParser) -> None:
    """Write predictions, their range under attack and any calibrated interval, as CSV."""
    parser.epilog = (
        "lower and upper are the range of the prediction under attack. They are not a prediction interval: "
        "for one, fit with --coverage, which adds interval_lower and interval_upper."
    )
    add_applying(parser)
    parser.add_argument("--gamma", type=radius, metavar="G", help="the radius of the range (default: the model's)")
    parser.add_argument("-o", "--output", type=file, metavar="FILE", help="default: standard output")
    parser.set_defaults(phenotypes=None)


def _evaluate(parser: ArgumentParser) -> None:
    """Measure a model's error, and its interval's coverage, clean and under attack."""
    columns = add_applying(parser)
    columns.add_argument("--target", metavar="COLUMN", help="default: the model's")
    columns.add_argument("--weight", metavar="COLUMN", help="default: the model's, if the file has it")
    add_phenotypes(columns)
    parser.add_argument("--gamma", type=radius, metavar="G", **MANY, help="attack radii (default: the model's)")
    add_metric(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    parser.add_argument("--plot", type=file, metavar="FILE", help=f"draw the error against the radius, {PICTURE}")


def _compare(parser: _Parser) -> None:
    """Compare the paper's methods and baselines over repeated splits."""
    parser.deferred = lambda: import_module("cvxreg.cli.compare").add_arguments(parser)


def _path(parser: ArgumentParser) -> None:
    """Show how the coefficients change with the radius."""
    model = add_training(parser, splits=False)
    add_method(model)
    model.add_argument("--gamma", type=radius, metavar="G", **MANY, help="default: from where all vanish down")
    parser.add_argument("--plot", type=file, metavar="FILE", help=f"draw the coefficients, {PICTURE}")
    parser.add_argument("--top", type=whole(1), default=8, metavar="N", help="coefficients to name (default: 8)")
