"""Intervals for the elements of a unit vector, from the errors of a vector of any length."""

import numpy as np

from ..numerics.arrays import Array, blocks

# The search for a bound: its iterations, how far along the longest semi-axis it starts, and the
# multiples of a Newton step that it tries. They affect only how closely the bound is found.
_ITERATIONS = 25
_START = 0.7
_STEPS = np.r_[0, np.geomspace(0.1, 10, 5)][:, None, None]
# Away from zero the radius grows by up to this share, and by half of it when the longest semi-axis
# has this squared length. Our choice, by simulated coverage; see benchmarks/bootstrap.md.
_MOST_WIDENING = 0.25
_HALF_WIDENING = 0.25
# Loadings are bounded in batches of about this many values, to limit the memory.
_BATCH_VALUES = 100_000


def loading_bounds(
    centre: Array, errors: Array, critical: Array | float, wanted: Array | None = None
) -> Array:
    """(2, p): the range of each b_j / |b| over the b within `critical` standard errors of `centre`.

    The cross-products of the rows of `errors` sum to the covariance of b. Only the elements marked
    in `wanted` get bounds.

    This is a profile interval. It stays right when one noisy element rules the length, as a
    predictor in small units does, where the unit vectors of resamples all come out too small. It
    holds zero exactly when Wald's test of b_j does not reject.
    """
    is_outer = np.array([centre < 0, centre >= 0])
    radii = critical * np.where(is_outer, widening(errors), 1)
    return profile_bounds(centre, errors, radii, wanted)


def widening(errors: Array) -> float:
    """With one very noisy element a loading can miss in two ways, which needs a larger radius."""
    longest = np.linalg.norm(errors, 2) ** 2 if errors.size else 0.0
    return float(1 + _MOST_WIDENING * longest / (longest + _HALF_WIDENING))


def profile_bounds(centre: Array, errors: Array, radii: Array, wanted: Array | None) -> Array:
    """With `radii` (2, p), in standard errors, for each lower and each upper bound."""
    bounds = np.tile(centre, (2, 1))
    if not errors.any():
        return bounds
    used = np.flatnonzero(errors.any(axis=0) | (centre != 0))
    centre = centre[used]
    _, lengths, axes = np.linalg.svd(errors[:, used], full_matrices=False)
    semi_axes = lengths[:, None] * axes
    tangential = semi_axes - np.outer(semi_axes @ centre, centre)
    tangential_variances = np.linalg.svd(tangential, compute_uv=False) ** 2
    sought = np.arange(len(used)) if wanted is None else np.flatnonzero(wanted[used])
    for block in blocks(len(sought), _BATCH_VALUES // len(used)):
        some = sought[block]
        unit_vectors = 1 * (some[:, None] == np.arange(len(used)))
        lower, upper = radii[:, used[some]]
        bounds[0, used[some]] = -_highest(centre, semi_axes, -unit_vectors, lower)
        bounds[1, used[some]] = _highest(centre, semi_axes, unit_vectors, upper)
    # Noise in many elements at once also draws every loading toward zero.
    outward = centre * (np.sqrt(1 + tangential_variances[1:].sum()) - 1)
    bounds[:, used] += [np.minimum(outward, 0), np.maximum(outward, 0)]
    return np.clip(bounds, -1, 1)


def _highest(centre: Array, semi_axes: Array, axes: Array, radii: Array) -> Array:
    """The largest cosine with each of `axes` of centre + u @ `semi_axes`, over |u| <= its radius.

    The rows of `semi_axes` are orthogonal, so the curvature in u is nearly diagonal. A loading can
    shrink toward either end of the longest of them, so the climb starts once from each.
    """
    axes = np.tile(axes, (2, 1))
    radii = np.tile(radii, 2)[:, None]
    u = np.zeros((len(axes), len(semi_axes)))
    each = np.arange(len(axes))
    u[:, 0] = np.repeat([_START, -_START], len(u) // 2)
    squares = radii**2 * np.vecdot(semi_axes, semi_axes)
    for _ in range(_ITERATIONS):
        b = centre + (radii * u) @ semi_axes
        along = np.vecdot(b, axes)[:, None]
        # The cosine's gradient and curvature in u, both times |b|³.
        slope = radii * (axes * np.vecdot(b, b)[:, None] - b * along) @ semi_axes.T
        # On the boundary the curvature is that of the ball: the outward part of the slope.
        curvature = np.abs(along) * squares + np.linalg.norm(slope, axis=1)[:, None]
        tried = u + _STEPS * slope / (curvature + 1e-300)
        tried /= np.maximum(np.linalg.norm(tried, axis=-1, keepdims=True), 1)
        b = centre + (radii * tried) @ semi_axes
        cosines = np.vecdot(b, axes) / np.sqrt(np.vecdot(b, b) + 1e-300)
        u = tried[cosines.argmax(axis=0), each]
    return cosines.reshape(len(_STEPS), 2, -1).max(axis=(0, 1))
