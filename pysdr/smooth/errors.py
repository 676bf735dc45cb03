"""The law of an ordered response's standardised error z, as the map to its normal score."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, log_expit, logit, ndtri_exp

from ..numerics.arrays import Array

# The degrees of freedom that each tail has before any data are seen, and the fewest. With fewer the
# likelihood would gain from fitting some rows exactly, and giving up the rest.
_USUAL_DF = 10.0
_LEAST_DF = 1.0
# The skew for one unit of its shape, which is small since h can mimic a skew; and the largest.
_SKEW_UNIT = 0.1
_MOST_SKEW = 1.5


class Bend(NamedTuple):
    """The derivatives of a function of the error: in z (rows,), and in the shapes (k, rows)."""

    in_error: Array
    in_shapes: Array


class Scored(Protocol):
    """Some errors, with their normal `score`. The rest is what a likelihood needs of that map."""

    score: Array

    def score_bend(self) -> Bend: ...


def log_normal_density(score: Array) -> Array:
    return -(score * score + np.log(2 * np.pi)) / 2


@dataclass(frozen=True, eq=False)
class Errors:
    """z is skewed to u = sinh(asinh z - skew) + sinh(skew), as by Jones and Pewsey (2009). The
    score is sqrt(df log(1 + u²/df)), Wallace's (1959) approximation to Student's t.

    Each tail has its own df: `shapes` move the df below and above, and the skew.
    Unlike t itself, this law has closed derivatives for an interval as well as for a point.
    """

    shapes: Array = field(default_factory=lambda: np.zeros(3))

    @cached_property
    def skew(self) -> float:
        return _MOST_SKEW * np.tanh(self.shapes[2] * _SKEW_UNIT / _MOST_SKEW)

    @cached_property
    def dfs(self) -> Array:
        return _LEAST_DF / expit(self.shapes[:2] + logit(_LEAST_DF / _USUAL_DF))

    def heaviness(self, side: Array) -> Array:
        """1 / df, on the side of each value."""
        return (1 / self.dfs).take(side >= 0)

    def at(self, z: Array) -> Scored:
        return SkewedT(self, z)

    def score(self, z: Array) -> Array:
        return self.at(z).score

    def at_score(self, score: Array) -> Array:
        """The errors that have these normal scores."""
        heaviness = self.heaviness(score)
        squares = np.expm1(np.minimum(heaviness * score * score, 400)) / heaviness
        u = np.sign(score) * np.sqrt(squares)
        return np.sinh(np.arcsinh(u - np.sinh(self.skew)) + self.skew)

    def describe(self) -> str:
        below, above = self.dfs
        return f"errors like t on {below:.3g} df below and {above:.3g} above, skew {self.skew:.2f}"


class SkewedT:
    """Some errors under an `Errors` law, with the steps that their derivatives share."""

    def __init__(self, law: Errors, z: Array) -> None:
        self.law = law
        self.z = z
        self.sinh, self.cosh = np.sinh(law.skew), np.cosh(law.skew)
        self.root = np.sqrt(1 + z * z)
        self.u = self.cosh * z - self.sinh * (self.root - 1)
        self.heaviness = law.heaviness(self.u)
        # u²/df, kept from zero so that it can divide.
        self.squares = self.heaviness * self.u * self.u + 1e-10
        self.logs = np.log1p(self.squares)
        self.shrinkage = np.sqrt(self.logs / self.squares)
        self.score = self.u * self.shrinkage

    @cached_property
    def _slope(self) -> Array:
        """Of u in z."""
        return self.cosh - self.sinh * self.z / self.root

    @cached_property
    def _in_skew(self) -> tuple[Array, Array]:
        """The derivatives of u, and of its slope, in the skew's shape."""
        unit = _SKEW_UNIT * (1 - (self.law.skew / _MOST_SKEW) ** 2)
        sinh, cosh = unit * self.sinh, unit * self.cosh
        return sinh * self.z - cosh * (self.root - 1), sinh - cosh * self.z / self.root

    def _in_shapes(self, in_heaviness: Array, in_skew: Array) -> Array:
        """From derivatives in log(1 / df), and in the skew's shape."""
        below, above = 1 - _LEAST_DF / self.law.dfs
        is_below = self.z < 0
        return np.array(
            [below * is_below * in_heaviness, above * ~is_below * in_heaviness, in_skew]
        )

    def log_slope(self) -> Array:
        """Of the score in z."""
        return np.log(self._slope / self.shrinkage) - self.logs

    def score_bend(self) -> Bend:
        in_u = 1 / (self.shrinkage * (1 + self.squares))
        in_shapes = self._in_shapes((self.u * in_u - self.score) / 2, in_u * self._in_skew[0])
        return Bend(in_u * self._slope, in_shapes)

    def log_slope_bend(self) -> Bend:
        slope = self._slope
        share = self.squares / (1 + self.squares)
        in_tail = (1 - share / self.logs) / 2 - share
        in_u = 2 * self.heaviness * self.u * in_tail / self.squares
        in_error = in_u * slope - self.sinh / (self.root * self.root**2 * slope)
        of_u, of_slope = self._in_skew
        return Bend(in_error, self._in_shapes(in_tail, in_u * of_u + of_slope / slope))


@dataclass(frozen=True, eq=False)
class Logistic(Errors):
    """For ordered classes, which are always intervals. It has no shape."""

    shapes: Array = field(default_factory=lambda: np.zeros(0))

    def at(self, z: Array) -> Scored:
        return _LogisticAt(z)


class _LogisticAt:
    def __init__(self, z: Array) -> None:
        self.z = z
        self.score = -np.sign(z) * ndtri_exp(log_expit(-np.abs(z)))

    def score_bend(self) -> Bend:
        log_slope = log_expit(self.z) + log_expit(-self.z) - log_normal_density(self.score)
        return Bend(np.exp(np.minimum(log_slope, 0)), np.zeros((0, *self.z.shape)))
