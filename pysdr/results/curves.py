"""From a fit to the curves, surfaces and residuals that are drawn of it."""

from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtri
lazy from matplotlib.path import Path
lazy from scipy.spatial import ConvexHull

from ..display.drawing import extent
from ..display.panels import (
    QUARTILES,
    RUG_MARKS,
    Curve,
    CurvePanel,
    Dots,
    Key,
    ResidualPanel,
    SurfacePanel,
    SurvivalPanel,
)
from ..model import ranks
from ..numerics import empirical
from ..numerics.arrays import Array, spaced
from ..sample.needs import Needs
from ..smooth.forecast import Points
from ..smooth.outcomes import Counts, Survival
from .scene import Response, Scene

# These change only the pictures, and were chosen by looking at them.
# Along a curve, and along each side of a surface: enough that no corner shows.
_CURVE_POINTS = 120
_SURFACE_POINTS = 110
# Each group has a curve of its own while there is a marker for it.
_MOST_GROUPS = 7
# A share or a quartile rests on at least this many rows, and a survival curve on this many events.
_LEAST_ROWS = 20
_LEAST_EVENTS = 15
_MOST_STRATA = 12
# More steps of a survival curve, or points of a normal plot, would share pixels.
_MOST_STEPS = 2_000
# Keeps the log odds finite where classes are separated.
_LEAST_CHANCE = 1e-9
# Ratings move by up to this share of the gap between two of them.
_JITTER = 0.15
# A surface runs a little past the rows' hull, which is stroked this wide in standard deviations.
_HULL_MARGIN = 0.2
_PLACES = {
    2: ("Half", ["lower", "upper"]),
    3: ("Third", ["lowest", "middle", "highest"]),
    4: ("Quarter", ["lowest", "second", "third", "highest"]),
}


def sections(scene: Scene) -> tuple[list[CurvePanel], str]:
    """Each response against each index, and the note that goes with them."""
    fit = scene.fit
    holds_group = not all(_parts_groups(scene, one) for one in scene.responses)
    held = scene.held(1, holds_group)
    if not held:
        # Rows that need no residual are cheap enough to draw them all.
        scene = replace(scene, most_rows=fit.model.design.n_rows)
    panels = [_section(scene, one, j) for one in scene.responses for j in range(fit.d)]
    note = scene.sampling_note
    if held:
        note += f"{held}Points are partial residuals. "
    if scene.level is not None and not (fit.index_fit and fit.model.has_analysis):
        note += "The confidence band takes the directions as known."
    return panels, note


def _parts_groups(scene: Scene, response: Response) -> bool:
    """Whether each group has a curve of its own."""
    return 1 < scene.fit.model.source.n_groups <= _MOST_GROUPS and not response.has_many_curves


def _section(scene: Scene, response: Response, j: int) -> CurvePanel:
    rows = scene.rows
    design = scene.fit.model.design
    t = scene.indices[:, j]
    groups = rows.groups if _parts_groups(scene, response) else None
    key = response.key if response.has_many_curves else Key()
    parts = {scene.usual_group: np.arange(len(t))}
    if groups is not None and design.group_levels is not None:
        key = Key(design.group_name or "group", list(design.group_levels))
        parts = {code: np.flatnonzero(groups == code) for code in range(len(key.labels))}
    curves = []
    for code, own in parts.items():
        grid = np.linspace(*extent(t[own] if len(own) else t), _CURVE_POINTS)
        curves += _curves(scene, response, grid, scene.at({j: grid}, code))

    panel = CurvePanel(f"Dir{j + 1}", response.label, curves, key)
    etas = None
    if scene.held(1, groups is None):
        held = scene.at({j: t}, scene.usual_group if groups is None else groups)
        etas = scene.own_eta[response.position], scene.eta(held, response)
    y = rows.y[:, response.position]
    if response.levels is None:
        return _with_dots(scene, response, panel, Dots(t, y, rows.weights, groups), etas)
    members = np.arange(len(response.levels))[:, None] == response.codes(y)
    values = 1.0 * members[0 if response.has_many_curves else 1 :]
    if etas is not None:
        values += response.fitted(etas[1]) - response.fitted(etas[0])
    shares = [_shares(t[own], x[own], rows.counts[own]) for own in parts.values() for x in values]
    return replace(panel, shares=shares, rug=t[spaced(len(t), RUG_MARKS)])


def _with_dots(
    scene: Scene,
    response: Response,
    panel: CurvePanel,
    dots: Dots,
    etas: tuple[Array, Array] | None,
) -> CurvePanel:
    """Rows are moved from the first of the `etas` to the second. Ratings are jittered."""
    outcome = response.outcome
    rng = scene.rng()
    y = dots.y
    if etas is not None:
        panel = replace(panel, observed=dots)
        y = ranks.moved(outcome, etas[0], y, etas[1], rng)
    if outcome.values is not None:
        y = y + _JITTER * np.diff(outcome.values).min() * rng.uniform(-1, 1, len(y))
    return replace(panel, dots=replace(dots, y=y))


def _curves(scene: Scene, response: Response, grid: Array, points: Points) -> list[Curve]:
    forecast = scene.forecast
    position = response.position
    fitted = forecast.apply(response.fitted, points, position)
    if scene.level is None:
        return [Curve(grid, one) for one in fitted]
    if response.levels is None:
        prediction = forecast.for_new_rows(points, scene.level, position)
        return [Curve(grid, fitted[0], forecast.band(points, scene.critical, position), prediction)]

    def log_odds(eta: Array) -> Array:
        return logit(np.clip(response.fitted(eta), _LEAST_CHANCE, 1 - _LEAST_CHANCE))

    centre = forecast.apply(log_odds, points, position)
    margin = scene.critical * forecast.standard_errors(log_odds, points, position)
    bands = expit(np.stack([centre - margin, centre + margin], axis=1))
    return [Curve(grid, *pair) for pair in zip(fitted, bands, strict=True)]


def _neighbours(x: Array, weights: Array) -> list[Array]:
    count = int(np.clip(len(x) // _LEAST_ROWS, 2, _MOST_STRATA))
    return empirical.strata(x, weights, count) if len(x) else []


def _shares(t: Array, values: Array, weights: Array) -> Dots:
    strata = _neighbours(t, weights)
    x = np.array([np.average(t[i], weights=weights[i]) for i in strata])
    y = np.array([np.average(values[i], weights=weights[i]) for i in strata])
    return Dots(x, np.clip(y, 0, 1))


def survival(scene: Scene) -> list[SurvivalPanel]:
    """For each index, the rows in up to four strata of it."""
    rows = scene.rows
    (response,) = scene.responses
    outcome = response.outcome
    events = rows.events
    assert isinstance(outcome, Survival)
    assert events is not None
    times = rows.y[:, 0]
    weights = rows.counts
    count = int(np.clip(rows.frequencies @ events // _LEAST_EVENTS, 2, max(_PLACES)))
    panels = []
    for j, t in enumerate(scene.indices.T):
        strata = empirical.strata(t, weights, count)
        # Ties can leave fewer strata, of unequal size.
        part, places = _PLACES[count] if len(strata) == count else ("Range", [])
        observed = []
        censored = []
        fitted = []
        labels = []
        for place, own in enumerate(strata):
            steps, chances = empirical.kaplan_meier(times[own], events[own], weights[own])
            kept = np.unique(np.r_[0, spaced(len(steps), _MOST_STEPS), len(steps) - 1])
            observed.append(Curve(steps[kept], chances[kept]))
            lost = times[own][events[own] == 0]
            censored.append(Dots(lost, chances[np.searchsorted(steps, lost, "right") - 1]))
            grid = np.linspace(0, steps[-1], _CURVE_POINTS)
            each = outcome.survival(scene.own_eta[0][:, own], grid)
            fitted.append(Curve(grid, each @ weights[own] / weights[own].sum()))
            span = f"{t[own].min():.3g} to {t[own].max():.3g}"
            name = places[place] if places else span
            labels.append(f"{name} (n = {rows.frequencies[own].sum():,.0f})")
        panels.append(
            SurvivalPanel(
                f"{part} of Dir{j + 1}", response.name, labels, observed, censored, fitted
            )
        )
    return panels


def surfaces(scene: Scene) -> tuple[list[SurfacePanel], str]:
    """Each response over the first two indices, within the convex hull of the rows."""
    rows = scene.rows
    plane = scene.indices[:, :2]
    x = np.linspace(*extent(plane[:, 0]), _SURFACE_POINTS)
    y = np.linspace(*extent(plane[:, 1]), _SURFACE_POINTS)
    across, up = (one.ravel() for one in np.meshgrid(x, y))
    sd = plane.std(axis=0) + 1e-300
    scaled = plane / sd
    # "QJ" joggles rows that lie on a line, which would have no hull.
    corners = scaled[ConvexHull(scaled, qhull_options="QJ").vertices]
    inside = Path(corners).contains_points(np.c_[across, up] / sd, radius=_HULL_MARGIN)
    points = scene.at({0: across, 1: up}, scene.usual_group)
    panels = []
    note = scene.sampling_note + scene.held(2, True)
    for response in scene.responses:
        fitted = scene.forecast.apply(response.fitted, points, response.position)
        is_map = response.has_many_curves
        heights = np.where(inside, fitted.argmax(axis=0) if is_map else fitted[0], np.nan)
        codes = response.codes(rows.y[:, response.position]) if is_map else None
        dots = Dots(plane[:, 0], plane[:, 1], rows.weights, codes)
        key = response.key if is_map else None
        panels.append(SurfacePanel(response.label, x, y, heights.reshape(len(y), -1), dots, key))
    if any(one.key for one in panels):
        note += "Shading shows the likeliest class."
    return panels, note


def residuals(scene: Scene) -> tuple[list[ResidualPanel], str]:
    rows = scene.rows
    weights = rows.counts
    panels = []
    is_randomised = False
    for response, eta in zip(scene.responses, scene.own_eta, strict=True):
        outcome = response.outcome
        y = rows.y[:, response.position]
        found = ranks.quantile_residuals(outcome, eta, y, rows.events, scene.rng())
        fitted = response.fitted(eta)[0]
        label = f"Fitted {response.label}"
        if response.has_many_curves:
            label = f"Fitted P({response.name} = {response.key.labels[0]})"
        elif isinstance(outcome, Counts):
            fitted = np.log(fitted)
            label = f"Log of fitted {response.name}"
        strata = _neighbours(fitted, weights)
        middles = np.array([empirical.quantiles(fitted[i], weights[i], [0.5])[0] for i in strata])
        heights = [empirical.quantiles(found[i], weights[i], list(QUARTILES)) for i in strata]
        quartiles = [Curve(middles, one) for one in np.transpose(heights)]
        dots = Dots(fitted, found, rows.weights)
        panels.append(ResidualPanel(response.name, label, dots, quartiles, _normal(scene, found)))
        lowest, highest = ranks.rank_range(outcome, eta, y, rows.events)
        is_randomised |= bool((lowest < highest).any())
    note = "Solid lines are the residuals' quartiles, and dotted lines the model's. "
    if is_randomised:
        note += "Those of discrete or censored values are randomised."
    return panels, scene.sampling_note + note


def _normal(scene: Scene, residuals: Array) -> Curve:
    """Sorted residuals against normal scores: all those in the tails, and some of the rest."""
    rows = scene.rows
    order = np.argsort(residuals)
    weights = rows.relative_weights[order]
    n = weights.sum()
    middle = np.cumsum(weights) - weights / 2
    scores = ndtri(middle / n)
    kept = np.arange(len(order))
    if len(order) > _MOST_STEPS:
        even_scores = np.linspace(scores[0], scores[-1], _MOST_STEPS)
        kept = np.unique(np.searchsorted(scores[:-1], even_scores))
    band = None
    # The order statistics of uniform ranks are beta, but only for independent, unweighted rows.
    is_plain = rows.weights is None and Needs.CLUSTERS not in rows.needs
    if scene.level is not None and is_plain:
        tails = 0.5 + np.array([[-0.5], [0.5]]) * scene.level
        band = ndtri(betaincinv(kept + 1, n - kept, tails))
    return Curve(scores[kept], residuals[order][kept], band)
