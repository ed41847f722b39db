"""Made-up data in the layout of the Diverse MAGIC archive, and a loopback server that offers it."""

import io
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pooch

from cvxreg.datasets import magic

GENOTYPES = "MAGIC_IMPUTED_PRUNED/MAGIC_imputed.pruned.traw"
PHENOTYPES = "PHENOTYPES/NDM_phenotypes.tsv"
FOUNDERS = (
    "Banco Bersee Brigadier Copain Cordiale Flamingo Gladiator Holdfast "
    "Kloka MarisFundin Robigus Slejpner Soissons Spark Steadfast Stetson"
)
MISSING = 3


def population(n_lines, n_snps):
    """The two members, and the X and y that they stand for. The two files list the lines in different orders."""
    rng = np.random.default_rng(0)
    names = [f"A{number}" for number in range(n_lines)]
    hundred_calls = np.repeat(np.uint8([0, 1, 2, MISSING]), [60, 3, 35, 2])
    calls = hundred_calls[rng.integers(100, size=(n_lines, n_snps), dtype=np.uint8)]
    trait = np.round(80 + 5 * (calls[:, 0] == 2) + 3 * rng.standard_normal(n_lines), 2)
    trait[1] = np.nan
    order = rng.permutation(n_lines)
    members = {GENOTYPES: traw([names[i] for i in order], calls[order]), PHENOTYPES: phenotypes(names, trait)}
    means = calls.mean(axis=0, where=calls != MISSING)
    return members, np.where(calls == MISSING, means, calls), np.nan_to_num(trait, nan=np.nanmean(trait))


def traw(names, calls):
    header = "\t".join(["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *(f"{name}_{name}" for name in names)])
    cells = np.full((calls.shape[1], 2 * len(names)), ord("\t"), dtype=np.uint8)
    cells[:, 1::2] = np.frombuffer(b"012?", np.uint8)[calls.T]
    rows = (b"1\tchr1A:%d\t0\t%d\tA\tG%s\n" % (j, j, row.tobytes()) for j, row in enumerate(cells))
    return header.encode() + b"\n" + b"".join(rows).replace(b"?", b"NA")


def phenotypes(names, trait):
    rows = [f"{name}\tF{i}\t1\t999" for i, name in enumerate(FOUNDERS.split())]
    rows += [f"{name}\tMEL_{i}\t{i}\t{value}" for i, (name, value) in enumerate(zip(names, trait, strict=True))]
    return "\n".join(["line_name\tline_code\tHET_1\tHET_2", *rows, ""]).replace("nan", "NA").encode()


def archive(members, top="WEBSITE/DATA/"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for name, content in {"README": b"About", **members, "FOUNDERS/Founders.traw": b"not wanted"}.items():
            entry = tarfile.TarInfo(top + name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


class Server(ThreadingHTTPServer):
    """Answers every request with `status`, `headers` and `body`, and then hangs up unless `stall` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.headers, self.body, self.stall = 200, {}, b"", False
        self.requests, self.finished = 0, threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        for header in self.server.headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(self.server.body)
        if self.server.stall:
            self.server.finished.wait()

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch, cache):
    """Point the download at a new loopback server, and the user's cache at `cache`."""
    with Server() as server:
        monkeypatch.setattr(magic, "_URL", f"http://127.0.0.1:{server.server_port}/BASIC_GWAS.tar.gz")
        monkeypatch.setattr(pooch, "os_cache", lambda _: cache)
        monkeypatch.setattr(magic, "_PAUSES", (0, 0, 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.finished.set()
            server.shutdown()
