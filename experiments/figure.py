"""Our Table 2 beside the published one. It is SVG text from rounded numbers, so every machine writes the same bytes."""

import math

import pandas as pd

from experiments.methods import LABELS

WIDTH, HEIGHT = 800, 390
PANELS = {"clean": 185, "robust": 495}  # each one's left edge
PANEL_WIDTH = 285
TOP, ROW, GROUP_GAP = 88, 22, 14
OURS, THEIRS, GREY = "#0072B2", "#F2BC57", "#666"
GAMMA = "\N{GREEK SMALL LETTER GAMMA}"


def ours_and_published(ours: pd.DataFrame, published: pd.DataFrame, zero: float, factor: float) -> str:
    """A panel for each error, and a row for each radius and method: a dot at the mean, a bar of ± one deviation."""
    rows = ours.merge(published, on=["gamma", "method"], suffixes=("", "_published"))
    rows["y"] = TOP + ROW * (rows.index + 0.5) + GROUP_GAP * rows.groupby("gamma", sort=False).ngroup()
    both = pd.concat([ours, published])
    largest = max(zero, *(both.clean_mean + both.clean_std), *(both.robust_mean + both.robust_std))
    titles = {"clean": "Clean test MSE", "robust": f"Robust test MSE, at radius {factor:.2g} {GAMMA}"}

    shapes = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        _text(16, 28, "The paper's Table 2 (Diabetes), and ours", 'font-size="16" font-weight="bold"'),
        _published(565, 547, 583, 23) + _text(591, 28, "published"),
        _ours(705, 687, 723, 23) + _text(731, 28, "ours"),
    ]
    for gamma, group in rows.groupby("gamma", sort=False):
        shapes.append(_text(16, group.y.mean() + 4, f"{GAMMA} = {gamma:g}", f'fill="{GREY}"'))
    shapes += [_text(177, row.y + 4, LABELS[row.method], 'text-anchor="end"') for row in rows.itertuples()]
    for error in PANELS:
        shapes += _panel(rows, error, titles[error], zero, largest)
    note = "Mean ± standard deviation over the seeds, under three conventions that the paper does not state. Untuned."
    shapes.append(_text(16, HEIGHT - 14, note, f'fill="{GREY}"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12.5">'
    )
    return "\n".join([opening, *shapes, "</svg>"])


def _panel(rows: pd.DataFrame, error: str, title: str, zero: float, largest: float) -> list[str]:
    left = PANELS[error]
    bottom = rows.y.max() + ROW / 2
    scale = PANEL_WIDTH / (1.03 * largest)
    shapes = [_text(left, TOP - 26, title, 'font-weight="bold"')]
    for tick in range(math.floor(largest) + 1):
        x = left + scale * tick
        shapes.append(_line(x, TOP, x, bottom, 'stroke="#ddd"'))
        shapes.append(_text(x, bottom + 16, str(tick), 'text-anchor="middle"'))
    x = left + scale * zero
    shapes.append(_line(x, TOP - 2, x, bottom, f'stroke="{GREY}" stroke-dasharray="4 3"'))
    shapes.append(_text(x, TOP - 7, f"predicting zero: {zero:.2f}", f'text-anchor="middle" fill="{GREY}"'))
    for mark, suffix in ((_published, "_published"), (_ours, "")):
        for mean, std, y in rows[[f"{error}_mean{suffix}", f"{error}_std{suffix}", "y"]].to_numpy():
            shapes.append(mark(left + scale * mean, left + scale * (mean - std), left + scale * (mean + std), y))
    return shapes


def _published(mean: float, low: float, high: float, y: float) -> str:
    return _line(low, y, high, y, f'stroke="{THEIRS}" stroke-width="6"') + _dot(mean, y, 7, THEIRS)


def _ours(mean: float, low: float, high: float, y: float) -> str:
    return _line(low, y, high, y, f'stroke="{OURS}" stroke-width="1.5"') + _dot(mean, y, 3.5, OURS)


def _dot(x: float, y: float, radius: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" {style}/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{text}</text>'
