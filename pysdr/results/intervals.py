"""The bootstrap variability of the subspace, and intervals for the loadings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from .. import checks
from ..display.text import Page, Report, Table
from ..inference.bootstrap import distances, nearest, resampled
from ..inference.loadings import loading_bounds
from ..model.fit import Fit, unit
from ..numerics.arrays import Array
from ..numerics.student import critical_value
from .arguments import confidence
from .summary import MOST_ROWS, standardised
lazy from ..display import plots
lazy from ..display.canvas import Canvas

# These give a standard error to within about 5%.
_RESAMPLES = 200


def caveats(fit: Fit, resampled: bool = False) -> tuple[str, ...]:
    """Why a fit's intervals, or its `resampled` ones, are not confidence intervals."""
    if fit.d == fit.model.source.p:
        return (
            "With as many directions as predictors the subspace cannot vary, so the loadings' "
            "intervals have no width.",
        )
    if not fit.model.has_analysis or (resampled and not fit.index_fit):
        caveat = (
            "The intervals show how this method's directions vary, but not their bias, so they "
            "may not cover the truth."
        )
        return (
            f"{caveat} conf_int() with no resamples has those of the index model."
            if fit.model.has_analysis
            else caveat,
        )
    return ()


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Report):
    """Refits on resampled rows.

    A resample's directions are the fitted ones projected on its subspace, so neither sign
    nor rotation within the subspace counts as variation.
    """

    _fit: Fit
    _bases: Array
    _notes: tuple[str, ...]

    @classmethod
    def of(cls, fit: Fit, n_resamples: int | None, seed: int) -> Bootstrap:
        method = fit.model.method
        source = fit.model.source
        count = checks.resamples(n_resamples, _RESAMPLES, least=2)
        checks.room(count * fit.directions.size, "This bootstrap", "Use fewer resamples.")
        bases, notes = resampled(method, source, fit.estimate, count, seed)
        return cls(fit, bases, notes)

    def _aligned(self) -> Array:
        fit = self._fit
        return nearest(fit.model.method, fit.scale, self._bases, fit.directions)

    @property
    def directions(self) -> pd.DataFrame:
        """Each resample's loadings, by (direction, column)."""
        loadings = unit(self._aligned()).mT.reshape(len(self._bases), -1)
        return pd.DataFrame(loadings, columns=self._fit.loading_index)

    @property
    def distances(self) -> pd.Series:
        """Each resample's projection distance from the fit, for the whitened predictors."""
        fit = self._fit
        found = distances(fit.model.method, fit.scale, self._bases, fit.directions)
        return pd.Series(found, name="distance")

    def _bounds(self, level: float, scaled: bool) -> Array:
        """(2, p, d). From standard errors, since percentile intervals are too wide for "lad"."""
        fit = self._fit
        scale = fit.scale.location[1][:, None] if scaled else 1
        centre = fit.directions * scale
        draws = self._aligned() * scale / np.linalg.norm(centre, axis=0)
        errors = (draws - draws.mean(axis=0)) / np.sqrt(len(draws) - 1)
        critical = critical_value(len(draws), confidence(level))
        centre = unit(centre)
        each = [loading_bounds(centre[:, j], errors[..., j], critical) for j in range(fit.d)]
        return np.stack(each, axis=-1)

    def conf_int(self, level: float = 0.95, *, standardised: bool = False) -> pd.DataFrame:
        """Intervals for the loadings that the method estimates. They leave out any bias.

        Parameters
        ----------
        level : float
            At least 0.5.
        standardised : bool
            For the fit's `standardised_directions`.

        Returns
        -------
        DataFrame
            `lower` and `upper`, by (direction, column).

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> list(fit.bootstrap().conf_int(0.9))
        ['lower', 'upper']
        """
        bounds = self._bounds(level, checks.flag("standardised", standardised))
        return pd.DataFrame(bounds.T.reshape(-1, 2), self._fit.loading_index, ["lower", "upper"])

    @property
    def table(self) -> pd.DataFrame:
        """Each loading with its standard error and its 95% interval."""
        columns = {"loading": self._fit.directions.T.ravel(), "se": self.directions.std()}
        table = pd.DataFrame(columns, self._fit.loading_index)
        return table.join(self.conf_int())

    def plot(self, level: float = 0.95, *, ax: Any = None, color: Any = None) -> Figure:
        """The standardised loadings with their intervals.

        Parameters
        ----------
        level : float
            Their coverage, at least 0.5.
        ax, color : optional
            As in a fit's `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> len(fit.bootstrap().plot().axes)
        1
        """
        canvas = Canvas(ax, color)
        bounds = self._bounds(level, True)
        note = f"Bars are {100 * level:g}% bootstrap intervals."
        plots.loadings(canvas, standardised(self._fit), bounds, note)
        return canvas.figure

    def _page(self) -> Page:
        median, high = np.degrees(np.arcsin(self.distances.quantile([0.5, 0.95])))
        facts = {
            "Resamples": f"{len(self._bases):,}",
            "Angle to the fit": f"median {median:.1f} degrees; 95% within {high:.1f} (whitened)",
        }
        table = self.table
        table = table[table["loading"] != 0]
        preview = range(MOST_ROWS) if len(table) > MOST_ROWS else None
        shown = Table.of("Loadings, with 95% intervals", table, preview=preview)
        return Page("Bootstrap", facts, [shown], self._notes + caveats(self._fit, resampled=True))
