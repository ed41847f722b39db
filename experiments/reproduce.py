"""Regenerate Tables 1 and 2 of Mao, Mohri and Zhong, "H-Consistency Guarantees for Regression"."""

import argparse
from collections.abc import Sequence

from experiments import command
from experiments.data import diabetes, wheat
from experiments.overrides import AddedLosses, Overrides, add_override_options
from experiments.paper import PUBLISHED_1, PUBLISHED_2, TABLE_1, TABLE_2
from experiments.tables import beside_published, error_table

_METHOD = (
    "Test MSE, as mean ± standard deviation over {seeds} seeds, with 60 training rows, 60 test rows and 200 features. "
    "Size is the training radius gamma. Robust is measured at the rescaled radius c gamma."
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run both protocols and write their tables."""
    options = _parse(arguments)
    overrides = Overrides(AddedLosses.chosen(options), options.gammas, options.seeds, options.tau)
    table_1 = overrides.apply(TABLE_1)
    table_2 = overrides.apply(TABLE_2)
    method = f"{_METHOD.format(seeds=len(table_2.seeds))} {overrides.note}".strip()
    out = command.output_folder(options.out, overridden=bool(overrides.note))
    lines, simulated = wheat(options.magic, options.offline)
    runner = command.runner_for(out, options)

    # Both run before either is written, so that a failed solve leaves every table as it was.
    name_1 = "table1_simulated" if simulated else "table1"
    result_1 = table_1.run(lines, runner, name_1)
    result_2 = table_2.run(diabetes(), runner, "table2")

    with_tau = bool(overrides.added.losses)  # added rows have tau = 1, unlike the paper's
    if simulated:
        title = "Table 1's protocol on SIMULATED wheat, which cannot be compared with the published table."
        error_table(f"{title} {method}", result_1, digits=2, with_tau=with_tau).write(out, name_1)
    else:
        title = "Diverse MAGIC wheat (the paper's Table 1)."
        beside_published(f"{title} {method}", result_1, PUBLISHED_1, with_tau=with_tau).write(out, name_1)
    title = "Diabetes (the paper's Table 2)."
    beside_published(f"{title} {method}", result_2, PUBLISHED_2, with_tau=with_tau).write(out, "table2")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = command.shared_options(__doc__)
    add_override_options(parser)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    command.exit_on_error(main)
