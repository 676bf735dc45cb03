"""From evaluated rows to a recipe, and from both to a sample."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..errors import SDRError
from ..sample.sample import Sample
from ..sample.slicing import renumber, slice_within
from . import censoring, transforms
from .categories import with_baseline
from .dependence import Dependence
from .encoding import Coding
from .expressions import Value
from .formula import Factor, Formula, variables_of
from .recipe import Recipe
from .rows import Evaluated
from .variables import check_levels, level_counts


def count_levels(evaluated: Evaluated, formula: Formula) -> dict[Factor, pd.Series]:
    """The observations at each level of each categorical factor, the responses included."""
    classes = () if formula.event else formula.responses
    counts = {}
    for factor in formula.every_factor:
        value = evaluated[factor]
        if value.levels is not None or (factor in classes and value.kind == "true or false"):
            levels = value.take(evaluated.rows.kept).as_factor().levels
            counts[factor] = level_counts(levels, evaluated.rows.frequencies)
    return counts


def learn_recipe(
    evaluated: Evaluated,
    formula: Formula,
    counts: Mapping[Factor, pd.Series],
    transform: str | None,
) -> Recipe:
    _check_shapes(evaluated, formula)
    values = {factor: evaluated[factor] for factor in counts}
    levels = {factor: _levels(factor, value, counts[factor]) for factor, value in values.items()}
    outcomes = {
        factor: evaluated.outcomes[factor] for factor in formula.every_factor if factor.code
    }
    return Recipe(
        formula,
        kinds={name: evaluated.table[name].kind for name in variables_of(formula.every_factor)},
        states={factor: outcome.state for factor, outcome in outcomes.items()},
        suffixes={factor: list(outcome.value.columns) for factor, outcome in outcomes.items()},
        levels=levels,
        codings={
            factor: Coding.of(factor, value.contrasts, levels[factor])
            for factor, value in values.items()
            if value.contrasts is not None
        },
        ordered=frozenset(one for one in values if getattr(values[one].levels, "ordered", False)),
        whole=frozenset(factor for factor, outcome in outcomes.items() if not outcome.rowwise),
        transform=transform,
        transforms={} if transform is None else _transforms(evaluated, formula, transform),
    )


def _check_shapes(evaluated: Evaluated, formula: Formula) -> None:
    if formula.event:
        censoring.check_times(formula.responses[0], evaluated.in_rows_used(formula.responses[0]))
    for factor in formula.responses:
        if list(evaluated[factor].columns) not in ([], [""]):
            raise SDRError(f"The response {factor.label} has several columns. Give it as one.")
    for factor in formula.offsets:
        if list(evaluated[factor].columns) != [""]:
            raise SDRError(f"{factor.label} must hold one number for each row.")


def _levels(factor: Factor, value: Value, counts: pd.Series) -> pd.Index:
    used = counts[counts.to_numpy() > 0]
    check_levels(used, factor.text, value.kind)
    if value.baseline is None:
        return used.index
    try:
        return with_baseline(used.index, value.baseline)
    except ValueError as error:
        raise SDRError(f"In {factor.label}, {error}.") from error


def _transforms(
    evaluated: Evaluated, formula: Formula, transform: str
) -> dict[Factor, transforms.Transform]:
    """Learn one for each numeric factor of one column. Interactions multiply the results."""
    learned = {}
    for factor in formula.factors:
        x = evaluated.in_rows_used(factor).columns.get("")
        if x is not None:
            learned[factor] = transforms.learn(transform, factor.label, x, evaluated.rows.weights)
    return {factor: one for factor, one in learned.items() if one is not None}


def make_sample(evaluated: Evaluated, recipe: Recipe, observed: float | None) -> Sample:
    """`observed` is the value of the event that marks an observed time."""
    rows = evaluated.rows
    formula = recipe.formula
    matrices = recipe.code(evaluated.in_rows_used, rows.losses.left)
    responses = [recipe.relevel(one, evaluated.in_rows_used(one)) for one in formula.responses]
    y = [one.columns[""] if one.levels is None else one.levels.codes for one in responses]
    slices = rows.labels("slices")
    groups = rows.labels("group")
    groups = None if groups is None else renumber(groups.codes)
    event = formula.event
    return Sample(
        matrices.columns,
        np.array(y, float).T,
        classes=tuple(len(recipe.levels.get(factor, ())) for factor in formula.responses),
        roles=np.array([column.role for column in recipe.layout.columns], int),
        weights=rows.weights,
        groups=groups,
        slices=None if slices is None else slice_within(slices.codes, None, groups, None),
        weight_kind=rows.weight_kind,
        events=None if event is None else evaluated.in_rows_used(event).columns[""] == observed,
        covariates=matrices.covariates,
        offset=matrices.offset,
        offset_is_log=formula.offset_is_log,
        **Dependence.of(rows)._asdict(),
    )
