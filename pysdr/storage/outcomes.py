"""The distribution of one response to and from a file. Its keys are the format's own."""

from typing import Any

import numpy as np

from ..checks import require
from ..numerics.arrays import Array
from ..smooth.cells import Cells
from ..smooth.errors import Logistic
from ..smooth.families import Binary, Categorical, Count, Multinomial
from ..smooth.ordered import LEAST_SCALE, Exposure, Ordered, Ordinal
from ..smooth.outcomes import Blended, Classes, Counts, Numeric, Outcome, Survival, Transformed
from ..smooth.residuals import Residuals
from ..smooth.transformation import Transformation
from .fields import Fields, Writer

_CATEGORICAL: dict[type, str] = {Binary: "binary", Multinomial: "multinomial", Ordinal: "ordinal"}


def outcome_to_data(outcome: Outcome, plain: Writer) -> dict[str, Any]:
    if isinstance(outcome, Counts):
        return {"kind": "count", "size": plain(outcome.family.size)}
    if isinstance(outcome, Classes):
        classes = outcome.family
        data = {"values": plain(classes.values), "cuts": plain(classes.cuts)}
        if isinstance(classes, Ordinal):
            data["thresholds"] = plain(classes.thresholds)
            data["least_scale"] = plain(classes.least_scale)
        return {"kind": _CATEGORICAL[type(classes)], **data}
    assert isinstance(outcome, Transformed)
    family = outcome.family
    cells = family.cells
    data = {
        "kind": "transformed",
        "family": family.name,
        "survival": family.survival,
        "nodes": plain(family.transformation.nodes),
        "heights": plain(family.transformation.heights),
        "spread": plain(family.spread),
        "least_scale": plain(family.least_scale),
        "bounds": plain(np.array(cells.bounds, float)),
        "tied_values": plain(cells.values),
        "cells": plain(np.array([cells.lower, cells.upper])),
        "piles": plain(np.flatnonzero(cells.is_pile)),
        "has_no_other_values": bool(cells.is_complete),
        "exposure": family.exposure and plain(np.r_[*family.exposure]),
        "residuals": plain(outcome.residuals.values),
        "residual_masses": plain(outcome.residuals.masses),
    }
    if isinstance(outcome, Survival) and np.isfinite(outcome.follow_up):
        data["follow_up"] = plain(outcome.follow_up)
    if isinstance(outcome, Blended):
        data["least_squares_share"] = plain(outcome.share)
        data["error_mean"] = plain(outcome.mean_error)
        data["inflation"] = plain(outcome.inflation)
    return data


def outcome_from_data(saved: Fields) -> Transformed | Counts | Classes:
    kind = saved.text("kind")
    if kind == "count":
        return Counts(Count(saved.number("size", 0)))
    if kind in _CATEGORICAL.values():
        return Classes(_classes(saved, kind))
    family = _transformed(saved) if kind == "transformed" else _of_version_1(saved, kind)
    values = saved.sorted("residuals")
    masses = saved.array("residual_masses", len(values))
    require(masses.min() >= 0 and np.isclose(masses.sum(), 1), "the masses do not sum to 1")
    residuals = Residuals(values, masses)
    if family.survival:
        follow_up = saved.number("follow_up", 0) if "follow_up" in saved.data else np.inf
        return Survival(family, residuals, follow_up)
    if "least_squares_share" in saved.data:
        share = saved.number("least_squares_share", -1e-300, 1)
        inflation = saved.number("inflation", 0)
        return Blended(family, residuals, share, saved.number("error_mean"), inflation)
    if kind == "transformed":
        return Numeric(family, residuals)
    efficiency = saved.number("efficiency", -1e-300, 1)
    has_ceiling = np.isfinite(family.cells.bounds[1])
    mean_error = residuals.mean if has_ceiling else saved.number("error_mean")
    return Blended(family, residuals, np.sqrt(efficiency), mean_error, 2 - efficiency)


def _least_scale(saved: Fields, otherwise: float) -> float:
    return saved.number("least_scale", -1e-300) if "least_scale" in saved.data else otherwise


def _bounds(saved: Fields) -> tuple[float, float]:
    floor, ceiling = saved.array("bounds", 2, finite=False).tolist()
    require(floor < ceiling, "the floor is not below the ceiling")
    return floor, ceiling


def _through(nodes: Array, heights: Array) -> Transformation:
    rises = len(nodes) > 1 and np.diff(nodes).min() > 0 and np.diff(heights).min() >= 0
    require(rises, "the transformation does not rise")
    return Transformation.through(nodes, heights)


def _transformed(saved: Fields) -> Ordered:
    nodes = saved.sorted("nodes")
    values = saved.array("tied_values", None)
    lower, upper = saved.array("cells", 2, len(values), finite=False)
    require(((lower <= values) & (values <= upper)).all(), "a value lies outside its cell")
    is_pile = np.isin(np.arange(len(values)), saved.array("piles", None))
    is_complete = saved.value("has_no_other_values", bool)
    exposure = None
    if saved.data["exposure"] is not None:
        typical, *slopes = saved.array("exposure", 3)
        exposure = Exposure(typical, np.array(slopes))
    return Ordered(
        kind=saved.text("family"),
        cells=Cells(values, lower, upper, is_pile, _bounds(saved), is_complete),
        transformation=_through(nodes, saved.sorted("heights", len(nodes))),
        spread=saved.number("spread", 0),
        survival=saved.value("survival", bool),
        exposure=exposure,
        least_scale=saved.number("least_scale", -1e-300),
    )


def _of_version_1(saved: Fields, kind: str) -> Ordered:
    """Its transformations are linear."""
    require(kind in ("continuous", "censored", "survival"), f"there is no kind {kind!r}")
    bounds = {"continuous": (-np.inf, np.inf), "survival": (0.0, np.inf)}
    spread = saved.number("spread", 0)
    return Ordered(
        kind="continuous" if kind == "continuous" else "censored",
        cells=Cells.within(*bounds[kind] if kind in bounds else _bounds(saved)),
        transformation=Transformation.linear(saved.number("centre"), spread),
        spread=spread,
        survival=kind == "survival",
        least_scale=_least_scale(saved, LEAST_SCALE),
    )


def _classes(saved: Fields, kind: str) -> Categorical:
    values = saved.sorted("values")
    cuts = saved.sorted("cuts", len(values) - 1)
    if kind != "ordinal":
        require(kind == "multinomial" or len(values) == 2, "there are not two classes")
        return (Binary if kind == "binary" else Multinomial)(values, cuts)
    cells = Cells.of_classes(len(values))
    return Ordinal(
        values,
        cuts,
        kind=kind,
        cells=cells,
        transformation=_through(cells.upper[:-1], saved.sorted("thresholds", len(cuts))),
        errors=Logistic(),
        least_scale=_least_scale(saved, 0.0),
    )
