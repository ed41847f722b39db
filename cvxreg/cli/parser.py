"""The command line's grammar, and which options go together. It imports nothing numerical."""

from argparse import Action, ArgumentError, ArgumentParser
from collections.abc import Iterator
from typing import Any, NoReturn

import cvxreg
from cvxreg.cli import options as commands
from cvxreg.cli.messages import write_output

_NEEDS = {"n_components": "kernel", "date_format": "order", "calibration_size": "coverage", "exact": "paired"}
_LINEAR_ONLY = ("norm", "tolerance", "budget", "paired", "tune_for", "positive", "bounds")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="cvxreg",
        description="Linear regression that stays accurate when its inputs are perturbed.",
        epilog="To begin: cvxreg fit data.csv --target y -o model.json",
    )
    parser.add_argument("--version", action="version", version=f"cvxreg {cvxreg.__version__}", help="print the version")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for add in (commands.fit, commands.predict, commands.evaluate, commands.compare, commands.path):
        subparser = subparsers.add_parser(add.__name__, help=add.__doc__, description=add.__doc__, allow_abbrev=False)
        subparser.register("action", None, _Once)
        add(subparser)
    return parser


def _conflicts(command: str, given: dict[str, Any]) -> Iterator[str]:
    """What is wrong with giving these options together."""
    for name, needed in _NEEDS.items():
        if name in given and needed not in given:
            yield f"--{name} needs --{needed}".replace("_", "-")
    if "paired" in given and "norm" in given:
        yield "--paired cannot go with --norm: the ellipsoid brings its own norm"
    if "kernel" in given:
        reason = "a kernel model has no coefficients, and trains against moves in feature space"
        yield from (f"--kernel cannot go with --{n.replace('_', '-')}: {reason}" for n in _LINEAR_ONLY if n in given)
        if given.get("gamma") == "auto":
            yield "--kernel cannot go with --gamma auto, which is a rule for linear models"
    if command == "fit" and len(set(given.get("norm", ()))) > 1:
        if given.get("gamma") == "auto":
            yield "Several norms are compared by cross-validation, so they cannot go with --gamma auto"
    elif given.get("tune_for") and given.get("gamma", "cv") != "cv":
        yield "--tune-for guides the choice of gamma, so it cannot go with --gamma"
    if command == "compare":
        if "tau" in given and given.get("tune") is not False:
            yield "--tau needs --no-tune, since tuning chooses the product of tau and gamma"
        if "loss_param" in given and len(given.get("loss", ())) != 1:
            yield "--loss-param needs --loss, given once. For several, write each as in 'huber(delta=1)'"
    elif "tau" in given and given.get("method") != "smooth":
        yield "--tau applies only to --method smooth"
    names = [name for name, _ in given.get("loss_param", ())]
    yield from (f"--loss-param names {name!r} twice" for name in names if names.count(name) > 1)


class _Once(Action):
    """Store one value. argparse would let a second one replace the first in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise ArgumentError(self, "takes one value, but was given twice")
        setattr(namespace, self.dest, values)


class _Parser(ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, rest = super().parse_known_args(args, namespace)
        if "command" not in options:  # this is the command's own parser
            given = {name: value for name, value in vars(options).items() if value is not None}
            for conflict in _conflicts(self.prog.split()[-1], given):
                self.error(conflict)
        return options, rest

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")

    def _print_message(self, message: str, file: Any = None) -> None:
        if message.startswith("error: "):
            super()._print_message(message, file)
        else:  # argparse would say nothing if it could not write the help or the version
            write_output(message)
