"""The reduced predictors, as a step of a pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)

from .. import checks
from ..numerics.arrays import Array
from ..results.results import SDRResults
from .base import Estimator, are_whole, as_classes
from .parameters import TransformerParameters

# Whole numbers are taken for classes if they are this few, with this many rows to each on average.
_MOST_CODES = 20
_ROWS_PER_CODE = 5


class SDR(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TransformerParameters, Estimator):
    """Reduce the predictors to the few linear combinations that the target depends on.

    X holds numbers, or is a frame whose text and categorical columns are factors.

    Parameters
    ----------
    method : str
        As in `pysdr.sdr`.
    d : int, optional
        The number of output columns. By default it is chosen from the data, and is at least 1.
    **options
        Any of the method's, as in `pysdr.sdr`. With no more distinct rows than columns,
        a sliced method's `ridge` defaults to 1.
    marginal : str, optional
        `transform` of `pysdr.sdr`, whose name a transformer needs for itself.
    handle_unknown : {"warn", "error"}
        A level that the fit never saw is taken for the commonest, with a warning, or refused.
    target_type : {"auto", "classes", "numbers"}
        "auto" takes text for classes, and so up to 20 distinct whole numbers with five rows or
        more to each on average, unless `family` is given. It is the same for every method.
    random_state : int, RandomState or None
        `rng` of `pysdr.sdr`.

    Attributes
    ----------
    components_ : array (d, columns)
        The directions, with zeros for any column that was set aside.
    columns_ : array (columns,)
        The features' names, with a factor's dummy variables in its place.
    results_ : SDRResults
        The whole fit, with its tests and plots. Its predictors are called x0, x1, ...
        unless X had column names.

    Examples
    --------
    >>> from pysdr import datasets
    >>> mussels = datasets.load_mussels()
    >>> SDR("sir", d=1).fit_transform(mussels[["L", "S", "W"]], mussels["M"]).shape
    (82, 1)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array or DataFrame (n_samples, n_features)
            The predictors.
        y : array (n_samples,) or (n_samples, n_targets)
            The target.
        sample_weight : array (n_samples,), optional
            Whole numbers are frequencies, and others survey weights.

        Returns
        -------
        self

        Examples
        --------
        >>> from pysdr import datasets
        >>> ais = datasets.load_ais()
        >>> X = ais[["Ht", "Wt", "SSF"]]
        >>> SDR(d=1).fit(X, ais["LBM"]).components_.shape
        (1, 3)
        """
        frame, y, weights = self._training(X, y, sample_weight)
        checks.choice("target_type", self.target_type, ("auto", "classes", "numbers"))
        responses = pd.DataFrame(y).infer_objects()
        for j, column in responses.items():
            if self._is_classes(column, weights):
                responses[j] = as_classes(column.to_numpy())
            else:
                responses[j] = column.astype(float)
        self._fit(frame, responses, weights, least_d=1)
        self._n_features_out = self.results_.d
        return self

    def _is_classes(self, y: pd.Series, weights: Array) -> bool:
        if self.target_type != "auto":
            return self.target_type == "classes"
        if y.dtype.kind not in "iuf":
            return True
        values = y[weights > 0].unique()
        n = weights.sum() if are_whole(weights) else np.count_nonzero(weights)
        are_few = len(values) <= min(_MOST_CODES, n / _ROWS_PER_CODE)
        return self.family is None and bool(are_few) and are_whole(values)

    def transform(self, X: Any) -> Array:
        """The reduced predictors.

        Parameters
        ----------
        X : array or DataFrame (n_samples, n_features)
            New rows, with the columns of the fit.

        Returns
        -------
        array (n_samples, d)

        Examples
        --------
        >>> from pysdr import datasets
        >>> ais = datasets.load_ais()
        >>> X = ais[["Ht", "Wt", "SSF"]]
        >>> SDR(d=1).fit(X, ais["LBM"]).transform(X).shape
        (202, 1)
        """
        return self._predicted(SDRResults.reduce, X)
