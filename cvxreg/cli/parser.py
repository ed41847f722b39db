"""The command line's grammar. It imports nothing numerical."""

from argparse import Action, ArgumentParser
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from cvxreg.cli.arguments import file, radius, radius_or_auto, whole
from cvxreg.cli.options import MANY, PICTURE, add_applying, add_method, add_phenotypes, add_repetition, add_training


class _Parser(ArgumentParser):
    deferred: Callable[[], None] | None = None  # adds arguments whose module is slow to import, once they are needed

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        if self.deferred is not None:
            self.deferred()
            self.deferred = None
        return super().parse_known_args(*args, **kwargs)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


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


def _fit(parser: ArgumentParser) -> None:
    """Fit a robust model and save it."""
    model = add_training(parser)
    add_method(model)
    model.add_argument(
        "--gamma",
        type=radius_or_auto,
        metavar="G",
        help="the attack radius, in standard deviations, or auto, a rule without tuning (default: cross-validate)",
    )
    search = parser.add_argument_group("cross-validation, without --gamma")
    search.add_argument("--folds", type=whole(2), default=5, metavar="K", help="default: 5")
    search.add_argument(
        "--tune-for",
        type=radius,
        default=0.0,
        metavar="G",
        help="choose gamma for the error under an attack of this radius (default: 0, the clean error)",
    )
    add_repetition(search)
    parser.add_argument("-o", "--output", type=file, metavar="FILE", help="where to save the model, as JSON")
    parser.add_argument("--top", type=whole(0), default=10, metavar="N", help="coefficients to print (default: 10)")


def _predict(parser: ArgumentParser) -> None:
    """Write predictions, and their range under attack, as CSV."""
    add_applying(parser)
    parser.add_argument("--gamma", type=radius, metavar="G", help="the radius of the range (default: the model's)")
    parser.add_argument("-o", "--output", type=file, metavar="FILE", help="default: standard output")
    parser.set_defaults(phenotypes=None)


def _evaluate(parser: ArgumentParser) -> None:
    """Measure a model's clean and robust error."""
    columns = add_applying(parser)
    columns.add_argument("--target", metavar="COLUMN", help="default: the model's")
    columns.add_argument("--weight", metavar="COLUMN", help="default: the model's, if the file has it")
    add_phenotypes(columns)
    parser.add_argument("--gamma", type=radius, metavar="G", **MANY, help="attack radii (default: the model's)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    parser.add_argument("--plot", type=file, metavar="FILE", help=f"draw the error against the radius, {PICTURE}")


def _compare(parser: _Parser) -> None:
    """Compare the paper's methods and baselines over repeated splits."""
    parser.deferred = lambda: import_module("cvxreg.cli.compare").add_arguments(parser)


def _path(parser: ArgumentParser) -> None:
    """Show how the coefficients change with the radius."""
    model = add_training(parser)
    add_method(model)
    model.add_argument("--gamma", type=radius, metavar="G", **MANY, help="default: 30, from where all vanish down")
    parser.add_argument("--plot", type=file, metavar="FILE", help=f"draw the coefficients, {PICTURE}")
    parser.add_argument("--top", type=whole(1), default=8, metavar="N", help="coefficients to name (default: 8)")
