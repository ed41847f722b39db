import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvxreg
from cvxreg import load_model, save_model
from cvxreg.losses import Huber, Pinball
from cvxreg.uncertainty import Ellipsoid, UncertaintySet

FIXTURES = Path(__file__).parent / "fixtures"
X = np.random.default_rng(0).normal(size=(25, 3))
Y = X @ [1, -2, 0] + np.sin(5 * X[:, 2])
INPUTS = {"array": X, "frame": pd.DataFrame(X, columns=["a", "é", "c"]), "sparse": sparse.csr_array(X * (X > 0))}
MODELS = [
    cvxreg.AdversarialRegressor(Pinball(0.3), gamma=np.float32(0.1), budget=np.array([1, 0, 2])),
    cvxreg.SmoothAdversarialRegressor("huber", gamma="auto", norm=2, tau=0.5),
    cvxreg.AdversarialRegressorCV(gammas=[0.1, 0.2], cv=KFold(2), scoring=cvxreg.robust_scorer(0.1)),
    cvxreg.SmoothAdversarialRegressorCV(gammas=2, cv=2, norm=[2, np.inf]),
    cvxreg.PenalizedKernelRegressor(kernel="poly", kernel_params={"degree": 2}),
    cvxreg.ConstrainedKernelRegressor(n_components=5),
    cvxreg.AdversarialKernelRegressor(),
    cvxreg.SmoothAdversarialKernelRegressor(tau=2),
    cvxreg.AdversarialRegressor(budget=Ellipsoid.from_errors(X[:2]), bounds=(0, None)),
    cvxreg.AdversarialRegressor(budget=Ellipsoid(np.diag([1, 0, 2])), bounds=[(0, 0.5), (-np.inf, 0), (None, None)]),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("data", INPUTS.values(), ids=INPUTS)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.filterwarnings("ignore:The best radius")
def test_a_round_trip_changes_nothing(path, model, data):
    model = clone(model).fit(data, Y)
    save_model(model, path)
    text, loaded = path.read_text(), load_model(path)
    json.loads(text, parse_constant=pytest.fail)  # Infinity and NaN are not JSON
    assert type(loaded) is type(model) and vars(loaded).keys() == vars(model).keys() - {"_default_radius"}
    np.testing.assert_array_equal(loaded.predict(data * 2), model.predict(data * 2))
    if hasattr(model, "coef_") or hasattr(model, "gamma"):
        np.testing.assert_array_equal(loaded.predict_bounds(data), model.predict_bounds(data))
    save_model(loaded, path)
    assert path.read_text() == text


def test_a_precomputed_kernel(path):
    model = cvxreg.PenalizedKernelRegressor(kernel="precomputed").fit(X @ X.T, Y)
    save_model(model, path)
    np.testing.assert_array_equal(load_model(path).predict(X[:2] @ X.T), model.predict(X[:2] @ X.T))


def test_a_custom_loss_predicts_but_cannot_be_refitted_as_another(path):
    class Quartic(Huber):
        def expression(self, residual):
            return cp.power(residual, 4)

    model = cvxreg.AdversarialRegressor(Quartic()).fit(X, Y)
    save_model(model, path)
    np.testing.assert_array_equal(load_model(path).predict_bounds(X), model.predict_bounds(X))
    with pytest.raises(ValueError, match="not saved: Quartic"):
        load_model(path).fit(X, Y)


def test_what_cannot_be_saved_is_refused_and_nothing_is_written(path):
    for model, cause in [
        (cvxreg.AdversarialRegressor(), "not fitted"),
        (Ridge().fit(X, Y), "not a Ridge"),
        (cvxreg.PenalizedKernelRegressor(kernel=np.dot).fit(X, Y), "callable kernel"),
    ]:
        with pytest.raises(ValueError, match=cause):
            save_model(model, path)
    assert not path.exists()


@pytest.mark.parametrize("last", [MODELS[0], MODELS[3], MODELS[6]], ids=lambda model: type(model).__name__)
@pytest.mark.filterwarnings("ignore:The best radius")
def test_another_pipeline_is_sent_to_skops_and_survives_there(path, last):
    skops = pytest.importorskip("skops.io")
    pipeline = make_pipeline(StandardScaler(), clone(last)).fit(X, Y)
    with pytest.raises(ValueError, match="skops"):
        save_model(pipeline, path)
    skops.dump(pipeline, path)
    ours = [name for name in skops.get_untrusted_types(file=path) if name.startswith("cvxreg.")]
    loaded = skops.load(path, trusted=ours)
    np.testing.assert_array_equal(loaded.predict(2 * X), pipeline.predict(2 * X))
    np.testing.assert_array_equal(loaded[-1].predict_bounds(X), pipeline[-1].predict_bounds(X))


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [("parameters", "gamma", None), ("parameters", "gamma", -1), ("fitted", "rkhs_norm_", -1)],
)
def test_a_kernel_file_with_no_valid_reach_is_damaged(path, section, key, value):
    save_model(cvxreg.AdversarialKernelRegressor(gamma=0.1).fit(X, Y), path)
    document = json.loads(path.read_text())
    document[section][key] = value
    if value is None:
        del document[section][key]
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"damaged.*{key}"):
        load_model(path)


def test_version_1_files_still_load():
    linear, kernel = (json.loads((FIXTURES / name).read_text()) for name in ("fit-v1.json", "kernel-v1.json"))
    fitted, rows = linear["fitted"], pd.DataFrame(X, columns=linear["fitted"]["feature_names_in_"])
    reach = fitted["gamma_"] * np.abs(fitted["coef_"]) @ linear["parameters"]["budget"]
    upper = load_model(FIXTURES / "fit-v1.json").predict_bounds(rows)[1]
    np.testing.assert_allclose(upper, X @ fitted["coef_"] + fitted["intercept_"] + reach)
    fitted = kernel["fitted"]
    gram = np.exp(-0.5 * ((X[:, None] - fitted["X_fit_"]) ** 2).sum(axis=2))
    expected = gram @ fitted["dual_coef_"] + fitted["intercept_"]
    np.testing.assert_allclose(load_model(FIXTURES / "kernel-v1.json").predict(X), expected)


@pytest.mark.parametrize(
    ("name", "keys", "value", "cause"),
    [
        ("fit", "version", 5, "newer cvxreg"),
        ("fit", "version", "1", "damaged"),
        ("fit", "format", "other", "not a cvxreg model"),
        ("fit", "estimator", "save_model", "not one of cvxreg's estimators"),
        ("fit", "parameters loss", {"name": "mine.py:Loss"}, "not a built-in loss"),
        ("fit", "parameters norm", 0, "norm"),
        ("fit", "parameters budget", [1], "budget"),
        ("fit", "parameters surprise", 1, "surprise"),
        ("fit", "fitted coef_", [1, 2], "shape"),
        ("fit", "fitted coef_", [1, None, 2], "finite"),
        ("fit", "fitted intercept_", float("nan"), "finite"),
        ("fit", "fitted feature_names_in_", ["a"], "one name"),
        ("kernel", "parameters kernel", "os.getcwd", "damaged"),
        ("kernel", "fitted X_fit_", {"data": [1], "indices": [7], "indptr": [0, 1, 1, 1, 1]}, "ind(ex|ices)"),
    ],
)
def test_a_changed_file_is_refused(path, name, keys, value, cause):
    section = document = json.loads((FIXTURES / f"{name}-v1.json").read_text())
    *outer, key = keys.split()
    for part in outer:
        section = section[part]
    section[key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=cause):
        load_model(path)


@pytest.mark.parametrize("name", ["fit-v1.json", "kernel-v1.json", "fit-v4.json", "kernel-v4.json"])
def test_a_cut_file_or_a_lost_fitted_value_is_refused(path, name):
    text = (FIXTURES / name).read_text()
    damaged = [text[:size] for size in range(0, len(text) - 2, 97)]
    damaged += [text.replace(f'"{key}"', '"lost"') for key in json.loads(text)["fitted"]]
    for content in damaged:
        path.write_text(content)
        with pytest.raises(ValueError, match="damaged"):
            load_model(path)


@pytest.mark.parametrize(
    "budget", [{"c": 2, "a": 1}, pd.Series({"c": 2.0, "é": 0.0, "a": 1.0})], ids=["dict", "Series"]
)
def test_a_named_budget_stays_with_its_columns(path, budget):
    model = cvxreg.AdversarialRegressor(gamma=0.1, budget=budget).fit(INPUTS["frame"], Y)
    save_model(model, path)
    upper = model.predict(INPUTS["frame"]) + 0.1 * np.abs(model.coef_) @ [1, 0, 2]
    np.testing.assert_allclose(load_model(path).predict_bounds(INPUTS["frame"])[1], upper)
    np.testing.assert_allclose(cvxreg.load_pipeline(path).predict_table(INPUTS["frame"].iloc[:, ::-1]).upper, upper)


def test_a_named_ellipsoid_and_named_bounds_stay_with_their_columns(path):
    rows = INPUTS["frame"]
    covariance = pd.DataFrame([[2.0, 1.0], [1.0, 3.0]], ["c", "a"], ["c", "a"])
    model = cvxreg.AdversarialRegressor(gamma=0.1, budget=Ellipsoid(covariance), bounds={"é": (-1, np.inf)})
    save_model(model.fit(rows, Y), path)
    w = model.coef_[[2, 0]]
    upper = model.predict(rows) + 0.1 * np.sqrt(w @ covariance @ w)
    pipeline = cvxreg.load_pipeline(path)
    np.testing.assert_allclose(pipeline.predict_table(rows.iloc[:, ::-1]).upper, upper)
    for refitted in (load_model(path).fit(rows, Y), pipeline.fit(rows, Y)[-1]):
        np.testing.assert_allclose(refitted.coef_, model.coef_, atol=1e-6)
        assert refitted.coef_[1] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("key", "value"), [("V", [[1, 1], [0, 0], [0, 0]]), ("d", [1]), ("s", -1), ("scales", [1, 1]), ("names", ["a"])]
)
def test_a_changed_ellipsoid_is_refused(path, key, value):
    save_model(cvxreg.AdversarialRegressor(budget=Ellipsoid.from_errors(X[:2])).fit(X, Y), path)
    document = json.loads(path.read_text())
    document["parameters"]["budget"]["ellipsoid"][key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


class AtMostTwo(UncertaintySet):
    def support(self, w):
        return cp.sum_largest(cp.abs(w), 2)


@pytest.mark.parametrize(
    ("name", "code"), [("budget", AtMostTwo()), ("constraints", lambda w: [cp.sum(w) == 1]), ("penalty", cp.norm1)]
)
def test_what_needs_code_that_was_not_saved_says_so(path, name, code):
    model = cvxreg.AdversarialRegressor(**{name: code}).fit(X, Y)
    save_model(model, path)
    loaded = load_model(path)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    needs = [loaded.fit, loaded.problem, lambda X, y: cvxreg.regularization_path(loaded, X, y)]
    if name == "budget":
        needs.append(lambda X, y: cvxreg.robust_mse(loaded, X, y))
        assert cvxreg.load_pipeline(path).predict_table(X).upper.isna().all()
    for need in reversed(needs):
        with pytest.raises(ValueError, match=f"model's {name}.*not saved"):
            need(X, Y)
    np.testing.assert_allclose(loaded.set_params(**{name: code}).fit(X, Y).coef_, model.coef_)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[6]], ids=lambda model: type(model).__name__)
@pytest.mark.filterwarnings("ignore:The best radius")
def test_a_search_is_saved_as_its_best_estimator(path, model):
    search = cvxreg.PathSearchCV(model, values=[0.3, 0.03], cv=2)
    with pytest.raises(ValueError, match="not fitted"):
        save_model(search, path)
    save_model(search.fit(X, Y), path)
    assert load_model(path).gamma == search.best_params_["gamma"]
    np.testing.assert_array_equal(load_model(path).predict_bounds(X), search.predict_bounds(X))


def test_a_version_4_file_means_what_the_manual_says():
    document = json.loads((FIXTURES / "fit-v4.json").read_text())
    fitted = document["fitted"]
    assert fitted["attack_"] == {"gamma": 2, "norm": "inf", "budget": None} and fitted["gamma_"] != 2
    table = cvxreg.load_pipeline(FIXTURES / "fit-v4.json").predict_table(pd.DataFrame(X, columns=list("abc")))
    reach = 2 * np.abs(fitted["coef_"]) @ document["parameters"]["budget"]
    np.testing.assert_allclose(table.upper, X @ fitted["coef_"] + fitted["intercept_"] + reach)
    fitted = json.loads((FIXTURES / "kernel-v4.json").read_text())["fitted"]
    gram = np.exp(-fitted["kernel_params_"]["gamma"] * ((X[:, None] - fitted["X_fit_"]) ** 2).sum(axis=2))
    expected = gram @ fitted["dual_coef_"] + fitted["intercept_"]
    np.testing.assert_allclose(load_model(FIXTURES / "kernel-v4.json").predict(X), expected)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("fit", '"gamma": 2.0', '"gamma": -2.0', "gamma"),
        ("fit", '"gamma": 2.0', '"lost": 2.0', "gamma"),
        ("fit", '"inverse_link": null', '"inverse_link": "exp"', "inverse_link"),
        ("fit", '"preprocessed": true', '"preprocessed": false', "preprocessing"),
        ("fit", '"labels": null', '"labels": [900]', "labels"),
        ("kernel", '"kernel_params_": {', '"kernel_params_": null, "lost": {', "kernel_params_"),
    ],
)
def test_a_changed_version_4_file_is_refused(path, name, old, new, cause):
    path.write_text((FIXTURES / f"{name}-v4.json").read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"damaged.*{cause}"):
        load_model(path)


def test_bounds_in_scipys_form_keep_their_meaning(path):
    model = cvxreg.AdversarialRegressor(bounds=(np.array([-3, -1]), np.array([0.5, 3]))).fit(X[:, :2], Y)
    save_model(model, path)
    np.testing.assert_allclose(load_model(path).fit(X[:, :2], Y).coef_, model.coef_, atol=1e-6)


def test_a_version_3_file_means_what_the_manual_says():
    document = json.loads((FIXTURES / "fit-v3.json").read_text())
    fitted, axes = document["fitted"], document["parameters"]["budget"]["ellipsoid"]
    V, d, w = np.array(axes["V"]), np.array(axes["d"]), np.array(fitted["coef_"])
    S = np.outer(axes["scales"], axes["scales"]) * (V * d**2 @ V.T + axes["s"] ** 2 * np.eye(3))
    pipeline = cvxreg.load_pipeline(FIXTURES / "fit-v3.json")
    table = pipeline.predict_table(pd.DataFrame(X, columns=fitted["feature_names_in_"]))
    np.testing.assert_allclose(table.upper, X @ w + fitted["intercept_"] + fitted["gamma_"] * np.sqrt(w @ S @ w))
    assert pipeline[-1].bounds[0] == [-np.inf, 0.005]
