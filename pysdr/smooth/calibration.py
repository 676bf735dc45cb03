"""From a fit to its `Forecast`, by way of each row's values had its unit been left out."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..numerics.arrays import Array, blocks
from ..sample.sample import Sample, Source
from .envelope import Envelope
from .evaluation import Evaluation, Surface
from .families import Categorical, Censored, Continuous, Count, Family
from .forecast import Forecast
from .ladder import Reader
from .model import Model, Smooth
from .outcomes import Classes, Counts, Numeric, Outcome, Survival
from .regression import penalised_least_squares
from .residuals import Residuals
from .rows import BLOCK_ROWS, Rows
from .sandwich import Sandwich

# A standardised residual up to this size is always believed.
_PLAUSIBLE = 10.0


def calibrate(sandwich: Sandwich, reader: Reader, source: Source, optimism: float) -> Forecast:
    """`optimism` is the factor by which even the left-out residuals are smaller than those of
    new rows."""
    at = sandwich.state.at
    model = at.model
    rows = at.rows
    steps = rows.by_row(sandwich.unit_steps())
    if sandwich.data.summer is not None:
        # Among so many rows, one unit moves nothing.
        steps = np.zeros_like(steps)
    left_out = at.eta - at.shift(steps)
    inputs = at.inputs.copy()
    tangent = steps[model.tangent].reshape(model.d, len(at.left_out), len(rows))
    inputs[: model.d] -= np.einsum("apn,pn->an", tangent, at.left_out)

    smooths = list(model.smooths)
    outcomes = []
    functions = []
    for response, (family, target, own) in enumerate(at.responses()):
        functions.append(np.arange(own.start, own.stop))
        outcome = _outcome(family, target, at.eta[own], left_out[own], rows, optimism)
        if isinstance(outcome, Numeric):
            mean, variance = _least_squares(sandwich, response, own.start, inputs)
            efficiency = _efficiency(outcome, variance, target, at.eta[own], rows)
            outcome = replace(outcome, efficiency=efficiency)
            functions[-1] = np.append(functions[-1], len(smooths))
            smooths.append(mean)
        outcomes.append(outcome)
    errors = sandwich.errors
    with_means = replace(model, smooths=tuple(smooths))
    index_range, envelope = _extent(with_means, at, reader, source)
    return Forecast(
        coding=reader.coding,
        model=with_means,
        outcomes=tuple(outcomes),
        functions=tuple(functions),
        low=index_range[0],
        high=index_range[1],
        scale_range=_ranges(at.eta, len(smooths)),
        coefficient_errors=errors[:, : model.tangent.start],
        direction_errors=model.direction_change(errors),
        envelope=envelope,
    )


def _extent(model: Model, at: Evaluation, reader: Reader, source: Source) -> tuple[Array, Envelope]:
    """The range (2, d, 1) of the indices over every row, and the envelope of the functions."""
    values = Surface(model, at.inputs, at.rows.covariates, None).smooth_values
    root_weights = np.sqrt(at.rows.weights)
    design = at.linear[: 1 + len(at.inputs)]
    trends = np.linalg.lstsq((design * root_weights).T, (values * root_weights).T)[0][1:].T
    ranges = source.range_of(partial(_indices_trends_and_values, model, reader, trends))
    parts = np.split(ranges[..., None], [model.d, model.d + len(trends)], axis=1)
    index_range, trend_range, value_range = parts
    return index_range, Envelope(trends, trend_range, value_range)


def _indices_trends_and_values(model: Model, reader: Reader, trends: Array, part: Sample) -> Array:
    coding = reader.coding
    indices = (coding.root @ model.directions).T @ reader.centred(part)
    inputs = np.vstack([indices, coding.contrasts(part.groups, len(part))])
    covariates = coding.covariates(part.covariates, len(part))
    values = [
        Surface(model, inputs[:, rows], covariates[:, rows], None).smooth_values
        for rows in blocks(len(part), BLOCK_ROWS)
    ]
    return np.vstack([indices, trends @ inputs, np.hstack(values)]).T


def _efficiency(outcome: Numeric, variance: float, target: Array, eta: Array, rows: Rows) -> float:
    """Of least squares, whose error `variance` this is, relative to the likelihood."""
    family = outcome.family
    information = family.errors.expectations.location / family.scale(eta) ** 2
    typical = np.exp(rows.mean(np.log(information)[None]).item())
    by_theory = 1 / (variance * typical + 1e-300)
    # The likelihood's mean can fail, as where the errors' shape changes, and then it gives way.
    errors = np.atleast_2d(target)[0] - outcome.model_mean(eta)
    by_fit = max(1 - variance / (rows.mean(errors[None] ** 2).item() + 1e-300), 0) ** 2
    return min(max(by_theory, by_fit), 1.0)


def _ranges(eta: Array, functions: int) -> Array:
    ranges = np.zeros((2, functions, 1))
    ranges[0, : len(eta), 0] = eta.min(axis=1)
    ranges[1, : len(eta), 0] = eta.max(axis=1)
    return ranges


def _outcome(
    family: Family, target: Array, eta: Array, left_out: Array, rows: Rows, optimism: float
) -> Outcome:
    if isinstance(family, Categorical):
        return Classes(family)
    if isinstance(family, Count):
        return Counts(family)
    assert isinstance(family, Continuous)
    standardised, sides = family.residuals(target, left_out)
    # A misfit where the scale is tiny must not predict vast errors where it is large.
    scale = family.scale(left_out)
    largest = np.abs(standardised * scale).max() / rows.mean(scale[None]).item()
    standardised = standardised.clip(-max(largest, _PLAUSIBLE), max(largest, _PLAUSIBLE))
    residuals = Residuals.of(optimism * standardised, sides, rows.weights, family.errors)
    if isinstance(family, Censored) and family.survival:
        return Survival(family, residuals)
    shift = residuals.values @ residuals.masses
    if not sides.any():
        # A ratio of sums, which a wild residual at a tiny scale does not sway.
        scales = rows.weights * family.scale(eta)
        shift = family.residuals(target, eta)[0] @ scales / scales.sum()
    return Numeric(family, residuals, float(shift), efficiency=1.0)


def _moments(at: Evaluation, surface: Surface, response: int, function: int) -> list[Array]:
    """The weighted cross-products of the basis and the standardised response."""
    rows = at.rows
    values = np.atleast_2d(rows.targets[response])[0]
    if rows.offset is not None:
        values = values - rows.offset / at.model.families[response].unit
    stacked = np.vstack([surface.bases[function], values]) * np.sqrt(rows.weights)
    return [stacked @ stacked.T]


def _block_moments(model: Model, response: int, function: int, rows: Rows) -> list[Array]:
    at = Evaluation(model, rows)
    return _moments(at, at, response, function)


def _least_squares(
    sandwich: Sandwich, response: int, function: int, inputs: Array
) -> tuple[Smooth, float]:
    """The penalised regression of a response on the left-out indices, and its error variance.

    Those indices are as noisy as a new row's, so a direction that fitted mostly noise gets a
    flat function. The smoothing maximises the marginal likelihood.
    """
    at = sandwich.state.at
    summer = sandwich.data.summer
    model = at.model
    rows = at.rows
    if summer is None:
        (moments,) = _moments(at, Surface(model, inputs, rows.covariates, None), response, function)
    else:
        (moments,) = summer(partial(_block_moments, model, response, function))
    location = model.smooths[function]
    coefficients, variance = penalised_least_squares(
        moments, location.linear, 1, rows.size, location.design_effect * rows.redundancy
    )
    return replace(location, coefficients=coefficients[:, 0]), variance
