"""The law of an ordered response's standardised error z, as the map to its normal score."""

from dataclasses import dataclass, field
from typing import NamedTuple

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

    @property
    def _skew(self) -> float:
        return _MOST_SKEW * np.tanh(self.shapes[2] * _SKEW_UNIT / _MOST_SKEW)

    @property
    def _dfs(self) -> Array:
        return _LEAST_DF / expit(self.shapes[:2] + logit(_LEAST_DF / _USUAL_DF))

    def _by_side(self, z: Array, values: Array) -> Array:
        """Derivatives in log(1 / df), as ones in each tail's shape."""
        return (1 - _LEAST_DF / self._dfs)[:, None] * [z < 0, z > 0] * values

    def _skewed(self, z: Array) -> tuple[Array, Array]:
        """u, and its slope in z."""
        sinh, cosh = np.sinh(self._skew), np.cosh(self._skew)
        root = np.hypot(1, z)
        return cosh * z - sinh * (root - 1), cosh - sinh * z / root

    def _in_skew(self, z: Array) -> tuple[Array, Array]:
        """The derivatives of `_skewed` in its shape."""
        unit = _SKEW_UNIT * (1 - (self._skew / _MOST_SKEW) ** 2)
        sinh, cosh = unit * np.sinh(self._skew), unit * np.cosh(self._skew)
        root = np.hypot(1, z)
        return sinh * z - cosh * (root - 1), sinh - cosh * z / root

    def _heaviness(self, side: Array) -> Array:
        """1 / df, on the side of each value."""
        below, above = 1 / self._dfs
        return np.where(side < 0, below, above)

    def _squares(self, u: Array) -> tuple[Array, Array]:
        """u²/df, kept from zero so that it can divide, and the logarithm of one more."""
        squares = self._heaviness(u) * u * u + 1e-10
        return squares, np.log1p(squares)

    def score(self, z: Array) -> Array:
        u, _ = self._skewed(z)
        squares, logs = self._squares(u)
        return u * np.sqrt(logs / squares)

    def log_slope(self, z: Array) -> Array:
        u, slope = self._skewed(z)
        squares, logs = self._squares(u)
        return np.log(slope * np.sqrt(squares / logs)) - logs

    def score_bend(self, z: Array, score: Array) -> Bend:
        u, slope = self._skewed(z)
        squares, logs = self._squares(u)
        in_u = np.sqrt(squares / logs) / (1 + squares)
        in_tails = self._by_side(z, (u * in_u - score) / 2)
        return Bend(in_u * slope, np.array([*in_tails, in_u * self._in_skew(z)[0]]))

    def log_slope_bend(self, z: Array) -> Bend:
        u, slope = self._skewed(z)
        squares, logs = self._squares(u)
        share = squares / (1 + squares)
        in_tail = (1 - share / logs) / 2 - share
        in_u = 2 * self._heaviness(u) * u * in_tail / squares
        in_error = in_u * slope - np.sinh(self._skew) / (np.hypot(1, z) ** 3 * slope)
        of_u, of_slope = self._in_skew(z)
        return Bend(
            in_error, np.array([*self._by_side(z, in_tail), in_u * of_u + of_slope / slope])
        )

    def at_score(self, score: Array) -> Array:
        """The errors that have these normal scores."""
        heaviness = self._heaviness(score)
        squares = np.expm1(np.minimum(heaviness * score * score, 400)) / heaviness
        u = np.sign(score) * np.sqrt(squares)
        return np.sinh(np.arcsinh(u - np.sinh(self._skew)) + self._skew)

    def describe(self) -> str:
        below, above = self._dfs
        return f"errors like t on {below:.3g} df below and {above:.3g} above, skew {self._skew:.2f}"


@dataclass(frozen=True, eq=False)
class Logistic(Errors):
    """For ordered classes, which are always intervals. It has no shape."""

    shapes: Array = field(default_factory=lambda: np.zeros(0))

    def score(self, z: Array) -> Array:
        return -np.sign(z) * ndtri_exp(log_expit(-np.abs(z)))

    def score_bend(self, z: Array, score: Array) -> Bend:
        log_slope = log_expit(z) + log_expit(-z) - log_normal_density(score)
        return Bend(np.exp(np.minimum(log_slope, 0)), np.zeros((0, len(z))))
