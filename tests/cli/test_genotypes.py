import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvxreg import load_model
from cvxreg.io import read_plink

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
        ("g.traw", lambda data: data[:-2] + b"x\n", "column f29_s29"),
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
