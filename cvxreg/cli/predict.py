"""cvxreg predict: each row's prediction, its range under attack and, if the model is calibrated, its interval."""

from argparse import Namespace

from cvxreg.cli.inputs import to_apply
from cvxreg.cli.messages import noting, say
from cvxreg.cli.outputs import UPPER_BOUNDS, write_rows
from cvxreg.pipeline.files import reading


def run(options: Namespace) -> None:
    with noting():
        pipeline, data, tolerances = to_apply(options, labelled=False)
        with reading(options.data):
            table = pipeline.predict_table(data.X, gamma=options.gamma, norm=options.norm, tolerances=tolerances)
    if pipeline.is_bounded_only and (tolerances or options.gamma or pipeline.attack_gamma):
        say("note", UPPER_BOUNDS)
    write_rows(table, "IID" if pipeline[0].alleles_ else options.id or pipeline.roles.id, data.ids, options.output)
