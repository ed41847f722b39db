"""On random tables, a result depends on neither the order of rows or columns, the format, nor the other rows."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from cvxreg import load_pipeline
from cvxreg.io import read_table
from cvxreg.preprocessing import Preprocessor

SEEDS = range(3)  # with 24, every kind of LEVELS meets every kind of NAMES
CODE = -999.9
LEVELS = [
    ["1_11", "11_1", "111"],
    ["NA", "None", "Zoë"],
    ["01", "1", "010"],
    [1.0, 2.5, 30.0],
    [7, 8, 900],
    [True, False],
    list(pd.to_datetime(["2024-01-03", "2024-03-01"])),
    ["a, b", 'say "x"', "1;2"],
]
NAMES = [["t", "T", "body weight"], ["p_1_11", "p_11_1", "Na"], ["428.0", "428.5", "é"]]
WRITERS = {
    "d.csv": lambda table, path: table.to_csv(path, index=False),
    "d.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "d.xlsx": lambda table, path: table.to_excel(path, index=False),
    "d.parquet": lambda table, path: table.to_parquet(path, index=False),
    "nullable.parquet": lambda table, path: table.convert_dtypes().to_parquet(path, index=False),
}
ROLES = f"--target y --id id --weight w --categorical kind --keep-na kind --missing mean --na-values {CODE}"


def random_table(seed):
    """Three numeric features of any scale and a category, with holes, codes and weights of 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3))
    levels = LEVELS[seed % len(LEVELS)]
    kind = rng.permutation(np.arange(30) % len(levels))
    table = pd.DataFrame((X * 10.0 ** rng.integers(-1, 4, 3)).round(3), columns=NAMES[seed % len(NAMES)])
    table = table.mask(rng.random(X.shape) < 0.05).mask(rng.random(X.shape) < 0.05, CODE)
    table["kind"] = pd.Series([levels[k] for k in kind]).mask(np.arange(30) < seed % 2)
    y = (X @ [1, -2, 0.5] + kind + rng.normal(size=30)).round(4)
    return table.assign(id=[f"{k:03}" for k in range(30)], w=np.arange(30) % 7, y=y), rng


def shuffled(table, rng):
    return table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]


def in_arrow(table):
    return pa.Table.from_pandas(table, preserve_index=False)


def predicted(cli, path):
    text = cli(f"predict m.json {path}").out
    return pd.read_csv(io.StringIO(text), dtype={"id": str}).set_index("id").sort_index()


@pytest.mark.parametrize("seed", SEEDS)
def test_commands_ignore_format_and_order(cli, seed):
    table, rng = random_table(seed)
    for path, write in WRITERS.items():
        write(shuffled(table, rng), path)
    results = []
    for trained_on, applied_to in zip(WRITERS, rng.permutation(list(WRITERS)), strict=True):
        cli(f"fit {trained_on} {ROLES} --gamma 0.05 --norm 2 -o m.json")
        errors = json.loads(cli(f"evaluate m.json {applied_to} --json").out)
        results.append((predicted(cli, applied_to), [errors["rows"], errors["robust"][0]["robust_mse"]]))
    for predictions, errors in results[1:]:
        pd.testing.assert_frame_equal(predictions, results[0][0], atol=1e-3)
        assert errors == pytest.approx(results[0][1], rel=1e-3)


def test_splits_ignore_format_and_the_order_of_columns(cli):
    """Random splits go by position, so here the rows stay in place."""
    table, rng = random_table(0)
    results = []
    for path in ("d.csv", "d.parquet"):
        WRITERS[path](table.iloc[:, rng.permutation(table.shape[1])], path)
        text = cli(f"compare {path} {ROLES} --gamma 0.1 --repeats 1 --folds 2 --format csv").out
        results.append(pd.read_csv(io.StringIO(text)).filter(like="_mean"))
    assert results[0].size
    pd.testing.assert_frame_equal(*results, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_prediction_depends_on_no_other_row(cli, seed):
    table, rng = random_table(seed)
    table.to_csv("all.csv", index=False)
    cli(f"fit all.csv {ROLES} --gamma 0.05 -o m.json")
    together = predicted(cli, "all.csv")
    wild = table[-1:].assign(id="wild", **dict.fromkeys(table.columns[:3], 1e15))
    for path, write in WRITERS.items():
        row = table.iloc[[rng.integers(30)]]
        for batch in (row, pd.concat([wild, row])):
            write(batch, path)
            pd.testing.assert_frame_equal(predicted(cli, path).loc[row.id], together.loc[row.id])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_pipeline_takes_any_kind_of_frame(cli, seed):
    table, rng = random_table(seed)
    for path, write in WRITERS.items():
        write(table, path)
    cli(f"fit d.csv {ROLES} --gamma 0.05 -o m.json")
    expected = predicted(cli, "d.csv")
    pipeline = load_pipeline("m.json")
    mixed = shuffled(table, rng)
    for frame in (
        mixed,
        mixed.convert_dtypes(),
        mixed.astype({"kind": "category"}),
        in_arrow(mixed),
        pl.from_arrow(in_arrow(mixed)),
    ):
        np.testing.assert_allclose(pipeline.predict_table(frame), expected.loc[mixed.id])
    for path in WRITERS:
        np.testing.assert_allclose(pipeline.predict_table(read_table(path, text=["kind"])), expected)
    steps = Preprocessor(categorical=["kind"], missing="mean", na_values=[CODE])
    features = table.iloc[:, :4]
    learnt = clone(steps).fit(pl.from_arrow(in_arrow(features.iloc[rng.permutation(30)])))
    np.testing.assert_allclose(learnt.transform(mixed), steps.fit(features).transform(mixed), atol=1e-12)
