import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from cvxreg import preprocessing, robust_mse
from cvxreg.pipeline.splits import Splits
from cvxreg.preprocessing import Preprocessor

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.normal(9, 2, 30), "soil": list("uvw") * 10, "b": RNG.integers(0, 50, 30)})


@pytest.mark.parametrize("block", [1, 2**20])
def test_it_fills_and_scales_as_scikit_learn_does(monkeypatch, block):
    monkeypatch.setattr(preprocessing, "_BLOCK", block)
    X = np.where(RNG.random((30, 4)) < 0.2, np.nan, RNG.normal(1e3, [1, 1e-3, 1e3, 5], (30, 4)))
    before = X.copy()
    expected = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[:20]).transform(X)
    np.testing.assert_allclose(Preprocessor(missing="mean").fit(X[:20]).transform(X), expected, atol=1e-8)
    np.testing.assert_array_equal(X, before)


def test_weights_equal_repeated_rows():
    counts = np.arange(30) % 4
    weighted = Preprocessor(categorical=["soil"]).fit(TABLE, sample_weight=counts)
    repeated = clone(weighted).fit(TABLE.loc[TABLE.index.repeat(counts)])
    np.testing.assert_allclose(weighted.transform(TABLE), repeated.transform(TABLE))


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_only_rounding_counts_as_constant(scale):
    X = scale * pd.DataFrame({"rounding": [0.3, 0.1 + 0.2, 0.7 - 0.4], "real": [0.3, 0.3 + 1e-10, 0.3 - 1e-10]})
    np.testing.assert_allclose(Preprocessor().fit_transform(X).std(axis=0), [0, 1], rtol=1e-5)


def test_it_is_a_step_like_any_other():
    y = TABLE.a + (TABLE.soil == "v")
    model = make_pipeline(Preprocessor(categorical=["soil"]), Ridge(1e-9)).set_output(transform="pandas").fit(TABLE, y)
    model = pickle.loads(pickle.dumps(model))
    assert list(model[-1].feature_names_in_) == ["a", "soil=u", "soil=v", "soil=w", "b"]
    np.testing.assert_allclose(model.predict(TABLE.iloc[:, ::-1].assign(extra="x").rename(columns=str.upper)), y)
    assert robust_mse(model, TABLE, y, gamma=1, budget={"a": 0.5}, on="input") == pytest.approx(0.25)


def test_a_subset_keeps_the_levels_of_a_category_dtype():
    table = TABLE.astype({"soil": "category"})
    with pytest.warns(UserWarning, match="level 'w' of 'soil'. It gets the mean effect"):
        features = Preprocessor(standardize=False).fit(table[:2]).transform(table)
    assert features.shape == (30, 5) and list(features[2, 1:4]) == [0.5, 0.5, 0]
    with pytest.raises(ValueError, match=r"Row 2, column 'soil'.*`unseen_levels='mean'`"):
        Preprocessor(categorical=["soil"]).fit(TABLE[:2]).transform(TABLE)


def test_a_level_whose_rows_have_no_weight_is_unseen():
    steps = Preprocessor(categorical=["soil"], standardize=False).fit(TABLE, sample_weight=TABLE.soil != "w")
    with pytest.raises(ValueError, match="'w' was not in the training data, which had 'u', 'v'\\."):
        steps.transform(TABLE)
    np.testing.assert_allclose(steps.set_params(unseen_levels="mean").transform(TABLE)[2, 1:4], [0.5, 0.5, 0])


def test_a_polars_frame_goes_by_name():
    frame = pl.DataFrame(TABLE[["a", "b"]].to_dict("list"))
    expected = StandardScaler().fit_transform(TABLE[["a", "b"]])
    mixed = frame.select("b", "a", extra=pl.struct("a", "b"))
    for trained_on in (frame, TABLE[["a", "b"]]):
        np.testing.assert_allclose(Preprocessor().fit(trained_on).transform(mixed), expected)
    np.testing.assert_allclose(Preprocessor().fit(frame.to_numpy()).transform(frame), expected)


def test_na_is_a_level_of_a_category_dtype():
    regions = pd.DataFrame({"region": ["EU", "NA", None]})
    steps = Preprocessor(missing="drop", standardize=False).fit(regions.astype("category"))
    np.testing.assert_array_equal(steps.transform(regions), [[1, 0], [0, 1], [np.nan, np.nan]])


def test_a_category_with_too_many_levels_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("cvxreg.io.limits.available_memory", lambda: 1e7)
    with pytest.raises(ValueError, match="'tag' has 1,000 levels"):
        Preprocessor(categorical=["tag", "side"]).fit(pd.DataFrame({"side": [0, 1] * 500, "tag": range(1000)}))


@pytest.mark.parametrize("missing", ["refuse", "mean"])
def test_it_passes_scikit_learns_checks(missing):
    broken = {}
    if sklearn.__version__ == "1.6.0":
        broken["check_positive_only_tag_during_fit"] = "the check itself subtracts a float from integers, in place"
    check_estimator(Preprocessor(missing=missing), expected_failed_checks=broken)


def test_input_features_name_the_columns_of_an_array():
    steps = Preprocessor(categorical=["x1"]).fit(np.array([[0.5, 1], [1.5, 2]]))
    assert list(steps.get_feature_names_out(["rain", "block"])) == ["rain", "block=1", "block=2"]
    with pytest.raises(ValueError, match="length"):
        steps.get_feature_names_out(["rain"])
    with pytest.raises(ValueError, match="not equal to feature_names_in_"):
        Preprocessor().fit(TABLE[["a", "b"]]).get_feature_names_out(["b", "a"])


def test_missing_values_are_refused_or_left():
    steps = Preprocessor(categorical=["soil"]).fit(TABLE)
    holes = TABLE.mask(np.eye(30, 3, dtype=bool))
    with pytest.raises(ValueError, match="3 missing values"):
        steps.transform(holes)
    assert list(np.isnan(steps.set_params(missing="drop").transform(holes)).sum(axis=1)[:4]) == [1, 3, 1, 0]


@pytest.mark.parametrize("test_size", [None, 0.3])
@pytest.mark.parametrize("by", ["group", "order"])
def test_splits_keep_groups_whole_and_the_future_out(by, test_size):
    groups = RNG.integers(0, 12, 100)
    splits = list(Splits(4, by, test_size).split(np.empty(100), groups=groups))
    assert len({tuple(test) for _, test in splits}) == 4
    for train, test in splits:
        assert len(train) and len(test) and not set(groups[train]) & set(groups[test])
        assert by == "group" or groups[train].max() < groups[test].min()
