"""Which plot draws what of a fit. Importing this imports matplotlib."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import checks
from ..display import diagnostic_plots, fitted_plots, plots
from ..display.canvas import Canvas
from ..errors import SDRError, Unavailable
from ..methods.protocols import lacks
from ..model import reduction
from ..model.fit import Fit
from ..model.loadings import Loadings
from ..numerics.linalg import leading
from . import curves, effect_curves
from .scene import Scene
from .summary import detail_frame, largest, standardised


@dataclass(frozen=True, eq=False)
class Request:
    """`level` is None if no intervals are wanted."""

    loadings: Loadings
    level: float | None
    terms: str | Iterable[str] | None

    @property
    def fit(self) -> Fit:
        return self.loadings.fit

    @property
    def scene(self) -> Scene:
        return Scene(self.fit, self.level)


def draw(kind: str, request: Request, ax: Any, color: Any) -> Figure:
    checks.choice("kind", kind, [*_KINDS, *_BY_DETAIL])
    if request.terms is not None and kind != "effects":
        raise SDRError(f"terms= is for plot('effects'), not plot({kind!r}).")
    canvas = Canvas(ax, color)
    fit = request.fit
    needs_direction = not fit.d and kind in ("summary", "pairs", "loadings", *_BY_DETAIL)
    if needs_direction:
        # A direction picked out of noise has no valid interval.
        request = replace(request, loadings=Loadings(Fit(fit.model, 1, fit.seed)), level=None)
    if kind in _BY_DETAIL and kind not in request.fit.estimate.details:
        raise lacks(
            fit.model.method,
            f"plot {kind!r} here",
            "'criterion' and 'clusters' are for the cluster methods, and 'auc' for alpha='auto'.",
        )
    (_KINDS | _BY_DETAIL)[kind](canvas, request)
    if needs_direction:
        canvas.note("d = 0: this is the leading direction, which may be noise.")
    return canvas.figure


def _summary(canvas: Canvas, request: Request) -> None:
    scene = request.scene
    if scene.is_survival:
        fitted_plots.survival(canvas, curves.survival(scene))
        canvas.note(scene.sampling_note)
    elif scene.is_nominal and request.fit.d > 1:
        _surface(canvas, request)
    else:
        panels, note = curves.sections(scene)
        # Several responses have a row each.
        d = request.fit.d
        columns = d if len(panels) > d else fitted_plots.panels_across(d)
        fitted_plots.curves(canvas, panels, request.level, columns)
        canvas.note(note)


def _surface(canvas: Canvas, request: Request) -> None:
    if request.fit.d < 2:
        raise Unavailable(
            f"A surface needs two directions, but d = {request.fit.d}. Use plot(), or fit with d=2."
        )
    panels, note = curves.surfaces(request.scene)
    fitted_plots.surfaces(canvas, panels)
    canvas.note(note)


def _residuals(canvas: Canvas, request: Request) -> None:
    panels, note = curves.residuals(request.scene)
    fitted_plots.residuals(canvas, panels, request.level)
    canvas.note(note)


def _effects(canvas: Canvas, request: Request) -> None:
    panels, note = effect_curves.panels(request.fit, request.level, request.terms)
    # Rows of four, unless rows of three leave fewer gaps.
    columns = 3 if len(panels) in (5, 6, 9) else 4
    fitted_plots.curves(canvas, panels, request.level, columns)
    canvas.note(note)


def _loadings(canvas: Canvas, request: Request) -> None:
    fit = request.fit
    if request.level is None or not fit.model.has_analysis:
        plots.loadings(canvas, standardised(fit))
        return
    shown = largest(fit, plots.MOST_LOADINGS)
    table = request.loadings.parameters.table(request.level, True, shown).reindex(fit.loading_index)
    by_loading = {name: values.to_numpy().reshape(fit.d, -1).T for name, values in table.items()}
    bounds = np.array([by_loading["lower"], by_loading["upper"]])
    note = f"Bars are {100 * request.level:g}% confidence intervals"
    note += "." if fit.index_fit else " for the index model's loadings, which are the ticks."
    plots.loadings(canvas, standardised(fit), bounds, note, by_loading.get("refined"))


def _pairs(canvas: Canvas, request: Request) -> None:
    plots.pairs(canvas, _points(request.fit))


def _points(fit: Fit) -> plots.Points:
    """The rows, coloured by the first categorical response, or else by their groups."""
    rows = fit.model.source.resident
    design = fit.model.design
    responses = reduction.responses(fit)
    codes = rows.groups
    title = design.group_name or "group"
    labels = design.group_levels
    classes = responses.select_dtypes("category")
    if classes.shape[1]:
        first = classes.iloc[:, 0]
        codes = first.cat.codes.to_numpy()
        title = str(first.name)
        labels = first.cat.categories
    weights = None if rows.weights is None else rows.relative_weights
    return plots.Points(reduction.reduce(fit), responses, weights, codes, title, labels)


def _scree(canvas: Canvas, request: Request) -> None:
    fit = request.fit
    if fit.estimate.eigenvalues is None:
        raise lacks(fit.model.method, "eigenvalues", "Use plot('loadings').")
    plots.scree(canvas, fit.estimate.eigenvalues, fit.d)


def _auc(canvas: Canvas, request: Request) -> None:
    fit = request.fit
    detail = fit.estimate.details["auc"]
    assert detail.samples is not None
    diagnostic_plots.auc(canvas, detail_frame(fit, detail), detail.samples)


def _criterion(canvas: Canvas, request: Request) -> None:
    fit = request.fit
    diagnostic_plots.criterion(canvas, detail_frame(fit, fit.estimate.details["criterion"]))


def _clusters(canvas: Canvas, request: Request) -> None:
    """More than two predictors are shown by their two leading principal components."""
    fit = request.fit
    sample = reduction.in_memory(fit)
    if sample.p > 2:
        mean, sd = sample.location
        correlation = sample.standard.covariance / np.outer(sd, sd)
        components = leading(correlation)[1][:, :2] / sd[:, None]
        plane = pd.DataFrame(
            reduction.project(sample.columns, mean, components, len(sample)),
            columns=[f"Principal component {j} of the predictors" for j in (1, 2)],
        )
    else:
        plane = pd.DataFrame(sample.x, columns=fit.model.names)
    index = reduction.reduce(fit)["Dir1"].to_numpy()
    y = pd.Series(sample.y[:, 0], name=reduction.responses(fit).columns[0])
    codes = reduction.by_row(fit, fit.estimate.by_row["cluster"]) - 1
    diagnostic_plots.clusters(canvas, plane, index, y, codes, sample.weights)


_KINDS: dict[str, Callable[[Canvas, Request], None]] = {
    "summary": _summary,
    "residuals": _residuals,
    "effects": _effects,
    "surface": _surface,
    "pairs": _pairs,
    "scree": _scree,
    "loadings": _loadings,
}
# The plots that a fit has if it has the detail of the same name.
_BY_DETAIL = {"criterion": _criterion, "clusters": _clusters, "auc": _auc}
