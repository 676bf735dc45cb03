"""Local linear regressions round anchor points: the core of OPG and MAVE (Xia et al. 2002).

The anchors are a bounded number of the rows, so time and memory are linear in n.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Array, blocks, spaced, square_distances
from ...numerics.linalg import complement, leading, orthonormal

# Rows to a block of kernel weights, and values to a block of deletions. They bound the memory.
_BLOCK = 2_000
_DELETION_VALUES = 200_000
# The constants below are our choices. Ridges are in rows' worth of covariance: one that regularises
# a local regression on all the predictors, and one that only keeps that on d indices solvable.
_GRADIENT_RIDGE = 0.3
_INDEX_RIDGE = 1e-3
# A kernel is widened until about this many rows lie within two bandwidths of its anchor.
_NEIGHBOURS = 10
# Floors under an anchor's residual variance, as shares of the median and the mean.
_MEDIAN_FLOOR = 0.3
_MEAN_FLOOR = 1e-3
_TINY = 1e-12  # For an exact fit. The targets have variances of order 1.
# A share of their mean diagonal keeps the normal equations solvable where no slope is seen.
_DIAGONAL_FLOOR = 1e-7
# The floor on 1 - leverage, past which a first-order deletion would be wild.
_LEAST_RESIDUAL_SHARE = 0.1
# A smaller log weight adds nothing, and its exponential is slow to take.
_LEAST_LOG_WEIGHT = -40


class LocalMoments(NamedTuple):
    """For each anchor: the total weight, the means of (z, targets), their covariances with z,
    and the targets' total variance."""

    mass: Array
    means: Array
    covariances: Array
    target_variance: Array


@dataclass(frozen=True, eq=False)
class Local:
    """Regressions of `targets` (n, k) on whitened `z`, with a Gaussian kernel on z @ `metric`."""

    z: Array
    targets: Array
    anchors: Array
    metric: Array

    def kernels(self) -> Iterator[tuple[slice, Array]]:
        """Blocks of rows, with their (anchors, rows) weights. Sparse places get wider kernels."""
        t = self.z @ self.metric
        at = self.anchors @ self.metric
        some = spaced(len(t), _BLOCK)
        wanted = _NEIGHBOURS * len(some) / len(t)
        rank = min(max(int(wanted), 1), len(some) - 1)
        distances = square_distances(at, t[some])
        to_neighbour = np.partition(distances, rank, axis=1)[:, rank, None] * min(wanted / rank, 1)
        squared_widths = np.maximum(to_neighbour / 4, 1)
        rate = -0.5 / squared_widths
        for rows in blocks(len(t), _BLOCK):
            exponent = distances if len(some) == len(t) else square_distances(at, t[rows])
            exponent *= rate
            np.maximum(exponent, _LEAST_LOG_WEIGHT, out=exponent)
            yield rows, np.exp(exponent, out=exponent)

    @cached_property
    def moments(self) -> LocalMoments:
        p = self.z.shape[1]
        k = self.targets.shape[1]
        # Each distinct product of (1, z) with (1, z, targets) is summed once.
        a, b = np.triu_indices(p + 1, m=p + k + 1)
        sums = np.zeros((len(self.anchors), len(a)))
        squares = np.zeros(len(self.anchors))
        for rows, weights in self.kernels():
            values = np.vstack([np.ones(weights.shape[1]), self.z[rows].T, self.targets[rows].T])
            sums += weights @ (values[a] * values[b]).T
            squares += weights @ np.vecdot(self.targets[rows], self.targets[rows])
        place = np.empty((p + k + 1, p + k + 1), int)
        place[a, b] = place[b, a] = np.arange(len(a))
        mass = sums[:, 0]
        raw = (sums / sums[:, :1])[:, place[: p + 1]]
        means = raw[:, 0, 1:]
        covariances = raw[:, 1:, 1:] - means[:, :p, None] * means[:, None]
        target_variance = squares / mass - np.vecdot(means[:, p:], means[:, p:])
        return LocalMoments(mass, means, covariances, target_variance)

    def _ridge(self, rows: float, size: int) -> Array:
        """As much as this many rows would add to each local covariance."""
        return rows / self.moments.mass[:, None, None] * np.eye(size)

    def gradients(self) -> tuple[Array, Array]:
        """Eigenvalues and eigenvectors of the mean outer product of the local gradients."""
        covariances = self.moments.covariances
        p = self.z.shape[1]
        of_z = covariances[..., :p] + self._ridge(_GRADIENT_RIDGE, p)
        slopes = np.linalg.solve(of_z, covariances[..., p:])
        slopes = slopes.transpose(1, 0, 2).reshape(p, -1)
        return leading(slopes @ slopes.T / len(covariances))

    def profile(self, q: Array) -> Profile:
        """Regress the targets and the other directions on z @ q, round each anchor."""
        covariances = self.moments.covariances
        p, d = q.shape
        axes = np.hstack([q, complement(q)])
        rotated = axes.T @ np.concatenate([covariances[..., :p] @ axes, covariances[..., p:]], 2)
        inverse = np.linalg.inv(rotated[:, :d, :d] + self._ridge(_INDEX_RIDGE, d))
        slopes = inverse @ rotated[:, :d, d:]
        residual_covariance = rotated[:, d:, d:] - rotated[:, d:, :d] @ slopes
        explained = (slopes[..., p - d :] * rotated[:, :d, p:]).sum(axis=(1, 2))
        unexplained = np.maximum(self.moments.target_variance - explained, 0)
        # Inverse-variance weights are our addition to MAVE. The floor keeps an anchor with a
        # near-perfect fit from taking all the weight.
        floor = _MEDIAN_FLOOR * np.median(unexplained) + _MEAN_FLOOR * unexplained.mean() + _TINY
        precision = 1 / (unexplained + floor)
        return Profile(self, axes, inverse, slopes, residual_covariance, precision)


@dataclass(frozen=True, eq=False)
class Profile:
    """`axes` is q and then the other directions u. For each anchor, `slopes` are those of u and
    the targets on z @ q, whose covariance `inverse` inverts; `residual_covariance` is of u's
    residual with u and the targets; and `precision` is smaller where the local line fits badly."""

    local: Local
    axes: Array
    inverse: Array
    slopes: Array
    residual_covariance: Array
    precision: Array

    def _stepped(self, scores: Array, of_u: Array, precision: Array) -> Array:
        """q after solving the normal equations for `scores` (..., p - d, d). `of_u` is each
        anchor's residual covariance of u."""
        m, d = scores.shape[-2:]
        b = self.slopes[..., m:]
        normal = np.tensordot(of_u, precision[:, None, None] * (b @ b.mT), (0, 0))
        normal = normal.transpose(0, 2, 1, 3).reshape(m * d, m * d)
        normal += (_DIAGONAL_FLOOR * np.trace(normal) / (m * d) + 1e-300) * np.eye(m * d)
        steps = np.linalg.solve(normal, scores.reshape(-1, m * d).T).T.reshape(scores.shape)
        return self.axes[:, :d] + self.axes[:, d:] @ steps

    def step(self) -> Array:
        """q after a Gauss-Newton step on MAVE's weighted sum of squares."""
        m = self.residual_covariance.shape[1]
        weighted = self.slopes[..., m:] * self.precision[:, None, None]
        score = np.tensordot(self.residual_covariance[..., m:], weighted, ((0, 2), (0, 2)))
        return orthonormal(self._stepped(score, self.residual_covariance[..., :m], self.precision))

    def deleted(self, joint: bool) -> Array:
        """(n, p, d): q without each row, to first order: for MAVE if `joint`, else for OPG."""
        local = self.local
        m = self.residual_covariance.shape[1]
        d = self.inverse.shape[1]
        p = m + d
        mass = local.moments.mass
        means = local.moments.means
        precision = self.precision if joint else np.ones(len(mass))
        of_u = self.residual_covariance[..., :m]
        # OPG regresses on all the predictors at each anchor, and so divides by u's covariance.
        scaling = np.eye(m) if joint else np.linalg.inv(of_u + local._ridge(_GRADIENT_RIDGE, m))
        centres = np.hstack([means[:, :p] @ self.axes, means[:, p:]])
        gradients = self.slopes[..., m:].mT
        scores = np.zeros((len(local.z), m, d))
        anchored = len(mass) == len(local.z)
        if anchored:
            # Each row is also an anchor, and takes its whole regression with it.
            scores += (
                precision[:, None, None] * scaling @ self.residual_covariance[..., m:] @ gradients
            )
        for rows, weights in local.kernels():
            if anchored:
                np.fill_diagonal(weights, 0)
            values = np.hstack([local.z[rows] @ self.axes, local.targets[rows]])
            for some in blocks(len(mass), _DELETION_VALUES // values.size):
                offsets = values - centres[some, None]
                t = offsets[..., :d]
                residuals = offsets[..., d:] - t @ self.slopes[some]
                u = residuals[..., :m]
                mahalanobis = 1 + np.vecdot(t @ self.inverse[some], t)
                if not joint:
                    u = u @ scaling[some]
                    mahalanobis += np.vecdot(u, residuals[..., :m])
                share = weights[some] / mass[some, None]
                leverage = share * mahalanobis
                share *= precision[some, None] / np.maximum(1 - leverage, _LEAST_RESIDUAL_SHARE)
                errors = residuals[..., m:] @ gradients[some] * share[..., None]
                scores[rows] += u.transpose(1, 2, 0) @ errors.transpose(1, 0, 2)
        return self._stepped(-scores, scaling @ of_u, precision)
