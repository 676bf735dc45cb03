"""From a design and a method to a fit: the first one, or a changed one."""

import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from .. import checks, methods
from ..design.design import Design
from ..design.request import PER_ROW
from ..errors import SDRError, SDRWarning
from ..methods.protocols import Method
from .fit import Fit, Model

_DESIGN_ARGUMENTS = ["covariates", "transform", "missing", *PER_ROW]
ARGUMENTS = ["method", "d", "rng", *_DESIGN_ARGUMENTS]


def is_count(slices: Any) -> bool:
    """A count is an option of the method, where labels belong to the rows."""
    return np.isscalar(slices) and not isinstance(slices, str)


def first_fit(design: Design, method: Method, d: int | None, seed: int) -> Fit:
    model = _model(design, method)
    with design.losses.blamed():
        return Fit(model, d, seed)


def _model(design: Design, method: Method) -> Model:
    """If gaps have left too few rows, that is the cause to name, and no penalty is the remedy."""
    losses = design.losses
    if losses.heavy and not method.penalised and design.sample.n <= design.sample.p + 1:
        raise SDRError(
            f"{losses.cause} The {losses.left:,} rows that are left are too few for "
            f"{design.sample.p:,} predictor columns."
        )
    with losses.blamed():
        model = Model.of(design, method)
        if not model.source.p:
            terms = checks.listing(term.label for term in design.formula.terms)
            raise SDRError(
                "Every predictor is constant in the rows used, or within groups: "
                f"{terms}. Give one that varies."
            )
    return model


def warn(fit: Fit) -> None:
    """Of what the fit did without or doubts, at the line that called this function's caller."""
    model = fit.model
    if model.design.losses.heavy:
        warnings.warn(model.design.losses.cause, SDRWarning, stacklevel=3)
    if aside := model.set_aside:
        named = checks.listing(f"{name} ({cause})" for name, cause in aside.items())
        warnings.warn(f"These predictors were set aside: {named}.", SDRWarning, stacklevel=3)
    if fit.index_fit:
        for note in (*model.code_notes, *fit.estimate.notes):
            warnings.warn(note, SDRWarning, stacklevel=3)


def _own_options(method: Method) -> dict[str, Any]:
    """The options that are not at their defaults, with those of any method that it wraps."""
    found: dict[str, Any] = {}
    for field in fields(method):
        value = getattr(method, field.name)
        if isinstance(value, Method):
            found |= _own_options(value)
        elif np.ndim(value) or value != field.default:
            found[field.name] = value
    return found


def updated(fit: Fit, text: str | None, caller: Mapping[str, Any], given: dict[str, Any]) -> Fit:
    """The fit of a changed formula or arguments. An option lapses with a method that lacks it."""
    if "data" in given:
        raise SDRError("update() keeps the data. Call sdr() for others, or give subset=.")
    old = fit.model
    name = checks.choice("method", given.pop("method", old.method.name), methods.METHODS)
    d = given.pop("d", fit.given_d)
    seed = checks.seed(given.pop("rng", fit.seed))
    takes = {field.name for field in fields(methods.METHODS[name])}
    options = {key: value for key, value in _own_options(old.method).items() if key in takes}
    changes = {key: given.pop(key) for key in _DESIGN_ARGUMENTS if key in given}
    if "slices" in changes:
        options.pop("slices", None)
        if changes["slices"] is not None:
            count = is_count(changes["slices"])
            options["slices"] = changes.pop("slices") if count else None
    if "slices" in old.design.request.per_row and (options.get("slices") or "slices" not in takes):
        changes.setdefault("slices", None)
    parsed = old.design.parse(text, caller, changes.get("covariates", "."))
    if parsed.outcomes != old.design.formula.outcomes:
        options.pop("family", None)
    method = methods.configure(name, options | given, ARGUMENTS)
    design = old.design.updated(text, caller, **changes)
    d = None if d is None else checks.integer("d", d, 0)
    if design.formula.terms:
        new = first_fit(design, method, d, seed)
    else:
        new = Fit(Model.of(design, method), None, seed)
    return new.chosen_by(fit.terms_chosen_by)
