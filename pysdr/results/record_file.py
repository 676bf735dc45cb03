"""How a `Record` lies in the file. The keys are the format's own: no renaming may change them."""

from typing import Any

import numpy as np
import pandas as pd

from ..checks import require
from ..design.plain import NotPlain
from ..design.recipe import Recipe
from ..design.saving import recipe_from_data, recipe_to_data
from ..display.text import Page, Table
from ..errors import SDRError
from ..model.loadings import DirectionErrors
from ..model.prediction import Predictor
from ..model.reduction import Reducer
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS
from ..smooth.forecast import Forecast
from ..smooth.outcomes import Classes
from ..storage import archive
from ..storage.fields import Fields, Writer
from ..storage.forecasts import forecast_from_data, forecast_to_data
from .effects import Effects
from .record import Record

_CRITERIA = ("llf", "effective_df", "aic", "bic")


def write(record: Record, path: Any) -> None:
    recipe, arrays = recipe_to_data(record.reducer.recipe)
    plain = Writer(arrays)
    details = [Table(name, frame) for name, frame in record.details.items()]
    errors = record.direction_errors
    effects = record.marginal_effects
    data = {
        "method": record.method,
        "family": record.family,
        "nobs": record.nobs,
        "formula": recipe,
        "columns_used": plain(record.reducer.active),
        "centre": plain(record.reducer.centre),
        "directions": plain(record.reducer.directions),
        "standardised_directions": plain(record.standardised),
        "eigenvalues": plain(record.eigenvalues),
        "set_aside": record.set_aside,
        "prediction": _prediction_data(record, plain),
        "summary": record.summary_page.to_data(),
        "details": Page("", tables=details).to_data(),
        "parameters": {
            "directions": record.table.index.get_level_values(0).tolist(),
            "columns": record.table.index.get_level_values(1).tolist(),
            "table": plain(record.table[COLUMNS].to_numpy(float)),
            "standardised_bounds": plain(record.standardised_bounds),
            "direction_errors": errors and _errors_data(errors, plain),
            "covariate_dfs": plain(record.covariate_dfs),
            "caveats": record.caveats,
        },
        "criteria": plain(np.array([record.criteria[name] for name in _CRITERIA])),
        "rsquared": plain(record.r_squared),
        "effects": effects and _effects_page(effects).to_data(),
        "effect_summaries": effects and plain(effects._summaries),
        "selection_notes": record.selection_notes,
        "refusals": record.refusals,
    }
    archive.write(path, data, arrays)


def _errors_data(errors: DirectionErrors, plain: Writer) -> dict[str, Any]:
    return {
        "sd": plain(errors.sd),
        "nearest": plain(errors.nearest),
        "errors": plain(errors.errors),
        "pvalues": plain(errors.pvalues),
    }


def _prediction_data(record: Record, plain: Writer) -> dict[str, Any]:
    predictor = record.predictor
    reference = record.reference_forecast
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


def read(path: Any, functions: Any) -> Record:
    data, arrays = archive.read(path)
    with archive.reading(path):
        recipe = recipe_from_data(data["formula"], arrays, functions)
        return _record(Fields(data, arrays), recipe)


def _effects_page(found: Effects) -> Page:
    return Page("", found.facts, [Table("", found.table)], found.notes)


def _effects(saved: Fields) -> Effects:
    page = Page.from_data(saved.data["effects"])
    table = page.tables[0].frame[COLUMNS].astype(float)
    summaries = None
    if saved.data.get("effect_summaries") is not None:
        summaries = saved.array("effect_summaries", None, len(table), finite=False)
        require(len(summaries) in (3, 4), "the effects have the wrong parts")
    return Effects(table, dict(page.facts), tuple(page.notes), summaries)


def _record(saved: Fields, recipe: Recipe) -> Record:
    active = saved.positions("columns_used", len(recipe.layout.columns))
    directions = saved.array("directions", len(active), None)
    p, d = directions.shape
    require(d <= p, "there are too many directions")
    centre = saved.array("centre", p if d else 0)
    predictor, reference = _predictor(saved.part("prediction"), recipe, active)
    parameters = saved.part("parameters")
    labels = [parameters.texts("directions"), parameters.texts("columns")]
    index = pd.MultiIndex.from_arrays(labels, names=["direction", "column"])
    require(len(index) >= p * d, "some loadings are missing")

    def optional(part: Fields, key: str, *shape: int | None) -> Array | None:
        return part.array(key, *shape, finite=False) if part.has(key) else None

    criteria = saved.array("criteria", len(_CRITERIA), finite=False).tolist()
    return Record(
        method=saved.text("method"),
        family=saved.text("family"),
        nobs=saved.count("nobs"),
        reducer=Reducer(recipe, active, centre, directions, [f"Dir{j + 1}" for j in range(d)]),
        predictor=predictor,
        reference_forecast=reference,
        columns=[recipe.layout.columns[j].name for j in active],
        standardised=saved.array("standardised_directions", p, d),
        eigenvalues=optional(saved, "eigenvalues", None),
        set_aside=saved.named_texts("set_aside"),
        details={one.title: one.frame for one in Page.from_data(saved.data["details"]).tables},
        summary_page=Page.from_data(saved.data["summary"]),
        table=pd.DataFrame(optional(parameters, "table", len(index), len(COLUMNS)), index, COLUMNS),
        standardised_bounds=optional(parameters, "standardised_bounds", len(index), 2),
        direction_errors=_direction_errors(parameters, directions, predictor.n_units),
        covariate_dfs=_covariate_dfs(parameters, len(index) - p * d, predictor.n_units),
        caveats=parameters.texts("caveats"),
        criteria=dict(zip(_CRITERIA, criteria, strict=True)),
        r_squared=optional(saved, "rsquared", len(predictor.names)),
        marginal_effects=_effects(saved) if saved.has("effects") else None,
        selection_notes=saved.texts("selection_notes"),
        refusals=saved.named_texts("refusals"),
    )


def _covariate_dfs(parameters: Fields, count: int, units: int) -> Array:
    """In version 1 they all have those of the units."""
    if "covariate_dfs" not in parameters.data:
        return np.full(count, max(units - 1, 1))
    return parameters.array("covariate_dfs", count, finite=False)


def _direction_errors(parameters: Fields, directions: Array, units: int) -> DirectionErrors | None:
    if parameters.data.get("direction_errors") is None:
        return None
    saved = parameters.part("direction_errors")
    p, d = directions.shape
    sd = saved.array("sd", p)
    nearest = saved.array("nearest", p, d)
    errors = saved.array("errors", None, p, d)
    return DirectionErrors(directions, sd, nearest, errors, saved.array("pvalues", p, d), units)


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
