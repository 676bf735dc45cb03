"""A file of format version 1, migrated so that it gives the tables and predictions that it had.

Its intervals followed rules of their own: they reach zero wherever a term's test is not
significant, and hold the method's own estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..checks import require
from ..errors import Unavailable
from ..estimates import NEEDS_ROWS, Estimates
from ..inference.loadings import profile_bounds, widening
from ..model.fit import unit
from ..model.parameters import LoadingErrors, labelled
from ..model.prediction import Predictor
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS, critical_value
from ..parts import Part
from ..smooth.forecast import Points
from ..smooth.ordered import LEAST_SCALE
from ..smooth.outcomes import Transformed
from .fields import Fields, Writer
from .pages import page_from_data

_LEVEL = 0.95
_BOUNDS = ["lower", "upper"]
_ONE_LEVEL = (
    "This file holds these intervals only at the 95% level, so another level needs the fitted "
    "rows. Fit the data again with sdr(), and save that."
)


def migrated(saved: Fields, read: Callable[[Fields], Estimates]) -> Estimates:
    """`read` takes the fields of version 2. The tables, which those cannot hold, are put back."""
    found = read(_upgraded(saved))
    predictor = found.predictor.value
    own = _Predictor(*(getattr(predictor, one.name) for one in fields(Predictor)))
    parameters = _parameters(saved, found.reducer.directions, predictor.n_units)
    found = replace(found, parameters=parameters, predictor=Part.known(own))
    if not saved.has("effects"):
        return found
    return replace(found, effects=Part.known(_effects(saved, predictor.n_units)))


def _upgraded(saved: Fields) -> Fields:
    plain = Writer(dict(saved.arrays))
    prediction = saved.part("prediction")
    keys = [key for key in ("forecast", "reference") if prediction.has(key)]
    forecasts = {key: _forecast(prediction.part(key), plain) for key in keys}
    parameters = {
        "are_the_index_models": True,
        "covariates": [],
        "covariate_summaries": plain(np.zeros((3, 0))),
        "caveats": saved.data["parameters"]["caveats"],
    }
    changed = {
        "prediction": {**prediction.data, **forecasts},
        "parameters": parameters,
        "refusals": saved.named_texts("refusals")
        | dict.fromkeys(["loading_errors", "effects"], NEEDS_ROWS),
    }
    return Fields({**saved.data, **changed}, plain.arrays)


def _forecast(saved: Fields, plain: Writer) -> dict[str, Any]:
    """A function has the same slopes beyond the reach as within it."""
    d = saved.array("directions", None, None).shape[1]
    functions = []
    columns: list[int] = []
    start = 0
    for function in saved.parts("functions"):
        coefficients = function.array("coefficients", None)
        repeated = np.r_[: 1 + d, 1 : len(coefficients)]
        functions.append({**function.data, "coefficients": plain(coefficients[repeated])})
        columns += list(start + repeated)
        start += len(coefficients)
    errors = saved.array("coefficient_errors", None, None)
    changed = {
        "functions": functions,
        "coefficient_errors": plain(errors[:, [j for j in columns if j < errors.shape[1]]]),
        "responses": [_response(one, plain) for one in saved.parts("responses")],
    }
    return {"reach": plain(np.inf), "envelope": None, **saved.data, **changed}


def _response(saved: Fields, plain: Writer) -> dict[str, Any]:
    """Its transformations are linear, and all but a survival time have a least-squares mean."""
    kind = saved.text("kind")
    if kind not in ("continuous", "censored", "survival"):
        return {"least_scale": 0.0, **saved.data}
    bounds = np.array([0.0 if kind == "survival" else -np.inf, np.inf])
    if kind == "censored":
        bounds = saved.array("bounds", 2, finite=False)
    centre = saved.number("centre")
    changed = {
        "kind": "transformed",
        "family": "continuous" if kind == "continuous" else "censored",
        "survival": kind == "survival",
        "nodes": plain(np.array([centre, centre + saved.number("spread", 0)])),
        "heights": plain(np.array([0.0, 1.0])),
        "bounds": plain(bounds),
        "tied_values": plain(np.zeros(0)),
        "cells": plain(np.zeros((2, 0))),
        "piles": plain(np.zeros(0)),
        "has_no_other_values": False,
        "exposure": None,
        "typical_leverage": 0.0,
        "follow_up": plain(np.inf),
    }
    if kind != "survival":
        efficiency = saved.number("efficiency", -1e-300, 1)
        changed |= {"least_squares_share": efficiency**0.5, "inflation": 2 - efficiency}
        if np.isfinite(bounds[1]):
            mean = saved.array("residuals", None) @ saved.array("residual_masses", None)
            changed["error_mean"] = float(mean)
    return {"least_scale": LEAST_SCALE, **saved.data, **changed}


def _holding(bounds: Array, *values: Array) -> Array:
    return np.array(
        [np.minimum.reduce([bounds[0], *values]), np.maximum.reduce([bounds[1], *values])]
    )


class _Predictor(Predictor):
    def _observation_bounds(self, points: Points, level: float, response: int) -> Array:
        outcome = self.forecast.outcomes[response]
        quantiles = partial(outcome.quantiles, levels=0.5 + np.array([-level, level]) / 2)
        bounds = self.forecast.apply(quantiles, points, response)
        if not isinstance(outcome, Transformed):
            return bounds
        return _holding(bounds, *self.forecast.band(points, self._critical(level), response))

    def _mean_bounds(self, points: Points, level: float, response: int) -> Array:
        bounds = super()._mean_bounds(points, level, response)
        return _holding(bounds, self.forecast.expected(points, response))


def _is_saved(level: float) -> bool:
    """1 - alpha need not be the saved level to the last bit."""
    return bool(np.isclose(level, _LEVEL, rtol=1e-12))


@dataclass(frozen=True, eq=False)
class _Parameters:
    """`saved` is the table at 95%. Other levels need the `errors`, which a file may lack."""

    saved: pd.DataFrame
    standardised_bounds: Part[Array]
    directions: Array
    errors: LoadingErrors | None
    pvalues: Array | None
    units: int

    @property
    def has_errors(self) -> bool:
        return self.standardised_bounds.refusal is None

    def estimates(self) -> pd.Series:
        return self.saved["estimate"].copy()

    def table(self, level: float, standardised: bool = False) -> pd.DataFrame:
        """Only its bounds are ever standardised."""
        scaled = self.standardised_bounds.value
        table = self.saved.copy()
        if _is_saved(level):
            table[_BOUNDS] = scaled if standardised else table[_BOUNDS]
            return table
        margins = critical_value(self.units, level) * table["std_error"].to_numpy()
        bounds = table["estimate"].to_numpy() + np.array([-margins, margins])
        if count := self.directions.size:
            bounds[:, :count] = self._loading_bounds(level, standardised).mT.reshape(2, count)
        table[_BOUNDS] = bounds.T
        return table

    def _loading_bounds(self, level: float, standardised: bool) -> Array:
        """(2, p, d)"""
        if self.errors is None or self.pvalues is None:
            raise Unavailable(_ONE_LEVEL)
        centre, errors, _ = self.errors.scaled(standardised)
        critical = critical_value(self.units, level)
        each = []
        for own, own_errors in zip(centre.T, errors.transpose(2, 0, 1), strict=True):
            radii = np.full((2, len(own)), critical * widening(own_errors))
            each.append(profile_bounds(own, own_errors, radii, None))
        lower, upper = np.stack(each, axis=-1)
        significant = self.pvalues <= 1 - level
        wald_end = np.abs(centre) - critical * np.linalg.norm(errors, axis=0)
        lower = np.where(significant & (centre > 0) & (lower <= 0), wald_end, lower)
        upper = np.where(significant & (centre < 0) & (upper >= 0), -wald_end, upper)
        estimate = unit(self.directions * (self.errors.sd[:, None] if standardised else 1.0))
        return _holding(np.array([lower, upper]), estimate, np.where(significant, estimate, 0))


def _parameters(saved: Fields, directions: Array, units: int) -> _Parameters:
    own = saved.part("parameters")
    index = labelled(own.texts("directions"), own.texts("columns"))
    require(len(index) >= directions.size, "some loadings are missing")
    table = pd.DataFrame(own.array("table", len(index), len(COLUMNS), finite=False), index, COLUMNS)
    scaled = own.optional("standardised_bounds", len(index), 2)
    refusal = saved.named_texts("refusals").get("errors", NEEDS_ROWS)
    bounds = Part.refused(refusal) if scaled is None else Part.known(scaled)
    if own.data.get("direction_errors") is None:
        return _Parameters(table, bounds, directions, None, None, units)
    own = own.part("direction_errors")
    p, d = directions.shape
    nearest = own.array("nearest", p, d)
    dfs = np.full((p, d), units - 1)
    errors = LoadingErrors(own.array("sd", p), nearest, own.array("errors", None, p, d), dfs)
    return _Parameters(table, bounds, directions, errors, own.array("pvalues", p, d), units)


@dataclass(frozen=True, eq=False)
class _Effects:
    """`summaries` holds each one's estimate, the index model's, its error and its term's test."""

    saved: pd.DataFrame
    summaries: Array | None
    units: int
    facts: dict[str, str]
    notes: tuple[str, ...]

    def table(self, level: float) -> pd.DataFrame:
        table = self.saved.copy()
        if _is_saved(level):
            return table
        if self.summaries is None:
            raise Unavailable(_ONE_LEVEL)
        estimate, centre, std_error, _ = self.summaries
        margin = critical_value(self.units, level) * std_error
        held = np.where(table["pvalue"] > 1 - level, 0, estimate)
        table[_BOUNDS] = _holding(centre + np.array([-margin, margin]), estimate, held).T
        return table


def _effects(saved: Fields, units: int) -> _Effects:
    page = page_from_data(saved.data["effects"])
    table = page.tables[0].frame[COLUMNS].astype(float)
    summaries = None
    if "effect_summaries" in saved.data:
        summaries = saved.optional("effect_summaries", 4, len(table))
    return _Effects(table, summaries, units, dict(page.facts), tuple(page.notes))
