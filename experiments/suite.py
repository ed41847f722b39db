"""Test the paper's claim, and any added loss, on 21 real data sets or on your own. docs/studies.md explains it."""

import argparse
import ast
import copy
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from cvxreg.losses import Loss, check_loss
from cvxreg.study import AtRadius, Constant, Rows, Runner, Study, SuiteComparison
from experiments import command, suite_data, suite_protocol, suite_report
from experiments.methods import LABELS
from experiments.overrides import AddedLosses, add_loss_options, add_seeds_option, list_of
from experiments.suite_protocol import REGIMES, TUNINGS
from experiments.suite_report import Results

Grid = dict[str, list[Any]]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the suite, and write its tables and figure. Only a whole and unchanged run replaces the committed ones."""
    options = _parse(arguments)
    added = AddedLosses.chosen(options, may_see_y=True)
    grid = options.grid or {}
    _check(added, grid)
    regimes = [regime for regime in REGIMES if regime != "outliers" or not added.seeing_y]
    studies = {
        (regime, tuning): declared(regime, tuning, options.seeds or suite_protocol.SEEDS, added, grid)
        for regime, tuning in product(regimes, TUNINGS)
    }
    overridden = bool(added.losses or options.seeds or options.sets or options.data)
    out = command.output_folder(options.out, overridden)
    if options.data:
        if out.resolve() == options.data.resolve():
            raise ValueError("The next run would read the tables as data. Choose an OUT other than DATA.")
        datasets = suite_data.from_folder(options.data)
    else:
        datasets = {name: suite_data.real(name) for name in options.sets or suite_data.SOURCES}
    for (name, data), loss in product(datasets.items(), added.seeing_y):
        try:
            Constant(loss).fit(data.X, data.y)  # which refuses a y outside the domain
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    # An added loss may miss its tolerance in a few of some 20,000 fits. That is reported, and need not end the run.
    runner = replace(command.runner_for(out, options), progress=False, strict=False)
    if options.out is None:  # no option changes a trial, so partial runs and whole ones can share their records
        runner = replace(runner, folder=command.RECORDS)

    results = run(studies, datasets, runner)
    notes = [f"Added {loss!r}{_tuned_over(_own(grid, loss))}." for loss in added.losses.values()]
    if added.seeing_y:
        notes.append("No labels are corrupted, since they would leave the loss's domain.")
    suite_report.write(out, results, datasets, " ".join(notes), credited=not options.data)


def declared(regime: str, tuning: str, seeds: Sequence[int], added: AddedLosses, grid: Grid) -> Study:
    """What runs on each data set."""
    split, gammas, *_ = REGIMES[regime]
    study = Study(suite_protocol.methods(tuning), split, seeds=seeds, gammas=gammas, labels=LABELS)
    if tuning == "untuned":
        return added.joined(study, AtRadius)
    return added.joined(study, lambda estimator: suite_protocol.tuned(estimator, _own(grid, estimator.loss)))


def run(studies: dict[tuple[str, str], Study], datasets: dict[str, Rows], runner: Runner) -> Results:
    """Each study on each data set, against ADV-SQ."""
    records: dict[tuple[str, str], list[pd.DataFrame]] = {part: [] for part in studies}
    for name, data in (bar := tqdm(datasets.items(), unit="data set", smoothing=0)):
        for (regime, tuning), study in studies.items():
            where = f"{name}, {regime}, {tuning}"
            bar.set_postfix_str(where)
            try:
                with warnings.catch_warnings(record=True, action="always") as heard:
                    found = _slowest_first(study, data, runner, f"suite/{regime}_{tuning}/{name}")
            except (RuntimeError, ValueError) as error:
                raise RuntimeError(f"{where}: {error}") from error
            for warning in heard:
                bar.write(f"warning: {where}: {warning.message}", file=sys.stderr)
            records[regime, tuning].append(found.assign(dataset=name, method=found.label))
    return {part: SuiteComparison(pd.concat(found), LABELS["adv-sq"]) for part, found in records.items()}


def _slowest_first(study: Study, data: Rows, runner: Runner, name: str) -> pd.DataFrame:
    """The study's records. An added loss is the last row but takes the longest, so the workers start on it."""
    backwards = replace(study, methods=dict(reversed(list(study.methods.items()))))
    records = backwards.run(data, runner, name).records
    return records[::-1].sort_values(["gamma", "split"], kind="stable")


def _own(grid: Grid, loss: Loss) -> Grid:
    return {name: values for name, values in grid.items() if name in loss.get_params()}


def _tuned_over(grid: Grid) -> str:
    return "".join(f", tuned over {name} = {', '.join(map(repr, values))}" for name, values in grid.items())


def _check(added: AddedLosses, grid: Grid) -> None:
    """Refuse now what would fail after minutes, or have no effect."""
    known = [name for loss in added.losses.values() for name in loss.get_params()]
    if unknown := [name for name in grid if name not in known]:
        raise ValueError(f"GRID names {unknown[0]}, but the parameters of LOSS are: {', '.join(known) or 'none'}.")
    for loss in added.losses.values():
        own = _own(grid, loss)
        for values in product(*own.values()):
            check_loss(copy.deepcopy(loss).set_params(**dict(zip(own, values, strict=True))))


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = command.runner_options(__doc__)
    add_seeds_option(parser)
    add_loss_options(parser)
    parser.add_argument("--grid", type=_grid, help='values of their parameters to tune over, as in "c=0.5,1,2 p=1,2"')
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--sets", type=list_of(_set), help="some of the 21, such as cpus,diabetes")
    source.add_argument("--data", type=command.user_path, help="a folder of CSV files, each with its target last")
    return parser.parse_args(arguments)


def _grid(text: str) -> Grid:
    before, *parts = re.split(r"(\w+)\s*=", text)
    try:
        grid = {
            name: ast.literal_eval(f"[{values.strip(' ,;')}]")
            for name, values in zip(parts[::2], parts[1::2], strict=True)
        }
    except (SyntaxError, ValueError):
        grid = {}
    if before.strip() or not grid or not all(grid.values()) or 2 * len(grid) < len(parts):
        raise argparse.ArgumentTypeError(f'expected each name once, with values, as in "c=0.5,1 p=1,2"; got {text!r}')
    return grid


def _set(text: str) -> str:
    if text not in suite_data.SOURCES:
        raise argparse.ArgumentTypeError(f"expected some of {','.join(suite_data.SOURCES)}; got {text!r}")
    return text


if __name__ == "__main__":
    command.exit_on_error(main)
