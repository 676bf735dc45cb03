"""Average marginal effects, as a table."""

from dataclasses import dataclass, replace

import pandas as pd

from .. import checks
from ..display.text import Page, Report, Table
from ..model.effects import Averages, effect_table
from ..model.fit import Fit
from ..numerics.arrays import Array
from ..sample.needs import Needs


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
    """Those of `Averages`, from which `at_level` makes the table again."""

    def _page(self) -> Page:
        table = self.table.dropna(axis="columns", how="all")
        if table.index.nlevels == 1:
            tables = [Table.of("", table)]
        else:
            parts = table.groupby(level=0, sort=False)
            tables = [Table.of(f"On {name}", part.droplevel(0)) for name, part in parts]
        return Page("Average marginal effects", self.facts, tables, self.notes)


def effects(fit: Fit, level: float) -> Effects:
    averages = Averages(fit)
    source = fit.model.source
    index, summaries = averages.summaries()
    table = effect_table(index, summaries, source.n_units, level)
    outcomes = checks.listing(averages.outputs)
    rows = f"{source.n_rows:,} rows"
    if len(averages.rows) < source.n_rows:
        rows = f"a random {len(averages.rows):,} of the {rows}, as the errors allow for"
    if averages.rows.weights is not None:
        rows += ", with their weights"
    facts = {
        "Effect on": f"the median of {outcomes}" if Needs.CENSORING in source.needs else outcomes,
        "Averaged over": rows,
    }
    if fit.model.has_analysis:
        facts |= _level_fact(level)
    if len(averages.outputs) == 1:
        table = table.droplevel(0)
    return Effects(table, facts, _notes(fit, averages), summaries)


def at_level(found: Effects, units: int, level: float) -> Effects:
    """The same effects with other intervals, for which no rows are needed."""
    assert found._summaries is not None
    table = effect_table(found.table.index.copy(), found._summaries, units, level)
    return replace(found, table=table, facts=found.facts | _level_fact(level))


def _level_fact(level: float) -> dict[str, str]:
    return {"Intervals": f"{100 * level:g}%"}


def _notes(fit: Fit, averages: Averages) -> tuple[str, ...]:
    notes = [
        "An effect is the change per unit of a number, or from a factor's first level, with the "
        "other variables held fixed. Rises and falls can cancel: see plot('effects')."
    ]
    if not fit.model.has_analysis:
        notes.append("The index model's tests do not apply here, so there are no standard errors.")
    elif not fit.d:
        notes.append("With d = 0 no term has an effect. The intervals come from one index.")
    elif not fit.index_fit:
        notes.append("The errors come from the index model, and allow for this method's bias.")
    if fit.model.has_analysis and fit.d:
        notes.append(
            "No p-value is below that of its variable's terms, and an interval is stretched to "
            "reach zero if they are not significant."
        )
    if fit.model.design.covariate_columns:
        notes.append(
            "A covariate's effect need not equal its coefficient in the summary, which is on the "
            "scale of the family's location."
        )
    kinds = fit.model.design.recipe.kinds
    if days := [name for name in averages.names if kinds[name] in ("dates", "durations")]:
        notes.append(f"Per day: {checks.listing(days)}.")
    if averages.coarse:
        notes.append(
            f"The terms of {checks.listing(averages.coarse)} are not smooth, so the slope is that "
            "over about half a standard deviation."
        )
    for reason in dict.fromkeys(averages.failures.values()):
        names = [name for name, own in averages.failures.items() if own == reason]
        notes.append(f"No effect is shown for {checks.listing(names)}. {reason}")
    return (*notes, *fit.selection_notes)
