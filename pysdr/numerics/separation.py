"""Whether a likelihood has no finite maximum (Albert and Anderson, 1984).

It has none if some direction of the coefficients lowers no row's likelihood and raises one's.
Each function below writes that as `gains @ direction >= 0`, with a row for each comparison.
"""

import numpy as np
lazy from scipy.optimize import linprog

from .arrays import Array, spaced

# The comparisons that join the linear programme at a time.
_BATCH = 500
# On columns whose largest value is 1: a comparison is broken beyond the tolerance of HiGHS, and a
# gain is real if it is a thousand times that.
_TOLERANCE = 1e-7
_LEAST_GAIN = 1e-4


def is_separated(gains: Array) -> bool:
    """Maximise the total gain, adding comparisons only as they turn out to be broken."""
    if not gains.size:
        return False
    gains = gains / np.maximum(np.abs(gains).max(axis=0), np.finfo(float).tiny)
    total = gains.mean(axis=0)
    active = spaced(len(gains), _BATCH)
    while True:
        direction = linprog(-total, -gains[active], np.zeros(len(active)), bounds=(-1, 1)).x
        if direction is None:
            return False
        found = gains @ direction
        broken = np.setdiff1d(np.flatnonzero(found < -_TOLERANCE), active)
        if not len(broken):
            return bool(found.max() > _LEAST_GAIN)
        active = np.concatenate([active, broken[np.argsort(found[broken])[:_BATCH]]])


def class_gains(x: Array, y: Array) -> Array:
    """Each row's own class against each other one, with the first class as the baseline."""
    classes = np.eye(y.max() + 1)[:, 1:]
    differences = [classes[y] - classes[(y + k) % len(classes)] for k in range(1, len(classes))]
    return np.vstack([(one[:, :, None] * x[:, None, :]).reshape(len(x), -1) for one in differences])


def ordinal_gains(x: Array, y: Array) -> Array:
    """Each row against the threshold above its class, and the one below."""
    thresholds = np.eye(y.max())
    has_upper = y < y.max()
    has_lower = y > 0
    upper = np.hstack([-x[has_upper], thresholds[y[has_upper]]])
    lower = np.hstack([x[has_lower], -thresholds[y[has_lower] - 1]])
    return np.vstack([upper, lower])


def count_gains(x: Array, y: Array) -> Array:
    """The mean may only fall, and only where the count is 0."""
    return np.vstack([-x, x[y > 0]])


def hazard_gains(x: Array, time: Array, events: Array) -> Array:
    """Each event against the rows still at risk, chained through one event at each time."""
    times, first = np.unique(time[events], return_index=True)
    leaders = x[events][first]
    latest = np.searchsorted(times, time, "right") - 1
    at_risk = latest >= 0
    above_the_rest = leaders[latest[at_risk]] - x[at_risk]
    tied = x[events] - leaders[latest[events]]
    return np.vstack([above_the_rest, tied, leaders[:-1] - leaders[1:]])
