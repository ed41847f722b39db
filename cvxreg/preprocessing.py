"""From a DataFrame in a file's own terms to a matrix of features: filling, levels, alleles and scaling."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from cvxreg.base.arrays import Array, Indices, Mask
from cvxreg.base.frames import named_frame
from cvxreg.base.moments import moments
from cvxreg.base.parameters import check_choice, normalised_weights
from cvxreg.io.alleles import match_variants
from cvxreg.io.columns import as_numbers, header_of, labels_as_columns
from cvxreg.io.conventions import NO_CONVENTIONS, Conventions
from cvxreg.io.levels import NO_LEVEL, UNSEEN, checked_categories, level_codes
from cvxreg.io.limits import SINGLE_PRECISION_FROM, TooLargeError, check_size
from cvxreg.io.missing import POLICIES, note_missing_calls, usable_rows
from cvxreg.io.names import ByName, Names, by_column, listing, note
from cvxreg.io.numerals import MissingCodes

__all__ = ["Preprocessor"]

Block = tuple[Indices, Array]  # some features' positions, and their values with NaN where there is none
_DISTANT = 100  # standard deviations from 0, at which single precision errs by 6e-6 of one
_BLOCK = 2**20  # values held in double precision at a time


class Preprocessor(TransformerMixin, BaseEstimator):
    """Turn a pandas or polars DataFrame into features, z = (x - mean) / deviation.

    A categorical column gives a 0/1 feature `column=level` for each level. New rows are matched by column name, in any
    order, case or spacing, and their other columns are ignored. Genotypes from `read_plink` are matched by variant ID
    and recoded as 2 - x where a file counts the other allele. A missing call always gets its variant's mean.

    Parameters
    ----------
    categorical : list of str, default ()
        The columns that hold categories, besides those of dtype category. The text NA is a level only in that dtype
        or from Parquet, and otherwise missing.
    missing : {"refuse", "mean", "drop"}, default "refuse"
        What `transform` does with a missing value: raise, put the training mean, or leave NaN. The pipeline of
        `load_pipeline` predicts NaN for such a row.
    unseen_levels : {"refuse", "mean"}, default "refuse"
        What it does with a level that training did not have: raise, or put each level's share of the training rows.
        A level whose rows all had weight 0 is such a one. So is one that only the dtype declares, but that just warns.
    na_values : list of str or float, default ()
        Further codes for a missing value, such as -200.
    standardize : bool, default True
        Whether to centre and scale. If not, features stay in the data's own units.

    Attributes
    ----------
    feature_names_in_ : array of str
        The columns that are read.
    levels_, alleles_ : dict
        Each categorical column's levels, and each variant's counted and other allele.
    means_, scales_ : array
        Each feature's weighted mean, and its standard deviation once filled (ddof = 0). A feature that is constant but
        for rounding has scale 1, and is made exactly constant.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvxreg.preprocessing import Preprocessor
    >>> plots = pd.DataFrame({"soil": ["clay", "sand", "clay"], "rain": [400, None, 600]})
    >>> steps = Preprocessor(categorical=["soil"], missing="mean", standardize=False).fit(plots)
    >>> steps.get_feature_names_out().tolist()
    ['soil=clay', 'soil=sand', 'rain']
    >>> steps.transform(plots).tolist()
    [[1.0, 0.0, 400.0], [0.0, 1.0, 500.0], [1.0, 0.0, 600.0]]
    """

    levels_: dict[str, list[str]]
    alleles_: dict[str, Sequence[str]]
    _constant: Mask | None = None  # the features that are held at their means
    _needed: Mask | None = None  # the features whose variants a file must have
    _conventions: Conventions = NO_CONVENTIONS  # of the file that a command trained on

    def __init__(
        self,
        *,
        categorical: Sequence[str] = (),
        missing: str = "refuse",
        unseen_levels: str = "refuse",
        na_values: Sequence[str | float] = (),
        standardize: bool = True,
    ) -> None:
        self.categorical = categorical
        self.missing = missing
        self.unseen_levels = unseen_levels
        self.na_values = na_values
        self.standardize = standardize

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the levels, alleles, means and scales of the rows X. `y` is ignored."""
        frame = named_frame(X)
        if frame is None:
            frame = self._unnamed(X).add_prefix("x")
        if frame.empty:
            raise ValueError(f"X must have rows and columns, got shape {frame.shape}.")
        self._learn_columns(frame)
        self._check_size(len(frame))
        shares = normalised_weights(sample_weight, len(frame))
        self.means_ = np.empty(len(self._sources()))
        self.scales_ = np.empty_like(self.means_)
        for features, values in self._blocks(frame, fitted=False):
            self.means_[features], self.scales_[features] = moments(values, shares)
        self._constant = self.scales_ == 0
        self.scales_[self._constant] = 1
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of the rows X: float64, or float32 from 2**25 genotype calls."""
        check_is_fitted(self)
        frame = self._named(X)
        self._check_size(len(frame))
        variant = self._variants()[self._sources()]
        single = len(frame) * len(self.alleles_) >= SINGLE_PRECISION_FROM
        if single and not self.standardize:  # a covariate far from 0, as a date is, would be blurred
            single = not (np.abs(self.means_) > _DISTANT * self.scales_)[~variant].any()
        Z = np.empty((len(frame), len(variant)), dtype=np.float32 if single else np.float64, order="F")
        for features, values in self._blocks(frame, fitted=True):
            if (self.missing == "mean" or variant[features[0]]) and (holes := np.isnan(values)).any():
                if not hasattr(self, "means_"):
                    raise ValueError(
                        "A model saved from Python holds no training means to fill in. Pass `missing='drop'`."
                    )
                np.copyto(values, self.means_[features], where=holes)
            if self._constant is not None and (constant := self._constant[features]).any():
                values[:, constant] = 0 * values[:, constant] + self.means_[features[constant]]  # NaN stays
            if self.standardize:
                values -= self.means_[features]
                values /= self.scales_[features]
            Z[:, features] = values
        return Z

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The features' names: a column's own, or `column=level`. `input_features` can name an array's columns."""
        check_is_fitted(self)
        columns = self._columns()
        shown = columns if input_features is None else list(map(str, input_features))
        if len(shown) != len(columns):
            raise ValueError(f"input_features should have length equal to {len(columns)}, got {len(shown)}.")
        if shown != columns and columns != self._numbered():
            raise ValueError("input_features is not equal to feature_names_in_.")
        names = []
        for column, name in zip(columns, shown, strict=True):
            if column in self.levels_:
                names += [f"{name}={level}" for level in self.levels_[column]]
            else:
                names.append(name)
        return np.array(names, dtype=object)

    def budget(self, factors: ByName | None = None, tolerances: ByName | None = None) -> Array | None:
        """An estimator's `budget` for the output of `transform`, from one of two descriptions by column name.

        `factors` multiply the radius, and a column that they leave out gets 1. `tolerances` are in each column's own
        units, so that gamma counts tolerances, and a column that they leave out is exact. With neither it is None.
        """
        check_is_fitted(self)
        columns = self._columns()
        factors, tolerances = (None if given is None else dict(given) for given in (factors, tolerances))
        if tolerances:
            if factors:
                raise ValueError("Give factors or tolerances, not both.")
            given = by_column(tolerances, columns, "tolerance")
            if categorical := [name for name in given if given[name] and name in self.levels_]:
                raise ValueError(f"`tolerance` names {listing(categorical)}, whose categories have no units.")
            radii = np.array([given.get(name, 0.0) for name in columns])[self._sources()]
            return radii / self.scales_ if self.standardize else radii
        given = by_column(factors or {}, columns, "budget")
        return np.array([given.get(name, 1.0) for name in columns])[self._sources()] if given else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "refuse"
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        return tags

    def _adapt(self, conventions: Conventions, coef: Array | None) -> None:
        """Become the first step of a model of a file. A linear one has the scaling folded into its `coef`."""
        self._conventions = conventions
        if coef is not None:  # 0 for a constant feature, unless bounds or an ellipsoid want its new values to count
            self.standardize, self._constant, self._needed = False, None, coef != 0

    def _learn_columns(self, frame: pd.DataFrame) -> None:
        names = header_of(frame)
        alleles = frame.attrs.get("alleles", {})
        typed = [place for place, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
        categorical = sorted({*typed, *names.require(self.categorical)})
        codes = MissingCodes.of(self.na_values)
        self.levels_ = {
            names.names[j]: list(checked_categories(frame.iloc[:, j], codes).categories) for j in categorical
        }
        self.alleles_ = {name: alleles[name] for name in names.names if name in alleles and name not in self.levels_}
        self.feature_names_in_ = np.array(names.names, dtype=object)
        self.n_features_in_ = len(names.names)
        self._needed = None
        self._conventions = NO_CONVENTIONS

    def _check_size(self, n_rows: int) -> None:
        """Levels can make far more features than a reader counted."""
        n_features = len(self._sources())
        if n_features == self.n_features_in_:
            return
        try:
            check_size(n_rows, n_rows * n_features, single=n_rows * len(self.alleles_) >= SINGLE_PRECISION_FROM)
        except TooLargeError as error:
            widest = max(self.levels_, key=lambda name: len(self.levels_[name]))
            count = len(self.levels_[widest])
            raise TooLargeError(f"The column {widest!r} has {count:,} levels, and each is a feature. {error}") from None

    def _columns(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [])) or self._numbered()

    def _numbered(self) -> list[str]:
        """The names that an array's columns get."""
        return [f"x{j}" for j in range(self.n_features_in_)]

    def _sources(self) -> Indices:
        """The position of each feature's column."""
        widths = [len(self.levels_[name]) if name in self.levels_ else 1 for name in self._columns()]
        return np.repeat(np.arange(self.n_features_in_), widths)

    def _variants(self) -> Mask:
        """Which columns hold genotypes."""
        return np.array([name in self.alleles_ for name in self._columns()])

    def _unnamed(self, X: Any) -> pd.DataFrame:
        """An array must pass scikit-learn's checks. Lists keep each cell's own type."""
        if isinstance(X, list | tuple | dict | pd.Series) and not sparse.issparse(X):
            return pd.DataFrame(X)
        complete = self.missing == "refuse"
        return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=complete, ensure_min_samples=0))

    def _named(self, X: Any) -> pd.DataFrame:
        """X with the names to look for. Where either side has none, columns are taken in order."""
        frame = named_frame(X)
        if frame is not None and hasattr(self, "feature_names_in_"):
            # After a fit to an array, a polars frame with names of its own is an array too.
            as_array = frame is not X and self._columns() == self._numbered() and "x0" not in frame
            if not as_array:
                return frame
        if frame is None:
            frame = self._unnamed(X)
        if frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but Preprocessor is expecting {self.n_features_in_} features as "
                "input. With no column names to match, it takes them in order. Use DataFrames to match them by name."
            )
        if frame is X:
            note(f"The model has no column names, so it takes these in order: {listing(list(frame.columns))}.")
            return frame.set_axis(list(map(str, frame.columns)), axis=1)
        return frame.set_axis(self._columns(), axis=1)

    def _blocks(self, frame: pd.DataFrame, *, fitted: bool) -> Iterator[Block]:
        """All the features, a few at a time. Once `fitted`, missing values are refused or noted."""
        check_choice("missing", self.missing, POLICIES)
        check_choice("unseen_levels", self.unseen_levels, ("refuse", "mean"))
        columns = np.array(self._columns() if hasattr(self, "feature_names_in_") else frame.columns, dtype=object)
        firsts = np.unique(self._sources(), return_index=True)[1]  # each column's first feature
        variant = self._variants()
        if variant.any():
            yield from self._calls(frame, firsts[variant], fitted)
        if not variant.all():
            yield from self._others(frame, columns[~variant], firsts[~variant], fitted)

    def _calls(self, frame: pd.DataFrame, features: Indices, fitted: bool) -> Iterator[Block]:
        needed = np.ones(len(features), dtype=bool) if self._needed is None else self._needed[features]
        places, flipped = match_variants(frame, self.alleles_, needed, fill=self.missing == "mean")
        usable = places >= 0
        n_missing = 0
        for batch in _batches(len(frame), len(features)):
            values = np.full((len(frame), len(features[batch])), np.nan, order="F")
            values[:, usable[batch]] = frame.iloc[:, places[batch][usable[batch]]].to_numpy()
            values[:, flipped[batch]] = 2 - values[:, flipped[batch]]
            if fitted:
                n_missing += int(np.isnan(values).sum(axis=0) @ (usable[batch] | needed[batch]))
            yield features[batch], values
        note_missing_calls(n_missing, len(frame) * len(features))

    def _others(self, frame: pd.DataFrame, columns: np.ndarray, firsts: Indices, fitted: bool) -> Iterator[Block]:
        exact = self._conventions.exact_names
        if None in map(header_of(frame, exact).find, columns):
            frame, _ = labels_as_columns(frame)
        table = frame.iloc[:, header_of(frame, exact).require(columns.tolist())]
        numeric = np.array([name not in self.levels_ for name in columns])
        floats = as_numbers(table.loc[:, numeric], MissingCodes.of(self.na_values), conventions=self._conventions)
        holes = np.empty(table.shape, dtype=bool)
        holes[:, numeric] = floats.isna()
        for batch in _batches(*floats.shape):
            yield firsts[numeric][batch], floats.iloc[:, batch].to_numpy(dtype=float, copy=True)
        for j in np.flatnonzero(~numeric).tolist():
            features = firsts[j] + np.arange(len(self.levels_[columns[j]]))
            shares = self.means_[features] if fitted else np.ones(len(features))
            rows = self._level_codes(table.iloc[:, j], columns[j], shares > 0)
            holes[:, j] = rows == NO_LEVEL
            values = (rows[:, None] == np.arange(len(features))).astype(float)
            values[rows == UNSEEN], values[rows == NO_LEVEL] = shares, np.nan
            yield features, values
        if fitted:
            usable_rows(pd.DataFrame(holes, table.index, table.columns, copy=False), self.missing)

    def _level_codes(self, column: pd.Series, name: str, seen: Mask) -> Indices:
        """A level is unseen if it had no share of the training rows: the fit then says nothing about its effect."""
        levels = self.levels_[name]
        find = partial(level_codes, column, levels, missing=MissingCodes.of(self.na_values))
        if self.unseen_levels == "mean":
            return find(seen, allow_unseen=True)
        if seen.all() or Names(self.categorical).find(name) is not None:
            return find(seen, allow_unseen=False)
        # The dtype category declared these levels, which lets a fold of the rows lack some.
        rows = find(np.ones_like(seen), allow_unseen=False)
        empty = np.isin(rows, np.flatnonzero(~seen))
        if empty.any():
            message = f"No training row had the level {levels[rows[empty][0]]!r} of {name!r}. It gets the mean effect."
            warnings.warn(message, stacklevel=2)
        return np.where(empty, UNSEEN, rows)


def _batches(n_rows: int, n_columns: int) -> Iterator[slice]:
    width = max(1, _BLOCK // max(1, n_rows))
    return (slice(start, start + width) for start in range(0, n_columns, width))
