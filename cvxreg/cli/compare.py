"""cvxreg compare: the paper's table on a user's data."""

from argparse import Namespace
from functools import partial

import numpy as np

from cvxreg.cli.inputs import call, chosen_loss, to_train
from cvxreg.cli.outputs import write_picture, write_text
from cvxreg.io.dataset import Dataset
from cvxreg.io.names import counted
from cvxreg.losses import load_losses
from cvxreg.losses.lookup import as_loss
from cvxreg.pipeline.comparison import estimators, study_of
from cvxreg.pipeline.files import Files
from cvxreg.pipeline.splits import TrainTest, hold_outs
from cvxreg.pipeline.table import TablePipeline
from cvxreg.plots import plot_frontier
from cvxreg.study import Comparison, Runner, Study, Tuned

_HEADROOM = 1.1  # a picture follows a tuned method's path to a little above the table's worst error


def run(options: Namespace) -> None:
    if options.loss_param:
        losses = [chosen_loss(options.loss[0], options)]
    else:
        losses = [loss for sources in options.loss or () for loss in load_losses(sources).values()]
    models = call(estimators, options, losses)
    pipeline, data = to_train(options, models["ADV-SQ"])
    positions = call(hold_outs, options, data)
    study = call(study_of, options, pipeline, data, positions, models)
    for loss in (*losses, as_loss(study.loss)):
        call(Files, options).check_target(data, loss)
    result = study.run(data, Runner(n_jobs=options.jobs, progress=True), "Comparing")
    if options.plot:
        labels = {
            "title": f"{data.roles.target}: one point per training strength",
            "xlabel": f"clean {result.metric}",
            "ylabel": f"{result.metric} under an attack of radius {study.gammas[-1]:g}",
        }
        write_picture(options.plot, (partial(plot_frontier, _curves(result, study)), labels))
    style = options.format or (options.output.suffix[1:].lower() if options.output else "md")
    table = result.to_latex if style in ("tex", "latex") else result.to_markdown
    caption = _caption(result, study, pipeline, data, positions, options.data.name)
    write_text(result.to_csv() if style == "csv" else table(caption=caption), options.output)


def _curves(result: Comparison, study: Study) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The frontier without the far ends of the tuned paths, whose huge errors would flatten the picture."""
    ceiling = _HEADROOM * result.summary.robust_mean.max()
    curves = dict(result.frontier)
    for name, (clean, robust) in result.frontier.items():
        if isinstance(study.methods[name], Tuned):
            curves[name] = (clean[robust <= ceiling], robust[robust <= ceiling])
    return curves


def _caption(
    result: Comparison, study: Study, pipeline: TablePipeline, data: Dataset, positions: list[TrainTest], file: str
) -> str:
    kind = {None: "random split", "group": "grouped split", "order": "forward split"}[data.roles.split_by]
    sizes = [len(test) for _, test in positions]
    held_out = f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
    tuning = (
        "Every method is tuned on the training rows for that error, and strength is its median choice."
        if isinstance(next(iter(study.methods.values())), Tuned)
        else "Lasso and ridge are tuned on the training rows for the clean error, and the others train at gamma."
        if "ADV-SQ" in study.methods
        else "The methods train at gamma."
    )
    attack, caveat = f"l-{study.norm:g} attack", ""
    if pipeline.ellipsoid is not None:
        attack, caveat = "attack in the ellipsoid", "At gamma 1 the ellipsoid is a typical error and not the largest."
    return (
        f"Test {result.metric} for {data.roles.target} in {file}: mean ± standard deviation over "
        f"{counted(len(positions), kind)}, each with {held_out} of {len(data.y):,} rows held out. "
        f"Robust is the error under the worst {attack} of radius gamma, in {pipeline.gamma_unit}. {tuning} "
        f"{result._differences} {caveat}"
    ).strip()
