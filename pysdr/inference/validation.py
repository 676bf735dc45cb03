"""Cross-validation, with the directions found afresh in each fold."""

from collections.abc import Iterator

import numpy as np

from ..methods.base import Method
from ..numerics.arrays import Array
from ..numerics.forecast import Forecast
from ..numerics.sample import Sample
from ..progress import track


def folds(rows: Sample, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """The training and the test rows of each fold. Folds are balanced over the response.

    Copies of a row stay together, since one would otherwise predict the other.
    """
    new = np.r_[True, np.diff(rows.y, axis=0).any(axis=1) | np.diff(rows.x, axis=0).any(axis=1)]
    distinct = int(new.sum())
    draws = np.random.default_rng(seed).uniform(size=(distinct // count + 1, count))
    fold = draws.argsort(axis=1).ravel()[np.cumsum(new) - 1]
    for k in track(np.unique(fold).tolist(), "Cross-validating"):
        yield np.flatnonzero(fold != k), np.flatnonzero(fold == k)


def trained(
    method: Method, rows: Sample, train: Array, d: int, seed: int, every: bool
) -> list[Array]:
    """Every row's inputs to a link, by directions found from `train`: for `d`, or for 0 to `d`."""
    sample = rows.pick(train)
    usable = np.flatnonzero(method.usable(sample))
    sample = sample.select(usable)
    most, bases = min(d, method.max_d(sample), len(usable)), [np.zeros((len(usable), 0))]
    if most:
        bases += (
            method.path(sample, most, seed) if every else [method.fit(sample, most, seed).basis]
        )
    bases = bases + bases[-1:] * (d - most) if every else bases[-1:]
    centred = (rows.x - rows.location[0])[:, usable]
    return [np.hstack([centred @ basis, rows.indicators]) for basis in bases]


def predictions(method: Method, rows: Sample, d: int, count: int, seed: int) -> list[Array]:
    """For each response, each row's prediction from the other folds: values or probabilities."""
    found = [np.empty((len(rows), max(classes, 1))) for classes in rows.classes]
    for train, test in folds(rows, count, seed):
        (t,) = trained(method, rows, train, d, seed, every=False)
        for out, y, classes in zip(found, rows.y.T, rows.classes, strict=True):
            out[test] = Forecast.of(t[train], y[train], classes)(t[test])
    return found
