"""The estimator that predicts numbers."""

from typing import Any, Self

import pandas as pd
from sklearn.base import (
    RegressorMixin,
)

from ..errors import SDRError
from ..numerics.arrays import Array
from ..results.results import SDRResults
from .base import Estimator
from .parameters import Parameters


class SDRRegressor(RegressorMixin, Parameters, Estimator):
    """Predict numbers by a smooth function of a few linear combinations of the predictors.

    Its parameters and attributes are those of `SDR`, without `target_type`. It may choose d = 0,
    and then predicts the mean.

    Examples
    --------
    >>> from pysdr import datasets
    >>> ais = datasets.load_ais()
    >>> X = ais[["Ht", "Wt", "SSF", "Sex"]]
    >>> SDRRegressor().fit(X, ais["LBM"]).score(X, ais["LBM"]) > 0.98
    True
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the directions, and a smooth function of them.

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
        >>> SDRRegressor(d=1).fit(X, ais["LBM"]).results_.nobs
        202
        """
        if self.family == "classes":
            raise SDRError("family='classes' predicts no number. Use SDRClassifier.")
        frame, y, weights = self._training(X, y, sample_weight)
        self._fit(frame, pd.DataFrame(y.astype(float)), weights, least_d=0)
        self._target_shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> Array:
        """The mean of the target.

        Parameters
        ----------
        X : array or DataFrame (n_samples, n_features)
            New rows, with the columns of the fit.

        Returns
        -------
        array (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> from pysdr import datasets
        >>> ais = datasets.load_ais()
        >>> X = ais[["Ht", "Wt", "SSF"]]
        >>> SDRRegressor(d=1).fit(X, ais["LBM"]).predict(X).shape
        (202,)
        """
        return self._predicted(SDRResults.predict, X).reshape(-1, *self._target_shape)
