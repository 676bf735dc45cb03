"""The bootstrap variability of the subspace, and intervals for the loadings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .. import checks
from ..inference.bootstrap import distances, nearest, resampled
from ..numerics.arrays import Array
from .fit import Fit, unit
from .report import Page, Report, Table
from .summary import MOST_ROWS, standardised

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESAMPLES = 200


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
        method, source = fit.model.method, fit.model.source
        count = checks.resamples(n_resamples, RESAMPLES, least=2)
        checks.room(count * fit.directions.size, "This bootstrap", "Use fewer resamples.")
        bases, notes = resampled(method, source, fit.estimate, count, seed)
        if fit.d == source.p:
            notes += ("With as many directions as predictors, the subspace cannot vary.",)
        if method.penalised:
            notes += ("A penalty biases the directions, and these intervals do not allow for it.",)
        return cls(fit, bases, notes)

    def _aligned(self) -> Array:
        model = self._fit.model
        return unit(nearest(model.method, model.source, self._bases, self._fit.directions))

    @property
    def directions(self) -> pd.DataFrame:
        """Each resample's loadings, by (direction, column)."""
        flat = self._aligned().mT.reshape(len(self._bases), -1)
        return pd.DataFrame(flat, columns=self._fit.loading_index)

    @property
    def distances(self) -> pd.Series:
        """Each resample's projection distance from the fit, for the whitened predictors."""
        model = self._fit.model
        found = distances(model.method, model.source, self._bases, self._fit.directions)
        return pd.Series(found, name="distance")

    def _bounds(self, level: float, scaled: bool) -> Array:
        """(2, p, d): the estimate, less and plus so many bootstrap standard errors.

        Percentile intervals cover too often for "lad". Error in a unit vector also draws each
        loading toward zero, so an interval reaches outward by that much more.
        """
        scale = self._fit.model.source.location[1][:, None] if scaled else 1
        centre, draws = unit(self._fit.directions * scale), unit(self._aligned() * scale)
        critical = stdtrit(len(draws) - 1, 0.5 + checks.fraction("level", level) / 2)
        reach = critical * draws.std(axis=0, ddof=1)
        outward = centre / np.clip((draws * centre).sum(axis=1).mean(axis=0), 0.1, 1)
        return np.clip(
            [np.minimum(centre, outward) - reach, np.maximum(centre, outward) + reach], -1, 1
        )

    def conf_int(self, level: float = 0.95, *, standardised: bool = False) -> pd.DataFrame:
        """`lower` and `upper` for each loading, by (direction, column)."""
        bounds = self._bounds(level, checks.flag("standardised", standardised))
        return pd.DataFrame(bounds.T.reshape(-1, 2), self._fit.loading_index, ["lower", "upper"])

    @property
    def table(self) -> pd.DataFrame:
        """Each loading with its standard error and its 95% interval."""
        columns = {"loading": self._fit.directions.T.ravel(), "se": self.directions.std()}
        table = pd.DataFrame(columns, self._fit.loading_index)
        return table.join(self.conf_int())

    def plot(self, level: float = 0.95) -> Figure:
        """The standardised loadings with their intervals."""
        from . import plots

        note = f", with {100 * level:g}% bootstrap intervals"
        return plots.loadings(standardised(self._fit), self._bounds(level, True), note)

    def _page(self) -> Page:
        median, high = np.degrees(np.arcsin(self.distances.quantile([0.5, 0.95])))
        facts = {
            "Resamples": f"{len(self._bases):,}",
            "Angle to the fit": f"median {median:.1f} degrees; 95% within {high:.1f} (whitened)",
        }
        table = self.table
        table = table[table["loading"] != 0]
        cut = f", the first {MOST_ROWS} of {len(table):,}" * (len(table) > MOST_ROWS)
        shown = Table.of(f"Loadings, with 95% intervals{cut}", table.head(MOST_ROWS))
        return Page("Bootstrap", facts, [shown], self._notes)
