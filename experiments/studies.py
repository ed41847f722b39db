"""Comparisons that go beyond the paper's tables. docs/studies.md explains them."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sklearn.linear_model import Ridge

from cvxreg.study import AtRadius, Comparison, Constant, Rows, Runner, Study, Tuned
from experiments import command, suite_protocol
from experiments.data import corrupted_diabetes, diabetes, published_diabetes, wheat, whole_diabetes, whole_wheat
from experiments.methods import LABELS, every_loss, papers_estimators
from experiments.overrides import AddedLosses, add_loss_options, add_seeds_option, list_of
from experiments.paper import GAMMAS, PUBLISHED_2, SEEDS, SETTINGS
from experiments.tables import beside_published, outlier_table, tuned_table


def down_from(strongest: float, count: int) -> list[float]:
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
# The suite answers these two on 21 data sets. They run only if asked for, and have no committed table.
TUNED = declare(suite_protocol.methods("tuned"), whole_diabetes, seeds=range(20))
OUTLIERS = replace(TUNED, split=corrupted_diabetes)
# The l1 grids start about where the coefficients vanish. A grid that ends too soon warns.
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

_COMMITTED = ("as_stated", "losses", "genome")
_TAKE_LOSSES = ("tuned", "outliers")
_NAMES = (*_COMMITTED, *_TAKE_LOSSES)
_SIZE = "Size is the radius gamma, in training and in the attack."
_OUTLIERS = "10% of the training labels moved by 10 standard deviations"


@dataclass(frozen=True)
class Run:
    """Who does the work, where the tables go, and what the command line changes."""

    runner: Runner
    out: Path
    added: AddedLosses
    seeds: tuple[int, ...] | None

    def changed(self, study: Study) -> Study:
        """The study on the chosen seeds, with a tuned row for each added loss."""
        return replace(self.added.joined(study, suite_protocol.tuned), seeds=self.seeds or study.seeds)


def as_stated(run: Run) -> None:
    """Table 2 without the three conventions."""
    study = run.changed(AS_STATED)
    caption = f"Diabetes as the paper's text defines it: textbook losses and tau = 1. {_measure(study)} {_SIZE}"
    beside_published(caption, study.run(diabetes(), run.runner, "as_stated"), PUBLISHED_2).write(run.out, "as_stated")


def losses(run: Run) -> None:
    """Every built-in loss in both objectives, with and without outliers."""
    study = run.changed(LOSSES)
    caption = (
        f"Every built-in residual loss on Diabetes, untuned, trained on clean labels and with {_OUTLIERS}. "
        f"{_measure(study)} {_SIZE}"
    )
    clean_labels = study.run(diabetes(), run.runner, "losses")
    corrupted = replace(study, split=corrupted_diabetes).run(diabetes(), run.runner, "losses_outliers")
    outlier_table(caption, clean_labels, corrupted).write(run.out, "losses")


def tuned(run: Run) -> None:
    """The suite's tuned methods, on Diabetes alone."""
    _tuned_study(run, TUNED, diabetes(), "tuned", "Diabetes")


def outliers(run: Run) -> None:
    """`tuned` with bad training labels. Two losses in two objectives tell the loss's share from the objective's."""
    _tuned_study(run, OUTLIERS, diabetes(), "outliers", f"Diabetes with {_OUTLIERS}")


def genome(run: Run, lines: Rows, simulated: bool) -> None:
    """Table 1's methods, tuned, on all SNPs and all training lines."""
    name = "genome_simulated" if simulated else "genome"
    source = "SIMULATED wheat" if simulated else "Diverse MAGIC wheat"
    _tuned_study(run, GENOME, lines, name, f"{source}, with all {lines.X.shape[1]:,} SNPs and all training lines")


def _tuned_study(run: Run, declared: Study, data: Rows, name: str, title: str) -> None:
    study = run.changed(declared)
    result = study.run(data, run.runner, name)
    table = tuned_table(_tuned_caption(title, study), result)
    if chosen := result.cells().get("most chosen"):
        table = replace(table, shown=table.shown | {"Most chosen": chosen})
    table.write(run.out, name)
    for method in study.methods:
        if method not in declared.methods:
            print(f"{told_apart(result, method)}\n", flush=True)


def told_apart(result: Comparison, method: str) -> str:
    """Whether a method's robust error differs from the first method's, by the intervals as the table prints them."""
    labels = result.records.groupby("method", sort=False).label.first()
    ours, first = labels[method], labels.iloc[0]
    seeds = result.records.split.nunique()
    if seeds == 1:
        return f"One seed cannot tell {ours} from {first}: a paired test needs at least two."
    rows = result.summary[result.summary.method == method]
    low, high = rows.robust_low.round(3), rows.robust_high.round(3)
    test = f"paired t test at 5% over {seeds} seeds, corrected for overlapping splits but not for testing each radius"
    sides = {"lower": rows.gamma[high < 0], "higher": rows.gamma[low > 0]}
    found = [f"{side} at radius {', '.join(map(str, radii))}" for side, radii in sides.items() if len(radii)]
    if found:
        return f"{ours} can be told from {first}: its robust error is {', and '.join(found)} ({test})."
    return (
        f"{ours} cannot be told from {first} at any radius ({test}). That does not make them equal: these seeds "
        f"leave room for a difference in robust error from {low.min():+z.3f} to {high.max():+z.3f}."
    )


def _measure(study: Study) -> str:
    return f"Test MSE, as mean ± standard deviation over {len(study.seeds)} seeds."


def _tuned_caption(data: str, study: Study) -> str:
    return (
        f"{data}. Each method's strength is chosen by cross-validation on the training rows for robust error at the "
        f"radius shown. Strength is the median choice. {_measure(study)} Differences are paired, with 95% intervals "
        "that allow for overlapping splits."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the chosen studies and write their tables. Only a whole and unchanged run replaces the committed ones."""
    parser = command.shared_options(__doc__)
    parser.add_argument("--study", type=list_of(_name), help=f"some of {','.join(_NAMES)} (default: the first three)")
    add_seeds_option(parser)
    add_loss_options(parser)
    options = parser.parse_args(arguments)
    added = AddedLosses.chosen(options)
    names = options.study or (_TAKE_LOSSES if added.losses else _COMMITTED)
    if added.losses and not set(names) <= set(_TAKE_LOSSES):
        raise ValueError(f"LOSS adds rows only to the studies {' and '.join(_TAKE_LOSSES)}.")
    if options.magic and "genome" not in names:
        raise ValueError("The genome study is not among those that run, so MAGIC would have no effect.")
    out = command.output_folder(options.out, overridden=bool(added.losses or options.study or options.seeds))
    lines = wheat(options.magic, options.offline) if "genome" in names else None  # first: a wrong path costs no time
    runner = command.runner_for(out, options)
    if options.out is None:  # no option changes a trial, so partial runs and whole ones can share their records
        runner = replace(runner, folder=command.RECORDS)

    run = Run(runner, out, added, options.seeds)
    on_diabetes = {"tuned": tuned, "outliers": outliers, "as_stated": as_stated, "losses": losses}
    for name, study in on_diabetes.items():
        if name in names:
            study(run)
    if lines is not None:
        genome(run, *lines)


def _name(text: str) -> str:
    if text not in _NAMES:
        raise argparse.ArgumentTypeError(f"expected some of {','.join(_NAMES)}; got {text!r}")
    return text


if __name__ == "__main__":
    command.exit_on_error(main)
