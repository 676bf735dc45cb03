"""The reduced predictors of fitted rows and of new ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..design.frames import Frame
from ..numerics.arrays import Array, blocks
from ..numerics.sample import Sample
from .fit import Fit


def project(columns: Sequence[Array] | Array, centre: Array, directions: Array, n: int) -> Array:
    """(x - centre) @ directions, a block of rows at a time."""
    used = np.flatnonzero(directions.any(axis=1))
    reduced = np.zeros((n, directions.shape[1]))
    for rows in blocks(n, max(400_000 // len(used), 1024)) if len(used) else ():
        block = np.array([columns[j][rows] for j in used], float)
        block -= centre[used, None]
        reduced[rows] = block.T @ directions[used]
    return reduced


def in_memory(fit: Fit) -> Sample:
    """The fitted rows, in the user's order."""
    source = fit.model.source
    return source if isinstance(source, Sample) else source.rows


def centre(fit: Fit) -> Array:
    return fit.model.source.location[0] if fit.d else np.zeros(0)


def reduce(fit: Fit, data: Any) -> pd.DataFrame:
    design = fit.model.design
    if data is None:
        sample = in_memory(fit)
        reduced = project(sample.columns, centre(fit), fit.directions, len(sample))
        return pd.DataFrame(reduced, design.index, fit.direction_names, copy=False)
    frame = Frame(data)
    columns, kept = design.recipe.replay(frame)
    reduced = np.full((len(frame), fit.d), np.nan)
    if kept.any():
        active = [columns[j] for j in fit.model.active]
        reduced[kept] = project(active, centre(fit), fit.directions, int(kept.sum()))
    return pd.DataFrame(reduced, frame.index, fit.direction_names, copy=False)


def by_row(fit: Fit, values: Array) -> Array:
    """Put values that follow `source.rows` back in the user's order, one for each row."""
    sample = in_memory(fit)
    position = np.empty(len(sample), np.intp)
    position[sample.order] = np.arange(len(sample.order))
    return values[position]


def responses(fit: Fit) -> pd.DataFrame:
    """The responses of the fitted rows, with classes by name."""
    design, columns = fit.model.design, {}
    for factor, y in zip(design.formula.responses, in_memory(fit).y.T, strict=True):
        levels = design.recipe.levels.get(factor)
        columns[factor.label] = (
            y if levels is None else pd.Categorical.from_codes(y.astype(int), levels)
        )
    return pd.DataFrame(columns, design.index)


def row_table(fit: Fit) -> pd.DataFrame:
    sample, table = in_memory(fit), responses(fit)
    extras = {name: by_row(fit, values) for name, values in fit.estimate.by_row.items()}
    if sample.slices is not None:
        extras["slice"] = sample.slices.astype(int) + 1
    for name, values in extras.items():
        table.insert(table.shape[1], name, values, allow_duplicates=True)
    return table
