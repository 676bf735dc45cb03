"""From `cluster=`, `time=` and `strata=` to the units that count as independent."""

from typing import NamedTuple

import numpy as np

from ..errors import SDRError
from ..numerics.arrays import Array
from ..sample.slicing import renumber
from .rows import Rows

# The blocks of time are so many times the cube root of the number of times. At 400 times that is
# 10, with which tests hold their level up to a lag-one correlation of .9; with 15 the size is .09.
_BLOCKS = 1.35
_FEWEST_TIMES = 4


class Dependence(NamedTuple):
    """As the fields of a `Sample` with these names."""

    units: Array | None = None
    strata: Array | None = None
    units_drawn: Array | None = None
    times: Array | None = None

    @classmethod
    def of(cls, rows: Rows) -> Dependence:
        if "strata" in rows.arguments:
            return _stratified(rows)
        if (clusters := rows.labels("cluster")) is not None:
            return cls(renumber(clusters.codes).astype(np.intp))
        if (times := rows.labels("time")) is not None:
            ranks = renumber(times.codes).astype(np.intp)
            return cls(_blocks(ranks), times=ranks)
        return cls()


def _blocks(times: Array) -> Array:
    """Runs of consecutive times, long enough to be all but independent of one another (Bester,
    Conley and Hansen 2011)."""
    count = times.max() + 1
    if count < _FEWEST_TIMES:
        raise SDRError(
            f"time has {count} distinct values in the rows used, too few for a series. For "
            "repeated measures, give cluster= the label of each subject."
        )
    return times * round(_BLOCKS * np.cbrt(count)) // count


def _stratified(rows: Rows) -> Dependence:
    """A cluster's label counts only within its stratum. Units that have no row in the fit were
    drawn all the same."""
    strata = rows.arguments["strata"].as_factor().codes.astype(np.int64)
    is_known = strata >= 0
    if "cluster" not in rows.arguments:
        given = rows.arguments.get("weights")
        copies = np.ones(len(strata)) if given is None else np.nan_to_num(given.values, posinf=0)
        return Dependence(None, strata[rows.used], np.bincount(strata[is_known], copies[is_known]))
    clusters = rows.arguments["cluster"].as_factor().codes.astype(np.int64)
    width = clusters.max() + 1
    pairs = strata * width + clusters
    drawn = np.bincount(np.unique(pairs[is_known & (clusters >= 0)]) // width)
    units = np.unique(pairs[rows.used], return_inverse=True)[1]
    return Dependence(units, strata[rows.used], drawn)
