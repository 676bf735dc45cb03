"""Several fits in one table, as a paper shows them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from . import checks
from .comparison import named_fits
from .display.text import Page, Report, Table
from .errors import Unavailable
from .model.parameters import COVARIATES
from .results.results import SDRResults

_TITLES = {"loadings": "Loadings", "effects": "Average marginal effects"}
_MEASURES = {"R²": ("rsquared", ".3f"), "Log-likelihood": ("llf", ".1f"), "AIC": ("aic", ".1f")}


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Report):
    """The estimates of several fits, with a column for each.

    Attributes
    ----------
    table, std_errors : DataFrame
        By (direction, column), or for effects by (outcome, predictor). NaN where a fit has none.
    fits : DataFrame
        Each fit's response, method, d, number of observations, R², log-likelihood and AIC.
    """

    table: pd.DataFrame
    std_errors: pd.DataFrame
    fits: pd.DataFrame
    title: str
    notes: tuple[str, ...]

    def _page(self) -> Page:
        foot = self.fits.copy()
        for label, (_, style) in _MEASURES.items():
            foot.loc[label] = ["" if np.isnan(x) else format(x, style) for x in foot.loc[label]]
        foot.loc["Observations"] = [f"{count:,}" for count in foot.loc["Observations"]]
        foot = foot[(foot != "").any(axis=1)].astype(str)
        frame = pd.concat([self.table.astype(object), pd.concat({"Fit": foot})])
        errors = self.std_errors.reindex(frame.index)
        table = Table.of("", frame.rename_axis([None, None]), errors=errors)
        return Page(self.title, tables=[table], notes=self.notes)


def side_by_side(
    fits: Iterable[SDRResults] | Mapping[str, SDRResults], *, kind: str = "loadings"
) -> SideBySide:
    """Set the estimates of several fits in one table, with standard errors in parentheses.

    The fits may differ in their terms, rows and responses. To choose among them, use `compare`.

    Parameters
    ----------
    fits : list of SDRResults, or a dict of them by name
        In a list, each is named for its method.
    kind : {"loadings", "effects"}
        Each fit's `tidy()`, or its `effects()`. A direction has unit length, so its loadings
        change when a term is added, while effects stay in the response's units.

    Returns
    -------
    SideBySide
        A report, with `table`, `std_errors` and `fits`.

    Examples
    --------
    >>> from pysdr import datasets, sdr, side_by_side
    >>> mussels = datasets.load_mussels()
    >>> fits = {"small": sdr("M ~ S", mussels), "large": sdr("M ~ L + S", mussels)}
    >>> side_by_side(fits, kind="effects").table.loc["M"].notna().sum().tolist()
    [1, 2]
    """
    checks.choice("kind", kind, _TITLES)
    named = named_fits(fits)
    tables = {name: _estimates(fit, kind) for name, fit in named.items()}
    largest_first = sorted(tables.values(), key=len, reverse=True)
    rows = list(dict.fromkeys(row for table in largest_first for row in table.index))
    parts = list(dict.fromkeys(part for part, _ in rows))
    if kind == "loadings":
        parts.sort(key=lambda part: not part.startswith("Dir"))
    rows.sort(key=lambda row: parts.index(row[0]))
    index = pd.MultiIndex.from_tuples(rows, names=next(iter(tables.values())).index.names)
    estimates, errors = (
        pd.DataFrame({name: table[column].reindex(index) for name, table in tables.items()})
        for column in ("estimate", "std_error")
    )
    described = pd.DataFrame({name: _described(fit) for name, fit in named.items()}, dtype=object)
    notes = ["Standard errors are in parentheses."]
    if kind == "loadings":
        notes.append("Each direction has unit length, so compare the ratios of its loadings.")
    if any("refined" in table for table in tables.values()):
        notes.append("Only the index model's loadings have standard errors: see tidy().")
    if (described.loc[["Response", "Observations"]].nunique(axis=1) > 1).any():
        notes.append("AIC compares only fits of one response on the same rows.")
    for name, fit in named.items():
        notes += [f"{name}: {note}" for note in fit._estimates.selection_notes]
    return SideBySide(estimates, errors, described, _TITLES[kind], tuple(notes))


def _estimates(fit: SDRResults, kind: str) -> pd.DataFrame:
    if kind == "loadings":
        table = fit.tidy()
        if "refined" not in table:
            return table
        is_loading = table.index.get_level_values(0) != COVARIATES
        return table.assign(std_error=table["std_error"].mask(is_loading))
    effects = fit.effects()
    if effects.table.index.nlevels > 1:
        return effects.table
    return pd.concat({effects.facts["Effect on"]: effects.table}, names=["outcome"])


def _described(fit: SDRResults) -> dict[str, object]:
    response = fit._estimates.reducer.recipe.formula.left
    found = {"Response": response, "Method": fit.method, "d": fit.d, "Observations": fit.nobs}
    for label, (name, _) in _MEASURES.items():
        found[label] = np.nan
        with suppress(Unavailable):
            value = getattr(fit, name)
            found[label] = value if np.ndim(value) == 0 else np.nan
    return found
