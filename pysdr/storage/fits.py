"""A fit's estimates to and from a file. Its keys are the format's own, and never renamed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import require
from ..design.recipe import Recipe
from ..display.page import Page, Table
from ..errors import SDRError
from ..estimates import EffectEstimates, Estimates
from ..model.parameters import Covariates, LoadingErrors, Parameters
from ..model.prediction import Predictor
from ..model.reduction import Reducer
from ..numerics.arrays import Array
from ..parts import Part
from ..smooth.forecast import Forecast
from ..smooth.outcomes import Classes
from . import archive, version_1
from .fields import Fields, Writer
from .forecasts import forecast_from_data, forecast_to_data
from .pages import page_from_data, page_to_data
from .plain import NotPlain
from .recipes import recipe_from_data, recipe_to_data

_CRITERIA = ("llf", "effective_df", "aic", "bic")
_SUMMARIES = ["estimate", "std_error", "df"]


def write(estimates: Estimates, path: Any) -> None:
    archive.write(path, estimates.as_read or _contents(estimates))


def _contents(estimates: Estimates) -> archive.Contents:
    reducer = estimates.reducer
    parameters = estimates.parameters
    assert isinstance(parameters, Parameters)
    recipe, arrays = recipe_to_data(reducer.recipe)
    plain = Writer(arrays)
    refusable: dict[str, Part[Any]] = {
        "reference": estimates.reference,
        "rsquared": estimates.r_squared,
        "loading_errors": parameters.loading_errors,
    }
    refusals = {key: reason for key, part in refusable.items() if (reason := part.refusal)}
    found = {key: None if key in refusals else part.value for key, part in refusable.items()}
    reference, errors = found["reference"], found["loading_errors"]
    covariates = parameters.covariates.value
    details = [Table(name, frame) for name, frame in estimates.details.value.items()]
    data = {
        "method": estimates.method,
        "family": estimates.family.value,
        "nobs": estimates.nobs,
        "formula": recipe,
        "columns_used": plain(reducer.active),
        "centre": plain(reducer.centre),
        "directions": plain(reducer.directions),
        "standardised_directions": plain(estimates.standardised),
        "eigenvalues": plain(estimates.eigenvalues),
        "set_aside": estimates.set_aside,
        "prediction": _prediction_data(estimates.predictor.value, reference, plain),
        "summary": page_to_data(estimates.summary.value),
        "details": page_to_data(Page("", tables=details)),
        "parameters": {
            "are_the_index_models": parameters.are_the_model_s,
            "loading_errors": errors and {key: plain(one) for key, one in errors._asdict().items()},
            "covariates": covariates.labels,
            "covariate_summaries": plain(covariates.summaries),
            "caveats": estimates.caveats,
        },
        "criteria": plain(np.array([estimates.criteria.value[name] for name in _CRITERIA])),
        "rsquared": plain(found["rsquared"]),
        "effects": _effects_data(estimates),
        "selection_notes": estimates.selection_notes,
        "refusals": refusals,
    }
    return archive.Contents(data, arrays)


def _effects_data(estimates: Estimates) -> dict[str, Any]:
    effects = estimates.effects.value
    assert isinstance(effects, EffectEstimates)
    table = Table("", pd.DataFrame(effects.summaries.T, effects.index, _SUMMARIES))
    return page_to_data(Page("", effects.facts, [table], effects.notes))


def _prediction_data(
    predictor: Predictor, reference: Forecast | None, plain: Writer
) -> dict[str, Any]:
    try:
        groups = plain(predictor.groups)
    except NotPlain as error:
        raise SDRError(f"group cannot be saved: {error}. Use text or numbers.") from error
    return {
        "groups": groups,
        "group_column": predictor.group_name,
        "units": int(predictor.n_units),
        "forecast": forecast_to_data(predictor.forecast, plain),
        "reference": reference and forecast_to_data(reference, plain),
    }


def read(path: Any, functions: Any) -> Estimates:
    contents = archive.read(path)
    with archive.reading(path):
        saved = Fields(contents.data, contents.arrays)
        recipe = recipe_from_data(saved.data["formula"], saved.arrays, functions)
        if contents.version == 1:
            found = version_1.migrated(saved, lambda upgraded: _estimates(upgraded, recipe))
        else:
            found = _estimates(saved, recipe)
        return replace(found, as_read=contents)


def _estimates(saved: Fields, recipe: Recipe) -> Estimates:
    active = saved.positions("columns_used", len(recipe.layout.columns))
    directions = saved.array("directions", len(active), None)
    p, d = directions.shape
    require(d <= p, "there are too many directions")
    centre = saved.array("centre", p if d else 0)
    columns = [recipe.layout.columns[j].name for j in active]
    predictor, reference = _predictor(saved.part("prediction"), recipe, active)
    refusals = saved.named_texts("refusals")

    def part[T](key: str, read: Callable[[], T]) -> Part[T]:
        return Part.refused(refusals[key]) if key in refusals else Part.known(read())

    own = saved.part("parameters")
    labels = own.texts("covariates")
    covariates = Covariates(labels, own.array("covariate_summaries", 3, len(labels), finite=False))
    errors = part("loading_errors", lambda: _loading_errors(own.part("loading_errors"), p, d))
    are_the_model_s = own.value("are_the_index_models", bool)
    criteria = saved.array("criteria", len(_CRITERIA), finite=False).tolist()
    details = page_from_data(saved.data["details"]).tables
    return Estimates(
        method=saved.text("method"),
        nobs=saved.count("nobs"),
        reducer=Reducer(recipe, active, centre, directions, [f"Dir{j + 1}" for j in range(d)]),
        columns=columns,
        standardised=saved.array("standardised_directions", p, d),
        eigenvalues=saved.optional("eigenvalues", None),
        set_aside=saved.named_texts("set_aside"),
        selection_notes=saved.texts("selection_notes"),
        caveats=own.texts("caveats"),
        parameters=Parameters(columns, directions, are_the_model_s, errors, Part.known(covariates)),
        family=Part.known(saved.text("family")),
        details=Part.known({one.title: one.frame for one in details}),
        predictor=Part.known(predictor),
        reference=part("reference", lambda: reference),
        criteria=Part.known(dict(zip(_CRITERIA, criteria, strict=True))),
        r_squared=part(
            "rsquared", lambda: saved.array("rsquared", len(predictor.names), finite=False)
        ),
        effects=part("effects", lambda: _effects(page_from_data(saved.data["effects"]))),
        summary=Part.known(page_from_data(saved.data["summary"])),
    )


def _loading_errors(saved: Fields, p: int, d: int) -> LoadingErrors:
    return LoadingErrors(
        sd=saved.array("sd", p),
        nearest=saved.array("nearest", p, d),
        errors=saved.array("errors", None, p, d),
        dfs=saved.array("dfs", p, d),
    )


def _effects(page: Page) -> EffectEstimates:
    frame = page.tables[0].frame
    summaries = frame[_SUMMARIES].to_numpy(float).T
    return EffectEstimates(frame.index, summaries, dict(page.facts), tuple(page.notes))


def _predictor(saved: Fields, recipe: Recipe, active: Array) -> tuple[Predictor, Forecast | None]:
    """With the index model's forecast, if the predictor's own is not that."""
    groups = saved.value("groups", pd.Index | None)
    require(groups is None or (len(groups) and groups.is_unique), "the groups are not distinct")
    sizes = len(active), len(recipe.covariate_layout.columns), 1 if groups is None else len(groups)
    responses = recipe.formula.responses
    levels = [recipe.levels.get(factor) for factor in responses]

    def forecast(key: str) -> Forecast:
        found = forecast_from_data(saved.part(key), *sizes)
        for outcome, own in zip(found.outcomes, levels, strict=True):
            count = len(outcome.family.values) if isinstance(outcome, Classes) else None
            require(own is None or len(own) == count, "a response has the wrong classes")
        return found

    predictor = Predictor(
        recipe=recipe,
        active=active,
        forecast=forecast("forecast"),
        names=[factor.label for factor in responses],
        levels=levels,
        groups=groups,
        group_name=saved.value("group_column", str | None),
        n_units=saved.count("units"),
    )
    return predictor, forecast("reference") if saved.has("reference") else None
