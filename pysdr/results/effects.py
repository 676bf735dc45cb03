"""Average marginal effects, as a table."""

from dataclasses import dataclass, replace

import pandas as pd

from .. import checks
from ..display.text import Page, Report, Table
from ..model.effects import MarginalEffects
from ..model.fit import Fit
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS, t_table
from ..storage.version_1 import effect_columns


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Report):
    """Each original predictor's average marginal effect.

    Attributes
    ----------
    table : DataFrame
        `estimate`, `std_error`, `lower`, `upper` and `pvalue`, by predictor. With several
        responses or more than two classes, by (outcome, predictor).
    """

    table: pd.DataFrame
    facts: dict[str, str]
    notes: tuple[str, ...]
    _summaries: Array | None = None
    """Those of `MarginalEffects`, from which `at_level` makes the table again."""

    def _page(self) -> Page:
        table = self.table.dropna(axis="columns", how="all")
        if table.index.nlevels == 1:
            tables = [Table.of("", table)]
        else:
            parts = table.groupby(level=0, sort=False)
            tables = [Table.of(f"On {name}", part.droplevel(0)) for name, part in parts]
        return Page("Average marginal effects", self.facts, tables, self.notes)


def effects(fit: Fit, level: float, horizon: float | None) -> Effects:
    found = MarginalEffects.of(fit, horizon)
    averages = found.averages
    source = fit.model.source
    index, summaries = found.summaries()
    table = pd.DataFrame(t_table(summaries, level), index, COLUMNS)
    outcomes = checks.listing(averages.outputs)
    rows = f"{source.n_rows:,} rows"
    if len(averages.rows) < source.n_rows:
        rows = f"a random {len(averages.rows):,} of the {rows}, as the errors allow for"
    if averages.rows.weights is not None:
        rows += ", with their weights"
    if found.horizon is not None:
        outcomes = f"the mean of {outcomes}, restricted to a horizon of {found.horizon:g}"
    facts = {"Effect on": outcomes, "Averaged over": rows}
    if fit.model.has_analysis:
        facts |= _level_fact(level)
    if len(averages.outputs) == 1:
        table = table.droplevel(0)
    return Effects(table, facts, _notes(found, table), summaries)


def at_level(found: Effects, units: int, level: float) -> Effects:
    """The same effects with other intervals, for which no rows are needed."""
    assert found._summaries is not None
    if len(found._summaries) == 3:
        columns = t_table(found._summaries, level)
    else:
        columns = effect_columns(found._summaries, units, level)
    table = pd.DataFrame(columns, found.table.index.copy(), COLUMNS)
    return replace(found, table=table, facts=found.facts | _level_fact(level))


def _level_fact(level: float) -> dict[str, str]:
    return {"Intervals": f"{100 * level:g}%"}


def _notes(found: MarginalEffects, table: pd.DataFrame) -> tuple[str, ...]:
    fit = found.fit
    averages = found.averages
    notes = [
        "An effect is the change per unit of a number, or from a factor's first level, with the "
        "other variables held fixed. Rises and falls can cancel: see plot('effects')."
    ]
    if not fit.model.has_analysis:
        notes.append("The index model's tests do not apply here, so there are no standard errors.")
    elif not fit.index_fit:
        notes.append("These are the index model's effects, which no method's directions change.")
    lone = table.index[table["std_error"].isna() & table["estimate"].notna()].unique(level=-1)
    if fit.model.has_analysis and len(lone):
        notes.append(
            f"One row or cluster holds nearly all that is known of {checks.listing(lone)}, so "
            "there is no error to show."
        )
    families = averages.fitted.model.families
    if fit.model.design.covariate_columns and not all(one.is_read_as_mean for one in families):
        notes.append(
            "A covariate's effect need not equal its coefficient in the summary, which is on the "
            "scale of the family's location."
        )
    kinds = fit.model.design.recipe.kinds
    if days := [name for name in averages.names if kinds[name] in ("dates", "durations")]:
        notes.append(f"Per day: {checks.listing(days)}.")
    if found.coarse:
        notes.append(
            f"The terms of {checks.listing(found.coarse)} are not smooth, so the slope is that "
            "over about half a standard deviation."
        )
    for reason in dict.fromkeys(found.failures.values()):
        names = [name for name, own in found.failures.items() if own == reason]
        notes.append(f"No effect is shown for {checks.listing(names)}. {reason}")
    return (*notes, *fit.selection_notes)
