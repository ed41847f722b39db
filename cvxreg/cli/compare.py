"""cvxreg compare: the paper's table on a user's data, with textbook losses and attacks of the full radius."""

import math
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Lasso, Ridge

from cvxreg.cli.arguments import file, radius, share, whole
from cvxreg.cli.inputs import training_data
from cvxreg.cli.options import LOSSES, MANY, PICTURE, add_loss_settings, add_metric, add_repetition, add_training
from cvxreg.cli.outputs import attack_caveat, check_outputs, write_picture, write_text
from cvxreg.cli.training import estimator, gamma_unit, has_measured_errors, loss_parameters, recipe_of
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.losses import Huber, Loss, Squared, load_loss, load_losses
from cvxreg.pipeline.comparison import scaled_split
from cvxreg.pipeline.splits import Splits, TrainTest
from cvxreg.plots import plot_frontier
from cvxreg.study import AtRadius, Comparison, Constant, Runner, Study, Tuned

_PAPER: dict[str, tuple[str, Loss]] = {
    "ADV-SQ": ("adversarial", Squared()),
    "smooth l2": ("smooth", Squared()),
    "smooth Huber": ("smooth", Huber(0.2)),
}
_GAMMAS = [0.001, 0.005, 0.01]  # the paper's
_BASELINES = {"lasso (CV)": Lasso(), "ridge (CV)": Ridge()}
_HEADROOM = 1.1  # a picture follows a tuned method's path to a little above the table's worst error
Positions = list[TrainTest]


def add_arguments(parser: ArgumentParser) -> None:
    model = add_training(parser)
    text = f"add this loss in both objectives; repeat it for more: {LOSSES}"
    model.add_argument("--loss", action="append", default=[], metavar="LOSS", help=text)
    add_loss_settings(model)
    text = (
        "radii to attack at and, with --no-tune, to train at "
        "(default: 0.001 0.005 0.01, or 1 with --tolerance or --paired)"
    )
    model.add_argument("--gamma", type=radius, metavar="G", **MANY, help=text)
    text = "cross-validate every method's strength for its error under each attack (default), or train as in the paper"
    model.add_argument("--tune", action=BooleanOptionalAction, default=True, help=text)
    add_metric(model)
    splits = parser.add_argument_group("splits")
    splits.add_argument("--repeats", type=whole(1), default=5, metavar="N", help="splits (default: 5)")
    splits.add_argument("--test-size", type=share, default=0.25, metavar="SHARE", help="default: 0.25")
    splits.add_argument("--folds", type=whole(2), default=5, metavar="K", help="for tuning in each (default: 5)")
    add_repetition(splits)
    formats = ("md", "tex", "csv", "markdown", "latex")
    parser.add_argument("--format", choices=formats, help="default: the output's suffix, or md")
    parser.add_argument("-o", "--output", type=file, metavar="FILE", help="default: standard output")
    parser.add_argument("--plot", type=file, metavar="FILE", help=f"draw robust against clean error, {PICTURE}")


def run(options: Namespace) -> None:
    check_outputs(options)
    estimators = _estimators(options)
    metric = load_loss(options.metric or "squared")
    gammas = sorted(set(options.gamma or ([1.0] if has_measured_errors(options) else _GAMMAS)))
    data = training_data(options)
    recipe = recipe_of(options, data, estimators["ADV-SQ"])
    positions = _positions(data, options)
    methods = _methods(estimators, _inner_folds(data, positions, options), options.tune)
    split = partial(scaled_split, recipe, positions)
    study = Study(methods, split, seeds=range(len(positions)), gammas=gammas, norm=options.norm, loss=metric)
    result = study.run(data, Runner(n_jobs=options.jobs, progress=True), "Comparing")
    if options.plot:
        title = f"{data.roles.target}: one point per training strength"
        labels = {
            "xlabel": f"clean {result.metric}",
            "ylabel": f"{result.metric} under an attack of radius {gammas[-1]:g}",
        }
        write_picture(partial(plot_frontier, _curves(result, methods)), options.plot, title, **labels)
    write_text(_table(result, _caption(result, data, positions, options), options), options.output)


def _estimators(options: Namespace) -> dict[str, Any]:
    if options.tune and options.tau is not None:
        raise ValueError("--tau needs --no-tune, since tuning chooses the product of tau and gamma.")
    rows = dict(_PAPER)
    for loss in _added_losses(options):
        for method in ("adversarial", "smooth"):
            name = f"{method} {repr(loss).removesuffix('()')}"
            if name in rows:
                raise ValueError(f"Two rows would be named {name}. Give each --loss once, or rename its class.")
            rows[name] = (method, loss)
    return {name: estimator(method, loss, options.tau) for name, (method, loss) in rows.items()}


def _added_losses(options: Namespace) -> list[Loss]:
    if not options.loss_param:
        return [loss for sources in options.loss for loss in load_losses(sources).values()]
    if len(options.loss) != 1:
        raise ValueError("--loss-param needs --loss, given once. For several, write each as in 'huber(delta=1)'.")
    return [load_loss(options.loss[0], **loss_parameters(options))]


def _methods(estimators: dict[str, Any], folds: Splits, tune: bool) -> dict[str, Any]:
    """Without `tune` our methods train for the attack, and the baselines are tuned as usual, for the clean error."""
    ours = {name: Tuned(model, cv=folds) if tune else AtRadius(model) for name, model in estimators.items()}
    baselines = {name: Tuned(model, cv=folds, gamma=None if tune else 0.0) for name, model in _BASELINES.items()}
    return ours | baselines | {"constant": Constant()}


def _positions(data: Dataset, options: Namespace) -> Positions:
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) - math.ceil(options.test_size * len(rows)) < options.folds:
        raise ValueError(f"{counted(len(rows), 'row')} leave fewer than {options.folds} to train on in each split.")
    splitter = Splits(options.repeats, data.roles.split_by, options.test_size, options.seed)
    groups = None if data.groups is None else data.groups[rows]
    return [(rows[train], rows[test]) for train, test in splitter.split(rows, groups=groups)]


def _inner_folds(data: Dataset, positions: Positions, options: Namespace) -> Splits:
    """Tuning splits the training rows in the same way, into fewer folds where the groups or times are few."""
    by = data.roles.split_by
    if data.groups is None:
        return Splits(options.folds, seed=options.seed)
    distinct = min(len(np.unique(data.groups[train])) for train, _ in positions)
    most = distinct - 1 if by == "order" else distinct  # the earliest time is never tested on
    if most < 2:
        raise ValueError(f"A split trains on only {counted(distinct, 'value')} of --{by}, too few to tune on.")
    return Splits(min(options.folds, most), by, seed=options.seed)


def _curves(result: Comparison, methods: dict[str, Any]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The frontier without the far ends of the tuned paths, whose huge errors would flatten the picture."""
    ceiling = _HEADROOM * result.summary.robust_mean.max()
    curves = dict(result.frontier)
    for name, (clean, robust) in result.frontier.items():
        if isinstance(methods[name], Tuned):
            curves[name] = (clean[robust <= ceiling], robust[robust <= ceiling])
    return curves


def _table(result: Comparison, caption: str, options: Namespace) -> str:
    style = options.format or (options.output.suffix[1:].lower() if options.output else "md")
    if style == "csv":
        return result.to_csv()
    return result.to_latex(caption=caption) if style in ("tex", "latex") else result.to_markdown(caption=caption)


def _caption(result: Comparison, data: Dataset, positions: Positions, options: Namespace) -> str:
    kind = {None: "random split", "group": "grouped split", "order": "forward split"}[data.roles.split_by]
    sizes = [len(test) for _, test in positions]
    held_out = f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
    tuning = (
        "Every method is tuned on the training rows for that error, and strength is its median choice."
        if options.tune
        else "Lasso and ridge are tuned on the training rows for the clean error, and the others train at gamma."
    )
    attack = "attack in the ellipsoid" if options.paired else f"l-{options.norm:g} attack"
    return (
        f"Test {result.metric} for {data.roles.target} in {options.data.name}: mean ± standard deviation over "
        f"{counted(len(positions), kind)}, each with {held_out} of {len(data.y):,} rows held out. "
        f"Robust is the error under the worst {attack} of radius gamma, in {gamma_unit(options)}. {tuning} "
        f"{result._differences} {attack_caveat(bool(options.paired))}"
    ).strip()
