import io
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from cvxreg import AdversarialRegressor, AdversarialRegressorCV, PathSearchCV, PenalizedKernelRegressor
from cvxreg.losses import Huber
from cvxreg.plots import plot_cv, plot_frontier, plot_losses, plot_path, plot_predictions, plot_robust_error, plot_suite
from cvxreg.study import SuiteComparison
from cvxreg.uncertainty import Ellipsoid


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_path_names_the_lasting_coefficients_literally(ax):
    path = SimpleNamespace(gammas=[1, 0.001, 0.1], coefs=[[0, 1, 0, 0], [9, 2, 3, 0], [0, 2, 1, 0]])
    assert plot_path(path, names=["brief", "_a", r"$\bad$", "zero"], top=2, ax=ax) is ax
    assert legend(ax) == ["_a", r"$\bad$"]
    assert ax.lines[-1].get_xydata().tolist() == [[0.001, 3], [0.1, 1], [1, 0]]
    with pytest.raises(ValueError, match="one name for each"):
        plot_path(path, names=["a"], ax=ax)


def test_robust_error_follows_the_formula(ax):
    X = np.random.default_rng(0).normal(size=(20, 2))
    y = X[:, 0] + np.sin(5 * X[:, 1])
    model = AdversarialRegressor(gamma=0.1).fit(X, y)
    radii, errors = plot_robust_error(model, X, y, ax=ax).lines[0].get_data()
    sizes = np.abs(model.predict(X) - y)[:, None] + radii * np.abs(model.coef_).sum()
    np.testing.assert_allclose(errors, (sizes**2).mean(axis=0))
    assert (radii[0], radii[-1]) == (0, 0.2) and radii[ax.lines[0].get_markevery()].tolist() == [0.1]


def test_robust_error_takes_a_set_in_place_of_the_models_own_ball(ax):
    X = np.random.default_rng(0).normal(size=(20, 2))
    y = X[:, 0] + np.sin(5 * X[:, 1])
    model = AdversarialRegressor(gamma=0.1, norm=2).fit(X, y)
    shift = Ellipsoid(np.ones((2, 2)))
    radii, errors = plot_robust_error(model, X, y, budget=shift, ax=ax).lines[0].get_data()
    sizes = np.abs(model.predict(X) - y)[:, None] + radii * abs(model.coef_.sum())
    np.testing.assert_allclose(errors, (sizes**2).mean(axis=0))


def test_frontier_takes_points_and_curves(ax):
    plot_frontier({"curve": ([1, 2], [4, 3]), "point": (5, 6)}, ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 4], [2, 3]], [[5, 6]]]
    assert legend(ax) == ["curve", "point"]


def test_losses_make_their_own_axes():
    ax = plot_losses(["absolute", Huber(1.0)], limit=2)
    assert [line.get_ydata()[0] for line in ax.lines] == [2, 1.5] and legend(ax) == ["Absolute()", "Huber(delta=1.0)"]
    pyplot.close(ax.figure)


def test_any_name_is_drawn_as_text_in_valid_svg(ax):
    path = SimpleNamespace(gammas=[1, 0.1], coefs=[[3, 2, 1], [3, 2, 1]])
    plot_path(path, names=["bell\x07\x00", "_children", "tab\t"], ax=ax)
    assert legend(ax) == [r"bell\x07\x00", "_children", r"tab\t"]
    picture = io.BytesIO()
    ax.figure.savefig(picture, format="svg")
    assert ElementTree.fromstring(picture.getvalue()).tag.endswith("svg")


@pytest.mark.parametrize(("scoring", "sign"), [("neg_mean_squared_error", -1), ("r2", 1)])
def test_the_cv_curve_has_a_line_for_each_norm_and_marks_the_choice(ax, scoring, sign):
    X = np.random.default_rng(0).normal(size=(30, 3))
    model = AdversarialRegressorCV(gammas=[0.1, 0, 1], norm=[2, np.inf], scoring=scoring, cv=3)
    plot_cv(model.fit(X, X[:, 0] + np.sin(5 * X[:, 1])), ax=ax)
    assert legend(ax) == ["norm 2", "norm inf"]
    means = sign * model.cv_scores_.mean(axis=1)
    np.testing.assert_allclose(ax.lines[1].get_data(), [[0, 0.1, 1], means[[4, 3, 5]]])
    marked = np.vstack([line.get_xydata()[line.get_markevery()] for line in ax.lines])
    np.testing.assert_allclose(marked, [[model.gamma_, sign * (sign * means).max()]])


def test_predictions_are_drawn_against_outcomes(ax):
    plot_predictions([1, 3], [2, 2.5], interval=([0, 1], [4, 4]), ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 2], [3, 2.5]], [[1, 1], [3, 3]]]
    assert [bar.tolist() for bar in ax.collections[0].get_segments()] == [[[1, 0], [1, 4]], [[3, 1], [3, 4]]]


@pytest.mark.filterwarnings("ignore:The best")
def test_the_cv_curve_of_a_search_has_a_line_for_each_outer_candidate(ax):
    x = np.linspace(-3, 3, 21)[np.arange(21) * 8 % 21, None]
    search = PathSearchCV(PenalizedKernelRegressor(), values=[1e-3, 1], cv=2)
    search.set_params(param_grid={"kernel_params__gamma": [9, 0.5]}).fit(x, np.sin(x[:, 0]))
    narrow, wide = plot_cv(search, ax=ax).lines
    assert (ax.get_xlabel(), wide.get_label()) == ("alpha", "kernel_params__gamma 0.5")
    assert not any(narrow.get_markevery())
    assert wide.get_xydata()[wide.get_markevery()].tolist() == [[search.best_params_["alpha"], -search.best_score_]]


def test_only_losses_of_the_residual_are_drawn_against_it(ax):
    assert len(plot_losses(ax=ax).lines) == 7
    with pytest.raises(ValueError, match="no function of the residual"):
        plot_losses(["huber", "poisson"], ax=ax)


def test_the_suite_has_a_point_for_each_data_set_and_names_methods_literally(ax):
    errors = {r"$\ref$": [1, 2, 4], r"$\bad$": [2, 2, 16], "_exact": [0, 1, 1]}
    rows = [(name, k, error) for name, values in errors.items() for k, error in enumerate(values)]
    records = pd.DataFrame(rows, columns=["method", "dataset", "robust"]).assign(gamma=0.1)
    assert plot_suite(SuiteComparison(records, r"$\ref$"), ax=ax) is ax
    assert legend(ax) == ["radius 0.1"]
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"$\bad$", "_exact"]
    ratios, places = ax.lines[1].get_data()
    assert ratios.tolist() == [2, 1, 4, 0.1, 0.5, 0.25] and places.round().tolist() == [0, 0, 0, 1, 1, 1]
    assert (ax.lines[2].get_marker(), ax.lines[2].get_xdata().tolist()) == ("<", [0.1])
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(2)
