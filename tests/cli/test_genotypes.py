import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bed_reader import to_bed
from sklearn.linear_model import LinearRegression

from cvxreg import load_model, load_pipeline, preprocessing, robust_mse
from cvxreg.io import match_samples, read_plink, read_table

RNG = np.random.default_rng(0)
CALLS = np.where(RNG.random((30, 6)) < 0.05, np.nan, RNG.integers(0, 3, (30, 6)))
FILLED = np.where(np.isnan(CALLS), np.nanmean(CALLS, axis=0), CALLS)
TRAIT = FILLED @ [1, -2, 0, 0, 0, 0] + 5
VARIANTS = [f"rs_{j}" for j in range(6)]
FIT = "--phenotypes traits.txt --target height --gamma 0.1 -o m.json"


def write_plink(calls=CALLS, variants=VARIANTS, alleles=("AG",) * 6, name="g"):
    """All three formats, written from PLINK's description of them."""
    text = np.where(np.isnan(calls), "NA", np.nan_to_num(calls).astype(int).astype(str))
    people = [f"f{i} s{i} 0 0 0 {TRAIT[i]}" for i in range(len(calls))]
    sites = list(zip(variants, alleles, strict=True))
    lines = {
        "fam": people,
        "bim": [f"1\t{v}\t0\t1\t{a}\t{b}" for v, (a, b) in sites],
        "raw": ["FID IID PAT MAT SEX PHENOTYPE " + " ".join(f"{v}_{a}" for v, (a, _) in sites)]
        + [f"{person} {' '.join(row)}" for person, row in zip(people, text, strict=True)],
        "traw": ["CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\t" + "\t".join(f"f{i}_s{i}" for i in range(len(calls)))]
        + ["\t".join(["1", v, "0", "1", *pair, *row]) for (v, pair), row in zip(sites, text.T, strict=True)],
    }
    for suffix, content in lines.items():
        Path(f"{name}.{suffix}").write_text("\n".join(content) + "\n")
    codes = np.select([calls == 2, calls == 1, calls == 0], [0, 2, 3], 1).T
    quads = np.pad(codes, ((0, 0), (0, -len(calls) % 4))).reshape(len(codes), -1, 4)
    Path(f"{name}.bed").write_bytes(b"\x6c\x1b\x01" + (quads @ [1, 4, 16, 64]).astype(np.uint8).tobytes())


@pytest.fixture(autouse=True)
def files(cli):
    write_plink()
    Path("traits.txt").write_text("FID IID height\n" + "".join(f"f{i} s{i} {TRAIT[i]}\n" for i in range(29, -1, -1)))


def predictions(result):
    return pd.read_csv(io.StringIO(result.out), index_col="IID").prediction


@pytest.mark.parametrize("data", ["g.bed", "g.raw", "g.traw"])
def test_each_format_gives_the_calls_and_the_true_model(cli, data):
    genotypes = read_plink(data)
    np.testing.assert_array_equal(genotypes, CALLS)
    assert (list(genotypes), genotypes.index[1], genotypes.attrs["alleles"]["rs_2"][0]) == (VARIANTS, "s1", "A")
    assert f"Filled {np.isnan(CALLS).sum()} missing genotype calls" in cli(f"fit {data} {FIT}").err
    np.testing.assert_allclose(predictions(cli("predict m.json g")), TRAIT, atol=1e-4)


def test_the_fam_files_phenotype(cli):
    cli("fit g.bed --target PHENOTYPE --gamma 0.1 --ignore rs_5 -o m.json")
    np.testing.assert_allclose(load_model("m.json").coef_, [1, -2, 0, 0, 0], atol=1e-4)
    assert "--phenotypes" in cli("fit g.traw --target PHENOTYPE", fails=True)


def test_unmatched_and_missing_samples_are_counted(cli):
    rows = [f"s{i};{TRAIT[i]}".replace(".", ",") for i in range(5, 30)]
    Path("traits.txt").write_text("\n".join(["Line;Height", "stranger;1", "s3;NA", "s4;-9", *rows]))
    assert "2 missing values" in cli(f"fit g.bed {FIT}", fails=True)
    notes = cli(f"fit g.bed {FIT} --missing drop").err
    for count in ("Matched 27 samples", "Dropped 3 genotyped", "1 unmatched phenotype row", "Dropped 2 of 27"):
        assert count in notes
    assert "on 25 rows" in cli("evaluate m.json g.raw --phenotypes traits.txt").out


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id,height\nx,1\ny,2\n", "None of its IDs"), ("id,height\ns1,1\ns1,2\ns2,3\n", "more than one row for 's1'")],
)
def test_a_doubtful_join_is_refused(cli, text, cause):
    Path("traits.txt").write_text(text)
    error = cli(f"fit g.bed {FIT}", fails=True)
    assert error.startswith("error: traits.txt: ") and cause in error


def test_row_numbers_and_targets_are_never_taken_for_numeric_ids(cli):
    Path("g.fam").write_text("".join(f"0 {i} 0 0 0 -9\n" for i in range(30)))
    order = np.arange(30)[::-1]
    traits = pd.DataFrame({"line": np.where(order < 25, order, order + 100), "height": TRAIT[order]})
    traits.to_csv("traits.txt")
    assert "Matched 25 samples by 'line'" in cli(f"fit g.bed {FIT}").err
    complete = ~np.isnan(CALLS).any(axis=1)  # the others depend on the means of these 25 samples
    np.testing.assert_allclose(predictions(cli("predict m.json g"))[complete], TRAIT[complete], atol=1e-3)
    pd.DataFrame({"height": range(30), "line": order}).to_csv("traits.txt")
    assert "Pass --id" in cli(f"fit g.bed {FIT}", fails=True)


def test_the_same_iid_in_another_family_is_another_sample(cli):
    Path("traits.txt").write_text(Path("traits.txt").read_text().replace("f3 s3", "other s3"))
    assert "Matched 29 samples by 'FID' and 'IID'" in cli(f"fit g.bed {FIT}").err
    Path("traits.txt").write_text("FID IID height\n" + "".join(f"0 s{i} {TRAIT[i]}\n" for i in range(30)))
    assert "Matched 30 samples by 'IID'" in cli(f"fit g.bed {FIT}").err
    assert "labelled by IID" in cli("predict m.json g --id FID", fails=True)


def test_a_traw_without_families_keeps_underscores_in_its_ids():
    Path("g.traw").write_text(Path("g.traw").read_text().replace("f1_s1\t", "0_line_1\t"))
    assert list(read_plink("g.traw").index[:2]) == ["s0", "line_1"]


@pytest.mark.parametrize("suffix", ["bed", "raw", "traw"])
def test_variants_are_matched_by_id_and_allele(cli, suffix):
    cli(f"fit g.bed {FIT}")
    calls = np.column_stack([CALLS[:, 3], 2 - CALLS[:, 1], CALLS[:, 0]])[:4]
    write_plink(calls, ["other", "rs_1", "rs_0"], ["CT", "GA", "AG"], "new")
    result = cli(f"predict m.json new.{suffix}")
    np.testing.assert_allclose(predictions(result), TRAIT[:4], atol=1e-4)
    assert "Recoded 1 variant " in result.err


def test_variants_that_cannot_be_matched_are_refused(cli):
    cli(f"fit g.raw {FIT}")
    write_plink(alleles=["TC"] * 6, name="strand")
    assert "'rs_0' is T/C here" in cli("predict m.json strand.bed", fails=True)
    write_plink(2 - CALLS, alleles=["GA"] * 6, name="flipped")
    assert "include-alt" in cli("predict m.json flipped.raw", fails=True)  # neither file names the other allele
    write_plink(CALLS[:, 1:], VARIANTS[1:], ["AG"] * 5, "short")
    assert "lacks 1 variant" in cli("predict m.json short.bed", fails=True)
    expected = TRAIT - FILLED[:, 0] + FILLED[:, 0].mean()
    np.testing.assert_allclose(predictions(cli("predict m.json short.bed --missing mean")), expected, atol=1e-4)
    assert "same kind of file" in cli("predict m.json traits.txt", fails=True)
    write_plink(variants=["."] * 6)
    assert "More than one variant has the ID '.'" in cli(f"fit g.bed {FIT}", fails=True)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("g.bed", lambda data: data[:-1], "cut short"),
        ("g.bed", lambda data: b"chr" + data[3:], "g.bed"),
        ("g.bim", lambda data: data[:-4], "Line 6 of g.bim"),
        ("g.raw", lambda data: data[:-5], "Line 31"),
        ("g.traw", lambda data: data[:-2] + b"x\n", "Line 7 does not hold 30 calls"),
        ("g.traw", lambda data: data + b"1\trs9\n", "Line 8"),
        ("g.raw", lambda data: data.replace(b"rs_1_A", b"rs_0_HET"), "--recode A"),
    ],
)
def test_damaged_files_are_refused(cli, name, damage, cause):
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    assert cause in cli(f"fit {name} {FIT}", fails=True)


@pytest.mark.parametrize(
    ("stem", "others"), [("plink-samples/example", ["raw", "traw"]), ("magic-chr1A/chr1A", ["traw"])]
)
def test_real_files_agree_across_formats(stem, others):
    path = Path(__file__).parents[3] / "shared/data" / stem
    if not path.parent.exists():
        pytest.skip("the real PLINK files are absent")
    bed = read_plink(f"{path}.bed")
    for other in (read_plink(f"{path}.{suffix}") for suffix in others):
        pd.testing.assert_frame_equal(other, bed)
        assert all(other.attrs["alleles"][name][0] == counted for name, (counted, _) in bed.attrs["alleles"].items())


@pytest.mark.parametrize(
    ("trained", "given", "flipped"),
    [("Dd", "dD", True), ("Dd", "Dd", False), ("AG", "ga", True), ("AG", "ag", False), ("Dd", "d0", True)],
)
def test_case_is_ignored_only_where_the_alleles_still_differ(cli, trained, given, flipped):
    write_plink(alleles=[trained] * 6)
    cli(f"fit g.bed {FIT}")
    write_plink(2 - CALLS if flipped else CALLS, alleles=[given] * 6, name="new")
    for suffix in ("bed", "raw"):
        np.testing.assert_allclose(predictions(cli(f"predict m.json new.{suffix}")), TRAIT, atol=1e-4)


def test_two_raw_files_cannot_show_that_d_is_capital_d(cli):
    write_plink(alleles=["Dd"] * 6)
    cli(f"fit g.raw {FIT}")
    write_plink(2 - CALLS, alleles=["dD"] * 6)
    assert "include-alt" in cli("predict m.json g.raw", fails=True)


def write_fam(*phenotypes):
    rows = zip(*phenotypes, strict=True)
    Path("g.fam").write_text("".join(f"f{i} s{i} 0 0 0 {' '.join(map(str, row))}\n" for i, row in enumerate(rows)))


def test_zero_is_missing_in_case_control_coding(cli):
    fit = "fit g.bed --target PHENOTYPE --gamma 0.1 -o m.json"
    write_fam([0, 1, 2] * 10)
    assert "10 missing values" in cli(fit, fails=True)
    result = cli(f"{fit} --missing drop")
    assert "20 rows" in result.out and "10 phenotypes of 0 as missing" in result.err and "--quantitative" in result.err
    write_fam([0, 1, 1] * 10)
    assert "on 20 rows" in cli("evaluate m.json g.bed").out
    assert "30 rows" in cli(fit).out
    write_fam([0, 1, 2] * 10)
    assert "30 rows" in cli(f"{fit} --quantitative").out and "on 30 rows" in cli("evaluate m.json g.bed").out
    Path("traits.txt").write_text("IID height\n" + "".join(f"s{i} {i % 3}\n" for i in range(30)))
    assert "20 rows" in cli(f"fit g.bed {FIT} --missing drop").out


def test_a_fam_with_more_phenotypes_and_a_bim_without_centimorgans(cli):
    write_fam(TRAIT, -TRAIT)
    Path("g.bim").write_text(Path("g.bim").read_text().replace("\t0\t", "\t"))
    assert read_plink("g").attrs["alleles"] == dict.fromkeys(VARIANTS, ("A", "G"))
    for target, sign in (("PHENOTYPE", 1), ("PHENOTYPE2", -1)):
        cli(f"fit g.bed --target {target} --gamma 0.1 -o m.json")
        np.testing.assert_allclose(predictions(cli("predict m.json g.traw")), sign * TRAIT, atol=1e-4)


@pytest.mark.parametrize("family", ["line_{0}", "0", "farm_a", "f{0}"])
@pytest.mark.parametrize("columns", ["IID height\n", "FID IID height\n"])
def test_underscores_in_a_traws_ids_are_matched(cli, family, columns):
    labels = "\t".join(f"{family.format(i)}_line_{i}" for i in range(30))
    body = Path("g.traw").read_text().partition("\n")[2]
    Path("g.traw").write_text(f"CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\t{labels}\n{body}")
    Path("traits.txt").write_text(
        columns + "".join(f"{'x ' * ('FID' in columns)}line_{i} {TRAIT[i]}\n" for i in range(30))
    )
    assert "Matched 30 samples" in cli(f"fit g.traw {FIT}").err
    np.testing.assert_allclose(load_model("m.json").coef_, [1, -2, 0, 0, 0, 0], atol=1e-4)


def test_covariates_are_exact_and_unpenalised_in_training_and_prediction(cli):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"IID": [f"s{i}" for i in range(30)], "age": rng.normal(40, 9, 30), "site": list("abc") * 10})
    table = table.assign(height=TRAIT + 0.5 * table.age + 3 * (table.site == "b"), remark="fine")
    table[::-1].to_csv("traits.txt", index=False)
    fit = "fit g.bed --phenotypes traits.txt --covariates traits.txt --target height --categorical site --numeric age"
    cli(f"{fit} --gamma 100 -o m.json")
    X = pd.get_dummies(table[["age", "site"]])
    alone = LinearRegression().fit(X, table.height).predict(X)
    result = pd.read_csv(io.StringIO(cli("predict m.json g.raw --covariates traits.txt").out))
    np.testing.assert_allclose(result[["prediction", "lower", "upper"]].T, [alone] * 3, rtol=1e-6)
    cli(f"{fit} --gamma 0.01 -o m.json")
    np.testing.assert_allclose(predictions(cli("predict m.json g --covariates traits.txt")), table.height, atol=1e-3)
    genotypes = read_plink("g.bed")
    joined = genotypes.assign(**match_samples(genotypes, read_table("traits.txt")))
    np.testing.assert_allclose(load_pipeline("m.json").predict(joined), table.height, atol=1e-3)
    attacked = robust_mse(load_pipeline("m.json"), joined, table.height, gamma=1, budget={"age": 2}, on="input")
    older = load_pipeline("m.json").predict(joined.assign(age=joined.age + 2))
    assert attacked == pytest.approx(np.mean((older - table.height) ** 2), rel=0.01)
    assert "on 30 rows" in cli("evaluate m.json g --phenotypes traits.txt --covariates traits.txt").out
    table.assign(site=["A", "a", *table.site[2:]]).to_csv("spelt.csv", index=False)
    assert predictions(cli("predict m.json g --covariates spelt.csv")).iloc[0] == pytest.approx(
        table.height[0], abs=1e-3
    )
    assert "with --covariates" in cli("predict m.json g", fails=True)
    table.assign(age=table.age.mask(table.index == 5, -9))[1:].to_csv("part.csv", index=False)
    assert "the first in sample 's0'" in cli("predict m.json g --covariates part.csv", fails=True)
    dropped = predictions(cli("predict m.json g --covariates part.csv --missing drop"))
    assert list(np.flatnonzero(dropped.isna())) == [0, 5]


def test_principal_components_need_no_header(cli):
    components = np.random.default_rng(2).normal(size=(30, 2)).round(5)
    Path("g.fam").write_text(
        "".join(f"{100 + i} {100 + i} 0 0 0 {TRAIT[i] + 3 * components[i, 1]}\n" for i in range(30))
    )
    rows = "".join(f"{100 + i} {100 + i} {a} {b}\n" for i, (a, b) in enumerate(components))
    fit = "fit g.bed --target PHENOTYPE --gamma 0.01 --missing drop -o m.json --covariates"
    for header in ("", "#FID IID PC1 PC2\n"):
        Path("g.eigenvec").write_text(header + rows)
        assert "30 rows and 8 features" in cli(fit, "g.eigenvec").out
        model = load_model("m.json")
        assert list(model.feature_names_in_[-2:]) == ["PC1", "PC2"]
        np.testing.assert_allclose(model.coef_[-2:], [0, 3], atol=1e-4)
    Path("g.cov").write_text(rows)
    assert "has no header" in cli(fit, "g.cov", fails=True)


def test_a_variant_with_a_negative_position_is_ignored(cli):
    Path("g.bim").write_text(Path("g.bim").read_text().replace("rs_2\t0\t1", "rs_2\t0\t-1"))
    np.testing.assert_array_equal(read_plink("g.bed"), np.delete(CALLS, 2, axis=1))
    assert "Ignored 1 variant with a negative position" in cli(f"fit g.bed {FIT}").err


def test_none_is_a_missing_category_in_plinks_files(cli):
    sites = ["NONE", *"ab" * 14, "a"]
    Path("c.txt").write_text("#FID\tIID\tsite\n" + "".join(f"f{i}\ts{i}\t{site}\n" for i, site in enumerate(sites)))
    fit = f"fit g.bed {FIT} --covariates c.txt --categorical site"
    assert "1 in 'site'" in cli(fit, fails=True)
    for option, levels, empty in (("--missing drop", ["a", "b"], 1), ("--keep-na site", ["NONE", "a", "b"], 0)):
        cli(f"{fit} {option}")
        assert load_pipeline("m.json")[0].levels_ == {"site": levels}
        assert predictions(cli("predict m.json g --covariates c.txt")).isna().sum() == empty


def test_a_covariate_may_be_named_like_the_target(cli):
    rows = "".join(f"s{i},{TRAIT[i] + 2 * (i % 7)},{i % 7}\n" for i in range(30))
    Path("t.csv").write_text("IID,T,t\n" + rows)
    cli("fit g.bed --phenotypes t.csv --covariates t.csv --target T --numeric t --gamma 0.01 -o m.json")
    assert load_model("m.json").coef_[-1] == pytest.approx(2, abs=1e-4)
    pd.read_csv("t.csv").drop(columns="t").to_csv("t.csv", index=False)
    assert "no column named 't'" in cli("predict m.json g --covariates t.csv", fails=True)


@pytest.mark.parametrize("stored", ["padded", "as floats"])
def test_a_workbooks_ids_match_as_they_are_shown(cli, stored):
    first = 980 if stored == "padded" else 1001
    Path("g.fam").write_text("".join(f"0 {first + i:04} 0 0 0 -9\n" for i in range(30)))
    book = openpyxl.Workbook()
    book.active.append(["IID", "height"])
    for i in range(30):
        book.active.append([first + i, TRAIT[i]])
        cell = book.active.cell(i + 2, 1)
        if stored == "padded":
            cell.number_format = "0000"
        else:  # as Google Sheets writes them
            cell.value = f"{first + i}.0"
            cell.data_type = "n"
    book.save("t.xlsx")
    assert "Matched 30 samples" in cli("fit g.bed --phenotypes t.xlsx --target height --gamma 0.1").err


def test_groups_come_from_the_phenotypes(cli):
    Path("traits.txt").write_text("FID IID height\n" + "".join(f"0{i % 3} s{i} {TRAIT[i]}\n" for i in range(30)))
    assert "more than 3 groups" in cli(f"fit g.bed {FIT} --group FID", fails=True, notes=True)
    assert "(3 folds, by FID)" in cli(f"fit g.bed {FIT} --group FID --folds 3").out


def test_many_calls_stay_in_single_precision(cli, monkeypatch, traced):
    cli(f"fit g.bed {FIT}")
    double = load_model("m.json").coef_
    monkeypatch.setattr(preprocessing, "SINGLE_PRECISION_FROM", 100)
    cli(f"fit g.bed {FIT}")
    np.testing.assert_allclose(load_model("m.json").coef_, double, atol=1e-5)
    calls = np.random.default_rng(0).integers(0, 3, (2000, 500)).astype(np.uint8)
    to_bed("large.bed", np.where(calls == 1, np.nan, calls))
    monkeypatch.setattr(preprocessing, "_BLOCK", 2**14)
    Z, peak = traced(lambda: preprocessing.Preprocessor().fit_transform(read_plink("large.bed")))
    assert Z.dtype == np.float32 and peak < 10 * calls.size
    filled = np.where(calls == 1, calls.mean(axis=0, where=calls != 1), calls)
    np.testing.assert_allclose(Z, (filled - filled.mean(axis=0)) / filled.std(axis=0), atol=2e-7)


@pytest.mark.parametrize(("offset", "dtype"), [(40, np.float32), (20240101, np.float64)])
def test_single_precision_never_blurs_a_covariate(monkeypatch, offset, dtype):
    monkeypatch.setattr(preprocessing, "SINGLE_PRECISION_FROM", 100)
    rows = read_plink("g.bed").assign(day=offset + np.arange(30.0))
    features = preprocessing.Preprocessor(standardize=False).fit_transform(rows)
    assert features.dtype == dtype and list(features[:, -1]) == list(rows.day)
