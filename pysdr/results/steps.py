"""The tests of terms to add, and the path of a stepwise search, as tables."""

from dataclasses import dataclass

import pandas as pd

from .. import checks
from ..display.text import Page, Report, Table
from ..errors import SDRError
from ..model.steps import Neighbours, Walk
from .hypotheses import UNTESTED, HypothesisTest, shown


@dataclass(frozen=True, eq=False, repr=False)
class Steps[Results](Report):
    """The path of a stepwise search.

    Attributes
    ----------
    table : DataFrame
        `statistic` and `pvalue` of every move that was weighed, by step, action and term.
    moves : DataFrame
        The `action`, `term` and `pvalue` of those that were made, by step.
    added, dropped, kept : list of str
        The terms that only the final model has, those that only the first had, and all of the
        final model's.
    fit : SDRResults
        The final model, on the rows of the first.
    """

    table: pd.DataFrame
    moves: pd.DataFrame
    added: list[str]
    dropped: list[str]
    kept: list[str]
    fit: Results
    facts: dict[str, str]
    notes: tuple[str, ...]

    def _page(self) -> Page:
        tables = [Table.of("Moves", self.moves)] if len(self.moves) else []
        last = self.table[self.table.index.get_level_values("step") > len(self.moves)]
        if len(last):
            last = shown(last, self.facts["Test"])
            tables.append(Table.of("Moves from the final model, not made", last.droplevel("step")))
        return Page("Stepwise search", self.facts, tables, self.notes)


def steps_of[Results](walk: Walk, fit: Results) -> Steps[Results]:
    neighbours = walk.neighbours
    first = [term.label for term in neighbours.first.design.formula.terms]
    kept = [term.label for term in walk.terms]
    moved = list(dict.fromkeys(label for _, label, _ in walk.moves))
    added = [label for label in moved if label in kept and label not in first]
    dropped = [label for label in moved if label in first and label not in kept]
    steps = pd.RangeIndex(1, len(walk.moves) + 1, name="step")
    moves = pd.DataFrame(walk.moves, steps, ["action", "term", "pvalue"])
    none = pd.DataFrame({"statistic": [], "pvalue": []})
    table = pd.concat(walk.tables or {(1, "drop"): none}, names=["step", "action", "term"])
    facts = {
        "Test": f"{neighbours.test.describe(walk.model)}, at level {walk.level:g}",
        "Added": ", ".join(added) or "none",
        "Dropped": ", ".join(dropped) or "none",
        "Final model": neighbours.widest.with_terms(walk.terms).text,
    }
    note = "The p-values ignore the choice among the terms, and so overstate the evidence."
    return Steps(table, moves, added, dropped, kept, fit, facts, (note, *neighbours.test.notes))


def add1(neighbours: Neighbours) -> HypothesisTest:
    model = neighbours.first
    terms = model.design.formula.terms
    candidates = neighbours.addable(terms)
    waiting = checks.listing(one.label for one in neighbours.absent(terms) if one not in candidates)
    margins = f"An interaction is added only after its margins, which rules out {waiting}."
    if not candidates:
        raise SDRError(margins if waiting else "The model has all of those terms. Name a new one.")
    table = neighbours.additions(model, candidates)
    notes = [margins] if waiting else []
    if table["pvalue"].isna().any():
        notes.append(UNTESTED)
    null = "the term adds nothing to those of the model"
    test = neighbours.test
    return HypothesisTest("Terms to add", null, test.describe(model), table, (*notes, *test.notes))
