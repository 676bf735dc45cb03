"""Average marginal effects, as a table."""

from dataclasses import dataclass

import pandas as pd

from .. import checks
from ..display.text import Page, Report, Table
from ..estimates import EffectEstimates, TabulatedEffects
from ..model.effects import MarginalEffects
from ..model.fit import Fit
from ..numerics.student import COLUMNS, t_table
from .arguments import LEVEL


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

    @classmethod
    def of(cls, found: TabulatedEffects, level: float) -> Effects:
        table = found.table(level)
        intervals = {"Intervals": f"{100 * level:g}%"} if table["std_error"].notna().any() else {}
        return cls(table, found.facts | intervals, found.notes)

    def _page(self) -> Page:
        table = self.table.dropna(axis="columns", how="all")
        if table.index.nlevels == 1:
            tables = [Table.of("", table)]
        else:
            parts = table.groupby(level=0, sort=False)
            tables = [Table.of(f"On {name}", part.droplevel(0)) for name, part in parts]
        return Page("Average marginal effects", self.facts, tables, self.notes)


def estimate_effects(fit: Fit, horizon: float | None) -> EffectEstimates:
    found = MarginalEffects.of(fit.model, fit.for_inference, horizon)
    averages = found.averages
    source = fit.model.source
    index, summaries = found.summaries()
    table = pd.DataFrame(t_table(summaries, LEVEL), index, COLUMNS)
    outcomes = checks.listing(averages.outputs)
    rows = f"{source.n_rows:,} rows"
    if len(averages.rows) < source.n_rows:
        rows = f"a random {len(averages.rows):,} of the {rows}, as the errors allow for"
    if averages.rows.weights is not None:
        rows += ", with their weights"
    if found.horizon is not None:
        outcomes = f"the mean of {outcomes}, restricted to a horizon of {found.horizon:g}"
    facts = {"Effect on": outcomes, "Averaged over": rows}
    if len(averages.outputs) == 1:
        table = table.droplevel(0)
    return EffectEstimates(table.index, summaries, facts, _notes(fit, found, table))


def _notes(fit: Fit, found: MarginalEffects, table: pd.DataFrame) -> tuple[str, ...]:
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
