"""Per-slice moments that merge over chunks of rows, and their standardised form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.arrays import BLOCK_VALUES, Array, blocks
from ..numerics.linalg import whitener

# For speed alone: the least values and rows in a block, and rows in its average slice.
_BLOCK_VALUES = 50_000
_BLOCK_ROWS = 4_096
_ROWS_PER_SLICE = 256
# The origin is the mean of about so many rows.
_ORIGIN_ROWS = 64


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums of w a a' over the rows of each slice, where a = (1, x - origin).

    `products` has shape (..., slices, p + 1, p + 1). Leading axes hold resamples.
    The origin lies among the data, so that large offsets cost no precision.
    """

    origin: Array
    products: Array

    @classmethod
    def of(
        cls, columns: Sequence[Array] | Array, labels: Array, slices: int, weights: Array | None
    ) -> Moments:
        """Accumulate over blocks of rows, each ordered by slice, without copying the whole."""
        n = len(labels)
        p = len(columns)
        origin = np.array([column[:: 1 + n // _ORIGIN_ROWS] for column in columns], float).mean(
            axis=1
        )
        products = np.zeros((slices, p + 1, p + 1))
        size = min(n, max(_BLOCK_ROWS, _ROWS_PER_SLICE * slices, _BLOCK_VALUES // (p + 1)))
        buffer = np.empty((p + 1, size))
        for rows in blocks(n, size):
            order = np.argsort(labels[rows], kind="stable")
            block = buffer[:, : len(order)]
            block[0] = 1.0
            for j, column in enumerate(columns):
                np.subtract(column[rows], origin[j]).take(order, out=block[j + 1], mode="clip")
            if weights is not None:
                block *= np.sqrt(weights[rows][order])
            start = 0
            for h, count in enumerate(np.bincount(labels[rows]).tolist()):
                part = block[:, start : start + count]
                products[h] += part @ part.T
                start += count
        return cls(origin, products)

    def __add__(self, other: Moments) -> Moments:
        shift = np.eye(len(self.origin) + 1)
        shift[1:, 0] = other.origin - self.origin
        return Moments(self.origin, self.products + shift @ other.products @ shift.T)

    def select(self, columns: Array) -> Moments:
        kept = np.concatenate([[0], columns + 1])
        return Moments(self.origin[columns], self.products[..., kept[:, None], kept])

    @property
    def counts(self) -> Array:
        return self.products[..., 0, 0]

    @property
    def mean(self) -> Array:
        return self.origin + self.products[:, 0, 1:].sum(axis=0) / self.counts.sum()

    def standardise(self, groups: Array | None = None, penalty: Array | float = 0.0) -> Standard:
        """Centre within groups and whiten. `groups` gives the group of each slice."""
        return Standard(
            self, np.zeros(self.counts.shape[-1], int) if groups is None else groups, penalty
        )


@dataclass(frozen=True, eq=False)
class Standard:
    """Slice moments of z = (x - the mean of its group) @ whitening, whose covariance is I."""

    moments: Moments
    groups: Array
    penalty: Array | float

    @cached_property
    def shares(self) -> Array:
        """(..., slices): the fraction of the weight in each slice."""
        counts = self.moments.counts
        return counts / counts.sum(axis=-1, keepdims=True)

    @cached_property
    def _by_group(self) -> Array:
        products = self.moments.products
        member = np.equal.outer(np.arange(self.groups.max() + 1), self.groups).astype(float)
        summed = member @ products.reshape(*products.shape[:-2], -1)
        return summed.reshape(*summed.shape[:-1], *products.shape[-2:])

    @cached_property
    def centres(self) -> Array:
        """(..., groups, p): the group means, measured from the origin."""
        return _mean_products(self._by_group)[..., 0, 1:]

    @cached_property
    def group_covariances(self) -> Array:
        return _mean_products(self._by_group)[..., 1:, 1:] - outer(self.centres)

    @cached_property
    def covariance(self) -> Array:
        """(..., p, p): of x, pooled within groups, with the total weight as divisor."""
        sizes = self._by_group[..., :1, :1]
        return (sizes * self.group_covariances).sum(axis=-3) / sizes.sum(axis=-3)

    @cached_property
    def whitening(self) -> Array:
        return whitener(self.covariance + self.penalty * np.eye(self.covariance.shape[-1]))

    @cached_property
    def means(self) -> Array:
        """(..., slices, p): E(z | slice)."""
        raw = _mean_products(self.moments.products[..., :1, :])[..., 0, 1:]
        return (raw - self.centres[..., self.groups, :]) @ self.whitening

    @cached_property
    def excess(self) -> Array:
        """(..., slices, p, p): Var(z | slice) - Var(z | its group)."""
        raw = _mean_products(self.moments.products)
        covariances = raw[..., 1:, 1:] - outer(raw[..., 0, 1:])
        covariances -= self.group_covariances[..., self.groups, :, :]
        whitening = self.whitening[..., None, :, :]
        return whitening.mT @ covariances @ whitening

    @cached_property
    def between(self) -> Array:
        """(..., p, p): Cov(E(z | slice)), which is SIR's kernel."""
        return self.means.mT @ (self.shares[..., None] * self.means)

    @cached_property
    def second_moments(self) -> Array:
        """(..., slices, p, p): E(z z' | slice) - Var(z | its group)."""
        return self.excess + outer(self.means)

    def whiten(self, x: Array, labels: Array) -> Array:
        """z for the rows `x` (n, p), which lie in the slices `labels`."""
        centres = self.moments.origin + self.centres
        z = np.empty((len(x), self.whitening.shape[1]))
        for rows in blocks(len(x), BLOCK_VALUES // max(x.shape[1], 1)):
            own = centres[self.groups[labels[rows]]] if len(centres) > 1 else centres
            np.matmul(x[rows] - own, self.whitening, out=z[rows])
        return z


def _mean_products(products: Array) -> Array:
    """Divide by the weight; a slice that a resample left empty gives zeros."""
    counts = products[..., :1, :1]
    return products / np.where(counts > 0, counts, np.inf)


def outer(vectors: Array) -> Array:
    """v v' for each vector on the last axis."""
    return vectors[..., :, None] * vectors[..., None, :]
