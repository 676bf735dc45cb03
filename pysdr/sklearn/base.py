"""What the estimators share: from scikit-learn's X, y and sample_weight to a call of `sdr`."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
)
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .. import checks
from ..api import sdr
from ..design.frames import Frame, as_series, is_table
from ..errors import SDRError, SDRWarning
from ..numerics.arrays import Array
from ..results.results import SDRResults
from .parameters import EVERY_OPTION, OPTIONS

# sdr() takes no fewer, but scikit-learn's checks expect its own words for the refusal.
_LEAST_ROWS = 4
# Equal weights for the correlations and the identity: safe, where a fit without any would fail.
_WIDE_RIDGE = 1.0


class Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "results_")

    def _training(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, Array, Array]:
        # If this fit is refused, an earlier one must not answer for the new columns.
        if hasattr(self, "results_"):
            del self.results_
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        checks.choice("handle_unknown", self.handle_unknown, ("warn", "error"))
        frame = self._frame(X, reset=True)
        y = check_array(as_series(y), ensure_2d=False, dtype=None, input_name="y", estimator=self)
        check_consistent_length(frame, y)
        weights = _check_sample_weight(sample_weight, frame, ensure_non_negative=True)
        self._levels = {name: _level_weights(frame[name], weights) for name in _factors(frame)}
        return frame, y, weights

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """A frame with factors keeps its columns' types. Anything else becomes numbers."""
        if is_table(X):
            X = Frame(X).to_pandas()
        if isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes)):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if X.isna().any(axis=None):
                gaps = checks.listing(X.columns[X.isna().any()])
                raise SDRError(f"X has missing values (NaN) in {gaps}. Impute or drop them first.")
            frame = X.reset_index(drop=True).infer_objects()
        else:
            least = _LEAST_ROWS if reset else 1
            frame = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype=float, ensure_min_samples=least)
            )
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(frame.shape[1])])
        return frame.set_axis(names, axis=1)

    def _new_rows(self, X: Any) -> pd.DataFrame:
        """A rare level is often absent from a training fold."""
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        if self.handle_unknown != "warn":
            return frame
        for name, counts in self._levels.items():
            is_known = frame[name].isin(counts.index)
            if not is_known.all():
                message = (
                    f"{name} has levels that the fit never saw, which are taken for its commonest, "
                    f"{counts.idxmax()!r}. To refuse them, give handle_unknown='error'."
                )
                warnings.warn(message, SDRWarning, stacklevel=3)
                frame[name] = frame[name].astype(object).where(is_known, counts.idxmax())
        return frame

    def _fit(
        self, frame: pd.DataFrame, responses: pd.DataFrame, weights: Array, least_d: int
    ) -> None:
        responses = responses.add_prefix("y")
        while frame.columns.isin(responses.columns).any():
            responses = responses.add_suffix("_")
        formula = " + ".join(responses) + " ~ ."
        options = self._options(frame, weights)
        data = frame.join(responses)
        results = sdr(formula, data, self.method, d=self.d, **options)
        if results.d < least_d:
            results = sdr(formula, data, self.method, d=least_d, **options)
        model = results._fit.model
        self.results_: SDRResults = results
        self.columns_ = np.array([column.name for column in model.design.columns], object)
        self.components_ = np.zeros((results.d, len(self.columns_)))
        self.components_[:, model.active] = results.directions.T

    def _options(self, frame: pd.DataFrame, weights: Array) -> dict[str, Any]:
        options = {name: x for name in EVERY_OPTION if (x := getattr(self, name)) is not None}
        own = OPTIONS[checks.choice("method", self.method, OPTIONS)]
        # As with SVC's kernels, a search over methods may set options that only some of them have.
        for name in [name for name in options if name not in own]:
            owners = checks.listing(repr(one) for one in OPTIONS if name in OPTIONS[one])
            given = f"{name}={options.pop(name)!r}"
            message = f"method={self.method!r} ignores {given}, which is for {owners}."
            warnings.warn(message, SDRWarning, stacklevel=4)
        if "ridge" in own and "slices" in own and _is_wide(frame[weights > 0]):
            options.setdefault("ridge", _WIDE_RIDGE)
        if (weights != 1).any():
            options["weights" if are_whole(weights) else "sampling_weights"] = weights
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        return options | {"transform": self.marginal, "missing": "raise", "rng": seed}

    def _predicted(self, predict: Callable[[SDRResults, pd.DataFrame], Any], X: Any) -> Array:
        """Some held-out rows lie beyond the fitted range in most folds, so that is no news."""
        frame = self._new_rows(X)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* beyond the fitted range", SDRWarning)
            return predict(self.results_, frame).to_numpy(float, copy=True)


def _factors(frame: pd.DataFrame) -> list[str]:
    return [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU"]


def _level_weights(factor: pd.Series, weights: Array) -> pd.Series:
    """The total weight of each level that has any."""
    totals = pd.Series(weights).groupby(factor.array, observed=True).sum()
    return totals[totals > 0]


def are_whole(values: Array) -> bool:
    return bool((values == np.round(values)).all())


def _is_wide(frame: pd.DataFrame) -> bool:
    """Whether there are too few distinct rows to whiten. The first column is a quick check."""
    most = frame.shape[1] + 1
    return frame.iloc[:, 0].nunique() <= most and len(frame.drop_duplicates()) <= most


def as_classes(y: Any) -> Any:
    """Two classes become 0 and 1, which every method takes."""
    labels = pd.Categorical(y)
    return labels.codes if len(labels.categories) <= 2 else labels
