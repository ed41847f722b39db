"""`make bench`: run the cases, and put each table between its markers in docs/performance.md."""

import argparse
import os
import platform
import re
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from tabulate import tabulate
from threadpoolctl import threadpool_info

from experiments.bench.cases import CASES

_PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default=",".join(CASES), help="a comma-separated choice from %(default)s")
    parser.add_argument("--wheat", help="the CIMMYT wheat as a CSV file: line, trait, markers; else a simulation")
    parser.add_argument("--tecator", help="Tecator as a CSV file: absorbances, water, fat, protein; else a simulation")
    parser.add_argument("--tablets", help="the tablets as a CSV file: tablet, assay, absorbances; else a simulation")
    parser.add_argument("--corn", help="Cargill's corn as an .npz file with the arrays m5 and y; else a simulation")
    parser.add_argument("--concrete", help="Yeh's concrete as a CSV file: features, strength; else a simulation")
    args = parser.parse_args()
    cases = CASES | {"tuning": partial(CASES["tuning"], args.wheat, args.tecator, args.tablets, args.corn)}
    cases["kernel_command"] = partial(CASES["kernel_command"], args.concrete)
    names = args.cases.replace(",", " ").split()
    if unknown := set(names) - set(CASES):
        parser.error(f"unknown cases {', '.join(sorted(unknown))}; choose from {', '.join(CASES)}")
    warnings.simplefilter("error", ConvergenceWarning)  # only a certified fit may be timed
    machine = _machine()
    if set(names) == set(CASES):
        _publish("machine", machine)
    # The page's machine stands for the tables that a partial run leaves. If this one differs, its tables say so.
    heading = _PAGE.read_text(encoding="utf-8").partition("<!-- /machine -->")[0]
    note = "" if machine in heading else f"\n\n{machine}"
    for name in names:
        _publish(name, tabulate(cases[name](), headers="keys", tablefmt="github", disable_numparse=True) + note)


def _publish(name: str, text: str) -> None:
    print(f"{name}\n{text}\n", flush=True)
    page = _PAGE.read_text(encoding="utf-8")
    start = page.index(f"<!-- {name} -->")
    end = page.index(f"<!-- /{name} -->")
    draft = _PAGE.with_suffix(".tmp")  # so that an interruption cannot leave half a page
    draft.write_text(f"{page[:start]}<!-- {name} -->\n{text}\n{page[end:]}", encoding="utf-8")
    draft.replace(_PAGE)


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    blas = max((pool for pool in threadpool_info() if pool["user_api"] == "blas"), key=lambda pool: pool["num_threads"])
    packages = ", ".join(
        f"{name} {version(name)}"
        for name in ("numpy", "scipy", "cvxpy", "clarabel", "scikit-learn", "skglm", "statsmodels")
    )
    return (
        f"Measured on {os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"with {blas['internal_api']} ({blas.get('architecture', 'default')} kernels, {blas['num_threads']} threads) "
        f"and Python {platform.python_version()};\n{packages}."
    )


if __name__ == "__main__":
    main()
