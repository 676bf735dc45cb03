"""A design on a frame in memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from ..sample.sample import Sample
from . import censoring
from .design import Design
from .expressions import Value
from .formula import Factor, Formula
from .frames import no_column
from .learning import count_levels, learn_recipe, make_sample
from .recipe import Matrices, Recipe
from .request import Request
from .rows import Evaluated, Rows, evaluate, evaluate_again
from .table import Table
from .validation import check_clusters, check_design
from .variables import Variable, level_counts

_ROWS_PER_GROUP = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class InMemory(Design):
    """It owns all that it uses, so no later write to the caller's data reaches it."""

    sample: Sample
    evaluated: Evaluated

    def _on_same_rows(self, formula: Formula, request: Request) -> InMemory:
        _refuse_vectors(formula, self.evaluated.table)
        return _design(evaluate_again(self.evaluated, formula), formula, request)

    def _on_new_rows(self, formula: Formula, request: Request) -> InMemory:
        return build(self.evaluated.table, formula, request)

    def with_variables(self, variables: dict[str, Variable]) -> InMemory:
        """With more columns, given in the rows used, for another formula to name."""
        spread = {name: self.evaluated.rows.spread(one) for name, one in variables.items()}
        table = self.evaluated.table.with_variables(spread)
        outcomes = {
            factor: outcome
            for factor, outcome in self.evaluated.outcomes.items()
            if not variables.keys() & factor.variables
        }
        evaluated = replace(self.evaluated, table=table, outcomes=outcomes)
        return replace(self, names=table.names, evaluated=evaluated)

    def variable(self, name: str) -> Variable:
        return self.evaluated.table[name].take(self.evaluated.rows.kept)

    def varied(self, name: str, values: Any, rows: Array | None = None) -> Matrices:
        evaluated = self.evaluated
        used = np.flatnonzero(evaluated.rows.used)
        chosen = used if rows is None else used[rows]
        factors = [*self.formula.factors, *self.formula.linear_factors]
        touched = [factor for factor in factors if name in factor.variables]
        self.recipe.require_rowwise(touched)
        inputs = {name, *(other for factor in touched for other in factor.variables)}
        variables = {other: evaluated.table[other].take(chosen) for other in inputs}
        if rows is not None and pd.api.types.is_list_like(values) and not isinstance(values, tuple):
            values = values[rows]
        variables[name] = variables[name].filled(values)
        outcomes = self.recipe.evaluate(touched, variables)
        for factor, outcome in outcomes.items():
            if (outcome.missing | outcome.undefined).any():
                raise SDRError(f"{factor.label} is undefined at some of those values of {name}.")

        def value_of(factor: Factor) -> Value:
            if name not in factor.variables:
                return evaluated[factor].take(chosen)
            return outcomes[factor].value if factor.code else Value.of(variables[name])

        return self.recipe.code(value_of, len(chosen))


def build(table: Table, formula: Formula, request: Request) -> InMemory:
    _refuse_vectors(formula, table)
    if not len(table):
        raise SDRError("The data have no rows.")
    evaluated = evaluate(table, formula, request)
    losses = evaluated.rows.losses
    losses.require_rows()
    with losses.blamed():
        return _design(evaluated, formula, request)


def _refuse_vectors(formula: Formula, table: Table) -> None:
    """A vector of the caller's that stands in for a column could not be replayed."""
    for name, value in formula.borrowed.items():
        if isinstance(value, list | np.ndarray | pd.Series) and len(table) in np.shape(value)[:1]:
            raise no_column(name, table.names)


def _design(evaluated: Evaluated, formula: Formula, request: Request) -> InMemory:
    rows = evaluated.rows
    recipe = learn_recipe(evaluated, formula, count_levels(evaluated, formula), request.transform)
    event = formula.event
    codes = set() if event is None else censoring.event_codes(event, evaluated[event])
    sample = make_sample(evaluated, recipe, event and censoring.observed_code(event, codes))
    if event is not None and sample.events is not None:
        censoring.require_events(event, sample.events.sum())
    if sample.units is not None:
        check_clusters(sample.n_units)
    table = evaluated.table.owned(_unchanged_variables(recipe, sample), rows.kept)
    arguments = {key: replace(one, values=one.values.copy()) for key, one in rows.arguments.items()}
    design = InMemory(
        recipe=recipe,
        request=request,
        sample=sample,
        losses=rows.losses,
        names=table.names,
        index=table.index if rows.kept is None else table.index[rows.kept],
        group_levels=_group_levels(rows),
        evaluated=replace(evaluated, table=table, rows=replace(rows, arguments=arguments)),
    )
    given = None if sample.slices is None else int(sample.slices.max()) + 1
    check_design(design, [y.min() < y.max() for y in sample.y.T], given)
    return design


def _unchanged_variables(recipe: Recipe, sample: Sample) -> dict[str, Array]:
    """The predictor columns that are simply copies of a variable."""
    found = {}
    for column, values in zip(recipe.layout.columns, sample.columns, strict=True):
        factor, *others = recipe.formula.terms[column.term].factors
        if not (others or factor.code or factor in recipe.levels or factor in recipe.transforms):
            found[factor.label] = values
    return found


def _group_levels(rows: Rows) -> pd.Index | None:
    groups = rows.labels("group")
    if groups is None:
        return None
    counts = level_counts(groups, rows.frequencies)
    counts = counts[counts > 0]
    if len(counts) > min(checks.MAX_SLICES / 2, max(counts.sum() / _ROWS_PER_GROUP, 1)):
        raise SDRError(
            f"group has {len(counts):,} levels in {counts.sum():,.0f} rows, too many to slice "
            "within each. Give a factor with a few large groups."
        )
    return counts.index
