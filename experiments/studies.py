"""Five comparisons that go beyond the paper's tables. docs/studies.md explains them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure
from sklearn.linear_model import Lasso, Ridge

from cvxreg import AdversarialRegressor
from cvxreg.losses import Huber
from cvxreg.plots import plot_frontier
from cvxreg.reports import atomic_path
from cvxreg.study import AtRadius, Comparison, Constant, Rows, Runner, Study, Tuned
from experiments import command
from experiments.data import corrupted_diabetes, diabetes, published_diabetes, wheat, whole_diabetes, whole_wheat
from experiments.methods import LABELS, every_loss, papers_estimators
from experiments.overrides import AddedLosses, add_loss_options
from experiments.paper import GAMMAS, PUBLISHED_2, SEEDS, SETTINGS
from experiments.tables import beside_published, outlier_table, tuned_table


def down_from(strongest: float, count: int = 12) -> list[float]:
    """Strengths that are each sqrt(2) times weaker than the one before."""
    return [strongest * 2 ** (-step / 2) for step in range(count)]


declare = partial(Study, gammas=GAMMAS, labels=LABELS)
ADV_SQ, L2, HUBER = papers_estimators().values()

AS_STATED = declare(
    {name: AtRadius(estimator) for name, estimator in papers_estimators(**SETTINGS).items()},
    published_diabetes,
    seeds=SEEDS,
)
LOSSES = declare(
    {name: AtRadius(estimator) for name, estimator in every_loss().items()} | {"constant": Constant()},
    whole_diabetes,
    seeds=range(10),
)
# The l1 grids start about where the coefficients vanish. A grid that ends too soon warns.
TUNED = declare(
    {
        "adv-sq": Tuned(ADV_SQ, down_from(0.05)),
        "l2": Tuned(L2, down_from(0.1)),
        "huber": Tuned(HUBER, down_from(0.01)),
        "lasso": Tuned(Lasso(precompute=True, tol=1e-9, max_iter=10**6), down_from(0.05), parameter="alpha"),
        "ridge": Tuned(Ridge(), down_from(128, count=18)),
        "constant": Constant(),
    },
    whole_diabetes,
    seeds=range(20),
)
OUTLIERS = declare(
    {
        "adv-sq": Tuned(ADV_SQ, down_from(0.1, count=10)),
        "l2": Tuned(L2, down_from(0.4, count=10)),
        "adv-huber": Tuned(AdversarialRegressor(Huber(0.2)), down_from(0.05)),
        "huber": Tuned(HUBER, down_from(0.01)),
        "ridge": Tuned(Ridge(), down_from(2**16, count=32)),
        "constant": Constant(),
    },
    corrupted_diabetes,
    seeds=range(20),
)
GENOME = declare(
    {
        "adv-sq": Tuned(ADV_SQ, down_from(0.5, count=8)),
        "l2": Tuned(L2, down_from(0.8, count=8)),
        "huber": Tuned(HUBER, down_from(0.08, count=8)),
        "ridge": Tuned(Ridge(), down_from(2**26, count=36)),
        "constant": Constant(),
    },
    whole_wheat,
    seeds=SEEDS,
)

_SIZE = "Size is the radius gamma, in training and in the attack."
_OUTLIERS = "10% of the training labels moved by 10 standard deviations"


def as_stated(runner: Runner, out: Path) -> None:
    """Table 2 without the three conventions."""
    caption = f"Diabetes as the paper's text defines it: textbook losses and tau = 1. {_measure(AS_STATED)} {_SIZE}"
    beside_published(caption, AS_STATED.run(diabetes(), runner, "as_stated"), PUBLISHED_2).write(out, "as_stated")


def losses(runner: Runner, out: Path) -> None:
    """Every built-in loss in both objectives, with and without outliers."""
    caption = (
        f"Every built-in loss on Diabetes, untuned, trained on clean labels and with {_OUTLIERS}. "
        f"{_measure(LOSSES)} {_SIZE}"
    )
    clean_labels = LOSSES.run(diabetes(), runner, "losses")
    corrupted = replace(LOSSES, split=corrupted_diabetes).run(diabetes(), runner, "losses_outliers")
    outlier_table(caption, clean_labels, corrupted).write(out, "losses")


def tuned(runner: Runner, out: Path, added: AddedLosses) -> None:
    """Each method at its own best strength."""
    result = added.joined(TUNED, Tuned).run(diabetes(), runner, "tuned")
    tuned_table(_tuned_caption("Diabetes", TUNED), result).write(out, "tuned")
    _write_frontier(result, out / "tuned_frontier.png")


def outliers(runner: Runner, out: Path, added: AddedLosses) -> None:
    """`tuned` with bad training labels. Two losses in two objectives tell the loss's share from the objective's."""
    result = added.joined(OUTLIERS, Tuned).run(diabetes(), runner, "outliers")
    tuned_table(_tuned_caption(f"Diabetes with {_OUTLIERS}", OUTLIERS), result).write(out, "outliers")


def genome(runner: Runner, out: Path, lines: Rows, simulated: bool) -> None:
    """Table 1's methods, tuned, on all SNPs and all training lines."""
    name = "genome_simulated" if simulated else "genome"
    source = "SIMULATED wheat" if simulated else "Diverse MAGIC wheat"
    caption = _tuned_caption(f"{source}, with all {lines.X.shape[1]:,} SNPs and all training lines", GENOME)
    tuned_table(caption, GENOME.run(lines, runner, name)).write(out, name)


def _measure(study: Study) -> str:
    return f"Test MSE, as mean ± standard deviation over {len(study.seeds)} seeds."


def _tuned_caption(data: str, study: Study) -> str:
    return (
        f"{data}. Each method's strength is chosen by cross-validation on the training rows for robust error at the "
        f"radius shown. Strength is the median choice. {_measure(study)} Differences are paired, with 95% intervals "
        "that allow for overlapping splits."
    )


def _write_frontier(result: Comparison, path: Path) -> None:
    """Mean test errors as the strength varies, at the largest radius, up to about the constant's robust error."""
    # Rounded as in the tables, so that a solver's last digits do not change the committed picture.
    curves = {label: (clean.round(3), robust.round(3)) for label, (clean, robust) in result.frontier.items()}
    del curves["Lasso"]  # it would cover Smooth l2, which is the same estimator
    best = min(robust.min() for _, robust in curves.values())
    worst = curves["Constant"][1][0]
    margin = 0.15 * (worst - best)
    with style.context("default"), atomic_path(path) as scratch:
        figure = Figure(figsize=(6.4, 4.4), layout="constrained")
        ax = plot_frontier(curves, ax=figure.subplots())
        ax.set_ylim(best - margin, worst + margin)
        ax.set_title(f"Diabetes at attack radius {max(TUNED.gammas)}: one point per training strength", fontsize=11)
        figure.savefig(scratch, dpi=130, metadata={"Software": None})
    print(f"Written to {path}\n", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the studies and write their tables. With added losses, run only the two that take them."""
    parser = command.shared_options(__doc__)
    add_loss_options(parser)
    options = parser.parse_args(arguments)
    added = AddedLosses.chosen(options)
    if added.losses and options.magic:
        raise ValueError("With LOSS only the tuned studies on Diabetes run, so MAGIC would have no effect.")
    out = command.output_folder(options.out, overridden=bool(added.losses))
    lines = None if added.losses else wheat(options.magic, options.offline)  # first: a wrong path should cost no time
    runner = command.runner_for(out, options)
    tuned(runner, out, added)
    outliers(runner, out, added)
    if lines is not None:
        as_stated(runner, out)
        losses(runner, out)
        genome(runner, out, *lines)


if __name__ == "__main__":
    command.exit_on_error(main)
