"""Each response's rank in its fitted distribution, which is uniform if the model is right.

A discrete or censored response fixes only a range of ranks, and one is drawn from that range
(Dunn and Smyth 1996). `eta` is (functions, rows).
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
lazy from scipy.stats import nbinom

from ..numerics.arrays import Array
from ..smooth.outcomes import Classes, Counts, Outcome, Transformed

# No rank is nearer 0 or 1 than this, which is 7 on the normal scale.
_LEAST_RANK = 1e-12


def _counts(outcome: Counts, eta: Array) -> Any:
    size = outcome.family.size
    return nbinom(size, size / (size + outcome.family.mean(eta)))


def rank_range(outcome: Outcome, eta: Array, y: Array, events: Array | None) -> tuple[Array, Array]:
    """The chances of a lower response, and of one no higher, under the likelihood."""
    if isinstance(outcome, Counts):
        distribution = _counts(outcome, eta)
        return distribution.cdf(y - 1), distribution.cdf(y)
    if isinstance(outcome, Classes):
        chances = outcome.family.probabilities(eta)
        own = (outcome.family.codes(y), np.arange(len(y)))
        highest = np.cumsum(chances, axis=0)[own]
        return highest - chances[own], highest
    assert isinstance(outcome, Transformed)
    errors = _error_limits(outcome, eta, y, events).clip(-1e100, 1e100)
    lowest, highest = ndtr(outcome.family.errors.score(errors))
    return lowest, highest


def _error_limits(outcome: Transformed, eta: Array, y: Array, events: Array | None) -> Array:
    return outcome.errors_at(eta, outcome.family.cells.limits(y, events))


def _drawn(lowest: Array, highest: Array, rng: np.random.Generator) -> Array:
    ranks = lowest + rng.random(len(lowest)) * (highest - lowest)
    return np.clip(ranks, _LEAST_RANK, 1 - _LEAST_RANK)


def quantile_residuals(
    outcome: Outcome, eta: Array, y: Array, events: Array | None, rng: np.random.Generator
) -> Array:
    """The ranks on the normal scale."""
    return ndtri(_drawn(*rank_range(outcome, eta, y, events), rng))


def moved(outcome: Outcome, eta: Array, y: Array, to: Array, rng: np.random.Generator) -> Array:
    """The responses that have the same ranks at another eta, `to`: partial residuals that allow
    for a change of spread, and of kind."""
    if isinstance(outcome, Transformed):
        limits = _error_limits(outcome, eta, y, None)
        lowest, highest = outcome.residuals.cdf(limits)
        drawn = outcome.residuals.quantile(_drawn(lowest, highest, rng))
        return outcome.with_errors(to, drawn.clip(*limits))
    ranks = _drawn(*rank_range(outcome, eta, y, None), rng)
    if isinstance(outcome, Counts):
        return _counts(outcome, to).ppf(ranks)
    assert isinstance(outcome, Classes)
    below = np.cumsum(outcome.family.probabilities(to), axis=0)[:-1]
    return outcome.family.values[(below < ranks).sum(axis=0)]
