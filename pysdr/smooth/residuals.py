"""The distribution of a numeric response's standardised errors, as the residuals show it."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array
from .errors import Errors

# The fitted errors count as this many residuals. They supply the tails beyond those observed.
_PRIOR_ROWS = 2.0
# Residuals are merged into bins of equal width on the scale of log odds, out to 1 in 20,000.
_EDGES = 1 / (1 + np.exp(-np.linspace(-10, 10, 241)))
_TURNBULL_STEPS = 60


@dataclass(frozen=True, eq=False)
class Residuals:
    """A discrete distribution, with `values` in increasing order."""

    values: Array
    masses: Array

    @classmethod
    def of(cls, residuals: Array, sides: Array, weights: Array, errors: Errors) -> Residuals:
        """A residual of side 1 is a lower bound, and one of side -1 an upper bound. Those are
        shared among the values beyond them, until that is self-consistent (Turnbull 1976)."""
        prior_values, prior_masses = errors.atoms()
        values = np.concatenate([residuals[sides == 0], prior_values])
        order = np.argsort(values, kind="stable")
        values = values[order]
        seen = np.concatenate([weights[sides == 0], _PRIOR_ROWS * prior_masses])[order] + 1e-12
        starts = np.searchsorted(values, residuals).clip(0, len(values) - 1)
        above = np.bincount(starts, weights * (sides > 0), len(values))
        below = np.bincount(np.maximum(starts - 1, 0), weights * (sides < 0), len(values))
        # Each side alone has Kaplan and Meier's closed form, which starts the iteration.
        masses = _redistributed(_redistributed(seen, above)[::-1], below[::-1])[::-1]
        for _ in range(_TURNBULL_STEPS if above.any() and below.any() else 0):
            from_above = np.cumsum(above / np.cumsum(masses[::-1])[::-1])
            from_below = np.cumsum((below / np.cumsum(masses))[::-1])[::-1]
            masses = seen + masses * (from_above + from_below)
        return cls(*_merged(values, masses / masses.sum()))

    @property
    def _levels(self) -> Array:
        return np.cumsum(self.masses) - self.masses / 2

    def quantile(self, level: Array) -> Array:
        return np.interp(level, self._levels, self.values)

    def cdf(self, value: Array) -> Array:
        return np.interp(value, self.values, self._levels, left=0, right=1)

    def shortfall(self, value: Array) -> Array:
        """E max(value - error, 0)."""
        at_values = np.cumsum(self.masses) * self.values - np.cumsum(self.masses * self.values)
        return np.interp(value, self.values, at_values) + np.maximum(value - self.values[-1], 0)


def _redistributed(seen: Array, censored: Array) -> Array:
    """Efron's redistribution to the right: `censored[i]` lies at or beyond position i."""
    at_risk = np.cumsum((seen + censored)[::-1])[::-1] - censored
    return seen * np.cumprod(1 + censored / at_risk)


def _merged(values: Array, masses: Array) -> tuple[Array, Array]:
    """The mean and the mass of the distribution between each two of the `_EDGES`."""
    levels = np.r_[0, np.cumsum(masses)]
    edges = np.r_[0, _EDGES, 1]
    partial_means = np.interp(edges, levels, np.r_[0, np.cumsum(masses * values)])
    widths = np.diff(edges)
    return np.maximum.accumulate(np.diff(partial_means) / widths), widths
