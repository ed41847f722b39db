"""cvxreg compare: the paper's table on a user's data, with textbook losses and attacks of the full radius."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from cvxreg.arrays import Array, Indices
from cvxreg.cli.arguments import file, radius, share, whole
from cvxreg.cli.inputs import training_data
from cvxreg.cli.options import LOSSES, MANY, PICTURE, add_loss_settings, add_repetition, add_training
from cvxreg.cli.outputs import check_outputs, radius_unit, write_picture, write_text
from cvxreg.cli.training import ball, chosen_loss, estimator, preprocessor
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.losses import Huber, Loss, Squared
from cvxreg.perturbation import Ball
from cvxreg.plots import plot_frontier
from cvxreg.reports import format_table
from cvxreg.splits import Splits
from cvxreg.training import Recipe

_PAPER: dict[str, tuple[str, Loss]] = {
    "ADV-SQ": ("adversarial", Squared()),
    "smooth l2": ("smooth", Squared()),
    "smooth Huber": ("smooth", Huber(0.2)),
}
_GAMMAS = [0.001, 0.005, 0.01]
_LASSO_FOLDS = 5
_STYLES = {"md": "md", "markdown": "md", "tex": "tex", "latex": "tex", "csv": "csv"}


def add_arguments(parser: ArgumentParser) -> None:
    model = add_training(parser)
    model.add_argument("--loss", metavar="LOSS", help=f"add this loss in both objectives: {LOSSES}")
    add_loss_settings(model)
    model.add_argument(
        "--gamma", type=radius, metavar="G", **MANY, help="radii to train and attack at (default: 0.001 0.005 0.01)"
    )
    splits = parser.add_argument_group("splits")
    splits.add_argument("--repeats", type=whole(1), default=5, metavar="N", help="random splits (default: 5)")
    splits.add_argument("--test-size", type=share, default=0.25, metavar="SHARE", help="default: 0.25")
    add_repetition(splits)
    formats = ("md", "tex", "csv", "markdown", "latex")
    parser.add_argument("--format", choices=formats, help="default: the output's suffix, or md")
    parser.add_argument("-o", "--output", type=file, metavar="FILE", help="default: standard output")
    parser.add_argument("--plot", type=file, metavar="FILE", help=f"draw robust against clean error, {PICTURE}")


def run(options: Namespace) -> None:
    check_outputs(options)
    methods, gammas = _methods(options), sorted(set(options.gamma or ([1.0] if options.tolerance else _GAMMAS)))
    data = training_data(options)
    recipe = Recipe(preprocessor(options, data), estimator("adversarial", Squared(), None), **ball(options, data))
    splits = _splits(data, options)
    jobs = (delayed(_split_errors)(recipe, data, *split, methods, gammas, options) for split in splits)
    results = Parallel(options.jobs, return_as="generator")(jobs)
    errors = np.array(list(tqdm(results, "Comparing", len(splits), unit="split")))
    names, means, deviations = [*methods, "lasso (CV)", "constant"], errors.mean(axis=0), errors.std(axis=0)
    if options.plot:
        frontier = {name: (means[k, :, 0], means[k, :, 2]) for k, name in enumerate(names)}
        title = f"{data.roles.target}: each method trained at gamma {', '.join(f'{gamma:g}' for gamma in gammas)}"
        ylabel = f"mean squared error under an attack of radius {gammas[-1]:g}"
        write_picture(partial(plot_frontier, frontier), options.plot, title, ylabel=ylabel)
    style = _STYLES.get(options.format or (options.output.suffix[1:].lower() if options.output else ""), "md")
    header, rows = _table(names, gammas, means, deviations, style)
    caption = _caption(data, options, len(splits[0][1]))
    write_text(format_table(header, rows, style, caption=caption), options.output)


def _methods(options: Namespace) -> dict[str, tuple[str, Loss]]:
    if options.loss is None:
        if options.loss_param:
            raise ValueError("--loss-param needs --loss.")
        return _PAPER
    loss = chosen_loss(options)
    return _PAPER | {
        f"{method} {repr(loss).removesuffix('()')}": (method, loss) for method in ("adversarial", "smooth")
    }


def _splits(data: Dataset, options: Namespace) -> list[tuple[Indices, Indices]]:
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) - math.ceil(options.test_size * len(rows)) < _LASSO_FOLDS:
        raise ValueError(f"{counted(len(rows), 'row')} leave fewer than {_LASSO_FOLDS} to train on in each split.")
    splitter = Splits(options.repeats, data.roles.split_by, options.test_size, options.seed)
    groups = None if data.groups is None else data.groups[rows]
    return [(rows[train], rows[test]) for train, test in splitter.split(rows, groups=groups)]


def _split_errors(
    recipe: Recipe,
    data: Dataset,
    train: Indices,
    test: Indices,
    methods: dict[str, tuple[str, Loss]],
    gammas: list[float],
    options: Namespace,
) -> Array:
    """Methods x gammas x (clean, robust at that gamma, robust at the largest), in the target's units squared."""
    training, held_out = data.take(train), data.take(test)
    scaling = recipe.scale(training)
    Z, y, budget = scaling.Z, scaling.y, scaling.estimator.budget
    Z_test = scaling.preprocessor.transform(held_out.X)
    y_test = (held_out.y - scaling.target_mean) / scaling.target_scale
    ball = Ball.checked(1.0, options.norm, budget, Z.shape[1])

    def errors(coef: Array, intercept: float, gamma: float) -> Array:
        moves = ball.reach(coef) * np.array([0, gamma, gammas[-1]])
        sizes = np.abs(Z_test @ coef + intercept - y_test)[:, None] + moves
        return np.average(sizes**2, axis=0, weights=held_out.weights) * scaling.target_scale**2

    def fits() -> Iterator[list[tuple[Array, float]]]:
        for method, loss in methods.values():
            models = (
                estimator(method, loss, options.tau, gamma=gamma, norm=options.norm, budget=budget) for gamma in gammas
            )
            yield [(model.fit(Z, y, sample_weight=training.weights).coef_, model.intercept_) for model in models]
        yield [_lasso(Z, y, training.weights, options.seed)] * len(gammas)
        yield [(np.zeros(Z.shape[1]), 0.0)] * len(gammas)  # y is centred

    return np.array([[errors(*fit, gamma) for fit, gamma in zip(row, gammas, strict=True)] for row in fits()])


def _lasso(Z: Array, y: Array, weights: Any, seed: int) -> tuple[Array, float]:
    """Tuned on the training rows, from the penalty at which all coefficients vanish down (less far for wide data)."""
    shares = np.ones(len(y)) if weights is None else weights
    largest = np.abs(Z.T @ (shares * y)).max() / shares.sum() or 1.0
    alphas = largest * np.geomspace(1, 1e-3 if len(Z) > 4 * Z.shape[1] else 2e-2, 30)
    folds = KFold(_LASSO_FOLDS, shuffle=True, random_state=seed)
    model = LassoCV(alphas=alphas, cv=folds, max_iter=20_000).fit(Z, y, sample_weight=weights)
    return model.coef_, model.intercept_


def _table(names: list[str], gammas: list[float], means: Array, deviations: Array, style: str) -> tuple[list, list]:
    cells = [
        (f"{gamma:g}", name, means[k, g], deviations[k, g])
        for g, gamma in enumerate(gammas)
        for k, name in enumerate(names)
    ]
    if style == "csv":
        header = ["method", "gamma", "clean_mean", "clean_std", "robust_mean", "robust_std"]
        return header, [[name, gamma, *(f"{v:.6g}" for v in (m[0], s[0], m[1], s[1]))] for gamma, name, m, s in cells]
    digits = max(0, 2 - math.floor(math.log10(np.median(means) or 1)))  # three significant ones for a typical entry
    number = f"{{:.{digits}f}}" if digits <= 6 and np.median(means) < 1e7 else "{:.2e}"
    pair = f"{number} ± {number}".format
    return ["gamma", "method", "clean", "robust"], [
        [gamma, name, pair(m[0], s[0]), pair(m[1], s[1])] for gamma, name, m, s in cells
    ]


def _caption(data: Dataset, options: Namespace, n_test: int) -> str:
    return (
        f"Test mean squared error for {data.roles.target} in {options.data.name}: mean ± standard deviation over "
        f"{counted(options.repeats, 'random split')}, each with {n_test:,} of {len(data.y):,} rows held out. "
        f"Robust is the error under the worst l-{options.norm:g} attack of radius gamma, in "
        f"{radius_unit(options.standardize, bool(options.tolerance))}."
    )
