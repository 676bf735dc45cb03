"""Rows with a predictor far beyond all its other values, such as 9999 for a missing one.

They would hold nearly all of that predictor's variance, and hide its effect in the other rows.
Choosing rows by their predictors biases no direction and no test, so the model leaves them out.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import independent
from ..sample.sample import Sample, Source

# A stray value is this many times as far from the median as the last ordinary one. Up to about
# here the fit copes with such rows, and a lognormal predictor with a log sd of 2 has such a gap
# in under 1% of samples.
GAP = 30
# At most this share of the rows can stray in a column. The column must vary in twice as many.
_MOST_STRAYS = 0.1
# The gap is sought on a subsample of this size, which keeps rows from any far tail.
_SEARCHED_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Fences:
    """A value strays if it lies farther from its column's `centre` than its `reach`."""

    columns: Array
    centre: Array
    reach: Array

    @classmethod
    def of(cls, source: Source) -> Fences | None:
        """None if no value strays."""
        x = source.subsample(_SEARCHED_ROWS).x
        centre = np.median(x, axis=0)
        distances = np.sort(np.abs(x - centre), axis=0)
        most = int(_MOST_STRAYS * len(x))
        outer = distances[-most - 1 :]
        varies = distances[-2 * most - 1] > 0
        is_gap = (outer[1:] > GAP * outer[:-1]) & varies
        columns = np.flatnonzero(is_gap.any(axis=0))
        if not len(columns):
            return None
        last_ordinary = outer[is_gap[:, columns].argmax(axis=0), columns]
        return cls(columns, centre[columns], GAP * last_ordinary)

    def strays(self, sample: Sample) -> Array:
        """(rows,): marks those that stray in any column."""
        values = np.column_stack([sample.columns[j] for j in self.columns])
        return (np.abs(values - self.centre) > self.reach).any(axis=1)

    def kept(self, sample: Sample) -> Sample:
        return sample.take(np.flatnonzero(~self.strays(sample)), compact=False)

    def kept_weights(self, sample: Sample) -> Array:
        return sample.counts * ~self.strays(sample)

    def moments(self, source: Source) -> tuple[Array, Array] | None:
        """The mean and the covariance of the predictors in the other rows.

        None if those would lose a column, such as one that marks the missing values.
        """
        origin = source.location[0].copy()
        origin[self.columns] = self.centre
        (sums,) = source.total(partial(self._products, origin))
        if not independent(sums).all():
            return None
        shift = sums[0, 1:] / sums[0, 0]
        return origin + shift, sums[1:, 1:] / sums[0, 0] - np.outer(shift, shift)

    def _products(self, origin: Array, sample: Sample) -> list[Array]:
        stacked = np.column_stack([np.ones(len(sample)), sample.x - origin])
        return [(stacked.T * self.kept_weights(sample)) @ stacked]

    def count(self, source: Source) -> int:
        """The number of observations that stray."""
        return round(source.total(lambda part: [part.frequencies @ self.strays(part)])[0].item())
