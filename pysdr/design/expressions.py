"""Evaluate the factors of a formula on clean columns."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.utils.stateful_transforms import stateful_eval

from ..errors import SDRError
from ..numerics.arrays import Array
from .formula import Factor
from .functions import Coded
from .variables import Kind, Variable, read

State = dict[str, Any]

# Text must not pose as categories, or whatever is made of it would count as a declared factor.
_DTYPES: dict[Kind, Any] = {"text": object, "categories": None}


@dataclass(frozen=True, eq=False)
class Value:
    """A factor's value: numeric `columns` by suffix, or `levels` and how to code them.

    `kind` is None for a basis, and for a factor that the formula declares to be one.
    """

    columns: dict[str, Array] = field(default_factory=dict)
    levels: pd.Categorical | None = None
    contrasts: Any = None
    kind: Kind | None = None

    def matrix(self) -> Array:
        return np.column_stack(list(self.columns.values()))


def evaluate(
    factor: Factor,
    variables: Mapping[str, Variable],
    scope: Mapping[str, Any],
    state: State,
    *,
    response: bool = False,
) -> Value:
    """An empty `state` is filled with what transforms learn, and a filled one is replayed."""
    if factor.code is None:
        return _value(variables[factor.label], response)
    inputs = [variables[name] for name in factor.variables]
    columns = {
        f"_{i}_": pd.Series(one.values, dtype=_DTYPES.get(one.kind, float), copy=True)
        for i, one in enumerate(inputs)
    }
    try:
        with np.errstate(all="ignore"):
            result = stateful_eval(factor.code, {**scope, **columns}, None, state, None)
            return _interpret(result, factor.label, len(inputs[0].values), response)
    except Exception as error:
        texts = [name for name in factor.variables if variables[name].is_factor]
        hint = f" Column {texts[0]!r} is not numeric: convert it first." if texts else ""
        cause = str(error).rstrip(".")
        raise SDRError(f"{factor.label} cannot be evaluated: {cause}.{hint}") from error


def _value(variable: Variable, response: bool) -> Value:
    if variable.is_factor or (response and variable.kind == "true or false"):
        return Value(levels=variable.as_factor(), kind=variable.kind)
    return Value({"": variable.values}, kind=variable.kind)


def _interpret(result: Any, label: str, n: int, response: bool) -> Value:
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, Coded):
        variable = read(pd.Series(result.values), label)
        if not variable.is_factor and (np.abs(variable.values) >= 2**53).any():
            raise ValueError("its codes are too long to tell apart, so use astype('category')")
        levels = variable.as_factor()
        if result.levels is not None:
            levels = levels.set_categories(result.levels)
        return Value(levels=levels, contrasts=result.contrasts)
    if np.ndim(result) == 2:
        result = {str(j + 1): column for j, column in enumerate(np.asarray(result).T)}
    parts = result if isinstance(result, dict) else {"": result}
    if any(np.shape(part) != (n,) for part in parts.values()):
        raise ValueError("it does not give one value for each row")
    if isinstance(result, dict):
        return Value({f"[{key}]": np.asarray(part, float) for key, part in parts.items()})
    return _value(read(pd.Series(result), label), response)


def check_finite(factor: Factor, value: Value, index: pd.Index) -> None:
    """Refuse a result that is infinite or undefined in a row whose inputs are all there."""
    if value.levels is not None:
        bad, what = value.levels.codes < 0, "is outside its levels"
    else:
        bad, what = ~np.isfinite(value.matrix()).all(axis=1), "is infinite or undefined"
    if bad.any():
        cause = " (as log(0) and log(-1) are)" if "log" in (factor.code or "") else ""
        raise SDRError(
            f"{factor.label} {what}{cause} in {bad.sum():,} of {len(bad):,} rows, first in row "
            f"{index[bad].tolist()[0]!r}. Correct those rows, set them to NaN, or change the term."
        )


def is_rowwise(
    factor: Factor,
    value: Value,
    variables: Mapping[str, Variable],
    scope: Mapping[str, Any],
    state: State,
) -> bool:
    """Whether rows evaluated apart keep their values, as they would not in x - x.mean()."""
    slack = {name: 1e-9 * np.ptp(column) for name, column in value.columns.items()}
    for rows in _probes(value, [variables[name] for name in factor.variables]):
        apart = {name: variables[name].take(rows) for name in factor.variables}
        try:
            part = evaluate(
                factor, apart, scope, copy.deepcopy(state), response=value.levels is not None
            )
        except SDRError:
            return False
        if value.levels is not None:
            if part.levels is None or list(part.levels) != list(value.levels[rows]):
                return False
        elif part.columns.keys() != value.columns.keys() or not all(
            np.allclose(part.columns[name], column[rows], rtol=1e-14, atol=slack[name])
            for name, column in value.columns.items()
        ):
            return False
    return True


def _probes(value: Value, inputs: list[Variable]) -> Iterator[Array]:
    """Sets of rows whose summaries are far from those of all the rows."""
    key = next(iter(value.columns.values())) if value.levels is None else value.levels.codes
    yield from np.array([[key.argmin()], [key.argmax()]])
    count = min(len(key) // 3, 200)
    for one in inputs if count else ():
        order = np.argpartition(one.values.codes if one.is_factor else one.values, [count, -count])
        yield from (order[:count], order[-count:])
