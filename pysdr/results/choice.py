"""The choice of d by one rule, as a table and a plot."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from ..display.text import Page, Report, Table
from ..inference.dimension import Selection
from ..inference.selection import select
from ..model.fit import Model
lazy from ..display import diagnostic_plots
lazy from ..display.canvas import Canvas


@dataclass(frozen=True, eq=False, repr=False)
class DimensionChoice(Report):
    """The number of directions that a rule chooses, with its evidence."""

    _selection: Selection

    @classmethod
    def of(
        cls,
        model: Model,
        seed: int,
        rule: str | None,
        max_d: int | None,
        n_resamples: int | None,
        measure: str | None,
    ) -> DimensionChoice:
        options = (rule, max_d, n_resamples, measure)
        return cls(select(model.method, model.source, model.analysis, seed, *options))

    @property
    def d(self) -> int:
        """The number chosen."""
        return self._selection.d

    @property
    def table(self) -> pd.DataFrame:
        """The rule's criterion, indexed by d."""
        return pd.DataFrame(self._selection.table, copy=True).set_index("d")

    @property
    def samples(self) -> pd.DataFrame:
        """The values behind the boxplots of "bootstrap" and "influence", a column for each d."""
        return pd.DataFrame(self._selection.samples, copy=True).rename_axis(columns="d")

    def plot(self, *, ax: Any = None, color: Any = None) -> Figure:
        """The criterion against d, or its boxplots.

        Parameters
        ----------
        ax, color : optional
            As in a fit's `plot`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> len(fit.select_dimension().plot().axes)
        1
        """
        canvas = Canvas(ax, color)
        selection = self._selection
        if selection.samples:
            label = selection.rule.partition(" in ")[2].capitalize()
            diagnostic_plots.stability(canvas, self.samples, self.d, label)
        else:
            values = self.table[selection.criterion]
            diagnostic_plots.selection(canvas, values, self.d, selection.threshold)
        return canvas.figure

    def _page(self) -> Page:
        facts = {"Rule": self._selection.rule, "Dimension": f"d = {self.d}"}
        return Page("Choice of dimension", facts, [Table.of("", self.table)], self._selection.notes)
