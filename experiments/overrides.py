"""Changes to a study from the command line: further losses, and other gammas, seeds or tau."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from sklearn.base import clone

from cvxreg.losses import Loss, PredictionLoss, load_losses
from cvxreg.study import AtRadius, Study
from experiments.methods import OBJECTIVES

T = TypeVar("T")


@dataclass(frozen=True)
class AddedLosses:
    """Losses by name, and the objective in which each gets a row: smooth, adversarial or both."""

    losses: dict[str, Loss]
    method: str

    @classmethod
    def chosen(cls, options: argparse.Namespace, *, may_see_y: bool = False) -> "AddedLosses":
        if options.method and not options.loss:
            raise ValueError("METHOD picks the objective of the rows that LOSS adds. Give LOSS too.")
        added = cls(options.loss or {}, options.method or "smooth")
        if added.seeing_y and not may_see_y:
            raise ValueError(f"These tables standardise y, and {added.seeing_y[0]!r} needs its units. Use make suite.")
        return added

    @property
    def seeing_y(self) -> list[Loss]:
        return [loss for loss in self.losses.values() if isinstance(loss, PredictionLoss)]

    def joined(self, study: Study, as_method: Callable[[Any], Any], **settings: Any) -> Study:
        """The study with a row for each loss. The solver stays "auto", since CVXPY cannot take every loss."""
        methods = dict(study.methods)
        labels = dict(study.labels)
        for name, loss in self.losses.items():
            shown = repr(loss) if f"Smooth {name}" in study.labels.values() else name
            for objective in ("smooth", "adversarial") if self.method == "both" else (self.method,):
                row = name if objective == "smooth" else f"{objective}-{name}"
                if row in methods:
                    raise ValueError(f"The tables already have a method named {row}. Rename the loss's class.")
                methods[row] = as_method(OBJECTIVES[objective](loss, **settings))
                labels[row] = f"{objective.title()} {shown}"
        return replace(study, methods=methods, labels=labels)


@dataclass(frozen=True)
class Overrides:
    """Changes to the paper's protocol. None leaves a setting as it is."""

    added: AddedLosses
    gammas: tuple[float, ...] | None
    seeds: tuple[int, ...] | None
    tau: float | None

    def apply(self, study: Study) -> Study:
        """The study with these changes."""
        study = self.added.joined(study, AtRadius, fit_intercept=False)
        methods = {name: AtRadius(self._with_tau(method.estimator)) for name, method in study.methods.items()}
        return replace(study, methods=methods, gammas=self.gammas or study.gammas, seeds=self.seeds or study.seeds)

    @property
    def note(self) -> str:
        """A sentence for the caption, which is empty if nothing is overridden."""
        changes = [f"added {', '.join(map(repr, self.added.losses.values()))}"] if self.added.losses else []
        settings = {"gammas": self.gammas, "seeds": self.seeds, "tau": self.tau}
        changes += [f"{name} = {value!r}" for name, value in settings.items() if value is not None]
        return f"Changed from the paper's protocol: {'; '.join(changes)}." if changes else ""

    def _with_tau(self, estimator: Any) -> Any:
        if self.tau is None or "tau" not in estimator.get_params():
            return estimator
        return clone(estimator).set_params(tau=self.tau)


def add_loss_options(parser: argparse.ArgumentParser) -> None:
    """Each option is the make variable of the same name."""
    parser.add_argument("--loss", type=_losses, help='losses to add, such as "mine.py:Linex(a=0.5),huber(delta=1)"')
    parser.add_argument("--method", choices=(*OBJECTIVES, "both"), help="their objective (default: smooth)")


def add_seeds_option(parser: argparse.ArgumentParser) -> None:
    """The option is the make variable of the same name."""
    parser.add_argument("--seeds", type=list_of(_seed), help="such as 0,1,2")


def add_override_options(parser: argparse.ArgumentParser) -> None:
    """Each option is the make variable of the same name."""
    add_loss_options(parser)
    parser.add_argument("--gammas", type=list_of(_size), help="such as 0.001,0.02")
    add_seeds_option(parser)
    parser.add_argument("--tau", type=_size, help="one tau for every smooth method")


def _losses(sources: str) -> dict[str, Loss]:
    try:
        return load_losses(sources)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def list_of(parse: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    """A parser of distinct values between commas."""

    def parse_list(text: str) -> tuple[T, ...]:
        values = tuple(map(parse, text.replace(",", " ").split()))
        if not values or len(set(values)) < len(values):
            raise argparse.ArgumentTypeError(f"expected distinct values between commas, got {text!r}")
        return values

    return parse_list


def _size(text: str) -> float:
    try:
        size = float(text)
    except ValueError:
        size = math.nan
    if not 0 <= size < math.inf:
        raise argparse.ArgumentTypeError(f"expected a finite number that is at least 0, got {text!r}")
    return size


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"expected an integer from 0 to 2^32 - 1, got {text!r}")
    return int(text)
