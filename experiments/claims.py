"""The page of verdicts on the paper's claims. Each is worked out from a table or a counterexample."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cvxreg.reports import format_table
from cvxreg.theory import counterexamples
from experiments import command, paper, suite_verdict
from experiments.data import diabetes
from experiments.figure import error_against_norm, ours_and_published
from experiments.methods import LABELS
from experiments.paper import PUBLISHED_1, PUBLISHED_2, SMOOTH, TABLE_2, Published, radius_factor, zero_error
from experiments.shrinkage import Shrinkage
from experiments.tables import ERRORS, MATCH, write_text

PAGE, FIGURE = "claims.md", "claims.svg"
SHRINKAGE_TABLE, SHRINKAGE_FIGURE = "shrinkage.csv", "shrinkage.svg"
TITLE = "# Does the paper hold?"
REPRODUCE, STUDIES, THEORY = "make reproduce OFFLINE=1", "make studies", "make theory"
SUITE = "make suite"
NOT_CHECKED, FALSE, CONFIRMED, TESTED = "Not checked", "False as printed", "Confirmed by example", "Tested, not proved"
GAP = "Missing an assumption"


@dataclass(frozen=True)
class Claim:
    """A row of the page."""

    name: str
    verdict: str
    evidence: str
    command: str = ""
    gist: str = ""  # what the conclusion says of it


@dataclass(frozen=True)
class Tables:
    """The tables that this run wrote to `out`, and the committed ones for the rest."""

    out: Path
    fresh: Collection[str]

    def path(self, name: str, style: str) -> Path:
        folder = self.out if name in self.fresh else command.TABLES
        return folder / f"{name}.{style}"

    def has(self, name: str) -> bool:
        return self.path(name, "csv").exists()

    def numbers(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.path(name, "csv"))


def write(out: Path, fresh: Collection[str]) -> None:
    """Write the page and its figure, and print the conclusion."""
    tables = Tables(out, fresh)
    zero = zero_error(TABLE_2, diabetes())
    factor = radius_factor(TABLE_2, diabetes())
    experiments = [table_2(tables, zero), table_1(tables)]
    comparisons = [as_published(tables), as_stated(tables), same_norm(tables)]
    suite = on_the_suite(tables)
    statements = theorems(tables)
    conclusion = "\n".join(
        [
            f"- **The tables.** {' '.join(claim.gist for claim in experiments)}",
            f"- **The smooth methods against ADV-SQ, on Diabetes.** {' '.join(claim.gist for claim in comparisons)}",
            f"- **The same on the suite's real data sets.** {' '.join(claim.gist for claim in suite)}",
            f"- **The theorems.** {_tally(statements)}",
        ]
    )
    sections = [
        TITLE,
        'The claims of Mao, Mohri and Zhong, "H-Consistency Guarantees for Regression", as in arXiv 2403.19480v1. The '
        "ICML version has not been compared. `make reproduce` writes this page from the tables and counterexamples "
        "that it cites. It reads the tables of `make suite`, `make studies` and `make theory` as they stand in "
        "`tables/`.",
        f"![Our Table 2 beside the published one]({FIGURE})",
        f"## The tables\n\n{_rows(experiments)}",
        "## The smooth methods against ADV-SQ",
        'The paper says that its smooth methods "consistently surpass" ADV-SQ in clean and robust error. A comparison '
        "is one smooth method against ADV-SQ, at one radius, in one of the two errors.",
        _rows(comparisons),
        "### On 21 real data sets",
        suite_verdict.METHOD,
        _rows(suite),
        *why_table_2(tables),
        "## The theorems",
        "Each function of `cvxreg.theory.counterexamples` computes both sides of a statement in one case. A test can "
        "refute a theorem but cannot prove it. [The theory page](../docs/theory.md#corrections) has the corrections.",
        _rows(statements),
        f"## Conclusion\n\n{conclusion}",
    ]
    figure = ours_and_published(tables.numbers("table2"), _frame(PUBLISHED_2), zero, factor)
    _save(out / PAGE, "\n\n".join(sections))
    _save(out / FIGURE, figure)
    print(f"{conclusion.replace('**', '')}\n\nThe verdicts and their evidence are in {out / PAGE}")


def write_shrinkage(out: Path, shrinkage: Shrinkage) -> None:
    """Write the numbers that `same_norm` reads, and their figure."""
    rows = shrinkage.matched.astype({"gamma": str})
    _save(out / SHRINKAGE_TABLE, rows.to_csv(index=False, float_format="%.3f", lineterminator="\n").strip())
    figure = error_against_norm(shrinkage.paths, _frame(PUBLISHED_2), zero_error(TABLE_2, diabetes()))
    _save(out / SHRINKAGE_FIGURE, figure)


def withdraw(out: Path) -> None:
    """Remove an earlier run's verdicts from beside tables that no longer follow the paper's protocol."""
    page = out / PAGE
    if page.is_file() and page.read_bytes().startswith(TITLE.encode()):
        page.unlink()
        for name in (FIGURE, SHRINKAGE_TABLE, SHRINKAGE_FIGURE):
            (out / name).unlink(missing_ok=True)
    print(f"This run changed the paper's protocol, so it has no {PAGE}.")


def table_2(tables: Tables, zero: float) -> Claim:
    """Whether our Table 2 is the published one, and what its rows are worth."""
    verdict, agreement, differing = _agreement(tables, "table2", PUBLISHED_2)
    if differing:
        differing += " [The protocol](../docs/protocol.md#the-row-that-differs) discusses the difference."
    clean = tables.numbers("table2").clean_mean
    baseline = f"Predicting zero scores {zero:.2f}, which beats {(clean > zero).sum()} of its {len(clean)} rows."
    evidence = (
        f"[{agreement}](table2.md), under [three conventions](../docs/protocol.md#three-conventions) that the paper "
        f"does not state. {differing} {baseline}"
    )
    if tables.has("as_stated"):
        evidence += f" By the paper's text, [{_agreement(tables, 'as_stated', PUBLISHED_2)[1]}](as_stated.md)."
    gist = f"In Table 2, {agreement}, under three conventions that the paper does not state. {baseline}"
    return Claim("Table 2: Diabetes", verdict, evidence, REPRODUCE, gist)


def table_1(tables: Tables) -> Claim:
    """Only the real wheat can give a verdict."""
    name, how = "Table 1: Diverse MAGIC wheat", "make reproduce MAGIC=path"
    if not tables.has("table1"):
        zero = round(paper.REFERENCE_ZERO_ERROR, 2)
        clean = _frame(PUBLISHED_1).clean_mean
        evidence = (
            "There is no table from the real data. [The same protocol on SIMULATED wheat](table1_simulated.md) shows "
            f"only that the code runs. For reference, predicting zero scores {zero} on {paper.REFERENCE_SOURCE}. They "
            f"are {paper.REFERENCE_LINES} of the table's 60 test lines, if the paper used their split. The best "
            f"published clean error is {clean.min():.2f}, and {(clean > zero).sum()} of the {len(clean)} are above "
            f"{zero}."
        )
        return Claim(name, NOT_CHECKED, evidence, how, "Table 1 is not checked on the real data.")
    if paper.DISAGREES in tables.path("table1", "md").read_text(encoding="utf-8"):
        evidence = f"The archive behind [our table](table1.md) {paper.DISAGREES} with {paper.REFERENCE_SOURCE}."
        return Claim(name, NOT_CHECKED, evidence, how, "Table 1 is not checked: the archive may not be the paper's.")
    verdict, agreement, differing = _agreement(tables, "table1", PUBLISHED_1)
    evidence = f"[{agreement}](table1.md), under Table 2's conventions. {differing}"
    return Claim(name, verdict, evidence, how, f"In Table 1, {agreement}.")


def as_published(tables: Tables) -> Claim:
    """On our Table 2, with the paper's own Table 1 for reference."""
    verdict, wins, exceptions = _wins(tables.numbers("table2"))
    evidence = (
        f"In [our Table 2](table2.md) they have the lower mean in {wins}. {exceptions} "
        f"In the paper's own Table 1 they have it in {_wins(_frame(PUBLISHED_1))[1]}."
    )
    if tables.has("table1"):
        evidence += f" In [ours](table1.md) they have it in {_wins(tables.numbers('table1'))[1]}."
    return Claim("As published, on Diabetes", verdict, evidence, REPRODUCE, f"As published, they win {wins}.")


def as_stated(tables: Tables) -> Claim:
    """On Table 2 without the three conventions."""
    name, how = "As the text states the methods", f"{STUDIES} STUDY=as_stated"
    if not tables.has("as_stated"):
        return Claim(name, NOT_CHECKED, "Its table is missing.", how, "As stated, they are not checked.")
    verdict, wins, exceptions = _wins(tables.numbers("as_stated"))
    evidence = f"[With tau = 1 and the full attack](as_stated.md) they have the lower mean in {wins}. {exceptions}"
    return Claim(name, verdict, evidence, how, f"As the text states them, they win {wins}.")


def same_norm(tables: Tables) -> Claim:
    """On Table 2, once ADV-SQ is shrunk as far as each smooth method."""
    name = "At the same norm of w"
    if not tables.has("shrinkage"):
        return Claim(name, NOT_CHECKED, "Its table is missing.", REPRODUCE, "At the same norm, they are not checked.")
    rows = tables.numbers("shrinkage")
    own = rows[["clean", "robust"]].to_numpy()
    lead = rows[["rival_clean", "rival_robust"]].to_numpy() - own
    left = rows[["moved_clean", "moved_robust"]].to_numpy() - own
    wins = (left > 0).sum()
    evidence = (
        f"[With ADV-SQ moved to their norm](#why-table-2-looks-as-it-does) they have the lower mean in {wins} of "
        f"{left.size} comparisons. Their lead averages {left.mean():z.2f}, from {left.min():z.2f} to "
        f"{left.max():z.2f}. At the same gamma it averages {lead.mean():z.2f}, from {lead.min():z.2f} to "
        f"{lead.max():z.2f}."
    )
    gist = f"Their lead in Table 2 reaches {lead.max():z.2f}, and {left.max():z.2f} once ADV-SQ has their norm of w."
    return Claim(name, _share(wins, left.size, "Holds", "Holds in part", "Does not hold"), evidence, REPRODUCE, gist)


def why_table_2(tables: Tables) -> list[str]:
    """The section behind `same_norm`."""
    if not tables.has("shrinkage"):
        return []
    rows = tables.numbers("shrinkage")
    explained = (rows.rival_clean - rows.moved_clean).sum() / (rows.rival_clean - rows.clean).sum()
    columns = {
        "Norm": "norm",
        "ADV-SQ's norm": "rival_norm",
        "Clean": "clean",
        "ADV-SQ, same gamma": "rival_clean",
        "ADV-SQ, same norm": "moved_clean",
    }
    cells = [
        [LABELS[row["method"]], f"{row['gamma']:g}", *(f"{row[name]:.3f}" for name in columns.values())]
        for row in rows.to_dict("records")
    ]
    return [
        "### Why Table 2 looks as it does",
        "ADV-SQ prices `|w|_1` at `2 gamma (mean|r| + gamma |w|_1)`, which is tiny once the fit nears interpolation. "
        "The smooth methods price it at `tau gamma`, whatever the fit. At the same gamma, their norm is the smaller in "
        f"{(rows.norm < rows.rival_norm).sum()} of the {len(rows)} rows below. So we change ADV-SQ's gamma, seed by "
        f"seed and on the training rows alone, until it has their norm. That removes {explained:.0%} of their lead in "
        f"clean test MSE, summed over the rows. [The numbers]({SHRINKAGE_TABLE}) are means over the seeds, on "
        "Table 2's one split.",
        format_table(["Method", "Gamma", *columns], cells, "md").strip(),
        f"![Test error against the norm of w, with the published errors]({SHRINKAGE_FIGURE})",
    ]


def on_the_suite(tables: Tables) -> list[Claim]:
    """Each regime, untuned and tuned."""
    if not tables.has("suite"):
        return [Claim("On the suite", NOT_CHECKED, "Its table is missing.", SUITE, "The suite is not checked.")]
    return [
        Claim(name, tally.verdict, f"They are {tally}. {tally.sizes}", SUITE, f"{name}: {tally}.")
        for name, tally in suite_verdict.tallies(tables.numbers("suite")).items()
    ]


def theorems(tables: Tables) -> list[Claim]:
    """Every numbered statement. `gist` is its short name."""
    four_b = "It holds with 4B for 3B."
    return [
        _tested("Theorem 1", "a convex transfer", "test_transfer.py"),
        _refuted("Theorem 2", "a concave transfer", "theorem_2", "Γ must not decrease, and the paper's do not.", GAP),
        _tested("Theorem 3", "the squared loss's regret", "test_finite.py"),
        _refuted("Theorem 4", "the mean is optimal", "theorem_4", "The loss must be convex, as the paper's are.", GAP),
        _tested("Corollary 6", "no gap if H holds the mean", "test_finite.py"),
        _refuted("Theorem 7", "Huber, with Corollary 8", "theorem_7", "It holds if an atom of noise at 0 counts half."),
        _negative("Theorem 9", "Huber can be inconsistent", "theorem_9"),
        _refuted("Theorem 10 at p = 1", "with Corollary 11", "theorem_10", "It needs noise near 0."),
        _against_best("Theorem 10 at p > 1", "with Corollary 11", "Lp(", tables),
        _against_best("Theorem 12", "squared ε-insensitive, with Corollary 13", "SquaredEpsilonInsensitive(", tables),
        _negative("Theorem 14", "squared ε-insensitive can be inconsistent", "theorem_14"),
        _refuted(
            "Theorem 15 at p = 1",
            "the bound from a sample",
            "theorem_15",
            "With each loss's corrected Γ it is tested, not proved.",
        ),
        _refuted("Equation 1", "the rise under attack", "equation_1", four_b),
        _refuted(
            "Theorem 16",
            "Huber under attack",
            "theorem_7",
            "That is its case of no attack. With Theorem 7's correction it holds with 4B, and 3B is open.",
        ),
        _refuted(
            "Theorem 17",
            "powers under attack",
            "equation_1",
            "That is its case p = 2. For p > 1 it holds with 4B, and at p = 1 it also needs noise near 0.",
        ),
        _refuted("Theorem 18", "squared ε-insensitive under attack", "theorem_18", four_b),
        Claim("Lemmas 19 to 21", NOT_CHECKED, "Only through Theorems 7, 10 and 12.", gist="Lemmas 19 to 21"),
        _negative("Theorem 22", "ε-insensitive is inconsistent, with noise outside ε", "theorem_22"),
        _negative("Theorem 23", "the same, with noise inside ε", "theorem_23"),
    ]


def _refuted(name: str, topic: str, example: str, remedy: str, verdict: str = FALSE) -> Claim:
    case = getattr(counterexamples, example)()
    how = f"{example}()"
    if case.violated:
        return Claim(f"{name}: {topic}", verdict, f"{_sides(case)} {remedy}", how, name)
    return Claim(f"{name}: {topic}", "Not refuted", _sides(case), how, name)


def _negative(name: str, topic: str, example: str) -> Claim:
    """The theorem says that no bound exists, so a violated one bears it out."""
    case = getattr(counterexamples, example)()
    verdict = CONFIRMED if case.violated else "Not confirmed"
    evidence = f"A prediction has a squared-loss regret of {case.left:.3g} and a surrogate regret of {case.right:.3g}."
    return Claim(f"{name}: {topic}", verdict, evidence, f"{example}()", name)


def _against_best(name: str, topic: str, loss: str, tables: Tables) -> Claim:
    if not tables.has("theory"):
        return Claim(f"{name}: {topic}", NOT_CHECKED, "Its table is missing.", THEORY, name)
    rows = tables.numbers("theory")
    fails = rows.printed_fails[rows.loss.str.startswith(loss) & (rows.printed < float("inf"))]
    evidence = f"The printed bound is below [the best one](theory.md) in {fails.sum()} of {len(fails)} cases."
    return Claim(f"{name}: {topic}", FALSE if fails.any() else TESTED, evidence, THEORY, name)


def _tested(name: str, topic: str, tests: str) -> Claim:
    evidence = "The test suite checks it on finite distributions. This page does not run it."
    return Claim(f"{name}: {topic}", TESTED, evidence, f"pytest tests/theory/{tests}", name)


def _sides(case: counterexamples.Counterexample) -> str:
    return f"In one case it says {case.left:.3g} ≤ {case.right:.3g}."


def _agreement(tables: Tables, name: str, published: Published) -> tuple[str, str, str]:
    """The verdict, the count and the rows that differ. They come from the marks, since the CSV is rounded already."""
    lines = tables.path(name, "md").read_text(encoding="utf-8").splitlines()
    rows = [line for line in lines if line.startswith("|")][2:]
    matches = sum(row.count(MATCH) for row in rows)
    total = len(ERRORS) * len(published)
    cells = [[cell.strip() for cell in row.split("|")] for row in rows if row.count(MATCH) < len(ERRORS)]
    differing = "; ".join(f"{method} at {gamma}" for _, method, gamma, *_ in cells)
    verdict = _share(matches, total, "Reproduced", "Reproduced in part", "Not reproduced")
    return verdict, f"{matches} of the {total} published numbers match", differing and f"The rest are in {differing}."


def _wins(table: pd.DataFrame) -> tuple[str, str, str]:
    """The verdict, the count and the exceptions, where a win is a lower mean error than ADV-SQ's."""
    rival = table[table.method == "adv-sq"].set_index("gamma")
    total, exceptions = 0, []
    for row in table[table.method.isin(SMOOTH)].itertuples():
        for error in ("clean", "robust"):
            ours, theirs = getattr(row, f"{error}_mean"), rival[f"{error}_mean"][row.gamma]
            total += 1
            if ours >= theirs:
                exceptions.append(f"{LABELS[row.method]} at {row.gamma:g}, {error}: {ours:.3f} against {theirs:.3f}")
    wins = total - len(exceptions)
    verdict = _share(wins, total, "Holds", "Holds in part", "Does not hold")
    return verdict, f"{wins} of {total} comparisons", f"Not for {'; '.join(exceptions)}." if exceptions else ""


def _share(count: int, total: int, every: str, some: str, none: str) -> str:
    if count == 0:
        return none
    return every if count == total else some


def _frame(published: Published) -> pd.DataFrame:
    return pd.DataFrame([(*row, *errors) for row, errors in published.items()], columns=["gamma", "method", *ERRORS])


def _tally(statements: list[Claim]) -> str:
    names: dict[str, list[str]] = {}
    for claim in statements:
        names.setdefault(claim.verdict, []).append(claim.gist)
    sentences = [f"{verdict}: {', '.join(found)}." for verdict, found in names.items()]
    if FALSE in names:
        sentences.append("A further assumption or a larger constant answers each counterexample.")
    return " ".join(sentences)


def _save(path: Path, text: str) -> None:
    write_text(path, f"{text}\n")


def _rows(claims: list[Claim]) -> str:
    lines = ["| Claim | Verdict | Evidence | Command |", "| --- | --- | --- | --- |"]
    for claim in claims:
        how = claim.command and f"`{claim.command}`"
        lines.append(f"| {claim.name} | **{claim.verdict}** | {' '.join(claim.evidence.split())} | {how} |")
    return "\n".join(lines)
