"""From a name, or a file and a class name, to a loss."""

import ast
import copyreg
import re
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from cvxreg.losses.base import Loss
from cvxreg.losses.builtin import Absolute, EpsilonInsensitive, Huber, Lp, Pinball, Squared, SquaredEpsilonInsensitive
from cvxreg.losses.cache import cached_by_loss
from cvxreg.losses.check import check_loss
from cvxreg.losses.prediction import Censored, Gamma, Link, Logistic, Poisson, PredictionLoss

BUILT_IN: dict[str, type[Loss]] = {
    "squared": Squared,
    "absolute": Absolute,
    "lp": Lp,
    "huber": Huber,
    "epsilon_insensitive": EpsilonInsensitive,
    "squared_epsilon_insensitive": SquaredEpsilonInsensitive,
    "pinball": Pinball,
    "poisson": Poisson,
    "gamma": Gamma,
    "logistic": Logistic,
    "censored": Censored,
}
# [path:]name[(arguments)]. The path is as short as it can be, since both it and the arguments may hold a colon.
_SOURCE = re.compile(r"(?:(?P<path>.+?):)??(?P<name>[\w-]+)\s*(?P<arguments>\(.*)?", re.DOTALL)
_FILE_MODULE = "<loss file>"  # no module can be imported by this name, so cloudpickle stores its classes by value
_check_once = cached_by_loss(check_loss)


def as_loss(loss: str | Loss) -> Loss:
    """The loss that an estimator's `loss` parameter stands for. Never reads a file."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in BUILT_IN:
        return BUILT_IN[loss]()
    raise ValueError(f"loss must be an instance of Loss or one of {', '.join(BUILT_IN)}; got {loss!r}.")


def is_built_in(loss: Loss) -> bool:
    return type(loss) in BUILT_IN.values()


def checked_loss(loss: str | Loss) -> Loss:
    """`as_loss`, and then the checks that a fit relies on. For a built-in loss only the parameters can be wrong."""
    loss = as_loss(loss)
    if is_built_in(loss):
        loss.validate()
    else:
        _check_once(loss)
    return loss


def inverse_link_of(loss: object) -> Link:
    """That of an estimator's `loss`. The text that a model file leaves in place of a user's loss carries its link."""
    if isinstance(loss, str):
        return inverse_link_of(as_loss(loss)) if loss in BUILT_IN else getattr(loss, "inverse_link", None)
    return loss.inverse_link if isinstance(loss, PredictionLoss) and loss.offers("inverse_link") else None


def target_loss(loss: str | Loss) -> Loss:
    """What a model that was trained with `loss` is chosen and judged by: the squared loss, unless L is asymmetric
    or sees y.

    The squared error would reward a quantile fit for missing its quantile.
    """
    loss = as_loss(loss)
    return Squared() if loss.skew == 1 else loss


def load_loss(source: str, /, **params: Any) -> Loss:
    """Build and check the loss that a text names.

    Parameters
    ----------
    source : str
        A built-in name, or ``"file.py:ClassName"``, which runs that file. Arguments may follow in brackets, as in
        ``"mine.py:Linex(a=0.5)"``. They must be literals, and are never evaluated.
    **params
        Further arguments of the loss.

    Returns
    -------
    Loss
        It has passed `check_loss`. A pickle of a loss from a file holds the code of its class, so it loads without
        the file, under the same minor version of Python.

    Examples
    --------
    >>> load_loss("huber(delta=1)")
    Huber(delta=1)
    >>> load_loss("pinball", quantile=0.9)
    Pinball(quantile=0.9)
    """
    parts = _parts(source)
    positional, named = _literal_arguments(parts["arguments"] or "()", source)
    if twice := named.keys() & params.keys():
        raise ValueError(f"The loss {source} is given {', '.join(sorted(twice))} twice.")
    if parts["path"]:
        kind = _class_in(Path(parts["path"]).expanduser(), parts["name"])
    else:
        kind = type(as_loss(parts["name"].lower().replace("-", "_")))
    try:
        loss = kind(*positional, **named, **params)
    except TypeError as error:
        raise ValueError(f"Cannot build the loss {source}: {error}") from error
    check_loss(loss)
    return loss


def load_losses(sources: str) -> dict[str, Loss]:
    """`load_loss` for each entry of a comma-separated list.

    Parameters
    ----------
    sources : str
        The entries. A comma within an entry's brackets separates that entry's arguments.

    Returns
    -------
    dict
        Each loss, under the name of its class followed by its arguments as they were written.

    Examples
    --------
    >>> load_losses("absolute, huber(delta=1)")
    {'Absolute': Absolute(), 'Huber(delta=1)': Huber(delta=1)}
    """
    entries: list[str] = []
    for piece in sources.split(","):
        if entries and _is_unfinished(entries[-1]):
            entries[-1] += f",{piece}"
        else:
            entries.append(piece)
    losses: dict[str, Loss] = {}
    for entry in entries:
        loss = load_loss(entry.strip())
        name = type(loss).__name__ + (_parts(entry)["arguments"] or "").removesuffix("()")
        if name in losses:
            raise ValueError(f"Two losses are named {name}. Leave one out, or rename its class.")
        losses[name] = loss
    return losses


def _parts(source: str) -> re.Match[str]:
    if source.endswith(".py"):
        raise ValueError(f"Name the class too, as in {source}:MyLoss.")
    parts = _SOURCE.fullmatch(source.strip())
    if parts is None:
        raise ValueError(f"Expected a loss such as huber(delta=1) or mine.py:Linex(a=0.5), got {source!r}.")
    return parts


def _is_unfinished(entry: str) -> bool:
    """Whether the comma after this text lies within a path or within brackets."""
    parts = _SOURCE.fullmatch(entry.strip())
    if parts is None:
        return "/" in entry or "\\" in entry
    return _parse_call(parts["arguments"] or "()") is None


def _parse_call(arguments: str) -> ast.Call | None:
    """The syntax tree of one bracketed list of arguments, or None if the text is anything else."""
    try:
        call = ast.parse(f"loss{arguments}", mode="eval").body
    except SyntaxError:
        return None
    return call if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) else None


def _literal_arguments(arguments: str, source: str) -> tuple[list[Any], dict[str, Any]]:
    fault = f"The arguments in {source} must be literals in brackets, each given once, as in huber(delta=0.5)."
    call = _parse_call(arguments)
    if call is None:
        raise ValueError(fault)
    try:
        positional = [ast.literal_eval(argument) for argument in call.args]
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords if keyword.arg}
    except (TypeError, ValueError) as error:
        raise ValueError(fault) from error
    if len(named) < len(call.keywords):
        raise ValueError(fault)
    return positional, named


def _class_in(path: Path, name: str) -> type[Loss]:
    if not path.is_file():
        raise ValueError(f"The loss file {path} does not exist.")
    try:
        definitions = runpy.run_path(str(path), run_name=_FILE_MODULE)
    except Exception as error:
        raise ValueError(f"The loss file {path} failed to run: {type(error).__name__}: {error}") from error
    classes = {key: value for key, value in definitions.items() if isinstance(value, type)}
    for kind in classes.values():  # all of them, since a loss may hold an instance of another
        if kind.__module__ == _FILE_MODULE and issubclass(kind, Loss):
            copyreg.pickle(kind, _reduce)
    if name not in classes or not issubclass(classes[name], Loss):
        raise ValueError(f"{path} defines no subclass of cvxreg.losses.Loss named {name!r}.")
    return classes[name]


def _reduce(loss: Loss) -> tuple[Any, ...]:
    """How `pickle` stores a loss whose class it could not import again."""
    return _BlankInstance(type(loss)), (), loss.__getstate__()


@dataclass(frozen=True)
class _BlankInstance:
    """Makes an instance of a file's class for pickle to fill in, and is itself pickled with that class's code."""

    kind: type[Loss]

    def __call__(self) -> Loss:
        return object.__new__(self.kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_class, (cloudpickle.dumps(self.kind), sys.implementation.cache_tag)


def _restore_class(code: bytes, python: str) -> _BlankInstance:
    if python != sys.implementation.cache_tag:  # another version's bytecode can crash the interpreter
        raise ValueError(f"This pickle holds a loss compiled by {python}, which it needs in order to load.")
    kind = cloudpickle.loads(code)
    copyreg.pickle(kind, _reduce)
    return _BlankInstance(kind)
