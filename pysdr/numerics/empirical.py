"""Weighted summaries of observed rows."""

import numpy as np

from .arrays import Array


def mean_and_sd(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """Along the first axis, with the sum of the weights as the divisor."""
    mean = np.average(values, axis=0, weights=weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))


def quantiles(values: Array, weights: Array, levels: Array | list[float]) -> Array:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def strata(values: Array, weights: Array, count: int) -> list[Array]:
    """The positions in up to `count` ranges of about equal weight. Ties stay together."""
    cuts = quantiles(values, weights, np.arange(1, count) / count)
    codes = np.searchsorted(cuts, values)
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def kaplan_meier(times: Array, events: Array, weights: Array) -> tuple[Array, Array]:
    """Zero and each distinct time, and the estimated chance of lasting beyond it."""
    distinct, position = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(position, weights)[::-1])[::-1]
    hazard = np.bincount(position, weights * events) / at_risk
    return np.r_[0, distinct], np.r_[1, np.cumprod(1 - hazard)]


def two_digits(value: float) -> float:
    """A positive number, rounded down."""
    unit = 10.0 ** (np.floor(np.log10(value)) - 1)
    return float(min(np.floor(value / unit + 1e-9) * unit, value))
