"""The likelihoods of the index model.

A family gives each row's log-likelihood as a function of `eta`, which has one row for each of
its smooth functions: a location, and perhaps the logarithm of a scale.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, gammaln, log_expit, log_softmax, logit, softmax

from ..numerics.arrays import Array
from .errors import CANDIDATES, Errors

# Tried with each candidate for the errors, round the log scale that keeps their quartiles.
_SCALE_SHIFTS = np.array([-0.3, -0.12, 0, 0.12])
# As a share of the response's spread. It keeps the likelihood of noiseless data finite.
LEAST_SCALE = 1e-5
# Tied responses can be fitted exactly in a corner of the indices, where the likelihood would grow
# without end as the scale fell. So no scale is below this share of the typical one (Hathaway 1985).
_LEAST_SCALE_SHARE = 0.03
# The negative binomial's size, from very overdispersed to nearly Poisson.
_COUNT_SIZES = np.geomspace(0.03, 3000, 21)
# exp() of anything beyond this is clipped, so that a wild trial step cannot overflow.
_LARGEST_LOG = 30.0
# The floor on a row's information in a Pearson residual, as where a class is nearly certain.
_LEAST_INFORMATION = 0.1
# Newton steps on an ordinal response's thresholds, each time that they are tuned.
_THRESHOLD_STEPS = 5
# The outer edges of the first and the last class. Infinity would give 0 times infinity.
_ENDLESS = 1e30


class Derivatives(NamedTuple):
    """By row: the score in eta, and the information diag(`diagonal`) + `sign` c c'."""

    score: Array
    diagonal: Array
    coupling: Array | None = None
    sign: float = 1.0


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """`target` is the response as `encode` returns it, and `eta` is (functions, rows)."""

    name: ClassVar[str]

    @property
    def is_scale(self) -> tuple[bool, ...]:
        """For each smooth function, whether it is a log scale rather than a location."""
        return (False,)

    @property
    def unit(self) -> float:
        """One unit of the location function, on the scale of an offset or a covariate's effect."""
        return 1.0

    def encode(self, y: Array, events: Array | None) -> Array:
        return y

    def start(self, target: Array, weights: Array) -> Array:
        """A constant eta that fits roughly."""
        return np.zeros(len(self.is_scale))

    @abstractmethod
    def log_likelihood(self, target: Array, eta: Array) -> Array: ...

    @abstractmethod
    def derivatives(self, target: Array, eta: Array) -> Derivatives: ...

    def monotone_residuals(self, target: Array, eta: Array) -> Array:
        """(locations, rows): residuals that rise with the response, asinh-transformed."""
        score, diagonal, *_ = self.derivatives(target, eta)
        locations = np.logical_not(self.is_scale)
        return np.arcsinh(
            score[locations] / np.sqrt(np.maximum(diagonal[locations], _LEAST_INFORMATION))
        )

    def tuned(self, target: Array, eta: Array, weights: Array) -> Family:
        """The family with the shape that fits best at this eta."""
        return self

    def log_jacobian(self, target: Array) -> Array | float:
        """What turns the log-likelihood of `target` into that of the response."""
        return 0.0

    @abstractmethod
    def describe(self) -> str: ...


def _coupled(score: Array, location: Array, both: Array, scale: Array) -> Derivatives:
    """From the entries of a 2 x 2 information, by its Cholesky factor."""
    root = np.sqrt(location) + 1e-150
    coupling = np.array([root, both / root])
    diagonal = np.array([np.zeros(len(root)), np.maximum(scale - coupling[1] ** 2, 0)])
    return Derivatives(score, diagonal, coupling)


def bounded_exp(eta: Array) -> Array:
    return np.exp(np.minimum(np.maximum(eta, -_LARGEST_LOG), _LARGEST_LOG))


@dataclass(frozen=True, eq=False)
class Continuous(Family):
    """(y - centre) / spread = location + scale * error."""

    centre: float
    spread: float
    errors: Errors = field(default_factory=Errors)
    least_scale: float = LEAST_SCALE

    name = "continuous"

    @property
    def is_scale(self) -> tuple[bool, ...]:
        return (False, True)

    @property
    def unit(self) -> float:
        return self.spread

    def encode(self, y: Array, events: Array | None) -> Array:
        return (y - self.centre) / self.spread

    def decode(self, standardised: Array) -> Array:
        return self.centre + self.spread * standardised

    def scale(self, eta: Array) -> Array:
        return bounded_exp(eta[1]) + self.least_scale

    def residuals(self, target: Array, eta: Array) -> tuple[Array, Array]:
        """Each standardised residual, and its side: 1 if the truth is above it, -1 if below."""
        return (target - eta[0]) / self.scale(eta), np.zeros(len(target))

    def monotone_residuals(self, target: Array, eta: Array) -> Array:
        return np.arcsinh(self.residuals(target, eta)[0])[None]

    def _log_density(self, target: Array, location: Array, scale: Array, errors: Errors) -> Array:
        return errors.log_density((target - location) / scale) - np.log(scale)

    def log_likelihood(self, target: Array, eta: Array) -> Array:
        return self._log_density(target, eta[0], self.scale(eta), self.errors)

    def derivatives(self, target: Array, eta: Array) -> Derivatives:
        scale = self.scale(eta)
        residual = (target - eta[0]) / scale
        psi = self.errors.weight(residual) * residual
        score = np.array([psi / scale, (psi * residual - 1) * (1 - self.least_scale / scale)])
        diagonal = np.empty_like(score)
        diagonal[0] = self.errors.expectations.location / (scale * scale)
        diagonal[1] = self.errors.expectations.scale
        return Derivatives(score, diagonal)

    def tuned(self, target: Array, eta: Array, weights: Array) -> Family:
        quartile = self.scale(eta) * self.errors.expectations.quartile
        quartiles = np.exp(_SCALE_SHIFTS)[:, None] * quartile

        def fit(errors: Errors) -> float:
            scales = quartiles / errors.expectations.quartile
            return (self._log_density(target, eta[0], scales, errors) @ weights).max()

        typical = np.exp(np.log(self.scale(eta)) @ weights / weights.sum())
        least_scale = max(_LEAST_SCALE_SHARE * typical, LEAST_SCALE)
        return replace(self, errors=max(CANDIDATES, key=fit), least_scale=least_scale)

    def log_jacobian(self, target: Array) -> Array | float:
        return -np.log(self.spread)

    def describe(self) -> str:
        return f"continuous, with {self.errors.describe()}"


@dataclass(frozen=True, eq=False)
class Censored(Continuous):
    """A continuous response that is seen only between `floor` and `ceiling`, or, if it is a
    `survival` time, whose logarithm is seen only until the row is censored."""

    floor: float = -np.inf
    ceiling: float = np.inf
    survival: bool = False

    name = "censored"

    def encode(self, y: Array, events: Array | None) -> Array:
        """(2, rows): the standardised value, and the side on which the truth lies."""
        if events is None:
            side = 1.0 * (y >= self.ceiling) - (y <= self.floor)
            return np.array([super().encode(y, None), side])
        # A time of zero is known only to be shorter than the others.
        side = np.where(events, -1.0 * (y < self.floor), 1.0)
        return np.array([super().encode(np.log(np.maximum(y, self.floor)), None), side])

    def decode(self, standardised: Array) -> Array:
        latent = super().decode(standardised)
        if self.survival:
            return np.exp(np.minimum(latent, np.log(np.finfo(float).max)))
        return np.clip(latent, self.floor, self.ceiling)

    def residuals(self, target: Array, eta: Array) -> tuple[Array, Array]:
        return (target[0] - eta[0]) / self.scale(eta), target[1]

    def _log_density(self, target: Array, location: Array, scale: Array, errors: Errors) -> Array:
        value, side = target
        residual = (value - location) / scale
        found = errors.log_density(residual) - np.log(scale)
        censored = np.flatnonzero(side)
        found[..., censored] = errors.log_tail(side[censored] * residual[..., censored])
        return found

    def derivatives(self, target: Array, eta: Array) -> Derivatives:
        """The information needs the censoring times of all rows, which are not known. Instead
        each row gets a curvature that is positive, and has about the right mean."""
        errors = self.errors
        scale = self.scale(eta)
        residual, side = self.residuals(target, eta)
        expected = errors.expectations
        weight = errors.weight(residual)
        psi = weight * residual
        in_location = weight * weight * (expected.location / expected.squared_weight)
        in_scale = in_location * residual**2
        in_scale += expected.scale - expected.location**2 / expected.squared_weight
        in_both = np.zeros(len(side))

        censored = np.flatnonzero(side)
        bound = residual[censored]
        beyond = side[censored] * bound
        hazard = np.exp(errors.log_density(beyond) - errors.log_tail(beyond))
        curvature = np.maximum(hazard * (hazard - side[censored] * psi[censored]), 1e-12)
        psi[censored] = side[censored] * hazard
        in_location[censored] = curvature
        # Observed rows' scores balance the censored ones', which so carry the whole cross term.
        in_both[censored] = curvature * bound - psi[censored]
        in_scale[censored] = curvature * bound**2 + np.minimum(hazard**2, 1)
        most = np.sqrt(in_location * in_scale)

        in_log_scale = (psi * residual - (side == 0)) * (1 - self.least_scale / scale)
        score = np.array([psi / scale, in_log_scale])
        return _coupled(score, in_location / scale**2, in_both.clip(-most, most) / scale, in_scale)

    def log_jacobian(self, target: Array) -> Array | float:
        log_time = super().decode(target[0]) if self.survival else 0.0
        return -(np.log(self.spread) + log_time) * (target[1] == 0)

    def describe(self) -> str:
        errors = f"with {self.errors.describe()}"
        if self.survival:
            return f"censored survival times, {errors} in log time"
        bounds = [("a floor", self.floor), ("a ceiling", self.ceiling)]
        named = " and ".join(f"{name} of {at:g}" for name, at in bounds if np.isfinite(at))
        return f"censored at {named}, {errors}"


@dataclass(frozen=True, eq=False)
class Count(Family):
    """Negative binomial, with log mean eta and variance mean + mean² / `size`."""

    size: float = 4.0

    name = "count"

    def start(self, target: Array, weights: Array) -> Array:
        return np.log([target @ weights / weights.sum()])

    def mean(self, eta: Array) -> Array:
        return bounded_exp(eta[0])

    def log_likelihood(self, target: Array, eta: Array) -> Array:
        ratio = self.mean(eta) / self.size
        ways = gammaln(target + self.size) - gammaln(self.size) - gammaln(target + 1)
        return ways + target * np.log(ratio) - (target + self.size) * np.log1p(ratio)

    def derivatives(self, target: Array, eta: Array) -> Derivatives:
        mean = self.mean(eta)[None]
        dispersion = 1 + mean / self.size
        return Derivatives((target - mean) / dispersion, mean / dispersion)

    def tuned(self, target: Array, eta: Array, weights: Array) -> Family:
        families = [replace(self, size=size) for size in _COUNT_SIZES.tolist()]
        return max(families, key=lambda family: family.log_likelihood(target, eta) @ weights)

    def describe(self) -> str:
        return f"count, negative binomial of size {self.size:.3g}"


@dataclass(frozen=True, eq=False)
class Categorical(Family):
    """A response with few outcomes. `values` holds the number that each stands for, and `cuts`
    the least response of each outcome after the first."""

    values: Array
    cuts: Array

    def encode(self, y: Array, events: Array | None) -> Array:
        return np.searchsorted(self.cuts, y, side="right")

    @abstractmethod
    def probabilities(self, eta: Array) -> Array:
        """(outcomes, rows)"""


@dataclass(frozen=True, eq=False)
class Binary(Categorical):
    """eta is the log odds of the second class."""

    name = "classes"

    def start(self, target: Array, weights: Array) -> Array:
        return logit([(target @ weights + 0.5) / (weights.sum() + 1)])

    def probabilities(self, eta: Array) -> Array:
        return expit([-eta[0], eta[0]])

    def log_likelihood(self, target: Array, eta: Array) -> Array:
        return -np.logaddexp(0, (1 - 2 * target) * eta[0])

    def derivatives(self, target: Array, eta: Array) -> Derivatives:
        chance = expit(eta)
        return Derivatives(target - chance, chance * (1 - chance))

    def describe(self) -> str:
        return "classes, two, by their log odds"


@dataclass(frozen=True, eq=False)
class Multinomial(Categorical):
    """Every class has a function, so that none is a baseline. The penalty fixes their sum."""

    name = "classes"

    @property
    def is_scale(self) -> tuple[bool, ...]:
        return (False,) * len(self.values)

    def start(self, target: Array, weights: Array) -> Array:
        logs = np.log(np.bincount(target, weights, len(self.values)) + 0.5)
        return logs - logs.mean()

    def probabilities(self, eta: Array) -> Array:
        return softmax(eta, axis=0)

    def log_likelihood(self, target: Array, eta: Array) -> Array:
        return log_softmax(eta, axis=0)[target, np.arange(len(target))]

    def derivatives(self, target: Array, eta: Array) -> Derivatives:
        chances = self.probabilities(eta)
        member = np.arange(len(eta))[:, None] == target
        return Derivatives(member - chances, chances, chances, sign=-1.0)

    def describe(self) -> str:
        return f"classes, {len(self.values)}, multinomial"


def _gap_factor(lower: Array, upper: Array) -> Array:
    return np.maximum(-np.expm1(lower - upper), np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Ordinal(Categorical):
    """A latent location + scale * logistic error, cut at `thresholds` (McCullagh 1980)."""

    thresholds: Array
    least_scale: float = _LEAST_SCALE_SHARE

    name = "ordinal"

    @property
    def is_scale(self) -> tuple[bool, ...]:
        return (False, True)

    def scale(self, eta: Array) -> Array:
        return bounded_exp(eta[1]) + self.least_scale

    def _standardised(self, eta: Array) -> Array:
        return (self.thresholds[:, None] - eta[0]) / self.scale(eta)

    def _limits(self, classes: Array, eta: Array) -> tuple[Array, Array]:
        """The standardised latent values between which each of the `classes` lies."""
        edges = np.concatenate([[-_ENDLESS], self.thresholds, [_ENDLESS]])
        scale = self.scale(eta)
        return (edges[classes] - eta[0]) / scale, (edges[classes + 1] - eta[0]) / scale

    @property
    def _classes(self) -> Array:
        return np.arange(len(self.values))[:, None]

    def probabilities(self, eta: Array) -> Array:
        return np.exp(self.log_likelihood(self._classes, eta))

    def log_likelihood(self, target: Array, eta: Array) -> Array:
        """The difference of two logistic probabilities is a product, which never cancels."""
        lower, upper = self._limits(target, eta)
        return log_expit(upper) + log_expit(-lower) + np.log(_gap_factor(lower, upper))

    def derivatives(self, target: Array, eta: Array) -> Derivatives:
        lower, upper = self._limits(self._classes, eta)
        below = expit(lower)
        above = expit(-upper)
        gap_factor = _gap_factor(lower, upper)
        chances = (1 - above) * (1 - below) * gap_factor
        in_log_scale = lower * below - upper * above - (upper - lower) * (1 / gap_factor - 1)
        scale = self.scale(eta)
        scores = np.array([(below - above) / scale, in_log_scale * (1 - self.least_scale / scale)])
        information = np.einsum("akn,bkn,kn->abn", scores, scores, chances)
        own_scores = scores[:, target, np.arange(len(target))]
        return _coupled(own_scores, information[0, 0], information[0, 1], information[1, 1])

    def tuned(self, target: Array, eta: Array, weights: Array) -> Family:
        """Move each threshold until the fitted share below it is the observed one."""
        observed = np.cumsum(np.bincount(target, weights, len(self.values)))[:-1]
        family = self
        for _ in range(_THRESHOLD_STEPS):
            below = expit(family._standardised(eta))
            slope = (below * (1 - below) / self.scale(eta)) @ weights + np.finfo(float).eps
            # No threshold may pass its neighbour.
            gaps = np.diff(family.thresholds, prepend=-np.inf, append=np.inf)
            room = np.minimum(gaps / 3, 1)
            step = np.clip((observed - below @ weights) / slope, -room[:-1], room[1:])
            family = replace(family, thresholds=family.thresholds + step)
        return family

    def describe(self) -> str:
        return f"ordinal, {len(self.values)} ordered classes"
