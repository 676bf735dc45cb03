"""The one page that describes a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..display.text import Page, Report, Table
from ..errors import Unavailable
from ..inference.dimension import LEVEL
from ..inference.selection import select
from ..methods.protocols import Detail
from ..model.fit import Fit, normalise, unit
from ..model.loadings import Loadings
from ..model.parameters import COVARIATES
from ..model.serial import serial_correlation
from ..model.term_tests import CoordinateTest
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS
from ..smooth.families import Family
from . import arguments
from .choice import DimensionChoice
from .facts import facts
from .hypotheses import coordinate_test, shown

# Of a table on a screen, as in pandas.
MOST_ROWS = 60
# Each interval costs more as the columns grow.
_MOST_INTERVALS = 120
# One more than the default rule's largest d, so that the drop after it shows.
_MOST_EIGENVALUES = 6
# Below this share of the largest, an eigenvalue is rounding error.
_ROUNDING = 1e-12
# Reduced predictors that correlate less than this differ by more than 25 degrees.
_CLOSE = 0.9
# Collinearity gets a note at the usual variance inflation, unless the rows make up for it.
_HIGH_INFLATION = 10
_ROWS_PER_INFLATION = 50
# The columns that this note names, which fill about a line.
_MOST_NAMED = 5

Part = tuple[list[Table], list[str]]
"""Some of a summary's tables, and the notes that go with them."""


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Report):
    """The facts, directions and tests of a fit."""

    page: Page

    def _page(self) -> Page:
        return self.page


def summarise(loadings: Loadings, test: CoordinateTest) -> Page:
    fit = loadings.fit
    agreement, caution = _agreement(fit)
    parts = [_estimates(loadings), _term_tests(fit, test), _evidence(fit), (_own_tables(fit), [])]
    tables = [table for own, _ in parts for table in own]
    notes = [*fit.selection_notes, *fit.estimate.notes, *caution, *_serial_correlation(fit)]
    notes += [note for _, own in parts for note in own]
    title = f"Sufficient dimension reduction: {fit.model.method.info.title}"
    return Page(title, facts(fit) | agreement, tables, notes)


def standardised(fit: Fit) -> pd.DataFrame:
    if not fit.d:
        return fit.frame(fit.directions)
    sd = fit.scale.location[1]
    return fit.frame(unit(fit.directions * sd[:, None]))


def largest(fit: Fit, count: int) -> Array:
    """Mark the columns with the largest standardised loadings."""
    ranks = np.argsort(np.argsort(-_sizes(fit), kind="stable"))
    return ranks < count


def _sizes(fit: Fit) -> Array:
    """Each column's largest standardised loading."""
    return np.abs(standardised(fit).to_numpy()).max(axis=1, initial=0)


def detail_frame(fit: Fit, detail: Detail) -> pd.DataFrame:
    frame = pd.DataFrame(detail.columns, copy=True)
    frame = frame.set_index(frame.columns[0])
    if detail.directions is None:
        return frame
    directions = normalise(detail.directions, fit.model.source.location[1])
    return pd.concat([frame, pd.DataFrame(directions.T, frame.index, fit.model.names)], axis=1)


def _table(title: str, frame: pd.DataFrame, sizes: Any = None) -> Table:
    """Of many rows a screen shows the largest, or the first."""
    if len(frame) <= MOST_ROWS:
        return Table.of(title, frame)
    order = np.arange(len(frame)) if sizes is None else np.argsort(-sizes, kind="stable")
    return Table.of(title, frame, preview=np.sort(order[:MOST_ROWS]).tolist())


def _agreement(fit: Fit) -> tuple[dict[str, str], list[str]]:
    """How near another method's indices are to those that the index model finds."""
    if not fit.d or fit.index_fit or not fit.model.has_analysis:
        return {}, []
    fitted = fit.model.analysis.chosen
    if not fitted.model.d:
        return {}, []
    whitened = np.linalg.solve(fitted.reader.coding.root, fit.directions)
    own = np.linalg.qr(whitened).Q
    correlations = np.linalg.svd(fitted.directions.T @ own, compute_uv=False)
    listed = ", ".join(f"{one:.3f}" for one in correlations)
    kind = "correlation" if len(correlations) == 1 else "canonical correlations"
    caution = (
        "These directions are far from those of the index model, which assumes nothing of the "
        "predictors' distribution. This method may not suit the data: see refine()."
    )
    fact = f"{kind} {listed} with the index model"
    return {"Agreement": fact}, [caution] if correlations.min() < _CLOSE else []


def _serial_correlation(fit: Fit) -> list[str]:
    found = serial_correlation(fit)
    if found is None:
        return []
    return [
        f"The residuals of neighbouring rows are correlated (by {found:.2f}), so the standard "
        "errors and p-values may be far too small. If the rows are in order of time, give time=; "
        "if they come in groups, give cluster=."
    ]


def _columns_shown(fit: Fit) -> tuple[Array, str]:
    """Mark the columns whose loadings are shown, and say which they are unless they are all."""
    model = fit.model
    may_select = model.method.penalised or not model.has_analysis
    marked = _sizes(fit) > 0 if may_select else np.ones(model.source.p, bool)
    if model.has_analysis and marked.sum() > _MOST_INTERVALS:
        which = f", for the {_MOST_INTERVALS} largest of {len(marked):,} (see tidy())"
        return largest(fit, _MOST_INTERVALS), which
    return marked, "" if marked.all() else f", for the {marked.sum():,} columns selected"


def _bare_estimates(loadings: Loadings) -> Part:
    """With too few rows for the index model there are no errors, so directions share a table."""
    fit = loadings.fit
    marked, which = _columns_shown(fit)
    frame = pd.concat([fit.frame(fit.directions), standardised(fit).add_suffix(" std")], axis=1)
    title = f"Loadings, as they are and standardised (std){which}"
    tables = [_table(title, frame[marked], _sizes(fit)[marked])] if fit.d else []
    if fit.model.design.covariate_columns:
        estimates = loadings.parameters.estimates().loc[COVARIATES].to_frame()
        tables.append(_table(_covariate_title(fit.smoother.model.families), estimates))
    return tables, []


def _estimates(loadings: Loadings) -> Part:
    """A table for each direction, and those of the covariates."""
    fit = loadings.fit
    model = fit.model
    if not model.has_analysis:
        return _bare_estimates(loadings)
    marked, which = _columns_shown(fit)
    scaled = standardised(fit)[marked]
    sizes = _sizes(fit)[marked]
    table = loadings.parameters.table(arguments.LEVEL, shown=marked)
    tables = []
    for name in fit.direction_names:
        frame = table.loc[name].drop(columns="pvalue")
        frame["standardised"] = scaled[name].to_numpy()
        tables.append(_table(f"Loadings of {name}, with 95% intervals{which}", frame, sizes))
    if model.design.covariate_columns:
        title = f"{_covariate_title(model.analysis.families)}, with 95% intervals"
        tables.append(_table(title, table.loc[COVARIATES, COLUMNS]))
        if (tests := loadings.covariate_tests())["df"].max() > 1:
            tables.append(_table("Wald test of each covariate term", tests))
    notes = fit.model.code_notes + _collinearity(fit) + _covariate_scale(fit)
    if fit.d and not fit.index_fit:
        notes.append(
            "The estimate is this method's. The standard error and the interval belong to the "
            "index model's loading, shown as refined."
        )
    if table["std_error"].isna().any():
        notes.append("There is no error where one row or cluster holds nearly all that is known.")
    return tables, notes + _cautions(fit)


def _covariate_title(families: Sequence[Family]) -> str:
    return "Covariates, as " + " or ".join(dict.fromkeys(one.covariate_unit for one in families))


def _covariate_scale(fit: Fit) -> list[str]:
    is_numeric = any(family.name == "continuous" for family in fit.model.analysis.families)
    if not (is_numeric and fit.model.design.covariate_columns):
        return []
    return [
        "If the errors are skewed, the typical response is not the mean, and a covariate that only "
        "widens them has a coefficient too. effects() tests its effect on the mean."
    ]


def _cautions(fit: Fit) -> list[str]:
    needed = fit.model.analysis.chosen.model.d
    if fit.d > needed:
        extra = " and ".join(fit.direction_names[needed:])
        return [f"{extra} may be noise, and intervals for noise mean little."]
    if 0 < fit.d < needed:
        return ["A term can matter through a direction that is not shown."]
    if 1 < fit.d == fit.model.source.p:
        return ["The directions span all the predictors, so they have no error."]
    return []


def _collinearity(fit: Fit) -> list[str]:
    source = fit.scale
    if not fit.d or fit.model.method.penalised:
        return []
    precisions = (source.standard.whitening**2).sum(axis=1)
    inflation = precisions * np.diag(source.standard.covariance)
    threshold = max(_HIGH_INFLATION, source.n / _ROWS_PER_INFLATION)
    if inflation.max() < threshold:
        return []
    names = np.array(fit.model.names)
    worst = np.argsort(-inflation, kind="stable")[: np.sum(inflation >= threshold)]
    return [
        f"The other predictors nearly determine {checks.listing(names[worst], _MOST_NAMED)} "
        f"(variance inflation up to {inflation.max():,.0f}), so the loadings are far less certain "
        "than the reduced predictors. Terms that matter together can each have a large p-value."
    ]


def _term_tests(fit: Fit, test: CoordinateTest) -> Part:
    if not fit.model.source.p:
        return [], []
    try:
        result = coordinate_test(fit.model, test)
    except Unavailable as reason:
        return [], [f"No p-values are shown. {reason}"]
    notes = list(result.notes)
    pvalues = result.table["pvalue"]
    if not fit.d and fit.selection and pvalues.min() <= LEVEL:
        notes.append("One small p-value among several may be chance. The test of d = 0 pools them.")
    elif fit.d and fit.selection and len(pvalues) > 1 and pvalues.min() > LEVEL:
        notes.append("The terms matter together, though no one of them does, given the others.")
    title = f"Tests ({result.test}) that {result.null.replace('the term,', 'each term,')}"
    table = shown(result.table, result.test)
    return [_table(title, table, -pvalues.fillna(1).to_numpy())], notes


def _evidence(fit: Fit) -> Part:
    """What chose d; or, if nothing did, what the index model's tests would choose."""
    model = fit.model
    selection = fit.selection
    notes = []
    if not fit.d and model.source.p:
        notes.append("There is no direction. To see the leading one all the same, fit with d=1.")
    if selection is None and model.has_analysis:
        selection = select(model.index_method, model.source, model.analysis, fit.seed, "index")
    if selection is None:
        return [], notes
    table = shown(DimensionChoice(selection).table, selection.rule)
    title = f"Choice of d, by {selection.rule}"
    if "index model" in selection.rule:
        title = "Tests (index model) that d directions are enough"
    elif selection.criterion == "pvalue":
        title += ". Null: d directions are enough."
    return [Table.of(title, table)], [*selection.notes, *notes]


def _own_tables(fit: Fit) -> list[Table]:
    tables = [] if fit.estimate.eigenvalues is None else [_eigenvalues(fit)]
    for detail in fit.estimate.details.values():
        frame = detail_frame(fit, detail)
        count = len(detail.columns) - 1
        tables.append(_table(detail.title, frame.iloc[:, :count]))
        if detail.directions is not None:
            directions = frame.iloc[:, count:].T.add_prefix(f"{frame.index.name} ")
            tables.append(_table(f"The direction of each {frame.index.name}", directions))
    return tables


def _eigenvalues(fit: Fit) -> Table:
    values = fit.estimate.eigenvalues
    assert values is not None
    count = max(_MOST_EIGENVALUES, fit.d + 1)
    sizes = np.abs(values)
    columns = {
        "eigenvalue": np.where(sizes > _ROUNDING * sizes[0], values, 0.0),
        "cumulative share": np.cumsum(sizes) / max(sizes.sum(), 1e-300),
    }
    frame = pd.DataFrame(columns, pd.RangeIndex(1, len(values) + 1, name="direction"))
    more = f", the first {count} of {len(values):,}" if len(values) > count else ""
    return Table.of(f"Eigenvalues{more}", frame.head(count))
