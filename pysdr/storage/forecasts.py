"""A forecast to and from a file. Its keys are the format's own: no renaming may change them."""

from typing import Any

import numpy as np

from ..checks import require
from ..smooth.envelope import Envelope
from ..smooth.forecast import Forecast, Points
from ..smooth.model import Model, Smooth
from ..smooth.outcomes import Blended
from ..smooth.predictors import Coding
from .fields import Fields, Writer
from .outcomes import outcome_from_data, outcome_to_data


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
        outcome_to_data(outcome, plain) | {"functions": plain(own)}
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


def _smooth(saved: Fields, linear: int, knots: int) -> Smooth:
    basis = saved.array("height_basis", None, None)
    require(len(basis) <= knots, "a function has too many knots")
    coefficients = saved.array("coefficients", linear + basis.shape[1])
    return Smooth(saved.value("is_scale", bool), basis, coefficients)


def _envelope(saved: Fields, functions: int, inputs: int) -> Envelope | None:
    if not saved.has("envelope"):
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
    reach = saved.value("reach", float)
    require(reach > 0, "the reach is out of range")
    linear = 2 * d + groups + covariates
    smooths = [_smooth(one, linear, len(knots)) for one in saved.parts("functions")]
    responses = saved.parts("responses")
    outcomes = tuple(map(outcome_from_data, responses))
    families = tuple(outcome.family for outcome in outcomes)
    errors = saved.array("coefficient_errors", None, None)
    ends = np.cumsum([len(one.coefficients) for one in smooths])
    fitted = sum(len(family.is_scale) for family in families)
    require(errors.shape[1] in (*ends[fitted - 1 : fitted], *ends[-1:]), "a function has no errors")
    forecast = Forecast(
        coding=Coding(centres[0], root, groups, centres[1], scale),
        model=Model(families, directions, knots, tuple(smooths), directions[:, :0], reach),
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
        wanted = family.is_scale + (False,) * isinstance(forecast.outcomes[response], Blended)
        found = tuple(forecast.model.smooths[j].is_scale for j in forecast.functions[response])
        require(found == wanted, "a response has the wrong functions")
        with np.errstate(all="ignore"):
            band = forecast.band(centre, 1.0, response)
        require(not np.isnan(band).any(), "it predicts no number")
