"""Penalised least squares on a spline, with the smoothing of greatest marginal likelihood."""

import numpy as np

from ..numerics.arrays import Array
from .spline import distances, height_basis, spread_points, typical_radius

# The grid of smoothing parameters, from nearly interpolating to a straight line.
_SMOOTHINGS = 10.0 ** np.arange(-5, 7, 0.25)
# Enough knots that the penalty limits the fit, with so many rows to each.
_KNOTS_PER_INPUT = 25
_ROWS_PER_KNOT = 3
_MOST_KNOTS = 120


def penalised_least_squares(
    moments: Array, linear: int, responses: int, rows: float, design_effect: float = 1.0
) -> tuple[Array, Array]:
    """The coefficients (basis, responses), and the penalty on each.

    `moments` holds the cross-products of the `linear` columns, which are not penalised, the
    spline's, and then the `responses`.
    """
    k = linear
    m = -responses
    slopes = np.linalg.solve(moments[:k, :k] + 1e-8 * np.eye(k), moments[:k, k:])
    left = moments[k:, k:] - moments[k:, :k] @ slopes
    values, vectors = np.linalg.eigh(left[:m, :m])
    along = vectors.T @ left[:m, m:]
    shrunk = np.maximum(values, 0) + _SMOOTHINGS[:, None]
    explained = (np.square(along).sum(axis=1) / shrunk).sum(axis=1)
    rounding = 1e-13 * np.trace(moments[m:, m:]) + 1e-300
    squares = np.maximum(np.trace(left[m:, m:]) - explained, rounding)
    df = max(rows - k, 1)
    complexity = np.log(shrunk / _SMOOTHINGS[:, None]).sum(axis=1)
    best = int(np.argmin(df / design_effect * np.log(squares) + complexity))
    spline = vectors @ (along / shrunk[best, :, None])
    penalties = np.r_[np.full(k, 1e-8), np.full(len(spline), _SMOOTHINGS[best])]
    return np.vstack([slopes[:, m:] - slopes[:, :m] @ spline, spline]), penalties


def held_out_fit(t: Array, targets: Array, weights: Array, train: Array, test: Array) -> Array:
    """The `targets` (rows, k) of the `test` rows, from a regression on `t` (rows, d) in `train`.

    A test row is held to the range of the others.
    """
    weights = weights[train]
    t = np.clip(t, t[train].min(axis=0), t[train].max(axis=0))
    t = ((t - t[train].mean(axis=0)) / (t[train].std(axis=0) + 1e-300)).T
    if len(t):
        t = t / (typical_radius(t[:, train], weights) or 1)
    count = min(_KNOTS_PER_INPUT * len(t), _MOST_KNOTS, len(train) // _ROWS_PER_KNOT)
    knots = t[:, train[spread_points(t[:, train], weights, count)]].T
    basis = np.vstack([np.ones(t.shape[1]), t, height_basis(knots).T @ distances(knots, t) ** 3])
    stacked = np.vstack([basis[:, train], targets[train].T]) * np.sqrt(weights)
    moments = stacked @ stacked.T
    coefficients = penalised_least_squares(moments, 1 + len(t), targets.shape[1], weights.sum())[0]
    return basis[:, test].T @ coefficients
