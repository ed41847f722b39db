import gzip
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed

from cvxreg.datasets import load_magic, magic
from tests.datasets.magic_files import GENOTYPES, MISSING, PHENOTYPES, archive, phenotypes, population, serving, traw

REAL = Path(__file__).parents[3] / "shared" / "data" / "magic-chr1A"
FULL_SIZE = magic._SHAPE
MEMBERS, X, Y = population(12, 400)
ARCHIVE = archive(MEMBERS)
PAGE = b"<!DOCTYPE html><html><body>Please sign in</body></html>"


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(magic, "_SHAPE", X.shape)
    with serving(monkeypatch, tmp_path / "cache") as server:
        yield server


def unpack(members, folder):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def assert_loaded(loaded, X=X, y=Y):
    assert loaded[0].shape == X.shape
    assert np.abs(loaded[0] - X).max() < 1e-12
    np.testing.assert_allclose(loaded[1], y, rtol=1e-12)


@pytest.mark.parametrize("top", ["", "./", "BASIC_GWAS/", "WEBSITE/DATA/", "../"])
def test_archive_is_read_under_any_top_folder_and_never_unpacked(tmp_path, monkeypatch, top):
    path = unpack({"BASIC_GWAS.tar.gz": archive(MEMBERS, top)}, tmp_path / "downloads") / "BASIC_GWAS.tar.gz"
    monkeypatch.chdir(path.parent)
    assert_loaded(load_magic(path))
    assert_loaded(load_magic(path.parent))
    assert files_in(tmp_path) == ["BASIC_GWAS.tar.gz"]


def test_unpacked_folder_and_other_trait(tmp_path):
    unpack(MEMBERS, tmp_path / "WEBSITE" / "DATA")
    assert_loaded(load_magic(str(tmp_path)))
    assert_loaded(load_magic(tmp_path, trait="HET_1"), y=np.arange(12))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"\n\n"),
        lambda text: text.replace(b"\t", b" \t"),
        lambda text: text.replace(b"line_name", b"Line_Name").replace(b"HET_2", b"het_2"),
        lambda text: text.replace(b".", b","),
        lambda text: text + b"\t\t\t\n",
    ],
    ids=["crlf", "bom", "no-final-newline", "empty-rows", "padded", "header-case", "commas", "empty-cells"],
)
def test_files_as_people_save_them(tmp_path, save):
    assert_loaded(load_magic(unpack({name: save(text) for name, text in MEMBERS.items()}, tmp_path)))


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        (PHENOTYPES, b"\t", b";", "no column named 'line_name'. The columns are 'line_name;"),
        (PHENOTYPES, b"line_name", b"Field trial\nline_name", "Expected 1 fields in line 2"),
        (PHENOTYPES, b"\tNA", b"\t1,5", "mixes decimal points"),
        (PHENOTYPES, b"\tNA", b"\t12 cm", "'A1', column 'HET_2': '12 cm'"),
        (PHENOTYPES, b"\tNA", b"\tinf", "'A1', column 'HET_2': 'inf'"),
        (PHENOTYPES, b"\tNA", b"\t1\t2", "line 19, saw 5"),
        (PHENOTYPES, b"HET_1", b"HET_2", "'HET_2' is ambiguous"),
        (PHENOTYPES, b"HET_2", b"HET_3", "no column named 'HET_2'.*'HET_3'"),
        (PHENOTYPES, b"\nA", b"\nB", "most lines have phenotypes but no genotypes"),
        (PHENOTYPES, b"A3\t", b"Banco\t", r"but have \(11, 400\)"),
        (GENOTYPES, b"A3_A3", b"A4_A4", "A4.* twice"),
        (GENOTYPES, b"\tNA", b"\t7", "pruned.traw.*7"),
    ],
)
def test_faults_are_named(tmp_path, member, old, new, message):
    with pytest.raises(ValueError, match=message):
        load_magic(unpack(MEMBERS | {member: MEMBERS[member].replace(old, new)}, tmp_path))


def test_missing_doubled_and_misshapen_members(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        load_magic(tmp_path / "absent")
    with pytest.raises(ValueError, match=f"holds no {PHENOTYPES}"):
        load_magic(unpack({GENOTYPES: MEMBERS[GENOTYPES]}, tmp_path / "half"))
    with pytest.raises(ValueError, match=r"\(12, 400\), but have \(12, 399\)"):
        load_magic(unpack(population(12, 399)[0], tmp_path / "short"))
    with pytest.raises(ValueError, match="more than one"):
        load_magic(tmp_path)


def test_download_is_cached(server, tmp_path, capsys):
    server.body, server.headers = ARCHIVE, {"Content-Length": len(ARCHIVE)}
    assert_loaded(load_magic())
    assert "100%" in capsys.readouterr().err
    assert_loaded(load_magic())
    assert server.requests == 1
    assert files_in(tmp_path) == ["BASIC_GWAS.tar.gz"]


def test_download_that_is_decompressed_on_the_way(server, tmp_path):
    server.body, server.headers = ARCHIVE, {"Content-Encoding": "gzip"}
    assert_loaded(load_magic())
    assert (tmp_path / "cache" / "BASIC_GWAS.tar.gz").read_bytes() == gzip.decompress(ARCHIVE)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"body": PAGE}, "not a tar archive"),
        ({"body": b""}, "not a tar archive"),
        ({"body": PAGE, "status": 404}, "404"),
        ({"body": ARCHIVE[:2000], "headers": {"Content-Length": len(ARCHIVE)}}, "IncompleteRead"),
        ({"body": ARCHIVE[:2000]}, "ended before"),
        ({"body": ARCHIVE[:-4]}, "ended before"),
        ({"body": ARCHIVE[:-8] + bytes(4) + ARCHIVE[-4:]}, "CRC"),
        ({"body": ARCHIVE[:2000], "stall": True}, "timed out"),
    ],
    ids=["page", "empty", "404", "cut", "cut-unannounced", "cut-at-the-end", "damaged", "stalled"],
)
def test_bad_download_is_refused_and_never_cached(server, tmp_path, monkeypatch, answer, message):
    vars(server).update(answer)
    if server.stall:
        monkeypatch.setattr(magic, "_TIMEOUT", 0.3)
    with pytest.raises(ConnectionError, match=f"nothing was cached.*{message}"):
        load_magic()
    assert files_in(tmp_path) == [] and server.requests == 3


@pytest.mark.parametrize("first", [{"status": 503}, {"body": ARCHIVE[:2000]}], ids=["busy", "cut"])
def test_a_download_is_retried(server, monkeypatch, first):
    answers = iter([first, {"status": 200, "body": ARCHIVE}])
    monkeypatch.setattr(magic, "time", SimpleNamespace(sleep=lambda _: vars(server).update(next(answers))))
    assert_loaded(load_magic())
    assert server.requests == 2


def test_a_whole_archive_that_is_refused_is_kept(server, tmp_path):
    server.body = archive({PHENOTYPES: MEMBERS[PHENOTYPES]})
    with pytest.raises(ConnectionError, match="holds no MAGIC_IMPUTED") as caught:
        load_magic()
    (kept,) = (tmp_path / "cache").iterdir()
    assert str(kept) in str(caught.value) and kept.read_bytes() == server.body and server.requests == 1
    server.body = ARCHIVE
    assert_loaded(load_magic())


@pytest.mark.parametrize("label", ["{0}_MEL_{1}", "{0}_{1}", "{0}", "0_{0}"])
def test_lines_are_named_by_their_prefix_and_those_without_phenotypes_ignored(tmp_path, label):
    names = ["Banco", *(f"A{k}" for k in range(12)), "Z9"]
    calls = np.random.default_rng(0).integers(3, size=(14, 400))
    header, _, body = traw(names, calls).partition(b"\n")
    labels = [label.format(name, k).encode() for k, name in enumerate(names)]
    members = MEMBERS | {GENOTYPES: b"\t".join(header.split(b"\t")[:6] + labels) + b"\n" + body}
    assert_loaded(load_magic(unpack(members, tmp_path)), calls[1:-1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"A3\t", b"B3\t", "No genotypes for 1 line"), (b"A3\t", b"A4\t", "more than once"), (b"\tNA", b"", "short")],
)
def test_gaps_that_pandas_would_fill_are_filled_with_a_warning(tmp_path, old, new, message):
    unpack(MEMBERS | {PHENOTYPES: MEMBERS[PHENOTYPES].replace(old, new)}, tmp_path)
    traits = pd.read_csv(tmp_path / PHENOTYPES, sep="\t")[16:]
    calls = pd.read_csv(tmp_path / GENOTYPES, sep="\t").T[6:].astype(float)
    calls = calls.reindex(traits.line_name + "_" + traits.line_name)
    with pytest.warns(UserWarning, match=message):
        assert_loaded(load_magic(tmp_path), calls.fillna(calls.mean()).to_numpy())


@pytest.mark.slow
def test_download_at_full_size(server, monkeypatch):
    monkeypatch.setattr(magic, "_SHAPE", FULL_SIZE)
    members, *expected = population(504, 55067)
    server.body = archive(members)
    assert_loaded(load_magic(), *expected)


def assert_agrees_with_bed(stem, folder, monkeypatch):
    """bed-reader decodes the binary twin of the .traw file, and shares no code with our reader."""
    with open_bed(stem.with_suffix(".bed")) as bed:
        names, calls = bed.iid[::-1], bed.read(dtype="float64")[::-1]
    monkeypatch.setattr(magic, "_SHAPE", calls.shape)
    y = np.arange(len(names))
    members = {GENOTYPES: stem.with_suffix(".traw").read_bytes(), PHENOTYPES: phenotypes(names, y)}
    loaded = load_magic(unpack({"BASIC_GWAS.tar.gz": archive(members)}, folder))
    assert_loaded(loaded, np.where(np.isnan(calls), np.nanmean(calls, axis=0), calls), y)


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real genotypes of chromosome 1A")
def test_real_genotypes_agree_with_their_bed_file(tmp_path, monkeypatch):
    assert_agrees_with_bed(REAL / "chr1A", tmp_path, monkeypatch)


def test_generated_genotypes_agree_with_their_bed_file(tmp_path, monkeypatch):
    calls = np.random.default_rng(1).integers(4, size=(30, 50))
    names = [f"C{number}" for number in range(30)]
    to_bed(tmp_path / "twin.bed", np.where(calls == MISSING, np.nan, calls), properties={"iid": names})
    (tmp_path / "twin.traw").write_bytes(traw(names, calls))
    assert_agrees_with_bed(tmp_path / "twin", tmp_path, monkeypatch)
