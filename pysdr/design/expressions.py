"""Evaluate the factors of a formula on clean columns."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True, eq=False)
class Value:
    """A factor's value: numeric `columns` by suffix, or `levels` and how to code them.

    `kind` is that of a bare column; None means that an expression made the value.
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
        variable = variables[factor.label]
        return replace(_value(variable, response), kind=variable.kind)
    inputs = [variables[name] for name in factor.variables]
    columns = {
        f"_{i}_": pd.Series(one.values, dtype=None if one.is_factor else float, copy=True)
        for i, one in enumerate(inputs)
    }
    try:
        with np.errstate(all="ignore"):
            result = stateful_eval(factor.code, {**scope, **columns}, None, state, None)
            return _interpret(result, factor.label, len(inputs[0].values), response)
    except SDRError:
        raise
    except Exception as error:
        texts = [name for name in factor.variables if variables[name].is_factor]
        hint = f" Column {texts[0]!r} is not numeric: convert it first." if texts else ""
        raise SDRError(f"{factor.label} cannot be evaluated: {error}.{hint}") from error


def _value(variable: Variable, response: bool) -> Value:
    if variable.is_factor or (response and variable.kind == "true or false"):
        return Value(levels=variable.as_factor())
    return Value({"": variable.values})


def _interpret(result: Any, label: str, n: int, response: bool) -> Value:
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, Coded):
        levels = read(pd.Series(result.values), label).as_factor()
        if result.levels is not None:
            levels = levels.set_categories(result.levels)
        return Value(levels=levels, contrasts=result.contrasts)
    if np.ndim(result) == 2:
        result = {str(j + 1): column for j, column in enumerate(np.asarray(result).T)}
    parts = result if isinstance(result, dict) else {"": result}
    if any(np.shape(part) != (n,) for part in parts.values()):
        raise SDRError(f"{label} does not give one value for each row. Use it inside a term.")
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
    """Whether rows evaluated alone keep their values, as they would not in x - x.mean()."""
    key = value.matrix()[:, 0] if value.levels is None else value.levels.codes
    for row in {int(key.argmin()), int(key.argmax())}:
        alone = {name: variables[name].take(slice(row, row + 1)) for name in factor.variables}
        try:
            single = evaluate(
                factor, alone, scope, copy.deepcopy(state), response=value.levels is not None
            )
        except SDRError:
            return False
        if value.levels is not None:
            if single.levels is None or single.levels[0] != value.levels[row]:
                return False
        elif single.columns.keys() != value.columns.keys() or not all(
            abs(single.columns[name][0] - column[row]) <= 1e-9 * np.abs(column).max()
            for name, column in value.columns.items()
        ):
            return False
    return True
