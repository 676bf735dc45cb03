"""Marginal transforms toward normality, learned on the fitted rows and replayed on new ones.

SciPy can choose these powers, but not with weights.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, ndtri
lazy from scipy.optimize import brentq

from ..errors import SDRError
from ..numerics.arrays import Array
from ..sample.slicing import tally

Transform = Callable[[Array], Array]

# Our limit on the size of a power. Those in use seldom pass 2.
_MAX_POWER = 5.0
# The largest logarithm of a result, so that sums of its fourth powers do not overflow. That
# limits the power only for values beyond 1e11 or below 1e-11.
_LARGEST_LOG = 130
# Half a central difference in the power, and how closely the best power is found.
_POWER_STEP = 1e-4
_POWER_TOLERANCE = 1e-10
# Keeps rounding in the weights from deciding between two middle values.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class NormalScores:
    """ndtri(mean rank / (n + 1)). New values are interpolated, and held at the ends."""

    values: Array
    scores: Array

    def __call__(self, x: Array) -> Array:
        # Sorted queries keep the search in cache.
        order = np.argsort(x)
        scores = np.empty(len(x))
        scores[order] = np.interp(x[order], self.values, self.scores)
        return scores


@dataclass(frozen=True, eq=False)
class BoxCox:
    """The Box-Cox transform less its value at `pivot`, which avoids cancellation."""

    name: str
    power: float
    pivot: float

    def __call__(self, x: Array) -> Array:
        _require_positive(x, self.name)
        return self.pivot**self.power * boxcox(x.astype(float) / self.pivot, self.power)


@dataclass(frozen=True, eq=False)
class YeoJohnson:
    """The Yeo-Johnson transform less its value at `pivot`, which avoids cancellation."""

    power: float
    pivot: float

    def __call__(self, x: Array) -> Array:
        side = 1.0 if self.pivot >= 0 else -1.0
        power = 1 + side * (self.power - 1)
        pivot = 1 + abs(self.pivot)
        x = side * x.astype(float)
        near = pivot**power * boxcox((1 + np.maximum(x, 0)) / pivot, power)
        return side * (near - boxcox(1 - np.minimum(x, 0), 2 - power))


def _require_positive(x: Array, name: str) -> None:
    if (x <= 0).any():
        raise SDRError(
            f"transform='box-cox' needs positive values, but {name} goes down to {x.min():g}. "
            "Use transform='yeo-johnson' or 'normal-scores'."
        )


def _most_likely(
    family: Callable[[float], Transform], x: Array, share: Array, log: Array
) -> Transform:
    """The member under which `x` is most likely normal; `log` is the log-Jacobian per power."""

    def loss(power: float) -> float:
        z = family(power)(x)
        variance = share @ (z - share @ z) ** 2
        return 0.5 * np.log(variance) - power * (share @ log)

    def slope(power: float) -> float:
        return loss(power + _POWER_STEP) - loss(power - _POWER_STEP)

    limit = min(_MAX_POWER, _LARGEST_LOG / max(np.abs(log).max(), 1))
    # The loss is convex, and a root is located far more precisely than a minimum.
    if slope(-limit) >= 0:
        return family(-limit)
    if slope(limit) <= 0:
        return family(limit)
    return family(brentq(slope, -limit, limit, xtol=_POWER_TOLERANCE))


def _normal_scores(name: str, x: Array, counts: Array) -> Transform:
    mean_ranks = np.cumsum(counts) - (counts - 1) / 2
    return NormalScores(x, ndtri(mean_ranks / (counts.sum() + 1)))


def _box_cox(name: str, x: Array, counts: Array) -> Transform:
    _require_positive(x, name)
    share = counts / counts.sum()
    log = np.log(x)
    pivot = float(np.exp(share @ log))
    return _most_likely(lambda power: BoxCox(name, power, pivot), x, share, log)


def _yeo_johnson(name: str, x: Array, counts: Array) -> Transform:
    share = counts / counts.sum()
    log = np.sign(x) * np.log1p(np.abs(x))
    half = counts.sum() / 2 * (1 - _ROUNDING)
    median = float(x[np.searchsorted(np.cumsum(counts), half)])
    return _most_likely(lambda power: YeoJohnson(power, median), x, share, log)


TRANSFORMS = {"normal-scores": _normal_scores, "yeo-johnson": _yeo_johnson, "box-cox": _box_cox}


def learn(transform: str, name: str, x: Array, weights: Array | None) -> Transform | None:
    """Fit the named transform to a column; a two-valued column needs none."""
    values, counts = tally(x.astype(float), weights)
    return TRANSFORMS[transform](name, values, counts) if len(values) > 2 else None
