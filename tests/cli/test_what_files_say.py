"""What a typed format states is believed, and what training knew about its file is kept."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cvxreg import load_model, load_pipeline
from cvxreg.io import read_table
from cvxreg.preprocessing import Preprocessor

FIT = "--target y --gamma 0 -o m.json"
REGIONS = pd.DataFrame({"region": ["NA", "EU", "AS"] * 3, "y": [1, 2, 3] * 3})


@pytest.mark.parametrize("delimiter", ";,\t")
def test_a_given_decimal_mark_settles_what_a_new_file_leaves_open(cli, predict, delimiter):
    Path("d.csv").write_text("x;y\n1.250;1250\n2.500;2500\n900;900\n")
    cli(f"fit d.csv {FIT} --decimal comma")
    assert predict(f"x{delimiter}z\n1.500{delimiter}0\n") == predict("x\n1.500\n") == pytest.approx([1500])
    assert predict("x;z\n1.500;0\n0,5;0\n") == pytest.approx([1500, 0.5])
    assert load_pipeline("m.json").predict(pd.DataFrame({"x": ["1.500"]})) == pytest.approx([1500])
    assert predict("x\n1,5\n") == predict("x\n1.5\n") == pytest.approx([1.5])
    assert predict("x\n1.500\n", "--decimal point") == pytest.approx([1.5])


def test_a_mark_that_cells_showed_holds_for_the_same_kind_of_file(cli, predict):
    Path("d.csv").write_text("x\ty\n1.250,5\t1.250,5\n0,5\t0,5\n900\t900\n")
    cli(f"fit d.csv {FIT}")
    assert predict("x\tz\n1.500\t0\n") == pytest.approx([1500])
    assert predict("x,z\n1.500,0\n") == pytest.approx([1.5])
    Path("new.csv").write_text("x\tz\n1.500\t0\n0,5\t0\n")  # training would not have trusted this cell either
    assert "ambiguous" in cli("predict m.json new.csv", fails=True)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "Float64", "Int64"])
def test_codes_are_found_in_every_type_of_number(cli, dtype):
    code = -999 if dtype == "Int64" else -999.9
    columns = {"x": pd.array([1, 2, code, 4, None], dtype=dtype), "y": [2, 4, 6, 8, 9]}
    pd.DataFrame(columns).to_parquet("d.parquet")
    cli(f"fit d.parquet {FIT} --missing drop --na-values {code}")
    assert load_model("m.json").coef_ == pytest.approx([2])
    steps = Preprocessor(missing="drop", na_values=[code], standardize=False)
    np.testing.assert_array_equal(steps.fit_transform(pd.DataFrame(columns))[:, 0], [1, 2, np.nan, 4, np.nan])


def test_true_is_no_code(cli):
    pd.DataFrame({"wet": pd.array([True, None, False], dtype="boolean")}).to_parquet("d.parquet")
    assert list(read_table("d.parquet", na_values=[1]).wet.isna()) == [False, True, False]


@pytest.mark.parametrize("own", [{}, {"site": ["a", "b"]}])
def test_a_single_file_takes_nothing_from_its_folders_name(cli, own):
    Path("runs/site=zz").mkdir(parents=True)
    pd.DataFrame({"x": [1, 2], **own}).to_parquet("runs/site=zz/data.parquet")
    for path in ("runs/site=zz/data.parquet", "runs/site=zz"):
        assert read_table(path).to_dict("list") == {"x": [1, 2], **own}


def test_a_range_of_ids_is_refused_once_partitions_have_shuffled_it(cli):
    table = pd.DataFrame({"site": list("ba") * 3, "x": range(6)}, pd.RangeIndex(101, 107, name="id"))
    table.to_parquet("parts", partition_cols=["site"])
    with pytest.raises(ValueError, match=r"index 'id' was stored as one range.*reset_index"):
        read_table("parts")


def test_each_part_keeps_its_own_ids(cli):
    Path("parts").mkdir()
    for k, ids in enumerate([pd.RangeIndex(101, 103), pd.Index([7, 3, 5]), pd.RangeIndex(201, 203)]):
        pd.DataFrame({"x": list(ids)}, ids.rename("id")).to_parquet(f"parts/{k}.parquet")
    assert read_table("parts").x.to_dict() == {str(k): k for k in (101, 102, 7, 3, 5, 201, 202)}


def test_a_partition_keeps_its_leading_zero(cli):
    table = pd.DataFrame({"site": ["01", "02", "10"], "year": [2023, 2024, 2024], "x": [1, 2, 3]})
    table.to_parquet("parts", partition_cols=["site", "year"], index=False)
    assert read_table("parts").to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("dtype", ["int64", "Int64"])
def test_parts_may_hold_integers_and_then_floats(cli, dtype):
    for site, values in (("a", pd.array([1, 2], dtype=dtype)), ("b", [2.5])):
        Path(f"parts/site={site}").mkdir(parents=True)
        pd.DataFrame({"x": values}).to_parquet(f"parts/site={site}/0.parquet")
    assert read_table("parts").to_dict("list") == {"x": [1, 2, 2.5], "site": ["a", "a", "b"]}


@pytest.mark.parametrize("data", ["d.parquet", "d.csv --keep-na region", "d.xlsx --keep-na region"])
def test_na_can_be_a_level(cli, predict, data):
    REGIONS.to_parquet("d.parquet")
    REGIONS.to_csv("d.csv", index=False)
    REGIONS.to_excel("d.xlsx", index=False)
    assert "3 folds, by region" in cli(f"fit {data} {FIT} --categorical region --group region --folds 3").out
    assert predict("d.csv") == predict("d.parquet") == pytest.approx(list(REGIONS.y))


def test_na_can_be_missing_in_parquet_too(cli):
    REGIONS.to_parquet("d.parquet")
    assert "3 in 'region'" in cli(f"fit d.parquet {FIT} --categorical region --na-values NA", fails=True)


def test_a_merged_cell_counts_in_each_of_its_rows(cli):
    book = openpyxl.Workbook()
    for row in (["Trial"], ["site", "dose", "y"], [], ["a", 5, 1], [None, None, 2], ["b", 7, None], ["c", 8, 4]):
        book.active.append(row)
    for cells in ("A1:C1", "A2:A3", "B2:B3", "C2:C3", "A4:A5", "B4:B5", "B6:C6"):
        book.active.merge_cells(cells)
    book.save("d.xlsx")
    assert read_table("d.xlsx").to_dict("list") == {"site": list("aabc"), "dose": [5, 5, 7, 8], "y": [1, 2, 7, 4]}


@pytest.mark.parametrize("header", [",x,y", "x,y", "Trial\n,x,y"])
def test_a_first_row_of_missing_values_is_no_header(cli, header):
    Path("d.csv").write_text(f"{header}\n2020-01-01,NA,NA\n2020-01-02,1,2\n2020-01-03,3,4\n")
    table = read_table("d.csv")
    assert list(table) == ["x", "y"] and len(table) == 3


def test_sodium_is_no_missing_value(cli):
    Path("d.csv").write_text("Glass\nNa,Mg\n1,2\n3,4\n")
    assert list(read_table("d.csv")) == ["Na", "Mg"]


@pytest.mark.parametrize(
    ("written", "option"),
    [("%d %b %Y", ""), ("%B %d, %Y", ""), ("%d/%m/%Y", "--date-format %d/%m/%Y"), ("%d%m%Y", "--date-format %d%m%Y")],
)
def test_dates_give_the_order(cli, written, option):
    rank = np.random.default_rng(0).permutation(12)
    days = pd.date_range("2023-11-03", periods=12, freq="17D")[rank]
    table = pd.DataFrame({"day": days, "x": rank**2, "y": rank})
    table.to_csv("d.csv", index=False, date_format=written)
    table.to_excel("d.xlsx", index=False)
    for data in ("d.csv", "d.xlsx"):
        cli(f"fit {data} {FIT} --order day --folds 2 --out-of-fold o.csv {option}")
        assert list(pd.read_csv("o.csv").prediction.isna()) == list(rank < 4)


@pytest.mark.parametrize(
    ("day", "option", "cause"),
    [("03/01/2024", "", "--date-format"), ("3 Jan 24", "", "--date-format"), ("1/13/2024", "%d/%m/%Y", "of the form")],
)
def test_a_doubtful_date_is_refused(cli, day, option, cause):
    Path("d.csv").write_text(f"day,x,y\n{day},1,1\n{day},2,2\n")
    assert cause in cli(f"fit d.csv {FIT} --order day", *["--date-format", option] * bool(option), fails=True)
