"""cvxreg predict: each row's prediction, its range under attack and, if the model is calibrated, its interval."""

from argparse import Namespace

from cvxreg.cli.inputs import new_data, saved_pipeline, tolerances
from cvxreg.cli.messages import note, reading
from cvxreg.cli.outputs import UPPER_BOUNDS, check_outputs, write_rows


def run(options: Namespace) -> None:
    check_outputs(options)
    pipeline = saved_pipeline(options)
    genotypes = bool(pipeline[0].alleles_)
    if options.id and genotypes and not options.covariates:
        raise ValueError("--id does not apply here: predictions for genotypes are labelled by IID.")
    given = tolerances(options, list(getattr(pipeline[0], "feature_names_in_", [])))
    with reading(options.data):
        data = new_data(options, pipeline, labelled=False)
        table = pipeline.predict_table(data.X, gamma=options.gamma, norm=options.norm, tolerances=given)
    if pipeline.is_bounded_only and (given or options.gamma or pipeline.attack_gamma):
        note(UPPER_BOUNDS)
    write_rows(table, "IID" if genotypes else options.id or pipeline.training.roles.id, data.ids, options.output)
