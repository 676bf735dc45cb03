"""The path of a backward elimination, as a table."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from ..display.text import Page, Report, Table
from ..model.elimination import backward_elimination
from ..model.fit import Fit
from ..model.term_tests import CoordinateTest


@dataclass(frozen=True, eq=False, repr=False)
class Elimination[Results](Report):
    """The path of a backward elimination.

    Attributes
    ----------
    table : DataFrame
        `statistic` and `pvalue`, indexed by step and term.
    dropped, kept : list of str
        The terms dropped, in order, and those that are left.
    fit : SDRResults
        The final model, on the rows of the first.
    """

    table: pd.DataFrame
    dropped: list[str]
    kept: list[str]
    fit: Results
    facts: dict[str, str]
    notes: tuple[str, ...]

    def _page(self) -> Page:
        steps = {step: part.droplevel(0) for step, part in self.table["pvalue"].groupby(level=0)}
        frame = pd.DataFrame(steps, next(iter(steps.values())).index).add_prefix("step ")
        last = [*self.dropped, *["-"] * (len(steps) - len(self.dropped))]
        frame = pd.concat([frame, pd.DataFrame([last], ["Dropped"], frame.columns)])
        table = Table.of("P-values", frame.rename_axis("term"), pvalues=True)
        return Page("Backward elimination", self.facts, [table], self.notes)


def eliminate(
    fit: Fit, test: CoordinateTest, level: float, keep: str | Iterable[str], steps: int | None
) -> Elimination[Fit]:
    path = backward_elimination(fit, test, level, keep, steps)
    model = path.fit.model
    terms = model.design.formula.terms
    facts = {
        "Null hypothesis": "the response is independent of the term, given the others left",
        "Test": f"{test.describe(model)}, at level {level:g}",
        "Dropped": ", ".join(path.dropped) or "none",
        "Final model": model.design.formula.with_terms(terms).text,
    }
    note = "After the first step, p-values do not allow for the selection that came before."
    notes = (note, *test.notes) if path.dropped else tuple(test.notes)
    table = pd.concat(path.tables, keys=range(1, len(path.tables) + 1), names=["step"])
    kept = [term.label for term in terms]
    return Elimination(table, path.dropped, kept, path.fit, facts, notes)
