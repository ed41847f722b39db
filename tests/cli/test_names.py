"""Names and levels match as they are spelt, or one to one under a respelling."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cvxreg import load_pipeline

FIT = "fit d.csv --gamma 0 -o m.json"
A, B = np.random.default_rng(0).normal(size=(2, 24))


def save(columns):
    pd.DataFrame(columns).to_csv("d.csv", index=False)


@pytest.mark.parametrize(("first", "second"), [("t", "T"), ("p_1_11", "p_11_1")])
def test_one_column_never_serves_as_two(cli, predict, first, second):
    save({first: A, second: B, "y": A + 2 * B})
    cli(f"{FIT} --target y")
    assert predict(f"{second},{first}\n1,10\n") == pytest.approx([12])
    Path("new.csv").write_text(f"{first},z\n1,1\n")
    assert f"no column named {second!r}" in cli("predict m.json new.csv", fails=True)


@pytest.mark.parametrize("roles", ["--target T --ignore z", "--target z --ignore T", "--target z --weight T"])
def test_a_column_with_another_role_in_training_is_no_feature(cli, roles):
    save({"t": A, "T": B**2, "z": A + B})
    cli(f"{FIT} {roles}")
    Path("new.csv").write_text("T,z\n1,1\n")
    assert "no column named 't'" in cli("predict m.json new.csv", fails=True)
    with pytest.raises(ValueError, match="no column named 't'"):
        load_pipeline("m.json").predict(pd.read_csv("new.csv"))


def test_a_feature_is_no_target(cli):
    save({"t": A, "T": B})
    cli(f"{FIT} --target T")
    Path("new.csv").write_text("t,z\n1,1\n")
    assert "no column named 'T'" in cli("evaluate m.json new.csv", fails=True)


def test_respellings_work_and_are_noted(cli, predict):
    save({"body weight": A, "PC_1": B, "soil": ["Red clay", "sand"] * 12, "y": A + 2 * B + [5, 0] * 12})
    assert "'y' for 'Y'" in cli(f"{FIT} --target Y --categorical soil").err
    assert predict("BodyWeight,pc1,soil\n1,1,red_clay\n") == pytest.approx([8])
    notes = cli("predict m.json new.csv --tolerance PC1=1").err
    for pair in ("'BodyWeight' for 'body weight'", "'red_clay' for 'Red clay'", "'PC_1' for 'PC1'"):
        assert pair in notes


@pytest.mark.parametrize("other", ["11_1", "111"])
def test_digits_never_run_together_in_a_level(cli, other):
    save({"plot": ["1_11", "2_11"] * 12, "y": A})
    cli(f"{FIT} --target y --categorical plot")
    Path("new.csv").write_text(f"plot,z\n{other},0\n")
    assert f"'{other}' was not in the training data" in cli("predict m.json new.csv", fails=True)


def test_such_levels_can_stand_side_by_side(cli, predict):
    save({"plot": ["1_11", "11_1", "111"] * 8, "y": [1, 2, 3] * 8})
    cli(f"{FIT} --target y --categorical plot --group plot --folds 3")
    assert predict("plot,z\n111,0\n11_1,0\n1_11,0\n") == pytest.approx([3, 2, 1])


@pytest.mark.parametrize(
    ("last", "option"),
    [({"x": np.nan}, "--missing drop"), ({"w": 0}, "--weight w"), ({}, "--coverage 0.8 --order day")],
    ids=["dropped", "weightless", "calibration"],
)
def test_a_level_that_the_fit_never_saw_is_unseen(cli, predict, last, option):
    rows = pd.DataFrame({"soil": ["a", "b"] * 12, "x": A, "w": 1, "day": range(24), "y": [4, 6] * 12})
    save(pd.concat([rows, rows[:1].assign(soil="rare", y=50, day=24, **last)]))
    cli(f"{FIT} --target y --categorical soil --numeric day {option}")
    Path("new.csv").write_text("soil,x,w,day\nrare,0,1,0\n")
    assert "'rare' was not in the training data, which had 'a', 'b'." in cli("predict m.json new.csv", fails=True)
    assert predict("new.csv", "--unseen-levels mean") == pytest.approx([5])


def test_a_rare_level_does_not_stop_cross_validation(cli):
    save({"soil": [*"ab" * 11, "a", "rare"], "x": A, "day": range(24), "y": A + B})
    assert "on 24 rows" in cli(f"{FIT} --target y --categorical soil --numeric day --folds 2").out
    options = "--order day --repeats 1 --folds 2 --gamma 0.1"  # the rare level comes last, among the test rows
    assert "ADV-SQ" in cli(f"compare d.csv --target y --categorical soil {options}").out


def test_a_saved_pipeline_takes_polars_and_float_names_by_name(cli):
    save({428.0: A, 429.0: B, "y": A + 2 * B})
    cli(f"{FIT} --target y")
    for rows in (pd.DataFrame({429.0: [1.0], 428.0: [10.0]}), pl.DataFrame({"429.0": [1.0], "428.0": [10.0]})):
        assert load_pipeline("m.json").predict(rows) == pytest.approx([12])


def test_names_that_are_equal_numbers_match(cli, predict):
    save({428.0: A, 428.5: B, "y": A + 2 * B})
    assert "428.0 ± 0.1" in cli(f"{FIT} --target y --tolerance 428=0.1").out
    pd.DataFrame({428.5: [1], 428: [10]}).to_excel("new.xlsx", index=False)
    assert predict("new.xlsx") == predict("428,50;428,0\n1;10\n") == pytest.approx([12])


@pytest.mark.parametrize(
    "line",
    [
        "fit d.csv --gamma 0 --target a --target b",
        "fit d.csv --target a --gamma 0 --gamma 1",
        "fit d.csv --target a --gamma 0 -o one.json --output two.json",
        "path d.csv --target a --gamma 0.1 --method smooth --tau 1 --tau 2",
        "compare d.csv --target a --gamma 0.1 --repeats 1 --repeats 2",
        "predict m.json d.csv --id a --id b",
        "evaluate m.json d.csv --norm 1 --norm 2",
    ],
)
def test_an_option_of_one_value_is_given_once(cli, line):
    save({"a": A, "b": B})
    cli(f"{FIT} --target a")
    assert "given twice" in cli(line, fails=True)
