"""Set the consistency constants of Mao, Mohri and Zhong beside the proved and the best ones, and draw the bounds."""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Lp, Squared, SquaredEpsilonInsensitive, load_losses
from cvxreg.reports import atomic_path
from cvxreg.theory import (
    ConsistencyBound,
    FiniteDistribution,
    NoBoundError,
    best_bound,
    best_constant,
    consistency_bound,
)
from experiments import command
from experiments.tables import Table

B = 1.0
LOSSES = [Huber(0.2), Absolute(), Lp(1.5), Lp(3), SquaredEpsilonInsensitive(0.2), EpsilonInsensitive(0.2)]
NOISES = {
    # The grid holds 0 and ±0.2, the losses' kinks. Without them it would be flat where the continuous noise is not.
    "uniform": np.arange(-50_000, 50_001) / 100_000,
    "two-point": np.array([-0.5, 0.5]),
    "none": np.zeros(1),
}
THINNED = NOISES | {"uniform": NOISES["uniform"][::50]}  # best_bound evaluates a regret thousands of times
SMALL_REGRET = 0.01
CAPTION = (
    "Bounds of the form: squared-loss regret is at most Gamma(t), where t is the surrogate's regret and B = 1. "
    "Uniform noise is 100,001 equally spaced values from -0.5 to 0.5, and two-point noise is ±0.5. "
    "Printed evaluates the paper's formula, and Proved is consistency_bound. The rest are numerical estimates: "
    "Best linear is best_constant, and Best at t is best_bound, of any shape, on every 50th value of the "
    "uniform noise. A loss is a safe surrogate if that is 0 at t = 0, so a bound exists even where none is proved. "
    "That none exists is a numerical finding, and under Best linear it is about linear bounds only. "
    "(fails) marks a printed bound below the best one."
)


@dataclass(frozen=True)
class Row:
    """The four forms of Gamma for one loss and noise; None where we have no such bound."""

    noise: str
    loss: Loss
    printed: ConsistencyBound | None
    proved: ConsistencyBound | None
    linear: ConsistencyBound | None
    best: Callable[[Any], Any]

    @property
    def safe(self) -> bool:
        """Whether, numerically, some bound has Gamma(0) = 0."""
        return bool(self.best(0) == 0)

    @property
    def printed_fails(self) -> bool:
        """Whether the paper gives a bound that is too small for this noise."""
        if self.printed is None:
            return False
        if self.printed.exponent == 1:
            return self.printed.constant < (1 - 1e-6) * _constant(self.linear)
        t = np.geomspace(1e-6, 1e3, 1000)
        return bool(np.any(self.printed(t) < (1 - 1e-3) * self.best(t)))


def main(arguments: Sequence[str] | None = None) -> None:
    """Write theory.md, theory.tex, theory.csv and theory.png."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=lambda text: Path(text).expanduser(), help="write here instead of tables/")
    parser.add_argument("--loss", help='symmetric losses to add, such as "mine.py:Fair(c=0.5),huber(delta=1)"')
    options = parser.parse_args(arguments)
    added = list(load_losses(options.loss).values()) if options.loss else []
    out = command.output_folder(options.out, overridden=bool(added))

    rows = [compare(loss, noise) for noise in NOISES for loss in (*LOSSES, *added)]
    table = _table(rows)
    out.mkdir(parents=True, exist_ok=True)
    # Neither a user's matplotlibrc nor a version stamp may change a committed file.
    with style.context("default"), atomic_path(out / "theory.png") as scratch:
        _figure([row for row in rows if row.noise == "uniform"]).savefig(scratch, dpi=130, metadata={"Software": None})
    print(f"Written to {out / 'theory.png'}")
    table.write(out, "theory")
    for loss in added:
        print(_safety([row for row in rows if row.loss is loss]))


def compare(loss: Loss, noise: str) -> Row:
    """The printed, the proved, the best linear and the best Gamma of `loss` under the named noise."""
    z = NOISES[noise]
    try:
        proved = consistency_bound(loss, bound=B, p_min=FiniteDistribution(z, bound=B).p_min(loss))
    except NoBoundError:
        proved = None
    linear = _linear(loss, best_constant(loss, noise=z, bound=B))
    return Row(noise, loss, _printed(loss, z), proved, linear, best_bound(loss, noise=THINNED[noise], bound=B))


def _safety(rows: list[Row]) -> str:
    """One loss's rows in a sentence."""
    answers = ", ".join(f"{row.noise}: {'yes' if row.safe else 'no'}" for row in rows)
    return f"Is {rows[0].loss!r} a safe surrogate for the squared loss? Numerically, for each noise, {answers}."


def _printed(loss: Loss, z: np.ndarray) -> ConsistencyBound | None:
    """Theorems 7, 10 and 12 as the paper states them, for reference. The library does not return these."""
    if type(loss) not in (Squared, *map(type, LOSSES)):  # a subclass may have another formula
        return None
    match loss:
        case Huber(delta=delta) if p_min := np.mean((z >= 0) & (z <= delta)):
            return _linear(loss, max(2 * B / delta, 2) / p_min)
        case Squared():
            return _linear(loss, 1)
        case Absolute() | Lp(p=1):
            return _linear(loss, 4 * B)
        case Lp(p=p) if p <= 2:
            return _linear(loss, 2 / ((8 * B) ** (p - 2) * p * (p - 1)))
        case Lp(p=p):
            return ConsistencyBound(loss, bound=B, constant=1, exponent=2 / p)
        case SquaredEpsilonInsensitive(epsilon=epsilon) if epsilon > 0 and (p_min := np.mean(z >= epsilon)):
            return _linear(loss, 1 / (2 * p_min))
    return None


def _linear(loss: Loss, constant: float) -> ConsistencyBound | None:
    return ConsistencyBound(loss, bound=B, constant=constant) if math.isfinite(constant) else None


def _constant(gamma: ConsistencyBound | None) -> float:
    return math.inf if gamma is None else gamma.constant


def _table(rows: list[Row]) -> Table:
    names = {"Noise": [row.noise for row in rows], "Loss": [repr(row.loss) for row in rows]}
    best = {t: [f"{row.best(t):.3g}" for row in rows] for t in (0, SMALL_REGRET)}
    shown = {
        **names,
        "Printed": [
            _formula(row.printed, "none is printed") + (" (fails)" if row.printed_fails else "") for row in rows
        ],
        "Proved": [_formula(row.proved, "none is proved" if row.safe else "none exists") for row in rows],
        "Best linear": [_formula(row.linear, "none exists") for row in rows],
        **{f"Best at t = {t}": cells for t, cells in best.items()},
    }
    values = {
        **{header.lower(): cells for header, cells in names.items()},
        "printed": [f"{_constant(row.printed):.4g}" for row in rows],
        "proved": [f"{_constant(row.proved):.4g}" for row in rows],
        "exponent": [f"{row.printed.exponent if row.printed else 1:.4g}" for row in rows],  # Proved has the same
        "best_linear": [f"{_constant(row.linear):.4g}" for row in rows],
        "printed_fails": [str(row.printed_fails) for row in rows],
        **{f"best_at_{t}": cells for t, cells in best.items()},
    }
    return Table(CAPTION, shown, values, breaks=(4, 6))


def _formula(gamma: ConsistencyBound | None, missing: str) -> str:
    if gamma is None:
        return missing
    power = "" if gamma.exponent == 1 else f"^({Fraction(gamma.exponent).limit_denominator()})"
    return f"{gamma.constant:#.4g} t{power}"


def _figure(rows: list[Row]) -> Figure:
    height = math.ceil(len(rows) / 3)
    figure = Figure(figsize=(10.5, 3.5 * height), layout="constrained")
    panels = figure.subplots(height, 3, sharey=True).ravel()
    for axes, row in zip(panels, rows, strict=False):
        _panel(axes, row)
    for axes in panels[len(rows) :]:
        axes.remove()
    figure.suptitle(r"Bound against true regret, for $y$ uniform on $[-1, 0]$ and predictions from $-0.49$ to $1$")
    figure.supxlabel(r"true squared-loss regret, $(h - \mu)^2$")
    figure.supylabel(r"bound, $\Gamma$(surrogate regret)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _panel(axes: Axes, row: Row) -> None:
    # With the mean at -0.5, y stays within B and h can get as far from the mean as this noise allows.
    mean, distances = -0.5, np.geomspace(0.01, 1.5, 40)
    distribution = FiniteDistribution(mean + NOISES[row.noise], bound=B)

    def regrets(loss: Loss) -> np.ndarray:
        errors = np.concatenate([distribution.conditional_error(loss, mean + x) for x in (0, *distances)])
        return np.maximum(errors[1:] - errors[0], 0)

    true, surrogate = _rounded(regrets(Squared())), regrets(row.loss)
    for gamma, label, look in (
        (row.printed, "printed", {"color": "#E69F00", "linewidth": 4.5}),
        (row.proved, "proved", {"color": "#0072B2", "linewidth": 1.5}),
        (row.linear, "best linear", {"color": "#009E73", "linewidth": 2}),
        (row.best, "best of any shape", {"color": "#CC79A7", "linewidth": 2, "linestyle": ":"}),
    ):
        if gamma is not None:
            axes.loglog(true, _rounded(gamma(surrogate)), label=label, **look)
    axes.loglog(true, true, "k--", linewidth=1, label="true regret")
    if row.proved is None:
        axes.text(0.05, 0.9, "no printed or proved bound", transform=axes.transAxes)
    axes.set_title(repr(row.loss), fontsize=10)
    axes.grid(alpha=0.25)


def _rounded(values: np.ndarray) -> np.ndarray:
    """The last bits of a sum depend on the number of BLAS threads, and would show in a few pixels."""
    return values.astype(np.float32).astype(float)


if __name__ == "__main__":
    command.exit_on_error(main)
