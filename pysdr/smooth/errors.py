"""The law of an ordered response's standardised error z, as the map to its normal score."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, ndtri_exp

from ..numerics.arrays import Array

# The degrees of freedom that each tail has before any data are seen.
_USUAL_DF = 10.0


class Bend(NamedTuple):
    """The derivatives of a function of the error: in z (rows,), and in the shapes (k, rows)."""

    in_error: Array
    in_shapes: Array


def log_normal_density(score: Array) -> Array:
    return -(score * score + np.log(2 * np.pi)) / 2


@dataclass(frozen=True, eq=False)
class Errors:
    """The score is sqrt(df log(1 + z²/df)), Wallace's (1959) approximation to Student's t.

    Each tail has its own df: `shapes` holds log(usual df / df), below and above. Unlike t itself,
    this law has closed derivatives in df for an interval as well as for a point.
    """

    shapes: Array = field(default_factory=lambda: np.zeros(2))

    def _heaviness(self, side: Array) -> Array:
        """1 / df, on the side of each value."""
        below, above = np.exp(self.shapes) / _USUAL_DF
        return np.where(side < 0, below, above)

    def _squares(self, z: Array) -> tuple[Array, Array]:
        """z²/df, kept from zero so that it can divide, and the logarithm of one more."""
        squares = self._heaviness(z) * z * z + 1e-10
        return squares, np.log1p(squares)

    def score(self, z: Array) -> Array:
        squares, logs = self._squares(z)
        return z * np.sqrt(logs / squares)

    def log_slope(self, z: Array) -> Array:
        squares, logs = self._squares(z)
        return np.log(squares / logs) / 2 - logs

    def score_bend(self, z: Array, score: Array) -> Bend:
        slope = np.exp(self.log_slope(z))
        return Bend(slope, _by_side(z, (z * slope - score) / 2))

    def log_slope_bend(self, z: Array) -> Bend:
        squares, logs = self._squares(z)
        share = squares / (1 + squares)
        in_shape = (1 - share / logs) / 2 - share
        return Bend(2 * self._heaviness(z) * z * in_shape / squares, _by_side(z, in_shape))

    def at_score(self, score: Array) -> Array:
        """The errors that have these normal scores."""
        heaviness = self._heaviness(score)
        squares = np.expm1(np.minimum(heaviness * score * score, 400)) / heaviness
        return np.sign(score) * np.sqrt(squares)

    def describe(self) -> str:
        below, above = _USUAL_DF / np.exp(self.shapes)
        return f"errors like t on {below:.3g} df below and {above:.3g} above"


def _by_side(z: Array, values: Array) -> Array:
    return np.array([values * (z < 0), values * (z > 0)])


@dataclass(frozen=True, eq=False)
class Logistic(Errors):
    """For ordered classes, which are always intervals. It has no shape."""

    shapes: Array = field(default_factory=lambda: np.zeros(0))

    def score(self, z: Array) -> Array:
        return -np.sign(z) * ndtri_exp(log_expit(-np.abs(z)))

    def score_bend(self, z: Array, score: Array) -> Bend:
        log_slope = log_expit(z) + log_expit(-z) - log_normal_density(score)
        return Bend(np.exp(np.minimum(log_slope, 0)), np.zeros((0, len(z))))
