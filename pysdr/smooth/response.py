"""Setting up each response's family from its values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array, bounded_exp
from ..sample.sample import Sample, Source
from ..sample.slicing import tally
from .cells import Cells
from .errors import Logistic
from .families import Binary, Count, Family, Multinomial
from .ordered import Exposure, Ordered, Ordinal
from .transformation import Transformation

FAMILIES = ("numeric", "continuous", "classes", "ordinal", "count", "censored")
# Rating scales have up to 11 points. `family="ordinal"` merges more values than twice that.
_RATING_POINTS = 11
# A pile is a value with this share of the rows, and at least so many of them.
_PILE_SHARE = 0.03
_PILE_ROWS = 5
# The cell of a rarer tie than this is so narrow that a point does as well, at half the cost.
_LEAST_TIE_SHARE = 1 / 2_000


class Tally(NamedTuple):
    """Sorted `values`, the observations of each, and their weights on the same scale."""

    values: Array
    counts: Array
    weights: Array

    @classmethod
    def of(cls, y: Array, rows: Sample, used: Array | slice = slice(None)) -> Tally:
        values, weights = tally(y[used], None if rows.weights is None else rows.weights[used])
        counts = weights if rows.weight_kind == "frequency" else tally(y[used], None)[1]
        return cls(values, counts, weights * (counts.sum() / weights.sum()))

    def including(self, values: Array) -> Tally:
        """With any of these that it lacks, as a subsample or a resample may."""
        lacking = np.unique(values[~np.isin(values, self.values)])
        places = np.searchsorted(self.values, lacking)
        values = np.insert(self.values, places, lacking)
        return Tally(
            values, np.insert(self.counts, places, 0), np.insert(self.weights, places, 0.5)
        )

    @property
    def edges(self) -> Array:
        return self.values[:-1] + np.diff(self.values) / 2

    @property
    def has_few_values(self) -> bool:
        return len(self.values) <= min(_RATING_POINTS, self.counts.sum() / _PILE_ROWS)

    @property
    def is_pile(self) -> Array:
        # Less a little, so that rounding in the weights cannot decide.
        is_common = self.weights >= (_PILE_SHARE - 1e-9) * self.weights.sum()
        return is_common & (self.counts >= _PILE_ROWS)


def read_families(source: Source, names: Sequence[str | None]) -> tuple[Family, ...]:
    """For each response, the family of that name, or else the default for its type."""
    return tuple(_family(source, response, name) for response, name in enumerate(names))


def _require(holds: bool, name: str | None, problem: str) -> None:
    if not holds:
        raise SDRError(f"family={name!r} {problem}.")


def _family(source: Source, response: int, name: str | None) -> Family:
    rows = source.resident
    y = rows.y[:, response]
    every = source.tallies[response][0]
    if rows.events is not None:
        is_known = name in (None, "numeric", "censored")
        _require(is_known, name, "does not take Surv(). Use family='numeric' or 'censored'")
        return _survival(Tally.of(y, rows, rows.events).including(every[-1:]), rows, name)
    if classes := source.classes[response]:
        every = np.arange(float(classes))
    is_short = len(every) <= checks.MAX_LEVELS
    seen = Tally.of(y, rows).including(every if is_short else every[[0, -1]])
    name = name or ("classes" if classes else "numeric")
    if name in ("classes", "ordinal") and source.has_offset and len(every) > 2:
        raise SDRError("An offset has no meaning for more than two classes. Leave it out.")
    if name == "classes" or (name in ("numeric", "ordinal") and len(every) == 2):
        _require(is_short, name, "needs fewer values. Use 'numeric'")
        return (Binary if len(every) == 2 else Multinomial)(every, every[1:])
    if name == "ordinal":
        return _ordinal(seen, merge=not classes)
    _require(not classes, name, "needs a numeric response. Use family='classes'")
    if name == "count":
        are_counts = every[0] >= 0 and (every == np.round(every)).all()
        _require(are_counts, name, "needs whole numbers from 0. Use family='numeric'")
        return Count()
    if name == "numeric":
        return _numeric(seen, y, rows)
    return _linear(name, seen, _tobit_cells(seen) if name == "censored" else Cells.within())


def _median(values: Array, weights: Array) -> float:
    below = np.cumsum(weights)
    return float(values[np.searchsorted(below, below[-1] * (0.5 - 1e-9))])


def _linear(name: str, seen: Tally, cells: Cells) -> Ordered:
    """h centres on the median, and scales by the median distance from it of the other values."""
    centre = _median(seen.values, seen.weights)
    distances = np.abs(seen.values - centre)
    order = np.argsort(distances, kind="stable")[1:]
    spread = _median(distances[order], seen.weights[order]) if len(order) else 1.0
    h = Transformation.linear(centre, spread)
    span = max(np.ptp(seen.values) / spread, 1)
    return Ordered(kind=name, cells=cells, transformation=h, spread=spread, span=span)


def _learnt(family: Ordered, edges: Array, weights: Array, is_pile: Array) -> Ordered:
    if len(edges) < 2:
        return family
    centre = family.transformation.anchor
    h = Transformation.flexible(edges, weights, is_pile, centre, family.spread)
    return replace(family, transformation=h)


def _tobit_cells(seen: Tally) -> Cells:
    """With no pile at either end, it is Tobin's (1958) model of a floor."""
    is_pile = seen.is_pile
    ceiling = seen.values[-1] if is_pile[-1] else np.inf
    floor = seen.values[0] if is_pile[0] or not is_pile[-1] else -np.inf
    return Cells.beyond(float(floor), float(ceiling))


def _midpoint_cells(seen: Tally, is_bound: Array) -> Cells:
    """A tied value stands for all that is nearer to it than to its neighbours. An end that
    `is_bound` stands for all beyond it too. Failing that, 0 and 1 are bounds if the values keep
    to them."""
    values = seen.values
    ends = values[[0, -1]]
    inner = seen.edges
    outer = np.where(is_bound, [-np.inf, np.inf], 2 * ends - inner[[0, -1]])
    edges = np.r_[outer[0], inner, outer[1]]
    is_tied = seen.counts >= max(2, _LEAST_TIE_SHARE * seen.counts.sum())
    is_tied[[0, -1]] |= is_bound
    tied = np.flatnonzero(is_tied | seen.has_few_values)
    floor = 0.0 if ends[0] >= 0 else -np.inf
    ceiling = 0.0 if ends[1] <= 0 else 1.0 if floor == 0 and ends[1] <= 1 else np.inf
    least, greatest = np.where(is_bound, ends, [floor, ceiling]).tolist()
    is_pile = seen.is_pile[tied] | seen.has_few_values
    bounds = (least, greatest)
    return Cells(values[tied], edges[tied], edges[tied + 1], is_pile, bounds, seen.has_few_values)


def _numeric(seen: Tally, y: Array, rows: Sample) -> Ordered:
    """An offset that is added is in the response's own units, and so leaves h linear."""
    if len(seen.values) < 2:
        return _linear("numeric", seen, Cells.within())
    is_bound = seen.is_pile[[0, -1]] | seen.has_few_values
    if rows.offset is None:
        family = _linear("numeric", seen, _midpoint_cells(seen, is_bound))
        return _learnt(family, seen.edges, seen.weights, seen.is_pile)
    typical = float(np.average(rows.offset, weights=rows.counts))
    exposures = bounded_exp(rows.offset - typical)
    if seen.values[0] < 0 or not (rows.offset_is_log or _multiplies(exposures, y, rows)):
        return _linear("numeric", seen, _midpoint_cells(seen, is_bound))
    # An amount that grows with its exposure has no bound but zero.
    cells = _midpoint_cells(seen, is_bound & (seen.values[[0, -1]] == 0))
    cells = replace(cells, bounds=(0.0, np.inf), is_complete=False)
    rates = Tally.of(y / exposures, rows)
    family = replace(_linear("numeric", rates, cells), exposure=Exposure(typical, np.zeros(2)))
    return _learnt(family, rates.edges, rates.weights, np.zeros(len(rates.values), bool))


def _multiplies(exposures: Array, y: Array, rows: Sample) -> bool:
    """Whether an offset leaves less squared error as a log exposure than as a summand."""
    weights = rows.counts / rows.total_weight
    as_exposure = y - exposures * (weights @ y / (weights @ exposures))
    as_summand = y - rows.offset
    as_summand -= weights @ as_summand
    return bool(weights @ as_exposure**2 < weights @ as_summand**2)


def _survival(events: Tally, rows: Sample, name: str | None) -> Ordered:
    """An event at time zero is known only to come before the others."""
    positive = events.values > 0
    logs = Tally(np.log(events.values[positive]), *(one[positive] for one in events[1:]))
    if name == "censored" or len(events.values) < 2:
        first = events.values[positive][:1]
        cells = Cells(np.zeros(1), np.array([-np.inf]), first, np.ones(1, bool), (0.0, np.inf))
        cells = cells if not positive.all() else Cells.within(*cells.bounds)
    else:
        cells = _midpoint_cells(events, np.array([not positive[0], False]))
        cells = replace(cells, bounds=(0.0, np.inf), is_complete=False)
    family = replace(_linear(name or "numeric", logs, cells), survival=True)
    if name == "censored" or rows.offset is not None:
        return family
    return _learnt(family, np.log(events.edges), events.weights, events.is_pile)


def _mid_shares(masses: Array) -> Array:
    return (np.cumsum(masses) - masses / 2) / masses.sum()


def _first_of_each_class(seen: Tally) -> Array:
    """Classes with equal sums of the cube root of the density lose the least variance. Classes of
    equal size would each lump a long tail into one value. These lie midway."""
    roots = np.cbrt(seen.weights * np.gradient(seen.values) ** 2)
    position = (_mid_shares(seen.weights) + _mid_shares(roots)) / 2
    return np.unique(np.floor(position * 2 * _RATING_POINTS + 1e-9), return_index=True)[1]


def _ordinal(seen: Tally, merge: bool) -> Family:
    first = np.arange(len(seen.values))
    if merge and len(first) > 2 * _RATING_POINTS:
        first = _first_of_each_class(seen)
    weights = np.add.reduceat(seen.weights, first)
    means = np.add.reduceat(seen.values * seen.weights, first) / weights
    cells = Cells.of_classes(len(first))
    centre = _median(cells.values, weights)
    h = Transformation.flexible(cells.upper[:-1], weights, cells.is_pile, centre, 1.0)
    cuts = seen.values[first[1:]]
    values = means if len(first) < len(seen.values) else seen.values
    return Ordinal(values, cuts, kind="ordinal", cells=cells, transformation=h, errors=Logistic())
