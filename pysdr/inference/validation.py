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


def reduced(method: Method, rows: Sample, train: Array, d: int, seed: int) -> Array:
    """(n, at most d): every row's reduced predictors, by directions found from `train`."""
    sample = rows.pick(train)
    usable = np.flatnonzero(method.usable(sample))
    sample = sample.select(usable)
    if not (d := min(d, method.max_d(sample), len(usable))):
        return np.zeros((len(rows), 0))
    basis = np.zeros((rows.p, d))
    basis[usable] = method.fit(sample, d, seed).basis
    return rows.x @ basis - rows.location[0] @ basis


def predictions(method: Method, rows: Sample, d: int, count: int, seed: int) -> list[Array]:
    """For each response, each row's prediction from the other folds: values or probabilities."""
    found = [np.empty((len(rows), max(classes, 1))) for classes in rows.classes]
    for train, test in folds(rows, count, seed):
        t = np.hstack([reduced(method, rows, train, d, seed), rows.indicators])
        for out, y, classes in zip(found, rows.y.T, rows.classes, strict=True):
            out[test] = Forecast.of(t[train], y[train], classes)(t[test])
    return found
