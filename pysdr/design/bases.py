"""Scalings and bases. They learn from the rows used, each by its weight, and agree with R's."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.interpolate import BSpline

from .. import checks
from ..numerics.arrays import Array
from ..sample.slicing import tally

State = list[Any]

_CUBIC = 3
# A knot on a boundary moves this share of the way to the next one, to keep the columns distinct.
_KNOT_SHIFT = 1 / 8


class Memory:
    """What the calls of one expression learn, in the order in which they ask.

    Given `weights`, which are 0 in the rows not used, it learns. Otherwise it replays `state`.
    `pooled` holds what the first calls would learn from every partition of the data.
    """

    def __init__(self, state: State, weights: Array | None = None, pooled: Sequence[Any] = ()):
        self.pooled = pooled
        self.state = state
        self.weights = weights
        self.position = 0

    def recall(self, learn: Callable[[], Any]) -> Any:
        if self.weights is not None:
            is_pooled = self.position < len(self.pooled)
            self.state.append(self.pooled[self.position] if is_pooled else learn())
        self.position += 1
        return self.state[self.position - 1]

    def distribution(self, x: Array) -> tuple[Array, Array]:
        """The distinct values of `x` in the rows used, and the weight of each."""
        assert self.weights is not None
        used = np.isfinite(x) & (self.weights > 0)
        if not used.any():
            raise ValueError("it is missing or undefined in every row")
        weights = self.weights[used]
        values, counts = tally(x[used], None if (weights == 1).all() else weights)
        return values, counts.astype(float)


def numbers(x: Any) -> Array:
    """Floats, with NaN for a gap and 1 for true."""
    if isinstance(x, pd.Series):
        if x.dtype.kind not in "fiub":
            raise TypeError("it needs numbers")
        return x.to_numpy(float, na_value=np.nan) if x.dtype != float else x.to_numpy()
    return np.asarray(x, float)


def _column(x: Any) -> Array:
    if np.ndim(x) != 1:
        raise TypeError("it takes one column")
    return numbers(x)


def _count(name: str, value: Any, least: int = 1) -> int:
    if np.ndim(value):
        raise TypeError("it takes one column, so give a term for each")
    return checks.integer(name, value, least, checks.MAX_LEVELS)


def _basis(matrix: Array, names: Any = None) -> pd.DataFrame:
    return pd.DataFrame(matrix, columns=names or range(1, matrix.shape[1] + 1), copy=False)


def _check_room(x: Array, width: int) -> None:
    checks.room(len(x) * width, "The basis", "Use fewer degrees of freedom.")


def quantiles(values: Array, counts: Array, levels: Array) -> Array:
    """R's default quantiles of the rows repeated by their weights, without repeating them.

    Each is the mean of the sorted values over a window of weight 1, so it is continuous in
    weights that are not whole.
    """
    edges = np.concatenate([[0], np.cumsum(counts)])
    found = []
    for start in levels * (edges[-1] - 1):
        first, last = np.searchsorted(edges, [start, start + 1])
        first = max(first - 1, 0)
        overlap = np.diff(np.clip(edges[first : last + 1], start, start + 1))
        found.append(overlap / overlap.sum() @ values[first:last])
    return np.array(found)


def scale(memory: Memory, x: Any, center: Any = True, scale: Any = True, ddof: float = 1) -> Any:
    if isinstance(x, pd.DataFrame):
        return x.apply(lambda column: _scaled(memory, numbers(column), center, scale, ddof))
    return _scaled(memory, _column(x), center, scale, ddof)


def _scaled(memory: Memory, x: Array, center: Any, scale: Any, ddof: float) -> Array:
    def learn() -> Array:
        values, counts = memory.distribution(x)
        centre = counts @ values / counts.sum() if center is True else float(center)
        if scale is not True:
            return np.array([centre, 1 if scale is False else scale])
        variance = counts @ (values - centre) ** 2 / (counts.sum() - ddof)
        return np.array([centre, np.sqrt(variance)])

    centre, divisor = memory.recall(learn)
    return (x - centre) / divisor


def poly(memory: Memory, *columns: Any, degree: Any = 1, raw: bool = False) -> pd.DataFrame:
    """Orthonormal polynomials; of several columns, their products up to a total degree."""
    if len(columns) > 2 and isinstance(columns[-1], bool):
        raw = columns[-1]
        columns = columns[:-1]
    if len(columns) > 1 and np.ndim(columns[-1]) == 0:
        degree = columns[-1]
        columns = columns[:-1]
    degree = _count("degree", degree)
    inputs = [_column(column) for column in columns]
    # Each choice, with repeats, of `degree` among the columns and the constant is one product.
    choices = itertools.combinations_with_replacement(range(len(inputs) + 1), degree)
    listed = list(itertools.islice(choices, checks.MAX_PREDICTORS + 2))
    if len(listed) > checks.MAX_PREDICTORS + 1:
        raise ValueError(f"it has more than {checks.MAX_PREDICTORS:,} columns")
    _check_room(inputs[0], len(listed))
    powers = [tuple(choice.count(j) for j in range(len(inputs))) for choice in listed]
    powers = sorted(filter(any, powers), key=lambda power: power[::-1])
    singles = [
        x[:, None] ** np.arange(degree + 1) if raw else _orthonormal(memory, x, degree)
        for x in inputs
    ]
    products = [
        np.prod([single[:, k] for single, k in zip(singles, power, strict=True)], axis=0)
        for power in powers
    ]
    return _basis(np.array(products).T, [".".join(map(str, power)) for power in powers])


def _orthonormal(memory: Memory, x: Array, degree: int) -> Array:
    """Degrees 0 to `degree`, by the three-term recurrence. The first column is 1."""

    def learn() -> Array:
        values, counts = memory.distribution(x)
        if len(values) <= degree:
            raise ValueError(f"the degree must be less than its {len(values)} distinct values")
        centres = []
        norms = [np.sqrt(counts.sum())]
        previous = np.zeros(len(values))
        current = np.ones(len(values)) / norms[0]
        for _ in range(degree):
            centres.append(counts @ (values * current**2))
            following = (values - centres[-1]) * current - norms[-1] * previous
            norms.append(np.sqrt(counts @ following**2))
            previous = current
            current = following / norms[-1]
        return np.array([[*centres, 0], norms])

    centres, norms = memory.recall(learn)
    columns = [np.zeros(len(x)), np.ones(len(x)) / norms[0]]
    for k in range(degree):
        columns.append(((x - centres[k]) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.array([np.ones(len(x)), *columns[2:]]).T


def _knots(memory: Memory, x: Array, count: int, inner: Any, boundary: Any, degree: int) -> Array:
    """All the knots: `count` at quantiles unless `inner` are given, and the ends repeated."""

    def learn() -> Array:
        values, counts = memory.distribution(x)
        low, high = boundary
        low = values[0] if low is None else low
        high = values[-1] if high is None else high
        low, high = sorted([low, high])
        inside = (values >= low) & (values <= high)
        if not (low < high and np.isfinite([low, high]).all() and inside.any()):
            raise ValueError("it does not vary between the boundary knots")
        if inner is None:
            levels = np.arange(1, count + 1) / (count + 1)
            chosen = quantiles(values[inside], counts[inside], levels)
            chosen = _off_the_ends(chosen, low, high)
        else:
            chosen = np.sort(np.atleast_1d(numbers(inner)))
        if not ((chosen > low) & (chosen < high)).all():
            raise ValueError(f"its knots must lie between the boundaries, {low:g} and {high:g}")
        return np.concatenate([[low] * (degree + 1), chosen, [high] * (degree + 1)])

    knots = np.asarray(memory.recall(learn), float)
    _check_room(x, len(knots))
    return knots


def _off_the_ends(knots: Array, low: float, high: float) -> Array:
    """Ties can put a quantile on a boundary. Move it a little way in."""
    inside = knots[(knots > low) & (knots < high)]
    lowest = low + (inside.min(initial=high) - low) * _KNOT_SHIFT
    highest = high - (high - inside.max(initial=low)) * _KNOT_SHIFT
    return np.where(knots <= low, lowest, np.where(knots >= high, highest, knots))


def _splines(knots: Array, degree: int) -> Any:
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)


def bs(
    memory: Memory,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> pd.DataFrame:
    """B-splines, which go on as polynomials beyond the boundary knots.

    The last three options are the names that patsy and formulaic, and so statsmodels, use.
    """
    x = _column(x)
    degree = _count("degree", degree, 0)
    intercept = intercept or include_intercept
    count = 0 if df is None else _count("df", df) - degree - intercept
    if count < 0:
        raise ValueError(f"df must be at least {degree + intercept}")
    boundary = (lower_bound, upper_bound) if Boundary_knots is None else Boundary_knots
    basis = _splines(_knots(memory, x, count, knots, boundary, degree), degree)(x)
    return _basis(basis if intercept else basis[:, 1:])


def ns(
    memory: Memory,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> pd.DataFrame:
    """Cubic splines with no curvature at the boundary knots, and straight beyond them."""
    x = _column(x)
    count = 0 if df is None else max(_count("df", df) - 1 - intercept, 0)
    boundary = (lower_bound, upper_bound) if Boundary_knots is None else Boundary_knots
    every = _knots(memory, x, count, knots, boundary, _CUBIC)
    splines = _splines(every, _CUBIC)
    nearest = np.clip(x, every[0], every[-1])
    basis = splines(nearest) + (x - nearest)[:, None] * splines(nearest, 1)
    first = 0 if intercept else 1
    curvature = splines(every[[0, -1]], 2)[:, first:]
    natural = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return _basis(basis[:, first:] @ natural)
