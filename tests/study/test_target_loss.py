import io

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV

from cvxreg import AdversarialRegressor, compare
from cvxreg.losses import Huber, Loss, Pinball
from cvxreg.study import Comparison, Constant, Rows, Runner, Split, Study, Tuned

pytestmark = pytest.mark.filterwarnings("ignore:.*weakest:UserWarning")
RNG = np.random.default_rng(0)
X = RNG.standard_normal((61, 3))
Y = X @ [1, -1, 0] + 3 * RNG.exponential(size=61)
ONE_SPLIT = [(np.arange(41), np.arange(41, 61))]


def worst_loss(loss, model, X, y, gamma):
    """By trying every corner of the box."""
    corners = gamma * (2 * np.array(list(np.ndindex(2, 2, 2))) - 1)
    return np.max([loss.value(model.predict(X + corner) - y) for corner in corners], axis=0).mean()


def test_errors_are_those_of_the_target_loss():
    loss = Pinball(0.9)
    (record,) = compare({"m": Ridge()}, X, Y, gamma=0.3, cv=ONE_SPLIT, loss=loss).records.itertuples()
    model = Ridge().fit(X[:41], Y[:41])
    assert [record.clean, record.robust] == pytest.approx(
        [worst_loss(loss, model, X[41:], Y[41:], g) for g in (0, 0.3)]
    )


def test_tuning_follows_the_target_loss():
    loss, strengths = Pinball(0.9), np.geomspace(3, 0.01, 6)
    model = AdversarialRegressor(loss)
    methods = {"tuned": Tuned(model, strengths, cv=2), "constant": Constant()}
    tuned, constant = compare(methods, X, Y, gamma=0.1, cv=ONE_SPLIT, loss=loss).records.itertuples()
    search = GridSearchCV(model, {"gamma": strengths}, scoring=lambda *fold: -worst_loss(loss, *fold, 0.1), cv=2)
    assert tuned.robust == pytest.approx(-search.fit(X[:41], Y[:41]).score(X[41:], Y[41:]), rel=1e-4)
    assert tuned.strength != compare(methods, X, Y, gamma=0.1, cv=ONE_SPLIT).records.strength[0]
    assert constant.robust == pytest.approx(loss.value(np.sort(Y[:41])[36] - Y[41:]).mean(), rel=1e-4)


class Linex(Loss):
    def value(self, residual):
        return np.expm1(residual) - residual


def test_the_constant_is_the_best_under_a_users_loss_and_weights():
    weights = np.arange(61) % 3
    best = -np.log(np.average(np.exp(-Y), weights=weights))
    assert Constant(Linex()).fit(X, Y, weights).intercept_ == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("loss", ["squared", Huber(1.0)], ids=str)
def test_a_scaled_target_is_tuned_and_measured_in_its_own_units(loss):
    def split(unit, seed):
        rows = Rows(X, Y / unit)
        return Split(rows.take(slice(41)), rows.take(slice(41, None)), unit=unit)

    methods = {"ridge": Tuned(Ridge(), np.geomspace(1e3, 0.1, 30), cv=2), "constant": Constant()}
    study = Study(methods, split, seeds=[0], gammas=[0.2], loss=loss)
    plain, scaled = (study.run(unit).records[["clean", "robust", "strength"]] for unit in (1.0, 50.0))
    pd.testing.assert_frame_equal(scaled, plain, rtol=1e-5)


def test_tables_name_the_loss():
    result = compare({"a": Ridge(), "b": Constant()}, X, Y, gamma=0.1, cv=2, loss=Pinball(0.9))
    for table in (result.to_markdown(), result.to_latex()):
        assert "mean Pinball(quantile=0.9) loss" in table and "robust Pinball" in table and "squared" not in table
    assert set(pd.read_csv(io.StringIO(result.to_csv())).loss) == {"Pinball(quantile=0.9)"}


def test_a_tuned_comparison_shows_each_choice_and_keeps_its_gap():
    methods = {"ours": Tuned(AdversarialRegressor(), [9, 0.125], cv=2), "ridge": RidgeCV([7.0]), "fixed": Ridge()}
    result = compare(methods, X, X @ [1, -1, 0] + Y / 9, gamma=0.1, cv=ONE_SPLIT)
    rows = result.to_markdown(caption="").splitlines()
    assert [row.split("|")[-2].strip() for row in (rows[0], *rows[2:])] == ["strength", "0.125", "7", ""]
    assert result.summary.strength[0] == 0.125
    assert 0 <= result.summary.duality_gap[0] <= 1e-6


def test_a_tuned_fit_that_stops_early_is_inexact():
    method = Tuned(AdversarialRegressor(solver="native", max_iter=2), [0.1], cv=2)
    with pytest.warns(ConvergenceWarning):
        (record,) = compare({"m": method}, X, Y, gamma=0.1, cv=ONE_SPLIT).records.itertuples()
    assert record.status == "inexact" and record.duality_gap > 1e-6


def test_records_of_one_loss_do_not_serve_another(tmp_path):
    def split(rows, seed):
        return Split(rows.take(slice(41)), rows.take(slice(41, None)))

    for loss in ("squared", "absolute", "absolute"):
        study = Study({"m": Ridge()}, split, seeds=[0], gammas=[0.1], loss=loss)
        saved, fresh = study.run(Rows(X, Y), Runner(tmp_path)), study.run(Rows(X, Y))
        assert saved.to_markdown() == fresh.to_markdown()
    with pytest.raises(ValueError, match="one target loss"):
        Comparison.from_records([{"loss": "Absolute()"}, {}])
    with pytest.raises(ValueError, match="loss must be"):
        compare({"m": Ridge()}, X, Y, gamma=0.1, loss="mse")
