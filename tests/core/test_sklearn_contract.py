import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import cvxreg

ESTIMATORS = [
    cvxreg.AdversarialRegressor(),
    cvxreg.SmoothAdversarialRegressor(),
    cvxreg.SmoothAdversarialRegressor(solver="cvxpy"),
    cvxreg.AdversarialRegressorCV(gammas=[0.01], cv=2),
    cvxreg.SmoothAdversarialRegressorCV(gammas=2, cv=2),  # the two share the code that makes a grid
    cvxreg.PathSearchCV(cvxreg.SmoothAdversarialRegressor(), "tau", [1], cv=2),
    cvxreg.PenalizedKernelRegressor(),
    cvxreg.ConstrainedKernelRegressor(),
    cvxreg.AdversarialKernelRegressor(),
    cvxreg.SmoothAdversarialKernelRegressor(),
]
pytestmark = pytest.mark.filterwarnings("ignore:The best radius")  # two radii are too few for some checks' data


@parametrize_with_checks(ESTIMATORS)
@pytest.mark.slow
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_every_public_name_exists():
    assert [getattr(cvxreg, name).__name__ for name in cvxreg.__all__] == cvxreg.__all__
