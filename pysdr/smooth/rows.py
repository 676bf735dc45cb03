"""The rows that the index model sees: some in memory, and sums over all of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..numerics.arrays import Array
from ..numerics.empirical import quantiles
from ..numerics.linalg import inverse_root

# Rows to a block in any pass over them, so that its kernel stays in the cache.
BLOCK_ROWS = 4_000
# A row is remote if its mean square is this many times the usual. A normal row of three columns
# gets there once in ten million. Chosen on diamonds, whose mistyped sizes lie 10 to 190 sd out.
_REMOTE = 12.0
# Not zero, since some sums divide by the weights.
NO_WEIGHT = 1e-9

Summand = Callable[["Rows"], Sequence[Array]]


class Scratch:
    """Memory that the blocks of a pass use in turn.

    Dask's workers return each freed array to the system, and getting it back costs more than
    the arithmetic on it.
    """

    def __init__(self) -> None:
        self._values = np.empty(0)

    def array(self, *shape: int) -> Array:
        """It is valid until the next call."""
        size = math.prod(shape)
        if size > len(self._values):
            self._values = np.empty(size)
        return self._values[:size].reshape(shape)


@dataclass(frozen=True, eq=False)
class Rows:
    """
    Attributes
    ----------
    x : (columns, rows), root : (columns, p)
        The centred predictors, and the matrix that whitens them.
    targets
        Each response, as its family encodes it.
    weights : (rows,)
        Of each row in the log-likelihood.
    copies : (rows,)
        The number of observations that a row stands for, which share its weight.
    contrasts : (groups - 1, rows)
        Coordinates of the row's group, on which the smooth functions also depend.
    covariates : (k, rows)
        Standardised columns that enter linearly.
    units : (rows,)
        Codes, below `n_units`, of the independent units, if those are not the observations.
    redundancy
        How often the typical row of continuous data has been copied. Copies count as
        observations, but they are no evidence that a function is rough.
    scratch
        For a block of a pass, on which only one model is evaluated at a time.
    """

    x: Array
    root: Array
    targets: tuple[Array, ...]
    weights: Array
    copies: Array
    contrasts: Array
    covariates: Array
    offset: Array | None = None
    units: Array | None = None
    n_units: int = 0
    redundancy: float = 1.0
    scratch: Scratch | None = None

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def z(self) -> Array:
        """(p, rows). A pass that needs only the indices and the gradient never forms it."""
        return self.root.T @ self.x

    @cached_property
    def size(self) -> float:
        """The number of independent rows that would carry as much information."""
        return float(self.weights.sum())

    @cached_property
    def without_remote(self) -> Rows | None:
        """These rows with no weight on the remote ones, or None if none is remote.

        The rows of a rare level are far out too, and are all that there is to know of it. So a
        column does not count if half of it is one value.
        """
        limit = _REMOTE * max(len(self.x), 3)
        # Leaving columns out can only shorten a distance.
        if np.einsum("pn,pn->n", self.z, self.z).max() <= limit:
            return None
        medians = np.array([quantiles(column, self.weights, [0.5]) for column in self.x])
        x = self.x[self.mean(self.x == medians)[:, 0] < 0.5]
        x = x / np.sqrt(self.mean(x * x))
        z = inverse_root((x * self.weights) @ x.T / self.size) @ x
        is_remote = np.einsum("pn,pn->n", z, z) > limit
        if not is_remote.any():
            return None
        return replace(self, weights=self.weights * np.where(is_remote, NO_WEIGHT, 1))

    def mean(self, values: Array) -> Array:
        """(k, 1): the weighted mean of each row of `values` (k, rows)."""
        return (values @ self.weights / self.size)[:, None]

    @cached_property
    def _membership(self) -> sparse.csr_array:
        places = (self.units, np.arange(len(self)))
        return sparse.csr_array((self.weights, places), (self.n_units, len(self)))

    @property
    def unit_copies(self) -> Array:
        """How many units each column of `by_unit` stands for."""
        return self.copies if self.units is None else np.ones(self.n_units)

    def by_unit(self, values: Array) -> Array:
        """(k, units): each unit's weighted sum of `values` (k, rows)."""
        if self.units is None:
            return values * (self.weights / self.copies)
        return (self._membership @ values.T).T

    def by_row(self, values: Array) -> Array:
        """(k, rows): the column of `values` (k, units) that belongs to each row's unit."""
        return values if self.units is None else values[:, self.units]


@dataclass(frozen=True, eq=False)
class Data:
    """`resident` holds every row, or else a weighted subsample that stands for them.

    Scores and likelihoods are sums over every row. Curvatures need only be close, and come
    from `resident`. `summer` adds up a function over blocks of all the rows. The
    standardised predictors are `columns`' z.
    """

    resident: Rows
    columns: Array
    summer: Callable[[Summand], Sequence[Array]] | None = None

    def total(self, function: Summand) -> Sequence[Array]:
        return function(self.resident) if self.summer is None else self.summer(function)
