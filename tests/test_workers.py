"""Work in joblib's worker processes. They are slow to start, so these tests share one pair."""

import os
import warnings

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from cvxreg import AdversarialRegressor, AdversarialRegressorCV, SmoothAdversarialRegressor
from cvxreg.study import AtRadius, Rows, Runner, Split, Study

DATA = Rows(*load_diabetes(return_X_y=True)).take(slice(60))


@pytest.fixture(scope="module", autouse=True)
def workers_with_two_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")
        yield
        get_reusable_executor(reuse=True).shutdown()


def test_a_study_gives_the_same_results_on_one_thread_each_and_its_warnings_arrive():
    def split(rows, seed):
        warnings.warn(f"{os.getpid()} {max(pool['num_threads'] for pool in threadpool_info())}", stacklevel=1)
        return Split(rows.take(slice(seed, 40)), rows.take(slice(40, None)))

    study = Study({"a/b": AtRadius(AdversarialRegressor())}, split, seeds=range(3), gammas=[0.01, 0.02])
    with pytest.warns(UserWarning, match=f"a/b on split .: {os.getpid()} 1"):
        serial = study.run(DATA)
    with pytest.warns(UserWarning, match=rf": (?!{os.getpid()} )\d+ 1$"):
        parallel = study.run(DATA, Runner(n_jobs=2))
    assert parallel.records.equals(serial.records)


@pytest.mark.parametrize("Estimator", [AdversarialRegressor, SmoothAdversarialRegressor])
def test_a_search_reaches_the_parameters_of_a_loss(Estimator):
    search = GridSearchCV(Estimator("huber"), {"loss__delta": [1e-3, 5.0]}, cv=2, n_jobs=2, error_score="raise")
    search.fit(DATA.X, DATA.y)
    assert search.best_estimator_.loss.delta == search.best_params_["loss__delta"]
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.filterwarnings("ignore:The best radius")
def test_jobs_and_progress_change_nothing_but_the_display(capsys):
    serial = AdversarialRegressorCV(gammas=4).fit(DATA.X, DATA.y)
    assert capsys.readouterr() == ("", "")
    parallel = AdversarialRegressorCV(gammas=4, n_jobs=2, progress=True).fit(DATA.X, DATA.y)
    assert "100%" in capsys.readouterr().err
    np.testing.assert_allclose(parallel.cv_scores_, serial.cv_scores_, rtol=1e-12)
