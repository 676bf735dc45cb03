"""Rows whose predictors lie so far out that they would ruin the whitening."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from ...numerics.arrays import Array, spaced
from ...numerics.linalg import independent, inverse_root
from ...numerics.robust import robust_location

# The share of rows that set the covariance, as is usual for the minimum covariance determinant.
_SUBSET_SHARE = 0.75
# The rest are our choices. The concentration steps that find those rows, and how many they need.
_CONCENTRATION_STEPS = 5
_ROWS_PER_COLUMN = 3
_SPARE_ROWS = 10
# An outlier's squared distance is this multiple of the usual cut-off, chi-squared's upper 2.5%.
_CUTOFF_MULTIPLE = 3
_CUTOFF_TAIL = 0.025
# Its log distance is also this many sds out, with the sd read from the median and this quantile.
_TAIL_SDS = 3.75
_TAIL_QUANTILE = 0.8
# The covariance is found from at most this many rows.
COVARIANCE_ROWS = 20_000
# Rows tied with the last of the subset join it, whatever the rounding.
_TIED = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Screen:
    """Passes the rows for which |(x - centre) @ whitener|² is at most `limit`."""

    centre: Array
    whitener: Array
    limit: float

    @classmethod
    def open(cls, p: int) -> Screen:
        return cls(np.zeros(p), np.zeros((p, 0)), 1.0)

    def passes(self, x: Array) -> Array:
        return self.squares(x) <= self.limit

    def squares(self, x: Array) -> Array:
        scaled = (x - self.centre) @ self.whitener
        return np.vecdot(scaled, scaled)


def learn_screen(x: Array) -> Screen:
    """Stop rows that are far from the bulk both for normal data and for these data's own tail.

    Distances use the covariance of the nearest three quarters of the rows. Columns in which
    a quarter of the rows share one value, as in any binary one, play no part.
    """
    some = x[spaced(len(x), COVARIANCE_ROWS)]
    ordered = np.sort(some, axis=0)
    run = len(some) // 4
    continuous = (ordered[run:] > ordered[: len(some) - run]).all(axis=0)
    p = int(continuous.sum())
    if not p or len(some) * _SUBSET_SHARE < _ROWS_PER_COLUMN * p + _SPARE_ROWS:
        return Screen.open(x.shape[1])
    centre, scale = robust_location(ordered)
    standardise = np.diag(1 / scale)[:, continuous]
    whitener = standardise
    for _ in range(_CONCENTRATION_STEPS):
        squares = Screen(centre, whitener, 1.0).squares(some)
        subset = some[squares <= np.sort(squares)[int(_SUBSET_SHARE * len(some))] * _TIED]
        centre = subset.mean(axis=0)
        scaled = (subset - centre) @ standardise
        whitener = standardise @ inverse_root(scaled.T @ scaled / len(subset))
    squares = Screen(centre, whitener, 1.0).squares(some)
    median, upper = np.quantile(squares, [0.5, _TAIL_QUANTILE]) + 1e-300
    normal_tail = _CUTOFF_MULTIPLE * chdtri(p, _CUTOFF_TAIL) / chdtri(p, 0.5)
    own_tail = (upper / median) ** (_TAIL_SDS / ndtri(_TAIL_QUANTILE))
    screen = Screen(centre, whitener, median * max(normal_tail, own_tail))
    if not (passes := screen.passes(x)).all():
        kept = x[passes] - x[passes.argmax()]
        kept -= kept.mean(axis=0)
        if not independent(kept.T @ kept).all():
            return Screen.open(x.shape[1])
    return screen
