"""Regenerate Tables 1 and 2 of Mao, Mohri and Zhong, "H-Consistency Guarantees for Regression", with verdicts."""

import argparse
from collections.abc import Sequence

from cvxreg.study import Comparison, Rows, Study
from experiments import claims, command, shrinkage
from experiments.data import diabetes, wheat
from experiments.overrides import AddedLosses, Overrides, add_override_options
from experiments.paper import PUBLISHED_1, PUBLISHED_2, TABLE_1, TABLE_2, against_reference, radius_factor, zero_error
from experiments.tables import beside_published, error_table


def main(arguments: Sequence[str] | None = None) -> None:
    """Run both protocols, and write their tables and the verdicts."""
    options = _parse(arguments)
    overrides = Overrides(AddedLosses.chosen(options), options.gammas, options.seeds, options.tau)
    table_1 = overrides.apply(TABLE_1)
    table_2 = overrides.apply(TABLE_2)
    out = command.output_folder(options.out, overridden=bool(overrides.note))
    patients = diabetes()
    lines, simulated = wheat(options.magic, options.offline)
    runner = command.runner_for(out, options)

    # All run before any is written, so that a failed solve leaves every table as it was.
    name_1 = "table1_simulated" if simulated else "table1"
    result_2 = table_2.run(patients, runner, "table2")
    result_1 = table_1.run(lines, runner, name_1)
    shrunk = None if overrides.note else shrinkage.measure(table_2, patients)

    with_tau = bool(overrides.added.losses)  # added rows have tau = 1, unlike the paper's
    caption = f"Diabetes (the paper's Table 2). {_caveats(table_2, patients, result_2, overrides)}"
    beside_published(caption, result_2, PUBLISHED_2, with_tau=with_tau).write(out, "table2")
    caveats = _caveats(table_1, lines, result_1, overrides)
    if simulated:
        caption = f"Table 1's protocol on SIMULATED wheat, which cannot be compared with the published table. {caveats}"
        error_table(caption, result_1, digits=2, with_tau=with_tau).write(out, name_1)
    else:
        caption = f"Diverse MAGIC wheat (the paper's Table 1). {caveats} {against_reference(lines)}"
        beside_published(caption, result_1, PUBLISHED_1, with_tau=with_tau).write(out, name_1)

    if shrunk is None:
        claims.withdraw(out)
    else:
        claims.write_shrinkage(out, shrunk)
        claims.write(out, fresh=("table2", name_1, "shrinkage"))


def _caveats(study: Study, data: Rows, result: Comparison, overrides: Overrides) -> str:
    """What a reader must know of a table's numbers."""
    tau = result.records.groupby("method").tau.first()
    factor = f"c = {radius_factor(study, data):.2f} is the training rows' mean largest absolute feature"
    if overrides.tau is None:
        conventions = (
            f"Three conventions, inferred from the published Table 2, differ from the paper's text: Smooth l2 has "
            f"tau = {tau['l2']:g} and Smooth Huber has tau = {tau['huber']:g}, where the text has 1, and Robust is "
            f"measured at radius c gamma, where the text has gamma and {factor}."
        )
    else:
        conventions = f"Robust is measured at radius c gamma, where the paper's text has gamma and {factor}."
    zero = zero_error(study, data)
    clean = result.summary.clean_mean
    return (
        f"Test MSE, as mean ± standard deviation over {len(study.seeds)} seeds, with 60 training rows, 60 test rows "
        f"and 200 features. Size is the training radius gamma. {conventions} Predicting zero scores {zero:.2f}, which "
        f"beats the clean error in {(clean > zero).sum()} of the {len(clean)} rows. {overrides.note}"
    ).strip()


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = command.shared_options(__doc__)
    add_override_options(parser)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    command.exit_on_error(main)
