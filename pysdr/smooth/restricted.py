"""The mean of a survival time that is cut off at a horizon, which the follow-up does fix."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array
from ..numerics.empirical import kaplan_meier
from ..sample.sample import Sample
from .outcomes import Survival

# The survival curve is summed over so many equal spans of time.
_SPANS = 32


@dataclass(frozen=True, eq=False)
class RestrictedMean:
    """`uncensored` is the chance of being followed beyond each of the `times`."""

    horizon: float
    times: Array
    uncensored: Array

    @classmethod
    def of(cls, rows: Sample, horizon: float) -> RestrictedMean:
        assert rows.events is not None
        # An event comes before any censoring at the same time.
        times = np.where(rows.events, np.nextafter(rows.y[:, 0], -np.inf), rows.y[:, 0])
        followed, chances = kaplan_meier(times, ~rows.events, rows.counts)
        changes = np.flatnonzero(np.diff(chances) < 0) + 1
        return cls(horizon, followed[changes], np.r_[1, chances[changes]])

    @property
    def _edges(self) -> Array:
        return np.linspace(0, self.horizon, _SPANS + 1)

    def _curves(self, outcome: Survival, eta: Array) -> Array:
        """(spans, rows): at the middle of each."""
        return outcome.survival(eta, self._edges[1:] - self.horizon / _SPANS / 2)

    def expected(self, outcome: Survival, eta: Array) -> Array:
        return self.horizon * self._curves(outcome, eta).mean(axis=0)

    def _weights(self, times: Array) -> Array:
        """One over the chance of being followed up to each time."""
        return 1 / self.uncensored[np.searchsorted(self.times, times)]

    def observed(self, outcome: Survival, eta: Array, rows: Sample) -> Array:
        """What stands for each row's restricted time. Its mean is right if the model is, or else
        if censoring is unrelated to the predictors (Rubin and van der Laan 2007)."""
        assert rows.events is not None
        edges = self._edges
        curves = self._curves(outcome, eta) + 1e-12
        # The mean restricted time of those who reach the middle of each span.
        ahead = (np.cumsum(curves[::-1], axis=0)[::-1] - curves / 2) / curves
        given_middle = edges[:-1, None] + edges[1] * (0.5 + ahead)
        times = np.minimum(rows.y[:, 0], self.horizon)
        span = np.searchsorted(edges[1:-1], times, "right")
        is_known = rows.events | (times == self.horizon)
        values = np.where(is_known, times, given_middle[span, np.arange(len(times))])
        weights = self._weights(times)
        rises = np.diff(np.minimum(self._weights(edges)[:, None], weights), axis=0)
        return values * weights - (given_middle * rises).sum(axis=0)
