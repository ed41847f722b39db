"""Set the consistency constants of Mao, Mohri and Zhong beside the proved and the best ones, and draw the bounds."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvxreg.losses import Absolute, EpsilonInsensitive, Huber, Loss, Lp, Squared, SquaredEpsilonInsensitive
from cvxreg.reports import atomic_path
from cvxreg.theory import ConsistencyBound, FiniteDistribution, NoBoundError, best_constant, consistency_bound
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
CAPTION = (
    "Bounds of the form: squared-loss regret is at most Gamma(t), where t is the surrogate's regret and B = 1. "
    "Uniform noise is 100,001 equally spaced values from -0.5 to 0.5, and two-point noise is ±0.5. "
    "Printed evaluates the paper's formula, Proved is consistency_bound, and Best linear is best_constant, "
    "a numerical estimate. (fails) marks a printed constant below the best one."
)


@dataclass(frozen=True)
class Row:
    """The three forms of Gamma for one loss and noise; None where there is no such bound."""

    noise: str
    loss: Loss
    printed: ConsistencyBound | None
    proved: ConsistencyBound | None
    best: ConsistencyBound | None

    @property
    def printed_fails(self) -> bool:
        """Whether the paper gives a linear bound whose constant is too small for this noise."""
        if self.printed is None or self.printed.exponent != 1:
            return False
        return self.printed.constant < (1 - 1e-6) * _constant(self.best)


def main(arguments: Sequence[str] | None = None) -> None:
    """Write theory.md, theory.tex, theory.csv and theory.png."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=command.TABLES, help="write here instead of tables/")
    out = parser.parse_args(arguments).out.expanduser()
    out.mkdir(parents=True, exist_ok=True)

    rows = [compare(loss, noise) for noise in NOISES for loss in LOSSES]
    table = _table(rows)
    # Neither a user's matplotlibrc nor a version stamp may change a committed file.
    with style.context("default"), atomic_path(out / "theory.png") as scratch:
        _figure([row for row in rows if row.noise == "uniform"]).savefig(scratch, dpi=130, metadata={"Software": None})
    print(f"Written to {out / 'theory.png'}")
    table.write(out, "theory")


def compare(loss: Loss, noise: str) -> Row:
    """The printed, the proved and the best linear Gamma of `loss` under the named noise."""
    z = NOISES[noise]
    try:
        proved = consistency_bound(loss, bound=B, p_min=FiniteDistribution(z, bound=B).p_min(loss))
    except NoBoundError:
        proved = None
    return Row(noise, loss, _printed(loss, z), proved, _linear(loss, best_constant(loss, noise=z, bound=B)))


def _printed(loss: Loss, z: np.ndarray) -> ConsistencyBound | None:
    """Theorems 7, 10 and 12 as the paper states them, for reference. The library does not return these."""
    match loss:
        case Huber(delta=delta) if p_min := np.mean((z >= 0) & (z <= delta)):
            return _linear(loss, max(2 * B / delta, 2) / p_min)
        case Absolute():
            return _linear(loss, 4 * B)
        case Lp(p=p) if p <= 2:
            return _linear(loss, 2 / ((8 * B) ** (p - 2) * p * (p - 1)))
        case Lp(p=p):
            return ConsistencyBound(loss, bound=B, constant=1, exponent=2 / p)
        case SquaredEpsilonInsensitive(epsilon=epsilon) if p_min := np.mean(z >= epsilon):
            return _linear(loss, 1 / (2 * p_min))
    return None


def _linear(loss: Loss, constant: float) -> ConsistencyBound | None:
    return ConsistencyBound(loss, bound=B, constant=constant) if math.isfinite(constant) else None


def _constant(gamma: ConsistencyBound | None) -> float:
    return math.inf if gamma is None else gamma.constant


def _table(rows: list[Row]) -> Table:
    header = ["Noise", "Loss", "Printed", "Proved", "Best linear"]
    columns = ["noise", "loss", "printed", "proved", "exponent", "best_linear", "printed_fails"]
    shown, values = [header], [columns]
    for row in rows:
        printed, proved, best = (_formula(gamma) for gamma in (row.printed, row.proved, row.best))
        shown.append([row.noise, repr(row.loss), f"{printed} (fails)" if row.printed_fails else printed, proved, best])
        exponent = row.printed.exponent if row.printed else 1  # Proved has the same
        numbers = (_constant(row.printed), _constant(row.proved), exponent, _constant(row.best))
        values.append([row.noise, repr(row.loss), *(f"{number:.4g}" for number in numbers), str(row.printed_fails)])
    return Table(CAPTION, _columns(shown), _columns(values))


def _columns(grid: list[list[str]]) -> dict[str, list[str]]:
    return {header: cells for header, *cells in zip(*grid, strict=True)}


def _formula(gamma: ConsistencyBound | None) -> str:
    if gamma is None:
        return "no bound"
    power = "" if gamma.exponent == 1 else f"^({Fraction(gamma.exponent).limit_denominator()})"
    return f"{gamma.constant:#.4g} t{power}"


def _figure(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(10.5, 7), layout="constrained")
    for axes, row in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, rows, strict=True):
        _panel(axes, row)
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
        return errors[1:] - errors[0]

    true, surrogate = _rounded(regrets(Squared())), regrets(row.loss)
    for gamma, label, look in (
        (row.printed, "printed", {"color": "#E69F00", "linewidth": 4.5}),
        (row.proved, "proved", {"color": "#0072B2", "linewidth": 1.5}),
        (row.best, "best linear", {"color": "#009E73", "linewidth": 2}),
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
