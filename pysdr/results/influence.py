"""How far each row moves the fitted subspace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from .. import checks
from ..display.text import Page, Report, Table
from ..inference.bootstrap import nearest, unitless
from ..inference.influence import deleted_bases
from ..methods.protocols import Deleted
from ..model.fit import Fit, unit
from ..model.reduction import by_row, index
from ..numerics.arrays import BLOCK_VALUES, blocks
from ..numerics.subspaces import benasseni, span
from ..sample.needs import Needs
from ..sample.sample import Source
lazy from ..display import diagnostic_plots
lazy from ..display.canvas import Canvas


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Report):
    """The effect of deleting each row; for a weighted row, one of its copies.

    Attributes
    ----------
    sif : Series
        (n - 1) times (Bénasséni's coefficient less 1), for the whitened predictors. It is at
        most 0, and lower for a row with more influence.
    esif : DataFrame
        (n - 1) times the directions less those without the row, by (direction, column).
    auc : float
        The area under the curve of sorted absolute `sif`, which is their mean.
    """

    sif: pd.Series
    esif: pd.DataFrame
    auc: float
    exact: bool
    _found_by: str
    _notes: tuple[str, ...]

    def largest(self, count: int = 10) -> pd.Series:
        """The `sif` of the most influential rows.

        Parameters
        ----------
        count : int
            The number of rows.

        Returns
        -------
        Series

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> len(fit.influence().largest(3))
        3
        """
        return self.sif.nsmallest(count)

    def plot(self, *, ax: Any = None, color: Any = None) -> Figure:
        """The smoothed curve of sorted absolute `sif`, with the largest rows named.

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
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> len(fit.influence().plot().axes)
        1
        """
        canvas = Canvas(ax, color)
        diagnostic_plots.influence(canvas, self.sif, self.auc)
        return canvas.figure

    def _page(self) -> Page:
        facts = {
            "Found by": self._found_by,
            "AUC": f"{self.auc:.4g}",
        }
        notes = [
            "SIF is (n - 1) times the distance that deleting the row moves the subspace, negated."
        ]
        notes += self._notes
        if self.sif.isna().any():
            rows = checks.listing(self.sif.index[self.sif.isna()])
            notes.append(f"No fit is possible without these rows, so they have no SIF: {rows}.")
        table = Table.of("The most influential rows", self.largest().to_frame())
        return Page("Influence", facts, [table], notes)


def influence(fit: Fit, exact: bool) -> Influence:
    method = fit.model.method
    source = fit.model.source
    directions = np.asfortranarray(fit.directions)
    deleted = deleted_bases(method, source, fit.estimate, checks.flag("exact", exact), fit.seed)
    fitted = span(unitless(method, fit.scale, directions))
    # The bases can be larger than the data, so `esif` takes their place, a block at a time.
    bases = np.asfortranarray(deleted.bases)
    esif = bases.reshape(source.n, -1, order="F")
    sif = np.empty(source.n)
    for rows in blocks(source.n, BLOCK_VALUES // directions.size):
        block = np.ascontiguousarray(bases[rows].mT).mT
        closeness = benasseni(span(unitless(method, fit.scale, block)), fitted)
        sif[rows] = (source.n - 1) * (closeness - 1)
        without = unit(nearest(method, fit.scale, block, directions))
        bases[rows] = (source.n - 1) * (directions - without)
    position = by_row(fit, np.arange(source.n))
    for column in esif.T:
        column[: len(position)] = column[position]
    return Influence(
        pd.Series(sif[position], index(fit), name="sif"),
        pd.DataFrame(esif[: len(position)], index(fit), fit.loading_index, copy=False),
        abs(float(np.nanmean(sif))),
        exact,
        _found_by(deleted),
        _notes(deleted, source),
    )


def _found_by(deleted: Deleted) -> str:
    if deleted.refitted == len(deleted.bases):
        return "refitting"
    checked = f", and refitting without the {deleted.refitted} most extreme rows"
    return "updating the fit" + (checked if deleted.refitted else "")


def _notes(deleted: Deleted, source: Source) -> tuple[str, ...]:
    notes = []
    if deleted.approximate:
        notes.append("For this method the update is approximate. influence(exact=True) refits.")
    if Needs.CLUSTERS in source.needs:
        notes.append("Rows are deleted one at a time, and not by whole clusters.")
    return tuple(notes)
