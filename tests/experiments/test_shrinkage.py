"""ADV-SQ at each smooth method's norm, and its figure."""

from dataclasses import replace
from xml.etree import ElementTree

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from cvxreg import AdversarialRegressor
from cvxreg.study import AtRadius
from experiments import command, shrinkage
from experiments.data import diabetes
from experiments.paper import TABLE_2

COMMITTED = command.ROOT / "tables"
ONE_CELL = replace(TABLE_2, seeds=[1], gammas=[0.005])


@pytest.fixture(autouse=True)
def short_path(monkeypatch):
    monkeypatch.setattr(shrinkage, "PATH_GAMMAS", np.array([0.001, 0.01, 0.1]))


def test_the_moved_fit_agrees_with_a_bisection_in_cvxpy():
    split = TABLE_2.split(diabetes(), 1)
    (X, y), (X_test, y_test) = ((side.X, side.y) for side in (split.train, split.test))
    w, gamma = cp.Variable(X.shape[1]), cp.Parameter(nonneg=True)
    cp.Problem(cp.Minimize(cp.mean(cp.huber(X @ w - y, 0.2)) + 0.005 * cp.norm1(w))).solve("CLARABEL")
    norm = abs(w.value).sum()
    adv_sq = cp.Problem(cp.Minimize(cp.sum_squares(cp.abs(X @ w - y) + gamma * cp.norm1(w))))
    low, high = 0.005, 0.05
    for _ in range(16):
        gamma.value = (low + high) / 2
        adv_sq.solve("CLARABEL")
        low, high = (gamma.value, high) if abs(w.value).sum() > norm else (low, gamma.value)
    misses, radius = abs(X_test @ w.value - y_test), 0.005 * abs(X).max(axis=1).mean()

    ours = shrinkage.measure(ONE_CELL, diabetes()).matched.set_index("method").loc["huber"]
    assert (ours["norm"], ours.moved_norm) == pytest.approx((norm, norm), rel=1e-4)
    expected = np.mean(misses**2), np.mean((misses + radius * norm) ** 2)
    assert (ours.moved_clean, ours.moved_robust) == pytest.approx(expected, abs=1e-4)


def test_the_committed_numbers_start_from_table_2_and_end_at_equal_norms():
    rows = pd.read_csv(COMMITTED / "shrinkage.csv")
    table = pd.read_csv(COMMITTED / "table2.csv", index_col=["gamma", "method"])[["clean_mean", "robust_mean"]]
    assert len(rows) == 6
    for row in rows.itertuples():
        assert (row.clean, row.robust) == tuple(table.loc[row.gamma, row.method])
        assert (row.rival_clean, row.rival_robust) == tuple(table.loc[row.gamma, "adv-sq"])
        assert row.moved_norm == row.norm


def test_the_published_points_lie_on_the_curves_but_for_the_row_that_differs():
    figure = ElementTree.parse(COMMITTED / "shrinkage.svg")
    curves = {
        line.get("stroke"): dict(point.split(",") for point in line.get("points").split())
        for line in figure.iterfind("{*}polyline")
    }
    dots = [dot for dot in figure.iterfind("{*}circle") if dot.get("fill") in curves]
    gaps = [abs(float(curves[dot.get("fill")][dot.get("cx")]) - float(dot.get("cy"))) for dot in dots]
    assert [gap > 1.5 for gap in gaps] == [True] + [False] * 8


def test_a_norm_beyond_the_path_is_refused():
    with pytest.raises(ValueError, match="from 0 to 2, and does not reach 3"):
        shrinkage.at_norm(AdversarialRegressor(), None, 3, np.array([0.1, 1]), np.array([2, 0]))


def test_a_fit_that_misses_its_tolerance_ends_the_run():
    early = AtRadius(AdversarialRegressor(fit_intercept=False, max_iter=1))
    with pytest.raises(RuntimeError, match="A fit along the paths failed"):
        shrinkage.measure(replace(ONE_CELL, methods=ONE_CELL.methods | {"adv-sq": early}), diabetes())
