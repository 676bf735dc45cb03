"""The array type, and the row blocks that bound memory."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

# The doubles in a block of rows: 3 MB, which stays in a processor's cache.
BLOCK_VALUES = 400_000
# Values of order 1 are compared to so many decimals, so that rounding error breaks no tie.
TIE_DECIMALS = 9
# Below so many pairs of rows, dot products are faster than a matrix product.
_FEW_PAIRS = 50
# Data are discrete if the average x comes with more responses than this. Rounding gives a few.
_RESPONSES_PER_POINT = 1.25


def blocks(n: int, size: int) -> list[slice]:
    """Cover `range(n)` with slices of at most `size` items."""
    size = max(1, size)
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def spaced(n: int, most: int, weights: Array | None = None) -> Array:
    """The rows of at most `most` evenly spaced ones of n observations; `weights` sum to n."""
    positions = np.arange(n) if n <= most else (2 * np.arange(most) + 1) * n // (2 * most)
    return positions if weights is None else np.searchsorted(np.cumsum(weights), positions, "right")


def copies(x: Array, y: Array) -> Array:
    """Number the rows, giving one number to adjacent copies, which must be left out together.

    Where the same x often comes with another y, the data are discrete and equal rows are no
    copies: leaving them all out would leave that x with only the other responses.
    """
    new = np.r_[True, np.diff(x, axis=0).any(axis=1) | np.diff(y, axis=0).any(axis=1)]
    if not new.all() and new.sum() <= _RESPONSES_PER_POINT * len(np.unique(x[new], axis=0)):
        return np.cumsum(new) - 1
    return np.arange(len(x))


def cross(a: Array, b: Array) -> Array:
    """a b' for stacks of wide matrices. With few rows, dot products are 3x as fast as matmul."""
    if a.shape[-2] * b.shape[-2] < _FEW_PAIRS:
        return np.vecdot(a[..., :, None, :], b[..., None, :, :])
    return a @ b.mT


def square_distances(a: Array, b: Array) -> Array:
    """The squared distance from each row of `a` to each row of `b`."""
    distances = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return distances


def summed(parts: Iterable[Sequence[Array]]) -> list[Array]:
    """Add up each array of the `parts`, holding only one part at a time."""
    return reduce(
        lambda so_far, more: list(map(np.add, so_far, more, strict=True)), map(list, parts)
    )


def bounded_exp(values: Array) -> Array:
    """Within e^±30, so that a wild trial step cannot overflow."""
    return np.exp(np.minimum(np.maximum(values, -30), 30))
