"""What the information lacks of the likelihood's curvature, because the indices move.

A function's value is not linear in its coefficients and the directions together. The term that
this adds has a mean of zero, but beside a weak index's information it is not small: on real
tables the curvature is from a tenth to three times the information.
"""

import numpy as np

from ..numerics.arrays import Array
from .evaluation import Evaluation


def index_curvature(at: Evaluation) -> Array:
    """(parameters, parameters): the sum of each score times its eta's second derivatives.

    The few rows beyond the reach are left out.
    """
    model = at.model
    d, size = model.d, model.tangent.stop
    found = np.zeros((size, size))
    if not d * model.n_others:
        return found
    scores = at.score[: len(at.eta)] * at.rows.weights
    scores[:, at.compression.far] = 0
    t = at.compression.points
    left_out = at.left_out
    moved = np.concatenate([left_out[None], t[:, None] * left_out]).reshape(-1, len(at.rows))
    reciprocals = 1 / (at.distances + 1e-4)
    bends = np.zeros((d, d, len(at.rows)))
    for smooth, block, score in zip(model.smooths, model.blocks, scores, strict=True):
        count = len(smooth.heights)
        knots = model.knots[:count, :d]
        # The derivative of |t - k|³ is 3 |t - k| (t - k).
        sums = ((at.distances[:count] * score) @ moved.T).reshape(count, 1 + d, len(left_out))
        by_knot = 3 * (sums[:, 1:] - knots[..., None] * sums[:, :1])
        crossed = found[block, model.tangent]
        crossed[1 : 1 + d] = np.kron(np.eye(d), left_out @ score)
        crossed[smooth.linear :] = smooth.height_basis.T @ by_knot.reshape(count, crossed.shape[1])
        bends += score * _hessians(smooth.heights, knots, t, at.distances, reciprocals)
    found += found.T
    tangent = found[model.tangent, model.tangent]
    blocks = [slice(a * len(left_out), (a + 1) * len(left_out)) for a in range(d)]
    for a, b in zip(*np.triu_indices(d), strict=True):
        products = (left_out * bends[a, b]) @ left_out.T
        tangent[blocks[a], blocks[b]] = tangent[blocks[b], blocks[a]] = products
    return found


def _hessians(
    heights: Array, knots: Array, t: Array, distances: Array, reciprocals: Array
) -> Array:
    """(d, d, rows): of a spline. That of |r|³ is 3 (|r| I + r r' / |r|), for r = t - k."""
    count, d = knots.shape
    lifted = np.column_stack([np.ones(count), knots])
    products = (lifted[:, :, None] * lifted[:, None]).reshape(count, (1 + d) ** 2)
    sums = ((products.T * heights) @ reciprocals[:count]).reshape(1 + d, 1 + d, -1)
    mixed = t[:, None] * (t * sums[0, 0] / 2 - sums[0, 1:])
    lengths = np.eye(d)[..., None] * (heights @ distances[:count])
    return 3 * (lengths + sums[1:, 1:] + mixed + mixed.swapaxes(0, 1))
