"""From a fit to its `Forecast`, by way of each row's values had its unit been left out."""

from functools import partial

import numpy as np

from ..numerics.arrays import Array, blocks
from ..sample.sample import Sample, Source
from .envelope import Envelope
from .evaluation import Evaluation, Surface
from .families import Categorical, Count, Family
from .forecast import Forecast
from .model import Model
from .ordered import Ordered
from .outcomes import Classes, Counts, Numeric, Outcome, Survival
from .predictors import Coding
from .residuals import Residuals
from .rows import BLOCK_ROWS, Rows
from .sandwich import Sandwich


def calibrate(sandwich: Sandwich, coding: Coding, source: Source, optimism: float) -> Forecast:
    """`optimism` is the factor by which even the left-out residuals are smaller than those of
    new rows."""
    state = sandwich.state
    at = state.at
    model = at.model
    left_out = at.eta
    # Among more rows than are resident, one unit moves nothing.
    if sandwich.data.summer is None:
        steps = at.rows.by_row(state.given_shapes(sandwich.unit_steps()))
        left_out = at.eta - at.shift(steps)[: len(at.eta)]
    outcomes = tuple(
        _outcome(family, target, left_out[own], at.rows, optimism)
        for family, target, own in at.responses()
    )
    errors = sandwich.errors_given_shapes
    index_range, envelope = _extent(at, coding, source)
    return Forecast(
        coding=coding,
        model=model,
        outcomes=outcomes,
        functions=tuple(np.r_[own] for _, own in model.responses()),
        low=index_range[0],
        high=index_range[1],
        scale_range=np.array([at.eta.min(axis=1), at.eta.max(axis=1)])[..., None],
        coefficient_errors=errors[:, : model.shapes.start],
        direction_errors=model.direction_change(errors),
        envelope=envelope,
    )


def _extent(at: Evaluation, coding: Coding, source: Source) -> tuple[Array, Envelope]:
    """The range (2, d, 1) of the indices over every row, and the envelope of the functions."""
    model = at.model
    values = Surface(model, at.inputs, at.rows.covariates, None).smooth_values
    root_weights = np.sqrt(at.rows.weights)
    design = np.vstack([np.ones(len(at.rows)), at.inputs])
    trends = np.linalg.lstsq((design * root_weights).T, (values * root_weights).T)[0][1:].T
    ranges = source.range_of(partial(_indices_trends_and_values, model, coding, trends))
    parts = np.split(ranges[..., None], [model.d, model.d + len(trends)], axis=1)
    index_range, trend_range, value_range = parts
    return index_range, Envelope(trends, trend_range, value_range)


def _indices_trends_and_values(model: Model, coding: Coding, trends: Array, part: Sample) -> Array:
    indices = (coding.root @ model.directions).T @ (part.x - coding.centre).T
    inputs = np.vstack([indices, coding.contrasts(part.groups, len(part))])
    covariates = coding.covariates(part.covariates, len(part))
    values = [
        Surface(model, inputs[:, rows], covariates[:, rows], None).smooth_values
        for rows in blocks(len(part), BLOCK_ROWS)
    ]
    return np.vstack([indices, trends @ inputs, np.hstack(values)]).T


def _outcome(family: Family, target: Array, eta: Array, rows: Rows, optimism: float) -> Outcome:
    if isinstance(family, Categorical):
        return Classes(family)
    if isinstance(family, Count):
        return Counts(family)
    assert isinstance(family, Ordered)
    limits = family.standardised(target[:2], family.location_and_scale(eta, target[2]))
    residuals = Residuals.of(optimism * limits, rows.weights, family.errors)
    return (Survival if family.survival else Numeric)(family, residuals)
