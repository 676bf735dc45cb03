"""The distribution of a new response, given the values of its family's smooth functions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
lazy from scipy.stats import nbinom

from ..numerics.arrays import Array
from .families import Categorical, Censored, Continuous, Count
from .residuals import Residuals


class Outcome(ABC):
    """`eta` is (functions, rows)."""

    @abstractmethod
    def expected(self, eta: Array) -> Array:
        """(rows,): the mean; for a survival time, whose mean the data seldom fix, the median."""

    @abstractmethod
    def quantiles(self, eta: Array, levels: Array) -> Array:
        """(levels, rows)"""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that the response can take."""

    def link(self, eta: Array) -> Array:
        """`expected`, on a scale where its estimate is nearly normal."""
        return self.expected(eta)

    def inverse_link(self, linked: Array) -> Array:
        return np.clip(linked, *self.bounds)

    @property
    def inflation(self) -> float:
        """The variance of `expected`, over what the likelihood's own mean would have."""
        return 1.0


@dataclass(frozen=True, eq=False)
class Numeric(Outcome):
    """`eta` has a third row: a least-squares estimate of the standardised mean.

    That estimate needs no model for the errors, but it is noisy if they have heavy tails or
    uneven scales. It gets the weight sqrt(`efficiency`), which at most doubles the variance.
    `shift` is the mean of the errors.
    """

    family: Continuous
    residuals: Residuals
    shift: float
    efficiency: float

    @property
    def bounds(self) -> tuple[float, float]:
        if not isinstance(self.family, Censored):
            return -np.inf, np.inf
        return self.family.floor, self.family.ceiling

    @property
    def inflation(self) -> float:
        return 2 - self.efficiency

    def model_mean(self, eta: Array) -> Array:
        """The standardised mean under the fitted location, scale and errors."""
        family = self.family
        residuals = self.residuals
        scale = family.scale(eta)
        floor, ceiling = ((bound - family.centre) / family.spread for bound in self.bounds)
        mean = eta[0] + scale * self.shift
        if np.isfinite(ceiling):
            mean = ceiling - scale * residuals.shortfall((ceiling - eta[0]) / scale)
        if np.isfinite(floor):
            mean = mean + scale * residuals.shortfall((floor - eta[0]) / scale)
        return mean

    def expected(self, eta: Array) -> Array:
        share = np.sqrt(self.efficiency)
        return self.family.decode((1 - share) * self.model_mean(eta) + share * eta[2])

    def quantiles(self, eta: Array, levels: Array) -> Array:
        errors = self.residuals.quantile(levels)[:, None]
        return self.family.decode(eta[0] + self.family.scale(eta) * errors)


@dataclass(frozen=True, eq=False)
class Survival(Outcome):
    family: Continuous
    residuals: Residuals

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, np.inf

    def expected(self, eta: Array) -> Array:
        return self.quantiles(eta, np.array([0.5]))[0]

    def quantiles(self, eta: Array, levels: Array) -> Array:
        errors = self.residuals.quantile(levels)[:, None]
        return self.family.decode(eta[0] + self.family.scale(eta) * errors)

    def link(self, eta: Array) -> Array:
        return eta[0] + self.family.scale(eta) * self.residuals.quantile(np.array(0.5))

    def inverse_link(self, linked: Array) -> Array:
        return self.family.decode(linked)

    def survival(self, eta: Array, times: Array) -> Array:
        """(times, rows): the chance of lasting beyond each time."""
        with np.errstate(divide="ignore"):
            logs = (np.log(times)[:, None] - self.family.centre) / self.family.spread
        return 1 - self.residuals.cdf((logs - eta[0]) / self.family.scale(eta))


@dataclass(frozen=True, eq=False)
class Counts(Outcome):
    family: Count

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, np.inf

    def expected(self, eta: Array) -> Array:
        return self.family.mean(eta)

    def link(self, eta: Array) -> Array:
        return eta[0]

    def inverse_link(self, linked: Array) -> Array:
        return self.family.mean(linked[None])

    def quantiles(self, eta: Array, levels: Array) -> Array:
        size = self.family.size
        return nbinom.ppf(levels[:, None], size, size / (size + self.family.mean(eta)))


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    family: Categorical

    @property
    def bounds(self) -> tuple[float, float]:
        return float(self.family.values[0]), float(self.family.values[-1])

    def expected(self, eta: Array) -> Array:
        return self.family.values @ self.family.probabilities(eta)

    def link(self, eta: Array) -> Array:
        """The log odds of the mean's place between the bounds."""
        low, high = self.bounds
        chances = self.family.probabilities(eta) + np.finfo(float).tiny
        values = self.family.values
        return np.log((values - low) @ chances) - np.log((high - values) @ chances)

    def inverse_link(self, linked: Array) -> Array:
        low, high = self.bounds
        return low + (high - low) * expit(linked)

    def quantiles(self, eta: Array, levels: Array) -> Array:
        below = np.cumsum(self.family.probabilities(eta), axis=0)[:-1]
        return self.family.values[(below < levels[:, None, None]).sum(axis=1)]
