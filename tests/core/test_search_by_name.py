"""Whatever is given by column name means the same in every search as it does by position."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cvxreg import (
    AdversarialRegressor,
    AdversarialRegressorCV,
    PathSearchCV,
    compare,
    regularization_path,
    robust_scorer,
)
from cvxreg.study import AtRadius, Tuned
from cvxreg.uncertainty import Ellipsoid

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.standard_normal((24, 3)), columns=["a", "b", "c"])
Y = X.to_numpy() @ [1, -1, 2] + 0.3 * RNG.standard_normal(24)
ERRORS = pd.DataFrame(RNG.standard_normal((5, 2)) * [1, 0.1], columns=["c", "a"])
GAMMAS = [1, 0.01, 0]
ARGUMENTS = {
    "bounds": ({"bounds": {"c": (0, 1), "b": (0, None)}}, {"bounds": [(None, None), (0, None), (0, 1)]}),
    "budget": ({"budget": {"c": 2, "a": 0.1}}, {"budget": [0.1, 0, 2]}),
    "ellipsoid": (
        {"budget": Ellipsoid.from_errors(ERRORS)},
        {"budget": Ellipsoid.from_errors(ERRORS.assign(b=0)[X.columns].to_numpy())},
    ),
}


def cross_validated(X, **arguments):
    return AdversarialRegressorCV(gammas=GAMMAS, cv=2, **arguments).fit(X, Y).cv_scores_


def outer_candidate(X, **arguments):
    outer = {name: [value] for name, value in arguments.items()}
    scoring = robust_scorer(0.1, budget=arguments.get("budget"))
    search = PathSearchCV(AdversarialRegressor(), values=GAMMAS, param_grid=outer, cv=2, scoring=scoring)
    return search.fit(X, Y).cv_results_["mean_test_score"]


def path(X, **arguments):
    return regularization_path(AdversarialRegressor(**arguments), X, Y, GAMMAS).coefs


def study(X, budget=None, bounds=None):
    model = AdversarialRegressor(bounds=bounds)
    methods = {
        "on a path": Tuned(model, GAMMAS, cv=2),
        "refitted": Tuned(AdversarialRegressor(bounds=bounds, budget=budget), GAMMAS, parameter="gamma", cv=2),
        "at the radius": AtRadius(model),
    }
    split = np.arange(18), np.arange(18, 24)
    return compare(methods, X, Y, gamma=[0.1], budget=budget, cv=[split]).records.select_dtypes(float)


@pytest.mark.parametrize("search", [cross_validated, outer_candidate, path, study])
@pytest.mark.parametrize("argument", ARGUMENTS)
def test_names_reach_every_fold(search, argument):
    by_name, by_position = ARGUMENTS[argument]
    assert_allclose(search(X, **by_name), search(X.to_numpy(), **by_position), rtol=1e-4, atol=1e-6)


def test_a_subclass_sees_the_names_in_a_studys_folds():
    class Positive(AdversarialRegressor):
        def problem(self, X, y, sample_weight=None):
            problem = super().problem(X, y, sample_weight)
            b = problem.var_dict["w"][X.columns.get_loc("b")]
            return type(problem)(problem.objective, [*problem.constraints, b >= 0])

    models = {"subclass": Positive(), "bounds": AdversarialRegressor(bounds={"b": (0, None)})}
    methods = {name: Tuned(model, [0.1], cv=2) for name, model in models.items()}
    records = compare(methods, X, Y, gamma=[0.1], cv=[(np.arange(18), np.arange(18, 24))]).records.set_index("method")
    assert records.robust["subclass"] == pytest.approx(records.robust["bounds"], rel=1e-4)
