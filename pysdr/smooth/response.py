"""Reading the family from the values of a response."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from ..numerics.empirical import mean_and_sd
from .families import Binary, Censored, Continuous, Count, Family, Multinomial, Ordinal

FAMILIES = ("continuous", "classes", "ordinal", "count", "censored")
# Rating scales have up to 11 points. More ordered values than twice that are merged.
_RATING_POINTS = 11
_MOST_ORDERED = 22
# With fewer rows than this to each value, the values are few only because the rows are.
_ROWS_PER_POINT = 4
# A floor or a ceiling holds at least this share of the rows, and is this many times as common
# as its neighbours, so that mere rounding makes none.
_LEAST_MASS = 0.02
_MASS_RATIO = 4
_NEIGHBOURS = 5
# With half the rows at one inner value, even locally, a t distribution collapses onto it.
_INNER_MASS = 0.4
# Counts trail off, where a rating scale ends on a value that many choose.
_TRAILING_SHARE = 0.03
# A log exposure is part of a log count, so varies less than it. An offset that varies this many
# times as much is in the units of the response, as a baseline score is.
_EXPOSURE_RATIO = 2.0


class OffsetSpread(NamedTuple):
    """The offset's standard deviation, and the coefficient of variation of its exponential."""

    sd: float
    exposure_cv: float


def read_family(
    values: Array, counts: Array, kind: str, name: str | None, offset: OffsetSpread | None = None
) -> Family:
    """The family `name`, or the one that suits a response with these sorted `values`.

    `kind` is "numbers", "classes" or "survival". `offset` is None if there is no offset.
    """
    if kind == "survival":
        _require(name in (None, "censored"), name, "does not take Surv(). Use family='censored'")
        return _survival(values, counts)
    name = name or _suited(values, counts, kind, offset)
    if name in ("classes", "ordinal") and offset is not None and len(values) > 2:
        raise SDRError("An offset has no meaning for more than two classes. Leave it out.")
    if name == "classes" or (name == "ordinal" and len(values) == 2):
        _require(len(values) <= checks.MAX_LEVELS, name, "needs fewer values. Use 'ordinal'")
        return (Binary if len(values) == 2 else Multinomial)(values, values[1:])
    if name == "ordinal":
        return _ordinal(values, counts, merge=kind == "numbers")
    _require(kind == "numbers", name, "needs a numeric response. Use family='classes'")
    if name == "count":
        _require(_are_counts(values), name, "needs whole numbers from 0. Use family='continuous'")
        return Count()
    centre, spread = _centre_and_spread(values, counts)
    if name == "continuous":
        return Continuous(centre, spread)
    # Asked for by name, with no sign of either bound, it is Tobin's (1958) model of a floor.
    ceiling = values[-1] if _is_piled(counts[::-1]) else np.inf
    floor = values[0] if _is_piled(counts) or np.isinf(ceiling) else -np.inf
    return Censored(centre, spread, floor=float(floor), ceiling=float(ceiling))


def _require(holds: bool, name: str | None, problem: str) -> None:
    if not holds:
        raise SDRError(f"family={name!r} {problem}.")


def _suited(values: Array, counts: Array, kind: str, offset: OffsetSpread | None) -> str:
    shares = counts / counts.sum()
    if kind == "classes" or len(values) <= 2:
        return "classes"
    small = np.array_equal(values[:2], [0, 1]) and shares[values <= 3][1:].sum() >= _LEAST_MASS
    if offset is not None:
        is_count = _are_counts(values) and _is_exposure(offset, values, shares, small)
        return "count" if is_count else "continuous"
    trailing = shares[-1] < _TRAILING_SHARE or counts[-1] <= 2
    if _are_counts(values) and small and trailing:
        return "count"
    rating = len(values) <= min(_RATING_POINTS, counts.sum() / _ROWS_PER_POINT)
    if rating or (shares[1:-1].max() > _INNER_MASS and counts[1:-1].max() > _MASS_RATIO):
        return "ordinal"
    return "censored" if _is_piled(counts) or _is_piled(counts[::-1]) else "continuous"


def _are_counts(values: Array) -> bool:
    return bool(values[0] >= 0 and (values == np.round(values)).all())


def _is_exposure(offset: OffsetSpread, values: Array, shares: Array, small: bool) -> bool:
    """Whether the offset can be the log exposure of these counts.

    The logarithms of `small` counts vary too little, so they are also compared as they are.
    """
    _, sd_of_logs = mean_and_sd(np.log(values + 0.5), shares)
    if offset.sd <= _EXPOSURE_RATIO * sd_of_logs:
        return True
    mean, sd = mean_and_sd(values, shares)
    return bool(small and offset.exposure_cv <= _EXPOSURE_RATIO * sd / mean)


def _is_piled(counts: Array) -> bool:
    """Whether the first value is far more common than those that follow it."""
    neighbours = counts[1 : 1 + _NEIGHBOURS].mean()
    return bool(counts[0] >= max(_LEAST_MASS * counts.sum(), _MASS_RATIO * neighbours))


def _centre_and_spread(values: Array, counts: Array) -> tuple[float, float]:
    """The median, and the median distance from it of the other values."""
    centre = _median(values, counts)
    distances = np.abs(values - centre)
    order = np.argsort(distances, kind="stable")[1:]
    return centre, _median(distances[order], counts[order]) if len(order) else 1.0


def _median(values: Array, counts: Array) -> float:
    below = np.cumsum(counts)
    return float(values[np.searchsorted(below, below[-1] * (0.5 - 1e-9))])


def _survival(times: Array, counts: Array) -> Family:
    positive = times > 0
    centre, spread = _centre_and_spread(np.log(times[positive]), counts[positive])
    return Censored(centre, spread, floor=float(times[positive][0]), survival=True)


def _mid_shares(masses: Array) -> Array:
    return (np.cumsum(masses) - masses / 2) / masses.sum()


def _quantiser_density(values: Array, counts: Array) -> Array:
    """Classes with equal sums of this lose the least variance: it is the cube root of the
    density. Classes of equal size would each lump a long tail into one value."""
    return np.cbrt(counts * np.gradient(values) ** 2)


def _ordinal(values: Array, counts: Array, merge: bool) -> Family:
    share_before = (np.cumsum(counts) - counts) / counts.sum()
    first = np.arange(len(values))
    if merge and len(values) > _MOST_ORDERED:
        position = (_mid_shares(counts) + _mid_shares(_quantiser_density(values, counts))) / 2
        first = np.unique(np.floor(position * _MOST_ORDERED + 1e-9), return_index=True)[1]
    means = np.add.reduceat(values * counts, first) / np.add.reduceat(counts, first)
    return Ordinal(means, values[first[1:]], logit(share_before[first[1:]]))
