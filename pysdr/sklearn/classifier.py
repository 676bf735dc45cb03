"""The estimator that predicts classes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    ClassifierMixin,
)
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..design.frames import as_series
from ..errors import SDRError
from ..numerics.arrays import Array
from ..results.results import SDRResults
from .base import Estimator, as_classes
from .parameters import Parameters


class SDRClassifier(ClassifierMixin, Parameters, Estimator):
    """Predict classes by smooth functions of a few linear combinations of the predictors.

    Its parameters and attributes are those of `SDR`, with `classes_` and without `target_type`.
    With `family="ordinal"`, y holds numbers or is an ordered Categorical.

    Examples
    --------
    >>> from pysdr import datasets
    >>> ais = datasets.load_ais()
    >>> model = SDRClassifier().fit(ais[["Ht", "Wt", "Bfat"]], ais["Sex"])
    >>> model.predict(ais[["Ht", "Wt", "Bfat"]].tail(1)).tolist()
    ['m']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the directions, and the log odds as smooth functions of them.

        Parameters
        ----------
        X : array or DataFrame (n_samples, n_features)
            The predictors.
        y : array (n_samples,)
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
        >>> SDRClassifier(d=1).fit(X, ais["Sex"]).classes_.tolist()
        ['f', 'm']
        """
        dtype = getattr(as_series(y), "dtype", None)
        frame, y, weights = self._training(X, y, sample_weight)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        seen = pd.Index(np.unique(y[weights > 0]))
        if len(seen) < 2:
            raise SDRError("y has only one class, in the rows that have any weight.")
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            seen = dtype.categories[dtype.categories.isin(seen)]
        elif self.family == "ordinal" and y.dtype.kind in "OUS":
            raise SDRError("family='ordinal' needs an order. Give y as an ordered Categorical.")
        self._seen = pd.Index(self.classes_).get_indexer(seen)
        labels = pd.Categorical.from_codes(seen.get_indexer(y).clip(0), seen)
        self._fit(frame, pd.DataFrame({0: as_classes(labels)}), weights, least_d=0)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`.

        Parameters
        ----------
        X : array or DataFrame (n_samples, n_features)
            New rows, with the columns of the fit.

        Returns
        -------
        array (n_samples, n_classes)

        Examples
        --------
        >>> from pysdr import datasets
        >>> ais = datasets.load_ais()
        >>> X = ais[["Ht", "Wt", "SSF"]]
        >>> SDRClassifier(d=1).fit(X, ais["Sex"]).predict_proba(X).shape
        (202, 2)
        """
        chances = self._predicted(SDRResults.predict_proba, X)
        every = np.zeros((len(chances), len(self.classes_)))
        every[:, self._seen] = chances
        return every

    def predict(self, X: Any) -> Array:
        """The likeliest class.

        Parameters
        ----------
        X : array or DataFrame (n_samples, n_features)
            New rows, with the columns of the fit.

        Returns
        -------
        array (n_samples,)

        Examples
        --------
        >>> from pysdr import datasets
        >>> ais = datasets.load_ais()
        >>> X = ais[["Ht", "Wt", "SSF"]]
        >>> SDRClassifier(d=1).fit(X, ais["Sex"]).predict(X[:1]).tolist()
        ['f']
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
