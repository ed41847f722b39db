"""`cvxreg fit --kernel rbf`, against scikit-learn's search and against itself on a tenth of the rows."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import scale

from experiments.bench.measure import Timing, race
from experiments.bench.simulations import Data, curved

_MIXES = 700


def kernel_command(concrete: str | None = None) -> list[dict[str, Any]]:
    name, data = f"{_MIXES} simulated rows", curved(_MIXES)
    if concrete:
        table = pd.read_csv(concrete).to_numpy(float)
        table = np.random.default_rng(0).permutation(table)[:_MIXES]
        name, data = f"{len(table)} concrete mixes", (table[:, :-1], table[:, -1])
    grid = {"gamma": 4.0 ** np.arange(-3, 2) / data[0].shape[1], "alpha": np.geomspace(1e-6, 10, 10)}
    folds = KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=folds, scoring="neg_mean_squared_error")
    [peer] = race(partial(search.fit, *map(scale, data)))
    rows = [_row(name, _time(data), "`GridSearchCV` of `KernelRidge`", peer)]
    for n, options, remark in ((1000, [], ""), (10_000, ["--n-components", "50"], ", 50 centres")):
        few, many = (_time(curved(size), *options) for size in (n, 10 * n))
        rows.append(_row(f"{10 * n:,} simulated rows{remark}", many, f"the same on {n:,} rows", few))
    return rows


def _time(data: Data, *options: str) -> Timing:
    main = entry_points(group="console_scripts")["cvxreg"].load()
    said = io.StringIO()
    with TemporaryDirectory() as folder, redirect_stdout(said), redirect_stderr(said):
        path = str(Path(folder, "rows.csv"))
        pd.DataFrame(data[0]).add_prefix("x").assign(y=data[1]).to_csv(path, index=False)
        [timing] = race(partial(main, ["fit", path, "--target", "y", "--kernel", "rbf", *options]), repeats=1)
    if timing.result or "warning:" in said.getvalue():  # only a certified fit may be timed
        raise RuntimeError(said.getvalue())
    return timing


def _row(case: str, ours: Timing, peer_name: str, peer: Timing) -> dict[str, Any]:
    return {"case": case, "cvxreg": ours, "peer": peer_name, "peer's time": peer, "ratio": ours.over(peer)}
