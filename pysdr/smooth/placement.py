"""Laying the splines out afresh as the directions move: their metric, knots and first values."""

from dataclasses import replace

import numpy as np

from ..numerics.arrays import Array
from .evaluation import Evaluation
from .families import Continuous, Family
from .model import Model, Smooth
from .newton import climb
from .rows import Data, Rows
from .spline import Compression, height_basis, spread_points, typical_radius
from .state import State, penalised_inverse

# These were chosen on the tuning designs of benchmarks/index_designs.py. The knots for each
# index grow as rows^(1/5), the usual rate for a penalised cubic spline.
_KNOTS_AT_400_ROWS = 22
_MOST_GROWTH = 1.6
_MOST_KNOTS = 200
_MOST_DOUBLED_KNOTS = 400
_MOST_KNOTS_IN_ALL = 600
# A spline whose degrees of freedom are this share of its coefficients may lack knots.
_SATURATED = 0.6
# An F statistic, whose hundreds of degrees of freedom put this far beyond chance.
_CURVED = 2.0
_LOCATION_KNOTS_PER_SCALE_KNOT = 5
# The share of the largest variance of the slopes that every index is taken to have at least.
_LEAST_VARIATION = 0.06
# New functions start no smoother than this, by whether they are log scales.
_FIRST_SMOOTHING = {False: 1.0, True: 10.0}
# Knots are for at most this many group contrasts, besides the indices.
_MOST_CONTRASTS = 3
# The fewest distinct rows to a knot: at first, and once the knots have been doubled.
_ROWS_PER_KNOT = 3
_ROWS_PER_DOUBLED_KNOT = 10
# Doubling is worth a refit only if there is room for this multiple of the knots.
_LEAST_GROWTH = 1.5
# The fit with no index is cheap, and all the others start from it.
_NULL_STEPS = 30
_NULL_TOLERANCE = 0.01
# A least-squares coefficient of this many spreads of the response gets a start of its own, which
# is kept if it ends this much higher in log-likelihood.
_VAST_EFFECT = 5.0
_DECISIVE = 5.0
# Every row gets this share of the mean information, so that its old value is roughly kept.
_INFORMATION_FLOOR = 0.01


def knot_count(rows: Rows, d: int) -> int:
    """Enough that the penalty, and not the knots, limits the fit."""
    inputs = d + min(len(rows.contrasts), _MOST_CONTRASTS)
    size = _distinct_rows(rows)
    wanted = _KNOTS_AT_400_ROWS * inputs * min((size / 400) ** 0.2, _MOST_GROWTH)
    return int(min(wanted, size / _ROWS_PER_KNOT, _MOST_KNOTS) + 1e-6)


def _distinct_rows(rows: Rows) -> float:
    return rows.size / rows.redundancy


def null_fit(families: tuple[Family, ...], data: Data) -> State:
    """The fit with no index."""
    rows = data.resident
    smooths = []
    for family, target in zip(families, rows.targets, strict=True):
        levels = family.start(target, rows.weights)
        for is_scale, level in zip(family.is_scale, levels, strict=True):
            slopes = np.zeros(len(rows.contrasts) + len(rows.covariates))
            if rows.offset is not None and not is_scale:
                level = level - rows.mean(rows.offset[None]).item() / family.unit
            is_flat = family.name == "continuous" and not is_scale
            coefficients = np.r_[level, slopes]
            smooths.append(Smooth(is_scale, np.zeros((0, 0)), 1.0, coefficients, is_flat=is_flat))
    none = np.zeros((len(rows.z), 0))
    model = Model(families, none, np.zeros((0, len(rows.contrasts))), tuple(smooths), none)
    state = _null_climb(model, data)
    unshrunk = _from_least_squares(model, rows)
    if unshrunk is None:
        return state
    rival = _null_climb(unshrunk, data)
    return rival if rival.log_likelihood > state.log_likelihood + _DECISIVE else state


def _null_climb(model: Model, data: Data) -> State:
    return climb(State.of(model, data), data, _NULL_STEPS, _NULL_TOLERANCE, updates=0)


def _from_least_squares(model: Model, rows: Rows) -> Model | None:
    """Another start with no index, if a group or a covariate seems to have a vast effect.

    From slopes of zero, heavy-tailed errors would take a rare level's rows for outliers.
    """
    design = np.vstack([np.ones(len(rows)), rows.contrasts, rows.covariates])
    root_weights = np.sqrt(rows.weights)
    smooths = list(model.smooths)
    for (family, own), target in zip(model.responses(), rows.targets, strict=True):
        if not isinstance(family, Continuous) or len(design) == 1:
            continue
        values = np.atleast_2d(target)[0]
        if rows.offset is not None:
            values = values - rows.offset / family.unit
        coefficients = np.linalg.lstsq((design * root_weights).T, values * root_weights)[0]
        if np.abs(coefficients[1:]).max() > _VAST_EFFECT:
            location = smooths[own.start]
            smooths[own.start] = replace(location, coefficients=coefficients, is_flat=True)
    return None if smooths == list(model.smooths) else replace(model, smooths=tuple(smooths))


def restart(old: Evaluation, directions: Array, count: int) -> Model:
    """A model with new directions and `count` new knots, whose functions are nearest the old."""
    rows = old.rows
    d = directions.shape[1]
    if d:
        radius = typical_radius(directions.T @ rows.z, rows.weights)
        directions = directions * (np.sqrt(d) / radius)
    inputs = np.vstack([Compression(directions.T @ rows.z, old.model.reach).points, rows.contrasts])
    count = min(count, _MOST_KNOTS_IN_ALL // old.model.n_locations) + len(rows.contrasts)
    knots = inputs[:, spread_points(inputs, rows.weights, count) if d else []].T
    fewer = len(knots) // _LOCATION_KNOTS_PER_SCALE_KNOT + len(inputs)
    bases = {False: height_basis(knots), True: height_basis(knots[:fewer])}
    blanks = []
    for smooth in old.model.smooths:
        basis = bases[smooth.is_scale]
        size = 1 + len(inputs) + len(rows.covariates) + basis.shape[1]
        smoothing = min(smooth.smoothing, _FIRST_SMOOTHING[smooth.is_scale])
        zeros = np.zeros(size)
        blanks.append(Smooth(smooth.is_scale, basis, smoothing, zeros, is_flat=smooth.is_flat))
    blank = replace(old.model, directions=directions, knots=knots, smooths=tuple(blanks))
    return _nearest(Evaluation(blank, rows), old)


def _nearest(blank: Evaluation, old: Evaluation) -> Model:
    """Regress the old functions on the new bases, whose coefficients are all zero."""
    rows = old.rows
    floor = _INFORMATION_FLOOR * rows.mean(old.own_information)
    weights = rows.weights * (old.own_information + floor)
    smooths = []
    for j, (smooth, basis) in enumerate(zip(blank.model.smooths, blank.bases, strict=True)):
        weighted = basis * weights[j]
        inverse = penalised_inverse(weighted @ basis.T, smooth.precisions)
        coefficients = inverse @ (weighted @ (old.eta[j] - blank.eta[j]))
        smooths.append(replace(smooth, coefficients=coefficients))
    return replace(blank.model, smooths=tuple(smooths))


def _axes(at: Evaluation, slopes: Array) -> tuple[Array, Array]:
    """Eigenvalues, and (p, d) orthonormal directions, of the mean outer product of `slopes`."""
    rows = at.rows
    weighted = slopes * (rows.mean(at.own_information)[:, None] * rows.weights)
    outer = (weighted @ slopes.mT).sum(axis=0)
    basis, lengths = np.linalg.qr(at.model.directions)
    values, vectors = np.linalg.eigh(lengths @ outer @ lengths.T)
    return values[::-1], basis @ vectors[:, ::-1]


def principal_directions(at: Evaluation) -> Array:
    """(p, d): an orthonormal basis of the indices, those that move the likelihood most first."""
    return _axes(at, at.slopes)[1]


def _stretched(at: Evaluation) -> Array:
    """The same span, longer along the indices in which the slopes vary most.

    For a stationary Gaussian process, the covariance of the slopes is the inverse squared
    length scale.
    """
    if at.model.d < 2:
        return at.model.directions
    mean_slopes = at.slopes @ at.rows.weights / at.rows.size
    variances, directions = _axes(at, at.slopes - mean_slopes[..., None])
    return directions * np.sqrt(variances / (variances[0] + 1e-300) + _LEAST_VARIATION)


def _design_effects(state: State) -> list[float]:
    """For each spline: its coefficients' variance by cluster, over that by row."""
    at = state.at
    rows = at.rows
    if rows.units is None:
        return [1.0] * len(at.eta)
    steps = state.inverse @ at.chain(at.score)
    by_cluster = np.square(rows.by_unit(steps)).sum(axis=1)
    by_row = np.square(steps) @ (rows.weights**2 / rows.copies)
    effects = []
    for spline in at.model.spline_blocks:
        effects.append(max(by_cluster[spline].sum() / (by_row[spline].sum() + 1e-300), 1.0))
    return effects


def has_curved_predictors(at: Evaluation) -> bool:
    """Whether the directions left out are clearly nonlinear in the indices.

    If they are not, the spline's own error is uncorrelated with them and biases no direction.
    """
    basis = at.bases[0]
    weighted = basis * at.rows.weights
    products = weighted @ at.left_out.T
    explained = np.vdot(products, np.linalg.lstsq(weighted @ basis.T, products)[0])
    return bool(explained > _CURVED * products.size)


def more_knots(state: State) -> int | None:
    """Twice the knots, if they and not the penalty limit a fit, and there is room for more."""
    model = state.model
    df = 1 - state.inverse.diagonal() * model.precisions
    shares = [df[spline].mean() for spline in model.spline_blocks if spline.stop > spline.start]
    by_rows = _distinct_rows(state.at.rows) / _ROWS_PER_DOUBLED_KNOT
    room = min(_MOST_DOUBLED_KNOTS, _MOST_KNOTS_IN_ALL / model.n_locations, by_rows)
    if max(shares, default=0) < _SATURATED or _LEAST_GROWTH * len(model.knots) > room:
        return None
    return int(min(2 * len(model.knots), room))


def retuned(state: State, data: Data, least_knots: int = 0) -> State:
    """Choose the families' shapes, the metric and the knots afresh, on the rows of `data`."""
    if state.at.rows is not data.resident:
        state = State.of(state.model, Data(data.resident, data.columns))
    at = state.at
    families = tuple(
        family.tuned(target, at.eta[own], at.rows.weights) for family, target, own in at.responses()
    )
    model = restart(at, _stretched(at), max(knot_count(at.rows, at.model.d), least_knots))
    pairs = zip(model.smooths, _design_effects(state), strict=True)
    smooths = tuple(replace(smooth, design_effect=effect) for smooth, effect in pairs)
    return State.of(replace(model, families=families, smooths=smooths), data)
