"""The interval that an observed response stands for."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Cells:
    """Each of the sorted `values` stands for all between its `lower` and `upper`. Any other number
    stands for itself, and none lies beyond the `bounds`.

    `is_pile` marks the values that are common enough to matter to a mean. With `is_complete`,
    the response has no others.
    """

    values: Array
    lower: Array
    upper: Array
    is_pile: Array
    bounds: tuple[float, float] = (-np.inf, np.inf)
    is_complete: bool = False

    @classmethod
    def within(cls, floor: float = -np.inf, ceiling: float = np.inf) -> Cells:
        """Every value is a point."""
        none = np.zeros(0)
        return cls(none, none, none, np.zeros(0, bool), (floor, ceiling))

    @classmethod
    def beyond(cls, floor: float, ceiling: float) -> Cells:
        """Only a floor and a ceiling are intervals, which end at them."""
        values = np.array([floor, ceiling])
        finite = np.isfinite(values)
        lower = np.array([-np.inf, ceiling])[finite]
        upper = np.array([floor, np.inf])[finite]
        return cls(values[finite], lower, upper, finite[finite], (floor, ceiling))

    @classmethod
    def of_classes(cls, count: int) -> Cells:
        codes = np.arange(float(count))
        edges = np.r_[-np.inf, codes[1:] - 0.5, np.inf]
        return cls(codes, edges[:-1], edges[1:], np.ones(count, bool), (0, count - 1), True)

    def holding(self, y: Array) -> tuple[Array, Array]:
        """The position of the cell that holds each number, and whether one does."""
        cell = np.searchsorted(self.upper, y)
        return cell, y >= np.r_[self.lower, np.inf][cell]

    def _edges(self, y: Array, is_passed: np.ufunc) -> Array:
        cell, is_held = self.holding(y)
        own = cell[is_held]
        edges = np.array(y, float)
        is_upper = is_passed(y[is_held], self.values[own])
        edges[is_held] = np.where(is_upper, self.upper[own], self.lower[own])
        return edges

    def below(self, y: Array) -> Array:
        """The edge under which a latent number is seen as less than `y`."""
        return self._edges(y, np.greater)

    def above(self, y: Array) -> Array:
        """The edge over which a latent number is seen as more than `y`."""
        return self._edges(y, np.greater_equal)

    def limits(self, y: Array, events: Array | None = None) -> Array:
        """(2, rows): the interval of each value. One that is no event was outlasted."""
        cell = np.searchsorted(self.values, y)
        is_tied = y == np.r_[self.values, np.nan][cell]
        limits = np.array([y, y], float)
        limits[:, is_tied] = self.lower[cell[is_tied]], self.upper[cell[is_tied]]
        if events is not None:
            limits[0, ~events] = self.above(y[~events])
            limits[1, ~events] = np.inf
        return limits

    def seen(self, latent: Array) -> Array:
        """The response that each latent number is seen as."""
        cell, is_held = self.holding(latent)
        return np.where(is_held, np.r_[self.values, np.nan][cell], latent).clip(*self.bounds)
