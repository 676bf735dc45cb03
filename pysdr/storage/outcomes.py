"""The distribution of one response to and from a file. Its keys are the format's own."""

from typing import Any

import numpy as np

from ..checks import require
from ..numerics.arrays import Array
from ..smooth.cells import Cells
from ..smooth.errors import Logistic
from ..smooth.families import Binary, Categorical, Count, Multinomial
from ..smooth.ordered import Exposure, Ordered, Ordinal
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
        "typical_leverage": plain(outcome.typical_leverage),
        "residuals": plain(outcome.residuals.values),
        "residual_masses": plain(outcome.residuals.masses),
    }
    if isinstance(outcome, Survival):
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
    require(kind == "transformed", f"there is no kind {kind!r}")
    family = _transformed(saved)
    leverage = saved.number("typical_leverage", -1e-300, 1 + 1e-9)
    values = saved.sorted("residuals")
    masses = saved.array("residual_masses", len(values))
    require(masses.min() >= 0 and np.isclose(masses.sum(), 1), "the masses do not sum to 1")
    residuals = Residuals(values, masses)
    if family.survival:
        follow_up = saved.value("follow_up", float)
        require(follow_up > 0, "the follow-up is out of range")
        return Survival(family, residuals, follow_up, typical_leverage=leverage)
    if "least_squares_share" not in saved.data:
        return Numeric(family, residuals, typical_leverage=leverage)
    share = saved.number("least_squares_share", -1e-300, 1)
    mean_error = saved.number("error_mean")
    inflation = saved.number("inflation", 0)
    return Blended(family, residuals, share, mean_error, inflation, typical_leverage=leverage)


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
        least_scale=saved.number("least_scale", -1e-300),
    )
