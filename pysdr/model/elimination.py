"""Backward elimination of terms, on fixed rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from .. import checks
from ..progress import track
from .fit import Fit, Model
from .steps import refitted
from .term_tests import CoordinateTest
from .terms import droppable, find


@dataclass(frozen=True, eq=False)
class Path:
    """The tests at each step, the terms that were dropped, and the final fit."""

    tables: list[pd.DataFrame]
    dropped: list[str]
    fit: Fit


def backward_elimination(
    fit: Fit, test: CoordinateTest, level: float, keep: str | Iterable[str], steps: int | None
) -> Path:
    model = fit.model
    terms = model.design.formula.terms
    checks.fraction("level", level)
    protected = {terms[i] for i in find(terms, keep, "keep")}
    most = len(terms) if steps is None else checks.integer("steps", steps, 0)
    tables = []
    dropped = []
    for step in track(range(max(len(terms), 1)), "Eliminating"):
        tables.append(test.table(model, test.sets(terms), [term.label for term in terms]))
        free = [i for i, ok in enumerate(droppable(terms)) if ok and terms[i] not in protected]
        # A term with no p-value adds nothing, so it goes first.
        candidates = tables[-1].fillna({"pvalue": 2.0}).reset_index().iloc[free]
        if step == most or not free or candidates["pvalue"].max() <= level:
            break
        worst = candidates.sort_values(["pvalue", "statistic"], ascending=[False, True]).index[0]
        dropped.append(terms[worst].label)
        terms = terms[:worst] + terms[worst + 1 :]
        model = Model.of(model.design.with_terms(terms), model.method)
    return Path(tables, dropped, refitted(fit, model, "drop1()"))
