"""The iterations of OPG and MAVE, whose kernel narrows onto the directions as they are found."""

from dataclasses import dataclass, replace

import numpy as np

from ...numerics.arrays import Array, spaced
from ...numerics.subspaces import projection
from ...progress import track
from .local import Local

# Local regressions are fitted round this many rows, which keeps the cost linear in n.
ANCHORS = 400
# The start is found on this many rows, with the kernel narrowed in this many stages.
START_ROWS = 2_000
_STAGES = 6
# The constants of the last bandwidth and of the first. The rates in n are those of Xia (2007);
# the constants are our choice.
_NARROW = 0.8
_WIDE = 0.56
# The bandwidth is that for at most this many rows to an anchor.
_ROWS_PER_ANCHOR = 100
# A fit that has not converged in this many steps says so.
_MOST_STEPS = 40


@dataclass(frozen=True, eq=False)
class Solution:
    basis: Array
    converged: bool
    steps: int


def _bandwidth(n: int, d: int) -> float:
    """It stops shrinking where the anchors' kernels would no longer cover the rows."""
    return _NARROW * min(n, _ROWS_PER_ANCHOR * ANCHORS) ** (-1 / (d + 4))


def local_regressions(z: Array, targets: Array, q: Array, anchors: Array | None = None) -> Local:
    """The local regressions with a kernel on z @ q."""
    anchors = z[spaced(len(z), ANCHORS)] if anchors is None else anchors
    return Local(z, targets, anchors, q / _bandwidth(len(z), q.shape[1]))


def shrinking_opg(z: Array, targets: Array, d: int, rows: Array | slice = slice(None)) -> Array:
    """OPG's (p, d) directions on `rows`, as its kernel shrinks from p directions to the best d."""
    n, p = z[rows].shape
    wide = _WIDE * np.sqrt(p) * n ** (-1 / (p + 6))
    narrow = _bandwidth(n, d)
    local = Local(z[rows], targets[rows], z[spaced(len(z), ANCHORS)], np.eye(p) / wide)
    for share in np.arange(1, _STAGES + 1) / _STAGES:
        values, vectors = local.gradients()
        # A direction counts in the kernel by the size of its gradients, and fades if past d.
        relevance = np.sqrt(np.clip(values / (abs(values[d - 1]) + 1e-300), 0, 1))
        relevance[:d] = 1
        relevance[d:] *= 1 - share
        bandwidth = wide ** (1 - share) * narrow**share
        local = replace(local, metric=vectors * relevance / bandwidth)
    return vectors[:, :d]


def iterate(
    local: Local, q: Array, joint: bool, tolerance: float, most: int = _MOST_STEPS
) -> Solution:
    """Iterate MAVE if `joint`, else OPG, from `q`. Directions are ordered by their gradients."""
    p, d = q.shape
    inverse_bandwidth = np.linalg.norm(local.metric[:, 0])
    for step in track(range(1, most + 1), "Fitting"):
        before = q
        if d < p:
            q = local.profile(q).step() if joint else local.gradients()[1][:, :d]
        moved = float(projection(q, before))
        if moved < tolerance or step == most:
            break
        local = replace(local, metric=q * inverse_bandwidth)
    slopes = np.hstack(list(local.profile(q).slopes[..., p - d :]))
    rotation = np.linalg.eigh(slopes @ slopes.T)[1][:, ::-1]
    return Solution(q @ rotation, moved < tolerance, step)
