"""Directions from the slopes (..., clusters, p) of several clusters."""

from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Array
from ...numerics.robust import median

# Our choices. A cluster's residual variance is shrunk toward the typical one as if by this many
# rows. That is the median over rows, in which a cluster counts for at most so many.
_PRIOR_DF = 10
_MOST_COUNTED_DF = 1_000
# Alternating least squares ends once a direction, or a subspace, moves less than this.
_DIRECTION_TOLERANCE = 1e-10
_SUBSPACE_TOLERANCE = 1e-9
MOST_STEPS = 500
# Floors, as shares of the total, where the data say nothing: on the normal equations' diagonal,
# and on a cluster's precision along the direction.
_DIAGONAL_FLOOR = 1e-13
_PRECISION_FLOOR = 1e-12


class Pooled(NamedTuple):
    """`basis` is (..., p, d)."""

    basis: Array
    converged: bool = True

    def mapped(self, matrix: Array) -> Pooled:
        return Pooled(matrix @ self.basis, self.converged)


def by_share(slopes: Array, sizes: Array, d: int) -> Pooled:
    """Steps 3 to 5 of Yang (2016, section 3.3.1): the leading eigenvectors of B D B'."""
    scaled = slopes / np.linalg.norm(slopes, axis=-1, keepdims=True) * np.sqrt(sizes)[:, None]
    return Pooled(np.linalg.svd(scaled, full_matrices=False).Vh[..., :d, :].mT)


def _precisions(grams: Array, scales: Array, df: Array) -> Array:
    typical = median(np.repeat(scales, np.minimum(df, _MOST_COUNTED_DF))) or scales.max() or 1.0
    shrunk = (df * (scales / typical) ** 2 + _PRIOR_DF) / (df + _PRIOR_DF)
    return grams / shrunk[:, None, None]


def by_precision(slopes: Array, grams: Array, scales: Array, df: Array) -> Pooled:
    """The v that minimises sum (b - l v)' W (b - l v) over v and each cluster's length l.

    W is the cluster's Gram matrix over its squared residual scale, which is shrunk toward
    the typical one. A singular W simply carries no weight where its cluster does not vary.
    """
    precisions = _precisions(grams, scales, df)
    k, p = slopes.shape[-2:]
    weighted_slopes = (precisions @ slopes[..., None])[..., 0]
    entries = precisions.reshape(k, -1)

    def lengths(v: Array) -> tuple[Array, Array]:
        """For each (..., starts, p) direction, the best lengths and the fit that they achieve."""
        along = v @ weighted_slopes.mT
        products = (v[..., :, None] * v[..., None, :]).reshape(*v.shape[:-1], -1)
        precision = products @ entries.T
        floor = _PRECISION_FLOOR * precision.sum(axis=-1, keepdims=True) + 1e-300
        best = along / (precision + floor)
        return best, (best * along).sum(axis=-1)

    starts = np.concatenate([slopes, by_share(slopes + 1e-300, df, 1).basis.mT], axis=-2)
    v = np.take_along_axis(starts, lengths(starts)[1].argmax(axis=-1)[..., None, None], -2)
    for _ in range(MOST_STEPS):
        best = lengths(v)[0]
        before = v
        normal = (best**2 @ entries).reshape(*v.shape[:-2], p, p)
        v = np.linalg.solve(_floored(normal), (best @ weighted_slopes).mT).mT
        v /= np.linalg.norm(v, axis=-1, keepdims=True)
        if converged := np.abs(v - before).max() < _DIRECTION_TOLERANCE:
            break
    return Pooled(v.mT, bool(converged))


def subspace_by_precision(slopes: Array, grams: Array, scales: Array, df: Array, d: int) -> Pooled:
    """As `by_precision`, for (b - V c)' W (b - V c) with V (..., p, d).

    It alternates between V and each c. The columns of V are orthonormal, the weightiest first.
    """
    precisions = _precisions(grams, scales, df)
    k, p = slopes.shape[-2:]
    stack = slopes.shape[:-2]
    weighted_slopes = (precisions @ slopes[..., None])[..., 0]
    root_weights = np.sqrt(np.trace(precisions, axis1=1, axis2=2))[:, None]

    def coordinates(v: Array) -> Array:
        each = v[..., None, :, :]
        along = (weighted_slopes @ v)[..., None]
        return np.linalg.solve(_floored(each.mT @ precisions @ each), along)[..., 0]

    # W b is small where b is badly determined, so it makes a safer start than b.
    v = np.linalg.svd(weighted_slopes / root_weights, full_matrices=False).Vh[..., :d, :].mT
    for _ in range(MOST_STEPS):
        c = coordinates(v)
        normal = (c[..., :, None] * c[..., None, :]).reshape(*stack, k, d * d).mT
        normal = (normal @ precisions.reshape(k, -1)).reshape(*stack, d, d, p, p)
        normal = normal.swapaxes(-3, -2).reshape(*stack, d * p, d * p)
        right_side = (c.mT @ weighted_slopes).reshape(*stack, d * p, 1)
        before = v
        v = np.linalg.qr(np.linalg.solve(_floored(normal), right_side).reshape(*stack, d, p).mT).Q
        if converged := np.abs(v - before @ (before.mT @ v)).max() < _SUBSPACE_TOLERANCE:
            break
    rotation = np.linalg.svd(coordinates(v) * root_weights, full_matrices=False).Vh.mT
    return Pooled(v @ rotation, bool(converged))


def _floored(normal: Array) -> Array:
    """Normal equations that can be solved even where the data say nothing."""
    trace = np.trace(normal, axis1=-2, axis2=-1)[..., None, None]
    return normal + (_DIAGONAL_FLOOR * trace + 1e-300) * np.eye(normal.shape[-1])
