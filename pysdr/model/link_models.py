"""Two of statsmodels' models, changed to give R's figures. Importing this imports statsmodels."""

import numpy as np
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.miscmodels.ordinal_model import OrderedModel

from ..numerics.arrays import Array


class ProportionalOdds(OrderedModel):
    """Its parameters are the thresholds themselves, where statsmodels has logs of increments."""

    def transform_threshold_params(self, params: Array) -> Array:
        return np.r_[-np.inf, params[1 - self.k_levels :], np.inf]

    def transform_reverse_threshold_params(self, params: Array) -> Array:
        return params

    def _at_limits(self, params: Array) -> tuple[Array, Array, Array, Array]:
        """The cdf at each row's two limits, and the limits' derivatives in the parameters."""
        limits = self.transform_threshold_params(params)
        marks = np.eye(self.k_levels + 1)[:, 1:-1]
        eta = self.predict(params, which="linpred", offset=self.offset)
        low, high = (self.cdf(limits[self.endog + step] - eta) for step in (0, 1))
        at_low, at_high = (np.c_[-self.exog, marks[self.endog + step]] for step in (0, 1))
        return low, high, at_low, at_high

    def score_obs(self, params: Array) -> Array:
        """In closed form: statsmodels' differences lose accuracy on columns in large units."""
        low, high, at_low, at_high = self._at_limits(params)
        return ((at_high.T * high * (1 - high) - at_low.T * low * (1 - low)) / (high - low)).T

    def score(self, params: Array) -> Array:
        return self.score_obs(params).sum(axis=0)

    def hessian(self, params: Array) -> Array:
        low, high, at_low, at_high = self._at_limits(params)
        bend_low, bend_high = (p * (1 - p) * (1 - 2 * p) / (high - low) for p in (low, high))
        scores = self.score_obs(params)
        return (
            (at_high.T * bend_high) @ at_high - (at_low.T * bend_low) @ at_low - scores.T @ scores
        )


class Cox(PHReg):
    """statsmodels' score residuals ignore Efron's ties, and are NaN before the first event."""

    def score_residuals(self, params: Array) -> Array:
        """Therneau and Grambsch (2000). Of m tied events, the k-th meets a risk set
        in which each of them has the weight 1 - k/m."""
        x = self.exog - self.exog.mean(axis=0)
        event = self.status == 1
        risk = np.exp(x @ params + (0 if self.offset is None else self.offset))
        times, when = np.unique(self.endog, return_inverse=True)

        def by_time(values: Array, at: Array) -> Array:
            totals = np.zeros((len(times), values.shape[1]))
            np.add.at(totals, at, values)
            return totals

        moments = np.c_[risk, risk[:, None] * x]
        at_risk = by_time(moments, when)[::-1].cumsum(axis=0)[::-1]
        failing = by_time(moments[event], when[event])
        steps = np.sort(when[event])
        ties = np.bincount(steps, minlength=len(times))
        gone = ((np.arange(len(steps)) - np.searchsorted(steps, steps)) / ties[steps])[:, None]
        sums = at_risk[steps] - gone * failing[steps]
        means = sums[:, 1:] / sums[:, :1]
        hazards = np.c_[np.ones(len(steps)), means] / sums[:, :1]
        exposure = by_time(hazards, steps).cumsum(axis=0)[when]
        exposure -= event[:, None] * by_time(gone * hazards, steps)[when]
        observed = x - (by_time(means, steps) / np.maximum(ties, 1)[:, None])[when]
        expected = risk[:, None] * (x * exposure[:, :1] - exposure[:, 1:])
        return event[:, None] * observed - expected
