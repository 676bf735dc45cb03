"""The slope of a linear fit as the direction of a single index (Li and Duan 1989)."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import Array
from ...numerics.linalg import LEAST_RESIDUAL_SHARE
from ...numerics.robust import robust_spread
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ..least_squares import least_squares
from ..protocols import Columns, Deleted, Estimate, Method, MethodInfo
from ..residual_permutation import Stratum, permutation_test
from .term_tests import Scores, strata
lazy from .quantile import quantile_fit

_ACCEPTS = Needs.CLUSTERS | Needs.SAMPLING_WEIGHTS
# A slope and a residual are rounding error below these shares of the response's mean deviation.
_ZERO_SLOPE = 1e-10
_ZERO_RESIDUAL = 1e-9


@dataclass(frozen=True, eq=False)
class Line:
    """A linear fit, with the `scale` of its residuals.

    `deletions()` gives the (n, p) changes in the slope on deleting each row.
    """

    slope: Array
    scale: float
    deletions: Callable[[], Array]
    converged: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class SlopeEstimate(Estimate):
    method: SingleIndex
    source: Source

    def leave_one_out(self) -> Deleted:
        line = self.method.line_of(self.source)
        slopes = line.slope + line.deletions()
        return Deleted((slopes @ self.source.standard.whitening.T)[..., None])


@dataclass(frozen=True)
class SingleIndex(Method):
    def max_d(self, source: Source) -> int:
        return 1

    @property
    def tau(self) -> float:
        """The quantile of the response that the index is to predict."""
        return 0.5

    @abstractmethod
    def line(self, z: Array, y: Array, weights: Array | None = None) -> Line:
        """Fit y on a constant and `z`, whose columns are centred and whitened with the `weights`.

        Those have a mean of 1.
        """

    @abstractmethod
    def scores(self, z: Array, y: Array) -> Array:
        """Working residuals of the `line`: their least-squares slope on a further column is one
        Newton step toward that column's own."""

    def line_of(self, source: Source) -> Line:
        """Of `source.rows`, whitened by `source.standard`."""
        rows = source.rows
        weights = None if rows.weights is None else rows.relative_weights
        return self.line(source.standard.whiten(rows.x, rows.labels), rows.y[:, 0], weights)

    def slope(self, source: Source) -> tuple[Array, bool]:
        """On the whitened predictors; and whether its fit converged."""
        line = self.line_of(source)
        return line.slope, line.converged

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        slope, converged = self.slope(source)
        if is_flat(slope, source.resident.y):
            raise self.no_slope()
        basis = (source.standard.whitening @ slope)[:, None]
        return SlopeEstimate(
            basis=basis[:, :d], converged=converged, facts=self.facts, method=self, source=source
        )

    @property
    def facts(self) -> dict[str, str]:
        return {}

    def permuted_terms(
        self,
        source: Source,
        hypotheses: Sequence[Array],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        return self.permuted_slopes(source.rows, hypotheses, [self.scores], n_resamples, rng)

    def permuted_slopes(
        self,
        rows: Sample,
        hypotheses: Sequence[Array],
        scores: Sequence[Scores],
        n_resamples: int,
        rng: np.random.Generator,
    ) -> Columns:
        """The permutation test, with a slope for each of `scores`."""

        def strata_of(columns: Array) -> list[Stratum]:
            return strata(rows, columns, self.labels_without(rows, columns), scores)

        return permutation_test(hypotheses, strata_of, n_resamples, rng)

    def labels_without(self, rows: Sample, columns: Array) -> Array:
        """The cluster of each row, found without looking at these `columns`."""
        return np.zeros(len(rows), int)

    def no_slope(self) -> SDRError:
        return SDRError(
            f"method={self.name!r} finds a slope of exactly zero, so there is no direction. This "
            "happens when most of the response is tied. Use another quantile=, or method='dr'."
        )


def is_flat(slope: Array, y: Array) -> bool:
    """Whether a slope on whitened predictors is only rounding error."""
    scale = np.abs(y - y[len(y) // 2]).mean()
    return bool(np.linalg.norm(slope) <= _ZERO_SLOPE * scale) or not np.ptp(y)


def check_loss(residuals: Array, tau: float) -> float:
    return float(np.mean(residuals * (tau - (residuals < 0))))


@dataclass(frozen=True)
class OLS(SingleIndex):
    info = MethodInfo("ols", "least squares", _ACCEPTS, default_max_d=1)

    def slope(self, source: Source) -> tuple[Array, bool]:
        """From sums, which need no sorted copy of the rows."""
        return np.linalg.solve(source.standard.whitening, least_squares(source)[1]), True

    def line(self, z: Array, y: Array, weights: Array | None = None) -> Line:
        n, p = z.shape
        w = 1.0 if weights is None else weights
        y = y - np.average(y, weights=weights)
        slope = (w * y) @ z / n
        residuals = y - z @ slope
        variance = (w * residuals) @ residuals / max(n - p - 1, 1)

        def deletions() -> Array:
            leverage = w * (1 + np.vecdot(z, z)) / n
            left_out = residuals / np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE)
            return -z * (w * left_out / n)[:, None]

        return Line(slope, float(np.sqrt(variance)), deletions)

    def scores(self, z: Array, y: Array) -> Array:
        return y - y.mean() - z @ self.line(z, y).slope


@dataclass(frozen=True)
class LAD(SingleIndex):
    quantile: float = 0.5

    info = MethodInfo("lad", "least absolute deviations", _ACCEPTS, default_max_d=1)

    def __post_init__(self) -> None:
        checks.fraction("quantile", self.quantile)

    @property
    def tau(self) -> float:
        return float(self.quantile)

    @property
    def facts(self) -> dict[str, str]:
        return {"Quantile": f"{self.quantile:g}"}

    def line(self, z: Array, y: Array, weights: Array | None = None) -> Line:
        fit = quantile_fit(z, y, self.tau, weights)
        # The scale is the median size of the residuals, less the p + 1 that the fit makes zero.
        zeros = z.shape[1] + 1
        middle = (zeros + len(y) - 1) // 2
        scale = np.partition(np.abs(fit.residuals), middle)[middle] if len(y) > zeros else 0.0
        return Line(
            fit.coefficients[1:], float(scale), lambda: fit.deletions()[:, 1:], fit.converged
        )

    def scores(self, z: Array, y: Array) -> Array:
        """The signs of the residuals over their density at zero, taken as that of a normal."""
        fit = quantile_fit(z, y, self.tau)
        # Rows on the line, of which ties make many, take the value that makes the sum zero.
        on_line = np.abs(fit.residuals) <= _ZERO_RESIDUAL * np.abs(y - np.median(y)).mean()
        signs = np.where(on_line, 0, self.tau - (fit.residuals < 0))
        signs[on_line] = -signs.sum() / max(on_line.sum(), 1)
        density = np.exp(-(ndtri(self.tau) ** 2) / 2) / np.sqrt(2 * np.pi)
        return signs / density * robust_spread(fit.residuals - np.median(fit.residuals))
