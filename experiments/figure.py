"""The figures of the verdicts. They are SVG text from rounded numbers, so every machine writes the same bytes."""

import math

import pandas as pd

from experiments.methods import LABELS

WIDTH, HEIGHT = 800, 390
PANELS = {"clean": 185, "robust": 495}  # each one's left edge
PANEL_WIDTH = 285
TOP, ROW, GROUP_GAP = 88, 22, 14
OURS, THEIRS, GREY = "#0072B2", "#F2BC57", "#666"
GAMMA = "\N{GREEK SMALL LETTER GAMMA}"
NORM = "|w|\N{SUBSCRIPT ONE}"
LEFT, RIGHT, UPPER, LOWER = 64, 780, 52, 318  # the edges of the paths' axes
NORM_TICKS = (1, 2, 5, 10, 20, 50, 100, 200)
ERROR_TICKS = (0.6, 0.8, 1, 1.5, 2, 3)
LABEL_PLACES = {"adv-sq": (-6, -8, "end"), "l2": (4, 17, "start"), "huber": (-4, -9, "end")}  # offsets, and the anchor
COLOURS = {"adv-sq": "#000", "l2": OURS, "huber": "#D55E00"}


def ours_and_published(ours: pd.DataFrame, published: pd.DataFrame, zero: float, factor: float) -> str:
    """A panel for each error, and a row for each radius and method: a dot at the mean, a bar of ± one deviation."""
    rows = ours.merge(published, on=["gamma", "method"], suffixes=("", "_published"))
    rows["y"] = TOP + ROW * (rows.index + 0.5) + GROUP_GAP * rows.groupby("gamma", sort=False).ngroup()
    both = pd.concat([ours, published])
    largest = max(zero, *(both.clean_mean + both.clean_std), *(both.robust_mean + both.robust_std))
    titles = {"clean": "Clean test MSE", "robust": f"Robust test MSE, at radius {factor:.2g} {GAMMA}"}

    shapes = [
        _published(565, 547, 583, 23) + _text(591, 28, "published"),
        _ours(705, 687, 723, 23) + _text(731, 28, "ours"),
    ]
    for gamma, group in rows.groupby("gamma", sort=False):
        shapes.append(_text(16, group.y.mean() + 4, f"{GAMMA} = {gamma:g}", f'fill="{GREY}"'))
    shapes += [_text(177, row.y + 4, LABELS[row.method], 'text-anchor="end"') for row in rows.itertuples()]
    for error in PANELS:
        shapes += _panel(rows, error, titles[error], zero, largest)
    note = "Mean ± standard deviation over the seeds, under three conventions that the paper does not state. Untuned."
    return _svg("The paper's Table 2 (Diabetes), and ours", shapes, note)


def error_against_norm(paths: pd.DataFrame, published: pd.DataFrame, zero: float) -> str:
    """A curve for each method as its gamma varies. Each published error is drawn at the norm of our fit."""
    paths = paths.round({"norm": 3, "clean": 3})

    def x(norm: float) -> float:
        return LEFT + (RIGHT - LEFT) * _log_share(norm, NORM_TICKS)

    def y(error: float) -> float:
        return LOWER - (LOWER - UPPER) * _log_share(error, ERROR_TICKS)

    shapes = [
        _text((LEFT + RIGHT) / 2, LOWER + 35, f"{NORM}, on a log scale", 'text-anchor="middle"'),
        _text(
            -(UPPER + LOWER) / 2, 24, "Clean test MSE, on a log scale", 'text-anchor="middle" transform="rotate(-90)"'
        ),
    ]
    for norm in NORM_TICKS:
        shapes.append(_line(x(norm), UPPER, x(norm), LOWER, 'stroke="#ddd"'))
        shapes.append(_text(x(norm), LOWER + 16, str(norm), 'text-anchor="middle"'))
    for error in ERROR_TICKS:
        shapes.append(_line(LEFT, y(error), RIGHT, y(error), 'stroke="#ddd"'))
        shapes.append(_text(LEFT - 8, y(error) + 4, str(error), 'text-anchor="end"'))
    shapes.append(f'<rect x="{LEFT + 4}" y="{UPPER + 6}" width="180" height="78" fill="white"/>')  # behind the legend
    shapes.append(_line(LEFT, y(zero), RIGHT, y(zero), f'stroke="{GREY}" stroke-dasharray="4 3"'))
    shapes.append(_text(RIGHT - 4, y(zero) + 15, f"predicting zero: {zero:.2f}", f'text-anchor="end" fill="{GREY}"'))

    shown = paths[paths.norm.between(NORM_TICKS[0], NORM_TICKS[-1])]
    for place, (method, colour) in enumerate(COLOURS.items()):
        stroke = f'stroke="{colour}" stroke-width="1.5"'
        points = " ".join(f"{x(row.norm):.1f},{y(row.clean):.1f}" for row in shown[shown.method == method].itertuples())
        shapes.append(f'<polyline points="{points}" fill="none" {stroke}/>')
        level = UPPER + 18 * (place + 1)
        shapes.append(_line(LEFT + 12, level, LEFT + 36, level, stroke) + _text(LEFT + 44, level + 4, LABELS[method]))
    level += 18
    shapes.append(_dot(LEFT + 24, level, 5, GREY) + _text(LEFT + 44, level + 4, f"published, with its {GAMMA}"))
    for row in shown.merge(published, on=["gamma", "method"]).itertuples():
        colour = COLOURS[row.method]
        shapes.append(_dot(x(row.norm), y(row.clean_mean), 5, colour))
        across, down, anchor = LABEL_PLACES[row.method]
        style = f'text-anchor="{anchor}" font-size="11" fill="{colour}"'
        shapes.append(_text(x(row.norm) + across, y(row.clean_mean) + down, f"{row.gamma:g}", style))
    note = f"Curves are our means over the seeds as {GAMMA} varies. Published errors stand at the norms of our fits."
    return _svg(f"Table 2 (Diabetes): test error against {NORM}", shapes, note)


def _log_share(value: float, ticks: tuple[float, ...]) -> float:
    """How far `value` lies from the first tick to the last."""
    return math.log(value / ticks[0], ticks[-1] / ticks[0])


def _svg(title: str, shapes: list[str], note: str) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12.5">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        _text(16, 28, title, 'font-size="16" font-weight="bold"'),
        *shapes,
        _text(16, HEIGHT - 14, note, f'fill="{GREY}"'),
        "</svg>",
    ]
    return "\n".join(lines)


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
