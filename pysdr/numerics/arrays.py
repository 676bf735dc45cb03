"""The array type, and the row blocks that bound memory."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


def blocks(n: int, size: int) -> list[slice]:
    """Cover `range(n)` with slices of at most `size` items."""
    size = max(1, size)
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def spaced(n: int, most: int, weights: Array | None = None) -> Array:
    """The rows of at most `most` evenly spaced ones of n observations; `weights` sum to n."""
    positions = np.arange(n) if n <= most else (2 * np.arange(most) + 1) * n // (2 * most)
    return positions if weights is None else np.searchsorted(np.cumsum(weights), positions, "right")
