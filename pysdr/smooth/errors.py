"""The standardised errors of a numeric response: Student's t, perhaps with gross outliers."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, stdtr

from ..numerics.arrays import Array

# Outliers follow a Cauchy distribution this many times as wide as the other errors.
_OUTLIER_WIDTH = 15.0
# Nodes for integrals over the errors, equally spaced in asinh.
_NODES = np.linspace(-12, 12, 801)


class Expectations(NamedTuple):
    """Fisher's information for the location and for the log scale; the mean square of
    `Errors.weight`; and the upper quartile."""

    location: float
    scale: float
    squared_weight: float
    quartile: float


@dataclass(frozen=True)
class Errors:
    """The default is the robust choice of Lange, Little and Taylor (1989)."""

    df: float = 4.0
    outliers: float = 0.0

    def _densities(self, squares: Array) -> tuple[Array, Array]:
        """The two components of the density, each times its share."""
        wide = self.outliers * _OUTLIER_WIDTH / np.pi / (_OUTLIER_WIDTH**2 + squares)
        return (1 - self.outliers) * np.exp(self._log_t(squares)), wide

    def _log_t(self, squares: Array) -> Array:
        constant = -betaln(self.df / 2, 0.5) - np.log(self.df) / 2
        return constant - (self.df + 1) / 2 * np.log1p(squares / self.df)

    def log_density(self, residual: Array) -> Array:
        squares = residual * residual
        return np.log(np.add(*self._densities(squares))) if self.outliers else self._log_t(squares)

    def weight(self, residual: Array) -> Array:
        """Minus the slope of the log density, over the residual."""
        squares = residual * residual
        weight = (self.df + 1) / (self.df + squares)
        if not self.outliers:
            return weight
        core, wide = self._densities(squares)
        return (core * weight + wide * 2 / (_OUTLIER_WIDTH**2 + squares)) / (core + wide)

    def log_tail(self, residual: Array) -> Array:
        """The logarithm of the chance of a larger error."""
        core = (1 - self.outliers) * stdtr(self.df, -residual)
        wide = self.outliers * np.arctan2(_OUTLIER_WIDTH, residual) / np.pi
        return np.log(np.maximum(core + wide, np.finfo(float).tiny))

    def atoms(self) -> tuple[Array, Array]:
        """Values and masses of a discrete distribution that stands for this one."""
        values = np.sinh(_NODES)
        masses = np.exp(self.log_density(values)) * np.cosh(_NODES)
        return values, masses / masses.sum()

    @property
    def expectations(self) -> Expectations:
        return _expectations(self)

    def describe(self) -> str:
        outliers = f" and {self.outliers:.0%} outliers" if self.outliers else ""
        return f"t errors on {self.df:g} df{outliers}"


@cache
def _expectations(errors: Errors) -> Expectations:
    values, masses = errors.atoms()
    weight = errors.weight(values)
    return Expectations(
        location=float(masses @ (weight * values) ** 2),
        scale=float(masses @ (weight * values**2 - 1) ** 2),
        squared_weight=float(masses @ weight**2),
        quartile=float(np.interp(0.75, np.cumsum(masses) - masses / 2, values)),
    )


# From nearly normal to Cauchy, and then a light-tailed core among more and more outliers.
CANDIDATES = (
    *(Errors(df) for df in (60, 15, 7, 4, 2.5, 1.5, 1)),
    *(Errors(20, outliers) for outliers in (0.01, 0.04, 0.12, 0.25)),
    *(Errors(4, outliers) for outliers in (0.04, 0.12, 0.25)),
)
