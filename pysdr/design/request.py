"""The arguments of sdr() that say which rows are used, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype
from pandas.api.typing import Expression as ColumnExpression

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from .expressions import Expression, Value
from .formula import Factor, parse_expression, scope_of
from .frames import Frame, as_series, is_dask, tidy
from .syntax import Names
from .table import Table
from .transforms import TRANSFORMS
from .variables import Variable, check_spelling, read

PER_ROW = ("weights", "sampling_weights", "cluster", "strata", "time", "group", "slices", "subset")


@dataclass(frozen=True, eq=False)
class Condition:
    """A `subset` given as text."""

    factor: Factor
    borrowed: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Request:
    """`per_row` holds, for each argument given, a column's name or our own copy of its values."""

    per_row: Mapping[str, Any] = field(default_factory=dict)
    transform: str | None = None
    missing: str = "drop"

    def changed(self, names: Names, **options: Any) -> Request:
        """With some of `PER_ROW`, `transform` and `missing` set; None takes one away."""
        transform = options.pop("transform", self.transform)
        if transform is not None:
            checks.choice("transform", transform, TRANSFORMS)
        missing = checks.choice("missing", options.pop("missing", self.missing), ("drop", "raise"))
        per_row = dict(self.per_row)
        for key, value in options.items():
            per_row.pop(checks.choice("option", key, PER_ROW), None)
            if key == "subset" and isinstance(value, str):
                is_column = tidy(value) in names.columns
                factor = (
                    Factor.of_column(tidy(value)) if is_column else parse_expression(value, names)
                )
                per_row[key] = Condition(factor, names.borrowed)
            elif value is not None:
                per_row[key] = _copied(key, value)
        if "weights" in per_row and "sampling_weights" in per_row:
            raise SDRError(
                "Give weights= or sampling_weights=, not both. Use weights= if a row stands for "
                "several observations, and sampling_weights= for a survey."
            )
        if "strata" in per_row and "time" in per_row:
            raise SDRError(
                "Give strata= or time=, not both. For a survey that follows people over time, give "
                "strata= with cluster=."
            )
        return replace(self, per_row=per_row, transform=transform, missing=missing)

    def reserved(self, frame: Frame) -> list[str]:
        """The columns that `.` leaves out. A Series made from a column merely bears its name."""
        names = []
        for value in self.per_row.values():
            if isinstance(value, Condition) and value.factor.code is None:
                names.append(value.factor.label)
            elif isinstance(value, str):
                names.append(tidy(value))
            elif isinstance(value, pd.Series | _Positional) and _is_column(value, frame):
                names.append(tidy(value.name))
        return names

    def name_of(self, key: str) -> str | None:
        value = self.per_row.get(key)
        return value if isinstance(value, str) else None

    @property
    def columns(self) -> list[str]:
        """Those that the arguments name or use."""
        subset = self.per_row.get("subset")
        names = [tidy(value) for value in self.per_row.values() if isinstance(value, str)]
        return [*names, *(subset.factor.variables if isinstance(subset, Condition) else ())]

    def read(self, table: Table, key: str) -> Variable:
        variable = read_argument(table, table.index, key, self.per_row[key])
        if len(variable.values) != len(table):
            raise SDRError(
                f"{key} has {len(variable.values):,} values, but the data have {len(table):,} "
                "rows. Give one for each row, or the name of a column."
            )
        if key.endswith("weights"):
            _check_weights(key, variable)
        if key == "time":
            _check_times(variable)
        return variable

    def subset(self, table: Table) -> tuple[Array, bool]:
        """The chosen rows, and whether each was chosen by its own values. NA is false, as in R."""
        given = self.per_row.get("subset")
        rowwise = True
        if given is None:
            return np.ones(len(table), bool), rowwise
        if not isinstance(given, Condition):
            value = Value.of(self.read(table, "subset"))
        elif given.factor.code is None:
            value = Value.of(table[given.factor.label])
        else:
            expression = Expression.of(given.factor, table, scope_of(given.borrowed))
            outcome = expression.learn(np.ones(len(table)))
            value = outcome.value
            rowwise = outcome.rowwise and not outcome.state
        if value.kind != "true or false" and not value.gaps().all():
            raise SDRError(
                f"subset holds {value.kind or 'levels'}, but must be true or false in each row. "
                "Give a boolean mask, or a comparison such as 'age >= 18'."
            )
        return value.columns.get("", np.zeros(len(table))) == 1, rowwise


@dataclass(frozen=True, eq=False)
class _Positional:
    """Values that are matched to the rows by position."""

    values: pd.Series
    name: Any

    def __len__(self) -> int:
        return len(self.values)


def resolved(value: Any, frame: Frame) -> Any:
    """An expression of `pandas.col` as its values in the frame. Anything else is unchanged."""
    if not isinstance(value, ColumnExpression):
        return value
    data = frame.to_pandas()
    try:
        found = data.assign(found=value)["found"]
    except (TypeError, ValueError) as error:
        raise SDRError(f"{value!r} cannot be evaluated: {error}") from error
    # A bare column keeps its name, so that `.` leaves it out.
    name = next((name for name in data if repr(pd.col(name)) == repr(value)), None)
    return found.rename(name)


def _copied(key: str, value: Any) -> Any:
    if isinstance(value, str | _Positional):
        return value
    if is_dask(value):
        raise SDRError(f"With a Dask frame, give {key} as the name of a column.")
    if isinstance(value, pd.Series):
        return value.copy()
    if isinstance(value, ColumnExpression):
        raise SDRError(f"Only sdr() takes pandas.col(), on data in memory. Give {key} as text.")
    value = as_series(value)
    shape = value.shape if hasattr(value, "shape") else np.shape(np.array(value, object))
    if len(shape) != 1:
        given = f"an array of shape {shape}" if shape else repr(value)
        raise SDRError(f"{key} must be a column name or one value for each row, not {given}.")
    return _Positional(pd.Series(value).copy(), getattr(value, "name", None))


def _is_column(value: pd.Series | _Positional, frame: Frame) -> bool:
    if value.name is None or len(frame.labels.get(tidy(value.name), ())) != 1:
        return False
    column = frame[tidy(value.name)]
    if isinstance(value, _Positional):
        value = value.values
    elif not value.index.equals(column.index):
        if not (value.index.is_unique and column.index.is_unique):
            return False
        value, column = value.align(column, join="inner")
    if len(value) != len(column):
        return False
    if value.dtype == column.dtype:
        return value.array.equals(column.array)
    given = value.to_numpy(object, na_value=None)
    return bool((given == column.to_numpy(object, na_value=None)).all())


def read_argument(data: Frame | Table, index: pd.Index, key: str, value: Any) -> Variable:
    """A column's name, a Series that is matched by its index, or values in the rows' order."""
    value = _copied(key, value)
    if isinstance(value, str):
        name = tidy(value)
        variable = data[name] if isinstance(data, Table) else read(data[name], name)
    else:
        column = value.values if isinstance(value, _Positional) else _aligned(value, index, key)
        variable = read(column, key)
    are_float_codes = key == "cluster" and not variable.is_factor and variable.values.dtype == float
    if are_float_codes and (np.abs(variable.values) >= 2**53).any():
        raise SDRError(
            "cluster holds codes that are too long to tell apart as floating-point numbers. "
            "Read them as text, or convert them with astype('category')."
        )
    if variable.kind == "text" and key in ("cluster", "strata", "group", "slices"):
        check_spelling(variable.values.categories, value if isinstance(value, str) else key)
    return variable


def _aligned(value: pd.Series, index: pd.Index, key: str) -> pd.Series:
    """A Series is matched by its labels, as in pandas, provided that they identify the rows."""
    if value.index.equals(index):
        return value
    if value.index.is_unique and index.is_unique and index.isin(value.index).all():
        return value.reindex(index)
    raise SDRError(
        f"{key} is a Series whose index differs from that of the rows. Align it, or pass "
        f"{key}.to_numpy() to match by position."
    )


def _check_times(times: Variable) -> None:
    """Text has only the order of the alphabet, unless it was made into ordered categories."""
    if times.is_factor and not times.values.ordered and is_string_dtype(times.values.categories):
        raise SDRError(
            "time holds text, which gives no order in time. Convert it to numbers or dates, as "
            "with pandas.to_datetime()."
        )


def _check_weights(key: str, weights: Variable) -> None:
    if weights.kind not in ("numbers", "true or false"):
        raise SDRError(f"{key} holds {weights.kind}: give numbers of 0 or more.")
    values = weights.values
    negative = values[values < 0]
    if key == "sampling_weights":
        if len(negative):
            raise SDRError(f"{key} holds the negative value {negative[0]:g}. Give 0 or more.")
        return
    frequencies = "frequencies: whole numbers of 0 or more that say how often each row was observed"
    if len(negative):
        raise SDRError(
            f"weights holds the negative value {negative[0]:g}, but they are {frequencies}."
        )
    if len(fractions := values[values > np.floor(values)]):
        raise SDRError(
            f"weights holds {fractions[0]:g}, but weights are {frequencies}. Give survey weights "
            "as sampling_weights=."
        )
    if np.sum(values[np.isfinite(values)], dtype=float) >= 2**53:
        raise SDRError("weights add up to more than 9e15, too many to count. Give frequencies.")
