"""The squared distance covariance of z q with y, and its maximum over orthonormal q."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from scipy.optimize import minimize

from ...numerics.arrays import BLOCK_VALUES, Array, blocks, square_distances
from ...numerics.linalg import leading, orthonormal, with_orthonormal
from ...progress import track
from ..newton_deletion import newton_deleted, pair_products
lazy from .pairs import UNCAPPED, covariance_sum, distance_sums

# A climb that has not converged in this many steps says so.
_MOST_STEPS = 200
# For speed alone: the steps that L-BFGS remembers, and the size to which the index is scaled for
# it, as a multiple of half the mean distance in y. The tolerances are on that scale.
_MEMORY = 30
_MAGNIFICATION = 10


@dataclass(frozen=True, eq=False)
class Maximum:
    """`basis` is orthonormal, with the direction that adds most to `value` first."""

    basis: Array
    value: float
    converged: bool


@dataclass(frozen=True, eq=False)
class DistanceCovariance:
    """`z` (rows, p) and `y` (responses, rows) are in blocks, and only a block's rows are paired.

    A response of class codes has a cap of 1, so that all its classes are equally far apart.
    """

    z: Array
    y: Array
    caps: Array
    edges: Array
    centres: Array
    divisor: float
    order: Array
    """The position of each row before they were dealt."""

    @classmethod
    def of(cls, z: Array, y: Array, classes: tuple[int, ...], n_blocks: int) -> DistanceCovariance:
        """Deal rows, which are in the order of y, into blocks that each span its range."""
        dealt = np.arange(len(z)) % n_blocks
        order = np.argsort(dealt, kind="stable")
        sizes = np.bincount(dealt)
        edges = np.r_[0, np.cumsum(sizes)]
        y = np.ascontiguousarray(y[order].T)
        caps = np.where(classes, 1.0, UNCAPPED)
        row_means = distance_sums(y, caps, edges) / np.repeat(sizes, sizes)
        block_means = np.add.reduceat(row_means, edges[:-1]) / sizes
        centres = row_means - np.repeat(block_means, sizes) / 2
        return cls(z[order], y, caps, edges, centres, float(sizes @ sizes) / 2, order)

    def __call__(self, q: Array, rounding: float) -> tuple[float, Array]:
        """The value and its gradient in q. `rounding` smooths each distance near zero."""
        u = q.T @ self.z.T
        total, gradient = covariance_sum(u, self.y, self.caps, self.centres, self.edges, rounding)
        return total / self.divisor, (gradient @ self.z).T / self.divisor

    def climb(self, start: Array, rounding: float, tolerance: float) -> Maximum:
        """L-BFGS on any matrix w, of which q = w (w'w)^-1/2 is the orthonormal basis."""
        # The value is of the order of the mean distance in y, which is twice the mean centre.
        scale = self.centres.mean() / _MAGNIFICATION or 1.0

        def loss(entries: Array) -> tuple[float, Array]:
            q, in_w = with_orthonormal(entries.reshape(start.shape))
            value, gradient = self(q, rounding)
            return -value / scale, -in_w(gradient).ravel() / scale

        options = {"gtol": tolerance, "ftol": 0, "maxiter": _MOST_STEPS, "maxcor": _MEMORY}
        steps = track(range(_MOST_STEPS), "Climbing, at most")
        found = minimize(
            loss,
            start.ravel(),
            jac=True,
            method="L-BFGS-B",
            options=options,
            callback=lambda _: next(steps, None),
        )
        q = orthonormal(found.x.reshape(start.shape))
        value, gradient = self(q, rounding)
        contributions = q.T @ gradient
        return Maximum(q @ leading(contributions)[1], value, found.nit < _MOST_STEPS)

    def deleted(self, q: Array, rounding: float) -> Array:
        """(rows, p, d): the maximum `q` without each row, in their order before they were dealt."""
        gradient = self(q, rounding)[1]
        sizes = np.diff(self.edges)
        shares = np.repeat(sizes, sizes)[:, None, None] / (sizes @ sizes)
        own = [self._row_gradients(slice(*ends), q, rounding) for ends in pairwise(self.edges)]
        # A V-statistic's influence function is twice a row's mean over its pairs, less their mean.
        changes = -2 * shares * (np.concatenate(own) - gradient)
        bases = np.empty(changes.shape)
        bases[self.order] = newton_deleted(lambda at: self(at, rounding)[1], self.z, q, changes)
        return bases

    def _row_gradients(self, block: slice, q: Array, rounding: float) -> Array:
        """(rows, p, d): for each row k, the gradient of the mean over l of A_kl B_kl.

        A and B are the doubly centred distances. B's rows sum to zero, so A_kl can be replaced
        by a_kl less the mean of column l.
        """
        z = self.z[block]
        y = self.y[:, block]
        centres = self.centres[block]
        n = len(z)
        u = z @ q
        zu = (z[:, :, None] * u[:, None]).reshape(n, -1)
        every = slice(None)
        gradients = np.zeros(zu.shape)
        for rows in blocks(n, BLOCK_VALUES // n):
            squares = np.minimum((y[:, rows, None] - y[:, None]) ** 2, self.caps[:, None, None])
            centred = np.sqrt(squares.sum(axis=0)) - centres[rows, None] - centres
            distances = np.sqrt(square_distances(u[rows], u) + rounding**2)
            gradients[rows] += pair_products(z, u, zu, centred / distances, rows, every)
            gradients -= centred.T @ pair_products(z, u, zu, 1 / distances, rows, every) / n
        return gradients.reshape(n, *q.shape) / n
