"""Adding and dropping terms one at a time, on fixed rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .. import checks
from ..design.formula import Formula, Term
from ..errors import SDRError
from ..progress import track
from .fit import Fit, Model
from .term_tests import CoordinateTest
from .terms import droppable, find

DIRECTIONS = {"both": ("drop", "add"), "forward": ("add",), "backward": ("drop",)}

Terms = tuple[Term, ...]


def read_scope(
    model: Model, scope: str | Iterable[str] | None, argument: str, caller: Mapping[str, Any]
) -> Formula:
    """The model's formula with the terms of `scope`, in which `.` stands for those it has."""
    if scope is None:
        return model.design.formula
    texts = [scope] if isinstance(scope, str) or not isinstance(scope, Iterable) else list(scope)
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise SDRError(f"{argument} must be text such as 'a + log(b)', or a list of terms.")
    names = model.design.names
    quoted = (f"`{text}`" if text in names and not text.isidentifier() else text for text in texts)
    text = " + ".join(quoted)
    own = model.design.formula
    widest = model.design.parse(text, caller)
    if widest.outcomes != own.outcomes or not set(widest.offsets) <= set(own.offsets):
        raise SDRError(f"{argument} can only name terms. Change the rest with update().")
    return model.design.parse(". ~ . + (" + text.split("~", 1)[-1] + ")", caller)


def has_margins(term: Term, terms: Terms) -> bool:
    """Whether `terms` have, for a:b, something of a alone and something of b alone."""
    present = {other.variables for other in terms} | {frozenset(), term.variables}
    margins = (Term(term.factors[:i] + term.factors[i + 1 :]) for i in range(len(term.factors)))
    return all(margin.variables in present for margin in margins)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The models of the first one's rows with any of the terms of the `widest` formula."""

    first: Model
    widest: Formula
    test: CoordinateTest

    def model(self, terms: Terms) -> Model:
        design = self.first.design.with_formula(self.widest.with_terms(terms))
        return Model.of(design, self.first.method)

    def absent(self, terms: Terms) -> list[Term]:
        present = {term.meaning for term in terms}
        return [term for term in self.widest.terms if term.meaning not in present]

    def addable(self, terms: Terms) -> list[Term]:
        return [
            term for term in self.absent(terms) if has_margins(term, terms + self.widest.covariates)
        ]

    def additions(self, model: Model, candidates: list[Term]) -> pd.DataFrame:
        """Each candidate's test, in the model that has it."""
        tables = []
        for term in track(candidates, "Trying terms"):
            terms = with_term(model.design.formula.terms, term)
            larger = self.model(terms)
            tables.append(self.test.table(larger, [[terms.index(term)]], [term.label]))
        return pd.concat(tables)


def with_term(terms: Terms, term: Term) -> Terms:
    """In the order of a formula: last among the terms of its degree."""
    return tuple(sorted((*terms, term), key=lambda one: len(one.factors)))


def _key(terms: Iterable[Term]) -> frozenset[Any]:
    return frozenset(term.meaning for term in terms)


@dataclass(eq=False)
class Walk:
    """The model so far. No set of terms is entered twice, so the walk cannot cycle."""

    neighbours: Neighbours
    level: float
    protected: set[Term]
    model: Model
    visited: set[frozenset[Any]] = field(default_factory=set)
    tables: dict[tuple[int, str], pd.DataFrame] = field(default_factory=dict)
    moves: list[tuple[str, str, float]] = field(default_factory=list)

    @property
    def terms(self) -> Terms:
        return self.model.design.formula.terms

    def _best(self, action: str, table: pd.DataFrame, targets: list[Terms]) -> bool:
        """Make the move with the clearest case, if there is one. A term with no p-value adds
        nothing."""
        self.tables[len(self.moves) + 1, action] = table
        adding = action == "add"
        ranked = table.fillna({"pvalue": 2.0}).reset_index()
        ranked = ranked.sort_values(["pvalue", "statistic"], ascending=[adding, not adding])
        self.visited.add(_key(self.terms))
        for i in ranked.index[(ranked["pvalue"] <= self.level) == adding]:
            if _key(targets[i]) not in self.visited:
                self.moves.append((action, table.index[i], table["pvalue"].iloc[i]))
                self.model = self.neighbours.model(targets[i])
                return True
        return False

    def drop(self) -> bool:
        terms = self.terms
        free = [i for i, ok in enumerate(droppable(terms)) if ok and terms[i] not in self.protected]
        if not free:
            return False
        labels = [terms[i].label for i in free]
        table = self.neighbours.test.table(self.model, [[i] for i in free], labels)
        return self._best("drop", table, [terms[:i] + terms[i + 1 :] for i in free])

    def add(self) -> bool:
        candidates = self.neighbours.addable(self.terms)
        if not candidates:
            return False
        table = self.neighbours.additions(self.model, candidates)
        return self._best("add", table, [with_term(self.terms, term) for term in candidates])


def stepwise(
    neighbours: Neighbours,
    direction: str,
    level: float,
    keep: str | Iterable[str],
    steps: int | None,
) -> Walk:
    """Going both ways, a term is added only when none can be dropped."""
    actions = DIRECTIONS[checks.choice("direction", direction, DIRECTIONS)]
    most = None if steps is None else checks.integer("steps", steps, 0)
    terms = neighbours.first.design.formula.terms
    if direction == "forward" and not neighbours.absent(terms):
        raise SDRError("direction='forward' needs a scope with terms to add, such as '. + a + b'.")
    protected = {terms[i] for i in find(terms, keep, "keep")}
    walk = Walk(neighbours, checks.fraction("level", level), protected, neighbours.first)
    while len(walk.moves) != most:
        if not (("drop" in actions and walk.drop()) or ("add" in actions and walk.add())):
            break
    return walk


def refitted(fit: Fit, model: Model, procedure: str) -> Fit:
    """The fit of the `model` that a procedure chose, with any d that `fit` was given."""
    if model is not fit.model:
        d = fit.given_d and min(fit.given_d, model.method.max_d(model.source))
        fit = Fit(model, d, fit.seed)
    return fit.chosen_by(procedure)
