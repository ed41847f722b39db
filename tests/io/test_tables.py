import gzip
from decimal import Decimal
from importlib import import_module

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cvxreg.cli import main
from cvxreg.io import limits, lines, read_plink, read_table
from cvxreg.io.columns import as_numbers, header_of

CLEAN = "name,body weight,y\nZoë,1.5,-2\n007,1234.25,3\nNA,0.125,4\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame({"name": ["Zoë", "007", "NA"], "body weight": [1.5, 1234.25, 0.125], "y": [-2, 3, 4]})


@pytest.fixture
def read(tmp_path):
    def run(content, name="t.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return run


def columns(table, *names):
    return table.iloc[:, header_of(table).require(names)]


def assert_clean(table):
    assert list(columns(table, "name").iloc[:, 0]) == list(FRAME.name)
    np.testing.assert_array_equal(columns(table, "body weight", "y").to_numpy(), FRAME.iloc[:, 1:], strict=True)
    assert table.shape == (3, 3)


def prefixed(*cells):
    return "".join(f"{cell}{line}\n" for cell, line in zip(cells, CLEAN.splitlines(), strict=True))


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace("body weight", "body_weight").replace(",", "  "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": 'name,body weight,y\nZoë,"1,5",-2\n007,"1234,25",3\nNA,"0,125",4\n',
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Trial, 2024\n\n" + CLEAN,
    "padded titles": "Trial;;\nExported;1.2.2024;\n;;\n" + EUROPEAN,
    "wordy title": "Weights of all the animals\nsep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n \n"),
    "empty columns": prefixed(*",,,,").replace("\n", ",,\n"),
    "names": CLEAN.replace("name,body weight,y", " NAME ,Body  Weight,Y "),
    "padding": CLEAN.replace(",", " , "),
    "typography": CLEAN.replace("-", "\u2212").replace("ë", "e\u0308"),
    "pandas index": prefixed(",", "0,", "1,", "2,"),
    "pandas index, saved twice": prefixed(",Unnamed: 0,", "0,0,", "1,1,", "2,2,"),
    "index below a title": "Trial\n" + prefixed('"",', '"1",', '"2",', '"3",'),
    "write.table": prefixed("", '"3",', '"1",', '"2",').replace(",", "\t"),
    "write.table with commas": prefixed("", '"1",', '"2",', '"3",'),
    "spaces and tabs": "name body_weight\ty\nZoë\t1.5 -2\n007 1234.25\t3\nNA\t0.125\t 4\n",
    "spaces over tabs": "name body_weight y\n" + CLEAN.partition("\n")[2].replace(",", "\t"),
    "a tab, then spaces": "name\tbody_weight y\nZoë\t1.5 -2\n007\t1234.25 3\nNA\t0.125 4\n",
    "spaces, then a tab": "name body_weight\ty\nZoë 1.5\t-2\n007 1234.25\t3\nNA 0.125\t4\n",
    "spaces and decimal commas": EUROPEAN.replace("body weight", "body_weight").replace(";", " "),
    "three words over tabs": "Weights of animals\n" + CLEAN.replace(" ", "_").replace(",", "\t"),
    "reset_index": prefixed("index,", "0,", "1,", "2,"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_text_as_people_save_it(read, text):
    assert_clean(read(text))


def test_what_is_skipped_is_noted(read, caplog):
    caplog.set_level("INFO", "cvxreg.io")
    assert list(read("Trial\n\na,b\n1,2\n,\n3,4\n\n", row_numbers=True).index) == [4, 6]
    assert caplog.messages == ["Skipped 1 row above the header: 'Trial'.", "Skipped 1 empty row: 5."]


def test_other_containers(read, tmp_path, caplog):
    caplog.set_level("INFO", "cvxreg.io")
    assert_clean(read(gzip.compress(SAVED["tabs"].encode()), "T.TSV.GZ"))
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_clean(read("a,b,c\n" + CLEAN, header_row=2))
    FRAME.set_axis([5, 9, 2]).to_parquet(tmp_path / "t.parquet")
    assert_clean(read(None, "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["a cover sheet"]}).to_excel(book, sheet_name="cover", index=False)
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1)
        FRAME[:1].to_excel(book, sheet_name="more")
    assert_clean(read(None, "t.xlsx"))
    assert "'data'" in caplog.messages[-1] and len(read(None, "t.xlsx", sheet="More")) == 1


def test_parquet_keeps_long_ids_and_missing_values(read, tmp_path):
    ids = pd.array([2**60 + 1, None], dtype="Int64")
    pd.DataFrame({"id": ids, "x": [np.nan, 0.1], "z": [1, np.inf]}).to_parquet(tmp_path / "t.parquet")
    table = read(None, "t.parquet", text=["id"], row_numbers=True)
    assert list(table["id"].fillna("")) == [str(2**60 + 1), ""]
    np.testing.assert_array_equal(table["x"], [np.nan, 0.1])
    with pytest.raises(ValueError, match="Row 2, column 'z'"):
        as_numbers(table[["z"]])


def test_text_cells_never_change_a_workbooks_numbers(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1.234, "1,5"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"'1,5' \(row 2, column 'b'\)"):
        read(None, "t.xlsx")
    assert read(None, "t.xlsx", decimal=",").to_numpy().tolist() == [[1.234, 1.5]]


@pytest.mark.parametrize(("delimiter", "decimal"), [(",", "."), (";", ","), (";", "."), ("\t", ",")])
def test_random_numbers_come_back_exactly(read, delimiter, decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4)) * 10.0 ** rng.integers(-20, 20, (60, 4))
    values[rng.random(values.shape) < 0.1] = np.nan
    text = pd.DataFrame(values, columns=["y", 400, 402, 404]).to_csv(sep=delimiter, decimal=decimal)
    np.testing.assert_array_equal(read(text), values)


def outcome(function):
    try:
        return function().to_numpy().tobytes()
    except ValueError:
        return "refused"


ODD_CELLS = "2.5|2,5|1.234|1,234|1.234,5|+5|5.|1e3|1e|1e999|inf|-nan|nA|True|1_000|0x10|1 2| 8 |007|" + "9" * 20


@pytest.mark.parametrize("usual", ["3", "0.5", "0,5", "1.250"])
@pytest.mark.parametrize("cell", ODD_CELLS.split("|"), ids=repr)
def test_pandas_reads_no_cell_otherwise_than_the_rule_for_text(read, usual, cell):
    text = "a;b\n" + f"{usual};1\n" * 50 + f"{cell};1\n"
    assert outcome(lambda: as_numbers(read(text))) == outcome(lambda: as_numbers(read(text, text=["a", "b"])))


def test_a_nul_cuts_no_cell_short(read):
    with pytest.raises(ValueError, match="Row 3, column 'a'"):
        as_numbers(read("a,b\n1,2\n4\x005,6\n", row_numbers=True))
    assert list(read("a,b\nx\0,2\n").a) == ["x"]


@pytest.mark.parametrize("cell", ["007", "1234567890123456789", "True"])
def test_a_late_cell_keeps_its_column_as_text(read, cell):
    table = read("a,b\n" + "1.5,10\n" * 2000 + f"{cell},10\n")
    assert list(table.a.iloc[[0, -1]]) == ["1.5", cell] and table.b.dtype == float


def test_rows_keep_their_numbers_below_a_cell_of_two_lines(read):
    table = read('a,b\n"x\ny",1\n\nz,2\n', row_numbers=True)
    assert table.a.to_dict() == {2: "x\ny", 5: "z"}


def test_one_column_of_decimal_commas(read):
    with pytest.raises(ValueError, match="`decimal=','`"):
        read("a\n32,1\n4,5\n")
    np.testing.assert_array_equal(read("a\n32,1\nNA\n4\n", decimal=",")["a"], [32.1, np.nan, 4])


def test_the_decimal_mark_comes_from_the_whole_table_or_the_user(read):
    assert read("a;b\n1,234;0,5\n").iat[0, 0] == 1.234
    assert read("a;b\n1.234;0,5\n").iat[0, 0] == 1234
    assert read("a;b\n1.234;5\n", decimal=".").iat[0, 0] == 1.234


@pytest.mark.parametrize("step", [1, -1])
def test_the_decimal_mark_does_not_depend_on_which_row_is_first(read, step):
    rows = ["1.234\t\n", "1.234\t0,5\n"][::step]
    assert list(read("a\tb\n" + "".join(rows), text=["b"]).a) == [1234, 1234]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n\n12 kg,3\n", "Row 4, column 'a': '12 kg'"),
        ("a,b\n1,2\n2024_01,3\n", "'2024_01'"),
        ("a,b\n1,2\n10²,3\n", "'10²'"),
        ("a,b\n1,2\n1e999,3\n", "'1e999'"),
        ("a,b\nx,2\ny,3\n", "'x' is not a finite number .2 such cells, in 'a'"),
        ("a,b\nkg,cm\n1,2\n", "row of units"),
        ("a,b\n#DIV/0!,\n1,2\n", "Row 2, column 'a': '#DIV/0!' .* Correct it"),
        ("a;b\n1.234;2\n", "'1.234' .* ambiguous"),
        ('a,b\n"1,234",2\n', "'1,234' .* ambiguous"),
        ('a,b\n1.5,2\n"1,234",2\n', "'1,234' .* ambiguous"),
        ("a;b\n1,5;2\n2.5;3\n", "mixes decimal points"),
        ("a,b\n1,5,2\n3,5,4\n", "Row 2 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5\n", "Row 3 has 2 cells"),
        ("a,b\n1,2\n3,4\n4,5,6\n", "Row 4 has 3 cells"),
        ('a,b,c\n1,2,"5 inch\n3,4,x\n', "Row 2 .* quote"),
        ("a,,b,c\n1,2,3,4\n", "after 'a' has no name"),
        ("a,a,b\n1,2,3\n", "'a' is ambiguous"),
        ("1,2\n3,4\n", "no column named 'a', 'b'. The columns are '1', '2'"),
        ("a,b\n", "no rows of data"),
        ("\n", "empty"),
        ("a,b\né,1\n".encode("cp1252"), "`encoding="),
        ("a,b\n1,2\n".encode("utf-16-le"), "`encoding='utf-16"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        as_numbers(columns(read(content, row_numbers=True), "a", "b"))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "t.parquet", "t.xls"])
def test_damaged_containers_are_refused(read, name):
    with pytest.raises(ValueError, match=name.split(".")[-1].replace("parquet", "Parquet")):
        read(gzip.compress(CLEAN.encode())[:-9], name)


def test_oversized_files_are_refused_from_their_first_megabytes(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 1e8)
    with (tmp_path / "t.csv").open("wb") as file:
        file.write((b"a" + b",1" * 5000 + b"\n") * 500 + b"\xff" * 10**7)  # a reader that went on would choke
    with pytest.raises(ValueError, match="GB of memory"):
        read(None)
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    (tmp_path / "g.bed").write_bytes(bytes(30))
    with pytest.raises(ValueError, match="the limit is 100"):
        read_plink(tmp_path / "g.bed")


def test_memory_is_in_step_with_the_data(read, traced):
    text = ",".join(f"x{j}" for j in range(50)) + "\n" + ("0.25," * 49 + "1\n") * 5000
    matrix, peak = traced(lambda: read(text).to_numpy())
    assert peak < 3 * matrix.nbytes


def test_row_labels_are_the_index_and_codes_stay_text(read):
    table = read(f",code,long,x\nu,007,{2**60 + 1},1\nv,8,2,2\n")
    assert list(table.index) == ["u", "v"] and table.to_numpy().tolist() == [["007", str(2**60 + 1), 1], ["8", "2", 2]]
    pd.testing.assert_frame_equal(
        read("a,b\n1.5,x\n,y\n"), pd.DataFrame({"a": [1.5, np.nan], "b": ["x", "y"]}), check_dtype=False
    )


def test_columns_kept_as_text_raise_no_doubts(read):
    text = "version;x\n1.2;0,5\n1.10;1,5\n"
    with pytest.raises(ValueError, match="mixes"):
        read(text)
    for selection in (["Version", "absent"], lambda name: name != "x"):
        assert read(text, text=selection).to_numpy().tolist() == [["1.2", 0.5], ["1.10", 1.5]]


def test_codes_for_missing_values_match_by_value(read):
    table = read("id;a;b\n-200;-200,0;?\n7;1,5;2\n", na_values=[-200, "?"], text=["id"])
    assert list(table["id"]) == ["-200", "7"]
    np.testing.assert_array_equal(table[["a", "b"]], [[np.nan, np.nan], [1.5, 2]])


def test_a_row_of_totals_is_refused_unless_wanted(read):
    with pytest.raises(ValueError, match=r"Row 5 \('Total'\)"):
        read(CLEAN + "Total,1,2\n")
    assert len(read(None, keep_totals=True)) == 4


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([5, 9, 2], name="sample"),
        pd.RangeIndex(1, 4, name="sample"),
        pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]], names=["site", "sample"]),
    ],
    ids=["stored", "range", "levels"],
)
def test_a_parquet_index_is_never_a_column(read, tmp_path, index):
    FRAME.set_axis(index).to_parquet(tmp_path / "t.parquet")
    assert_clean(table := read(None, "t.parquet"))
    assert list(table.index.get_level_values("sample")) == list(map(str, index.get_level_values("sample")))


def test_parquet_numbers_never_pass_through_text(read, tmp_path):
    columns = {"price": [Decimal("1.234"), None], "count": pd.array([None, 1234], dtype="Int64"), "x": ["0,5", "1,5"]}
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    table = read(None, "t.parquet", decimal=",")  # as text, 1.234 would now be 1234
    assert table["price"].dtype == float
    np.testing.assert_array_equal(as_numbers(table), [[1.234, np.nan, 0.5], [np.nan, 1234, 1.5]])


def test_a_folder_of_parquet_parts_is_one_table(read, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for row, number in enumerate([2, 10, 11]):
        FRAME[row : row + 1].to_parquet(tmp_path / "parts" / f"part.{number}.parquet", index=False)
    assert_clean(read(None, "parts"))
    FRAME[:1].assign(y=0.5, later=1).to_parquet(tmp_path / "parts" / "part.12.parquet", index=False)
    np.testing.assert_array_equal(read(None, "parts")[["y", "later"]][2:], [[4, np.nan], [0.5, 1]])
    FRAME.assign(site=list("aab")).to_parquet(tmp_path / "hive.parquet", partition_cols=["site"], index=False)
    assert list(read(None, "hive.parquet")["site"]) == list("aab")


def test_the_size_check_is_true_of_a_narrow_table(tmp_path, monkeypatch, traced):
    rows = np.random.default_rng(0).normal(size=(8000, 3))
    pd.DataFrame(rows, columns=["a", "b", "y"]).to_csv(path := tmp_path / "t.csv", index=False)
    command = ["fit", str(path), "--target", "y", "--gamma", "0.1"]
    import_module("cvxreg.cli.fit")
    import_module("cvxreg.estimators.linear")
    status, peak = traced(main, command)
    assert status == 0
    monkeypatch.setattr(limits, "available_memory", lambda: peak)
    monkeypatch.setattr(lines, "_SAMPLE", 2**17)
    with pytest.raises(ValueError, match="GB of memory"):
        read_table(path)
