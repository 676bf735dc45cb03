"""The reduced predictors of fitted rows and of new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..design.frames import Frame
from ..design.recipe import Recipe
from ..numerics.arrays import BLOCK_VALUES, Array, blocks
from ..sample.sample import Sample
from .fit import Fit


def project(columns: Sequence[Array] | Array, centre: Array, directions: Array, n: int) -> Array:
    """(x - centre) @ directions, a block of rows at a time."""
    used = np.flatnonzero(directions.any(axis=1))
    reduced = np.zeros((n, directions.shape[1]))
    for rows in blocks(n, max(BLOCK_VALUES // len(used), 1024)) if len(used) else ():
        block = np.array([columns[j][rows] for j in used.tolist()], float)
        block -= centre[used, None]
        reduced[rows] = block.T @ directions[used]
    return reduced


def in_memory(fit: Fit) -> Sample:
    """All the fitted rows, in the user's order. Partitioned data refuse."""
    return fit.model.source.stored


def index(fit: Fit) -> pd.Index | None:
    """A copy of the fitted rows' index, which the user is then free to rename."""
    return None if fit.model.design.index is None else fit.model.design.index.copy()


@dataclass(frozen=True, eq=False)
class Reducer:
    """All that new rows need, and none of the fitted ones."""

    recipe: Recipe
    active: Array
    centre: Array
    directions: Array
    names: list[str]

    @classmethod
    def of(cls, fit: Fit) -> Reducer:
        model = fit.model
        centre = fit.scale.location[0] if fit.d else np.zeros(0)
        return cls(model.design.recipe, model.active, centre, fit.directions, fit.direction_names)

    def __call__(self, data: Any) -> pd.DataFrame:
        frame = Frame(data)
        columns, kept = self.recipe.replay(frame)
        reduced = np.full((len(frame), len(self.names)), np.nan)
        if kept.any():
            active = [columns[j] for j in self.active]
            reduced[kept] = project(active, self.centre, self.directions, int(kept.sum()))
        return pd.DataFrame(reduced, frame.index, self.names, copy=False)


def reduce(fit: Fit) -> pd.DataFrame:
    """The reduced predictors of the fitted rows that are in memory."""
    sample = fit.model.source.resident
    reduced = project(sample.columns, Reducer.of(fit).centre, fit.directions, len(sample))
    return pd.DataFrame(reduced, index(fit), fit.direction_names, copy=False)


def by_row(fit: Fit, values: Array) -> Array:
    """Put values that follow `source.rows` back in the user's order, one for each row."""
    sample = in_memory(fit)
    position = np.empty(len(sample), np.intp)
    position[sample.order] = np.arange(len(sample.order))
    return values[position]


def responses(fit: Fit) -> pd.DataFrame:
    """The responses of the fitted rows, with classes by name."""
    design = fit.model.design
    columns = {}
    for factor, y in zip(design.formula.responses, fit.model.source.resident.y.T, strict=True):
        levels = design.recipe.levels.get(factor)
        columns[factor.label] = (
            y if levels is None else pd.Categorical.from_codes(y.astype(int), levels)
        )
    return pd.DataFrame(columns, index(fit))


def row_table(fit: Fit) -> pd.DataFrame:
    sample = in_memory(fit)
    table = responses(fit)
    extras = {name: by_row(fit, values) for name, values in fit.estimate.by_row.items()}
    if sample.slices is not None:
        extras["slice"] = sample.slices.astype(int) + 1
    for name, values in extras.items():
        table.insert(table.shape[1], name, values, allow_duplicates=True)
    return table
