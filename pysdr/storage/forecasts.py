"""A forecast to and from a file. Its keys are the format's own: no renaming may change them."""

from typing import Any

import numpy as np

from ..checks import require
from ..smooth.envelope import Envelope
from ..smooth.errors import Errors
from ..smooth.families import (
    LEAST_SCALE,
    Binary,
    Categorical,
    Censored,
    Continuous,
    Count,
    Family,
    Multinomial,
    Ordinal,
)
from ..smooth.forecast import Forecast, Points
from ..smooth.ladder import Coding
from ..smooth.model import Model, Smooth
from ..smooth.outcomes import Classes, Counts, Numeric, Outcome, Survival
from ..smooth.residuals import Residuals
from .fields import Fields, Writer

_CATEGORICAL: dict[type, str] = {Binary: "binary", Multinomial: "multinomial", Ordinal: "ordinal"}


def forecast_to_data(forecast: Forecast, plain: Writer) -> dict[str, Any]:
    coding = forecast.coding
    model = forecast.model
    functions = [
        {
            "is_scale": bool(smooth.is_scale),
            "height_basis": plain(smooth.height_basis),
            "coefficients": plain(smooth.coefficients),
        }
        for smooth in model.smooths
    ]
    responses = [
        _outcome_to_data(outcome, plain) | {"functions": plain(own)}
        for outcome, own in zip(forecast.outcomes, forecast.functions, strict=True)
    ]
    return {
        "centre": plain(coding.centre),
        "whitening": plain(coding.root),
        "directions": plain(model.directions),
        "covariate_centre": plain(coding.covariate_centre),
        "covariate_scale": plain(coding.covariate_scale),
        "knots": plain(model.knots),
        "reach": plain(model.reach),
        "functions": functions,
        "responses": responses,
        "index_low": plain(forecast.low[:, 0]),
        "index_high": plain(forecast.high[:, 0]),
        "function_range": plain(forecast.scale_range[..., 0]),
        "coefficient_errors": plain(forecast.coefficient_errors),
        "direction_errors": plain(forecast.direction_errors),
        "envelope": forecast.envelope and _envelope_to_data(forecast.envelope, plain),
    }


def _envelope_to_data(envelope: Envelope, plain: Writer) -> dict[str, Any]:
    return {
        "trends": plain(envelope.trends),
        "trend_range": plain(envelope.trend_range[..., 0]),
        "value_range": plain(envelope.value_range[..., 0]),
    }


def _outcome_to_data(outcome: Outcome, plain: Writer) -> dict[str, Any]:
    if isinstance(outcome, Counts):
        return {"kind": "count", "size": plain(outcome.family.size)}
    if isinstance(outcome, Classes):
        classes = outcome.family
        data = {"values": plain(classes.values), "cuts": plain(classes.cuts)}
        if isinstance(classes, Ordinal):
            data["thresholds"] = plain(classes.thresholds)
            data["least_scale"] = plain(classes.least_scale)
        return {"kind": _CATEGORICAL[type(classes)], **data}
    assert isinstance(outcome, Numeric | Survival)
    family = outcome.family
    data = {
        "kind": "survival" if isinstance(outcome, Survival) else "continuous",
        "centre": plain(family.centre),
        "spread": plain(family.spread),
        "error_df": plain(family.errors.df),
        "outlier_share": plain(family.errors.outliers),
        "least_scale": plain(family.least_scale),
        "residuals": plain(outcome.residuals.values),
        "residual_masses": plain(outcome.residuals.masses),
    }
    if isinstance(outcome, Numeric):
        data |= {"error_mean": plain(outcome.shift), "efficiency": plain(outcome.efficiency)}
        if isinstance(family, Censored):
            data |= {"kind": "censored", "bounds": plain(np.array(outcome.bounds))}
    return data


def _least_scale(saved: Fields, otherwise: float) -> float:
    return saved.number("least_scale", -1e-300) if "least_scale" in saved.data else otherwise


def _continuous(saved: Fields) -> tuple[float, float, Errors, float]:
    errors = Errors(saved.number("error_df", 0), saved.number("outlier_share", -1e-300, 1))
    least_scale = _least_scale(saved, LEAST_SCALE)
    return saved.number("centre"), saved.number("spread", 0), errors, least_scale


def _residuals(saved: Fields) -> Residuals:
    values = saved.sorted("residuals")
    masses = saved.array("residual_masses", len(values))
    require(masses.min() >= 0 and np.isclose(masses.sum(), 1), "the masses do not sum to 1")
    return Residuals(values, masses)


def _classes(saved: Fields, kind: str) -> Categorical:
    values = saved.sorted("values")
    cuts = saved.sorted("cuts", len(values) - 1)
    if kind == "ordinal":
        thresholds = saved.sorted("thresholds", len(cuts))
        return Ordinal(values, cuts, thresholds, _least_scale(saved, 0.0))
    require(kind == "multinomial" or len(values) == 2, "there are not two classes")
    return (Binary if kind == "binary" else Multinomial)(values, cuts)


def _outcome(saved: Fields) -> Numeric | Survival | Counts | Classes:
    kind = saved.text("kind")
    if kind == "count":
        return Counts(Count(saved.number("size", 0)))
    if kind in _CATEGORICAL.values():
        return Classes(_classes(saved, kind))
    if kind == "survival":
        return Survival(Censored(*_continuous(saved), survival=True), _residuals(saved))
    require(kind in ("continuous", "censored"), f"there is no kind {kind!r}")
    family = Continuous(*_continuous(saved))
    if kind == "censored":
        floor, ceiling = saved.array("bounds", 2, finite=False).tolist()
        require(floor < ceiling, "the floor is not below the ceiling")
        family = Censored(*_continuous(saved), floor=floor, ceiling=ceiling)
    efficiency = saved.number("efficiency", -1e-300, 1)
    return Numeric(family, _residuals(saved), saved.number("error_mean"), efficiency)


def _smooth(saved: Fields, linear: int, knots: int) -> Smooth:
    basis = saved.array("height_basis", None, None)
    require(len(basis) <= knots, "a function has too many knots")
    coefficients = saved.array("coefficients", linear + basis.shape[1])
    # The smoothing has done its work, and is not kept.
    return Smooth(saved.value("is_scale", bool), basis, np.nan, coefficients)


def _envelope(saved: Fields, functions: int, inputs: int) -> Envelope | None:
    if saved.data.get("envelope") is None:
        return None
    saved = saved.part("envelope")
    return Envelope(
        trends=saved.array("trends", functions, inputs),
        trend_range=saved.array("trend_range", 2, functions)[..., None],
        value_range=saved.array("value_range", 2, functions)[..., None],
    )


def forecast_from_data(saved: Fields, columns: int, covariates: int, groups: int) -> Forecast:
    """For so many predictor columns, covariate columns and groups."""
    root = saved.array("whitening", columns, None)
    directions = saved.array("directions", root.shape[1], None)
    d = directions.shape[1]
    require(d <= columns, "there are too many directions")
    scale = saved.array("covariate_scale", covariates)
    require((scale > 0).all(), "a covariate has no scale")
    centres = saved.array("centre", columns), saved.array("covariate_centre", covariates)
    knots = saved.array("knots", None, d + groups - 1)
    reach = saved.number("reach", 0) if "reach" in saved.data else np.inf
    linear = d + groups + covariates
    smooths = tuple(_smooth(one, linear, len(knots)) for one in saved.parts("functions"))
    responses = saved.parts("responses")
    outcomes = tuple(map(_outcome, responses))
    families: tuple[Family, ...] = tuple(outcome.family for outcome in outcomes)
    fitted = smooths[: sum(len(family.is_scale) for family in families)]
    errors = saved.array("coefficient_errors", None, sum(len(one.coefficients) for one in fitted))
    forecast = Forecast(
        coding=Coding(centres[0], root, groups, centres[1], scale),
        model=Model(families, directions, knots, smooths, directions[:, :0], reach),
        outcomes=outcomes,
        functions=tuple(one.positions("functions", len(smooths)) for one in responses),
        low=saved.array("index_low", d)[:, None],
        high=saved.array("index_high", d)[:, None],
        scale_range=saved.array("function_range", 2, len(smooths))[..., None],
        coefficient_errors=errors,
        direction_errors=saved.array("direction_errors", len(errors), *directions.shape),
        envelope=_envelope(saved, len(smooths), knots.shape[1]),
    )
    _check(forecast)
    return forecast


def _check(forecast: Forecast) -> None:
    """So that damage shows on loading, and not on use."""
    coding = forecast.coding
    centre = Points(coding.centre[None], np.zeros(1, int), coding.covariate_centre[None])
    for response, family in enumerate(forecast.model.families):
        wanted = family.is_scale + (False,) * isinstance(forecast.outcomes[response], Numeric)
        found = tuple(forecast.model.smooths[j].is_scale for j in forecast.functions[response])
        require(found == wanted, "a response has the wrong functions")
        with np.errstate(all="ignore"):
            band = forecast.band(centre, 1.0, response)
        require(not np.isnan(band).any(), "it predicts no number")
